"""Naive Bayes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from ir_lab.core.arguments import require_numbers
from ir_lab.core.errors import import_extra
from ir_lab.language.classifiers.linear import LinearModel, Weighting


@dataclass(frozen=True)
class NaiveBayes(LinearModel):
    """P(y, x) = P(y) prod P(t | y), with `alpha` added to each count.

    A multinomial text is its tokens. A Bernoulli text is each term's presence or absence.
    """

    events: Literal["multinomial", "bernoulli"] = "multinomial"
    alpha: float = 1.0

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.alpha > 0, "alpha must be above 0")
        known = self.events in ("multinomial", "bernoulli")
        self.require(known, "events must be multinomial or bernoulli")

    @property
    def weighting(self) -> Weighting:
        return "count" if self.events == "multinomial" else "presence"

    def coefficients(
        self, features: sparse.csr_array, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        bayes = import_extra("sklearn.naive_bayes", extra="language")
        estimator = bayes.MultinomialNB if self.events == "multinomial" else bayes.BernoulliNB
        fitted = estimator(alpha=self.alpha).fit(features, targets)
        present, prior = fitted.feature_log_prob_.T, fitted.class_log_prior_
        if self.events == "multinomial":
            return present, prior
        # Start from every term being absent. One that is present swaps its factor.
        absent = np.log(-np.expm1(present))
        return present - absent, prior + absent.sum(axis=0)
