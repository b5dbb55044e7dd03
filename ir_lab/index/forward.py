"""From documents to their terms. Stored text is analysed again, so no index needs more parts.

Another program made an imported index's terms, so those are collected from the postings.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ir_lab.core.errors import UserError
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.strings import to_buffers
from ir_lab.index.index import Index
from ir_lab.index.segment import Segment
from ir_lab.index.tokenizing import Lexicon, Tokens, raw_words

_TOKENS_AT_ONCE = 1 << 20
_POSTINGS_AT_ONCE = 1 << 18


def doc_tokens(
    index: Index, docs: np.ndarray, lexicon: Lexicon, *, keep_stop_words: bool
) -> Iterator[tuple[np.ndarray, Tokens]]:
    """Some rows of `docs` at a time, with their tokens as `lexicon` numbers them.

    They come in the order in which they are stored, so no block is decompressed twice.
    `docs` are distinct. Only with `keep_stop_words` are tokens sure to be in the text's order.
    """
    if index.origin and not keep_stop_words:
        index.require_all_terms(needed_by="reading the terms of documents, as feedback does,")
        for segment, rows, own in index.by_segment(docs):
            if len(rows):
                yield rows, _bags(segment, own, lexicon)
        return
    index.require_text(needed_by="reading the order of words, as features do,")
    index.require_analyzer(needed_by="reading the order of words")
    if index.origin and index.fields == ["raw"]:
        raise UserError(
            f"{index.path} holds raw documents with their markup, not the text that gave its "
            "terms, so the order of words is unknown; use an index built from the collection"
        )
    for segment, rows, own in index.by_segment(docs):
        order = np.argsort(segment.arrivals[own])
        rows, own = rows[order], own[order]
        for piece in pieces(offsets_of(segment.lengths[own] + 1), _TOKENS_AT_ONCE):
            stored = map(segment.stored.fields, segment.arrivals[own[piece]].tolist())
            texts = pl.Series(["\n".join(fields.values()) for fields in stored], dtype=pl.String)
            words = raw_words(*to_buffers(texts))
            yield rows[piece], lexicon.tokens(words, keep_stop_words=keep_stop_words)


def _bags(segment: Segment, docs: np.ndarray, lexicon: Lexicon) -> Tokens:
    """The tokens of some of a segment's documents, by one pass over all its postings."""
    is_wanted = np.zeros(segment.n_docs, bool)
    is_wanted[docs] = True
    parts: list[tuple[np.ndarray, ...]] = [(np.empty(0, np.int64),) * 3]
    for piece in pieces(offsets_of(segment.df), _POSTINGS_AT_ONCE):
        holders, tfs, offsets = segment.postings(np.arange(piece.start, piece.stop))
        hits = np.flatnonzero(is_wanted.take(holders))
        parts.append(
            (holders[hits], piece.start + offsets.searchsorted(hits, "right") - 1, tfs[hits])
        )
    holders, terms, tfs = map(np.concatenate, zip(*parts, strict=True))
    distinct, terms = np.unique(terms, return_inverse=True)
    numbers = lexicon.terms.intern(*to_buffers(segment.pack.strings("terms").gather(distinct)))
    rows = np.empty(segment.n_docs, np.int64)
    rows[docs] = np.arange(len(docs))
    order, lengths = np.argsort(rows[holders], kind="stable"), segment.lengths[docs]
    return Tokens(np.repeat(numbers[terms[order]], tfs[order]), offsets_of(lengths), lengths)
