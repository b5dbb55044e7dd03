"""`ir-lab rerank`: rank candidates anew, with a trained ranker or an encoder."""

from typing import Annotated

from typer import Argument

from ir_lab.cli import neural, reading
from ir_lab.cli.options import Output, Threads, given, refuse
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.stages import Candidates
from ir_lab.core.errors import UserError, note


def rerank(
    arguments: Annotated[
        list[str], Argument(metavar="MODEL FEATURES", help="Or another of the forms above.")
    ],
    output: Output,
    k: Candidates = None,
    threads: Threads = None,
    passages: neural.Passages = None,
    query_vectors: neural.QueryVectors = None,
    moved_encoder: neural.MovedEncoder = None,
    device: neural.Device = None,
    precision: neural.Precision = None,
    revision: neural.Revision = None,
    max_tokens: neural.MaxTokens = None,
    query_prefix: neural.QueryPrefix = None,
    document_prefix: neural.DocumentPrefix = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    topic_field: reading.TopicField = None,
    topic_numbering: reading.TopicNumbering = None,
    encoding: reading.Encoding = "utf-8",
) -> None:
    """Rank candidates anew, and write a TREC run. There are three forms.

    MODEL FEATURES: by a model that `ir-lab train` wrote, on a LETOR file.

    ENCODER INDEX TOPICS RUN: by a bi- or cross-encoder, on a lexical index's text.

    INDEX TOPICS RUN: by a dense index's vectors.
    """
    import ir_lab as ir

    require_writable(output)
    running = given(threads=threads, device=device, trust_remote_code=trust_remote_code)
    settings = given(
        precision=precision,
        revision=revision,
        max_tokens=max_tokens,
        query_prefix=query_prefix,
        document_prefix=document_prefix,
    )
    stored = given(query_vectors=query_vectors, moved_encoder=moved_encoder)
    if len(arguments) != 3:
        refuse("there is no dense index", **stored)
    if len(arguments) != 4:
        neural.refuse_passages("no documents are read", passages)
    match arguments:
        case [model, features]:
            reads = {"topic_field": topic_field, "topic_numbering": topic_numbering}
            refuse("MODEL FEATURES uses no encoder", k=k, **running, **settings, **reads)
            ranker = ir.Ranker.load(model)
            run = ranker.rerank(ir.read_letor(features, encoding=encoding)[0])
            if n_seen := len({*ranker.trained_on} & {*run.topic_ids}):
                note(
                    f"{model} was trained on {n_seen:,} of these {len(run.topic_ids):,} topics, "
                    "which flatter it; score it on others, with `evaluate --topics`."
                )
        case [*scorer, topics, first] if len(scorer) in (1, 2):
            queries = ir.Topics.read(
                topics, field=topic_field, numbering=topic_numbering, encoding=encoding
            )
            candidates = ir.Run.read(first, encoding=encoding)
            if len(scorer) == 1:
                refuse("a dense index holds its encoder's settings", **settings)
                dense, vectors = neural.dense_index(scorer[0], queries, **stored, **running)
                stage = ir.NeuralRerank(dense, query_vectors=vectors)
            else:
                from ir_lab.dense.rerank import load_model

                index = ir.Index.open(scorer[1])
                loaded = load_model(scorer[0], **running, **settings)
                stage = ir.NeuralRerank(index, loaded, passages=passages)
            run = stage.transform(queries, candidates.top(k) if k else candidates)[1]
        case _:
            raise UserError("give MODEL FEATURES, or ENCODER INDEX TOPICS RUN, or INDEX TOPICS RUN")
    run.write(output)
    note(f"Wrote {len(run):,} rows for {len(run.topic_ids):,} topics to {output}.")
