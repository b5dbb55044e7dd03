"""Collections, in any format, as batches of documents."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_kind
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.formats import irds, smart
from ir_lab.formats.archive import is_container, open_part
from ir_lab.formats.collection import (
    Kind,
    collection_files,
    is_plainly_other,
    kind_of,
    text_document,
)
from ir_lab.formats.jsonl import json_rows, record_of
from ir_lab.formats.parquet import frame_rows, parquet_rows
from ir_lab.formats.rows import (
    ANY_ID,
    DOC_ID,
    Record,
    Rows,
    gather,
    listed,
    name_list,
    plain,
    quoted,
)
from ir_lab.formats.sgml import sgml_documents
from ir_lab.formats.source import MAX_RECORD_BYTES, Source, too_long
from ir_lab.formats.squad import squad_documents
from ir_lab.formats.table import Table

# Beside a passage's own id, "docid" names the document that it was cut from.
ID_NAMES = ("docno", "id", "pid", "passageid", *DOC_ID, *ANY_ID)
TEXT_NAMES = (
    *("title", "headline", "abstract", "contents", "content", "text", "body"),
    *("passage", "segment", "paragraph", "context", "document", "doc"),
)
IN_MEMORY = "the documents given"


def read_documents(
    sources: Any,
    *,
    fields: str | Sequence[str] | None = None,
    id_field: str | None = None,
    encoding: str = "utf-8",
) -> Iterator[DocumentBatch]:
    """Read a file, folder, archive or `irds:NAME`, or a list of them.

    `sources` may instead be the documents themselves: dicts with the keys of JSONL, (id, text)
    pairs, a dict of texts by id, or a dataframe. `fields` names what to keep, as a list or with
    commas, and `id_field` what holds the id. docs/formats.md gives each format's defaults.

    >>> [batch] = read_documents([{"_id": 7, "title": "Canal", "text": "Locks raise boats."}])
    >>> batch.ids.to_list(), batch.texts().to_list()
    (['7'], ['Canal\\nLocks raise boats.'])
    """
    yield from DocumentReader(fields=fields, id_field=id_field, encoding=encoding).read(sources)


class DocumentReader:
    """Chooses each batch's ids and fields, and remembers which fields the collection has shown."""

    def __init__(
        self,
        *,
        fields: str | Sequence[str] | None = None,
        id_field: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        fields = None if fields is None else name_list(fields, "--fields")
        self._fields, self.encoding = fields, encoding
        self._id_field, self._ids = id_field, id_names(id_field)
        self._names = {*self._ids, *(fields or ()), *map(plain, fields or TEXT_NAMES)}
        self._found: dict[str, None] = {}
        self._unread: dict[str, None] = {}

    @property
    def missing(self) -> list[str]:
        """The fields that were asked for, and that no document has had so far."""
        return [field for field in self._fields or () if field not in self._found]

    def read(self, sources: Any) -> Iterator[DocumentBatch]:
        yield from self._any(sources)
        if not self._found:
            raise UserError("no documents were given")
        if self.missing:
            raise UserError(f"no document has {self._lacking(self.missing)}")

    def _any(self, sources: Any) -> Iterator[DocumentBatch]:
        if isinstance(sources, str | os.PathLike):
            return self._paths([sources])
        if isinstance(sources, pl.LazyFrame):
            sources = sources.collect()
        if hasattr(sources, "columns"):
            return self._batches(frame_rows(sources, IN_MEMORY, self._names))
        if not isinstance(sources, Iterable):
            raise UserError(f"expected paths or documents, not {quoted(sources)}")
        if isinstance(sources, Mapping) and _is_one_record(sources):
            raise UserError(
                f"the keys {listed(map(str, sources))} name fields, not documents; put one "
                "document in a list, or make a dataframe of columns"
            )
        items = iter(sources.items() if isinstance(sources, Mapping) else sources)
        first = next(items, None)
        if first is None:
            return iter([])
        if isinstance(first, str | os.PathLike):
            return self._paths([first, *items])
        return self._batches(gather(self._objects(chain([first], items)), IN_MEMORY))

    def _paths(self, paths: list[Any]) -> Iterator[DocumentBatch]:
        for path in paths:
            if not isinstance(path, str | os.PathLike):
                raise UserError(f"give paths or documents, not both; {quoted(path)} is no path")
        sizes = [_size(path) for path in paths]
        sizes = sizes if all(sizes) else [1] * len(paths)
        total = sum(sizes)
        for path, size in zip(paths, sizes, strict=True):
            for batch in self.named(path, alone=len(paths) == 1):
                yield replace(batch, progress=batch.progress * size / total)

    def named(self, path: Any, *, alone: bool) -> Iterator[DocumentBatch]:
        """A source that the user named, `alone` or among others."""
        if not alone and is_plainly_other(Path(path).name):
            raise UserError(f"{path} is not named as documents are; leave it out, or rename it")
        found = False
        for batch in self._path(path, alone=alone):
            found = True
            yield batch
        if not found:
            raise UserError(f"{path} holds no documents")

    def _path(self, path: Any, *, alone: bool) -> Iterator[DocumentBatch]:
        if irds.is_irds(path):
            # The same fields as in the SMART file that it is made from.
            default = smart.DEFAULT_FIELDS if str(path) == irds.CRANFIELD else TEXT_NAMES
            names = self._names if self._fields else {*self._ids, *default}
            yield from self._batches(irds.irds_rows(str(path), "docs", names), default)
        elif is_container(path):
            for part in collection_files(path, self.encoding):
                if isinstance(part, Rows):
                    yield from self._batches([part])
                    continue
                for batch in self.file(part.source, part.kind):
                    yield replace(batch, progress=batch.progress * part.share)
        else:
            with open_part(path, None, encoding=self.encoding) as source:
                kind = kind_of(source)
                # One file of plain text is more likely a table gone wrong than one document.
                yield from self.file(source, Kind.TABLE if alone and kind is Kind.TEXT else kind)

    def file(self, source: Source, kind: Kind) -> Iterator[DocumentBatch]:
        def gathered(records: Iterable[Record]) -> Iterator[Rows]:
            return gather(records, source.name, lambda: source.position)

        match kind:
            case Kind.JSON:
                return self._batches(json_rows(source, self._names))
            case Kind.PARQUET:
                return self._batches(parquet_rows(source, self._names))
            case Kind.SGML:
                return self._batches(sgml_documents(source, self._fields))
            case Kind.SMART:
                return self._batches(gathered(smart.smart_records(source)), smart.DEFAULT_FIELDS)
            case Kind.SQUAD:
                return self._batches(gathered(squad_documents(source)), ["text"])
            case Kind.TEXT | Kind.HTML:
                return self._batches(gathered([text_document(source, kind)]))
            case Kind.TOPICS | Kind.JUDGMENTS:
                raise UserError(f"{source.name} holds {kind.value}, not documents")
        return self._table(source)

    def _table(self, source: Source) -> Iterator[DocumentBatch]:
        expected = "an id, a tab and the text, all on one line"
        table = Table(source, {*self._names, *ID_NAMES, *TEXT_NAMES}, expected=expected)
        if table.has_header:
            return self._batches(table.rows())
        id_column = self._ids[0] if self._id_field else "1"
        others = [column for column in table.columns if column != id_column]
        names = {} if self._id_field else {id_column: "id"}
        if len(others) == 1:
            names[others.pop()] = "text"
        named = (replace(rows, cells=rows.cells.rename(names)) for rows in table.rows())
        return self._batches(named, others or ["text"])

    def _objects(self, items: Iterable[Any]) -> Iterator[Record]:
        def error(place: int, cause: str) -> UserError:
            return UserError.at(IN_MEMORY, place, cause)

        for place, item in enumerate(items, 1):
            if hasattr(item, "_asdict"):
                item = item._asdict()
            elif isinstance(item, tuple | list) and len(item) == 2:
                doc_id, text = item
                item = {"id": doc_id, **(text if isinstance(text, Mapping) else {"text": text})}
            if isinstance(item, Mapping):
                item = {str(k): str(v) if _is_whole(v) else v for k, v in item.items()}
            yield record_of(item, place, self._names, error)

    def _batches(
        self, parts: Iterable[Rows], default: Collection[str] = TEXT_NAMES
    ) -> Iterator[DocumentBatch]:
        for rows in filter(len, parts):
            ids = document_ids(rows, self._id_field)
            fields = pl.DataFrame([c.fill_null("") for c in self._chosen(rows, ids, default)])
            sizes = pl.Series(np.sum([c.str.len_bytes().to_numpy() for c in fields], axis=0))
            rows.refuse(sizes > MAX_RECORD_BYTES, lambda _: too_long("document"))
            yield DocumentBatch(ids.alias("doc_id"), fields, rows.source, rows.lines, rows.progress)

    def _chosen(self, rows: Rows, ids: pl.Series, default: Collection[str]) -> pl.DataFrame:
        is_smart = default is smart.DEFAULT_FIELDS
        wanted = list(self._fields or default)
        columns = {f: rows.column([plain(smart.field_name(f) if is_smart else f)]) for f in wanted}
        found = {field: column for field, column in columns.items() if column is not None}
        used = [ids.name, *(column.name for column in found.values())]
        unread = [key for key in rows.keys if key not in used]
        is_news = any(key not in self._unread for key in unread)
        self._found |= dict.fromkeys(found)
        self._unread |= dict.fromkeys(unread)
        if self._fields or is_smart:
            if not self._found:
                raise rows.error(0, f"the documents lack {self._lacking(wanted)}")
            return pl.DataFrame({field: found.get(field, ids.clear(len(ids))) for field in wanted})
        _refuse_textless(rows, found, unread)
        if is_news:
            note(f"{rows.source}: reading {listed(used)}, not {listed(unread)}; see --fields")
        return pl.DataFrame(found)

    def _lacking(self, fields: Sequence[str]) -> str:
        others = listed(self._found | self._unread)
        return f"the field {listed(fields)}; give --fields some of {others}"


def id_names(id_field: str | None) -> tuple[str, ...]:
    require_kind(str, type(None), id_field=id_field)
    return ID_NAMES if id_field is None else (plain(id_field),)


def document_ids(rows: Rows, id_field: str | None) -> pl.Series:
    if rows.column(names := id_names(id_field)) is None:
        what = f"field {id_field!r}" if id_field else "document id"
        raise rows.error(0, f"found no {what} among {listed(rows.keys)}; choose with --id-field")
    if id_field in rows.cells.columns:  # "_id" may stand beside "id"
        rows = replace(rows, cells=rows.cells[id_field].to_frame())
    return rows.ids(names, "document")


def _refuse_textless(rows: Rows, fields: Mapping[str, pl.Series], unread: list[str]) -> None:
    """With none of the usual fields, or only a title, the text is under another name."""
    cause = f"found no text field among {listed(rows.keys)}; choose with --fields"
    if not fields or (unread and set(fields) <= {"title", "headline"}):
        raise rows.error(0, cause)
    if all(column.has_nulls() for column in fields.values()):
        lacking = pl.select(pl.all_horizontal(column.is_null() for column in fields.values()))
        rows.refuse(lacking.to_series(), lambda _: cause)


def _is_one_record(given: Mapping[Any, Any]) -> bool:
    names = {plain(str(key)) for key in given} if len(given) < 100 else set()
    return bool(names & {*ID_NAMES} and names & {*TEXT_NAMES})


def _size(path: StrPath) -> int:
    try:
        return Path(path).stat().st_size if Path(path).is_file() else 0
    except OSError as error:
        raise UserError(f"{quoted(path)} cannot be read as a path: {error.strerror}") from None


def _is_whole(value: object) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool)
