"""`ir-lab clicks study`: how learners fare as clicks, bias, noise and assumptions vary."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ir_lab.cli.features import FeaturesFile
from ir_lab.cli.options import Seed
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.reading import Encoding
from ir_lab.core.errors import UserError, note

_FIFTH = "a random fifth of FEATURES"


def study(
    features: FeaturesFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to write plots and results.")
    ],
    validation: Annotated[
        Path | None, Option(metavar="FEATURES", help="Topics to select on.", show_default=_FIFTH)
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="FEATURES", help="Topics to score on.", show_default=_FIFTH)
    ] = None,
    sweeps: Annotated[
        list[str] | None,
        Option(
            "--sweep",
            metavar="NAME[=VALUES]",
            help="clicks, eta, noise or assumed-eta, as in eta=0,1,2; may be repeated.",
            show_default="all four",
        ),
    ] = None,
    learners: Annotated[
        list[str] | None,
        Option("--learner", metavar="SPEC", help="May be repeated.", show_default="both SVMs"),
    ] = None,
    clicks: Annotated[int, Option(help="Training clicks, unless varied.")] = 100_000,
    eta: Annotated[float, Option(help="Severity of position bias, unless varied.")] = 1.0,
    noise: Annotated[float, Option(help="Users' eps_minus, unless varied.")] = 0.1,
    rel: Annotated[int, Option(help="The lowest grade that is relevant.")] = 1,
    production_topics: Annotated[int, Option(help="Topics that train the logging ranker.")] = 3,
    seeds: Annotated[int, Option(min=1, max=1000, help="Repeats, with seeds from --seed up.")] = 5,
    seed: Seed = 0,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """Simulate clicks on labelled features, train on them, and compare the learners."""
    from ir_lab.experiments.click_study import DEFAULT_LEARNERS, SWEEPS, Setting, click_study
    from ir_lab.formats.letor import read_letor
    from ir_lab.report.click_plots import plot_click_study
    from ir_lab.report.style import save_plot

    chosen: dict[str, list[float]] = {}
    for sweep in sweeps or SWEEPS:
        name, _, values = sweep.lower().replace("_", "-").partition("=")
        try:
            numbers = map(float, values.split(",")) if values else SWEEPS.get(name, ())
            chosen.setdefault(name, []).extend(numbers)
        except ValueError:
            raise UserError(f"cannot read --sweep {sweep}; write it as in eta=0,1,2") from None
    if output.exists() and not output.is_dir():
        raise UserError(f"{output} is a file; give -o a folder")
    results = click_study(
        read_letor(features, encoding=encoding),
        read_letor(validation, encoding=encoding) if validation else None,
        read_letor(test, encoding=encoding) if test else None,
        sweeps=chosen,
        base=Setting(clicks, eta, noise),
        learners=learners or DEFAULT_LEARNERS,
        seeds=range(seed, seed + seeds),
        rel=rel,
        production_topics=production_topics,
    )
    print_table(results.table(), format)
    results.write(output)
    plot = plot_click_study(results)
    for name in ("study.png", "study.pdf"):
        save_plot(plot, output / name)
    note(f"Wrote study.csv, study.png and study.pdf to {output}.")
