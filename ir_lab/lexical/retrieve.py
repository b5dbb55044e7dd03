"""The stage that ranks an index's documents with a scorer."""

import string
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, compress

import numpy as np

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.executor import Advance, thread_count
from ir_lab.core.hits import Hits
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, owners
from ir_lab.core.run import Run, checked_depth
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Clause, Topics
from ir_lab.core.topk import run_from_keys
from ir_lab.index.index import Index
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.choosing import scorer_from_spec
from ir_lab.lexical.explanation import Explanation, explain
from ir_lab.lexical.queries import Queries
from ir_lab.lexical.scorer import Scorer
from ir_lab.lexical.search import Searcher

# A batch shares the work on its terms, so larger is quicker. These bound its memory.
_MAX_BATCH_TOPICS = 1 << 13
_MAX_BATCH_ROWS = 1 << 23
_STRAY_SHARE = 0.05  # a cased model's token may be missing while its lower case is there

Query = str | Mapping[str, float] | Sequence[Clause] | Topics


class Retrieve(Stage):
    """The exact top `k` of `index` under `scorer`, which may be given as a spec.

    The default is BM25, or for an index of imported vectors their dot product.
    """

    def __init__(
        self,
        index: Index,
        scorer: Scorer | str | None = None,
        *,
        k: int = 1000,
        threads: int | None = None,
    ) -> None:
        if not isinstance(index, Index):
            raise UserError(f"{index!r:.80} is not a lexical index; give Index.open(path)")
        self.index = index
        if scorer is None:
            scorer = "impact" if index.has_impacts else "bm25"
        self.scorer = scorer_from_spec(scorer) if isinstance(scorer, str) else scorer
        if not isinstance(self.scorer, Scorer):
            raise UserError(f"{scorer!r} is not a scorer; give one such as BM25(), or its spec")
        self.k = checked_depth(k)
        self.threads = thread_count(threads)

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        return topics, Run.concat(list(self.batches(topics)))

    def batches(self, topics: Topics) -> Iterator[Run]:
        """The run for `topics` in consecutive parts, for writing in bounded memory."""
        if not isinstance(topics, Topics):
            raise UserError("give Topics, from Topics.read(path) or Topics.from_dict({id: text})")
        if self.index.has_impacts and topics.terms is None:
            _require_tokenized(topics, self.index)
            note("The topics have no vectors, so their words are taken as the index's terms.")
        size = max(1, min(_MAX_BATCH_TOPICS, _MAX_BATCH_ROWS // min(self.k, self.index.n_docs)))
        searcher, unmatched = self._searcher, []  # summing aggregates has a bar of its own
        with progress("Searching", len(topics)) as advance:
            for start in range(0, max(len(topics), 1), size):
                run = self._rank(topics[start : start + size], searcher, advance)
                unmatched += [run.topic_ids[i] for i in np.flatnonzero(np.diff(run.offsets) == 0)]
                yield run
        if unmatched:
            listed = some_of(unmatched)
            note(f"{len(unmatched):,} of {len(topics):,} topics match no document: {listed}")

    def search(self, query: Query) -> Hits:
        """The results for one query: a text, weighted words, clauses, or one topic."""
        topic = self._one_topic(query)
        return self._rank(topic, self._searcher, lambda done: None).hits(topic.ids[0])

    def explain(self, query: Query, doc_id: str) -> Explanation:
        return explain(self._bound, self._one_topic(query), doc_id)

    def _one_topic(self, query: Query) -> Topics:
        topic = _as_topic(query)
        if self.index.has_impacts and topic.terms is None:
            _require_tokenized(topic, self.index)
        return topic

    @cached_property
    def _bound(self) -> BoundScorer:
        return BoundScorer(self.index, self.scorer, self.threads)

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self._bound)

    def _rank(self, topics: Topics, searcher: Searcher, advance: Advance) -> Run:
        depth = self.k + max(map(len, topics.seen or ()), default=0)
        parts = [
            searcher.best_keys(queries, min(depth, self.index.n_docs), advance)
            for queries in Queries.in_parts(topics, self._bound)
        ]
        keys = np.vstack(parts) if len(parts) > 1 else parts[0]
        tag = repr(self.scorer).replace(" ", "")
        run = run_from_keys(topics.ids, keys, self.index.doc_ids, tag=tag)
        return self._unseen(run, topics.seen).top(self.k) if topics.seen else run

    def _unseen(self, run: Run, seen: Sequence[Sequence[str]]) -> Run:
        places = self.index.places[self.index.docs(chain.from_iterable(seen))]
        pairs = owners(offsets_of(list(map(len, seen)))) << 32 | places
        return run.filter(~np.isin(run.row_topics << 32 | run.docs, pairs))

    def __repr__(self) -> str:
        return f"retrieve({self.scorer!r}, k={self.k})"


def _require_tokenized(topics: Topics, index: Index) -> None:
    """Capitals and punctuation would keep ordinary text from matching a model's tokens."""
    words, _ = index.analyzer.tokens(topics.texts)
    distinct = sorted(set(words))
    # WordPiece's ##let is a token, whether or not the index has it.
    bare = [w if w.startswith("##") else w.lower().strip(string.punctuation) for w in distinct]
    if bare == distinct:
        return
    as_typed, plain = (index.term_stats(own)[0] > 0 for own in (distinct, bare))
    missed = list(compress(distinct, plain & ~as_typed))
    if len(missed) > _STRAY_SHARE * len(distinct):
        raise UserError(
            f"{index.path} holds a model's tokens, and the topics are ordinary text, whose words "
            f"such as {some_of(missed)} would not match; give the model's vectors or tokens"
        )


def _as_topic(query: Query) -> Topics:
    if isinstance(query, str):
        return Topics(("1",), (query,))
    require_kind(str, Mapping, list, tuple, Topics, query=query)
    if not isinstance(query, Topics):
        return Topics.weighted({"1": query})
    if len(query) != 1:
        raise UserError(f"give one topic, not {len(query):,}; choose it with topics.select([id])")
    return query
