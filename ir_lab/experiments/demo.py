"""The demo: a whole experiment, on a collection that every installation has."""

import filecmp
import json
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.simulation import simulate_clicks
from ir_lab.clicks.users import PositionBased
from ir_lab.core.atomic import atomic_file
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.stage import Stage
from ir_lab.core.tables import Table
from ir_lab.core.topics import Topics
from ir_lab.experiments.demo_collection import Collection, demo_collection
from ir_lab.experiments.demo_study import save_study
from ir_lab.experiments.experiment import Experiment, experiment
from ir_lab.experiments.study_folder import Study
from ir_lab.index.index import Index
from ir_lab.lexical import models
from ir_lab.lexical.retrieve import Retrieve
from ir_lab.ltr.features import Features
from ir_lab.ltr.svm import SvmPropDCG

DEPTH = 100
CLICKS = 100_000
MEASURES = ("P@1", "P@5", "P@10", "nDCG@10", "AP", "RR")


@dataclass(frozen=True, eq=False)
class Lab:
    """What the systems are made from. It holds nothing of the held-out topics."""

    documents: list[dict[str, str]]
    index: Index
    train: Topics
    train_qrels: Qrels
    workspace: Path
    seed: int

    @cached_property
    def features(self) -> Stage:
        """BM25's results, with features for a reranker."""
        return Retrieve(self.index, models.BM25(), k=DEPTH) >> Features(self.index)

    @cached_property
    def log(self) -> tuple[Run, ClickLog]:
        """Those results for the training topics, and simulated users' clicks on them."""
        note(f"Simulating {CLICKS:,} clicks on {len(self.train):,} training topics.")
        logged, users = self.features.run(self.train), PositionBased(eta=1)
        clicks = simulate_clicks(logged, self.train_qrels, users, clicks=CLICKS, seed=self.seed)
        return logged, clicks

    def swap_experiment(self) -> ClickLog:
        """The same users, on pages whose top result is swapped, from which bias can be told."""
        logged, users = self.log[0].top(10), PositionBased(eta=1)
        return simulate_clicks(
            logged, self.train_qrels, users, clicks=CLICKS, randomise="swap", seed=self.seed
        )


class Rows(NamedTuple):
    """Systems under names that suit a file, and what a reader of the table should know of them."""

    systems: Mapping[str, Stage]
    notes: Sequence[str] = ()


class Demo(NamedTuple):
    """`table` is for printing, and the rest for a report. The files are named by `prefix`."""

    table: Table
    prefix: str
    result: Experiment
    pipelines: Mapping[str, str]
    clicks: Mapping[str, ClickLog]
    remarks: Sequence[str]
    study: Study | None


def lexical_rows(lab: Lab) -> Rows:
    return Rows({kind.name: Retrieve(lab.index, kind(), k=DEPTH) for kind in models.BASIC_SCORERS})


def click_rows(lab: Lab) -> Rows:
    propensities = {"naive": "none", "propdcg": "logged"}
    learner = SvmPropDCG(c=1)  # choosing C on held-out clicks takes several times as long
    logged, clicks = lab.log
    systems = {
        name: lab.features >> learner.fit(logged, clicks, propensity=propensity, seed=lab.seed)
        for name, propensity in propensities.items()
    }
    notes = [
        f"naive and propdcg rerank bm25's top {DEPTH} with {learner.name}, trained on {CLICKS:,}",
        f"simulated clicks for {len(lab.train):,} other topics. naive ignores position bias.",
    ]
    return Rows(systems, notes)


CORE_ROWS = (lexical_rows, click_rows)


def run_demo(
    folder: StrPath = ".",
    *,
    rows: Sequence[Callable[[Lab], Rows]] = CORE_ROWS,
    keep: StrPath | None = None,
    seed: int = 0,
) -> Demo:
    """Score the systems of `rows` on held-out topics, and write runs/, qrels/ and a study.

    The documents, topics and index are temporary, unless `keep` names a folder for them.
    """
    for output in (Path(folder, "runs"), Path(folder, "qrels")):
        if output.is_file():
            raise UserError(f"{output} is a file, not a folder; give another place with --output")
        output.mkdir(parents=True, exist_ok=True)  # to fail before the work, if at all
    if keep and Path(keep).exists() and any(Path(keep).iterdir()):
        raise UserError(f"{keep} is not empty; give --keep a new folder")
    note("Building a collection from the docstrings of NumPy and SciPy.")
    collection = demo_collection()
    train, test = collection.topics.split(0.7, seed=seed)
    qrels = collection.qrels.select(test.ids)

    with TemporaryDirectory(prefix="ir-lab-demo-", ignore_cleanup_errors=True) as scratch:
        workspace = Path(keep or scratch)
        index = Index.build(_save(collection, test, workspace), workspace / "index")
        train_qrels = collection.qrels.select(train.ids)
        lab = Lab(collection.documents, index, train, train_qrels, workspace, seed)
        groups = [make(lab) for make in rows]
        systems = {name: system for group in groups for name, system in group.systems.items()}
        note(f"Ranking {len(test):,} topics with {len(systems)} systems.")
        runs = {name: replace(system.run(test), tag=name) for name, system in systems.items()}
        result = experiment(runs, test, qrels, MEASURES, baseline=next(iter(runs)))
        clicks = {"training log": lab.log[1], "swap log": lab.swap_experiment()}
        prefix = _publish(runs, qrels, Path(folder), Path(scratch))
        study = save_study(result, systems, Path(folder, f"{prefix}-study"))

    qrels_stem, runs_stem = (shlex.quote(str(Path(folder, n, prefix))) for n in ("qrels", "runs"))
    remarks = [
        f"The documents are {len(index):,} docstrings of NumPy and SciPy. A topic is a function's",
        "summary line, removed from its document. No one judged relevance: that function gets",
        'grade 2, and the functions in its "See Also" section get grade 1.',
        *(line for group in groups for line in group.notes),
    ]
    again = f"To score the runs again: ir-lab evaluate {qrels_stem}.qrels {runs_stem}.*.trec"
    table = replace(result.table(), notes=[*result.table().notes, *remarks, again])
    pipelines = {name: repr(system) for name, system in systems.items()}
    return Demo(table, prefix, result, pipelines, clicks, remarks, study)


def _save(collection: Collection, test: Topics, workspace: Path) -> Path:
    test.write(workspace / "topics.tsv")
    path = workspace / "documents.jsonl"
    with atomic_file(path) as temporary:
        lines = (json.dumps(document) + "\n" for document in collection.documents)
        temporary.write_text("".join(lines), encoding="utf-8")
    return path


def _publish(runs: dict[str, Run], qrels: Qrels, folder: Path, scratch: Path) -> str:
    """Write the files under the first of demo, demo-2, ... that replaces nothing, and return it.

    A file that has the very bytes we would write is no obstacle, so a second demo adds nothing.
    """
    drafts = {"qrels/{}.qrels": scratch / "qrels"}
    qrels.write(scratch / "qrels")
    for name, run in runs.items():
        drafts[f"runs/{{}}.{name}.trec"] = draft = scratch / f"{name}.trec"
        run.write(draft)
    for attempt in count(1):
        prefix = f"demo-{attempt}" if attempt > 1 else "demo"
        targets = {folder / name.format(prefix): draft for name, draft in drafts.items()}
        if all(not t.exists() or filecmp.cmp(t, d, shallow=False) for t, d in targets.items()):
            break
    for target, draft in targets.items():
        if not target.exists():
            with atomic_file(target) as temporary:
                shutil.copyfile(draft, temporary)
    return prefix
