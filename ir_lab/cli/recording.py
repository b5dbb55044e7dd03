"""What surrounds every verb: its inputs are kept safe, and its runs get sidecars."""

import copy
import functools
import inspect
import os
import re
import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from typer import Typer
from typer.models import ArgumentInfo

from ir_lab.core.errors import UserError, note

# The verbs that write runs, and where those lie under --output. No other verb is ever replayed.
RUN_VERBS = {
    "search": "",
    "fuse": "",
    "rerank": "",
    "demo": "runs/demo*.trec",
    "classify filter": "",
    "classify prior": "",
    "classify rerank": "",
    "tag search": "",
    "vectors search": "",
    "vectors rerank": "",
}
# Parameters other than `output` that name something to write.
FURTHER_OUTPUTS = {
    "search": ("residual_qrels",),
    "demo": ("keep",),
    "report": ("plots",),
    "bitext filter": ("dropped",),
    "classify split": ("train", "test"),
    "classify rerank": ("residual_qrels",),
}
# Options for which even a bare word, with no dot or slash, may name an input.
INPUT_OPTIONS = (
    "qrels",
    "feedback_qrels",
    "topics",
    "stopwords",
    "encoder",
    "moved_encoder",
    "query_vectors",
)

Verb = Callable[..., None]
_CODE = re.compile(r"(.+\.py):.+", re.DOTALL)


@dataclass(frozen=True)
class Replay:
    """A command from a sidecar. It writes under `scratch` alone, and runs no code unless let."""

    scratch: Path
    run_code: bool

    def confined(self, name: str, verb: Verb, given: dict[str, Any]) -> dict[str, Any]:
        if name not in RUN_VERBS:
            raise UserError(f"the sidecar names `ir-lab {name}`, which writes no run")
        for key, value in given.items():
            is_code = key == "trust_remote_code" or any(map(_CODE.fullmatch, _words(value)))
            if value and is_code and not self.run_code:
                what = "code that comes with a model" if value is True else value
                raise UserError(f"this run was made by {what}; if you trust it, give --run-code")
            known = key in (*_outputs(name), *INPUT_OPTIONS, *_positional(verb))
            if isinstance(value, Path) and not known:
                raise UserError(f"cannot tell whether the sidecar's {key} is read or written")
        # A sidecar never decides whom we connect to, and the run is the same on one machine.
        given = {key: value for key, value in given.items() if key != "cluster"}
        return given | {key: self.scratch / key for key in _outputs(name) if given.get(key)}


def recorded(name: str, verb: Verb, command: Sequence[str], replay: Replay | None) -> Verb:
    """`verb`, as `ir-lab` runs it when given `command`."""

    def perform(given: dict[str, Any]) -> None:
        from ir_lab.core.cluster import on_cluster

        with on_cluster(given.get("cluster")):
            verb(**given)

    @functools.wraps(verb)
    def surrounded(**given: Any) -> None:
        if replay:
            return verb(**replay.confined(name, verb, given))
        read = {key: value for key, value in given.items() if key not in _outputs(name)}
        read.pop("cluster", None)
        inputs = list(dict.fromkeys(_inputs(verb, read)))
        outputs = [Path(output) for output in map(given.get, _outputs(name)) if output]
        for output in outputs:
            _refuse_inputs(output, inputs)
        _refuse_repeats(outputs)
        if name not in RUN_VERBS:
            return perform(given)
        from ir_lab.core.checksums import checksum
        from ir_lab.core.provenance import Sidecar

        output, pattern = Path(given["output"]).resolve(), RUN_VERBS[name]
        parameters = {key: v for key, v in given.items() if key != "context"}
        checksums = {source: checksum(source) for source in inputs}
        earlier = set(output.glob(pattern)) if pattern else set()
        perform(given)
        runs = set(output.glob(pattern)) - earlier if pattern else {output}
        for run in filter(Path.is_file, runs):  # a pipe or a device gets none
            # The demo's prefix depends on what the folder held before.
            member = pattern and pattern.replace("*.trec", "." + run.name.partition(".")[2])
            try:
                Sidecar(list(command), parameters, checksums, member).write(run)
            except OSError as error:
                note(f"{run} has no sidecar: {error.strerror}.")

    return surrounded


def recorded_group(name: str, group: Typer, command: Sequence[str], replay: Replay | None) -> Typer:
    group = copy.copy(group)
    group.registered_commands = list(map(copy.copy, group.registered_commands))
    for entry in group.registered_commands:
        assert entry.callback
        full_name = f"{name} {entry.name or entry.callback.__name__}"
        entry.callback = recorded(full_name, entry.callback, command, replay)
    return group


def _outputs(name: str) -> tuple[str, ...]:
    return ("output", *FURTHER_OUTPUTS.get(name, ()))


def _inputs(verb: Verb, given: dict[str, Any]) -> Iterator[str]:
    """Whatever the parameters name that exists."""
    named = (*_positional(verb), *INPUT_OPTIONS)
    for key, value in given.items():
        for word in _words(value):
            if key in named or not isinstance(value, str) or re.search(r"[./]", word):
                code = _CODE.fullmatch(word)
                choices = (code[1] if code else word, word.partition("=")[2])  # as in NAME=RUN
                if source := next((c for c in choices if c and _exists(c)), None):
                    yield from _parts_read(key, source)


def _parts_read(key: str, source: str) -> list[str]:
    """A folder of topics or qrels may hold a large corpus too, which is not read."""
    if not (key.endswith(("topics", "qrels")) and Path(source).is_dir()):
        return [source]
    from ir_lab.formats.archive import QRELS, TOPICS, member_names

    part = TOPICS if key.endswith("topics") else QRELS
    return [str(Path(source, name)) for name in member_names(source) if part.search(name)]


def _exists(source: str) -> bool:
    """A file in an archive exists if the archive does."""
    if source.startswith("irds:") or os.path.exists(source):  # noqa: PTH110 (it never raises)
        return True
    return any(map(os.path.isfile, Path(source).parents))


def _refuse_inputs(output: Path, inputs: list[str]) -> None:
    if not (output.is_file() or output.is_dir()):
        return
    from ir_lab.core.provenance import sidecar_path

    for source in map(Path, inputs):
        holder = next(place for place in (source, *source.absolute().parents) if place.exists())
        if (holder == source or holder.is_file()) and output.samefile(holder):
            raise UserError(f"{output} is one of this command's inputs; write to another name")
        inside = output.is_file() and output.resolve().is_relative_to(source.resolve())
        if inside and not sidecar_path(output).exists():
            raise UserError(f"{output} is part of the input {source}; write to another name")


def _refuse_repeats(outputs: list[Path]) -> None:
    for first, second in combinations(outputs, 2):
        if first.resolve() == second.resolve():
            raise UserError(f"{second} is named for both outputs; give another name to write to")


def _words(value: object) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(item) for item in values if isinstance(item, str | Path)]


def _positional(verb: Verb) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(verb).parameters.items()
        if any(isinstance(info, ArgumentInfo) for info in typing.get_args(parameter.annotation))
    ]
