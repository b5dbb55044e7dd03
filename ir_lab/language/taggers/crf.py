"""The conditional random field and its one-token case, maximum entropy. CRFsuite trains both.

Only the weights are kept, so CRFsuite never opens a file that a user gives.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ir_lab.core.arguments import require_numbers
from ir_lab.core.errors import import_extra
from ir_lab.core.progress import progress
from ir_lab.language.taggers.model import Examples, TaggingModel


@dataclass(frozen=True)
class CRFTagger(TaggingModel):
    """A linear-chain CRF (Lafferty et al., 2001), by at most `iterations` steps of L-BFGS.

    It minimises -ln P(y | x) + c1 |w| + c2 |w|^2.
    """

    name = "crf"
    c1: float = 0.1
    c2: float = 0.5
    iterations: int = 100

    def __post_init__(self) -> None:
        require_numbers(self)
        self.require(self.c1 >= 0 and self.c2 >= 0, "c1 and c2 must be 0 or more")
        self.require(1 <= self.iterations <= 10**6, "iterations must be from 1 to 1,000,000")

    def sequences(self, examples: Examples) -> np.ndarray:
        """The offsets of the stretches that are tagged as a whole."""
        return examples.offsets

    def learn(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        crfsuite = import_extra("pycrfsuite", extra="language")
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "model")
            self._train(crfsuite, examples, path)
            with crfsuite.Tagger().open(path) as tagger:
                learned = tagger.info()
        weights = np.zeros((len(examples.features), examples.n_tags), np.float32)
        transitions = examples.no_transitions()
        for array, found in ((weights, learned.state_features), (transitions, learned.transitions)):
            for (row, column), weight in found.items():
                array[int(row), int(column)] = weight
        return weights, transitions

    def _train(self, crfsuite: Any, examples: Examples, path: str) -> None:
        with progress(f"Training {self.name}", self.iterations) as advance:
            trainer = _trainer(crfsuite, advance)
            trainer.set_params({"c1": self.c1, "c2": self.c2, "max_iterations": self.iterations})
            # With a weight for pairs of tags that never occur, those can be ruled out.
            trainer.set("feature.possible_transitions", True)
            # CRFsuite gets numbers for names, since its dump cannot hold every word.
            n_names = max(len(examples.features), examples.n_tags)
            names = np.array([b"%d" % number for number in range(n_names)], object)
            for start, stop in pairwise(self.sequences(examples).tolist()):
                items, tags = examples.numbers[start:stop], examples.targets[start:stop]
                trainer.append(names[items].tolist(), list(map(str, tags.tolist())))
            trainer.train(path)


@dataclass(frozen=True)
class MaxEntTagger(CRFTagger):
    """Maximum entropy: the CRF's features and training, with each token by itself."""

    name = "maxent"

    def sequences(self, examples: Examples) -> np.ndarray:
        return np.arange(len(examples.targets) + 1)


def _trainer(crfsuite: Any, advance: Callable[[float], None]) -> Any:
    def message(_: object, line: str) -> None:
        advance(line.startswith("***** Iteration"))

    return type("Trainer", (crfsuite.Trainer,), {"message": message})("lbfgs")
