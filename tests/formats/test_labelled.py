import pytest

from ir_lab import LabelledTexts, UserError

EXPECTED = LabelledTexts(['"Win, now', "see you", "cash"], ["spam", "ham", "spam"])


@pytest.fixture
def read(tmp_path):
    def read(text, name="data"):
        (tmp_path / name).write_bytes(text.encode())
        return LabelledTexts.read(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        'spam\t"Win, now\nham\tsee you\nspam\tcash\n',
        '\ufeffspam \t"Win, now\r\n\r\nham\tsee you\r\nSpam\tcash',
        'id,Text,Label\n1,"""Win, now",spam\n2,see you,ham\n3,cash,spam\n',
        'text,label\n"""Win, now",spam\nsee you,ham\ncash,spam\n',
        '{"text": "\\"Win, now", "label": "spam"}\n{"label": "ham", "text": "see you"}\n'
        '{"label": "spam", "text": "cash"}\n',
    ],
)
def test_forms_of_one_file(read, text):
    assert read(text) == EXPECTED


def test_what_is_written_reads_back(tmp_path):
    EXPECTED.write(tmp_path / "out.tsv")
    assert LabelledTexts.read(tmp_path / "out.tsv") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no labelled texts"),
        ("a\tx\nb\ty\nno label\n", "line 3: found no tab"),
        ("a\tx\n\ty\n", "line 2: the label is missing"),
        ("".join(f"text {c}\t{'ab'[c < 'c']}\n" for c in "abcde"), "put the label first"),
        ("1\ta\tx\n2\tb\ty\n", "name the columns label and text"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_a_header_with_other_names_is_never_learned_from(read):
    rows = "v1\tv2\n" + "spam\twin\nham\thello\n" * 6
    with pytest.raises(UserError, match="line 1: no other line has the label 'v1'"):
        read(rows)
    assert len(read("label\ttext\n" + rows)) == 13


def test_a_split_is_stratified_and_shares_no_text():
    texts = [f"text {n}" for n in range(20)]
    labels = ["a"] * 15 + ["b"] * 5
    train, test = LabelledTexts(texts + [f"{t.upper()}!" for t in texts], labels * 2).split(0.8)
    assert sorted(train.texts + test.texts) == sorted(texts)
    assert sorted(test.labels) == ["a", "a", "a", "b"]
    with pytest.raises(UserError, match="one side empty"):
        train.split(1)
