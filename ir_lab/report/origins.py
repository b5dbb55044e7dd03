"""How a run was made, as a report tells it."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ir_lab.core.errors import UserError
from ir_lab.core.provenance import Sidecar, sidecar_path


@dataclass(frozen=True)
class Origin:
    """`recipe` is a pipeline or a command, or else there is an `excuse`. `facts` are by heading."""

    recipe: str = ""
    facts: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    excuse: str = "Nothing records how this run was made."

    @classmethod
    def of_file(cls, run: Path, pipeline: str = "") -> "Origin":
        """From the run's sidecar. Its folder is left out, since a report is for other people."""
        try:
            sidecar = Sidecar.read(run)
        except (UserError, OSError):
            if sidecar_path(run).is_file():
                return cls(pipeline, excuse="Its sidecar is damaged, or describes another run.")
            return cls(pipeline)
        command = shlex.join(["ir-lab", *sidecar.command]) if sidecar.command else ""
        given = {"command": command if pipeline else None, **sidecar.parameters}
        stages = given.pop("stages_by_fold", None) or []
        if len(set(map(str, stages))) == 1:
            given = {"stages": stages[0], **given}
        else:
            given = {f"stages, fold {n}": own for n, own in enumerate(stages, 1)} | given
        settings = {key: _text(value) for key, value in given.items() if value not in (None, "")}
        inputs = {name: found or "a pipe" for name, found in sidecar.inputs.items()}
        facts = {"Settings": settings, "Inputs' checksums": inputs, "Versions": sidecar.versions}
        return cls(pipeline or command or "Python", facts)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
