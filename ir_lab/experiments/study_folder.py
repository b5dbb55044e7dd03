"""A study's folder of results, and reading it. docs/experiments.md gives the layout."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ir_lab as ir
from ir_lab.core.checksums import checksum, digest
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.provenance import read_record
from ir_lab.core.tables import Format

if TYPE_CHECKING:
    from ir_lab.experiments.tuning import Tuning

KIND = "study"
VERSION = 1
MANIFEST = "study.json"
REPORT = "report.html"  # drawn from the other files, and so not in the manifest
SUFFIXES: dict[Format, str] = {
    "table": "txt",
    "markdown": "md",
    "latex": "tex",
    "csv": "csv",
    "json": "json",
}


@dataclass(frozen=True, repr=False)
class Study:
    """It prints as its tables. `collection` may be left out where there is only one."""

    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: StrPath) -> "Study":
        path = Path(folder, MANIFEST)
        if not path.is_file():
            raise UserError(
                f"{folder} is not a study: it has no {MANIFEST}; `ir-lab run` makes one"
            )
        manifest = read_record(path, KIND, VERSION)
        if manifest.pop("checksum", None) != digest(manifest):
            raise UserError(f"{path} is damaged; remove {folder} and run the study again")
        study = cls(Path(folder).absolute(), manifest)
        for name in manifest["files"]:
            study.path(name)
        return study

    @property
    def collections(self) -> list[str]:
        return list(self.manifest["collections"])

    def systems(self, collection: str | None = None) -> list[str]:
        return list(self._entry(collection)["systems"])

    def means(self, collection: str | None = None) -> dict[str, dict[str, float]]:
        """By system, then by measure."""
        return self.figures(collection)["runs"]

    def figures(self, collection: str | None = None) -> dict[str, Any]:
        """All that `ir-lab evaluate --per-topic --format json` would print."""
        return self._json(self._entry(collection)["report"])

    def topics(self, collection: str | None = None) -> "ir.Topics":
        return ir.Topics.read(self.path(self._entry(collection)["topics"]))

    def qrels(self, collection: str | None = None) -> "ir.Qrels":
        """The judgments that the runs were scored on."""
        return ir.Qrels.read(self.path(self._entry(collection)["qrels"]), format="trec")

    def run(self, system: str, collection: str | None = None) -> "ir.Run":
        return ir.Run.read(self.path(self._system(system, collection)["run"]))

    def tuning(self, system: str, collection: str | None = None) -> "Tuning":
        from ir_lab.experiments.tuning import Tuning

        if not (name := self._system(system, collection)["tuning"]):
            raise UserError(f"{system} has no grid, so it was not tuned")
        return Tuning.from_dict(self._json(name))

    def path(self, name: str) -> Path:
        """A file that the manifest names. None lies outside the folder."""
        if not (self.folder / name).resolve().is_relative_to(self.folder.resolve()):
            raise UserError(f"{self.folder / MANIFEST} names {name!r}, which is outside the study")
        return self.folder / name

    def is_whole(self) -> bool:
        return all(checksum(self.path(name)) == own for name, own in self.manifest["files"].items())

    @property
    def key(self) -> str:
        """Stands for the folder's files. The study's report carries it."""
        return digest(self.manifest["files"])

    def render(self, format: Format = "table") -> str:
        if format not in SUFFIXES:
            raise UserError.unknown("format", format, SUFFIXES)
        return self.path(f"tables/results.{SUFFIXES[format]}").read_text("utf-8").removesuffix("\n")

    def __repr__(self) -> str:
        return self.render()

    def _repr_markdown_(self) -> str:
        return self.render("markdown")

    def _entry(self, collection: str | None) -> dict[str, Any]:
        if collection is None and len(self.collections) == 1:
            [collection] = self.collections
        if collection not in self.collections:
            raise UserError.unknown("collection", collection, self.collections)
        return self.manifest["collections"][collection]

    def _system(self, system: str, collection: str | None) -> dict[str, Any]:
        if system not in self.systems(collection):
            raise UserError.unknown("system", system, self.systems(collection))
        return self._entry(collection)["systems"][system]

    def _json(self, name: str) -> Any:
        return json.loads(self.path(name).read_bytes())


def report_key(path: Path) -> str:
    """What a report that a command wrote unasked was drawn from. Empty for any other file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        found = re.search(rb'<meta name="ir-lab-report" content="(\w*)">', file.read(1024))
    return found[1].decode() if found else ""


def study_to_replace(folder: Path) -> Study | None:
    """What `folder` holds, which must be a study or nothing."""
    if (folder / MANIFEST).is_file():
        return Study.open(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists and is not a study, so it stays; choose another name")
    return None
