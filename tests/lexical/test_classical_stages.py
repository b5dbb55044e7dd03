"""The stages built on classifiers and taggers, and the HMM's weight."""

from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import ir_lab as ir
from ir_lab.core.topics import Clause

LANGUAGE = Path(__file__).parents[1] / "language"
SPAM = LANGUAGE / "classifiers" / "fixtures" / "naive-bayes-v1.classifier"
SLOTS = LANGUAGE / "taggers" / "fixtures" / "hmm-v1.tagger"
DOCS = {
    "spam": ("wing", "cash cash prize"),
    "flutter": ("wing", "flutter lunch"),
    "akin": ("tail", "flutter"),
    "bird": ("wing", "bird nest"),
    "nest": ("egg", "bird nest"),
    "cast": ("tom hanks", "sails home"),
    "apart": ("sails home", "hanks tom"),
    "empty": ("", ""),
}
TOPICS = ir.Topics.from_dict({"1": "wing", "2": "nothing"})


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    docs = [{"id": i, "title": title, "text": text} for i, (title, text) in DOCS.items()]
    return ir.Index.build(docs, tmp_path_factory.mktemp("classical") / "index", positions=True)


def ranking(run, topic_id="1"):
    return [hit.doc_id for hit in run.hits(topic_id)]


def test_the_filter_drops_spam_and_keeps_the_order(index):
    search, classifier = ir.Retrieve(index), ir.Classifier.load(SPAM)
    others = [doc_id for doc_id in ranking(search.run(TOPICS)) if doc_id != "spam"]
    for options, expected in [
        ({"avoid": "spam"}, others),
        ({"want": "spam"}, ["spam"]),
        ({"want": "ham", "threshold": 0}, ranking(search.run(TOPICS))),
    ]:
        run = (search >> ir.ClassifierFilter(index, classifier, **options)).run(TOPICS)
        assert (ranking(run), run.topic_ids) == (expected, ("1", "2"))
    with pytest.raises(ir.UserError, match="unknown label 'junk'; choose from ham, spam"):
        ir.ClassifierFilter(index, classifier, avoid="junk")


def test_the_prior_adds_the_log_probability(index):
    run = ir.Run.from_dict({"1": {"spam": 2.0, "bird": 1.0}, "2": {"bird": 0.0}})
    prior = ir.ClassifierPrior(index, ir.Classifier.load(SPAM), avoid="spam", weight=2)
    ham, spam = 3 / 5 / 22**3, 2 / 5 * 3 * 3 * 2 / 17**3
    scores = prior.transform(TOPICS, run)[1].to_dict()
    assert scores["1"] == pytest.approx(
        {"bird": 1 + 2 * np.log(3 / 5), "spam": 2 + 2 * np.log(ham / (ham + spam))}
    )
    assert scores["2"] == pytest.approx({"bird": 2 * np.log(3 / 5)})
    assert len(prior.transform(TOPICS, run.select(["3"]))[1]) == 0


@pytest.mark.parametrize("model", ["maxent", "naive-bayes", "naive-bayes(events=bernoulli)"])
def test_feedback_lifts_documents_like_the_top_ones(index, model):
    scores = {"flutter": 4.0, "nest": 3.0, "akin": 2.0, "bird": 1.0}
    run = ir.Run.from_dict({"0": {}, "2": {"empty": 1.0}, "1": scores})
    topics = ir.Topics.from_dict(dict.fromkeys("012", ""))

    def rerank(**options):
        stage = ir.ClassifierRerank(index, model=model, docs=1, negatives=1, **options)
        return stage.transform(topics, run)[1]

    assert ranking(rerank(weight=1))[:2] == ["flutter", "akin"]
    assert ranking(rerank(weight=1), "2") == ["empty"]
    assert ranking(rerank(weight=0)) == list(scores)
    run = run.select(["0"])
    assert len(rerank()) == 0


def test_judged_feedback_learns_from_the_top_alone_and_leaves_it_out(index):
    run = ir.Run.from_dict({"1": {"flutter": 5, "nest": 4, "akin": 3, "bird": 2, "cast": 1}})
    qrels = ir.Qrels.from_dict({"1": {"nest": 1, "akin": 1}})
    stage = ir.ClassifierRerank(index, docs=2, negatives=1, weight=1, qrels=qrels)
    topics, reranked = stage.transform(TOPICS[:1], run)
    assert topics.seen == (("flutter", "nest"),)
    assert ranking(reranked)[0] == "bird" and set(ranking(reranked)) == {"bird", "akin", "cast"}


def test_judged_feedback_leaves_the_same_collection_as_search(index, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("topics.tsv").write_text("1\twing flutter\n")
    Path("qrels").write_text("1 0 flutter 1\n1 0 bird 1\n")
    search = ["search", index.path, "topics.tsv", "-o"]
    rerank = ["classify", "rerank", index.path, "run", "-o", "out", "--docs=1"]
    judged = ["--feedback-qrels", "qrels", "--residual-qrels"]
    cli(*search, "run")

    assert cli(*search, "rest", "--feedback=none(docs=1)", *judged, "theirs").code == 0
    assert cli(*rerank, *judged, "ours").code == 0

    assert Path("ours").read_text() == Path("theirs").read_text() == "1 0 bird 1\n"
    assert set(ranking(ir.Run.read("out"))) == set(ranking(ir.Run.read("rest")))
    assert "no --feedback-qrels" in cli(*rerank, "--residual-qrels", "ours").err
    assert "both outputs" in cli(*rerank, *judged, "out").err
    assert "inputs" in cli(*rerank, *judged, "qrels").err


def test_a_path_in_place_of_a_model_is_refused(index):
    with pytest.raises(ir.UserError, match=r"Classifier\.load"):
        ir.ClassifierFilter(index, SPAM, avoid="spam")
    with pytest.raises(ir.UserError, match=r"Tagger\.load"):
        ir.TagQueries(SLOTS, term_weight=1)


def test_spans_become_clauses():
    topics = ir.Topics.from_dict({"1": "comedy with Tom Hanks", "2": ""})
    stage = ir.TagQueries(
        ir.Tagger.load(SLOTS),
        types="ACTOR:cast, GENRE",
        term_weight=1,
        phrase_weight=2,
        field_weight=3,
    )
    assert stage.transform(topics, None)[0].clauses == (
        (
            Clause("comedy", 1),
            Clause("Tom Hanks", 1),
            Clause("Tom Hanks", 2, phrase=True),
            Clause("Tom Hanks", 3, field="cast"),
        ),
        (),
    )
    with pytest.raises(ir.UserError, match="unknown span type 'NP'; choose from ACTOR, GENRE"):
        ir.TagQueries(stage.tagger, types="NP")
    with pytest.raises(ir.UserError, match="give field"):
        ir.TagQueries(stage.tagger, field_weight=1)


@pytest.mark.parametrize("options", [{"phrase_weight": 1}, {"field_weight": 1, "field": "title"}])
def test_a_tagged_phrase_or_field_breaks_a_tie(index, options):
    topics, search = ir.Topics.from_dict({"1": "films with tom hanks"}), ir.Retrieve(index)
    plain = search.run(topics).to_dict()["1"]
    tagged = (ir.TagQueries(ir.Tagger.load(SLOTS), **options) >> search).run(topics).to_dict()["1"]
    assert plain["cast"] == plain["apart"] == pytest.approx(tagged["apart"])
    assert tagged["cast"] > tagged["apart"]


def test_the_hmm_weight_maximises_the_likelihood(index, caplog):
    topics = ir.Topics.from_dict({"1": "wing flutter flutter unheard", "2": "bird egg cash"})
    judged = {"1": {"flutter": 1, "akin": 2, "spam": 0, "empty": 1}, "2": {"bird": 1, "gone": 1}}
    # (tf / length, cf) for each query token and relevant document.
    tokens = [(1 / 3, 3), *[(1 / 3, 2), (1 / 2, 2)] * 2, (0, 3), (1 / 3, 2), (0, 1), (0, 2)]
    best = minimize_scalar(
        lambda a: -sum(np.log(a * cf / 23 + (1 - a) * p) for p, cf in tokens), bounds=(0.01, 0.99)
    )
    scorer = ir.fit_hmm(index, topics, ir.Qrels.from_dict(judged))
    assert isinstance(scorer, ir.JelinekMercer)
    assert scorer.smoothing == pytest.approx(best.x, abs=1e-4)
    assert "Left out 1 judgments" in caplog.text


@pytest.mark.parametrize("judged", [{"9": {"bird": 1}}, {"1": {"nest": 1}}, {"1": {"bird": 0}}])
def test_the_hmm_needs_something_to_learn_from(index, judged):
    with pytest.raises(ir.UserError, match="nothing to learn from"):
        ir.fit_hmm(index, TOPICS, ir.Qrels.from_dict(judged))


def test_the_stages_from_the_command_line(index, cli, tmp_path):
    topics, run, out = tmp_path / "topics.tsv", tmp_path / "run", tmp_path / "out"
    ir.Run.from_dict({"1": {"spam": 3.0, "flutter": 2.9, "bird": 1.0}}).write(run)
    for verb, expected in [("filter", ["flutter", "bird"]), ("prior", ["flutter", "bird", "spam"])]:
        assert cli("classify", verb, SPAM, index.path, run, "-o", out, "--avoid", "spam").code == 0
        assert ranking(ir.Run.read(out)) == expected
    assert cli("classify", "rerank", index.path, run, "-o", out, "--docs", 1).code == 0
    assert ranking(ir.Run.read(out))[0] == "spam"
    topics.write_text("1\tsails with tom hanks\n")
    removed = ["--types", "ACTOR", "--term-weight", -1]
    assert cli("tag", "search", SLOTS, index.path, topics, "-o", out, *removed).code == 0
    expected = ir.Retrieve(index).run(ir.Topics.from_dict({"1": "sails"})).to_dict()["1"]
    assert ir.Run.read(out).to_dict()["1"] == pytest.approx(expected)
