"""Sums over all postings, which some scorers need once for an index."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ir_lab.core.checksums import digest
from ir_lab.core.errors import UserError
from ir_lab.core.executor import ordered_map
from ir_lab.core.fingerprint import Opaque, fingerprint
from ir_lab.core.jit import kernel
from ir_lab.core.pack import Pack, PackWriter
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.index.index import Index
from ir_lab.index.segment import Segment
from ir_lab.lexical.scorer import Columns, Corpus, Formula, Scorer, Stats

_POSTINGS_AT_ONCE = 1 << 16
_MAX_KEPT = 16  # each point of a grid, and each edit of a scorer, has aggregates of its own


class Postings:
    """Every (term, document) pair of an index. Its sums do not depend on how that is segmented.

    `vocabulary` has the statistics of all terms, and `documents` those of all documents.
    """

    def __init__(self, index: Index, corpus: Corpus, threads: int) -> None:
        self.corpus = corpus
        self._index, self._threads = index, threads
        vocabulary = index.vocabulary()
        self._terms = {name: vocabulary[name].to_numpy() for name in ("df", "cf")}
        self._docs = {"length": index.doc_lengths}
        ranks = index.segment_terms().select(pl.col("term").rank("dense") - 1)
        self._merged = ranks.to_series().to_numpy()  # each segment's terms, in the vocabulary
        self.vocabulary, self.documents = Stats(self._terms), Stats(self._docs)

    def sum_by_term(self, formula: Formula) -> np.ndarray:
        """For each term, the sum of `formula(tf, doc, term)` over its documents."""
        sums, errors = np.zeros((2, len(self._terms["df"])))
        for terms, _, values in self._evaluate(formula):
            _add_compensated(sums, errors, terms, values)
        return sums + errors

    def sum_by_doc(self, formula: Formula) -> np.ndarray:
        """For each document, the sum of `formula(tf, doc, term)` over its terms."""
        sums = np.zeros(self._index.n_docs)
        for _, docs, values in self._evaluate(formula):
            np.add.at(sums, docs, values)  # always in the order of the vocabulary
        return sums

    def aggregate(self, scorer: Scorer) -> tuple[Columns, Columns]:
        """The scorer's columns for each segment's terms in turn, and for documents."""
        by_term = _checked(scorer, scorer.term_aggregates(self), len(self._terms["df"]))
        self._terms.update(by_term)
        by_doc = _checked(scorer, scorer.doc_aggregates(self), self._index.n_docs)
        return {name: values[self._merged] for name, values in by_term.items()}, by_doc

    def _evaluate(self, formula: Formula) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        def evaluate(job: tuple[Segment, slice]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            segment, piece = job
            own = np.arange(piece.start, piece.stop)
            own_docs, tfs, offsets = segment.postings(own)
            terms = np.repeat(self._merged[segment.first_term + own].astype(int), np.diff(offsets))
            docs = own_docs.astype(int) + segment.first_doc
            values = formula(tfs.astype(float), Stats(self._docs, docs), Stats(self._terms, terms))
            return terms, docs, np.full(len(docs), values, float)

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


@kernel
def _add_compensated(
    sums: np.ndarray, errors: np.ndarray, rows: np.ndarray, values: np.ndarray
) -> None:
    """Knuth's two-sum keeps what rounding drops, so the order of the values does not show."""
    for i in range(len(rows)):
        before = sums[rows[i]]
        after = before + values[i]
        added = after - before
        errors[rows[i]] += (before - (after - added)) + (values[i] - added)
        sums[rows[i]] = after
