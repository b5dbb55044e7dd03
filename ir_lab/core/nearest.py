"""Cosines between rows of matrices, and the greatest of some scores."""

from collections.abc import Iterator

import numpy as np

_COSINES_AT_ONCE = 1 << 23


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """
    >>> unit_length(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return vectors / np.where(lengths > 0, lengths, 1)


def cosine_blocks(targets: np.ndarray, units: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Some rows of `targets` at a time, with their cosines to all `units`."""
    step = max(1, _COSINES_AT_ONCE // len(units))
    for start in range(0, len(targets), step):
        rows = slice(start, start + step)
        yield rows, targets[rows] @ units.T


def best_places(scores: np.ndarray, k: int) -> np.ndarray:
    """Where the `k` greatest scores are, the greatest first. Of equals, the earlier wins.

    >>> best_places(np.array([1, 3, 1, 0]), 2).tolist()
    [1, 0]
    """
    k = min(k, len(scores))
    places = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    return places[np.argsort(-scores[places], kind="stable")[:k]]
