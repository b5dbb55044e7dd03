import gzip
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

import ir_lab as ir
from ir_lab.language.vectors.word2vec import word2vec

WORDS = [f"w{n}" for n in range(12)]


@pytest.fixture(scope="module")
def vectors():
    return ir.WordVectors(WORDS, np.random.default_rng(0).standard_normal((12, 4), np.float32))


@pytest.fixture(scope="module")
def peer(vectors):
    keyed = KeyedVectors(4)
    keyed.add_vectors(WORDS, vectors.matrix)
    return keyed


def two_subjects():
    rng = np.random.default_rng(0)
    return [" ".join(f"{subject}{n}" for n in rng.integers(5, size=8)) for subject in "ab" * 150]


@pytest.mark.parametrize("name", ["cbow", "skip-gram"])
@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
def test_words_that_occur_together_become_neighbours(name, loss):
    model = word2vec(f"{name}(dimensions=8, loss={loss}, sample=0)")
    first, again, other = (model.fit(two_subjects(), seed=seed) for seed in (0, 0, 1))

    assert {word for word, _ in first.neighbours("a0", 4)} == {"a1", "a2", "a3", "a4"}
    assert first.odd_one_out(["b1", "a2", "b3"]) == "a2"
    assert first.matrix.tolist() == again.matrix.tolist() != other.matrix.tolist()


def test_the_end_of_a_very_long_line_is_learned_from():
    line = "x y " * 6000 + " ".join(sorted(two_subjects()))
    trained = ir.Cbow(dimensions=8, sample=0).fit([line])

    assert {word for word, _ in trained.neighbours("b0", 4)} == {"b1", "b2", "b3", "b4"}


@pytest.mark.parametrize(("text", "cause"), [([], "no words"), (["a b c"], "min_count=1")])
def test_too_little_text_is_refused(text, cause):
    with pytest.raises(ir.UserError, match=cause):
        ir.SkipGram().fit(text)


def test_queries_agree_with_gensim(vectors, peer):
    for ours, theirs in [
        (vectors.neighbours("W3", 99), peer.most_similar("w3", topn=99)),
        (vectors.analogy("w1", "w2", "w3", 4), peer.most_similar(["w2", "w3"], ["w1"], topn=4)),
    ]:
        assert ours == [(word, pytest.approx(cosine, abs=1e-6)) for word, cosine in theirs]
    assert vectors.odd_one_out(WORDS[:5]) == peer.doesnt_match(WORDS[:5])
    assert vectors.similarity("w1", "w2") == pytest.approx(peer.similarity("w1", "w2"), abs=1e-6)
    with pytest.raises(ir.UserError, match="'nothing' is not among the 12 words"):
        vectors.neighbours("nothing")


def test_benchmarks_agree_with_gensim(vectors, peer, tmp_path):
    rng = np.random.default_rng(1)
    rows = [rng.choice([*WORDS, "unknown"], 4, replace=False) for _ in range(300)]
    lines = [" ".join(row).upper() for row in rows]
    questions, pairs = tmp_path / "questions.txt", tmp_path / "pairs.tsv"
    questions.write_text("\n".join([": cities", *lines[:100], ": gram1", *lines[100:]]))
    pairs.write_text(
        "# ratings\n" + "".join(f"{r[0]}\t{r[1]}\t{rng.random()}\n" for r in rows[:20])
    )

    total, semantic, *_ = ir.evaluate_vectors(vectors, questions)
    [similarity] = ir.evaluate_vectors(vectors, pairs)

    accuracy, sections = peer.evaluate_word_analogies(questions)
    assert 0 < total.value == pytest.approx(accuracy)
    assert semantic.answered == len(sections[0]["correct"] + sections[0]["incorrect"]) < 100
    assert similarity.value == pytest.approx(peer.evaluate_word_pairs(pairs)[1].statistic)


def test_benchmarks_take_the_most_frequent_spelling_as_gensim_does(tmp_path):
    rng, spellings = np.random.default_rng(2), [*map(str.upper, WORDS), *WORDS]
    cased, peer = ir.WordVectors(spellings, rng.standard_normal((24, 4))), KeyedVectors(4)
    peer.add_vectors(spellings, cased.matrix)
    rows = [rng.choice(WORDS, 4, replace=False) for _ in range(200)]
    questions, pairs = tmp_path / "questions.txt", tmp_path / "pairs.tsv"
    questions.write_text("\n".join([": cities", *map(" ".join, rows)]))
    pairs.write_text("".join(f"{r[0]}\t{r[1]}\t{rng.random()}\n" for r in rows[:20]))

    accuracy, rho = (ir.evaluate_vectors(cased, path)[0].value for path in (questions, pairs))

    assert rho == pytest.approx(peer.evaluate_word_pairs(pairs)[1].statistic)
    assert accuracy == pytest.approx(peer.evaluate_word_analogies(questions)[0])


def test_another_letter_case_of_a_given_word_is_no_answer(tmp_path):
    matrix = np.float32([[1, 0], [1, 0], [0, 1], [0, 1], [0.1, 1], [1, 1]])
    (tmp_path / "questions").write_text("a b c d")
    cased = ir.WordVectors(["a", "b", "c", "C", "D", "d"], matrix)

    assert ir.evaluate_vectors(cased, tmp_path / "questions")[0].value == 1


@pytest.mark.parametrize(
    "text",
    [
        "w1 w2 1.5\nw1 w3 2\nw4 w5 0",
        "My ratings\nWord 1,Word 2,Human (mean)\nW1,w2,1.5\n,,\nw1,w3,2\nw4,w5,0\n",
        ",word1,word2,similarity\n0,w1,w2,1.5\n1,w1,w3,2\n2,w4,w5,0\n",
        "w1;w2;1,5\r\nw1;w3;2\r\nw4;w5;0\r\n",
        "word1\tword2\tPOS\tSimLex999\tSD\nw1\tw2\tA\t1.5\t9\nw1\tw3\tN\t2\t1\nw4\tw5\tV\t0\t5",
    ],
)
def test_ratings_are_read_however_they_were_saved(tmp_path, text):
    matrix = np.float32([[1, 0], [1, 1], [1, 0], [1, 0], [0, 1]])
    (tmp_path / "pairs").write_text(text)

    [score] = ir.evaluate_vectors(ir.WordVectors(WORDS[1:6], matrix), tmp_path / "pairs")

    assert score == ("all", "Spearman", pytest.approx(1), 3, 3)


@pytest.mark.parametrize(
    "text", ["one,other,score\nw1,w2,n/a\nw1,w3,2", "w1\tw2\t1\t9\nw1\tw3\t\t9", ": a\nw1 w2 w3"]
)
def test_a_faulty_item_is_never_skipped(vectors, tmp_path, text):
    (tmp_path / "items").write_text(text)

    with pytest.raises(ir.UserError, match="line 2: expected"):
        ir.evaluate_vectors(vectors, tmp_path / "items")


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.bin.gz"])
def test_word2vec_files_pass_to_and_from_gensim(vectors, peer, tmp_path, name, monkeypatch):
    monkeypatch.setattr("ir_lab.language.vectors.files.CHUNK_BYTES", 7)
    path, binary = tmp_path / name, ".bin" in name
    vectors.export(path)
    theirs = KeyedVectors.load_word2vec_format(path, binary=binary)
    peer.save_word2vec_format(str(path), binary=binary)
    ours = ir.WordVectors.load(path)

    assert ours.words == theirs.index_to_key == WORDS
    assert ours.matrix.tolist() == theirs.vectors.tolist() == vectors.matrix.tolist()
    assert ir.WordVectors.load(path, max_words=2).words == WORDS[:2]


def test_glove_files_have_no_sizes_and_odd_words(tmp_path):
    path = tmp_path / "glove.txt.gz"
    path.write_bytes(gzip.compress(b'the 1 2 \r\n\r\n. . . 3  4\n" 5e-1\t6\n1990 7 8'))

    loaded = ir.WordVectors.load(path)

    assert loaded.words == ["the", ". . .", '"', "1990"]
    assert loaded.matrix.tolist() == [[1, 2], [3, 4], [0.5, 6], [7, 8]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("v", b"", "holds no vectors"),
        ("v", b"a 1 2\nb 1", "line 2: expected a word and 2 numbers"),
        ("v", b"a 1 2\nb 1 2 3", "line 2"),
        ("v", b"a 1 2\nb nan 2", "line 2"),
        ("v", b"2 2\na 1 2 3\nb 1 2 3", "line 2"),
        ("v.bin", b"1 1\n" + b"a" * 30_000, "damaged"),
        ("v", b"3 2\na 1 2", "first line says 3"),
        ("v.bin", b"3 2\na 1234", "damaged or cut short"),
        ("v.bin", b"99999999999999 300\n", "damaged"),
        ("v.bin", b"2 2\na 0.123456 -0.654321 \nb 0.111111 0.222222 \n", "is text"),
        ("v.bin", b"1 1\na \0\0\0\0\nb \0\0\0\0\n", "more than the 1 vectors"),
        ("v.bin", b"1 1\n\xe9t\xe9 \0\0\0\0\n", "--encoding latin-1"),
    ],
)
def test_faulty_files_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(ir.UserError, match=cause):
        ir.WordVectors.load(tmp_path / name)


def test_a_binary_file_may_cut_a_word_within_a_character(tmp_path):
    (tmp_path / "v.bin").write_bytes(b"1 1\nlong\xc3 \0\0\0\0\n")

    assert ir.WordVectors.load(tmp_path / "v.bin").words == ["long\ufffd"]
    assert ir.WordVectors.load(tmp_path / "v.bin", encoding="latin-1").words == ["longÃ"]


def test_saved_vectors_keep_their_analysis(tmp_path):
    (tmp_path / "text").write_text("Flying wings")
    trained = ir.Cbow(min_count=1).fit(ir.read_text(tmp_path / "text", tokens="terms"))
    trained.save(tmp_path / "vectors")

    loaded = ir.WordVectors.load(tmp_path / "vectors")

    assert loaded.matrix.tolist() == trained.matrix.tolist()
    assert loaded.neighbours("wings")[0].word == "fly"


def test_todays_format_opens():
    loaded = ir.WordVectors.load(Path(__file__).parent / "fixtures" / "vectors-v1")

    assert (loaded.words, loaded.matrix.tolist()) == (["a", "é"], [[1, 2], [3, 4]])


def test_the_first_of_a_words_spellings_is_found():
    listed = ir.WordVectors(["Cat", "dog", "CAT", "dog"], np.eye(4))

    assert listed.find(["CAT", "cat", "dog", "bird", "", " dog"]).tolist() == [2, 0, 1, -1, -1, 1]


@pytest.mark.parametrize("name", ["v.txt", "v.bin"])
def test_words_that_look_like_something_else_stay_words(tmp_path, name):
    odd = ir.WordVectors(["null", "#", '"', "1", "NaN", "é", "\\"], np.arange(14).reshape(7, 2))
    odd.export(tmp_path / name)
    loaded = ir.WordVectors.load(tmp_path / name)

    assert (loaded.words, loaded.matrix.tolist()) == (odd.words, odd.matrix.tolist())
