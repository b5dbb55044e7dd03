"""Nearest neighbours in an encoder's space. A multilingual one carries labels across languages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from ir_lab.core.arguments import require_numbers
from ir_lab.core.errors import UserError
from ir_lab.core.model_file import Arrays, Facts
from ir_lab.core.nearest import best_places, cosine_blocks, unit_length
from ir_lab.formats.labelled import LabelledTexts
from ir_lab.language.classifiers.classifier import (
    Classifier,
    ClassifierModel,
    Decision,
    text_hashes,
)

_SMOOTHING = 1e-6  # so that a label with no vote still has a logarithm


@dataclass(frozen=True)
class NearestNeighbours(ClassifierModel):
    """The `k` training texts of highest cosine vote, with weights exp(cosine / `temperature`)."""

    name = "knn"
    k: int = 10
    temperature: float = 0.05

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.k >= 1 and self.temperature > 0, "k and temperature must be above 0")

    def fit(self, examples: LabelledTexts, *, encoder: Any) -> Classifier:
        """`encoder` is an `ir_lab.Encoder`, or has its `encode` and `settings`."""
        self.require(hasattr(encoder, "settings"), "give encoder=Encoder(name)")
        labels, targets = self.numbered(examples)
        vote = Vote(self, encoder, _unit_vectors(encoder, examples.texts), targets)
        return Classifier(repr(self), labels, vote, text_hashes(examples.texts))


@dataclass(frozen=True, eq=False)
class Vote(Decision):
    model: NearestNeighbours
    encoder: Any
    vectors: np.ndarray
    targets: np.ndarray

    def log_probabilities(self, texts: Sequence[str]) -> np.ndarray:
        votes = np.full((len(texts), self.targets.max() + 1), _SMOOTHING)
        for block, cosines in cosine_blocks(_unit_vectors(self.encoder, texts), self.vectors):
            nearest = np.array([best_places(own, self.model.k) for own in cosines])
            closeness = np.take_along_axis(cosines, nearest, axis=1).astype(np.float64)
            rows = block.start + np.arange(len(nearest))[:, None]
            shares = softmax(closeness / self.model.temperature, axis=1)
            np.add.at(votes, (rows, self.targets[nearest]), shares)
        return np.log(votes / votes.sum(axis=1, keepdims=True))

    def stored(self) -> tuple[Facts, Arrays]:
        facts = {"vote": vars(self.model), "encoder": _identity(self.encoder)}
        return facts, {"vectors": self.vectors, "targets": self.targets}

    @classmethod
    def restore(cls, facts: Facts, arrays: Arrays, encoder: Any) -> "Vote":
        wanted = facts["encoder"]
        if encoder is None:
            raise UserError(
                f"this classifier needs the encoder {wanted['name']}; "
                "load it with encoder=ir_lab.Encoder"
            )
        if callable(encoder):
            encoder = encoder(**wanted)
        if _identity(encoder) | {"name": wanted["name"]} != wanted:  # a folder may have moved
            raise UserError(
                f"this classifier was trained with the encoder {wanted['name']} at revision "
                f"{wanted['revision']}, reading {wanted['max_tokens']} tokens; give that one"
            )
        return cls(
            NearestNeighbours(**facts["vote"]), encoder, arrays["vectors"], arrays["targets"]
        )


def _identity(encoder: Any) -> Facts:
    return {key: getattr(encoder.settings, key) for key in ("name", "revision", "max_tokens")}


def _unit_vectors(encoder: Any, texts: Sequence[str]) -> np.ndarray:
    return unit_length(np.asarray(encoder.encode(texts), np.float32))
