"""The measures. ranx computes those that it has; docs/evaluation.md gives the conventions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.core.ragged import offsets_of
from ir_lab.core.spec import Spec
from ir_lab.evaluation.rankings import Rankings


@dataclass(frozen=True)
class Measure(Spec):
    """Gives each topic a value, and a run a summary of them. `cutoff` is what follows the @."""

    cutoff: Any = field(default=None, repr=False)
    judged_only: bool = False

    takes_cutoff: ClassVar[bool] = True

    def __call__(self, rankings: Rankings) -> np.ndarray:
        return self.values(rankings.judged_only if self.judged_only else rankings)

    def values(self, rankings: Rankings) -> np.ndarray:
        raise NotImplementedError

    def summary(self, values: np.ndarray) -> float:
        # Added up in order, as trec_eval does, so that a mean on a rounding edge prints the same.
        return float(np.cumsum(values)[-1] / len(values))

    def compared(self, values: np.ndarray) -> np.ndarray:
        """The values on the scale where the summary is a mean, for paired tests."""
        return values

    @property
    def remark(self) -> str | None:
        """What a table must state for the figures to be understood."""
        return None

    @property
    def k(self) -> int:
        """The cutoff as ranx takes it, with 0 for none."""
        return self.cutoff or 0

    def within_cutoff(self, rankings: Rankings) -> np.ndarray:
        return rankings.ranks <= (self.cutoff or np.inf)

    def shown_depths(self, rankings: Rankings) -> np.ndarray:
        return np.minimum(rankings.depths, self.cutoff) if self.cutoff else rankings.depths

    @property
    def kernel(self) -> Callable[..., float]:
        """ranx' function for this measure, which takes one topic's arrays."""
        from ir_lab.evaluation.ranx_metrics import KERNELS

        return KERNELS[self.name]

    def by_ranx(self, rankings: Rankings, *arguments: object) -> np.ndarray:
        kernel = self.kernel
        return rankings.by_topic([kernel(*own, *arguments) for own in rankings.arrays.values()])


@dataclass(frozen=True)
class BinaryMeasure(Measure):
    """Counts a document as relevant when its grade is `rel` or more."""

    rel: int = 1

    def __post_init__(self) -> None:
        self.require(self.rel >= 1, "rel must be 1 or more")

    def values(self, rankings: Rankings) -> np.ndarray:
        cutoff = [self.k] if self.takes_cutoff else []
        return self.by_ranx(rankings, *cutoff, self.rel)


class Precision(BinaryMeasure):
    """Divides by the cutoff, or with none by the number of results."""

    name = "P"

    def values(self, rankings: Rankings) -> np.ndarray:
        kernel, k, depths = self.kernel, self.k, rankings.depths.tolist()
        topics = rankings.arrays.items()
        return rankings.by_topic([kernel(*own, k or depths[t], self.rel) for t, own in topics])


class F1(Precision):
    name = "F1"


class Recall(BinaryMeasure):
    name = "R"


class AveragePrecision(BinaryMeasure):
    """ranx' version counts from the top again at each relevant result, which is quadratic."""

    name = "AP"

    def values(self, rankings: Rankings) -> np.ndarray:
        topics, ranks, n_so_far = rankings.hits(self.rel)
        precisions = n_so_far / ranks * (ranks <= (self.cutoff or np.inf))
        sums = np.bincount(topics, precisions, minlength=len(rankings.depths))
        return sums / np.maximum(rankings.n_relevant(self.rel), 1)


class GeometricMeanAP(AveragePrecision):
    """Each topic's value is its AP."""

    name = "GMAP"

    def compared(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(values, 0.00001))  # trec_eval's floor

    def summary(self, values: np.ndarray) -> float:
        return float(np.exp(self.compared(values).mean()))


class ReciprocalRank(BinaryMeasure):
    name = "RR"

    def values(self, rankings: Rankings) -> np.ndarray:
        # ranx reads all the judgments for each miss, and needs only one of each grade.
        kernel, k, n = self.kernel, self.k, rankings.n_grades
        topics = rankings.arrays.items()
        return rankings.by_topic(
            [kernel(own[: n[t]], run, k, self.rel) for t, (own, run) in topics]
        )


class RPrecision(BinaryMeasure):
    name, takes_cutoff = "Rprec", False


class Success(BinaryMeasure):
    name = "Success"


class Bpref(BinaryMeasure):
    name, takes_cutoff = "Bpref", False

    def values(self, rankings: Rankings) -> np.ndarray:
        bpref = self.kernel
        # ranx divides by zero unless a topic has both kinds of judgment. With nothing judged
        # non-relevant, bpref is recall.
        values, n_grades = Recall(rel=self.rel)(rankings), rankings.n_grades
        for topic, (qrels, run) in rankings.judged_only.arrays.items():
            if values[topic] > 0 and qrels[n_grades[topic] - 1, 1] < self.rel:  # the lowest grade
                values[topic] = bpref(qrels, run, self.rel)
        return values


@dataclass(frozen=True)
class RankBiasedPrecision(BinaryMeasure):
    """Moffat and Zobel (2008). The reader goes on to the next result with probability `p`."""

    p: float = 0.8

    name = "RBP"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 < self.p < 1, "p must be between 0 and 1")

    @property
    def remark(self) -> str:
        return f"RBP has persistence {self.p}."

    def values(self, rankings: Rankings) -> np.ndarray:
        rbp = self.kernel
        # ranx multiplies by the grade, which would let RBP exceed 1.
        binary = rankings.binary(self.rel)
        topics = binary.arrays.values()
        return binary.by_topic([rbp(qrels, run[: self.cutoff], self.p, 1) for qrels, run in topics])


@dataclass(frozen=True)
class InterpolatedPrecision(BinaryMeasure):
    """The best precision at a recall of `cutoff` or more.

    ranx' version credits recall that was not reached, such as 2 of 3 as 0.7, so this is our own.
    `rounding=nearest` does so on purpose, as trec_eval 10.0 does.
    """

    rounding: Literal["up", "nearest"] = "up"

    name = "IPrec"

    def values(self, rankings: Rankings) -> np.ndarray:
        wanted = self.cutoff * rankings.n_relevant(self.rel)
        needed = np.ceil(wanted - 1e-9) if self.rounding == "up" else np.floor(wanted + 0.5)
        topics, ranks, n_so_far = rankings.hits(self.rel)
        values = np.zeros(len(needed))
        np.maximum.at(values, topics, np.where(n_so_far >= needed[topics], n_so_far / ranks, 0))
        return values


@dataclass(frozen=True)
class DiscountedGain(Measure):
    """The gain is the grade, or 2^grade - 1 with `dcg=exp-log2`. No threshold applies."""

    dcg: Literal["log2", "exp-log2"] = "log2"

    name = "DCG"

    def values(self, rankings: Rankings) -> np.ndarray:
        linear = self.dcg == "log2"
        if not linear:
            _check_top_grade(self, rankings, 1000, "2^grade would overflow; use dcg=log2")
        return self.by_ranx(rankings, self.k, 1, linear)


class NormalizedDiscountedGain(DiscountedGain):
    name = "nDCG"

    def values(self, rankings: Rankings) -> np.ndarray:
        # As ranx divides, but its own nDCG takes the order of the judgments for the ideal one.
        gains = super().values(rankings)
        dcg, settings = self.kernel, (self.k, 1, self.dcg == "log2")
        pairs = zip(rankings.arrays.values(), rankings.ideal_results.values(), strict=True)
        ideal = rankings.by_topic([dcg(qrels, best, *settings) for (qrels, _), best in pairs])
        return gains / np.where(ideal > 0, ideal, 1)


@dataclass(frozen=True)
class ExpectedReciprocalRank(Measure):
    """Chapelle et al. (2009). A result satisfies with probability (2^grade - 1) / 2^max_grade.

    The default is that of the TREC Web track's gdeval.
    """

    max_grade: int = 4

    name = "ERR"

    def __post_init__(self) -> None:
        self.require(1 <= self.max_grade <= 50, "max_grade must be from 1 to 50")

    @property
    def remark(self) -> str:
        return f"ERR takes {self.max_grade} as the top grade."

    def values(self, rankings: Rankings) -> np.ndarray:
        _check_top_grade(self, rankings, self.max_grade, "state it, as in ERR(max_grade=5)@20")
        satisfies = (2.0**rankings.grades - 1) / 2.0**self.max_grade * self.within_cutoff(rankings)
        counts = rankings.count(rankings.topics)
        starts = offsets_of(counts)[:-1]
        values, reading = np.zeros(len(counts)), np.ones(len(counts))
        for step in range(counts.max()):
            topics = np.flatnonzero(counts > step)
            rows = starts[topics] + step
            values[topics] += reading[topics] * satisfies[rows] / rankings.ranks[rows]
            reading[topics] *= 1 - satisfies[rows]
        return values


def _check_top_grade(measure: Measure, rankings: Rankings, limit: int, way_out: str) -> None:
    if (top := rankings.judgment_grades.max()) > limit:
        raise UserError(f"{measure.name}: the qrels' top grade is {top}, over {limit}; {way_out}")


class Judged(Measure):
    """The share of the results, down to the cutoff, that have a judgment."""

    name = "Judged"

    def values(self, rankings: Rankings) -> np.ndarray:
        judged = rankings.count(rankings.topics[self.within_cutoff(rankings)])
        return judged / np.maximum(self.shown_depths(rankings), 1)


class Count(Measure):
    """Summed over topics, not averaged."""

    def summary(self, values: np.ndarray) -> float:
        return int(values.sum())


class NumQ(Count):
    name, takes_cutoff = "NumQ", False

    def values(self, rankings: Rankings) -> np.ndarray:
        return np.ones_like(rankings.depths)


class NumRet(Count):
    name = "NumRet"

    def values(self, rankings: Rankings) -> np.ndarray:
        return self.shown_depths(rankings)


class NumRel(BinaryMeasure, Count):
    name, takes_cutoff = "NumRel", False

    def values(self, rankings: Rankings) -> np.ndarray:
        return rankings.n_relevant(self.rel)


class NumRelRet(BinaryMeasure, Count):
    name = "NumRelRet"

    def values(self, rankings: Rankings) -> np.ndarray:
        return super().values(rankings).astype(np.int64)


MEASURES: tuple[type[Measure], ...] = (
    *(Precision, Recall, F1, AveragePrecision, GeometricMeanAP, ReciprocalRank, RPrecision),
    *(NormalizedDiscountedGain, DiscountedGain, Bpref, Success, RankBiasedPrecision),
    *(ExpectedReciprocalRank, Judged, InterpolatedPrecision, NumQ, NumRet, NumRel, NumRelRet),
)
