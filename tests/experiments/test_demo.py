import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ir_lab as ir
from ir_lab.experiments.demo import Rows, run_demo
from ir_lab.experiments.demo_collection import demo_collection


def bm25_row(lab):
    assert set(lab.train_qrels.topic_ids) == set(lab.train.ids)
    return Rows({"bm25": ir.Retrieve(lab.index, ir.BM25(), k=10)})


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_topic_is_a_summary_and_its_judgments_are_the_links():
    documents, topics, qrels = demo_collection()
    texts = {document["id"]: document["text"] for document in documents}
    [topic_id] = [
        i for i, text in topics.to_dict().items() if text == "Upper triangle of an array."
    ]

    assert 1500 < len(texts) == len(documents) < 3000
    assert qrels.to_dict()[topic_id] == {"numpy.triu": 2, "numpy.tril": 1}
    assert "diagonal" in texts["numpy.triu"]
    # Its own summary is gone, and so is the copy of it under tril's "See Also".
    assert "upper triangle of an array" not in (texts["numpy.triu"] + texts["numpy.tril"]).lower()
    assert set(qrels.frame["doc_id"]) <= set(texts)
    assert qrels.topic_ids == topics.ids


def test_the_collection_is_the_same_in_another_process():
    program = (
        "import json, ir_lab.experiments.demo_collection as demo;"
        "print(json.dumps(demo.demo_collection().documents))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert json.loads(printed) == demo_collection().documents


def test_the_table_is_that_of_the_written_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = cli("demo", "--format", "json")
    printed = {row["run"]: row["nDCG@10"] for row in json.loads(demo.out)}

    qrels = ir.Qrels.read("qrels/demo.qrels")
    runs = {name: ir.Run.read(f"runs/demo.{name}.trec") for name in printed}
    scored = ir.evaluate(qrels, runs, "nDCG@10")

    assert {"bm25", "tfidf", "ponte-croft", "naive", "propdcg"} <= set(printed)
    assert printed == pytest.approx({name: scored.mean("nDCG@10", name) for name in runs})
    assert all(set(run.topic_ids) == set(qrels.topic_ids) for run in runs.values())
    assert printed["propdcg"] > printed["bm25"] > 0.4
    assert {p.name for p in tmp_path.iterdir()} == {"demo-study", "demo.html", "qrels", "runs"}
    assert Path("demo-study/report.html").read_bytes() == Path("demo.html").read_bytes()
    assert demo.err.endswith("ir-lab serve demo-study\n")


def test_no_file_is_replaced_and_a_second_demo_adds_none(tmp_path):
    mine = tmp_path / "runs" / "demo.bm25.trec"
    mine.parent.mkdir()
    mine.write_text("my own run")

    first = run_demo(tmp_path, rows=[bm25_row]).table
    written = files_in(tmp_path)
    second = run_demo(tmp_path, rows=[bm25_row]).table

    assert mine.read_text() == "my own run"
    loose = [path for path in written if "demo-2-study" not in path.parts]
    assert {path.name for path in loose} == {mine.name, "demo-2.bm25.trec", "demo-2.qrels"}
    assert (second, files_in(tmp_path)) == (first, written)
    assert "demo-2.qrels" in repr(first)
    assert "See Also" in repr(first)


def test_the_kept_files_give_the_same_run_and_are_not_replaced(tmp_path):
    kept = tmp_path / "kept"
    run_demo(tmp_path, rows=[bm25_row], keep=kept)

    search = ir.Retrieve(ir.Index.open(kept / "index"), ir.BM25(), k=10)
    run = search.run(ir.Topics.read(kept / "topics.tsv"))
    assert run.row_doc_ids.equals(ir.Run.read(tmp_path / "runs/demo.bm25.trec").row_doc_ids)
    with pytest.raises(ir.UserError, match="not empty"):
        run_demo(tmp_path, rows=[bm25_row], keep=kept)


def test_a_file_in_place_of_a_folder_is_a_clear_error(cli, tmp_path):
    (tmp_path / "runs").write_text("notes")
    refused = cli("demo", "-o", tmp_path)
    assert refused.code == 2
    assert "runs is a file" in refused.err
