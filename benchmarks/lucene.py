"""The figures of docs/lucene.md: `python -m benchmarks.lucene index`, and then `search`."""

import argparse
import os
import sys

import ir_lab as ir
from benchmarks.corpora import shards
from benchmarks.harness import WORK, data_folder, print_table, run_ir_lab, run_process

INDEX, IMPORTED = WORK / "index-lucene-engine-550k", WORK / "index-lucene-imported-550k"
THREADS = ("--threads", 2)


def index() -> None:
    commands = {
        "index --engine lucene": ("index", *shards("550k"), "-o", INDEX, "--engine", "lucene"),
        "import": ("import", INDEX, "-o", IMPORTED),
    }
    rows = [
        [f"`ir-lab {name}`", f"{run_ir_lab(*command, *THREADS, '--overwrite').seconds:.1f}"]
        for name, command in commands.items()
    ]
    print_table(["Command", "Seconds"], rows)


def search() -> None:
    """Whole commands, on the one index. Their rankings must be the same."""
    os.environ |= {"OPENAI_API_KEY": "unused", "HF_HUB_OFFLINE": "1"}  # it makes a client on import
    queries = ir.Topics.read(data_folder() / "bench" / "enwiki-passages" / "queries.tsv")
    topics, ours, theirs = (WORK / f"lucene-{name}" for name in ("topics.tsv", "a.trec", "b.trec"))
    rows = []
    for name, n_topics, rm3 in [("BM25", 1, False), ("BM25", 500, False), ("RM3", 200, True)]:
        queries[:n_topics].write(topics)
        feedback = ("--feedback", "rm3") if rm3 else ()
        own = run_ir_lab("search", INDEX, topics, "-o", ours, *THREADS, *feedback).seconds
        peer = run_process(
            *(sys.executable, "-m", "pyserini.search.lucene", "--index", INDEX, "--topics", topics),
            *("--output", theirs, "--bm25", "--batch-size", 128, *THREADS, *["--rm3"] * rm3),
        ).seconds
        expected = ir.Run.read(theirs)
        run = ir.Run.read(ours).select(expected.topic_ids)
        same = f"{(run.row_doc_ids == expected.row_doc_ids).mean():.2%}"
        rows.append([name, n_topics, f"{own:.1f} s", f"{peer:.1f} s", f"{peer / own:.1f}x", same])
    print_table(["Model", "Topics", "ir-lab", "Pyserini", "Ratio", "Same document at a rank"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["index", "search"])
    WORK.mkdir(exist_ok=True)
    {"index": index, "search": search}[parser.parse_args().part]()
