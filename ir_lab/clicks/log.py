"""ClickLog: the pages that were shown, and the clicks on them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ir_lab.clicks.lists import Lists, SharedLists, distinct
from ir_lab.clicks.users import ClickNoise
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ids import listed_ids
from ir_lab.core.ragged import offsets_of, owners
from ir_lab.core.run import checked_depth


@dataclass(frozen=True, eq=False)
class ClickLog:
    """Pages of results, those with no click included.

    Pages share their rankings and propensities, and only clicks are listed, so memory grows
    with pages and clicks, not with the length of a page. The constructor trusts its arguments.

    pairs: the distinct `topic_id` and `doc_id` pairs. Some may be on no page.
    rankings: each page's results from the top, as rows of `pairs`.
    clicks: each page's clicked ranks, from 1, ascending.
    propensities: each page's chances of examination by rank, given the clicks above; 0 past
        the end of a list.
    origin: how the log was made.
    """

    pairs: pl.DataFrame
    rankings: SharedLists
    clicks: Lists
    propensities: SharedLists | None = None
    noise: ClickNoise | None = None
    origin: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: StrPath, *, encoding: str = "utf-8") -> "ClickLog":
        """Read Parquet or delimited text. docs/clicks.md gives the columns."""
        from ir_lab.clicks.log_file import read_log

        return read_log(path, encoding=encoding)

    def write(self, path: StrPath) -> None:
        """Write text if the name ends in `.tsv` or `.csv`, and otherwise Parquet."""
        from ir_lab.clicks.log_file import write_log

        write_log(self, path)

    @classmethod
    def from_frame(cls, frame: Any) -> "ClickLog":
        """From a polars or pandas table with the columns of a log file."""
        from ir_lab.clicks.log_tables import log_from_table

        return log_from_table(pl.DataFrame(frame))

    def to_frame(self) -> pl.DataFrame:
        """A row for each result: `page_id`, `topic_id`, `rank`, `doc_id`, `click`, `propensity`."""
        shown = self.rankings.lists.take(self.rankings.of_page)
        pages, ranks = owners(shown.offsets), shown.ranks
        frame = self.pairs[shown.values].select(
            pl.Series("page_id", pages + 1),
            "topic_id",
            pl.Series("rank", ranks),
            "doc_id",
            pl.Series("click", self.clicked.view(np.int8)),
        )
        if self.propensities is None:
            return frame
        chances = self.propensities.lists.at(self.propensities.of_page[pages], ranks)
        return frame.with_columns(propensity=chances)

    @property
    def n_pages(self) -> int:
        return len(self.clicks)

    @property
    def has_trust_bias(self) -> bool:
        """Whether its recorded noise varies by rank, which estimators take for position bias."""
        return bool(self.noise and self.noise.depends_on_rank)

    @property
    def n_clicks(self) -> int:
        return len(self.clicks.values)

    @property
    def depths(self) -> np.ndarray:
        """The number of results on each page."""
        return self.rankings.lists.sizes[self.rankings.of_page]

    @property
    def depth(self) -> int:
        """The number of results on the longest page."""
        return int(self.depths.max(initial=1))

    @property
    def clicked(self) -> np.ndarray:
        """Whether each result of each page was clicked, one page after another."""
        offsets = offsets_of(self.depths)
        clicked = np.zeros(offsets[-1], bool)
        clicked[offsets[self.click_pages] + self.clicks.values - 1] = True
        return clicked

    @cached_property
    def topic_ids(self) -> tuple[str, ...]:
        """The topics that have a page."""
        return tuple(self.pairs["topic_id"].gather(np.flatnonzero(np.bincount(self.page_topics))))

    @cached_property
    def pair_topics(self) -> np.ndarray:
        """Each pair's topic, as the first row of `pairs` that has it."""
        firsts, topics = distinct(self.pairs["topic_id"])
        return firsts[topics]

    @property
    def page_topics(self) -> np.ndarray:
        """Each page's topic, numbered as in `pair_topics`."""
        rankings = self.rankings.lists
        return self.pair_topics[rankings.values[rankings.offsets[:-1]]][self.rankings.of_page]

    @property
    def shown(self) -> np.ndarray:
        """Whether each pair is on some page."""
        return np.bincount(self.rankings.pruned().lists.values, minlength=self.pairs.height) > 0

    @property
    def click_pages(self) -> np.ndarray:
        return owners(self.clicks.offsets)

    @property
    def click_pairs(self) -> np.ndarray:
        return self.rankings.lists.at(self.rankings.of_page[self.click_pages], self.clicks.values)

    def select(self, topic_ids: Iterable[str]) -> "ClickLog":
        """The pages of these topics."""
        wanted = self.pairs["topic_id"].is_in(listed_ids(topic_ids)).to_numpy()
        return self.take(np.flatnonzero(wanted[self.page_topics]))

    def split(self, share: float, *, seed: int = 0) -> tuple["ClickLog", "ClickLog"]:
        """A random `share` of the pages, and the rest."""
        size = round(share * self.n_pages) if 0 < share < 1 else 0
        if not 0 < size < self.n_pages:
            raise UserError(f"a share of {share:g} of {self.n_pages:,} pages leaves a part empty")
        chosen = np.random.default_rng(seed).permutation(self.n_pages) < size
        return self.take(np.flatnonzero(chosen)), self.take(np.flatnonzero(~chosen))

    def take(self, pages: np.ndarray) -> "ClickLog":
        """The pages with these numbers, from 0."""
        return replace(
            self,
            rankings=self.rankings.take(pages),
            clicks=self.clicks.take(pages),
            propensities=self.propensities and self.propensities.take(pages),
        )

    def top(self, k: int) -> "ClickLog":
        """The first `k` results of each page."""
        k = checked_depth(k)
        rankings, kept = self.rankings.lists, self.clicks.values <= k
        return replace(
            self,
            rankings=replace(self.rankings, lists=rankings.take(np.arange(len(rankings)), depth=k)),
            clicks=Lists(offsets_of(kept)[self.clicks.offsets], self.clicks.values[kept]),
        )

    def distinct_pages(self) -> tuple["ClickLog", np.ndarray]:
        """One page for each ranking and set of clicks, and each page's place among those."""
        firsts, places = distinct(self.rankings.of_page, self.clicks.to_series())
        return self.take(firsts), places

    def by_rank(self, examination: Callable[[np.ndarray], np.ndarray]) -> SharedLists:
        """Propensities for these pages that are a function of the rank alone."""
        chances = examination(np.arange(1, self.depth + 1)).astype(np.float64)
        return SharedLists(Lists(offsets_of([self.depth]), chances), np.zeros(len(self), np.int32))

    def top_down(
        self, attraction: np.ndarray, satisfaction: np.ndarray, gamma: float
    ) -> SharedLists:
        """Propensities under DBN, given the clicks above. The arrays have a value for each pair."""
        from ir_lab.clicks.kernels import examination_given_clicks

        pages, places = self.distinct_pages()
        shown = (pages.rankings.lists.offsets, pages.rankings.lists.values, pages.rankings.of_page)
        clicks = (pages.clicks.offsets, pages.clicks.values)
        lists = examination_given_clicks(*shown, *clicks, attraction, satisfaction, float(gamma))
        return SharedLists(Lists(*lists), places)

    def __len__(self) -> int:
        return self.n_pages

    @property
    def summary(self) -> str:
        topics = len(self.topic_ids)
        return f"{self.n_clicks:,} clicks on {self.n_pages:,} pages for {topics:,} topics"

    def __repr__(self) -> str:
        return f"<ClickLog: {self.summary}>"
