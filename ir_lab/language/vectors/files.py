"""The files of word2vec, as text or binary, and of GloVe, which lack the first line of sizes."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError, import_extra
from ir_lab.formats.source import (
    Source,
    open_file,
    open_source,
    uncompressed_name,
    unpacking,
    writing,
)

_ROWS_AT_ONCE = 1 << 14


def is_model_file(path: StrPath) -> bool:
    if Path(path).is_fifo():
        return False
    with open_file(path) as file:
        return file.read(2) == b"{\n"


def read_vectors(
    path: StrPath, *, limit: int | None, encoding: str
) -> tuple[list[str], np.ndarray]:
    if _is_binary(path):
        return _read_binary(path, limit, encoding)
    with open_source(path, encoding=encoding) as source:
        return _read_text(source, limit)


def write_vectors(path: StrPath, words: Sequence[str], matrix: np.ndarray) -> None:
    with writing(path) as file:
        file.write(b"%d %d\n" % matrix.shape)
        if _is_binary(path):
            rows = zip(words, matrix.astype("<f4"), strict=True)
            file.writelines(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in rows)
            return
        table = pl.DataFrame(matrix, orient="row").insert_column(0, pl.Series("word", words))
        for part in table.iter_slices(_ROWS_AT_ONCE):
            lines = part.write_csv(include_header=False, separator=" ", quote_style="never")
            file.write(lines.encode())


def _is_binary(path: StrPath) -> bool:
    return uncompressed_name(str(path)).lower().endswith(".bin")


def _read_binary(path: StrPath, limit: int | None, encoding: str) -> tuple[list[str], np.ndarray]:
    keyed = import_extra("gensim.models", extra="language").KeyedVectors
    try:
        with unpacking(str(path)):
            # gensim would fetch a name that looks like a URL; an absolute path never does.
            found = keyed.load_word2vec_format(
                str(Path(path).absolute()),
                binary=True,
                limit=limit,
                encoding=encoding,
                unicode_errors="replace",  # word2vec cuts long words within a character
            )
    except MemoryError:
        raise UserError(f"{path} is damaged, or too large for memory; try --limit") from None
    words = [word for word in found.index_to_key if word is not None]  # None marks a repeat
    if not (words and np.isfinite(found.vectors).all()):
        raise UserError(f"{path} holds no vectors, or values that are not numbers; fetch it again")
    return words, found.vectors[: len(words)]


def _read_text(source: Source, limit: int | None) -> tuple[list[str], np.ndarray]:
    words: list[str] = []
    parts: list[np.ndarray] = []
    promised = dimensions = None
    for chunk in source.chunks():
        lines = chunk.series().str.strip_chars(" \t")
        if lines.str.contains_any(["\t", "  "]).any():
            lines = lines.str.replace_all(r"[ \t]+", " ")
        rows = pl.DataFrame({"line": chunk.line_numbers, "text": lines}).filter(lines != "")
        if dimensions is None and rows.height:
            if sizes := re.fullmatch(r"([0-9]{1,12}) ([1-9][0-9]{0,5})", rows["text"][0]):
                promised, dimensions, rows = int(sizes[1]), int(sizes[2]), rows[1:]
            else:
                dimensions = max(rows["text"][0].count(" "), 1)
        if limit:
            rows = rows.head(limit - len(words))
        if dimensions and rows.height:
            found, values = _parse(source, rows, dimensions)
            words += found
            parts.append(values)
        if len(words) == limit:
            return words, np.concatenate(parts)
    if not words:
        raise UserError(f"{source.name} holds no vectors")
    if promised not in (None, len(words)):
        raise UserError(
            f"{source.name} has {len(words):,} vectors, but its first line says {promised:,}; "
            "fetch it again, or remove that line"
        )
    return words, np.concatenate(parts)


def _parse(source: Source, rows: pl.DataFrame, dimensions: int) -> tuple[list[str], np.ndarray]:
    """The values are counted from the right, since some of GloVe's words hold spaces."""
    cells = rows["text"].str.split(" ")
    sizes = cells.list.len().to_numpy().astype(np.int64) - dimensions
    faulty = sizes < 1
    if not faulty.any():
        numbers = cells.list.tail(dimensions).explode().cast(pl.Float32, strict=False)
        values = numbers.to_numpy().reshape(-1, dimensions)
        words = pl.select(pl.lit(cells).list.head(pl.lit(pl.Series(sizes)))).to_series()
        surplus = words.list.last().cast(pl.Float32, strict=False).is_not_null().to_numpy()
        faulty = ~np.isfinite(values).all(axis=1) | ((sizes > 1) & surplus)
    if faulty.any():
        raise source.error(
            rows["line"][int(faulty.argmax())],
            f"expected a word and {dimensions} numbers, with spaces between them, as word2vec "
            "and GloVe write; the name of a binary file must end in .bin",
        )
    return words.list.join(" ").to_list(), values
