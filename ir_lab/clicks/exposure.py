"""How much of a chance each document had to be seen, and what a click on it is worth.

A document's propensity is its mean chance of examination over its topic's pages, counting 0
where it was not shown. With one fixed ranking that is the propensity of its rank. With several
runs, randomisation, a cut-off or a top-down user it is the policy-aware propensity. Given what
was shown and clicked above it, a document's clicks are independent draws with known chances, so
clicks / summed chances is unbiased for every document that had any chance at all.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ir_lab.clicks.lists import SharedLists, distinct, ratio
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.users import ClickNoise
from ir_lab.core.errors import UserError
from ir_lab.core.ragged import offsets_of, owners, pieces

NO_NOISE = ClickNoise((1.0,), (0.0,))
LEAST_PROPENSITY = 1e-100  # any less counts as 0, since its weight or that squared may overflow


class _Results(NamedTuple):
    """Results of some views. P(click) = `alpha` * relevance + `beta`."""

    views: np.ndarray
    pairs: np.ndarray
    examination: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray


class Exposure:
    """Totals over a log's pages, as arrays with a value for each row of `log.pairs`.

    Pages with the same ranking and the same propensities are one view, and are summed once.
    Without `propensities`, every document that was shown has the propensity 1.
    """

    def __init__(
        self,
        log: ClickLog,
        propensities: SharedLists | None,
        noise: ClickNoise | None,
        *,
        clip: float = 0.0,
    ) -> None:
        if not (isinstance(clip, float | int | np.number) and 0 <= clip <= 1):
            raise UserError(f"clip is a propensity, so it must be from 0 to 1, not {clip!r}")
        self.log, self.noise = log, noise or NO_NOISE
        self._propensities = propensities or log.by_rank(np.ones_like)
        _refuse_impossible_clicks(log, self._propensities)
        self._firsts, self._page_views = distinct(log.rankings.of_page, self._propensities.of_page)

        n_pairs, view_pages = log.pairs.height, np.bincount(self._page_views)
        totals = np.zeros((4, n_pairs))
        for results in self._results():
            amounts = (results.examination, results.examination**2, results.alpha, results.beta)
            pages = view_pages[results.views]
            for total, amount in zip(totals, amounts, strict=True):
                total += np.bincount(results.pairs, amount * pages, n_pairs)
        examinations, squares, self.alpha, beta = totals
        self.clicks = np.bincount(log.click_pairs, minlength=n_pairs)
        self.topic_pages = np.bincount(log.page_topics, minlength=n_pairs)[log.pair_topics]
        self.propensity = ratio(examinations, self.topic_pages if propensities else examinations)
        self.inverse_propensity = ratio(examinations > 0, np.maximum(self.propensity, clip))
        # What each click beyond those that noise would give adds to the affine weight.
        self.click_worth = self.inverse_propensity * ratio(examinations, self.alpha)
        self.affine_weights = (self.clicks - beta) * self.click_worth

        # Dividing by the exposure that a document really had removes the luck of where it was
        # shown. `page_values` removes it too, but less so the fewer pages its relevance rests on.
        divided = (self.propensity >= clip) & (propensities is not None)
        trust = 1 - ratio(squares, examinations**2)
        self._baseline = ratio(self.clicks - beta, self.alpha) * trust * divided

    def page_values(self, gains: np.ndarray) -> np.ndarray:
        """Each page's term in the estimate of a sum of `gains` over relevant documents.

        `gains` is [n_sums, n_pairs] and the result [n_sums, n_pages]. The terms' mean is the
        estimate, and their variance is that of one page.
        """
        log, worth = self.log, gains * self.click_worth
        n_views, n_pairs = len(self._firsts), log.pairs.height
        expected = np.zeros((len(gains), n_views))
        for results in self._results():
            chances = results.beta + self._baseline[results.pairs] * results.alpha
            for total, row in zip(expected, worth, strict=True):
                total += np.bincount(results.views, row[results.pairs] * chances, n_views)
        mean_baseline = self._baseline * ratio(self.alpha, self.topic_pages)
        values = -expected[:, self._page_views]
        page_topics, click_pages, click_pairs = log.page_topics, log.click_pages, log.click_pairs
        for total, row in zip(values, worth, strict=True):
            total += np.bincount(log.pair_topics, row * mean_baseline, n_pairs)[page_topics]
            total += np.bincount(click_pages, row[click_pairs], log.n_pages)
        return values

    def _results(self) -> Iterator[_Results]:
        """Every view's results, a million or so at a time."""
        rankings, propensities = self.log.rankings, self._propensities
        ranking_of, list_of = rankings.of_page[self._firsts], propensities.of_page[self._firsts]
        sizes = np.minimum(rankings.lists.sizes[ranking_of], propensities.lists.sizes[list_of])
        for piece in pieces(offsets_of(sizes), 1_000_000):
            shown = rankings.lists.take(ranking_of[piece], depth=sizes[piece])
            examination = propensities.lists.take(list_of[piece], depth=sizes[piece]).values
            examination = np.where(examination < LEAST_PROPENSITY, 0.0, examination)
            ranks = shown.ranks
            beta = examination * self.noise.attraction(0, ranks)
            alpha = examination * self.noise.attraction(1, ranks) - beta
            views = owners(shown.offsets) + piece.start
            yield _Results(views, shown.values, examination, alpha, beta)


def _refuse_impossible_clicks(log: ClickLog, propensities: SharedLists) -> None:
    pages, ranks = log.click_pages, log.clicks.values
    chances = propensities.lists.at(propensities.of_page[pages], ranks)
    impossible = np.flatnonzero(chances < LEAST_PROPENSITY)
    if len(impossible):
        first = impossible[0]
        topic_id, doc_id = log.pairs.row(int(log.click_pairs[first]))
        raise UserError(
            f"topic {topic_id}: document {doc_id} was clicked at rank {ranks[first]}, where its "
            f"propensity is 0 ({len(impossible):,} of {log.n_clicks:,} clicks are like this). "
            "A clicked result was seen, and its weight 1/0 is infinite; correct the "
            "propensities, or choose others with --propensity"
        )
