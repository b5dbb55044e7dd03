"""Scoring word vectors on analogies and on human ratings of similarity."""

from typing import NamedTuple

import numpy as np

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.nearest import cosine_blocks
from ir_lab.core.progress import progress
from ir_lab.formats.ratings import Lines, pair_columns, rated_pairs
from ir_lab.formats.source import read_lines
from ir_lab.language.vectors.vectors import WordVectors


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
    require_kind(WordVectors, vectors=vectors)
    numbered = ((number, line.strip()) for number, line in read_lines(path, encoding=encoding))
    lines = [(n, line) for n, line in numbered if line.strip(",;\t ") and line[0] != "#"]
    if not lines:
        raise UserError(f"{path} holds no analogies and no rated pairs of words")
    if any(line[0] == ":" for _, line in lines) or not any(pair_columns(s) for _, s in lines[:20]):
        return _analogies(vectors, path, lines)
    return [_similarity(vectors, list(rated_pairs(path, lines)))]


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
        questions += words
    rows, names = vectors.find(questions, ignore_case=True).reshape(-1, 4), np.array(sections, str)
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


def _similarity(vectors: WordVectors, pairs: list[tuple[str, str, float]]) -> Score:
    from scipy.stats import spearmanr

    words = [word for pair in pairs for word in pair[:2]]
    rows = vectors.find(words, ignore_case=True).reshape(-1, 2)
    answered = rows.min(axis=1) >= 0
    ratings = np.array([rating for _, _, rating in pairs])[answered]
    cosines = vectors.units[rows[answered]].prod(axis=1).sum(axis=1)
    varied = len(set(ratings)) > 1 and len(set(cosines)) > 1
    rho = float(spearmanr(ratings, cosines).statistic) if varied else None
    return Score("all", "Spearman", rho, len(ratings), len(pairs))
