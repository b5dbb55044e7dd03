"""BM25 with RM3 beside Pyserini's, and the size of our postings beside Lucene's.

    python -m benchmarks.feedback [--topics 500] [--build-only]

Set JAVA_HOME to Java 21. Both indexes are built on first use, with Lucene's English analysis.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import (
    WORK,
    best_seconds,
    data_folder,
    peer_python,
    print_table,
    run_process,
)

K = 1000
LUCENE, OURS = WORK / "index-lucene-vectors-550k", WORK / "index-ir_lab-porter-550k"
# Documents and frequencies, the dictionary and its index, and the lengths.
POSTINGS_FILES = (".doc", ".tim", ".tip", ".nvd")


def build(shards: list[Path]) -> None:
    import ir_lab as ir
    from ir_lab.interop.java import anserini_jar, find_java

    if not OURS.exists():
        ir.Index.build(shards, OURS)
    if LUCENE.exists():
        return
    # Anserini's own indexer, for one segment and no stored text: Lucene at its best.
    with TemporaryDirectory(dir=WORK) as scratch:
        passages, built = Path(scratch, "passages"), Path(scratch, "index")
        passages.mkdir()
        for shard in shards:
            (passages / shard.name).symlink_to(shard)
        run_process(
            *(find_java(), "-cp", anserini_jar()),
            *("io.anserini.index.IndexCollection", "-collection", "JsonCollection"),
            *("-input", passages, "-index", built, "-threads", 1, "-storeDocvectors", "-optimize"),
        )
        built.rename(LUCENE)


def time_pyserini(topics: dict[str, str], warm_up: dict[str, str]) -> dict:
    """This runs in Pyserini's environment."""
    os.environ |= {"OPENAI_API_KEY": "unused", "HF_HUB_OFFLINE": "1"}  # it makes a client on import
    from pyserini.search.lucene import LuceneSearcher

    searcher = LuceneSearcher(str(LUCENE))
    searcher.set_bm25(0.9, 0.4)
    searcher.set_rm3()
    found = {}

    def search(queries: dict[str, str]) -> None:
        found.update(searcher.batch_search(list(queries.values()), list(queries), k=K, threads=1))

    # Reading 1,000 ids a topic from Java's objects is left out of the time, in Pyserini's favour.
    search(warm_up)
    seconds = best_seconds(lambda: search(topics), repeats=1)
    top = {topic: [hit.docid for hit in found[topic][:10]] for topic in topics}
    return {"seconds": seconds, "documents": searcher.num_docs, "top": top}


def compare(n_topics: int) -> None:
    import ir_lab as ir
    from ir_lab.index.summary import disk_use

    queries = ir.Topics.read(data_folder() / "bench" / "enwiki-passages" / "queries.tsv")
    topics, warm_up = queries[1::2][:n_topics], queries[0::2][:100]
    given = WORK / "topics-feedback.json"
    given.write_text(json.dumps([topics.to_dict(), warm_up.to_dict()]))
    finished = run_process(peer_python("pyserini"), "-m", "benchmarks.feedback", "--peer", given)
    peer = json.loads(finished.out.splitlines()[-1])

    index = ir.Index.open(OURS)
    if peer["documents"] != len(index):  # it skips the rest of a file after a line it cannot read
        sys.exit(f"Lucene has {peer['documents']:,} of {len(index):,} documents; remove {LUCENE}")
    first, second = (ir.Retrieve(index, "bm25", k=k, threads=1) for k in (10, K))
    rm3 = first >> ir.RM3(index) >> second
    rm3.run(warm_up)
    seconds = best_seconds(lambda: rm3.run(topics).to_frame(), repeats=1)
    ours = rm3.run(topics).top(10).to_dict()
    shared = sum(len(ours[topic].keys() & set(top)) for topic, top in peer["top"].items())

    size = disk_use(index)["postings"]
    lucene_size = sum(f.stat().st_size for f in LUCENE.iterdir() if f.suffix in POSTINGS_FILES)
    rates = [f"{len(topics) / s:,.0f}/s" for s in (seconds, peer["seconds"])]
    print_table(
        ["Work", "ir_lab", "Pyserini", "Ratio"],
        [
            [f"RM3, k={K}, 1 thread", *rates, f"{peer['seconds'] / seconds:.1f}x as fast"],
            [
                "Postings, terms and lengths",
                *(f"{n / 1e6:.1f} MB" for n in (size, lucene_size)),
                f"{size / lucene_size:.2f}x the size",
            ],
        ],
    )
    total = sum(map(len, peer["top"].values()))
    print(f"\n{len(topics):,} topics; {shared / total:.1%} of Pyserini's top 10 are in ours.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, default=500)
    parser.add_argument("--build-only", action="store_true")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        print(json.dumps(time_pyserini(*json.loads(options.peer.read_text()))))
        return
    if "JAVA_HOME" not in os.environ:
        sys.exit("set JAVA_HOME to Java 21, which Pyserini needs")
    from benchmarks.corpora import shards

    WORK.mkdir(exist_ok=True)
    build(shards("550k"))
    if not options.build_only:
        compare(options.topics)


if __name__ == "__main__":
    main()
