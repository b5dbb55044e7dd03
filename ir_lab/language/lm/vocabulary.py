"""The words that a language model knows, and text as their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_counts
from ir_lab.core.errors import UserError
from ir_lab.language.corpus import Corpus
from ir_lab.language.tokenizer import Tokenizer, places_in

# One token ends a sentence and, as context, starts the next.
BOUNDARY, UNKNOWN = 0, 1
_MARKS = ("</s>", "<unk>")


@dataclass(frozen=True)
class Stream:
    """Sentences end to end, each followed by `BOUNDARY`. A model predicts every token."""

    tokens: np.ndarray

    def contexts(self, places: np.ndarray, width: int) -> np.ndarray:
        """[len(places), width]: the words before each place, the nearest first.

        No context reaches into an earlier sentence.

        >>> Stream(np.array([5, 0, 6, 7, 0])).contexts(np.array([0, 3, 4]), 3).tolist()
        [[0, 0, 0], [6, 0, 0], [7, 6, 0]]
        """
        # Before the first token comes the last one, which is a boundary.
        before = self.tokens[np.maximum(places[:, None] - 1 - np.arange(width), -1)]
        return before * np.logical_and.accumulate(before != BOUNDARY, axis=1)

    def __len__(self) -> int:
        return len(self.tokens)


@dataclass(frozen=True, repr=False)
class Vocabulary:
    """`words` begin with the marks for `BOUNDARY` and `UNKNOWN`."""

    words: tuple[str, ...]
    tokenizer: Tokenizer

    @classmethod
    def of(
        cls, corpus: Corpus, tokenizer: Tokenizer, *, min_count: int, max_words: int | None
    ) -> "Vocabulary":
        require_counts(min_count=min_count, max_words=1 if max_words is None else max_words)
        frequent = corpus.words.filter(corpus.counts >= min_count)
        words = frequent.filter(~frequent.is_in(_MARKS))[:max_words].to_list()
        if not words:
            raise UserError(f"no word occurs {min_count} times; give more text, or a lower count")
        return cls((*_MARKS, *words), tokenizer)

    @cached_property
    def spellings(self) -> pl.Series:
        return pl.Series(self.words, dtype=pl.String)

    def numbers(self, words: Sequence[str] | pl.Series) -> np.ndarray:
        places = places_in(self.spellings, pl.Series(words, dtype=pl.String))
        return np.where(places < 0, UNKNOWN, places)

    def stream(self, corpus: Corpus) -> Stream:
        tokens = self.numbers(corpus.words)[corpus.ids]
        return Stream(np.insert(tokens, corpus.offsets[1:], BOUNDARY))

    def __len__(self) -> int:
        return len(self.words)
