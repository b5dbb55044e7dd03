"""Classifiers whose score for a label is linear in a text's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import log_softmax

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError
from ir_lab.core.model_file import Arrays, Facts
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, owners
from ir_lab.formats.labelled import LabelledTexts
from ir_lab.language.classifiers.classifier import (
    Classifier,
    ClassifierModel,
    Decision,
    text_hashes,
)
from ir_lab.language.tokenizer import Tokenizer, places_in

Weighting = Literal["count", "presence", "tfidf"]


@dataclass(frozen=True, eq=False)
class Weights:
    """From term counts to a score for each label. `terms` is [n_terms, n_labels]."""

    weighting: Weighting
    idf: np.ndarray
    terms: np.ndarray
    bias: np.ndarray

    def log_probabilities(self, counts: sparse.csr_array) -> np.ndarray:
        scores = weighted(counts, self.weighting, self.idf) @ self.terms + self.bias
        return log_softmax(scores, axis=1)


def weighted(counts: sparse.csr_array, weighting: Weighting, idf: np.ndarray) -> sparse.csr_array:
    """For "tfidf": (1 + ln tf) idf, with each text scaled to length 1."""
    if weighting == "count":
        return counts
    values = np.ones(counts.nnz)
    if weighting == "tfidf":
        values = (1 + np.log(counts.data)) * idf[counts.indices]
        texts = owners(counts.indptr)
        values /= np.sqrt(np.bincount(texts, values**2))[texts]
    return sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)


def count_terms(
    texts: Sequence[str], analyzer: Analyzer, vocabulary: pl.Series | None = None
) -> tuple[sparse.csr_array, pl.Series]:
    """[n_texts, n_terms] counts of the terms of `vocabulary`, by default the texts' own."""
    terms, ids, offsets = Tokenizer(analyzer).numbered([texts])
    if vocabulary is not None:
        terms, ids = vocabulary, places_in(vocabulary, terms)[ids]
        ids, offsets = ids[ids >= 0], offsets_of(ids >= 0)[offsets]
    entries = np.ones(len(ids), np.float32), ids, offsets.astype(np.int32)
    counts = sparse.csr_array(entries, shape=(len(texts), len(terms)))
    # Turning the matrix over sorts it in linear time, so that repeats adjoin.
    counts = counts.tocsc().tocsr()
    counts.sum_duplicates()
    return counts.astype(float), terms


@dataclass(frozen=True, eq=False)
class Linear(Decision):
    """Terms that are not in `vocabulary` play no part."""

    analyzer: Analyzer
    vocabulary: pl.Series
    weights: Weights

    def log_probabilities(self, texts: Sequence[str]) -> np.ndarray:
        return self.weights.log_probabilities(count_terms(texts, self.analyzer, self.vocabulary)[0])

    def stored(self) -> tuple[Facts, Arrays]:
        arrays = dict(vars(self.weights))
        facts = {"weighting": arrays.pop("weighting"), "analyzer": self.analyzer.to_json()}
        return facts | {"vocabulary": self.vocabulary.to_list()}, arrays

    @classmethod
    def restore(cls, facts: Facts, arrays: Arrays) -> "Linear":
        weights = Weights(facts["weighting"], arrays["idf"], arrays["terms"], arrays["bias"])
        return cls(Analyzer.from_json(facts["analyzer"]), pl.Series(facts["vocabulary"]), weights)


class LinearModel(ClassifierModel):
    """Subclass it as a frozen dataclass with a `weighting` and a method `coefficients`."""

    @property
    def weighting(self) -> Weighting:
        raise NotImplementedError

    def coefficients(
        self, features: sparse.csr_array, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `terms` and `bias` of `Weights`."""
        raise NotImplementedError

    def learn(self, counts: sparse.csr_array, targets: np.ndarray) -> Weights:
        """`targets` number the labels from 0."""
        df = np.bincount(counts.indices, minlength=counts.shape[1])
        idf = 1 + np.log((1 + len(targets)) / (1 + df))
        features = weighted(counts, self.weighting, idf)
        return Weights(self.weighting, idf, *self.coefficients(features, targets))

    def fit(self, examples: LabelledTexts, *, analyzer: Analyzer | None = None) -> Classifier:
        """By default the terms are English stems, and stop words count."""
        labels, targets = self.numbered(examples)
        analyzer = analyzer or Analyzer(stopwords="none")
        require_kind(Analyzer, analyzer=analyzer)
        with progress(f"Training {self.name}"):
            counts, vocabulary = count_terms(examples.texts, analyzer)
            if not counts.nnz:
                raise UserError("the texts hold no words; check which column is the text")
            decision = Linear(analyzer, vocabulary, self.learn(counts, targets))
        return Classifier(repr(self), labels, decision, text_hashes(examples.texts))
