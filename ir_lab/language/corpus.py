"""Running text, which language models and word vectors learn from."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.progress import progress
from ir_lab.formats.archive import is_container, open_part
from ir_lab.formats.collection import Kind, kind_of
from ir_lab.formats.documents import read_documents
from ir_lab.formats.irds import is_irds
from ir_lab.language.tokenizer import Tokenizer


class Corpus(NamedTuple):
    """Sentence i is `ids[offsets[i]:offsets[i + 1]]`, and is never empty.

    `ids` point into `words`, which go by falling count, then by spelling.
    """

    words: pl.Series
    counts: np.ndarray
    ids: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True, repr=False)
class Text:
    """Sentences that are read when they are needed.

    `tokens` is how a new model should cut them, if the source or the user has a say in that.
    """

    name: str
    batches: Callable[[], Iterable[Sequence[str] | pl.Series]]
    analyzer: Analyzer
    tokens: str | None = None

    @classmethod
    def of(cls, source: "TextSource") -> "Text":
        """From a path, or from the sentences themselves."""
        if isinstance(source, Text):
            return source
        if isinstance(source, str | os.PathLike):
            return cls.from_files([source])
        sentences = list(source) if isinstance(source, Iterable) else [source]
        if not all(isinstance(sentence, str) for sentence in sentences):
            raise UserError("give each sentence as one string; for an index, use read_text(index)")
        return cls("the text given", lambda: [sentences], Analyzer())

    @classmethod
    def from_files(
        cls,
        paths: Sequence[StrPath],
        *,
        fields: str | None = None,
        id_field: str | None = None,
        encoding: str = "utf-8",
    ) -> "Text":
        """Each line of plain text is a sentence, and so is each field of a document."""
        if not paths:
            raise UserError("there is no text to read; give a file, a collection or an index")
        plain = [_is_plain(path, encoding) for path in paths]
        if fields and all(plain):
            raise UserError(f"{paths[0]} is plain text, which has no fields; leave out --fields")

        def batches() -> Iterator[Sequence[str] | pl.Series]:
            for path, is_plain in zip(paths, plain, strict=True):
                if is_plain:
                    with open_part(path, None, encoding=encoding) as source:
                        yield from (chunk.series() for chunk in source.chunks())
                else:
                    for batch in read_documents(
                        path, fields=fields, id_field=id_field, encoding=encoding
                    ):
                        yield list(chain.from_iterable(batch.fields.iter_rows()))

        name = str(paths[0]) + (" and the rest" if len(paths) > 1 else "")
        return cls(name, batches, Analyzer(), None if all(plain) else "words")

    def cut_as(self, tokens: str | None, language: str | None = None) -> "Text":
        analyzer = Analyzer(language) if language else self.analyzer
        tokens = tokens or self.tokens or ("words" if language else None)
        return replace(self, analyzer=analyzer, tokens=tokens)

    def tokenizer(self, default: str) -> Tokenizer:
        return Tokenizer.named(self.tokens or default, self.analyzer)

    def sentences(self, tokenizer: Tokenizer) -> Corpus:
        """Stop words are left out, and the marks that other tools want around a sentence.

        >>> found = Text.of(["<s> b a </s>", "", "b"]).sentences(Tokenizer())
        >>> found.words.to_list(), found.ids.tolist(), found.offsets.tolist()
        (['b', 'a'], [0, 1, 0], [0, 2, 3])
        """
        with progress("Reading"):
            words, ids, offsets = tokenizer.numbered(self.batches())
        if words.is_empty():
            raise UserError(f"{self.name} holds no words; give text with a sentence on each line")
        counts = np.bincount(ids)
        order = np.argsort(-counts, kind="stable")
        ranks = np.argsort(order).astype(np.int32)
        return Corpus(words.gather(order), counts[order], ranks[ids], np.unique(offsets))

    def __repr__(self) -> str:
        return f"<Text: {self.name}>"


TextSource = Text | StrPath | Iterable[str]


def _is_plain(path: StrPath, encoding: str) -> bool:
    if is_irds(path) or is_container(path):
        return False
    if Path(path).is_fifo():
        return True  # a pipe can be read only once
    with open_part(path, None, encoding=encoding) as source:
        return kind_of(source) is Kind.TEXT
