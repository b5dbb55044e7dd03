"""Writing a study's folder: all of it beside the folder first, then moved in, manifest last."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ir_lab.core.checksums import checksum, digest, versions
from ir_lab.core.errors import UserError
from ir_lab.core.provenance import Sidecar
from ir_lab.core.stage import Pipeline
from ir_lab.core.tables import Table, to_json
from ir_lab.experiments.recipes import RecipeWriter
from ir_lab.experiments.runner import Steps, stages_in
from ir_lab.experiments.study_file import check_names
from ir_lab.experiments.study_folder import (
    KIND,
    MANIFEST,
    REPORT,
    SUFFIXES,
    VERSION,
    report_key,
    study_to_replace,
)
from ir_lab.experiments.validation import Fitted

if TYPE_CHECKING:
    from ir_lab.experiments.experiment import Experiment


@contextlib.contextmanager
def writing_study(folder: Path) -> Iterator["StudyWriter"]:
    study_to_replace(folder)
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        yield StudyWriter(folder, Path(scratch, "study"))


class StudyWriter:
    def __init__(self, folder: Path, staging: Path) -> None:
        self._folder, self._staging = folder, staging
        self._entries: dict[str, dict[str, Any]] = {}
        self._reports: dict[str, dict[str, object]] = {}
        self._means: dict[str, Table] = {}
        self._comparisons: dict[str, Table] = {}
        self._choices: list[Table] = []

    def add(
        self,
        name: str,
        result: "Experiment",
        sidecar: Sidecar,
        pipelines: Mapping[str, str],
        *,
        texts: Mapping[int, str] | None = None,
        copy_indexes: bool = False,
        **indexes: str,
    ) -> None:
        """One collection's files. `texts` is as for `RecipeWriter`."""
        check_names([name])
        check_names(result.runs)
        home = f"collections/{name}"
        files = {"topics": "topics.tsv", "qrels": "qrels.txt", "report": "report.json"}
        entry: dict[str, Any] = {key: f"{home}/{file}" for key, file in files.items()}
        result.topics.write(self._staging / entry["topics"])
        result.qrels.write(self._staging / entry["qrels"])
        self._write(entry["report"], result.render("json", per_topic=True))
        self._write(f"{home}/per-topic.csv", result.render("csv", per_topic=True))
        entry["systems"] = {
            system: {"pipeline": pipelines[system], **self._system(name, system, result, sidecar)}
            for system in result.runs
        }
        for system, plan in result.plans.items():
            for number, fold in enumerate(entry["systems"][system]["folds"], 1):
                steps, trained = plan.steps[number - 1], f"{home}/trained/{system}/fold-{number}"
                ranker_file = partial(self._ranker_file, steps, trained)
                fold["steps"] = RecipeWriter(texts or {}, indexes, ranker_file).recipe(steps)
        for key, source in indexes.items() if copy_indexes else ():
            indexes[key] = f"{home}/{key}"
            shutil.copytree(source, self._staging / indexes[key])
        self._entries[name] = entry | indexes
        chosen = {system: tuning.to_dict()["folds"] for system, tuning in result.tuning.items()}
        self._reports[name] = result.to_dict() | {"tuning": chosen}
        self._means[name] = result.table()
        if result.comparisons:
            self._comparisons[name] = result.comparison_table()
        for system, tuning in result.tuning.items():
            self._choices.append(tuning.table(f"{system} on {name}"))

    def protect(self, inputs: Iterable[Path]) -> None:
        """Refuse to replace or remove any of `inputs`."""
        ours = {(self._folder / name).resolve() for name in [*self._old_files(), *self._files()]}
        if clashes := [path for path in inputs if path.resolve() in ours]:
            raise UserError(f"{clashes[0]} is an input of the study; write to another folder")

    def finish(self, facts: Mapping[str, Any], *, experiment: str | None = None) -> None:
        """`experiment` is the text of the experiment file, and `facts` go into the manifest."""
        if experiment is not None:
            self._write("experiment.toml", experiment.removesuffix("\n"))
        self._tables()
        files = {name: checksum(self._staging / name) for name in self._files()}
        manifest = {
            "kind": KIND,
            "version": VERSION,
            "inputs": {},
            "stamps": {},
            "key": None,
            **facts,
        }
        manifest |= {"versions": versions(), "collections": self._entries, "files": files}
        self._write(MANIFEST, to_json(manifest | {"checksum": digest(manifest)}))
        if not (self._folder / MANIFEST).exists():
            with contextlib.suppress(OSError):  # unless the same study has just got there
                self._staging.replace(self._folder)
                return
        old = self._old_files()  # a user may keep files of their own here, or edit ours
        for name in sorted(files.keys() - old.keys()):
            if checksum(self._folder / name) not in (None, files[name]):
                raise UserError(f"{self._folder / name} is not the study's own; move it away")
        outdated = [n for n in old.keys() - files.keys() if checksum(self._folder / n) == old[n]]
        if report_key(self._folder / REPORT) not in ("", digest(files)):
            (self._folder / REPORT).unlink(missing_ok=True)  # it shows the earlier results
        for name in [*files, MANIFEST]:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._staging / name).replace(self._folder / name)
        for name in outdated:
            (self._folder / name).unlink(missing_ok=True)
            for parent in list(Path(name).parents)[:-1]:
                with contextlib.suppress(OSError):
                    (self._folder / parent).rmdir()

    def _system(self, name: str, system: str, result: "Experiment", sidecar: Sidecar) -> dict:
        home, plan = f"collections/{name}", result.plans.get(system)
        run, tuning, folds = f"{home}/runs/{system}.trec", None, []
        result.runs[system].write(self._staging / run)
        for number, (steps, fold) in enumerate(zip(*plan[:2], strict=True) if plan else (), 1):
            files = []
            fitted = [stage for stage in stages_in(steps) if isinstance(stage, Fitted)]
            for place, stage in enumerate(fitted, 1):
                for file in stage.files():
                    files.append(f"{home}/trained/{system}/fold-{number}/{place}-{file.name}")
                    (self._staging / files[-1]).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, self._staging / files[-1])
            folds.append({"stages": repr(Pipeline(steps)), "files": files})
            folds[-1] |= {"topic_ids": fold.test} if fold.train else {}
        if plan and plan.tuning:
            tuning = f"{home}/tuning/{system}.json"
            self._write(tuning, to_json(plan.tuning.to_dict()))
            self._write(f"{home}/tuning/{system}.csv", plan.tuning.surface_table().render("csv"))
        parameters = {"stages_by_fold": [fold["stages"] for fold in folds], **sidecar.parameters}
        own = replace(sidecar, member=f"{name}/{system}", parameters=parameters)
        own.write(self._staging / run, destination=self._folder / run)
        return {"run": run, "tuning": tuning, "folds": folds}

    def _ranker_file(self, steps: Steps, folder: str, stage: Any) -> str | None:
        """A trained stage's ranker is in `folder` already. One that came trained is put there."""
        kind = [own for own in stages_in(steps) if type(own) is type(stage)]
        name = f"{folder}/{kind.index(stage) + 1}-ranker.json"
        if not isinstance(stage, Fitted):
            stage.save(self._staging / (name := name.replace("-ranker.json", "-given.json")))
        return name if (self._staging / name).is_file() else None

    def _tables(self) -> None:
        means = _stacked(self._means)
        counts = [self._reports[name]["topics"] for name, t in self._means.items() for _ in t.rows]
        rows = [[*row, count] for row, count in zip(means.rows, counts, strict=True)]
        for format, suffix in SUFFIXES.items():
            if format == "json":
                text = to_json({"collections": self._reports})
            elif format == "csv":
                text = Table([*means.header, "topics"], rows).render(format)  # type: ignore[arg-type]
            else:
                text = "\n\n".join(table.render(format) for table in [means, *self._choices])
            self._write(f"tables/results.{suffix}", text)
            if self._comparisons:
                self._write(
                    f"tables/comparisons.{suffix}", _stacked(self._comparisons).render(format)
                )

    def _write(self, name: str, text: str) -> None:
        (self._staging / name).parent.mkdir(parents=True, exist_ok=True)
        (self._staging / name).write_text(text + "\n", encoding="utf-8")

    def _files(self) -> list[str]:
        paths = (path for path in self._staging.rglob("*") if path.is_file())
        return sorted(path.relative_to(self._staging).as_posix() for path in paths)

    def _old_files(self) -> dict[str, str]:
        earlier = study_to_replace(self._folder)
        return earlier.manifest["files"] if earlier else {}


def _stacked(tables: Mapping[str, Table]) -> Table:
    """One table for all collections. A note that holds for each of them stands once."""
    first = next(iter(tables.values()))
    shared = [note for note in first.notes if all(note in table.notes for table in tables.values())]
    own = [
        f"{name}: {note}" for name, t in tables.items() for note in t.notes if note not in shared
    ]
    rows = [[name, *row] for name, table in tables.items() for row in table.rows]
    return Table(["collection", *first.header], rows, own + shared)
