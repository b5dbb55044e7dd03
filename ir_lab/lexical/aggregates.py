"""Sums over all postings, which some scorers need once for an index."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.core.checksums import digest
from ir_lab.core.errors import UserError
from ir_lab.core.executor import ordered_map
from ir_lab.core.fingerprint import Opaque, fingerprint
from ir_lab.core.jit import kernel, lean_kernel
from ir_lab.core.pack import Pack, PackWriter
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, owners, pieces
from ir_lab.index.impacts import read_impacts
from ir_lab.index.index import Index
from ir_lab.index.segment import Segment
from ir_lab.index.unpacking import unpack
from ir_lab.lexical.scorer import Columns, Corpus, Formula, Scorer, Stats

_POSTINGS_AT_ONCE = 1 << 16
_SHARED_TFS = 64  # greater ones seldom recur
_MAX_KEPT = 16  # each point of a grid, and each edit of a scorer, has aggregates of its own


class _Evaluated(NamedTuple):
    """Some lists of a segment. The formula's value for posting i is `values[codes[i]]`."""

    terms: np.ndarray
    offsets: np.ndarray
    docs: np.ndarray
    codes: np.ndarray
    values: np.ndarray
    first_doc: int


class Postings:
    """Every (term, document) pair of an index. Its sums do not depend on how that is segmented.

    `vocabulary` has the statistics of all terms, and `documents` those of all documents. In an
    index of vectors, a formula's `tf` is the imported weight.
    """

    def __init__(self, index: Index, corpus: Corpus, threads: int) -> None:
        self.corpus = corpus
        self._index, self._threads = index, threads
        self._merged = _merged_numbers(index)
        self._terms = {
            name: np.bincount(self._merged, np.hstack([getattr(s, name) for s in index.segments]))
            for name in ("df", "cf")
        }
        self.vocabulary, self.documents = Stats(self._terms), Stats({"length": index.doc_lengths})

    def sum_by_term(self, formula: Formula) -> np.ndarray:
        """For each term, the sum of `formula(tf, doc, term)` over its documents."""
        sums, errors = np.zeros((2, len(self._terms["df"])))
        for lists in self._evaluate(formula):
            _add_by_term(lists, sums, errors)
        return sums + errors

    def sum_by_doc(self, formula: Formula) -> np.ndarray:
        """For each document, the sum of `formula(tf, doc, term)` over its terms."""
        sums = np.zeros(self._index.n_docs)
        for lists in self._evaluate(formula):
            _add_by_doc(lists, sums)  # always in the order of the vocabulary
        return sums

    def aggregate(self, scorer: Scorer) -> tuple[Columns, Columns]:
        """The scorer's columns for each segment's terms in turn, and for documents."""
        by_term = _checked(scorer, scorer.term_aggregates(self), len(self._terms["df"]))
        self._terms.update(by_term)
        by_doc = _checked(scorer, scorer.doc_aggregates(self), self._index.n_docs)
        return {name: values[self._merged] for name, values in by_term.items()}, by_doc

    def _evaluate(self, formula: Formula) -> Iterator[_Evaluated]:
        def evaluate(job: tuple[Segment, slice]) -> _Evaluated:
            segment, piece = job
            own = np.arange(piece.start, piece.stop)
            terms, offsets = self._merged[segment.first_term + own], offsets_of(segment.df[own])
            if self._index.has_impacts:  # each posting is a pair of its own
                docs, tfs = segment.postings(own)[0], read_impacts(segment, own)
                codes = np.arange(len(docs), dtype=np.uint32)
                lengths, lists = segment.lengths[docs], owners(offsets)
            else:
                docs, codes, pairs = _distinct_pairs(*segment.lists(own), offsets, segment.lengths)
                tfs, lengths, lists = pairs
            doc, term = Stats({"length": lengths}), Stats(self._terms, terms[lists])
            values = np.full(len(tfs), formula(tfs.astype(float), doc, term), float)
            return _Evaluated(terms, offsets, docs, codes, values, segment.first_doc)

        jobs = [
            (segment, piece)
            for segment in self._index.segments
            for piece in pieces(offsets_of(segment.df), _POSTINGS_AT_ONCE)
        ]
        with progress("Summing over the index", len(jobs)) as advance:
            for evaluated in ordered_map(evaluate, jobs, threads=self._threads):
                advance(1)
                yield evaluated


def aggregates(index: Index, scorer: Scorer, corpus: Corpus, threads: int) -> tuple[Columns, ...]:
    """A scorer's columns for terms and for documents.

    They are kept in the index's folder, if that can be written and the scorer has a fingerprint.
    """
    model = type(scorer)
    declared = (model.term_aggregates, model.doc_aggregates)
    if declared == (Scorer.term_aggregates, Scorer.doc_aggregates):
        return {}, {}
    index.require_all_terms(needed_by=f"{scorer!r} sums over the vocabulary, and so")
    folder, state = index.path / "aggregates", digest(index.parts)
    try:
        stem = f"{state}-{fingerprint(scorer)}"
    except Opaque:
        return Postings(index, corpus, threads).aggregate(scorer)
    for path in folder.glob(f"{stem}-*.pack"):
        with contextlib.suppress(UserError, OSError):  # a damaged one is made again
            return _load(path)
    columns = Postings(index, corpus, threads).aggregate(scorer)
    with contextlib.suppress(OSError):
        _save(columns, folder, stem)
        newest_first = sorted(folder.glob("*.pack"), key=lambda path: -path.stat().st_mtime_ns)
        for place, path in enumerate(newest_first):
            if place >= _MAX_KEPT or not path.name.startswith(state):
                path.unlink()
    return columns


def _load(path: Path) -> tuple[Columns, ...]:
    pack = Pack(path)
    groups = enumerate(pack.facts["names"])
    return tuple({name: pack.array(f"{i}.{name}") for name in names} for i, names in groups)


def _save(groups: tuple[Columns, ...], folder: Path, stem: str) -> None:
    folder.mkdir(exist_ok=True)
    with PackWriter(folder, stem) as pack:
        for i, columns in enumerate(groups):
            for name, values in columns.items():
                pack.add(f"{i}.{name}", values)
        pack.finish(names=[list(columns) for columns in groups])


def _checked(scorer: Scorer, columns: Columns, size: int) -> Columns:
    for name, values in columns.items():
        if name in ("length", "df", "cf", "used") or np.shape(values) != (size,):
            raise UserError(f"{scorer!r}: aggregate {name!r} needs a new name and {size:,} values")
    return {name: np.asarray(values, float) for name, values in columns.items()}


def _merged_numbers(index: Index) -> np.ndarray:
    """The places of each segment's terms, in turn, in the vocabulary of them all."""
    if len(index.segments) == 1:
        return np.arange(index.segments[0].n_terms)
    terms = pl.concat(segment.pack.strings("terms") for segment in index.segments)
    return terms.rank("dense").to_numpy().astype(np.int64) - 1


@kernel
def _distinct_pairs(
    data: np.ndarray, starts: np.ndarray, offsets: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lists' documents, a code for each, and for each code a tf, a length and a list.

    A list's documents of one length are neighbours, and share a code if their tfs agree.
    """
    docs, codes = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.uint32)
    pairs, latest = np.empty((3, offsets[-1] + 1), np.uint32), np.empty(_SHARED_TFS + 1, np.int64)
    latest[:] = -1
    n = 0
    for term in range(len(starts)):
        rows = slice(offsets[term], offsets[term + 1])
        own_docs, tfs = docs[rows], codes[rows]
        unpack(data, starts[term], own_docs, tfs)
        first, previous = n, -1  # the first code for this length
        for i in range(len(tfs)):
            tf, length = tfs[i], lengths[own_docs[i]]
            if length != previous:
                first, previous = n, length
            slot = np.uint64(min(tf, _SHARED_TFS))
            if latest[slot] < first or tf >= _SHARED_TFS:
                pairs[0, n], pairs[1, n], pairs[2, n], latest[slot] = tf, length, term, n
                n += 1
            tfs[i] = latest[slot]
    return docs, codes, pairs[:, :n]


@lean_kernel
def _add_by_term(lists: _Evaluated, sums: np.ndarray, errors: np.ndarray) -> None:
    """Knuth's two-sum keeps what rounding drops, so the order of the values does not show."""
    for i, term in enumerate(lists.terms):
        total, error = sums[term], errors[term]
        for code in lists.codes[lists.offsets[i] : lists.offsets[i + 1]]:
            before, total = total, total + lists.values[code]
            added = total - before
            error += (before - (total - added)) + (lists.values[code] - added)
        sums[term], errors[term] = total, error


@lean_kernel
def _add_by_doc(lists: _Evaluated, sums: np.ndarray) -> None:
    own = sums[lists.first_doc :]
    for i in range(len(lists.docs)):
        own[lists.docs[i]] += lists.values[lists.codes[i]]
