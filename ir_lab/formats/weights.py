"""Topics in JSON Lines that give weights, and what vectors of documents share with them."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.topics import Clause, Topics
from ir_lab.formats.jsonl import parse_json, record_of
from ir_lab.formats.output import writing
from ir_lab.formats.rows import Rows, listed, plain, quoted, rows_of
from ir_lab.formats.source import Source

MAX_WEIGHT = 1e12  # products and sums of such weights still fit single precision
_CLAUSE = 'a clause is an object such as {"text": "shock wave", "weight": 2, "phrase": true}'

Numbered = list[tuple[int, Any]]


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
    refuse_list(source)
    objects, wanted = json_objects(source.lines(), source), set(names)
    records = [record_of(item, line, wanted, source.error) for line, item in objects]
    return rows_of(records, source.name), [plain_keys(item) for _, item in objects]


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
            words = checked_weights(item.get("weights", {}), "weights")
            own = [*map(Clause, words, words.values()), *map(_clause, _list(item, "clauses"))]
            terms.append(checked_weights(item.get("vector", {}), "vector"))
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


def refuse_list(source: Source) -> None:
    if source.head.lstrip().startswith("["):
        raise source.error(1, "this is one JSON list; write one object to a line instead")


def json_objects(lines: Iterable[tuple[int, str]], source: Source) -> Numbered:
    return [(number, parse_json(line, source, number)) for number, line in lines if line.strip()]


def plain_keys(item: Mapping[str, Any]) -> dict[str, Any]:
    return {plain(key): value for key, value in item.items()}


def checked_weights(given: Any, key: str) -> dict[str, float]:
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
    if not isinstance(given, dict) or not {"text"} <= (given := plain_keys(given)).keys() <= keys:
        raise UserError(f"{_CLAUSE}, with the keys {listed(sorted(keys))}; found {quoted(given)}")
    if re.fullmatch(r"[0-9]{1,9}(\.0*)?", str(given.get("window"))):
        given["window"] = int(float(given["window"]))
    given["weight"] = _number(given.get("weight", 1), given["text"])
    return Clause(**given)
