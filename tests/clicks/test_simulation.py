import itertools
import tracemalloc

import numpy as np
import polars as pl
import pytest

import ir_lab as ir
from ir_lab.clicks import randomisation

GRADES = np.array([0, 2, 0, 1, 0, 0, 2, 0])
RELEVANT = (GRADES >= 1) * 1.0
RANKS = np.arange(1, 9)
PAGES = 200_000


def assert_rates(log, expected):
    rates = np.bincount(log.clicks.values - 1, minlength=len(expected)) / log.n_pages
    errors = np.sqrt(expected * (1 - expected) / log.n_pages)
    assert (np.abs(rates - expected) <= 4 * errors).all(), (rates, expected)


def reaching(goes_on):
    return np.cumprod(np.append(1, goes_on))[:-1]


NOISY = 0.2 + 0.6 * RELEVANT
CLICK_RATES = {
    "pbm": (0.1 + 0.9 * RELEVANT) / RANKS,
    "pbm(eta=2, eps_plus=0.8, eps_minus=0.2)": NOISY / RANKS**2,
    "pbm(eta=0, eps_minus=0)": RELEVANT,
    "trust": np.where(RELEVANT, 1 - (RANKS + 1) / 100, 0.65 / RANKS) / RANKS,
    "cascade(eps_plus=0.8, eps_minus=0.2)": NOISY * reaching(1 - NOISY),
    "dbn(gamma=0.8, satisfaction=0.6, eps_plus=0.8, eps_minus=0.2)": NOISY
    * reaching(0.8 * (1 - NOISY * 0.6 * RELEVANT)),
}


@pytest.mark.parametrize("model", CLICK_RATES)
def test_click_rates_match_the_formula(world, model):
    assert_rates(ir.simulate_clicks(*world(GRADES), model, pages=PAGES), CLICK_RATES[model])


@pytest.mark.parametrize(
    ("options", "relevance"),
    [({"rel": 2}, GRADES == 2), ({"graded": True}, (2**GRADES - 1) / 3)],
)
def test_relevance_is_graded_or_thresholded(world, options, relevance):
    log = ir.simulate_clicks(*world(GRADES), pages=PAGES, **options)
    assert_rates(log, (0.1 + 0.9 * relevance) / RANKS)


def test_position_based_clicks_are_independent(world):
    log = ir.simulate_clicks(*world(GRADES), pages=PAGES)
    correlations = np.corrcoef(log.clicked.reshape(PAGES, -1).T) - np.eye(8)
    assert np.abs(correlations).max() < 4 / np.sqrt(PAGES)


def test_dbn_propensities_are_the_examination_given_the_clicks_above(world):
    """Against a sum over every place where the user could have stopped."""
    gamma, attraction, satisfaction = 0.8, NOISY[:4], 0.6 * RELEVANT[:4]

    def reaches(clicks):
        """P(these clicks at the first ranks, and examining the next)."""
        steps = zip(clicks, attraction, satisfaction, strict=False)
        return np.prod([gamma * (a * (1 - s) if c else 1 - a) for c, a, s in steps])

    def stops_at(place, clicks):
        a, s = attraction[place], satisfaction[place]
        stops = a * (1 - gamma * (1 - s)) if clicks[place] else (1 - a) * (1 - gamma)
        return reaches(clicks[:place]) * stops * (not any(clicks[place + 1 :]))

    model = ir.DBN(gamma, satisfaction=0.6, eps_plus=0.8, eps_minus=0.2)
    frame = ir.simulate_clicks(*world(GRADES[:4]), model, pages=20_000).to_frame()
    pages = frame.group_by("page_id").agg("click", "propensity").drop("page_id").unique()
    assert pages.height == 16
    for clicks, propensities in pages.iter_rows():
        for place, above in enumerate(clicks[:n] for n in range(4)):
            stopped = sum(stops_at(stop, above) for stop in range(place))
            assert propensities[place] == pytest.approx(reaches(above) / (reaches(above) + stopped))


def test_a_cascade_user_sees_nothing_below_the_click(world):
    frame = ir.simulate_clicks(*world(GRADES), "cascade", pages=500).to_frame()
    clicks_above = (pl.col("click").cum_sum() - pl.col("click")).over("page_id")
    assert frame.select(pl.col("propensity") == 1 - clicks_above).to_series().all()


def test_the_log_ends_with_the_page_that_reaches_the_clicks_asked_for(world):
    log = ir.simulate_clicks(*world(GRADES), clicks=5000)
    assert log.clicks.offsets[-2] < 5000 <= log.n_clicks
    assert (log.clicks.sizes == 0).any()


@pytest.mark.parametrize("randomise", [None, "swap", "shuffle"])
def test_the_seed_decides_the_log(world, randomise):
    first, again, other = (
        ir.simulate_clicks(*world(GRADES), clicks=300, randomise=randomise, seed=seed).to_frame()
        for seed in (1, 1, 2)
    )
    assert first.equals(again) and not first.equals(other)


def page_shares(log):
    pages = log.to_frame().group_by("page_id").agg(pl.col("doc_id").str.slice(1).str.join())
    return dict(pages["doc_id"].value_counts(normalize=True).rows())


@pytest.mark.parametrize(
    ("randomise", "cutoff", "orders"),
    [
        (None, 2, ["01"]),
        ("swap(depth=3)", None, ["0123", "1023", "2103"]),
        ("swap(depth=none)", 2, ["01", "10", "21", "31"]),
        ("shuffle(depth=3)", None, ["".join(p) + "3" for p in itertools.permutations("012")]),
        ("shuffle", 2, ["".join(p) for p in itertools.permutations("0123", 2)]),
    ],
)
def test_randomised_orders_are_equally_likely(world, randomise, cutoff, orders):
    log = ir.simulate_clicks(*world(GRADES[:4]), pages=20_000, randomise=randomise, cutoff=cutoff)
    assert page_shares(log) == pytest.approx(dict.fromkeys(orders, 1 / len(orders)), abs=0.012)


def test_a_large_shuffled_log_reuses_its_orders(world, monkeypatch):
    monkeypatch.setattr(randomisation, "SHUFFLED_RESULTS", 400)
    log = ir.simulate_clicks(*world(GRADES), pages=5000, randomise="shuffle")
    assert 45 <= len(page_shares(log)) <= 50


def test_topics_are_drawn_evenly_and_then_the_runs_that_rank_them():
    qrels = ir.Qrels.from_dict({"a": {"d1": 1}, "b": {"d3": 1}})
    first = ir.Run.from_dict({"a": {"d1": 2, "d2": 1}, "b": {"d3": 1}})
    second = ir.Run.from_dict({"b": {}, "a": {"d1": 1, "d2": 2}})
    log = ir.simulate_clicks([first, second], qrels, pages=20_000)
    assert page_shares(log) == pytest.approx({"12": 0.25, "21": 0.25, "3": 0.5}, abs=0.012)


def test_unjudged_topics_are_left_out_and_unjudged_documents_are_not_relevant(caplog):
    run = ir.Run.from_dict({"a": {"x": 2, "y": 1}, "b": {"x": 1}, "c": {"x": 1}})
    qrels = ir.Qrels.from_dict({"a": {"y": 1}, "c": {"x": 0}})
    log = ir.simulate_clicks(run, qrels, "pbm(eps_minus=0)", pages=200)
    assert log.topic_ids == ("a", "c")
    assert set(log.to_frame().filter(click=1)["doc_id"]) == {"y"}
    assert "Left out 1 of 3 topics" in caplog.text


@pytest.mark.parametrize("model", ["pbm", "dbn"])
def test_memory_does_not_grow_with_pages_times_results(world, model):
    run, qrels = world(np.tile(np.arange(1000) % 100 == 2, (20, 1)).astype(int))
    ir.simulate_clicks(run, qrels, model, pages=1)
    tracemalloc.start()
    log = ir.simulate_clicks(run, qrels, model, pages=100_000)
    ir.click_weights(log)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000 * 1000 / 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clicks": 5, "pages": 5}, "not both"),
        ({"clicks": 0}, "clicks must be from 1"),
        ({"pages": 10**12}, "pages must be from 1"),
        ({"cutoff": 0}, "cutoff"),
        ({"graded": True, "rel": 2}, "only one"),
        ({"model": "pbm(eps_minus=1)"}, "eps_minus < eps_plus"),
        ({"model": "ubm"}, "choose from pbm"),
        ({"model": "pbm(eps_minus=0)", "cutoff": 1}, "drew 0 clicks"),
    ],
)
def test_impossible_requests_are_refused(world, options, cause):
    with pytest.raises(ir.UserError, match=cause):
        ir.simulate_clicks(*world(GRADES), **options)


def test_qrels_of_other_topics_are_refused(world):
    with pytest.raises(ir.UserError, match="belong together"):
        ir.simulate_clicks(world(GRADES)[0], ir.Qrels.from_dict({"other": {"d1": 1}}))
