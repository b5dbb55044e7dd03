import json

import pytest

CHUNKS = "the DT B-NP\ncat NN I-NP\nsat VBD B-VP\n\ndogs NNS B-NP\nran VBD B-VP\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chunks").write_text(CHUNKS)
    (tmp_path / "text").write_text("the cat sat\n\nfree cash\n")
    rows = [f"spam\tfree cash {n}\nham\tthe cat sat {n}\n" for n in range(5)]
    (tmp_path / "messages").write_text("".join(rows * 2))


def test_classify_from_split_to_apply(cli):
    split = cli("classify", "split", "messages", "--train", "train", "--test", "test")
    assert "8 texts to train and 2 to test. Dropped 10 repeats" in split.err
    assert cli("classify", "train", "train", "-o", "model").code == 0
    result = json.loads(cli("classify", "evaluate", "model", "test", "--format", "json").out)
    assert (result["accuracy"], result["texts"]) == (1, 2)
    rows = json.loads(cli("classify", "apply", "model", "text", "--format", "json").out)
    assert [(row["line"], row["label"]) for row in rows] == [(1, "ham"), (3, "spam")]


@pytest.mark.parametrize(("test", "cause"), [("train", "both outputs"), ("messages", "inputs")])
def test_a_split_overwrites_neither_its_data_nor_itself(cli, test, cause):
    assert cause in cli("classify", "split", "messages", "--train", "train", "--test", test).err


def test_tag_from_train_to_apply(cli, tmp_path):
    assert cli("tag", "train", "chunks", "-o", "model").code == 0
    result = cli("tag", "evaluate", "model", "chunks", "--format", "json", "-o", "tagged")
    assert json.loads(result.out)["f1"] == 1
    assert (tmp_path / "tagged").read_text().startswith("the DT B-NP B-NP\ncat NN I-NP I-NP\n")
    assert "--words-only" in cli("tag", "apply", "model", "text").err
    (tmp_path / "new").write_text("cats NNS\nsat VBD\n")
    assert cli("tag", "apply", "model", "new", "--columns").out == "cats NNS B-NP\nsat VBD B-VP\n\n"
    cli("tag", "train", "chunks", "-o", "model", "--words-only")
    assert cli("tag", "apply", "model", "text").out.startswith(
        "the B-NP\ncat I-NP\nsat B-VP\n\nfree"
    )


def test_evaluation_reads_the_column_that_was_trained_on(cli):
    cli("tag", "train", "chunks", "-o", "model", "--tag-column", 2, "--model", "hmm")
    assert "NNS" in cli("tag", "evaluate", "model", "chunks").out
    assert "knows none" in cli("tag", "evaluate", "model", "chunks", "--tag-column", 3).err


@pytest.mark.parametrize(("verb", "data"), [("tag", "chunks"), ("classify", "messages")])
def test_a_damaged_model_is_an_error(cli, tmp_path, verb, data):
    cli(verb, "train", data, "-o", "model")
    whole = (tmp_path / "model").read_bytes()
    for damaged in (b"", b"lCRF\0\0\0\0", whole[:-100], whole[:-400] + bytes(100) + whole[-300:]):
        (tmp_path / "model").write_bytes(damaged)
        result = cli(verb, "evaluate", "model", data)
        assert result.code == 2 and result.err.startswith("error: model is ")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--model", "knn"], "needs an encoder"), (["--encoder", "labse"], "leave out --encoder")],
)
def test_an_encoder_goes_with_knn(cli, options, message):
    assert message in cli("classify", "train", "messages", "-o", "model", *options).err
