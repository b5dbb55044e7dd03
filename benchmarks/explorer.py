"""The explorer over 10 runs of 6,980 topics at depth 1000: start-up, memory, each kind of page.

    python -m benchmarks.explorer

It needs the index and the topics that `python -m benchmarks.lexical` leaves in benchmarks/work/.
The first call also writes the study there, which takes minutes and 3 GB.
"""

import http.client
import random
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from benchmarks.harness import WORK, print_table, run_ir_lab

HOME = WORK / "explorer"
INDEX, TOPICS = WORK / "index-ir_lab-550k", WORK / "topics-all.tsv"
VISITS = 100
SYSTEMS = {
    **{model: model for model in ("bm25", "tfidf", "dirichlet", "ponte-croft", "pl2", "dph")},
    "rm3": "bm25 >> rm3 >> bm25",
    "fused": "fuse(systems='bm25, dirichlet')",
    "learned": "bm25 >> features >> train(learner='svm-propdcg(c=1)')",
    "tuned": "bm25(b=$b)",
}


def write_study() -> None:
    """The passages have no judgments, so three of BM25's top 20 are drawn for each topic."""
    import ir_lab as ir

    HOME.mkdir(exist_ok=True)
    texts = ir.Topics.read(TOPICS).to_dict()
    training = {f"train-{topic_id}": texts[topic_id] for topic_id in list(texts)[:20]}
    ir.Topics.from_dict(training).write(HOME / "training.tsv")
    run = ir.Retrieve(ir.Index.open(INDEX), k=20).run(ir.Topics.from_dict(texts | training))
    rng = random.Random(0)
    grades = {
        topic_id: dict.fromkeys(rng.choices([*found] or ["none"], k=3), 1)
        for topic_id, found in run.to_dict().items()
    }
    ir.Qrels.from_dict(grades).write(HOME / "qrels.txt")
    systems = "".join(f'[systems.{name}]\npipeline = "{text}"\n' for name, text in SYSTEMS.items())
    (HOME / "study.toml").write_text(
        f'baseline = "bm25"\n[collections.passages]\nindex = "{INDEX}"\ntopics = "{TOPICS}"\n'
        f'qrels = "qrels.txt"\ntrain_topics = "training.tsv"\n{systems}grid = {{ b = [0.3, 0.5] }}'
    )
    run_ir_lab("run", HOME / "study.toml", "-o", HOME / "study", "--no-cache", "--no-report")


def visits() -> Iterator[tuple[str, str, dict[str, object]]]:
    """Each system in turn. No topic, document or query comes twice, so nothing is remembered."""
    rng, names = random.Random(0), list(SYSTEMS)
    topics = [line.split("\t") for line in TOPICS.read_text().splitlines()]
    qrels = (HOME / "qrels.txt").read_text().splitlines()
    relevant = {fields[0]: fields[2] for fields in map(str.split, qrels)}
    drawn = iter(rng.sample([t for t in topics if relevant[t[0]] != "none"], 7 * VISITS))
    for number in range(VISITS):
        pair = {"system": names[number % 10], "against": names[(number + 1 + number // 10) % 10]}
        yield "Topics, sorted", "/", pair | {"page": 1 + number}
        yield "Topics, filtered", "/", pair | {"filter": next(drawn)[1].split()[-1]}
        yield "A topic's two rankings", "/topic", pair | {"topic": next(drawn)[0]}
        yield "The same, ranks 991 to 1000", "/topic", pair | {"topic": next(drawn)[0], "page": 100}
        topic_id, _ = next(drawn)
        yield (
            "A document, for a topic",
            "/document",
            pair | {"topic": topic_id, "id": relevant[topic_id]},
        )
        yield "A new query's two rankings", "/search", pair | {"q": next(drawn)[1]}
        topic_id, text = next(drawn)
        yield (
            "A document, for a new query",
            "/document",
            pair | {"q": text, "id": relevant[topic_id]},
        )
        yield "Completions", "/complete", {"q": next(drawn)[1][: rng.randint(1, 30)]}


def main() -> None:
    if not (INDEX.is_dir() and TOPICS.is_file()):
        sys.exit("run python -m benchmarks.lexical first")
    if not (HOME / "study").is_dir():
        write_study()
    command = [sys.executable, "-m", "ir_lab", "serve", str(HOME / "study"), "--port", "0"]
    times, started = defaultdict(list), time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            connection = http.client.HTTPConnection(urlsplit(server.stdout.readline()).netloc)
            loading = time.perf_counter() - started
            for kind, path, given in visits():
                started = time.perf_counter()
                connection.request("GET", f"{path}?{urlencode(given)}")
                response = connection.getresponse()
                body = response.read().decode()
                times[kind].append(1000 * (time.perf_counter() - started))
                if response.status != 200 or "cannot rank a" in body or "code has changed" in body:
                    sys.exit(f"{path} failed for {given}")
            status = Path(f"/proc/{server.pid}/status").read_text()
        finally:
            server.send_signal(signal.SIGINT)
    rows = [
        [kind, *(f"{ms:.0f}" for ms in (own[0], statistics.median(own), max(own)))]
        for kind, own in times.items()
    ]
    print_table(["Page", "First visit, ms", "Median", f"Slowest of {VISITS}"], rows)
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(f"\nStart-up: {loading:.1f} s. Peak memory: {peak:,.0f} MB.")


if __name__ == "__main__":
    main()
