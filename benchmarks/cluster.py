"""Two dask workers against two threads, and what the workers and the command each spend."""

import argparse
import filecmp
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import ir_lab as ir
from benchmarks.corpora import SIZES, shards, topic_files
from benchmarks.harness import WORK, print_table, run_ir_lab
from benchmarks.local_cluster import local_cluster

HEADER = ["Work", "2 threads", "2 workers", "Workers' CPU", "Command's CPU", "Command's memory"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="550k")
    sources, topics = shards(parser.parse_args().size), topic_files()
    with TemporaryDirectory(dir=WORK) as scratch, local_cluster(Path(scratch), 2) as client:
        folder = Path(scratch)
        cluster = ["--cluster", client.scheduler.address]

        def row(name: str, here: list[object], there: list[object]) -> list[str]:
            alone = run_ir_lab(*here, "--threads", 2)
            before = sum(client.run(time.process_time).values()), _commands_cpu()
            spread = run_ir_lab(*there, *cluster)
            after = sum(client.run(time.process_time).values()), _commands_cpu()
            seconds = alone.seconds, spread.seconds, after[0] - before[0], after[1] - before[1]
            return [name, *(f"{s:.1f} s" for s in seconds), f"{spread.peak_mb:,.0f} MB"]

        def searching(name: str, which: str, *options: str) -> list[str]:
            runs = {kind: folder / f"{kind}.trec" for kind in ("whole", "sharded")}
            commands = [
                ["search", folder / kind, topics[which], "-o", run, *options]
                for kind, run in runs.items()
            ]
            figures = row(name, *commands)
            if not filecmp.cmp(*runs.values(), shallow=False):
                raise SystemExit(f"{name}: the runs differ")
            return figures

        # Workers load their libraries once, not for each command.
        run_ir_lab("index", *sources[:4], "-o", folder / "warm", *cluster)
        run_ir_lab("search", folder / "warm", topics["all"], "-o", folder / "warm.trec", *cluster)
        builds = (["index", *sources, "-o", folder / kind] for kind in ("whole", "sharded"))
        rows = [
            row("Indexing", *builds),
            searching("BM25, 6,980 topics, k=1000", "all"),
            searching("The same with RM3", "all", "--feedback", "rm3"),
            searching("Ponte-Croft's aggregates, one topic", "one", "--model", "ponte-croft"),
        ]
        print_table(HEADER, rows)
        index = ir.Index.open(folder / "sharded")
        size = sum(pack.path.stat().st_size for pack in index.packs())
        print(f"\n{len(index.segments)} segments, {size / 1e6:,.0f} MB. The runs are identical.")


def _commands_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
