"""`check`: what in an index, topics, qrels and runs would distort an experiment."""

from collections.abc import Mapping
from os import PathLike
from typing import TypeVar

from ir_lab.core.artifact import DENSE_KIND, kind_of
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.topics import Topics
from ir_lab.dense import index as dense
from ir_lab.experiments.check_collection import AnyIndex, collection_findings
from ir_lab.experiments.check_run import rank_findings, run_findings
from ir_lab.experiments.findings import Findings
from ir_lab.index.index import Index

Input = TypeVar("Input", Topics, Qrels, Run)
Runs = Run | StrPath | list[Run | StrPath] | Mapping[str, Run | StrPath]


def check(
    *,
    index: AnyIndex | StrPath | None = None,
    topics: Topics | StrPath | None = None,
    qrels: Qrels | StrPath | None = None,
    run: Runs | None = None,
    encoding: str = "utf-8",
) -> Findings:
    """Check any of these, alone and against each other. docs/check.md lists the checks.

    Each is an object or a path, and `run` may list several, or map names to them. Only a run's
    file has a rank column to compare with its scores.

    >>> check(qrels=Qrels.from_dict({"1": {"a": 1}, "2": {"b": 0}}))
    note: The qrels call nothing relevant for 1 of 2 topics (2); every run scores 0 on those.
    Found no problems in the qrels.
    """
    given = {"the index": index, "the topics": topics, "the qrels": qrels}
    runs = _named(run)
    checked = (*(name for name, value in given.items() if value is not None), *runs)
    if not checked:
        raise UserError("nothing to check; give any of --index, --topics, --qrels and --run")
    index = None if index is None else _opened(index)
    topics = None if topics is None else _loaded(Topics, topics, encoding)
    qrels = None if qrels is None else _loaded(Qrels, qrels, encoding)

    found = list(collection_findings(index, topics, qrels))
    for name, source in runs.items():
        found += run_findings(name, _loaded(Run, source, encoding), index, topics, qrels)
        if not isinstance(source, Run):
            found += rank_findings(name, source, encoding)
    problems = tuple(finding for finding in found if finding.level == "problem")
    return Findings(checked, problems, tuple(f for f in found if f.level == "note"))


def _named(run: Runs | None) -> Mapping[str, Run | StrPath]:
    if isinstance(run, Mapping):
        return run
    if isinstance(run, str | PathLike):
        return {str(run): run}
    if isinstance(run, list | tuple):
        return {
            str(r) if isinstance(r, str | PathLike) else f"run {i + 1}": r
            for i, r in enumerate(run)
        }
    return {} if run is None else {"the run": run}


def _loaded(kind: type[Input], given: Input | StrPath, encoding: str) -> Input:
    if isinstance(given, str | PathLike):
        return kind.read(given, encoding=encoding)
    if not isinstance(given, kind):
        raise UserError(f"expected {kind.__name__} or a path, not a {type(given).__name__}")
    return given


def _opened(given: AnyIndex | StrPath) -> AnyIndex:
    if isinstance(given, str | PathLike):
        return dense.VectorIndex.open(given) if kind_of(given) == DENSE_KIND else Index.open(given)
    if not isinstance(given, AnyIndex):
        raise UserError(f"expected an index or a path, not a {type(given).__name__}")
    return given
