"""Weights in JSON Lines: learned-sparse vectors of documents, and weighted topics."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ragged import offsets_of
from ir_lab.core.topics import Clause, Topics
from ir_lab.formats.archive import open_part
from ir_lab.formats.documents import IN_MEMORY, document_ids, id_names
from ir_lab.formats.jsonl import parse_json, record_of
from ir_lab.formats.rows import Rows, listed, plain, quoted, rows_of
from ir_lab.formats.source import Source, uncompressed_name, writing

MAX_WEIGHT = 1e12  # products and sums of such weights still fit single precision
_TEXT = ("contents", "content", "text")
_OBJECTS_AT_ONCE = 10_000
_CLAUSE = 'a clause is an object such as {"text": "shock wave", "weight": 2, "phrase": true}'

Numbered = list[tuple[int, Any]]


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
    items = iter([sources] if isinstance(sources, str | os.PathLike) else sources)
    first = list(islice(items, 1))
    if first and not isinstance(first[0], str | os.PathLike):
        numbered = enumerate(chain(first, items), 1)
        while objects := list(islice(numbered, _OBJECTS_AT_ONCE)):
            yield _batch(objects, IN_MEMORY, 0.0, id_field)
        return
    paths = [path for source in chain(first, items) for path in _files(Path(source))]
    for path in paths:
        with open_part(path, None, encoding=encoding) as file:
            for chunk in file.chunks():
                if objects := _parsed(chunk.lines(), file):
                    yield _batch(objects, file.name, chunk.progress / len(paths), id_field)


def has_weights(source: Source) -> bool:
    """Whether a JSON file of topics gives more than texts."""
    keys = r'(?<!\\)"((vector|weights)"\s*:\s*\{|(clauses|seen)"\s*:\s*\[)'
    return bool(re.search(keys, source.head, re.IGNORECASE))


def refuse_unread_weights(rows: Rows) -> None:
    """Weights that `has_weights` did not find must not be passed over."""
    if keys := [key for key in rows.unread if plain(key) in ("weights", "clauses")]:
        raise UserError(
            f"{rows.source} has {keys[0]}, but its first topics lack them or have them in another "
            'form; write them as in "weights": {"wing": 2}, or read the text with --topic-field'
        )


def weighted_rows(source: Source, names: Iterable[str]) -> tuple[Rows, list[dict[str, Any]]]:
    """The topics' ids and texts under `names`, and each topic's object with its keys made plain."""
    objects, wanted = _parsed(source.lines(), source), set(names)
    records = [record_of(item, line, wanted, source.error) for line, item in objects]
    return rows_of(records, source.name), [_plain_keys(item) for _, item in objects]


def weighted_topics(
    ids: tuple[str, ...], column: pl.Series | None, rows: Rows, objects: list[dict[str, Any]]
) -> Topics:
    """A `vector` or `weights` takes the text's place in lexical search. `clauses` add to it."""
    texts: list[str | None] = [None] * len(ids) if column is None else column.to_list()
    terms, clauses, seen, shown = [], [], [], []
    replaced = None in texts or any(item.keys() & {"vector", "weights"} for item in objects)
    for row, (item, text) in enumerate(zip(objects, texts, strict=True)):
        try:
            if text is None and not item.keys() & {"vector", "weights", "clauses"}:
                raise UserError(f"found no text, weights or vector among {listed(item)}; add one")
            words = _weights(item.get("weights", {}), "weights")
            own = [*map(Clause, words, words.values()), *map(_clause, _list(item, "clauses"))]
            terms.append(_weights(item.get("vector", {}), "vector"))
            seen.append(tuple(map(str, _list(item, "seen"))))
        except UserError as error:
            raise rows.error(row, str(error)) from None
        shown.append(" ".join(c.text for c in own if c.weight > 0) if text is None else text)
        if replaced and text and not item.keys() & {"vector", "weights"}:
            own.insert(0, Clause(text))
        clauses.append(tuple(own))
    return Topics(
        ids,
        tuple(shown),
        tuple(terms) if replaced else None,
        tuple(clauses) if any(clauses) else None,
        tuple(seen) if any(seen) else None,
    )


def write_weighted_topics(topics: Topics, path: StrPath) -> None:
    with writing(path) as file:
        for record in topics.to_records():
            file.write(f"{json.dumps(record, ensure_ascii=False)}\n".encode())


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    named = (p for p in path.rglob("*") if p.is_file() and not p.name.startswith("."))
    files = sorted(p for p in named if uncompressed_name(p.name).endswith((".jsonl", ".json")))
    if not files:
        raise UserError(f"{path} holds no .jsonl or .json file of vectors")
    return files


def _parsed(lines: Iterable[tuple[int, str]], source: Source) -> Numbered:
    if source.head.lstrip().startswith("["):
        raise source.error(1, "this is one JSON list; write one object to a line instead")
    return [(number, parse_json(line, source, number)) for number, line in lines if line.strip()]


def _plain_keys(item: Mapping[str, Any]) -> dict[str, Any]:
    return {plain(key): value for key, value in item.items()}


def _batch(objects: Numbered, source: str, progress: float, id_field: str | None) -> VectorBatch:
    def error(line: int, cause: str) -> UserError:
        return UserError.at(source, line, cause)

    names, records, vectors = {*id_names(id_field), *_TEXT}, [], []
    for line, item in objects:
        if isinstance(item, Mapping):
            item = {key: str(v) if type(v) is int else v for key, v in item.items()}
        records.append(record_of(item, line, names, error))
        if not isinstance(vector := _plain_keys(item).get("vector"), Mapping):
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
                _weights(vector, "vector")
            except UserError as cause:
                raise error(row, str(cause)) from None
        raise
    impacts = impacts.astype(np.float32)
    kept = impacts != 0
    offsets = offsets_of(kept)[offsets_of(list(map(len, vectors)))]
    return {"terms": terms.filter(kept), "impacts": impacts[kept], "offsets": offsets}


def _weights(given: Any, key: str) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise UserError(f'{key} must be an object, as in {{"wing": 2}}, not {quoted(given)}')
    for term in given:
        if not isinstance(term, str) or not term or re.search("[\0\ud800-\udfff]", term):
            raise UserError(f"{quoted(term)} cannot be a term; remove it")
    return {term: _number(weight, term) for term, weight in given.items()}


def _number(given: Any, of: str) -> float:
    try:
        if abs(number := float(given)) <= MAX_WEIGHT:
            return number
    except (ValueError, TypeError, OverflowError):
        pass
    shown = "null, NaN or infinity" if given is None else quoted(given)
    raise UserError(
        f"the weight of {quoted(of)} must be a number up to {MAX_WEIGHT:g}, not {shown}"
    )


def _list(item: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(values := item.get(key, []), list):
        raise UserError(f"{key} must be a list, not {quoted(values)}")
    return values


def _clause(given: Any) -> Clause:
    keys = {"text", "weight", "phrase", "window", "field"}
    if not isinstance(given, dict) or not {"text"} <= (given := _plain_keys(given)).keys() <= keys:
        raise UserError(f"{_CLAUSE}, with the keys {listed(sorted(keys))}; found {quoted(given)}")
    if re.fullmatch(r"[0-9]{1,9}(\.0*)?", str(given.get("window"))):
        given["window"] = int(float(given["window"]))
    given["weight"] = _number(given.get("weight", 1), given["text"])
    return Clause(**given)
