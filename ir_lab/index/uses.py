"""Where terms are used: their postings, with a position for each use."""

from typing import NamedTuple

import numpy as np

from ir_lab.core.intrinsics import prefetch
from ir_lab.core.jit import lean_kernel
from ir_lab.core.ragged import offsets_of
from ir_lab.index.fields import Spans
from ir_lab.index.segment import Segment
from ir_lab.index.unpacking import unpack

AHEAD = 12  # postings, whose scattered data is fetched before it is needed


class Uses(NamedTuple):
    """Term i has the postings from `offsets[i]` on, and posting j the uses from `firsts[j]` on.

    The position of its use u is `sums[u + 1] - sums[firsts[j]]`, wrapped round at 32 bits.
    """

    offsets: np.ndarray
    docs: np.ndarray
    firsts: np.ndarray
    sums: np.ndarray

    @classmethod
    def read(cls, segment: Segment, terms: np.ndarray) -> "Uses":
        """`terms` are the segment's own numbers, or -1."""
        held = terms >= 0
        terms = terms * held
        offsets, uses = (offsets_of(counts[terms] * held) for counts in (segment.df, segment.cf))
        firsts = np.empty(offsets[-1] + 1, np.uint32 if uses[-1] < 2**32 else np.int64)
        docs = np.empty(offsets[-1], np.uint32)
        read = cls(offsets, docs, firsts, np.empty(uses[-1] + 1, np.uint32))
        spare = np.empty(np.diff(uses).max(initial=0), np.uint32)
        _read(*segment.lists(terms), *segment.lists(terms, "positions"), uses, read, spare)
        return read


def weighted_postings(
    segment: Segment, spans: Spans, span_weights: np.ndarray, terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The documents of `terms` in turn, and tfs to which each use adds the weight of its span."""
    uses = Uses.read(segment, terms)
    tfs = np.empty(len(uses.docs))
    _sum_weights(uses, spans, span_weights, tfs)
    return uses.docs, tfs


@lean_kernel
def _read(
    postings: np.ndarray,
    posting_starts: np.ndarray,
    positions: np.ndarray,
    position_starts: np.ndarray,
    use_offsets: np.ndarray,
    uses: Uses,
    spare: np.ndarray,
) -> None:
    uses.firsts[0] = uses.sums[0] = 0
    for term in range(len(posting_starts)):
        start, stop, total = uses.offsets[term], uses.offsets[term + 1], use_offsets[term]
        before, sums = uses.sums[total], uses.sums[total + 1 : use_offsets[term + 1] + 1]
        unpack(positions, position_starts[term], sums, spare)
        for i in range(len(sums)):
            sums[i] += before
        unpack(postings, posting_starts[term], uses.docs[start:stop], spare)
        firsts = uses.firsts[start + 1 : stop + 1]
        for i in range(len(firsts)):
            total += spare[i]
            firsts[i] = total


@lean_kernel
def position_of(uses: Uses, first: int, use: int) -> int:
    return np.int64(np.uint32(uses.sums[np.uint64(use + 1)] - uses.sums[np.uint64(first)]))  # type: ignore[return-value]


@lean_kernel
def span_at(spans: Spans, doc: int, position: int) -> np.uint64:
    span = np.uint64(spans.firsts[doc])
    while position >= spans.ends[span]:
        span += np.uint64(1)
    return span


@lean_kernel
def _sum_weights(uses: Uses, spans: Spans, span_weights: np.ndarray, tfs: np.ndarray) -> None:
    docs, last = uses.docs, len(tfs) - 1
    for i in range(len(tfs)):
        prefetch(spans.firsts, docs[np.uint64(min(i + 2 * AHEAD, last))])
        later = spans.firsts[docs[np.uint64(min(i + AHEAD, last))]]
        prefetch(spans.ends, later)
        prefetch(span_weights, later)
        first, tf = np.int64(uses.firsts[i]), 0.0
        for use in range(first, uses.firsts[i + 1]):
            tf += span_weights[span_at(spans, docs[i], position_of(uses, first, use))]
        tfs[i] = tf
