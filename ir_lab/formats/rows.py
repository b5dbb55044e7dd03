"""Rows of named strings: what every format is parsed into, and the names that columns go by."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.core.errors import UserError, some_of
from ir_lab.formats.source import CHUNK_BYTES

# As `plain` spells them, the likeliest first.
TOPIC_ID = ("topicid", "queryid", "qid", "questionid", "topicno", "queryno", "topicnumber")
# In PyTerrier's tables "docno" is the id, and "docid" a number of the index's own.
DOC_ID = ("docno", "docid", "documentid", "corpusid", "passageid", "pid", "did")
ANY_ID = ("id", "number", "num", "no", "nr", "identifier")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name, whatever its case and punctuation.

    >>> plain("Query-ID"), plain("_id")
    ('queryid', 'id')
    """
    return re.sub(r"[\W_]", "", name.casefold())


def name_list(names: str | Sequence[str], option: str) -> list[str]:
    """An option's names, given with commas or as a list."""
    given = names.split(",") if isinstance(names, str) else names
    listed = [str(name).strip() for name in given] if isinstance(given, Iterable) else []
    if not listed or not all(map(plain, listed)) or len(set(map(plain, listed))) < len(listed):
        raise UserError(f"{option} needs distinct names with commas between them, not {names!r}")
    return listed


def quoted(text: object) -> str:
    """A value from a file, cut to a length that suits a message."""
    shown = repr(text)
    return shown if len(shown) <= 80 else shown[:77] + "..."


def listed(names: Iterable[str]) -> str:
    """Names from a file, cut to a length that suits a message."""
    return some_of([name[:60] for name in names], 10) or "no keys"


@dataclass(frozen=True, eq=False)
class Rows:
    """String `cells`, null where a row lacks one, and the line of `source` where each row began.

    `unread` names the file's other columns. `are_words` says that the cells are known to be
    neither empty nor to hold white space.
    """

    cells: pl.DataFrame
    source: str
    lines: np.ndarray
    progress: float = 0.0
    unread: tuple[str, ...] = ()
    are_words: bool = False

    def error(self, row: int, cause: str) -> UserError:
        return UserError.at(self.source, int(self.lines[row]), cause)

    def refuse(self, faulty: pl.Series, cause: Callable[[int], str]) -> None:
        """Stop at the first row where `faulty` is true or null."""
        faulty = faulty.fill_null(True)
        if faulty.any():
            row = faulty.arg_true()[0]
            raise self.error(row, cause(row))

    def filter(self, keep: pl.Series) -> "Rows":
        if keep.all():
            return self
        return replace(self, cells=self.cells.filter(keep), lines=self.lines[keep.to_numpy()])

    def column(self, names: Sequence[str]) -> pl.Series | None:
        """Each row's cell under the earliest of `names` that it has. None if no row has one."""
        known = [column for column in self.cells.columns if plain(column) in names]
        if len(known) < 2:
            return self.cells[known[0]] if known else None
        known.sort(key=lambda column: names.index(plain(column)))
        return self.cells.select(pl.coalesce(self.cells[name] for name in known)).to_series()

    @property
    def keys(self) -> list[str]:
        return [*self.cells.columns, *self.unread]

    def ids(self, names: Sequence[str], kind: str) -> pl.Series:
        """The column that goes by `names`, as ids that a TREC file can hold."""
        ids = self.column(names)
        if ids is None:
            raise self.error(0, f"found no {kind} id among {listed(self.keys)}; name it {kind}_id")
        if self.are_words or not (ids.has_nulls() or ids.str.contains(r"^$|\s").any()):
            return ids
        ids = ids.str.strip_chars().fill_null("")
        self.refuse(ids == "", lambda row: f"the {kind} id is missing; give it one")
        self.refuse(
            ids.str.contains(r"\s"),
            lambda row: (
                f"{kind} id {quoted(ids[row])} has white space, which TREC files forbid; "
                "replace it, say with _"
            ),
        )
        return ids

    def __len__(self) -> int:
        return len(self.lines)


class Record(NamedTuple):
    line: int
    cells: Mapping[str, str]
    unread: Sequence[str] = ()


def gather(
    records: Iterable[Record], source: str, position: Callable[[], float] = float
) -> Iterator[Rows]:
    """Group records, some megabytes at a time. `position` gives the share read so far."""
    group: list[Record] = []
    size, done = 0, 0.0
    for record in records:
        group.append(record)
        size += 64 + sum(map(len, record.cells.values()))  # so that empty ones count too
        if size >= CHUNK_BYTES:
            yield rows_of(group, source, position() - done)
            group, size, done = [], 0, position()
    if group:
        yield rows_of(group, source, position() - done)


def rows_of(records: Sequence[Record], source: str, progress: float = 0.0) -> Rows:
    names = dict.fromkeys(name for record in records for name in record.cells)
    try:
        cells = [pl.Series(n, [r.cells.get(n) for r in records], pl.String) for n in names]
    except UnicodeEncodeError:
        line = next(filter(_has_surrogate, records)).line
        raise UserError.at(
            source, line, "half of a surrogate pair is not a character; remove it"
        ) from None
    lines = np.array([record.line for record in records], int)
    unread = tuple(dict.fromkeys(name for record in records for name in record.unread))
    frame = pl.DataFrame(cells) if cells else pl.DataFrame(height=len(lines))
    return Rows(frame, source, lines, progress, unread)


def _has_surrogate(record: Record) -> bool:
    return bool(re.search("[\ud800-\udfff]", "".join([*record.cells, *record.cells.values()])))


def joined(parts: Iterable[Rows], source: str, what: str) -> Rows:
    """All the rows of a file, which must have some."""
    parts = [part for part in parts if len(part)]
    if not parts:
        raise UserError(f"{source} holds no {what}")
    cells = pl.concat([part.cells for part in parts], how="diagonal")
    return Rows(cells, source, np.concatenate([part.lines for part in parts]), 1.0, parts[0].unread)
