"""Where an unfinished model keeps its checkpoints: a hidden folder beside the output."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ir_lab.core.artifact import drafting, refuse_newer
from ir_lab.core.atomic import atomic_file, flush_to_disk
from ir_lab.core.errors import StrPath, UserError

RECORD = "training.json"
_VERSION = 1
_LATEST = "latest.json"


def require_unused(output: StrPath) -> None:
    path = Path(output)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(
            f"{output} exists already, and training never replaces anything; "
            "choose another name, or remove it"
        )


@dataclass(frozen=True)
class Workspace:
    """`job` is all that decides the model. Only the same job may use the checkpoints."""

    staging: Path
    output: Path
    job: dict[str, Any]

    def checkpoint(self) -> Path | None:
        """The last complete checkpoint, if there is one."""
        if not (self.staging / _LATEST).exists():
            return None
        latest = json.loads((self.staging / _LATEST).read_bytes())
        refuse_newer(self.staging, "checkpoint", found=latest["version"], version=_VERSION)
        if changed := [key for key in self.job if self.job[key] != latest["job"].get(key)]:
            raise UserError(
                f"{self.staging} holds an unfinished training that differs in its "
                f"{' and '.join(changed)}; repeat that command to resume it, choose another "
                "output, or remove the folder"
            )
        return self.staging / latest["checkpoint"]

    def keep_only(self, checkpoint: Path) -> None:
        """Declare `checkpoint` complete, and drop the ones before it."""
        _flush(checkpoint)
        latest = {"version": _VERSION, "job": self.job, "checkpoint": checkpoint.name}
        with atomic_file(self.staging / _LATEST) as temporary:
            temporary.write_text(json.dumps(latest, indent=1), encoding="utf-8")
        for folder in set(self.staging.glob("checkpoint-*")) - {checkpoint}:
            shutil.rmtree(folder)

    def publish(self, model: Path, **facts: Any) -> None:
        """Make the folder `model` the output, with a record of how it was trained."""
        record = {"version": _VERSION, **self.job, **facts}
        (model / RECORD).write_text(json.dumps(record, indent=1), encoding="utf-8")
        _flush(model)
        model.replace(self.output)


@contextmanager
def workspace(output: StrPath, job: dict[str, Any]) -> Iterator[Workspace]:
    """Become the one writer of `output`. Checkpoints stay unless the block ends well."""
    require_unused(output)
    with drafting(output, overwrite=False, resumable=True) as draft:
        try:
            yield Workspace(draft.staging, draft.folder, job)
        finally:
            if not any(draft.staging.iterdir()):
                draft.staging.rmdir()


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            flush_to_disk(path)
