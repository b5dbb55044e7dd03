"""Encoder: texts to vectors, by any sentence-transformers model."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ir_lab.core.arguments import listed_texts
from ir_lab.core.device import choose_device, choose_precision
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.executor import thread_count
from ir_lab.core.nearest import unit_length
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.dense.models import Checkpoint
from ir_lab.dense.prefixes import model_prefixes
from ir_lab.dense.tokens import Tokenizer, needs_passages

Role = Literal["query", "document", "symmetric"]

# Texts are sorted by length within chunks of this many characters.
_CHUNK_CHARACTERS = 1 << 20
_GPU_CHUNK_CHARACTERS = 1 << 23
_CHARACTERS_PER_TEXT = 32  # a short text costs more than its length


@dataclass(frozen=True)
class EncoderSettings:
    """All that decides a text's vector. An index stores it, and encodes its queries by it."""

    name: str
    revision: str
    modules: str
    similarity: str
    dimension: int
    precision: str
    max_tokens: int | None
    query_prefix: str
    document_prefix: str

    def lines(self) -> list[str]:
        return [
            f"Encoder: {self.name}, revision {self.revision}",
            f"Modules: {self.modules}",
            f"Precision: {self.precision}",
            f"Most tokens: {self.max_tokens or 'no limit'}",
            f"Prefixes: {self.query_prefix!r} for queries, {self.document_prefix!r} for documents",
        ]


class Encoded(NamedTuple):
    """Text i has `counts[i]` consecutive vectors. `n_truncated` is None where unknown."""

    vectors: np.ndarray
    counts: np.ndarray
    n_truncated: int | None


class Encoder:
    """A bi-encoder: a short name such as "labse", a name on the Hugging Face Hub, or a folder.

    Vectors are float32, and their inner product is the model's similarity. Whatever is left at
    None comes from the model's own configuration, or from the machine.
    """

    def __init__(
        self,
        name: StrPath,
        *,
        revision: str | None = None,
        precision: str | None = None,
        device: str | None = None,
        threads: int | None = None,
        max_tokens: int | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        found = Checkpoint.find(name, revision=revision, trust_remote_code=trust_remote_code)
        if found.is_cross_encoder():
            raise UserError(
                f"{found.name} is a cross-encoder or a classifier, which gives no vectors; "
                "rerank with it, or choose a bi-encoder such as minilm"
            )
        self._model = model = found.load("SentenceTransformer", self.device, max_tokens)
        self.name = found.name
        self.dimension: int = model.get_embedding_dimension() or model.encode("a").size
        self._prefixes = model_prefixes(model, self.name)._asdict()
        for role, given in (("query", query_prefix), ("document", document_prefix)):
            if given is not None:
                self._prefixes[role] = given
        limit = model.max_seq_length
        self.settings = EncoderSettings(
            name=self.name,
            revision=found.revision,
            modules=", ".join(map(_describe, model)),
            similarity=_similarity(model, self.name),
            dimension=self.dimension,
            precision=self.precision,
            max_tokens=limit if limit and math.isfinite(limit) else None,
            query_prefix=self._prefixes["query"],
            document_prefix=self._prefixes["document"],
        )
        self._prepare(thread_count(threads))
        prefixes = {"query_prefix": query_prefix, "document_prefix": document_prefix}
        self.reload = found.reloading(Encoder, self.precision, device, max_tokens, **prefixes)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.call, (self.reload,)

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """[n_texts, dimension], for texts compared with their like, such as translations."""
        return self._encode_all(texts, "symmetric").vectors

    def encode_queries(self, texts: Iterable[str]) -> np.ndarray:
        return self._encode_all(texts, "query").vectors

    def encode_documents(self, texts: Iterable[str]) -> np.ndarray:
        return self._encode_all(texts, "document").vectors

    def encode_passages(self, texts: Iterable[str]) -> Encoded:
        """As `encode_documents`, with a vector for each window of a long text."""
        return self._encode_all(texts, "document", passages=True)

    def needs_passages(self, n_docs: int, texts_at: Callable[[np.ndarray], list[str]]) -> bool:
        """Whether truncating would leave most of a collection's text unread."""
        if self._tokenizer is None:
            return False
        return needs_passages(self._model.tokenizer, self._tokenizer.max_tokens, n_docs, texts_at)

    def encode_chunk(
        self,
        texts: Sequence[str],
        role: Role,
        advance: Callable[[float], None],
        *,
        passages: bool = False,
    ) -> Encoded:
        """One of `chunks`. The amounts passed to `advance` add up to the number of texts."""
        prefix, counts = self._prefixes[role], np.ones(len(texts), np.int64)
        n_truncated: int | None = 0
        if self._tokenizer is None:
            if passages:
                raise UserError(f"{self.name} prepares its own input, so it cannot take passages")
            method = "encode" if role == "symmetric" else f"encode_{role}"
            vectors = getattr(self._model, method)(list(texts), prompt=prefix)
            n_truncated = None if self.settings.max_tokens else 0
            advance(len(texts))
        else:
            if passages:
                tokens, counts = self._tokenizer.passages(texts, prefix)
            else:
                tokens, n_truncated = self._tokenizer.truncated(texts, prefix)
            vectors = self._network(tokens, lambda share: advance(share * len(texts)))
        vectors = vectors[:, : self.dimension].astype(np.float32, copy=False)
        if not np.isfinite(vectors).all():
            raise UserError(f"{self.name} overflowed in {self.precision}; give --precision float32")
        if self.settings.similarity == "cosine":
            vectors = unit_length(vectors)
        return Encoded(vectors, counts, n_truncated)

    def _prepare(self, threads: int) -> None:
        from ir_lab.dense.network import Network, lower_precision, reads_plain_tokens

        self._tokenizer: Tokenizer | None = None
        if reads_plain_tokens(self._model):
            self._tokenizer = Tokenizer(self._model.tokenizer, self._model.max_seq_length)
            self._network = Network(self._model, self.precision, threads)
        else:
            lower_precision(self._model, self.precision)

    def _encode_all(self, texts: Iterable[str], role: Role, *, passages: bool = False) -> Encoded:
        texts = listed_texts(texts)
        parts = [Encoded(np.empty((0, self.dimension), np.float32), np.empty(0, np.int64), 0)]
        with progress("Encoding", len(texts)) as advance:
            for rows in chunks([len(text) for text in texts], self.device):
                parts.append(self.encode_chunk(texts[rows], role, advance, passages=passages))
        vectors, counts, truncated = zip(*parts, strict=True)
        n_truncated = sum(filter(None, truncated))
        if n_truncated:
            kind = {"query": "queries", "document": "documents"}.get(role, "texts")
            limit = self.settings.max_tokens
            note(f"{n_truncated:,} of {len(texts):,} {kind} were truncated to {limit} tokens.")
        return Encoded(np.concatenate(vectors), np.concatenate(counts), n_truncated)

    def __repr__(self) -> str:
        return f"<Encoder {self.name}: {self.dimension} dimensions, {self.precision}>"


def chunks(lengths: Any, device: Any) -> list[slice]:
    """Consecutive texts to encode together, given their lengths in characters."""
    size = _CHUNK_CHARACTERS if device.type == "cpu" else _GPU_CHUNK_CHARACTERS
    return pieces(offsets_of(np.asarray(lengths, np.int64) + _CHARACTERS_PER_TEXT), size)


def _similarity(model: Any, name: str) -> str:
    if model.similarity_fn_name in ("cosine", "dot"):
        return model.similarity_fn_name
    if model.similarity_fn_name == "euclidean" and type(model[-1]).__name__ == "Normalize":
        return "cosine"  # they rank unit vectors alike
    raise UserError(
        f"{name} compares vectors by {model.similarity_fn_name} distance; "
        "choose a model trained for cosine or dot product"
    )


def _describe(module: Any) -> str:
    match type(module).__name__:
        case "Transformer":
            return type(module.model).__name__
        case "Pooling":
            return f"{module.pooling_mode} pooling"
        case "Dense":
            activation = type(module.activation_function).__name__.lower()
            return f"dense {module.in_features} to {module.out_features} ({activation})"
        case "Normalize":
            return "normalising"
        case other:
            return other
