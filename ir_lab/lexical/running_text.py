"""Text for language models and word vectors, from files or from an index."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_kind
from ir_lab.core.artifact import MANIFEST
from ir_lab.core.errors import StrPath, UserError
from ir_lab.index.index import Index
from ir_lab.language.corpus import Text


def read_text(
    sources: Index | StrPath | Sequence[StrPath],
    *,
    tokens: str | None = None,
    language: str | None = None,
    fields: str | None = None,
    id_field: str | None = None,
    encoding: str = "utf-8",
) -> Text:
    """Plain text with a sentence on each line, collections, or an index or its folder.

    `tokens` is "spaces" (as written), "words" (in lower case) or "terms" (as an index has them).
    """
    if isinstance(sources, Index):
        return _stored_text(sources, fields).cut_as(tokens, language)
    require_kind(str, os.PathLike, Iterable, sources=sources)
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not any((Path(path) / MANIFEST).is_file() for path in paths):
        text = Text.from_files(paths, fields=fields, id_field=id_field, encoding=encoding)
        return text.cut_as(tokens, language)
    if len(paths) > 1:
        raise UserError("give one index by itself, or only files")
    return read_text(Index.open(paths[0]), tokens=tokens, language=language, fields=fields)


def require_words(index: Index) -> None:
    """Refuse anything but an index that counts the words of texts."""
    if not isinstance(index, Index):
        raise UserError(f"expected a lexical index, not {index!r}")
    if index.has_impacts:
        raise UserError(f"{index.path} holds imported vectors, not text; give an index of text")


def _stored_text(index: Index, fields: str | None) -> Text:
    require_words(index)
    index.require_text(needed_by="running text")
    index.require_analyzer(needed_by="running text")
    names = index.fields
    if fields:
        names = [names[index.field_number(name.strip())] for name in fields.split(",")]

    def batches() -> Iterator[pl.Series]:
        for segment in index.segments:
            for _, table in segment.stored.tables():
                blank = pl.repeat("", table.height, eager=True)
                texts = pl.concat([table.get_column(name, default=blank) for name in names])
                yield texts.gather(np.arange(len(texts)).reshape(len(names), -1).T.ravel())

    return Text(str(index.path), batches, index.analyzer, "words")
