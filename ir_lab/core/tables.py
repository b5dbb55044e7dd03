"""Tables of text and numbers, for a terminal, a paper, a spreadsheet or a program.

In every format text stays text, and nothing is cut.
"""

import csv
import html
import io
import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, NamedTuple, get_args

from ir_lab.core.errors import UserError

Format = Literal["table", "json", "csv", "markdown", "latex"]
PREVIEW_ROWS = 5


class Figure(NamedTuple):
    """A number that people see as `text`. CSV and JSON get the `value`."""

    value: float
    text: str


Cell = str | int | float | Figure | None


@dataclass(frozen=True, repr=False)
class Table:
    """People see fractions to four decimals, and the `notes` below. CSV and JSON hold every
    digit, and no notes.

    >>> Table(["run", "AP"], [["bm25", 0.25], ["lm", None]], notes=["50 topics."])
    run       AP
    ----  ------
    bm25  0.2500
    lm
    <BLANKLINE>
    50 topics.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def render(self, format: Format = "table", *, width: int | None = None) -> str:
        """A terminal table wider than `width` goes on below, with its first column again."""
        match format:
            case "table":
                return self._terminal(width or math.inf)
            case "markdown":
                return self._markdown()
            case "latex":
                return self._latex()
            case "csv":
                return self._csv()
            case "json":
                return to_json(self.records())
        raise UserError.unknown("format", format, get_args(Format))

    def records(self) -> list[dict[str, str | float | None]]:
        return [dict(zip(self.header, map(_value, row), strict=True)) for row in self.rows]

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            sides = ("right" if numeric else "left" for numeric in self._numeric())
            tagged = zip(cells, sides, strict=True)
            return "".join(f'<{tag} style="text-align: {s}">{c}</{tag}>' for c, s in tagged)

        header, *rows = self._shown(html.escape)
        body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from reading $...$ in a name as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>{line(header, "th")}'
            f"</tr></thead><tbody>{body}</tbody></table>{notes}</div>"
        )

    def _numeric(self) -> list[bool]:
        return [
            not any(isinstance(row[column], str) for row in self.rows)
            for column in range(len(self.header))
        ]

    def _shown(self, escape: Callable[[str], str]) -> list[list[str]]:
        return [[escape(_text(cell)) for cell in row] for row in [self.header, *self.rows]]

    def _padded_columns(self, escape: Callable[[str], str]) -> list[list[str]]:
        columns = []
        by_column = zip(*self._shown(escape), strict=True)
        for cells, numeric in zip(by_column, self._numeric(), strict=True):
            width = max(3, *map(_width, cells))
            gaps = [" " * (width - _width(cell)) for cell in cells]
            padded = [g + c if numeric else c + g for c, g in zip(cells, gaps, strict=True)]
            columns.append([padded[0], "-" * width, *padded[1:]])
        return columns

    def _terminal(self, width: float) -> str:
        first, *others = self._padded_columns(str)
        blocks = [[first]]
        for column in others:
            needed = sum(len(shown[1]) + 2 for shown in blocks[-1]) + len(column[1])
            if needed > width and len(blocks[-1]) > 1:
                blocks.append([first])
            blocks[-1].append(column)
        parts = [
            "\n".join("  ".join(line).rstrip() for line in zip(*block, strict=True))
            for block in blocks
        ]
        return "\n\n".join([*parts, "\n".join(map(_text, self.notes))]).rstrip()

    def _markdown(self) -> str:
        columns = self._padded_columns(_markdown_text)
        for column, numeric in zip(columns, self._numeric(), strict=True):
            if numeric:
                column[1] = column[1][1:] + ":"
        lines = "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
        return "\n\n".join([lines, *(_markdown_text(_text(note)) for note in self.notes)])

    def _latex(self) -> str:
        header, *rows = (" & ".join(row) + r" \\" for row in self._shown(_latex_text))
        sides = "".join("r" if numeric else "l" for numeric in self._numeric())
        caption = _latex_text(_text(" ".join(self.notes)))
        lines = [r"% Needs \usepackage{booktabs}", r"\begin{table}", r"\centering"]
        lines += [rf"\caption{{{caption}}}"] if caption else []
        lines += [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"])

    def _csv(self) -> str:
        out = io.StringIO()
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        for row in [self.header, *self.rows]:
            # A spreadsheet runs text that starts like a formula, quoted or not.
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell
                for cell in map(_value, row)
            )
        return out.getvalue().removesuffix("\n")


def preview(title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]], total: int) -> str:
    """HTML for the first `rows` of something long, in a notebook."""
    part = f" The first {len(rows)} are shown." if len(rows) < total else ""
    return Table(header, rows, [f"{title}.{part}"])._repr_html_()


def to_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)


def _value(cell: Cell) -> str | float | None:
    """As plain Python, with None for a number that JSON cannot hold."""
    value = cell.value if isinstance(cell, Figure) else cell
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    return value


def _text(cell: Cell) -> str:
    if isinstance(cell, Figure):
        return cell.text
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        return f"{cell:.4f}"
    # A control character would break the row, or command the terminal.
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f]", lambda c: repr(c[0])[1:-1], f"{'' if cell is None else cell}"
    )


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # At the start of a row, these two would be read as options of the \\ before them.
    "[": "{[}",
    "*": "{*}",
}
_PDFLATEX_LETTERS = "ßÀ-ÏÑ-ÖØ-Ýà-ïñ-öø-ýÿĆćČ-ďĚěĞğİıŁ-ńŇňŐ-œŘ-śŞ-ťŮ-űŹ-ž"


def _latex_text(text: str) -> str:
    def by_engine(found: re.Match[str]) -> str:
        """pdfLaTeX stops at a character that it has no font for, so it gets the code point."""
        points = " ".join(f"U+{ord(character):04X}" for character in found[0])
        return rf"\ifdefined\Umathchar {found[0]}\else({points})\fi{{}}"

    text = "".join(_LATEX.get(c, c) for c in unicodedata.normalize("NFC", text))
    text = re.sub("-(?=-)", "-{}", text)
    text = re.sub(r"(?<=\d)\{\*\}$", r"\\rlap{*}", text)  # a star must not shift its figure
    return re.sub(f"[^ -~{_PDFLATEX_LETTERS}]+", by_engine, text)
