"""Pairs of words with a rating of their similarity, as in WordSim-353 and SimLex-999."""

import csv
import math
from collections.abc import Iterator

from ir_lab.core.errors import StrPath, UserError, note

Lines = list[tuple[int, str]]


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line), " ")
    [cells] = csv.reader(
        [line[:1000].replace("\r", " ")], delimiter=separator, skipinitialspace=True
    )
    return [cell.strip() for cell in cells]


def _number(cell: str) -> float | None:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def pair_columns(line: str) -> list[int]:
    """Two words, and the first number after them: SimLex-999 has a part of speech between.

    A number before two words numbers the row.

    >>> pair_columns("0,old,new,1.5"), pair_columns("1,one,9.5")
    ([1, 2, 3], [0, 1, 2])
    """
    cells = _cells(line)
    filled = [column for column, cell in enumerate(cells) if cell]
    numbers = [column for column in filled if _number(cells[column]) is not None]
    if len(filled) > 3 and [column in numbers for column in filled[:3]] == [True, False, False]:
        filled = filled[1:]
    ratings = [column for column in filled[2:] if column in numbers]
    return [*filled[:2], ratings[0]] if ratings else []


def rated_pairs(path: StrPath, lines: Lines) -> Iterator[tuple[str, str, float]]:
    """The first pair shows the columns. Before it may come titles, and one header."""
    cause = "expected two words and their rating, a number"
    start = next(place for place, (_, line) in enumerate(lines) if pair_columns(line))
    columns, width = pair_columns(lines[start][1]), len(_cells(lines[start][1]))
    headers = [n for n, line in lines[:start] if len(_cells(line)) == width and _cells(line)[1]]
    if len(headers) > 1:
        raise UserError.at(path, headers[1], f"{cause}, or one header")
    if start:
        note(f"{path}: the pairs begin on line {lines[start][0]}, after a title or a header")
    for number, line in lines[start:]:
        first, second, cell = ([*_cells(line), *[""] * width][column] for column in columns)
        if not (first and second) or (rating := _number(cell)) is None:
            raise UserError.at(path, number, cause)
        yield first, second, rating
