"""Qrels, in any format."""

import re
from dataclasses import replace

import polars as pl

from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.ids import first_repeat
from ir_lab.core.qrels import Qrels
from ir_lab.formats import irds
from ir_lab.formats.archive import QRELS, open_part
from ir_lab.formats.jsonl import holds_json, json_rows
from ir_lab.formats.nested import is_nested, nested_rows
from ir_lab.formats.output import writing
from ir_lab.formats.pairs import DOC, TOPIC, numbers, refuse_comment_ids, trec_lines, twice
from ir_lab.formats.parquet import is_parquet, parquet_rows
from ir_lab.formats.rows import Rows, gather, joined, quoted
from ir_lab.formats.source import Source
from ir_lab.formats.squad import is_squad, squad_questions
from ir_lab.formats.table import Table

FORMATS = {
    "trec": "topic, iteration, document and grade",
    "beir": "topic, document and grade",
    "smart": "topic and document, each pair relevant",
    "cranfield": "topic, document and a code from 1 (best) to 4",
    "subtopics": "topic, subtopic, document and grade",
}
_GRADE = ("grade", "relevance", "rel", "label", "judgment", "judgement", "score", "rating")
_ITERATION = ("subtopicid", "subtopic", "iteration", "iter", "q0")
_NAMES = {*TOPIC, *DOC, *_GRADE, *_ITERATION}


def read_qrels(source: StrPath, *, format: str | None = None, encoding: str = "utf-8") -> Qrels:
    """Read a file, the qrels of a folder or an archive, or `irds:NAME`.

    `format` is one of `FORMATS`. It is needed only where the file does not show which.
    """
    if format not in (None, *FORMATS):
        raise UserError.unknown("--qrels-format", format, FORMATS)
    if irds.is_irds(source):
        rows = joined(irds.irds_rows(str(source), "qrels", _NAMES), str(source), "judgments")
        if format is None and str(source) == irds.CRANFIELD:
            format = "cranfield"
            note(f"{source}: code 1 is the best, so grades are 5 minus the code, and 0 for -1")
    else:
        with open_part(source, QRELS, encoding=encoding) as file:
            if not is_parquet(file) and _is_letor(file, format):
                from ir_lab.formats.letor import letor_from

                return letor_from(file)[1]
            rows = _rows(file, format)
    grades = _grades(rows)
    frame = pl.DataFrame(
        {
            "topic_id": rows.ids(TOPIC, "topic"),
            "doc_id": rows.ids(DOC, "document"),
            "grade": _from_cranfield(rows, grades) if format == "cranfield" else grades,
        }
    )
    if format == "subtopics":
        frame = frame.group_by("topic_id", "doc_id", maintain_order=True).max()
        note(
            f"{rows.source}: {len(rows):,} judgments by subtopic make {frame.height:,} by topic, "
            "each with its document's highest grade"
        )
    _refuse_repeats(rows, frame)
    return Qrels(frame)


def write_qrels(qrels: Qrels, path: StrPath) -> None:
    """Write TREC qrels."""
    refuse_comment_ids(qrels.topic_ids)
    with writing(path) as file:
        file.write(trec_lines(qrels.frame.select("topic_id", pl.lit(0), "doc_id", "grade")))


def _is_letor(source: Source, format: str | None) -> bool:
    """Some row has a `qid:`, or the first is a label and `number:value`s, as LightGBM has it."""
    if re.search(r"(?im)^[ \t]*+\S++[ \t]++qid:", source.head):
        return True
    first_row = r"(?:\s*+#.*+)*+\s*+[-+.\d]++(?:[ \t]++\d++:\S*+)++[ \t]*+(?:[#\n]|\Z)"
    return format is None and bool(re.match(first_row, source.head))


def _rows(source: Source, format: str | None) -> Rows:
    if is_parquet(source):
        return joined(parquet_rows(source, _NAMES), source.name, "judgments")
    if is_squad(source):
        return joined(gather(squad_questions(source), source.name), source.name, "judgments")
    if is_nested(source):
        return joined(nested_rows(source, "grade"), source.name, "judgments")
    if holds_json(source):
        return joined(json_rows(source, _NAMES), source.name, "judgments")
    expected = "the same fields on every line, and no spaces in ids"
    table = Table(source, _NAMES, words=True, expected=expected)
    rows = joined(table.rows(), source.name, "judgments")
    if table.has_header:
        if format == "smart" and rows.column(_GRADE) is None:
            return replace(rows, cells=rows.cells.with_columns(grade=pl.lit("1")))
        return rows
    format, width = format or _format_of(rows), rows.cells.width
    if format == "smart" and width >= 2:
        return _from_smart(rows)
    if width != (4 if format in ("trec", "subtopics") else 3):
        raise rows.error(0, f"found {width} fields; --qrels-format {format} has {FORMATS[format]}")
    names = ["topic", *["iteration"] * (width == 4), "document", "grade"]
    return replace(rows, cells=rows.cells.rename(dict(zip(rows.keys, names, strict=True))))


def _format_of(rows: Rows) -> str:
    width = rows.cells.width
    if width == 4:
        zeros = rows.cells.select(
            (pl.all().cast(pl.Float64, strict=False) == 0).all(ignore_nulls=False)
        )
        _, iteration, document, grade = zeros.row(0)
        if document and grade and not iteration and rows.cells["2"].ne("Q0").any():
            note(
                f"{rows.source}: these are SMART qrels, so each pair is relevant despite its zeros"
            )
            return "smart"
        return "trec"
    if width == 3:
        cause = (
            "three columns with no header do not show what they mean; give --qrels-format beir if "
            "a higher grade is better, cranfield if 1 is the best, or smart if all are relevant"
        )
    elif width == 2:
        cause = "found no grades; if every pair is relevant, give --qrels-format smart"
    else:
        hint = " (this looks like a run)" if width == 6 else ""
        cause = f"found {width} fields{hint}; expected {FORMATS['trec']}"
    raise rows.error(0, cause)


def _from_smart(rows: Rows) -> Rows:
    """SMART pads its numbers to a fixed width: `05 0756` is topic 5 and document 756."""
    if rows.cells.width == 4:
        rows.refuse(
            rows.cells["3"].cast(pl.Float64, strict=False) != 0,
            lambda _: "these are not SMART qrels, whose third field is 0; try --qrels-format trec",
        )
    elif rows.cells.width == 3:
        third = rows.cells["3"].cast(pl.Float64, strict=False).fill_null(1)
        rows.refuse(
            (third <= 0) & (third > 0).any(),
            lambda _: "this pair is graded not relevant; try --qrels-format cranfield or beir",
        )
    pairs = rows.cells.select(topic_id=pl.nth(0), doc_id=pl.nth(1))
    bare = pairs.select(pl.all().str.replace(r"^0+([0-9]+)$", "$1"))
    if not bare.equals(pairs):
        note(f"{rows.source}: dropped the zeros that pad SMART's numbers, as in 01")
    return replace(rows, cells=bare.with_columns(grade=pl.lit("1")))


def _grades(rows: Rows) -> pl.Series:
    values = numbers(rows, _GRADE)
    grades = values.cast(pl.Int32, strict=False)
    rows.refuse(
        grades != values,
        lambda row: f"the grade {quoted(values[row])} is not a whole number; scale or round it",
    )
    return grades


def _from_cranfield(rows: Rows, codes: pl.Series) -> pl.Series:
    grades = codes.replace_strict({1: 4, 2: 3, 3: 2, 4: 1, 5: 0, -1: 0}, default=None)
    rows.refuse(
        grades.is_null(),
        lambda row: f"{codes[row]} is not one of Cranfield's codes; try --qrels-format beir",
    )
    return grades.cast(pl.Int32)


def _refuse_repeats(rows: Rows, frame: pl.DataFrame) -> None:
    if not (repeat := first_repeat(frame.select("topic_id", "doc_id"))):
        return
    cure, iterations = "keep one", rows.column(_ITERATION)
    if iterations is not None and iterations[repeat[0]] != iterations[repeat[1]]:
        cure += ", or give --qrels-format subtopics to take each document's highest grade"
    lines = int(rows.lines[repeat[0]]), int(rows.lines[repeat[1]])
    topic_id, doc_id, _ = frame.row(repeat[0])
    raise twice(rows.source, lines, topic_id, doc_id, cure)
