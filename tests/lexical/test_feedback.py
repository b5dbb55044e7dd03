"""Feedback against its definitions, one topic and one document at a time."""

import math
from collections import Counter

import numpy as np
import pytest

import ir_lab as ir
from ir_lab.lexical import feedback
from ir_lab.lexical.models import SCORERS

TOPICS = ir.Topics.from_dict({"1": "w20 w31 w20", "2": "w3 w50 unseen", "3": "unseen", "4": "w44"})
RNG = np.random.default_rng(0)
DOCS = {
    f"d{i}": [f"w{word}" for word in RNG.zipf(1.1, RNG.integers(1, 60)) % 150] for i in range(200)
}
BAGS = {doc_id: Counter(words) for doc_id, words in DOCS.items()}
DF = Counter(word for bag in BAGS.values() for word in bag)
CF = sum(BAGS.values(), Counter())
QRELS = ir.Qrels.from_dict({t: {f"d{i}": i % 3 for i in range(180)} for t in ("1", "2", "3")})
OPTIONS = {"docs": 6, "terms": 5, "max_df": 0.2}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    texts = [(doc_id, " ".join(words)) for doc_id, words in DOCS.items()]
    path = tmp_path_factory.mktemp("feedback") / "index"
    return ir.Index.build(texts[:130], path, positions=True).append(texts[130:])


def best(weights, n):
    ranked = sorted(weights, key=lambda word: (-round(weights[word], 12), word))
    return {word: weights[word] for word in ranked[:n] if weights[word] > 0}


def fit(doc_id):
    return {word: tf for word, tf in BAGS[doc_id].items() if DF[word] <= 0.2 * len(DOCS)}


def rm3(query, relevant, others):
    model = Counter()
    for doc_id, weight in relevant.items():
        kept = best(fit(doc_id), 5)
        model.update({word: weight * tf / sum(kept.values()) for word, tf in kept.items()})
    if not (model := Counter(best(model, 5))):
        return query
    share = 0.5 * query.total() / model.total()
    return {word: 0.5 * query[word] + share * model[word] for word in query | model}


def rocchio(query, relevant, others):
    moved = Counter()
    for group, pull in ((relevant, 0.75), (others, -0.15)):
        for doc_id in group:
            vector = {w: tf * math.log((len(DOCS) + 1) / DF[w]) for w, tf in fit(doc_id).items()}
            norm = math.hypot(*vector.values())
            moved.update({w: pull / len(group) * value / norm for w, value in vector.items()})
    length = math.hypot(*query.values())
    mixed = {word: query[word] + length * moved[word] for word in [*query, *best(moved, 5)]}
    return {word: weight for word, weight in mixed.items() if weight > 0}


def ratio(query, relevant, others):
    sums = Counter()
    for doc_id in relevant:
        for word, tf in fit(doc_id).items():
            p_avg = sum(bag[word] / bag.total() for bag in BAGS.values()) / DF[word]
            mean_tf = p_avg * len(DOCS[doc_id])
            risk = 1 / (1 + mean_tf) * (mean_tf / (1 + mean_tf)) ** tf
            p = min((tf / len(DOCS[doc_id])) ** (1 - risk) * p_avg**risk, 1 - 1e-6)
            sums[word] += math.log(p / (CF[word] / CF.total())) * (word not in query)
    return dict(query) | dict.fromkeys(best(sums, 5), 1)


@pytest.mark.parametrize("qrels", [None, QRELS], ids=["pseudo", "judged"])
@pytest.mark.parametrize("model", ["bm25", "dirichlet"])
@pytest.mark.parametrize(
    ("method", "slow"), [(ir.RM3, rm3), (ir.Rocchio, rocchio), (ir.Ratio, ratio)]
)
def test_the_new_query_follows_the_definition(index, method, slow, model, qrels):
    run = ir.Retrieve(index, model).run(TOPICS)
    rewritten, _ = method(index, qrels=qrels, **OPTIONS).transform(TOPICS, run)
    for topic_id, text, terms in zip(TOPICS.ids, TOPICS.texts, rewritten.terms, strict=True):
        shown = {hit.doc_id: hit.score for hit in run.hits(topic_id)[:6]}
        relevant = {i: score if model == "bm25" else math.exp(score) for i, score in shown.items()}
        if qrels:
            relevant = {i: 1 for i in shown if qrels.to_dict().get(topic_id, {}).get(i)}
        others = [doc_id for doc_id in shown if doc_id not in relevant]
        assert terms == pytest.approx(dict(slow(Counter(text.split()), relevant, others)))


@pytest.mark.parametrize("model", [model() for model in SCORERS if model is not ir.Impact], ids=str)
def test_every_model_takes_feedback(index, model):
    retrieve = ir.Retrieve(index, model, k=20)
    expanded, _ = (retrieve >> ir.RM3(index, **OPTIONS)).transform(TOPICS, None)
    hit = retrieve.run(expanded).hits("4")[0]
    parts = retrieve.explain(expanded.select(["4"]), hit.doc_id).parts
    assert len(parts) >= 5
    assert sum(part.value for part in parts) == pytest.approx(hit.score, rel=1e-5)


def test_a_topics_expansion_does_not_depend_on_its_batch(index, monkeypatch):
    pipeline = ir.Retrieve(index) >> ir.Rocchio(index, **OPTIONS)
    together = pipeline.transform(TOPICS, None)[0]
    monkeypatch.setattr(feedback, "_DOCS_AT_ONCE", 1)
    assert pipeline.transform(TOPICS, None)[0] == together


def test_phrases_keep_their_share_of_the_query(index):
    clauses = [ir.Clause("w20", 3), ir.Clause("w1 w2", 2, phrase=True)]
    pipeline = ir.Retrieve(index) >> ir.RM3(index, original=0.25, **OPTIONS)
    expanded, _ = pipeline.transform(ir.Topics.weighted({"1": clauses}), None)
    assert expanded.clauses == ((ir.Clause("w1 w2", 0.5, phrase=True),),)
    assert sum(expanded.terms[0].values()) == pytest.approx(3)


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("крыло", ["крыло флаттер", "флаттер опасен"]),
        ("机翼", ["机翼 颤振", "颤振 危险"]),
        ("جناح", ["جناح رفرفة", "رفرفة خطر"]),
    ],
)
def test_any_script_is_expanded(tmp_path, query, texts):
    index = ir.Index.build(dict(zip("ab", texts, strict=True)), tmp_path / "index")
    bm25, topics = ir.Retrieve(index), ir.Topics.from_dict({"1": query})
    assert list(bm25.run(topics).to_dict()["1"]) == ["a"]
    assert list((bm25 >> ir.RM3(index, max_df=1) >> bm25).run(topics).to_dict()["1"]) == ["a", "b"]


def test_judged_documents_are_not_retrieved_again(index):
    bm25 = ir.Retrieve(index, k=5)
    deep = ir.Retrieve(index, k=15).run(TOPICS).to_dict()
    skip = ir.NoFeedback(index, qrels=QRELS, docs=5)
    once, twice = bm25 >> skip >> bm25, bm25 >> skip >> bm25 >> skip >> bm25
    for pipeline, start in ((once, 5), (twice, 10)):
        for topic_id, results in pipeline.run(TOPICS).to_dict().items():
            assert list(results) == list(deep[topic_id])[start : start + 5]


def test_feedback_needs_a_search_on_either_side(index):
    with pytest.raises(ir.UserError, match="needs a run"):
        ir.RM3(index).run(TOPICS)
    with pytest.raises(ir.UserError, match="add a stage that retrieves"):
        (ir.Retrieve(index) >> ir.RM3(index)).run(TOPICS)


def test_the_command_line_scores_judged_feedback_on_the_residual_collection(index, cli, tmp_path):
    topics, qrels, run, left = (tmp_path / name for name in ("topics", "qrels", "run", "left"))
    TOPICS.write(topics)
    QRELS.write(qrels)
    search = ("search", index.path, topics, "-o", run, "--feedback", "rm3(docs=4, max_df=0.2)")
    assert cli(*search, "--feedback-qrels", qrels, "--residual-qrels", left).code == 0

    bm25 = ir.Retrieve(index)
    expected = (bm25 >> ir.RM3(index, docs=4, max_df=0.2, qrels=QRELS) >> bm25).run(TOPICS)
    assert ir.Run.read(run).row_doc_ids.equals(expected.row_doc_ids)
    shown = bm25.run(TOPICS).top(4).to_dict()
    for topic_id, grades in QRELS.to_dict().items():
        assert not shown[topic_id].keys() & expected.to_dict()[topic_id].keys()
        assert ir.Qrels.read(left).to_dict()[topic_id].keys() == grades.keys() - shown[topic_id]

    refused = cli(*search, "--feedback-qrels", qrels, "--residual-qrels", qrels)
    assert refused.code == 2
    assert ir.Qrels.read(qrels).to_dict() == QRELS.to_dict()


def test_the_command_line_explains_an_expanded_query(index, cli):
    doc_id = ir.Retrieve(index).search("w44")[0].doc_id
    plain, expanded = (
        cli("explain", index.path, "w44", doc_id, *more).out
        for more in ((), ("--feedback", "ratio(terms=3, max_df=0.2)"))
    )
    assert len(expanded.splitlines()) == len(plain.splitlines()) + 3


@pytest.mark.parametrize("model", ["bm25", "sdm", "bm25f", "cosine"])
@pytest.mark.parametrize("method", feedback.FEEDBACK)
def test_topics_that_match_nothing_pass_through(index, method, model):
    retrieve = ir.Retrieve(index, model)
    for topics in (TOPICS.select(["3"]), TOPICS.select([])):
        for qrels in (None, QRELS):
            run = (retrieve >> method(index, qrels=qrels) >> retrieve).run(topics)
            assert (run.topic_ids, len(run)) == (topics.ids, 0)


def test_one_score_of_zero_or_less_does_not_make_the_others_logarithms(index):
    topic, (a, b, c) = TOPICS.select(["4"]), [i for i in DOCS if fit(i)][:3]
    expected, *others = (
        ir.RM3(index, **OPTIONS).transform(topic, ir.Run.from_dict({"4": {a: 9, b: 5} | more}))[0]
        for more in ({}, {c: 0}, {c: -1})
    )
    assert others == [expected, expected]


def test_judgments_of_another_collection_are_refused(index):
    qrels = ir.Qrels.from_dict({"4": {"elsewhere": 1}})
    with pytest.raises(ir.UserError, match="none of the judged documents"):
        (ir.Retrieve(index) >> ir.RM3(index, qrels=qrels)).transform(TOPICS, None)


def test_a_runs_topics_are_paired_with_the_topics_or_refused(index):
    topic, rm3 = TOPICS.select(["4"]), ir.RM3(index, **OPTIONS)
    scores = ir.Retrieve(index).run(topic).to_dict()["4"]
    plain, padded = (rm3.transform(topic, ir.Run.from_dict({i: scores}))[0] for i in ("4", "004"))
    assert padded == plain and len(plain.terms[0]) > 1
    with pytest.raises(ir.UserError, match="no topic in common"):
        rm3.transform(topic, ir.Run.from_dict({"Q4": scores}))


@pytest.mark.parametrize(
    ("judged", "message"), [(range(1, 31), "--topic-numbering position"), ([99], "judge none")]
)
def test_judgments_of_other_topics_are_not_fed_back(index, cli, tmp_path, judged, message):
    topics, qrels, run = (tmp_path / name for name in ("topics", "qrels", "run"))
    ir.Topics.from_dict({str(2 * i): "w44" for i in range(1, 31)}).write(topics)
    ir.Qrels.from_dict({str(i): dict.fromkeys(DOCS, 1) for i in judged}).write(qrels)
    options = ("--feedback", "rm3", "--feedback-qrels", qrels, "--topic-numbering", "file")
    code, _, err = cli("search", index.path, topics, "-o", run, *options)
    assert code == 2 and message in err and not run.exists()
