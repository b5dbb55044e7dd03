"""What learners train on: candidate sets, and a weight for each candidate.

Clicks are summed into those weights first, so training takes no longer for more clicks.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.propensities import Propensity
from ir_lab.clicks.weights import click_weights
from ir_lab.core.errors import UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.ragged import offsets_of, pieces, spans
from ir_lab.core.run import Run

BLOCK_ROWS = 2048  # so that a block of features stays in the cache
# Randomised logging misses a few candidates by chance, which favours no ranking.
TOLERATED_UNSEEN = 0.05

Unseen = Literal["refuse", "irrelevant", "drop"]


class Scaling(NamedTuple):
    """Each feature's mean, and 1 over its standard deviation, or 0 if it is constant."""

    mean: np.ndarray
    factor: np.ndarray


@dataclass(frozen=True, eq=False)
class Examples:
    """Topic i has the candidates `offsets[i]:offsets[i + 1]`, by ascending document id.

    `rows` point into `values`, a run's feature matrix, which is never copied whole.
    """

    topic_ids: np.ndarray
    offsets: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, run: Run, values: np.ndarray, weights: np.ndarray) -> "Examples":
        """The topics that can teach something: those with some weight and two candidates.

        A row whose weight is NaN is no candidate.
        """
        pairs = _pairs(run).with_row_index().filter(~np.isnan(weights)).sort("topic_id", "doc_id")
        topics = pairs["topic_id"].rle().struct.unnest()
        rows = pairs["index"].to_numpy().astype(np.int64)
        offsets = offsets_of(topics["len"].to_numpy())
        every = cls(topics["value"].to_numpy(), offsets, rows, weights[rows], values)
        weighted = np.diff(offsets_of(every.weights > 0)[offsets]) > 0
        return every.take(np.flatnonzero(weighted & (every.sizes > 1)))

    def take(self, topics: np.ndarray) -> "Examples":
        sizes = self.sizes[topics]
        kept = spans(self.offsets[topics], sizes)
        parts = (self.topic_ids[topics], offsets_of(sizes), self.rows[kept], self.weights[kept])
        return Examples(*parts, self.values)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def shares(self) -> np.ndarray:
        """The weights over their sum, so that no setting depends on the size of the log."""
        return self.weights / self.weights.sum()

    def has_contrast(self) -> bool:
        """Whether any topic has two candidates whose features differ."""
        topics = (self.values[self.rows[start:stop]] for start, stop in pairwise(self.offsets))
        return any((features != features[0]).any() for features in topics)

    def scaling(self, *, within_topics: bool) -> Scaling:
        """With `within_topics`, the deviations are from each topic's own mean."""
        mean = np.sum([block.sum(axis=0) for _, block in self._blocks()], axis=0) / len(self.rows)
        squares = np.zeros_like(mean)
        for topics, block in self._blocks():
            sizes = self.sizes[topics]
            starts = offsets_of(sizes)[:-1]
            topic_means = np.add.reduceat(block, starts) / sizes[:, None]
            block -= np.repeat(topic_means, sizes, axis=0) if within_topics else mean
            squares += np.einsum("rf,rf->f", block, block)
        deviation = np.sqrt(squares / len(self.rows))
        varies = deviation > 1e-9 * np.abs(mean)  # any less is rounding
        return Scaling(mean, np.divide(1, deviation, np.zeros_like(mean), where=varies))

    def scaled(self, scaling: Scaling, dtype: type = np.float64) -> np.ndarray:
        """The features, [n_candidates, n_features]."""
        features: np.ndarray = np.empty((len(self.rows), self.values.shape[1]), dtype)
        for topics, block in self._blocks():
            block -= scaling.mean
            block *= scaling.factor
            features[self.offsets[topics.start] : self.offsets[topics.stop]] = block
        return features

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for topics in pieces(self.offsets, BLOCK_ROWS):
            rows = self.rows[self.offsets[topics.start] : self.offsets[topics.stop]]
            yield topics, self.values[rows].astype(np.float64, copy=False)

    def __len__(self) -> int:
        return len(self.topic_ids)


def weights_from_clicks(
    run: Run, log: ClickLog, propensity: Propensity, clip: float, unseen: Unseen = "refuse"
) -> np.ndarray:
    """For each row of `run`, the sum of its clicks' inverse propensities, or NaN to drop it."""
    shown, pairs = click_weights(log, propensity, clip=clip).pairs, _pairs(run)
    _refuse_missing(run, shown.filter(pl.col("clicks") > 0), pairs)
    rows = pairs.join(shown, on=pairs.columns, how="left", maintain_order="left")
    logged = rows.filter(pl.col("topic_id").is_in(log.topic_ids))["propensity"]
    if unseen != "irrelevant":
        _refuse_unseen(logged.drop_nulls() if unseen == "drop" else logged)
    return rows["weight"].fill_null(np.nan if unseen == "drop" else 0).to_numpy()


def _refuse_unseen(propensities: pl.Series) -> None:
    """No weight can make up for a candidate that had no chance. It is null if on no page."""
    n_unshown, n_unread = propensities.null_count(), int((propensities == 0).sum())
    if n_unshown + n_unread <= TOLERATED_UNSEEN * len(propensities):
        return
    # Which results a top-down user reaches depends on their relevance, so none may be dropped.
    cause, dropping = "lie below where users always stopped", ""
    if n_unshown > n_unread:
        cause, dropping = "were on no page", ", or --unseen drop to learn from those shown alone"
    raise UserError(
        f"{max(n_unshown, n_unread):,} of the logged topics' {len(propensities):,} candidates "
        f"{cause}, so position bias cannot be corrected. Log enough pages in a random order "
        "(`clicks simulate --randomise 'shuffle(depth=none)'`); or give --unseen irrelevant for a "
        f"cautious ranker that stays near the logged one{dropping}"
    )


def _refuse_missing(run: Run, clicked: pl.DataFrame, pairs: pl.DataFrame) -> None:
    lost = clicked.join(pairs, on=pairs.columns, how="anti", maintain_order="left")
    if not lost.height:
        return
    topic_id, doc_id = lost.select("topic_id", "doc_id").row(0)
    if topic_id not in run.topic_ids:
        advice = (
            "the features lack that whole topic: add it, or give --skip-other-topics "
            "(in Python, log.select(run.topic_ids))"
        )
    elif lost.height == clicked.height and len(run):
        advice = (
            f"the features have ids such as {run.row_doc_ids[0]}: use the log's, which a LETOR "
            "row gives as `#docid = ID`"
        )
    else:
        advice = (
            "make the features from the run that was logged, to its full depth, or simulate "
            "with a --cutoff no deeper than the features' -k"
        )
    raise UserError(
        f"{lost.height:,} of the log's {clicked.height:,} clicked documents have no features, "
        f"such as {doc_id} for topic {topic_id}; {advice}"
    )


def weights_from_labels(run: Run, qrels: Qrels, rel: int | None) -> np.ndarray:
    """Each row's grade, or with `rel`, whether it reaches that. Unjudged rows get 0."""
    grades = qrels.matched_to(run.topic_ids).grades_of(run).fill_null(-1).to_numpy()
    return (np.maximum(grades, 0) if rel is None else grades >= rel).astype(np.float64)


def _pairs(run: Run) -> pl.DataFrame:
    return replace(run, features=None).to_frame().select("topic_id", "doc_id")
