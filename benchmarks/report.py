"""The size of `ir-lab report` on 10 runs of 6,980 topics at depth 1000, and the time to make it."""

import sys
import time
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import ir_lab as ir
from benchmarks.harness import HERE, WORK, data_folder, print_table, run_ir_lab

RUNS, DEPTH, LIMIT_MB = 10, 1000, 5
QRELS = "eval/trec-qrels/qrels.msmarco-passage.dev-subset.txt"


def made_up_run(qrels: ir.Qrels, seed: int) -> ir.Run:
    """Each topic's answer lies at a random rank, so that AP differs on nearly every topic."""
    rng, n = np.random.default_rng(seed), len(qrels.topic_ids)
    answers = np.array([int(next(iter(judged))) for judged in qrels.to_dict().values()])
    docs = (answers[:, None] + rng.integers(1, 8000, (n, DEPTH)).cumsum(axis=1)) % 8_841_823
    places = np.exp(rng.uniform(0, 8 - seed / 5, n)).astype(int) - 1
    docs[places < DEPTH, places[places < DEPTH]] = answers[places < DEPTH]
    scores = -np.sort(-(5 + rng.exponential(1.5, (n, DEPTH))).round(4))
    doc_ids, topics = pl.Series(docs.ravel()).cast(pl.String), np.repeat(np.arange(n), DEPTH)
    return ir.Run.ranked(qrels.topic_ids, topics, np.arange(n * DEPTH), scores.ravel(), doc_ids)


def run_files() -> list[Path]:
    """They take 2.5 GB, and are kept for the next time."""
    files = [WORK / "report" / f"run-{seed}.trec" for seed in range(RUNS)]
    for seed, file in enumerate(files):
        if not file.exists():
            made_up_run(ir.Qrels.read(data_folder() / QRELS), seed).write(file)
    return files


def seconds_to_open(report: Path) -> float:
    """Until the page has loaded, with its plots, in headless Chromium."""
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    offline += ["--disable-gpu", "--disable-quic", "--no-first-run"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=which("chromium"), args=offline
        ).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        return time.perf_counter() - started


def main() -> None:
    inputs = [data_folder() / QRELS, *run_files()]
    with TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        table = run_ir_lab("evaluate", *inputs, "--baseline", inputs[1])
        page = run_ir_lab("report", *inputs, "-o", report)
        size, opening = report.stat().st_size / 1e6, seconds_to_open(report)
        timed = {"ir-lab evaluate --baseline": table, "ir-lab report": page}
        study = ["run", HERE.parent / "examples/ponte-croft.toml", "-o", Path(scratch, "study")]
        study += ["--cache", Path(scratch, "cache")]
        timed["ir-lab run ponte-croft.toml --no-report"] = run_ir_lab(*study, "--no-report")
        timed["Again, to draw its report"] = run_ir_lab(*study)
        timed["Again, unchanged"] = run_ir_lab(*study)
    rows = [[name, f"{t.seconds:.1f} s", f"{t.peak_mb:,.0f} MB"] for name, t in timed.items()]
    print_table(["Command", "Time", "Peak memory"], rows)
    print(f"\nThe report takes {size:.2f} MB, and opens in {opening:.2f} s.")
    if size >= LIMIT_MB:
        sys.exit(f"that is over the limit of {LIMIT_MB} MB")


if __name__ == "__main__":
    main()
