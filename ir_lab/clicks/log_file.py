"""Click logs on disk. docs/clicks.md describes the format."""

import io
import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ir_lab.clicks.lists import SharedLists, nested
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.log_tables import KNOWN_NAMES, NAMES, RESULT_COLUMNS, log_from_table
from ir_lab.clicks.users import ClickNoise
from ir_lab.core.atomic import atomic_file
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.executor import ordered_map
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.formats.output import writing
from ir_lab.formats.rows import Rows, joined, plain
from ir_lab.formats.source import Source, open_source, uncompressed_name, unpacking
from ir_lab.formats.table import Table
from ir_lab.formats.yandex import is_yandex_sample, yandex_pages

VERSION = 1
MARK = "ir-lab click log"
MAX_TEXT_ROWS = 50_000_000
_WRITERS = 2  # one lays out rows while polars spells those of the other
_RECORD = re.compile(rf'(?m)^("?)# {MARK} (.*?)\1[\s,;]*$')  # a spreadsheet puts it in quotes
_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}


def read_log(path: StrPath, *, encoding: str = "utf-8") -> ClickLog:
    with open_source(path, encoding=encoding) as source:
        if source.raw.peek(4)[:4] == b"PAR1":  # type: ignore[attr-defined]
            with unpacking(source.name):
                file = pq.ParquetFile(source.raw, page_checksum_verification=True)
                record = (file.schema_arrow.metadata or {}).get(MARK.encode(), b"").decode()
                noise, origin = _read_record(record, source.name)
                table, codes = _decoded(file.read())
            log = log_from_table(table, source.name, codes=codes)
        else:
            comment = _RECORD.search(source.head)
            record = comment[2].replace(2 * comment[1], comment[1]) if comment else ""
            noise, origin = _read_record(record, source.name)
            rows = _text_rows(source)
            log = log_from_table(rows.cells, source.name, lines=rows.lines)
    return replace(log, noise=noise, origin=origin)


def write_log(log: ClickLog, path: StrPath) -> None:
    noise = log.noise and asdict(log.noise)
    record = json.dumps({"version": VERSION, "origin": dict(log.origin), "noise": noise})
    suffix = Path(uncompressed_name(str(path))).suffix.lower()
    if suffix in _SEPARATORS:
        _write_results(log, path, record, _SEPARATORS[suffix])
        return
    with atomic_file(path) as temporary:
        _write_pages(log, temporary, record)


def _read_record(record: str, name: str) -> tuple[ClickNoise | None, dict[str, Any]]:
    try:
        facts: Any = json.loads(record) if record else {"version": VERSION}
        if facts["version"] <= VERSION:
            noise = facts.get("noise") and ClickNoise(
                *(tuple(map(float, facts["noise"][key])) for key in ("eps_plus", "eps_minus"))
            )
            return noise or None, dict(facts.get("origin") or {})
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{name}: its '{MARK}' record is faulty ({error}); see docs/clicks.md, or remove it"
        ) from None
    raise UserError(
        f"{name} is a click log in format version {facts['version']}, and this ir_lab reads up "
        f"to version {VERSION}; upgrade ir_lab"
    )


def _decoded(table: pa.Table) -> tuple[pl.DataFrame, dict[str, np.ndarray]]:
    """The table, and its dictionary columns' codes. Rows share a dictionary's strings."""
    columns, codes = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            coded = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            indices = pl.Series(coded.indices).cast(pl.Int64)
            columns[name] = pl.Series(coded.dictionary).gather(indices)
            codes[name] = indices.fill_null(-1).to_numpy()
        else:
            columns[name] = pl.Series(column)
    return pl.DataFrame(columns), codes


def _text_rows(source: Source) -> Rows:
    if is_yandex_sample(source):
        return yandex_pages(source)
    # A production log's other columns, such as a time or the query, may hold spaces.
    words = bool(_RECORD.search(source.head)) or not re.search("[\t,;|]", source.head)
    table = Table(source, KNOWN_NAMES, words=words)
    if not table.has_header:
        raise source.error(
            table.first_line,
            f"a click log starts with a header that names {', '.join(RESULT_COLUMNS)}; "
            "see docs/clicks.md",
        )
    known = [name for name in table.columns if plain(name) in KNOWN_NAMES]
    others = [pl.lit(None).alias(name) for name in table.columns if name not in known]
    parts = []
    with progress(f"Reading {source.name}", 1) as advance:
        for rows in table.rows():
            compact = (_compact(name, trim=not rows.are_words) for name in known)
            parts.append(replace(rows, cells=rows.cells.with_columns(*compact, *others)))
            advance(rows.progress)
    rows = joined(parts, source.name, "pages")
    return replace(rows, cells=rows.cells.rechunk())


def _compact(name: str, *, trim: bool) -> pl.Expr:
    """A column as categories. Pages and topics go on for several rows, which are looked up once."""
    column = pl.col(name)
    if plain(name) not in (*NAMES["page_id"], *NAMES["topic_id"]):
        return (column.str.strip_chars() if trim else column).cast(pl.Categorical)
    starts = column.ne_missing(column.shift()) | (pl.int_range(pl.len()) == 0)
    heads = column.filter(starts).str.strip_chars().cast(pl.Categorical)
    return heads.gather(starts.cum_sum() - 1)


def _write_results(log: ClickLog, path: StrPath, record: str, separator: str) -> None:
    """A row for each result."""
    offsets = offsets_of(log.depths)
    if offsets[-1] > MAX_TEXT_ROWS:
        raise UserError(
            f"{path} would have {offsets[-1]:,} rows, and the limit for text is {MAX_TEXT_ROWS:,}; "
            "name it .parquet, or show fewer results with --cutoff"
        )
    quoting: Any = "never" if separator == "\t" else "necessary"

    def text_of(piece: slice) -> tuple[int, io.BytesIO]:
        rows, text = log.take(np.arange(piece.start, piece.stop)).to_frame(), io.BytesIO()
        rows.with_columns(pl.col("page_id") + piece.start).write_csv(
            text, separator=separator, include_header=piece.start == 0, quote_style=quoting
        )
        return piece.stop - piece.start, text

    with writing(path) as file, progress(f"Writing {path}", log.n_pages) as advance:
        file.write(f"# {MARK} {record}\n".encode())
        for n_pages, text in ordered_map(text_of, pieces(offsets, 200_000), threads=_WRITERS):
            file.write(text.getbuffer())
            advance(n_pages)


def _write_pages(log: ClickLog, path: Path, record: str) -> None:
    """A row for each page. One dictionary for each column stores a repeated list once."""
    topics = pl.Series(log.page_topics)
    columns = {
        "topic_id": log.pairs["topic_id"].gather(topics).to_arrow(),
        "doc_ids": _dictionary(log.rankings, log.pairs["doc_id"]),
        "clicked_ranks": _dictionary(SharedLists.merging(log.clicks)),
    }
    if log.propensities is not None:
        columns["propensities"] = _dictionary(log.propensities)
    table = pa.table(columns, metadata={MARK: record})
    pq.write_table(
        table,
        path,
        compression="zstd",
        row_group_size=max(1, log.n_pages),
        dictionary_pagesize_limit=2**31 - 1,
        write_statistics=False,
        write_page_checksum=True,
    )


def _dictionary(column: SharedLists, names: pl.Series | None = None) -> pa.DictionaryArray:
    """Each page's list as text with spaces between the items, which `names` spells if given."""
    column = column.pruned()
    values = column.lists.values
    items = pl.Series(values).cast(pl.String) if names is None else names.gather(values)
    texts = nested(column.lists.offsets, items).list.join(" ").to_arrow().dictionary_encode()
    return texts.take(pl.Series(column.of_page).to_arrow())
