"""Counts of phrases, windows and field matches, from positions. No match crosses a field's edge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ir_lab.core.executor import ordered_map
from ir_lab.core.intrinsics import prefetch
from ir_lab.core.jit import kernel, lean_kernel
from ir_lab.core.ragged import offsets_of, owners, pieces
from ir_lab.index.fields import Spans
from ir_lab.index.segment import Segment
from ir_lab.index.uses import AHEAD, Uses, position_of, span_at

_CANDIDATES_AT_ONCE = 1 << 20
_NOWHERE = 1 << 62


class Pattern(NamedTuple):
    """Index terms that count as one. With no `window` they are a phrase, where "" is any word.

    A window matches at each of its terms' occurrences from which all lie within so many positions.

    >>> print(Pattern(("bank", "", "england"), field="title"), Pattern(("a", "b"), window=8))
    title:"bank _ england" {a b}/8
    """

    tokens: tuple[str, ...]
    window: int = 0
    field: str = ""

    def __str__(self) -> str:
        words = " ".join(token or "_" for token in self.tokens)
        if len(self.tokens) > 1:
            words = f"{{{words}}}/{self.window}" if self.window else f'"{words}"'
        return f"{self.field}:{words}" if self.field else words


class Matches(NamedTuple):
    """Pattern i is in `sizes[i]` documents, which are in `docs` and `tfs` from `starts[i]` on."""

    docs: np.ndarray
    tfs: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    cf: np.ndarray

    @classmethod
    def none(cls) -> "Matches":
        return cls(np.empty(0, np.uint32), np.empty(0), *np.empty((3, 0), np.int64))


class Members(NamedTuple):
    """The terms of patterns, in turn. Each needs a place in its phrase, or uses in its window."""

    offsets: np.ndarray
    terms: np.ndarray
    needs: np.ndarray
    windows: np.ndarray  # by pattern
    fields: np.ndarray  # by pattern, or -1

    @classmethod
    def of(cls, patterns: Sequence[Pattern], fields: Sequence[int]) -> tuple["Members", list[str]]:
        """Also returns the distinct terms, which `terms` point into."""
        numbers: dict[str, int] = {}
        offsets, terms, needs = [0], [], []
        for tokens, window, _ in patterns:
            for place, term in enumerate(dict.fromkeys(tokens) if window else tokens):
                if term:
                    terms.append(numbers.setdefault(term, len(numbers)))
                    needs.append(tokens.count(term) if window else place)
            offsets.append(len(terms))
        columns = (offsets, terms, needs, [pattern.window for pattern in patterns], fields)
        return cls(*(np.array(column, np.int64) for column in columns)), list(numbers)


def match(
    segment: Segment,
    spans: Spans,
    span_weights: np.ndarray,
    members: Members,
    terms: np.ndarray,
    *,
    threads: int,
) -> Matches:
    """`terms` are the segment's numbers for the members' terms, or -1.

    A match adds its span's weight to the tf, or 1 if there are no `span_weights`.
    """
    uses = Uses.read(segment, terms)
    df, firsts = np.diff(uses.offsets)[members.terms], members.offsets[:-1]
    rarest_first = np.lexsort((df, owners(members.offsets)))
    members = members._replace(terms=members.terms[rarest_first], needs=members.needs[rarest_first])
    # Patterns that share their second member go together, and share a table of its documents.
    seconds = np.minimum(firsts + 1, members.offsets[1:] - 1)
    order = np.lexsort((members.terms[firsts], members.terms[seconds]))
    most = offsets_of(df[rarest_first][firsts[order]])
    sizes, cf, starts = np.zeros((3, len(order)), np.int64)

    def match_piece(piece: slice) -> tuple[np.ndarray, np.ndarray]:
        limit = most[piece.stop] - most[piece.start]
        return _match(order[piece], members, uses, spans, span_weights, limit, sizes, cf)

    parts = ordered_map(match_piece, pieces(most, _CANDIDATES_AT_ONCE), threads=threads)
    docs, tfs = map(np.concatenate, zip(*parts, strict=True))
    starts[order] = offsets_of(sizes[order])[:-1]
    return Matches(docs, tfs, starts, sizes, cf)


@kernel
def _match(
    patterns: np.ndarray,
    members: Members,
    uses: Uses,
    spans: Spans,
    span_weights: np.ndarray,
    limit: int,
    sizes: np.ndarray,
    cf: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The documents and tfs of `patterns` in turn, which are at most `limit`."""
    docs, tfs = np.empty(limit, np.uint32), np.empty(limit)
    shared, at = np.empty((limit + 1, 2), np.int64), np.empty((len(members.terms), 2), np.int64)
    table, tabled = np.zeros(len(spans.firsts), np.uint32), -1  # by document: its posting, from 1
    n = n_shared = 0
    joined = (-1, -1)
    for pattern in patterns:
        own = slice(members.offsets[pattern], members.offsets[pattern + 1])
        terms, needs = members.terms[own], members.needs[own]
        second = min(1, len(terms) - 1)
        if uses.offsets[terms[0]] == uses.offsets[terms[0] + 1]:
            continue
        if terms[second] != tabled:
            if tabled >= 0:
                _fill(table, uses.docs[_postings(uses, tabled)], 0)
            tabled = terms[second]
            _fill(table, uses.docs[_postings(uses, tabled)], 1)
        if joined != (terms[0], tabled):  # a phrase and its window have the same documents
            joined, n_shared = (terms[0], tabled), _join(uses, terms[0], tabled, table, shared)
        wanted = (needs, members.windows[pattern], members.fields[pattern], spans, span_weights)
        for i in range(n_shared):
            for j in range(2):
                prefetch(uses.firsts, shared[min(i + 2 * AHEAD, n_shared - 1), j])
                prefetch(uses.sums, uses.firsts[shared[min(i + AHEAD, n_shared - 1), j]])
            doc = uses.docs[shared[i, 0]]
            if _locate(uses, terms, doc, shared[i], at):
                count, tf = _count(uses, at, doc, *wanted)
                docs[n], tfs[n] = doc, tf
                n += count > 0
                sizes[pattern] += count > 0
                cf[pattern] += count
    return docs[:n].copy(), tfs[:n].copy()


@lean_kernel
def _postings(uses: Uses, term: int) -> slice:
    return slice(uses.offsets[term], uses.offsets[term + 1])


@lean_kernel
def _fill(table: np.ndarray, docs: np.ndarray, step: int) -> None:
    for i in range(len(docs)):
        table[docs[i]] = (i + 1) * step


@lean_kernel
def _join(uses: Uses, term: int, tabled: int, table: np.ndarray, shared: np.ndarray) -> int:
    """List the two terms' postings for the documents that have both. Returns how many."""
    n, before = np.uint64(0), uses.offsets[tabled] - 1
    for posting in range(uses.offsets[term], uses.offsets[term + 1]):
        other = table[uses.docs[np.uint64(posting)]]
        shared[n, 0], shared[n, 1] = posting, before + other
        n += np.uint64(other > 0)
    return np.int64(n)  # type: ignore[return-value]


@lean_kernel
def _locate(uses: Uses, terms: np.ndarray, doc: int, known: np.ndarray, at: np.ndarray) -> bool:
    """Set `at` to each member's range of uses in `doc`. The first two's postings are `known`."""
    for j in range(len(terms)):
        posting = known[j] if j < 2 else uses.offsets[terms[j]]
        if j >= 2:
            size = uses.offsets[terms[j] + 1] - posting
            while size > 1:
                posting += (size >> 1) * (uses.docs[posting + (size >> 1)] <= doc)
                size -= size >> 1
            if uses.docs[posting] != doc:
                return False
        at[j, 0], at[j, 1] = uses.firsts[posting], uses.firsts[posting + 1]
    return True


@lean_kernel
def _count(
    uses: Uses,
    at: np.ndarray,
    doc: int,
    needs: np.ndarray,
    window: int,
    field: int,
    spans: Spans,
    span_weights: np.ndarray,
) -> tuple[int, float]:
    """The number of matches in one document, and the sum of their weights."""
    count, tf = 0, 0.0
    for anchor in range(len(needs) if window else 1):
        for use in range(at[anchor, 0], at[anchor, 1]):
            start = low = high = position_of(uses, at[anchor, 0], use)
            whole = True
            for j in range(len(needs)):
                if j == anchor and (not window or needs[j] == 1):
                    continue
                least = start if window else start - needs[0] + needs[j]
                found = _seek(uses, at[j, 0], at[j, 1], least) + (needs[j] - 1 if window else 0)
                position = position_of(uses, at[j, 0], found) if found < at[j, 1] else _NOWHERE
                low, high = min(low, position), max(high, position)
                whole = position < least + max(window, 1)
                if not whole:
                    break
            if whole:
                span = span_at(spans, doc, low)
                weight = span_weights[span] if len(span_weights) else 1.0
                if high < spans.ends[span] and field in (-1, spans.fields[span]) and weight > 0:
                    count, tf = count + 1, tf + weight
    return count, tf


@lean_kernel
def _seek(uses: Uses, first: int, stop: int, position: int) -> int:
    """A posting's first use at `position` or later."""
    use, size = first, stop - first
    while size > 1:
        use += (size >> 1) * (position_of(uses, first, use + (size >> 1) - 1) < position)
        size -= size >> 1
    return use + (position_of(uses, first, use) < position)
