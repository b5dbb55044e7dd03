"""Rank weights: a ranking's loss is the sum of lambda(rank) over its relevant documents.

Estimation and training share them (Agarwal et al., 2019).
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ir_lab.core.arguments import require_kind, require_numbers
from ir_lab.core.errors import UserError
from ir_lab.core.spec import Spec, build_spec


class RankWeight(Spec, ABC):
    """An increasing lambda(rank). Ranks start at 1 and may be real, as bounds on ranks are.

    For your own, subclass this as a frozen dataclass and write `value`. To train with it, it
    must be concave and have a `derivative` too.
    """

    # A gain, such as DCG, is the negative of its loss, and an unranked document adds nothing.
    is_gain: ClassVar[bool] = True

    @abstractmethod
    def value(self, ranks: np.ndarray) -> np.ndarray:
        """lambda(rank): lower is better."""

    def derivative(self, ranks: np.ndarray) -> np.ndarray:
        raise UserError(
            f"{self!r} has no derivative, so it can estimate and select but not train; "
            "train with dcg, rbp or average-rank"
        )

    def measure(self, ranks: np.ndarray) -> np.ndarray:
        """What a relevant document adds to the measure as people quote it: DCG is positive."""
        return -self.value(ranks) if self.is_gain else self.value(ranks)

    @property
    def label(self) -> str:
        return repr(self)


@dataclass(frozen=True)
class AverageRank(RankWeight):
    """lambda(r) = r."""

    is_gain = False

    def value(self, ranks: np.ndarray) -> np.ndarray:
        return np.asarray(ranks, np.float64)

    def derivative(self, ranks: np.ndarray) -> np.ndarray:
        return np.ones(np.shape(ranks))


@dataclass(frozen=True)
class DCG(RankWeight):
    """lambda(r) = -1 / log2(1 + r), and 0 below rank `k`.

    >>> DCG().value(np.array([1, 3])).tolist()
    [-1.0, -0.5]
    """

    k: int | None = None

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.k is None or self.k >= 1, "k must be 1 or more")

    def value(self, ranks: np.ndarray) -> np.ndarray:
        losses = -1 / np.log2(1.0 + ranks)
        return losses if self.k is None else losses * (ranks <= self.k)

    def derivative(self, ranks: np.ndarray) -> np.ndarray:
        if self.k is not None:
            return super().derivative(ranks)
        return np.log(2) / ((1.0 + ranks) * np.log1p(ranks) ** 2)

    @property
    def label(self) -> str:
        return "DCG" if self.k is None else f"DCG@{self.k}"


@dataclass(frozen=True)
class RBP(RankWeight):
    """Rank-biased precision: lambda(r) = -(1 - p) * p^(r - 1)."""

    p: float = 0.8

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(0 < self.p < 1, "p must be above 0 and below 1")

    def value(self, ranks: np.ndarray) -> np.ndarray:
        return -(1 - self.p) * self.p ** (ranks - 1.0)

    def derivative(self, ranks: np.ndarray) -> np.ndarray:
        return self.value(ranks) * np.log(self.p)

    @property
    def label(self) -> str:
        return f"RBP(p={self.p})"


@dataclass(frozen=True)
class Precision(RankWeight):
    """lambda(r) = -1 / k down to rank `k`. It is a step, so it cannot train."""

    name = "p"
    k: int = 10

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.k >= 1, "k must be 1 or more")

    def value(self, ranks: np.ndarray) -> np.ndarray:
        return (ranks <= self.k) / -self.k

    @property
    def label(self) -> str:
        return f"P@{self.k}"


def rank_weight(choice: str | RankWeight) -> RankWeight:
    """The rank weight that a spec names. `name@k` is short for `name(k=k)`.

    >>> rank_weight("P@5"), rank_weight("rbp(p=0.9)")
    (p(k=5), rbp(p=0.9))
    """
    require_kind(str, RankWeight, measure=choice)
    if isinstance(choice, RankWeight):
        return choice
    spec = re.sub(r"@(\w+)\s*$", r"(k=\1)", choice)
    built_in: list[type[RankWeight]] = [DCG, Precision, RBP, AverageRank]
    return build_spec(spec, built_in, kind="rank weight")
