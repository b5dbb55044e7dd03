import subprocess
import sys

import pytest

import ir_lab as ir

# Ids of one length, since ranx compiles its code anew for each.
TIED = {f"d{n:02}": 1.0 for n in range(50)}
QRELS = ir.Qrels.from_dict({"9": {"d47": 1, "d00": 0}, "10": {"d01": 1, "dé2": 2}, "2": {"d01": 1}})
RUN = ir.Run.from_dict({"2": {}, "9": TIED, "10": {"d01": 0.1, "dé2": -1e-300}}, tag="mine")


def test_ranx_scores_ties_and_empty_topics_as_we_do():
    qrels, run = ir.to_ranx(QRELS), ir.to_ranx(RUN)
    import ranx

    assert (type(qrels), type(run), run.name) == (ranx.Qrels, ranx.Run, "mine")
    assert list(run.to_dict()["9"]) == sorted(TIED, reverse=True)
    ranx.evaluate(qrels, run, "mrr")
    assert run.scores["mrr"] == pytest.approx({"2": 0, "9": 1 / 3, "10": 1})
    assert list(qrels.to_dict()["10"].values()) == [2, 1]  # its nDCG takes this as the ideal


def test_a_round_trip_loses_nothing():
    run = ir.from_ranx(ir.to_ranx(RUN))
    assert (run.to_dict(), run.tag) == (RUN.to_dict(), "mine")
    assert ir.from_ranx(ir.to_ranx(QRELS)).to_dict() == QRELS.to_dict()
    assert ir.from_ranx(ir.to_ranx(ir.Run.from_dict({}))).to_dict() == {}


def test_a_run_that_ranx_built_gets_our_order():
    theirs = ir.to_ranx(ir.Run.from_dict({}))
    for doc_id in "a", "c", "b":
        theirs.add_score("1", doc_id, 1)
    assert [hit.doc_id for hit in ir.from_ranx(theirs).hits("1")] == ["c", "b", "a"]
    theirs.add_score("1", "d", float("nan"))
    with pytest.raises(ir.UserError, match="not a number"):
        ir.from_ranx(theirs)


def test_converting_after_an_evaluation_leaves_numbas_threading_layer_alone():
    code = """
import numba, ir_lab as ir
qrels = ir.Qrels.from_dict({"1": {"d01": 1}})
ir.evaluate(qrels, ir.Run.from_dict({"1": {"d01": 1}}), "AP")
layer = numba.config.THREADING_LAYER
assert ir.to_ranx(qrels).to_dict() == qrels.to_dict()
assert numba.config.THREADING_LAYER == layer != "workqueue"
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_ids_with_a_zero_byte_in_a_character_come_back_whole():
    grades = {"一": {"第一章": 1, "第一条": 2, "a가😀": 1}}
    for ours in ir.Qrels.from_dict(grades), ir.Run.from_dict(grades):
        assert ir.from_ranx(ir.to_ranx(ours)).to_dict() == grades
