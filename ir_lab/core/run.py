"""Run: ranked documents for each topic. Everything that ranks produces one."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.hits import Hit, Hits
from ir_lab.core.ids import listed_ids, pair_frame
from ir_lab.core.ragged import offsets_of, owners, spans
from ir_lab.core.tables import PREVIEW_ROWS, preview


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """Named features: `values` is [n_rows, len(names)], with a row for each row of a run."""

    names: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Run:
    """Topic i has the rows `offsets[i]:offsets[i + 1]`, and may have none.

    Its rows are in trec_eval's order: score descending, then document id descending as bytes.
    `docs` point into `doc_ids`, a table that runs may share. The constructor trusts its
    arguments; `ranked` sorts rows, and `from_frame` checks them too.
    """

    topic_ids: tuple[str, ...]
    offsets: np.ndarray
    docs: np.ndarray
    scores: np.ndarray
    doc_ids: pl.Series
    features: FeatureMatrix | None = None
    tag: str = "ir_lab"

    def __post_init__(self) -> None:
        for name in ("offsets", "docs", "scores"):
            frozen = getattr(self, name).view()
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)

    @classmethod
    def read(cls, path: StrPath, **options: Any) -> "Run":
        """Read a TREC or MS MARCO run. docs/formats.md lists the options."""
        from ir_lab.formats.runs import read_run

        return read_run(path, **options)

    def write(self, path: StrPath) -> None:
        """Write a TREC run."""
        from ir_lab.formats.runs import write_run

        write_run(self, path)

    @classmethod
    def ranked(
        cls,
        topic_ids: Sequence[str],
        topics: np.ndarray,
        docs: np.ndarray,
        scores: np.ndarray,
        doc_ids: pl.Series,
        *,
        features: FeatureMatrix | None = None,
        tag: str = "ir_lab",
    ) -> "Run":
        """From rows in any order. `topics` point into `topic_ids`, `docs` into `doc_ids`."""
        if np.isnan(scores).any():
            topic_id = topic_ids[topics[np.isnan(scores)][0]]
            raise UserError(f"topic {topic_id} has a score that is not a number")
        offsets = offsets_of(np.bincount(topics, minlength=len(topic_ids)))
        unsorted = cls(tuple(topic_ids), offsets, docs, scores, doc_ids, features, tag)
        return unsorted._take(_rank_order(topics, scores, docs, doc_ids), offsets)

    @classmethod
    def from_frame(cls, frame: object, *, tag: str = "ir_lab") -> "Run":
        """From a polars or pandas table with the columns `topic_id`, `doc_id` and `score`.

        Those of PyTerrier, ir_measures and ranx serve too. `docs` are the rows of the table.
        """
        table = pair_frame(frame, "score")
        topic_ids = table["topic_id"].unique(maintain_order=True)
        topics = table["topic_id"].cast(pl.Enum(topic_ids)).to_physical().to_numpy()
        scores = table["score"].cast(pl.Float64, strict=False).to_numpy()
        docs = np.arange(table.height)
        return cls.ranked(topic_ids.to_list(), topics, docs, scores, table["doc_id"], tag=tag)

    @classmethod
    def from_dict(cls, scores: Mapping[str, Mapping[str, float]], *, tag: str = "ir_lab") -> "Run":
        rows = [(t, d, score) for t, scored in scores.items() for d, score in scored.items()]
        schema = {"topic_id": pl.String, "doc_id": pl.String, "score": pl.Float64}
        run = cls.from_frame(pl.DataFrame(rows, schema, orient="row"), tag=tag)
        return run.select(map(str, scores))

    @classmethod
    def concat(cls, parts: Sequence["Run"]) -> "Run":
        """Join runs for different topics, which share their `doc_ids` and have no features."""
        if len(parts) == 1:
            return parts[0]
        return replace(
            parts[0],
            topic_ids=tuple(topic_id for part in parts for topic_id in part.topic_ids),
            offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            docs=np.concatenate([part.docs for part in parts]),
            scores=np.concatenate([part.scores for part in parts]),
        )

    def to_frame(self) -> pl.DataFrame:
        """The columns `topic_id`, `doc_id`, `rank` and `score`, then any features."""
        topics = owners(self.offsets, np.uint32)  # which polars gathers by without a copy
        frame = pl.DataFrame(
            {
                "topic_id": pl.Series(self.topic_ids, dtype=pl.String).gather(topics),
                "doc_id": self.row_doc_ids,
                "rank": self.ranks,
                "score": self.scores,
            }
        )
        if self.features is None:
            return frame
        named = zip(self.features.names, self.features.values.T, strict=True)
        return frame.hstack(
            [pl.Series(f"feature_{n}" if n in frame.columns else n, v) for n, v in named]
        )

    def to_dict(self) -> dict[str, dict[str, float]]:
        doc_ids, scores = self.row_doc_ids, self.scores
        return {
            topic_id: dict(zip(doc_ids[a:b].to_list(), scores[a:b].tolist(), strict=True))
            for topic_id, (a, b) in zip(
                self.topic_ids, pairwise(self.offsets.tolist()), strict=True
            )
        }

    @property
    def row_topics(self) -> np.ndarray:
        """Each row's place in `topic_ids`."""
        return owners(self.offsets)

    @property
    def row_doc_ids(self) -> pl.Series:
        return self.doc_ids.gather(self.docs).alias("doc_id")

    @property
    def ranks(self) -> np.ndarray:
        """Each row's rank, from 1."""
        depths = np.diff(self.offsets)
        return spans(np.ones_like(depths), depths)

    def hits(self, topic_id: str) -> Hits:
        if topic_id not in self.topic_ids:
            raise UserError(f"the run has no topic {topic_id!r}")
        topic = self.topic_ids.index(topic_id)
        rows = slice(self.offsets[topic], self.offsets[topic + 1])
        doc_ids = self.doc_ids[self.docs[rows]].to_list()
        return Hits(map(Hit, doc_ids, self.scores[rows].tolist(), range(1, len(doc_ids) + 1)))

    def top(self, k: int) -> "Run":
        """The first `k` rows of each topic."""
        depths = np.minimum(np.diff(self.offsets), checked_depth(k))
        return self._take(spans(self.offsets[:-1], depths), offsets_of(depths))

    def select(self, topic_ids: Iterable[str]) -> "Run":
        """Exactly these topics, in this order. One that the run lacks has no rows."""
        topic_ids = tuple(listed_ids(topic_ids))
        if topic_ids == self.topic_ids:
            return self
        place = {topic_id: topic for topic, topic_id in enumerate(self.topic_ids)}
        topics = np.array([place.get(topic_id, -1) for topic_id in topic_ids], np.int64)
        depths = np.append(np.diff(self.offsets), 0)[topics]
        taken = self._take(spans(self.offsets[topics], depths), offsets_of(depths))
        return replace(taken, topic_ids=topic_ids)

    def filter(self, keep: np.ndarray) -> "Run":
        """The rows where `keep` is true."""
        return self._take(np.flatnonzero(keep), offsets_of(keep)[self.offsets])

    def rescored(self, scores: np.ndarray, *, tag: str | None = None) -> "Run":
        """The same rows, ranked by new scores."""
        rows = (self.topic_ids, self.row_topics, self.docs, scores, self.doc_ids)
        return Run.ranked(*rows, features=self.features, tag=tag or self.tag)

    def with_features(self, names: Sequence[str], values: np.ndarray) -> "Run":
        """The same run with more feature columns; `values` is [n_rows, len(names)]."""
        if self.features is not None:
            names = (*self.features.names, *names)
            values = np.hstack([self.features.values, values])
        if len(set(names)) < len(names):
            raise UserError(f"features need distinct names, but these are {', '.join(names)}")
        return replace(self, features=FeatureMatrix(tuple(names), values))

    def _take(self, rows: np.ndarray, offsets: np.ndarray) -> "Run":
        features = self.features and replace(self.features, values=self.features.values[rows])
        return replace(
            self, offsets=offsets, docs=self.docs[rows], scores=self.scores[rows], features=features
        )

    def __len__(self) -> int:
        return len(self.docs)

    def __repr__(self) -> str:
        return f"<Run {self.tag}: {len(self):,} rows for {len(self.topic_ids):,} topics>"

    def _repr_html_(self) -> str:
        offsets = np.minimum(self.offsets, PREVIEW_ROWS)
        first = replace(self._take(np.arange(offsets[-1]), offsets), features=None).to_frame()
        described = f", with {len(self.features.names):,} features" if self.features else ""
        return preview(repr(self)[1:-1] + described, first.columns, first.rows(), len(self))


def checked_depth(k: int) -> int:
    if not (isinstance(k, int | float | np.number) and k >= 1):
        raise UserError(f"k must be 1 or more, not {k!r:.40}")
    if k % 1 != 0:
        raise UserError(f"k must be a whole number, not {k}")
    return min(int(k), sys.maxsize)


def _rank_order(
    topics: np.ndarray, scores: np.ndarray, docs: np.ndarray, doc_ids: pl.Series
) -> np.ndarray:
    """Rows in the one order. Most runs come sorted by score, and only ties need their ids."""
    same_topic = topics[1:] == topics[:-1]
    if (topics[1:] < topics[:-1]).any() or (same_topic & (scores[1:] > scores[:-1])).any():
        keys = pl.DataFrame({"topic": topics, "score": scores})
        by_score = pl.arg_sort_by("topic", "score", descending=[False, True])
        order = keys.select(by_score).to_series().to_numpy(writable=True)
        topics, scores = topics[order], scores[order]
        same_topic = topics[1:] == topics[:-1]
    else:
        order = np.arange(len(scores))
    ties_previous = np.zeros(len(scores) + 1, bool)
    ties_previous[1:-1] = same_topic & (scores[1:] == scores[:-1])
    tied = np.flatnonzero(ties_previous[:-1] | ties_previous[1:])
    ties = pl.DataFrame(
        {"tie": np.cumsum(~ties_previous[tied]), "id": doc_ids.gather(docs[order[tied]])}
    )
    by_id = ties.select(pl.arg_sort_by("tie", "id", descending=[False, True]))
    order[tied] = order[tied][by_id.to_series().to_numpy()]
    return order
