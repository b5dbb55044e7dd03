"""The files of word2vec, as text or binary, and of GloVe, which lack the first line of sizes."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.progress import progress
from ir_lab.formats.output import writing
from ir_lab.formats.source import (
    CHUNK_BYTES,
    Source,
    open_file,
    open_source,
    uncompressed_name,
    unpacked,
    unpacking,
)

_ROWS_AT_ONCE = 1 << 14
_SIZES = r"([0-9]{1,12}) ([1-9][0-9]{0,5})"
_LONGEST_WORD = 10_000


def is_model_file(path: StrPath) -> bool:
    if Path(path).is_fifo():
        return False
    with open_file(path) as file:
        return file.read(2) == b"{\n"


def read_vectors(
    path: StrPath, *, max_words: int | None, encoding: str
) -> tuple[list[str], np.ndarray]:
    with progress(f"Reading {path}"):
        if _is_binary(path):
            return _read_binary(path, max_words, encoding)
        with open_source(path, encoding=encoding) as source:
            return _read_text(source, max_words)


def write_vectors(path: StrPath, words: Sequence[str], matrix: np.ndarray) -> None:
    with writing(path) as file, progress(f"Writing {path}"):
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


def _read_binary(
    path: StrPath, max_words: int | None, encoding: str
) -> tuple[list[str], np.ndarray]:
    """Each word is followed by a space, its float32 values, and perhaps a line feed."""
    words: list[bytes] = []
    values = bytearray()
    with open_file(path) as raw, unpacking(str(path)), unpacked(raw, str(path)) as file:
        if not (sizes := re.fullmatch(_SIZES, file.readline(100).decode("latin-1").strip())):
            raise UserError(f"{path} is damaged, or not word2vec's: it begins with no sizes")
        wanted, n_bytes = min(int(sizes[1]), max_words or int(sizes[1])), 4 * int(sizes[2])
        record = re.compile(rb"\n*+([^ ]{0,%d}) (.{%d})" % (_LONGEST_WORD, n_bytes), re.DOTALL)
        data, at = b"", 0
        while len(words) < wanted:
            if found := record.match(data, at):
                words.append(found[1])
                values += found[2]
                at = found.end()
            elif len(data) - at < 2 * _LONGEST_WORD + n_bytes and (more := file.read(CHUNK_BYTES)):
                data, at = data[at:] + more, 0
            else:
                raise UserError(f"{path} is damaged or cut short; fetch it again")
        has_more = wanted == int(sizes[1]) and (data[at:] + file.read(CHUNK_BYTES)).strip()
    # Digits, taken for the bytes of floats, are finite numbers too.
    if re.fullmatch(rb"[-+.0-9eE ]+", values[:n_bytes]):
        raise UserError(f"{path} is text, but a name that ends in .bin means binary; rename it")
    if has_more:
        raise UserError(
            f"{path} holds more than the {wanted:,} vectors that its first line says; "
            "fetch it again"
        )
    matrix = np.frombuffer(values, "<f4").reshape(-1, n_bytes // 4)
    if not (words and np.isfinite(matrix).all()):
        raise UserError(f"{path} holds no vectors, or values that are not numbers; fetch it again")
    return _decoded(words, path, encoding), matrix


def _decoded(words: list[bytes], path: StrPath, encoding: str) -> list[str]:
    """word2vec cuts long words within a character, so a word may end in a part of one."""
    try:
        texts = [word.decode(encoding, "replace") for word in words]
        for word, text in zip(words, texts, strict=True):
            if "\ufffd" in text:
                codecs.getincrementaldecoder(encoding)().decode(word, final=False)
    except LookupError:
        raise UserError(f"unknown encoding {encoding!r}; give one such as cp1252") from None
    except UnicodeDecodeError:
        raise UserError(
            f"{path}: the word {word!r:.60} is not valid {encoding}; "
            "give the file's encoding, such as --encoding latin-1"
        ) from None
    return texts


def _read_text(source: Source, max_words: int | None) -> tuple[list[str], np.ndarray]:
    words: list[str] = []
    parts: list[np.ndarray] = []
    promised = dimensions = None
    for chunk in source.chunks():
        lines = chunk.series().str.strip_chars(" \t")
        if lines.str.contains_any(["\t", "  "]).any():
            lines = lines.str.replace_all(r"[ \t]+", " ")
        rows = pl.DataFrame({"line": chunk.line_numbers, "text": lines}).filter(lines != "")
        if dimensions is None and rows.height:
            if sizes := re.fullmatch(_SIZES, rows["text"][0]):
                promised, dimensions, rows = int(sizes[1]), int(sizes[2]), rows[1:]
            else:
                dimensions = max(rows["text"][0].count(" "), 1)
        if max_words:
            rows = rows.head(max_words - len(words))
        if dimensions and rows.height:
            found, values = _parse(source, rows, dimensions)
            words += found
            parts.append(values)
        if len(words) == max_words:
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
    """All at once, or else line by line, for the sake of odd words and of naming the fault."""
    schema = {"word": pl.String} | dict.fromkeys(map(str, range(dimensions)), pl.Float32)
    with suppress(pl.exceptions.PolarsError):
        data = rows["text"].str.join("\n").cast(pl.Binary).item()
        table = pl.read_csv(data, has_header=False, separator=" ", quote_char=None, schema=schema)
        values = table.drop("word").to_numpy(order="c")
        if len(values) == len(rows) and np.isfinite(values).all():
            return table["word"].to_list(), values
    parsed = [_parse_line(source, line, text, dimensions) for line, text in rows.rows()]
    return [word for word, _ in parsed], np.stack([values for _, values in parsed])


def _parse_line(source: Source, line: int, text: str, dimensions: int) -> tuple[str, np.ndarray]:
    """The values are counted from the right, since some of GloVe's words hold spaces."""
    word, *cells = text.rsplit(" ", dimensions)
    with suppress(ValueError):
        values = np.array(cells, np.float32)
        has_surplus = re.search(r" [-+]?[0-9.]*[0-9]([eE][-+]?[0-9]+)?$", word)
        if len(cells) == dimensions and np.isfinite(values).all() and not has_surplus:
            return word, values
    raise source.error(
        line,
        f"expected a word and {dimensions} numbers, with spaces between them, as word2vec "
        "and GloVe write; the name of a binary file must end in .bin",
    )
