"""Vectors and ids that users bring, checked where they enter."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.catalog import IdCollector
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ids import as_ids
from ir_lab.core.nearest import unit_length
from ir_lab.core.progress import progress
from ir_lab.core.topics import Topics
from ir_lab.dense.encoder import Encoded
from ir_lab.formats.source import open_source

_VALUES_AT_A_TIME = 1 << 22
# Inner products of such values stay far within float32's range.
_LARGEST_VALUE = 1e15


def as_matrix(vectors: Any) -> np.ndarray:
    """An array with a row for each vector, or a .npy file of one, which is memory-mapped."""
    name = "the vectors"
    if isinstance(vectors, str | PathLike):
        name = str(vectors)
        try:
            vectors = np.lib.format.open_memmap(vectors, mode="r")
        except ValueError as error:
            raise UserError(f"{name} is not an array saved by numpy.save: {error}") from None
    try:
        matrix = np.asarray(vectors)
    except ValueError:
        raise UserError("the vectors must all have the same length") from None
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiu":
        raise UserError(
            f"{name}: expected a row of numbers for each vector, but found {matrix.dtype} "
            f"in the shape {matrix.shape}"
        )
    return matrix


def by_topic(path: StrPath, topics: Topics) -> dict[str, np.ndarray]:
    """From a .npy file with a row for each topic, in order."""
    matrix = as_matrix(path)
    if len(matrix) != len(topics):
        raise UserError(
            f"{path} has {len(matrix):,} rows for {len(topics):,} topics; "
            "give one for each topic, in the order of the topics' file"
        )
    return dict(zip(topics.ids, matrix, strict=True))


def checked(rows: np.ndarray, similarity: str, *, first_row: int = 0) -> np.ndarray:
    """As float32, and of unit length for cosine."""
    with np.errstate(over="ignore"):
        rows = np.asarray(rows, np.float32)
    unfit = np.flatnonzero(~(np.abs(rows) <= _LARGEST_VALUE).all(axis=1))
    if len(unfit):
        raise UserError(
            f"row {first_row + unfit[0]} of the vectors, counting from 0, has a value that is not "
            f"a number or exceeds {_LARGEST_VALUE:g}; compute it again"
        )
    return unit_length(rows) if similarity == "cosine" else rows


def in_chunks(matrix: np.ndarray, similarity: str) -> Iterator[Encoded]:
    step = max(1, _VALUES_AT_A_TIME // matrix.shape[1])
    with progress("Copying", len(matrix)) as advance:
        for start in range(0, len(matrix), step):
            rows = checked(matrix[start : start + step], similarity, first_row=start)
            yield Encoded(rows, np.ones(len(rows), np.int64), None)
            advance(len(rows))


def sorted_ids(doc_ids: Any, encoding: str) -> tuple[pl.Series, np.ndarray]:
    """What `IdCollector.sorted` gives, for a list of ids or a file with one to a line."""
    if isinstance(doc_ids, str | PathLike):
        name, (ids, lines) = str(doc_ids), _read_ids(doc_ids, encoding)
    else:
        ids = as_ids(pl.Series(values=doc_ids, strict=False), kind="document")
        name, lines = "doc_ids", np.arange(1, len(ids) + 1)
    collector = IdCollector()
    collector.add(DocumentBatch(ids, pl.DataFrame(), name, lines))
    return collector.sorted()


def _read_ids(path: Any, encoding: str) -> tuple[pl.Series, np.ndarray]:
    with open_source(path, encoding=encoding) as source:
        parts = [chunk.series() for chunk in source.chunks()]
    ids = pl.concat(parts or [pl.Series(dtype=pl.String)]).str.strip_chars()
    unfit = ids.str.contains(r'\s|^".*"$').arg_true()
    if len(unfit):
        cause = f"found {ids[unfit[0]][:80]!r}; expected one id, without quotes or white space"
        raise source.error(unfit[0] + 1, cause)
    filled = (ids != "").arg_true()
    return ids.gather(filled), filled.to_numpy() + 1
