"""A run of 7 million rows to and from PyTerrier, ir_measures and ranx.

python -m benchmarks.conversions [TOPICS]
"""

import sys
from collections.abc import Callable

import numpy as np
import polars as pl
import pyterrier as pt

import ir_lab as ir
from benchmarks.harness import best_seconds, print_table

DEPTH = 1000
N_DOCS = 8_841_823  # as in MS MARCO


class Reverse(ir.Stage):
    def transform(self, topics: ir.Topics, run: ir.Run | None) -> tuple[ir.Topics, ir.Run]:
        run = self.candidates(run)
        return topics, run.rescored(-run.scores)


def random_run(n_topics: int) -> tuple[ir.Topics, ir.Run]:
    rng = np.random.default_rng(0)
    topics = ir.Topics.from_dict({str(n): f"what is topic number {n}" for n in range(n_topics)})
    docs = np.concatenate([rng.choice(N_DOCS, DEPTH, replace=False) for _ in topics.ids])
    rows = np.repeat(np.arange(n_topics), DEPTH), docs, rng.random(len(docs), np.float32)
    return topics, ir.Run.ranked(topics.ids, *rows, pl.arange(N_DOCS, eager=True).cast(pl.String))


def conversions(topics: ir.Topics, run: ir.Run) -> dict[str, Callable[[], object]]:
    frame, scored, held = ir.to_pyterrier(run, topics), ir.to_ir_measures(run), []
    unchanged = ir.from_pyterrier(pt.Transformer.identity())
    return {
        "`to_pyterrier(run, topics)`": lambda: ir.to_pyterrier(run, topics),
        "`from_pyterrier(frame)`": lambda: ir.from_pyterrier(frame),
        "A transformer that does nothing, as a stage": lambda: unchanged.transform(topics, run),
        "A stage that reverses each ranking, as a transformer": (
            lambda: ir.to_pyterrier(Reverse())(frame)
        ),
        "PyTerrier's own `* -1`, which does the same": (
            lambda: (pt.Transformer.identity() * -1)(frame)
        ),
        "`to_ir_measures(run)`": lambda: ir.to_ir_measures(run),
        "`from_ir_measures(frame)`": lambda: ir.from_ir_measures(scored),
        "`to_ranx(run)`": lambda: held.append(ir.to_ranx(run)),
        "`from_ranx(run)`": lambda: ir.from_ranx(held[0]),
    }


def main() -> None:
    topics, run = random_run(int(sys.argv[1]) if len(sys.argv) > 1 else 6980)
    for warm_up in conversions(topics[:2], run.select(topics.ids[:2])).values():
        warm_up()
    timed = conversions(topics, run).items()
    rows = ((name, f"{best_seconds(work, repeats=1):.1f}") for name, work in timed)
    print_table([f"{len(run):,} rows", "Seconds"], rows)


if __name__ == "__main__":
    main()
