"""Top-k selection over keys that hold a score and a document in 64 bits.

The high half is the float32 score, recoded so that it sorts as an integer. The low half is the
document's place among the sorted ids. The greater key is then the better result, ties included,
and 0 is free to mean "no result".
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ir_lab.core.jit import lean_kernel
from ir_lab.core.ragged import offsets_of
from ir_lab.core.run import Run

_SIGN = np.uint32(1 << 31)
_ONE, _HALF = np.uint64(1), np.uint64(32)
_TOP = ~np.uint64(0)
_SCRAMBLE = np.uint64(6364136223846793005)  # Knuth's multiplier


@lean_kernel
def make_key(score: float, place: int) -> np.uint64:
    bits = np.float32(np.float32(score) + np.float32(0.0)).view(np.uint32)  # -0.0 becomes 0.0
    ordered = np.uint32(~bits) if bits & _SIGN else np.uint32(bits | _SIGN)
    return np.uint64(ordered) << _HALF | np.uint64(place)


@lean_kernel
def key_score(key: np.uint64) -> np.float32:
    ordered = np.uint32(key >> _HALF)
    return np.uint32(ordered ^ _SIGN if ordered & _SIGN else ~ordered).view(np.float32)


@lean_kernel
def keep_best(keys: np.ndarray, n: int, k: int, slack: int) -> tuple[int, np.uint64]:
    """Move the best of `keys[:n]` to the front: from `k` to `k + slack` of them, in no order.

    The keys are distinct, and `n >= k`. Returns how many are kept, and the least of them.
    This is quickselect, whose partition, unlike a heap, needs no branches.
    """
    start, stop = np.uint64(0), np.uint64(n)  # all before `start` are kept, and none from `stop` on
    chance = stop
    while stop > k + slack:
        # One key from each third. At fixed places, two sorted runs would take quadratic time.
        chance, third = chance * _SCRAMBLE + _ONE, (stop - start) // np.uint64(3)
        at = start + ((chance >> _HALF) * third >> _HALF)
        a, b, c = keys[at], keys[at + third], keys[at + third + third]
        # The median, or of two keys the greater, so that neither side is left empty.
        pivot = max(min(a, b), min(max(a, b), c)) if third else max(a, keys[stop - _ONE])
        cut = start
        for i in range(start, stop):
            key = keys[i]
            keys[i] = keys[cut]
            keys[cut] = key
            cut += np.uint64(key >= pivot)
        if cut >= k:
            stop = cut
        else:
            start = cut
    least = _TOP
    for i in range(start, stop):
        least = min(least, keys[i])
    return np.int64(stop), least  # type: ignore[return-value]


def run_from_keys(
    topic_ids: Sequence[str], keys: np.ndarray, doc_ids: pl.Series, *, tag: str
) -> Run:
    """`keys` is [n_topics, k], each row sorted ascending; `doc_ids` are sorted too."""
    offsets = offsets_of(np.count_nonzero(keys, axis=1))
    docs, scores = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32)
    _unpack(keys, offsets, docs, scores)
    return Run(tuple(topic_ids), offsets, docs, scores, doc_ids, tag=tag)


@lean_kernel
def _unpack(keys: np.ndarray, offsets: np.ndarray, docs: np.ndarray, scores: np.ndarray) -> None:
    for topic in range(len(keys)):
        best_first, start = keys[topic, ::-1], offsets[topic]
        for rank in range(offsets[topic + 1] - start):
            docs[start + rank] = np.uint32(best_first[rank])
            scores[start + rank] = key_score(best_first[rank])
