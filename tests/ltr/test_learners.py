from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest

import ir_lab as ir
from ir_lab.core.run import FeatureMatrix
from ir_lab.experiments.click_study import average_dcg
from ir_lab.ltr.examples import weights_from_labels
from ir_lab.ltr.learners import learner

QUICK = ["svm-proprank", "svm-propdcg", "deep-propdcg(hidden=16, learning_rate=0.02, steps=200)"]
QUICK += ["lambdamart(min_leaf=10, trees=40)"]


def with_values(run, values, names=None):
    return replace(run, features=FeatureMatrix(names or run.features.names, values))


@pytest.mark.parametrize("spec", QUICK)
def test_propensities_undo_the_bias_that_misleads_the_naive_learner(spec, logged, made_up):
    test, qrels = made_up(200, seed=1)
    ideal = average_dcg(test.rescored(test.features.values[:, 0]), qrels)

    debiased = learner(spec).fit(*logged).rerank(test)
    naive = learner(spec).fit(*logged, propensity="none").rerank(test)

    assert average_dcg(debiased, qrels) > ideal - 0.03
    assert average_dcg(naive, qrels) < average_dcg(debiased, qrels) - 0.03


@pytest.mark.parametrize("spec", QUICK)
def test_same_seed_gives_the_same_model_whatever_the_order_of_rows(spec, logged):
    run, log = logged
    shuffled = run.select(run.topic_ids[::-1])
    shuffled = shuffled.rescored(shuffled.features.values[:, 2])
    first, second = (learner(spec).fit(r, log, seed=3) for r in (run, shuffled))
    assert first.function.to_json() == second.function.to_json()


@pytest.mark.parametrize("spec", QUICK)
def test_reported_estimate_is_unclipped_ips_of_the_returned_ranker(spec, logged):
    run, log = logged
    held_out = run.topic_ids[:20]
    ranker = learner(spec).fit(run, log, clip=0.3, validation=held_out, select_by="P@3")

    clicks = log.select(held_out).to_frame().filter(click=1).drop("rank")
    clicks = clicks.join(ranker.rerank(run).to_frame(), on=["topic_id", "doc_id"])
    expected = np.average((clicks["rank"] <= 3) / 3, weights=1 / clicks["propensity"])

    selection = ranker.training["selection"]
    assert selection["estimate"] == pytest.approx(expected)
    assert selection["estimate"] == max(estimate for _, estimate in selection["tried"])


def test_candidates_below_a_cutoff_are_refused_or_treated_as_asked(made_up):
    run, qrels = made_up()
    fit = ir.SvmPropRank(c=1).fit
    log = ir.simulate_clicks(run, qrels, clicks=3000, cutoff=4).select(run.topic_ids[:30])
    with pytest.raises(ir.UserError, match="240 of the logged topics' 360 candidates were on no"):
        fit(run, log)

    assert (
        fit(run, log, unseen="drop").function.to_json() == fit(run.top(4), log).function.to_json()
    )
    cautious = fit(run, log, unseen="irrelevant", clip=1)
    naive = fit(run, log, propensity="none")
    assert cautious.function.coefficients == pytest.approx(naive.function.coefficients)


def test_a_random_order_lets_a_cutoff_train_without_bias(made_up):
    run, qrels = made_up()
    log = ir.simulate_clicks(run, qrels, clicks=10_000, cutoff=4, randomise="shuffle(depth=none)")
    signal, decoy, _ = ir.SvmPropRank(c=1).fit(run, log).function.coefficients
    assert abs(decoy) < signal / 5


@pytest.mark.parametrize("unseen", ["refuse", "drop"])
def test_results_that_a_cascade_never_reaches_cannot_be_dropped(made_up, unseen):
    run, qrels = made_up()
    log = ir.simulate_clicks(run, qrels, "cascade", clicks=3000)
    with pytest.raises(ir.UserError, match=r"below where users always stopped.*logged one$"):
        ir.SvmPropRank(c=1).fit(run, log, unseen=unseen)


def test_named_validation_topics_are_not_trained_on(logged):
    run, log = logged
    held_out, rest = run.topic_ids[:20], run.topic_ids[20:]
    apart = (run.select(rest), log.select(rest))
    alone = ir.SvmPropDCG(c=10).fit(*apart)
    by_id = ir.SvmPropDCG(c=10).fit(run, log, validation=held_out)
    as_pair = ir.SvmPropDCG(c=10).fit(
        *apart, validation=(run.select(held_out), log.select(held_out))
    )
    assert by_id.function.to_json() == alone.function.to_json() == as_pair.function.to_json()


def test_svm_trains_on_all_topics_once_it_has_picked_c(logged):
    picked = ir.SvmPropDCG().fit(*logged)
    fixed = ir.SvmPropDCG(c=picked.training["selection"]["chosen"]).fit(*logged)
    assert picked.function.coefficients == pytest.approx(fixed.function.coefficients, abs=2e-3)


def test_clipping_at_one_is_the_naive_learner(logged):
    clipped = ir.SvmPropRank(c=1).fit(*logged, clip=1)
    naive = ir.SvmPropRank(c=1).fit(*logged, propensity="none")
    assert clipped.function.coefficients == pytest.approx(naive.function.coefficients)


@pytest.mark.parametrize("spec", QUICK[1:3])
def test_units_and_constant_features_do_not_matter(spec, logged):
    run, log = logged
    values = np.column_stack([run.features.values, np.full(len(run), 0.1)]).astype(float)
    plain, scaled = (with_values(run, v, tuple("abcd")) for v in (values, values * 1e6 - 1e7))
    first, second = (learner(spec).fit(r, log).rerank(r) for r in (plain, scaled))
    assert np.mean(first.docs == second.docs) > 0.99


def test_labels_weigh_their_grade_and_unjudged_ones_nothing():
    run = ir.Run.from_dict({"q": {"a": 4.0, "b": 3.0, "c": 2.0, "d": 1.0}})
    qrels = ir.Qrels.from_dict({"q": {"a": 2, "b": -1, "c": 1}})
    assert weights_from_labels(run, qrels, None).tolist() == [2, 0, 1, 0]
    assert weights_from_labels(run, qrels, 2).tolist() == [1, 0, 0, 0]


@dataclass(frozen=True)
class Power(ir.RankWeight):
    exponent: float

    def value(self, ranks):
        return ranks**self.exponent

    def derivative(self, ranks):
        return self.exponent * ranks ** (self.exponent - 1)


@pytest.mark.parametrize("rank_weight", [Power(0.5), "rbp(p=0.6)"])
def test_any_concave_rank_weight_trains(rank_weight, logged):
    signal, *others = ir.SvmPropDCG(rank_weight=rank_weight).fit(*logged).function.coefficients
    assert signal > 4 * np.abs(others).max()


@pytest.mark.parametrize(
    ("rank_weight", "cause"), [("P@10", "select but not train"), (Power(2), "concave")]
)
def test_other_rank_weights_are_refused(rank_weight, cause):
    with pytest.raises(ir.UserError, match=cause):
        ir.SvmPropDCG(rank_weight=rank_weight)


def test_zero_propensity_stops_with_the_cause(logged):
    run, log = logged
    zeroed = pl.when(pl.col("rank") == 2).then(0.0).otherwise("propensity").alias("propensity")
    with pytest.raises(ir.UserError, match=r"propensity is 0"):
        ir.SvmPropDCG().fit(run, ir.ClickLog.from_frame(log.to_frame().with_columns(zeroed)))


def test_log_without_propensities_asks_for_them(logged):
    run, log = logged
    bare = ir.ClickLog.from_frame(log.to_frame().drop("propensity"))
    with pytest.raises(ir.UserError, match="records no propensities"):
        ir.SvmPropDCG().fit(run, bare)
    assumed = ir.SvmPropRank(c=1).fit(run, bare, propensity="pbm(eta=1.5)")
    recorded = ir.SvmPropRank(c=1).fit(run, log)
    assert assumed.function.coefficients == pytest.approx(recorded.function.coefficients)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300])
def test_unusable_features_stop_with_the_cause(value, logged):
    run, log = logged
    values = run.features.values.astype(float)
    values[13, 1] = value
    with pytest.raises(ir.UserError, match=f"decoy is .* {run.row_doc_ids[13]} of topic q1;"):
        ir.SvmPropDCG().fit(with_values(run, values), log)


def test_clicked_documents_without_features_stop_with_the_cause(logged):
    run, log = logged
    with pytest.raises(ir.UserError, match=r"have no features, such as d\d+ .* full depth"):
        ir.SvmPropDCG().fit(run.top(5), log)
    with pytest.raises(ir.UserError, match="topic q0; the features lack that whole topic"):
        ir.SvmPropDCG().fit(run.select(run.topic_ids[1:]), log)
    with pytest.raises(ir.UserError, match=r"the features have ids such as xd\d+"):
        ir.SvmPropDCG().fit(replace(run, doc_ids="x" + run.doc_ids), log)
    with pytest.raises(ir.UserError, match="has no features; add them"):
        ir.SvmPropDCG().fit(replace(run, features=None), log)


def test_data_that_cannot_teach_or_select_is_refused(logged, made_up):
    run, log = logged
    qrels, fit = made_up()[1], ir.SvmPropDCG().fit
    for cause, attempt in {
        "no topic has a relevant document": lambda: fit(run, qrels, rel=2),
        "none to hold out": lambda: fit(run.select(["q0"]), log.select(["q0"])),
        "no validation topic": lambda: fit(run, log, validation=["elsewhere"]),
        "every topic with a click is held out": lambda: fit(run, log, validation=run.topic_ids),
        "in both the training and the validation": lambda: fit(run, log, validation=(run, log)),
        "unknown rank weight": lambda: ir.SvmPropDCG(c=1).fit(run, log, select_by="nDCG@10"),
        "labels have no propensities": lambda: fit(run, qrels, propensity="none"),
        "rel is for true labels": lambda: fit(run, log, rel=1),
        "feedback must be a ClickLog or Qrels": lambda: fit(run, "log.parquet"),
        "run must be a Run": lambda: fit((run, qrels), log),
        "validation must be": lambda: fit(run, log, validation=0.2),
        "unknown choice for unseen": lambda: fit(run, log, unseen=True),
        "no feature varies": lambda: fit(with_values(run, np.ones((len(run), 3))), log),
        "lower min_leaf": lambda: ir.LambdaMART(min_leaf=1000).fit(run, log),
    }.items():
        with pytest.raises(ir.UserError, match=cause):
            attempt()


def test_propdcg_beats_naive_and_closes_the_gap_on_mq2008(mq2008):
    learners = ["svm-propdcg", "deep-propdcg"]
    study = ir.click_study(*mq2008, sweeps={"clicks": [100_000]}, learners=learners)
    dcg = dict(study.means().select("system", "dcg").rows())
    for name in learners:
        assert dcg[name] > dcg[f"naive {name}"]
        assert dcg[name] - dcg["production"] >= 0.8 * (dcg["skyline"] - dcg["production"])
