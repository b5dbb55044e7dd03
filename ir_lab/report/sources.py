"""Reports on runs, on a study's folder and on the demo."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ir_lab as ir
from ir_lab.core.atomic import atomic_file
from ir_lab.core.checksums import checksum, digest, versions
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.progress import progress
from ir_lab.core.provenance import Sidecar
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.evaluation.report import Report
from ir_lab.evaluation.scoring import LazyRuns
from ir_lab.evaluation.spelling import DEFAULT_MEASURES, parse_measures
from ir_lab.experiments.study_folder import REPORT, Study, report_key
from ir_lab.report.findings import Findings
from ir_lab.report.html_report import HtmlReport
from ir_lab.report.origins import Origin, without_folders

if TYPE_CHECKING:
    from ir_lab.experiments.demo import Demo

Logs = Mapping[str, "ir.ClickLog"]
_SETTINGS = ("rel", "ids", "test", "correction", "alpha", "seed")  # of a study, for `evaluate`


def html_report(
    qrels: Qrels,
    runs: Run | Mapping[str, Run | StrPath],
    measures: str | Iterable[str] = DEFAULT_MEASURES,
    *,
    clicks: "ir.ClickLog | Logs | None" = None,
    title: str = "Comparison of runs",
    encoding: str = "utf-8",
    **options: Any,
) -> HtmlReport:
    """A report on runs, or on run files, whose sidecars then say how they were made.

    `options` are those of `evaluate`. The baseline is the first run unless one is named.
    """
    given = {runs.tag: runs} if isinstance(runs, Run) else runs
    if not isinstance(given, Mapping):
        raise UserError("html_report takes Qrels, then a Run or a dict of names to runs or files")
    origins = dict.fromkeys(given, Origin())

    def read(name: str) -> Run:
        if isinstance(run := given[name], Run):
            return run
        origins[name] = Origin.of_file(Path(run))
        return Run.read(run, encoding=encoding)

    findings = _scored(qrels, list(given), read, measures=measures, **options)
    return HtmlReport(title, [replace(findings, origins=origins, clicks=_named(clicks))])


def study_report(
    study: Study | StrPath,
    *,
    clicks: "ir.ClickLog | Logs | None" = None,
    title: str = "",
    **options: Any,
) -> HtmlReport:
    """A report on each collection of a study. `options`, as for `html_report`, replace its own."""
    study = study if isinstance(study, Study) else Study.open(study)
    collections = [_collection(study, name, _named(clicks), options) for name in study.collections]
    file = study.path("experiment.toml")
    is_intact = file.is_file() and checksum(file) == study.manifest["files"].get(file.name)
    experiment = without_folders(file.read_text("utf-8")) if is_intact else ""
    name = Path(study.manifest.get("file") or study.folder.resolve()).name.removesuffix(".toml")
    return HtmlReport(title or name, collections, experiment)


def write_study_report(study: Study) -> None:
    """The report in the study's own folder."""
    _write_unasked(study.folder / REPORT, study.key, partial(study_report, study))


def write_demo_report(demo: "Demo", folder: Path) -> None:
    def make() -> HtmlReport:
        result = demo.result
        findings = replace(
            Findings.of(result.qrels, result.runs, ["nDCG@10", *result.measures]),
            remarks=[" ".join(demo.remarks)],
            origins={name: Origin(pipeline) for name, pipeline in demo.pipelines.items()},
            topic_texts=result.topics.to_dict(),
            clicks=demo.clicks,
        )
        return HtmlReport("Searching the docstrings of NumPy and SciPy", [findings])

    key = digest(demo.result.means, demo.pipelines, versions())
    _write_unasked(path := folder / f"{demo.prefix}.html", key, make)
    if demo.study and report_key(path) == key:  # for the explorer, which stays inside the study
        copy = demo.study.folder / REPORT
        if report_key(copy) or not copy.exists():
            with atomic_file(copy) as temporary:
                temporary.write_bytes(path.read_bytes())


def _write_unasked(path: Path, key: str, make: Callable[[], HtmlReport]) -> None:
    """Unless `path` is up to date, or holds something of the user's."""
    if path.exists() and not report_key(path):
        note(f"{path} is not this command's own, so it stays; move it away to get the report.")
    elif report_key(path) != key:
        replace(make(), key=key).write(path)
        note(f"Wrote the report {path}.")


def _named(clicks: "ir.ClickLog | Logs | None") -> Logs:
    logs = clicks if isinstance(clicks, Mapping) else {} if clicks is None else {"log": clicks}
    if not all(isinstance(log, ir.ClickLog) for log in logs.values()):
        raise UserError("clicks must be a ClickLog or a dict of names to logs; see ClickLog.read")
    return logs


def _scored(qrels: Qrels, names: list[str], read: Callable[[str], Run], **options: Any) -> Findings:
    def counted(name: str) -> Run:
        run = read(name)
        advance(1)
        return run

    with progress("Scoring", len(names)) as advance:
        findings = Findings.of(qrels, LazyRuns(names, counted), **options)
    depth = options.get("depth")
    remarks = [f"Only the top {depth:,} results of each topic count."] if depth else []
    remarks += (
        ["Results whose id is their topic's are removed."] if options.get("drop_self") else []
    )
    return replace(findings, remarks=remarks)


def _collection(study: Study, name: str, clicks: Logs, options: dict[str, Any]) -> Findings:
    entry = study.manifest["collections"][name]
    systems = entry["systems"]
    for file in [entry["qrels"], entry["report"], *(own["run"] for own in systems.values())]:
        if checksum(study.path(file)) != study.manifest["files"][file]:
            raise UserError(f"{study.path(file)} was changed or removed; run the study again")
    files = {system: study.path(own["run"]) for system, own in systems.items()}
    stored, qrels = study.figures(name), study.qrels(name)
    settings = Sidecar.read(next(iter(files.values()))).parameters
    labels = list(next(iter(stored["runs"].values())))
    measures = settings.get("measures", labels) or DEFAULT_MEASURES
    usual: dict[str, Any] = {
        "measures": measures,
        "topics": qrels.topic_ids,
        "baseline": stored.get("baseline"),
    }
    usual |= {key: settings[key] for key in _SETTINGS if key in settings}
    usual |= stored.get("significance", {})
    findings = _scored(qrels, list(files), partial(_read, files, qrels), **usual | options)
    plain = Report(qrels.topic_ids, parse_measures(labels), {}, stored["missing_topics"]).notes()
    return replace(
        findings,
        name=name,
        remarks=[*(n for n in stored["notes"] if n not in plain), *findings.remarks],
        origins={s: Origin.of_file(files[s], own["pipeline"]) for s, own in systems.items()},
        topic_texts=study.topics(name).to_dict(),
        tuning={s: study.tuning(s, name) for s, own in systems.items() if own["tuning"]},
        clicks={**_training_logs(study, systems), **clicks},
    )


def _read(files: Mapping[str, Path], qrels: Qrels, system: str) -> Run:
    """An empty file is a system that matched nothing."""
    if files[system].stat().st_size:
        return Run.read(files[system])
    return Run.from_dict({topic_id: {} for topic_id in qrels.topic_ids})


def _training_logs(study: Study, systems: Mapping[str, Any]) -> Logs:
    """The first fold's clicks. A log that several systems learned from stands once."""
    users: dict[str, dict[str, str]] = {}
    for system, entry in systems.items():
        files = entry["folds"][0]["files"] if entry["folds"] else []
        logs = [file for file in files if file.endswith("-clicks.parquet")]
        for number, file in enumerate(logs, 1):
            name = f"{system} (log {number})" if len(logs) > 1 else system
            name += " (fold 1)" * (len(entry["folds"]) > 1)
            users.setdefault(study.manifest["files"][file], {})[name] = file
    return {
        ", ".join(own): ir.ClickLog.read(study.path(next(iter(own.values()))))
        for own in users.values()
    }
