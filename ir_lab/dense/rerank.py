"""Stages that score an earlier stage's candidates with an encoder."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError, some_of
from ir_lab.core.ragged import offsets_of, pieces, spans
from ir_lab.core.run import Run
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.dense.cross_encoder import CrossEncoder
from ir_lab.dense.encoder import Encoder
from ir_lab.dense.index import QueryVectors, VectorIndex
from ir_lab.dense.models import Checkpoint, run_tag
from ir_lab.index.index import Index

# A cross-encoder's texts are held for about this many candidates at a time.
_PAIRS_AT_A_TIME = 1 << 17


def load_model(name: StrPath, **options: Any) -> Encoder | CrossEncoder:
    """An `Encoder` or a `CrossEncoder`, whichever the model is."""
    found = Checkpoint.find(name, revision=options.get("revision"))
    if not found.is_cross_encoder():
        return Encoder(name, **options)
    if options.keys() & {"query_prefix", "document_prefix"}:
        raise UserError(f"{found.name} is a cross-encoder, which takes no prefixes; leave them out")
    return CrossEncoder(name, **options)


class _Scoring(Stage):
    def __init__(
        self,
        index: Index | VectorIndex,
        model: Encoder | CrossEncoder | StrPath | None = None,
        *,
        passages: bool | None = None,
        query_vectors: QueryVectors | None = None,
    ) -> None:
        """`passages` is for a model, as in `VectorIndex.build`; `query_vectors` is for a dense
        index, as in `DenseRetrieve`.
        """
        require_kind(Index, VectorIndex, index=index)
        is_dense = isinstance(index, VectorIndex)
        if is_dense != (model is None):
            raise UserError(
                "give a dense index alone, whose vectors are used, or else a model and a lexical "
                "index, which holds the documents' text"
            )
        if (passages if is_dense else query_vectors) is not None:
            raise UserError("passages goes with a model, and query_vectors with a dense index")
        self.passages, self.query_vectors = passages, query_vectors
        self.index = index
        is_loaded = model is None or isinstance(model, Encoder | CrossEncoder)
        self.model = cast(Any, model if is_loaded else load_model(model))  # type: ignore[arg-type]
        if isinstance(index, VectorIndex):
            self.tag = index.tag
        else:
            self.tag = run_tag(self.model.name, self.model.precision)

    def scores(self, topics: Topics, run: Run) -> np.ndarray:
        """A float32 score for each row of `run`."""
        texts = topics.to_dict()
        if unknown := [topic_id for topic_id in run.topic_ids if topic_id not in texts]:
            raise UserError(
                f"the run has topics that were not given ({some_of(unknown)}); "
                "use the topics that it was made from"
            )
        queries = Topics(run.topic_ids, tuple(texts[topic_id] for topic_id in run.topic_ids))
        if not len(run):
            return np.empty(0, np.float32)
        index, passages = self.index, self.passages
        docs = index.docs(run.row_doc_ids)  # refuses a foreign document before the slow work
        if isinstance(index, VectorIndex):
            vectors = index.topic_vectors(queries, self.query_vectors)
            return _best_products(vectors, run, lambda rows: index.vectors_of(docs[rows]))
        if passages is None:  # by the collection, so that a score does not depend on the run
            passages = self.model.needs_passages(
                index.n_docs, lambda sample: index.texts(index.doc_ids.gather(sample))
            )
        score = _cross_scores if isinstance(self.model, CrossEncoder) else _encoded_scores
        return score(self.model, index, queries.texts, run, passages)


class NeuralRerank(_Scoring):
    """Rank the candidates anew: `NeuralRerank(index, model)` or `NeuralRerank(vector_index)`."""

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        run = self.candidates(run)
        return topics, run.rescored(self.scores(topics, run), tag=self.tag)

    def __repr__(self) -> str:
        return f"neural-rerank({self.tag})"


class NeuralFeature(_Scoring):
    """Keep the ranking, and add the score that `NeuralRerank` would give as a feature."""

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        run = self.candidates(run)
        # Without the precision, so that a ranker trained on one machine applies on another.
        name = f"neural:{self.tag.rpartition('.')[0] or self.tag}"
        return topics, run.with_features([name], self.scores(topics, run)[:, None])

    def __repr__(self) -> str:
        return f"neural-feature({self.tag})"


def _encoded_scores(
    encoder: Encoder, index: Index, queries: Sequence[str], run: Run, passages: bool
) -> np.ndarray:
    doc_ids = run.row_doc_ids
    distinct = doc_ids.unique().sort()
    texts, docs = index.texts(distinct), distinct.search_sorted(doc_ids).to_numpy()
    if passages:
        vectors, counts, _ = encoder.encode_passages(texts)
    else:
        vectors, counts = encoder.encode_documents(texts), np.ones(len(texts), np.int64)
    starts = offsets_of(counts)

    def vectors_of(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        sizes = counts[docs[rows]]
        return vectors[spans(starts[docs[rows]], sizes)], offsets_of(sizes)

    return _best_products(encoder.encode_queries(queries), run, vectors_of)


def _cross_scores(
    model: CrossEncoder, index: Index, queries: Sequence[str], run: Run, passages: bool
) -> np.ndarray:
    doc_ids, row_topics, scores = run.row_doc_ids, run.row_topics, np.empty(len(run), np.float32)
    for topics in pieces(run.offsets, _PAIRS_AT_A_TIME):
        rows = slice(run.offsets[topics.start], run.offsets[topics.stop])
        asked = [queries[topic] for topic in row_topics[rows]]
        scores[rows] = model.score(asked, index.texts(doc_ids[rows]), passages=passages)
    return scores


def _best_products(
    queries: np.ndarray, run: Run, vectors_of: Callable[[slice], tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """Each row's best passage. `vectors_of` gives some rows' vectors, and offsets into them."""
    scores = np.empty(len(run), np.float32)
    for query, start, stop in zip(queries, run.offsets, run.offsets[1:], strict=False):
        vectors, offsets = vectors_of(slice(start, stop))
        # Not by BLAS, whose sums depend on a row's place, so that equal documents tie.
        products = np.einsum("ij,j->i", vectors, query)
        scores[start:stop] = np.maximum.reduceat(products, offsets[:-1])
    return scores
