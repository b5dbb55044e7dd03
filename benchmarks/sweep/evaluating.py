"""Scoring, fusing and reporting runs, and whole studies."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ir_lab as ir
from benchmarks.harness import data_folder, run_ir_lab
from benchmarks.sweep.cases import Job, case, made
from ir_lab.experiments.cache import Cache

_ROWS = 700_000  # in all the runs of a case of the usual size


def _runs(
    n_topics: int, depth: int, n_runs: int, *, suffix: str = "", prefix: str = ""
) -> tuple[Path, list[Path]]:
    """Qrels, and runs that draw on one pool of documents for each topic."""
    name = f"{n_topics}x{depth}{prefix and '-long'}"
    topic_ids, pool = [str(topic) for topic in range(1, n_topics + 1)], 2 * depth

    def run(seed: int, size: int) -> ir.Run:
        rng = np.random.default_rng(seed)
        docs = rng.permuted(np.tile(np.arange(pool), (n_topics, 1)), axis=1)[:, :size]
        docs = (docs * 7919 + 104_729 * np.arange(n_topics)[:, None]).ravel() % 88_000_013
        scores = (5 + rng.exponential(1.5, len(docs))).round(4)
        topics, doc_ids = np.repeat(np.arange(n_topics), size), pl.Series(docs).cast(pl.String)
        return ir.Run.ranked(topic_ids, topics, np.arange(len(docs)), scores, prefix + doc_ids)

    def write_qrels(path: Path) -> None:
        judged = run(0, max(1, depth // 10)).to_frame()
        ir.Qrels.from_frame(judged.with_columns(grade=pl.col("rank") % 3)).write(path)

    runs = [
        made(f"{name}-{seed}.trec{suffix}", lambda path, seed=seed: run(seed, depth).write(path))
        for seed in range(1, n_runs + 1)
    ]
    return made(f"{name}.qrels", write_qrels), runs


def _sized(scale: float, depth: int = 1000, n_runs: int = 1, **naming: str) -> tuple:
    return _runs(max(2, round(_ROWS * scale / depth / n_runs)), depth, n_runs, **naming)


def _evaluating(
    qrels: Path, runs: list[Path], measures: str = "AP nDCG@10 P@10 RR R@1000", **options: str
) -> Job:
    def call() -> str:
        read = {path.name: ir.Run.read(path) for path in runs}
        return ir.evaluate(ir.Qrels.read(qrels), read, measures, **options).render("table")

    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    return Job(["evaluate", qrels, *runs, "-m", measures, *flags], call, [qrels, *runs])


def _evaluate(scale: float, folder: Path, measures: str = "", **shape: object) -> Job:
    return _evaluating(*_sized(scale, **shape), *filter(None, [measures]))


case("evaluate")(_evaluate)
for variant, shape in {
    "depth 10": {"depth": 10},
    "gzip": {"suffix": ".gz"},
    "long ids": {"prefix": "clueweb12-0000tw-"},
    "60 measures": {"measures": "P R nDCG AP Bpref IPrec Rprec RR RBP ERR@20 Judged@10 Success"},
}.items():
    case("evaluate", variant, sibling="evaluate")(partial(_evaluate, **shape))


@case("evaluate", "deeper runs", sibling="evaluate")
def _deep(scale: float, folder: Path) -> Job:
    return _evaluating(*_runs(50, round(_ROWS * scale / 50), 1))


def _many(scale: float, folder: Path, test: str) -> Job:
    qrels, runs = _runs(50, 1000, max(2, round(14 * scale)))
    return _evaluating(qrels, runs, baseline=runs[0].name, test=test)


for test in ("t", "randomisation"):
    case("evaluate", f"more runs, {test} test", sibling="evaluate")(partial(_many, test=test))


def _fuse(scale: float, folder: Path, method: str = "rrf", **shape: int) -> Job:
    _, runs = _sized(scale / 2, **{"n_runs": 2, **shape})
    output = folder / "fused.trec"
    return Job(
        ["fuse", *runs, "-o", output, "--method", method],
        lambda: ir.fuse(list(map(ir.Run.read, runs)), method).write(output),
        runs,
    )


case("fuse", sibling="evaluate")(_fuse)
case("fuse", "wsum", sibling="fuse")(partial(_fuse, method="wsum"))
case("fuse", "20 runs", sibling="fuse")(partial(_fuse, n_runs=20))
case("fuse", "depth 10", sibling="fuse")(partial(_fuse, depth=10))


@case("report", sibling="evaluate")
def _report(scale: float, folder: Path) -> Job:
    qrels, runs = _sized(scale, n_runs=4)
    output = folder / "report.html"

    def call() -> None:
        ir.html_report(ir.Qrels.read(qrels), {path.name: path for path in runs}).write(output)

    return Job(["report", qrels, *runs, "-o", output], call, [qrels, *runs])


def _study(scale: float, folder: Path) -> Path:
    """Its grid grows with `scale`."""
    data = data_folder() / "adhoc/vaswani"
    file, values = folder / "study.toml", np.linspace(0.1, 1, max(2, round(20 * scale))).tolist()
    file.write_text(f"""
        [collections.vaswani]
        documents = '{data / "doc-text.trec.gz"}'
        topics = '{data / "query-text.trec"}'
        qrels = '{data / "qrels"}'
        [systems.tuned]
        pipeline = "bm25(b=$b) >> rm3 >> bm25(b=$b)"
        grid = {{ b = {values} }}
    """)
    return file


@case("run")
def _run(scale: float, folder: Path) -> Job:
    file, output = _study(scale, folder), folder / "results"
    return Job(
        ["run", file, "-o", output, "--no-cache", "--no-report"],
        lambda: ir.run_study(file, output, cache=False),
        [data_folder() / "adhoc/vaswani"],
    )


@case("cache")
def _cache(scale: float, folder: Path) -> Job:
    cache = Cache.at(folder / "cache")
    for number in range(round(1000 * scale)):
        (cache.entry("tuning", f"{number:032x}", "a point") / "values").write_bytes(bytes(1000))
    return Job(["cache", "--cache", cache.folder], cache.table, [cache.folder])


@case("reproduce", sibling="fuse")
def _reproduce(scale: float, folder: Path) -> Job:
    """It replays a command, and so has no call of its own."""
    from ir_lab.cli.reproduce import reproduce

    fusing = _fuse(scale, folder)
    run_ir_lab(*fusing.command)
    run = folder / "fused.trec"
    return Job(["reproduce", run], lambda: reproduce(run), fusing.inputs)
