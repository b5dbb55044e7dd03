"""Click models fitted to a log: their predictions, their propensities and their file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
import polars as pl

from ir_lab.clicks.lists import SharedLists
from ir_lab.clicks.log import ClickLog
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.model_file import load_model, save_model
from ir_lab.core.ragged import owners

KIND = "click model"
VERSION = 1


@dataclass(frozen=True, eq=False)
class FittedClickModel(ABC):
    """`pairs` has each `topic_id` and `doc_id`'s parameters; `priors` serve pairs not in it."""

    name: str
    pairs: pl.DataFrame
    priors: dict[str, float]

    @abstractmethod
    def propensities(self, log: ClickLog) -> SharedLists:
        """Each page's chances of examination by rank, given the clicks above."""

    @abstractmethod
    def examination(self, log: ClickLog) -> tuple[SharedLists, np.ndarray]:
        """For prediction: chances given the clicks above, and for each ranked row before any."""

    def parameter(self, name: str, log: ClickLog) -> np.ndarray:
        """The value for each row of `log.pairs`."""
        keys = ["topic_id", "doc_id"]
        joined = log.pairs.join(self.pairs, on=keys, how="left", maintain_order="left")
        return joined[name].fill_null(self.priors[name]).to_numpy(writable=True)

    def save(self, path: StrPath) -> None:
        """Write one JSON file. A column is one string, since JSON's lists are slow to indent."""
        columns = self.pairs.select(pl.all().cast(pl.String).str.join(" ")).row(0, named=True)
        save_model(path, vars(self) | {"pairs": columns}, kind=KIND, version=VERSION)

    @staticmethod
    def load(path: StrPath) -> "FittedClickModel":
        stored, _ = load_model(path, kind=KIND, version=VERSION, writer="ir-lab clicks fit")
        columns = pl.DataFrame({name: text.split(" ") for name, text in stored["pairs"].items()})
        stored["pairs"] = columns.cast(dict.fromkeys(stored["priors"], pl.Float64))
        kind = FittedDBN if "gamma" in stored else FittedPBM
        return kind(**{field.name: stored[field.name] for field in fields(kind)})

    def __repr__(self) -> str:
        return f"<fitted {self.name}: {self.pairs.height:,} documents>"


@dataclass(frozen=True, eq=False, repr=False)
class FittedPBM(FittedClickModel):
    """`theta` is the examination at each rank. The log identified it at the first ranks, those
    that have `errors`; further down it only predicts clicks, together with the attractions.
    """

    why_unidentified: ClassVar[str] = (
        "this log cannot identify position bias: too few clicked documents were shown at more than "
        "one rank, as when one deterministic ranker made every page, so a low rank and a poor "
        "document look alike. Log several rankers, or randomise the order (`clicks simulate "
        "--randomise swap`), or assume a bias with --propensity 'pbm(eta=1)'"
    )

    theta: list[float]
    errors: list[float]

    @property
    def identified(self) -> bool:
        return len(self.errors) > 1

    @property
    def position_bias(self) -> pl.DataFrame:
        """Each identified `rank`'s `propensity` relative to rank 1, and its standard `error`."""
        if not self.identified:
            raise UserError(self.why_unidentified)
        known = len(self.errors)
        relative = np.array(self.theta[:known]) / self.theta[0]
        return pl.DataFrame(
            {"rank": np.arange(1, known + 1), "propensity": relative, "error": self.errors}
        )

    @property
    def eta(self) -> float:
        """The exponent for which (1/rank)^eta is closest to the position bias, in logarithms."""
        ranks, propensities, errors = self.position_bias[1:].to_numpy().T
        weights = np.log(ranks) * (propensities / errors) ** 2
        return -float(weights @ np.log(propensities) / (weights @ np.log(ranks)))

    def propensities(self, log: ClickLog) -> SharedLists:
        bias = self.position_bias["propensity"].to_numpy()
        known, eta = len(bias), max(self.eta, 0)
        if log.depth > known:
            note(
                f"The fitted model knows ranks 1 to {known}, and the log goes down to {log.depth}. "
                f"Below rank {known}, propensities are assumed to fall on as (1/rank)^{eta:.2f}."
            )
        return log.by_rank(
            lambda ranks: bias.take(ranks - 1, mode="clip") * np.minimum(known / ranks, 1) ** eta
        )

    def examination(self, log: ClickLog) -> tuple[SharedLists, np.ndarray]:
        def theta(ranks: np.ndarray) -> np.ndarray:
            return np.take(self.theta, ranks - 1, mode="clip")

        return log.by_rank(theta), theta(log.rankings.lists.ranks)

    def save(self, path: StrPath) -> None:
        if not self.identified:
            raise UserError(self.why_unidentified)
        super().save(path)


class ConfoundedPBM(FittedPBM):
    """Fitted under trust bias. Its `theta` predicts clicks, but is no chance of examination."""

    why_unidentified = (
        "this log cannot identify position bias: it records trust bias, which makes clicks fall "
        "with rank too. Use --propensity logged, or assume a bias with --propensity 'pbm(eta=1)'"
    )


@dataclass(frozen=True, eq=False, repr=False)
class FittedDBN(FittedClickModel):
    """Pairs have an attraction and a satisfaction. With that and `gamma` at 1, it is a cascade."""

    gamma: float

    def propensities(self, log: ClickLog) -> SharedLists:
        chances = (self.parameter("attraction", log), self.parameter("satisfaction", log))
        return log.top_down(*chances, self.gamma)

    def examination(self, log: ClickLog) -> tuple[SharedLists, np.ndarray]:
        rankings = log.rankings.lists
        leaves = self.parameter("attraction", log) * self.parameter("satisfaction", log)
        goes_on = np.log(self.gamma * (1 - leaves))[rankings.values]
        above = np.cumsum(goes_on) - goes_on
        tops = rankings.offsets[owners(rankings.offsets)]
        return self.propensities(log), np.exp(above - above[tops])
