"""TREC's SGML, for documents and topics."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from ir_lab.core.errors import note
from ir_lab.core.ragged import offsets_of
from ir_lab.formats.markup import TAG, visible_text, visible_texts
from ir_lab.formats.rows import Record, Rows, plain, quoted, rows_of
from ir_lab.formats.source import MAX_RECORD_BYTES, Chunk, Source, too_long

_DOCNO = re.compile(r"(?i)<docno(?:\s[^<>]*)?>([^<]*)(?:</docno\s*>)?")
_BOOKKEEPING = "(?i)" + "|".join(f"<{n}>[^<]*</{n}>" for n in ("docid", "docoldno", "fileid"))
_ID_ELEMENT = re.compile(r"(?i)<(?:docno|num)>")
_ID_ATTRIBUTE = re.compile(r"""\s(?:number|id|docno|num)\s*=\s*["']?([^"'>]*)""", re.IGNORECASE)
_ELEMENT = re.compile(r"<([A-Za-z][\w.:-]*+)(?:\s[^<>=]*+=[^<>]*+)?\s*>")
_TOPIC_FIELDS = {
    **dict.fromkeys(["num", "number", "qid", "docno", "identifier"], "id"),
    "desc": "description",
    "question": "description",
    "narr": "narrative",
}
_LABELS = {"id": "number", "title": "topic|title"}
_MAX_TOPIC_FIELDS = 1000


def first_element(source: Source, names: str) -> str | None:
    """The first of the elements `names` (a|b) in a file that starts with markup."""
    after_remarks = r"\n<(?i:doc>\s*<docno|top>\s*<(num|head))>"
    if not source.head.lstrip().startswith("<") and not re.search(after_remarks, source.head):
        return None
    found = re.search(rf"<({names})(?:\s[^<>]*)?>", source.head, re.IGNORECASE)
    return found[1].lower() if found else None


def _boundary(name: str) -> str:
    return rf"<(/?){name}(?:\s[^<>]*)?>"


def _whole_elements(source: Source, name: str) -> Iterator[Chunk]:
    """The file's chunks, cut again so that none ends within an element `name`."""
    last_tag = re.compile(rf"(?is).*({_boundary(name)})".encode())
    rest, line, progress = bytearray(), 1, 0.0  # `rest` is an element that has not ended yet
    for chunk in source.chunks():
        tag, progress = last_tag.match(chunk.data), progress + chunk.progress
        cut = tag.start(1) if tag and not tag[2] else len(chunk.data) if tag or not rest else 0
        if cut or tag:
            next_line = chunk.first_line + chunk.n_lines - chunk.data.count(b"\n", cut)
            data = b"".join([rest, memoryview(chunk.data)[:cut]])
            yield Chunk(data, line, next_line - line, progress)
            rest, line, progress = bytearray(), next_line, 0.0
        rest += chunk.data[cut:]
        if len(rest) > MAX_RECORD_BYTES:
            raise source.error(line, too_long(f"<{name}>"))
    if rest:
        raise source.error(line, f"this <{name}> is not closed; the file may be cut short")


def _elements(source: Source, chunk: Chunk, name: str) -> Iterator[tuple[int, str, str]]:
    """The line, opening tag and contents of each element `name`. They may not nest."""
    text, line, place = chunk.data.decode(), chunk.first_line, 0
    opening, opened, stray = None, 0, []
    unclosed = f"this <{name}> is not closed; add </{name}>"
    for tag in chain(re.finditer(_boundary(name), text, re.IGNORECASE), [None]):
        between = text[place : tag.start() if tag else len(text)]
        if tag and tag[1] and not opening:
            line += between.count("\n")
            raise source.error(line, f"this </{name}> closes nothing; add <{name}> above it")
        if opening:
            if not (tag and tag[1]):
                raise source.error(opened, unclosed)
            yield opened, opening, between
        elif not between.isspace():
            if lost := _ID_ELEMENT.search(between):
                line += between.count("\n", 0, lost.start())
                raise source.error(line, f"this {lost[0]} is in no <{name}>; put it in one")
            if (opened or line > 1) and visible_text(between):  # remarks may come first
                stray.append(line + between[: len(between) - len(between.lstrip())].count("\n"))
        if tag:
            line += between.count("\n")
            opening, opened = (None, opened) if opening else (tag[0], line)
            line, place = line + tag[0].count("\n"), tag.end()
    if stray:
        note(f"{source.name}, line {stray[0]}: skipped text that is outside any <{name}>")


def sgml_documents(source: Source, fields: Sequence[str] | None) -> Iterator[Rows]:
    """With no `fields`, all that a document shows is its one field, "text"."""
    for chunk in _whole_elements(source, "doc"):
        rows = _regular_documents(source, chunk) or rows_of(
            list(_documents(source, chunk)), source.name, chunk.progress
        )
        if not rows:
            continue
        ids, bodies = rows.cells
        if fields is None:
            texts = visible_texts(bodies.str.replace_all(_BOOKKEEPING, ""))
            yield replace(rows, cells=pl.DataFrame({"docno": ids, "text": texts}))
            continue
        found = {name: own for name in fields if (own := _field(bodies, name)) is not None}
        names = tuple(dict.fromkeys(_ELEMENT.findall("".join(bodies[:100])[: 1 << 16])))
        yield replace(rows, cells=pl.DataFrame({"docno": ids, **found}), unread=names)


def _regular_documents(source: Source, chunk: Chunk) -> Rows | None:
    """The quick way, where each document has bare tags in one spelling, and one <DOCNO>."""
    if not (first := re.match(rb"(?i)\s*<(doc)>", chunk.data)):
        return None
    name, part = first[1].decode(), pl.col("part")
    parts = pl.Series("part", [chunk.data]).cast(pl.String).str.split(f"<{name}>").explode()
    closer, trimmed = f"</{name}>", part.str.strip_chars_end()
    found = parts.to_frame().select_seq(
        id=part.str.extract(_DOCNO.pattern).str.strip_chars(),
        body=trimmed.str.strip_suffix(closer).str.replace(_DOCNO.pattern, ""),
        is_closed=trimmed.str.ends_with(closer),
        n_tags=part.str.count_matches(r"(?i)<(?:/?doc|docno)[\s>]"),
        n_lines=part.str.count_matches("\n", literal=True),
    )
    ids, bodies, is_closed, n_tags, _ = found[1:]
    if ids.has_nulls() or not is_closed.all() or (n_tags.to_numpy() != 2).any():
        return None
    lines = chunk.first_line + offsets_of(found["n_lines"].to_numpy())[1:-1]
    return Rows(pl.DataFrame([ids, bodies]), source.name, lines, chunk.progress)


def _documents(source: Source, chunk: Chunk) -> Iterator[Record]:
    for line, opening, body in _elements(source, chunk, "doc"):
        if number := _DOCNO.search(body):
            body = body[: number.start()] + body[number.end() :]
            if second := _DOCNO.search(body):
                raise source.error(
                    line, f"this <DOC> has a second <DOCNO>, {quoted(second[1])}; close it first"
                )
        elif not (number := _ID_ATTRIBUTE.search(opening)):
            raise source.error(line, "this <DOC> has no <DOCNO>; give it one")
        yield Record(line, {"id": number[1], "body": body})


def _field(bodies: pl.Series, name: str) -> pl.Series | None:
    """The text of each document's elements `name`. None if no document has one."""
    name = pl.escape_regex(name)
    opening, closing = rf"<{name}(?:\s[^<>]*)?>", rf"</{name}\s*>"
    found = bodies.str.extract_all(rf"(?is){opening}.*?(?:{closing}|\z)")
    if not found.list.len().sum():
        return None
    parts = pl.DataFrame({"part": found}).with_row_index().explode("part", empty_as_null=True)
    inner = parts["part"].fill_null("").str.replace_all(rf"(?i)^{opening}|{closing}\z", "")
    texts = parts.with_columns(visible_texts(inner))
    if len(texts) > len(bodies):
        texts = texts.group_by("index", maintain_order=True).agg(pl.col("part").str.join("\n"))
    return texts["part"]


def sgml_topics(source: Source, name: str) -> Iterator[Record]:
    """TREC topics of any year, Web-track XML, and topics written as documents.

    A field that is not closed runs to the next tag.
    """
    if declared := re.search(r"<!ENTITY", source.head):
        raise source.error(
            source.head.count("\n", 0, declared.start()) + 1,
            "XML entities that a file declares are not expanded; write out their text",
        )
    chunks = _whole_elements(source, name)
    for line, opening, body in chain.from_iterable(_elements(source, c, name) for c in chunks):
        cells: dict[str, str] = {}
        for count, (field, text) in enumerate(_topic_fields(body)):
            if count == _MAX_TOPIC_FIELDS:
                raise source.error(line, f"this <{name}> has over {count:,} fields; close it")
            if name == "top":
                label = _LABELS.get(field, re.escape(field))
                text = re.sub(rf"(?i)^(?:{label}) ?:\s*", "", text)
            cells[field] = f"{cells[field]} {text}" if field in cells else text
        if number := _ID_ATTRIBUTE.search(opening):
            cells["id"] = number[1]
        if set(cells) <= {"id"}:
            cells["title"] = visible_text(_DOCNO.sub("", body) if "id" in cells else body)
        yield Record(line, {"id": ""} | cells)


def _topic_fields(body: str) -> Iterator[tuple[str, str]]:
    place = 0
    while tag := _ELEMENT.search(body, place):
        closing = re.compile(rf"</{re.escape(tag[1])}\s*>", re.IGNORECASE)
        end = closing.search(body, tag.end()) or TAG.search(body, tag.end())
        place = end.start() if end else len(body)
        field = plain(re.sub(r"^[A-Za-z]{1,2}-", "", tag[1]))  # CLEF has <EN-title>
        yield _TOPIC_FIELDS.get(field, field), visible_text(body[tag.end() : place])
