"""Relevance feedback: stages that rewrite each query from its best documents so far."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_kind, require_numbers
from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.executor import thread_count
from ir_lab.core.progress import progress
from ir_lab.core.qrels import Qrels
from ir_lab.core.ragged import owners, pieces
from ir_lab.core.run import Run
from ir_lab.core.spec import Spec, build_spec
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.evaluation.matching import check_same_numbering, run_for_topics
from ir_lab.index.index import Index
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.evidence import Evidence, greatest, unit_rows, with_values
from ir_lab.lexical.models import PonteCroft
from ir_lab.lexical.queries import term_weights
from ir_lab.lexical.retrieve import Retrieve
from ir_lab.lexical.scorer import Stats

MAX_TERMS = 5000
_DOCS_AT_ONCE = 1 << 16

Weights = dict[str, float]


@dataclass(frozen=True)
class Feedback(Spec, Stage):
    """Looks at the top `docs` of the run so far. Put a stage that retrieves on either side.

    Without `qrels`, all of them are taken to be relevant. With them, those graded 1 or more are,
    and all become the topic's `seen` documents, which later searches leave out.
    """

    index: Index | None = field(default=None, repr=False)
    _: KW_ONLY
    docs: int = 10
    qrels: Qrels | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        require_numbers(self)
        if self.qrels is not None:
            require_kind(Qrels, qrels=self.qrels)
        self.require(self.docs >= 1, "docs must be 1 or more")

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, None]:
        """The run is used up: it answers the old queries, and may hold documents now seen."""
        require_kind(Topics, topics=topics)
        require_kind(Run, run=(run := self.candidates(run)))
        if len(run):
            run = run_for_topics(run, topics.ids, name="the run", other="the topics for feedback")
        shown = replace(run, features=None).top(self.docs).select(topics.ids)
        if self.qrels is None:
            return self.rewrite(topics, shown, np.ones(len(shown), bool)), None
        check_same_numbering(topics.ids, self.qrels.topic_ids, name="the search", other="the qrels")
        grades = self.qrels.matched_to(topics.ids).grades_of(shown)
        if len(shown) and grades.is_null().all():
            judged = self.qrels.frame["doc_id"]
            ranked = self.index.doc_ids if isinstance(self.index, Index) else None
            if ranked is not None and not judged.is_in(ranked.implode()).any():
                raise UserError(
                    f"{self!r}: the index has none of the judged documents (its ids look like "
                    f"{ranked[0]!r}); give the judgments of this collection"
                )
            note(f"{self!r}: none of the top documents is judged, so none counts as relevant.")
        before = topics.seen or ((),) * len(topics)
        doc_ids, edges = shown.row_doc_ids.to_list(), shown.offsets.tolist()
        seen = tuple((*own, *doc_ids[edges[i] : edges[i + 1]]) for i, own in enumerate(before))
        relevant = (grades.fill_null(0) > 0).to_numpy()
        return replace(self.rewrite(topics, shown, relevant), seen=seen), None

    def after(self, retrieve: Retrieve, topics: Topics) -> Topics:
        """The topics that `retrieve >> self` gives, by a search no deeper than is needed."""
        # `transform` cannot insist on this, since a study may hand it only unjudged topics.
        if self.qrels is not None and not self.qrels.matched_to(topics.ids).select(topics.ids):
            raise UserError(
                f"the qrels judge none of the topics: they have {some_of(self.qrels.topic_ids)}, "
                f"and the topics are {some_of(topics.ids)}; give the judgments of these topics"
            )
        depth, threads = self.docs, retrieve.threads
        shallow = Retrieve(retrieve.index, retrieve.scorer, k=depth, threads=threads)
        return self.transform(topics, shallow.run(topics))[0]

    def rewrite(self, topics: Topics, shown: Run, relevant: np.ndarray) -> Topics:
        """`relevant` has a value for each row of `shown`."""
        return topics


@dataclass(frozen=True)
class NoFeedback(Feedback):
    """Leaves queries as they are. With `qrels`, the baseline on the residual collection."""

    name = "none"


@dataclass(frozen=True, kw_only=True)
class _Expansion(Feedback):
    """Chooses `terms` terms among those that at most the share `max_df` of documents hold."""

    terms: int = 10
    max_df: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(1 <= self.terms <= MAX_TERMS, f"terms must be from 1 to {MAX_TERMS:,}")
        self.require(0 < self.max_df <= 1, "max_df is a share, above 0 and at most 1")

    def choose(self, index: Index, evidence: Evidence, queries: list[Weights]) -> list[Weights]:
        """For each topic, the weights to add to its query."""
        raise NotImplementedError

    def kept_share(self, query: Weights, added: Weights) -> tuple[float, float]:
        """What the old weights are multiplied by, and what the added ones are."""
        return 1.0, 1.0

    def rewrite(self, topics: Topics, shown: Run, relevant: np.ndarray) -> Topics:
        if not isinstance(index := self.index, Index):
            raise UserError(f"{self!r} needs a lexical index as its first argument")
        if index.has_impacts:
            raise UserError(f"{self!r} reads documents' text, but {index.path} holds vectors")
        queries = term_weights(topics, index)
        chosen: list[Weights] = []
        with progress("Reading feedback documents", len(topics)) as advance:
            for piece in pieces(shown.offsets, _DOCS_AT_ONCE):
                rows = slice(shown.offsets[piece.start], shown.offsets[piece.stop])
                own = shown.select(topics.ids[piece])
                evidence = Evidence.of(index, own, relevant[rows], max_df=self.max_df)
                chosen += self.choose(index, evidence, queries[piece])
                advance(piece.stop - piece.start)
        terms, clauses = [], []
        for i, (query, added) in enumerate(zip(queries, chosen, strict=True)):
            old, new = self.kept_share(query, added) if added else (1.0, 1.0)
            mixed = {t: old * query.get(t, 0.0) + new * added.get(t, 0.0) for t in query | added}
            # Feedback can take a term's weight away, but only the user can make one negative.
            terms.append({t: w for t, w in mixed.items() if w > 0 or query.get(t, 0.0) < 0})
            kept = [c for c in topics.clauses[i] if not c.is_plain] if topics.clauses else []
            clauses.append(tuple(replace(c, weight=old * c.weight) for c in kept))
        if len(shown) and relevant.any() and not any(chosen):
            note(f"{self!r} found no term to add; in a small collection, raise max_df.")
        return replace(topics, terms=tuple(terms), clauses=tuple(clauses) if any(clauses) else None)


@dataclass(frozen=True, kw_only=True)
class RM3(_Expansion):
    """A relevance model (Lavrenko and Croft, 2001) mixed with the query, as Anserini has it.

    The query keeps the share `original`. A document counts by its score, or by exp(score) where
    scores are logarithms of likelihoods: "auto" takes them to be so if none is positive.
    Documents that were judged relevant count alike.
    """

    original: float = 0.5
    doc_weights: Literal["auto", "likelihood", "equal"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 <= self.original <= 1, "original must be from 0 to 1")
        choices = ("auto", "likelihood", "equal")
        self.require(self.doc_weights in choices, f"doc_weights must be {' or '.join(choices)}")

    def choose(self, index: Index, evidence: Evidence, queries: list[Weights]) -> list[Weights]:
        models = unit_rows(greatest(evidence.counts, self.terms), 1)
        relevance_model = evidence.mix(self._row_weights(evidence), models)
        return evidence.to_dicts(unit_rows(greatest(relevance_model, self.terms), 1))

    def kept_share(self, query: Weights, added: Weights) -> tuple[float, float]:
        return self.original, (1 - self.original) * _total(query)

    def _row_weights(self, evidence: Evidence) -> np.ndarray:
        if self.qrels is not None or self.doc_weights == "equal":
            return evidence.relevant.astype(float)
        run = evidence.run
        scores, topics = run.scores.astype(float), run.row_topics
        best = scores[run.offsets[topics]]
        if not np.isfinite(scores).all():
            raise UserError(f"{self!r} cannot weigh infinite scores; use doc_weights=equal")
        as_they_are = (best > 0) & (self.doc_weights == "auto")
        return np.where(as_they_are, np.maximum(scores, 0), np.exp(scores - best))


@dataclass(frozen=True, kw_only=True)
class Rocchio(_Expansion):
    """Rocchio (1971): q + `beta` * the relevant centroid - `gamma` * that of the others shown.

    The query and the documents' tf-idf vectors have length 1. Only judgments make "others".
    """

    beta: float = 0.75
    gamma: float = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.beta >= 0 and self.gamma >= 0, "beta and gamma must be 0 or more")

    def choose(self, index: Index, evidence: Evidence, queries: list[Weights]) -> list[Weights]:
        counts, relevant = evidence.counts, evidence.relevant
        idf = np.log((index.n_docs + 1) / evidence.found.df)
        vectors = unit_rows(with_values(counts, counts.data * idf[counts.indices]), 2)
        pulls = self.beta * evidence.shares(relevant) - self.gamma * evidence.shares(~relevant)
        moved = evidence.mix(pulls, vectors)
        chosen = evidence.to_dicts(greatest(moved, self.terms))
        column_of = {word: column for column, word in enumerate(evidence.words)}
        pairs = [(i, t) for i, query in enumerate(queries) for t in query if t in column_of]
        if pairs:  # the query's own terms move too, whether up or down
            moves = moved[[i for i, _ in pairs], [column_of[term] for _, term in pairs]]
            for (i, term), move in zip(pairs, moves.tolist(), strict=True):
                chosen[i] |= {term: move} if move else {}
        return chosen

    def kept_share(self, query: Weights, added: Weights) -> tuple[float, float]:
        # Scaling the documents up to the query's length keeps its weights on their own scale.
        return 1.0, math.hypot(*query.values()) or 1.0


@dataclass(frozen=True, kw_only=True)
class Ratio(_Expansion):
    """Ponte (1998): add the terms with the highest sum over documents of ln(p(t|d) / (cf/cs)).

    p(t|d) is Ponte and Croft's estimate, whichever model retrieves. A new term gets `weight`.
    """

    weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.weight > 0, "weight must be above 0")

    def choose(self, index: Index, evidence: Evidence, queries: list[Weights]) -> list[Weights]:
        counts, model = evidence.counts, PonteCroft()
        doc = Stats({"length": evidence.lengths}, owners(counts.indptr))
        term = Stats(self._bound.term_columns(evidence.found), counts.indices)
        ratios = model.probability(counts.data, doc, term) / model.background(
            term, self._bound.corpus
        )
        sums = evidence.mix(evidence.relevant.astype(float), with_values(counts, np.log(ratios)))
        ranked = evidence.to_dicts(greatest(sums, self.terms + max(map(len, queries))))
        return [
            dict.fromkeys([term for term in best if term not in query][: self.terms], self.weight)
            for best, query in zip(ranked, queries, strict=True)
        ]

    @cached_property
    def _bound(self) -> BoundScorer:
        assert self.index is not None
        return BoundScorer(self.index, PonteCroft(), thread_count(None))


def _total(query: Weights) -> float:
    return math.fsum(map(abs, query.values())) or 1.0


FEEDBACK: list[type[Feedback]] = [RM3, Rocchio, Ratio, NoFeedback]


def feedback_from_spec(text: str, index: Index | None, *, qrels: Qrels | None = None) -> Feedback:
    """
    >>> feedback_from_spec("rm3(terms=20)", None)
    rm3(docs=10, terms=20, max_df=0.1, original=0.5, doc_weights=auto)
    """
    return replace(build_spec(text, FEEDBACK, kind="feedback method"), index=index, qrels=qrels)


def residual_qrels(qrels: Qrels, topics: Topics) -> Qrels:
    """The judgments of `topics` without their `seen` documents, to score a search after feedback.

    A topic with no relevant document left is dropped, since no ranking could do well on it.

    >>> qrels = Qrels.from_dict({"1": {"a": 1, "b": 1}, "2": {"a": 1, "c": 0}})
    >>> residual_qrels(qrels, Topics(("1", "2"), ("", ""), seen=(("a",), ("a",)))).to_dict()
    {'1': {'b': 1}}
    """
    require_kind(Qrels, qrels=qrels)
    require_kind(Topics, topics=topics)
    if topics.seen is None:
        raise UserError("no documents were seen; give the topics that feedback with qrels returned")
    pairs = [(t, doc_id) for t, own in zip(topics.ids, topics.seen, strict=True) for doc_id in own]
    seen = pl.DataFrame(pairs, {"topic_id": pl.String, "doc_id": pl.String}, orient="row")
    judged = qrels.matched_to(topics.ids).select(topics.ids).frame
    left = judged.join(seen, on=seen.columns, how="anti", maintain_order="left")
    return Qrels(left.filter((pl.col("grade") > 0).any().over("topic_id")))
