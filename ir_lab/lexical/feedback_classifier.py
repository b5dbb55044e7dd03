"""Reranking by a classifier that is trained, for each topic, on its feedback documents."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ir_lab.core.errors import UserError, note
from ir_lab.core.progress import progress
from ir_lab.core.ragged import pieces
from ir_lab.core.run import Run
from ir_lab.core.spec import build_spec
from ir_lab.core.topics import Topics
from ir_lab.index.index import Index
from ir_lab.language.classifiers.linear import LinearModel
from ir_lab.language.classifiers.models import LINEAR_MODELS
from ir_lab.lexical.evidence import Evidence
from ir_lab.lexical.feedback import Feedback
from ir_lab.lexical.running_text import require_words

_ROWS_AT_ONCE = 1 << 18


@dataclass(frozen=True, kw_only=True)
class ClassifierRerank(Feedback):
    """Learns to tell a topic's top `docs` from its last `negatives`, and reranks the run.

    The classifier's log odds get the share `weight` of the new score, and the old score the
    rest, both scaled from 0 to 1. With `qrels`, the top documents count as they were judged,
    and are left out of the result.
    """

    model: LinearModel | str = "maxent"
    negatives: int = 100
    weight: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.negatives >= 1, "negatives must be 1 or more")
        self.require(0 <= self.weight <= 1, "weight must be from 0 to 1")
        if not isinstance(self.model, LinearModel):
            chosen = build_spec(str(self.model), LINEAR_MODELS, kind="feedback classifier")
            object.__setattr__(self, "model", chosen)

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:  # type: ignore[override]
        if not isinstance(self.index, Index):
            raise UserError(f"{self!r} needs a lexical index as its first argument")
        require_words(self.index)
        run = self.candidates(run)
        if not np.isfinite(run.scores).all():
            raise UserError(f"{self!r} cannot scale infinite scores; replace them in the run")
        relevant = is_top = run.ranks <= self.docs
        if self.qrels is not None:
            grades = self.qrels.matched_to(run.topic_ids).grades_of(run)
            relevant = is_top & (grades.fill_null(0) > 0).to_numpy()
        scores, has_learned = np.empty(len(run)), False
        with progress("Training on feedback documents", len(run.topic_ids)) as advance:
            for piece in pieces(run.offsets, _ROWS_AT_ONCE):
                first = run.offsets[piece.start]
                part = run.select(run.topic_ids[piece])
                evidence = Evidence.of(self.index, part, relevant[first:][: len(part)], max_df=1)
                for own in map(slice, part.offsets[:-1], part.offsets[1:]):
                    odds = self._odds(evidence.counts[evidence.docs[own]], evidence.relevant[own])
                    old = _scaled(part.scores[own].astype(float))
                    mixed = old if odds is None else old + self.weight * (_scaled(odds) - old)
                    scores[first:][own] = mixed
                    has_learned |= odds is not None
                    advance(1)
        if len(run) and not has_learned:
            note(f"{self!r}: no topic has examples of both kinds, so the order is unchanged.")
        if self.qrels is not None:
            topics, _ = super().transform(topics, run)  # marks the top documents as seen
            run, scores = run.filter(~is_top), scores[~is_top]
        return topics, run.rescored(scores, tag=f"{run.tag}+classifier")

    def _odds(self, counts: sparse.csr_array, relevant: np.ndarray) -> np.ndarray | None:
        """For one topic's rows. None unless it has examples of both kinds, with terms."""
        assert isinstance(self.model, LinearModel)
        places = np.arange(len(relevant))
        taught = (places < self.docs) | (places >= len(places) - self.negatives)
        counts = counts[:, np.unique(counts[taught].indices)]
        if relevant[taught].all() or not relevant.any() or not counts.nnz:
            return None
        weights = self.model.learn(counts[taught], relevant[taught].astype(int))
        against, in_favour = weights.log_probabilities(counts).T
        return in_favour - against


def _scaled(values: np.ndarray) -> np.ndarray:
    """
    >>> _scaled(np.array([3.0, 2.0, -1.0])).tolist(), _scaled(np.array([2.0, 2.0])).tolist()
    ([1.0, 0.75, 0.0], [0.0, 0.0])
    """
    return (values - values.min()) / (np.ptp(values) or 1) if len(values) else values
