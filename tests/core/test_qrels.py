import pytest

from ir_lab import Qrels, Run, UserError


def test_grades_of_a_run_are_paired_by_topic_and_document():
    qrels = Qrels.from_dict({"1": {"a": 2, "b": -1}, "2": {"c": 0}})
    run = Run.from_dict({"2": {"a": 2, "c": 1}, "3": {}, "1": {"b": 3, "x": 2, "a": 1}})

    assert qrels.grades_of(run).to_list() == [None, 0, -1, None, 2]
    assert qrels.grades_of(run.top(1)).to_list() == [None, -1]
    assert qrels.grades_of(run.select([])).to_list() == []
    assert qrels.select([]).grades_of(run).to_list() == [None] * 5


@pytest.mark.parametrize(
    ("own", "other", "expected"),
    [
        (["51", "100"], ["051", "100"], ["051", "100"]),
        (["01", "02", "00"], ["1", "0"], ["1", "02", "0"]),
        (["7"], ["07", "007"], ["7"]),
        (["7", "07"], ["007"], ["7", "07"]),
        (["0a", "1.0"], ["a", "1"], ["0a", "1.0"]),
    ],
)
def test_topic_ids_match_across_zero_padding_only_where_that_is_clear(own, other, expected, caplog):
    matched = Qrels.from_dict({topic_id: {"a": 1} for topic_id in own}).matched_to(other)

    assert list(matched.topic_ids) == expected
    assert ("leading zeros" in caplog.text) == (own != expected)


def test_a_fractional_grade_is_refused():
    with pytest.raises(UserError, match="whole numbers"):
        Qrels.from_dict({"1": {"a": 0.7}})


def test_a_lone_string_selects_one_topic():
    qrels = Qrels.from_dict({topic_id: {"a": 1} for topic_id in ("1", "2", "12")})
    assert qrels.select("12").topic_ids == qrels.select([12]).topic_ids == ("12",)
