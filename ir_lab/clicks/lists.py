"""Lists of numbers in one array, and columns in which many pages share one list."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.ragged import offsets_of, spans


@dataclass(frozen=True, eq=False)
class Lists:
    """List i is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: np.ndarray
    values: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def ranks(self) -> np.ndarray:
        """Each value's place in its list, from 1."""
        return ranks_within(self.sizes)

    def take(self, lists: np.ndarray, *, depth: int | np.ndarray | None = None) -> "Lists":
        """These lists, each cut to `depth` values."""
        starts = self.offsets[lists]
        sizes = self.offsets[lists + 1] - starts
        if depth is not None:
            sizes = np.minimum(sizes, depth)
        return Lists(offsets_of(sizes), self.values[spans(starts, sizes)])

    def at(self, lists: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """The value at each rank of each list; 0 past a list's end."""
        places = self.offsets[lists] + ranks - 1
        return np.where(places < self.offsets[lists + 1], self.values.take(places, mode="clip"), 0)

    def to_series(self) -> pl.Series:
        return nested(self.offsets, pl.Series(self.values))

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True, eq=False)
class SharedLists:
    """A list for each page: page i has list `of_page[i]` of `lists`."""

    lists: Lists
    of_page: np.ndarray

    @classmethod
    def merging(cls, lists: Lists) -> "SharedLists":
        """From a list for each page, keeping one copy of those that are equal."""
        firsts, of_page = distinct(lists.to_series())
        return cls(lists.take(firsts), of_page)

    def take(self, pages: np.ndarray) -> "SharedLists":
        return SharedLists(self.lists, self.of_page[pages])

    def pruned(self) -> "SharedLists":
        """Without the lists that no page has."""
        used = np.bincount(self.of_page, minlength=len(self.lists)) > 0
        return SharedLists(self.lists.take(np.flatnonzero(used)), offsets_of(used)[self.of_page])


def ranks_within(sizes: np.ndarray) -> np.ndarray:
    """
    >>> ranks_within(np.array([2, 0, 3])).tolist()
    [1, 2, 1, 2, 3]
    """
    return spans(np.ones_like(sizes), sizes)


def nested(offsets: np.ndarray, values: pl.Series) -> pl.Series:
    """A polars column of lists."""
    import pyarrow as pa

    # Given a NumPy array, pyarrow would spend half a second importing pandas.
    return pl.Series(
        pa.LargeListArray.from_arrays(pl.Series(offsets).to_arrow(), values.to_arrow())
    )


def distinct(*columns: np.ndarray | pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct combination of values, and each row's place among those.

    >>> [part.tolist() for part in distinct(np.array([7, 5, 7]), np.array([1, 1, 1]))]
    [[0, 1], [0, 1, 0]]
    """
    firsts = _first_by_table(columns)
    if firsts is None:
        keys = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
        first_of_row = keys.with_row_index().select(pl.col("index").first().over(keys.columns))
        firsts = first_of_row.to_series().to_numpy()
    rows = np.flatnonzero(firsts == np.arange(len(firsts), dtype=np.uint32))
    places = np.empty(len(firsts), np.int64)
    places[rows] = np.arange(len(rows))
    return rows, places[firsts]


def _first_by_table(columns: tuple[Any, ...]) -> np.ndarray | None:
    """Each row's first equal, without hashing, if the values are few enough to index a table."""
    if not all(isinstance(c, np.ndarray) and c.dtype.kind in "iu" and len(c) for c in columns):
        return None
    n_rows, shape = len(columns[0]), [int(column.max()) + 1 for column in columns]
    if math.prod(shape) > 2 * n_rows or any(column.min() < 0 for column in columns):
        return None
    keys = columns[0].astype(np.intp, copy=False)
    for column, size in zip(columns[1:], shape[1:], strict=True):
        keys = keys * size + column
    table = np.full(math.prod(shape), n_rows, np.uint32)
    np.minimum.at(table, keys, np.arange(n_rows, dtype=np.uint32))
    return table[keys]


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """`above / below`, and 0 where `below` is 0."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below != 0)
