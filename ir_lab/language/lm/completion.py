"""Completing a query: a beam search for the likeliest words to follow what was typed."""

import unicodedata
from typing import NamedTuple

import numpy as np

from ir_lab.core.arguments import require_counts, require_kind
from ir_lab.core.errors import UserError
from ir_lab.core.nearest import best_places
from ir_lab.language.lm.model import LanguageModel
from ir_lab.language.lm.vocabulary import BOUNDARY, UNKNOWN
from ir_lab.language.tokenizer import Tokenizer

MAX_COMPLETIONS, MAX_WORDS = 1000, 20


class Completion(NamedTuple):
    text: str
    probability: float


class _Beam(NamedTuple):
    score: float
    added: tuple[int, ...]
    to_go: int


def complete(model: LanguageModel, query: str, *, k: int = 10, words: int = 1) -> list[Completion]:
    """Up to `k` ways to go on by `words` words, or to the end of the sentence if that is sooner.

    As in a search box, the last word may be unfinished unless a space follows it. Finishing it
    counts as one word. Probabilities are conditional on all that was typed.
    """
    require_kind(LanguageModel, model=model)
    require_counts(k=k, words=words)
    if k > MAX_COMPLETIONS or words > MAX_WORDS:
        raise UserError(f"k must be from 1 to {MAX_COMPLETIONS}, and words from 1 to {MAX_WORDS}")
    vocabulary = model.vocabulary
    typed = vocabulary.tokenizer.words(query)
    fitting: list[int] = []
    if typed and _ends_within(typed[-1], query, vocabulary.tokenizer):
        starting = vocabulary.spellings.str.starts_with(typed[-1]).arg_true()
        fitting = starting.filter(starting > UNKNOWN).to_list()
    unfinished = typed.pop() if fitting else None
    start = vocabulary.numbers(typed)
    beams = [_Beam(0.0, (), words)]
    if fitting:
        scores = model.log_distribution(start)[fitting]
        scores -= np.logaddexp.reduce(scores)
        beams = [
            _Beam(scores[n], (fitting[n],), words - (vocabulary.words[fitting[n]] != unfinished))
            for n in best_places(scores, k + 1)  # the word as typed may fall behind once followed
        ]

    def longer(beam: _Beam) -> list[_Beam]:
        if not beam.to_go:
            return [beam]
        scores = model.log_distribution(np.append(start, np.array(beam.added, np.int32)))
        barred = (UNKNOWN, BOUNDARY) if beam.to_go == words else (UNKNOWN,)  # it must add a word
        return [
            _Beam(beam.score + scores[n], (*beam.added, n), 0 if n == BOUNDARY else beam.to_go - 1)
            for n in best_places(scores, k + len(barred)).tolist()
            if n not in barred
        ]

    for _ in range(words):
        beams = _best([new for beam in beams for new in longer(beam)], k)
    return [
        Completion(
            " ".join([*typed, *(vocabulary.words[n] for n in beam.added if n != BOUNDARY)]),
            float(np.exp(beam.score)),
        )
        for beam in beams
    ]


def _ends_within(word: str, query: str, tokenizer: Tokenizer) -> bool:
    """Not if a space follows `word`, or a stop word or punctuation that the tokenizer drops."""
    is_cut = unicodedata.category(query[-1]).startswith("P") and not word.endswith(query[-1])
    return not (query[-1].isspace() or is_cut) and tokenizer.split([query])[0][-1] == word


def _best(beams: list[_Beam], k: int) -> list[_Beam]:
    return sorted(beams, key=lambda beam: (-beam.score, beam.added))[:k]
