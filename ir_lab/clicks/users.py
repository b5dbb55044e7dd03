"""Click models: how a simulated user examines a page and clicks on it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ir_lab.core.arguments import require_kind, require_numbers
from ir_lab.core.errors import UserError
from ir_lab.core.spec import Spec, build_spec


@dataclass(frozen=True)
class ClickNoise:
    """The chance that an examined result is clicked, if it is relevant and if it is not.

    Each has a value for rank 1, 2 and so on; its last value serves all deeper ranks.
    """

    eps_plus: tuple[float, ...]
    eps_minus: tuple[float, ...]

    def __post_init__(self) -> None:
        ranks = np.arange(1, len(self.eps_plus) + len(self.eps_minus))
        if not (self.eps_plus and self.eps_minus) or not all(
            0 <= low < high <= 1
            for low, high in zip(self.attraction(0, ranks), self.attraction(1, ranks), strict=True)
        ):
            raise UserError("click noise needs 0 <= eps_minus < eps_plus <= 1 at every rank")

    def attraction(self, relevance: np.ndarray | float, ranks: np.ndarray) -> np.ndarray:
        """The chance of a click on an examined result whose relevance is from 0 to 1."""
        high = np.take(self.eps_plus, ranks - 1, mode="clip")
        low = np.take(self.eps_minus, ranks - 1, mode="clip")
        return low + (high - low) * relevance

    @property
    def depends_on_rank(self) -> bool:
        return len({*self.eps_plus}) > 1 or len({*self.eps_minus}) > 1


class ClickModel(Spec):
    eps_plus: float
    eps_minus: float

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(
            0 <= self.eps_minus < self.eps_plus <= 1, "it needs 0 <= eps_minus < eps_plus <= 1"
        )

    @property
    def noise(self) -> ClickNoise:
        return ClickNoise((self.eps_plus,), (self.eps_minus,))


@dataclass(frozen=True)
class PositionBased(ClickModel):
    """Rank r is examined with probability (1/r)^eta, whatever happens at other ranks."""

    name = "pbm"
    eta: float = 1.0
    eps_plus: float = 1.0
    eps_minus: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.eta >= 0, "eta must be 0 or more")

    def examination(self, ranks: np.ndarray) -> np.ndarray:
        """
        >>> PositionBased(eta=2).examination(np.array([1, 2])).tolist()
        [1.0, 0.25]
        """
        return (1 / ranks) ** self.eta


@dataclass(frozen=True)
class TrustBias(PositionBased):
    """Position-based, with users who click more readily near the top.

    `eps_plus` and `eps_minus` hold at rank 1. The first falls by 0.01 a rank down to rank 20;
    the second is divided by the rank, down to rank 10.
    """

    name = "trust"
    eps_plus: float = 0.98
    eps_minus: float = 0.65

    @property
    def noise(self) -> ClickNoise:
        return ClickNoise(
            tuple(round(self.eps_plus - step / 100, 12) for step in range(20)),
            tuple(self.eps_minus / rank for rank in range(1, 11)),
        )


class TopDown(ClickModel, ABC):
    """Users who read from the top until a click satisfies them or they give up."""

    gamma: float  # the chance that an unsatisfied user goes on to the next result

    @abstractmethod
    def satisfied(self, relevance: np.ndarray) -> np.ndarray:
        """The chance that a click on each result ends the visit."""


@dataclass(frozen=True)
class Cascade(TopDown):
    """The user reads down to the first click and stops there."""

    eps_plus: float = 1.0
    eps_minus: float = 0.1
    gamma = 1.0

    def satisfied(self, relevance: np.ndarray) -> np.ndarray:
        return np.ones_like(relevance)


@dataclass(frozen=True)
class DBN(TopDown):
    """The dynamic Bayesian network: a click satisfies with chance `satisfaction * relevance`."""

    gamma: float = 0.9
    satisfaction: float = 0.7
    eps_plus: float = 1.0
    eps_minus: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 < self.gamma <= 1, "gamma must be above 0 and at most 1")
        self.require(0 <= self.satisfaction <= 1, "satisfaction must be from 0 to 1")

    def satisfied(self, relevance: np.ndarray) -> np.ndarray:
        return self.satisfaction * relevance


CLICK_MODELS: list[type[ClickModel]] = [PositionBased, TrustBias, Cascade, DBN]


def click_model(choice: str | ClickModel) -> ClickModel:
    require_kind(str, ClickModel, model=choice)
    if isinstance(choice, ClickModel):
        return choice
    return build_spec(choice, CLICK_MODELS, kind="click model")
