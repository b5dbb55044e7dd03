"""A batch of queries against all segments: weigh each distinct term once, then traverse."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ir_lab.core.executor import Advance, ordered_map
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.shards import best_over_shards
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.queries import Queries
from ir_lab.lexical.scorer import Columns
from ir_lab.lexical.traversal import Scratch, traverse
from ir_lab.lexical.weighing import Weigher

_MAX_FLOATS = 1 << 24  # in the tables that a batch has for its terms
_POSTINGS_PER_CALL = 1 << 23  # short calls share out evenly, and let Ctrl-C through


class _Task(NamedTuple):
    """`queries` know only of `segments`. `columns` are their terms' statistics in all segments."""

    segments: slice
    queries: Queries
    columns: Columns
    k: int


class Searcher:
    """It keeps nothing of the queries that it has answered."""

    def __init__(self, bound: BoundScorer) -> None:
        self._bound = bound
        self._weighers: dict[int, Weigher] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Searcher, (self._bound,)

    def best_keys(self, queries: Queries, k: int, advance: Advance) -> np.ndarray:
        """[n_queries, k] keys of core/topk.py, each row ascending."""
        columns = self._bound.term_columns(queries.found)

        def task(segments: slice, rows: slice) -> _Task:
            own = replace(
                queries,
                offsets=queries.offsets[rows.start : rows.stop + 1],
                words=[],
                found=queries.found._replace(numbers=queries.found.numbers[segments]),
                matches=queries.matches[segments],
            )
            return _Task(segments, own, columns, k)

        sizes = [segment.n_docs for segment in self._bound.index.segments]
        return best_over_shards(self._perform, task, sizes, len(queries), k, advance)

    def _perform(self, task: _Task, advance: Advance) -> np.ndarray:
        best = np.zeros((len(task.queries), task.k), np.uint64)
        for place, segment in enumerate(self._bound.index.segments[task.segments]):
            if segment.n_terms:
                self._search(task, place, range(len(best)), best, advance)
        best.sort(axis=1)
        return best

    def _weigher(self, number: int) -> Weigher:
        if number not in self._weighers:
            self._weighers[number] = Weigher(self._bound, number)
        return self._weighers[number]

    def _search(
        self, task: _Task, segment: int, rows: range, best: np.ndarray, advance: Advance
    ) -> None:
        """`segment` counts within the task's."""
        weigher, queries = self._weigher(task.segments.start + segment), task.queries
        own = slice(queries.offsets[rows.start], queries.offsets[rows.stop])
        distinct, terms = np.unique(queries.terms[own], return_inverse=True)
        if len(distinct) * weigher.floats_per_term > _MAX_FLOATS and len(rows) > 1:
            for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
                self._search(task, segment, half, best, advance)
            return
        numbers = queries.found.numbers[segment, distinct]
        own_columns = {name: values[distinct] for name, values in task.columns.items()}
        lists = weigher.weigh(numbers, own_columns, queries.matches[segment])
        offsets = queries.offsets[rows.start : rows.stop + 1] - own.start
        # Queries that share their longest list go together, and find it in the cache.
        order = np.argsort(np.append(terms, 0)[offsets[1:] - 1], kind="stable")
        sizes = lists.cells[:, -1, 0] - lists.cells[:, 0, 0]
        work = offsets_of(np.diff(offsets_of(sizes[terms])[offsets])[order] + best.shape[1])
        shared = (offsets, terms, queries.weights[own], lists, weigher.layout)
        ranks_all, longest = self._bound.scorer.ranks_all, np.diff(offsets).max(initial=0)

        def search_piece(piece: slice) -> int:
            scratch = Scratch.make(lists, best.shape[1], longest)
            traverse(order[piece], *shared, ranks_all, scratch, best[rows.start : rows.stop])
            return piece.stop - piece.start

        share = max(work[-1] // (4 * self._bound.threads), _POSTINGS_PER_CALL // 16)
        groups = pieces(work, min(share, _POSTINGS_PER_CALL))
        for done in ordered_map(search_piece, groups, threads=self._bound.threads):
            advance(done / len(self._bound.index.segments))
