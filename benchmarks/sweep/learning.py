"""Click logs, features, and the rankers that are trained on them."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ir_lab as ir
from benchmarks.corpora import shards
from benchmarks.harness import data_folder
from benchmarks.sweep.cases import Job, case, made
from ir_lab.clicks.fit_report import fit_report
from ir_lab.core.ragged import spans
from ir_lab.core.run import FeatureMatrix
from ir_lab.ltr.learners import learner

_PAGES = 200_000  # of ten results, in a log of the usual size


def passage_index() -> Path:
    return made("learning-index", lambda path: ir.Index.build(shards("55k"), path))


def searched(n_topics: int, depth: int) -> tuple[Path, Path]:
    """MS MARCO's queries, and BM25's run for them on 55,000 Wikipedia passages."""
    topics = ir.Topics.read(data_folder() / "bench" / "enwiki-passages" / "queries.tsv")[:n_topics]

    def search(path: Path) -> None:
        ir.Retrieve(ir.Index.open(passage_index()), k=depth).run(topics).write(path)

    name = f"learning-{n_topics}"
    return made(f"{name}.tsv", topics.write), made(f"{name}x{depth}.trec", search)


def _judged(depth: int, n_topics: int = 3000) -> tuple[Path, Path]:
    """A run, and qrels in which a random fifth of it is relevant."""
    _, run = searched(n_topics, depth)

    def judge(path: Path) -> None:
        rows = ir.Run.read(run).to_frame()
        grades = np.random.default_rng(0).random(rows.height) < 0.2
        ir.Qrels.from_frame(rows.with_columns(grade=grades.astype(int))).write(path)

    return run, made(f"{run.stem}.qrels", judge)


def _log(scale: float, suffix: str = "parquet", users: str = "pbm") -> tuple[Path, int]:
    """Pages with swapped results, and their number."""
    pages, (run, qrels) = round(_PAGES * scale), _judged(10, 300)

    def write(path: Path) -> None:
        ranked, judged = ir.Run.read(run), ir.Qrels.read(qrels)
        ir.simulate_clicks(ranked, judged, users, pages=pages, randomise="swap").write(path)

    return made(f"learning-{users}-{pages}.{suffix}", write), pages


def _exported_log(scale: float) -> tuple[Path, int]:
    """As a site would export it: other names, long ids, a time, and no propensities."""
    simulated, pages = _log(scale)

    def write(path: Path) -> None:
        page = pl.col("page_id")
        rows = ir.ClickLog.read(simulated).to_frame()
        rows.select(
            time=pl.from_epoch(page + 1_700_000_000).dt.to_string("%Y-%m-%d %H:%M:%S"),
            session_id="session-" + (page * 2_654_435_761 % 2**40).cast(pl.String),
            query_id="topic_id",
            position=pl.col("rank") - 1,
            docno="doc_id",
            clicked=pl.col("click") > 0,
        ).write_csv(path)

    return made(f"learning-exported-{pages}.csv", write), pages


def _simulate(
    scale: float, folder: Path, name: str = "log.parquet", depth: int = 10, **options: str
) -> Job:
    (run, qrels), pages = _judged(depth, 30_000 // depth), round(_PAGES * scale)

    def call() -> None:
        log = ir.simulate_clicks(ir.Run.read(run), ir.Qrels.read(qrels), pages=pages, **options)
        log.write(folder / name)

    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    command = ["clicks", "simulate", run, qrels, "--pages", pages, *flags, "-o", folder / name]
    return Job(command, call, [run, qrels], pages)


case("clicks simulate")(_simulate)
for _variant, _options in {
    "dbn, pages of 100": {"model": "dbn", "depth": 100},
    "shuffled": {"randomise": "shuffle"},
    "to TSV": {"name": "log.tsv"},
}.items():
    case("clicks simulate", _variant, sibling="clicks simulate")(partial(_simulate, **_options))


def _estimate(scale: float, folder: Path, log_of=_log, share: float = 1) -> Job:
    (log, pages), (run, _) = log_of(scale * share), _judged(10, 300)

    def call() -> object:
        return ir.estimate_from_clicks(ir.ClickLog.read(log), ir.Run.read(run), propensity="pbm")

    return Job(["clicks", "estimate", log, run, "--propensity", "pbm"], call, [log, run], pages)


case("clicks estimate")(_estimate)
for _variant, _log_of in {"TSV": partial(_log, suffix="tsv"), "CSV export": _exported_log}.items():
    case("clicks estimate", _variant, sibling="clicks estimate")(
        partial(_estimate, log_of=_log_of, share=0.2)
    )


def _fit(scale: float, folder: Path, model: str = "pbm") -> Job:
    log, pages = _log(scale, users=model)

    def call() -> None:
        fit_report(ir.ClickLog.read(log), [model]).models[0].save(folder / "model")

    return Job(["clicks", "fit", log, "--model", model, "-o", folder / "model"], call, [log], pages)


case("clicks fit")(_fit)
case("clicks fit", "dbn", sibling="clicks fit")(partial(_fit, model="dbn"))


def _features(scale: float, folder: Path, depth: int = 100) -> Job:
    n_topics = max(1, round(15_000 * scale / depth))
    index, (topics, run) = passage_index(), searched(n_topics, depth)

    def call() -> None:
        stage = ir.Features(ir.Index.open(index))
        _, described = stage.transform(ir.Topics.read(topics), ir.Run.read(run))
        ir.write_letor(described, folder / "features.txt")

    command = ["features", index, topics, run, "-o", folder / "features.txt"]
    return Job(command, call, [topics, run], len(ir.Run.read(run)))


case("features")(_features)
case("features", "1,000 candidates", sibling="features")(partial(_features, depth=1000))


def _letor(n_rows: float, wide: bool = False) -> tuple[Path, Path, int]:
    """Topics drawn from MQ2008 or MSLR-WEB, with a little noise; a log for them; their values."""
    source = "mslr-sample/mslr_fold1_test_sample.txt.gz" if wide else "mq2008/S1.txt.gz"
    real, labels = ir.read_letor(data_folder() / "ltr" / source)
    rng, sizes = np.random.default_rng(0), np.diff(real.offsets)
    drawn = rng.integers(len(sizes), size=max(15, round(n_rows / sizes.mean())))
    rows = spans(real.offsets[drawn], sizes[drawn])

    def write(path: Path) -> None:
        values = real.features.values[rows]
        values = (values * rng.lognormal(0, 0.1, values.shape)).round(4)
        run = ir.Run.ranked(
            list(map(str, range(len(drawn)))),
            np.repeat(np.arange(len(drawn)), sizes[drawn]),
            np.arange(len(rows)),
            real.scores[rows],
            real.row_doc_ids.gather(rows),
            features=FeatureMatrix(real.features.names, values),
        )
        judged = replace(run, features=None).to_frame()
        judged = judged.with_columns(grade=labels.grades_of(real).gather(rows))
        ir.write_letor(run, path, ir.Qrels.from_frame(judged))

    def simulate(path: Path) -> None:
        ir.simulate_clicks(*ir.read_letor(features), clicks=10 * len(rows)).write(path)

    features = made(f"learning-{len(rows)}x{len(real.features.names)}.txt", write)
    log = made(f"{features.stem}.parquet", simulate)
    return features, log, len(rows) * len(real.features.names)


def _train(
    scale: float, folder: Path, spec: str = "svm-propdcg", labels: bool = False, wide: bool = False
) -> Job:
    features, log, n_values = _letor((1000 if wide else 3000) * scale, wide)

    def call() -> None:
        run, qrels = ir.read_letor(features)
        learner(spec).fit(run, qrels if labels else ir.ClickLog.read(log)).save(folder / "model")

    feedback = "--labels" if labels else log
    command = ["train", features, feedback, "--learner", spec, "-o", folder / "model"]
    return Job(command, call, [features, log], n_values)


case("train")(_train)
for _variant, _options in {
    "labels, 136 raw features": {"labels": True, "wide": True},
    "deep-propdcg": {"spec": "deep-propdcg"},
    "lambdamart": {"spec": "lambdamart(min_leaf=20)"},
}.items():
    case("train", _variant, sibling="train")(partial(_train, **_options))


def _rerank(scale: float, folder: Path, spec: str = "svm-propdcg") -> Job:
    features, _, n_values = _letor(30_000 * scale)

    def train(path: Path) -> None:
        learner(spec).fit(*ir.read_letor(_letor(4000)[0])).save(path)

    def call() -> None:
        ir.Ranker.load(model).rerank(ir.read_letor(features)[0]).write(folder / "run.trec")

    model = made(f"learning-{spec}.json", train)
    return Job(["rerank", model, features, "-o", folder / "run.trec"], call, [features], n_values)


case("rerank")(_rerank)
for _spec in ("deep-propdcg", "lambdamart"):
    case("rerank", _spec, sibling="rerank")(partial(_rerank, spec=_spec))


@case("clicks study")
def _study(scale: float, folder: Path) -> Job:
    features, _, _ = _letor(600 + 1400 * scale)

    def call() -> object:
        options = {"sweeps": {"clicks": [10_000]}, "learners": ["svm-proprank"], "seeds": [0]}
        return ir.click_study(ir.read_letor(features), **options)

    flags = ["--sweep", "clicks=10000", "--learner", "svm-proprank", "--seeds", 1]
    return Job(["clicks", "study", features, *flags, "-o", folder], call, [features])
