"""Qrels and runs as one JSON object of objects, as ranx, pytrec_eval and BEIR hold them."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter

import numpy as np
import polars as pl

from ir_lab.core.ragged import offsets_of, owners
from ir_lab.formats.jsonl import items_within
from ir_lab.formats.rows import DOC_ID, TOPIC_ID, Rows, plain, quoted
from ir_lab.formats.source import Source

# Pairs, since a dict would hide a key that is there twice.
_PAIRS_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=tuple)
_PAIRS_AT_ONCE = 100_000


def is_nested(source: Source) -> bool:
    key = r'\s*"[^"\n]*"\s*:\s*'
    return bool(re.match(rf"\s*\{{{key}\{{[^{{}}]*+(\Z|\}}\s*(\}}|,{key}\{{))", source.head))


def nested_rows(source: Source, what: str) -> Iterator[Rows]:
    """From {topic: {document: `what`}}. A row's line is its topic's."""
    entries, size = items_within(source.text(), source, _PAIRS_DECODER, ":,", "}"), 0
    topics: list[tuple[int, str, tuple]] = []
    has_topic_column = has_doc_column = False
    for (line, topic_id), (_, pairs) in zip(entries, entries, strict=True):
        has_topic_column |= plain(topic_id) in TOPIC_ID
        has_doc_column |= plain(topic_id) in DOC_ID
        if has_topic_column and has_doc_column:  # as pandas writes a table by default
            cause = "these keys name columns, not topics; write it with orient='records'"
            raise source.error(line, cause)
        if not isinstance(pairs, tuple) or set(map(type, map(itemgetter(1), pairs))) - {str}:
            example = f'{quoted(topic_id)}: {{"d1": 1}}'.replace("'", '"')
            raise source.error(line, f"expected a {what} for each document, as in {example}")
        topics.append((line, topic_id, pairs))
        if (size := size + len(pairs)) >= _PAIRS_AT_ONCE:
            yield _pair_rows(topics, source, what)
            topics, size = [], 0
    if size:
        yield _pair_rows(topics, source, what)


def _pair_rows(topics: list[tuple[int, str, tuple]], source: Source, what: str) -> Rows:
    lines, topic_ids, pairs = zip(*topics, strict=True)
    flat = list(chain.from_iterable(chain.from_iterable(pairs)))
    topic = owners(offsets_of(list(map(len, pairs))))
    try:
        cells = {"topic_id": pl.Series(topic_ids).gather(topic), "doc_id": flat[::2]}
        frame = pl.DataFrame(cells | {what: flat[1::2]})
    except (UnicodeEncodeError, TypeError):
        raise source.error(lines[0], "an id has half of a surrogate pair; remove it") from None
    return Rows(frame, source.name, np.array(lines)[topic])
