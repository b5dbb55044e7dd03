"""Each measure against trec_eval, pytrec_eval, or its definition."""

from fractions import Fraction

import numpy as np
import pytest
import pytrec_eval
from hypothesis import assume, given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.evaluation.presets import TREC_EVAL, trec_eval_lines

SHARED_WITH_TREC_EVAL = [
    *("num_ret", "num_rel", "num_rel_ret", "map", "gm_map", "Rprec", "bpref", "recip_rank", "ndcg"),
    *("set_P", "set_recall", "set_F", "P.1,3,10,1000", "recall.1,3,1000", "success.1,3,10"),
    *("ndcg_cut.1,3,10,1000", "map_cut.1,3,100"),
]


def assert_agrees_with_pytrec_eval(qrels, run, *, rel=1, judged_only=False):
    measures = SHARED_WITH_TREC_EVAL
    if judged_only:
        measures = ["map", "recip_rank", "ndcg", "P.3", "Rprec"]
    evaluator = pytrec_eval.RelevanceEvaluator(
        qrels.to_dict(), measures, relevance_level=rel, judged_docs_only_flag=judged_only
    )
    # It keeps scores in single precision, as trec_eval 9 did. Places in order keep every gap.
    places = np.unique(run.scores, return_inverse=True)[1].astype(float)
    expected = evaluator.evaluate({t: d for t, d in run.rescored(places).to_dict().items() if d})
    names = list(next(iter(expected.values())))
    asked = [f"{name}(judged_only=true)" for name in names] if judged_only else names
    report = ir.evaluate(qrels, run, asked, rel=rel, ids="exact")

    for name, values in zip(names, report.values[run.tag].values(), strict=True):
        ours = dict(zip(report.topic_ids, values.tolist(), strict=True))
        theirs = {topic_id: found[name] for topic_id, found in expected.items()}
        if name == "gm_map":
            ours = {topic_id: np.log(max(ap, 1e-5)) for topic_id, ap in ours.items()}
        elif name != "num_rel":
            assert not any(ours[topic_id] for topic_id in ours.keys() - theirs.keys()), name
        assert {t: ours[t] for t in theirs} == pytest.approx(theirs, abs=1e-9), name


@pytest.fixture(scope="module")
def robust03_qrels(data):
    return ir.Qrels.read(data / "eval/robust03/robust03_qrels.txt.gz")


@pytest.mark.parametrize(
    ("name", "official_map"),
    [
        ("aplrob03a", 0.2998),
        ("pircRBa1", 0.3101),
        ("uwmtCR0", 0.2763),
        ("humR03dc", 0.1248),
        ("NLPR03vb10", 0.1055),
        ("rutcor03100", 0.0737),
    ],
)
def test_robust03_runs_get_nists_map_and_pytrec_evals_values(
    data, robust03_qrels, name, official_map
):
    run = ir.Run.read(data / f"eval/robust03/input.{name}.gz")

    assert round(ir.evaluate(robust03_qrels, run, "AP").mean("AP"), 4) == official_map
    assert_agrees_with_pytrec_eval(robust03_qrels, run)


@pytest.mark.parametrize("name", ["ANCE", "BM25", "BM25RM3", "bm25_VBERT", "prf_rank_beta1"])
def test_dl19_runs_get_pytrec_evals_values(data, name):
    qrels = ir.Qrels.read(data / "eval/trec-qrels/qrels.dl19-passage.txt")
    run = ir.Run.read(data / f"eval/dl19-runs/{name}.2019.res.gz")

    for rel in 1, 2:
        assert_agrees_with_pytrec_eval(qrels, run, rel=rel)


TOPIC_IDS = st.sampled_from("12345")
DOC_IDS = st.sampled_from(["1", "10", "9", "a", "B", "Z", "é", "d-1", "d-2", "d-3", "d-4", "d-5"])
GRADES = st.dictionaries(DOC_IDS, st.integers(-2, 3), min_size=1)
JUDGMENTS = st.dictionaries(TOPIC_IDS, GRADES, min_size=1)
RESULTS = st.dictionaries(TOPIC_IDS, st.dictionaries(DOC_IDS, st.integers(-1, 2)), min_size=1)


def assume_scorable(grades, scores, rel):
    assume(any(grade >= rel for judged in grades.values() for grade in judged.values()))
    assume(any(scores.get(topic_id) for topic_id in grades))


@given(JUDGMENTS, RESULTS, st.integers(1, 2))
def test_ties_negative_grades_and_missing_topics_go_as_in_pytrec_eval(grades, scores, rel):
    assume_scorable(grades, scores, rel)
    # pytrec_eval cannot take a topic whose grades are all negative.
    qrels = ir.Qrels.from_dict(
        {
            t: judged | {"unseen": 0} if max(judged.values()) < 0 else judged
            for t, judged in grades.items()
        }
    )

    for judged_only in False, True:
        assert_agrees_with_pytrec_eval(
            qrels, ir.Run.from_dict(scores), rel=rel, judged_only=judged_only
        )


def by_definition(judged, scored, rel):
    ranking = sorted(scored, key=lambda doc: (scored[doc], doc.encode()), reverse=True)
    grades = [judged.get(doc, -1) for doc in ranking]
    ranks = [rank for rank, grade in enumerate(grades, 1) if grade >= rel]
    n_relevant = sum(grade >= rel for grade in judged.values())

    def exponential_dcg(gains):
        return sum((2**g - 1) / np.log2(r + 1) for r, g in enumerate(gains[:5], 1) if g > 0)

    err, reading = 0, 1
    for rank, grade in enumerate(grades[:5], 1):
        satisfies = (2 ** max(grade, 0) - 1) / 8
        err, reading = err + reading * satisfies / rank, reading * (1 - satisfies)
    ideal = exponential_dcg(sorted(judged.values(), reverse=True))
    values = {
        "ERR(max_grade=3)@5": err,
        "nDCG(dcg=exp-log2)@5": ideal and exponential_dcg(grades) / ideal,
        "RBP(p=0.6)": sum(0.4 * 0.6 ** (rank - 1) for rank in ranks),
        "RBP@3": sum(0.2 * 0.8 ** (rank - 1) for rank in ranks if rank <= 3),
        "RR@3": max((1 / rank for rank in ranks if rank <= 3), default=0),
        "Judged@5": np.mean([grade >= 0 for grade in grades[:5]] or [0]),
    }
    for tenths in range(11):
        reached = [
            n / rank
            for n, rank in enumerate(ranks, 1)
            if Fraction(n, n_relevant) >= Fraction(tenths, 10)
        ]
        values[f"IPrec@{tenths / 10}"] = max(reached, default=0)
    return values


@given(JUDGMENTS, RESULTS, st.integers(1, 2))
def test_the_other_measures_follow_their_definitions(grades, scores, rel):
    assume_scorable(grades, scores, rel)
    expected = [by_definition(judged, scores.get(t, {}), rel) for t, judged in grades.items()]
    qrels, run = ir.Qrels.from_dict(grades), ir.Run.from_dict(scores)

    report = ir.evaluate(qrels, run, list(expected[0]), rel=rel, ids="exact")

    rows = report.per_topic().drop("run", "topic_id").rows()
    assert np.allclose(rows, [list(values.values()) for values in expected], rtol=0, atol=1e-12)


@pytest.mark.parametrize("rel", [1, 3])
def test_deep_runs_with_many_judgments_of_each_grade_get_pytrec_evals_values(rel):
    rng = np.random.default_rng(0)

    def drawn(size, values):
        return {f"d{d}": int(rng.integers(*values)) for d in rng.permutation(3000)[:size]}

    qrels = ir.Qrels.from_dict({t: drawn(1000, (low, 5)) for t, low in {"1": -1, "2": 2}.items()})
    run = ir.Run.from_dict({t: drawn(2000, (0, 500)) for t in "12"})

    assert_agrees_with_pytrec_eval(qrels, run, rel=rel)


def test_interpolated_precision_credits_only_recall_that_was_reached():
    qrels = ir.Qrels.from_dict({"1": {"a": 1, "b": 1, "c": 1}})
    run = ir.Run.from_dict({"1": {"a": 2, "b": 1}})

    report = ir.evaluate(qrels, run, "IPrec@0.6,0.7 IPrec(rounding=nearest)@0.8,0.9")

    assert list(report.means[run.tag].values()) == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("output", "qrels", "results", "depth", "rel"),
    [
        ("out.test.aq", "qrels.test", "results.test", 1000, 1),
        ("out.test.aqc", "qrels.test", "results.trunc", 1000, 1),
        ("out.test.aqcM", "qrels.test", "results.trunc", 100, 1),
        ("out.test.aql", "qrels.rel_level", "results.test", 1000, 2),
    ],
)
def test_every_shared_measure_has_trec_evals_own_expected_values(
    data, output, qrels, results, depth, rel
):
    folder = data / "eval/trec_eval-test"
    measures = [*TREC_EVAL, "recall.5,10,15,20,30,100,200,500,1000", "ndcg ndcg_cut map_cut"]
    measures += ["success set_P set_recall set_F"]
    run = ir.Run.read(folder / results).top(depth)

    report = ir.evaluate(ir.Qrels.read(folder / qrels), run, measures, rel=rel)

    ours = trec_eval_lines(report, per_topic=True).splitlines()
    assert len(ours) == 4 * 63 - 3 * 2
    assert set(ours) - set((folder / output).read_text().splitlines()) == set()


def test_rbp_is_trec_evals_on_binary_judgments(data):
    folder = data / "eval/trec_eval-test"
    lines = [line.split() for line in (folder / "out.test.aq").read_text().splitlines()]
    qrels, run = ir.Qrels.read(folder / "qrels.test"), ir.Run.read(folder / "results.test")

    [values] = ir.evaluate(qrels, run, "RBP(p=0.9)").values[run.tag].values()

    assert [f"{v:.4f}" for v in values] == [
        v for name, t, v in lines if name == "rbp" and t != "all"
    ]


def test_err_refuses_a_grade_above_its_top_and_states_the_top():
    qrels, run = ir.Qrels.from_dict({"1": {"a": 5}}), ir.Run.from_dict({"1": {"a": 1}})

    with pytest.raises(ir.UserError, match="top grade is 5, over 4"):
        ir.evaluate(qrels, run, "ERR@20")
    report = ir.evaluate(qrels, run, "ERR(max_grade=5)@20")
    assert report.mean("ERR(max_grade=5)@20") == 31 / 32
    assert "ERR takes 5 as the top grade." in str(report)
