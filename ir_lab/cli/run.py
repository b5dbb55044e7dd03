"""ir-lab run"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ir_lab.cli.cache import CacheFolder
from ir_lab.cli.options import Cluster
from ir_lab.cli.printing import OutputFormat
from ir_lab.core.errors import UserError

RunCode = Annotated[
    bool, Option("--run-code", help="Run the Python that it names, such as a scorer of your own.")
]


def run(
    file: Annotated[Path, Argument(metavar="EXPERIMENT.toml", help="The data and the systems.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The folder for the results.", show_default="studies/NAME"),
    ] = None,
    check: Annotated[bool, Option("--check", help="Only look for mistakes in the file.")] = False,
    cache: CacheFolder = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Compute everything afresh.")] = False,
    run_code: RunCode = False,
    cluster: Cluster = None,
    format: OutputFormat = "table",
) -> None:
    """Run the study that a file describes, and write its runs, tables and manifest."""
    from ir_lab.experiments.study import check_study, run_study

    if cache and no_cache:
        raise UserError("give --cache or --no-cache, not both")
    if check:
        print(check_study(file, run_code=run_code))
    else:
        print(
            run_study(file, output, cache=cache or not no_cache, run_code=run_code).render(format)
        )
