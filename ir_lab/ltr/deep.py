"""Deep PropDCG (Agarwal et al., 2019): a network trained on the hinge bound, in PyTorch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ir_lab.clicks.rank_weights import RankWeight
from ir_lab.core.device import choose_device
from ir_lab.core.errors import UserError, import_extra
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, spans
from ir_lab.ltr.examples import Examples
from ir_lab.ltr.functions import Network
from ir_lab.ltr.learner import Learner
from ir_lab.ltr.objective import Selection, bound_and_gradient

_BLOCK_ROWS = 32_768


@dataclass(frozen=True)
class DeepPropDCG(Learner):
    """One layer of `hidden` sigmoid units, trained by AdamW on batches of `batch` whole topics.

    It stops after `steps`, or once `patience` checks of the held-out topics bring no gain, and
    keeps its best state. `device` is a GPU by default, when there is one.
    """

    name = "deep-propdcg"
    setting = "steps"
    rank_weight: str | RankWeight = "dcg"
    hidden: int = 200
    learning_rate: float = 0.003
    weight_decay: float = 0.1
    batch: int = 32
    steps: int = 10_000
    patience: int = 20
    device: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(1 <= self.hidden <= 10_000, "hidden must be from 1 to 10,000")
        self.require(0 < self.learning_rate <= 1, "learning_rate must be above 0 and at most 1")
        self.require(self.weight_decay >= 0, "weight_decay must be 0 or more")
        for name in ("batch", "steps", "patience"):
            self.require(getattr(self, name) >= 1, f"{name} must be 1 or more")

    def _learn(
        self,
        training: Examples,
        selection: Selection | None,
        every: Examples | None,
        rng: np.random.Generator,
    ) -> Network:
        assert selection is not None
        torch = import_extra("torch", extra="neural")
        device = choose_device(self.device)
        scaling = training.scaling(within_topics=False)
        features, held_out = (
            torch.from_numpy(examples.scaled(scaling, np.float32)).to(device)
            for examples in (training, selection.held_out)
        )
        parameters = [
            torch.tensor(start, dtype=torch.float32, device=device, requires_grad=True)
            for start in self._initial(features.shape[1], rng)
        ]
        optimiser = torch.optim.AdamW(
            parameters, self.learning_rate, weight_decay=self.weight_decay
        )
        # Checks are spaced so that they cost less than the training between them.
        interval = max(10, len(selection.held_out) // self.batch)
        loss = self._loss
        with progress(f"Training {self.name} on {device}") as advance:
            for step, topics in enumerate(self._batches(len(training), rng), 1):
                sizes = training.sizes[topics]
                rows = spans(training.offsets[topics], sizes)
                optimiser.zero_grad()
                scores = forward(parameters, features[torch.from_numpy(rows).to(device)])
                weights = training.shares[rows] * len(training) / len(topics)
                backward(scores, offsets_of(sizes), weights, loss)
                optimiser.step()
                advance(1)
                if step % interval and step < self.steps:
                    continue
                with torch.no_grad():
                    scores = torch.cat(
                        [forward(parameters, x) for x in held_out.split(_BLOCK_ROWS)]
                    )
                if not scores.isfinite().all():
                    raise UserError(f"{self!r} diverged; lower learning_rate or weight_decay")
                if selection.offer(step, _as_array(scores)):
                    hidden, bias, output = map(_as_array, parameters)
                if selection.offers_since_best >= self.patience or step == self.steps:
                    break
        hidden = hidden * scaling.factor
        return Network(hidden, bias - hidden @ scaling.mean, output)

    def _initial(self, n_features: int, rng: np.random.Generator) -> list[np.ndarray]:
        hidden = rng.uniform(-1, 1, (self.hidden, n_features)) / np.sqrt(n_features)
        output = rng.uniform(-1, 1, self.hidden) / np.sqrt(self.hidden)
        return [hidden, np.zeros(self.hidden), output]

    def _batches(self, n_topics: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        while True:
            yield from np.array_split(rng.permutation(n_topics), -(-n_topics // self.batch))


def forward(parameters: list[Any], features: Any) -> Any:
    """`Network`, in tensors."""
    hidden, bias, output = parameters
    return bias.addmm(features, hidden.T).sigmoid() @ output


def backward(scores: Any, offsets: np.ndarray, weights: np.ndarray, loss: RankWeight) -> float:
    """Send the bound's gradient back through the network, and return the bound.

    The scores alone go to the processor, so that every learner shares one objective.
    """
    bound, gradient = bound_and_gradient(_as_array(scores), offsets, weights, loss)
    scores.backward(scores.new_tensor(gradient))
    return bound


def _as_array(tensor: Any) -> np.ndarray:
    return tensor.detach().cpu().numpy().astype(np.float64)
