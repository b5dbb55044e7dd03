"""A run and its judgments, reduced to what measures need, in ranx' array layout."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ir_lab.core.qrels import Qrels
from ir_lab.core.ragged import offsets_of, spans
from ir_lab.core.run import Run


@dataclass(frozen=True, eq=False)
class Rankings:
    """For each topic of the qrels, where a run put the judged documents."""

    depths: np.ndarray  # [n_topics] number of results
    judgment_topics: np.ndarray  # [n_judgments] ascending
    judgment_grades: np.ndarray  # [n_judgments] descending within a topic, and never negative
    found: np.ndarray  # [n_found] the judgments that were retrieved, by topic and rank
    ranks: np.ndarray  # [n_found]

    @classmethod
    def of(cls, run: Run, qrels: Qrels) -> "Rankings":
        frame = (
            qrels.frame.filter(pl.col("grade") >= 0)  # a negative grade means not judged
            .with_columns(topic=pl.col("topic_id").cast(pl.Enum(qrels.topic_ids)).to_physical())
            .sort("topic", "grade", descending=[False, True])
        )
        topics = frame["topic"].to_numpy().astype(np.int64)
        # Only the judged rows are put in the qrels' order of topics; the run is never copied.
        place = {topic_id: topic for topic, topic_id in enumerate(run.topic_ids)}
        in_run = np.array([place.get(topic_id, -1) for topic_id in qrels.topic_ids])
        rows, found = (column.to_numpy() for column in Qrels(frame).judged_rows(run))
        ranks = rows - run.offsets[in_run[topics[found]]] + 1
        order = np.argsort(topics[found], kind="stable")
        depths = np.append(np.diff(run.offsets), 0)[in_run]
        return cls(depths, topics, frame["grade"].to_numpy(), found[order], ranks[order])

    @cached_property
    def topics(self) -> np.ndarray:
        """[n_found]"""
        return self.judgment_topics[self.found]

    @cached_property
    def grades(self) -> np.ndarray:
        """[n_found]"""
        return self.judgment_grades[self.found]

    def count(self, topics: np.ndarray) -> np.ndarray:
        """How often each topic occurs in `topics`."""
        return np.bincount(topics, minlength=len(self.depths))

    def n_relevant(self, rel: int) -> np.ndarray:
        return self.count(self.judgment_topics[self.judgment_grades >= rel])

    def hits(self, rel: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each relevant result's topic and rank, and how many such results go down to it."""
        relevant = self.grades >= rel
        counts = self.count(self.topics[relevant])
        return self.topics[relevant], self.ranks[relevant], spans(np.ones_like(counts), counts)

    @cached_property
    def judged_only(self) -> "Rankings":
        """With the unjudged results taken out, as by trec_eval's -J."""
        depths = self.count(self.topics)
        return replace(self, depths=depths, ranks=spans(np.ones_like(depths), depths))

    def binary(self, rel: int) -> "Rankings":
        return replace(self, judgment_grades=(self.judgment_grades >= rel).astype(np.int32))

    @cached_property
    def arrays(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By topic, if it has a judged result: its judgments and results, as rows of [id, grade].

        ranx seeks each result's id in the judgments, from the first on. So that it need not look
        far, a document's id is its grade, and the judgments begin with each grade, highest first.

        An unjudged result has the id 0. Those after the last judged one change no measure and
        are left out, which with sparse judgments is most of a run.
        """
        order = np.argsort(2 * self.judgment_topics + self._repeats_grade, kind="stable")
        judgments = _as_rows(self.judgment_grades[order])
        lengths = np.zeros_like(self.depths)
        np.maximum.at(lengths, self.topics, self.ranks)
        offsets = offsets_of(lengths)
        results = np.zeros((offsets[-1], 2))
        results[offsets[self.topics] + self.ranks - 1] = _as_rows(self.grades)
        judged, ranked = self._judgment_offsets, offsets.tolist()
        return {
            t: (judgments[judged[t] : judged[t + 1]], results[ranked[t] : ranked[t + 1]])
            for t in np.flatnonzero(lengths).tolist()
        }

    @cached_property
    def ideal_results(self) -> dict[int, np.ndarray]:
        """For each of `arrays`, the results that would be best."""
        best_first, judged = _as_rows(self.judgment_grades), self._judgment_offsets
        return {t: best_first[judged[t] : judged[t + 1]] for t in self.arrays}

    @property
    def n_grades(self) -> list[int]:
        """[n_topics] how many distinct grades each has."""
        return self.count(self.judgment_topics[~self._repeats_grade]).tolist()

    @cached_property
    def _repeats_grade(self) -> np.ndarray:
        """[n_judgments]"""
        topics, grades = self.judgment_topics, self.judgment_grades
        return (np.diff(topics, prepend=-1) == 0) & (np.diff(grades, prepend=-1) == 0)

    @cached_property
    def _judgment_offsets(self) -> list[int]:
        return offsets_of(self.count(self.judgment_topics)).tolist()

    def by_topic(self, values: list[float]) -> np.ndarray:
        """[n_topics], from a value for each of `arrays`. The other topics score 0."""
        filled = np.zeros(len(self.depths))
        filled[list(self.arrays)] = values
        return filled


def _as_rows(grades: np.ndarray) -> np.ndarray:
    return np.column_stack([grades, grades]).astype(float)
