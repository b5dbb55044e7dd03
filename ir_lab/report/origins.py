"""How a run was made, as a report tells it."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ir_lab.core.errors import UserError
from ir_lab.core.provenance import Sidecar, sidecar_path

# An absolute path up to its last slash. It may hold spaces if it stands alone or in quotes.
_FOLDERS = re.compile(
    r"""
    (?: (?:^|(?<=^-\w)) /.*/
      | (?<=") /[^"\n]*/
      | (?<=') /[^'\n]*/
      | (?<=[\s=(\[,]) /[^\s"'(),]+/
    ) (?=[^\s"'),])
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Origin:
    """`recipe` is a pipeline or a command, or else there is an `excuse`. `facts` are by heading."""

    recipe: str = ""
    facts: Mapping[str, Sequence[tuple[str, object]]] = field(default_factory=dict)
    excuse: str = "Nothing records how this run was made."

    @classmethod
    def of_file(cls, run: Path, pipeline: str = "") -> "Origin":
        """From the run's sidecar. Folders are left out, since a report is for other people."""
        pipeline = without_folders(pipeline)
        try:
            sidecar = Sidecar.read(run)
        except (UserError, OSError):
            if sidecar_path(run).is_file():
                return cls(pipeline, excuse="Its sidecar is damaged, or describes another run.")
            return cls(pipeline)
        words = [without_folders(word) for word in sidecar.command]
        command = " ".join(["ir-lab", *map(_quoted, words)]) if words else ""
        given = {"command": command if pipeline else None, **sidecar.parameters}
        stages = given.pop("stages_by_fold", None) or []
        if len(set(map(str, stages))) == 1:
            given = {"stages": stages[0], **given}
        else:
            given = {f"stages, fold {n}": own for n, own in enumerate(stages, 1)} | given
        facts = {
            "Settings": [(key, _text(v)) for key, v in given.items() if v not in (None, "")],
            "Inputs' checksums": [(_text(n), own or "a pipe") for n, own in sidecar.inputs.items()],
            "Versions": list(sidecar.versions.items()),
        }
        return cls(pipeline or command or "Python", facts)


def without_folders(text: str) -> str:
    """Absolute paths name their owner and their owner's projects, so only the last part stays.

    >>> without_folders("/home/ann/my runs/a.trec"), without_folders("runs/a.trec")
    ('…/a.trec', 'runs/a.trec')
    >>> without_folders("run(file=/home/ann/a.trec) >> rerank(model='/home/ann/my models/b/')")
    "run(file=…/a.trec) >> rerank(model='…/b/')"
    """
    return _FOLDERS.sub("…/", text)


def _quoted(word: str) -> str:
    plain = word.replace("…", "")
    return word if shlex.quote(plain) == plain else shlex.quote(word)


def _text(value: object) -> str:
    return without_folders(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )
