"""Training CBOW and skip-gram (Mikolov et al., 2013), through gensim."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np

from ir_lab.core.arguments import require_counts, require_numbers
from ir_lab.core.errors import UserError, import_extra
from ir_lab.core.executor import thread_count
from ir_lab.core.progress import progress
from ir_lab.core.spec import Spec, build_spec
from ir_lab.language.corpus import Corpus, Text, TextSource
from ir_lab.language.vectors.vectors import WordVectors

MAX_DIMENSIONS = 10_000
_LONGEST = 10_000  # gensim drops the rest of a longer sentence


@dataclass(frozen=True)
class Word2Vec(Spec):
    """`sample` is the share of the text above which a word's uses are thinned; 0 keeps all."""

    skips: ClassVar[bool]

    dimensions: int = 100
    window: int = 5
    loss: Literal["negative", "hierarchical"] = "negative"
    negatives: int = 5
    sample: float = 1e-4
    min_count: int = 5
    epochs: int = 5
    learning_rate: float = 0.05

    def __post_init__(self) -> None:
        require_numbers(self)
        sizes = (self.dimensions, self.window, self.negatives, self.min_count, self.epochs)
        self.require(min(sizes) >= 1, "its sizes and counts must be 1 or more")
        self.require(self.dimensions <= MAX_DIMENSIONS, f"the limit is {MAX_DIMENSIONS} dimensions")
        self.require(max(self.window, self.negatives) <= 1000, "window and negatives end at 1000")
        self.require(0 <= self.sample < 1, "sample must be from 0 to below 1")
        self.require(0 < self.learning_rate < 1, "learning_rate must be above 0 and below 1")
        self.require(self.loss in ("negative", "hierarchical"), "loss is negative or hierarchical")

    def fit(self, text: TextSource, *, seed: int = 0, threads: int = 1) -> WordVectors:
        """Threads race to update the vectors, so only one thread gives the same result twice."""
        require_counts(seed=seed, least=0)
        models = import_extra("gensim.models", extra="language")
        text = Text.of(text)
        tokenizer = text.tokenizer("words")
        corpus = text.sentences(tokenizer)
        size = int(np.count_nonzero(corpus.counts >= self.min_count))
        if size < 2:
            raise UserError(
                f"{text.name} has fewer than two words that occur {self.min_count} times; "
                f"give more text, or '{self.name}(min_count=1)'"
            )
        model = models.Word2Vec(
            vector_size=self.dimensions,
            window=self.window,
            sg=self.skips,
            hs=self.loss == "hierarchical",
            negative=self.negatives if self.loss == "negative" else 0,
            sample=self.sample,
            min_count=self.min_count,
            alpha=self.learning_rate,
            seed=seed % 2**32,
            workers=thread_count(threads),
        )
        words, n_words = corpus.words[:size].to_list(), len(corpus.ids)
        model.build_vocab_from_freq(dict(zip(words, corpus.counts.tolist(), strict=False)))
        with progress("Training", self.epochs * n_words) as advance:
            model.train(_Pass(corpus, advance), total_words=n_words, epochs=self.epochs)
        if not np.isfinite(model.wv.vectors).all():
            raise UserError(f"{self!r} diverged; give it a lower learning_rate")
        training = {"model": repr(self), "words": n_words, "seed": seed}
        return WordVectors(words, model.wv[words], tokenizer, training)


@dataclass(frozen=True)
class Cbow(Word2Vec):
    """Predicts a word from the mean vector of the words around it."""

    skips = False


@dataclass(frozen=True)
class SkipGram(Word2Vec):
    """Predicts each of the words around a word from its vector."""

    skips = True
    learning_rate: float = 0.025


def word2vec(spec: str) -> Word2Vec:
    return build_spec(spec, [Cbow, SkipGram], kind="word-vector model")


@dataclass(frozen=True)
class _Pass:
    """The text as gensim reads it, once in each epoch."""

    corpus: Corpus
    advance: Callable[[float], None]

    def __iter__(self) -> Iterator[list[str]]:
        words, ids = self.corpus.words.to_numpy(), self.corpus.ids
        for start, stop in pairwise(self.corpus.offsets.tolist()):
            for at in range(start, stop, _LONGEST):
                yield words[ids[at : min(at + _LONGEST, stop)]].tolist()
            self.advance(stop - start)
