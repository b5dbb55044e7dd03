"""What a training run is told, and what it reports. Nothing here loads torch."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ir_lab.core.arguments import require_numbers
from ir_lab.core.errors import UserError
from ir_lab.core.spec import Spec

# What turns token states into a vector. LaBSE passes the first through a dense layer and tanh.
Head = Literal["mean", "cls", "labse"]


@dataclass(frozen=True)
class Scratch(Spec):
    """A BERT with random weights, and a WordPiece vocabulary learnt from the training text."""

    layers: int = 2
    width: int = 256
    heads: int = 4
    vocabulary: int = 8000
    max_tokens: int = 256
    lowercase: bool = True

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(min(self.layers, self.width, self.heads) >= 1, "sizes must be 1 or more")
        self.require(self.width % self.heads == 0, "width must be a multiple of heads")
        self.require(self.vocabulary >= 1, "vocabulary must be 1 or more")
        self.require(self.max_tokens >= 8, "max_tokens must be 8 or more")


@dataclass(frozen=True)
class AdditiveMargin(Spec):
    """The bidirectional additive-margin softmax (Yang et al., 2019), with LaBSE's settings.

    For unit vectors x and y, Z_ij = scale * (x_i . y_j - margin * [i == j]). The loss is the mean
    cross-entropy of the rows of Z plus that of its columns.
    """

    margin: float = 0.3
    scale: float = 100.0

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(0 <= self.margin < 2, "margin must be at least 0 and below 2")
        self.require(0 < self.scale < math.inf, "scale must be above 0")


@dataclass(frozen=True)
class Schedule(Spec):
    """AdamW, with a rate that rises for the `warmup` share of the steps and then falls to zero.

    `batch_size` is the total over all processes. `epochs` and `learning_rate` default to 1 and
    2e-5 for a published model, and to 10 and 1e-3 for one that began as `Scratch`.
    """

    epochs: float | None = None
    batch_size: int = 128
    learning_rate: float | None = None
    warmup: float = 0.1
    weight_decay: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        require_numbers(self)
        for name in ("epochs", "learning_rate"):
            value = getattr(self, name)
            self.require(value is None or 0 < value < math.inf, f"{name} must be above 0")
        self.require(self.batch_size >= 2, "batch_size must be 2 or more")
        self.require(0 <= self.warmup < 1, "warmup must be at least 0 and below 1")
        self.require(0 <= self.weight_decay < math.inf, "weight_decay must be 0 or more")
        self.require(0 <= self.seed < 2**32, "seed must be at least 0 and below 2**32")

    def completed(self, *, from_scratch: bool) -> "Schedule":
        epochs, rate = (10.0, 1e-3) if from_scratch else (1.0, 2e-5)
        return replace(self, epochs=self.epochs or epochs, learning_rate=self.learning_rate or rate)


@dataclass(frozen=True)
class Resources:
    """Where and how the arithmetic is done.

    `activations` is the gigabytes of those that one process may hold: by default 2 on a
    processor and a third of a GPU. A batch that needs more is run in pieces.
    """

    device: str | None = None
    precision: str | None = None
    activations: float | None = None
    checkpoint_every: int = 500

    def __post_init__(self) -> None:
        if self.activations is not None and not 0 < self.activations < math.inf:
            raise UserError(f"activations must be above 0 gigabytes, not {self.activations}")
        if self.checkpoint_every < 1:
            raise UserError(f"checkpoint_every must be 1 or more, not {self.checkpoint_every}")


@dataclass(frozen=True)
class Training:
    """A finished run. `losses` has, for some steps, the mean loss since the one before."""

    folder: Path
    steps: int
    seconds: float
    losses: dict[int, float]
