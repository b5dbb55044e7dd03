"""What every kind of language model provides: how to learn its arrays, and how to use them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ir_lab.core.arguments import require_counts, require_numbers
from ir_lab.core.executor import thread_count
from ir_lab.core.model_file import Arrays
from ir_lab.core.spec import Spec
from ir_lab.language.corpus import Text, TextSource
from ir_lab.language.lm.model import LanguageModel, Part
from ir_lab.language.lm.vocabulary import Stream, Vocabulary

MAX_ORDER = 32


@dataclass(frozen=True)
class Lesson:
    """What a model learns from. `size` is that of the vocabulary."""

    stream: Stream
    size: int
    validation: Stream | None
    seed: int
    threads: int

    @property
    def counts(self) -> np.ndarray:
        """Each word's count, plus one so that none is impossible."""
        return np.bincount(self.stream.tokens, minlength=self.size) + 1.0


@dataclass(frozen=True)
class Architecture(Spec, ABC):
    """A model of `order` n predicts a word from the n - 1 before it."""

    scores_in_threads: ClassVar[bool] = False  # torch has threads of its own

    order: int = 5

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(1 <= self.order <= MAX_ORDER, f"order must be from 1 to {MAX_ORDER}")

    def fit(
        self,
        text: TextSource,
        *,
        validation: TextSource | None = None,
        min_count: int = 1,
        max_words: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> LanguageModel:
        """Words under `min_count`, or beyond the `max_words` most frequent, become `<unk>`.

        With `validation`, a network keeps the weights of its best epoch there.
        """
        require_counts(seed=seed, least=0)
        text = Text.of(text)
        tokenizer = text.tokenizer("spaces")
        corpus = text.sentences(tokenizer)
        vocabulary = Vocabulary.of(corpus, tokenizer, min_count=min_count, max_words=max_words)
        stream, held_out = vocabulary.stream(corpus), None
        if validation is not None:
            held_out = vocabulary.stream(Text.of(validation).sentences(tokenizer))
        arrays = self.learn(Lesson(stream, len(vocabulary), held_out, seed, thread_count(threads)))
        return LanguageModel(vocabulary, (Part(1.0, self, arrays),))

    @abstractmethod
    def learn(self, lesson: Lesson) -> Arrays: ...

    @abstractmethod
    def log_probabilities(
        self, arrays: Arrays, contexts: np.ndarray, words: np.ndarray
    ) -> np.ndarray:
        """ln P(words[i] | contexts[i]). `contexts` is [n, order - 1], the nearest word first."""

    @abstractmethod
    def log_distribution(self, arrays: Arrays, context: np.ndarray, size: int) -> np.ndarray:
        """ln P(word | context) for each of the `size` words."""
