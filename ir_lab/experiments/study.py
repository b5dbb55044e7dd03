"""`run_study`: from an experiment file to a folder of results.

The rest of the library is imported only once there is work to do, so that an unchanged study is
quick.
"""

import os
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ir_lab.core.checksums import checksum, digest, versions
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.provenance import Sidecar
from ir_lab.experiments.cache import Cache
from ir_lab.experiments.inputs import Inputs
from ir_lab.experiments.study_file import StudyFile, blaming, located
from ir_lab.experiments.study_folder import Study, study_to_replace

if TYPE_CHECKING:
    from ir_lab.experiments.collection import Collection
    from ir_lab.experiments.experiment import Experiment


def run_study(
    file: StrPath,
    output: StrPath | None = None,
    *,
    cache: StrPath | bool = True,
    run_code: bool = False,
) -> Study:
    """Run what `file` describes, and write the results to `output`, by default studies/NAME.

    `cache` is as for `experiment`. `run_code` allows steps such as `mine.py:MyScorer`.
    """
    study = StudyFile.read(file)
    folder = Path(output or Path("studies", study.path.stem))
    earlier = study_to_replace(folder)
    if earlier and not output:
        _refuse_a_namesakes(earlier, study.path)
    stamps = earlier.manifest["stamps"] if earlier and cache else {}
    if cache and earlier and _is_current(earlier, study, stamps):
        note(f"{folder} is up to date.")
        return earlier
    from ir_lab.experiments.study_writer import writing_study

    with TemporaryDirectory(prefix="ir-lab-") as scratch:
        store = Cache.at(None if cache is True else cache or scratch)
        if not store.is_writable():
            store, cache = Cache.at(scratch), False
        waiting = _collections(study, list(study.collections), store, run_code, stamps)
        inputs = Inputs(study.path)
        with writing_study(folder) as writer:
            while waiting:  # each one's indexes and models are let go before the next
                collection = waiting.pop(0)
                result = _experiment(collection, list(study.settings.systems), store)
                used = collection.index_paths().items()
                indexes: dict[str, Any] = {k: p for k, p in used if not p.startswith(scratch)}
                described = _sidecar(collection), _pipelines(study)
                texts = collection.step_texts()
                writer.add(collection.name, result, *described, texts=texts, **indexes)
                inputs.update(collection.inputs)
            writer.protect([study.path, *(Path(located(n, study.path)) for n in inputs.checksums)])
            facts = {
                "file": os.path.relpath(study.path.resolve(), folder.resolve()),
                "inputs": inputs.checksums,
                "stamps": inputs.stamps,
                "key": _key(study, inputs),
            }
            writer.finish(facts, experiment=study.text)
    note(f"Wrote {folder}.")
    return Study.open(folder)


def check_study(file: StrPath, *, run_code: bool = False) -> str:
    """Raise the file's first mistake, or say what it holds."""
    study = StudyFile.read(file)
    _collections(study, list(study.collections), Cache.at(), run_code, {})
    systems, collections = ", ".join(study.settings.systems), ", ".join(study.collections)
    return f"{file} is valid: {systems} on {collections}."


def remake_run(file: StrPath, member: str, output: Path, *, run_code: bool) -> None:
    """Write the run `member`, COLLECTION/SYSTEM, with no help from the cache."""
    study = StudyFile.read(file)
    name, _, system = member.partition("/")
    if name not in study.collections or system not in study.settings.systems:
        raise UserError(f"{file} no longer has the system {system!r} on {name!r}")
    study = replace(study, settings=replace(study.settings, baseline=None))
    with TemporaryDirectory(prefix="ir-lab-") as scratch:
        store = Cache.at(scratch)
        [collection] = _collections(study, [name], store, run_code, {})
        # What any system is shown with judged=true is left out of every run.
        has_feedback = "judged" in repr(study.pipelines)  # in a step, or in a grid's value
        names = list(study.settings.systems) if has_feedback else [system]
        _experiment(collection, names, store).runs[system].write(output)


def _refuse_a_namesakes(earlier: Study, file: Path) -> None:
    """Experiment files of one name, in different folders, have the same default output."""
    other = (earlier.folder / earlier.manifest.get("file", "")).resolve()
    if other.is_file() and not other.samefile(file):
        raise UserError(f"{earlier.folder} holds the results of {other}; give another --output")


def _is_current(earlier: Study, study: StudyFile, stamps: dict[str, Any]) -> bool:
    """Whether the results are whole, and nothing that they depend on has changed."""
    inputs = Inputs(study.path, stamps)
    try:
        for name in earlier.manifest["inputs"]:
            inputs.add(name)
    except UserError:  # it may be needed no longer
        return False
    entries = earlier.manifest["collections"].values()
    indexes = [entry[key] for entry in entries for key in ("index", "dense_index") if key in entry]
    is_whole = all(Path(index).is_dir() for index in indexes) and earlier.is_whole()
    return is_whole and earlier.manifest["key"] == _key(study, inputs)


def _key(study: StudyFile, inputs: Inputs) -> str | None:
    if not inputs.whole:
        return None
    # The folder holds paths: its sidecars that of the file, its manifest those of the indexes.
    file = study.path.resolve()
    places = [str(file), *(located(name, file) for name in inputs.checksums)]
    return digest(study.text, inputs.checksums, places, versions())


def _collections(
    study: StudyFile, names: list[str], cache: Cache, run_code: bool, stamps: dict[str, Any]
) -> list["Collection"]:
    from ir_lab.experiments.rehearsal import Rehearsal

    return [
        Rehearsal(study, name, Inputs(study.path, stamps), cache, run_code=run_code).checked()
        for name in names
    ]


def _experiment(collection: "Collection", names: list[str], cache: Cache) -> "Experiment":
    from ir_lab.experiments.experiment import experiment

    study = collection.study
    options = _options(study)
    del options["k"]
    if options["measures"] is None:
        del options["measures"]
    systems = {name: collection.system(name) for name in names}
    topics, qrels, train = collection.data
    with blaming(study.path, f"collections.{collection.name}"):
        return experiment(systems, topics, qrels, train=train, cache=cache.folder, **options)


def _options(study: StudyFile) -> dict[str, Any]:
    return {key: v for key, v in vars(study.settings).items() if not isinstance(v, dict)}


def _pipelines(study: StudyFile) -> dict[str, str]:
    return {name: study.pipelines[name].pipeline for name in study.settings.systems}


def _sidecar(collection: "Collection") -> Sidecar:
    study = collection.study
    given = {key: value for key, value in asdict(collection.entry).items() if value}
    inputs = {str(study.path): checksum(study.path), **collection.inputs.checksums}
    return Sidecar(["run", str(study.path)], _options(study) | {"collection": given}, inputs)
