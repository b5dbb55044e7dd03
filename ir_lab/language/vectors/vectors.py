"""A vector for each word, and the questions that cosines between them answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ir_lab.core.arguments import listed_texts, require_counts, require_kind
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.model_file import load_model, save_model
from ir_lab.core.nearest import best_places, unit_length
from ir_lab.language.tokenizer import Tokenizer, places_in
from ir_lab.language.vectors import files

KIND = "set of word vectors"
VERSION = 1


class Neighbour(NamedTuple):
    word: str
    cosine: float


@dataclass(frozen=True, eq=False, repr=False)
class WordVectors:
    """`matrix` is [len(words), dimensions], with the most frequent word first."""

    words: Sequence[str]
    matrix: np.ndarray
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    training: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", listed_texts(self.words))
        matrix = np.asarray(self.matrix)
        if matrix.ndim != 2 or len(matrix) != len(self.words):
            raise UserError(
                f"{len(self.words):,} words need a matrix with a row for each, "
                f"not one of shape {matrix.shape}"
            )
        if matrix.dtype.kind not in "fiu" or not np.isfinite(matrix.sum(dtype=np.float64)):
            raise UserError("the vectors must hold only finite numbers")
        object.__setattr__(self, "matrix", matrix.astype(np.float32, copy=False))

    @classmethod
    def load(
        cls, path: StrPath, *, max_words: int | None = None, encoding: str = "utf-8"
    ) -> "WordVectors":
        """Read what `save` wrote, or a word2vec or GloVe file, up to `max_words` of it."""
        require_kind(str, PathLike, path=path)
        if max_words is not None:
            require_counts(max_words=max_words)
        if not files.is_model_file(path):
            return cls(*files.read_vectors(path, max_words=max_words, encoding=encoding))
        facts, arrays = load_model(path, kind=KIND, version=VERSION, writer="ir-lab vectors train")
        tokenizer = Tokenizer.from_json(facts["analyzer"])
        words = facts["words"].split(" ")
        return cls(words[:max_words], arrays["matrix"][:max_words], tokenizer, facts["training"])

    def save(self, path: StrPath) -> None:
        facts = {
            "training": self.training,
            "analyzer": self.tokenizer.to_json(),
            "words": " ".join(self._spaceless()),
        }
        save_model(path, facts, {"matrix": self.matrix}, kind=KIND, version=VERSION)

    def export(self, path: StrPath) -> None:
        """Write word2vec's format: binary if the name ends in .bin, otherwise text."""
        files.write_vectors(path, self._spaceless(), self.matrix)

    @cached_property
    def units(self) -> np.ndarray:
        return unit_length(self.matrix)

    def find(self, words: Sequence[str], *, ignore_case: bool = False) -> np.ndarray:
        """The row of each word as typed, else in any letter case, else as analysed; or -1.

        With `ignore_case`, the most frequent spelling wins even over the one typed.
        """
        wanted = pl.Series(listed_texts(words), dtype=pl.String)
        rows = np.full(len(wanted), -1) if ignore_case else _first_rows(self._spellings, wanted)
        if len(left := np.flatnonzero(rows < 0)):
            rows[left] = _first_rows(self.folded, wanted.gather(left).str.to_lowercase())
        if len(left := np.flatnonzero(rows < 0)):
            # Several tokens, or none, are no one word.
            tokens = [self.tokenizer.words(word) for word in wanted.gather(left)]
            single = [own[0] if len(own) == 1 else None for own in tokens]
            rows[left] = _first_rows(self._spellings, pl.Series(single, dtype=pl.String))
        return rows

    def similarity(self, first: str, second: str) -> float:
        one, other = self.units[self._known([first, second])]
        return float(one @ other)

    def neighbours(self, word: str, k: int = 10) -> list[Neighbour]:
        rows = self._known([word])
        return self._nearest(self.units[rows[0]], rows, k)

    def analogy(self, a: str, b: str, c: str, k: int = 10) -> list[Neighbour]:
        """`a` is to `b` as `c` is to what? The other words nearest to b - a + c."""
        rows = self._known([a, b, c])
        return self._nearest(self.analogy_targets(np.array([rows]))[0], rows, k)

    def analogy_targets(self, rows: np.ndarray) -> np.ndarray:
        """`rows` is [n, 3]: a, b and c."""
        a, b, c = self.units[rows.T]
        return unit_length(b - a + c)

    def odd_one_out(self, words: Sequence[str]) -> str:
        """The word that is farthest from the mean of all."""
        if len(words := listed_texts(words)) < 3:
            raise UserError("the odd one out needs three words or more")
        units = self.units[self._known(words)]
        return words[int(np.argmin(units @ units.mean(axis=0)))]

    @cached_property
    def folded(self) -> pl.Series:
        """The words in lower case."""
        return self._spellings.str.to_lowercase()

    @cached_property
    def _spellings(self) -> pl.Series:
        return pl.Series(self.words, dtype=pl.String)

    def _known(self, words: Sequence[str]) -> list[int]:
        rows = self.find(words).tolist()
        if -1 in rows:
            raise UserError(
                f"{words[rows.index(-1)]!r} is not among the {len(self):,} words that have "
                "vectors; try a more common word"
            )
        return rows

    def _nearest(self, target: np.ndarray, besides: list[int], k: int) -> list[Neighbour]:
        require_counts(k=k)
        cosines = self.units @ target
        order = best_places(cosines, k + len(besides)).tolist()
        return [Neighbour(self.words[n], float(cosines[n])) for n in order if n not in besides][:k]

    def _spaceless(self) -> list[str]:
        """GloVe's files have a few words with spaces in them."""
        return [word.replace(" ", "_") for word in self.words]

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self):,} words, {self.matrix.shape[1]} dimensions>"


def _first_rows(words: pl.Series, wanted: pl.Series) -> np.ndarray:
    """A file may list a word twice."""
    rows = words.is_in(wanted.implode()).arg_true()
    rows = rows.filter(words.gather(rows).is_first_distinct())
    return np.append(rows.to_numpy().astype(np.int64), -1)[places_in(words.gather(rows), wanted)]
