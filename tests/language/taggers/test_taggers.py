from itertools import pairwise, product
from pathlib import Path

import numpy as np
import polars as pl
import pycrfsuite
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import CategoricalNB

import ir_lab as ir
from ir_lab.language.taggers.features import feature_values, window_templates
from ir_lab.language.taggers.spans import span_agreement, token_spans
from ir_lab.language.taggers.viterbi import viterbi

MODELS = [ir.NaiveBayesTagger(), ir.HMMTagger(), ir.MaxEntTagger(), ir.CRFTagger()]
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def queries():
    return ir.Sentences.read(FIXTURES / "queries.txt")


@given(st.integers(1, 3), st.lists(st.integers(0, 5), max_size=4), st.integers(0, 2**32))
def test_viterbi_equals_brute_force(n_tags, lengths, seed):
    rng, offsets = np.random.default_rng(seed), np.cumsum([0, *lengths])
    emissions = rng.normal(size=(offsets[-1], n_tags))
    transitions = rng.normal(size=(n_tags + 1, n_tags + 1))

    def score(path, start):
        steps = sum(transitions[a, b] for a, b in pairwise([n_tags, *path, n_tags]))
        return steps + sum(emissions[start + i, tag] for i, tag in enumerate(path))

    expected = []
    for start, length in zip(offsets, lengths, strict=False):
        expected += max(product(range(n_tags), repeat=length), key=lambda p: score(p, start))
    assert viterbi(emissions, transitions, offsets).tolist() == expected


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("B-A I-A B-A O", [("A", 0, 2), ("A", 2, 3)]),
        ("O I-A I-B I-B", [("A", 1, 2), ("B", 2, 4)]),
        ("B-A E-A I-A S-A", [("A", 0, 2), ("A", 2, 3), ("A", 3, 4)]),
        ("B-A M-A E-A S-A", [("A", 0, 3), ("A", 3, 4)]),
        ("B M E S", [("span", 0, 3), ("span", 3, 4)]),
        ("B I O B", [("span", 0, 2), ("span", 3, 4)]),
        ("NOUN NOUN -LRB- S", [("NOUN", 0, 1), ("NOUN", 1, 2), ("-LRB-", 2, 3), ("S", 3, 4)]),
        ("O O O O", []),
    ],
)
def test_tagging_schemes(tags, spans):
    assert token_spans(pl.Series(tags.split()), np.array([0, 4])).rows() == spans


def test_span_f1_of_the_published_conll_2000_baseline(data):
    """The task's README gives 72.58, 82.14 and 77.07 for each part of speech's likeliest tag."""
    folder = data / "tagging" / "conll2000"
    train, test = (ir.Sentences.read(folder / name) for name in ("train.txt.gz", "test.txt"))
    pairs = pl.DataFrame({"pos": train.columns[1], "tag": train.tags})
    likeliest = pairs.group_by("pos").agg(pl.col("tag").mode().min())
    predicted = test.columns[1].replace_strict(likeliest["pos"], likeliest["tag"])
    total = span_agreement(test.tags, predicted, test.offsets).total
    assert (total.precision, total.recall, total.f1) == pytest.approx(
        (0.7258, 0.8214, 0.7707), abs=5e-5
    )


def test_hmm_probabilities_by_hand():
    words, tags = [["ab", "cab"], ["ab", "xy"]], [["A", "B"], ["A", "A"]]
    tagger = ir.HMMTagger(alpha=1).fit(ir.Sentences.from_lists(words, tags))
    # From A: A, B and the end once each. From the start: A twice.
    assert np.exp(tagger.transitions[0]) == pytest.approx([1 / 3] * 3)
    assert np.exp(tagger.transitions[2]) == pytest.approx([3 / 5, 1 / 5, 1 / 5])
    vocabulary = ir.Sentences.from_lists([["ab", "cab", "xy", "new-ab", "new-xy"]])
    word_and_ending = tagger.features.numbers(vocabulary)[:, :2]
    chances = np.exp([tagger.weights[own[own >= 0]].sum(axis=0) for own in word_and_ending])
    # A has 3 tokens of 2 types. Half its types end in "ab", which 2 words and the unknown share.
    assert chances[0, 0] == pytest.approx((2 + 2 * 0.5 / 3) / (3 + 2))
    assert chances.sum(axis=0) == pytest.approx([1, 1])


def test_naive_bayes_equals_scikit_learn(queries):
    tagger = ir.NaiveBayesTagger(alpha=0.5).fit(queries)
    codes = feature_values(queries, window_templates(1)).select(pl.all().rank("dense") - 1)
    expected = CategoricalNB(alpha=0.5).fit(codes.to_numpy(), queries.tags.to_numpy())
    assert tagger.features.matrix(queries) @ tagger.weights == pytest.approx(
        expected.predict_joint_log_proba(codes.to_numpy()), abs=1e-4
    )


def test_crf_tags_as_crfsuite_itself_does(data, tmp_path):
    train, test = (ir.Sentences.read(data / "tagging/mit-movie" / n) for n in ("valid", "test"))

    def items(sentences):
        rows = feature_values(sentences, window_templates(1)).rows()
        named = [[f"{i}={value}" for i, value in enumerate(row)] for row in rows]
        return [named[start:stop] for start, stop in pairwise(sentences.offsets)]

    settings = {"c1": 0.1, "c2": 0.5, "max_iterations": 8, "feature.possible_transitions": True}
    trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
    for sentence in zip(items(train), train.by_sentence(train.tags), strict=True):
        trainer.append(*sentence)
    trainer.train(str(tmp_path / "model"))
    with pycrfsuite.Tagger().open(str(tmp_path / "model")) as peer:
        expected = [peer.tag(sentence) for sentence in items(test)]
    assert test.by_sentence(ir.CRFTagger(iterations=8).fit(train).predict(test)) == expected


def test_only_the_crf_learns_transitions(queries):
    assert ir.CRFTagger().fit(queries).transitions.any()
    assert not ir.MaxEntTagger().fit(queries).transitions.any()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_saved_taggers_handle_unknown_words_and_empty_input(model, queries, tmp_path):
    trained = model.fit(queries)
    trained.save(tmp_path / "model")
    tagger = ir.Tagger.load(tmp_path / "model")
    assert np.array_equal(tagger.weights, trained.weights)
    assert tagger.evaluate(queries).f1 > 0.9
    assert tagger.tag([]) == []
    empty, unknown = tagger.tag(["", "质量 \0 --> x:1"])
    assert empty == [] and len(unknown) == 8 and {tag for _, tag in unknown} <= set(tagger.tags)
    assert tagger.spans(["", "films  with tom hanks"]) == [[], [("ACTOR", "tom hanks", 12, 21)]]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_nothing_to_learn_from(model):
    with pytest.raises(ir.UserError, match="every word has the tag 'O'"):
        model.fit(ir.Sentences.from_lists([["a", "b"]], [["O", "O"]]))
    with pytest.raises(ir.UserError, match="needs tagged sentences"):
        model.fit(ir.Sentences.from_lists([[]], [[]]))


def test_a_path_or_numbered_tags_are_refused(queries):
    tagger = ir.HMMTagger().fit(queries)
    for call in (ir.HMMTagger().fit, tagger.evaluate, tagger.predict):
        with pytest.raises(ir.UserError, match=r"Sentences\.read"):
            call("queries.txt")
    with pytest.raises(ir.UserError, match="as strings, not 0"):
        ir.Sentences.from_lists([["a", "b"]], [[0, 1]])


def test_a_crf_with_no_weights_left_still_tags(queries, tmp_path):
    ir.CRFTagger(c1=1e6).fit(queries).save(tmp_path / "model")
    assert len(ir.Tagger.load(tmp_path / "model").tag(["two words"])[0]) == 2


def test_the_first_format_still_opens():
    tagger = ir.Tagger.load(FIXTURES / "hmm-v1.tagger")
    assert tagger.tag(["with tom hanks"]) == [
        [("with", "O"), ("tom", "B-ACTOR"), ("hanks", "I-ACTOR")]
    ]
