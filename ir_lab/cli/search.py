from collections.abc import Iterator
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


def _dense_option(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, rich_help_panel="Dense indexes")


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
        str | None, _dense_option("SPEC", "Search by Faiss: 'ivf(probes=32)' or 'hnsw(ef=128)'.")
    ] = None,
    query_vectors: Annotated[
        Path | None, _dense_option("FILE", "A .npy file with a row for each topic, in order.")
    ] = None,
    encoder: Annotated[
        str | None, _dense_option("FOLDER", "Where the index's encoder has moved to.")
    ] = None,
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
    from ir_lab.core.artifact import LUCENE_KIND, kind_of
    from ir_lab.formats.runs import write_run

    loading = neural.given(encoder=encoder, device=device, trust_remote_code=trust_remote_code)
    analysis = neural.given(language=language, stemmer=stemmer, stopwords=stopwords)
    analysis |= neural.given(analyzed=analyzed)
    kind = kind_of(index)
    queries = ir.Topics.read(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    if feedback is None:
        neural.refuse("judgments are for --feedback", feedback_qrels=feedback_qrels)
    if feedback_qrels is None:
        judged = {"residual_qrels": residual_qrels, "qrels_format": qrels_format}
        neural.refuse("there is no --feedback-qrels", **judged)
    if residual_qrels and residual_qrels.resolve() == Path(output).resolve():
        raise UserError(f"{output} is named for both outputs; give another name to write to")
    if kind != "dense index":
        unused = {"approximate": approximate, "query_vectors": query_vectors, **loading}
        neural.refuse(f"{index} is not a dense index", **unused)
    if kind != LUCENE_KIND:
        neural.refuse(f"{index} is not a Lucene index", **analysis)
    qrels, work = None, {"k": k, "threads": threads}
    if kind == "dense index":
        lexical = {"model": model, "feedback": feedback}
        neural.refuse(f"{index} is a dense index, ranked by its encoder", **lexical)
        method, parts = _dense(index, queries, approximate, query_vectors, loading, work)
    elif kind == LUCENE_KIND:
        unused = {"feedback_qrels": feedback_qrels, "cluster": cluster}
        neural.refuse("Lucene searches on this machine, and without judgments", **unused)
        opened = lucene.lucene_index(index, analysis)
        stage = ir.LuceneRetrieve(opened, model, feedback=feedback, k=k, threads=threads)
        method, parts = stage.method, stage.batches(queries)
    else:
        if feedback_qrels is not None:
            qrels = ir.Qrels.read(feedback_qrels, format=qrels_format, encoding=encoding)
        method, parts, queries = _lexical(index, queries, model, feedback, qrels, work)
    write_run(parts, output)
    note(f"Wrote {output}: {len(queries):,} topics, ranked by {method}.")
    if qrels is not None:
        _write_residual(qrels, queries, residual_qrels)


def _dense(
    index: Path,
    topics: "Topics",
    approximate: str | None,
    query_vectors: Path | None,
    loading: dict[str, Any],
    work: dict[str, Any],
) -> tuple[str, Iterator["Run"]]:
    """What ranks, and its run in parts."""
    import ir_lab as ir

    dense = ir.VectorIndex.open(index)
    vectors = _by_topic(query_vectors, topics) if query_vectors else None
    stage = ir.DenseRetrieve(dense, approximate=approximate, query_vectors=vectors, **work)
    if query_vectors:
        neural.refuse("--query-vectors takes the encoder's place", **loading)
    else:
        folder = loading.pop("encoder", None)
        loaded = dense.load_encoder(folder, threads=work["threads"], **loading)
        note("\n".join(loaded.settings.lines()))
    return dense.tag, stage.batches(topics)


def _lexical(
    index: Path,
    topics: "Topics",
    model: str | None,
    feedback: str | None,
    qrels: "Qrels | None",
    work: dict[str, Any],
) -> tuple[str, Iterator["Run"], "Topics"]:
    """What ranks, its run in parts, and the topics as feedback left them."""
    import ir_lab as ir
    from ir_lab.lexical.choosing import scorer_from_spec

    scorer = None if model is None else scorer_from_spec(model, run_files=True)
    retrieve = ir.Retrieve(ir.Index.open(index), scorer, **work)
    method = repr(retrieve.scorer)
    if feedback is not None:
        from ir_lab.lexical.feedback import feedback_from_spec

        rewriter = feedback_from_spec(feedback, retrieve.index, qrels=qrels)
        method, topics = f"{method} >> {rewriter!r}", rewriter.after(retrieve, topics)
    parts = (replace(run, tag=method.replace(" ", "")) for run in retrieve.batches(topics))
    return method, parts, topics


def _write_residual(qrels: "Qrels", topics: "Topics", path: Path | None) -> None:
    from ir_lab.lexical.feedback import residual_qrels

    if path is None:
        note("The documents shown are left out; evaluate by what --residual-qrels writes.")
        return
    left = residual_qrels(qrels, topics)
    left.write(path)
    note(f"Wrote {path}: {len(left.topic_ids):,} topics have relevant documents left.")


def _by_topic(path: Path, topics: "Topics") -> dict[str, Any]:
    from ir_lab.dense.own_vectors import as_matrix

    matrix = as_matrix(path)
    if len(matrix) != len(topics):
        raise UserError(
            f"{path} has {len(matrix):,} rows for {len(topics):,} topics; "
            "give one for each topic, in the order of the topics' file"
        )
    return dict(zip(topics.ids, matrix, strict=True))
