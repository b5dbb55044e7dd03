"""`ir-lab features`: describe a run's candidates in a LETOR file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ir_lab.cli import neural, reading
from ir_lab.cli.options import IndexFolder, Output, TopicsSource, given, refuse
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.stages import Candidates
from ir_lab.core.errors import UserError, note

FeaturesFile = Annotated[Path, Argument(metavar="FEATURES", help="A LETOR file.")]


def features(
    index: IndexFolder,
    topics: TopicsSource,
    run: Annotated[Path, Argument(metavar="RUN", help="The run whose candidates to describe.")],
    output: Output,
    qrels: Annotated[
        str | None, Option(metavar="QRELS", help="Take labels from these qrels.", show_default="0")
    ] = None,
    other_runs: Annotated[
        list[str] | None,
        Option("--run", metavar="[NAME=]RUN", help="Add this run's scores; may be repeated."),
    ] = None,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="SPEC",
            help="Any model that `search` takes; may be repeated, and replaces the default ones.",
            show_default="bm25, tfidf, ponte-croft, ponte-croft-lm2, dirichlet, jelinek-mercer",
        ),
    ] = None,
    k: Candidates = None,
    dense: Annotated[
        list[str] | None,
        neural.neural_option("--dense", "Add this dense index's scores.", metavar="INDEX"),
    ] = None,
    encoder: Annotated[
        list[str] | None,
        neural.neural_option(
            "--encoder", "Add this bi- or cross-encoder's scores.", metavar="NAME"
        ),
    ] = None,
    passages: neural.Passages = None,
    query_vectors: neural.QueryVectors = None,
    moved_encoder: neural.MovedEncoder = None,
    device: neural.Device = None,
    trust_remote_code: neural.TrustRemoteCode = False,
    topic_field: reading.TopicField = None,
    topic_numbering: reading.TopicNumbering = None,
    qrels_format: reading.QrelsFormat = None,
    encoding: reading.Encoding = "utf-8",
) -> None:
    """Write features of a run's candidates as a LETOR file, for `train` and `rerank`."""
    import ir_lab as ir
    from ir_lab.lexical.choosing import scorer_from_spec

    require_writable(output)
    scorers = [scorer_from_spec(spec, run_files=True) for spec in models] if models else None
    runs = {name: ir.Run.read(path, encoding=encoding) for name, path in _named(other_runs or [])}
    opened = ir.Index.open(index)
    stage: ir.Stage = ir.Features(opened, scorers=scorers, runs=runs)
    queries = ir.Topics.read(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    labels = ir.Qrels.read(qrels, format=qrels_format, encoding=encoding) if qrels else None
    candidates = ir.Run.read(run, encoding=encoding)
    loading = given(device=device, trust_remote_code=trust_remote_code)
    if not (dense or encoder):
        refuse("there is no --dense or --encoder", **loading)
    stored = given(query_vectors=query_vectors, moved_encoder=moved_encoder)
    if len(dense or ()) != 1:
        refuse("there is not exactly one --dense", **stored)
    if not encoder:
        neural.refuse_passages("there is no --encoder", passages)
    for path in dense or ():
        vector_index, vectors = neural.dense_index(path, queries, **stored, **loading)
        stage >>= ir.NeuralFeature(vector_index, query_vectors=vectors)
    for name in encoder or ():
        from ir_lab.dense.rerank import load_model

        stage >>= ir.NeuralFeature(opened, load_model(name, **loading), passages=passages)
    described = stage.candidates(
        stage.transform(queries, candidates.top(k) if k else candidates)[1]
    )
    ir.write_letor(described, output, labels)
    note(f"Wrote {len(described):,} rows for {len(described.topic_ids):,} topics to {output}.")


def _named(arguments: list[str]) -> list[tuple[str, str]]:
    """A run's name is by default its file's, up to the first dot."""
    paths: dict[str, str] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not path or Path(argument).exists():
            name, path = Path(argument).name.partition(".")[0], argument
        if name in paths:
            raise UserError(f"two runs are named {name}; name them with --run NAME=RUN")
        paths[name] = path
    return list(paths.items())
