"""Sentences for taggers, from a file of tagged words or from plain text."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import polars as pl
import regex

from ir_lab.core.arguments import listed_texts
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ragged import offsets_of
from ir_lab.formats.conll import read_columns

# Words with inner punctuation, a possessive by itself, and any other character alone.
TOKEN = regex.compile(r"(?i)\w+(?:(?:[-.&/]|(?<=\d),(?=\d)|['’](?!s\b))\w+)*|['’]s\b|\S")


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentence i has the tokens `offsets[i]:offsets[i + 1]`.

    `columns` holds the words, then whatever else a tagger may read, such as parts of speech.
    `tags` is None for sentences that have none. `tag_column` is where a file had them, if chosen.
    """

    columns: tuple[pl.Series, ...]
    offsets: np.ndarray
    tags: pl.Series | None = None
    tag_column: str | None = None

    @classmethod
    def read(
        cls, path: StrPath, *, tag_column: str | int | None = None, encoding: str = "utf-8"
    ) -> "Sentences":
        """Read CoNLL columns, CoNLL-U or `word:TAG` lines, whichever the file holds.

        `tag_column` is upos or xpos for CoNLL-U, and otherwise counts from 1; by default it is
        the last. The columns before it are input, or else those after it. "none" reads a file
        that has no tags.
        """
        chosen = None if tag_column is None else str(tag_column).lower()
        columns, offsets, tags = read_columns(path, chosen, encoding)
        return cls(tuple(columns), offsets, tags, chosen)

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> "Sentences":
        """
        >>> Sentences.from_texts(["Hanks's sci-fi, 1,000?", ""]).words()
        [['Hanks', "'s", 'sci-fi', ',', '1,000', '?'], []]
        """
        return cls.from_lists([TOKEN.findall(text) for text in listed_texts(texts)])

    @classmethod
    def from_lists(
        cls, words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]] | None = None
    ) -> "Sentences":
        words, tags = _listed(words), None if tags is None else _listed(tags)
        sizes = list(map(len, words))
        if tags is not None and list(map(len, tags)) != sizes:
            raise UserError("sentences need one tag for each word")
        return cls((_flat(words),), offsets_of(sizes), None if tags is None else _flat(tags))

    def words_only(self) -> "Sentences":
        """Without the other input columns, to train a tagger that can read plain text."""
        return replace(self, columns=self.columns[:1])

    def words(self) -> list[list[str]]:
        return self.by_sentence(self.columns[0])

    def by_sentence(self, values: pl.Series) -> list[list[str]]:
        """A value for each token, as a list for each sentence."""
        flat = values.to_list()
        return [flat[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def as_columns(self, predicted: pl.Series) -> str:
        """CoNLL columns as conlleval reads them: input, true tags if known, then `predicted`."""
        columns = [*self.columns, *([] if self.tags is None else [self.tags]), predicted]
        cells = [column.str.replace_all(r"\s", "_") for column in columns]
        lines = pl.select(pl.concat_str(cells, separator=" ") + "\n").to_series()
        return "".join("".join(sentence) + "\n" for sentence in self.by_sentence(lines))

    @property
    def n_tokens(self) -> int:
        return int(self.offsets[-1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Sentences: {len(self):,}, of {self.n_tokens:,} tokens>"


def _listed(sentences: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    listed = list(sentences) if isinstance(sentences, Iterable) else [sentences]
    if any(isinstance(own, str) or not isinstance(own, Sized) for own in listed):
        raise UserError("give each sentence as a list of words; for strings, use from_texts")
    return listed


def _flat(lists: Iterable[Iterable[str]]) -> pl.Series:
    values = list(chain.from_iterable(lists))
    if others := [value for value in values if not isinstance(value, str)]:
        raise UserError(f"give words and tags as strings, not {others[0]!r}")
    return pl.Series(values, dtype=pl.String)
