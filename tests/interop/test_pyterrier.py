"""With the real PyTerrier, but for two parts that download: Java, and drawing a schematic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyterrier as pt
import pytest

import ir_lab as ir
from ir_lab import from_pyterrier, to_pyterrier

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # PyTerrier's failed validations

WORDS = ["wing", "flutter", "heat", "layer", "shock", "wave", "plate", "cone", "jet", "drag"]
TOPICS = ir.Topics.from_dict(
    {"3": "wing flutter", "1": "heat layer", "9": "zebra", "20": "shock wave", "4": "jet drag"}
)


@pytest.fixture(autouse=True)
def _no_java():
    yield
    assert not pt.java.started()


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    rng = np.random.default_rng(0)
    documents = [
        {"id": str(n), "title": WORDS[n % 10], "body": " ".join(rng.choice(WORDS, 1 + n % 5))}
        for n in range(60)
    ]
    path = tmp_path_factory.mktemp("pyterrier") / "index"
    return ir.Index.build(documents, path, fields=["title", "body"], positions=True)


@pytest.fixture(scope="module")
def qrels():
    first_word = {"3": 0, "1": 2, "9": 3, "20": 4, "4": 8}
    return ir.Qrels.from_dict(
        {t: {str(n): 1 + n % 20 // 10 for n in range(w, 60, 10)} for t, w in first_word.items()}
    )


@pytest.fixture
def bm25(index):
    return ir.Retrieve(index, k=15)


@pytest.fixture
def rm3(index):
    return ir.RM3(index, terms=3, max_df=1)


@pytest.fixture(scope="module")
def ranker(index, qrels):
    run = (ir.Retrieve(index, k=15) >> ir.Features(index)).run(TOPICS)
    return ir.SvmPropRank(c=1).fit(run, qrels)


def rows(run):
    return run.to_frame().select("topic_id", "doc_id", "score").rows()


def frame_rows(frame):
    return list(frame[["qid", "docno", "score"]].itertuples(index=False, name=None))


def results(**columns):
    usual = {"qid": "1", "query": "wing", "docno": ["1", "2", "3"], "score": [3.0, 2.0, 1.0]}
    return pd.DataFrame({k: v for k, v in (usual | columns).items() if v is not None})


class Shortest(ir.Stage):
    def transform(self, topics, run):
        run = self.candidates(run)
        return topics, run.rescored(-run.scores)


# Dataframes


def test_topics_keep_all_that_stages_made_of_them():
    clauses = ((ir.Clause("a b", 2, phrase=True),), ())
    topics = ir.Topics(("01", "1"), ("x", ""), ({"x": 0.1}, {}), clauses, (("d",), ()))
    frame = to_pyterrier(topics)
    assert frame["query_toks"].tolist() == [{"x": 0.1}, {}]
    assert from_pyterrier(frame) == topics
    assert from_pyterrier(to_pyterrier(TOPICS)) == TOPICS


def test_a_run_keeps_its_scores_and_named_features(index, bm25):
    run = (bm25 >> ir.Features(index)).run(TOPICS)
    frame = to_pyterrier(run, TOPICS)
    assert frame.groupby("qid")["rank"].min().eq(0).all()
    back = from_pyterrier(frame.sample(frac=1, random_state=0)).select(TOPICS.ids)
    assert back.features.names == run.features.names
    assert back.to_frame().rows() == run.to_frame().rows()


def test_qrels_keep_negative_grades():
    qrels = ir.Qrels.from_dict({"1": {"a": -1, "b": 2}})
    assert to_pyterrier(qrels).to_dict("list") == {
        "qid": ["1", "1"], "docno": ["a", "b"], "label": [-1, 2]
    }  # fmt: skip
    assert from_pyterrier(to_pyterrier(qrels)).to_dict() == qrels.to_dict()


def test_ties_go_to_the_greater_id_as_text():
    run = from_pyterrier(results(qid=7, docno=[10, 9, 100], score=1.0, rank=[0, 1, 2]))
    assert rows(run) == [("7", "9", 1), ("7", "100", 1), ("7", "10", 1)]


def test_ranks_give_the_order_where_there_are_no_scores():
    run = from_pyterrier(results(score=None, rank=[2, 0, 1]))
    assert [hit.doc_id for hit in run.hits("1")] == ["2", "3", "1"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"docno": ["1", "2", "1"]}, "topic 1 has document 1 twice"),
        ({"score": [1, np.nan, 2]}, "not a number"),
        ({"score": pd.array([1, None, 2], "Float64")}, "not a number"),
        ({"docno": [1.0, 2.0, 3.0]}, "strings or whole numbers"),
        ({"docno": ["1", 2, "3"]}, "docno .* mixes types"),
        ({"docno": ["1", None, "3"]}, "is empty"),
        ({"query": ["a", "b", "a"]}, "topic 1 has several queries"),
        ({"query": [None] * 3}, "must be a string"),
        ({"features": [np.ones(1), np.ones(2), np.ones(2)]}, "all of one length"),
        ({"query_toks": [["wing"]] * 3}, "must map terms to weights"),
        ({"query": "#combine:0=0.1(#1(wing flutter))"}, "Terrier's query language"),
        ({"query": "wing^2 jet^0.5", "query_0": "wing"}, "Terrier's query language"),
    ],
)
def test_what_cannot_be_converted_is_refused(columns, message):
    with pytest.raises(ir.UserError, match=message):
        to_pyterrier(Shortest())(results(**columns))


def test_terriers_expanded_queries_become_weighted_terms():
    query = "applypipeline:off wing^0.750000000 flutter^0.250000000"
    topics = from_pyterrier(pd.DataFrame({"qid": ["1"], "query": [query], "query_0": ["Wings"]}))
    assert topics == ir.Topics(("1",), ("Wings",), ({"wing": 0.75, "flutter": 0.25},))
    typed = pd.DataFrame({"qid": ["1"], "query": ["x^2 in C#"]})
    assert from_pyterrier(typed).texts == ("x^2 in C#",)


def test_a_topic_without_toks_is_searched_by_its_text(bm25):
    queries = pd.DataFrame({"qid": ["1", "2"], "query": "wings", "query_toks": [{"jet": 1}, None]})
    expected = bm25.run(ir.Topics.from_dict({"1": "jet", "2": "wings"}))
    assert frame_rows(to_pyterrier(bm25)(queries)) == rows(expected)


# Our stages in PyTerrier


@pytest.fixture(params=["retrieve", "feedback", "judged", "learned", "fused"])
def steps(request, index, qrels, bm25, rm3, ranker):
    return {
        "retrieve": [bm25],
        "feedback": [bm25, rm3, bm25],
        "judged": [bm25, replace(rm3, qrels=qrels, docs=3), bm25],
        "learned": [bm25, ir.Features(index), ranker],
        "fused": [ir.Fuse([bm25, ir.Retrieve(index, "dirichlet", k=9)]), Shortest()],
    }[request.param]


def joined(parts):
    first, *others = parts
    return first >> joined(others) if others else first


def test_a_pipeline_gives_one_run_however_it_is_wrapped(steps):
    expected = joined(steps).run(TOPICS)
    for transformer in to_pyterrier(joined(steps)), joined(map(to_pyterrier, steps)):
        out = transformer(to_pyterrier(TOPICS))
        assert frame_rows(out) == rows(expected)
        assert {*pt.inspect.transformer_outputs(transformer, ["qid", "query"])} == {*out.columns}
        assert ["qid", "query"] in pt.inspect.transformer_inputs(transformer)
        assert transformer(to_pyterrier(TOPICS.select("9"))).empty
        back = from_pyterrier(transformer).run(TOPICS)
        assert (back.topic_ids, rows(back)) == (TOPICS.ids, rows(expected))


def test_pyterriers_experiment_gives_our_figures(steps, qrels):
    transformer = joined(map(to_pyterrier, steps)) % 10
    given = to_pyterrier(TOPICS), to_pyterrier(qrels)
    table = pt.Experiment([transformer], *given, ["map", "ndcg_cut_10"], validate="error")
    ours = ir.evaluate(qrels, joined(steps).run(TOPICS).top(10), ["AP", "nDCG@10"])
    assert table["map"][0] == pytest.approx(ours.mean("AP"))
    assert table["ndcg_cut_10"][0] == pytest.approx(ours.mean("nDCG@10"))


def test_validation_knows_what_a_stage_needs(index, bm25, rm3, ranker):
    for stage in rm3, ir.Features(index), ranker:
        assert "docno" in pt.inspect.transformer_inputs(to_pyterrier(stage))[0]
        with pytest.raises(pt.validate.InputValidationError, match="docno"):
            pt.inspect.transformer_outputs(to_pyterrier(stage), ["qid", "query"])
    with pytest.raises(pt.validate.InputValidationError, match="features"):
        pt.inspect.transformer_outputs(to_pyterrier(bm25) >> to_pyterrier(ranker), ["qid", "query"])


def test_other_columns_and_integer_ids_stay_with_their_rows(bm25):
    given = results(qid=7, docno=[1, 2, 3], quality=[0.1, 0.2, 0.3], extra=[{}, [1], "c"])
    given.index = [5, 5, 0]
    before = given.copy()
    out = to_pyterrier(Shortest())(given)
    pd.testing.assert_frame_equal(given, before)
    expected = given[::-1].assign(score=[-1.0, -2.0, -3.0], rank=[0, 1, 2]).reset_index(drop=True)
    pd.testing.assert_frame_equal(out, expected, check_like=True)
    found = to_pyterrier(bm25)(pd.DataFrame({"qid": [7], "query": ["jet"], "narrative": ["n"]}))
    assert found[["qid", "narrative"]].drop_duplicates().to_numpy().tolist() == [[7, "n"]]


def test_a_retriever_rescores_the_results_that_it_is_given(index, bm25):
    lm = ir.Retrieve(index, "dirichlet")
    union = to_pyterrier(bm25) % 4 >> (pt.Transformer.identity() ** to_pyterrier(lm))
    run = from_pyterrier(union).run(TOPICS)
    assert rows(run) == rows(bm25.run(TOPICS).top(4))
    scores = lm.run(TOPICS).to_dict()
    assert run.features.names == ("1", "2")
    assert run.features.values.tolist() == [[s, scores[t][d]] for t, d, s in rows(run)]


def test_a_stage_that_searches_anew_says_so(index, bm25, caplog):
    fused = to_pyterrier(ir.Fuse([bm25, bm25]))
    out = (to_pyterrier(bm25) % 1 >> to_pyterrier(index) >> fused).search("jet")
    assert (len(out), out["text"].count()) == (15, 1)
    assert "searched anew" in caplog.text


def test_a_new_text_pushes_the_old_one_to_query_0():
    class Shout(ir.Stage):
        def transform(self, topics, run):
            return replace(topics, texts=tuple(map(str.upper, topics.texts))), run

    out = to_pyterrier(Shout())(results(query_0="first"))
    assert out.loc[0, ["query", "query_0", "query_1"]].tolist() == ["WING", "wing", "first"]


def test_a_trainable_stage_is_an_estimator(index, bm25, qrels, ranker):
    features = bm25 >> ir.Features(index)
    pipeline = to_pyterrier(features) >> to_pyterrier(ir.Train("svm-proprank(c=1)"))
    pipeline.fit(to_pyterrier(TOPICS), to_pyterrier(qrels))
    assert frame_rows(pipeline(to_pyterrier(TOPICS))) == rows((features >> ranker).run(TOPICS))


def test_an_index_loads_text(index):
    [stored] = index.documents("2")
    assert to_pyterrier(index)(results())["text"][1] == f"{stored['title']}\n{stored['body']}"
    assert pt.text.get_text(to_pyterrier(index), "title")(results())["title"][1] == "heat"


# PyTerrier's transformers as stages


def test_text_passes_between_neighbouring_transformers(index, bm25, caplog):
    by_length = pt.apply.doc_score(lambda row: len(row["text"]))
    run = (bm25 >> from_pyterrier(to_pyterrier(index)) >> from_pyterrier(by_length)).run(TOPICS)
    candidates = bm25.run(TOPICS)
    lengths = np.array([len(text) for text in index.texts(candidates.row_doc_ids)])
    assert rows(run) == rows(candidates.rescored(lengths))
    assert run.topic_ids == TOPICS.ids
    assert "columns that stages do not carry (text)" in caplog.text


def test_passages_are_scored_and_joined_again(index, bm25):
    passages = pt.text.sliding("text", length=2, stride=1, prepend_attr=None)
    count = pt.apply.doc_score(lambda row: row["text"].count("jet"))
    stage = from_pyterrier(to_pyterrier(index) >> passages >> count >> pt.text.max_passage())
    hits = (bm25 >> stage).run(TOPICS).hits("4")
    assert {hit.doc_id for hit in hits} == {hit.doc_id for hit in bm25.search("jet drag")}
    for hit, text in zip(hits, index.texts(hit.doc_id for hit in hits), strict=True):
        assert (
            hit.score == 2 if "jet jet" in " ".join(text.split()) else hit.score == ("jet" in text)
        )


def test_a_rewriter_changes_what_is_searched_for(bm25):
    more = from_pyterrier(pt.apply.query(lambda row: row["query"] + " cone"))
    expected = replace(TOPICS, texts=tuple(f"{text} cone" for text in TOPICS.texts))
    assert rows((more >> bm25).run(TOPICS)) == rows(bm25.run(expected))


def test_weighted_terms_survive_a_transformer(bm25, rm3, caplog):
    same = from_pyterrier(pt.apply.generic(lambda frame: frame[["qid", "query"]][::-1]))
    assert (bm25 >> rm3 >> same).transform(TOPICS, None) == (bm25 >> rm3).transform(TOPICS, None)
    (bm25 >> rm3 >> from_pyterrier(pt.apply.query(lambda row: "jet"))).transform(TOPICS, None)
    assert "rewrote query but not query_toks" in caplog.text


def test_operators_work_on_our_retrievers(index, bm25):
    lm = ir.Retrieve(index, "tfidf", k=25)  # deeper, so that + leaves rows without a query
    total = from_pyterrier(2 * to_pyterrier(bm25) + to_pyterrier(lm)).run(TOPICS).to_dict()
    a, b = bm25.run(TOPICS).to_dict(), lm.run(TOPICS).to_dict()
    assert total == {
        t: {d: 2 * a[t].get(d, 0) + b[t].get(d, 0) for d in a[t] | b[t]} for t in TOPICS.ids
    }
    union = (to_pyterrier(bm25) | to_pyterrier(lm)) >> to_pyterrier(bm25)
    summed = (to_pyterrier(bm25) + to_pyterrier(lm)) >> to_pyterrier(bm25)
    assert frame_rows(union(to_pyterrier(TOPICS))) == frame_rows(summed(to_pyterrier(TOPICS)))
    assert len(union(to_pyterrier(TOPICS))) == sum(map(len, total.values()))


def test_a_retriever_that_takes_only_queries_starts_anew(bm25):
    def retrieve(frame):
        pt.validate.query_frame(frame, ["query"])
        return frame.assign(docno="x", score=1.0)

    run = (bm25 >> from_pyterrier(pt.apply.generic(retrieve))).run(TOPICS)
    assert run.to_dict() == {topic_id: {"x": 1} for topic_id in TOPICS.ids}


def test_a_foreign_retriever_leaves_out_seen_documents_and_other_topics(caplog):
    fixed = pt.Transformer.from_df(results(qid=["1", "1", "2"]), uniform=True)
    run = from_pyterrier(fixed).run(ir.Topics(("1",), ("wing",), seen=(("1",),)))
    assert run.to_dict() == {"1": {"2": 2}}
    assert "not given, left out: 2" in caplog.text


def test_our_experiment_scores_a_transformer_and_guards_its_training_topics(
    index, bm25, qrels, ranker
):
    systems = {"ours": bm25.run(TOPICS).top(3), "theirs": from_pyterrier(to_pyterrier(bm25) % 3)}
    means = ir.experiment(systems, TOPICS, qrels, ["AP"]).means
    assert means["theirs"] == means["ours"]
    learned = from_pyterrier(to_pyterrier(bm25 >> ir.Features(index) >> ranker) % 3)
    with pytest.raises(ir.UserError, match="topics that it would be scored on"):
        ir.experiment({"learned": learned}, TOPICS, qrels)


def test_mistakes_name_the_way_out(bm25):
    needs_text = pt.apply.generic(lambda frame: pt.validate.result_frame(frame, ["text"]))
    with pytest.raises(ir.UserError, match=r"ir\.from_pyterrier"):
        bm25 >> needs_text
    with pytest.raises(ir.UserError, match="needs a run"):
        from_pyterrier(needs_text).run(TOPICS)
    with pytest.raises(ir.UserError, match=r"to_pyterrier\(index\)"):
        (bm25 >> from_pyterrier(needs_text)).run(TOPICS)
    with pytest.raises(ir.UserError, match="used twice"):
        from_pyterrier(pt.apply.generic(lambda frame: pd.concat([frame, frame]))).run(TOPICS)


def test_judgments_under_the_name_relevance_are_not_taken_for_results():
    frame = pd.DataFrame({"qid": ["1"], "docno": ["a"], "relevance": [2]})
    assert ir.from_pyterrier(frame).to_dict() == {"1": {"a": 2}}
