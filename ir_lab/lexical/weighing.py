"""Postings with their weights, made ready for the traversal, which knows no model."""

from threading import Lock
from typing import NamedTuple

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.core.executor import ordered_map
from ir_lab.core.jit import lean_kernel
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.index.matching import Matches
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.coding import WINDOW, WINDOW_BITS, Bands, code_each, code_pairs
from ir_lab.lexical.counted import read_lists
from ir_lab.lexical.scorer import Columns, Stats

_POSTINGS_AT_ONCE = 1 << 18
_PAIRS_AT_ONCE = 1 << 14  # the formula's temporaries stay in cache, and their memory is reused


class Layout(NamedTuple):
    """A segment's documents, as one scorer sees them."""

    bands: np.ndarray  # as in `Bands`
    window_bands: np.ndarray
    priors: np.ndarray  # one for each document, or none if all are 0
    window_priors: np.ndarray  # the greatest in each window
    places: np.ndarray  # of each document's id among the sorted ids
    n_empty: int


class WeighedLists(NamedTuple):
    """The coded lists of some terms. A pair's gain is the term's `weight` less its `missing`."""

    postings: np.ndarray
    gains: np.ndarray
    cells: np.ndarray  # [n_terms, n_windows + 1, 2]: offsets into postings and into gains
    ranges: np.ndarray  # [n_terms, n_windows, 2]: the greatest gain and the least, or 0 if beyond
    missing: np.ndarray  # [n_terms, n_bands], or [n_terms, 1] if documents play no part


class Weigher:
    """Weighs the postings of the index's segment `number` for one scorer."""

    def __init__(self, bound: BoundScorer, number: int) -> None:
        self._bound, self._number = bound, number
        self._segment = segment = bound.index.segments[number]
        own, example = bound.segment_columns(segment)
        # Try the formula once, to see what it reads of a document.
        doc, term = Stats(own, [-1]), Stats(example)
        bound.missing(doc, term)
        self._missing_varies = bool(doc.used)
        bound.weight(np.ones(1), doc, term)
        self._reads = doc.used | {"length"}
        opens_band = np.zeros(segment.n_docs, bool)
        opens_band[::WINDOW] = True
        for name in self._reads:
            opens_band[1:] |= own[name][1:] != own[name][:-1]
        firsts = np.flatnonzero(opens_band)
        self._missing_width = len(firsts) if self._missing_varies else 1
        # Empty documents are never ranked; the formula sees a real one in their place.
        seen_as = np.maximum(firsts, segment.n_empty)
        self._band_columns = {name: values[seen_as].astype(float) for name, values in own.items()}
        windows = np.arange(0, segment.n_docs + WINDOW, WINDOW)
        offsets = np.searchsorted(firsts, windows)
        in_window = (np.arange(len(firsts)) - offsets[firsts >> WINDOW_BITS]).astype(np.uint16)
        of_docs = np.repeat(in_window, np.diff(firsts, append=segment.n_docs))
        self._bands = Bands(of_docs, firsts, offsets)
        priors, greatest = np.empty(0), np.zeros(len(windows) - 1)
        if bound.has_priors:
            priors = bound.priors[segment.docs]
            greatest = np.maximum.reduceat(priors, np.maximum(windows[:-1], segment.n_empty))
        places = bound.index.places[segment.docs]
        self.layout = Layout(of_docs, offsets, priors, greatest, places, segment.n_empty)

    @property
    def floats_per_term(self) -> int:
        """What `weigh` holds for a term, its postings apart."""
        return 3 * len(self.layout.window_bands) + self._missing_width

    def weigh(self, lists: np.ndarray, columns: Columns, matches: Matches) -> WeighedLists:
        """`lists` are the segment's own numbers, or -1, and `columns` their statistics."""
        bound, n_windows = self._bound, len(self.layout.window_priors)
        data, starts, offsets = self._locate(lists, matches)
        postings, cells = (
            np.empty(offsets[-1], np.uint32),
            np.empty((len(lists), n_windows + 1, 2), np.uint32),
        )
        gains = np.empty(offsets[-1])  # the part that is never written takes no memory
        ranges = np.empty((len(lists), n_windows, 2))
        missing = np.zeros((len(lists), self._missing_width))
        n_gains, lock = 0, Lock()

        def weigh_piece(piece: slice) -> None:
            nonlocal n_gains
            edges, own = offsets[piece.start : piece.stop + 1], cells[piece]
            if bound.has_real_tfs:
                held = lists[piece][lists[piece] >= 0]
                bands, tfs, _ = read_lists(bound, self._number, matches, held)
                code_each(bands, edges, self._bands, postings, own)
            else:
                coded = (self._bands, postings, own)
                tfs, bands = code_pairs(data, matches, starts[piece], edges, *coded)
            with lock:
                first, n_gains = n_gains, n_gains + len(tfs)
            rows = np.arange(piece.start, piece.stop)
            if bound.has_missing:
                missing[piece] = self._missing(Stats(columns, rows[:, None]))
            self._fill(
                gains[first:], tfs, bands, columns, rows.repeat(own[:, -1, 1] - own[:, 0, 1])
            )
            _finish_gains(gains, first, bands, missing[piece], own, ranges[piece])

        work = offsets + np.arange(len(offsets)) * self._missing_width
        list(ordered_map(weigh_piece, pieces(work, _POSTINGS_AT_ONCE), threads=bound.threads))
        return WeighedLists(postings, gains, cells, ranges, missing)

    def _locate(self, lists: np.ndarray, matches: Matches) -> tuple[np.ndarray, ...]:
        """The data, starts and offsets that `code_pairs` takes."""
        segment = self._segment
        starts, sizes = np.zeros((2, len(lists)), np.int64)
        stored = (lists >= 0) & (lists < segment.n_terms)
        data, starts[stored] = segment.lists(lists[stored])
        sizes[stored] = segment.df[lists[stored]]
        if len(matches.sizes):
            matched = lists >= segment.n_terms
            patterns = lists[matched] - segment.n_terms
            starts[matched], sizes[matched] = ~matches.starts[patterns], matches.sizes[patterns]
        return data, starts, offsets_of(sizes)

    def _missing(self, term: Stats) -> np.ndarray:
        every_band = Stats(self._band_columns, (None, slice(None)))
        values = self._bound.missing(every_band, term)
        self._refuse_new_reads(every_band, self._reads if self._missing_varies else set())
        return values

    def _fill(
        self,
        weights: np.ndarray,
        tfs: np.ndarray,
        bands: np.ndarray,
        columns: Columns,
        terms: np.ndarray,
    ) -> None:
        for start in range(0, len(tfs), _PAIRS_AT_ONCE):
            pairs = slice(start, min(start + _PAIRS_AT_ONCE, len(tfs)))
            doc, term = Stats(self._band_columns, bands[pairs]), Stats(columns, terms[pairs])
            weights[pairs] = self._bound.weight(tfs[pairs].astype(float), doc, term)
            self._refuse_new_reads(doc, self._reads)

    def _refuse_new_reads(self, doc: Stats, expected: set[str]) -> None:
        """The bands tell documents apart only by what the formula read when it was tried."""
        if new := doc.used - expected:
            raise UserError(
                f"{self._bound.scorer!r} reads doc.{min(new)} for some terms only; "
                "read it every time, and choose with np.where"
            )


@lean_kernel
def _finish_gains(
    gains: np.ndarray,
    first: int,
    bands: np.ndarray,
    missing: np.ndarray,
    cells: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """Turn the weights from `first` on into gains, point `cells` at them, and find their ranges."""
    own, varies = gains[first:], missing.shape[1] > 1
    for term in range(len(cells)):
        for window in range(ranges.shape[1]):
            greatest = least = 0.0
            for pair in range(cells[term, window, 1], cells[term, window + 1, 1]):
                own[pair] -= missing[term, np.uint64(bands[pair] * varies)]
                greatest, least = max(greatest, own[pair]), min(least, own[pair])
            ranges[term, window, 0], ranges[term, window, 1] = greatest, least
        for window in range(cells.shape[1]):
            cells[term, window, 1] += first
