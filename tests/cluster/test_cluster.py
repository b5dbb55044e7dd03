"""A real scheduler and two worker processes, on loopback, against the same work done here."""

import gzip
import json
import logging
import os
import signal
import socket
import sys
import threading
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest

import ir_lab as ir
from benchmarks.local_cluster import local_cluster
from ir_lab.core import cluster as connecting
from ir_lab.core.executor import spread
from ir_lab.core.fingerprint import fingerprint
from ir_lab.core.tasks import packed
from ir_lab.dense import encoder as encoding
from ir_lab.dense import retrieve as dense_retrieve
from ir_lab.formats import shares

MODELS = {
    "bm25": ["--model", "bm25"],
    "ponte-croft": ["--model", "ponte-croft"],
    "rm3": ["--feedback", "rm3"],
}
N_FILES = 5


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask"), 2) as client:
        yield client


@pytest.fixture
def client(started):
    started.wait_for_workers(2, timeout=60)
    return started


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Few words and short texts, so that many scores tie across shards. Some texts are empty."""
    folder, rng = tmp_path_factory.mktemp("collection"), np.random.default_rng(0)
    words = np.array([f"w{i}x" for i in range(400)])

    def text(longest):
        return " ".join(words[rng.zipf(1.3, rng.integers(longest)) % len(words)])

    ids = iter(rng.permutation(600 * N_FILES).tolist())
    (folder / "documents").mkdir()
    for n in range(N_FILES):
        rows = [{"id": f"d{next(ids)}", "title": text(3), "text": text(20)} for _ in range(600)]
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (folder / "documents" / f"part-{n}.jsonl").write_text(lines)
    (folder / "topics.tsv").write_text("".join(f"{i}\tw{i}x {text(4)}\n" for i in range(1, 41)))
    index = ir.Index.build(folder / "documents", folder / "whole", positions=True)
    found = ir.Retrieve(index, ir.TfIdf(), k=5).run(ir.Topics.read(folder / "topics.tsv"))
    judged = {topic: dict.fromkeys(docs, 1) for topic, docs in found.to_dict().items()}
    ir.Qrels.from_dict(judged).write(folder / "qrels.txt")
    return folder


@pytest.fixture(scope="module")
def sharded(started, collection):
    with ir.on_cluster(started):
        return ir.Index.build(collection / "documents", collection / "sharded", positions=True)


@pytest.fixture
def searched(cli, tmp_path):
    def search(index, topics, *options):
        outcome = cli("search", index, topics, "-o", tmp_path / "run.trec", *options)
        assert outcome.code == 0, outcome.err
        return (tmp_path / "run.trec").read_bytes()

    return search


def finished_tasks(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def kill_a_worker_in_its_next_task(client):
    """Returns its process id."""

    def arm(dask_worker):
        class Killer(distributed.WorkerPlugin):
            def transition(self, key, start, finish, **_):
                if start == "executing":  # the work is done, and its result is lost
                    os.kill(os.getpid(), signal.SIGKILL)

        dask_worker.plugins["killer"] = Killer()
        return os.getpid()

    [pid] = client.run(arm, workers=[min(client.nthreads())]).values()
    return pid


def test_everything_listens_on_loopback_alone(client):
    children = psutil.Process().children(recursive=True)
    sockets = [s for child in children for s in child.net_connections() if s.status == "LISTEN"]
    assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}


@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
def test_a_sharded_index_gives_one_machines_run_on_scifact(
    cli, data, client, address, searched, tmp_path, options
):
    scifact = data / "adhoc/scifact"
    lines = gzip.decompress((scifact / "corpus.jsonl.gz").read_bytes()).splitlines()
    files = [tmp_path / f"part-{n}.jsonl" for n in range(3)]
    for n, file in enumerate(files):
        file.write_bytes(b"\n".join(lines[n::3]))
    assert cli("index", scifact / "corpus.jsonl.gz", "-o", tmp_path / "whole").code == 0
    assert cli("index", *files, "-o", tmp_path / "sharded", "--cluster", address).code == 0
    assert len(ir.Index.open(tmp_path / "sharded").segments) == 3

    topics, options = scifact / "queries.jsonl", [*options, "-k", "100"]
    expected = searched(tmp_path / "whole", topics, *options)
    assert searched(tmp_path / "sharded", topics, *options, "--cluster", address) == expected


@pytest.mark.parametrize("model", [*MODELS, "sdm", "bm25f", "ponte-croft(candidates=all)"])
@pytest.mark.parametrize("name", ["sharded", "whole"])
def test_workers_give_one_machines_run(client, address, collection, sharded, searched, name, model):
    options = [collection / "topics.tsv", "-k", "50", *MODELS.get(model, ["--model", model])]
    before = finished_tasks(client)
    found = searched(collection / name, *options, "--cluster", address)

    assert sum(finished_tasks(client).values()) >= sum(before.values()) + 2
    assert found == searched(collection / "whole", *options)
    assert len(sharded.segments) == N_FILES


@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
def test_a_worker_killed_while_searching_changes_nothing(
    client, address, collection, sharded, searched, options
):
    topics, pid = collection / "topics.tsv", kill_a_worker_in_its_next_task(client)
    found = searched(sharded.path, topics, *options, "--cluster", address)

    assert pid not in client.run(os.getpid).values()
    assert found == searched(collection / "whole", topics, *options)


def test_a_worker_killed_while_indexing_changes_nothing(client, collection, sharded, tmp_path):
    pid = kill_a_worker_in_its_next_task(client)
    with ir.on_cluster(client):
        again = ir.Index.build(collection / "documents", tmp_path / "again", positions=True)

    assert pid not in client.run(os.getpid).values()
    assert again.parts == sharded.parts  # their names are their checksums
    assert {path.name for path in again.path.iterdir()} == {*again.parts, "ir-lab.json"}


def test_documents_in_memory_are_sent_and_can_be_appended(
    client, collection, tmp_path, monkeypatch
):
    monkeypatch.setattr(shares, "_SENT_BYTES", 1)
    whole = ir.Index.open(collection / "whole")
    ids = whole.doc_ids.to_list()
    documents = [{"id": i, **fields} for i, fields in zip(ids, whole.documents(ids), strict=True)]
    with ir.on_cluster(client):
        index = ir.Index.build(documents[:1000], tmp_path / "index").append(documents[1000:])

    assert index.vocabulary().equals(whole.vocabulary())
    assert index.documents(ids) == whole.documents(ids)


def test_a_workers_error_names_its_file_and_line(cli, address, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": "1", "text": "lock"}\n')
    (tmp_path / "b.jsonl").write_text('{"id": "2", "text": "weir"}\n{"id": "3", "text"\n')
    sources = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    outcome = cli("index", *sources, "-o", tmp_path / "index", "--cluster", address)

    assert outcome.code == 2
    assert "b.jsonl, line 2" in outcome.err
    assert not (tmp_path / "index").exists()


def test_an_id_in_two_shards_is_refused(client, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text('{"id": "1", "text": "lock"}\n')
    message = r"b.jsonl, line 1: document id '1' is already used \(.*a.jsonl, line 1"
    with ir.on_cluster(client), pytest.raises(ir.UserError, match=message):
        ir.Index.build(tmp_path, tmp_path.with_name("repeated"))


def test_a_field_may_be_lacking_from_a_shard_but_not_from_all(client, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": "1", "text": "lock"}\n')
    (tmp_path / "b.jsonl").write_text('{"id": "2", "text": "weir", "place": "Thames"}\n')
    (tmp_path / "c.jsonl").write_text('{"id": "3", "other": "sluice"}\n')
    sources = sorted(tmp_path.iterdir())
    with ir.on_cluster(client):
        index = ir.Index.build(sources, tmp_path / "index", fields="text,place")
        with pytest.raises(ir.UserError, match="no document has the field"):
            ir.Index.build(sources, tmp_path / "typo", fields="text,plaice")
    assert index.texts(["1", "2", "3"]) == ["lock\n", "weir\nThames", "\n"]


def test_an_edit_to_a_users_scorer_reaches_the_workers(
    address, collection, sharded, searched, tmp_path
):
    runs = []
    for formula in ("tf / doc.length", "tf / term.df"):
        (tmp_path / "mine.py").write_text(
            "from dataclasses import dataclass\nimport ir_lab as ir\n"
            "@dataclass(frozen=True)\nclass Mine(ir.Scorer):\n"
            f"    def weight(self, tf, doc, term, corpus):\n        return {formula}\n"
        )
        options = [collection / "topics.tsv", "--model", f"{tmp_path / 'mine.py'}:Mine"]
        runs.append(searched(sharded.path, *options, "--cluster", address))
        assert runs[-1] == searched(collection / "whole", *options)
    assert runs[0] != runs[1]


def test_a_users_code_travels_whole_and_keeps_its_fingerprint(client, tmp_path, monkeypatch):
    (tmp_path / "helpers.py").write_text(
        "import functools, dataclasses\nimport ir_lab as ir\n"
        "@functools.cache\ndef boost():\n    return 0.25\n"
        "@dataclasses.dataclass(frozen=True)\nclass Mine(ir.Scorer):\n"
        "    @functools.cached_property\n    def factor(self):\n        return boost()\n"
        "    def weight(self, tf, doc, term, corpus):\n        return tf * self.factor\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    scorer, path = import_module("helpers").Mine(), Path("helpers.py")
    monkeypatch.setitem(sys.modules, "helpers", sys.modules.pop("helpers"))

    def work(item, advance):
        return fingerprint(scorer), scorer.factor, path.resolve()

    with ir.on_cluster(client):
        [there] = spread(work, [0], lambda amount: None)
    assert there == (fingerprint(scorer), 0.25, tmp_path / "helpers.py")


def test_a_worker_keeps_nothing_for_the_next_search(client, sharded, tmp_path):
    class Boosted(ir.BM25):
        def prior(self, doc, corpus):
            return float((tmp_path / "boost").read_text())

    for boost in ("1", "9"):
        (tmp_path / "boost").write_text(boost)
        with ir.on_cluster(client):
            found = ir.Retrieve(sharded, Boosted(), k=3).search("w1x")
        assert found == ir.Retrieve(sharded, Boosted(), k=3).search("w1x")


def test_a_study_tunes_on_the_workers_to_the_same_result(
    cli, client, address, collection, tmp_path
):
    (tmp_path / "study.toml").write_text(f"""
        k = 20
        folds = 2
        [collections.words]
        documents = '{collection / "documents"}'
        topics = '{collection / "topics.tsv"}'
        qrels = '{collection / "qrels.txt"}'
        [systems.tuned]
        pipeline = "bm25(b=$b) >> rm3(terms=$terms) >> bm25(b=$b)"
        grid = {{ b = [0.1, 0.5, 1], terms = [1, 10] }}
    """)
    for name, more in {"here": [], "there": ["--cluster", address]}.items():
        places = ["-o", tmp_path / name, "--cache", tmp_path / f"{name}-cache"]
        before = finished_tasks(client)
        outcome = cli("run", tmp_path / "study.toml", *places, *more)
        assert outcome.code == 0, outcome.err

    assert all(n > before[worker] for worker, n in finished_tasks(client).items())
    written = [path for path in (tmp_path / "here").rglob("*") if path.suffix in (".trec", ".csv")]
    assert any("tuning" in str(path) for path in written)
    for path in written:
        twin = tmp_path / "there" / path.relative_to(tmp_path / "here")
        assert twin.read_bytes() == path.read_bytes()


def test_workers_encode_and_search_vectors_as_one_machine_does(client, tmp_path, monkeypatch):
    pytest.importorskip("sentence_transformers")
    monkeypatch.setattr(encoding, "_CHUNK_CHARACTERS", 600)
    monkeypatch.setattr(dense_retrieve, "_SHARD_DOCS", 16)
    things = ["canal", "lock", "barge", "river", "harbour", "bridge", "weir"]
    documents = {f"{a}-{b}": f"The {a} is near the {b}." for a in things for b in things}
    topics, encoder = ir.Topics.from_dict(dict(enumerate(things))), ir.Encoder("minilm")
    here = ir.VectorIndex.build(documents, tmp_path / "here", encoder)
    before = finished_tasks(client)
    with ir.on_cluster(client):
        there = ir.VectorIndex.build(documents, tmp_path / "there", encoder)
        assert sum(finished_tasks(client).values()) >= sum(before.values()) + 4
        found = ir.DenseRetrieve(there, k=20).run(topics)

    assert there.manifest == here.manifest  # it has the vectors' checksum
    assert found.to_dict() == ir.DenseRetrieve(here, k=20).run(topics).to_dict()


def test_a_run_is_reproduced_without_its_cluster(cli, collection, sharded, tmp_path):
    run = tmp_path / "run.trec"
    with local_cluster(tmp_path, 1):
        options = ["-o", run, "--cluster", tmp_path / "scheduler.json"]
        assert cli("search", sharded.path, collection / "topics.tsv", *options).code == 0
    assert cli("reproduce", run).code == 0


def test_a_scheduler_that_dies_is_an_error(tmp_path):
    def work(pid, advance):
        os.kill(pid, signal.SIGKILL)

    with local_cluster(tmp_path, 1) as client, pytest.raises(ir.UserError, match="lost the sched"):
        pid = client.run_on_scheduler(os.getpid)
        with ir.on_cluster(client.scheduler.address):
            list(spread(work, [pid], lambda amount: None))


def test_a_job_that_loses_every_worker_says_so_and_waits(client, caplog, monkeypatch):
    def items():
        for pid in client.run(os.getpid).values():
            os.kill(pid, signal.SIGKILL)  # their nannies start new ones
        yield 7

    monkeypatch.setattr(connecting, "_WATCH_SECONDS", 0.01)
    with ir.on_cluster(client):
        assert list(spread(lambda item, advance: item, items(), lambda amount: None)) == [7]
    assert "has no workers; waiting for some to join" in caplog.text


def test_a_workers_notes_are_shown_here_once(client, caplog):
    def work(item, advance):
        logging.getLogger("ir_lab").warning("Mind the gap.")
        advance(item)
        return os.getpid()

    amounts = []
    with ir.on_cluster(client):
        pids = list(spread(work, [1, 2, 3], amounts.append))
    assert os.getpid() not in pids
    assert amounts == [1, 2, 3]
    assert caplog.messages == ["Mind the gap."]


def test_a_worker_with_other_code_is_refused(client, monkeypatch):
    other = connecting.versions() | {"code": "0123456789abcdef"}
    monkeypatch.setattr(connecting, "versions", lambda: other)
    with ir.on_cluster(client), pytest.raises(ir.UserError, match="source differs between"):
        list(spread(lambda item, advance: item, [1], lambda amount: None))


def test_an_index_that_workers_cannot_see_is_an_error(client, collection, tmp_path):
    index = ir.Index.build({"1": "lock"}, tmp_path / "index")
    index.path.rename(tmp_path / "moved")
    with ir.on_cluster(client), pytest.raises(ir.UserError, match="all machines share"):
        ir.Retrieve(index).search("lock")


def test_what_cannot_be_sent_is_an_error():
    @dataclass
    class Holder:
        lock: object

    with pytest.raises(ir.UserError, match="cannot be sent to a worker"):
        packed(Holder(threading.Lock()))


def test_a_scheduler_that_is_not_there_is_an_error(cli, collection, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        silent = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        for wrong in (silent, tmp_path / "none.json", "", "tcp://127.0.0.1"):
            options = ["-o", tmp_path / "index", "--cluster", wrong]
            outcome = cli("index", collection / "documents", *options)
            assert outcome.code == 2
            assert "cannot reach a dask scheduler" in outcome.err
