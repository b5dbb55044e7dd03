import json
import shutil

import numpy as np
import pytest

import ir_lab as ir


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, make_texts):
    monkeypatch.chdir(tmp_path)
    documents = [{"id": f"d{n}", "text": text} for n, text in enumerate(make_texts(30, 30))]
    (tmp_path / "docs.jsonl").write_text("".join(json.dumps(d) + "\n" for d in documents))
    (tmp_path / "topics.tsv").write_text("q1\tba be bi ko\nq2\tzu ka la mi\n")
    (tmp_path / "ids.txt").write_bytes(b"\xef\xbb\xbfb\r\n a \r\n\r\nc")
    np.save("docs.npy", np.array([[3, 4], [1, 0], [0, 1]], np.float16))
    np.save("topics.npy", np.array([[1.0, 0], [0, -1]]))


@pytest.fixture
def ok(cli):
    def run(command, *more):
        outcome = cli(*command.split(), *more)
        assert outcome.code == 0, outcome.err
        return outcome

    return run


def test_encode_says_what_it_did_and_search_writes_the_librarys_run(ok, tiny_model):
    encoded = ok("encode docs.jsonl -o dense --precision float32 --encoder", tiny_model)
    ok("search dense topics.tsv -o run.trec -k 7")

    for fact in ("mean pooling, dense 32 to 16 (tanh)", "'passage: '", "float32", "revision"):
        assert fact in encoded.out
    assert "documents lost their end" in encoded.err
    run = ir.Run.read("run.trec")
    expected = ir.DenseRetrieve(ir.VectorIndex.open("dense"), k=7).run(ir.Topics.read("topics.tsv"))
    assert run.row_doc_ids.to_list() == expected.row_doc_ids.to_list()
    assert run.tag == "tiny.float32"
    assert "has a recall of 1.000" in ok("search dense topics.tsv -o a.trec --approximate ivf").err


def test_any_run_is_reranked_or_described_by_any_model(ok, tiny_model, tiny_cross_model):
    index, topics = ir.Index.build("docs.jsonl", "lexical"), ir.Topics.read("topics.tsv")
    dense = ir.VectorIndex.build("docs.jsonl", "dense", tiny_model)
    first = ir.Retrieve(index).run(topics)
    first.write("first.trec")
    ok(
        "features lexical topics.tsv first.trec -k 4 -o features.txt --dense dense --encoder",
        tiny_cross_model,
    )
    described = ir.read_letor("features.txt")[0].to_frame()

    for arguments, stage, feature in [
        (["dense"], ir.NeuralRerank(dense), "neural:tiny"),
        ([tiny_model, "lexical"], ir.NeuralRerank(index, tiny_model), "neural:tiny"),
        ([tiny_cross_model, "lexical"], ir.NeuralRerank(index, tiny_cross_model), "neural:cross"),
    ]:
        ok("rerank -k 4 -o second.trec", *arguments, "topics.tsv", "first.trec")
        expected = stage.transform(topics, first.top(4))[1]
        assert ir.Run.read("second.trec").row_doc_ids.to_list() == expected.row_doc_ids.to_list()
        assert len(expected) == described.height == 8
        for topic, doc, value in described["topic_id", "doc_id", feature].rows():
            assert value == pytest.approx(expected.to_dict()[topic][doc], abs=0.01)


def test_own_vectors_are_indexed_and_searched(ok):
    ok("encode docs.npy --ids ids.txt -o own")
    ok("search own topics.tsv --query-vectors topics.npy -o run.trec -k 2")
    assert ir.Run.read("run.trec").to_dict() == {"q1": {"b": 3, "a": 1}, "q2": {"a": 0, "c": -1}}


@pytest.mark.parametrize(
    "command",
    [
        "search dense topics.tsv",
        "rerank dense topics.tsv first.trec",
        "features lexical topics.tsv first.trec --dense dense",
    ],
)
def test_a_dense_index_takes_a_moved_model_or_query_vectors(cli, ok, tiny_model, tmp_path, command):
    topics, index = ir.Topics.read("topics.tsv"), ir.Index.build("docs.jsonl", "lexical")
    ir.Retrieve(index).run(topics).write("first.trec")
    dense = ir.VectorIndex.build("docs.jsonl", "dense", shutil.copytree(tiny_model, "model"))
    np.save("topics.npy", dense.encoder.encode_queries(topics.texts))
    ok(f"{command} -o before")
    shutil.move("model", "moved")

    assert "--moved-encoder" in cli(*command.split(), "-o", "after").err
    for way in ("--moved-encoder moved", "--query-vectors topics.npy"):
        ok(f"{command} {way} -o after")
        assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("encode docs.jsonl", "name a model"),
        ("encode docs.npy", "--ids FILE"),
        ("encode docs.jsonl --ids ids.txt", "not an array saved by numpy.save"),
        ("encode docs.npy --ids topics.tsv", "topics.tsv, line 1"),
        ("encode topics.npy --ids ids.txt", "2 vectors and 3 ids"),
        ("encode docs.npy --ids ids.txt --passages", "leave out --passages"),
        ("encode docs.npy --ids ids.txt --precision float16", "leave out --precision"),
        ("encode docs.npy --ids ids.txt --similarity l2", "unknown similarity"),
        ("encode docs.jsonl --encoder minilm --similarity dot", "leave out --similarity"),
        ("search own topics.tsv", "names no encoder"),
        ("search own topics.tsv --model bm25", "leave out --model"),
        ("search own topics.tsv --query-vectors docs.npy", "3 rows for 2 topics"),
        ("search own topics.tsv --query-vectors topics.npy --device cpu", "leave out --device"),
        (
            "search lexical topics.tsv --feedback rm3 --feedback-qrels q --residual-qrels out",
            "named for both outputs",
        ),
        ("rerank own topics.tsv run --truncate", "leave out --truncate"),
        ("rerank model.json features.txt --query-vectors topics.npy", "leave out --query-vectors"),
        ("rerank own", "give MODEL FEATURES, or"),
        ("rerank model.json features.txt --device cpu", "leave out --device"),
        ("search lexical topics.tsv --approximate ivf", "leave out --approximate"),
    ],
)
def test_mistakes_get_a_message_and_no_output(cli, tmp_path, command, message):
    ir.VectorIndex.from_vectors("docs.npy", "ids.txt", "own")
    ir.Index.build("docs.jsonl", "lexical")
    outcome = cli(*command.split(), "-o", "out")

    assert outcome.code == 2
    assert message in outcome.err
    assert not (tmp_path / "out").exists()
