"""The ids of a whole collection, in the order that breaks ties."""

import numpy as np
import polars as pl

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ids import first_repeat


class IdCollector:
    """Gathers ids as batches pass, and remembers where each came from."""

    def __init__(self, existing: pl.Series | None = None) -> None:
        self._existing = pl.Series(dtype=pl.String) if existing is None else existing
        self._batches: list[tuple[pl.Series, str, np.ndarray]] = []

    def add(self, batch: DocumentBatch) -> None:
        self._batches.append((batch.ids, batch.source, batch.lines))

    def extend(self, later: "IdCollector") -> None:
        self._batches += later._batches

    def sorted(self) -> tuple[pl.Series, np.ndarray]:
        """The ids in byte order, and each document's place among them, in order of arrival.

        A kernel can then break ties by comparing places. A repeated id is refused.
        """
        parts = [self._existing, *(ids for ids, _, _ in self._batches)]
        ids = pl.concat([part.alias("doc_id") for part in parts], rechunk=True)
        if repeat := first_repeat(ids.to_frame()):
            first, second = map(self._origin, repeat)
            raise UserError(
                f"{second}: document id {ids[repeat[0]]!r} is already used ({first}); "
                "give each document its own id"
            )
        order = ids.arg_sort()
        places = np.empty(len(ids), np.uint32)
        places[order.to_numpy()] = np.arange(len(ids), dtype=np.uint32)
        return ids.gather(order), places

    def _origin(self, row: int) -> str:
        row -= len(self._existing)
        for _, source, lines in self._batches:
            if 0 <= row < len(lines):
                return f"{source}, line {lines[row]}"
            row -= len(lines)
        return "in the index"


def places_of(wanted: pl.Series, sorted_ids: pl.Series, *, index: StrPath) -> np.ndarray:
    """Where each of `wanted` is among `sorted_ids`. An id that `index` lacks is an error."""
    places = sorted_ids.search_sorted(wanted).clip(upper_bound=len(sorted_ids) - 1)
    lacking = wanted.filter(sorted_ids.gather(places) != wanted)
    if len(lacking):
        raise UserError(
            f"{index} has no document {lacking[0]!r} (its ids look like {sorted_ids[0]!r}); "
            "use the index of the same collection"
        )
    return places.to_numpy()
