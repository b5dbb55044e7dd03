"""The layouts of tagged sentences: CoNLL columns, CoNLL-U and `word:TAG` lines.

Lines are a table of `line` and `text`. Tokens are a table of `line`, `sentence` and `cells`.
"""

import re

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.ragged import offsets_of
from ir_lab.formats.rows import quoted
from ir_lab.formats.source import read_chunks

_CONLLU_TAGS = {"upos": 3, "xpos": 4}
_CONLLU_ROW = re.compile(r"\d+([-.]\d+)?(\t[^\t]+){9}\s*$")
_SLOT = r"^\S+:[^\s:]+$"
_TEXT, _CELLS = pl.col("text"), pl.col("cells")


def read_columns(
    path: StrPath, tag_column: str | None, encoding: str
) -> tuple[list[pl.Series], np.ndarray, pl.Series | None]:
    """The input columns, each sentence's offset among the tokens, and the tags."""
    lines = pl.concat(
        pl.DataFrame({"line": numbers, "text": texts}, {"line": pl.Int64, "text": pl.String})
        for numbers, texts in [
            ([], []),
            *((c.line_numbers, c.series()) for c in read_chunks(path, encoding=encoding)),
        ]
    )
    start = [s for s in lines["text"][:200] if s.strip() and not s.startswith("#")][:20]
    if any(map(_CONLLU_ROW.match, start)):
        tokens, columns = _conllu(path, lines, tag_column or "upos")
        tag_column = "none" if tag_column == "none" else None
    elif 2 * sum(map(_has_slots, start)) > len(start):
        tokens, columns = _slots(path, lines)
    else:
        tokens = _blocks(lines)
        columns = _equal_columns(path, tokens)
    if tokens.is_empty():
        raise UserError(f"{path} holds no sentences")
    offsets = offsets_of(tokens["sentence"].rle().struct.field("len").to_numpy())
    if tag_column == "none":
        return columns, offsets, None
    if len(columns) == 1:
        raise UserError.at(path, tokens["line"][0], "found no tag; put one after a space or a tab")
    choices = [str(number) for number in range(1, len(columns) + 1)]
    if tag_column not in (None, *choices):
        raise UserError.unknown(f"--tag-column for {path}", tag_column, choices)
    place = int(tag_column or len(columns)) - 1
    return columns[:place] or columns[1:], offsets, columns[place]


def _blocks(lines: pl.DataFrame, *, tabbed: bool = False) -> pl.DataFrame:
    """A word may hold a space only where tabs separate the cells of every line."""
    # "#" is also a word, so only CoNLL-U's "# key = value" is taken for a comment.
    lines = lines.filter(~_TEXT.str.contains(r"^# [\w ]+ = "))
    is_gap = lines["text"].str.contains(r"^\s*(-DOCSTART-|$)")
    lines = lines.with_columns(sentence=is_gap.cum_sum()).filter(~is_gap)
    texts = lines["text"].str.strip_chars(" \t")
    if tabbed or texts.str.contains("\t", literal=True).all():
        separator, untidy, gap = "\t", [" \t", "\t ", "\t\t"], r" *\t[ \t]*"
    else:
        separator, untidy, gap = " ", ["\t", "  "], r"[ \t]+"
    if texts.str.contains_any(untidy).any():
        texts = texts.str.replace_all(gap, separator)
    return lines.select("line", "sentence", cells=texts.str.split(separator))


def _equal_columns(path: StrPath, tokens: pl.DataFrame) -> list[pl.Series]:
    if tokens.is_empty():
        return []
    first_line, width = tokens["line"][0], len(tokens["cells"][0])
    for line, _, cells in _first(tokens, _CELLS.list.len() != width):
        raise UserError.at(
            path,
            line,
            f"found {len(cells)} columns, but line {first_line} has {width}; give each word a "
            "line of the same columns, and leave a blank line between sentences",
        )
    return [tokens["cells"].list.get(place) for place in range(width)]


def _conllu(path: StrPath, lines: pl.DataFrame, tag: str) -> tuple[pl.DataFrame, list[pl.Series]]:
    if tag not in (*_CONLLU_TAGS, "none"):
        raise UserError.unknown("--tag-column for CoNLL-U", tag, _CONLLU_TAGS)
    tokens = _blocks(lines.filter(~_TEXT.str.starts_with("#")), tabbed=True)
    for line, _, cells in _first(tokens, _CELLS.list.len() != 10):
        raise UserError.at(path, line, f"found {len(cells)} fields; CoNLL-U has 10")
    # Multiword tokens and empty nodes are no words.
    tokens = tokens.filter(~_CELLS.list.first().str.contains(r"^\d+[-.]\d+$"))
    if tag == "none":
        return tokens, [tokens["cells"].list.get(1)]
    for line, _, _ in _first(tokens, _CELLS.list.get(_CONLLU_TAGS[tag]) == "_"):
        raise UserError.at(path, line, f"this word has no {tag}; give it one")
    return tokens, [tokens["cells"].list.get(place) for place in (1, _CONLLU_TAGS[tag])]


def _has_slots(line: str) -> bool:
    return all(re.match(_SLOT, token) for token in line.partition("<=>")[0].split())


def _slots(path: StrPath, lines: pl.DataFrame) -> tuple[pl.DataFrame, list[pl.Series]]:
    # What follows the arrow is the query's intent.
    slots = _TEXT.str.split("<=>").list.first().str.extract_all(r"\S+")
    tokens = lines.select("line", sentence="line", text=slots).explode("text").drop_nulls()
    for line, _, token in _first(tokens, ~_TEXT.str.contains(_SLOT)):
        raise UserError.at(path, line, f"{quoted(token)} has no tag; write word:TAG")
    tags = tokens["text"].str.split(":").list.last()
    return tokens, [tokens["text"].str.strip_suffix(":" + tags), tags]


def _first(tokens: pl.DataFrame, faulty: pl.Expr) -> list[tuple]:
    """The first faulty row, if there is one."""
    return tokens.filter(faulty).head(1).rows()
