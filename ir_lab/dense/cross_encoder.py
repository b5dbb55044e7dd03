"""CrossEncoder: scores a query and a document by reading them together."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ir_lab.core.arguments import listed_texts
from ir_lab.core.device import choose_device, choose_precision
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.executor import thread_count
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of
from ir_lab.dense.encoder import chunks
from ir_lab.dense.models import Checkpoint
from ir_lab.dense.tokens import needs_passages, tokenize_pairs


class CrossEncoder:
    """A model such as "ms-marco-minilm". Its options are those of `Encoder`."""

    def __init__(
        self,
        name: StrPath,
        *,
        revision: str | None = None,
        precision: str | None = None,
        device: str | None = None,
        threads: int | None = None,
        max_tokens: int | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        self.device = choose_device(device)
        self.precision = choose_precision(precision, self.device)
        found = Checkpoint.find(name, revision=revision, trust_remote_code=trust_remote_code)
        self.name = found.name
        # The library would put an untrained head on a bi-encoder, and score at random.
        if not found.is_cross_encoder():
            raise UserError(f"{self.name} is not a cross-encoder; use it as an Encoder")
        self._model = found.load("CrossEncoder", self.device, max_tokens)
        if self._model.num_labels != 1:
            raise UserError(
                f"{self.name} chooses among {self._model.num_labels} labels; "
                "choose a cross-encoder that gives one score, such as ms-marco-minilm"
            )
        self._prepare(thread_count(threads))
        self.reload = found.reloading(CrossEncoder, self.precision, device, max_tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.call, (self.reload,)

    def score(
        self, queries: Sequence[str], documents: Sequence[str], *, passages: bool = False
    ) -> np.ndarray:
        """The logit of each pair; with `passages`, that of a long document's best part.

        A sigmoid would rank the same, but squeeze the best into ties.
        """
        queries, documents = listed_texts(queries), listed_texts(documents)
        if len(queries) != len(documents):
            raise UserError("give a query for each document, repeating it where need be")
        if passages and self._network is None:
            raise UserError(f"{self.name} prepares its own input, so it cannot take passages")
        pairs = list(zip(queries, documents, strict=True))
        scores, n_truncated = np.empty(len(pairs), np.float32), 0
        with progress("Scoring", len(pairs)) as advance:
            for rows in chunks([len(query) + len(text) for query, text in pairs], self.device):
                scores[rows], n_cut = self._score_chunk(pairs[rows], passages, advance)
                n_truncated += n_cut
        if n_truncated:
            limit = self._model.max_seq_length
            note(f"{n_truncated:,} of {len(pairs):,} pairs were truncated to {limit} tokens.")
        return scores

    def needs_passages(self, n_docs: int, texts_at: Callable[[np.ndarray], list[str]]) -> bool:
        """Whether truncating would leave most of a collection's text unread."""
        if self._network is None:
            return False
        return needs_passages(self._model.tokenizer, self._model.max_seq_length, n_docs, texts_at)

    def _prepare(self, threads: int) -> None:
        from ir_lab.dense.network import Network, lower_precision, reads_plain_tokens

        self._network: Network | None = None
        if reads_plain_tokens(self._model) and not self._model.default_prompt_name:
            self._network = Network(self._model, self.precision, threads)
        else:
            lower_precision(self._model, self.precision)

    def _score_chunk(
        self, pairs: list[tuple[str, str]], passages: bool, advance: Callable[[float], None]
    ) -> tuple[np.ndarray, int]:
        if self._network is None:
            scores = self._model.predict(pairs, activation_fn=lambda logits: logits)
            advance(len(pairs))
            return scores, 0
        tokens, counts, n_cut = tokenize_pairs(
            self._model.tokenizer, pairs, self._model.max_seq_length, passages=passages
        )
        logits = self._network(tokens, lambda share: advance(share * len(pairs)))[:, 0]
        return np.maximum.reduceat(logits, offsets_of(counts)[:-1]), n_cut

    def __repr__(self) -> str:
        return f"<CrossEncoder {self.name}: {self.precision}>"
