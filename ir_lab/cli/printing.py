"""How verbs print tables."""

import shutil
import sys
from typing import Annotated, Any, Protocol

from typer import Option

from ir_lab.core.tables import Format, Table, to_json

OutputFormat = Annotated[
    Format, Option("--format", case_sensitive=False, help="How to print the result.")
]


class Printable(Protocol):
    def render(self, format: Format, *, width: int | None) -> str: ...


def print_table(table: Printable, format: Format = "table") -> None:
    """Print a `Table`, or a result that renders like one."""
    print(table.render(format, width=terminal_width()))


def print_facts(facts: dict[str, Any], format: Format) -> None:
    """One row of a table, or in JSON one object."""
    if format == "json":
        print(to_json(facts))
    else:
        print_table(Table(list(facts), [list(facts.values())]), format)


def terminal_width() -> int | None:
    """None in a pipe, where each row stays on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None
