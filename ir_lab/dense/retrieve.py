"""The stage that ranks a vector index's documents."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError, note
from ir_lab.core.executor import Advance, cluster_in_use, thread_count
from ir_lab.core.hits import Hits
from ir_lab.core.progress import progress
from ir_lab.core.run import Run, checked_depth
from ir_lab.core.shards import best_over_shards
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.core.topk import run_from_keys
from ir_lab.dense.approximate import ApproximateSearcher, method_from_spec, recall
from ir_lab.dense.exact import best_keys
from ir_lab.dense.index import QueryVectors, VectorIndex

# Each batch of topics reads the vectors once. This bounds its memory.
_MAX_BATCH_ROWS = 1 << 23
_SHARD_DOCS = 1 << 16
_RECALL_TOPICS = 100


class DenseRetrieve(Stage):
    """The top `k` of `index`: exact, unless `approximate` is "ivf(...)" or "hnsw(...)".

    Topics are encoded from their text, unless `query_vectors` has a vector for each topic id.
    After an approximate run, `recall` is the share of the exact top `k` that it found.
    """

    def __init__(
        self,
        index: VectorIndex,
        *,
        k: int = 1000,
        approximate: str | None = None,
        query_vectors: QueryVectors | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(index, VectorIndex):
            raise UserError(f"{index!r} is not a VectorIndex; search a lexical one with Retrieve")
        require_kind(str, approximate=approximate or "")
        self.index = index
        self.k = checked_depth(k)
        self.approximate = method_from_spec(approximate) if approximate else None
        self.query_vectors = query_vectors
        self.threads = thread_count(threads)
        self.recall: float | None = None

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        return topics, Run.concat(list(self.batches(topics)))

    def batches(self, topics: Topics) -> Iterator[Run]:
        """The run for `topics` in consecutive parts, for writing in bounded memory."""
        if self.approximate and cluster_in_use.get():
            note(f"{self.approximate!r} is searched on this machine, not on the cluster.")
        queries = self.index.topic_vectors(topics, self.query_vectors)
        size = max(1, _MAX_BATCH_ROWS // min(self.k, self.index.n_docs))
        for start in range(0, max(len(topics), 1), size):
            yield self._rank(topics.ids[start : start + size], queries[start : start + size])
        if self.approximate and len(topics):
            self._measure_recall(queries)

    def search(self, text: str) -> Hits:
        """The results for one query."""
        return self._rank(("1",), self.index.topic_vectors(Topics(("1",), (text,)))).hits("1")

    def _rank(self, topic_ids: tuple[str, ...], queries: np.ndarray) -> Run:
        if self.approximate:
            keys = self._searcher.best_keys(queries, self.k)
            tag = f"{self.index.tag}.{self.approximate!r}".replace(" ", "")
        else:
            keys, tag = self._exact(queries), self.index.tag
        return run_from_keys(topic_ids, keys, self.index.doc_ids, tag=tag)

    def _exact(self, queries: np.ndarray) -> np.ndarray:
        n_docs, k = self.index.n_docs, min(self.k, self.index.n_docs)
        sizes = np.diff([*range(0, n_docs, _SHARD_DOCS), n_docs]).tolist()

        def task(shards: slice, rows: slice) -> tuple[slice, np.ndarray]:
            docs = slice(shards.start * _SHARD_DOCS, min(shards.stop * _SHARD_DOCS, n_docs))
            return docs, queries[rows]

        search = partial(_search_docs, self.index, k, self.threads)
        with progress("Searching", n_docs * len(queries)) as advance:
            return best_over_shards(search, task, sizes, len(queries), k, advance)

    @cached_property
    def _searcher(self) -> ApproximateSearcher:
        assert self.approximate
        return ApproximateSearcher(self.index, self.approximate, self.threads)

    def _measure_recall(self, queries: np.ndarray) -> None:
        sample = np.random.default_rng(0).permutation(len(queries))[:_RECALL_TOPICS]
        exact = self._exact(queries[sample])
        self.recall = recall(self._searcher.best_keys(queries[sample], self.k), exact)
        note(
            f"{self.approximate!r} has a recall of {self.recall:.3f} against the exact top "
            f"{exact.shape[1]:,}, measured on {len(sample):,} of {len(queries):,} topics."
        )

    def __repr__(self) -> str:
        method = f", {self.approximate!r}" if self.approximate else ""
        return f"dense-retrieve({self.index.tag}{method}, k={self.k})"


def _search_docs(
    index: VectorIndex, k: int, threads: int, task: tuple[slice, np.ndarray], advance: Advance
) -> np.ndarray:
    docs, queries = task
    vectors, offsets, places = index.part(docs)
    return best_keys(
        queries,
        vectors,
        places,
        k,
        offsets=offsets,
        threads=threads,
        advance=lambda n_docs: advance(n_docs * len(queries)),
    )
