"""The dual encoder: one model for both sides of a pair, taught by the additive-margin softmax."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Normalize,
    Pooling,
    Transformer,
)

from ir_lab.core.errors import UserError
from ir_lab.dense.models import Checkpoint
from ir_lab.dense.prefixes import model_prefixes
from ir_lab.dense.training.loss import DualEncoderLoss
from ir_lab.dense.training.pairs import TrainingPairs
from ir_lab.dense.training.scratch import new_bert
from ir_lab.dense.training.settings import AdditiveMargin, Head, Scratch

# What a backward pass keeps for each token, layer and unit of width, rounded up for padding.
_ACTIVATION_BYTES = 100
_CPU_BYTES = 2e9
# Short passes need less padding, and stay in a processor's cache. A GPU prefers few and long ones.
_CPU_TOKENS_PER_PASS = 1024


class DualEncoder:
    """The `Objective` of matching sources to targets. `activations` is as in `Resources`."""

    def __init__(
        self,
        model: Any,
        pairs: TrainingPairs,
        loss: AdditiveMargin,
        device: torch.device,
        activations: float | None,
    ) -> None:
        self.model, self.n_examples, self._pairs = model, len(pairs), pairs
        prefixes = model_prefixes(model, "")
        self._prefixes = prefixes[:2] if pairs.asymmetric else (prefixes.symmetric,) * 2
        max_tokens = _tokens_that_fit(model.transformers_model.config, device, activations)
        per_pass = _CPU_TOKENS_PER_PASS if device.type == "cpu" else max_tokens
        self.loss = DualEncoderLoss(loss, pairs, max_tokens=max_tokens, tokens_per_pass=per_pass)

    def batch(self, examples: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        rows = self._pairs.rows[examples]
        sides = [
            dict(self.model.preprocess(self._pairs.texts_at(places), prompt=prefix or None))
            for places, prefix in zip((rows[:, :1], rows[:, 1:]), self._prefixes, strict=True)
        ]
        return {"rows": torch.from_numpy(rows), "sides": sides}

    def save(self, folder: Path) -> None:
        self.model.save(str(folder), create_model_card=False)


def dual_encoder_model(
    start: Checkpoint | Scratch, pairs: TrainingPairs, head: Head | None, max_tokens: int | None
) -> Any:
    """A sentence-transformers model that ends in unit vectors, and states its own prefixes."""
    if isinstance(start, Scratch):
        with TemporaryDirectory() as folder:
            for part in new_bert(start, pairs.texts):
                part.save_pretrained(folder)
            return dual_encoder_model(Checkpoint.find(folder), pairs, head, max_tokens)
    if start.is_cross_encoder():
        raise UserError(f"{start.name} is a cross-encoder or a classifier; start from an encoder")
    model = start.load("SentenceTransformer", "cpu", max_tokens)
    if not isinstance(model[0], Transformer):
        raise UserError(f"{start.name} is not one shared transformer; start from a model that is")
    if head == "labse":
        width = model[0].get_embedding_dimension()
        _replace_head(model, Pooling(width, "cls"), Dense(width, width))
    elif head is not None:
        _replace_head(model, Pooling(model[0].get_embedding_dimension(), head))
    if not isinstance(model[-1], Normalize):
        model.append(Normalize())
    model.similarity_fn_name = "cosine"
    # Prefixes that are known only by the model's name would be lost with the name.
    prefixes = model_prefixes(model, start.name)
    if prefixes != model_prefixes(model, ""):
        model.prompts = prefixes._asdict()
        model.default_prompt_name = "symmetric" if prefixes.symmetric else None
    return model


def _replace_head(model: Any, *modules: Any) -> None:
    del model[1:]
    model.extend(modules)


def _tokens_that_fit(config: Any, device: torch.device, gigabytes: float | None) -> int:
    if gigabytes is not None:
        room = gigabytes * 1e9
    elif device.type == "cuda":
        room = torch.cuda.get_device_properties(device).total_memory / 3
    else:
        room = _CPU_BYTES
    return max(1, int(room / (_ACTIVATION_BYTES * config.num_hidden_layers * config.hidden_size)))
