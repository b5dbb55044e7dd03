"""The hidden Markov model."""

from dataclasses import dataclass

import numpy as np

from ir_lab.core.arguments import require_numbers
from ir_lab.language.taggers.features import column_names
from ir_lab.language.taggers.model import Examples, TaggingModel


@dataclass(frozen=True)
class HMMTagger(TaggingModel):
    """P(x, y) = prod P(y_i | y_i-1) P(x_i | y_i), counted from tagged sentences.

    A tag emits the word, its shape and each other column independently. P(word | tag) is
    smoothed by Witten and Bell's method towards the endings of the tag's distinct words, which
    is how an unknown word is tagged. `alpha` is added to every other count.
    """

    name = "hmm"
    alpha: float = 0.1

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.alpha > 0, "alpha must be above 0")

    def templates(self, n_columns: int) -> list[str]:
        return [f"{name}[0]" for name in ("word", "ending", "shape", *column_names(n_columns))]

    def learn(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        words, endings, *others = np.split(examples.counts(), examples.features.offsets[1:-1])
        ending_of = np.empty(len(words), np.int64)
        ending_of[examples.numbers[:, 0]] = examples.numbers[:, 1] - len(words)
        types = np.zeros_like(endings)
        np.add.at(types, ending_of, words > 0)
        n_types, n_tokens = types.sum(axis=0), words.sum(axis=0)
        # An ending's share is spread over its words and one more, which stands for the unknown.
        unseen = n_types * self._shares(types) / (np.bincount(ending_of)[:, None] + 1)
        # The ending's weight is ln P(word | tag) with no count, and the word's adds its count.
        weights = [np.log1p(words / unseen[ending_of]), np.log(unseen / (n_tokens + n_types))]
        weights += [np.log(self._shares(counts)) for counts in others]
        return np.vstack(weights), np.log(self._shares(_bigrams(examples).T).T)

    def _shares(self, counts: np.ndarray) -> np.ndarray:
        return (counts + self.alpha) / (counts + self.alpha).sum(axis=0)


def _bigrams(examples: Examples) -> np.ndarray:
    """How often each tag follows each, with the sentences' boundary as one more tag."""
    sequence = np.insert(examples.targets, examples.offsets, examples.n_tags)
    counts = examples.no_transitions()
    np.add.at(counts, (sequence[:-1], sequence[1:]), 1)
    return counts
