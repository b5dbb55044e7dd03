"""JSON Lines: one object to a line. Also a JSON list of such objects, or indented ones."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterator
from itertools import cycle
from typing import Any

import polars as pl

from ir_lab.core.errors import UserError
from ir_lab.formats.rows import Record, Rows, gather, plain, quoted, rows_of
from ir_lab.formats.source import Chunk, Source

# Numbers keep their spelling, because they may be ids.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_MARK = re.compile(r"[ \t\r\n]*(.?)[ \t\r\n]*")
_NEXT_ITEM = re.compile(r"[^\s,]")
_SAMPLED_LINES = 64
_BLOCK_BYTES = 1 << 20  # Arrow's scratch memory stays in use; a longer line takes the slow way


def is_json(source: Source) -> bool:
    is_named = source.suffix in (".jsonl", ".ndjson", ".json")
    return is_named or bool(re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', source.head))


def holds_json(source: Source) -> bool:
    """A name is not enough for runs and qrels, which are written as TREC's under any."""
    return is_json(source) and bool(re.search(r'\{\s*"', source.head))


def parse_json(text: str, source: Source, first_line: int = 1) -> Any:
    try:
        return _DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise _invalid(error, source, first_line) from None


def _invalid(error: json.JSONDecodeError | RecursionError, source: Source, line: int) -> UserError:
    if isinstance(error, RecursionError):
        return source.error(line, "the JSON is nested too deeply; flatten it")
    cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return source.error(line + error.lineno - 1, f"not valid JSON ({cause}); mend or remove it")


def json_rows(source: Source, names: Collection[str]) -> Iterator[Rows]:
    """The values of the keys that go by `names`, as `rows.plain` spells them."""
    if re.match(r"\s*(\[|\{\s*\n)", source.head):
        yield from gather(_listed(source, names), source.name, lambda: source.position)
        return
    for chunk in source.chunks():
        rows = _typed(chunk, source, names)
        yield _exact(chunk, source, names) if rows is None else rows


def _typed(chunk: Chunk, source: Source, names: Collection[str]) -> Rows | None:
    """The quick way, for lines that have only the keys and types of a sample.

    Arrow, unlike polars, refuses a value of another type rather than convert it.
    """
    import pyarrow as pa
    from pyarrow import json as arrow_json

    types = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    try:
        sample = _sample(chunk)
        unread = tuple(key for key in sample if plain(key) not in names)
        nested = [key for key in unread if isinstance(sample[key], dict | list)]
        schema = {k: types.get(type(v), pa.string()) for k, v in sample.items() if k not in nested}
        # To pass over nested values Arrow must ignore all unknown keys, so watch for wanted ones.
        absent = {form for n in names if nested for form in (n, n.title())} - set(sample)
        table = arrow_json.read_json(
            pa.BufferReader(chunk.data),
            arrow_json.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
            arrow_json.ParseOptions(
                pa.schema(schema | dict.fromkeys(absent, pa.null())),
                unexpected_field_behavior="ignore" if nested else "error",
            ),
        )
    except (ValueError, TypeError, AttributeError, RecursionError, pa.ArrowException):
        return None
    cells = pl.DataFrame(table.select([key for key in sample if key not in unread]))
    if (
        cells.width < 2
        or cells.height != chunk.n_lines
        or any(dtype not in (pl.String, pl.Int64) for dtype in cells.dtypes)
        # Arrow cannot tell a null text, which is an empty document, from a missing one.
        or cells.select(pl.sum_horizontal(pl.all().is_not_null()).min()).item() < 2
    ):
        return None
    return Rows(cells.cast(pl.String), source.name, chunk.line_numbers, chunk.progress, unread)


def _sample(chunk: Chunk) -> dict[str, Any]:
    """A value for each key of some lines from all over `chunk`, and not null if there is one."""
    sample: dict[str, Any] = {}
    step, start = len(chunk.data) // _SAMPLED_LINES, 0
    while start < len(chunk.data):
        end = chunk.data.index(b"\n", start, start + _BLOCK_BYTES)
        item = json.loads(chunk.data[start:end])
        sample |= {key: value for key, value in item.items() if sample.get(key) is None}
        start = chunk.data.find(b"\n", max(end, start + step)) + 1 or len(chunk.data)
    if len(sample) > 200:
        raise ValueError("Arrow would make a column of each")
    return sample


def _exact(chunk: Chunk, source: Source, names: Collection[str]) -> Rows:
    records = [
        record_of(parse_json(line, source, number), number, names, source.error)
        for number, line in chunk.lines()
        if line.strip()
    ]
    return rows_of(records, source.name, chunk.progress)


def _listed(source: Source, names: Collection[str]) -> Iterator[Record]:
    text = source.text()
    is_list = re.match(r"\s*\[", text)
    values = items_within(text, source, _DECODER, ",", "]") if is_list else _in_a_row(text, source)
    return (record_of(item, line, names, source.error) for line, item in values)


def _in_a_row(text: str, source: Source) -> Iterator[tuple[int, Any]]:
    start, end, line = 0, 0, 1
    while item_start := _NEXT_ITEM.search(text, end):
        line += text.count("\n", start, item_start.start())
        start = item_start.start()
        item, end = _value_at(start, line, text, source, _DECODER)
        yield line, item


def items_within(
    text: str, source: Source, decoder: json.JSONDecoder, separators: str, closer: str
) -> Iterator[tuple[int, Any]]:
    """The lines and items of the one list in `text`, or the keys and values of the one object.

    Only one item is held as Python objects at a time.
    """
    start, line, mark = 0, 1, _MARK.match(text)
    assert mark
    if re.compile(rf"\{closer}\s*\Z").match(text, mark.end()):
        return
    for separator in cycle(separators):
        line += text.count("\n", start, mark.end())
        start = mark.end()
        item, end = _value_at(start, line, text, source, decoder)
        mark = _MARK.match(text, end)
        assert mark
        ends = separator == "," and mark[1] == closer and mark.end() == len(text)
        if not (ends or mark[1] == separator) or (separator == ":" and text[start] != '"'):
            parse_json(text, source)  # which says what is wrong
        yield line, item
        if ends:
            return


def _value_at(
    start: int, line: int, text: str, source: Source, decoder: json.JSONDecoder
) -> tuple[Any, int]:
    try:
        return decoder.raw_decode(text, start)
    except (json.JSONDecodeError, RecursionError) as error:
        raise _invalid(error, source, line if isinstance(error, RecursionError) else 1) from None


def record_of(
    item: object, line: int, names: Collection[str], error: Callable[[int, str], Exception]
) -> Record:
    """The values of the keys that go by `names`, as text. A list of strings is joined."""
    if not isinstance(item, dict):
        raise error(line, f'expected an object, as in {{"id": "1", ...}}, not {quoted(item)}')
    cells, unread = {}, []
    for key, value in item.items():
        if plain(key) not in names:
            unread.append(key)
        elif isinstance(value, str):
            cells[key] = value
        elif value is None or (isinstance(value, float) and math.isnan(value)):
            cells[key] = ""
        elif isinstance(value, list) and all(isinstance(part, str) for part in value):
            cells[key] = "\n".join(value)
        else:
            raise error(line, f"{quoted(key)} must be a string, not {quoted(value)}")
    return Record(line, cells, unread)
