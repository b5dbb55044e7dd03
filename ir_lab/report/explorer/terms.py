"""A query's terms: how common they are, which ones feedback adds, and which might help."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.errors import UserError
from ir_lab.index.index import Index
from ir_lab.lexical.queries import term_weights
from ir_lab.lexical.suggestion import Suggestion, suggest_terms
from ir_lab.report.explorer.collection import Collection, Query
from ir_lab.report.explorer.highlighting import Highlighter
from ir_lab.report.explorer.systems import Scoring

_SUGGESTED, _SUGGESTING_DOCUMENTS, _SUGGESTING_TERMS = 8, 10, 30_000


class Term(NamedTuple):
    term: str
    df: int
    cf: int


def query_terms(index: Index, query: Query) -> list[Term]:
    terms = list(dict.fromkeys(index.analyzer.terms(query.text)) | _weights(index, query))
    with suppress(UserError):  # an index that was imported in part cannot tell
        return list(map(Term, terms, *(column.tolist() for column in index.term_stats(terms))))
    return []


def added_terms(query: Query, scoring: Scoring | None) -> dict[str, float]:
    """Those that a system's earlier steps put in the query, the weightiest first."""
    if scoring is None:
        return {}
    index = scoring.retrieve.index
    asked = {term.term for term in query_terms(index, query)}
    weights = _weights(index, Query(scoring.topic))
    return {t: weights[t] for t in sorted(weights.keys() - asked, key=lambda t: (-weights[t], t))}


def highlighter(
    collection: Collection, query: Query | None, scoring: Scoring | None
) -> Highlighter:
    """By the system's own index, where it is known. Rare terms count most towards a snippet."""
    index = scoring.retrieve.index if scoring else collection.index
    if collection.no_text or not (index and query):
        return Highlighter(Analyzer(), {})
    added = added_terms(query, scoring)
    terms = [*(term.term for term in query_terms(index, query)), *added]
    weights = {
        term: math.log1p(len(index) / max(df, 1)) / (3 if term in added else 1)
        for term, df in zip(terms, index.term_stats(terms)[0].tolist(), strict=True)
    }
    return Highlighter(index.analyzer, weights, frozenset(added))


def suggested_terms(index: Index, query: Query, doc_ids: Sequence[str]) -> list[Suggestion]:
    """From the first of `doc_ids` that the index has, and that are quick to read."""
    chosen, room = [], _SUGGESTING_TERMS
    for doc_id in doc_ids[:_SUGGESTING_DOCUMENTS]:
        with suppress(UserError):
            if (length := index.lengths([doc_id])[0]) <= room:
                chosen.append(doc_id)
                room -= length
    with suppress(UserError):  # there are none, or the index has no text
        return suggest_terms(index, chosen, query=query.text, k=_SUGGESTED)
    return []


def _weights(index: Index, query: Query) -> dict[str, float]:
    return term_weights(query.topic, index)[0]
