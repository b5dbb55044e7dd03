"""The stage that ranks with Lucene: the baselines that Anserini and Pyserini publish."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.executor import thread_count
from ir_lab.core.hits import Hits
from ir_lab.core.ids import as_ids, first_repeat
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, owners
from ir_lab.core.run import Run, checked_depth
from ir_lab.core.spec import build_spec, parse_spec
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.interop.java_worker import JavaError
from ir_lab.interop.jvm.searching import Ranking
from ir_lab.interop.lucene_index import LuceneIndex
from ir_lab.lexical.feedback import RM3
from ir_lab.lexical.models import BM25, QLD

_MAX_BATCH_TOPICS = 1 << 10
_MAX_BATCH_ROWS = 1 << 15  # Anserini holds the stored text of each
_IMPORT = "for the others, use `ir-lab import` on the index"


class LuceneRetrieve(Stage):
    """The top `k` of `index` under `model`, BM25 or QLD, and after `feedback` by RM3 if given.

    Both may be given as specs. Rankings and scores are Anserini's: see docs/lucene.md on ties.
    """

    def __init__(
        self,
        index: LuceneIndex,
        model: BM25 | QLD | str | None = None,
        *,
        feedback: RM3 | str | None = None,
        k: int = 1000,
        threads: int | None = None,
    ) -> None:
        if not isinstance(index, LuceneIndex):
            raise UserError(f"{index!r:.80} is not a Lucene index; give LuceneIndex.open(path)")
        self.index, self.model, self.feedback = index, _model(model), _feedback(feedback)
        self.k, self.threads = checked_depth(k), thread_count(threads)

    @property
    def method(self) -> str:
        """What ranks, in words that tell it from our own models."""
        return f"lucene:{self.model!r}" + (f" >> {self.feedback!r}" if self.feedback else "")

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        parts = list(self.batches(topics))
        doc_ids = pl.concat([part.row_doc_ids for part in parts], rechunk=True)
        return topics, replace(Run.concat(parts), docs=np.arange(len(doc_ids)), doc_ids=doc_ids)

    def batches(self, topics: Topics) -> Iterator[Run]:
        """The run for `topics` in consecutive parts, for writing in bounded memory."""
        if not isinstance(topics, Topics):
            raise UserError("give Topics, from Topics.read(path) or Topics.from_dict({id: text})")
        settings, k = self._settings(), min(self.k, max(len(self.index), 1))
        size = max(self.threads, min(_MAX_BATCH_TOPICS, _MAX_BATCH_ROWS // k))
        unmatched, is_expanded = [], not self.feedback
        with progress("Searching with Lucene", len(topics)) as advance:
            for start in range(0, max(len(topics), 1), size):
                part = topics[start : start + size]
                rankings = self._ranked(queries=self._queries(part), k=k, **settings)
                unmatched += [i for i, (ids, _) in zip(part.ids, rankings, strict=True) if not ids]
                is_expanded = is_expanded or self.index.ask("expands", texts=part.texts, **settings)
                yield self._run(part.ids, rankings)
                advance(len(part))
        if unmatched:
            listed = some_of(unmatched)
            note(f"{len(unmatched):,} of {len(topics):,} topics match no document: {listed}")
        if not is_expanded and len(unmatched) < len(topics):
            note("RM3 found no term to add: Anserini takes those in at most 10% of the documents.")

    def search(self, query: str) -> Hits:
        """The results for one query."""
        return self.run(Topics(("1",), (query,))).hits("1")

    def _settings(self) -> dict[str, Any]:
        index, facts = self.index, self.index.facts
        if not facts.has_lengths:
            raise UserError(
                f"{index.path} lacks the documents' lengths that {self.model.name} reads, as after "
                "Anserini's -impact or -bm25.accurate; use `ir-lab import` on it, and search that"
            )
        if not facts.sorts_ids:
            raise UserError(
                f"{index.path} lacks the doc values of ids that Anserini writes; use "
                "`ir-lab import` on it, and search that"
            )
        if self.feedback and not facts.has_vectors:
            raise UserError(
                f"rm3 needs document vectors, which {index.path} lacks; build it again with "
                "`ir-lab index --engine lucene`, or with Pyserini's --storeDocvectors"
            )
        rm3 = self.feedback and {
            "docs": min(self.feedback.docs, max(facts.n_docs, 1)),
            "terms": self.feedback.terms,
            "original": float(self.feedback.original),
            # Anserini's filter of [a-z0-9]+ would leave other alphabets nothing to add.
            "ascii_only": index.analyzer.language in ("en", None),
        }
        model = {name: float(value) for name, value in asdict(self.model).items()}
        return {"analysis": index.analyzer.to_json(), "model": model, "rm3": rm3}

    def _ranked(self, **request: Any) -> list[Ranking]:
        try:
            return self.index.ask("search", threads=self.threads, **request)
        except JavaError:
            self.index.verify()  # Anserini hides a failure to read behind a later one
            raise

    def _queries(self, topics: Topics) -> list[dict[str, Any]]:
        texts = topics.texts if topics.terms is None else [""] * len(topics)
        parts = zip(texts, self._weights(topics), topics.seen or [()] * len(topics), strict=True)
        return [{"text": text, "weights": own, "seen": list(seen)} for text, own, seen in parts]

    def _weights(self, topics: Topics) -> list[dict[str, float]]:
        """What earlier stages have added to the topics' texts, or put in their place."""
        weights = [Counter(own) for own in topics.terms or [{}] * len(topics)]
        clauses = [clause for own in topics.clauses or () for clause in own]
        if self.feedback and (clauses or topics.terms):
            raise UserError(
                "Anserini's RM3 takes a query's text alone; give topics without weights"
            )
        if any(weights) and not self.index.analyzer.as_ours():
            raise UserError(
                f"these topics hold index terms, and no analyzer of ours spells them as "
                f"{self.index.analyzer!r} does; for RM3, give this stage feedback=rm3"
            )
        if not all(clause.is_plain for clause in clauses):
            raise UserError("a search by Lucene takes no phrases, windows or fields; use our index")
        if topics.clauses:
            analysed = iter(self.index.analyzer.terms_of([clause.text for clause in clauses]))
            for total, own in zip(weights, topics.clauses, strict=True):
                for clause, terms in zip(own, islice(analysed, len(own)), strict=True):
                    total.update({term: n * clause.weight for term, n in Counter(terms).items()})
        if any(weight < 0 for own in weights for weight in own.values()):
            raise UserError("Lucene takes no negative weights; use our index for these topics")
        return [{term: float(weight) for term, weight in own.items() if weight} for own in weights]

    def _run(self, topic_ids: Sequence[str], rankings: list[Ranking]) -> Run:
        topics = owners(offsets_of(np.array([len(ids) for ids, _ in rankings], np.int64)))
        found = pl.Series([doc_id for ids, _ in rankings for doc_id in ids], dtype=pl.String)
        scores = np.array([score for _, own in rankings for score in own], np.float32)
        doc_ids = as_ids(found, kind=f"{self.index.path}: the document")
        if repeat := first_repeat(pl.DataFrame({"topic": topics, "doc_id": doc_ids})):
            raise UserError(
                f"{self.index.path} has two documents with the id {doc_ids[repeat[0]]!r}; build it "
                "again with distinct ids, or with Pyserini's --uniqueDocid"
            )
        rows = (topics, np.arange(len(doc_ids)), scores, doc_ids)
        return Run.ranked(topic_ids, *rows, tag=self.method.replace(" ", ""))

    def __repr__(self) -> str:
        feedback = f", feedback={self.feedback!r}" if self.feedback else ""
        return f"lucene({self.model!r}{feedback}, k={self.k})"


def _model(given: object) -> BM25 | QLD:
    if given is None:
        return BM25()
    if isinstance(given, str) and parse_spec(given)[0].lower() in ("bm25", "qld"):
        choices: list[Any] = [BM25, QLD]
        return build_spec(given, choices, kind="model")
    # Lucene would know nothing of a subclass's formula.
    if isinstance(given, BM25 | QLD) and type(given) in (BM25, QLD):
        return given
    raise UserError(f"Lucene ranks by bm25 or qld, not {given}; {_IMPORT}")


def _feedback(given: object) -> RM3 | None:
    if isinstance(given, str) and parse_spec(given)[0].lower() == "rm3":
        given = build_spec(given, [RM3], kind="feedback method")
    if given is None or given == "none":
        return None
    if type(given) is not RM3:
        raise UserError(f"Lucene's feedback is rm3, not {given}; {_IMPORT}")
    usual = RM3(docs=given.docs, terms=given.terms, original=given.original)
    if given.qrels is not None or repr(given) != repr(usual):
        raise UserError(f"Anserini's rm3 takes only docs, terms and original; {_IMPORT}")
    return usual
