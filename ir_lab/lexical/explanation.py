"""Why a document has its score."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ir_lab.core.tables import Cell, Figure, Table
from ir_lab.core.topics import Topics
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.queries import Queries, weighted_keys
from ir_lab.lexical.rescore import score_parts

PRIOR = "(document)"


class Part(NamedTuple):
    """A query term's part, or under the name `PRIOR` the part that every query gets."""

    term: str
    value: float
    query_weight: float | None = None
    tf: float | None = None
    df: int | None = None
    cf: int | None = None


@dataclass(frozen=True, repr=False)
class Explanation:
    """`parts` add up to `score`. `unknown` are query terms that no document has."""

    doc_id: str
    model: str
    length: int
    parts: tuple[Part, ...]
    unknown: tuple[str, ...]

    @property
    def score(self) -> float:
        return sum(part.value for part in self.parts)

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [
                p.term,
                p.query_weight and Figure(p.query_weight, f"{p.query_weight:.4g}"),
                p.tf if p.tf is None or p.tf % 1 else int(p.tf),
                *p[4:],
                p.value,
            ]
            for p in self.parts
        ]
        rows.append(["(score)", None, None, None, None, self.score])
        notes = [f"Document {self.doc_id} has {self.length:,} terms. Model: {self.model}."]
        if not self.length:
            notes.append("A document with no terms is never retrieved.")
        if self.unknown:
            notes.append(f"In no document, and so left out: {', '.join(self.unknown)}.")
        return Table(["term", "in query", "tf", "df", "cf", "part"], rows, notes)

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def explain(bound: BoundScorer, topic: Topics, doc_id: str) -> Explanation:
    index, scorer = bound.index, bound.scorer
    queries = Queries.of(topic, bound)
    docs = index.docs([doc_id])
    scored = score_parts(bound, queries, np.zeros(1, int), docs)
    terms, found = queries.terms, queries.found
    columns = (terms, scored.values, queries.weights, scored.tfs, found.df[terms], found.cf[terms])
    known = {
        queries.words[term]: Part(str(queries.words[term]), *row)
        for term, *row in zip(*(column.tolist() for column in columns), strict=True)
    }
    words = dict.fromkeys(filter(None, weighted_keys(topic, bound).keys))
    parts = [known[word] for word in words if word in known]
    if prior := float(bound.priors[docs[0]]):
        parts.append(Part(PRIOR, prior))
    unknown = tuple(str(word) for word in words if word not in queries.words)
    return Explanation(doc_id, repr(scorer), int(index.doc_lengths[docs[0]]), tuple(parts), unknown)
