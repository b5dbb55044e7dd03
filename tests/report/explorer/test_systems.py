"""The systems that the explorer makes again are the study's, or it says why not."""

import shutil

import pytest

import ir_lab as ir
from ir_lab.experiments.demo import Rows, run_demo
from ir_lab.experiments.demo_study import save_study
from ir_lab.report.explorer.collection import Collection, Query
from ir_lab.report.explorer.rankings_page import title_of
from ir_lab.report.explorer.site import Site

SCORER = """import dataclasses, pathlib, ir_lab as ir
pathlib.Path(__file__).with_name("ran").touch()
@dataclasses.dataclass(frozen=True)
class Mine(ir.Scorer):
    def weight(self, tf, doc, term, corpus):
        return tf / term.df
"""


def loaded(study, **options):
    [name] = study.collections
    collection = Collection(study, name, **{"index": None, "run_code": False} | options)
    for system in study.systems():
        collection.load_system(study, system)
    return collection


def assert_same(hits, expected):
    assert [hit.doc_id for hit in hits] == [hit.doc_id for hit in expected] != []
    assert [h.score for h in hits] == pytest.approx([h.score for h in expected], rel=1e-5, abs=1e-6)


@pytest.fixture(scope="module")
def collection(study):
    return loaded(study)


@pytest.fixture
def data(study):
    return study.topics(), study.qrels()


@pytest.mark.parametrize("system", ["bm25", "dirichlet", "rm3", "fused", "learned"])
def test_a_topic_typed_again_gives_the_stored_ranking(system, study, collection):
    fold = study.manifest["collections"]["words"]["systems"][system]["folds"][0]
    run, texts = study.run(system), study.topics().to_dict()
    for topic_id in fold.get("topic_ids", texts):
        assert_same(collection.hits(system, Query.typed(texts[topic_id])), run.hits(topic_id))


def test_a_new_query_gets_the_best_of_the_folds_choices(study, collection, index):
    tuning = study.tuning("tuned")
    chosen = [fold.point for fold in tuning.folds]
    best = max(chosen, key=lambda point: tuning.values[tuning.points.index(point)])

    expected = ir.Retrieve(index, ir.BM25(**best), k=30).search("w1 w2")
    assert_same(collection.hits("tuned", Query.typed("w1 w2")), expected)
    assert f"bm25(k1={best['k1']}, b={best['b']})" in collection.systems["tuned"].describe(None)


@pytest.mark.parametrize("system", ["bm25", "dirichlet", "rm3", "tuned"])
def test_the_parts_add_up_to_the_stored_score_in_every_fold(system, collection):
    for query in map(collection.query, collection.topic_ids):
        retrieve, topic = collection.systems[system].scoring(
            query.topic, query.own_id, load_models=False
        )
        hit = collection.hits(system, query)[2]
        assert retrieve.explain(topic, hit.doc_id).score == pytest.approx(hit.score, rel=1e-5)


def test_a_study_from_python_travels_with_its_index(project, index, data, tmp_path):
    own = ir.Index.open(shutil.copytree(index.path, tmp_path / "own"))
    plain = ir.Index.build(project / "docs.jsonl", tmp_path / "titles", fields="title")
    bm25, (train, test) = ir.Retrieve(own, ir.BM25(b=0.9), k=20), data[0].split(0.5)
    features = bm25 >> ir.Features(own)
    ranker = ir.SvmPropDCG(c=1).fit(features.run(train), data[1])
    systems = {
        "rocchio": bm25 >> ir.Rocchio(own, max_df=0.5) >> bm25,
        "ranker": features >> ranker,
        "fused": ir.Fuse([bm25, ir.Retrieve(plain, "ponte-croft")], k=15),
    }
    result = ir.experiment(systems, test, data[1])
    result.save(tmp_path / "study", copy_indexes=True)
    expected = {name: result.runs[name].hits(test.ids[0]) for name in systems}
    shutil.rmtree(own.path)

    collection = loaded(ir.Study.open((tmp_path / "study").rename(tmp_path / "sent")))
    for name, hits in expected.items():
        assert_same(collection.hits(name, Query.typed(test.texts[0])), hits)


def test_what_cannot_be_made_again_gives_its_reason(index, data, tmp_path):
    class Mine(ir.Stage):
        def transform(self, topics, run):
            return topics, run

    bm25 = ir.Retrieve(index)
    systems = {
        "run": bm25.run(data[0]),
        "judged": bm25 >> ir.RM3(index, docs=1, qrels=data[1]) >> bm25,
        "mine": bm25 >> Mine(),
    }
    collection = loaded(ir.experiment(systems, *data, cache=False).save(tmp_path / "study"))

    for name, reason in {"run": "elsewhere", "judged": "judgments", "mine": "its step"}.items():
        assert collection.hits(name, collection.query(collection.topic_ids[0]))
        with pytest.raises(ir.UserError, match=reason):
            collection.hits(name, Query.typed("w1"))


def test_a_topic_says_when_feedback_took_documents_out(study, index, data, tmp_path):
    bm25, given = ir.Retrieve(index), {"topic": "1"}
    systems = {"bm25": bm25, "judged": bm25 >> ir.RM3(index, docs=1, qrels=data[1]) >> bm25}
    site = Site(ir.experiment(systems, *data, cache=False).save(tmp_path / "study").folder)

    assert "were fed back" in site.page("/topic", given)
    assert "were fed back" not in site.page("/search", {"q": "w1"})
    assert "were fed back" not in Site(study.folder).page("/topic", given)


@pytest.mark.parametrize("field", ["title", "HEADLINE", "T"])
def test_a_title_is_known_by_its_field(field):
    assert title_of({"W": "Wings flutter.", field: "Wings"}) == field
    assert title_of({field: "Wings"}) is None


def test_a_file_of_python_runs_only_when_allowed(project, index, tmp_path):
    (tmp_path / "mine.py").write_text(SCORER)
    (tmp_path / "s.toml").write_text(
        f'[collections.c]\nindex = "{index.path}"\ntopics = "{project}/topics.tsv"\n'
        f'qrels = "{project}/qrels.txt"\n[systems]\nmine = "mine.py:Mine"'
    )
    study = ir.run_study(tmp_path / "s.toml", tmp_path / "study", run_code=True, cache=False)
    (tmp_path / "ran").unlink()
    given = {"q": "w1", "id": "d1"}

    site = Site(study.folder)
    assert "give --run-code" in site.page("/search", given)
    assert "give --run-code" in site.page("/document", given)
    assert "<mark" in site.page("/topic", {"topic": "1"})
    assert not (tmp_path / "ran").exists()
    assert "<tfoot>" in Site(study.folder, run_code=True).page("/document", given)


def test_an_index_that_has_changed_explains_nothing(small_study, tmp_path):
    folder = small_study({"a": "wing", "b": "tail"}, {"1": "wing"}, {"1": {"a": 1}})
    ir.Index.open(tmp_path / "index").append([{"id": "c", "text": "wing wing"}])

    page = Site(folder).page("/document", {"topic": "1", "id": "a"})
    assert page.count("index or code has changed") == 2
    assert "has changed since the study ran" in page
    assert "<tfoot>" not in page


def test_rankings_show_with_no_index_and_another_can_be_given(small_study, tmp_path):
    folder = small_study({"a": "wing", "b": "tail"}, {"1": "wing"}, {"1": {"a": 1}})
    moved, given = (tmp_path / "index").rename(tmp_path / "moved"), {"topic": "1", "id": "a"}

    site = Site(folder)
    assert "grade 1" in site.page("/topic", given)
    for page in (site.page("/document", given), site.page("/search", {"q": "wing"})):
        assert "give one with --index" in page
    assert "<tfoot>" in Site(folder, index=moved).page("/document", given)


def test_an_index_with_no_text_still_searches_and_explains(index, data, tmp_path):
    ir.export_ciff(index, tmp_path / "words.ciff")
    imported = ir.import_index(tmp_path / "words.ciff", tmp_path / "index", analyzer=ir.Analyzer())
    site = Site(ir.experiment({"bm25": ir.Retrieve(imported)}, *data).save(tmp_path / "s").folder)

    results = site.page("/search", {"q": "w1"})
    document = site.page("/document", {"topic": "1", "id": "d1"})
    assert "Query terms" in results and results.count("data-item") == 10
    assert "<tfoot>" in document
    assert all("No text is shown, because the index was imported" in p for p in (results, document))


@pytest.mark.parametrize(
    ("rule", "topic_ids", "doc_id"),
    [
        ("checked", ["001", "002"], "DOC-7"),
        ("loose", ["q1", "q2"], "doc-07"),
        ("position", ["2", "5"], "DOC-7"),
    ],
)
def test_ids_are_paired_as_the_study_paired_them(rule, topic_ids, doc_id, small_study):
    topics = dict(zip(topic_ids, ["wing", "tail"], strict=True))
    grades = {"1": {"DOC-1": 1}, "2": {"DOC-7": 2}}
    folder = small_study({"DOC-1": "wing", doc_id: "tail"}, topics, grades, ids=rule)

    collection = loaded(ir.Study.open(folder))
    query = collection.query(collection.topic_ids[1])
    [hit] = hits = collection.hits("bm25", query)
    assert (query.text, hit.doc_id, collection.grades(query, hits)) == ("tail", doc_id, {doc_id: 2})


def test_a_system_that_found_nothing_is_shown(small_study):
    topics, grades = {"1": "wing", "2": "nothing"}, {"1": {"a": 1}, "2": {"a": 1}}
    site = Site(small_study({"a": "wing"}, topics, grades))

    assert site.page("/topic", {"topic": "2"}).count("No results.") == 2
    assert "not retrieved" in site.page("/document", {"topic": "2", "id": "a"})


def test_the_demo_can_be_explored_and_spares_another_study(study, tmp_path):
    def rows(lab):
        return Rows({"bm25": ir.Retrieve(lab.index, k=10)})

    demo = run_demo(tmp_path, rows=[rows])
    page = Site(demo.study.folder).page("/search", {"q": "blackman window"})
    assert "numpy.blackman" in page and "<mark" in page

    other = shutil.copytree(study.folder, tmp_path / "other")
    assert save_study(demo.result, {}, other) is None
    assert ir.Study.open(other).manifest == study.manifest


def test_an_edited_run_is_refused(study, tmp_path):
    folder = shutil.copytree(study.folder, tmp_path / "study")
    with (folder / "collections/words/runs/rm3.trec").open("a") as run:
        run.write("1 Q0 d9 99 0 rm3\n")
    with pytest.raises(ir.UserError, match=r"rm3\.trec was changed"):
        Site(folder)


def test_a_neural_model_is_loaded_only_for_a_new_query(study, forge, tmp_path):
    def rerank(manifest):
        [fold] = manifest["collections"]["words"]["systems"]["dirichlet"]["folds"]
        fold["steps"].append({"step": "neural-rerank"})

    forge(folder := shutil.copytree(study.folder, tmp_path / "study"), rerank)
    site = Site(folder)

    assert "dense index" not in site.page("/topic", {"topic": "1"})
    assert "is not a sum over terms" in site.page("/document", {"topic": "1", "id": "d1"})
    assert "the study names no dense index" in site.page("/search", {"q": "w1"})


def test_the_measure_decides_what_is_relevant(small_study):
    documents, grades = {"a": "wing", "b": "wing tail"}, {"1": {"a": 2, "b": 1}}
    site = Site(small_study(documents, {"1": "wing"}, grades, rel=2))

    page = site.page("/topic", {"topic": "1"})
    assert "1 relevant document " in page and "grade ≥ 2" in page
    assert 'class="result g2" data-doc="a"' in page and 'class="result g0" data-doc="b"' in page


def test_the_filter_takes_words_in_any_order(small_study):
    topics = {"1": "Flutter of a wing", "2": "wing", "3": "flutter"}
    site = Site(small_study({"a": "wing flutter"}, topics, {i: {"a": 1} for i in topics}))

    page = site.page("/", {"filter": "wing  flutter"})
    assert page.count("data-item") == 1 and topics["1"] in page
