"""A mismatch of ids is mended and told, or refused. It never passes for a poor run."""

import numpy as np
import pytest

import ir_lab as ir


def ap(grades, scores, **options):
    qrels, run = ir.Qrels.from_dict(grades), ir.Run.from_dict(scores)
    return ir.evaluate(qrels, run, "AP", **options).mean("AP")


def test_zero_padded_topics_match_and_it_is_said(caplog):
    grades = {"51": {"a": 1}, "100": {"a": 1}, "7": {"a": 1}}

    assert ap(grades, {"051": {"a": 1}, "100": {"a": 1}}, topics=["0051", "100"]) == 1
    assert "leading zeros, such as 51 and 051" in caplog.text


def test_topics_that_differ_only_in_zeros_stay_apart_when_both_exist():
    assert ap({"7": {"a": 1}, "07": {"b": 1}}, {"7": {"a": 1}, "007": {"b": 1}}) == 0.5


def test_no_topic_in_common_is_refused():
    with pytest.raises(ir.UserError, match="no topic in common: it has 301, and the qrels have 1"):
        ap({"1": {"a": 1}}, {"301": {"a": 1}}, ids="exact")


def test_a_prefix_on_topics_is_refused_with_the_option_that_mends_it():
    grades, scores = {"1": {"a": 1}, "2": {"a": 1}}, {"Q01": {"a": 1}, "Q02": {"a": 1}}

    with pytest.raises(ir.UserError, match="--ids loose"):
        ap(grades, scores)
    assert ap(grades, scores, ids="loose") == 1


@pytest.mark.parametrize(
    ("judged", "retrieved"),
    [
        (["0756", "1410"], ["756", "1410"]),  # as in CACM, only some are padded
        (["CACM-756", "CACM-1410"], ["CACM-0756", "CACM-1410"]),
        (["FT911-1", "LA0101-2"], ["ft911-1", "la0101-2"]),
        (["756", "1410"], ["CACM-0756", "CACM-1410"]),
        (["wing", "flap"], ["docs/wing.html", "docs/flap.html"]),
    ],
)
def test_document_ids_spelled_differently_are_refused_or_mended(judged, retrieved, caplog):
    grades = {"1": dict.fromkeys(judged, 1)}
    scores = {"1": {retrieved[0]: 3, "other": 2, retrieved[1]: 1}}

    with pytest.raises(ir.UserError, match=f"such as {retrieved[0]} and {judged[0]}.*--ids loose"):
        ap(grades, scores)
    assert ap(grades, scores, ids="loose") == pytest.approx((1 + 2 / 3) / 2)
    assert "Matched document ids" in caplog.text
    assert ap(grades, scores, ids="exact") < 0.2


@pytest.mark.parametrize("ids", ["checked", "loose"])
def test_ids_that_the_collection_tells_apart_are_different_documents(ids):
    grades = {"1": {"007": 1}, "2": {"a": 1}}

    assert ap(grades, {"1": {"7": 2, "007": 1}, "2": {"a": 1}}, ids=ids) == 0.75
    assert ap(grades, {"1": {"7": 2}, "2": {"a": 2, "007": 1}}, ids=ids) == 0.5


def test_no_document_in_common_is_refused_unless_asked_for():
    with pytest.raises(ir.UserError, match=r"no document id in common.*--ids exact"):
        ap({"1": {"a": 1}}, {"1": {"x": 1}})
    assert ap({"1": {"a": 1}}, {"1": {"x": 1}}, ids="exact") == 0


def test_a_run_that_is_only_poor_scores_zero():
    assert ap({"1": {"a": 1}, "2": {"b": 1}}, {"1": {"b": 1}, "2": {"a": 1}}) == 0


def test_qrels_with_nothing_relevant_are_refused():
    with pytest.raises(ir.UserError, match="nothing relevant"):
        ap({"1": {"a": 0}}, {"1": {"a": 1}})
    with pytest.raises(ir.UserError, match="top grade in the qrels is 1"):
        ap({"1": {"a": 1}}, {"1": {"a": 1}}, rel=2)


def test_swapped_arguments_are_refused():
    qrels, run = ir.Qrels.from_dict({"1": {"a": 1}}), ir.Run.from_dict({"1": {"a": 1}})

    with pytest.raises(ir.UserError, match="Qrels first"):
        ir.evaluate(run, qrels)


@pytest.fixture(scope="module")
def cranfield(data):
    """The TREC form's qrels, and a perfect run under the numbers of its topics file."""
    folder = data / "adhoc/cranfield-trec"
    qrels = ir.Qrels.read(folder / "cranqrel.trec.txt")
    topics = ir.Topics.read(folder / "cran.qry.xml", numbering="file")
    return qrels, ir.Run.from_dict(dict(zip(topics.ids, qrels.to_dict().values(), strict=True)))


def test_cranfields_topic_numbers_are_refused_or_paired_by_position(cranfield):
    qrels, run = cranfield

    with pytest.raises(ir.UserError, match=r"1 to 365 against 1 to 225.*--ids position"):
        ir.evaluate(qrels, run)
    assert ir.evaluate(qrels, run, ids="position").mean("AP") == 1
    part = ir.evaluate(qrels, run, ids="position", topics=run.topic_ids)
    assert len(part.topic_ids) == 225


@pytest.mark.parametrize("part", [slice(0, None, 3), slice(0, 40)])
def test_a_part_of_cranfields_topics_is_refused_too(cranfield, part):
    qrels, run = cranfield
    topic_ids = run.topic_ids[part]

    with pytest.raises(ir.UserError, match="--topic-numbering position"):
        ir.evaluate(qrels, run.select(topic_ids), topics=topic_ids)


def test_missing_and_extra_topics_alone_are_no_mismatch(cranfield):
    qrels, _ = cranfield
    run = ir.Run.from_dict(qrels.select(map(str, range(100, 226))).to_dict())

    report = ir.evaluate(qrels.select(map(str, range(1, 200))), run)

    assert report.mean("AP") == pytest.approx(100 / 199)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_run_on_a_part_of_the_topics_is_no_mismatch(cranfield, seed):
    qrels, _ = cranfield
    rng = np.random.default_rng(seed)
    scores = {f"{t}": {f"{d}": rng.random() for d in rng.permutation(1400)[:20]} for t in range(60)}

    assert ir.evaluate(qrels, ir.Run.from_dict(scores)).mean("AP") < 0.01


def test_topics_numbered_from_zero_against_qrels_from_one_are_refused():
    grades = {f"{topic + 1}": {f"d{topic}": 1} for topic in range(30)}

    with pytest.raises(ir.UserError, match="0 to 29 against 1 to 30"):
        ap(grades, {f"{topic}": {f"d{topic}": 1} for topic in range(30)})


def test_runs_with_the_same_unjudged_topics_share_one_note(caplog):
    run = ir.Run.from_dict({"1": {"a": 1.0}, "2": {"a": 1.0}})
    ir.evaluate(ir.Qrels.from_dict({"1": {"a": 1}}), {"x": run, "y": run}, "RR")
    assert caplog.messages == ["x, y: left out topics with no judgments (2; 1 in all)."]
