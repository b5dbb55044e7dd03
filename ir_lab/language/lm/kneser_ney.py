"""The interpolated, modified Kneser-Ney n-gram model (Chen and Goodman, 1998)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from ir_lab.core.model_file import Arrays
from ir_lab.core.progress import progress
from ir_lab.language.lm.architecture import Architecture, Lesson
from ir_lab.language.lm.vocabulary import BOUNDARY

_FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


@dataclass(frozen=True)
class KneserNey(Architecture):
    """P(w|h) = (c(hw) - D(c(hw))) / c(h.) + backoff(h) * P(w|h less its oldest word).

    Below the highest order, c counts the distinct words that come before an n-gram. Below the
    unigrams is the uniform distribution.

    For contexts of k words, `contexts.k` and `grams.k` are sorted keys, whose places number
    them. A context's key joins its shorter context and its oldest word; an n-gram's key joins
    its context and its last word.
    """

    scores_in_threads = True

    def learn(self, lesson: Lesson) -> Arrays:
        self.require(len(lesson.stream) < 2**31, "the limit is 2^31 words of text")
        arrays = {"uniform": np.array([1 / lesson.size])}
        levels: list[_Level] = []
        with progress("Counting", self.order) as advance:
            for level in islice(_levels(lesson.stream.tokens), self.order):
                levels.append(level)
                advance(1)
        for k in range(len(levels)):
            context_keys, keys, counts, _ = levels.pop(0)
            arrays |= {f"contexts.{k}": context_keys, f"grams.{k}": keys}
            if levels:
                # Nothing comes before the start of a sentence, so there the plain count stays.
                preceded = np.bincount(levels[0].shorter, minlength=len(keys))
                counts = np.where(preceded > 0, preceded, counts)
            taken = discounts(counts)[np.minimum(counts, 3) - 1]
            contexts = keys >> 32
            totals = np.bincount(contexts, counts)
            arrays[f"shares.{k}"] = ((counts - taken) / totals[contexts]).astype(np.float32)
            arrays[f"backoffs.{k}"] = (np.bincount(contexts, taken) / totals).astype(np.float32)
        return arrays

    def log_probabilities(
        self, arrays: Arrays, contexts: np.ndarray, words: np.ndarray
    ) -> np.ndarray:
        probabilities = np.full(len(words), arrays["uniform"][0])
        is_seen = np.ones(len(words), bool)  # an n-gram can be only if its ending was
        for k, rows, known in self._known_contexts(arrays, contexts):
            probabilities[rows] *= arrays[f"backoffs.{k}"][known]
            rows, known = rows[is_seen[rows]], known[is_seen[rows]]
            grams, is_seen[rows] = _find(arrays[f"grams.{k}"], _keys(known, words[rows]))
            probabilities[rows] += arrays[f"shares.{k}"][grams] * is_seen[rows]
        return np.log(probabilities)

    def log_distribution(self, arrays: Arrays, context: np.ndarray, size: int) -> np.ndarray:
        probabilities = np.full(size, arrays["uniform"][0])
        for k, _, [known] in self._known_contexts(arrays, context[None]):
            keys = arrays[f"grams.{k}"]
            own = slice(*np.searchsorted(keys, [known << 32, (known + 1) << 32]))
            probabilities *= arrays[f"backoffs.{k}"][known]
            probabilities[keys[own] - (known << 32)] += arrays[f"shares.{k}"][own]
        return np.log(probabilities)

    def _known_contexts(
        self, arrays: Arrays, contexts: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each k: the rows whose last k words were seen as a context, and its number."""
        rows, known = np.arange(len(contexts)), np.zeros(len(contexts), np.int64)
        for k in range(self.order):
            if f"grams.{k}" not in arrays:  # no sentence was that long
                return
            keys = _keys(known, contexts[rows, k - 1] if k else 0)
            order = np.argsort(keys)  # so that the searches move through memory in one direction
            known, found = _find(arrays[f"contexts.{k}"], keys[order])
            if not found.any():
                return
            rows, known = rows[order[found]], known[found]
            yield k, rows, known


class _Level(NamedTuple):
    """The n-grams of one order. `shorter` numbers each without its oldest word."""

    context_keys: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    shorter: np.ndarray


def _levels(tokens: np.ndarray) -> Iterator[_Level]:
    """Unigrams, bigrams and so on. The places stay sorted by context, which each order refines."""
    places = np.arange(len(tokens), dtype=np.int32)
    contexts = grams = oldest = np.zeros_like(places)
    for k in count():
        if k:
            if k > 1:  # a context that has reached its sentence's start grows no longer
                growing = oldest != BOUNDARY
                places, contexts, grams = places[growing], contexts[growing], grams[growing]
            if not len(places):
                return
            oldest = tokens[places - k]
        order, context_keys, sizes = _grouped(_keys(contexts, oldest))
        places, grams, oldest, contexts = places[order], grams[order], oldest[order], _each(sizes)
        # This order moves places only within a context, so `contexts` and `oldest` still hold.
        order, keys, counts = _grouped(_keys(contexts, tokens[places]))
        yield _Level(context_keys, keys, counts, grams[order[np.cumsum(counts) - 1]])
        places, grams = places[order], _each(counts)


def discounts(counts: np.ndarray) -> np.ndarray:
    """What is taken from counts of 1, 2, and 3 or more. Too little text gets fixed amounts.

    >>> discounts(np.repeat([1, 2, 3, 4], [8, 4, 2, 1])).tolist()
    [0.5, 1.25, 2.0]
    """
    n = np.bincount(np.minimum(counts, 5), minlength=5)[1:5]
    if n.all():
        sizes = np.arange(1, 4)
        estimates = sizes - (sizes + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:3]
        if (estimates > 0).all():
            return estimates
    return np.array(_FALLBACK_DISCOUNTS)


def _keys(contexts: np.ndarray, words: np.ndarray | int) -> np.ndarray:
    keys = np.left_shift(contexts, 32, dtype=np.int64)
    keys |= words
    return keys


def _grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order that sorts `keys`, the distinct ones, and their counts."""
    order = np.argsort(keys)
    keys = keys[order]
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    return order, keys[edges[:-1]], np.diff(edges).astype(np.int32)


def _each(counts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts)


def _find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return places, keys[places] == wanted
