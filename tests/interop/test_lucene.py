import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ir_lab as ir
from benchmarks.analysis import lucene_agreement, texts_of
from ir_lab.core import artifact
from ir_lab.core.fingerprint import fingerprint
from ir_lab.formats.documents import read_documents
from ir_lab.interop import lucene_building, lucene_index, lucene_postings, lucene_retrieve
from ir_lab.interop.java import anserini_jar
from ir_lab.interop.java_worker import shared_worker
from ir_lab.interop.lucene_analysis import CODES

pytestmark = pytest.mark.usefixtures("java")

HERE = Path(__file__).parent
DOCS = {
    "d1": "The wings flutter, and wings break",
    'é"\\#😀': "Flutter of panels\0 in\na wind tunnel",
    "d3": "Panels of the tunnel",
    "blank": " \n",
    "stopped": "to be or not to be",
}


@pytest.fixture(scope="module")
def cacm(data):
    return data / "adhoc/cacm-anserini"


@pytest.fixture(scope="module")
def ours(cacm, java, tmp_path_factory):
    """CACM, as we have Lucene index it."""
    return ir.LuceneIndex.build(cacm / "cacm.tar.gz", tmp_path_factory.mktemp("ours") / "index")


@pytest.fixture(scope="module")
def tiny(java, tmp_path_factory):
    return ir.LuceneIndex.build(DOCS, tmp_path_factory.mktemp("tiny") / "índice 1", threads=1)


@pytest.fixture(scope="module")
def theirs(cacm, java, tmp_path_factory):
    """A folder with indexes that Anserini built alone, and its own runs for `topics.tsv`."""
    folder = tmp_path_factory.mktemp("theirs")
    batches = read_documents(cacm / "cacm.tar.gz")
    texts = [pair for batch in batches for pair in zip(batch.ids, batch.texts(), strict=True)]
    small = [("d0", "wings wings"), ("d1", "wings panels"), ("d2", "tunnels"), ("d3", "panels")]
    collections = {
        "all": texts,
        "some": texts[-300:],
        "small": small,
        "twice": [*small, ("d0", "wings")],
    }
    for name, pairs in collections.items():
        (folder / name).mkdir()
        lines = (json.dumps({"id": doc_id, "contents": text}) + "\n" for doc_id, text in pairs)
        (folder / name / "docs.jsonl").write_text("".join(lines))
    ir.Topics.read(cacm / "topics.cacm.txt").write(folder / "topics.tsv")
    (folder / "sgml").mkdir()
    (folder / "sgml/docs.trec").write_text(
        "<DOC>\n<DOCNO>d1</DOCNO>\n<TEXT>\nwings\n</TEXT>\n</DOC>\n"
    )
    builds = {
        "vectors": "all -storeDocvectors -storeRaw",
        "bare": "some",
        "bare-unstemmed": "some -stemmer none",
        "bare-unstopped": "some -keepStopwords",
        "bare-german": "some -language de",
        "krovetz": "some -stemmer krovetz -storeContents",
        "unstopped": "some -keepStopwords -storeRaw",
        "impacts": "small -impact -pretokenized",
        "exact": "some -bm25.accurate",
        "deleted": "small -storeContents",
        "repeated": "twice -storeRaw",
        "markup": "sgml -storeRaw -collection TrecCollection",
    }
    options = "-collection JsonCollection -threads 1"
    command = [sys.executable, HERE / "anserini_alone.py", anserini_jar()]
    command += [f"{options} -index {name} -input {rest}" for name, rest in builds.items()]
    environment = os.environ | {"JAVA_HOME": str(java.parents[1])}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return folder


def ranking(index, query, **options):
    return [hit.doc_id for hit in ir.LuceneRetrieve(index, **options).search(query)]


def refusal(cli, *arguments):
    outcome = cli(*arguments)
    assert outcome.code == 2
    return outcome.err


def test_the_commands_give_anserinis_published_figures(cacm, cli, tmp_path):
    built = cli("index", cacm / "cacm.tar.gz", "-o", tmp_path / "i", "--engine", "lucene")
    assert "320,968" in built.out
    assert "14,363 terms" in cli("info", tmp_path / "i").out
    published = {
        (): (0.3123, 0.1942),
        ("--feedback", "rm3"): (0.3648, 0.2224),
        ("--model", "qld"): (0.3265, 0.1942),
        ("--model", "qld", "--feedback", "rm3"): (0.3629, 0.2250),
    }
    run = tmp_path / "run.trec"
    for options, figures in published.items():
        assert (
            cli("search", tmp_path / "i", cacm / "topics.cacm.txt", "-o", run, *options).code == 0
        )
        # 55 judgments lack their ids' zeros, and the published figures count them as misses.
        measures = ("-m", "AP", "-m", "P@30", "--ids", "exact", "--format", "json")
        scored = json.loads(cli("evaluate", cacm / "qrels.cacm.txt", run, *measures).out)
        assert tuple(round(mean, 4) for mean in scored["runs"]["run.trec"].values()) == figures
    assert cli("reproduce", run).code == 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("qld", {"model": "qld(mu=300)"}),
        ("bm25", {"model": ir.BM25(1.2, 0.75)}),
        ("rm3", {"model": "bm25(k1=1.2, b=0.75)", "feedback": "rm3(docs=5,terms=15,original=0.3)"}),
    ],
)
def test_runs_are_anserinis_own_on_its_index_and_on_ours(theirs, ours, monkeypatch, name, options):
    monkeypatch.setattr(lucene_retrieve, "_MAX_BATCH_TOPICS", 25)
    topics, expected = ir.Topics.read(theirs / "topics.tsv"), ir.Run.read(theirs / f"{name}.trec")
    for index, threads in ((ours, 2), (ir.LuceneIndex.open(theirs / "vectors"), 1)):
        run = ir.LuceneRetrieve(index, k=100, threads=threads, **options).run(topics)
        assert run.row_doc_ids.equals(expected.row_doc_ids)
        assert np.array_equal(run.scores, expected.scores.astype(np.float32))


@pytest.mark.parametrize("feedback", [None, "rm3"])
def test_topics_searched_one_by_one_rank_as_in_a_batch(ours, cacm, feedback):
    topics = ir.Topics.read(cacm / "topics.cacm.txt")[:8]
    lucene = ir.LuceneRetrieve(ours, feedback=feedback, k=50)
    batch = lucene.run(topics)
    single = lucene.run(replace(topics, seen=(("no such id",),) * 8))
    assert single.row_doc_ids.equals(batch.row_doc_ids)
    assert np.array_equal(single.scores, batch.scores)
    best = batch.row_doc_ids[0]
    rest = lucene.run(replace(topics[:1], seen=((best,),))).row_doc_ids
    assert len(rest) == 50 and best not in rest


def test_rm3_reads_more_documents_than_the_50_of_anserinis_batches(ours):
    fewer, more = (
        ir.LuceneRetrieve(ours, feedback=f"rm3(docs={n})", k=5).search("computer programs")
        for n in (50, 200)
    )
    assert fewer != more


def test_text_that_starts_like_a_byte_order_mark_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(lucene_index, "_BATCH_TERMS", 1)
    docs = {"\ufeffa": "\ufeffx y", "b": "\ufffez y"}
    index = ir.LuceneIndex.build(docs, tmp_path / "a", analyzer=ir.LuceneAnalyzer(analyzed=True))
    hits = ir.LuceneRetrieve(index).run(ir.Topics(("1",), ("y",), seen=(("b",),))).hits("1")
    assert [hit.doc_id for hit in hits] == ranking(index, "\ufeffx") == ["\ufeffa"]
    imported = ir.import_index(index.path, tmp_path / "b", threads=1)
    assert set(imported.vocabulary()["term"]) == {"\ufeffx", "\ufffez", "y"}
    assert imported.texts(list(docs)) == list(docs.values())


@pytest.mark.parametrize(
    ("source", "step"),
    [("adhoc/scifact/corpus.jsonl.gz", 1), ("bench/enwiki-passages", 50)],
)
def test_our_english_analyzer_gives_lucenes_terms(data, source, step):
    files = sorted((data / source).rglob("*.jsonl.gz")) or data / source
    n_tokens, of_theirs, of_ours = lucene_agreement(texts_of(files)[::step])
    assert n_tokens > 500_000
    assert min(of_theirs, of_ours) >= 0.999


def test_odd_ids_and_empty_documents(tiny):
    assert ranking(tiny, "fluttering") == ["d1", 'é"\\#😀']
    assert (len(tiny), tiny.facts.n_with_terms) == (4, 3)
    run = ir.LuceneRetrieve(tiny, feedback="rm3").run(ir.Topics(("1", "2"), ("", "the")))
    assert (run.topic_ids, len(run)) == (("1", "2"), 0)
    assert len(ir.LuceneRetrieve(tiny).run(ir.Topics((), ()))) == 0


def test_a_query_is_words_however_many(tiny):
    filler = " ".join(f"w{i}" for i in range(5000))
    assert ranking(
        tiny, f'{filler} -id:"break* OR (', k=10**12, feedback="rm3(docs=9999999999)"
    ) == ["d1"]


def test_rewritten_topics_are_honoured_or_refused(tiny):
    lucene = ir.LuceneRetrieve(tiny)
    [once] = lucene.search("break")
    [weighted] = lucene.run(ir.Topics.weighted({"1": {"breaking": 3}})).hits("1")
    assert weighted.score == pytest.approx(3 * once.score, abs=1e-3)
    rewritten = ir.Topics(("1",), ("wings",), terms=({"panel": 1.0},), seen=(("d3",),))
    assert lucene.run(rewritten).row_doc_ids.to_list() == ['é"\\#😀']
    for query, cause in [({"wing": -1}, "negative"), ([ir.Clause("a b", phrase=True)], "phrases")]:
        with pytest.raises(ir.UserError, match=cause):
            lucene.run(ir.Topics.weighted({"1": query}))
    with pytest.raises(ir.UserError, match="text alone"):
        ir.LuceneRetrieve(tiny, feedback="rm3").run(rewritten)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "ponte-croft"], "ir-lab import"),
        (["--model", "bm25(mu=3)"], "unknown bm25 parameter"),
        (["--feedback", "rocchio"], "feedback is rm3"),
        (["--feedback", "rm3(max_df=0.5)"], "only docs, terms and original"),
        (["--feedback", "rm3", "--feedback-qrels", "q"], "leave out --feedback-qrels"),
        (["--approximate", "hnsw"], "leave out --approximate"),
        (["--stemmer", "none"], "queries must share"),
    ],
)
def test_search_refuses_what_lucene_would_ignore(tiny, cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q").write_text("1 0 a 1\n")
    (topics := tmp_path / "topics.tsv").write_text("1\twings\n")
    assert cause in refusal(cli, "search", tiny.path, topics, "-o", tmp_path / "run", *options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--language", "cs"], "no analyzer for the language"),
        (["--language", "de", "--stemmer", "none"], "would ignore"),
        (["--stemmer", "porter2"], "porter, krovetz, none"),
        (["--append", "--impacts"], "leave out --append, --impacts"),
    ],
)
def test_index_refuses_what_lucene_would_ignore(cli, tmp_path, options, cause):
    assert cause in refusal(cli, "index", "x", "-o", tmp_path / "i", "--engine", "lucene", *options)


def test_every_language_has_its_own_analyzer():
    text = "The pilot's Häuser, ДОМАМИ 图书馆"
    assert ir.LuceneAnalyzer(stemmer="none", stopwords=["Pilot"]).terms("The pilot's wings") == [
        "the",
        "wings",
    ]
    english = ir.LuceneAnalyzer().terms(text)
    for code in CODES:
        assert (ir.LuceneAnalyzer(code).terms(text) == english) == (code == "en")


def test_queries_and_rm3_follow_the_language_of_the_index(cli, tmp_path):
    docs = {"a": "домами крыши", "b": "крышами", **{f"f{i}": "другое" for i in range(30)}}
    index = ir.LuceneIndex.build(docs, tmp_path / "i", language="Russian")
    assert ranking(index, "дома") == ["a"]
    assert ranking(index, "дома", feedback="rm3") == ["a", "b"]
    with pytest.raises(ir.UserError, match="no analyzer of ours"):
        ir.LuceneRetrieve(index).run(ir.Topics(("1",), ("",), terms=({"дом": 1},)))
    assert "--analyzed" in refusal(
        cli, "import", index.path, "-o", tmp_path / "o", "--language", "ru"
    )


@pytest.mark.parametrize(
    ("name", "analysis"),
    [
        ("bare-unstemmed", {"stemmer": "none"}),
        ("bare-unstopped", {"stopwords": "none"}),
        ("bare-german", {"language": "de"}),
        ("krovetz", {"stemmer": "krovetz"}),
        ("unstopped", {"stopwords": "none"}),
    ],
)
def test_another_analyzer_must_be_named(theirs, cli, tmp_path, name, analysis):
    search = ("search", theirs / name, theirs / "topics.tsv", "-o", tmp_path / "run", "-k", 5)
    assert "default analysis cannot be assumed" in refusal(cli, *search)
    [(option, value)] = analysis.items()
    assert cli(*search, f"--{option}", value).code == cli(*search, "--analyzed").code == 0
    assert "was not built with" in refusal(cli, *search, "--language", "en")


def test_an_index_made_elsewhere_is_used_only_for_what_it_holds(theirs, cli, tmp_path):
    def search(name, *options):
        return ("search", theirs / name, theirs / "topics.tsv", "-o", tmp_path / "run", *options)

    assert cli(*search("bare")).code == 0
    assert cli("reproduce", tmp_path / "run").code == 0
    assert "--storeDocvectors" in refusal(cli, *search("bare", "--feedback", "rm3"))
    assert "-impact" in refusal(cli, *search("impacts", "--analyzed"))
    assert "-bm25.accurate" in refusal(cli, *search("exact"))
    assert "without document vectors" in cli("info", theirs / "bare").out
    assert "ir-lab import" in refusal(cli, "explain", theirs / "bare", "wing", "d1")
    replacing = ("index", "x", "-o", theirs / "bare", "--overwrite", "--engine", "lucene")
    assert "never replaced" in refusal(cli, *replacing)
    with pytest.raises(ir.UserError, match="two documents with the id 'd0'"):
        ranking(ir.LuceneIndex.open(theirs / "repeated"), "wings")


def test_a_failed_build_leaves_the_old_index_and_a_good_one_only_the_new(
    tiny, tmp_path, monkeypatch
):
    path = Path(shutil.copytree(tiny.path, tmp_path / "index"))
    old, new = ir.LuceneIndex.open(path), {"new": "wings"}
    (path / "_notes.txt").write_text("mine")
    with pytest.raises(ir.UserError, match="--overwrite"):
        ir.LuceneIndex.build(new, path)
    with pytest.raises(ir.UserError, match="already used"):
        ir.LuceneIndex.build([("a", "wings"), ("a", "")], path, overwrite=True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(artifact, "atomic_file", lambda path: 1 / 0)  # the new files are in by then
        ir.LuceneIndex.build(new, path, overwrite=True)
    assert ranking(ir.LuceneIndex.open(path), "wings") == ["d1"]

    built = ir.LuceneIndex.build(new, path, overwrite=True)
    assert ranking(built, "wings") == ["new"]
    assert fingerprint(built) != fingerprint(old) == fingerprint(tiny)
    parts = json.loads((path / "ir-lab.json").read_text())["parts"]
    assert {file.name for file in path.iterdir()} == {*parts, "ir-lab.json", "_notes.txt"}
    with pytest.raises(ir.UserError, match="open it again"):
        ranking(old, "wings")


def test_a_document_that_anserini_drops_in_silence_stops_the_build(tmp_path, monkeypatch):
    monkeypatch.setattr(lucene_building, "MAX_ID_BYTES", 10**6)
    with pytest.raises(ir.UserError, match="failed on 1 of a batch of 2"):
        ir.LuceneIndex.build({"a": "wings", "b" * 40_000: "wings"}, tmp_path / "index")
    assert not list(tmp_path.iterdir())


def test_damage_is_found(tiny, cli, tmp_path):
    path = Path(shutil.copytree(tiny.path, tmp_path / "index"))
    [postings] = path.glob("*.doc")
    data = bytearray(postings.read_bytes())
    data[-18] ^= 1
    postings.write_bytes(data)
    assert "damaged" in refusal(cli, "info", path)
    assert "damaged" in refusal(cli, "import", path, "-o", tmp_path / "imported")


def test_an_index_of_the_first_format_opens():
    assert ranking(ir.LuceneIndex.open(HERE / "lucene-v1"), "wings") == ["d1"]


def test_an_import_has_exactly_lucenes_terms(theirs, ours, cacm, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(lucene_postings, "_BATCH_POSTINGS", 20_000)
    monkeypatch.setattr(lucene_postings, "_BATCH_CHARACTERS", 300_000)
    assert cli("import", ours.path, "-o", tmp_path / "a").code == 0
    foreign = ("import", theirs / "vectors", "-o", tmp_path / "b")
    assert "--language en" in refusal(cli, *foreign)
    assert "did not make the terms" in refusal(cli, *foreign, "--stemmer", "none")
    assert cli(*foreign, "--language", "en").code == 0

    # The same terms, by another road: Lucene's analyzer, and then our own indexer.
    docs = pl.read_ndjson(theirs / "all/docs.jsonl")
    analysed = map(" ".join, ours.analyzer.terms_of(docs["contents"]))
    verbatim = ir.Analyzer("none")
    terms = [text.split() for text in analysed]
    spelling = {term: f"t{i}" for i, term in enumerate({t for own in terms for t in own})}
    respelled = zip(docs["id"], (" ".join(map(spelling.get, own)) for own in terms), strict=True)
    direct = ir.Index.build(list(respelled), tmp_path / "c", analyzer=verbatim)
    topics = ir.Topics.read(cacm / "topics.cacm.txt")[:16]
    queries = [" ".join(spelling.get(t, "") for t in ir.Analyzer().terms(q)) for q in topics.texts]
    for name in "ab":
        index = ir.Index.open(tmp_path / name)
        assert (index.n_tokens, index.vocabulary().height) == (320_968, 14_363)
        assert index.lengths(docs["id"]).tolist() == list(map(len, terms))
        assert index.texts(docs["id"]) == docs["contents"].to_list()
        for model in ("bm25", "ponte-croft"):
            run = ir.Retrieve(index, model, k=20).run(topics)
            expected = ir.Retrieve(direct, model, k=20).run(ir.Topics(topics.ids, queries))
            assert run.row_doc_ids.equals(expected.row_doc_ids)
            assert run.scores == pytest.approx(expected.scores, rel=1e-5)


def test_an_import_leaves_out_deleted_documents_and_keeps_impacts(theirs, tmp_path):
    index = ir.import_index(theirs / "deleted", tmp_path / "a", analyzer=ir.Analyzer())
    assert index.vocabulary().rows() == [("panel", 1, 1), ("tunnel", 1, 1), ("wing", 1, 2)]
    assert [hit.doc_id for hit in ir.Retrieve(index).search("panels")] == ["d3"]
    assert index.texts(["d2"]) == ["tunnels"]
    weights = ir.import_index(theirs / "impacts", tmp_path / "b")
    assert [hit[:2] for hit in ir.Retrieve(weights).search("wings")] == [("d0", 2), ("d1", 1)]


def test_raw_documents_are_kept_but_never_taken_for_the_indexed_text(theirs, tmp_path):
    index = ir.import_index(theirs / "markup", tmp_path / "a", analyzer=ir.Analyzer())
    assert "<TEXT>" in index.documents(["d1"])[0]["raw"]
    with pytest.raises(ir.UserError, match="markup"):
        (ir.Retrieve(index) >> ir.Features(index)).run(ir.Topics(("1",), ("wings",)))


def test_an_experiment_file_carries_lucene_as_a_row(cacm, theirs, cli, tmp_path):
    data = f"topics = '{cacm}/topics.cacm.txt'\nqrels = '{cacm}/qrels.cacm.txt'"
    (file := tmp_path / "study.toml").write_text(f"""
        measures = "AP"
        ids = "exact"
        [collections.built]
        documents = '{cacm}/cacm.tar.gz'
        {data}
        [collections.given]
        lucene_index = '{theirs}/vectors'
        {data}
        [systems]
        anserini = "lucene(model='bm25(k1=0.9)', feedback=rm3) >> top(k=1000)"
    """)
    outcome = cli("run", file, "-o", tmp_path / "study")
    assert outcome.out.count("0.3648") == 2, outcome.err
    assert "not cached" not in outcome.err


def test_java_ends_on_an_interrupt_and_starts_again(tiny):
    tiny.verify()
    process = shared_worker()._process
    process.send_signal(signal.SIGSTOP)  # so that the answer never comes
    threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1)).start()
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        ir.LuceneAnalyzer().terms("wings")
    signal.signal(signal.SIGUSR1, before)
    assert process.poll() is not None
    assert ranking(tiny, "wings") == ["d1"]
    shared_worker()._process.send_signal(signal.SIGTERM)  # between requests
    shared_worker()._process.wait()
    assert ranking(tiny, "wings") == ["d1"]


def test_a_java_that_is_killed_while_working_is_reported(tiny):
    tiny.verify()
    process = shared_worker()._process
    process.send_signal(signal.SIGSTOP)
    threading.Timer(0.1, process.kill).start()
    with pytest.raises(ir.UserError, match="status -9; it may have been killed"):
        tiny.verify()


def test_java_ends_with_a_parent_that_is_killed():
    """The worker inherits the end of a pipe as its standard error, which closes when it ends."""
    script = """if True:
        import os, sys, ir_lab as ir
        from ir_lab.interop import java_worker
        java_worker.TemporaryFile = lambda: sys.stderr
        ir.LuceneAnalyzer().terms("wings")
        assert not {"pyserini", "jnius"} & set(sys.modules)
        os.kill(os.getpid(), 9)
    """
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=300)
    assert ended.returncode == -9
