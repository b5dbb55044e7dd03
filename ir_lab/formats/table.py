"""Delimited text, as programs write it and as people and spreadsheets save it."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from ir_lab.core.errors import note
from ir_lab.formats.quotes import quotes_every_text, unquoted
from ir_lab.formats.regular import Numeric, regular_texts, regular_words
from ir_lab.formats.rows import Record, Rows, gather, listed, plain, quoted
from ir_lab.formats.source import MAX_RECORD_BYTES, Chunk, Source

SPACES = " "  # as a separator: any run of spaces and tabs
_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", SPACES: "space"}
_SAMPLE_LINES = 30
_HEADER_LINES = 10
_BLANK = r'^(?:[\s,;|]|"")*$'
_DIGIT = re.compile(r"\d")

csv.field_size_limit(MAX_RECORD_BYTES)


def _is_tabbed(line: str) -> bool:
    """Would this line be misread if spaces separated its cells too?"""
    return bool(re.match(r'"[^"]*"\t|\S+\t(?!Q?0\s)[^\t]+\t\S+$', line))


def _looks_like_header(cells: list[str], below: list[list[str]]) -> bool:
    """Short names with no digit, above ids that all have one."""
    are_names = all(len(cell.split()) <= 4 and not _DIGIT.search(cell) for cell in cells)
    are_names = are_names and all(map(plain, cells[1:]))
    has_ids = len(below) > 1 and all(_DIGIT.search(row[0]) for row in below)
    return are_names and has_ids and len(cells) == len(below[0]) > 1


class Table:
    """Finds a file's separator and header, then gives its rows.

    A header is recognised by `names`, as `rows.plain` spells them. `columns` are the header's, or
    "1", "2"... when there is none. Blank rows, a title above the header and repeats of the header
    are left out. Between tabs a quote is a character, unless `quotes` finds that it was added.

    `words` says that cells hold no spaces, as in TREC's files. Then white space separates them
    too, and a line that starts with # is a comment. Otherwise a table of two columns is ids and
    texts, and a text may hold the separator.

    Rows of another width are refused, with `expected` as the way out. With `ragged`, cells past
    the last column are kept in one more, "rest", for the caller to judge.
    """

    def __init__(
        self,
        source: Source,
        names: Collection[str],
        *,
        words: bool = False,
        ragged: bool = False,
        expected: str = "",
    ) -> None:
        self.source, self._names, self._words, self._ragged = source, names, words, ragged
        self._expected = expected
        sample = self._sample()
        lines = list(sample.values())
        self.separator = self._named_separator(lines) or self._likely_separator(lines)
        self._quoting = self.separator in ",;|" or quotes_every_text(lines, words=words)
        if self._quoting and self.separator == SPACES and all("\t" in line for line in lines):
            self.separator = "\t"
        self._padded = all(line.endswith(self.separator) for line in lines)
        split = {number: self._split(line) for number, line in sample.items()}
        header = self._header_line(split)
        self.has_header = header is not None
        self.first_line = header or min(sample, default=1)
        if header:
            self.columns = self._named(split[header])
        else:
            self.columns = [str(n + 1) for n in range(self._width(lines, list(split.values())))]

    def rows(self, numeric: Numeric | None = None) -> Iterator[Rows]:
        """The `numeric` columns come with their types where that is quicker, else as strings."""
        chunks = self.source.chunks()
        for chunk in chunks:
            has_quotes = self._quoting and b'"' in chunk.data
            is_body = chunk.first_line >= self.first_line + self.has_header
            if is_body and (rows := self._regular(chunk, has_quotes, numeric or {})):
                yield self._unquoted(rows, chunk)
            elif has_quotes:
                progress = chunk.progress
                for part in gather(self._quoted(chunk, chunks), self.source.name):
                    if part := self._without_headers(part):
                        yield replace(part, progress=progress)
                        progress = 0.0
            elif rows := self._irregular(chunk):
                yield self._unquoted(rows, chunk)

    def _unquoted(self, rows: Rows, chunk: Chunk) -> Rows:
        if self._quoting or b'"' not in chunk.data or b"\t" not in chunk.data:
            return rows
        texts = rows.cells.select(pl.selectors.string())
        return replace(rows, cells=rows.cells.with_columns(map(unquoted, texts)))

    def _regular(self, chunk: Chunk, has_quotes: bool, numeric: Numeric) -> Rows | None:
        if self._words:
            cells = (
                None if has_quotes else regular_words(chunk, self.separator, self.columns, numeric)
            )
        else:
            cells = regular_texts(chunk, self.separator, self.columns, has_quotes=has_quotes)
        if cells is None:
            return None
        rows = Rows(cells, self.source.name, chunk.line_numbers, chunk.progress, (), self._words)
        return self._without_headers(rows)

    def _irregular(self, chunk: Chunk) -> Rows:
        lines = chunk.series()
        rows = Rows(lines.to_frame(), self.source.name, chunk.line_numbers, chunk.progress)
        skipped = lines.str.contains(_BLANK + (r"|^\s*#" if self._words else ""))
        rows = rows.filter(~skipped & pl.Series(rows.lines >= self.first_line))
        lines, width = rows.cells.to_series(), len(self.columns)
        if self.separator == SPACES:
            lines = lines.str.replace_all("\t", " ", literal=True).str.strip_chars()
            lines = lines.str.replace_all("  +", " ")
        parts = lines.str.splitn(self.separator, width + (not self._is_text)).struct.unnest()
        parts.columns = [*self.columns, "rest"][: parts.width]
        faulty = parts[self.columns[-1]].is_null()
        if not self._is_text:
            rest = parts["rest"].str.strip_chars(self.separator + " ").fill_null("")
            faulty = faulty if self._ragged else faulty | (rest != "")
            parts = parts.with_columns(rest) if self._ragged else parts.drop("rest")
        elif self._padded:
            parts = parts.with_columns(pl.last().str.strip_chars_end(self.separator))
        rows.refuse(faulty, lambda row: self._wrong_width(lines[row].count(self.separator) + 1))
        if self._words and self.separator != SPACES:
            parts = parts.select(pl.all().str.strip_chars())
        return self._without_headers(replace(rows, cells=parts))

    def _quoted(self, chunk: Chunk, later: Iterator[Chunk]) -> Iterator[Record]:
        """The rows of `chunk`, and of `later` chunks until one ends outside any quotes."""
        waiting = deque(item for item in chunk.lines() if item[0] >= self.first_line)

        def lines() -> Iterator[str]:
            while waiting or (following := next(later, None)):
                if not waiting:
                    waiting.extend(following.lines())  # type: ignore[union-attr]
                yield waiting.popleft()[1] + "\n"

        reader = csv.reader(
            lines(), delimiter=self.separator, skipinitialspace=not self._is_text, strict=True
        )
        while waiting:
            line = waiting[0][0]
            try:
                cells = next(reader)
            except csv.Error as error:
                raise self.source.error(
                    line, f'the quotes do not pair up ({error}); write a quote in a cell as ""'
                ) from None
            if any(map(str.strip, cells)) and not (self._words and cells[0].startswith("#")):
                yield self._record(line, cells)

    def _record(self, line: int, cells: list[str]) -> Record:
        width = len(self.columns)
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if self._words:
            cells = [cell.strip() for cell in cells]
        elif self._is_text and len(cells) > 2:
            cells[1:] = [self.separator.join(cells[1:])]
        if len(cells) != width:
            raise self.source.error(line, self._wrong_width(len(cells)))
        return Record(line, dict(zip(self.columns, cells, strict=True)))

    @property
    def _is_text(self) -> bool:
        return len(self.columns) == 2 and not self._words

    def _wrong_width(self, found: int) -> str:
        name = _NAMES[self.separator]
        cause = f"no {name}" if found == 1 else f"{found} fields, not {len(self.columns)}"
        if self.has_header or not self._expected:
            return f"found {cause}; expected {listed(self.columns)} on every line"
        return f"found {cause}; expected {self._expected}"

    def _without_headers(self, rows: Rows) -> Rows:
        if not self.has_header:
            return rows
        known = [name for name in self.columns if plain(name) in self._names]
        is_header = pl.repeat(True, len(rows), eager=True)
        for name in known:
            is_header &= rows.cells[name].cast(pl.String).str.strip_chars() == name
            if not (is_header.any() or is_header.has_nulls()):
                break
        return rows.filter(~is_header)

    def _sample(self) -> dict[int, str]:
        lines = self.source.head.split("\n")
        if len(lines) > 1 and (not lines[-1] or len(lines) > 2):
            lines.pop()  # empty, or cut short
        sample = {}
        for number, line in enumerate(lines, 1):
            if not re.match(_BLANK, line) and not (self._words and line.lstrip().startswith("#")):
                sample[number] = line
            if len(sample) == _SAMPLE_LINES:
                break
        return sample

    def _known(self, cells: list[str]) -> int:
        """How many cells are known names. A row with a number is data: "1 Q0 a 1 2.5 run"."""
        known = [len(cell) < 50 and plain(cell) in self._names for cell in cells]
        has_number = any(re.fullmatch(r"[-+]?\d[\d.]*", cell.strip('" ')) for cell in cells)
        is_named = known[0] and not cells[0].isdigit()  # --id-field 1 makes "1" a known name
        return 0 if has_number and (self._words or not is_named) else sum(known)

    def _named_separator(self, lines: list[str]) -> str | None:
        """The one that splits a line into known names."""
        for line in lines[:_HEADER_LINES]:
            for separator in "\t,;|":
                cells = line.split(separator)
                is_alone = set(line) & set("\t,;|") == {separator}
                if is_alone and self._known(cells) >= max(2, len(cells) / 4):
                    return separator
        return None

    def _likely_separator(self, lines: list[str]) -> str:
        """The one that most often ends a line's first cell. An id may hold any but white space."""
        spaced = re.compile(r"\s*\S+\s+Q?0\s|\s*\S*[^\s,;|]\s+[^\s,;|]\S*(?<![,;|])\s+[^\s,;|]")
        if self._words and all(map(_is_tabbed, lines)) and lines:
            return "\t"
        if self._words and 2 * sum(bool(spaced.match(line)) for line in lines) >= len(lines):
            return SPACES

        def votes(separator: str) -> tuple[int, bool, int]:
            first_cell = re.compile(rf' *+("[^"]*"|[^\s{separator}]*) *[{separator}]')
            ends = [found.end() for line in lines if (found := first_cell.match(line))]
            holding = sum(separator in line for line in lines) if ends or separator == "\t" else 0
            if separator == "\t" and self.source.suffix != ".csv":
                return 2 * holding, True, 0
            return holding + len(ends), False, -sum(ends)

        best = max("\t,;|", key=votes)
        if self.source.suffix == ".tsv" and any("\t" in line for line in lines):
            best = "\t"
        if votes(best)[0] > (0 if best == "\t" else len(lines)):
            return SPACES if self._words and best == "\t" else best
        return SPACES if self._words else "," if self.source.suffix == ".csv" else "\t"

    def _split(self, line: str) -> list[str]:
        if self._quoting:
            one_line = [line.replace("\r", " ")]
            cells = next(csv.reader(one_line, delimiter=self.separator, skipinitialspace=True))
        else:
            cells = line.split(None if self.separator == SPACES else self.separator)
        while cells and not cells[-1].strip():
            cells.pop()
        return [cell.strip() for cell in cells] or [""]

    def _header_line(self, sample: dict[int, list[str]]) -> int | None:
        numbers, rows = list(sample), list(sample.values())
        for place, cells in enumerate(rows[:_HEADER_LINES]):
            # One known name is not enough where the row could be data: "d1 TAB text".
            below = rows[place + 1 :]
            stands_out = bool(below) and not _DIGIT.search("".join(cells))
            stands_out = stands_out and all(_DIGIT.search(row[0]) for row in below[:3])
            known = self._known(cells)
            if known < max(2, len(cells) / 4) and not (known and stands_out and len(cells) > 1):
                if not place and not self._words and _looks_like_header(cells, below):
                    raise self.source.error(
                        numbers[0],
                        f"{listed(cells)} looks like a header, but these names are not known; "
                        "if it is a header, delete it, and if it is data, put a header above it",
                    )
                continue
            if not any(self._is_data(row, len(cells)) for row in rows[:place]):
                if place:
                    note(f"{self.source.name}: skipped the title above line {numbers[place]}")
                return numbers[place]
            if known == len(cells):
                raise self.source.error(
                    numbers[place], "this header has rows above it; remove them, or it"
                )
        return None

    def _is_data(self, cells: list[str], width: int) -> bool:
        if self.separator == SPACES:
            return len(cells) == width and sum(bool(_DIGIT.search(cell)) for cell in cells) > 1
        return len(cells) >= width and bool(re.fullmatch(r"\S*[^\s:]", cells[0]))

    def _width(self, lines: list[str], rows: list[list[str]]) -> int:
        widths = [len(cells) for cells in rows] or [2]
        if self._words:
            return max(widths, key=widths.count)
        widest = max(widths)
        even = all(line.count(self.separator) + 1 >= widest for line in lines)
        return max(2, widest) if even else 2

    def _named(self, header: list[str]) -> list[str]:
        # Polars would take a name such as * or ^a$ for a pattern.
        columns = [re.sub(r"^[*^]+", "", name) or str(n) for n, name in enumerate(header, 1)]
        taken = {"rest"} if self._words else set()
        for name in columns:
            key = plain(name) if plain(name) in self._names else name
            if key in taken:
                raise self.source.error(
                    self.first_line, f"the header has {quoted(name)} twice; rename one"
                )
            taken.add(key)
        return columns
