import numpy as np
import pytest

import ir_lab as ir

TOPICS = ir.Topics.from_dict({"q1": "locks", "q2": "weirs", "q3": "unjudged"})
QRELS = ir.Qrels.from_dict({"q1": {"a": 2, "b": 1, "c": 0}, "q2": {"d": 1}, "held-out": {"e": 1}})
DOCUMENTS = {doc_id: doc_id.upper() for doc_id in "abcdef"}
RUN = ir.Run.from_dict({"q1": {"b": 5, "c": 4, "a": 3, "e": 2, "f": 1}, "q2": {"d": 2, "a": 1}})


def table(pairs):
    return [pairs.texts_at(row) for row in pairs.rows]


def test_only_the_given_topics_and_their_relevant_documents_make_pairs():
    pairs = ir.TrainingPairs.from_qrels(TOPICS, QRELS, DOCUMENTS)
    assert table(pairs) == [["locks", "A"], ["locks", "B"], ["weirs", "D"]]
    assert table(ir.TrainingPairs.from_qrels(TOPICS, QRELS, DOCUMENTS, rel=2)) == [["locks", "A"]]


def test_the_field_that_has_the_ids_may_be_named():
    documents = [{"code": doc_id, "text": text} for doc_id, text in DOCUMENTS.items()]
    pairs = ir.TrainingPairs.from_qrels(TOPICS, QRELS, documents, id_field="code")
    assert table(pairs) == [["locks", "A"], ["locks", "B"], ["weirs", "D"]]


def test_hard_negatives_are_the_wrong_documents_near_the_top_of_a_run():
    pairs = ir.TrainingPairs.from_qrels(
        TOPICS, QRELS, DOCUMENTS, run=RUN, hard_negatives=2, depth=4
    )
    assert [sorted(row[2:]) for row in table(pairs)] == [["C", "E"], ["C", "E"], ["", "A"]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"documents": {"a": "A"}}, "lacks 2 of the documents"),
        ({"documents": [*DOCUMENTS.items(), ("a", "again")]}, "'a' is already used"),
        ({"hard_negatives": 2}, "drawn from a run"),
        ({"rel": 3}, "none of the topics has a document"),
        ({"run": ir.Run.from_dict({"other": {"a": 1}})}, "no wrong document"),
    ],
)
def test_inputs_that_do_not_belong_together_are_refused(changes, cause):
    with pytest.raises(ir.UserError, match=cause):
        ir.TrainingPairs.from_qrels(TOPICS, QRELS, **{"documents": DOCUMENTS} | changes)


def test_mined_negatives_are_the_nearest_targets_that_are_not_translations(tiny_encoder):
    sources, targets = ["ba", "ba", "ko zu", "mi"], ["ba be", "ba bi", "ba", "mi mo mu"]
    pairs = ir.TrainingPairs.from_bitext(ir.Bitext.from_texts(sources, targets))
    rows = table(pairs.with_hard_negatives(tiny_encoder, 2))

    assert rows[0][2:] == rows[1][2:] == ["mi mo mu", ""]  # "ba" is the source itself
    cosines = tiny_encoder.encode(targets[:3]) @ tiny_encoder.encode(["mi"])[0]
    assert rows[3][2:] == [targets[row] for row in np.argsort(-cosines)[:2]]
