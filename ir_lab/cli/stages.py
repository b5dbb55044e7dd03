"""What the verbs that search, or put one stage after a run, have in common."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ir_lab.core.errors import note

if TYPE_CHECKING:
    from ir_lab.core.run import Run
    from ir_lab.core.stage import Stage
    from ir_lab.core.topics import Topics
    from ir_lab.index.index import Index
    from ir_lab.lexical.retrieve import Retrieve

RunFile = Annotated[Path, Argument(metavar="RUN", help="The run to start from.")]
Candidates = Annotated[
    int | None,
    Option("-k", "--depth", min=1, help="Candidates of RUN for each topic.", show_default="all"),
]


def retriever(index: "Index", model: str | None, **work: Any) -> "Retrieve":
    """`model` was typed, and so may name a file of the user's. `work` is for `Retrieve`."""
    from ir_lab.lexical.choosing import scorer_from_spec
    from ir_lab.lexical.retrieve import Retrieve

    scorer = None if model is None else scorer_from_spec(model, run_files=True)
    return Retrieve(index, scorer, **work)


def tagged_batches(retrieve: "Retrieve", topics: "Topics", method: str) -> Iterable["Run"]:
    return (replace(part, tag=method.replace(" ", "")) for part in retrieve.batches(topics))


def write_ranking(method: str, parts: Iterable["Run"], topics: "Topics", output: Path) -> None:
    from ir_lab.formats.runs import write_run

    write_run(parts, output)
    note(f"Wrote {output}: {len(topics):,} topics, ranked by {method}.")


def search_after(
    stage: "Stage", index: "Index", topics: "Topics", output: Path, model: str | None, **work: Any
) -> None:
    retrieve = retriever(index, model, **work)
    method, (topics, _) = f"{stage!r} >> {retrieve.scorer!r}", stage.transform(topics, None)
    write_ranking(method, tagged_batches(retrieve, topics, method), topics, output)


def transform_run(
    stage: "Stage",
    path: Path,
    output: Path,
    *,
    k: int | None,
    encoding: str,
    topics: "Topics | None" = None,
) -> "Topics":
    """Without `topics`, the stage gets the run's, with no text. Returns them as it left them."""
    import ir_lab as ir

    run = ir.Run.read(path, encoding=encoding)
    if topics is None:
        topics = ir.Topics.from_dict(dict.fromkeys(run.topic_ids, ""))
    topics, result = stage.transform(topics, run.top(k) if k else run)
    assert result is not None
    result.write(output)
    note(f"Wrote {output}: {len(result):,} of {len(run):,} rows, by {stage!r}.")
    return topics
