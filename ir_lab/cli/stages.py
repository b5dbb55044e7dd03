"""What the verbs that put one stage before a search, or after a run, have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ir_lab.core.errors import note

if TYPE_CHECKING:
    from ir_lab.core.stage import Stage
    from ir_lab.core.topics import Topics
    from ir_lab.index.index import Index

RunFile = Annotated[Path, Argument(metavar="RUN", help="The run to start from.")]
Candidates = Annotated[
    int | None, Option("-k", min=1, help="Candidates of RUN for each topic.", show_default="all")
]


def search_after(
    stage: "Stage", index: "Index", topics: "Topics", output: Path, model: str | None, **work: Any
) -> None:
    """`work` is for `Retrieve`. The run is written in parts, as `search` writes it."""
    from dataclasses import replace

    import ir_lab as ir
    from ir_lab.formats.runs import write_run
    from ir_lab.lexical.choosing import scorer_from_spec

    scorer = None if model is None else scorer_from_spec(model, run_files=True)
    retrieve = ir.Retrieve(index, scorer, **work)
    method = f"{stage!r} >> {retrieve.scorer!r}"
    parts = retrieve.batches(stage.transform(topics, None)[0])
    write_run((replace(part, tag=method.replace(" ", "")) for part in parts), output)
    note(f"Wrote {output}: {len(topics):,} topics, ranked by {method}.")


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
