"""Runs: TREC's six columns, MS MARCO's three, a table with a header, or JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.executor import ordered_map, thread_count
from ir_lab.core.ids import first_repeat
from ir_lab.core.ragged import owners, pieces, spans
from ir_lab.core.run import Run
from ir_lab.formats.archive import open_part
from ir_lab.formats.jsonl import holds_json, json_rows
from ir_lab.formats.nested import is_nested, nested_rows
from ir_lab.formats.output import writing
from ir_lab.formats.pairs import DOC, TOPIC, numbers, refuse_comment_ids, trec_lines, twice
from ir_lab.formats.parquet import is_parquet, parquet_rows
from ir_lab.formats.rows import Rows, plain, quoted
from ir_lab.formats.source import Source
from ir_lab.formats.table import Table

_SCORE = ("score", "sim", "similarity", "rsv")
_RANK = ("rank", "position")
_TAG = ("tag", "runid", "run", "runname", "runtag", "system")
_NAMES = {*TOPIC, *DOC, *_SCORE, *_RANK, *_TAG, "q0", "iteration", "iter"}
_TREC = ["topic", "Q0", "document", "rank", "score", "tag"]
_EXPECTED = "topic Q0 document rank score tag, with no spaces in ids"
_ROWS_AT_ONCE = 250_000


class _Part(NamedTuple):
    """Consecutive rows of a file. `topics` has a `value` and a `len` for each stretch of them."""

    topics: pl.DataFrame
    doc_ids: pl.Series
    scores: np.ndarray
    lines: Sequence[int] | np.ndarray


def read_run(path: StrPath, *, encoding: str = "utf-8") -> Run:
    """Scores decide the order. A file that has only ranks gets their negatives as scores."""
    with open_part(path, None, encoding=encoding) as source:
        chunks = _checked_rows(source)
        first = next(chunks)
        tags, by_rank = first.column(_TAG), "score" not in first.keys
        parts = [_part(rows) for rows in chain([first], chunks)]
    stretches = pl.concat(part.topics for part in parts)
    topic_ids = stretches["value"].unique(maintain_order=True)
    places = stretches["value"].cast(pl.Enum(topic_ids)).to_physical().cast(pl.Int32)
    topics = np.repeat(places.to_numpy(), stretches["len"].to_numpy())
    doc_ids = pl.concat((part.doc_ids for part in parts), rechunk=True).alias("doc_id")
    scores = np.concatenate([part.scores for part in parts])
    lines = [part.lines for part in parts]
    del parts

    def lines_of(rows: tuple[int, int]) -> tuple[int, int]:
        return tuple(np.concatenate(lines)[list(rows)].tolist())

    if repeat := _repeat_within_topic(topics, doc_ids):
        pair = topic_ids[int(topics[repeat[0]])], doc_ids[repeat[0]]
        raise twice(source.name, lines_of(repeat), *pair, "keep one")
    if by_rank and (repeat := _repeat_within_topic(topics, pl.Series(scores))):
        earlier, line = lines_of(repeat)
        raise source.error(line, _not_ranks(f"line {earlier} has the same rank"))
    if by_rank and scores.max() < -1:
        raise source.error(int(lines[0][0]), _not_ranks("no result has rank 0 or 1"))
    docs = np.arange(len(scores), dtype=np.uint32)
    tag = tags[0] if tags is not None and tags[0] else Run.tag
    return Run.ranked(topic_ids.to_list(), topics, docs, scores, doc_ids, tag=tag)


def read_run_rows(path: StrPath, *, encoding: str = "utf-8") -> pl.DataFrame:
    """A run file as written: `topic_id`, `doc_id`, `rank`, `score` and `line`, in its own order.

    Where the file has no ranks or no scores, they are null.
    """
    with open_part(path, None, encoding=encoding) as source:
        frames = [
            rows.cells.select(
                topic_id=rows.ids(TOPIC, "topic"),
                doc_id=rows.ids(DOC, "document"),
                **{n: n if n in rows.keys else pl.lit(None, pl.Float64) for n in ("rank", "score")},
                line=pl.Series(rows.lines),
            )
            for rows in _checked_rows(source)
        ]
    return pl.concat(frames)


def write_run(run: Run | Iterable[Run], path: StrPath) -> None:
    """Write a TREC run, or one that comes in parts with different topics.

    Each score is the shortest text that reads back as the same number of its type.
    """

    def slices() -> Iterator[tuple[Run, slice]]:
        for part in [run] if isinstance(run, Run) else run:
            refuse_comment_ids(part.topic_ids)
            yield from ((part, topics) for topics in pieces(part.offsets, _ROWS_AT_ONCE))

    with writing(path) as file:
        for text in ordered_map(
            lambda item: _text(*item), slices(), threads=min(2, thread_count(None))
        ):
            file.write(text)


def _text(run: Run, topics: slice) -> memoryview:
    offsets = run.offsets[topics.start : topics.stop + 1]
    depths, rows = np.diff(offsets), slice(offsets[0], offsets[-1])
    starts = pl.Series([f"{topic_id} Q0" for topic_id in run.topic_ids[topics]])
    columns = {
        "start": starts.gather(owners(offsets, np.uint32)),
        "doc": run.doc_ids.gather(run.docs[rows]),
        "rank": spans(np.ones_like(depths), depths),
        "score": run.scores[rows],
    }
    return trec_lines(pl.DataFrame(columns), " " + ("".join(run.tag.split()) or Run.tag))


def _checked_rows(source: Source) -> Iterator[Rows]:
    """Rows in which "score" and "rank", whichever the file has, are numbers."""
    found, decimal_comma = False, False
    if is_parquet(source):
        parts = parquet_rows(source, _NAMES)
    elif is_nested(source):
        parts = nested_rows(source, "score")
    elif holds_json(source):
        parts = json_rows(source, _NAMES)
    else:
        table = Table(source, _NAMES, words=True, ragged=True, expected=_EXPECTED)
        parts, decimal_comma = _table_rows(table), table.separator == ";"
    for rows in filter(len, parts):
        found = True
        values = {}
        if rows.column(_RANK) is not None:
            values["rank"] = numbers(rows, _RANK)
        if rows.column(_SCORE) is not None or not values:
            values["score"] = numbers(rows, _SCORE, decimal_comma=decimal_comma)
            if "rank" in values:
                _refuse_swapped(rows, **values)
        else:
            _refuse_odd_ranks(rows, values["rank"])
        yield replace(rows, cells=rows.cells.with_columns(**values))
    if not found:
        raise UserError(f"{source.name} holds no results")


def _table_rows(table: Table) -> Iterator[Rows]:
    if not table.has_header:
        table.columns = _columns(table)
    numeric = {name: pl.Float64 for name in table.columns if plain(name) in (*_SCORE, *_RANK)}
    for rows in table.rows(numeric):
        if "rest" in rows.keys:
            _refuse_extra_fields(rows, len(table.columns))
        yield rows


def _columns(table: Table) -> list[str]:
    width = len(table.columns)
    if width == 3:
        return ["topic", "document", "rank"]
    if width >= 6 or not table.source.head.strip():
        return _TREC
    if width == 5 and "Q0" in table.source.head.upper():
        return _TREC[:5]
    hint = " (are these qrels?)" if width == 4 else ""
    raise table.source.error(
        table.first_line,
        f"found {width} fields{hint}; expected topic Q0 document rank score tag, "
        "or a header such as: topic_id doc_id score",
    )


def _refuse_extra_fields(rows: Rows, width: int) -> None:
    """trec_eval allows remarks after the tag. A space in an id moves a number into its place."""
    rest = rows.cells["rest"]
    if not (extra := rest != "").any():
        return
    if rows.cells.columns[:6] == _TREC:
        numeric = rows.cells.select(pl.col("rank", "tag").cast(pl.Float64, strict=False))
        extra &= numeric["rank"].is_null() | numeric["tag"].is_not_null()
    rows.refuse(
        extra, lambda row: f"found {width + len(rest[row].split())} fields; expected {_EXPECTED}"
    )


def _refuse_swapped(rows: Rows, rank: pl.Series, score: pl.Series) -> None:
    """Ranks read as scores would reverse each topic's order."""
    if (fractions := rank != rank.floor()).any() and (score == score.floor()).all():
        rows.refuse(
            fractions,
            lambda row: (
                f"the rank is {rank[row]:g} and the score {score[row]:g}; swap the two columns, "
                "or name them in a header"
            ),
        )


def _refuse_odd_ranks(rows: Rows, ranks: pl.Series) -> None:
    rows.refuse(
        (ranks != ranks.floor()) | (ranks < 0),
        lambda row: _not_ranks(f"{quoted(ranks[row])} is not a rank"),
    )


def _not_ranks(cause: str) -> str:
    return f"{cause}; if this column holds scores, add the header: topic_id doc_id score"


def _repeat_within_topic(topics: np.ndarray, values: pl.Series) -> tuple[int, int] | None:
    """Where topics come one after another, a few at a time are checked, which fit in the cache."""
    in_order = (topics[1:] >= topics[:-1]).all()
    starts = np.unique(np.searchsorted(topics, topics[::_ROWS_AT_ONCE])) if in_order else [0]
    for start, stop in pairwise([*map(int, starts), len(topics)]):
        keys = pl.DataFrame({"topic": topics[start:stop], "value": values[start:stop]})
        if repeat := first_repeat(keys):
            return start + repeat[0], start + repeat[1]
    return None


def _part(rows: Rows) -> _Part:
    scores = rows.cells["score"] if "score" in rows.keys else 0 - rows.cells["rank"]
    first, last = rows.lines[[0, -1]].tolist()
    is_range = last - first + 1 == len(rows) and (rows.lines[1:] != rows.lines[:-1]).all()
    return _Part(
        rows.ids(TOPIC, "topic").rle().struct.unnest(),
        rows.ids(DOC, "document"),
        scores.to_numpy(),
        range(first, last + 1) if is_range else rows.lines,  # a range takes no room
    )
