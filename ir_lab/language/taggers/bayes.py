"""Naive Bayes, one token at a time."""

from dataclasses import dataclass

import numpy as np

from ir_lab.core.arguments import require_numbers
from ir_lab.language.taggers.features import BIAS
from ir_lab.language.taggers.model import Examples, TaggingModel


@dataclass(frozen=True)
class NaiveBayesTagger(TaggingModel):
    """P(y, x) = P(y) prod P(x_j | y) over the templates j, with `alpha` added to each count."""

    name = "naive-bayes"
    alpha: float = 0.01

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.alpha > 0, "alpha must be above 0")

    def learn(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        weights, features = examples.counts(), examples.features
        parts = np.split(weights, features.offsets[1:-1])
        for template, counts in zip(features.templates, parts, strict=True):
            counts += 0 if template == BIAS else self.alpha
            counts /= counts.sum(axis=None if template == BIAS else 0, dtype=np.float64)
        return np.log(weights, out=weights), examples.no_transitions()
