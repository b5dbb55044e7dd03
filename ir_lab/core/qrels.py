"""Qrels: relevance judgments."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.ids import listed_ids, pair_frame
from ir_lab.core.run import Run
from ir_lab.core.tables import PREVIEW_ROWS, preview


@dataclass(frozen=True, eq=False)
class Qrels:
    """One whole-number grade for each judged pair. A negative one means pooled but not judged.

    The constructor trusts its `frame` (`topic_id`, `doc_id`, `grade`); `from_frame` checks it.
    """

    frame: pl.DataFrame

    @classmethod
    def read(cls, source: StrPath, **options: Any) -> "Qrels":
        """Read a file or `irds:NAME`. docs/formats.md lists the options."""
        from ir_lab.formats.qrels import read_qrels

        return read_qrels(source, **options)

    def write(self, path: StrPath) -> None:
        """Write TREC qrels."""
        from ir_lab.formats.qrels import write_qrels

        write_qrels(self, path)

    @classmethod
    def from_frame(cls, frame: object) -> "Qrels":
        """From a polars or pandas table with the columns `topic_id`, `doc_id` and `grade`.

        Those of PyTerrier and ir_measures serve too.
        """
        table = pair_frame(frame, "grade")
        grades = table["grade"].cast(pl.Int32, strict=False)
        if grades.has_nulls() or (grades != table["grade"].cast(pl.Float64)).any():
            raise UserError("grades must be whole numbers")
        return cls(table.with_columns(grades))

    @classmethod
    def from_dict(cls, grades: Mapping[str, Mapping[str, int]]) -> "Qrels":
        rows = [(t, d, grade) for t, judged in grades.items() for d, grade in judged.items()]
        schema = {"topic_id": pl.String, "doc_id": pl.String, "grade": pl.Float64}
        return cls.from_frame(pl.DataFrame(rows, schema, orient="row"))

    def to_frame(self) -> pl.DataFrame:
        return self.frame.clone()

    def to_dict(self) -> dict[str, dict[str, int]]:
        grades: dict[str, dict[str, int]] = {}
        for topic_id, doc_id, grade in self.frame.iter_rows():
            grades.setdefault(topic_id, {})[doc_id] = grade
        return grades

    @cached_property
    def topic_ids(self) -> tuple[str, ...]:
        return tuple(self.frame["topic_id"].unique(maintain_order=True))

    def select(self, topic_ids: Iterable[str]) -> "Qrels":
        return Qrels(self.frame.filter(pl.col("topic_id").is_in(listed_ids(topic_ids))))

    def matched_to(self, topic_ids: Iterable[str]) -> "Qrels":
        """The same judgments, with topic ids zero-padded as `topic_ids` are, and a note if any is.

        >>> Qrels.from_dict({"51": {"a": 1}, "52": {"b": 1}}).matched_to(["051"]).topic_ids
        ('051', '52')
        """
        if not (renamed := repadded(self.topic_ids, like=topic_ids)):
            return self
        return Qrels(self.frame.with_columns(pl.col("topic_id").replace(renamed)))

    def judged_rows(self, run: Run) -> pl.DataFrame:
        """The rows of `run` that have a judgment, in order: `row`, and `judgment`, a row here."""
        # Few rows of a long run are judged for any topic, and only those need the join.
        judged_ids = self.frame["doc_id"].implode()
        if len(run.doc_ids) > len(run):
            rows = run.row_doc_ids.is_in(judged_ids).arg_true().to_numpy()
        else:
            rows = np.flatnonzero(run.doc_ids.is_in(judged_ids).to_numpy()[run.docs])
        topics = np.searchsorted(run.offsets, rows, side="right") - 1
        topic_ids = pl.Series(run.topic_ids, dtype=pl.String).gather(topics)
        doc_ids = run.doc_ids.gather(run.docs[rows])
        candidates = pl.DataFrame({"row": rows, "topic_id": topic_ids, "doc_id": doc_ids})
        judgments = self.frame.with_row_index("judgment")
        judged = candidates.join(judgments, on=["topic_id", "doc_id"], maintain_order="left")
        return judged.select("row", "judgment")

    def grades_of(self, run: Run) -> pl.Series:
        """The grade of each row of `run`; null where there is no judgment."""
        rows, judgments = self.judged_rows(run)
        grades = self.frame["grade"]
        return grades.clear(len(run)).scatter(rows, grades.gather(judgments))

    def __len__(self) -> int:
        return self.frame.height

    def __repr__(self) -> str:
        return f"<Qrels: {len(self):,} judgments for {len(self.topic_ids):,} topics>"

    def _repr_html_(self) -> str:
        first = self.frame.head(PREVIEW_ROWS)
        return preview(repr(self)[1:-1], first.columns, first.rows(), len(self))


def repadded(topic_ids: Iterable[str], *, like: Iterable[str]) -> dict[str, str]:
    """Those of `topic_ids` that `like` has with other leading zeros, each with that spelling.

    Ids that could be paired in more than one way, as 7 with 07 and 007, are not paired.
    """
    own, other = set(topic_ids), set(like)
    if own <= other or other <= own:
        return {}
    others = _by_number(other)
    renamed = {
        ids[0]: others[number][0]
        for number, ids in _by_number(own).items()
        if len(ids) == len(others[number]) == 1 and ids != others[number]
    }
    if renamed:
        note(
            "Matched topic ids that differ only in leading zeros, such as "
            f"{' and '.join(min(renamed.items()))} ({len(renamed):,} in all)."
        )
    return renamed


def _by_number(topic_ids: Iterable[str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for topic_id in topic_ids:
        groups[re.sub(r"^0+(?=[0-9]+$)", "", topic_id)].append(topic_id)
    return groups
