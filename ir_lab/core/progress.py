"""Progress bars, on standard error, in terminals and notebooks only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ir_lab.core.executor import on_worker


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs. Yields a function that advances it."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    # In a notebook without ipywidgets, rich would warn at every bar and draw none.
    can_draw = find_spec("ipywidgets") if console.is_jupyter else console.is_terminal
    if on_worker.get() or not can_draw:
        yield lambda amount: None
        return
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
