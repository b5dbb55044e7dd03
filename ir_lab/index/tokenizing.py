"""Text to term numbers, without running the analyzer on every word.

A kernel cuts text at the ASCII characters that no analyzer keeps inside a term. What is left are
raw words, of which a collection has few distinct ones, and the analyzer sees each of those once.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.intrinsics import load_word, lowest_bit
from ir_lab.core.jit import kernel, lean_kernel
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.strings import from_buffers, to_buffers
from ir_lab.index.interning import Interner, with_room
from ir_lab.index.unspaced import OVERLAP, cut_unspaced

STOP_WORD = 0  # the number of the term "", which holds a stop word's place
_BYTES_AT_ONCE = 1 << 18
_GATHER = np.uint64(0x0102040810204080)  # multiplies eight bytes of 0 or 1 into the top eight bits


class RawWords(NamedTuple):
    """Document i is `numbers[offsets[i]:offsets[i + 1]]`, which point into `distinct`."""

    distinct: Interner
    numbers: np.ndarray
    offsets: np.ndarray


class Tokens(NamedTuple):
    """Document i is `terms[offsets[i]:offsets[i + 1]]`. Its length leaves out stop words."""

    terms: np.ndarray
    offsets: np.ndarray
    lengths: np.ndarray


def raw_words(data: np.ndarray, offsets: np.ndarray) -> RawWords:
    """Cut documents into raw words. This needs no shared state, so batches can run at once."""
    distinct = Interner(1 << 17 if offsets[-1] > 1 << 21 else 1 << 10)
    numbers = np.empty((offsets[-1] + len(offsets)) // 2, np.uint32)
    sizes = np.empty(len(offsets) - 1, np.int64)
    edges, inside, n_words = np.empty(0, np.uint32), np.empty(0, np.uint8), 0
    for docs in pieces(offsets, _BYTES_AT_ONCE):
        text, own = cut_unspaced(data, offsets[docs.start : docs.stop + 1])
        edges = with_room(edges, own[-1] - own[0] + len(own))
        inside = with_room(inside, own[-1] - own[0] + 64)
        found = _find_words(text, own, inside, edges, sizes[docs])
        spans = edges[: 2 * found].reshape(-1, 2)
        numbers[n_words : n_words + found] = distinct.intern_spans(text, spans)
        n_words += found
    return RawWords(distinct, numbers[:n_words], offsets_of(sizes))


class Lexicon:
    """The terms seen so far, and those that each raw word stands for."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.terms = Interner()
        self._analyzer = analyzer
        self._words = Interner()
        self._word_terms = np.zeros(1, np.uint32)
        self._word_offsets = np.zeros(1, np.int64)
        self._number([""])

    def tokens(self, raw: RawWords, *, keep_stop_words: bool) -> Tokens:
        known = len(self._words)
        words = self._words.intern(*raw.distinct.buffers())
        self._analyze(known)
        starts = self._word_offsets[words]
        sizes = self._word_offsets[words + 1] - starts
        meanings = np.where(sizes == 1, self._word_terms[starts], -1).astype(np.int32)
        arguments = (meanings, starts, sizes, self._word_terms, keep_stop_words)
        return Tokens(*_expand(raw.numbers, raw.offsets, *arguments))

    @property
    def nbytes(self) -> int:
        parts = (self.terms, self._words, self._word_terms, self._word_offsets)
        return sum(part.nbytes for part in parts)

    def _analyze(self, first: int) -> None:
        data, edges = self._words.buffers()
        data, edges = data[edges[first] : edges[-1]], edges[first:] - edges[first]
        overlaps = data[edges[1:] - 1] == OVERLAP
        words = from_buffers(np.where(data == OVERLAP, np.uint8(ord(" ")), data), edges)
        tokens, offsets = self._analyzer.tokens(words.to_list())
        terms = np.delete(self._number(tokens), offsets[1:][overlaps] - 1)
        offsets = offsets - offsets_of(overlaps)
        end = self._word_offsets[first]
        self._word_terms = with_room(self._word_terms, end + len(terms) + 1)
        self._word_terms[end : end + len(terms)] = terms
        self._word_offsets = with_room(self._word_offsets, first + len(offsets))
        self._word_offsets[first : first + len(offsets)] = end + offsets

    def _number(self, terms: list[str]) -> np.ndarray:
        return self.terms.intern(*to_buffers(pl.Series(terms, dtype=pl.String)))


@lean_kernel
def _is_letter(byte: np.uint8) -> bool:
    """Or a digit, an underscore or part of a non-ASCII character. No table: this vectorises."""
    letter = np.uint8((byte | 32) - 97) < 26
    return letter | (np.uint8(byte - 48) < 10) | (byte == 95) | (byte >= 128)


@lean_kernel
def _is_joiner(byte: np.uint8) -> bool:
    """One of ' , . : ; which may stand inside a word, as in "don't" or "1,000.5"."""
    return (byte == 39) | (byte == 44) | (byte == 46) | (byte == 58) | (byte == 59)


@lean_kernel
def _find_words(
    data: np.ndarray, offsets: np.ndarray, inside: np.ndarray, edges: np.ndarray, sizes: np.ndarray
) -> int:
    """Write each word's start and stop to `edges`. Counts them by document, and in all."""
    n_edges = 0
    for doc in range(len(sizes)):
        text = data[offsets[doc] : offsets[doc + 1]]
        size, before = len(text), n_edges
        if size:
            for i in range(size - 2):
                joins = _is_joiner(text[i + 1]) & _is_letter(text[i]) & _is_letter(text[i + 2])
                inside[i + 1] = joins | _is_letter(text[i + 1])
            inside[0], inside[size - 1] = _is_letter(text[0]), _is_letter(text[size - 1])
        inside[size : size + 64] = 0
        carried = np.uint64(0)
        for start in range(0, size + 1, 64):
            bits = np.uint64(0)
            for at in range(0, 64, 8):
                bits |= load_word(inside, start + at) * _GATHER >> np.uint64(56) << np.uint64(at)
            changes = bits ^ (bits << np.uint64(1) | carried)
            carried, base = bits >> np.uint64(63), offsets[doc] + start
            while changes:
                edges[np.uint64(n_edges)] = base + lowest_bit(changes)
                changes &= changes - np.uint64(1)
                n_edges += 1
        sizes[doc] = (n_edges - before) // 2
    return n_edges // 2


@kernel
def _expand(
    words: np.ndarray,
    word_offsets: np.ndarray,
    meanings: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    word_terms: np.ndarray,
    keep_stop_words: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put each word's terms in its place. `meanings` has the term of a word with exactly one."""
    total = 0
    for word in words:
        total += sizes[word]
    terms = np.empty(total + 1, np.uint32)
    offsets = np.empty(len(word_offsets), np.int64)
    lengths = np.empty(len(word_offsets) - 1, np.uint32)
    n = np.uint64(0)
    for doc in range(len(lengths)):
        offsets[doc], length = n, 0
        for word in words[word_offsets[doc] : word_offsets[doc + 1]]:
            if meanings[word] >= 0:
                counted = meanings[word] != STOP_WORD
                terms[n] = meanings[word]
                n += np.uint64(counted | keep_stop_words)
                length += counted
                continue
            for at in range(starts[word], starts[word] + sizes[word]):
                counted = word_terms[at] != STOP_WORD
                terms[n] = word_terms[at]
                n += np.uint64(counted | keep_stop_words)
                length += counted
        lengths[doc] = length
    offsets[len(lengths)] = n
    return terms[:n], offsets, lengths
