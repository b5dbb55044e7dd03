from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ir_lab.cli import lucene, neural
from ir_lab.cli.judged import FeedbackQrels, ResidualQrels, read_feedback_qrels, write_residual
from ir_lab.cli.options import (
    Cluster,
    Depth,
    FeedbackMethod,
    IndexFolder,
    ModelOrDefault,
    Output,
    Threads,
    TopicsSource,
    given,
    refuse,
)
from ir_lab.cli.reading import Encoding, QrelsFormat, TopicField, TopicNumbering
from ir_lab.cli.stages import retriever, tagged_batches, write_ranking

if TYPE_CHECKING:
    from ir_lab.core.qrels import Qrels
    from ir_lab.core.run import Run
    from ir_lab.core.topics import Topics

# What ranks, its run in parts, and the topics as feedback left them.
_Ranking = tuple[str, Iterable["Run"], "Topics"]


def search(
    index: IndexFolder,
    topics: TopicsSource,
    output: Output,
    model: ModelOrDefault = None,
    k: Depth = 1000,
    threads: Threads = None,
    cluster: Cluster = None,
    feedback: FeedbackMethod = None,
    feedback_qrels: FeedbackQrels = None,
    residual_qrels: ResidualQrels = None,
    approximate: Annotated[
        str | None,
        neural.neural_option(
            "--approximate", "Search by Faiss: 'ivf(probes=32)' or 'hnsw(ef=128)'.", metavar="SPEC"
        ),
    ] = None,
    query_vectors: neural.QueryVectors = None,
    moved_encoder: neural.MovedEncoder = None,
    device: neural.Device = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    language: lucene.Language = None,
    stemmer: lucene.Stemmer = None,
    stopwords: lucene.Stopwords = None,
    analyzed: lucene.Analyzed = False,
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    qrels_format: QrelsFormat = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Rank the documents of a lexical, dense or Lucene index for each topic into a TREC run."""
    import ir_lab as ir
    from ir_lab.core.artifact import DENSE_KIND, LUCENE_KIND, kind_of

    if feedback is None:
        refuse("judgments are for --feedback", feedback_qrels=feedback_qrels)
    judged = read_feedback_qrels(feedback_qrels, residual_qrels, qrels_format, encoding)
    kind = kind_of(index)
    scoring = given(model=model, feedback=feedback)
    dense = given(approximate=approximate, query_vectors=query_vectors)
    dense |= given(moved_encoder=moved_encoder)
    dense |= given(device=device, trust_remote_code=trust_remote_code)
    analysis = given(language=language, stemmer=stemmer, stopwords=stopwords)
    analysis |= given(analyzed=analyzed)
    lexical = scoring | given(feedback_qrels=judged)
    rankers: dict[str, tuple[Callable[..., _Ranking], dict[str, Any]]] = {
        DENSE_KIND: (_dense, dense),
        LUCENE_KIND: (_lucene, scoring | analysis),
    }
    rank, own = rankers.get(kind, (_lexical, lexical))
    chosen = lexical | dense | analysis | given(cluster=kind == LUCENE_KIND and cluster)
    refuse(f"{index} is a {kind}", **{n: v for n, v in chosen.items() if n not in own})

    queries = ir.Topics.read(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    method, parts, queries = rank(index, queries, {"k": k, "threads": threads}, **own)
    write_ranking(method, parts, queries, output)
    write_residual(judged, queries, residual_qrels)


def _lexical(
    index: Path,
    topics: "Topics",
    work: dict[str, Any],
    *,
    model: str | None = None,
    feedback: str | None = None,
    feedback_qrels: "Qrels | None" = None,
) -> _Ranking:
    import ir_lab as ir

    retrieve = retriever(ir.Index.open(index), model, **work)
    method = repr(retrieve.scorer)
    if feedback is not None:
        from ir_lab.lexical.feedback import feedback_from_spec

        rewriter = feedback_from_spec(feedback, retrieve.index, qrels=feedback_qrels)
        method, topics = f"{method} >> {rewriter!r}", rewriter.after(retrieve, topics)
    return method, tagged_batches(retrieve, topics, method), topics


def _lucene(
    index: Path,
    topics: "Topics",
    work: dict[str, Any],
    *,
    model: str | None = None,
    feedback: str | None = None,
    **analysis: Any,
) -> _Ranking:
    import ir_lab as ir

    opened = lucene.lucene_index(index, analysis)
    stage = ir.LuceneRetrieve(opened, model, feedback=feedback, **work)
    return stage.method, stage.batches(topics), topics


def _dense(
    index: Path,
    topics: "Topics",
    work: dict[str, Any],
    *,
    approximate: str | None = None,
    **loading: Any,
) -> _Ranking:
    import ir_lab as ir

    dense, vectors = neural.dense_index(index, topics, threads=work["threads"], **loading)
    stage = ir.DenseRetrieve(dense, approximate=approximate, query_vectors=vectors, **work)
    return dense.tag, stage.batches(topics), topics
