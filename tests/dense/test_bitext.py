import json

import numpy as np
import pytest

import ir_lab as ir
from ir_lab.core.nearest import unit_length
from ir_lab.dense import bitext
from ir_lab.dense.bitext_mining import best_matches, best_threshold, mining_quality

ACCENTS = str.maketrans("aeiou", "áéíóú")


def margins_by_definition(x, y, k):
    cosines = x.astype(float) @ y.T
    near_x = np.sort(cosines, axis=1)[:, -k:].mean(axis=1)
    near_y = np.sort(cosines, axis=0)[-k:].mean(axis=0)
    return cosines, cosines / ((near_x[:, None] + near_y) / 2)


@pytest.fixture(scope="module")
def texts(make_texts):
    return list(dict.fromkeys(make_texts(100, 6)))


@pytest.fixture(scope="module")
def noisy(texts):
    """Accents, which the model ignores, make a translation. Every fourth target is wrong."""
    targets = [texts[40 + n] if n % 4 == 0 else text for n, text in enumerate(texts[:40])]
    return ir.Bitext.from_texts(texts[:40], [t.translate(ACCENTS) for t in targets])


def test_accuracy_agrees_with_sentence_transformers(neural, tiny_model, tiny_encoder, texts):
    from sentence_transformers.sentence_transformer.evaluation import TranslationEvaluator

    sources = texts[:40]
    targets = [f"{text} {extra}" for text, extra in zip(sources, texts[40:80], strict=True)]
    theirs = TranslationEvaluator(sources, targets)(neural.SentenceTransformer(str(tiny_model)))
    ours = ir.evaluate_bitext(ir.Bitext.from_texts(sources, targets), tiny_encoder)
    assert 0 < ours.accuracy != ours.reverse_accuracy < 1
    assert ours.accuracy == theirs["src2trg_accuracy"]
    assert ours.reverse_accuracy == theirs["trg2src_accuracy"]


def test_a_repeated_pair_is_not_its_own_wrong_answer(tiny_encoder):
    pairs = ir.Bitext.from_texts(["ba", "ko zu", "ba"], ["ba", "ko zu", "ba"])
    assert ir.evaluate_bitext(pairs, tiny_encoder) == bitext.BitextAccuracy(1, 1, 3)


@pytest.mark.parametrize("k", [1, 4, 100])
def test_mining_agrees_with_the_definition(k):
    rng = np.random.default_rng(k)
    x, y = (unit_length(rng.normal(1, size=(n, 8)).astype(np.float32)) for n in (30, 45))
    cosines, margins = margins_by_definition(x, y, k)
    proposed = {(i, max(np.argsort(-cosines[i])[:k], key=margins[i].take)) for i in range(30)}
    proposed |= {
        (max(np.argsort(-cosines[:, j])[:k], key=margins[:, j].take), j) for j in range(45)
    }
    expected = []
    for i, j in sorted(proposed, key=lambda pair: -margins[pair]):
        if all(i != a and j != b for a, b in expected):
            expected.append((i, j))

    rows, columns, scores = best_matches(x, y, k)
    assert set(zip(rows, columns, strict=True)) == set(expected)
    assert scores == pytest.approx([margins[pair] for pair in expected], abs=1e-5)


def test_no_threshold_falls_between_equal_scores():
    # Keeping two would be best (F1 1.0), but cannot be done; one gives 2/3 and four give 4/6.
    scores, right = np.array([3.0, 2, 2, 2, 1]), np.array([1, 1, 0, 0, 0], bool)
    assert best_threshold(scores, right, 2) == 2.5


def test_precision_recall_and_f1_by_hand():
    gold = ir.Bitext.from_texts([*"abcde"], [*"ABCDE"])
    quality = mining_quality(ir.Bitext.from_texts([*"abcx"], [*"ABDX"]), gold)
    assert (quality.precision, quality.recall, quality.f1) == pytest.approx((2 / 4, 2 / 5, 4 / 9))
    assert mining_quality(ir.Bitext.from_texts([], []), gold).f1 == 0


def test_the_threshold_comes_from_the_training_split_alone(tiny_encoder, texts):
    def hide(pool, n_gold):
        gold = ir.Bitext.from_texts(pool[:n_gold], pool[:n_gold])
        return ir.MiningSet.from_texts(pool[:25], pool[:10] + pool[25:40], gold)

    train = hide(texts[:40], 10)
    first, second = (
        ir.mine_bitext(hide(texts[40:], n), tiny_encoder, train=train) for n in (10, 1)
    )
    assert first.threshold == second.threshold
    assert first.quality.f1 > second.quality.f1
    tuned = ir.mine_bitext(train, tiny_encoder, train=train).quality.f1
    every = ir.mine_bitext(train, tiny_encoder, threshold=0).pairs.frame["score"]
    assert tuned == max(ir.mine_bitext(train, tiny_encoder, threshold=t).quality.f1 for t in every)


def test_filter_scores_are_ratio_margins_within_interleaved_blocks(
    tiny_encoder, noisy, monkeypatch
):
    monkeypatch.setattr(bitext, "_PAIRS_AT_ONCE", 20)
    x, y = tiny_encoder.encode(noisy.sources), tiny_encoder.encode(noisy.targets)
    scores = ir.filter_bitext(noisy, tiny_encoder, keep=1).kept.frame["score"].to_numpy()
    for block in (slice(0, None, 2), slice(1, None, 2)):
        expected = np.diag(margins_by_definition(x[block], y[block], 4)[1])
        assert scores[block] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "options", [{"score": "cosine", "keep": 0.75}, {"score": "cosine", "threshold": 0.9999}, {}]
)
def test_filtering_drops_the_wrong_pairs_and_keeps_the_order(tiny_encoder, noisy, options):
    result = ir.filter_bitext(noisy, tiny_encoder, **options)
    assert result.dropped.sources.to_list() == noisy.sources[::4].to_list()
    assert result.kept.sources.to_list() == [
        s for s, t in noisy.frame.rows() if s.translate(ACCENTS) == t
    ]


def test_an_untranslated_copy_is_dropped(tiny_encoder):
    pairs = ir.Bitext.from_texts(["ba ko", "zu"], ["Ba ko", "zú"])
    result = ir.filter_bitext(pairs, tiny_encoder, score="cosine")
    assert (result.dropped.frame.rows(), len(result.kept)) == ([("ba ko", "Ba ko", 0)], 1)


@pytest.mark.parametrize(
    "options",
    [{"keep": 80}, {"keep": 0.5, "threshold": 1}, {"score": "dot"}, {"threshold": np.nan}],
)
def test_senseless_filters_are_refused(tiny_encoder, noisy, options):
    with pytest.raises(ir.UserError):
        ir.filter_bitext(noisy, tiny_encoder, **options)


def test_the_three_commands(cli, tiny_model, noisy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text("\n".join(noisy.sources))
    (tmp_path / "b").write_text("\n".join(noisy.targets))
    (tmp_path / "gold").write_text("".join(f"{n + 1}\t{n + 1}\n" for n in range(40) if n % 4))

    def run(*arguments):
        shared = ("--encoder", tiny_model, "--precision", "float32", "--format", "json")
        return json.loads(cli("bitext", *arguments, *shared).out)

    assert run("evaluate", "a", "b") == {"accuracy": 0.75, "reverse_accuracy": 0.75, "pairs": 40}
    assert run("filter", "a", "b", "-o", "kept.tsv") == {"pairs": 40, "kept": 30, "dropped": 10}
    assert run("filter", "a", "b", "-o", "half.tsv", "--keep", "0.5")["kept"] == 20
    assert run("evaluate", "kept.tsv")["accuracy"] == 1
    mined = run("mine", "a", "b", "-o", "mined.tsv", "--gold", "gold", "--train", "a", "b", "gold")
    assert mined["f1"] > 0.9
    assert len(ir.Bitext.read("mined.tsv")) == mined["pairs"]
    assert cli("bitext", "mine", "a", "b", "--gold", "gold", "-o", "gold").code == 2
    refused = cli("bitext", "filter", "a", "b", "-o", "c", "--dropped", "b")
    assert refused.code == 2 and (tmp_path / "b").read_text() == "\n".join(noisy.targets)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["-o", "notes/kept.tsv"], "is a file"),
        (["-o", "c", "--dropped", "."], "is a folder"),
        (["-o", "c", "--dropped", "./c"], "both outputs"),
    ],
)
def test_an_unfit_output_is_refused_before_the_work(cli, tmp_path, monkeypatch, outputs, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").touch()
    outcome = cli("bitext", "filter", "absent.de", "absent.en", *outputs)
    assert outcome.code == 2 and cause in outcome.err
