"""Exact search: blocked matrix products with a running top-k.

The vectors are read once, a slab at a time, so they may be memory-mapped and exceed memory.
"""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ir_lab.core.errors import UserError
from ir_lab.core.executor import Advance, ordered_map, thread_count
from ir_lab.core.jit import kernel
from ir_lab.core.progress import progress
from ir_lab.core.run import checked_depth
from ir_lab.core.topk import keep_best, key_score, make_key
from ir_lab.dense.products import TILE_ROWS, multiply, panels_of, reaching
from ir_lab.dense.simd import PANEL, aligned_rows

_BLOCK_DOCS = 120  # their vectors stay in the cache while a group of queries passes
_GROUP_PANELS = 512 // PANEL
_SLAB_DOCS = 1024 * _BLOCK_DOCS


class _Found(NamedTuple):
    """For each lane and query: candidates, their number, and the score that a new one needs."""

    keys: np.ndarray
    counts: np.ndarray
    floors: np.ndarray


def top_k(
    queries: np.ndarray, vectors: np.ndarray, k: int, *, threads: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the rows of `vectors` with the largest inner products, and the products.

    Both results are [n_queries, min(k, n_vectors)], best first; of equals, the later row first.

    >>> rows, scores = top_k(np.array([[1.0, 0.0]]), np.array([[0, 1], [2, 0], [1, 1.0]]), 2)
    >>> rows.tolist(), scores.tolist()
    ([[1, 2]], [[2.0, 1.0]])
    """
    places = np.arange(len(vectors), dtype=np.uint32)
    with progress("Searching", len(places)) as advance:
        keys = best_keys(queries, vectors, places, k, threads=threads, advance=advance)[:, ::-1]
    return (keys & np.uint64(0xFFFFFFFF)).astype(np.int64), _key_scores(keys)


def best_keys(
    queries: np.ndarray,
    vectors: np.ndarray,
    places: np.ndarray,
    k: int,
    *,
    offsets: np.ndarray | None = None,
    threads: int | None = None,
    advance: Advance = lambda n_docs: None,
) -> np.ndarray:
    """The keys (see core/topk.py) of each query's `k` best documents, in ascending order.

    Document i breaks ties by `places[i]`. It has the vector `vectors[i]`, or with `offsets` it
    has `vectors[offsets[i]:offsets[i + 1]]` and scores as the best of them.
    """
    k, threads = min(checked_depth(k), len(places)), thread_count(threads)
    if not (k and len(queries)):
        return np.empty((len(queries), k), np.uint64)
    if queries.shape[1] != vectors.shape[1]:
        raise UserError(
            f"the queries have {queries.shape[1]} dimensions and the documents "
            f"{vectors.shape[1]}; encode both with one model"
        )
    offsets = np.arange(len(places) + 1) if offsets is None else offsets
    panels = panels_of(queries)
    groups = range(0, len(panels), _GROUP_PANELS)
    # Threads take groups of queries. If those are few, lanes share out the documents as well.
    n_lanes = 1 if len(groups) >= 4 * threads else threads // math.gcd(threads, len(groups))
    found = _Found(
        np.empty((len(queries), n_lanes, 2 * k + 32), np.uint64),
        np.zeros((n_lanes, len(queries)), np.int64),
        np.full((n_lanes, len(panels) * PANEL), np.nan, np.float32),  # nothing reaches NaN
    )
    found.floors[:, : len(queries)] = -np.inf

    def scan(task: tuple[int, tuple[int, tuple[int, int]]]) -> None:
        group, (lane, (start, stop)) = task
        rows = np.ascontiguousarray(vectors[offsets[start] : offsets[stop]], np.float32).view()
        bounds = (offsets[start : stop + 1] - offsets[start]).astype(np.int64)
        rows.flags.writeable = False  # one compiled version serves memory and files
        own = panels[group : group + _GROUP_PANELS]
        _scan(rows, bounds, np.array(places[start:stop]), own, group * PANEL, found, lane, k)

    for start in range(0, len(places), _SLAB_DOCS):
        cuts = np.linspace(start, min(start + _SLAB_DOCS, len(places)), n_lanes + 1, dtype=int)
        tasks = list(product(groups, enumerate(pairwise(cuts))))
        list(ordered_map(scan, tasks, threads=threads))
        advance(cuts[-1] - start)
    if (found.counts.sum(axis=0) < k).any():
        raise UserError("some vectors hold values that are not numbers")
    _join_lanes(found, k)
    return np.sort(found.keys[:, 0, :k], axis=1)


@kernel
def _scan(
    rows: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    panels: np.ndarray,
    first_query: int,
    found: _Found,
    lane: int,
    k: int,
) -> None:
    """Append each score that reaches its query's floor. Cutting a full buffer raises the floor."""
    keys, counts = found.keys, found.counts[lane]
    for start in range(0, len(places), _BLOCK_DOCS):
        stop = min(start + _BLOCK_DOCS, len(places))
        block = rows[bounds[start] : bounds[stop]]
        scores = aligned_rows(len(block) + TILE_ROWS)
        for panel in range(len(panels)):
            multiply(block, panels[panel], scores)
            if len(block) > stop - start:
                _keep_best_passages(scores, bounds[start : stop + 1])
            first = first_query + panel * PANEL
            floors = found.floors[lane, first : first + PANEL]
            for doc in range(stop - start):
                reached = reaching(scores, doc, floors)
                while reached:
                    i = trailing_zeros(reached)
                    reached &= reached - 1
                    query = first + i
                    keys[query, lane, counts[query]] = make_key(scores[doc, i], places[start + doc])
                    counts[query] += 1
                    if counts[query] == keys.shape[2]:
                        counts[query], least = keep_best(
                            keys[query, lane], counts[query], k, k // 8
                        )
                        floors[i] = key_score(least)


@kernel
def _keep_best_passages(scores: np.ndarray, bounds: np.ndarray) -> None:
    """Turn a row for each passage into a row for each document."""
    for doc in range(len(bounds) - 1):
        first = bounds[doc] - bounds[0]
        for i in range(PANEL):
            scores[doc, i] = scores[first, i]
        for row in range(first + 1, bounds[doc + 1] - bounds[0]):
            for i in range(PANEL):
                scores[doc, i] = max(scores[doc, i], scores[row, i])


@kernel
def _join_lanes(found: _Found, k: int) -> None:
    """Leave each query's `k` best at the front of its first lane."""
    for query in range(len(found.keys)):
        joined, n = found.keys[query].ravel(), 0
        for lane in range(len(found.counts)):
            for key in found.keys[query, lane, : found.counts[lane, query]]:
                joined[n] = key
                n += 1
        keep_best(joined, n, k, 0)


@kernel
def _key_scores(keys: np.ndarray) -> np.ndarray:
    scores = np.empty(keys.shape, np.float32)
    for at in np.ndindex(keys.shape):
        scores[at] = key_score(keys[at])
    return scores
