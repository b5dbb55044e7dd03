"""The neural translation language model (Zuccon et al., 2015)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ir_lab.core.errors import UserError, some_of
from ir_lab.core.progress import progress
from ir_lab.core.run import Run
from ir_lab.core.topics import Topics
from ir_lab.lexical.models import Dirichlet
from ir_lab.lexical.queries import term_weights
from ir_lab.lexical.scorer import Corpus, Stats
from ir_lab.lexical.term_vectors import VectorStage, Weights

MAX_TRANSLATIONS = 1000


@dataclass(frozen=True, kw_only=True)
class TranslationLM(VectorStage):
    """Reranks by Dirichlet query likelihood, with the sum of p(w|u) tf(u) in place of tf(w).

    A query term w has `translations`: itself and its nearest terms. p(w|u) is `original` if u is
    w, plus 1 - `original` times u's share of their cosines to w.
    """

    name = "translation-lm"
    translations: int = 10
    original: float = 0.7
    mu: float = 1000.0

    def __post_init__(self) -> None:
        super().__post_init__()
        within = 2 <= self.translations <= MAX_TRANSLATIONS
        self.require(within, f"translations must be from 2 to {MAX_TRANSLATIONS:,}")
        self.require(0 <= self.original <= 1 and self.mu > 0, "original is a share; mu is above 0")

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        run, index = self.candidates(run), self.index
        queries = dict(zip(topics.ids, term_weights(topics, index), strict=True))
        if lacking := [topic_id for topic_id in run.topic_ids if topic_id not in queries]:
            raise UserError(
                f"the run has topics that are not among those given: {some_of(lacking)}"
            )
        terms = sorted({term for query in queries.values() for term in query})
        cf = {t: n for t, n in zip(terms, index.term_stats(terms)[1].tolist(), strict=True) if n}
        tables = self._tables(list(cf))
        smoothing, corpus = Dirichlet(self.mu), Corpus(index.n_docs - index.n_empty, index.n_tokens)
        # A topic with no term in the index keeps its scores.
        docs, scores = index.docs(run.row_doc_ids), run.scores.astype(float)
        with progress("Translating", len(run.topic_ids)) as advance:
            for topic, topic_id in enumerate(run.topic_ids):
                rows = slice(*run.offsets[topic : topic + 2])
                if query := {t: weight for t, weight in queries[topic_id].items() if t in cf}:
                    counts = self._translated_counts([tables[t] for t in query], docs[rows])
                    doc = Stats({"length": index.doc_lengths}, docs[rows])
                    term = Stats({"cf": np.array([[cf[t]] for t in query])})
                    parts = np.asarray(smoothing.weight(counts, doc, term, corpus))
                    scores[rows] = (np.array([*query.values()])[:, None] * parts).sum(axis=0)
                advance(1)
        return topics, run.rescored(scores.astype(np.float32), tag=repr(self).replace(" ", ""))

    def _tables(self, terms: list[str]) -> dict[str, Weights]:
        """For each term w, p(w|u) by u."""
        tables = {}
        nearest = self.neighbours([{term: 1.0} for term in terms], self.translations - 1)
        for term, cosines in zip(terms, nearest, strict=True):
            scale = (1 - self.original) / (1 + sum(cosines.values()))
            tables[term] = {u: scale * c for u, c in cosines.items()} | {
                term: self.original + scale
            }
        return tables

    def _translated_counts(self, tables: list[Weights], docs: np.ndarray) -> np.ndarray:
        """[len(tables), len(docs)]"""
        numbers = self.index.find([term for table in tables for term in table]).numbers
        chances = np.array([p for table in tables for p in table.values()])
        targets = np.repeat(np.arange(len(tables)), list(map(len, tables)))
        counts = np.zeros((len(tables), len(docs)))
        for own, (segment, rows, own_docs) in zip(
            numbers, self.index.by_segment(docs), strict=True
        ):
            held = np.flatnonzero(own >= 0)
            holders, tfs, offsets = segment.postings(own[held])
            postings = csr_array((tfs, holders, offsets), (len(held), segment.n_docs))
            places = targets[held], np.arange(len(held))
            mixing = csr_array((chances[held], places), (len(tables), len(held)))
            counts[:, rows] = mixing @ postings[:, own_docs].toarray()
        return counts
