"""Learning to rank: effectiveness, speed and memory.

python -m benchmarks.ltr [mq2008] [unseen] [scifact] [speed] [scale] [features]
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ir_lab as ir
from benchmarks.harness import best_seconds, data_folder, print_table, run_ir_lab, run_process
from ir_lab.core.run import FeatureMatrix
from ir_lab.experiments.click_study import average_dcg
from ir_lab.ltr.examples import Examples, weights_from_clicks
from ir_lab.ltr.learners import LEARNERS


def mq2008_folds(scratch: Path) -> list[tuple[ir.Run, ir.Qrels]]:
    folder, train = data_folder() / "ltr" / "mq2008", scratch / "train.txt.gz"
    train.write_bytes(b"".join((folder / f"S{n}.txt.gz").read_bytes() for n in (1, 2)))
    return [ir.read_letor(path) for path in (train, folder / "S3.txt.gz", folder / "S5.txt.gz")]


def mq2008(scratch: Path) -> None:
    """Train on S1 and S2, select on clicks from S3, test on S5."""
    learners = [learner.name for learner in LEARNERS]
    study = ir.click_study(*mq2008_folds(scratch), sweeps={"clicks": [1e5]}, learners=learners)
    results = study.means().select("system", "dcg", "error").rows()
    low, high = results[0][1], results[-1][1]
    print_table(
        ["system", "average DCG", "standard error", "gap closed"],
        [(s, f"{m:.4f}", f"{e:.4f}", f"{(m - low) / (high - low):.0%}") for s, m, e in results],
    )


def unseen(scratch: Path) -> None:
    """MQ2008 with pages of ten, logged by rankers that learnt from three topics."""
    (train, qrels), _, (test, test_qrels) = mq2008_folds(scratch)
    usable = sorted(set(qrels.frame.filter(pl.col("grade") > 0)["topic_id"]))
    results: dict[str, list[float]] = {}
    for seed in range(5):
        few = np.random.default_rng(seed).permutation(usable)[:3].tolist()
        logger = ir.SvmPropRank(c=1).fit(train.select(few), qrels, rel=1)
        logged, fit = logger.rerank(train), partial(ir.SvmPropDCG().fit, seed=seed)
        simulate = partial(ir.simulate_clicks, logged, qrels, cutoff=10, seed=seed)
        rankers = {
            "logged": logger,
            "irrelevant": fit(logged, simulate(), unseen="irrelevant"),
            "drop": fit(logged, simulate(), unseen="drop"),
            "random order": fit(logged, simulate(randomise="shuffle(depth=none)")),
        }
        for name, ranker in rankers.items():
            results.setdefault(name, []).append(average_dcg(ranker.rerank(test), test_qrels))
    print_table(["ranker", "average DCG"], [(n, f"{np.mean(v):.4f}") for n, v in results.items()])


def scifact(scratch: Path) -> None:
    """Clicks on tf-idf's top 100 for the training topics; nDCG@10 on the test topics."""
    folder = data_folder() / "adhoc" / "scifact"
    index = ir.Index.build(next(folder.glob("corpus.jsonl*")), scratch / "index")
    topics = ir.Topics.read(folder / "queries.jsonl")
    known, held_out = (ir.Qrels.read(folder / "qrels" / f"{n}.tsv") for n in ("train", "test"))
    test = topics.select(held_out.topic_ids)
    features = ir.Retrieve(index, ir.TfIdf(), k=100) >> ir.Features(index)
    logged, candidates = features.run(topics.select(known.topic_ids)), features.run(test)
    runs = {"tf-idf": [candidates], "BM25": [ir.Retrieve(index, ir.BM25(), k=100).run(test)]}
    for seed in range(3):
        log = ir.simulate_clicks(logged, known, seed=seed)
        rankers = {
            "naive svm-propdcg": ir.SvmPropDCG().fit(logged, log, propensity="none", seed=seed),
            **{learner.name: learner().fit(logged, log, seed=seed) for learner in LEARNERS},
            "svm-propdcg on true labels": ir.SvmPropDCG().fit(logged, known, seed=seed),
        }
        for name, ranker in rankers.items():
            runs.setdefault(name, []).append(ranker.rerank(candidates))
    rows = []
    for name, seeded in runs.items():
        values = [ir.evaluate(held_out, run, ["nDCG@10"]).mean("nDCG@10") for run in seeded]
        rows.append((name, f"{np.mean(values):.4f}", ", ".join(f"{v:.4f}" for v in values)))
    print_table(["system", "nDCG@10", "by seed"], rows)


def speed(scratch: Path) -> None:
    """Both sides go from the same logs to a selected model, over the same values of C."""
    (train, qrels), (validation, validation_qrels), test = mq2008_folds(scratch)
    held_out = (validation, ir.simulate_clicks(validation, validation_qrels, clicks=15_000))
    logs = {n: ir.simulate_clicks(train, qrels, clicks=n) for n in (10**4, 10**5, 10**6, 10**7)}

    def timed(learner: ir.SvmPropDCG, clicks: int) -> float:
        return best_seconds(lambda: learner.fit(train, logs[clicks], validation=held_out))

    rows = []
    for learner in (ir.SvmPropRank(), ir.SvmPropDCG()):
        ranker = learner.fit(train, logs[10**5], validation=held_out)
        quality = average_dcg(ranker.rerank(test[0]), test[1])
        rows.append((learner.name, timed(learner, 10**5), quality))
        if learner.name == "svm-proprank":  # the problem that the peer solves, so its scale of C
            cs = [c for c, _ in ranker.training["selection"]["tried"]]
    for name, options in {"hinge": {"loss": "hinge"}, "squared hinge": {"dual": False}}.items():
        started = time.perf_counter()
        w = explicit_pairs_svm(train, logs[10**5], held_out, cs, options)
        seconds = time.perf_counter() - started
        quality = average_dcg(test[0].rescored(test[0].features.values @ w), test[1])
        rows.append((f"scikit-learn LinearSVC, {name}", seconds, quality))
    print_table(
        [f"MQ2008, {len(cs)} values of C", "seconds", "against svm-propdcg", "average DCG"],
        [(name, f"{s:.2f}", f"{s / rows[1][1]:.1f}x", f"{q:.4f}") for name, s, q in rows],
    )
    print()
    print_table(
        ["clicks", "svm-propdcg, seconds", "of which summing clicks"],
        [
            (
                f"{n:,}",
                f"{timed(ir.SvmPropDCG(), n):.2f}",
                f"{best_seconds(lambda log=log: ir.click_weights(log)):.3f}",
            )
            for n, log in logs.items()
        ],
    )


def explicit_pairs_svm(
    run: ir.Run,
    log: ir.ClickLog,
    held_out: tuple[ir.Run, ir.ClickLog],
    cs: list[float],
    options: dict,
) -> np.ndarray:
    """One LinearSVC for each C, at its default tolerance, with clicks summed first as we do."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    examples = Examples.of(run, run.features.values, weights_from_clicks(run, log, "logged", 0))
    scaling = examples.scaling(within_topics=True)
    features, upper, lower = examples.scaled(scaling), [], []
    for start, size in zip(examples.offsets, examples.sizes, strict=False):
        clicked = examples.weights[start : start + size, None] > 0
        i, j = np.nonzero(clicked & ~np.eye(size, dtype=bool))
        upper.append(start + i)
        lower.append(start + j)
    i, j = np.concatenate(upper), np.concatenate(lower)
    signs = np.resize([1.0, -1.0], len(i))  # it needs two classes
    differences = (features[i] - features[j]) * signs[:, None]
    validation, weights = held_out[0], weights_from_clicks(*held_out, "logged", 0)
    validation = validation.with_features(["weight"], weights[:, None])

    def ips_dcg(w: np.ndarray) -> float:
        ranked = validation.rescored(held_out[0].features.values @ w)
        return ranked.features.values[:, -1] @ (1 / np.log2(1 + ranked.ranks))

    solutions = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for c in cs:
            svm = LinearSVC(C=c, fit_intercept=False, random_state=0, **options)
            solutions.append(svm.fit(differences, signs, examples.shares[i]).coef_[0])
    return max((w * scaling.factor for w in solutions), key=ips_dcg)


def scale(scratch: Path) -> None:
    """Whole processes on 10,000 made-up topics of 120 candidates and 136 features."""
    features, log = scratch / "features.txt", scratch / "log.parquet"
    make = "import sys, benchmarks.ltr as b; b.write_made_up(*sys.argv[1:])"
    run_process(sys.executable, "-c", make, features, log)
    # Longer training of the last two takes no more memory.
    learners = ["svm-propdcg", "deep-propdcg(steps=250)", "lambdamart(trees=10)"]
    time_training(features, log, learners, scratch / "model")


def time_training(features: Path, log: Path, learners: list[str], model: Path) -> None:
    rows = [(s, run_ir_lab("train", features, log, "--learner", s, "-o", model)) for s in learners]
    print_table(
        [f"{features.stat().st_size / 1e9:.1f} GB of LETOR text", "seconds", "peak MB"],
        [(name, f"{done.seconds:.1f}", f"{done.peak_mb:,.0f}") for name, done in rows],
    )


def write_made_up(features: str, log: str, n_topics: int = 10_000) -> None:
    """Correlated features, a noisy linear relevance, and a million clicks on a poor ranking."""
    rng, n_rows = np.random.default_rng(0), n_topics * 120
    causes = rng.standard_normal((n_rows, 20), np.float32)
    values = causes @ rng.standard_normal((20, 136), np.float32)
    values += rng.standard_normal(values.shape, np.float32)
    merit = causes[:, :5].sum(axis=1) + 2 * rng.standard_normal(n_rows)
    run = ir.Run.ranked(
        [str(topic) for topic in range(n_topics)],
        np.arange(n_rows) // 120,
        np.arange(n_rows),
        merit + 10 * rng.standard_normal(n_rows),
        pl.Series(np.arange(n_rows)).cast(pl.String),
        features=FeatureMatrix(tuple(map(str, range(1, 137))), values.round(4)),
    )
    grades = pl.Series("grade", merit[run.docs] > 4, pl.Int32)
    qrels = ir.Qrels.from_frame(run.to_frame().select("topic_id", "doc_id", grades))
    ir.write_letor(run, features, qrels)
    ir.simulate_clicks(run, qrels, clicks=1_000_000).write(log)


def features(scratch: Path) -> None:
    """The whole command, for BM25's top 100 of 6,980 queries over 550,000 passages."""
    folder, index, run = data_folder() / "bench" / "enwiki-passages", scratch / "i", scratch / "r"
    run_ir_lab("index", *sorted(folder.glob("*.jsonl*")), "-o", index)
    run_ir_lab("search", index, folder / "queries.tsv", "-k", 100, "-o", run)
    command = ("features", index, folder / "queries.tsv", run, "-o", scratch / "f")
    run_ir_lab(*command, "-k", 1)  # caches the scorers' sums over the index
    done = run_ir_lab(*command)
    rows = [(f"{len(ir.Run.read(run)):,}", f"{done.seconds:.1f}", f"{done.peak_mb:,.0f}")]
    print_table(["candidates", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mq2008, unseen, scifact, speed, scale, features)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"unknown part {min(unknown)}; choose from {', '.join(parts)}")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
        print()
