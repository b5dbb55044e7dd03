"""A new run laid over a log: what the log can and cannot say about its documents."""

from dataclasses import replace

import numpy as np

from ir_lab.clicks.exposure import Exposure
from ir_lab.clicks.rank_weights import RankWeight
from ir_lab.core.errors import UserError, note
from ir_lab.core.run import Run


class Placement:
    """Where a run puts the log's documents, and what the log knows of the run's."""

    def __init__(self, run: Run, name: str, seen: Exposure) -> None:
        log, self._name, self._seen = seen.log, name, seen
        run = replace(run, features=None).select(log.topic_ids)
        depths = np.diff(run.offsets)
        if not depths.any():
            raise UserError(
                f"{name} ranks none of the log's topics (such as {log.topic_ids[0]}); "
                "a log can only judge a run on the topics that were logged"
            )
        topics, topic_pages = np.unique(log.page_topics, return_counts=True)
        if lacking := np.count_nonzero(depths == 0):
            note(
                f"{name} has no results for {lacking:,} of the log's {len(depths):,} topics "
                f"({topic_pages[depths == 0].sum() / log.n_pages:.0%} of its pages), which count "
                "as empty rankings; --topics leaves them out."
            )
        keys = log.pairs.columns
        pairs = run.to_frame().join(
            log.pairs.with_row_index(), on=keys, how="left", maintain_order="left"
        )["index"]
        self._ranks, self._topics = run.ranks, topics[run.row_topics]
        self._pages = topic_pages[run.row_topics]
        logged = pairs.is_not_null().to_numpy()
        if not logged.any():
            raise UserError(
                f"{name} ranks none of the log's documents: its ids look like "
                f"{run.row_doc_ids[0]!r}, and the log's like {log.pairs[0, 'doc_id']!r}; "
                "give a run of the collection that was logged, with the same ids"
            )
        rows = pairs.drop_nulls().to_numpy()
        # The clicks that being relevant would have added to each of the run's documents.
        self._evidence = np.zeros(len(run))
        self._evidence[logged] = seen.alpha[rows]
        self._ranked = np.zeros(log.pairs.height, bool)
        self._ranked[rows] = True
        # Documents that the run leaves out are tied below its last one.
        self._left_out = ~self._ranked & (seen.alpha > 0)
        below = (np.bincount(log.pair_topics, self._left_out, log.pairs.height) + 1) / 2
        below[topics] += depths
        self._pair_ranks = below[log.pair_topics]
        self._pair_ranks[rows] = self._ranks[logged]
        self._unseen: dict[str, float] = {}
        self._barely_seen: list[str] = []

    def gains(self, weight: RankWeight) -> np.ndarray:
        """What each of the log's pairs adds to the measure if it is relevant."""
        gains = weight.measure(self._pair_ranks)
        if weight.is_gain:
            return gains * self._ranked
        if self._left_out.any():
            note(
                f"{self._name} leaves out {self._left_out.sum():,} logged documents; for "
                f"{weight.label} they count as tied just below its last result."
            )
        return gains

    def coverage(self, weight: RankWeight, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each page's rank weight: as the importance weights add it up, and as it really is."""
        seen, log = self._seen, self._seen.log
        n_pairs, page_topics = log.pairs.height, log.page_topics
        counted = gains * seen.propensity * seen.inverse_propensity
        unseen = weight.measure(self._ranks) * (self._evidence == 0)
        whole = np.bincount(log.pair_topics, gains * (seen.alpha > 0), n_pairs)
        whole += np.bincount(self._topics, unseen, n_pairs)
        return np.bincount(log.pair_topics, counted, n_pairs)[page_topics], whole[page_topics]

    def check_support(self, weight: RankWeight, width: float) -> float:
        """The share of the rank weight on unseen documents. `width` is the IPS interval's."""
        stakes = weight.measure(self._ranks) * self._pages / self._seen.log.n_pages
        unseen = float(stakes[self._evidence == 0].sum() / stakes.sum())
        if unseen:
            self._unseen[weight.label] = unseen
        # Documents that would have drawn under one click between them even if all were relevant.
        # The interval knows nothing of them, since it is built from the clicks that happened.
        faint = np.flatnonzero((self._evidence > 0) & (self._evidence < 1) & (stakes > 0))
        faint = faint[np.argsort(self._evidence[faint] / stakes[faint])]
        if stakes[faint[np.cumsum(self._evidence[faint]) < 1]].sum() > width:
            self._barely_seen.append(weight.label)
        return unseen

    def tell_support(self) -> None:
        if self._unseen:
            shares = ", ".join(f"{label} {100 * v:.3g}%" for label, v in self._unseen.items())
            note(
                f"{self._name} ranks documents that could never have been seen in this log (share "
                f"of rank weight: {shares}), so no estimate is unbiased: ips takes them as not "
                "relevant, and snips per page as average."
            )
        if self._barely_seen:
            note(
                f"{self._name} ranks documents that were so unlikely to be seen that they could "
                f"be relevant and have no click. {', '.join(self._barely_seen)} may lie above "
                "the interval; log more pages, or randomise their order."
            )
