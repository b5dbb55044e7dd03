"""Imported lists, checked and held on disk, then handed out as tokens by ranges of documents."""

from pathlib import Path

import numpy as np
import polars as pl

from ir_lab.core.errors import UserError
from ir_lab.core.ids import first_repeat
from ir_lab.core.intrinsics import prefetch
from ir_lab.core.jit import kernel
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.index.foreign import EMPTY_TERM, ForeignIndex, PostingsBatch
from ir_lab.index.tokenizing import Tokens

MAX_LENGTH = 1 << 27  # tokens in a document, and about as many in a segment
_MAPPED_AT_ONCE = 1 << 22


class Spool:
    """`sizes` has each document's number of tokens. An impact is one token, whatever its weight.

    `terms` have the postings that `df` counts, and `empty_terms` had lists without any.
    """

    def __init__(self, source: ForeignIndex, folder: Path, *, impacts: bool) -> None:
        if source.n_docs < 1:
            raise UserError(f"{source.name} has no documents")
        self._path, self._impacts, self._taken = folder / "spool", impacts, 0
        self.sizes = np.zeros(source.n_docs, np.int64)
        terms, dfs = [pl.Series(dtype=pl.String)], [np.empty(0, np.int64)]
        with self._path.open("wb") as file, progress("Reading postings", 1.0) as advance:
            for batch in source.postings():
                pairs, own_dfs = self._checked(batch, source)
                file.write(pairs.data)
                terms.append(batch.terms.alias(""))
                dfs.append(own_dfs)
                advance(batch.progress)
        self.terms = pl.concat(terms, rechunk=True).replace("", EMPTY_TERM)
        if repeat := first_repeat(self.terms.to_frame("term")):
            raise UserError(f"{source.name} has two lists for the term {self.terms[repeat[0]]!r}")
        df = np.concatenate(dfs)
        self.empty_terms, self.terms = self.terms.filter(df == 0), self.terms.filter(df > 0)
        self.df = df[df > 0]
        self._edges = offsets_of(self.df)
        self._cursors = self._edges[:-1].copy()
        if not len(self.df):
            raise UserError(f"{source.name} has no postings")
        if self.sizes.max() > MAX_LENGTH:
            raise UserError(
                f"{source.name}: a document has {self.sizes.max():,} tokens, and the limit is "
                f"{MAX_LENGTH:,}; if its counts are weights, give --impacts"
            )

    def take(self, lengths: np.ndarray) -> tuple[Tokens, pl.Series, np.ndarray | None]:
        """The next documents: their tokens, the spelling of those, and any impacts."""
        first, self._taken = self._taken, self._taken + len(lengths)
        offsets = offsets_of(self.sizes[first : self._taken])
        tokens = np.empty(offsets[-1], np.uint32)
        impacts = np.empty(offsets[-1] if self._impacts else 0, np.float32)
        places, used, n_used = offsets[:-1].copy(), np.empty(len(self.terms), np.int64), 0
        for piece in pieces(self._edges, _MAPPED_AT_ONCE):  # a page stays in memory while mapped
            pairs = np.asarray(np.memmap(self._path, np.uint32, "r")).reshape(-1, 2)
            lists = (pairs, self._cursors, self._edges, piece.start, piece.stop)
            n_used = _scatter(*lists, first, places, tokens, impacts, used, n_used)
        terms = pl.concat([pl.Series([""]), self.terms.gather(used[:n_used])], rechunk=True)
        return Tokens(tokens, offsets, lengths), terms, impacts if self._impacts else None

    def _checked(self, batch: PostingsBatch, source: ForeignIndex) -> tuple[np.ndarray, np.ndarray]:
        offsets, docs, tfs = (np.asarray(own, np.int64) for own in batch[1:4])
        if not len(batch.terms) + 1 == len(offsets) or not offsets[-1] == len(docs) == len(tfs):
            raise ValueError("a batch's arrays differ in length")
        pairs, dfs = np.empty((len(docs), 2), np.uint32), np.empty(len(batch.terms), np.int64)
        bad = _gather(offsets, docs, tfs, self._impacts, pairs, dfs, self.sizes)
        if bad >= 0:
            term = batch.terms[int(np.searchsorted(offsets, bad, "right")) - 1]
            raise UserError(
                f"{source.name} is damaged: the term {term!r} has a posting for document "
                f"{docs[bad]:,} with the count {tfs[bad]:,}, but documents must ascend from 0 to "
                f"{source.n_docs - 1:,}, and counts cannot be negative; export it again"
            )
        return pairs[: dfs.sum()], dfs


@kernel
def _gather(
    offsets: np.ndarray,
    docs: np.ndarray,
    tfs: np.ndarray,
    impacts: bool,
    pairs: np.ndarray,
    dfs: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Keep the postings whose count is not 0, and add them up. Returns a faulty one, or -1."""
    n = 0
    for term in range(len(dfs)):
        previous, first = -1, n
        for i in range(offsets[term], offsets[term + 1]):
            doc, tf = docs[i], tfs[i]
            if not (previous < doc < len(sizes) and 0 <= tf < 1 << 31):
                return i
            previous = doc
            if tf:
                pairs[n, 0], pairs[n, 1] = doc, tf
                sizes[doc] += 1 if impacts else tf
                n += 1
        dfs[term] = n - first
    return -1


@kernel
def _scatter(
    pairs: np.ndarray,
    cursors: np.ndarray,
    edges: np.ndarray,
    first_term: int,
    end_term: int,
    first_doc: int,
    places: np.ndarray,
    tokens: np.ndarray,
    impacts: np.ndarray,
    used: np.ndarray,
    n_used: int,
) -> int:
    """Move some terms' `cursors` past the documents, whose next tokens go to `places`.

    Terms that occur are added to `used`, which tokens count from 1. Returns their new number.
    """
    last = len(pairs) - 1
    for term in range(first_term, end_term):
        at = cursors[term]
        while at < edges[term + 1] and pairs[at, 0] < first_doc + len(places):
            # Each posting goes to another document's tokens, and would wait for memory.
            prefetch(places, pairs[min(at + 32, last), 0] - first_doc)
            ahead = pairs[min(at + 16, last), 0] - first_doc
            if 0 <= ahead < len(places):
                prefetch(tokens, places[ahead])
            doc, tf = pairs[at, 0] - first_doc, np.int64(pairs[at, 1])
            if len(impacts):
                impacts[places[doc]], tf = tf, np.int64(1)
            for place in range(places[doc], places[doc] + tf):
                tokens[place] = n_used + 1
            places[doc] += tf
            at += 1
        if at > cursors[term]:
            used[n_used], cursors[term] = term, at
            n_used += 1
    return n_used
