"""Runs and qrels as ranx' own objects, and back. Importing this loads numba."""

from itertools import pairwise
from types import ModuleType
from typing import Any

import numba
import numpy as np
import polars as pl

from ir_lab.core.errors import UserError
from ir_lab.core.jit import kernel
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run


def to_ranx(value: Run | Qrels) -> Any:
    """A `ranx.Run` with its ties in our order and its empty topics, or a `ranx.Qrels`."""
    if not isinstance(value, Run | Qrels):
        raise UserError(f"give a Run or Qrels, not {value!r:.80}")
    ranx = _ranx()
    if isinstance(value, Run):
        converted = ranx.Run(name=value.tag)
        if value.topic_ids:
            converted.run = _typed_dict(value, np.float64)
    else:
        converted = ranx.Qrels()
        if value.topic_ids:
            by_grade = Run.from_frame(value.frame.rename({"grade": "score"}))
            converted.qrels = _typed_dict(by_grade, np.int64)
    converted.sorted = True  # or it would sort them, and ties in no fixed order
    return converted


def from_ranx(value: Any) -> Any:
    """A `ranx.Run` as a Run, or a `ranx.Qrels` as Qrels."""
    ranx = _ranx()
    if isinstance(value, ranx.Qrels):
        return Qrels.from_frame(_frame(value.qrels, "grade"))
    if not isinstance(value, ranx.Run):
        raise UserError(f"give a ranx.Run or a ranx.Qrels, not {value!r:.80}")
    tag = "_".join(str(value.name or "").split()) or "ranx"
    return Run.from_frame(_frame(value.run, "score"), tag=tag).select(value.keys())


def _ranx() -> ModuleType:
    """The whole package, without the switch to a threading layer that is not thread-safe."""
    layer = numba.config.THREADING_LAYER
    import ranx

    numba.config.THREADING_LAYER = layer
    return ranx


def _typed_dict(run: Run, dtype: type) -> Any:
    """As ranx' constructors build it, but for their sort of each topic's documents."""
    from ranx.data_structures.common import create_bulk

    run = run.select(sorted(run.topic_ids))  # it pairs topics by their place
    doc_ids = run.row_doc_ids
    values: np.ndarray = run.scores.astype(dtype)
    text = f"<U{doc_ids.str.len_chars().max() or 1!s}"
    topics = [slice(start, stop) for start, stop in pairwise(run.offsets.tolist())]
    return create_bulk(
        numba.typed.List(run.topic_ids),
        numba.typed.List([np.array(doc_ids[rows].to_list(), text) for rows in topics]),
        numba.typed.List([values[rows] for rows in topics]),
    )


def _frame(by_topic: Any, value: str) -> pl.DataFrame:
    schema = {"topic_id": pl.String, "doc_id": pl.String, value: pl.Float64}
    parts = [pl.DataFrame(schema=schema)]
    for topic_id, own in by_topic.items():
        doc_ids, values = _items(own)
        parts.append(
            pl.DataFrame([[topic_id] * len(values), doc_ids, values], schema, orient="col")
        )
    return pl.concat(parts, rechunk=True)


@kernel
def _items(typed: Any) -> tuple[list[str], np.ndarray]:
    """Python reads a typed dict by a call into compiled code for each item."""
    values = np.empty(len(typed))
    for place, value in enumerate(typed.values()):
        values[place] = value
    # Without str, numba would end an id at a character whose low byte is 0, such as 一.
    return [str(doc_id) for doc_id in typed], values
