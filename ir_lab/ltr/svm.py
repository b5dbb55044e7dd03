"""Linear learners: SVM PropRank (Joachims et al., 2017) and SVM PropDCG (Agarwal et al., 2019).

Both minimise |w|^2 / 2 + C * sum_i weight_i * lambda(1 + H_i), with weights that sum to 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from ir_lab.clicks.rank_weights import RankWeight
from ir_lab.core.progress import progress
from ir_lab.ltr.examples import Examples
from ir_lab.ltr.functions import Linear
from ir_lab.ltr.learner import Learner
from ir_lab.ltr.objective import Selection
from ir_lab.ltr.solver import RankingSvm

# Powers of ten to try for C, in units of the loss of an untrained ranker.
C_EXPONENTS = range(5)
_LEAST_PROGRESS = 1e-3
# With fewer feature values BLAS' threads gain nothing, and on a busy machine they wait in vain.
_VALUES_FOR_THREADS = 20_000_000


@dataclass(frozen=True)
class SvmPropDCG(Learner):
    """By the convex-concave procedure, in at most `rounds` rounds. Without `c`, it picks C."""

    name = "svm-propdcg"
    setting = "C"
    c: float | None = None
    rank_weight: str | RankWeight = "dcg"
    rounds: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.c is None or 0 < self.c <= 1e9, "c must be above 0 and at most 1e9")
        self.require(self.rounds >= 1, "rounds must be 1 or more")

    @property
    def _selects(self) -> bool:
        return self.c is None

    def _learn(
        self,
        training: Examples,
        selection: Selection | None,
        every: Examples | None,
        rng: np.random.Generator,
    ) -> Linear:
        # Only differences within a topic matter to a linear ranker, so they set the scale.
        scaling = (every or training).scaling(within_topics=True)
        problem = ConvexConcave(training, training.scaled(scaling), self._loss)
        candidates = [self.c] if self.c else problem.candidate_cs()
        refits = selection is not None and every is not None
        solutions = {}
        is_large = len(training.rows) * len(scaling.mean) > _VALUES_FOR_THREADS
        with (
            threadpool_limits(None if is_large else 1, "blas"),
            progress(f"Training {self.name}", len(candidates) + refits) as advance,
        ):
            for c in candidates:
                *_, w = problem.rounds(c, self.rounds)
                solutions[c] = w
                advance(1)
            del problem  # its features are the largest thing in memory
            if selection is not None:
                held_out = selection.held_out.scaled(scaling)
                for c, w in solutions.items():
                    selection.offer(c, held_out @ w)
                w = solutions[selection.best]
                if every is not None:
                    problem = ConvexConcave(every, every.scaled(scaling), self._loss)
                    *_, w = problem.rounds(selection.best, self.rounds)
        return Linear(w * scaling.factor)


@dataclass(frozen=True)
class SvmPropRank(SvmPropDCG):
    """With lambda(r) = r the objective is convex, and one round solves it."""

    name = "svm-proprank"
    rank_weight: str | RankWeight = field(default="average-rank", init=False, repr=False)
    rounds: int = field(default=1, init=False, repr=False)


class ConvexConcave:
    """Replaces lambda by its tangent at the present rank bounds, and solves that SVM, in turn.

    A concave lambda lies below its tangents, so the objective never rises.
    """

    def __init__(self, examples: Examples, features: np.ndarray, rank_weight: RankWeight) -> None:
        self._shares, self._loss = examples.shares, rank_weight
        self._svm = RankingSvm(features, examples.offsets)
        # With w = 0, every hinge is 1 and each rank bound is the size of the topic.
        worst = np.repeat(examples.sizes, examples.sizes).astype(np.float64)
        self._untrained_loss = self._shares @ self._excess(worst)
        self._chords = self._excess(worst) / (worst - 1)
        self._first_solution = np.zeros(features.shape[1])

    def candidate_cs(self) -> list[float]:
        unit = round(np.log10(self._untrained_loss))
        return [10.0 ** (exponent - unit) for exponent in C_EXPONENTS]

    def rounds(self, c: float, most: int) -> Iterator[np.ndarray]:
        """The coefficients after each round, until the objective stalls.

        Tangents at w = 0, or at a smaller C's result, are nearly flat in large topics, and lead
        to a poor local minimum. So the first round takes lambda's chord across each topic. That
        problem is convex, and starting from its solution for the last C only saves time.
        """
        w, slopes, previous = self._first_solution, self._chords, np.inf
        for number in range(most):
            w, rank_bounds, _ = self._svm.solve(c * self._shares * slopes, w)
            if number == 0:
                self._first_solution = w
            yield w
            objective = w @ w / 2 + c * self._shares @ self._excess(rank_bounds)
            if previous - objective <= _LEAST_PROGRESS * objective:
                return
            previous, slopes = objective, self._loss.derivative(rank_bounds)

    def _excess(self, ranks: np.ndarray) -> np.ndarray:
        return self._loss.value(ranks) - self._loss.value(np.ones(1))
