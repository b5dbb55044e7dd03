"""Lists cut into windows of documents, with a code for each posting's weight.

A segment's documents are sorted by length, so they fall into *bands* that a formula cannot tell
apart. A term's many postings then have few distinct (tf, band) *pairs*. The formula runs on those
alone, and each posting carries the code of its pair.

A *cell* is a term's part of one window. A coded posting has its document's place in the window in
its low 16 bits, and in its high 16 the place of its pair among the cell's.
"""

from typing import NamedTuple

import numpy as np

from ir_lab.core.intrinsics import lowest_bit
from ir_lab.core.jit import kernel, lean_kernel
from ir_lab.core.lanes import LANES, WIDE, as_set, count_below, load, ranks_in, store
from ir_lab.index.matching import Matches
from ir_lab.index.unpacking import unpack

WINDOW_BITS = 13
WINDOW = 1 << WINDOW_BITS  # documents scored at a time; their accumulators stay in cache
_SPARSEST = 4  # slots for each posting, beyond which looking for equal pairs is not worth it
_FEW_BANDS = 8


class Bands(NamedTuple):
    """No band crosses a window's edge."""

    of_docs: np.ndarray  # each document's band, counted within its window
    first_docs: np.ndarray  # of each band
    offsets: np.ndarray  # of each window's bands


@kernel
def code_pairs(
    data: np.ndarray,
    matches: Matches,
    starts: np.ndarray,
    offsets: np.ndarray,
    bands: Bands,
    postings: np.ndarray,
    cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `postings` and `cells`. Returns the tf and the band of each pair.

    A list starts at a byte of `data`, or if `start` is negative at row `~start` of `matches`.
    """
    pair_tfs = np.empty(offsets[-1] - offsets[0] + 1, np.uint32)
    pair_bands = np.empty(offsets[-1] - offsets[0] + 1, np.uint32)
    tfs = np.empty(offsets[-1] - offsets[0], np.uint32)
    slots = np.empty(_SPARSEST * WINDOW, np.uint32)
    n_pairs = 0
    for term in range(len(starts)):
        docs = postings[offsets[term] : offsets[term + 1]]
        if starts[term] >= 0:
            unpack(data, starts[term], docs, tfs)
        else:
            for i in range(len(docs)):
                docs[i], tfs[i] = matches.docs[~starts[term] + i], matches.tfs[~starts[term] + i]
        pairs = (pair_tfs, pair_bands, n_pairs)
        n_pairs = _code_list(docs, tfs, offsets[term], bands, slots, cells[term], *pairs)
    return pair_tfs[:n_pairs], pair_bands[:n_pairs]


@lean_kernel
def code_each(
    docs: np.ndarray, offsets: np.ndarray, bands: Bands, postings: np.ndarray, cells: np.ndarray
) -> None:
    """Like `code_pairs` where each posting is a pair of its own. `docs` turn into their bands."""
    for term in range(len(cells)):
        start = offsets[term] - offsets[0]
        own = docs[: offsets[term + 1] - offsets[0]]
        for window in range(cells.shape[1]):
            cells[term, window, 0], cells[term, window, 1] = offsets[0] + start, start
            stop = _cell_end(own, start, window)
            held, coded = docs[start:stop], postings[offsets[0] + start :]
            for i in range(len(held)):
                coded[i] = i << 16 | held[i] & (WINDOW - 1)
                held[i] = bands.offsets[window] + bands.of_docs[held[i]]
            start = stop


@lean_kernel
def _cell_end(docs: np.ndarray, stop: int, window: int) -> int:
    """`stop` is where the window's documents begin."""
    end = (window + 1) * WINDOW
    while stop + LANES <= len(docs) and docs[np.uint64(stop + LANES - 1)] < end:
        stop += LANES
    if WIDE:  # lanes past the end hold zeros
        return stop + count_below(load(docs, stop), end) - max(stop + LANES - len(docs), 0)
    ahead = docs[stop : stop + LANES]
    for i in range(len(ahead)):
        stop += ahead[i] < end
    return stop


@lean_kernel
def _code_list(
    docs: np.ndarray,
    tfs: np.ndarray,
    offset: int,
    bands: Bands,
    slots: np.ndarray,
    cells: np.ndarray,
    pair_tfs: np.ndarray,
    pair_bands: np.ndarray,
    n_pairs: int,
) -> int:
    """Cut one list into cells, and code each in place. Returns the new number of pairs."""
    start = 0
    for window in range(len(cells)):
        cells[window, 0], cells[window, 1] = offset + start, n_pairs
        stop = _cell_end(docs, start, window)
        if stop > start:
            cell = (docs[start:stop], tfs[start:stop], window, bands, slots)
            new = (pair_tfs[n_pairs:], pair_bands[n_pairs:])
            n_pairs += (_code_by_set(*cell, *new) if WIDE else 0) or _code_by_table(*cell, *new)
        start = stop
    return n_pairs


@lean_kernel
def _code_by_set(
    docs: np.ndarray,
    tfs: np.ndarray,
    window: int,
    bands: Bands,
    slots: np.ndarray,
    pair_tfs: np.ndarray,
    pair_bands: np.ndarray,
) -> int:
    """Where the possible pairs are few, one word holds the set in use. Otherwise it returns 0."""
    first_band = bands.offsets[window]
    n_bands = bands.offsets[window + 1] - first_band
    if n_bands > _FEW_BANDS:
        return 0
    used, n_beyond = np.uint64(0), 0
    for i in range(0, len(docs), LANES):
        own, slot = load(docs, i), load(tfs, i)
        n_beyond += LANES - count_below(slot, 64)
        slot = (slot - 1) * n_bands
        for band in range(first_band + 1, first_band + n_bands):
            slot = slot + (own >= bands.first_docs[np.uint64(band)])
        store(slots, i, slot)
        n_beyond += LANES - count_below(slot + n_bands, 64 + n_bands)
        used |= as_set(slot, len(docs) - i)
    if n_beyond:
        return 0
    for i in range(0, len(docs), LANES):
        store(docs, i, ranks_in(used, load(slots, i)) << 16 | load(docs, i) & (WINDOW - 1))
    n_pairs, inverse = 0, (1 << 16) // np.uint32(n_bands) + 1
    while used:
        repeats = lowest_bit(used) * inverse >> 16
        pair_tfs[np.uint64(n_pairs)] = repeats + 1
        pair_bands[np.uint64(n_pairs)] = first_band + lowest_bit(used) - repeats * n_bands
        used &= used - np.uint64(1)
        n_pairs += 1
    return n_pairs


@lean_kernel
def _code_by_table(
    docs: np.ndarray,
    tfs: np.ndarray,
    window: int,
    bands: Bands,
    slots: np.ndarray,
    pair_tfs: np.ndarray,
    pair_bands: np.ndarray,
) -> int:
    """Turn `docs` into postings, in place, and list their pairs. Returns how many those are."""
    first_band = bands.offsets[window]
    n_bands, top_tf = np.uint32(bands.offsets[window + 1] - first_band), np.uint32(1)
    for i in range(len(docs)):
        top_tf = max(top_tf, tfs[i])
    n_slots = np.int64(n_bands) * np.int64(top_tf)
    if len(docs) < 8 or n_slots > _SPARSEST * len(docs):
        for i in range(len(docs)):
            pair_tfs[i], pair_bands[i] = tfs[i], first_band + bands.of_docs[docs[i]]
            docs[i] = i << 16 | docs[i] & (WINDOW - 1)
        return len(docs)
    # Each possible pair has a slot. Mark those in use, number them, and read the numbers back.
    for slot in range(n_slots):
        slots[slot] = 0
    for i in range(len(docs)):
        tfs[i] = (tfs[i] - 1) * n_bands + bands.of_docs[docs[i]]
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
