"""Scores of given documents, straight from the formula: for features and explanations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.core.executor import thread_count
from ir_lab.core.jit import kernel
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces, spans
from ir_lab.core.run import Run
from ir_lab.core.topics import Topics
from ir_lab.index.index import Index
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.counted import read_lists
from ir_lab.lexical.queries import Queries, has_plain_terms
from ir_lab.lexical.scorer import Scorer, Stats

_AT_ONCE = 1 << 22


class Parts(NamedTuple):
    """One entry for each row and each term of its query. `slots` point into `queries.terms`."""

    rows: np.ndarray
    slots: np.ndarray
    tfs: np.ndarray
    values: np.ndarray


def score_run(index: Index, scorer: Scorer, topics: Topics, run: Run) -> np.ndarray:
    """The score that search gives each row of `run`, whether or not it holds a query term."""
    return score_run_by_each(index, [scorer], topics, run)[0]


def score_run_by_each(
    index: Index, scorers: Sequence[Scorer], topics: Topics, run: Run
) -> list[np.ndarray]:
    """`score_run` for several scorers, which look up documents and count terms together."""
    place = {topic_id: row for row, topic_id in enumerate(topics.ids)}
    for topic_id in run.topic_ids:
        if topic_id not in place:
            raise UserError(f"the run has topic {topic_id}, which is not among the topics")
    row_queries = np.array([place[topic_id] for topic_id in run.topic_ids], int)[run.row_topics]
    bounds = [BoundScorer(index, scorer, thread_count(None)) for scorer in scorers]
    docs = index.docs(run.row_doc_ids)
    scores = {bound: bound.priors[docs] for bound in bounds}
    plain = [bound for bound in bounds if has_plain_terms(topics, bound)]
    with progress("Scoring candidates", len(bounds) * len(docs)) as advance:
        for group in [plain, *([bound] for bound in bounds if bound not in plain)]:
            left = row_queries
            for batch in zip(*(Queries.in_parts(topics, bound) for bound in group), strict=True):
                own = np.flatnonzero((left >= 0) & (left < len(batch[0])))
                for piece in pieces(offsets_of(np.diff(batch[0].offsets)[left[own]]), _AT_ONCE):
                    rows = own[piece]
                    counts = _Counts(group[0], batch[0], left[rows], docs[rows])
                    for bound, queries in zip(group, batch, strict=True):
                        parts = counts.scored(bound, queries)
                        scores[bound][rows] += np.bincount(parts.rows, parts.values, len(rows))
                        advance(len(rows))
                left = left - len(batch[0])
    return [scores[bound].astype(np.float32) for bound in bounds]


def score_parts(
    bound: BoundScorer, queries: Queries, row_queries: np.ndarray, docs: np.ndarray
) -> Parts:
    return _Counts(bound, queries, row_queries, docs).scored(bound, queries)


class _Counts:
    """The tf of each term of each row's query, for any scorer whose queries have those terms."""

    def __init__(
        self, bound: BoundScorer, queries: Queries, row_queries: np.ndarray, docs: np.ndarray
    ) -> None:
        sizes = np.diff(queries.offsets)[row_queries]
        self._rows = np.repeat(np.arange(len(docs)), sizes)
        self._slots = spans(queries.offsets[row_queries], sizes)
        terms, docs = queries.terms[self._slots], docs[self._rows]
        self._tfs = _term_counts(bound, queries, terms, docs)
        self._held, self._lacking = (
            (at, docs[at], terms[at]) for at in map(np.flatnonzero, (self._tfs, self._tfs == 0))
        )

    def scored(self, bound: BoundScorer, queries: Queries) -> Parts:
        columns, values = bound.term_columns(queries.found), np.empty(len(self._rows))
        at, docs, terms = self._held
        if len(at):
            doc, term = Stats(bound.doc_columns, docs), Stats(columns, terms)
            values[at] = bound.weight(self._tfs[at], doc, term)
        at, docs, terms = self._lacking
        if len(at):
            values[at] = bound.missing(Stats(bound.doc_columns, docs), Stats(columns, terms))
        return Parts(self._rows, self._slots, self._tfs, values * queries.weights[self._slots])


def _term_counts(
    bound: BoundScorer, queries: Queries, terms: np.ndarray, docs: np.ndarray
) -> np.ndarray:
    """The tf of `terms[i]` in `docs[i]`."""
    counts = np.zeros(len(terms))
    for i, (_, rows, own_docs) in enumerate(bound.index.by_segment(docs)):
        own_numbers = queries.found.numbers[i]
        held = own_numbers[terms[rows]] >= 0
        rows, own_docs = rows[held], own_docs[held]
        if not len(rows):
            continue
        needed = np.flatnonzero(np.bincount(terms[rows], minlength=len(own_numbers)))
        list_of = np.zeros(len(own_numbers), np.int64)
        list_of[needed] = np.arange(len(needed))
        postings = read_lists(bound, i, queries.matches[i], own_numbers[needed])
        counts[rows] = _look_up(*postings, list_of[terms[rows]], own_docs)
    return counts


@kernel
def _look_up(
    docs: np.ndarray, tfs: np.ndarray, offsets: np.ndarray, lists: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    counts = np.empty(len(lists))
    for i in range(len(lists)):
        at, size = offsets[lists[i]], offsets[lists[i] + 1] - offsets[lists[i]]
        while size > 1:
            at += (size >> 1) * (docs[at + (size >> 1)] <= wanted[i])
            size -= size >> 1
        counts[i] = tfs[at] if docs[at] == wanted[i] else 0
    return counts
