import http.client
import json
import threading
from contextlib import ExitStack
from urllib.parse import urlencode

import numpy as np
import pytest

import ir_lab as ir
from ir_lab.core.checksums import digest

STUDY = """
measures = ["nDCG@10", "AP"]
baseline = "bm25"
k = 30
folds = 2

[collections.words]
documents = "docs.jsonl"
topics = "topics.tsv"
qrels = "qrels.txt"

[systems]
bm25 = "bm25"
dirichlet = "dirichlet(mu=20) >> top(k=25)"
rm3 = "bm25 >> rm3(terms=4, max_df=0.5) >> bm25"
fused = "fuse(systems='rm3, learned', method=wsum, weights='0.7, 0.3')"
learned = "bm25 >> features(systems=dirichlet) >> train(learner='svm-propdcg(c=1)')"
elsewhere = "run(file=other.trec)"

[systems.tuned]
pipeline = "bm25(k1=$k1, b=$b)"
grid = { k1 = [0.2, 3.0], b = [0, 1] }
"""


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """80 documents and 12 topics of seeded words, with their study in `study`."""
    folder, rng = tmp_path_factory.mktemp("project"), np.random.default_rng(0)
    texts = [[f"w{n}" for n in rng.integers(0, 60, rng.integers(5, 40))] for _ in range(80)]
    documents = (
        {"id": f"d{i}", "title": " ".join(text[:2]), "text": " ".join(text[2:])}
        for i, text in enumerate(texts)
    )
    (folder / "docs.jsonl").write_text("".join(json.dumps(own) + "\n" for own in documents))
    topics = {str(i): " ".join(texts[i][:3]) for i in range(12)}
    ir.Topics.from_dict(topics).write(folder / "topics.tsv")
    grades = {i: {f"d{i}": 2, f"d{int(i) + 20}": 1, f"d{int(i) + 40}": 0} for i in topics}
    ir.Qrels.from_dict(grades).write(folder / "qrels.txt")
    ir.Run.from_dict({i: {"d1": 2.0, "stranger": 1.0} for i in topics}).write(folder / "other.trec")
    (folder / "study.toml").write_text(STUDY)
    ir.run_study(folder / "study.toml", folder / "study", cache=folder / "cache")
    return folder


@pytest.fixture(scope="session")
def study(project):
    return ir.Study.open(project / "study")


@pytest.fixture(scope="session")
def index(study):
    return ir.Index.open(study.manifest["collections"]["words"]["index"])


class Client:
    def __init__(self, port):
        self.port = port

    def url(self, path="/", **given):
        return f"http://127.0.0.1:{self.port}{path}?{urlencode(given)}"

    def fetch(self, target, host=None):
        """`target` goes as it is. The response has `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", target, headers={} if host is None else {"Host": host})
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def text(self, path="/", **given):
        response = self.fetch(f"{path}?{urlencode(given)}")
        assert response.status == 200, response.text
        return response.text


@pytest.fixture(scope="session")
def serve():
    """`serve(folder)` starts a server on a free port of this machine, and gives its client."""
    from ir_lab.report.explorer.server import Site, listen, server

    def start(folder, **options):
        listener = running.enter_context(listen("127.0.0.1", 0))
        servers.append(server(Site(folder, **options), listener, "127.0.0.1"))
        thread = threading.Thread(target=servers[-1].run, args=([listener],), daemon=True)
        thread.start()
        running.callback(thread.join)
        return Client(listener.getsockname()[1])

    pytest.importorskip("uvicorn")
    servers = []
    with ExitStack() as running:
        yield start
        for own in servers:
            own.should_exit = True


@pytest.fixture(scope="session")
def site(serve, study):
    return serve(study.folder)


@pytest.fixture
def small_study(tmp_path):
    """Saves a study of `documents`, by id, with BM25 and Dirichlet."""

    def make(documents, topics, grades, *, language=None, **options):
        records = [{"id": doc_id, "text": text} for doc_id, text in documents.items()]
        index = ir.Index.build(records, tmp_path / "index", language=language)
        systems = {name: ir.Retrieve(index, name) for name in ("bm25", "dirichlet")}
        data = ir.Topics.from_dict(topics), ir.Qrels.from_dict(grades)
        return ir.experiment(systems, *data, "AP", **options).save(tmp_path / "study").folder

    return make


@pytest.fixture
def forge():
    """Edits a study's manifest and mends its checksum, as whoever sends one could."""

    def edit(folder, change):
        manifest = json.loads((folder / "study.json").read_text())
        del manifest["checksum"]
        change(manifest)
        (folder / "study.json").write_text(json.dumps(manifest | {"checksum": digest(manifest)}))

    return edit
