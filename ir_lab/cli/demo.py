"""ir-lab demo"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ir_lab.cli.options import Seed
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.run import hint_at_explorer


def demo(
    output: Annotated[
        Path,
        Option("--output", "-o", help="The folder in which to write runs/, qrels/ and demo.html."),
    ] = Path(),
    keep: Annotated[
        Path | None, Option(help="Keep the documents, topics and index in this new folder.")
    ] = None,
    neural: Annotated[
        bool, Option("--neural", help="Add dense, hybrid and Deep PropDCG rows; downloads a model.")
    ] = False,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="The encoder of --neural.", show_default="minilm")
    ] = None,
    seed: Seed = 0,
    format: OutputFormat = "table",
) -> None:
    """Run a whole experiment on the docstrings of NumPy and SciPy, with no download."""
    from ir_lab.experiments.demo import CORE_ROWS, run_demo

    rows: list[Any] = list(CORE_ROWS)
    if neural or encoder:
        from ir_lab.dense.encoder import Encoder
        from ir_lab.experiments.demo_neural import neural_rows

        rows.append(partial(neural_rows, encoder=Encoder(encoder or "minilm")))
    found = run_demo(output, rows=rows, keep=keep, seed=seed)
    print_table(found.table, format)

    from ir_lab.report.sources import write_demo_report  # now, so that the table comes sooner

    write_demo_report(found, output)
    if found.study:
        hint_at_explorer(found.study.folder)
