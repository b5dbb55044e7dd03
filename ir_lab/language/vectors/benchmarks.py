"""Scoring word vectors on analogies and on human ratings of similarity."""

import csv
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.nearest import cosine_blocks
from ir_lab.core.progress import progress
from ir_lab.formats.source import read_lines
from ir_lab.language.vectors.vectors import WordVectors

Lines = list[tuple[int, str]]


class Score(NamedTuple):
    """`value` is over the `answered` items, whose words all have vectors; None if too few are."""

    part: str
    measure: str
    value: float | None
    answered: int
    items: int


def evaluate_vectors(
    vectors: WordVectors, path: StrPath, *, encoding: str = "utf-8"
) -> list[Score]:
    """Score on a file of analogies (four words a line) or of rated pairs. The total is first."""
    if not isinstance(vectors, WordVectors):
        raise UserError(f"give WordVectors.load(path) to evaluate, not {vectors!r:.40}")
    numbered = ((number, line.strip()) for number, line in read_lines(path, encoding=encoding))
    lines = [(n, line) for n, line in numbered if line.strip(",;\t ") and line[0] != "#"]
    if not lines:
        raise UserError(f"{path} holds no analogies and no rated pairs of words")
    if any(line[0] == ":" for _, line in lines) or not any(_pair_columns(s) for _, s in lines[:20]):
        return _analogies(vectors, path, lines)
    return [_similarity(vectors, list(_pairs(path, lines)))]


def _analogies(vectors: WordVectors, path: StrPath, lines: Lines) -> list[Score]:
    section, sections = "", []
    questions: list[str] = []
    for number, line in lines:
        if line[0] == ":":
            section = line[1:].strip()
            continue
        if len(words := line.split()) != 4:
            raise UserError.at(
                path, number, "expected an analogy of four words, or two words and a rating"
            )
        sections.append(section)
        questions += map(str.lower, words)
    rows, names = vectors.find(questions).reshape(-1, 4), np.array(sections, str)
    answered = rows.min(axis=1) >= 0
    right = np.zeros(len(rows), bool)
    right[answered] = _solved(vectors, rows[answered])
    parts = {"all": np.ones(len(rows), bool)}
    syntactic = np.strings.startswith(names, "gram")  # as word2vec's questions are named
    if syntactic.any():
        parts |= {"semantic": ~syntactic, "syntactic": syntactic}
    parts |= {name: names == name for name in dict.fromkeys(sections) if name not in ("", *parts)}
    scores = []
    for part, own in parts.items():
        n_answered = int(answered[own].sum())
        accuracy = int(right[own].sum()) / n_answered if n_answered else None
        scores.append(Score(part, "accuracy", accuracy, n_answered, int(own.sum())))
    return scores


def _solved(vectors: WordVectors, rows: np.ndarray) -> np.ndarray:
    """Letter case plays no part: no spelling of a given word is an answer, and any of d is."""
    folded = vectors.folded.rank("dense").to_numpy()
    answers = np.empty(len(rows), np.int64)
    with progress("Solving analogies", len(rows)) as advance:
        for block, cosines in cosine_blocks(vectors.analogy_targets(rows[:, :3]), vectors.units):
            given, each = folded[rows[block, :3]], np.arange(len(cosines))
            best = np.empty(len(cosines), np.int64)
            cosines[each[:, None], rows[block, :3]] = -np.inf
            while len(each):
                best[each] = [cosines[row].argmax() for row in each]
                repeats = (given[each] == folded[best[each], None]).any(axis=1)
                each = each[repeats & np.isfinite(cosines[each, best[each]])]
                cosines[each, best[each]] = -np.inf
            answers[block] = best
            advance(len(cosines))
    return folded[answers] == folded[rows[:, 3]]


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


def _pair_columns(line: str) -> list[int]:
    """Two words, and the first number after them: SimLex-999 has a part of speech between.

    A number before two words numbers the row.

    >>> _pair_columns("0,old,new,1.5"), _pair_columns("1,one,9.5")
    ([1, 2, 3], [0, 1, 2])
    """
    cells = _cells(line)
    filled = [column for column, cell in enumerate(cells) if cell]
    numbers = [column for column in filled if _number(cells[column]) is not None]
    if len(filled) > 3 and [column in numbers for column in filled[:3]] == [True, False, False]:
        filled = filled[1:]
    ratings = [column for column in filled[2:] if column in numbers]
    return [*filled[:2], ratings[0]] if ratings else []


def _pairs(path: StrPath, lines: Lines) -> Iterator[tuple[str, str, float]]:
    """The first pair shows the columns. Before it may come titles, and one header."""
    cause = "expected two words and their rating, a number"
    start = next(place for place, (_, line) in enumerate(lines) if _pair_columns(line))
    columns, width = _pair_columns(lines[start][1]), len(_cells(lines[start][1]))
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


def _similarity(vectors: WordVectors, pairs: list[tuple[str, str, float]]) -> Score:
    from scipy.stats import spearmanr

    rows = vectors.find([word.lower() for pair in pairs for word in pair[:2]]).reshape(-1, 2)
    answered = rows.min(axis=1) >= 0
    ratings = np.array([rating for _, _, rating in pairs])[answered]
    cosines = vectors.units[rows[answered]].prod(axis=1).sum(axis=1)
    varied = len(set(ratings)) > 1 and len(set(cosines)) > 1
    rho = float(spearmanr(ratings, cosines).statistic) if varied else None
    return Score("all", "Spearman", rho, len(ratings), len(pairs))
