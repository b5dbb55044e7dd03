"""Top-k search as tasks, each for some parts of an index and some queries."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import TypeVar

import numpy as np

from ir_lab.core.executor import Advance, spread, wanted_tasks
from ir_lab.core.ragged import offsets_of

T = TypeVar("T")


def best_over_shards(
    search: Callable[[T, Advance], np.ndarray],
    task: Callable[[slice, slice], T],
    part_sizes: list[int],
    n_queries: int,
    k: int,
    advance: Advance,
) -> np.ndarray:
    """[n_queries, k] keys of core/topk.py, each row ascending.

    `search(task(parts, queries))` gives up to `k` such keys for each of those queries. Keys are
    in one order everywhere, so the way that the work is cut never shows in the result.
    """
    tiles = _tiles(part_sizes, n_queries, wanted_tasks())
    results = spread(search, (task(*tile) for tile in tiles), advance)
    if len(tiles) == 1:
        [best] = results
        return best
    best = np.zeros((n_queries, k), np.uint64)
    for (_, rows), keys in zip(tiles, results, strict=True):
        best[rows] = np.sort(np.hstack([best[rows], keys]), axis=1)[:, -k:]
    return best


def _tiles(part_sizes: list[int], n_queries: int, n_tasks: int) -> list[tuple[slice, slice]]:
    """Parts are shared out first, so that a worker reads only some of the index.

    >>> [(parts.start, rows.start) for parts, rows in _tiles([5, 5], 10, 4)]
    [(0, 0), (0, 5), (1, 0), (1, 5)]
    """
    if n_tasks == 1 or not n_queries:
        return [(slice(0, len(part_sizes)), slice(0, n_queries))]
    offsets = offsets_of(part_sizes)
    shard_of = (offsets[:-1] + offsets[1:]) * n_tasks // (2 * offsets[-1])  # by a part's middle
    parts = [*np.unique(shard_of, return_index=True)[1].tolist(), len(part_sizes)]
    n_groups = min(n_queries, max(1, n_tasks // (len(parts) - 1)))
    rows = [n_queries * i // n_groups for i in range(n_groups + 1)]
    return list(product(*([slice(*pair) for pair in pairwise(cuts)] for cuts in (parts, rows))))
