"""ir-lab report"""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from ir_lab.cli.evaluate import evaluate, named_runs, with_baseline
from ir_lab.cli.options import Output
from ir_lab.core.errors import UserError, note

# The parameters of `evaluate` that say what to print. A report takes all its other options.
_NOT_TAKEN = ("qrels", "runs", "per_topic", "preset", "format")


def report(
    context: Context,
    qrels: Annotated[
        str,
        Argument(metavar="QRELS", help="A qrels file or irds:NAME; or, alone, a study's folder."),
    ],
    output: Output,
    runs: Annotated[
        list[Path] | None,
        Argument(metavar="RUN...", help="The runs. The first is the default baseline."),
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    clicks: Annotated[
        list[Path] | None, Option(metavar="LOG", help="Plot this click log too; may be repeated.")
    ] = None,
    plots: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save each plot as a file here too.")
    ] = None,
    plot_format: Annotated[
        list[str] | None,
        Option(metavar="FORMAT", help="pdf, svg or png; may be repeated.", show_default="pdf"),
    ] = None,
    **options: Any,
) -> None:
    """Write one HTML file with the table, curves, differences by topic and how runs were made."""
    import ir_lab as ir
    from ir_lab.core.atomic import writable_folder
    from ir_lab.formats.topics import read_topic_ids
    from ir_lab.report import style

    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"a report is an HTML file, so -o must end in .html, and {output} does not")
    if plot_format and not plots:
        raise UserError("--plot-format needs --plots, the folder to save them in")
    if not runs and not Path(qrels).exists() and not qrels.startswith("irds:"):
        raise UserError(f"{qrels} does not exist; give a study's folder, or qrels and then runs")
    if not runs and not Path(qrels).is_dir():
        raise UserError(f"give runs after the qrels, or a study's folder in place of {qrels}")
    formats = [style.plot_format(name) for name in plot_format or ["pdf"]]
    for folder in filter(None, [output.parent, plots]):
        writable_folder(folder)

    encoding, qrels_format = options.pop("encoding"), options.pop("qrels_format")
    reading = {"field": options.pop("topic_field"), "numbering": options.pop("topic_numbering")}
    # Only what was typed, since a study has settings of its own.
    given = {key: value for key, value in options.items() if _was_typed(context, key)}
    if "measure" in given:
        given["measures"] = given.pop("measure")
    if "topics" in given:
        given["topics"] = read_topic_ids(given["topics"], encoding=encoding, **reading)
    if title:
        given["title"] = title
    logs = _briefly_named(named_runs(clicks or []))
    given["clicks"] = {name: ir.ClickLog.read(log, encoding=encoding) for name, log in logs.items()}

    if runs:
        paths = named_runs(runs)
        if "baseline" in given:
            paths, given["baseline"] = with_baseline(runs, given["baseline"])
        brief = _briefly_named(paths)
        if given.get("baseline") in paths:
            given["baseline"] = dict(zip(paths, brief, strict=True))[given["baseline"]]
        judgments = ir.Qrels.read(qrels, format=qrels_format, encoding=encoding)
        page = ir.html_report(judgments, brief, encoding=encoding, **given)
    else:
        page = ir.study_report(qrels, **given)
    page.write(output)
    note(f"Wrote {output}.")
    if plots:
        note(f"Wrote {len(page.save_plots(plots, formats)):,} files of plots to {plots}.")


def _briefly_named(files: dict[str, Path]) -> dict[str, Path]:
    """Of a name that is an absolute path, only as much as tells it from the others."""
    named = {}
    for name, path in files.items():
        others = [other.absolute().parts for key, other in files.items() if key != name]
        tails = (path.parts[-n:] for n in range(1, len(path.parts)))
        distinct = (t for t in tails if all(other[-len(t) :] != t for other in others))
        named[str(Path(*next(distinct, path.parts))) if Path(name).is_absolute() else name] = path
    return named


def _was_typed(context: Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


def _with_options_of_evaluate() -> inspect.Signature:
    """So that the two verbs can never spell an option differently."""
    *own, _ = inspect.signature(report).parameters.values()
    shared = inspect.signature(evaluate).parameters.values()
    return inspect.Signature([*own, *(p for p in shared if p.name not in _NOT_TAKEN)])


report.__signature__ = _with_options_of_evaluate()  # type: ignore[attr-defined]
