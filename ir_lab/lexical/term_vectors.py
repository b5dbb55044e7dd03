"""Word vectors as vectors of an index's terms, for the stages that use them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ir_lab.core.arguments import require_kind, require_numbers
from ir_lab.core.errors import UserError, note
from ir_lab.core.nearest import best_places, cosine_blocks, unit_length
from ir_lab.core.ragged import owners
from ir_lab.core.spec import Spec
from ir_lab.core.stage import Stage
from ir_lab.index.index import Index
from ir_lab.language.vectors.vectors import WordVectors
from ir_lab.lexical.running_text import require_words

Weights = dict[str, float]


@dataclass(frozen=True, eq=False)
class TermVectors:
    """`units` has a row for each of `terms`, which are sorted and all in the index."""

    terms: list[str]
    units: np.ndarray

    @classmethod
    def of(cls, index: Index, vectors: WordVectors) -> "TermVectors":
        """A term gets the mean of its words' vectors, each weighted by 1 / rank (Zipf's law)."""
        rows, tokens = _terms_of_words(index, vectors)
        held = index.term_stats(tokens)[0] > 0
        if not held.any():
            raise UserError(f"no term of {index.path} has a vector; use vectors of its language")
        terms, numbers = np.unique(np.array(tokens, object)[held], return_inverse=True)
        rows = rows[held]
        means = csr_array((1 / np.float32(rows + 1), (numbers, np.arange(len(rows)))))
        return cls(terms.tolist(), unit_length(means @ unit_length(vectors.matrix[rows])))

    @cached_property
    def rows(self) -> dict[str, int]:
        return {term: row for row, term in enumerate(self.terms)}

    def centroids(self, queries: Sequence[Weights]) -> np.ndarray:
        """Of length 1, or 0 for a query none of whose terms has a vector."""
        sums = np.zeros((len(queries), self.units.shape[1]), np.float32)
        for total, query in zip(sums, queries, strict=True):
            for term, weight in query.items():
                if term in self.rows:
                    total += weight * self.units[self.rows[term]]
        return unit_length(sums)

    def nearest(self, queries: Sequence[Weights], k: int) -> Iterator[Weights]:
        """For each query, the `k` other terms nearest to its centroid, with positive cosines."""
        for block, cosines in cosine_blocks(self.centroids(queries), self.units):
            for query, own in zip(queries[block], cosines, strict=True):
                own[[self.rows[term] for term in query if term in self.rows]] = 0
                best = best_places(own, k)
                yield {self.terms[row]: float(own[row]) for row in best if own[row] > 0}


@dataclass(frozen=True)
class VectorStage(Spec, Stage):
    index: Index = field(repr=False)
    word_vectors: WordVectors = field(repr=False)

    def __post_init__(self) -> None:
        require_numbers(self)
        require_words(self.index)
        self.index.require_all_terms(needed_by=self.name)
        self.index.require_analyzer(needed_by=self.name)
        require_kind(WordVectors, word_vectors=self.word_vectors)

    def neighbours(self, queries: Sequence[Weights], k: int) -> list[Weights]:
        found = list(self._term_vectors.nearest(queries, k))
        if any(queries) and not any(found):
            note(f"{self!r}: no query term has a vector with neighbours, so nothing was added.")
        return found

    @cached_property
    def _term_vectors(self) -> TermVectors:
        return TermVectors.of(self.index, self.word_vectors)


def _terms_of_words(index: Index, vectors: WordVectors) -> tuple[np.ndarray, list[str]]:
    """The rows of the words that are one term each, and those terms."""
    own = vectors.tokenizer.analyzer
    if own and own.stemmer != "none":  # stemming a stem may change it
        if own.stemmer != index.analyzer.stemmer:
            raise UserError(
                f"the vectors are of {own.stemmer} stems, but the stemmer of {index.path} is "
                f"{index.analyzer.stemmer}; train them on this index, or with --tokens words"
            )
        return np.arange(len(vectors)), list(vectors.words)
    tokens, offsets = index.analyzer.tokens(vectors.words)
    rows = owners(offsets)
    single = np.flatnonzero(np.diff(offsets)[rows] == 1)
    return rows[single], [tokens[place] for place in single]
