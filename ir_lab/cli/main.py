"""The `ir-lab` command. Verbs import the library when they run, so that `--help` is quick."""

import atexit
import gc
import keyword
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from ir_lab.cli.recording import Replay, recorded, recorded_group
from ir_lab.core.errors import UserError

# By their heading in --help. Each names a module here, which has a function or a group of verbs
# (a Typer) of the same name.
VERBS = {
    "Start here": ["demo", "index", "search", "evaluate"],
    "Studies": ["run", "report", "serve", "reproduce", "cache"],
    "Indexes and runs": ["info", "explain", "check", "fuse", "import", "export"],
    "Learning to rank": ["features", "clicks", "train", "rerank"],
    "Dense retrieval": ["encode", "encoder", "bitext"],
    "Language": ["lm", "suggest", "vectors", "classify", "tag"],
}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream while it is drawn.
        print(record.getMessage(), file=sys.stderr)


def application(command: Sequence[str] = (), replay: Replay | None = None) -> typer.Typer:
    """`command` has the arguments, for sidecars to record."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help="Index a collection, rank it, simulate clicks and score the runs.")(
        lambda: None
    )
    for panel, name in ((panel, name) for panel, names in VERBS.items() for name in names):
        spelled = f"{name}_" if keyword.iskeyword(name) else name
        verb = getattr(import_module(f"ir_lab.cli.{spelled}"), spelled)
        if isinstance(verb, typer.Typer):
            group = recorded_group(name, verb, command, replay)
            app.add_typer(group, name=name, no_args_is_help=True, rich_help_panel=panel)
        else:
            app.command(name, no_args_is_help=name not in ("demo", "cache"), rich_help_panel=panel)(
                recorded(name, verb, command, replay)
            )
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        # Looking for garbage among numba's many objects, as they load and at exit, takes 0.5 s.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    logger = logging.getLogger("ir_lab")
    notes = _Notes()
    logger.addHandler(notes)
    try:
        application(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="ir-lab")
    except (UserError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if named else error  # type: ignore[union-attr]
        print(f"error: {cause}", file=sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(notes)
