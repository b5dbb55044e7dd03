"""One topic's results, for people to read."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from ir_lab.core.tables import Cell, Table

_TEXT_WIDTH = 100


class Hit(NamedTuple):
    doc_id: str
    score: float
    rank: int


class HasTexts(Protocol):
    def texts(self, doc_ids: Iterable[str]) -> list[str]: ...


class Hits(list[Hit]):
    """A list that a notebook shows as a table."""

    def table(
        self, index: HasTexts | None = None, *, grades: Mapping[str, int] | None = None
    ) -> Table:
        """With the start of each document's text in `index`, and the topic's `grades` by id.

        >>> Hits([Hit("a", 2.5, 1), Hit("b", 1.0, 2)]).table(grades={"b": 2})
        rank  document   score  grade
        ----  --------  ------  -----
           1  a         2.5000
           2  b         1.0000      2
        """
        doc_ids = [hit.doc_id for hit in self]
        columns: dict[str, list[Cell]] = {
            "rank": [hit.rank for hit in self],
            "document": [*doc_ids],
            "score": [hit.score for hit in self],
        }
        if grades is not None:
            columns["grade"] = [grades.get(doc_id) for doc_id in doc_ids]
        if index is not None:
            columns["text"] = [_start_of(text) for text in index.texts(doc_ids)]
        return Table(list(columns), list(zip(*columns.values(), strict=True)))

    def __getitem__(self, at):  # type: ignore[no-untyped-def]
        taken = super().__getitem__(at)
        return Hits(taken) if isinstance(at, slice) else taken

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def _start_of(text: str) -> str:
    words = " ".join(text[: 10 * _TEXT_WIDTH].split())
    return words if len(words) <= _TEXT_WIDTH else f"{textwrap.wrap(words, _TEXT_WIDTH)[0]} …"
