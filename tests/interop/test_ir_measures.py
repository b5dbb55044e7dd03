import ir_measures
import pytest

import ir_lab as ir

QRELS = ir.Qrels.from_dict({"1": {"a": 2, "b": 0, "c": -1}, "02": {"é": 1}, "3": {"a": 1}})
RUN = ir.Run.from_dict({"1": {"a": 1, "b": 1, "c": 0.1}, "02": {"é": -3}, "3": {}})


def test_ir_measures_gives_our_figures():
    found = ir_measures.AP.calc_aggregate(ir.to_ir_measures(QRELS), ir.to_ir_measures(RUN))
    assert found == pytest.approx((1 / 2 + 1 + 0) / 3)
    assert found == pytest.approx(ir.evaluate(QRELS, RUN, "AP").mean("AP"))


def test_its_records_and_dataframes_come_back_unchanged(tmp_path):
    for value, read in (RUN, ir_measures.read_trec_run), (QRELS, ir_measures.read_trec_qrels):
        value.write(tmp_path / "file")
        for theirs in read(str(tmp_path / "file")), ir.to_ir_measures(value):
            assert ir.from_ir_measures(theirs).to_frame().equals(value.to_frame())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([ir_measures.ScoredDoc("1", "a", 1.0)] * 2, "twice"),
        ([ir_measures.Qrel("1", "a", 0.5)], "whole numbers"),
        (iter(()), "only once"),
        ({"1": {"a": 1}}, "from_dict"),
        ("run.trec", "records"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(ir.UserError, match=message):
        ir.from_ir_measures(given)
