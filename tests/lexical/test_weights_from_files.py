"""Learned-sparse vectors, and topics that hold weights."""

import gzip
import json

import numpy as np
import pytest

import ir_lab as ir

TERMS = ["##ing", "Wing", "wing", "翼", ",", "a b", *(f"t{i}" for i in range(30))]


def vectors(n, seed):
    rng = np.random.default_rng(seed)
    chosen = (rng.choice(TERMS, rng.integers(12), replace=False).tolist() for _ in range(n))
    return [{term: int(rng.integers(-4, 40)) / 8 for term in terms} for terms in chosen]


def write(path, objects):
    text = "".join(f"{json.dumps(item)}\n" for item in objects).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def test_scores_are_dot_products_of_imported_vectors(tmp_path, cli):
    docs = [{"id": i, "contents": f"text {i}", "vector": v} for i, v in enumerate(vectors(90, 0))]
    queries = {str(i): vector for i, vector in enumerate(vectors(8, 1))}
    topics = write(tmp_path / "topics.jsonl", ({"id": i, "vector": v} for i, v in queries.items()))
    (tmp_path / "docs").mkdir()
    write(tmp_path / "docs" / "a.jsonl.gz", docs[:60])
    index, run = tmp_path / "index", tmp_path / "run"
    assert cli("index", tmp_path / "docs", "-o", index, "--impacts").code == 0
    assert cli("index", write(tmp_path / "b.jsonl", docs[60:]), "-o", index, "--append").code == 0
    assert cli("search", index, topics, "-o", run, "-k", 20).code == 0

    found = ir.Run.read(run).to_dict()
    for topic_id, query in queries.items():
        products = {
            str(doc["id"]): [w * doc["vector"].get(term, 0) for term, w in query.items()]
            for doc in docs
        }
        scored = sorted(((sum(p), i) for i, p in products.items() if any(p)), reverse=True)[:20]
        assert list(found.get(topic_id, {}).items()) == [
            (doc_id, pytest.approx(score)) for score, doc_id in scored
        ]
    assert ir.Index.open(index).texts(["70"]) == ["text 70"]


def test_an_index_of_vectors_explains_and_refuses_other_models(tmp_path):
    docs = [{"id": "a", "vector": {"Wing": 1.5, "##s": 2}}, {"id": "b", "vector": {"wing": 4}}]
    index = ir.Index.build(docs, tmp_path / "index", impacts=True)
    retrieve = ir.Retrieve(index)
    parts = retrieve.explain("Wing ##s ##s", "a").parts
    assert [(part.term, part.value) for part in parts] == [("Wing", 1.5), ("##s", 4)]
    with pytest.raises(ir.UserError, match="use impact"):
        ir.Retrieve(index, "bm25").search("wing")
    with pytest.raises(ir.UserError, match="holds vectors"):
        (retrieve >> ir.RM3(index) >> retrieve).run(ir.Topics.from_dict({"1": "wing"}))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "b", "contents": "x"}', 'expected "vector"'),
        ('{"id": "b", "vector": [0.1, 0.2]}', 'expected "vector"'),
        ('{"id": "b", "vector": {"x": NaN}}', "must be a number"),
        ('{"id": "b", "vector": {"x": 1e400}}', "must be a number"),
        ('{"id": "b", "vector": {"x": "high"}}', "must be a number"),
        ('{"id": "b", "vector": {"": 1}}', "cannot be a term"),
        ('{"id": "b", "vector": {"\\ud800": 1}}', "cannot be a term"),
        ('{"id": "a", "vector": {"x": 1}}', "already used"),
        ('{"id": "b", "vector": {"x": 1', "not valid JSON"),
    ],
)
def test_a_faulty_vector_is_refused_by_its_line(tmp_path, line, message):
    path = tmp_path / "vectors.jsonl"
    path.write_text(f'{{"id": "a", "vector": {{"x": 1}}}}\n\n{line}\n')
    with pytest.raises(ir.UserError, match=f"line 3: .*{message}"):
        ir.Index.build(path, tmp_path / "index", impacts=True)
    if "contents" not in line:  # a topic may do without a vector
        with pytest.raises(ir.UserError, match="line 3: "):
            ir.Topics.read(path)


def test_vectors_in_one_json_list_are_refused_as_such(tmp_path):
    (path := tmp_path / "vectors.json").write_text('[{"id": "a", "vector": {"x": 1}}]')
    with pytest.raises(ir.UserError, match="one object to a line"):
        ir.Index.build(path, tmp_path / "index", impacts=True)


@pytest.mark.parametrize("doc_id", ["1704.00010", str(2**70 + 1)])
def test_a_vectors_id_that_is_a_number_keeps_its_spelling(tmp_path, doc_id):
    (path := tmp_path / "vectors.jsonl").write_text(f'{{"id": {doc_id}, "vector": {{"x": 1}}}}')
    assert ir.Index.build(path, tmp_path / "index", impacts=True).doc_ids.to_list() == [doc_id]


def test_a_word_piece_that_the_index_lacks_is_no_sign_of_ordinary_text(tmp_path):
    docs = [{"id": "a", "vector": {"wing": 2, "let": 3}}]
    retrieve = ir.Retrieve(ir.Index.build(docs, tmp_path / "index", impacts=True))
    assert [hit.score for hit in retrieve.search("wing ##let")] == [2]


def test_weights_in_a_file_are_analysed_and_take_the_texts_place(tmp_path):
    docs = {"a": "swept wings flutter", "b": "wing swept", "c": "noise"}
    retrieve = ir.Retrieve(ir.Index.build(docs, tmp_path / "index", positions=True))
    phrase = {"text": "swept wing", "weight": 3, "phrase": True}
    lines = [
        {"id": 1, "text": "noise", "weights": {"Wings": 2, "fluttering": 0.5}},
        {"id": 2, "text": "noise", "clauses": [phrase, {"text": "swept wing", "window": 2}]},
        {"id": 3, "text": "noise"},
    ]
    run = retrieve.run(ir.Topics.read(write(tmp_path / "topics.jsonl", lines)))
    clauses = [ir.Clause("noise"), ir.Clause(**phrase), ir.Clause("swept wing", window=2)]
    assert run.hits("1") == retrieve.search({"wing": 2, "flutter": 0.5})
    assert run.hits("2") == retrieve.search(clauses)
    assert run.hits("3") == retrieve.search("noise")


def test_rewritten_topics_survive_a_file(tmp_path):
    clauses = ((ir.Clause("a b", -2, window=4, field="title"),), ())
    terms = ({"wing": 0.1 + 0.2}, {})
    for topics in [
        ir.Topics(("1", "2"), ("wings", "é"), terms, clauses, (("d1",), ())),
        ir.Topics(("1", "2"), ("wings", ""), clauses=clauses),
        ir.Topics.weighted({"1": {"wings": 2}}),
    ]:
        topics.write(tmp_path / "topics.jsonl")
        assert ir.Topics.read(tmp_path / "topics.jsonl") == topics


@pytest.mark.parametrize(
    "clause", ["wing", {"weight": 2}, {"text": "a", "slop": 2}, {"text": "a b", "window": 1.5}]
)
def test_a_faulty_clause_is_refused_by_its_line(tmp_path, clause):
    with pytest.raises(ir.UserError, match="line 1: "):
        ir.Topics.read(write(tmp_path / "topics.jsonl", [{"id": 1, "clauses": [clause]}]))


def test_weights_in_another_form_are_not_passed_over(tmp_path):
    path = write(tmp_path / "topics.jsonl", [{"id": 1, "text": "a b", "weights": [2, 1]}])
    with pytest.raises(ir.UserError, match="another form"):
        ir.Topics.read(path)
    assert ir.Topics.read(path, field="text").texts == ("a b",)
