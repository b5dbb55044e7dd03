"""Randomised logging: the interventions that make position bias identifiable."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ir_lab.clicks.lists import Lists, SharedLists, distinct
from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError
from ir_lab.core.spec import Spec, build_spec

SHUFFLED_RESULTS = 10_000_000
MAX_SWAPPED_RESULTS = 100_000_000


@dataclass(frozen=True)
class Randomisation(Spec, ABC):
    """Reorders the top `depth` results before the display cut-off; `none` means all of them."""

    depth: int | None = 10

    def __post_init__(self) -> None:
        self.require(self.depth is None or self.depth >= 2, "depth must be 2 or more")

    @abstractmethod
    def show(self, ranked: SharedLists, cutoff: int, rng: np.random.Generator) -> SharedLists:
        """What each page displays, given the logging run's ranking for it."""

    def _reach(self, rankings: Lists) -> np.ndarray:
        return rankings.sizes if self.depth is None else np.minimum(rankings.sizes, self.depth)


@dataclass(frozen=True)
class Swap(Randomisation):
    """The top result changes places with one drawn uniformly from the top `depth`."""

    def show(self, ranked: SharedLists, cutoff: int, rng: np.random.Generator) -> SharedLists:
        partners = rng.integers(self._reach(ranked.lists)[ranked.of_page])
        firsts, of_page = distinct(ranked.of_page, partners)
        sources, partners = ranked.of_page[firsts], partners[firsts]
        if np.minimum(ranked.lists.sizes[sources], cutoff).sum() > MAX_SWAPPED_RESULTS:
            raise UserError(
                f"{self!r} makes rankings with over {MAX_SWAPPED_RESULTS:,} results in all; "
                "lower its depth, or give a cutoff"
            )
        shown = ranked.lists.take(sources, depth=cutoff)
        tops, visible = shown.offsets[:-1], partners < cutoff
        shown.values[(tops + partners)[visible]] = shown.values[tops[visible]]
        shown.values[tops] = ranked.lists.at(sources, partners + 1)
        return SharedLists(shown, of_page)


@dataclass(frozen=True)
class Shuffle(Randomisation):
    """The top `depth` results come in a uniformly random order.

    Each page has its own order, unless that would take over `SHUFFLED_RESULTS` results: then
    pages draw from as many random orders of each ranking as fit, and at least ten.
    """

    def show(self, ranked: SharedLists, cutoff: int, rng: np.random.Generator) -> SharedLists:
        from ir_lab.clicks.kernels import shuffle_tops

        sizes = np.minimum(ranked.lists.sizes, cutoff)
        firsts = of_page = np.arange(len(ranked.of_page))
        if sizes[ranked.of_page].sum() > SHUFFLED_RESULTS:
            orders = rng.integers(max(10, SHUFFLED_RESULTS // sizes.sum()), size=len(of_page))
            firsts, of_page = distinct(ranked.of_page, orders)
        sources = ranked.of_page[firsts]
        shown = ranked.lists.take(sources, depth=cutoff)
        candidates = (ranked.lists.offsets, ranked.lists.values.copy(), self._reach(ranked.lists))
        shuffle_tops(*candidates, sources, shown.offsets, shown.values, rng)
        return SharedLists(shown, of_page)


def randomisation(choice: str | Randomisation) -> Randomisation:
    require_kind(str, Randomisation, randomise=choice)
    if isinstance(choice, Randomisation):
        return choice
    built_in: list[type[Randomisation]] = [Swap, Shuffle]
    return build_spec(choice, built_in, kind="randomisation")
