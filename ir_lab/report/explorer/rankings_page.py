"""Two rankings side by side, for one of the study's topics or a typed query."""

from contextlib import suppress
from typing import Any, NamedTuple

from ir_lab.core.errors import UserError
from ir_lab.core.run import Hit
from ir_lab.report.explorer import terms
from ir_lab.report.explorer.collection import Collection, Query
from ir_lab.report.explorer.highlighting import Highlighter, Span
from ir_lab.report.explorer.topics_page import TOPICS_ON_A_PAGE, topic_order
from ir_lab.report.explorer.view import View
from ir_lab.report.explorer.workshop import NeedsModel

RESULTS_ON_A_PAGE = 10
_TITLE_FIELDS = ("title", "headline", "t")  # the last is SMART's
_TITLE_SIZE = 300
_RELEVANT_SHOWN = 200


class Result(NamedTuple):
    """`other_rank` is in the other ranking. `fault` says why there is no text."""

    hit: Hit
    grade: int | None
    other_rank: int | None
    title: list[Span]
    snippet: list[Span]
    fault: str


class Column(NamedTuple):
    """`fault` says why the system cannot rank the query."""

    system: str
    steps: str
    value: float | None
    added: dict[str, float]
    results: list[Result]
    fault: str


def rankings_page(view: View) -> dict[str, Any]:
    collection, query = view.collection, view.query()
    if query is None:
        return {"query": None}
    rankings: dict[str, list[Hit]] = {system: [] for system in view.compared}
    faults = dict.fromkeys(rankings, "")
    for system in rankings:
        try:
            rankings[system] = collection.hits(system, query)
        except UserError as reason:
            faults[system] = str(reason)
    grades = collection.grades(query, *rankings.values())
    ranks = [{hit.doc_id: hit.rank for hit in hits} for hits in rankings.values()]
    pages = view.pages(max(map(len, ranks)), RESULTS_ON_A_PAGE)

    columns = []
    for (system, hits), others in zip(rankings.items(), reversed(ranks), strict=True):
        scoring = value = None
        with suppress(UserError, NeedsModel):  # its results are shown all the same
            scoring = collection.systems[system].scoring(
                query.topic, query.own_id, load_models=False
            )
        marker = terms.highlighter(collection, query, scoring)
        results = [
            Result(
                hit,
                grades.get(hit.doc_id),
                others.get(hit.doc_id),
                *_preview(collection, hit.doc_id, marker),
            )
            for hit in hits[pages.rows]
        ]
        if query.topic_id:
            value = collection.values[system][view.measure][collection.places[query.topic_id]]
        steps = collection.systems[system].describe(query.own_id)
        added = terms.added_terms(query, scoring)
        columns.append(Column(system, steps, value, added, results, faults[system]))

    least = view.least_relevant
    relevant = [doc_id for doc_id, grade in grades.items() if grade >= least]
    relevant.sort(key=lambda d: (-grades[d], min(own.get(d, float("inf")) for own in ranks)))
    examples = relevant if query.topic_id else list(ranks[0] or ranks[-1])
    asked = terms.query_terms(collection.index, query) if collection.index else []
    suggested = terms.suggested_terms(collection.index, query, examples) if collection.index else []
    return {
        "query": query,
        "columns": columns,
        "pages": pages,
        "is_compared": len(columns) > 1 and not any(faults.values()),
        "least": least,
        "n_relevant": len(relevant),
        "relevant": [
            (doc_id, grades[doc_id], [own.get(doc_id) for own in ranks])
            for doc_id in relevant[:_RELEVANT_SHOWN]
        ],
        "terms": asked,
        "suggested": suggested,
        "greatest_cf": max(
            [term.cf for term in asked] + [term.cf for term in suggested], default=1
        ),
        "neighbours": _neighbours(view, query),
    }


def title_of(fields: dict[str, str]) -> str | None:
    """The name of the field that is a title, if there is more than that."""
    titles = (name for name in fields if name.casefold() in _TITLE_FIELDS)
    return next((name for name in titles if len(fields) > 1 and fields[name].strip()), None)


def _preview(
    collection: Collection, doc_id: str, marker: Highlighter
) -> tuple[list[Span], list[Span], str]:
    try:
        fields = collection.document(doc_id)
    except UserError as reason:
        return [], [], str(reason)
    name = title_of(fields)
    title = fields.pop(name)[:_TITLE_SIZE] if name else ""
    return marker.spans(title), marker.snippet(" ".join(fields.values())), ""


def _neighbours(view: View, query: Query) -> dict[str, Any] | None:
    """Where a topic stands in the list that led to it."""
    ids = [view.collection.topic_ids[place] for place in topic_order(view)]
    if query.topic_id not in ids:
        return None
    at = ids.index(query.topic_id)
    return {
        "place": at + 1,
        "count": len(ids),
        "page": at // TOPICS_ON_A_PAGE + 1,
        "previous": ids[at - 1] if at else None,
        "next": ids[at + 1] if at + 1 < len(ids) else None,
    }
