"""An untrained BERT, and a vocabulary learnt for it."""

from collections.abc import Iterable
from typing import Any

import polars as pl
from tokenizers.trainers import WordPieceTrainer
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

from ir_lab.core.progress import progress
from ir_lab.dense.training.settings import Scratch


def new_bert(scratch: Scratch, texts: pl.Series) -> tuple[Any, Any]:
    """A masked language model with random weights, and its tokenizer."""
    with progress("Learning a vocabulary"):
        tokenizer = learn_tokenizer(texts, scratch)
    config = BertConfig(
        vocab_size=len(tokenizer),
        num_hidden_layers=scratch.layers,
        hidden_size=scratch.width,
        num_attention_heads=scratch.heads,
        intermediate_size=4 * scratch.width,
        max_position_embeddings=scratch.max_tokens,
        from_scratch=True,
    )
    return BertForMaskedLM(config), tokenizer


def began_as_scratch(config: Any) -> bool:
    """The mark stays in a model's configuration, so that later stages get fitting defaults."""
    return getattr(config, "from_scratch", False)


def learn_tokenizer(texts: pl.Series, scratch: Scratch) -> Any:
    options = {"do_lower_case": scratch.lowercase, "strip_accents": False}
    blank = BertTokenizer(**options)
    backend = blank.backend_tokenizer
    # The trainer numbers word-internal characters in hash order, and breaks ties by those
    # numbers. Numbering them beforehand makes the vocabulary the same every time.
    characters = _characters(map(backend.normalizer.normalize_str, texts))
    fixed = [*blank.convert_ids_to_tokens(range(len(blank))), *(f"##{c}" for c in characters)]
    trainer = WordPieceTrainer(
        vocab_size=scratch.vocabulary, special_tokens=fixed, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    return BertTokenizer(backend.get_vocab(), model_max_length=scratch.max_tokens, **options)


def _characters(texts: Iterable[str]) -> list[str]:
    seen: set[str] = set()
    for text in texts:
        seen.update(text)
    return sorted(seen - {" "})
