"""Learned-sparse weights. Each term of a vector is a posting, with its *impact* stored beside."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.pack import PackWriter
from ir_lab.core.ragged import offsets_of, spans
from ir_lab.core.strings import to_buffers
from ir_lab.index.segment import Segment
from ir_lab.index.tokenizing import Lexicon, Tokens

if TYPE_CHECKING:
    from ir_lab.formats.sparse import VectorBatch


class Verbatim(Analyzer):
    """A model or another program made the terms, so text is only cut at white space."""

    def tokens(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
        words = [text.split() for text in texts]
        return [word for own in words for word in own], offsets_of(list(map(len, words)))

    def __repr__(self) -> str:
        return "none (queries are cut at white space)"


def vector_tokens(batch: "VectorBatch", lexicon: Lexicon) -> Tokens:
    terms = lexicon.terms.intern(*to_buffers(batch.terms))
    return Tokens(terms, batch.offsets, np.diff(batch.offsets).astype(np.uint32))


def write_impacts(pack: PackWriter, tokens: Tokens, terms: pl.Series, impacts: np.ndarray) -> None:
    """`impacts` has one for each token. They are written in the order of the postings."""
    arrivals = np.argsort(tokens.lengths, kind="stable")
    sizes = tokens.lengths[arrivals].astype(np.int64)
    by_doc = spans(tokens.offsets[arrivals], sizes)
    ranks = (terms.rank("ordinal") - 1).to_numpy()
    # NumPy sorts 16-bit numbers by counting, and most models' vocabularies fit them.
    ranks = ranks.astype(np.min_scalar_type(len(terms)))
    pack.add("impacts", impacts[by_doc[np.argsort(ranks[tokens.terms[by_doc]], kind="stable")]])


def read_impacts(segment: Segment, terms: np.ndarray) -> np.ndarray:
    """One for each of the postings of `terms`."""
    edges = offsets_of(segment.df)
    stored = segment.pack.partly("impacts", edges[terms], edges[terms + 1])
    return stored[spans(edges[terms], segment.df[terms].astype(np.int64))]
