"""Maximum entropy, which is logistic regression."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ir_lab.core.arguments import require_numbers
from ir_lab.core.errors import import_extra
from ir_lab.language.classifiers.linear import LinearModel, Weighting


@dataclass(frozen=True)
class MaxEnt(LinearModel):
    """P(y | x) = exp(w_y . x) / Z(x) over tf-idf. It minimises |w|^2 / 2 - c sum ln P(y | x)."""

    name = "maxent"
    c: float = 100.0

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.c > 0, "c must be above 0")

    @property
    def weighting(self) -> Weighting:
        return "tfidf"

    def coefficients(
        self, features: sparse.csr_array, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        models = import_extra("sklearn.linear_model", extra="language")
        # The default tolerance stops far from the optimum when there are many texts.
        estimator = models.LogisticRegression(C=self.c, solver="newton-cg", tol=1e-6)
        fitted = estimator.fit(features, targets)
        terms, bias = fitted.coef_.T, fitted.intercept_
        if len(bias) == 1:  # two labels get one set of weights, for the second against the first
            return np.hstack([np.zeros_like(terms), terms]), np.append(0, bias)
        return terms, bias
