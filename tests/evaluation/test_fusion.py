from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.evaluation import fusion

SCORES = st.dictionaries(st.sampled_from(["9", "10", "a", "B", "é", "z"]), st.integers(0, 4))
RUNS = st.lists(
    st.fixed_dictionaries({"1": SCORES}, optional={"2": SCORES, "3": SCORES}),
    min_size=2,
    max_size=4,
)
NORMALIZED = {
    "min-max": lambda s: (s - s.min()) / (np.ptp(s) or 1),
    "zmuv": lambda s: (s - s.mean()) / (s.std() or 1),
    "sum": lambda s: (s - s.min()) / ((s - s.min()).sum() or 1),
    "max": lambda s: s / (s.max() or 1),
    "none": lambda s: s,
}


def in_order(scored):
    return sorted(scored, key=lambda doc: (scored[doc], doc.encode()), reverse=True)


@given(RUNS, st.sampled_from([0, 60]))
def test_reciprocal_rank_fusion_ranks_as_exact_arithmetic_does(runs, k):
    expected = defaultdict(lambda: defaultdict(Fraction))
    for run in runs:
        for topic_id, scored in run.items():
            for rank, doc_id in enumerate(in_order(scored), 1):
                expected[topic_id][doc_id] += Fraction(1, k + rank)

    fused = ir.fuse(map(ir.Run.from_dict, runs), f"rrf(k={k})", k=4).to_dict()

    assert fused.keys() == set().union(*runs)
    for topic_id, scored in fused.items():
        assert list(scored) == in_order(expected[topic_id])[:4]
        assert scored == pytest.approx({doc: float(expected[topic_id][doc]) for doc in scored})


@given(RUNS, st.sampled_from(list(NORMALIZED)))
def test_weighted_sums_follow_their_definitions(runs, norm):
    weights = [0.5, 2, 0, 1][: len(runs)]
    expected = defaultdict(lambda: defaultdict(float))
    for weight, run in zip(weights, runs, strict=True):
        for topic_id, scored in run.items():
            parts = NORMALIZED[norm](np.array([*scored.values()])) if scored else []
            for doc_id, part in zip(scored, parts, strict=True):
                expected[topic_id][doc_id] += weight * part

    fused = ir.fuse(map(ir.Run.from_dict, runs), f"wsum(norm={norm})", weights=weights)

    for topic_id, scored in fused.to_dict().items():
        assert scored == pytest.approx(expected[topic_id], abs=1e-9)


def test_pieces_and_threads_do_not_change_the_run(monkeypatch):
    rng = np.random.default_rng(0)
    runs = [
        ir.Run.from_dict(
            {f"{t}": {f"{d}": rng.integers(5) for d in rng.permutation(30)[:t]} for t in range(20)}
        )
        for _ in range(3)
    ]
    whole = ir.fuse(runs, threads=1)
    monkeypatch.setattr(fusion, "_ROWS_AT_A_TIME", 50)

    assert ir.fuse(runs, threads=2).to_frame().equals(whole.to_frame())


def test_tiny_scores_count_as_much_as_large_ones():
    likelihoods = ir.Run.from_dict({"1": {"a": 3e-30, "b": 2e-30, "c": 1e-30}})
    other = ir.Run.from_dict({"1": {"b": 20, "a": 10}})

    fused = ir.fuse([likelihoods, other], "wsum")

    assert fused.to_dict()["1"] == pytest.approx({"b": 1.5, "a": 1, "c": 0})


def test_zero_padded_topics_are_fused_as_one():
    runs = [ir.Run.from_dict({topic_id: {"a": 1}}) for topic_id in ("051", "51")]

    assert ir.fuse(runs, "rrf(k=0)").to_dict() == {"051": {"a": 2}}


@pytest.mark.parametrize(
    ("other", "options", "cause"),
    [
        ({"2": {"a": 1}}, {}, "no topic in common"),
        ({"1": {"a": -1}}, {"method": "wsum(norm=max)"}, "run 2 has negative scores"),
        ({"1": {"a": np.inf}}, {"method": "wsum"}, "infinite"),
        ({"1": {"a": 1}}, {"method": "borda"}, "choose from rrf, wsum"),
        ({"1": {"a": 1}}, {"weights": [1]}, "need 2 weights"),
        ({"1": {"a": 1}}, {"weights": [1, np.nan]}, "0 or more"),
    ],
)
def test_what_cannot_be_fused_is_refused(other, options, cause):
    with pytest.raises(ir.UserError, match=cause):
        ir.fuse([ir.Run.from_dict({"1": {"a": 1}}), ir.Run.from_dict(other)], **options)


@dataclass(frozen=True)
class Words(ir.Stage):
    """Ranks each query's words, first to last."""

    def transform(self, topics, run):
        words = {t: text.split() for t, text in topics.to_dict().items()}
        return topics, ir.Run.from_dict(
            {t: {w: -ws.index(w) for w in ws} for t, ws in words.items()}
        )


@dataclass(frozen=True)
class Reversed(ir.Stage):
    def transform(self, topics, run):
        return topics, run.rescored(-run.scores)


def test_the_stage_gives_each_branch_the_run_so_far():
    pipeline = Words() >> ir.Fuse([Words(), Reversed()], "rrf(k=0)", weights=[1, 3], k=2)

    run = pipeline.run(ir.Topics.from_dict({"1": "a b c"}))

    assert run.to_dict()["1"] == pytest.approx({"c": 1 / 3 + 3, "b": 1 / 2 + 3 / 2})


@pytest.mark.parametrize("order", [1, -1])
def test_topics_that_are_numbered_differently_are_not_fused(order):
    counted = ir.Run.from_dict({str(n): {"a": 1} for n in range(1, 31)})
    with_gaps = ir.Run.from_dict({f"{2 * n:03}": {"a": 1} for n in range(1, 31)})
    with pytest.raises(ir.UserError, match="numbers its 30 topics differently"):
        ir.fuse([counted, with_gaps][::order])


def test_runs_that_spell_the_same_documents_differently_are_refused():
    def run(ids):
        return ir.Run.from_dict({"1": {doc_id: -rank for rank, doc_id in enumerate(ids)}})

    plain = run(map(str, range(30)))
    with pytest.raises(ir.UserError, match="spell document ids differently, such as D0 and 0"):
        ir.fuse([plain, run(f"D{n}" for n in range(30))])
    assert len(ir.fuse([plain, run(f"news-{n}" for n in range(29, 59))])) == 60
