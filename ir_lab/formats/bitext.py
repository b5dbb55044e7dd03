"""Translation pairs, and the sentence lists and gold pairs of bitext mining (BUCC's format)."""

import re
from dataclasses import replace

import polars as pl

from ir_lab.core import tables
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.ids import first_repeat
from ir_lab.formats.output import writing
from ir_lab.formats.rows import ANY_ID, Rows, joined, listed, quoted
from ir_lab.formats.source import Source, open_source, uncompressed_name
from ir_lab.formats.table import Table

_SOURCE = ("source", "src", "sourcetext", "sentence1")
_TARGET = ("target", "tgt", "trg", "targettext", "translation", "sentence2")
_SOURCE_ID = ("sourceid", "srcid", *_SOURCE)
_TARGET_ID = ("targetid", "tgtid", "trgid", *_TARGET)
_SENTENCE = ("sentence", "text")
_SENTENCE_ID = ("sentenceid", *ANY_ID)


def read_pairs(source: StrPath, target: StrPath | None, *, encoding: str) -> pl.DataFrame:
    """The columns `source` and `target`, from two line-aligned files or from one table."""
    rows = _pair_table(source, encoding) if target is None else _aligned(source, target, encoding)
    n_texts = rows.cells.select(pl.sum_horizontal(pl.all() != "")).to_series()
    if halves := rows.filter(n_texts == 1):
        note(
            f"{rows.source}: left out {len(halves):,} of the pairs because one side is empty, "
            f"the first on line {halves.lines[0]}"
        )
    return joined([rows.filter(n_texts == 2)], rows.source, "pairs").cells


def write_pairs(pairs: pl.DataFrame, path: StrPath) -> None:
    """Rows begin with their score, or else a number, lest an opening quote be taken for CSV's."""
    if "score" in pairs.columns:
        pairs = pairs.select("score", pl.exclude("score"))
    else:
        pairs = pairs.with_row_index("number", 1)
    with writing(path) as file:
        if uncompressed_name(str(path)).lower().endswith(".csv"):
            file.write(f"{tables.Table(pairs.columns, pairs.rows()).render('csv')}\n".encode())
        else:
            one_line = pairs.with_columns(pl.col(pl.String).str.replace_all(r"[\t\r\n]", " "))
            file.write(one_line.write_csv(separator="\t", quote_style="never").encode())


def read_sentences(path: StrPath, *, encoding: str) -> pl.DataFrame:
    """The columns `id` and `text`. The sentences of a file without ids go by their lines."""
    with open_source(path, encoding=encoding) as file:
        if _has_ids(file):
            table = Table(file, {*_SENTENCE_ID, *_SENTENCE}, expected="an id, a tab and a sentence")
            rows = _two_columns(table, {"id": _SENTENCE_ID, "text": _SENTENCE}, "sentences")
        else:
            lines = _lines(file)
            numbered = lines.cells.with_columns(id=pl.Series(lines.lines).cast(pl.String))
            rows = replace(lines, cells=numbered.select("id", "text"))
    rows = joined([rows.filter(rows.cells["text"] != "")], rows.source, "sentences")
    ids = rows.ids(["id"], "sentence")
    if repeat := first_repeat(ids.to_frame()):
        raise rows.error(
            repeat[1],
            f"sentence id {quoted(ids[repeat[0]])} is already used on line "
            f"{rows.lines[repeat[0]]}; give each sentence its own",
        )
    return rows.cells


def read_gold(
    path: StrPath, sources: pl.DataFrame, targets: pl.DataFrame, *, encoding: str
) -> pl.DataFrame:
    """The texts, as `source` and `target`, of pairs of ids from `read_sentences`."""
    with open_source(path, encoding=encoding) as file:
        expected = "a source's id, a tab and a target's id"
        table = Table(file, {*_SOURCE_ID, *_TARGET_ID}, words=True, expected=expected)
        rows = _two_columns(table, {"source": _SOURCE_ID, "target": _TARGET_ID}, "gold pairs")

    def texts(side: str, sentences: pl.DataFrame) -> pl.Series:
        ids = rows.cells[side]
        found = ids.replace_strict(sentences["id"], sentences["text"], default=None)
        rows.refuse(
            found.is_null(),
            lambda row: (
                f"no {side} sentence has the id {quoted(ids[row])} (theirs are such as "
                f"{quoted(sentences['id'][0])}); check the order of the files and of the columns"
            ),
        )
        return found

    return pl.DataFrame([texts("source", sources), texts("target", targets)])


def _lines(file: Source) -> Rows:
    """Trimmed lines, up to the last that is not blank."""
    parts = (
        Rows(chunk.series().str.strip_chars().to_frame("text"), file.name, chunk.line_numbers)
        for chunk in file.chunks()
    )
    rows = joined(parts, file.name, "sentences")
    before_end = (rows.cells["text"] != "").cum_sum(reverse=True) > 0
    return joined([rows.filter(before_end)], file.name, "sentences")


def _aligned(source: StrPath, target: StrPath, encoding: str) -> Rows:
    sides = []
    for path in (source, target):
        with open_source(path, encoding=encoding) as file:
            sides.append(_lines(file))
    first, second = sides
    if len(first) != len(second):
        raise UserError(
            f"{source} ends on line {len(first):,} and {target} on line {len(second):,}; each line "
            "must translate the same line of the other file, so look for a title or a blank line"
        )
    cells = pl.DataFrame({"source": first.cells["text"], "target": second.cells["text"]})
    return Rows(cells, f"{source} and {target}", first.lines)


def _pair_table(path: StrPath, encoding: str) -> Rows:
    with open_source(path, encoding=encoding) as file:
        expected = "a sentence, a tab and its translation"
        table = Table(file, {*_SOURCE, *_TARGET}, expected=expected)
        if not table.has_header and table.separator != "\t":
            # Sentences hold commas, so plain text would be cut into false pairs.
            raise file.error(
                table.first_line,
                "found neither tabs nor a header; give a second file with the translations, "
                "or head the columns source and target",
            )
        rows = _two_columns(table, {"source": _SOURCE, "target": _TARGET}, "pairs")
    if table.separator == "\t":
        tabbed = rows.cells.select(pl.any_horizontal(pl.all().str.contains("\t"))).to_series()
        rows.refuse(tabbed, lambda _: f"found 3 fields or more; expected {expected}")
    if not table.has_header:
        note(f"{path} has no header of source and target, so line {rows.lines[0]} is a pair")
    return rows


def _has_ids(file: Source) -> bool:
    lines = [line for line in file.head.split("\n")[:100] if line.strip()]
    tabbed = sum(bool(re.match(r" *\S+ *\t", line)) for line in lines)
    return file.suffix in (".csv", ".tsv") or 2 * tabbed > len(lines)


def _two_columns(table: Table, names: dict[str, tuple[str, ...]], what: str) -> Rows:
    """The columns that go by `names`, trimmed; without a header, the only two."""
    rows = joined(table.rows(), table.source.name, what)
    if table.has_header:
        columns = [rows.column(known) for known in names.values()]
        found = f"the columns {listed(table.columns)}"
    else:
        columns = list(rows.cells) if rows.cells.width == 2 else [None]
        found = f"{rows.cells.width} columns and no header"
    if any(column is None for column in columns):
        way_out = f"name the two to use {' and '.join(names)}"
        raise table.source.error(table.first_line, f"found {found}; {way_out}")
    cells = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return replace(rows, cells=cells.select(pl.all().fill_null("").str.strip_chars()))
