"""The two-state HMM retrieval model (Miller, Leek and Schwartz, 1999).

Each query token comes from the document or from the corpus. That is Jelinek-Mercer smoothing,
so all that is new is how its weight is found.
"""

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError, note
from ir_lab.core.qrels import Qrels
from ir_lab.core.topics import Topics
from ir_lab.index.index import Index
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.models import JelinekMercer
from ir_lab.lexical.queries import Queries
from ir_lab.lexical.rescore import score_parts
from ir_lab.lexical.running_text import require_words

_LEAST_SHARE = 1e-4  # of either state
_TOLERANCE = 1e-9
_MAX_STEPS = 10_000


def fit_hmm(index: Index, topics: Topics, qrels: Qrels) -> JelinekMercer:
    """The scorer under which the topics are likeliest, given their relevant documents."""
    require_words(index)
    require_kind(Topics, topics=topics)
    require_kind(Qrels, qrels=qrels)
    relevant = qrels.matched_to(topics.ids).select(topics.ids).frame.filter(pl.col("grade") > 0)
    pairs = relevant.filter(pl.col("doc_id").is_in(index.doc_ids.implode()))
    if 0 < len(pairs) < len(relevant):
        note(f"Left out {len(relevant) - len(pairs):,} judgments of documents not in the index.")
    docs = index.docs(pairs["doc_id"])
    row_queries = pairs["topic_id"].cast(pl.Enum(topics.ids)).to_physical().to_numpy()
    has_terms = index.doc_lengths[docs] > 0
    docs, row_queries = docs[has_terms], row_queries[has_terms].astype(np.int64)
    bound = BoundScorer(index, JelinekMercer(), 1)
    queries = Queries.of(topics.text_only(), bound)
    parts = score_parts(bound, queries, row_queries, docs)
    if not parts.tfs.any():
        raise UserError(
            "no relevant document in the index holds a word of its topic, so there is nothing "
            "to learn from; check that the topics, the qrels and the index belong together"
        )
    from_doc = parts.tfs / index.doc_lengths[docs[parts.rows]]
    from_corpus = queries.found.cf[queries.terms[parts.slots]] / index.n_tokens
    share = corpus_share(from_doc, from_corpus, counts=queries.weights[parts.slots])
    return JelinekMercer(round(min(max(share, _LEAST_SHARE), 1 - _LEAST_SHARE), 4))


def corpus_share(from_doc: np.ndarray, from_corpus: np.ndarray, *, counts: np.ndarray) -> float:
    """The corpus state's weight, by EM. The arrays hold each token's probability in each state.

    >>> round(corpus_share(np.array([0.5, 0]), np.array([0.1, 0.1]), counts=np.ones(2)), 4)
    0.625
    """
    share = 0.5
    for _ in range(_MAX_STEPS):
        posterior = share * from_corpus / (share * from_corpus + (1 - share) * from_doc)
        before, share = share, float(np.average(posterior, weights=counts))
        if abs(share - before) < _TOLERANCE:
            break
    return share
