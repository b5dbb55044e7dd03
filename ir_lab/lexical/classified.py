"""Stages that judge a run's documents with a trained classifier, whatever the topic."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from scipy.special import logsumexp

from ir_lab.core.arguments import require_kind, require_numbers
from ir_lab.core.errors import UserError, note
from ir_lab.core.run import Run
from ir_lab.core.spec import Spec
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.index.index import Index
from ir_lab.language.classifiers.classifier import Classifier
from ir_lab.language.classifiers.linear import Linear
from ir_lab.lexical.running_text import require_words

_DOCS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class _Classified(Spec, Stage):
    """A document is good if it has the label `want`, or any label but `avoid`."""

    index: Index = field(repr=False)
    classifier: Classifier = field(repr=False)
    _: KW_ONLY
    want: str | None = None
    avoid: str | None = None

    def __post_init__(self) -> None:
        require_numbers(self)
        require_words(self.index)
        self.index.require_text(needed_by=self.name)
        require_kind(Classifier, classifier=self.classifier)
        self.require(
            (self.want is None) != (self.avoid is None), "give a label as either want or avoid"
        )
        label = str(self.avoid if self.want is None else self.want)
        if label not in self.classifier.labels:
            raise UserError.unknown("label", label, self.classifier.labels)

    @property
    def topicwise(self) -> bool:
        """An encoder's rounding depends on which texts share a batch."""
        return isinstance(self.classifier.decision, Linear)

    def log_chances(self, run: Run) -> np.ndarray:
        """ln P(good | document) for each row. Each distinct document is classified once."""
        labels = np.array(self.classifier.labels)
        good = labels != str(self.avoid) if self.want is None else labels == str(self.want)
        docs = self.index.docs(run.row_doc_ids)
        _, firsts, rows = np.unique(docs, return_index=True, return_inverse=True)
        doc_ids, chances = run.row_doc_ids.gather(firsts), np.empty(len(firsts))
        for start in range(0, len(doc_ids), _DOCS_AT_ONCE):
            part = slice(start, start + _DOCS_AT_ONCE)
            by_label = self.classifier.log_probabilities(self.index.texts(doc_ids[part]))
            chances[part] = logsumexp(by_label[:, good], axis=1)
        return chances[rows]


@dataclass(frozen=True, kw_only=True)
class ClassifierFilter(_Classified):
    """Keeps the documents that are good with a probability of `threshold` or more."""

    threshold: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 <= self.threshold <= 1, "threshold must be from 0 to 1")

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        run = self.candidates(run)
        kept = run.filter(np.exp(self.log_chances(run)) >= self.threshold)
        if emptied := np.count_nonzero((np.diff(run.offsets) > 0) & (np.diff(kept.offsets) == 0)):
            note(f"{self!r} left {emptied:,} topics with no results.")
        return topics, kept


@dataclass(frozen=True, kw_only=True)
class ClassifierPrior(_Classified):
    """Adds `weight` ln P(good | document). After query likelihood, 1 is Bayes' rule."""

    weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 <= self.weight < np.inf, "weight must be 0 or more")

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        run = self.candidates(run)
        scores = run.scores + self.weight * self.log_chances(run)
        return topics, run.rescored(scores, tag=f"{run.tag}+prior")
