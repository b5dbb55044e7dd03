"""Sidecars: how a run was made. `runs/bm25.trec` has `runs/.bm25.trec.json`.

The dot keeps it out of `runs/*`. It holds the run's checksum, so it never describes another run.
"""

import json
import os
import typing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ir_lab.core.artifact import refuse_newer
from ir_lab.core.atomic import atomic_file
from ir_lab.core.checksums import checksum, versions
from ir_lab.core.errors import StrPath, UserError

KIND = "run sidecar"
VERSION = 1


@dataclass(frozen=True)
class Sidecar:
    """`command` has the arguments of `ir-lab`, and is empty for a run made from Python.

    It was given in `folder`, which is stored relative to the run so that a project can move.
    `inputs` has checksums by name, with None for a pipe. `member` says which run this is, where
    the command writes several.
    """

    command: list[str]
    parameters: dict[str, Any]
    inputs: dict[str, str | None]
    member: str = ""
    folder: str = field(default_factory=os.getcwd)
    versions: dict[str, str] = field(default_factory=versions)

    def write(self, run: Path, *, destination: Path | None = None) -> None:
        """Describe `run`, which may yet be moved to `destination`."""
        stored = {"kind": KIND, "version": VERSION, "checksum": checksum(run), **asdict(self)}
        stored["folder"] = os.path.relpath(self.folder, (destination or run).resolve().parent)
        with atomic_file(sidecar_path(run)) as temporary:
            temporary.write_text(json.dumps(stored, indent=1, default=str) + "\n")

    @classmethod
    def read(cls, run: StrPath) -> "Sidecar":
        path = sidecar_path(Path(run).resolve(strict=True))
        if not path.is_file():
            raise UserError(
                f"{run} has no sidecar, {path.name}, beside it: no ir-lab command wrote it, or it "
                "was moved without that file"
            )
        stored = read_record(path, KIND, VERSION)
        hints = typing.get_type_hints(cls)
        values: dict[str, Any] = {name: stored.get(name) for name in hints}
        if not (
            all(isinstance(values[n], typing.get_origin(hint) or hint) for n, hint in hints.items())
            and all(
                isinstance(word, str) and "\0" not in word
                for word in (*values["command"], values["folder"])
            )
        ):
            raise UserError(f"{path} is damaged; restore it from a copy")
        if stored.get("checksum") != checksum(run):
            raise UserError(
                f"{run} was changed or replaced after {path.name} was written, so that no longer "
                "describes it"
            )
        return cls(**values | {"folder": os.path.normpath(path.parent / values["folder"])})


def sidecar_path(run: Path) -> Path:
    run = run.resolve()
    return run.with_name(f".{run.name}.json")


def read_record(path: Path, kind: str, version: int) -> dict[str, Any]:
    """A JSON file that must be a `kind`, in format `version` or an older one."""
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        stored = None
    match stored:
        case {"kind": named, "version": int(found)} if named == kind:
            refuse_newer(path, kind, found=found, version=version)
            return stored
    raise UserError(f"{path} is damaged, or is not a {kind}")
