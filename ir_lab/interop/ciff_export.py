"""Writing an index in the Common Index File Format, with documents in their order of arrival."""

import json
from collections.abc import Iterator
from importlib.metadata import version
from typing import IO

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError, import_extra
from ir_lab.core.executor import ordered_map, thread_count
from ir_lab.core.jit import kernel
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.strings import to_buffers
from ir_lab.formats.output import writing
from ir_lab.index.foreign import EMPTY_TERM
from ir_lab.index.impacts import Verbatim, read_impacts
from ir_lab.index.index import Index
from ir_lab.index.segment import Segment
from ir_lab.interop.ciff import SETTINGS_MARK, VERSION, header_class
from ir_lab.interop.ciff_wire import encode_lists, encode_records

_AT_ONCE = 1 << 19
_SHORT = 48  # lists up to this long are sorted by insertion, and longer ones by NumPy
_MAX_NUMBER = (1 << 31) - 1


def export_ciff(index: Index, path: StrPath, *, threads: int | None = None) -> None:
    """Write all postings, ids and exact lengths to `path`, compressed if its name says so."""
    if not isinstance(index, Index):
        raise UserError(f"{index!r:.80} is not a lexical index; give Index.open(path)")
    index.require_all_terms(needed_by="an export")
    vocabulary = index.vocabulary()
    if max(index.n_docs, len(vocabulary)) > _MAX_NUMBER:
        raise UserError(f"CIFF holds at most {_MAX_NUMBER:,} documents, and as many terms")
    docs = np.concatenate([s.arrivals + s.first_doc for s in index.segments])
    lengths = _impact_sums(index) if index.has_impacts else index.doc_lengths.astype(np.int64)
    with writing(path) as file:
        _write_header(file, index, len(vocabulary), int(lengths.sum()))
        for data in _lists(index, vocabulary, docs, thread_count(threads)):
            file.write(data.data)
        order = np.argsort(docs)
        for first in range(0, index.n_docs, _AT_ONCE):
            own = order[first : first + _AT_ONCE]
            ids = to_buffers(index.doc_ids.gather(index.places[own]))
            file.write(encode_records(first, *ids, lengths[own]).data)


def _write_header(file: IO[bytes], index: Index, n_terms: int, n_tokens: int) -> None:
    analyzer = None if isinstance(index.analyzer, Verbatim) else index.analyzer.to_json()
    settings = json.dumps({"analyzer": analyzer, "impacts": index.has_impacts})
    header = header_class()(
        version=VERSION,
        num_postings_lists=n_terms,
        num_docs=index.n_docs,
        total_postings_lists=n_terms,
        total_docs=index.n_docs,
        total_terms_in_collection=n_tokens,
        average_doclength=n_tokens / index.n_docs,
        description=f"Exported by ir_lab {version('ir_lab')}, with exact lengths. "
        f"Analysis: {index.analyzer!r}.\n{SETTINGS_MARK}{settings}\n",
    )
    import_extra("ciff_toolkit.write", extra="ciff").MessageWriter(file).write_message(header)


def _lists(
    index: Index, vocabulary: pl.DataFrame, docs: np.ndarray, threads: int
) -> Iterator[np.ndarray]:
    """The messages of some terms at a time. `docs` has the exported number of each of our docs."""
    terms, edges = vocabulary["term"], offsets_of(vocabulary["df"].to_numpy())
    ranks = [np.arange(len(terms))]  # of each segment's terms in the vocabulary
    if len(index.segments) > 1:
        ranks = [terms.search_sorted(s.pack.strings("terms")).to_numpy() for s in index.segments]

    def encoded(piece: slice) -> np.ndarray:
        offsets = edges[piece.start : piece.stop + 1] - edges[piece.start]
        postings, cursors = np.empty(offsets[-1], np.int64), offsets[:-1].copy()
        for segment, own_ranks in zip(index.segments, ranks, strict=True):
            bounds = np.array([piece.start, piece.stop], own_ranks.dtype)
            own = np.arange(*own_ranks.searchsorted(bounds))
            lists = own_ranks[own].astype(np.int64) - piece.start
            _place(*_counts(index, segment, own), docs[segment.docs], lists, cursors, postings)
        for long in _sort_short_lists(postings, offsets).tolist():
            postings[offsets[long] : offsets[long + 1]].sort()
        return encode_lists(*to_buffers(terms[piece].replace(EMPTY_TERM, "")), postings, offsets)

    groups = pieces(edges, _AT_ONCE)
    with progress("Exporting", len(groups)) as advance:
        for data in ordered_map(encoded, groups, threads=threads):
            yield data
            advance(1)


def _counts(index: Index, segment: Segment, terms: np.ndarray) -> tuple[np.ndarray, ...]:
    """Like `Segment.postings`, with any impacts in the place of tfs."""
    docs, tfs, offsets = segment.postings(terms)
    if index.has_impacts:
        impacts = read_impacts(segment, terms)
        unfit = (impacts != impacts.round()) | (impacts < 0) | (impacts >= 1 << 31)
        if unfit.any():
            raise UserError(
                f"{index.path} has the weight {impacts[unfit.argmax()]:g}, but CIFF holds only "
                "whole positive numbers; scale and round the vectors, and index them again"
            )
        tfs = impacts.astype(np.uint32)
    return docs, tfs, offsets


def _impact_sums(index: Index) -> np.ndarray:
    """Other engines index an impact as so many repeats, and take their number for the length."""
    sums = np.zeros(index.n_docs, np.int64)
    for segment in index.segments:
        for piece in pieces(offsets_of(segment.df), 8 * _AT_ONCE):
            docs, tfs, _ = _counts(index, segment, np.arange(piece.start, piece.stop))
            np.add.at(sums[segment.docs], docs, tfs.astype(np.int64))
    if sums.max() > _MAX_NUMBER:
        raise UserError(f"a document's weights sum to {sums.max():,}, more than CIFF can hold")
    return sums


@kernel
def _place(
    docs: np.ndarray,
    tfs: np.ndarray,
    offsets: np.ndarray,
    numbers: np.ndarray,
    lists: np.ndarray,
    cursors: np.ndarray,
    postings: np.ndarray,
) -> None:
    """Add one segment's postings to `lists`, each as `numbers[doc] << 32 | tf`."""
    for i in range(len(lists)):
        shift = cursors[lists[i]] - offsets[i]
        for at in range(offsets[i], offsets[i + 1]):
            postings[at + shift] = np.int64(numbers[docs[at]]) << 32 | np.int64(tfs[at])
        cursors[lists[i]] += offsets[i + 1] - offsets[i]


@kernel
def _sort_short_lists(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns the lists that are left to sort."""
    left, n_left = np.empty(len(offsets), np.int64), 0
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        if stop - start > _SHORT:
            left[n_left] = i
            n_left += 1
            continue
        for new in range(start + 1, stop):
            value, at = values[new], new
            while at > start and values[at - 1] > value:
                values[at] = values[at - 1]
                at -= 1
            values[at] = value
    return left[:n_left]
