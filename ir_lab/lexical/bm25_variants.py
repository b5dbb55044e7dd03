"""Relatives of BM25: two that are fairer to long documents, and one that weighs fields."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ir_lab.core.arguments import require_numbers
from ir_lab.index.index import Index
from ir_lab.lexical.scorer import Corpus, Scorer, Stats, Values


@dataclass(frozen=True)
class _LowerBounded(Scorer):
    k1: float = 0.9
    b: float = 0.4
    delta: float = 1.0

    def __post_init__(self) -> None:
        require_numbers(self)
        valid = self.k1 >= 0 and self.delta >= 0 and 0 <= self.b <= 1
        self.require(valid, "k1 and delta must be 0 or more, and b from 0 to 1")

    def normalised(self, tf: np.ndarray, doc: Stats, corpus: Corpus) -> np.ndarray:
        return tf / (1 - self.b + self.b / corpus.mean_length * doc.length)

    def saturated(self, tf: np.ndarray) -> np.ndarray:
        return (self.k1 + 1) * tf / (self.k1 + tf)


@dataclass(frozen=True)
class BM25Plus(_LowerBounded):
    """BM25+ (Lv and Zhai, CIKM 2011): a match earns at least `delta` times its idf."""

    name = "bm25+"

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        idf = np.log((corpus.n_docs + 1) / term.df)
        return idf * (self.saturated(self.normalised(tf, doc, corpus)) + self.delta)


@dataclass(frozen=True)
class BM25L(_LowerBounded):
    """BM25L (Lv and Zhai, SIGIR 2011): a match's normalised tf is raised by `delta`."""

    delta: float = 0.5

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        idf = np.log((corpus.n_docs + 1) / (term.df + 0.5))
        return idf * self.saturated(self.normalised(tf, doc, corpus) + self.delta)


@dataclass(frozen=True)
class BM25F(Scorer):
    """BM25F (Zaragoza et al., 2004), over an index with positions.

    Each field's tf is normalised by that field's length and weighted, and the sum is saturated.
    `weights` and `field_b` are dicts, or text such as "title:3 text:1". Other fields have the
    weight 1, and `b`.

    >>> BM25F(weights={"title": 3})
    bm25f(k1=0.9, b=0.4, weights="title:3", field_b=none)
    """

    k1: float = 0.9
    b: float = 0.4
    weights: str | Mapping[str, float] | None = None
    field_b: str | Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        require_numbers(self)
        for name in ("weights", "field_b"):
            if isinstance(given := getattr(self, name), Mapping):
                pairs = (f"{field}:{value}".removesuffix(".0") for field, value in given.items())
                object.__setattr__(self, name, ",".join(pairs) or None)
        bs = [self.b, *self._by_field(self.field_b).values()]
        self.require(all(0 <= b <= 1 for b in bs), "each b must be from 0 to 1")
        sizes = [self.k1, *self._by_field(self.weights).values()]
        self.require(all(0 <= n < math.inf for n in sizes), "k1 and weights must be 0 or more")

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        idf = np.log(1 + (corpus.n_docs - term.df + 0.5) / (term.df + 0.5))
        return idf * tf / (tf + self.k1)

    def span_weights(self, index: Index) -> list[np.ndarray]:
        all_spans, n_fields = index.spans(needed_by=self.name), len(index.fields)
        weights, b = np.ones(n_fields), np.full(n_fields, float(self.b))
        for values, given in ((weights, self.weights), (b, self.field_b)):
            for name, value in self._by_field(given).items():
                values[index.field_number(name)] = value
        # As in Lucene, a field's mean length is over the documents that have terms in it.
        tokens = sum(np.bincount(own.fields, own.lengths, n_fields) for own in all_spans)
        holders = sum(np.bincount(own.fields, own.lengths > 0, n_fields) for own in all_spans)
        slope = b * np.maximum(holders, 1) / np.maximum(tokens, 1)
        return [
            weights[fields] / (1 - b[fields] + slope[fields] * np.maximum(lengths, 1))
            for _, _, fields, _, lengths in all_spans
        ]

    def _by_field(self, text: object) -> dict[str, float]:
        pair = r"\s*([^:,]+?)\s*:\s*(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(?:\s*,|\s+|$)"
        given = "" if text is None else str(text).strip()
        pairs = re.findall(pair, given)
        whole = not re.sub(pair, "", given) and len(dict(pairs)) == len(pairs)
        self.require(whole, 'give each field one number, as in "title:3 text:1"')
        return {name: float(value) for name, value in pairs}
