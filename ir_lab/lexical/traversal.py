"""Exact top-k search over weighed lists: MaxScore, a window of documents at a time.

A query's terms come rarest first. In each window, the leading terms are *essential*: a document
with none of them cannot reach the k-th best score so far, the *floor*. Their postings name the
candidates. The other terms only add to candidates, which drop out as soon as they fall short.
Where essential postings crowd a window, terms are simply added up, and a sweep finds candidates.

Loops over postings have no branch that depends on the data, and use unsigned positions, which
numba does not check for being negative.
"""

from typing import NamedTuple

import numpy as np

from ir_lab.core.intrinsics import at_least, lowest_bit, prefetch
from ir_lab.core.jit import lean_kernel
from ir_lab.core.topk import keep_best, key_score, make_key
from ir_lab.lexical.coding import WINDOW
from ir_lab.lexical.weighing import Layout, WeighedLists

_LOW = np.uint32(0xFFFF)
_CODE = np.uint32(16)
_NONE = np.uint64(0)
_LINE = 16  # postings to a cache line
_SWEEP_COST = WINDOW // 10  # essential postings beyond which a sweep is quicker
_SWEEP_SHARE = 0.15  # terms that together add less of what is needed wait until after it
_PROBE_COST = 16  # one binary search takes as long as adding this many postings


class Scratch(NamedTuple):
    """One thread's working space."""

    sums: np.ndarray  # by document of the window
    stamps: np.ndarray  # by document: the visit in which its sum was begun
    candidates: np.ndarray
    cursors: np.ndarray  # by candidate, for binary searches
    keys: np.ndarray  # the best results so far
    base: np.ndarray  # by band: the score if no term matches
    reach: np.ndarray  # [window, i]: the most that can be added to the first i terms' gains

    @classmethod
    def make(cls, lists: WeighedLists, k: int, n_terms: int) -> "Scratch":
        return cls(
            sums=np.zeros(WINDOW),
            stamps=np.zeros(WINDOW, np.uint8),
            candidates=np.empty(WINDOW + 1, np.uint16),
            cursors=np.empty(WINDOW, np.uint32),
            keys=np.empty(2 * k + WINDOW + 1, np.uint64),
            base=np.empty(lists.missing.shape[1]),
            reach=np.empty((lists.ranges.shape[1], n_terms + 1)),
        )


@lean_kernel
def traverse(
    queries: np.ndarray,
    offsets: np.ndarray,
    all_terms: np.ndarray,
    all_weights: np.ndarray,
    lists: WeighedLists,
    layout: Layout,
    ranks_all: bool,
    scratch: Scratch,
    best: np.ndarray,
) -> None:
    """For each of `queries`, merge one segment's documents into its row of keys in `best`."""
    k, keys, stamp = best.shape[1], scratch.keys, 0
    for query in queries:
        terms = all_terms[offsets[query] : offsets[query + 1]]
        weights = all_weights[offsets[query] : offsets[query + 1]]
        margin = _bound(terms, weights, lists, layout, scratch)
        n_keys, least = 0, ~_NONE
        for key in best[query]:
            keys[np.uint64(n_keys)] = key
            n_keys += key != _NONE
            least = min(least, key)
        floor = _floor(least, margin)
        for window in range(len(scratch.reach)):
            reach = scratch.reach[window]
            if reach[0] < floor:
                continue
            if stamp == 255:
                stamp, scratch.stamps[:] = 0, 0
            stamp += 1
            n = i = np.int64(0)
            if ranks_all and reach[len(terms)] >= floor:
                n = _open_all(window, layout, scratch)
            elif _crowded(lists, terms, window, reach, floor):
                _clear(scratch.sums)
                small = _SWEEP_SHARE * floor + (1 - _SWEEP_SHARE) * reach[len(terms)]
                while i < len(terms) and reach[i] >= small:
                    postings, gains = _cell(lists, terms[i], window)
                    _scan(postings, gains, weights[i], scratch.sums)
                    i += 1
                n = _sweep(scratch, floor - reach[i])
            else:
                while i < len(terms) and reach[i] >= floor:
                    postings, gains = _cell(lists, terms[i], window)
                    n = _open(postings, gains, weights[i], floor - reach[i + 1], stamp, scratch, n)
                    i += 1
            while n:
                if i > 1 or ranks_all:  # a first term's candidates are sifted as they open
                    n = _sift(scratch, n, floor - reach[i])
                if n == 0 or i == len(terms):
                    break
                postings, gains = _cell(lists, terms[i], window)
                if len(postings) <= n * _PROBE_COST:
                    _scan(postings, gains, weights[i], scratch.sums)
                else:
                    _probe(postings, gains, weights[i], scratch, n)
                i += 1
            n_keys = _collect(window, layout, scratch, n, n_keys, least)
            if n_keys > k + k // 2 or (least == _NONE and n_keys >= k):
                n_keys, least = keep_best(keys, n_keys, k, k // 8)
                floor = _floor(least, margin)
        if n_keys > k:
            n_keys, least = keep_best(keys, n_keys, k, np.int64(0))
        for i in range(k):  # type: ignore[assignment]
            best[query, i] = keys[i] if i < n_keys else _NONE


@lean_kernel
def _bound(
    terms: np.ndarray, weights: np.ndarray, lists: WeighedLists, layout: Layout, scratch: Scratch
) -> float:
    """Fill `base` and `reach`. Returns a margin: more than rounding can move any such sum."""
    base, reach = scratch.base, scratch.reach
    base[:] = 0.0
    for i in range(len(terms)):
        missing, weight = lists.missing[terms[i]], weights[i]
        for band in range(len(base)):
            base[band] += weight * missing[band]
    largest = 0.0
    for window in range(len(reach)):
        total = base[0]
        if len(base) > 1:
            total = -np.inf
            for band in range(layout.window_bands[window], layout.window_bands[window + 1]):
                total = max(total, base[np.uint64(band)])
        size = abs(total) + abs(layout.window_priors[window])
        total += layout.window_priors[window]
        reach[window, len(terms)] = total
        for i in range(len(terms) - 1, -1, -1):
            greatest = weights[i] * lists.ranges[terms[i], window, 0]
            least = weights[i] * lists.ranges[terms[i], window, 1]
            total += max(greatest, least)
            size += abs(greatest - least)
            reach[window, i] = total
        largest = max(largest, size)
    return largest * 1e-10


@lean_kernel
def _floor(least: np.uint64, margin: float) -> float:
    """Below this, a score cannot round to that of the key `least`."""
    if least == _NONE:
        return -np.inf
    score = np.float64(key_score(least))
    return score - abs(score) * 2.0**-23 - margin - 1e-44


@lean_kernel
def _cell(lists: WeighedLists, term: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    here, after = lists.cells[term, window], lists.cells[term, window + 1]
    for line in range(4):  # the next window's will be wanted soon
        prefetch(lists.postings, after[0] + _LINE * line)
    prefetch(lists.gains, after[1] + 4)
    return lists.postings[here[0] : after[0]], lists.gains[here[1] : after[1]]


@lean_kernel
def _open(
    postings: np.ndarray,
    gains: np.ndarray,
    weight: float,
    needed: float,
    stamp: int,
    scratch: Scratch,
    n: int,
) -> int:
    """Add an essential term. A document that is new and gains what is `needed` is a candidate."""
    sums, stamps, candidates = scratch.sums, scratch.stamps, scratch.candidates
    for at in range(len(postings)):
        doc, gain = postings[at] & _LOW, weight * gains[postings[at] >> _CODE]
        begun = stamps[doc] == np.uint8(stamp)
        # Integer masking, where a choice between floats would be compiled to a branch.
        kept = np.float64(sums[doc]).view(np.int64) & -np.int64(begun)
        sums[doc] = np.int64(kept).view(np.float64) + gain
        stamps[doc], candidates[np.uint64(n)] = stamp, doc
        n += (gain >= needed) > begun
    return n


@lean_kernel
def _clear(sums: np.ndarray) -> None:
    for i in range(WINDOW):
        sums[i] = 0.0


@lean_kernel
def _crowded(
    lists: WeighedLists, terms: np.ndarray, window: int, reach: np.ndarray, floor: float
) -> bool:
    """Whether one sweep over the window costs less than noting candidates on the way."""
    essential = 0
    for i in range(len(terms)):
        essential += (lists.cells[terms[i], window + 1, 0] - lists.cells[terms[i], window, 0]) * (
            reach[i] >= floor
        )
    # A sweep could not tell documents without a query term from those with a sum of 0.
    return essential > _SWEEP_COST and floor > reach[len(terms)]


@lean_kernel
def _sweep(scratch: Scratch, needed: float) -> int:
    n = 0
    for start in range(0, WINDOW, 64):
        passed = at_least(scratch.sums, start, needed)
        # The first is written in any case, since whether there is one cannot be predicted.
        while True:
            scratch.candidates[np.uint64(n)] = start + lowest_bit(passed)
            n += passed != _NONE
            passed &= passed - np.uint64(1)
            if passed == _NONE:
                break
    return n


@lean_kernel
def _open_all(window: int, layout: Layout, scratch: Scratch) -> int:
    first = max(layout.n_empty - window * WINDOW, 0)
    n = max(min(len(layout.bands) - window * WINDOW, WINDOW) - first, 0)
    for c in range(n):
        scratch.candidates[c], scratch.sums[first + c] = first + c, 0.0
    return n


@lean_kernel
def _sift(scratch: Scratch, n: int, needed: float) -> int:
    kept = np.uint64(0)
    for c in range(n):
        doc = scratch.candidates[c]
        scratch.candidates[kept] = doc
        kept += np.uint64(scratch.sums[doc] >= needed)
    return np.int64(kept)  # type: ignore[return-value]


@lean_kernel
def _scan(postings: np.ndarray, gains: np.ndarray, weight: float, sums: np.ndarray) -> None:
    """Add a term to all its documents. Only the candidates' sums are ever read."""
    whole = len(postings) & -_LINE
    for start in range(0, whole, _LINE):
        prefetch(postings, start + len(postings))
        for j in range(_LINE):
            posting = postings[np.uint64(start + j)]
            sums[posting & _LOW] += weight * gains[posting >> _CODE]
    for at in range(np.uint64(whole), np.uint64(len(postings))):
        sums[postings[at] & _LOW] += weight * gains[postings[at] >> _CODE]


@lean_kernel
def _probe(
    postings: np.ndarray, gains: np.ndarray, weight: float, scratch: Scratch, n: int
) -> None:
    """Add a term to a few candidates. Their binary searches go in step, so that loads overlap."""
    candidates, cursors, size = scratch.candidates, scratch.cursors, len(postings)
    for c in range(n):
        cursors[c] = 0
    while size > 1:
        half = np.uint32(size >> 1)
        for c in range(n):
            cursors[c] += half * (postings[cursors[c] + half] & _LOW <= candidates[c])
        size -= size >> 1
    for c in range(n):
        posting = postings[cursors[c]]
        if posting & _LOW == candidates[c]:
            scratch.sums[candidates[c]] += weight * gains[posting >> _CODE]


@lean_kernel
def _collect(
    window: int, layout: Layout, scratch: Scratch, n: int, n_keys: int, least: np.uint64
) -> int:
    """Append the keys of the candidates that beat `least`."""
    first_doc, first_band = np.uint64(window * WINDOW), np.uint64(layout.window_bands[window])
    new_keys = scratch.keys[n_keys:]
    for c in range(n):
        doc = first_doc + scratch.candidates[c]
        band = first_band + layout.bands[doc] if len(scratch.base) > 1 else _NONE
        score = scratch.sums[scratch.candidates[c]] + scratch.base[band]
        if len(layout.priors):
            score += layout.priors[doc]
        new_keys[c] = make_key(score, layout.places[doc])
    for c in range(n):
        key = new_keys[c]
        scratch.keys[np.uint64(n_keys)] = key
        n_keys += key > least
    return n_keys
