"""The scoring models. Each is one formula, which search, explanations and features all use."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from ir_lab.core.arguments import require_numbers
from ir_lab.core.topics import MAX_WINDOW
from ir_lab.index.matching import Pattern
from ir_lab.lexical.aggregates import Postings
from ir_lab.lexical.bm25_variants import BM25F, BM25L, BM25Plus
from ir_lab.lexical.divergence import DPH, PL2
from ir_lab.lexical.scorer import Columns, Corpus, Scorer, Stats, Values
from ir_lab.lexical.vector_space import Cosine, Impact


@dataclass(frozen=True)
class BM25(Scorer):
    """BM25 as Lucene has it, with Anserini's defaults, but with exact document lengths."""

    k1: float = 0.9
    b: float = 0.4

    def __post_init__(self) -> None:
        require_numbers(self)
        valid = 0 <= self.k1 < np.inf and 0 <= self.b <= 1
        self.require(valid, "k1 must be 0 or more, and b from 0 to 1")

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        idf = np.log(1 + (corpus.n_docs - term.df + 0.5) / (term.df + 0.5))
        return idf * tf / (tf + self.k1 * (1 - self.b + self.b / corpus.mean_length * doc.length))


@dataclass(frozen=True)
class TfIdf(Scorer):
    """Ponte and Croft's baseline: Robertson's tf and INQUERY's idf."""

    name = "tfidf"

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        idf = np.log((corpus.n_docs + 0.5) / term.df) / np.log(corpus.n_docs + 1)
        return idf * tf / (tf + 0.5 + 1.5 * doc.length / corpus.mean_length)


@dataclass(frozen=True)
class Dirichlet(Scorer):
    """Query likelihood with Dirichlet smoothing (Zhai and Lafferty, 2001).

    Each document borrows `mu` pseudo-tokens from the corpus.
    """

    mu: float = 1000.0

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.mu > 0, "mu must be above 0")

    def weight(self, tf: Values, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        return np.log(tf + self.mu / corpus.n_tokens * term.cf) - np.log(doc.length + self.mu)

    def missing(self, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        return self.weight(0, doc, term, corpus)


@dataclass(frozen=True)
class SDM(Dirichlet):
    """Sequential dependence (Metzler and Croft, 2005), over an index with positions.

    Each two neighbours in the query's text count as a phrase, with the weight `ordered`, and
    within a `window`, with the weight `unordered`. Single terms have the rest.
    """

    ordered: float = 0.1
    unordered: float = 0.05
    window: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        shares = (self.ordered, self.unordered, self.term_share)
        self.require(min(shares) >= 0, "ordered and unordered must be shares, at most 1 together")
        self.require(2 <= self.window <= MAX_WINDOW, f"window must be from 2 to {MAX_WINDOW:,}")

    def patterns(
        self, tokens: Sequence[str], query: Mapping[str, float]
    ) -> Iterator[tuple[Pattern, float]]:
        uses = Counter(tokens)
        for first, last in pairwise(place for place, token in enumerate(tokens) if token):
            pair = sorted([tokens[first], tokens[last]])
            # 1 for plain text. Once a query is reweighted, a pair follows its lighter term.
            weight = min(query.get(term, 0.0) / uses[term] for term in pair)
            if weight > 0:
                yield Pattern(tuple(tokens[first : last + 1])), self.ordered * weight
                yield Pattern(tuple(pair), self.window), self.unordered * weight

    @property
    def term_share(self) -> float:
        return 1 - (self.ordered + self.unordered)


@dataclass(frozen=True)
class QLD(Scorer):
    """What Lucene calls Dirichlet: only matching terms count, and none for less than 0."""

    mu: float = 1000.0

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.mu > 0, "mu must be above 0")

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        background = (term.cf + 1) / (corpus.n_tokens + 1)
        return np.maximum(np.log((tf / background + self.mu) / (doc.length + self.mu)), 0)


@dataclass(frozen=True)
class JelinekMercer(Scorer):
    """Query likelihood under a mixture, in which the corpus has the share `smoothing`."""

    smoothing: float = 0.7

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(0 < self.smoothing < 1, "smoothing must be between 0 and 1")

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        background = term.cf / corpus.n_tokens
        return np.log((1 - self.smoothing) * tf / doc.length + self.smoothing * background)

    def missing(self, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        return np.log(self.smoothing * term.cf / corpus.n_tokens)


# A document of one distinct term can have p = 1, which would make ln(1 - p) infinite.
_MAX_PROBABILITY = 1 - 1e-6


@dataclass(frozen=True)
class PonteCroft(Scorer):
    """Ponte and Croft (1998): ln P(Q|d), the chance of the query's terms and of no others.

    The product of 1 - p(t|d) over the whole vocabulary is the prior. Each query term then swaps
    its factor 1 - p for p, which adds logit(p).
    """

    candidates: Literal["matching", "all"] = "matching"
    counts_repeats = False

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.candidates in ("matching", "all"), "candidates must be matching or all")

    def probability(self, tf: np.ndarray, doc: Stats, term: Stats) -> np.ndarray:
        """p(t|d) where tf > 0: the document's own rate, drawn towards p_avg by the risk."""
        mean_tf = term.p_avg * doc.length
        risk = np.exp(tf * np.log(mean_tf / (1 + mean_tf))) / (1 + mean_tf)
        p_ml = tf / doc.length
        return np.minimum(p_ml * np.exp(risk * np.log(term.p_avg / p_ml)), _MAX_PROBABILITY)

    def background(self, term: Stats, corpus: Corpus) -> np.ndarray:
        """p(t|d) where tf = 0."""
        return np.minimum(term.cf / corpus.n_tokens, _MAX_PROBABILITY)

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        return _logit(self.probability(tf, doc, term))

    def missing(self, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        return _logit(self.background(term, corpus))

    def prior(self, doc: Stats, corpus: Corpus) -> Values:
        return doc.no_terms

    def term_aggregates(self, postings: Postings) -> Columns:
        rates = postings.sum_by_term(lambda tf, doc, term: tf / doc.length)
        return {"p_avg": rates / postings.vocabulary.df}

    def doc_aggregates(self, postings: Postings) -> Columns:
        def lacking(term: Stats) -> np.ndarray:
            return np.log1p(-self.background(term, postings.corpus))

        own_terms = postings.sum_by_doc(
            lambda tf, doc, term: np.log1p(-self.probability(tf, doc, term)) - lacking(term)
        )
        return {"no_terms": lacking(postings.vocabulary).sum() + own_terms}

    @property
    def ranks_all(self) -> bool:
        return self.candidates == "all"


@dataclass(frozen=True)
class PonteCroftLM2(PonteCroft):
    """The paper's second model: terms with df under `cutoff` share the mean p_avg of their df."""

    name = "ponte-croft-lm2"
    cutoff: int = 100

    def term_aggregates(self, postings: Postings) -> Columns:
        p_avg, df = super().term_aggregates(postings)["p_avg"], postings.vocabulary.df.astype(int)
        pooled = np.bincount(df, p_avg)[df] / np.bincount(df)[df]
        return {"p_avg": np.where(df < self.cutoff, pooled, p_avg)}


def _logit(p: np.ndarray) -> np.ndarray:
    return np.log(p / (1 - p))


# These need nothing special of an index, and are the default features for learning to rank.
BASIC_SCORERS: list[type[Scorer]] = [
    *(BM25, TfIdf, PonteCroft, PonteCroftLM2, Dirichlet, JelinekMercer)
]
SCORERS = [*BASIC_SCORERS, BM25Plus, BM25L, PL2, DPH, Cosine, QLD, BM25F, SDM, Impact]
