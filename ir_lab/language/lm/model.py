"""A trained language model: perplexity, prediction, interpolation, and its file."""

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.executor import ordered_map, thread_count
from ir_lab.core.model_file import Arrays, load_model, save_model
from ir_lab.core.progress import progress
from ir_lab.language.corpus import Text, TextSource
from ir_lab.language.lm.vocabulary import BOUNDARY, UNKNOWN, Stream, Vocabulary
from ir_lab.language.tokenizer import Tokenizer

if TYPE_CHECKING:
    from ir_lab.language.lm.architecture import Architecture

KIND = "language model"
VERSION = 1
_WORDS_AT_ONCE = 1 << 20  # those of contexts included
_MOST_THREADS = 8  # each needs some tens of megabytes


class Part(NamedTuple):
    weight: float
    architecture: "Architecture"
    arrays: Arrays


class Perplexity(NamedTuple):
    """`tokens` counts the ends of sentences too, and the `unknown` words, scored as `<unk>`."""

    perplexity: float
    tokens: int
    sentences: int
    unknown: int


@dataclass(frozen=True, eq=False, repr=False)
class LanguageModel:
    """A weighted mean of `parts`, of which there is one unless models were interpolated."""

    vocabulary: Vocabulary
    parts: tuple[Part, ...]

    def evaluate(self, text: TextSource) -> Perplexity:
        corpus = Text.of(text).sentences(self.vocabulary.tokenizer)
        stream = self.vocabulary.stream(corpus)
        perplexity = float(np.exp(-self.log_probabilities(stream).mean()))
        spelled_so = corpus.counts[(corpus.words == self.vocabulary.words[UNKNOWN]).to_numpy()]
        unknown = int(np.count_nonzero(stream.tokens == UNKNOWN) - spelled_so.sum())
        return Perplexity(perplexity, len(stream), len(corpus.offsets) - 1, unknown)

    def log_probabilities(self, stream: Stream) -> np.ndarray:
        """ln P of each token, given those before it in its sentence."""
        return self._mixed([score_stream(kind, arrays, stream) for _, kind, arrays in self.parts])

    def predict(self, start: str) -> np.ndarray:
        """P(next word) for each of `vocabulary.words`, in a sentence that opens with `start`."""
        words = self.vocabulary.tokenizer.words(start)
        return np.exp(self.log_distribution(self.vocabulary.numbers(words)))

    def log_distribution(self, start: np.ndarray) -> np.ndarray:
        stream, size = Stream(np.append(start, BOUNDARY)), len(self.vocabulary)
        each = []
        for _, kind, arrays in self.parts:
            [context] = stream.contexts(np.array([len(start)]), kind.order - 1)
            each.append(kind.log_distribution(arrays, context, size))
        return self._mixed(each)

    def interpolate(
        self,
        other: "LanguageModel",
        *,
        weight: float | None = None,
        validation: TextSource | None = None,
    ) -> "LanguageModel":
        """This model has the share `weight`: as given, the best on `validation`, or else half."""
        require_kind(LanguageModel, other=other)
        if self.vocabulary != other.vocabulary:
            raise UserError(
                "the two models have different vocabularies, so their mixture would not sum to "
                "1; train both on the same text, with the same options for words"
            )
        if validation is not None:
            if weight is not None:
                raise UserError("give a weight or validation text to choose it on, not both")
            corpus = Text.of(validation).sentences(self.vocabulary.tokenizer)
            stream = self.vocabulary.stream(corpus)
            weight = _best_weight(self.log_probabilities(stream), other.log_probabilities(stream))
        weight = 0.5 if weight is None else weight
        if not (isinstance(weight, float | np.floating) and 0 < weight < 1):
            raise UserError(f"the weight must be between 0 and 1, not {weight!r}")
        shares = ((weight, self.parts), (1 - weight, other.parts))
        parts = [p._replace(weight=share * p.weight) for share, some in shares for p in some]
        return LanguageModel(self.vocabulary, tuple(parts))

    def save(self, path: StrPath) -> None:
        facts = {
            "parts": [{"weight": weight, "model": repr(kind)} for weight, kind, _ in self.parts],
            "analyzer": self.vocabulary.tokenizer.to_json(),
            "words": " ".join(self.vocabulary.words),
        }
        arrays = {
            f"{number}.{name}": array
            for number, part in enumerate(self.parts)
            for name, array in part.arrays.items()
        }
        save_model(path, facts, arrays, kind=KIND, version=VERSION)

    @classmethod
    def load(cls, path: StrPath) -> "LanguageModel":
        from ir_lab.language.lm.architectures import architecture

        facts, arrays = load_model(path, kind=KIND, version=VERSION, writer="ir-lab lm train")
        parts = []
        for number, part in enumerate(facts["parts"]):
            start = f"{number}."
            own = {
                name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)
            }
            parts.append(Part(part["weight"], architecture(part["model"]), own))
        words = tuple(facts["words"].split(" "))
        return cls(Vocabulary(words, Tokenizer.from_json(facts["analyzer"])), tuple(parts))

    def _mixed(self, each: list[np.ndarray]) -> np.ndarray:
        shares = (np.log(part.weight) + own for part, own in zip(self.parts, each, strict=True))
        return reduce(np.logaddexp, shares)

    def __repr__(self) -> str:
        shares = [f"{weight:.3g} {kind.name}" for weight, kind, _ in self.parts]
        name = " + ".join(shares) if len(shares) > 1 else repr(self.parts[0].architecture)
        return f"<LanguageModel {name}: {len(self.vocabulary):,} words>"


def score_stream(architecture: "Architecture", arrays: Arrays, stream: Stream) -> np.ndarray:
    scores, step = np.empty(len(stream)), _WORDS_AT_ONCE // architecture.order

    def score(start: int) -> int:
        places = np.arange(start, min(start + step, len(stream)))
        contexts = stream.contexts(places, architecture.order - 1)
        scores[places] = architecture.log_probabilities(arrays, contexts, stream.tokens[places])
        return len(places)

    threads = min(thread_count(None), _MOST_THREADS) if architecture.scores_in_threads else 1
    with progress("Scoring", len(stream)) as advance:
        for n_scored in ordered_map(score, range(0, len(stream), step), threads=threads):
            advance(n_scored)
    return scores


def _best_weight(first: np.ndarray, second: np.ndarray) -> float:
    """The likelihood is concave in the weight, so it has one peak."""
    from scipy.optimize import minimize_scalar

    greater = np.maximum(first, second)
    one, other = np.exp(first - greater), np.exp(second - greater)

    def loss(weight: float) -> float:
        return -np.log(other + weight * (one - other)).mean()

    return float(minimize_scalar(loss, bounds=(1e-6, 1 - 1e-6)).x)
