"""Merging the small segments that appends leave, each of which costs every search some time.

Their stored documents are indexed again, so there is one way to write a segment.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.ragged import offsets_of, owners
from ir_lab.formats.sparse import VectorBatch
from ir_lab.index.segment import Segment

_FEWEST_MERGED = 4


def n_kept(sizes: Sequence[int], most: int) -> int:
    """How many segments stay as they are. The later ones become one, of size `most` at most.

    A segment is merged only if it at least doubles, so that happens to a document few times.

    >>> n_kept([100, 2, 1, 1], 50), n_kept([100, 2, 1, 1, 1], 50), n_kept([20] * 4, 50)
    (4, 1, 4)
    """
    for first in range(len(sizes) - _FEWEST_MERGED + 1):
        if 2 * max(sizes[first:]) <= sum(sizes[first:]) <= most:
            return first
    return len(sizes)


def stored_batches(segments: Mapping[Segment, pl.Series]) -> Iterator[DocumentBatch]:
    """The documents as they came. Each segment's ids are in that order too."""
    n_docs = sum(map(len, segments.values()))
    for segment, ids in segments.items():
        whole = _vectors(segment) if "impacts" in segment.pack else None
        for docs, fields in segment.stored.tables():
            lines = np.arange(docs.start, docs.stop) + 1
            own = (ids[docs], fields, str(segment.pack.path), lines, len(lines) / n_docs)
            if whole is None:
                yield DocumentBatch(*own)
                continue
            terms, impacts, offsets = whole
            edges = offsets[docs.start : docs.stop + 1]
            span = slice(edges[0], edges[-1])
            spelled = segment.pack.strings("terms").gather(terms[span])
            yield VectorBatch(*own, terms=spelled, impacts=impacts[span], offsets=edges - edges[0])


def _vectors(segment: Segment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The postings turned round: the terms and impacts of each document, and their offsets."""
    docs, _, offsets = segment.postings(np.arange(segment.n_terms))
    arrivals = segment.arrivals[docs]
    order = np.argsort(arrivals, kind="stable")
    sizes = np.bincount(arrivals, minlength=segment.n_docs)
    return (
        owners(offsets, np.uint32)[order],
        segment.pack.array("impacts")[order],
        offsets_of(sizes),
    )
