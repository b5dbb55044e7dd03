"""Postings with their weights, made ready for the traversal, which knows no model.

A segment's documents are sorted by length, so they fall into *bands* that a formula cannot tell
apart. A term's many postings then have few distinct (tf, band) *pairs*. The formula runs on those
alone, and each posting carries the code of its pair.
"""

from typing import NamedTuple

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.core.executor import ordered_map
from ir_lab.core.jit import kernel, lean_kernel
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.index.postings import decode
from ir_lab.index.segment import Segment
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.scorer import Columns, Stats

WINDOW_BITS = 13
WINDOW = 1 << WINDOW_BITS  # documents scored at a time; their accumulators stay in cache
_POSTINGS_AT_ONCE = 1 << 18
_SPARSEST = 4  # slots for each posting, beyond which looking for equal pairs is not worth it


class Layout(NamedTuple):
    """A segment's documents, as one scorer sees them. No band crosses a window's edge."""

    bands: np.ndarray  # each document's band, counted within its window
    band_docs: np.ndarray  # each band's first document
    window_bands: np.ndarray  # offsets of each window's bands
    priors: np.ndarray  # one for each document, or none if all are 0
    window_priors: np.ndarray  # the greatest in each window
    places: np.ndarray  # of each document's id among the sorted ids
    n_empty: int


class WeighedLists(NamedTuple):
    """The lists of some terms, cut into a *cell* for each term and window.

    A posting has its document's place in the window in its low 16 bits, and in its high 16 the
    place of its gain among the cell's. A gain is the term's `weight` less its `missing`.
    """

    postings: np.ndarray
    gains: np.ndarray
    cells: np.ndarray  # [n_terms, n_windows + 1, 2]: offsets into postings and into gains
    ranges: np.ndarray  # [n_terms, n_windows, 2]: the greatest gain and the least, or 0 if beyond
    missing: np.ndarray  # [n_terms, n_bands], or [n_terms, 1] if documents play no part


class Weigher:
    """Weighs one segment's postings for one scorer."""

    def __init__(self, bound: BoundScorer, segment: Segment) -> None:
        self._bound, self._segment = bound, segment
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
        band_docs = np.flatnonzero(opens_band)
        self._missing_width = len(band_docs) if self._missing_varies else 1
        windows = np.arange(0, segment.n_docs + WINDOW, WINDOW)
        # Empty documents are never ranked; the formula sees a real one in their place.
        seen_as = np.maximum(band_docs, segment.n_empty)
        self._band_columns = {name: values[seen_as].astype(float) for name, values in own.items()}
        priors = bound.priors[segment.docs]
        window_bands = np.searchsorted(band_docs, windows)
        in_window = np.arange(len(band_docs)) - window_bands[band_docs >> WINDOW_BITS]
        self.layout = Layout(
            bands=np.repeat(in_window.astype(np.uint16), np.diff(band_docs, append=segment.n_docs)),
            band_docs=band_docs,
            window_bands=window_bands,
            priors=priors if priors.any() else priors[:0],
            window_priors=np.maximum.reduceat(priors, np.maximum(windows[:-1], segment.n_empty)),
            places=bound.index.places[segment.docs],
            n_empty=segment.n_empty,
        )

    @property
    def floats_per_term(self) -> int:
        """What `weigh` holds for a term, its postings apart."""
        return 3 * len(self.layout.window_bands) + self._missing_width

    def weigh(self, terms: np.ndarray, columns: Columns, *, threads: int) -> WeighedLists:
        """`terms` are the segment's own numbers, or -1, and `columns` their statistics."""
        held = terms >= 0
        starts, sizes = np.zeros((2, len(terms)), np.int64)
        data, starts[held] = self._segment.lists(terms[held])
        sizes[held] = self._segment.df[terms[held]]
        offsets = offsets_of(sizes)
        n_windows = len(self.layout.window_priors)
        postings = np.empty(offsets[-1], np.uint32)
        cells = np.empty((len(terms), n_windows + 1, 2), np.uint32)
        ranges = np.empty((len(terms), n_windows, 2))
        missing = np.empty((len(terms), self._missing_width))

        def weigh_piece(piece: slice) -> np.ndarray:
            rows = np.arange(piece.start, piece.stop)
            every_band = Stats(self._band_columns, (None, slice(None)))
            values = self._bound.missing(every_band, Stats(columns, rows[:, None]))
            self._refuse_new_reads(every_band, self._reads if self._missing_varies else set())
            missing[piece] = values
            lists = (data, starts[piece], offsets[piece.start : piece.stop + 1])
            tfs, bands = _code_pairs(*lists, self.layout, postings, cells[piece])
            owners = np.repeat(rows, cells[piece, -1, 1] - cells[piece, 0, 1])
            gains, doc = np.empty(len(tfs)), Stats(self._band_columns, bands)
            if len(tfs):
                gains[:] = self._bound.weight(tfs, doc, Stats(columns, owners))
            self._refuse_new_reads(doc, self._reads)
            _finish_gains(gains, bands, missing[piece], cells[piece], ranges[piece])
            return gains

        work = offsets + np.arange(len(offsets)) * self._missing_width
        groups = pieces(work, _POSTINGS_AT_ONCE)
        gains = list(ordered_map(weigh_piece, groups, threads=threads))
        for piece, first in zip(groups, offsets_of(list(map(len, gains))).tolist(), strict=False):
            cells[piece, :, 1] += first
        return WeighedLists(postings, np.concatenate([np.empty(0), *gains]), cells, ranges, missing)

    def _refuse_new_reads(self, doc: Stats, expected: set[str]) -> None:
        """The bands tell documents apart only by what the formula read when it was tried."""
        if new := doc.used - expected:
            raise UserError(
                f"{self._bound.scorer!r} reads doc.{min(new)} for some terms only; "
                "read it every time, and choose with np.where"
            )


@kernel
def _code_pairs(
    data: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    layout: Layout,
    postings: np.ndarray,
    cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Decode lists into `postings` and `cells`. Returns the tf and the band of each pair."""
    pair_tfs = np.empty(offsets[-1] - offsets[0] + 1, np.float64)
    pair_bands = np.empty(offsets[-1] - offsets[0] + 1, np.int64)
    tfs = np.empty(offsets[-1] - offsets[0], np.uint32)
    slots = np.empty(_SPARSEST * WINDOW, np.uint32)
    n_pairs = 0
    for term in range(len(starts)):
        docs = postings[offsets[term] : offsets[term + 1]]
        decode(data, starts[term], docs, tfs)
        pairs = (pair_tfs, pair_bands, n_pairs)
        n_pairs = _code_list(docs, tfs, offsets[term], layout, slots, cells[term], *pairs)
    return pair_tfs[:n_pairs], pair_bands[:n_pairs]


@lean_kernel
def _code_list(
    docs: np.ndarray,
    tfs: np.ndarray,
    offset: int,
    layout: Layout,
    slots: np.ndarray,
    cells: np.ndarray,
    pair_tfs: np.ndarray,
    pair_bands: np.ndarray,
    n_pairs: int,
) -> int:
    """Cut one list into cells, and code each. Returns the new number of pairs."""
    start = stop = 0
    for window in range(len(cells) - 1):
        cells[window, 0], cells[window, 1] = offset + start, n_pairs
        end = (window + 1) * WINDOW
        while stop + 32 < len(docs) and docs[np.uint64(stop + 32)] < end:
            stop += 32
        ahead = docs[stop : stop + 33]
        for i in range(len(ahead)):
            stop += ahead[i] < end
        if stop > start:
            new = (pair_tfs[n_pairs:], pair_bands[n_pairs:])
            n_pairs += _code_cell(docs[start:stop], tfs[start:stop], window, layout, slots, *new)
        start = stop
    cells[-1, 0], cells[-1, 1] = offset + start, n_pairs
    return n_pairs


@lean_kernel
def _code_cell(
    docs: np.ndarray,
    tfs: np.ndarray,
    window: int,
    layout: Layout,
    slots: np.ndarray,
    pair_tfs: np.ndarray,
    pair_bands: np.ndarray,
) -> int:
    """Turn `docs` into postings, in place, and list their pairs. Returns how many those are."""
    first_band = layout.window_bands[window]
    n_bands, top_tf = np.uint32(layout.window_bands[window + 1] - first_band), np.uint32(1)
    for i in range(len(docs)):
        top_tf = max(top_tf, tfs[i])
    n_slots = np.int64(n_bands) * np.int64(top_tf)
    if len(docs) < 8 or n_slots > _SPARSEST * len(docs):
        for i in range(len(docs)):
            pair_tfs[i], pair_bands[i] = tfs[i], first_band + layout.bands[docs[i]]
            docs[i] = i << 16 | docs[i] & (WINDOW - 1)
        return len(docs)
    # Each possible pair has a slot. Mark those in use, number them, and read the numbers back.
    if n_bands == 2:  # the usual case, and with no table to look in it vectorises
        edge = np.uint32(layout.band_docs[first_band + 1])
        for i in range(len(docs)):
            tfs[i] = (tfs[i] - 1) * 2 + (docs[i] >= edge)
    else:
        for i in range(len(docs)):
            tfs[i] = (tfs[i] - 1) * n_bands + layout.bands[docs[i]]
    for slot in range(n_slots):
        slots[slot] = 0
    for i in range(len(docs)):
        slots[tfs[i]] = 1
    n_pairs, tf, band = np.uint64(0), 1, 0
    for slot in range(n_slots):
        pair_tfs[n_pairs], pair_bands[n_pairs] = tf, first_band + band
        slots[slot], n_pairs = n_pairs << np.uint64(16), n_pairs + slots[slot]
        wraps = band + 1 == n_bands
        tf, band = tf + wraps, (band + 1) * (not wraps)
    for i in range(len(docs)):
        docs[i] = slots[tfs[i]] | docs[i] & (WINDOW - 1)
    return np.int64(n_pairs)  # type: ignore[return-value]


@lean_kernel
def _finish_gains(
    gains: np.ndarray, bands: np.ndarray, missing: np.ndarray, cells: np.ndarray, ranges: np.ndarray
) -> None:
    """Turn weights into gains, and find each cell's range."""
    varies = missing.shape[1] > 1
    for term in range(len(cells)):
        for window in range(ranges.shape[1]):
            greatest = least = 0.0
            for pair in range(cells[term, window, 1], cells[term, window + 1, 1]):
                gains[pair] -= missing[term, np.uint64(bands[pair] * varies)]
                greatest, least = max(greatest, gains[pair]), min(least, gains[pair])
            ranges[term, window, 0], ranges[term, window, 1] = greatest, least
