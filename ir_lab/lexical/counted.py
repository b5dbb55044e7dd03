"""Lists that an index does not hold as they are: phrases, field matches, BM25F's sums, impacts.

Patterns are matched for a batch of queries, since their df is needed first. A segment numbers
their lists after its own terms.
"""

from collections.abc import Sequence

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.core.ragged import offsets_of, spans
from ir_lab.index.impacts import read_impacts
from ir_lab.index.index import FoundTerms
from ir_lab.index.matching import Matches, Members, Pattern, match
from ir_lab.index.uses import weighted_postings
from ir_lab.lexical.bound import BoundScorer

_MAX_USES = 1 << 25  # of terms, decoded at once
_MAX_MATCHES = 1 << 26


class Patterns:
    """Patterns, with their terms looked up."""

    def __init__(self, bound: BoundScorer, patterns: Sequence[Pattern]) -> None:
        if bound.has_term_aggregates:
            raise UserError(
                f"{bound.scorer!r} models single terms, so it cannot score {patterns[0]}; "
                "use a model such as bm25 or dirichlet for phrases, windows and fields"
            )
        self._bound, index = bound, bound.index
        self._spans = index.spans(needed_by=f"matching {patterns[0]}")
        fields = [index.field_number(own.field) if own.field else -1 for own in patterns]
        self._members, terms = Members.of(patterns, fields)
        if not np.diff(self._members.offsets).all():
            raise UserError(f"{bound.scorer!r} gave a pattern with no term; give each at least one")
        self._found = index.find(terms)

    @property
    def fit_memory(self) -> bool:
        segments, members, found = self._bound.index.segments, self._members, self._found
        held = zip(segments, found.numbers, strict=True)
        most_uses = max(segment.cf[own[own >= 0]].sum() for segment, own in held)
        most_matches = np.minimum.reduceat(found.df[members.terms], members.offsets[:-1]).sum()
        return bool(most_uses <= _MAX_USES and most_matches <= _MAX_MATCHES)

    def count(self) -> tuple[FoundTerms, list[Matches]]:
        """Their statistics, and their lists in each segment."""
        bound, n_patterns = self._bound, len(self._members.windows)
        numbers = np.full((len(self._spans), n_patterns), -1)
        df, cf = np.zeros((2, n_patterns), np.int64)
        matches = [Matches.none()] * len(numbers)
        for i, segment in enumerate(bound.index.segments):
            if segment.n_terms:
                weights = np.empty(0) if bound.span_weights is None else bound.span_weights[i]
                wanted = (self._members, self._found.numbers[i])
                own = match(segment, self._spans[i], weights, *wanted, threads=bound.threads)
                numbers[i, own.sizes > 0] = segment.n_terms + np.flatnonzero(own.sizes)
                matches[i], df, cf = own, df + own.sizes, cf + own.cf
        return FoundTerms(numbers, df, cf), matches


def read_lists(
    bound: BoundScorer, number: int, matches: Matches, lists: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The documents of one segment's `lists`, the tfs that the scorer is to see, and offsets."""
    segment = bound.index.segments[number]
    is_term = lists < segment.n_terms
    terms, patterns = lists[is_term], lists[~is_term] - segment.n_terms
    if bound.span_weights is not None:
        own = bound.index.spans(needed_by=bound.scorer.name)[number]
        docs, tfs = weighted_postings(segment, own, bound.span_weights[number], terms)
    else:
        docs, tfs, _ = segment.postings(terms)
        tfs = read_impacts(segment, terms) if bound.index.has_impacts else tfs
    if not len(patterns):
        return docs, tfs, offsets_of(segment.df[terms])
    sizes, starts = np.empty((2, len(lists)), np.int64)
    sizes[is_term], sizes[~is_term] = segment.df[terms], matches.sizes[patterns]
    starts[is_term] = offsets_of(sizes[is_term])[:-1]
    starts[~is_term] = len(docs) + offsets_of(sizes[~is_term])[:-1]
    matched, rows = spans(matches.starts[patterns], sizes[~is_term]), spans(starts, sizes)
    docs, tfs = np.append(docs, matches.docs[matched]), np.append(tfs, matches.tfs[matched])
    return docs[rows], tfs[rows], offsets_of(sizes)
