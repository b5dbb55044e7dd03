"""The ids of a whole collection, in the order that breaks ties."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

import numpy as np
import polars as pl

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ids import first_repeat

_AT_ONCE = 1 << 20  # ids past these are held compressed, in about a fifth of the room
_SAMPLED = 1000  # one id in so many helps to choose the ranges
_SORTING_BYTES = 100  # for each id, besides three copies of its text


class IdCollector:
    """Gathers ids as batches pass, and remembers where each came from."""

    def __init__(self, existing: pl.Series | None = None) -> None:
        self._batches: list[tuple[str | None, pl.DataFrame | bytes]] = []
        self._sample: list[str] = []
        self.count = self._n_bytes = 0
        if existing is not None:
            self._keep(None, existing.to_frame("doc_id"))

    def add(self, batch: DocumentBatch) -> None:
        self._keep(batch.source, pl.DataFrame({"doc_id": batch.ids, "line": batch.lines}))

    def extend(self, later: "IdCollector") -> None:
        for source, table in later._tables():
            self._keep(source, table)

    def sorted(self) -> tuple[pl.Series, np.ndarray]:
        """The ids in byte order, and each document's place among them, in order of arrival.

        A kernel can then break ties by comparing places. A repeated id is refused.
        """
        places = np.empty(self.count, np.uint32)
        return next(self.sorted_parts(places, memory=inf), pl.Series(dtype=pl.String)), places

    def sorted_parts(self, places: np.ndarray, *, memory: float) -> Iterator[pl.Series]:
        """The same, a range of ids at a time, each sorted in `memory` bytes. Fills `places`."""
        n_parts, done = 1 + int((_SORTING_BYTES * self.count + 3 * self._n_bytes) / memory), 0
        for rows, ids in self._ranges(n_parts):
            if repeat := first_repeat(ids.to_frame()):
                first, second = (self._origin(rows[row]) for row in repeat)
                raise UserError(
                    f"{second}: document id {ids[repeat[0]]!r} is already used ({first}); "
                    "give each document its own id"
                )
            order = ids.arg_sort()
            places[rows.gather(order).to_numpy()] = np.arange(done, done + len(ids))
            done += len(ids)
            yield ids.gather(order)

    def _keep(self, source: str | None, table: pl.DataFrame) -> None:
        self._sample.extend(table["doc_id"].gather_every(_SAMPLED, -self.count % _SAMPLED))
        self.count += len(table)
        self._n_bytes += int(table["doc_id"].estimated_size())
        is_plain = source is None or self.count <= _AT_ONCE
        self._batches.append((source, table if is_plain else _compressed(table)))

    def _tables(self) -> Iterator[tuple[str | None, pl.DataFrame]]:
        for source, table in self._batches:
            yield source, pl.read_ipc(table) if isinstance(table, bytes) else table

    def _numbered(self, size: int) -> Iterator[pl.DataFrame]:
        """Each id's place in the order of arrival, and the id, in tables of about `size` rows."""
        group, first, end = [], 0, 0
        for _, table in self._tables():
            for ids in table.select("doc_id").iter_slices(max(size, 1)):
                group.append(ids)
                if (end := end + len(ids)) - first >= size or end == self.count:
                    yield pl.concat(group, rechunk=True).with_row_index(offset=first)
                    group, first = [], end

    def _ranges(self, n: int) -> Iterator[pl.DataFrame]:
        """Those tables dealt out to `n` ascending ranges of ids."""
        if n == 1:
            yield from self._numbered(self.count)
            return
        sample = pl.Series(self._sample).sort()
        dividers = sample.gather(np.arange(1, n) * len(sample) // n)
        ranges = defaultdict(list)
        for table in self._numbered(_AT_ONCE):
            for (number,), part in table.group_by(
                dividers.search_sorted(table["doc_id"]).alias("range")
            ):
                ranges[number].append(_compressed(part))
        for number in sorted(ranges):
            yield pl.concat(map(pl.read_ipc, ranges.pop(number)), rechunk=True)

    def _origin(self, row: int) -> str:
        for source, table in self._tables():
            if row < len(table):
                return "in the index" if source is None else f"{source}, line {table[row, 'line']}"
            row -= len(table)
        raise IndexError(row)


def _compressed(table: pl.DataFrame) -> bytes:
    return table.write_ipc(
        None, compression="zstd", compat_level=pl.CompatLevel.oldest()
    ).getvalue()


def places_of(wanted: pl.Series, sorted_ids: pl.Series, *, index: StrPath) -> np.ndarray:
    """Where each of `wanted` is among `sorted_ids`. An id that `index` lacks is an error."""
    places = sorted_ids.search_sorted(wanted).clip(upper_bound=len(sorted_ids) - 1)
    lacking = wanted.filter(sorted_ids.gather(places).ne_missing(wanted))
    if len(lacking):
        raise UserError(
            f"{index} has no document {lacking[0]!r} (its ids look like {sorted_ids[0]!r}); "
            "use the index of the same collection"
        )
    return places.to_numpy()
