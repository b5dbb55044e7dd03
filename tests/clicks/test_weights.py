import numpy as np
import polars as pl
import pytest

import ir_lab as ir


@pytest.fixture
def log(log_of):
    return log_of(
        ("q", "a b c", "1 3", "1 0.5 0.25"),
        ("q", "a b c", "3", "1 0.5 0.25"),
        ("r", "a d", "", "1 0.5"),
        ("r", "d e", "1 2", "1 0.5"),
    )


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [1, 0, 8, 0, 4 / 3, 4]),
        ({"clip": 0.5}, [1, 0, 4, 0, 4 / 3, 2]),
        ({"propensity": "none"}, [1, 0, 2, 0, 1, 1]),
        ({"propensity": "pbm(eta=2)"}, [1, 0, 18, 0, 8 / 5, 8]),
        ({"propensity": ir.PositionBased(eta=2)}, [1, 0, 18, 0, 8 / 5, 8]),
    ],
)
def test_weights_are_clicks_over_the_mean_propensity(log, options, weights):
    found = ir.click_weights(log, **options)
    assert found.pairs["weight"].to_list() == pytest.approx(weights)
    assert found.pairs["affine"].to_list() == pytest.approx(weights)
    assert found.topics.rows() == [("q", 2, 3), ("r", 2, 2)]


def test_a_spec_that_states_noise_corrects_for_it(log):
    affine = ir.click_weights(log, "pbm(eps_minus=0.1)").pairs["affine"]
    assert affine[:3].to_list() == pytest.approx([0.8 / 0.9, -0.2 / 0.9, 5.8 / 0.9])


def test_selected_topics_keep_their_weights(log):
    found = ir.click_weights(log.select(["r", "absent"]))
    assert found.pairs.equals(ir.click_weights(log).pairs.filter(topic_id="r"))
    assert found.topics.rows() == [("r", 2, 2)]


@pytest.mark.parametrize("model", ["pbm", "dbn", "cascade"])
def test_weights_match_a_sum_over_every_result(world, model):
    run, qrels = world(np.random.default_rng(0).integers(2, size=(5, 9)))
    log = ir.simulate_clicks(run, qrels, model, pages=900, randomise="swap(depth=8)", cutoff=6)
    frame = log.to_frame().with_columns(pages=pl.col("page_id").n_unique().over("topic_id"))
    mean_propensity = pl.col("propensity").sum() / pl.col("pages").first()
    slow = frame.group_by("topic_id", "doc_id").agg(pl.col("click").sum() / mean_propensity)
    fast = ir.click_weights(log).pairs
    assert fast.sort("topic_id", "doc_id")["weight"].to_list() == pytest.approx(
        slow.sort("topic_id", "doc_id")["click"].fill_nan(0).to_list()
    )


def test_trust_bias_does_not_reach_the_training_weights(world):
    log = ir.simulate_clicks(*world([0, 0, 1, 0]), "trust", pages=100_000)
    weights = ir.click_weights(log).pairs["weight"].to_numpy() / log.n_pages
    assert weights.min() >= 0 and weights == pytest.approx([0, 0, 1, 0], abs=0.03)


@pytest.mark.parametrize("clip", [0, 0.1])
def test_a_click_with_propensity_zero_stops_with_the_cause(log_of, clip):
    with pytest.raises(ir.UserError, match=r"topic q: document b .* rank 2, .* propensity is 0"):
        ir.click_weights(log_of(("q", "a b", "2", "1 0")), clip=clip)


def test_a_propensity_too_small_to_divide_by_counts_as_zero(log_of):
    weights = ir.click_weights(log_of(("q", "a b", "1", "1 1e-320")))
    assert weights.pairs["weight"].to_list() == [1, 0]
    with pytest.raises(ir.UserError, match="propensity is 0"):
        ir.click_weights(log_of(("q", "a b", "2", "1 1e-320")))


def test_documents_that_could_not_be_seen_have_no_propensity(log_of):
    weights = ir.click_weights(log_of(("q", "a b", "1", "1 0")))
    assert weights.pairs["weight"].to_list() == [1, 0]
    assert weights.pairs["propensity"].to_list() == [1, 0]


@pytest.mark.parametrize(
    ("propensity", "cause"),
    [
        ("logged", "records no propensities"),
        ("dbn", "clicks fit --model dbn"),
        ("missing.json", "not a file or a click model"),
    ],
)
def test_a_log_without_propensities_asks_for_them(log_of, propensity, cause):
    with pytest.raises(ir.UserError, match=cause):
        ir.click_weights(log_of(("q", "a b", "2")), propensity)
