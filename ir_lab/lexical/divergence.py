"""Divergence from randomness, in the forms that Terrier uses."""

from dataclasses import dataclass

import numpy as np

from ir_lab.core.arguments import require_numbers
from ir_lab.lexical.scorer import Corpus, Scorer, Stats, Values


@dataclass(frozen=True)
class PL2(Scorer):
    """Poisson randomness, Laplace's after-effect and normalisation 2 (Amati, 2003)."""

    c: float = 1.0

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.c > 0, "c must be above 0")

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        tfn = tf * np.log2(1 + self.c * corpus.mean_length / doc.length)
        mean = term.cf / corpus.n_docs
        surprise = tfn * np.log(tfn / mean) + mean - tfn + 0.5 * np.log(2 * np.pi * tfn)
        return surprise / np.log(2) / (tfn + 1)


@dataclass(frozen=True)
class DPH(Scorer):
    """The hypergeometric model with Popper's normalisation (Amati et al., 2007). No parameters."""

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        rate = tf / doc.length
        rest = np.maximum(1 - rate, 1e-300)  # the weight tends to 0 as the term fills the document
        gain = tf * np.log2(rate * corpus.n_tokens / term.cf) + 0.5 * np.log2(2 * np.pi * tf * rest)
        return rest**2 / (tf + 1) * gain
