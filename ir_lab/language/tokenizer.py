"""Texts to words, and to the numbers of words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError
from ir_lab.core.ragged import offsets_of, pieces, spans

TOKENS = ("spaces", "words", "terms")
_BYTES_AT_ONCE = 1 << 20
_UNSPACED = r"[^\s\x1c-\x1f]+"  # as str.split has it
_NO_WORDS = ("", "<s>", "</s>")  # a stop word's gap, and other tools' marks around a sentence


class Numbered(NamedTuple):
    """Text i is `ids[offsets[i]:offsets[i + 1]]`, which point into the sorted `words`."""

    words: pl.Series
    ids: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Tokenizer:
    """Cuts sentences with `analyzer`, or without one at white space."""

    analyzer: Analyzer | None = None

    @classmethod
    def named(cls, tokens: str, analyzer: Analyzer) -> "Tokenizer":
        """
        >>> [Tokenizer.named(name, Analyzer()).words("The wings.") for name in TOKENS]
        [['The', 'wings.'], ['the', 'wings'], ['wing']]
        """
        match str(tokens).lower():
            case "spaces":
                return cls()
            case "words":
                return cls(Analyzer(analyzer.language, stemmer="none", stopwords="none"))
            case "terms":
                return cls(analyzer)
        raise UserError.unknown("kind of tokens", tokens, TOKENS)

    def split(self, sentences: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """All tokens, with "" for a stop word, and each sentence's offset among them."""
        if self.analyzer:
            return self.analyzer.tokens(sentences)
        each = [sentence.split() for sentence in sentences]
        return list(chain.from_iterable(each)), offsets_of(list(map(len, each)))

    def words(self, sentence: str) -> list[str]:
        require_kind(str, text=sentence)
        return [word for word in self.split([sentence])[0] if word not in _NO_WORDS]

    def numbered(self, batches: Iterable[Sequence[str] | pl.Series]) -> Numbered:
        """The `words` of every text. No word spans a space, so what lies between two spaces is
        analysed once, however often it occurs.

        >>> found = Tokenizer(Analyzer()).numbered([["the wings", ""], ["fly, wing-tips"]])
        >>> found.words.to_list(), found.ids.tolist(), found.offsets.tolist()
        (['fly', 'tip', 'wing'], [2, 0, 2, 1], [0, 1, 1, 4])
        """
        distinct, parts = _between_spaces(batches)
        words, numbers, starts = self._numbered_directly(distinct)
        lengths = np.diff(starts)
        ids, sizes = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        for codes, offsets in parts:
            ids.append(numbers[spans(starts[codes], lengths[codes])])
            sizes.append(np.diff(offsets_of(lengths[codes])[offsets]))
        return Numbered(words, np.concatenate(ids), offsets_of(np.concatenate(sizes)))

    def _numbered_directly(self, texts: pl.Series) -> Numbered:
        parts, sizes = [pl.Series(dtype=pl.String)], [np.empty(0, np.int64)]
        for some in _in_pieces(texts):
            if self.analyzer:
                listed, offsets = self.analyzer.tokens(some.to_list())
                parts.append(pl.Series(listed, dtype=pl.String))
                sizes.append(np.diff(offsets))
            else:
                lists = some.str.extract_all(_UNSPACED)
                parts.append(lists.explode().drop_nulls())
                sizes.append(lists.list.len().to_numpy())
        tokens = pl.concat(parts)
        is_word = ~tokens.is_in(_NO_WORDS)
        offsets = offsets_of(is_word.to_numpy())[offsets_of(np.concatenate(sizes))]
        tokens = tokens.filter(is_word)
        words = tokens.unique().sort()
        return Numbered(words, places_in(words, tokens), offsets)

    def to_json(self) -> dict[str, Any] | None:
        return self.analyzer.to_json() if self.analyzer else None

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> "Tokenizer":
        return cls(Analyzer.from_json(stored) if stored else None)


def places_in(distinct: pl.Series, wanted: pl.Series) -> np.ndarray:
    """Where each of `wanted` is among `distinct`, or -1.

    >>> places_in(pl.Series(["b", "a"]), pl.Series(["a", "c", "b"])).tolist()
    [1, -1, 0]
    """
    table = distinct.to_frame("word").with_row_index("place")
    found = wanted.to_frame("word").join(table, on="word", how="left", maintain_order="left")
    return found["place"].cast(pl.Int32).fill_null(-1).to_numpy()


def _between_spaces(
    batches: Iterable[Sequence[str] | pl.Series],
) -> tuple[pl.Series, list[tuple[np.ndarray, np.ndarray]]]:
    """The distinct strings, and for some texts at a time their numbers and the texts' offsets."""
    numbering = pl.Categorical(pl.Categories.random())
    distinct, parts, n_distinct = [pl.Series(dtype=pl.String)], [], 0
    batches = (pl.Series(batch, dtype=pl.String).alias("") for batch in batches)
    for texts in chain.from_iterable(map(_in_pieces, batches)):
        lists = texts.str.split(" ")
        strings = lists.explode().cast(numbering)
        codes = strings.to_physical().to_numpy()
        new = np.flatnonzero(codes >= n_distinct)
        examples = np.zeros(max(int(codes.max()) + 1 - n_distinct, 0), np.int64)
        examples[codes[new] - n_distinct] = new
        distinct.append(strings.gather(examples).cast(pl.String))
        n_distinct += len(examples)
        parts.append((codes, offsets_of(lists.list.len().to_numpy())))
    return pl.concat(distinct), parts


def _in_pieces(texts: pl.Series) -> list[pl.Series]:
    offsets = offsets_of(texts.str.len_bytes().to_numpy())
    return [texts[piece] for piece in pieces(offsets, _BYTES_AT_ONCE)]
