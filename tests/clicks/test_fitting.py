import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ir_lab as ir
from ir_lab.clicks.fit_report import fit_report
from ir_lab.clicks.fitted import FittedClickModel, FittedDBN, FittedPBM
from ir_lab.clicks.held_out import click_rate_by_rank, score_click_models

METHODS = ["harvest", "swap", "em"]
RANKS = np.arange(1, 11)


def grades(n_topics, depth=10):
    """Better documents nearer the top, so that click rates alone overstate position bias."""
    chances = 0.6 / np.sqrt(np.arange(1, depth + 1))
    return (np.random.default_rng(0).random((n_topics, depth)) < chances).astype(int)


def bias(log, method="harvest"):
    return ir.fit_clicks(log, method=method).position_bias["propensity"].to_numpy()


@pytest.mark.parametrize(("randomise", "eta"), [("swap", 1), ("swap", 0.5), ("shuffle", 1)])
def test_a_million_randomised_pages_give_propensities_within_5_percent(world, randomise, eta):
    model = ir.PositionBased(eta)
    log = ir.simulate_clicks(*world(grades(200)), model, pages=1_000_000, randomise=randomise)
    for method in METHODS:
        assert bias(log, method) == pytest.approx(RANKS ** -float(eta), rel=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_few_pages_a_topic_do_not_bias_the_propensities(world, method):
    log = ir.simulate_clicks(*world(grades(10_000, 5)), pages=100_000, randomise="shuffle")
    assert bias(log, method) == pytest.approx(1 / RANKS[:5], rel=0.05)


@pytest.mark.parametrize("method", ["harvest", "em"])
def test_several_deterministic_runs_are_enough(world, method):
    run, qrels = world(grades(300))
    rng = np.random.default_rng(1)
    runs = [run.rescored(run.scores + rng.normal(0, 2, len(run))) for _ in range(3)]
    log = ir.simulate_clicks(runs, qrels, pages=400_000)
    assert bias(log, method) == pytest.approx(1 / RANKS, rel=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_standard_errors_cover_the_spread_of_estimates(world, method):
    setting = world(grades(20, 3))
    logs = (ir.simulate_clicks(*setting, pages=2000, randomise="swap", seed=s) for s in range(40))
    last = np.array([ir.fit_clicks(log, method=method).position_bias.row(2) for log in logs])
    assert 0.9 < last[:, 2].mean() / last[:, 1].std() < 2


@pytest.mark.parametrize("method", METHODS)
def test_one_deterministic_ranker_cannot_identify_the_bias(world, method, tmp_path):
    log = ir.simulate_clicks(*world(grades(20)), pages=5000)
    fitted = ir.fit_clicks(log, method=method)
    for use in (
        lambda: fitted.position_bias,
        lambda: fitted.save(tmp_path / "model.json"),
        lambda: ir.click_weights(log, fitted),
        lambda: fit_report(log, method=method),
    ):
        with pytest.raises(ir.UserError, match="cannot identify position bias"):
            use()


def test_trust_bias_is_not_passed_off_as_position_bias(world):
    log = ir.simulate_clicks(*world(grades(20)), "trust", pages=20_000, randomise="swap")
    for use in (lambda: fit_report(log), lambda: ir.click_weights(log, ir.fit_clicks(log))):
        with pytest.raises(ir.UserError, match="records trust bias"):
            use()
    compared = fit_report(log, ["pbm", "dbn"])
    assert compared.scores.height == 3 and "propensity" not in compared.render()


def test_a_second_click_is_impossible_under_a_cascade(log_of):
    log = log_of(("q", "a b", "1 2"))
    ((_, likelihood, perplexity),) = score_click_models([ir.fit_clicks(log, "cascade")], log).rows()
    # The attractions are 7/9 and the prior 2/3, and rank 2 is reached with the chance 2/9.
    assert (likelihood, perplexity) == (-np.inf, pytest.approx((9 / 7 + 27 / 4) / 2))


def test_ranks_below_the_randomised_ones_are_extrapolated_with_a_note(world, caplog):
    log = ir.simulate_clicks(*world(grades(50)), pages=200_000, randomise="swap(depth=5)")
    (fitted,) = fit_report(log, held_out=0).models
    assert fitted.position_bias.height == 5 and "down to rank 5 only" in caplog.text
    assert fitted.propensities(log).lists.values == pytest.approx(1 / RANKS, rel=0.05)
    assert "assumed to fall on" in caplog.text


def test_dbn_recovers_its_parameters(world):
    relevant = grades(5, 6)
    model = ir.DBN(gamma=0.8, satisfaction=0.6, eps_plus=0.7, eps_minus=0.2)
    log = ir.simulate_clicks(*world(relevant), model, pages=200_000, randomise="shuffle")
    fitted, relevant = ir.fit_clicks(log, "dbn"), relevant.ravel()
    assert fitted.gamma == pytest.approx(0.8, abs=0.015)
    assert fitted.pairs["attraction"].to_numpy() == pytest.approx(0.2 + 0.5 * relevant, abs=0.02)
    assert fitted.pairs["satisfaction"].to_numpy() == pytest.approx(0.6 * relevant, abs=0.06)
    assert ir.click_weights(log, fitted).pairs["propensity"].to_numpy() == pytest.approx(
        ir.click_weights(log).pairs["propensity"].to_numpy(), rel=0.03
    )


def test_cascade_counts_down_to_the_first_click(log_of):
    fitted = ir.fit_clicks(log_of(("q", "a b c", "2 3"), ("q", "a b c", "")), "cascade")
    # One click in five examinations makes the prior 2/7, worth two trials.
    expected = [(0 + 4 / 7) / 4, (1 + 4 / 7) / 4, (0 + 4 / 7) / 3]
    assert fitted.pairs["attraction"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize("user", ["pbm", "cascade", "dbn"])
def test_the_model_that_made_the_clicks_predicts_them_best(world, user):
    model = f"{user}(eps_plus=0.6)"
    log = ir.simulate_clicks(*world(grades(10, 6)), model, pages=30_000, randomise="shuffle")
    scores = fit_report(log, ["pbm", "cascade", "dbn"]).scores
    likelihood = dict(scores.select("model", "log-likelihood").rows())
    # DBN includes the cascade, so it may tie with it.
    assert likelihood[user] > max(likelihood.values()) - 1e-3
    assert likelihood[user] > likelihood["click rate by rank"] + 0.03


def test_scores_by_hand(log_of):
    log = log_of(("q", "a b", "1"), ("q", "a b", "1"), ("q", "a new", "2"))
    pairs = pl.DataFrame({"topic_id": "q", "doc_id": ["a", "b"], "attraction": [0.5, 0.4]})
    priors = {"attraction": 0.2, "satisfaction": 0.5}
    pbm = FittedPBM("pbm", pairs, priors, [1, 0.5], [])
    dbn = FittedDBN("dbn", pairs.with_columns(satisfaction=0.25), priors, 0.8)
    scores = score_click_models([pbm, dbn], log)
    first = 3 * np.log(0.5)
    assert scores["log-likelihood"].to_list() == pytest.approx(
        [
            (first + 2 * np.log(1 - 0.5 * 0.4) + np.log(0.5 * 0.2)) / 6,
            (first + 2 * np.log(1 - 0.75 * 0.8 * 0.4) + np.log(0.8 * 0.2)) / 6,
        ]
    )
    reached = np.array([0.5, 0.8 * (1 - 0.5 * 0.25)])
    second = ((1 - reached * 0.4) ** 2 * reached * 0.2) ** (-1 / 3)
    assert scores["perplexity"].to_numpy() == pytest.approx((2 + second) / 2)


def test_the_baseline_is_the_click_rate_of_the_pages_that_reach_each_rank(log_of):
    log = log_of(("q", "a b", "2"), ("r", "a", "1"), ("r", "a", ""))
    assert click_rate_by_rank(log).theta == pytest.approx([1.5 / 4, 1.5 / 2])


@pytest.mark.parametrize("model", ["pbm", "cascade", "dbn"])
def test_a_saved_model_gives_the_same_weights(world, tmp_path, model):
    log = ir.simulate_clicks(*world(grades(5, 4)), model, pages=3000, randomise="swap")
    fitted = ir.fit_clicks(log, model)
    fitted.save(tmp_path / "model.json")
    saved = ir.click_weights(log, tmp_path / "model.json")
    assert saved.pairs.equals(ir.click_weights(log, fitted).pairs)


def test_the_first_format_opens_and_a_newer_or_damaged_file_is_refused(tmp_path):
    fixture = Path(__file__).parent / "fixtures" / "model-v1.json"
    assert FittedClickModel.load(fixture).position_bias["propensity"].to_list() == [1, 0.5]
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(fixture.read_text()) | {"version": 2}))
    with pytest.raises(ir.UserError, match="format version 2"):
        FittedClickModel.load(path)
    path.write_text(fixture.read_text().replace("0.25", "0.26"))
    with pytest.raises(ir.UserError, match="damaged"):
        FittedClickModel.load(path)
    for text in (fixture.read_text()[:50], "[]", "{}"):
        path.write_text(text)
        with pytest.raises(ir.UserError, match="not a whole click model"):
            FittedClickModel.load(path)
