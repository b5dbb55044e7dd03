"""Texts as token ids: cut to a model's limit, or split into passages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ir_lab.core.errors import UserError, note
from ir_lab.core.ragged import offsets_of, spans

# Prose has about five characters to a token, so this much of a text nearly always fills the limit.
_CHARACTERS_PER_TOKEN = 8
_SAMPLE_TEXTS = 500
_SAMPLE_CHARACTERS = 1000


@dataclass(frozen=True)
class Tokens:
    """Sequence i is `ids[offsets[i]:offsets[i + 1]]`. `types` tell a pair's texts apart."""

    ids: np.ndarray
    types: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, ids: Sequence[list[int]], types: Sequence[list[int]] | None = None) -> "Tokens":
        offsets = offsets_of([len(sequence) for sequence in ids])
        flat = np.fromiter(chain.from_iterable(ids), np.int64, offsets[-1])
        if types is None:
            return cls(flat, np.zeros_like(flat), offsets)
        return cls(flat, np.fromiter(chain.from_iterable(types), np.int64, len(flat)), offsets)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, sequences: np.ndarray) -> "Tokens":
        lengths = self.offsets[sequences + 1] - self.offsets[sequences]
        places = spans(self.offsets[sequences], lengths)
        return Tokens(self.ids[places], self.types[places], offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1


class Tokenizer:
    """A model's own tokenizer, called without the padding and tensors of its Python wrapper."""

    def __init__(self, wrapper: Any, max_tokens: int) -> None:
        self.max_tokens = max_tokens
        self._backend = wrapper.backend_tokenizer
        self._backend.no_padding()
        self._backend.no_truncation()
        special = self._backend.encode("a").special_tokens_mask
        self._n_closing = special[::-1].index(0)

    def truncated(self, texts: Sequence[str], prefix: str) -> tuple[Tokens, int]:
        """The start of each text, and the number of texts that lost their end."""
        self._room(prefix)
        starts = [self._start(text) for text in texts]
        sequences = self._ids(starts, prefix)
        unfilled = [
            row
            for row, ids in enumerate(sequences)
            if len(ids) <= self.max_tokens and len(starts[row]) < len(texts[row])
        ]
        for row, ids in zip(unfilled, self._ids([texts[r] for r in unfilled], prefix), strict=True):
            sequences[row] = ids
        long = [ids for ids in sequences if len(ids) > self.max_tokens]
        for ids in long:
            del ids[self.max_tokens - self._n_closing : len(ids) - self._n_closing]
        return Tokens.of(sequences), len(long)

    def passages(self, texts: Sequence[str], prefix: str) -> tuple[Tokens, np.ndarray]:
        """Windows that cover each text and overlap by a quarter, and how many each text has."""
        room = self._room(prefix)
        n_head = self.max_tokens - room - self._n_closing
        windows, counts = [], []
        for ids in self._ids(texts, prefix):
            end = len(ids) - self._n_closing
            own = _windows(ids, min(n_head, end), end, room)
            windows += own
            counts.append(len(own))
        return Tokens.of(windows), np.array(counts, np.int64)

    def _start(self, text: str) -> str:
        """Spares tokenising all of a long text. A cut at a space changes no token before it."""
        cut = text.find(" ", _CHARACTERS_PER_TOKEN * self.max_tokens)
        return text if cut < 0 else text[:cut].rstrip(" ")

    def _room(self, prefix: str) -> int:
        """How many tokens of text fit beside the prefix and the special tokens."""
        taken = len(self._ids([""], prefix.rstrip())[0])
        if taken >= self.max_tokens:
            raise UserError(
                f"the prefix and special tokens fill all {self.max_tokens} tokens; "
                "give a larger --max-tokens"
            )
        return self.max_tokens - taken

    def _ids(self, texts: Sequence[str], prefix: str) -> list[list[int]]:
        encodings = self._backend.encode_batch_fast([prefix + text for text in texts])
        return [encoding.ids for encoding in encodings]


def tokenize_pairs(
    wrapper: Any, pairs: list[tuple[str, str]], limit: int, *, passages: bool = False
) -> tuple[Tokens, np.ndarray, int]:
    """Each pair's sequences, how many each has, and the number of pairs that were cut.

    A pair is cut from its longer text. With `passages` its second text is split instead, unless
    the first leaves it under a quarter of the limit.
    """
    backend = wrapper.backend_tokenizer
    backend.no_padding()
    backend.enable_truncation(limit)
    encodings = backend.encode_batch_fast(pairs)
    ids, types = [[e.ids] for e in encodings], [[e.type_ids] for e in encodings]
    cut = [row for row, encoding in enumerate(encodings) if encoding.overflowing]
    n_cut = len(cut)
    if passages:
        backend.no_truncation()
        for row, whole in zip(cut, backend.encode_batch([pairs[row] for row in cut]), strict=True):
            second = [at for at, text in enumerate(whole.sequence_ids) if text == 1]
            if (room := limit - (len(whole) - len(second))) >= limit // 4:
                place = (second[0], second[-1] + 1, room)
                ids[row], types[row] = _windows(whole.ids, *place), _windows(whole.type_ids, *place)
                n_cut -= 1
    typed = "token_type_ids" in wrapper.model_input_names
    tokens = Tokens.of([*chain(*ids)], [*chain(*types)] if typed else None)
    return tokens, np.array(list(map(len, ids)), np.int64), n_cut


def needs_passages(
    wrapper: Any, limit: int, n_docs: int, texts_at: Callable[[np.ndarray], list[str]]
) -> bool:
    """Whether `limit` would leave most of a collection's text unread, judged by a sample.

    Models are trained and scored on truncated texts, so that stays the rule for a small excess.
    """
    sample = np.random.default_rng(0).choice(n_docs, min(n_docs, _SAMPLE_TEXTS), replace=False)
    texts, backend = texts_at(sample), wrapper.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    starts = backend.encode_batch_fast([text[:_SAMPLE_CHARACTERS] for text in texts])
    sizes = np.array(list(map(len, texts)))
    lengths = np.array(list(map(len, starts))) * np.maximum(sizes / _SAMPLE_CHARACTERS, 1)
    read = np.minimum(lengths, limit).sum() / max(lengths.sum(), 1)
    if 0 < read < 0.5:
        note(
            f"Long documents are split into passages, since their first {limit} tokens hold only "
            f"{read:.0%} of the text. --truncate reads just those, which is quicker."
        )
    return bool(0 < read < 0.5)


def _windows(items: list[int], start: int, end: int, room: int) -> list[list[int]]:
    """`items` with each window of `items[start:end]` in that part's place.

    They overlap by a quarter. The last ends with the part, so none is a scrap without context.

    >>> _windows([0, 1, 2, 3, 4, 5, 6, 9], 1, 7, 4)
    [[0, 1, 2, 3, 4, 9], [0, 3, 4, 5, 6, 9]]
    """
    starts = [*range(start, end - room, room - room // 4), max(start, end - room)]
    return [items[:start] + items[at : min(at + room, end)] + items[end:] for at in starts]
