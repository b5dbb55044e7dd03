from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline

import ir_lab as ir

FIXTURES = Path(__file__).parent / "fixtures"
MESSAGES = ir.LabelledTexts.read(FIXTURES / "messages.tsv")
LINEAR = [ir.NaiveBayes(), ir.NaiveBayes("bernoulli"), ir.MaxEnt()]
TERMS = ir.Analyzer(stopwords="none").terms


class Angles:
    """An encoder whose texts are angles in degrees."""

    def __init__(self, name="angles", revision="1", max_tokens=None):
        self.settings = SimpleNamespace(name=name, revision=revision, max_tokens=max_tokens)

    def encode(self, texts):
        angles = np.radians([float(text) for text in texts])
        return 3 * np.column_stack([np.cos(angles), np.sin(angles)])


def test_naive_bayes_gives_the_textbook_example():
    """Manning, Raghavan and Schütze, example 13.1."""
    texts = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao"]
    train = ir.LabelledTexts([*texts, "Tokyo Japan Chinese"], ["yes", "yes", "yes", "no"])
    joint = np.array([3 / 4 * (3 / 7) ** 3 / 14 / 14, 1 / 4 * (2 / 9) ** 5])
    found = ir.NaiveBayes().fit(train).probabilities(["Chinese Chinese Chinese Tokyo Japan"])
    assert found[0] == pytest.approx(joint / joint.sum())


@pytest.mark.parametrize("labels", ["bbaaa", "bcaab"])
@pytest.mark.parametrize(
    ("model", "steps"),
    [
        (ir.NaiveBayes("bernoulli"), [CountVectorizer(analyzer=TERMS), BernoulliNB()]),
        (
            ir.MaxEnt(c=5),
            [TfidfVectorizer(analyzer=TERMS, sublinear_tf=True), LogisticRegression(C=5, tol=1e-9)],
        ),
    ],
)
def test_probabilities_equal_a_scikit_learn_pipeline(model, steps, labels):
    texts = ["cash cash for lunch", "", "never seen", "you win"]
    expected = make_pipeline(*steps).fit(MESSAGES.texts, list(labels)).predict_proba(texts)
    found = model.fit(ir.LabelledTexts(MESSAGES.texts, labels)).probabilities(texts)
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", LINEAR, ids=repr)
def test_saved_classifiers_handle_unknown_words_and_empty_input(model, tmp_path):
    trained = model.fit(MESSAGES)
    trained.save(tmp_path / "model")
    classifier = ir.Classifier.load(tmp_path / "model")
    texts = ["Winning prizes!", "lunch?", "", "质量"]
    assert np.array_equal(classifier.probabilities(texts), trained.probabilities(texts))
    assert classifier.predict(texts[:2]) == ["spam", "ham"]
    assert np.array_equal(*classifier.probabilities(texts[2:]))
    assert classifier.predict([]) == []


@pytest.mark.parametrize("model", LINEAR, ids=repr)
@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [("xy", "aa", "every text has the label 'a'"), ("", "", "no texts"), ("?!", "ab", "no words")],
)
def test_nothing_to_learn_from(model, texts, labels, message):
    with pytest.raises(ir.UserError, match=message):
        model.fit(ir.LabelledTexts(list(texts), labels))


def test_texts_that_were_trained_on_do_not_count(caplog):
    classifier = ir.NaiveBayes().fit(MESSAGES)
    test = ir.LabelledTexts(
        ["WIN cash now!", "cash", "free", "noon"], ["spam", "spam", "ham", "ham"]
    )
    result = classifier.evaluate(test)
    assert (result.size, result.accuracy, result.labels["spam"]) == (3, 2 / 3, (1, 2, 1))
    assert "Left out 1 of 4" in caplog.text
    assert classifier.evaluate(test, keep_seen=True).accuracy == 3 / 4
    with pytest.raises(ir.UserError, match="trained on all"):
        classifier.evaluate(MESSAGES)


def test_a_test_file_may_spell_a_label_in_another_case():
    test = ir.LabelledTexts(["cash", "noon"], ["Spam", "ham"])
    result = ir.NaiveBayes().fit(MESSAGES).evaluate(test)
    assert (result.accuracy, list(result.labels)) == (1, ["ham", "spam"])


def test_a_path_or_a_missing_text_is_refused():
    for call in (ir.NaiveBayes().fit, ir.NaiveBayes().fit(MESSAGES).evaluate):
        with pytest.raises(ir.UserError, match=r"LabelledTexts\.read"):
            call("messages.tsv")
    with pytest.raises(ir.UserError, match="text 1 is nan"):
        ir.LabelledTexts(["cash", np.nan], ["spam", "ham"])


def test_neighbours_vote_by_closeness(tmp_path):
    train = ir.LabelledTexts(["0", "60", "90", "180"], "abbb")
    ir.NearestNeighbours(k=2, temperature=0.5).fit(train, encoder=Angles()).save(tmp_path / "m")
    classifier = ir.Classifier.load(tmp_path / "m", encoder=Angles)
    assert classifier.probabilities(["0"])[0] == pytest.approx(
        [1 / (1 + np.e), np.e / (1 + np.e)], abs=1e-5
    )
    assert np.isfinite(classifier.log_probabilities(["170"])).all()
    assert ir.NearestNeighbours(k=99).fit(train, encoder=Angles()).predict(["5"]) == ["a"]
    with pytest.raises(ir.UserError, match="needs the encoder angles"):
        ir.Classifier.load(tmp_path / "m")
    with pytest.raises(ir.UserError, match="at revision 1"):
        ir.Classifier.load(tmp_path / "m", encoder=Angles(revision="2"))


@pytest.mark.parametrize("model", [ir.NaiveBayes(), ir.MaxEnt()], ids=repr)
def test_sms_spam_accuracy(data, model):
    path = data / "classification" / "sms-spam" / "SMSSpamCollection"
    messages = ir.LabelledTexts.read(path)
    assert (len(messages), messages.labels.count("spam")) == (5574, 747)
    train, test = messages.split(0.8)
    assert model.fit(train).evaluate(test).accuracy >= 0.97


def test_the_first_format_still_opens():
    classifier = ir.Classifier.load(FIXTURES / "naive-bayes-v1.classifier")
    joint = np.array([3 / 5 * 1 / 22, 2 / 5 * 3 / 17])  # 11 terms; 11 and 6 tokens
    assert classifier.probabilities(["cash"])[0] == pytest.approx(joint / joint.sum())
