import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import ir_lab as ir

TOPICS = ir.Topics.from_dict({"q1": "ba be bi", "q2": "zu ka"})


class Interrupted(ir.Encoder):
    """Counts the chunks that it encodes, and stops as Ctrl-C would once `allowed` are done."""

    allowed, done = None, 0

    def encode_chunk(self, *arguments, **options):
        if self.done == self.allowed:
            raise KeyboardInterrupt
        self.done += 1
        return super().encode_chunk(*arguments, **options)


@pytest.fixture
def documents(make_texts):
    return {f"d{n}": text for n, text in enumerate(make_texts(60, 40))}


@pytest.fixture
def unfinished(documents, tiny_model, tmp_path, monkeypatch):
    """The path of an index of which three chunks were encoded."""
    for size in ("_CHUNK_CHARACTERS", "_GPU_CHUNK_CHARACTERS"):
        monkeypatch.setattr(f"ir_lab.dense.encoder.{size}", 700)
    encoder = Interrupted(tiny_model)
    encoder.allowed = 3
    with pytest.raises(KeyboardInterrupt):
        ir.VectorIndex.build(documents, tmp_path / "resumed", encoder)
    assert not (tmp_path / "resumed").exists()
    return tmp_path / "resumed"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_search_ranks_by_the_models_own_similarity(
    neural, documents, tiny_model, tiny_encoder, tmp_path
):
    built = ir.VectorIndex.build(documents, tmp_path / "index", tiny_encoder)
    run = ir.DenseRetrieve(ir.VectorIndex.open(built.path), k=5).run(TOPICS)

    model, ids = neural.SentenceTransformer(str(tiny_model)), np.array(list(documents))
    vectors = model.encode_query(list(TOPICS.texts)), model.encode_document([*documents.values()])
    for topic_id, scores in zip(TOPICS.ids, model.similarity(*vectors).numpy(), strict=True):
        best = np.argsort(-scores)[:5]
        assert [hit.doc_id for hit in run.hits(topic_id)] == ids[best].tolist()
        assert [hit.score for hit in run.hits(topic_id)] == pytest.approx(scores[best], abs=1e-4)
    assert run.tag == "tiny.float32"
    assert built.n_truncated == sum(len(text.split()) > 20 for text in documents.values())
    assert built.doc_ids.to_list() == sorted(documents)


def test_queries_are_encoded_as_the_index_says(documents, tiny_model, tmp_path):
    encoder = ir.Encoder(tiny_model, query_prefix="zo ", max_tokens=12, precision="float16")
    ir.VectorIndex.build(documents, tmp_path / "index", encoder)
    assert ir.VectorIndex.open(tmp_path / "index").encoder.settings == encoder.settings


def test_passages_find_the_end_of_a_long_document(make_model, make_texts, tmp_path):
    start, end = " ".join(make_texts(70, 1)), " ".join(make_texts(22, 1, seed=1))
    documents = {"long": f"{start} {end}", "other": "ba be"}
    encoder = ir.Encoder(make_model(), precision="float32")
    index = ir.VectorIndex.build(documents, tmp_path / "index", encoder)

    hits = ir.DenseRetrieve(index).search(end)
    assert [hit.doc_id for hit in hits] == ["long", "other"]
    assert hits[0].score == pytest.approx(1, abs=1e-5)
    assert index.n_truncated == 0


@pytest.mark.parametrize(
    ("n_words", "passages", "split"),
    [(45, None, False), (47, None, True), (47, False, False), (45, True, True)],
)
def test_documents_are_split_if_most_would_go_unread(
    tiny_encoder, tmp_path, n_words, passages, split
):
    documents = {"a": "ba " * n_words}  # with two special tokens, against a limit of 24
    index = ir.VectorIndex.build(documents, tmp_path / "index", tiny_encoder, passages=passages)
    assert (index.n_vectors > 1, index.n_truncated) == (split, not split)


def test_a_resumed_index_is_the_unbroken_one(documents, tiny_model, unfinished, tmp_path):
    resuming, whole = Interrupted(tiny_model), Interrupted(tiny_model)
    ir.VectorIndex.build(documents, unfinished, resuming)
    ir.VectorIndex.build(documents, tmp_path / "whole", whole)

    assert resuming.done == whole.done - 3
    assert contents(unfinished) == contents(tmp_path / "whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "whole"]


@pytest.mark.parametrize("change", ["text", "prefix", "weights", "passages", "damage"])
def test_resuming_never_reuses_what_no_longer_applies(
    documents, tiny_model, make_model, unfinished, tmp_path, change
):
    if change == "text":
        documents["d0"] = documents["d0"][::-1]
    if change == "damage":
        chunk = next((tmp_path / ".resumed.draft").glob("chunk-*"))
        chunk.write_bytes(b"\xff" + chunk.read_bytes()[1:])
    folder = make_model(seed=1) if change == "weights" else tiny_model
    encoder = ir.Encoder(folder, document_prefix="zo " if change == "prefix" else "passage: ")
    for path in (unfinished, tmp_path / "whole"):
        ir.VectorIndex.build(documents, path, encoder, passages=change == "passages")
    assert contents(unfinished) == contents(tmp_path / "whole")


def test_a_repeated_id_is_refused_before_the_model_is_loaded(tmp_path):
    with pytest.raises(ir.UserError, match="'a' is already used"):
        ir.VectorIndex.build([("a", "x"), ("a", "y")], tmp_path / "index", tmp_path / "no-model")
    assert not any(tmp_path.iterdir())


def test_a_model_that_changed_is_refused_and_one_that_moved_is_not(
    documents, tiny_model, make_model, tmp_path
):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    path = ir.VectorIndex.build(documents, tmp_path / "index", folder).path
    shutil.copy(make_model(seed=1) / "2_Dense" / "model.safetensors", folder / "2_Dense")
    with pytest.raises(ir.UserError, match="has the revision"):
        ir.DenseRetrieve(ir.VectorIndex.open(path)).run(TOPICS)

    shutil.rmtree(folder)
    with pytest.raises(ir.UserError, match="which is gone"):
        ir.DenseRetrieve(ir.VectorIndex.open(path)).run(TOPICS)
    assert ir.VectorIndex.open(path).load_encoder(tiny_model).dimension == 16


def search_by_vector(path, vector=(1.0, 0.0)):
    stage = ir.DenseRetrieve(ir.VectorIndex.open(path), query_vectors={"q": np.array(vector)})
    return list(stage.run(ir.Topics.from_dict({"q": "unused"})).to_dict()["q"].items())


@pytest.mark.parametrize(
    ("similarity", "expected"),
    [
        (None, [("b", 6), ("9", 2), ("10", 2), ("a", -2)]),
        ("cosine", [("9", 1), ("10", 1), ("b", pytest.approx(0.6)), ("a", -1)]),
    ],
)
def test_own_vectors_rank_with_ties_by_descending_id(tmp_path, similarity, expected):
    vectors = [[1, 0], [3, 4], [1, 0], [-1, 0]]
    ids = ["9", "b", "10", "a"]
    ir.VectorIndex.from_vectors(vectors, ids, tmp_path / "index", similarity=similarity)
    assert search_by_vector(tmp_path / "index", (2, 0)) == expected


@pytest.mark.parametrize(
    ("vectors", "ids", "message"),
    [
        ([[1, 0], [0, np.nan]], ["a", "b"], "row 1 of the vectors"),
        ([[1e300, 0]], ["a"], "row 0 of the vectors"),
        ([[1, 0]], ["a", "b"], "1 vectors and 2 ids"),
        ([[1, 0], [0, 1]], ["a", "a"], "already used"),
        ([[1, 0]], ["a b"], "white space"),
        ([1, 0], ["a", "b"], "a row of numbers"),
        ([[1, 0], [1]], ["a", "b"], "same length"),
    ],
)
def test_unfit_vectors_and_ids_are_refused(tmp_path, vectors, ids, message):
    with pytest.raises(ir.UserError, match=message):
        ir.VectorIndex.from_vectors(vectors, ids, tmp_path / "index")
    assert not any(tmp_path.iterdir())


@pytest.fixture
def stored(tmp_path):
    """An index in format 1, of the vectors a = (1, 0), b = (3, 4) and c = (0, 1)."""
    return shutil.copytree(Path(__file__).parent / "fixtures" / "index-v1", tmp_path / "index")


def test_format_1_still_opens_and_a_newer_one_is_refused(stored):
    assert search_by_vector(stored) == [("b", 3), ("a", 1), ("c", 0)]
    manifest = json.loads((stored / "ir-lab.json").read_text())
    (stored / "ir-lab.json").write_text(json.dumps(manifest | {"version": 2}))
    with pytest.raises(ir.UserError, match="format version 2"):
        ir.VectorIndex.open(stored)


def test_any_damage_is_an_error(stored):
    [pack] = stored.glob("*.pack")
    good = pack.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(0, len(good), 7)]
    for damaged in [*flipped, good[:-1], good[:40], b"", None]:
        pack.unlink()
        if damaged is not None:
            pack.write_bytes(damaged)
        with pytest.raises(ir.UserError, match="damaged"):
            search_by_vector(stored)


def test_queries_that_cannot_match_are_refused(stored):
    with pytest.raises(ir.UserError, match="3 dimensions"):
        search_by_vector(stored, (1, 0, 0))
    with pytest.raises(ir.UserError, match="names no encoder"):
        ir.DenseRetrieve(ir.VectorIndex.open(stored)).run(TOPICS)
    with pytest.raises(ir.UserError, match="no vector for the topics q1, q2"):
        ir.DenseRetrieve(ir.VectorIndex.open(stored), query_vectors={}).run(TOPICS)
