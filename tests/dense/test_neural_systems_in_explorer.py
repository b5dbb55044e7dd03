"""The explorer makes a neural system again as it was, or refuses a new query."""

import pytest

import ir_lab as ir
from ir_lab.report.explorer.collection import Collection, Query


@pytest.fixture
def documents(make_texts):
    return [{"id": f"d{i}", "text": text} for i, text in enumerate(make_texts(60, 20))]


@pytest.fixture
def explored(documents, tmp_path):
    """A system's stored hits for a topic, and a function that types that topic's text again."""

    def explore(system):
        topics = ir.Topics.from_dict({str(i): documents[i]["text"] for i in range(3)})
        qrels = ir.Qrels.from_dict({i: {f"d{i}": 1} for i in topics.ids})
        study = ir.experiment({"s": system}, topics, qrels, cache=False).save(tmp_path / "study")
        collection = Collection(study, "main", index=None, run_code=False)
        collection.load_system(study, "s")
        return study.run("s").hits("1"), lambda: collection.hits("s", Query.typed(topics.texts[1]))

    return explore


@pytest.mark.parametrize("kind", ["encoder", "cross-encoder"])
def test_a_reranker_keeps_its_options(
    kind, explored, documents, tiny_model, tiny_cross_model, tmp_path
):
    if kind == "encoder":
        model = ir.Encoder(tiny_model, max_tokens=8, query_prefix="", document_prefix="query: ")
    else:
        model = ir.CrossEncoder(tiny_cross_model, max_tokens=8)
    index = ir.Index.build(documents, tmp_path / "index")
    stored, typed = explored(ir.Retrieve(index, k=10) >> ir.NeuralRerank(index, model))

    scores = {hit.doc_id: hit.score for hit in typed()}
    assert scores == pytest.approx({hit.doc_id: hit.score for hit in stored}, rel=0.01)


def test_a_dense_index_that_was_built_anew_answers_nothing(
    explored, documents, tiny_encoder, make_model, tmp_path
):
    vectors = ir.VectorIndex.build(documents, tmp_path / "vectors", tiny_encoder)
    stored, typed = explored(ir.DenseRetrieve(vectors, k=10))
    assert [hit.doc_id for hit in typed()] == [hit.doc_id for hit in stored]

    _, typed = explored(ir.DenseRetrieve(vectors, k=10))
    ir.VectorIndex.build(documents, vectors.path, ir.Encoder(make_model(seed=1)), overwrite=True)
    with pytest.raises(ir.UserError, match="no longer gives the study's scores"):
        typed()
