"""A scorer bound to an index: its formula, with the statistics that it reads."""

from functools import cached_property
from typing import Any

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.index.index import FoundTerms, Index
from ir_lab.index.segment import Segment
from ir_lab.lexical.aggregates import aggregates
from ir_lab.lexical.mistakes import mistakes_in, require_elementwise
from ir_lab.lexical.scorer import Columns, Corpus, Scorer, Stats, Values

_LARGEST = 1e30  # sums of such parts still fit single precision


class BoundScorer:
    def __init__(self, index: Index, scorer: Scorer, threads: int) -> None:
        if scorer.reads_impacts != index.has_impacts:
            raise UserError(
                f"{index.path} holds imported vectors, which {scorer!r} cannot score; use impact"
                if index.has_impacts
                else f"{scorer!r} needs an index of vectors; build one with --impacts"
            )
        if scorer.adds_patterns:
            index.spans(needed_by=repr(scorer))
        self.index, self.scorer, self.threads = index, scorer, threads
        self.span_weights = scorer.span_weights(index)
        self.has_real_tfs = index.has_impacts or self.span_weights is not None
        # Then a term's df is known only by matching it.
        self.ignores_spans = not all((own > 0).all() for own in self.span_weights or ())
        self.has_missing = type(scorer).missing is not Scorer.missing
        self.has_priors = type(scorer).prior is not Scorer.prior
        self.corpus = Corpus(index.n_docs - index.n_empty, index.n_tokens)
        with mistakes_in(scorer):
            self._by_term, self._by_doc = aggregates(index, scorer, self.corpus, threads)
        self.has_term_aggregates = bool(self._by_term)
        if index.n_tokens and not type(scorer).__module__.startswith("ir_lab."):
            self._try_out()

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundScorer, (self.index, self.scorer, 1)  # aggregates are in the index's folder

    @cached_property
    def doc_columns(self) -> Columns:
        return {"length": self.index.doc_lengths, **self._by_doc}

    def segment_columns(self, segment: Segment) -> tuple[Columns, Columns]:
        """Those of its documents, and as an example its first term's. No other segment is read."""
        by_doc = {name: values[segment.docs] for name, values in self._by_doc.items()}
        by_term = {name: values[[segment.first_term]] for name, values in self._by_term.items()}
        counts = {"df": segment.df[:1].astype(float), "cf": segment.cf[:1].astype(float)}
        return {"length": segment.lengths, **by_doc}, counts | by_term

    def term_columns(self, found: FoundTerms) -> Columns:
        """The statistics of terms that the index has."""
        columns = {"df": found.df.astype(float), "cf": found.cf.astype(float)}
        if not self._by_term:
            return columns
        holders = (found.numbers >= 0).argmax(axis=0)
        firsts = np.array([segment.first_term for segment in self.index.segments])
        rows = firsts[holders] + found.numbers[holders, np.arange(len(holders))]
        return columns | {name: values[rows] for name, values in self._by_term.items()}

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats) -> np.ndarray:
        return self._checked("weight", tf, doc, term)

    def missing(self, doc: Stats, term: Stats) -> np.ndarray:
        return self._checked("missing", doc, term)

    @cached_property
    def priors(self) -> np.ndarray:
        """One for each document. Empty ones are never ranked, so the formula is spared them."""
        priors = np.zeros(self.index.n_docs)
        if self.has_priors:
            docs = np.flatnonzero(self.index.doc_lengths)
            values = self._checked("prior", Stats(self.doc_columns, docs))
            if values.shape not in ((), docs.shape):
                raise UserError(
                    f"{self.scorer!r}: prior gave an array of shape {values.shape}; "
                    "return one number, or one for each document"
                )
            priors[docs] = values
        return priors

    def _try_out(self) -> None:
        """Run a user's formulas on a few real postings, of a rare term and of a common one."""
        segment = max(self.index.segments, key=lambda own: own.n_terms)
        numbers = np.array([segment.df.argmin(), segment.df.argmax()])
        columns = self.term_columns(self.index.find(list(map(segment.term, numbers))))
        docs, tfs, offsets = segment.postings(numbers)
        rows = np.array([0, offsets[1], tfs.argmax(), len(docs) - 1])
        docs, tfs = docs[rows].astype(int) + segment.first_doc, tfs[rows].astype(float)
        terms = (rows >= offsets[1]).astype(int)

        def weight(at: np.ndarray) -> Values:
            doc, term = Stats(self.doc_columns, docs[at]), Stats(columns, terms[at])
            return self._values("weight", tfs[at], doc, term)

        def missing(doc_at: np.ndarray, term_at: np.ndarray) -> Values:
            doc, term = Stats(self.doc_columns, docs[doc_at]), Stats(columns, terms[term_at])
            return self._values("missing", doc, term)

        require_elementwise(f"{self.scorer!r}: weight", weight, len(rows), [(-1,)])
        require_elementwise(f"{self.scorer!r}: missing", missing, len(rows), [(1, -1), (-1, 1)])

    def _values(self, method: str, *arguments: object) -> np.ndarray:
        with mistakes_in(self.scorer):
            values = getattr(self.scorer, method)(*arguments, self.corpus)
            if values is None:
                raise UserError(f"{self.scorer!r}: {method} returned nothing; add a return")
            return np.asarray(values, np.float64)

    def _checked(self, method: str, *arguments: object) -> np.ndarray:
        array = self._values(method, *arguments)
        if array.size and not (array.min() > -_LARGEST and array.max() < _LARGEST):
            raise UserError(
                f"{self.scorer!r}: {method} gave a value that is NaN, infinite or beyond "
                f"{_LARGEST:g}; look for a logarithm of 0 or a division by 0 in the formula"
            )
        return array
