"""What the neural models share: their settings, their input, and the one training loop.

A network is a few functions of named weights, so its file needs only the arrays.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ir_lab.core.errors import UserError, import_extra, note
from ir_lab.core.model_file import Arrays
from ir_lab.core.progress import progress
from ir_lab.language.lm.architecture import Architecture, Lesson
from ir_lab.language.lm.model import score_stream

if TYPE_CHECKING:
    from torch import Tensor

Weights = dict[str, "Tensor"]

MAX_WIDTH = 4096
_DENSE_RATE, _TABLE_RATE, _DECAY = 0.005, 0.1, 0.1


@dataclass(frozen=True)
class Network(Architecture):
    """Each word has a vector of `dimensions`. `rate` multiplies the usual learning rates."""

    # Weights with a row for each word or node, of which a step reads and updates only a few.
    tables: ClassVar[tuple[str, ...]]

    dimensions: int = 100
    epochs: int = 3
    batch: int = 1024
    rate: float = 1.0
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.order >= 2, "order must be 2 or more")
        self.require(min(self.epochs, self.batch) >= 1, "epochs and batch must be 1 or more")
        self.require(self.rate > 0, "rate must be above 0")
        self.require(0 <= self.dropout < 1, "dropout must be from 0 to below 1")
        for name in ("dimensions", "hidden"):
            width = getattr(self, name, 1)
            self.require(1 <= width <= MAX_WIDTH, f"{name} must be from 1 to {MAX_WIDTH}")

    @abstractmethod
    def initial(self, lesson: Lesson, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """The weights to start from, but for `embeddings`. Only float32 arrays are trained."""

    @abstractmethod
    def forward(self, weights: Weights, inputs: "Tensor", words: "Tensor") -> "Tensor":
        """ln P(words[i] | inputs[i]). `inputs` is [n, order - 1, dimensions]."""

    def objective(self, weights: Weights, inputs: "Tensor", words: "Tensor") -> "Tensor":
        """What training maximises for each word."""
        return self.forward(weights, inputs, words)

    def rows_at_once(self, arrays: Arrays) -> int:
        """How many predictions fit in a modest amount of memory."""
        return 1024

    def learn(self, lesson: Lesson) -> Arrays:
        rng = np.random.default_rng(lesson.seed)
        return self.train(self.initial(lesson, rng), lesson, rng)

    def train(
        self, arrays: dict[str, np.ndarray], lesson: Lesson, rng: np.random.Generator
    ) -> Arrays:
        arrays = {
            "embeddings": random_weights(rng, lesson.size, self.dimensions, scale=0.1)
        } | arrays
        best, least = arrays, np.inf
        with _isolated(lesson.threads, int(rng.integers(2**63))):
            for epoch in self._epochs(as_weights(arrays), lesson, rng):
                if lesson.validation is not None:
                    loss = -score_stream(self, arrays, lesson.validation).mean()
                    note(f"{self.name}, epoch {epoch}: validation perplexity {np.exp(loss):.1f}")
                    if loss < least:
                        best, least = {name: a.copy() for name, a in arrays.items()}, loss
        return best

    def _epochs(self, weights: Weights, lesson: Lesson, rng: np.random.Generator) -> Iterator[int]:
        """Change `weights` in place, and pause after each epoch.

        The tables get Adagrad, whose step costs only as much as the rows that it touches.
        """
        torch, stream = load_torch(), lesson.stream
        trained = {n: w.requires_grad_() for n, w in weights.items() if w.dtype == torch.float32}
        tables = [trained.pop(name) for name in self.tables]
        optimizers = [
            torch.optim.Adagrad(tables, _TABLE_RATE * self.rate),
            torch.optim.AdamW(
                trained.values(), _DENSE_RATE * self.rate, weight_decay=_DECAY, fused=True
            ),
        ]
        # A small text still needs a fair number of steps.
        batch = min(self.batch, max(len(stream) // 100, 1))
        starts = range(0, len(stream), batch)
        n_steps = self.epochs * len(starts)
        schedules = [torch.optim.lr_scheduler.LinearLR(o, 1.0, 0.0, n_steps) for o in optimizers]
        for epoch in range(1, self.epochs + 1):
            order = rng.permutation(len(stream))
            with progress(f"Epoch {epoch} of {self.epochs}", len(starts)) as advance:
                for start in starts:
                    places = order[start : start + batch]
                    inputs = embed(weights, stream.contexts(places, self.order - 1))
                    if self.dropout:
                        inputs = inputs * torch.from_numpy(self._dropout_mask(inputs.shape, rng))
                    words = torch.from_numpy(stream.tokens[places]).long()
                    loss = -self.objective(weights, inputs, words).mean()
                    if not loss.isfinite():
                        raise UserError(f"{self!r} diverged; give it a lower rate")
                    loss.backward()
                    for optimizer, schedule in zip(optimizers, schedules, strict=True):
                        optimizer.step()
                        optimizer.zero_grad()
                        schedule.step()
                    advance(1)
            yield epoch

    def _dropout_mask(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        kept = rng.integers(256, size=shape, dtype=np.uint8) >= 256 * self.dropout
        return kept * np.float32(1 / (1 - self.dropout))

    def log_probabilities(
        self, arrays: Arrays, contexts: np.ndarray, words: np.ndarray
    ) -> np.ndarray:
        torch, weights, step = load_torch(), as_weights(arrays), self.rows_at_once(arrays)
        scores = np.empty(len(words))
        for start in range(0, len(words), step):
            rows = slice(start, start + step)
            inputs = embed(weights, contexts[rows])
            scores[rows] = self.forward(
                weights, inputs, torch.from_numpy(words[rows]).long()
            ).numpy()
        return scores


def load_torch() -> ModuleType:
    return import_extra("torch", extra="neural")


def as_weights(arrays: Arrays) -> Weights:
    """Tensors that share the arrays' memory."""
    return {name: load_torch().from_numpy(array) for name, array in arrays.items()}


def rows_of(table: "Tensor", rows: "Tensor") -> "Tensor":
    """`table[rows]`, with a sparse gradient."""
    return load_torch().nn.functional.embedding(rows, table, sparse=True)


def embed(weights: Weights, contexts: np.ndarray) -> "Tensor":
    return rows_of(weights["embeddings"], load_torch().from_numpy(contexts).long())


def random_weights(rng: np.random.Generator, *shape: int, scale: float | None = None) -> np.ndarray:
    """By default, scaled so that a product with the first axis keeps its input's variance."""
    return rng.standard_normal(shape, np.float32) * np.float32(scale or shape[0] ** -0.5)


@contextmanager
def _isolated(threads: int, seed: int) -> Iterator[None]:
    """Leave torch's threads and random numbers as the caller had them."""
    torch = load_torch()
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng(devices=[]), torch.sparse.check_sparse_tensor_invariants(False):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(before)
