"""What every classifier offers, its file, and what the models that train one share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from ir_lab.core.arguments import listed_texts, require_kind
from ir_lab.core.errors import StrPath, UserError, note, some_of
from ir_lab.core.model_file import Arrays, Facts, load_model, save_model
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.spec import Spec
from ir_lab.formats.labelled import LabelledTexts, duplicate_key, respellings
from ir_lab.language.agreement import Agreement

KIND = "classifier"
VERSION = 1
MAX_LABELS = 1000
_CHARACTERS_AT_ONCE = 1 << 25


class Decision(ABC):
    """The part of a classifier that differs from model to model."""

    @abstractmethod
    def log_probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """[n_texts, n_labels], all finite."""

    @abstractmethod
    def stored(self) -> tuple[Facts, Arrays]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """What a model's `fit` returns. `seen` has a hash of each training text."""

    model: str
    labels: tuple[str, ...]
    decision: Decision
    seen: np.ndarray

    def log_probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """ln P(label | text), as [n_texts, n_labels] in the order of `labels`."""
        texts = listed_texts(texts)
        result = np.empty((len(texts), len(self.labels)))
        sizes = [len(text) + len(self.labels) for text in texts]  # each label takes room too
        with progress("Classifying", len(texts)) as advance:
            for piece in pieces(offsets_of(sizes), _CHARACTERS_AT_ONCE):
                result[piece] = self.decision.log_probabilities(texts[piece])
                advance(piece.stop - piece.start)
        return result

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        return np.exp(self.log_probabilities(texts))

    def predict(self, texts: Iterable[str]) -> list[str]:
        return [self.labels[best] for best in self.log_probabilities(texts).argmax(axis=1)]

    def evaluate(self, test: LabelledTexts, *, keep_seen: bool = False) -> Agreement:
        """Texts that it was trained on would flatter it, and count only with `keep_seen`."""
        require_kind(LabelledTexts, test=test)
        if not len(test):
            raise UserError("there are no texts to evaluate on")
        is_seen = np.isin(text_hashes(test.texts), self.seen)
        if is_seen.any() and not keep_seen:
            if is_seen.all():
                raise UserError(
                    "the classifier was trained on all of these texts; evaluate it on others "
                    "(`ir-lab classify split` sets some aside), or give --keep-seen"
                )
            note(f"Left out {is_seen.sum():,} of {len(test):,} texts, which were trained on.")
            test = test.take(np.flatnonzero(~is_seen))
        if renamed := respellings(sorted(set(test.labels) - set(self.labels)), self.labels):
            note(f"Read the labels {some_of([*renamed])} as {some_of([*renamed.values()])}.")
            test = LabelledTexts(test.texts, tuple(renamed.get(a, a) for a in test.labels))
        if new := sorted(set(test.labels) - set(self.labels)):
            if len(new) == len(set(test.labels)):
                raise UserError(
                    f"the classifier knows none of these labels ({some_of(new)}), only "
                    f"{some_of(self.labels)}; spell them as in its training file"
                )
            note(f"Some labels were not seen in training: {some_of(new)}")
        predicted = self.predict(test.texts)
        correct = [a for a, b in zip(test.labels, predicted, strict=True) if a == b]
        return Agreement.of(test.labels, predicted, correct, len(correct), len(test), "texts")

    def save(self, path: StrPath) -> None:
        facts, arrays = self.decision.stored()
        facts = {"model": self.model, "labels": self.labels, **facts}
        save_model(path, facts, {"seen": self.seen, **arrays}, kind=KIND, version=VERSION)

    @classmethod
    def load(cls, path: StrPath, *, encoder: Any = None) -> "Classifier":
        """Nearest neighbours need their `encoder`, or `ir_lab.Encoder` itself to load it."""
        from ir_lab.language.classifiers.linear import Linear
        from ir_lab.language.classifiers.neighbours import Vote

        facts, arrays = load_model(path, kind=KIND, version=VERSION, writer="ir-lab classify train")
        is_vote = "encoder" in facts
        decision = (
            Vote.restore(facts, arrays, encoder) if is_vote else Linear.restore(facts, arrays)
        )
        return cls(facts["model"], tuple(facts["labels"]), decision, arrays["seen"])

    def __repr__(self) -> str:
        return f"<Classifier {self.model}: {some_of(self.labels)}>"


class ClassifierModel(Spec):
    """Base of the models, whose `fit` takes `LabelledTexts` and gives a `Classifier`."""

    def numbered(self, examples: LabelledTexts) -> tuple[tuple[str, ...], np.ndarray]:
        """The labels, the most frequent first so that it wins ties, and each example's number."""
        require_kind(LabelledTexts, examples=examples)
        counts = Counter(examples.labels)
        labels = tuple(sorted(counts, key=lambda label: (-counts[label], label)))
        if len(labels) < 2:
            found = f"every text has the label {labels[0]!r}" if labels else "there are no texts"
            raise UserError(f"{found}, so there is nothing to tell apart; give two labels or more")
        if len(labels) > MAX_LABELS:
            shown = some_of([label[:30] for label in labels], 3)
            raise UserError(
                f"found {len(labels):,} different labels ({shown}), and the limit is "
                f"{MAX_LABELS:,}; put the label first, or name the columns label and text"
            )
        number = {label: i for i, label in enumerate(labels)}
        return labels, np.array([number[label] for label in examples.labels])


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(duplicate_key, texts)), np.uint64)
