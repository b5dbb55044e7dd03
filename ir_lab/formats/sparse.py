"""Learned-sparse vectors of documents, in JSON Lines."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import polars as pl

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ragged import offsets_of
from ir_lab.formats.archive import is_container, open_part
from ir_lab.formats.collection import File, Kind, collection_files
from ir_lab.formats.documents import IN_MEMORY, document_ids, id_names
from ir_lab.formats.jsonl import record_of
from ir_lab.formats.rows import rows_of
from ir_lab.formats.source import Chunk, Source
from ir_lab.formats.weights import (
    MAX_WEIGHT,
    Numbered,
    checked_weights,
    json_objects,
    plain_keys,
    refuse_list,
)

_TEXT = ("contents", "content", "text")
_OBJECTS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorBatch(DocumentBatch):
    """Document i has `terms` and `impacts` from `offsets[i]` on. No impact is 0."""

    terms: pl.Series
    impacts: np.ndarray
    offsets: np.ndarray


def read_vectors(
    sources: Any, *, fields: Any = None, id_field: str | None = None, encoding: str = "utf-8"
) -> Iterator[VectorBatch]:
    """Read `{"id": ..., "contents": ..., "vector": {term: weight}}` objects, in files or given."""
    if fields is not None:
        raise UserError("vectors have no fields; leave out --fields")
    items = iter(
        sources if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    )
    first = list(islice(items, 1))
    if first and not isinstance(first[0], str | os.PathLike):
        numbered = enumerate(chain(first, items), 1)
        while objects := list(islice(numbered, _OBJECTS_AT_ONCE)):
            yield _batch(objects, IN_MEMORY, 0.0, id_field)
        return
    paths = [*first, *items]
    for file, share in chain.from_iterable(_files(path, encoding) for path in paths):
        refuse_list(file)
        for chunk in file.chunks():
            if objects := _objects(chunk, file):
                yield _batch(objects, file.name, chunk.progress * share / len(paths), id_field)


def _files(path: StrPath, encoding: str) -> Iterator[tuple[Source, float]]:
    """Each file, as for any collection, and its share of `path`."""
    if not is_container(path):
        with open_part(path, None, encoding=encoding) as source:
            yield source, 1.0
        return
    part = None
    for part in collection_files(path, encoding):
        if not (isinstance(part, File) and part.kind is Kind.JSON):
            raise UserError(f"{path} holds other files than JSON Lines; name those of vectors")
        yield part.source, part.share
    if part is None:
        raise UserError(f"{path} holds no files of vectors")


def _objects(chunk: Chunk, file: Source) -> Numbered:
    """orjson is several times quicker on so many numbers. The other parser explains faults."""
    with suppress(orjson.JSONDecodeError):
        objects = [(number, orjson.loads(line)) for number, line in chunk.lines() if line.strip()]
        values = (value for _, item in objects if type(item) is dict for value in item.values())
        if float not in map(type, values):  # it may be an id, and has lost its spelling
            return objects
    return json_objects(chunk.lines(), file)


def _batch(objects: Numbered, source: str, progress: float, id_field: str | None) -> VectorBatch:
    def error(line: int, cause: str) -> UserError:
        return UserError.at(source, line, cause)

    names, records, vectors = {*id_names(id_field), *_TEXT}, [], []
    for line, item in objects:
        if isinstance(item, Mapping):
            item = {key: str(v) if type(v) is int else v for key, v in item.items()}
        records.append(record_of(item, line, names, error))
        if not isinstance(vector := plain_keys(item).get("vector"), Mapping):
            raise error(line, 'expected "vector": {"term": weight, ...}; add it to each document')
        vectors.append(vector)
    rows = rows_of(records, source, progress)
    ids, texts = document_ids(rows, id_field), rows.column(_TEXT)
    fields = (ids.clear(len(ids)) if texts is None else texts).fill_null("").to_frame("contents")
    return VectorBatch(ids, fields, source, rows.lines, progress, **_flat(vectors, rows.error))


def _flat(
    vectors: list[Mapping[str, Any]], error: Callable[[int, str], UserError]
) -> dict[str, Any]:
    try:
        terms = pl.Series(list(chain.from_iterable(vectors)), dtype=pl.String)
        values = chain.from_iterable(vector.values() for vector in vectors)
        impacts = np.fromiter(map(float, values), float, len(terms))
        if not (np.abs(impacts) <= MAX_WEIGHT).all() or terms.str.contains(r"^$|\x00").any():
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        for row, vector in enumerate(vectors):  # slowly, to say where
            try:
                checked_weights(vector, "vector")
            except UserError as cause:
                raise error(row, str(cause)) from None
        raise
    impacts = impacts.astype(np.float32)
    kept = impacts != 0
    offsets = offsets_of(kept)[offsets_of(list(map(len, vectors)))]
    return {"terms": terms.filter(kept), "impacts": impacts[kept], "offsets": offsets}
