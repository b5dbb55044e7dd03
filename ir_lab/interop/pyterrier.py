"""To and from PyTerrier: stages and transformers, and the dataframes that pass between them."""

from importlib.util import find_spec
from typing import Any

import pandas as pd

from ir_lab.core.errors import UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.index.index import Index
from ir_lab.interop import pyterrier_frames as frames


def to_pyterrier(value: Stage | Index | Topics | Run | Qrels, topics: Topics | None = None) -> Any:
    """A stage as a transformer, an index as a loader of text, and the rest as dataframes.

    With `topics`, a run's rows carry their queries, as a reranker needs.

    >>> to_pyterrier(Run.from_dict({"1": {"a": 0.5, "b": 2}}), Topics.from_dict({"1": "wing"}))
      qid query docno  score  rank
    0   1  wing     b    2.0     0
    1   1  wing     a    0.5     1
    """
    if topics is not None and not (isinstance(value, Run) and isinstance(topics, Topics)):
        raise UserError("to_pyterrier takes a second argument only for a run: its Topics")
    match value:
        case Topics():
            return frames.query_frame(value)
        case Run():
            return frames.result_frame(
                value, None if topics is None else frames.query_frame(topics)
            )
        case Qrels():
            names = {"topic_id": "qid", "doc_id": "docno", "grade": "label"}
            return value.frame.rename(names).to_pandas().astype({"label": "int64"})
        case Stage() | Index():
            _require_pyterrier()
            from ir_lab.interop.pyterrier_transformers import transformer_of

            return transformer_of(value)
    raise UserError(f"give a stage, an index, Topics, a Run or Qrels, not {value!r:.80}")


def from_pyterrier(value: Any) -> Any:
    """A transformer as a stage, and a dataframe as the Topics, Run or Qrels that it holds."""
    if not isinstance(value, pd.DataFrame):
        _require_pyterrier()
        from ir_lab.interop.pyterrier_stage import stage_of

        return stage_of(value)
    if "docno" not in value:
        return frames.topics_in(value)
    columns = {*value.columns}
    if columns & {"label", "relevance"} and not columns & {"score", "rank", "features"}:
        return Qrels.from_frame(value)
    return frames.run_in(value)


def _require_pyterrier() -> None:
    if not find_spec("pyterrier"):
        raise UserError("this needs PyTerrier 1.1 or later; run: pip install pyterrier")
