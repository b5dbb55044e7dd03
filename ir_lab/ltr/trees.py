"""Propensity-weighted LambdaMART: LightGBM's trees, fitted to our own gradients."""

from dataclasses import dataclass

import numpy as np

from ir_lab.clicks.rank_weights import RankWeight
from ir_lab.core.errors import UserError, import_extra
from ir_lab.core.jit import kernel
from ir_lab.core.progress import progress
from ir_lab.ltr.examples import Examples
from ir_lab.ltr.functions import Trees
from ir_lab.ltr.hinges import Hinges
from ir_lab.ltr.learner import Learner
from ir_lab.ltr.objective import Selection


@dataclass(frozen=True)
class LambdaMART(Learner):
    """Up to `trees` trees of `leaves` leaves, each leaf with `min_leaf` candidates or more.

    It stops once `patience` trees bring no gain on the held-out topics, and keeps the best number.
    """

    name = "lambdamart"
    setting = "trees"
    rank_weight: str | RankWeight = "dcg"
    trees: int = 500
    leaves: int = 15
    min_leaf: int = 50
    learning_rate: float = 0.05
    patience: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(2 <= self.leaves <= 10_000, "leaves must be from 2 to 10,000")
        self.require(0 < self.learning_rate <= 1, "learning_rate must be above 0 and at most 1")
        for name in ("trees", "min_leaf", "patience"):
            self.require(getattr(self, name) >= 1, f"{name} must be 1 or more")

    def _learn(
        self,
        training: Examples,
        selection: Selection | None,
        every: Examples | None,
        rng: np.random.Generator,
    ) -> Trees:
        assert selection is not None
        lightgbm = import_extra("lightgbm", extra="trees")
        settings = {
            "objective": "none",
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "learning_rate": self.learning_rate,
            "feature_fraction": 0.5,
            "lambda_l2": 1.0,
            "seed": int(rng.integers(2**31)),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        features = training.values[training.rows]
        data = lightgbm.Dataset(features, params=settings).construct()
        unsplittable = UserError(
            f"no feature can split {len(features):,} candidates into leaves of {self.min_leaf}; "
            "add topics, or lower min_leaf, as in 'lambdamart(min_leaf=5)'"
        )
        if not any(data.feature_num_bin(column) for column in range(features.shape[1])):
            raise unsplittable
        booster = lightgbm.Booster(settings, data)
        hinges, weights = Hinges(training.offsets), training.shares * len(training)
        loss = self._loss

        def gradients(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
            losses = loss.value(hinges.ranks(scores))
            return lambda_gradients(scores, training.offsets, weights, losses)

        held_out = selection.held_out.values[selection.held_out.rows]
        scores = np.zeros(len(held_out))
        with progress(f"Training {self.name}", self.trees) as advance:
            for _ in range(self.trees):
                if booster.update(fobj=gradients):
                    continue  # this tree's share of the features had no split
                grown = booster.current_iteration()
                scores += booster.predict(held_out, start_iteration=grown - 1, num_iteration=1)
                selection.offer(grown, scores)
                advance(1)
                if selection.offers_since_best >= self.patience:
                    break
        if not selection.risks:
            raise unsplittable
        return Trees(booster.model_to_string(num_iteration=int(selection.best)))


@kernel
def lambda_gradients(
    scores: np.ndarray, offsets: np.ndarray, weights: np.ndarray, losses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """First and second derivatives of the sum of stake * log(1 + exp(score_j - score_i)).

    The sum is over a topic's pairs with weight_i > weight_j. A pair's stake is the change in the
    IPS risk if the two swapped ranks: (weight_i - weight_j) * |lambda(rank_i) - lambda(rank_j)|,
    where `losses` holds each row's lambda(rank).
    """
    gradient, curvature = np.zeros(len(scores)), np.zeros(len(scores))
    odds = np.exp(np.minimum(np.maximum(scores, -300.0), 300.0))
    for topic in range(len(offsets) - 1):
        for i in range(offsets[topic], offsets[topic + 1]):
            if weights[i] == 0.0:
                continue
            pull = bend = 0.0
            for j in range(offsets[topic], offsets[topic + 1]):
                stake = max(weights[i] - weights[j], 0.0) * abs(losses[i] - losses[j])
                wrong = odds[j] / (odds[i] + odds[j])
                pull += stake * wrong
                bend += stake * wrong * (1.0 - wrong)
                gradient[j] += stake * wrong
                curvature[j] += stake * wrong * (1.0 - wrong)
            gradient[i] -= pull
            curvature[i] += bend
    return gradient, curvature
