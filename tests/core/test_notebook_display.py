import html

import pandas as pd
import pytest

import ir_lab as ir

EVIL = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    documents = {EVIL: f"wing {EVIL}", "long": "wing " + "flutter " * 99}
    return ir.Index.build(documents, tmp_path_factory.mktemp("display") / "index")


def test_users_text_stays_text(index):
    retrieve, topics = ir.Retrieve(index), ir.Topics.from_dict({"1": f"wing {EVIL}"})
    hits, qrels = retrieve.search("wing"), ir.Qrels.from_dict({"1": {EVIL: 1}})
    explanation = retrieve.explain("wing", EVIL)
    for value in topics, qrels, retrieve.run(topics), hits[:2], hits.table(index), explanation:
        assert "<script" not in value._repr_html_()
        assert html.escape(EVIL) in value._repr_html_()


def test_hits_show_the_start_of_each_text_and_the_grades(index):
    [record] = ir.Retrieve(index).search("flutter").table(index, grades={"long": 2}).records()
    assert (record["grade"], record["text"]) == (2, "wing " + "flutter " * 12 + "…")


def test_a_long_run_shows_its_first_rows_and_its_size():
    run = ir.Run.from_dict({"0": {}, "1": {"a": 1}, "2": {f"d{n}": -n for n in range(9)}})
    shown = run._repr_html_()
    assert ">d3<" in shown
    assert ">d4<" not in shown
    assert "10 rows for 3 topics. The first 5 are shown." in shown
    assert "0 rows" in ir.Run.from_dict({})._repr_html_()


def test_topics_come_back_from_a_dataframe():
    topics = ir.Topics.from_dict({"7": "wing"})
    assert ir.Topics.from_frame(topics.to_frame()) == topics
    assert ir.Topics.from_frame(pd.DataFrame({"qid": [7], "query": ["wing"]})) == topics
