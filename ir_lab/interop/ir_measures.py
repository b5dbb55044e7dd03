"""Runs and qrels in the forms that ir_measures takes and gives. None of this imports it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ir_lab.core.errors import UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run


def to_ir_measures(value: Run | Qrels) -> pd.DataFrame:
    """A dataframe, which unlike an iterator of records can be scored more than once.

    >>> to_ir_measures(Qrels.from_dict({"1": {"a": 2}}))
      query_id doc_id  relevance
    0        1      a          2
    """
    if isinstance(value, Qrels):
        return value.frame.rename({"topic_id": "query_id", "grade": "relevance"}).to_pandas()
    if not isinstance(value, Run):
        raise UserError(f"give a Run or Qrels, not {value!r:.80}")
    frame = replace(value, features=None).to_frame().select("topic_id", "doc_id", "score")
    return frame.rename({"topic_id": "query_id"}).to_pandas()


def from_ir_measures(value: pd.DataFrame | Iterable[Any]) -> Any:
    """A Run from `ScoredDoc` records, and Qrels from `Qrel` records, or from their dataframe."""
    if isinstance(value, Mapping):
        raise UserError("a dict may be either; give it to Run.from_dict or Qrels.from_dict")
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise UserError(f"give ScoredDoc or Qrel records, or a dataframe, not {value!r:.80}")
    frame = value if isinstance(value, pd.DataFrame) else pd.DataFrame(list(value))
    if not len(frame.columns):
        raise UserError("there are no records; ir_measures' readers can be used only once")
    if "score" in frame:
        return Run.from_frame(frame, tag="ir_measures")
    return Qrels.from_frame(frame)
