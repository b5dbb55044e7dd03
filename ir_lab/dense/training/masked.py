"""Pre-training: masked tokens in single sentences (MLM) and in joined translations (TLM)."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch.nn.functional import cross_entropy
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoModelForMaskedLM,
    DataCollatorForLanguageModeling,
)

from ir_lab.core.arguments import listed_texts
from ir_lab.core.errors import UserError
from ir_lab.dense.bitext import Bitext
from ir_lab.dense.models import Checkpoint, checked_max_tokens
from ir_lab.dense.training.scratch import new_bert
from ir_lab.dense.training.settings import Scratch

_NOT_MASKED = -100


class MaskedLanguageModel:
    """Each row of `examples` is a `first` text and, for TLM, a `second` one."""

    def __init__(self, model: Any, tokenizer: Any, examples: pl.DataFrame, mask: float) -> None:
        self.model, self.n_examples = model, examples.height
        self._tokenizer, self._examples = tokenizer, examples
        self._masker = DataCollatorForLanguageModeling(tokenizer, mlm_probability=mask)

    def batch(self, examples: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        # Either language may come first, since each will be alone at the start once in use.
        swaps = rng.random(len(examples)) < 0.5
        inputs = [
            first if second is None else (second, first) if swap else (first, second)
            for (first, second), swap in zip(self._examples[examples].rows(), swaps, strict=True)
        ]
        # As in LaBSE there is no hint of the language: all tokens have the first token type.
        tokens = self._tokenizer(
            inputs,
            padding=True,
            truncation=True,
            return_special_tokens_mask=True,
            return_token_type_ids=False,
            return_tensors="pt",
        )
        self._masker.generator = torch.Generator().manual_seed(int(rng.integers(2**32)))
        ids, labels = self._masker.torch_mask_tokens(
            tokens["input_ids"], tokens["special_tokens_mask"]
        )
        return {"input_ids": ids, "attention_mask": tokens["attention_mask"], "labels": labels}

    def loss(self, model: Any, batch: dict[str, Any]) -> torch.Tensor:
        masked = batch["labels"] != _NOT_MASKED
        # Scoring the vocabulary at the other positions would take most of the time and memory.
        vocabulary = self.model.get_output_embeddings()
        with vocabulary.register_forward_pre_hook(lambda _, states: states[0][masked]):
            logits = model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])[0]
        return cross_entropy(logits, batch["labels"][masked], reduction="sum") / max(len(logits), 1)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)


def examples_of(
    bitexts: Sequence[Bitext], texts: Iterable[str], *, mlm: bool, tlm: bool
) -> tuple[pl.Series, pl.DataFrame]:
    """All distinct sentences, and the examples of a `MaskedLanguageModel`."""
    alone = pl.Series("first", listed_texts(texts), pl.String)
    if not mlm and (len(alone) or not tlm):
        raise UserError("without MLM there must be TLM, and it cannot use untranslated text")
    sides = [side.alias("first") for pairs in bitexts for side in (pairs.sources, pairs.targets)]
    sentences = pl.concat([*sides, alone]).unique(maintain_order=True)
    parts = [sentences.to_frame().with_columns(second=pl.lit(None, pl.String))] if mlm else []
    if tlm:
        parts += [pairs.frame.select(first="source", second="target") for pairs in bitexts]
    if not parts:
        raise UserError("TLM needs translation pairs; give some, or use MLM")
    return sentences, pl.concat(parts)


def masked_model(
    start: Checkpoint | Scratch, sentences: pl.Series, max_tokens: int | None
) -> tuple[Any, Any]:
    """A masked language model and its tokenizer. Where `start` lacks that head, it is new."""
    if isinstance(start, Scratch):
        model, tokenizer = new_bert(start, sentences)
        if max_tokens is not None:
            tokenizer.model_max_length = checked_max_tokens(max_tokens, start.max_tokens, "scratch")
        return model, tokenizer
    # Loaded this way, the tokenizer gets the model's own limit, and failures get explained.
    encoder = start.load("SentenceTransformer", "cpu", max_tokens)
    config = getattr(encoder.transformers_model, "config", None)
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or not encoder.tokenizer.mask_token:
        raise UserError(f"{start.name} cannot predict masked tokens; start from a model like BERT")
    tokenizer = encoder.tokenizer
    del encoder
    model = AutoModelForMaskedLM.from_pretrained(
        start.name, revision=start.revision, dtype="float32", trust_remote_code=False
    )
    return model, tokenizer
