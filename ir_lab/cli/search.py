from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ir_lab.cli import lucene, neural
from ir_lab.cli.options import (
    Cluster,
    Depth,
    FeedbackMethod,
    IndexFolder,
    ModelOrDefault,
    Output,
    Threads,
    TopicsSource,
)
from ir_lab.cli.reading import Encoding, QrelsFormat, TopicField, TopicNumbering
from ir_lab.core.errors import UserError, note

if TYPE_CHECKING:
    from ir_lab.core.qrels import Qrels
    from ir_lab.core.run import Run
    from ir_lab.core.topics import Topics

# What ranks, its run in parts, and the topics as feedback left them.
_Ranking = tuple[str, Iterator["Run"], "Topics"]


def _feedback_option(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, rich_help_panel="Feedback")


def search(
    index: IndexFolder,
    topics: TopicsSource,
    output: Output,
    model: ModelOrDefault = None,
    k: Depth = 1000,
    threads: Threads = None,
    cluster: Cluster = None,
    feedback: FeedbackMethod = None,
    feedback_qrels: Annotated[
        str | None,
        _feedback_option("QRELS", "Learn from the top documents' judgments, and leave those out."),
    ] = None,
    residual_qrels: Annotated[
        Path | None, _feedback_option("FILE", "Write the judgments that are left, to evaluate by.")
    ] = None,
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
    from ir_lab.formats.runs import write_run

    if feedback is None:
        neural.refuse("judgments are for --feedback", feedback_qrels=feedback_qrels)
    if feedback_qrels is None:
        judged = {"residual_qrels": residual_qrels, "qrels_format": qrels_format}
        neural.refuse("there is no --feedback-qrels", **judged)
    if residual_qrels and residual_qrels.resolve() == Path(output).resolve():
        raise UserError(f"{output} is named for both outputs; give another name to write to")
    kind = kind_of(index)
    scoring = neural.given(model=model, feedback=feedback)
    dense = neural.given(approximate=approximate, query_vectors=query_vectors)
    dense |= neural.given(moved_encoder=moved_encoder)
    dense |= neural.given(device=device, trust_remote_code=trust_remote_code)
    analysis = neural.given(language=language, stemmer=stemmer, stopwords=stopwords)
    analysis |= neural.given(analyzed=analyzed)
    lexical = scoring | neural.given(feedback_qrels=feedback_qrels)
    rankers: dict[str, tuple[Callable[..., _Ranking], dict[str, Any]]] = {
        DENSE_KIND: (_dense, dense),
        LUCENE_KIND: (_lucene, scoring | analysis),
    }
    rank, own = rankers.get(kind, (_lexical, lexical))
    given = lexical | dense | analysis | neural.given(cluster=kind == LUCENE_KIND and cluster)
    neural.refuse(f"{index} is a {kind}", **{n: v for n, v in given.items() if n not in own})

    queries = ir.Topics.read(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    if feedback_qrels is not None:
        own["feedback_qrels"] = ir.Qrels.read(
            feedback_qrels, format=qrels_format, encoding=encoding
        )
    method, parts, queries = rank(index, queries, {"k": k, "threads": threads}, **own)
    write_run(parts, output)
    note(f"Wrote {output}: {len(queries):,} topics, ranked by {method}.")
    if feedback_qrels is not None:
        _write_residual(own["feedback_qrels"], queries, residual_qrels)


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
    from ir_lab.lexical.choosing import scorer_from_spec

    scorer = None if model is None else scorer_from_spec(model, run_files=True)
    retrieve = ir.Retrieve(ir.Index.open(index), scorer, **work)
    method = repr(retrieve.scorer)
    if feedback is not None:
        from ir_lab.lexical.feedback import feedback_from_spec

        rewriter = feedback_from_spec(feedback, retrieve.index, qrels=feedback_qrels)
        method, topics = f"{method} >> {rewriter!r}", rewriter.after(retrieve, topics)
    parts = (replace(run, tag=method.replace(" ", "")) for run in retrieve.batches(topics))
    return method, parts, topics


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


def _write_residual(qrels: "Qrels", topics: "Topics", path: Path | None) -> None:
    from ir_lab.lexical.feedback import residual_qrels

    if path is None:
        note("The documents shown are left out; evaluate by what --residual-qrels writes.")
        return
    left = residual_qrels(qrels, topics)
    left.write(path)
    note(f"Wrote {path}: {len(left.topic_ids):,} topics have relevant documents left.")
