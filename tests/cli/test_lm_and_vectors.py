import json

import pytest

import ir_lab as ir


@pytest.fixture
def text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text("new york city\nnew york times\nnew york city\n")
    return tmp_path / "text.txt"


def test_train_mix_evaluate_and_complete(cli, text):
    for order in (1, 3):
        assert (
            cli("lm", "train", text, "-o", order, "--model", f"kneser-ney(order={order})").code == 0
        )
    assert cli("lm", "mix", 1, 3, "-o", "mixed", "--weight", 0.25).code == 0

    scored = json.loads(cli("lm", "evaluate", "mixed", text, "--format", "json").out)
    completed = cli("suggest", "complete", "mixed", "new y", "--words", 2, "-k", 1).out

    expected = ir.KneserNey(1).fit(text).interpolate(ir.KneserNey(3).fit(text), weight=0.25)
    assert scored == expected.evaluate(text)._asdict()
    assert "new york city" in completed


def test_fields_apply_to_validation_documents(cli, text):
    text.with_name("docs.jsonl").write_text('{"id": "1", "title": "new york", "text": "a b c"}\n')
    text.write_text("new york\n")
    ir.KneserNey(1).fit(text).save("1")
    ir.KneserNey(2).fit(text).save("2")
    network = "hlbl(epochs=1, tree=huffman)"

    for command in (["train", "docs.jsonl", "--model", network], ["mix", 1, 2]):
        fielded, plain = (
            cli("lm", *command, "-o", "model", "--fields", "title", "--validation", held_out)
            for held_out in ("docs.jsonl", text)
        )
        assert fielded == plain and plain.code == 0


def test_documents_may_have_their_id_in_any_field(cli, text):
    text.with_name("docs.jsonl").write_text('{"url": "a", "text": "new york"}\n')
    command = ["lm", "train", "docs.jsonl", "-o", "model"]
    assert "--id-field" in cli(*command).err
    assert cli(*command, "--id-field", "url").code == 0
    assert cli("lm", "evaluate", "model", "docs.jsonl", "--id-field", "url").code == 0


def test_train_query_and_score_vectors(cli, text):
    assert cli("vectors", "train", text, "-o", "v", "--model", "cbow(min_count=1)").code == 0
    assert cli("vectors", "export", "v", "-o", "v.bin").code == 0
    text.write_text("new york city times\nnew york city unknown\n")
    vectors = ir.WordVectors.load("v")

    def printed(*arguments):
        return json.loads(cli("vectors", *arguments, "--format", "json").out)

    assert printed("neighbours", "v.bin", "new") == [n._asdict() for n in vectors.neighbours("new")]
    assert printed("analogy", "v", "new", "york", "city")[0]["word"] == "times"
    assert cli("vectors", "odd-one-out", "v", "new", "city", "new").out == "city\n"
    [score] = printed("evaluate", "v", text)["scores"]
    assert (score["value"], score["answered"], score["items"]) == (1, 1, 2)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("lm train text.txt -o text.txt", "write to another name"),
        ("lm train text.txt -o model --model lstm", "choose from kneser-ney"),
        ("lm train text.txt -o model --tokens letters", "choose from spaces"),
        ("lm train empty.txt -o model", "empty.txt holds no words"),
        ("lm train lost.txt -o model", "No such file"),
        ("lm evaluate text.txt text.txt", "not a whole language model"),
        ("vectors train text.txt -o model", "min_count=1"),
        ("vectors neighbours text.txt new", "line 1: expected a word and 2 numbers"),
    ],
)
def test_mistakes_get_one_message_and_lose_nothing(cli, text, command, cause):
    text.with_name("empty.txt").touch()
    before = text.read_text()

    outcome = cli(*command.split())

    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
    assert text.read_text() == before and not text.with_name("model").exists()
