"""A 100-point BM25 grid on SciFact, against loops over the peers, and an unchanged study's rerun.

    python -m benchmarks.study

Each engine gets one thread, a built index and compiled code. It then ranks the 300 test topics to
depth 1000 at every point, and scores each run by AP. Ours also cross-validates, with no cache.
"""

import gzip
import json
import os
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.engines import Bm25s
from benchmarks.harness import HERE, data_folder, peer_python, print_table, run_ir_lab, run_process

GRID = {"k1": [n / 5 for n in range(1, 11)], "b": [n / 10 for n in range(1, 11)]}
POINTS = list(product(*GRID.values()))
PEERS = ("bm25s", "pisa")
DEPTH = 1000


def scifact():
    folder = data_folder() / "adhoc/scifact"
    with gzip.open(folder / "corpus.jsonl.gz") as lines:
        documents = {d["_id"]: f"{d['title']}\n{d['text']}" for d in map(json.loads, lines)}
    qrels = {}
    for line in (folder / "qrels/test.tsv").read_text().splitlines()[1:]:
        topic_id, doc_id, grade = line.split()
        qrels.setdefault(topic_id, {})[doc_id] = int(grade)
    queries = map(json.loads, (folder / "queries.jsonl").read_text("utf-8").splitlines())
    return documents, {q["_id"]: q["text"] for q in queries if q["_id"] in qrels}, qrels


def ours(documents, topics, qrels, scratch):
    import ir_lab as ir

    analyzer = ir.Analyzer(stemmer="english")
    index = ir.Index.build(documents, scratch / "index", analyzer=analyzer)
    topics, qrels = ir.Topics.from_dict(topics), ir.Qrels.from_dict(qrels)

    def retrieve(point):
        return ir.Retrieve(index, ir.BM25(*point), k=DEPTH, threads=1)

    def surface(points):
        systems = {"tuned": ir.Tune(retrieve, {"point": points})}
        return ir.experiment(systems, topics, qrels, "AP", cache=False).tuning["tuned"].values

    return surface


def bm25s(documents, topics, qrels, scratch):
    """It stores scores, so each point needs a new index. Texts are tokenised only once."""
    import bm25s
    import numpy as np

    tokens = Bm25s().tokenize(list(documents.values()))
    queries = Bm25s().tokenize(list(topics.values()), return_ids=False)
    ids = np.array(list(documents), object)

    def search(k1, b):
        index = bm25s.BM25(k1=k1, b=b, backend="numba")
        index.index(tokens, show_progress=False)
        found, scores = index.retrieve(queries, ids, k=DEPTH, n_threads=1, show_progress=False)
        rows = zip(topics, found.tolist(), scores.tolist(), strict=True)
        return {topic: dict(zip(docs, values, strict=True)) for topic, docs, values in rows}

    return scored_loop(search, qrels)


def pisa(documents, topics, qrels, scratch):
    import pandas as pd
    from pyterrier_pisa import PisaIndex

    index = PisaIndex(str(scratch / "index"), text_field="text", stops="lucene", threads=1)
    index.index({"docno": doc_id, "text": text} for doc_id, text in documents.items())
    queries = pd.DataFrame(topics.items(), columns=["qid", "query"])

    def search(k1, b):
        found = index.bm25(k1=k1, b=b, num_results=DEPTH, query_algorithm="maxscore")(queries)
        return {
            topic: dict(zip(rows["docno"].tolist(), rows["score"].tolist(), strict=True))
            for topic, rows in found.groupby("qid", sort=False)
        }

    return scored_loop(search, qrels)


def scored_loop(search, qrels):
    import pytrec_eval

    evaluator = pytrec_eval.RelevanceEvaluator(qrels, {"map"})

    def mean_ap(point):
        return sum(t["map"] for t in evaluator.evaluate(search(*point)).values()) / len(qrels)

    return lambda points: list(map(mean_ap, points))


def time_grid(engine, stride):
    with tempfile.TemporaryDirectory() as scratch:
        surface = {"ir_lab": ours, "bm25s": bm25s, "pisa": pisa}[engine](*scifact(), Path(scratch))
        surface([(0.9, 0.45)])  # loads and compiles code, at a point outside the grid
        started = time.perf_counter()
        values = surface(POINTS[:: int(stride)])
        print(json.dumps({"seconds": time.perf_counter() - started, "values": values}))


def grid(engine, stride=1):
    python = sys.executable if engine == "ir_lab" else peer_python()
    finished = run_process(python, "-m", "benchmarks.study", engine, stride)
    return json.loads(finished.out.splitlines()[-1])


def main():
    os.environ |= {"POLARS_MAX_THREADS": "1", "NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    # The grid's diagonal shows which peer is the quicker, and that one runs all of it.
    samples = {peer: grid(peer, stride=11) for peer in PEERS}
    best = min(PEERS, key=lambda peer: samples[peer]["seconds"])
    timed = {"ir_lab": grid("ir_lab"), best: grid(best)}
    rows = [
        [
            engine,
            len(found["values"]),
            f"{found['seconds']:.2f}",
            f"{max(found['values']):.4f}",
            f"{per_point(found) / per_point(timed['ir_lab']):.1f}",
        ]
        for engine, found in (timed | samples | timed).items()
    ]
    print_table(["engine", "points", "seconds", "best AP", "time per point, over ours"], rows)
    del os.environ["POLARS_MAX_THREADS"]

    with tempfile.TemporaryDirectory() as scratch:
        file = HERE.parent / "examples/ponte-croft.toml"
        command = ("run", file, "-o", Path(scratch, "study"), "--cache", Path(scratch, "cache"))
        first, *reruns = (run_ir_lab(*command, "--no-report").seconds for _ in range(4))
    print()
    rows = [["first", f"{first:.2f}"], ["unchanged, slowest of 3", f"{max(reruns):.2f}"]]
    print_table(["examples/ponte-croft.toml, whole process", "seconds"], rows)


def per_point(found):
    return found["seconds"] / len(found["values"])


if __name__ == "__main__":
    time_grid(*sys.argv[1:]) if sys.argv[1:] else main()
