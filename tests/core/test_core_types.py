from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.core.spec import Spec, build_spec
from ir_lab.core.stage import Pipeline
from ir_lab.core.topk import keep_best, key_score, make_key

SCORES = st.sampled_from([-1.5, -0.0, 0.0, 2.0, 2.0000001, np.inf])
RUNS = st.dictionaries(
    st.text("12", min_size=1, max_size=2),
    st.dictionaries(st.text("aZ9é😀", min_size=1, max_size=2), SCORES),
)


def in_order(scores):
    return sorted(scores, key=lambda doc_id: (scores[doc_id], doc_id.encode()), reverse=True)


def listed(run):
    return {topic_id: list(scores) for topic_id, scores in run.to_dict().items()}


@given(RUNS, st.integers(1, 4))
def test_a_run_has_trec_evals_order_at_the_cut_and_after_rescoring(scores, k):
    run = ir.Run.from_dict(scores)
    assert run.topic_ids == tuple(scores)
    assert listed(run.top(k)) == {t: in_order(own)[:k] for t, own in scores.items()}
    assert listed(run.rescored(-run.scores)) == {
        t: in_order({doc_id: -score for doc_id, score in own.items()}) for t, own in scores.items()
    }


def test_features_follow_their_rows():
    run = ir.Run.from_dict({"1": {"a": 3, "b": 2}, "2": {"c": 1}})
    run = run.with_features(["x"], np.array([[10.0], [20.0], [30.0]]))
    frame = run.rescored(-run.scores).select(["2", "9", "1"]).to_frame()
    assert frame.select("doc_id", "rank", "x").rows() == [("c", 1, 30), ("b", 1, 20), ("a", 2, 10)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "a", 1.0), (1, "a", 2.0)], "topic 1 has document a twice"),
        ([(1, "blue heron", 1.0)], "white space"),
        ([(1, "a", np.nan)], "not a number"),
        ([(1.0, "a", 1.0)], "strings or whole numbers"),
    ],
)
def test_a_bad_frame_is_refused(rows, message):
    with pytest.raises(ir.UserError, match=message):
        ir.Run.from_frame(pd.DataFrame(rows, columns=["topic_id", "doc_id", "score"]))


def test_a_split_depends_on_the_seed_and_not_on_the_order():
    texts = {str(i): "x" for i in range(10)}
    train, test = ir.Topics.from_dict(texts).split(0.7, seed=0)
    backwards = ir.Topics.from_dict(dict(reversed(texts.items())))

    assert (len(train), sorted(train.ids + test.ids)) == (7, sorted(texts))
    assert set(backwards.split(0.7, seed=0)[0].ids) == set(train.ids)
    assert set(backwards.split(0.7, seed=1)[0].ids) != set(train.ids)


@dataclass(frozen=True)
class SomeModel(Spec):
    rate: float = 0.5
    depth: int | None = None
    label: str = "x"
    exact: bool = False


@given(
    st.builds(
        SomeModel,
        st.floats(allow_nan=False, allow_infinity=False),
        st.none() | st.integers(-(10**9), 10**9),
        st.text('a ,()="'),
        st.booleans(),
    )
)
def test_a_spec_reads_back(model):
    assert build_spec(repr(model), [SomeModel], kind="model") == model


@given(st.lists(SCORES | st.floats(width=32, allow_nan=False), min_size=1), st.data())
def test_keys_keep_the_best_with_ties_to_the_later_place(scores, data):
    k = data.draw(st.integers(1, len(scores)))
    keys = np.array([make_key(score, place) for place, score in enumerate(scores)], np.uint64)
    kept, least = keep_best(keys, len(keys), k, 0)

    expected = sorted((np.float32(score), place) for place, score in enumerate(scores))[-k:]
    assert sorted((key_score(key), int(key) & 0xFFFFFFFF) for key in keys[:kept]) == expected
    assert least == keys[:kept].min()


@pytest.mark.parametrize("order", [np.sort, lambda keys: np.sort(keys)[::-1], np.array])
@pytest.mark.parametrize(("k", "slack"), [(1, 0), (2, 0), (1000, 0), (1000, 125), (2999, 0)])
def test_the_best_of_many_keys_are_kept_within_the_slack(order, k, slack):
    keys = order(np.random.default_rng(0).permutation(3000).astype(np.uint64) + 2**63 - 1500).copy()
    best_first = np.sort(keys)[::-1]
    kept, least = keep_best(keys, len(keys), k, slack)

    assert k <= kept <= k + slack
    assert set(keys[:kept]) == set(best_first[:kept])
    assert least == best_first[kept - 1]


@pytest.mark.parametrize("step", [1, -1])
def test_two_sorted_runs_of_keys_take_linear_work(step):
    class Counted(list):
        n_writes = 0

        def __setitem__(self, at, key):
            self.n_writes += 1
            super().__setitem__(at, key)

    keys = Counted([*range(0, 2000, 2), *range(1, 2000, 2)[::step]])
    with np.errstate(over="ignore"):
        assert keep_best.py_func(keys, 2000, 10, 0) == (10, 1990)
    assert keys.n_writes < 20 * 2000


def test_topics_are_selected_by_numbers_or_by_one_id():
    topics = ir.Topics.from_dict({1: "a", 2: "b", 12: "c"})
    run = ir.Run.from_dict({topic_id: {"d": 1.0} for topic_id in topics.ids})
    assert topics.select("12").ids == run.select("12").topic_ids == ("12",)
    assert len(topics.select([1, 2])) == len(run.select([1, 2])) == 2


def test_a_query_that_is_not_text_is_refused():
    with pytest.raises(ir.UserError, match="topic 2 must be a string, not nan"):
        ir.Topics.from_dict({"1": "a", "2": np.nan})


def test_a_depth_is_any_whole_number():
    run = ir.Run.from_dict({"1": {"a": 1.0, "b": 2.0}})
    assert (len(run.top(1e0)), len(run.top(10**30))) == (1, 2)
    with pytest.raises(ir.UserError, match="whole number"):
        run.top(1.5)


def test_a_long_whole_number_in_a_spec_is_not_rounded():
    @dataclass(frozen=True)
    class Seeded(Spec):
        seed: int = 0

    assert build_spec(f"seeded(seed={2**53 + 1})", [Seeded], kind="model").seed == 2**53 + 1


def test_joining_keeps_what_a_subclass_of_pipeline_does():
    class First(Pipeline):
        def transform(self, topics, run):
            return topics[:1], run

    joined = First(()) >> Pipeline(())
    assert joined.transform(ir.Topics.from_dict({"1": "a", "2": "b"}), None)[0].ids == ("1",)
