"""A wrongly typed argument is refused where it enters."""

import numpy as np
import pytest

import ir_lab as ir

TEXTS = ["a cat sat", "dogs ran far"]
LABELLED = ir.LabelledTexts(TEXTS, ["a", "b"])
TAGGED = ir.Sentences.from_lists([["a", "b"]], [["X", "Y"]])
VECTORS = ir.WordVectors(["cat", "dog", "sat"], np.eye(3))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ir.KneserNey("3"), "order must be a whole number, not '3'"),
        (lambda: ir.HLBL(epochs=1.5), "epochs must be a whole number"),
        (lambda: ir.MaxEnt(c="1"), "c must be a number"),
        (lambda: ir.KneserNey().fit(TEXTS, min_count="2"), "min_count must be"),
        (lambda: ir.KneserNey().fit(TEXTS).predict(["a"]), "text must be a str"),
        (lambda: ir.KneserNey().fit(TEXTS).interpolate("other.lm"), "LanguageModel.load"),
        (lambda: ir.complete("model.lm", "a"), "LanguageModel.load"),
        (lambda: ir.read_text(None), "sources must be"),
        (lambda: ir.read_text([]), "no text to read"),
        (lambda: ir.WordVectors.load(None), "path must be"),
        (lambda: ir.Tagger.load(None), "path must be"),
        (lambda: ir.Sentences.read(None), "path must be"),
        (lambda: ir.ClassifierRerank(qrels="qrels.txt"), "Qrels.read"),
        (lambda: ir.WordVectors(["a"], np.eye(2)), "a row for each"),
        (lambda: ir.WordVectors(["a"], [[np.nan]]), "finite"),
        (lambda: VECTORS.odd_one_out("cat dog sat"), "a list of texts"),
        (lambda: VECTORS.neighbours("cat", 1.5), "k must be"),
        (lambda: ir.LabelledTexts(TEXTS, ["a", np.nan]), "label 1 is nan"),
        (lambda: ir.NaiveBayes().fit(LABELLED).predict([None]), "text 0 is None"),
        (lambda: ir.NaiveBayes().fit(LABELLED, analyzer="de"), "Analyzer"),
        (lambda: ir.NearestNeighbours().fit(LABELLED, encoder="minilm"), "Encoder"),
        (lambda: ir.Sentences.from_lists(TEXTS), "from_texts"),
        (lambda: ir.HMMTagger().fit(TAGGED).evaluate(TAGGED, ["X"]), "`predict`"),
    ],
)
def test_the_cause_is_named(call, cause):
    with pytest.raises(ir.UserError, match=cause):
        call()


def test_sentences_may_come_from_a_generator():
    assert ir.Sentences.from_lists(text.split() for text in TEXTS).n_tokens == 6
