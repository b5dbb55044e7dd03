"""One document: its text, its rank in each system, and each term's part of its score."""

from typing import Any, NamedTuple

from ir_lab.core.errors import UserError
from ir_lab.core.run import Hit
from ir_lab.lexical.explanation import Explanation
from ir_lab.report.explorer import terms
from ir_lab.report.explorer.collection import Collection, Query
from ir_lab.report.explorer.highlighting import Highlighter, Span
from ir_lab.report.explorer.rankings_page import title_of
from ir_lab.report.explorer.systems import Scoring, is_same_score
from ir_lab.report.explorer.view import View

CHARACTERS_ON_A_PAGE = 20_000


class Account(NamedTuple):
    """How a system scores the document. Without an `explanation`, `fault` says why."""

    system: str
    steps: str
    hit: Hit | None
    scoring: Scoring | None = None
    explanation: Explanation | None = None
    fault: str = ""


def document_page(view: View) -> dict[str, Any]:
    collection, query, doc_id = view.collection, view.query(), view.given.get("id", "")
    hits: dict[str, Hit | None] = {}
    accounts: list[Account] = []
    grade = None
    if query:
        for system in collection.systems if query.topic_id else view.compared:
            hits[system] = _hit(collection, system, query, doc_id)
        accounts = [_account(collection, s, query, doc_id, hits[s]) for s in view.compared]
        grade = collection.grades(query, [hit for hit in hits.values() if hit][:1]).get(doc_id)
    fields, fault = {}, ""
    try:
        fields = collection.document(doc_id)
    except UserError as reason:
        if not (any(hits.values()) or grade is not None or any(a.explanation for a in accounts)):
            raise
        fault = str(reason)

    added = [terms.added_terms(query, own.scoring) if query else {} for own in accounts]
    fullest = accounts[added.index(max(added, key=len))].scoring if accounts else None
    marker = terms.highlighter(collection, query, fullest)
    title = fields.pop(name) if (name := title_of(fields)) else ""
    pages = view.pages(sum(map(len, fields.values())), CHARACTERS_ON_A_PAGE)
    return {
        "query": query,
        "doc_id": doc_id,
        "grade": grade,
        "title": marker.spans(title[:CHARACTERS_ON_A_PAGE]),
        "fields": _fields_within(fields, pages.rows, marker),
        "fault": fault,
        "pages": pages,
        "hits": hits,
        "accounts": list(zip(accounts, added, strict=True)),
    }


def _hit(collection: Collection, system: str, query: Query, doc_id: str) -> Hit | None:
    try:
        return next((hit for hit in collection.hits(system, query) if hit.doc_id == doc_id), None)
    except UserError:  # its account gives the reason
        return None


def _account(
    collection: Collection, name: str, query: Query, doc_id: str, hit: Hit | None
) -> Account:
    system = collection.systems[name]
    account = Account(name, system.describe(query.own_id), hit)
    try:
        scoring = system.scoring(query.topic, query.own_id, load_models=True)
        explanation = scoring.retrieve.explain(scoring.topic, doc_id)
    except UserError as reason:
        return account._replace(fault=str(reason))
    if hit and not is_same_score(explanation.score, hit.score):
        fault = f"they now add up to {explanation.score:.4f}, so its index or code has changed"
        return account._replace(fault=fault)
    return account._replace(scoring=scoring, explanation=explanation)


def _fields_within(
    fields: dict[str, str], characters: slice, marker: Highlighter
) -> dict[str, list[Span]]:
    shown, start, stop = {}, characters.start, characters.stop
    for name, text in fields.items():
        if piece := text[max(start, 0) : max(stop, 0)]:
            shown[name] = marker.spans(piece)
        start, stop = start - len(text), stop - len(text)
    return shown
