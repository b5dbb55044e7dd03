import numpy as np
import pytest

import ir_lab as ir

TOPICS = ir.Topics.from_dict({"q1": "ba be bi", "none": "zo", "q2": "zu ka"})
CANDIDATES = {"q2": {"d3": 3, "d1": 2, "d7": 1}, "none": {}, "q1": {"d1": 9, "d2": 8}}
RUN = ir.Run.from_dict(CANDIDATES)


@pytest.fixture(scope="module")
def documents(make_texts):
    return {f"d{n}": text for n, text in enumerate(make_texts(10, 50))}


@pytest.fixture(scope="module")
def index(documents, tmp_path_factory):
    return ir.Index.build(documents, tmp_path_factory.mktemp("rerank") / "index")


def assert_scores(run, score, tolerance=1e-4):
    assert run.to_dict() == {
        topic: {doc: pytest.approx(score(topic, doc), abs=tolerance) for doc in docs}
        for topic, docs in CANDIDATES.items()
    }


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "electra"])
def test_cross_encoders_give_the_librarys_logits(neural, make_model, documents, index, family):
    folder = make_model(family, labels=1)
    reference = neural.CrossEncoder(str(folder), activation_fn=lambda logits: logits)

    def score(topic, doc):
        return reference.predict((TOPICS.to_dict()[topic], documents[doc]))

    for precision, tolerance in [("float32", 1e-4), ("bfloat16", 0.1)]:
        stage = ir.NeuralRerank(index, ir.CrossEncoder(folder, precision=precision), passages=False)
        assert_scores(stage.transform(TOPICS, RUN)[1], score, tolerance)


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_a_cross_encoder_scores_long_documents_by_their_best_part(
    make_model, make_texts, tmp_path, family
):
    model = ir.CrossEncoder(make_model(family, labels=1), precision="float32")
    words, query = make_texts(70, 1), "ba be bi bo bu"
    index = ir.Index.build({"long": " ".join(words), "short": "ko"}, tmp_path / "index")
    candidates = ir.Run.from_dict({"q": {"long": 1, "short": 0}})
    _, run = ir.NeuralRerank(index, model).transform(ir.Topics.from_dict({"q": query}), candidates)

    # The query and three special tokens leave 16 of the 24.
    parts = [" ".join(words[start : start + 16]) for start in (0, 12, 24, 36, 48, 54)]
    *scores, short = model.score([query] * 7, [*parts, "ko"])
    assert run.to_dict()["q"] == pytest.approx({"long": max(scores), "short": short}, abs=1e-5)


def test_a_query_that_leaves_no_room_for_passages_is_cut(tiny_cross_model, caplog):
    model, pair = ir.CrossEncoder(tiny_cross_model), (["ba " * 30], ["ko " * 30])
    assert model.score(*pair, passages=True) == model.score(*pair)
    assert caplog.text.count("1 of 1 pairs were truncated") == 2


def test_the_published_cross_encoder_prefers_the_answer(neural, caplog):
    query = "what raises boats on a canal"
    texts = ["Locks raise boats between stretches of a canal.", "Bread needs yeast. " * 300]
    model = ir.CrossEncoder("ms-marco-minilm")
    scores = model.score([query] * 2, texts)

    expected = neural.CrossEncoder(model.name).predict([(query, text) for text in texts])
    np.testing.assert_allclose(scores, expected, atol=0.1)
    assert scores[0] > 0 > scores[1]
    assert "1 of 2 pairs were truncated" in caplog.text


@pytest.mark.parametrize("source", ["text", "vectors"])
@pytest.mark.parametrize("passages", [False, True])
def test_bi_encoders_give_the_scores_of_dense_search(
    tiny_encoder, documents, index, tmp_path, source, passages
):
    dense = ir.VectorIndex.build(documents, tmp_path / "dense", tiny_encoder, passages=passages)
    searched = ir.DenseRetrieve(dense).run(TOPICS).to_dict()
    arguments = (index, tiny_encoder) if source == "text" else (dense,)
    options = {"passages": passages} if source == "text" else {}

    reranked = ir.NeuralRerank(*arguments, **options).transform(TOPICS, RUN)[1]
    assert_scores(reranked, lambda topic, doc: searched[topic][doc])
    assert reranked.tag == "tiny.float32"

    described = ir.NeuralFeature(*arguments, **options).transform(TOPICS, RUN)[1]
    assert described.to_dict() == CANDIDATES
    for topic, doc, value in described.to_frame()["topic_id", "doc_id", "neural:tiny"].rows():
        assert value == pytest.approx(searched[topic][doc], abs=1e-4)


def test_a_name_loads_whichever_kind_of_model_it_is(index, tiny_model, tiny_cross_model):
    assert isinstance(ir.NeuralRerank(index, tiny_model).model, ir.Encoder)
    assert isinstance(ir.NeuralRerank(index, tiny_cross_model).model, ir.CrossEncoder)


def test_models_without_one_trained_score_are_no_cross_encoders(make_model, tiny_model):
    with pytest.raises(ir.UserError, match="not a cross-encoder"):
        ir.CrossEncoder(tiny_model)
    with pytest.raises(ir.UserError, match="3 labels"):
        ir.CrossEncoder(make_model(labels=3))


def test_runs_for_other_topics_or_documents_are_refused(tiny_encoder, documents, index, tmp_path):
    dense = ir.VectorIndex.build(documents, tmp_path / "dense", tiny_encoder)
    for stage in (ir.NeuralRerank(dense), ir.NeuralRerank(index, tiny_encoder)):
        with pytest.raises(ir.UserError, match="no document 'x'"):
            stage.transform(TOPICS, ir.Run.from_dict({"q1": {"x": 1}}))
        with pytest.raises(ir.UserError, match="topics that were not given"):
            stage.transform(TOPICS, ir.Run.from_dict({"q9": {"d1": 1}}))
