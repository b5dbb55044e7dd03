"""`ir-lab clicks`: simulate a click log, fit click models to one, estimate runs from one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ir_lab.cli.evaluate import named_runs
from ir_lab.cli.options import Output, QrelsSource, Seed
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.reading import Encoding, QrelsFormat, TopicField, TopicNumbering
from ir_lab.cli.study import study
from ir_lab.core.errors import UserError, note

clicks = Typer(help="Simulate clicks, fit click models, and estimate runs from a click log.")

LogFile = Annotated[Path, Argument(metavar="LOG", help="A click log: Parquet or TSV.")]


@clicks.command(no_args_is_help=True)
def simulate(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="The logging runs.")],
    qrels: QrelsSource,
    output: Output,
    model: Annotated[
        str, Option(metavar="SPEC", help="The user: pbm, trust, cascade or dbn, with parameters.")
    ] = "pbm(eta=1)",
    clicks: Annotated[
        int | None, Option(help="Log pages until there are this many.", show_default="100,000")
    ] = None,
    pages: Annotated[int | None, Option(help="Log this many pages instead.")] = None,
    cutoff: Annotated[int | None, Option(help="Results on a page.", show_default="all")] = None,
    randomise: Annotated[
        str | None, Option(metavar="SPEC", help="swap(depth=10) or shuffle(depth=10).")
    ] = None,
    rel: Annotated[int, Option(help="The lowest grade that is relevant.")] = 1,
    graded: Annotated[bool, Option("--graded", help="Relevance grows with the grade.")] = False,
    seed: Seed = 0,
    qrels_format: QrelsFormat = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Show runs to simulated users, and log their clicks: as TSV if -o ends in .tsv."""
    import ir_lab as ir

    log = ir.simulate_clicks(
        [ir.Run.read(path, encoding=encoding) for path in runs],
        ir.Qrels.read(qrels, format=qrels_format, encoding=encoding),
        model,
        clicks=clicks,
        pages=pages,
        cutoff=cutoff,
        randomise=randomise,
        rel=rel,
        graded=graded,
        seed=seed,
    )
    log.write(output)
    note(f"Wrote {log.summary} to {output}.")


@clicks.command(no_args_is_help=True)
def fit(
    log_file: LogFile,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the model, for --propensity.")
    ] = None,
    models: Annotated[
        list[str] | None,
        Option("--model", help="pbm, cascade or dbn; repeat it to compare.", show_default="pbm"),
    ] = None,
    method: Annotated[
        str, Option(help="How pbm finds position bias: harvest, swap or em.")
    ] = "harvest",
    depth: Annotated[int, Option("--depth", "-k", help="Use this many results of each page.")] = 20,
    test: Annotated[Path | None, Option(metavar="LOG", help="Score on this log.")] = None,
    holdout: Annotated[
        float, Option(min=0, max=0.9, help="Without --test, score on this share of the pages.")
    ] = 0.2,
    seed: Seed = 0,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """Estimate position bias from a log, and score click models on held-out pages."""
    from ir_lab.clicks.fit_report import fit_report
    from ir_lab.clicks.log import ClickLog

    if output and models and len(models) > 1:
        raise UserError("-o saves one model; give --model once")
    log = ClickLog.read(log_file, encoding=encoding)
    held_out = ClickLog.read(test, encoding=encoding) if test else holdout
    report = fit_report(log, models or ["pbm"], held_out, method=method, depth=depth, seed=seed)
    if output:
        report.models[0].save(output)
    print_table(report, format)
    if output:
        note(f"Wrote {report.models[0].name} to {output}; give that file to --propensity.")


@clicks.command(no_args_is_help=True)
def estimate(
    log_file: LogFile,
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="The runs to estimate.")],
    measures: Annotated[
        list[str] | None,
        Option(
            "--measure",
            "-m",
            help="DCG, DCG@k, P@k, RBP(p=0.8) or average-rank; repeat it for several.",
            show_default="DCG@10, P@10, RBP",
        ),
    ] = None,
    propensity: Annotated[
        str,
        Option(metavar="SPEC", help="logged, none, a spec such as pbm(eta=1), or a fitted model."),
    ] = "logged",
    clip: Annotated[float, Option(help="Raise smaller propensities to this.")] = 0.0,
    per: Annotated[str, Option(help="Average over each page, or each relevant-doc.")] = "page",
    alpha: Annotated[float, Option(help="The level of the intervals.")] = 0.05,
    topics: Annotated[str | None, Option(help="Use only the pages of this file's topics.")] = None,
    format: OutputFormat = "table",
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Estimate how good runs are from a click log alone, by inverse propensity scoring."""
    import ir_lab as ir
    from ir_lab.clicks.estimation import MEASURES

    log = ir.ClickLog.read(log_file, encoding=encoding)
    if topics:
        chosen = ir.Topics.read(
            topics, field=topic_field, numbering=topic_numbering, encoding=encoding
        )
        log = log.select(chosen.ids)
    named = {name: ir.Run.read(path, encoding=encoding) for name, path in named_runs(runs).items()}
    estimates = ir.estimate_from_clicks(
        log,
        named,
        measures or MEASURES,
        propensity=propensity,
        clip=clip,
        per=per,
        alpha=alpha,
    )
    print_table(estimates, format)


clicks.command(no_args_is_help=True)(study)
