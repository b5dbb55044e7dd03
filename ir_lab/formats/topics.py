"""Topics, in any format."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.ids import first_repeat
from ir_lab.core.topics import Topics
from ir_lab.formats import smart
from ir_lab.formats.archive import TOPICS, is_container, open_part
from ir_lab.formats.irds import irds_rows, is_irds
from ir_lab.formats.jsonl import is_json, json_rows
from ir_lab.formats.output import writing
from ir_lab.formats.parquet import is_parquet, parquet_rows
from ir_lab.formats.quotes import protected
from ir_lab.formats.rows import (
    ANY_ID,
    TOPIC_ID,
    Record,
    Rows,
    gather,
    joined,
    listed,
    name_list,
    plain,
    quoted,
)
from ir_lab.formats.sgml import first_element, sgml_topics
from ir_lab.formats.source import Source, open_source
from ir_lab.formats.squad import is_squad, squad_questions
from ir_lab.formats.table import Table
from ir_lab.formats.weights import (
    has_weights,
    refuse_unread_weights,
    weighted_rows,
    weighted_topics,
)

MAX_QUERY_WORDS = 100_000
MAX_QUERY_CHARACTERS = 1_000_000

_ID = (*TOPIC_ID, *ANY_ID, "topic")
_QUERY = ("text", "query", "querytext", "title", "topictitle", "question", "contents", "topic")
_FIELDS = {
    "query": ("query", *_QUERY),
    "title": ("title", "query", *_QUERY),
    "description": ("description", "desc"),
    "desc": ("description", "desc"),
    "question": ("question", "description"),  # TREC-COVID's is read as the description
    "narrative": ("narrative", "narr"),
    "narr": ("narrative", "narr"),
}


def read_topics(
    source: StrPath,
    *,
    field: str | Sequence[str] | None = None,
    numbering: str | None = None,
    encoding: str = "utf-8",
) -> Topics:
    """Read a file, the topics of a folder or an archive, or `irds:NAME`.

    `field` is title (the default), description, narrative or a column's name; several are joined.
    `numbering` is "file", which keeps the ids, or "position", which numbers the topics from 1.
    """
    if numbering not in (None, "file", "position"):
        raise UserError.unknown("--topic-numbering", numbering, ["file", "position"])
    fields: dict[str, tuple[str, ...]] = {"query": _QUERY}
    if field is not None:
        listed_names = name_list(field, "--topic-field")
        fields = {name: _FIELDS.get(plain(name), (plain(name), name)) for name in listed_names}
    names = {*_ID, *chain(*fields.values(), *_FIELDS.values())}
    is_smart, objects = False, None
    if is_irds(source):
        rows = joined(irds_rows(str(source), "queries", names), str(source), "topics")
    else:
        with open_part(source, TOPICS, encoding=encoding) as file:
            is_smart = not is_parquet(file) and smart.is_smart(file)
            if field is None and not is_parquet(file) and is_json(file) and has_weights(file):
                rows, objects = weighted_rows(file, names)
            else:
                rows = joined(_rows(file, names, chosen=field is not None), file.name, "topics")
    if objects is not None:
        ids = _ids(rows, numbering, is_smart=False)
        return weighted_topics(ids, rows.column(_QUERY[:-1]), rows, objects)
    if field is None:
        refuse_unread_weights(rows)
    texts = _texts(rows, fields)
    return Topics(_ids(rows, numbering, is_smart=is_smart), texts)


def _ids(rows: Rows, numbering: str | None, *, is_smart: bool) -> tuple[str, ...]:
    if numbering == "position":
        return tuple(str(place) for place in range(1, len(rows) + 1))
    ids = rows.ids(_ID, "topic")
    if repeat := first_repeat(ids.to_frame()):
        raise rows.error(
            repeat[1],
            f"topic id {quoted(ids[repeat[0]])} is already used on line {rows.lines[repeat[0]]}; "
            "give each topic its own",
        )
    if numbering is None:
        _refuse_doubtful_numbers(rows, ids, is_smart=is_smart)
    return tuple(ids)


def read_topic_ids(source: StrPath, *, encoding: str = "utf-8", **options: Any) -> Sequence[str]:
    """The ids in a file of one to a line, or else those of `read_topics`."""
    if not is_container(source) and Path(source).is_file():
        with open_source(source, encoding=encoding) as file:
            if not is_parquet(file) and re.fullmatch(
                r"\s*+([\w.:-]++[ \t]*+(\n\s*+|$))+", file.head
            ):
                return file.text().split()
    return read_topics(source, encoding=encoding, **options).ids


def write_topics(topics: Topics, path: StrPath) -> None:
    """Write `id TAB text` lines. White space within a text becomes single spaces."""
    texts = pl.Series([" ".join(text.split()) for text in topics.texts], dtype=pl.String)
    with writing(path) as file:
        for topic_id, text in zip(topics.ids, protected(texts), strict=True):
            file.write(f"{topic_id}\t{text}\n".encode())


def _rows(source: Source, names: Collection[str], *, chosen: bool) -> Iterable[Rows]:
    if is_parquet(source):
        return parquet_rows(source, names)
    if is_squad(source):
        return gather(squad_questions(source), source.name)
    if is_json(source):
        return json_rows(source, names)
    if smart.is_smart(source):
        return gather(_smart_topics(source), source.name)
    if element := first_element(source, "top|topic|doc|query"):
        return gather(sgml_topics(source, element), source.name)
    table = Table(source, names, expected="an id, a tab and the query, all on one line")
    if table.has_header:
        return table.rows()
    if len(table.columns) > 2 and not chosen:
        raise source.error(
            table.first_line,
            f"found {len(table.columns)} columns and no header; if the first is the id, "
            "give the query's column, as in --topic-field 2",
        )
    renamed = {"1": "id"} if len(table.columns) > 2 else {"1": "id", "2": "title"}
    return (replace(rows, cells=rows.cells.rename(renamed)) for rows in table.rows())


def _smart_topics(source: Source) -> Iterator[Record]:
    for line, cells, _ in smart.smart_records(source):
        if dict(cells) != {"id": "0"}:  # how CACM's file ends
            others = dict(cells)
            query = f"{others.pop('title', '')} {others.pop('text', '')}"
            yield Record(line, {"text": query, **others})


def _field(rows: Rows, field: str, names: Sequence[str], *, needed: bool) -> pl.Series:
    if rows.column(_ID[:-1]) is None:  # then the column "topic" is the id
        names = [name for name in names if name != "topic"]
    others = listed(key for key in rows.keys if plain(key) not in _ID)
    cause = f"this topic has no {field}; add one, or choose with --topic-field among {others}"
    column = rows.column(names)
    if column is None:
        raise rows.error(0, cause)
    if needed:
        rows.refuse(column.is_null(), lambda _: cause)
    if names == _QUERY and sum(plain(key) in names for key in rows.keys) > 1:
        note(f"{rows.source}: the queries are in {column.name}; --topic-field chooses")
    return column.fill_null("")


def _texts(rows: Rows, fields: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    columns = [_field(rows, *named, needed=len(fields) == 1) for named in fields.items()]
    texts = pl.select(pl.concat_str(columns, separator=" ")).to_series()
    rows.refuse(
        (texts.str.len_chars() > MAX_QUERY_CHARACTERS)
        | (texts.str.count_matches(r"\S+") > MAX_QUERY_WORDS),
        lambda _: (
            f"this query is past the limit of {MAX_QUERY_WORDS:,} words or "
            f"{MAX_QUERY_CHARACTERS:,} characters; shorten it"
        ),
    )
    queries = tuple(" ".join(text.split()) for text in texts)
    if empty := queries.count(""):
        line = rows.lines[queries.index("")]
        note(f"{rows.source}: {empty:,} of the queries are empty, the first on line {line}")
    return queries


def _refuse_doubtful_numbers(rows: Rows, ids: pl.Series, *, is_smart: bool) -> None:
    """Cranfield's topics run to 365, but its qrels count them from 1 to 225."""
    if not all(re.fullmatch(r"[0-9]{1,9}", topic_id) for topic_id in ids):
        return
    numbers = [int(topic_id) for topic_id in ids]
    gap = next((row for row, number in enumerate(numbers) if number != numbers[0] + row), None)
    is_cranfield = len(numbers) == 225 and numbers[:4] == [1, 2, 4, 8] and numbers[-1] == 365
    if gap is not None and (is_smart or is_cranfield):
        raise rows.error(
            gap,
            f"topic {ids[gap]} follows {ids[gap - 1]}; if the qrels count the topics from 1 in "
            "order, as Cranfield's do, give --topic-numbering position, and if they use these "
            "numbers, --topic-numbering file",
        )
