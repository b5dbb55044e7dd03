"""ir-lab run"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ir_lab.cli.cache import CacheFolder
from ir_lab.cli.options import Cluster
from ir_lab.cli.printing import OutputFormat
from ir_lab.core.errors import UserError, note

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
    no_report: Annotated[bool, Option("--no-report", help="Do not write report.html.")] = False,
    format: OutputFormat = "table",
) -> None:
    """Run the study that a file describes, and write its runs, tables and report."""
    from ir_lab.experiments.study import check_study, run_study
    from ir_lab.experiments.study_folder import REPORT, report_key

    if cache and no_cache:
        raise UserError("give --cache or --no-cache, not both")
    if check:
        print(check_study(file, run_code=run_code))
        return
    study = run_study(file, output, cache=cache or not no_cache, run_code=run_code)
    print(study.render(format), flush=True)
    if not no_report and report_key(study.folder / REPORT) != study.key:
        from ir_lab.report.sources import write_study_report  # slow to import

        write_study_report(study)
    hint_at_explorer(study.folder)


def hint_at_explorer(folder: Path) -> None:
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    note(f"To see where and why a system wins: ir-lab serve {shlex.quote(str(shown))}")
