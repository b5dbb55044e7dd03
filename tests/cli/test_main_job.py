"""Index, search, explain and evaluate, as typed."""

import json
import subprocess
import sys

import numpy as np
import pytest

import ir_lab as ir


@pytest.fixture
def folder(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs.tsv").write_text(
        "a\triver stone\nb\triver river boat\nc\triver\nd\tcloud rain\n"
    )
    (tmp_path / "topics.tsv").write_text("1\triver\n2\tthe\n")
    assert cli("index", "docs.tsv", "-o", "index").code == 0
    return tmp_path


@pytest.mark.parametrize(
    ("name", "files", "published"),
    [
        ("vaswani", ("doc-text.trec.gz", "query-text.trec", "qrels"), 0.4368),
        ("scifact", ("corpus.jsonl.gz", "queries.jsonl", "qrels/test.tsv"), 0.6789),
    ],
)
def test_bm25_matches_pyserini_on_any_number_of_threads(
    data, tmp_path, cli, name, files, published
):
    documents, topics, qrels = (data / "adhoc" / name / file for file in files)
    cli("index", documents, "-o", tmp_path / "index")
    for threads in ("1", "2"):
        cli("search", tmp_path / "index", topics, "-o", tmp_path / threads, "--threads", threads)
    printed = cli("evaluate", qrels, tmp_path / "1", "-m", "nDCG@10", "--format", "json").out

    assert json.loads(printed)["runs"]["1"]["nDCG@10"] == pytest.approx(published, abs=0.005)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_search_writes_a_trec_run_and_names_topics_without_results(folder, cli):
    outcome = cli("search", "index", "topics.tsv", "-o", "run", "-k", "2")
    rows = [line.split() for line in (folder / "run").read_text().splitlines()]

    assert [row[:4] for row in rows] == [["1", "Q0", "b", "1"], ["1", "Q0", "c", "2"]]
    assert float(rows[0][4]) == pytest.approx(0.2316, abs=5e-5)
    assert rows[0][5] == "bm25(k1=0.9,b=0.4)"
    assert "1 of 2 topics match no document: 2" in outcome.err


def test_explain_shows_each_terms_statistics(folder, cli):
    rows = json.loads(cli("explain", "index", "rivers rain", "b", "--format", "json").out)
    assert [(row["term"], row["tf"], row["df"], row["cf"]) for row in rows[:2]] == [
        ("river", 2, 3, 4),
        ("rain", 0, 1, 1),
    ]
    assert [row["part"] for row in rows] == pytest.approx([0.2316, 0, 0.2316], abs=5e-5)


def test_a_users_scorer_comes_from_their_file(folder, cli):
    (folder / "own.py").write_text(
        "from dataclasses import dataclass\nimport ir_lab as ir\n"
        "@dataclass(frozen=True)\nclass RawTf(ir.Scorer):\n    scale: float = 1.0\n"
        "    def weight(self, tf, doc, term, corpus):\n        return self.scale * tf\n"
    )
    cli("search", "index", "topics.tsv", "-o", "run", "--model", "own.py:RawTf(scale=3)")
    assert (folder / "run").read_text().startswith("1 Q0 b 1 6.0 raw-tf(scale=3)\n1 Q0 c 2 3.0")


@pytest.mark.parametrize(
    ("third_line", "cause"),
    [
        ('{"id": "c", "contents": ', "not valid JSON"),
        ('{"id": "a", "contents": "again"}', "'a' is already used (bad.jsonl, line 1)"),
    ],
)
@pytest.mark.parametrize("target", [["new"], ["index", "--overwrite"]])
def test_bad_input_names_its_line_and_changes_nothing(folder, cli, third_line, cause, target):
    good = '{"id": "a", "contents": "x"}\n{"id": "b", "contents": "y"}\n'
    (folder / "bad.jsonl").write_text(f"{good}{third_line}\n")
    files = set(folder.rglob("*"))
    outcome = cli("index", "bad.jsonl", "-o", *target)

    assert outcome.code == 2
    assert "bad.jsonl, line 3" in outcome.err and cause in outcome.err
    assert set(folder.rglob("*")) == files


def test_only_an_index_is_replaced_and_only_on_request(folder, cli):
    (folder / "thesis").mkdir()
    (folder / "thesis" / "draft.tex").write_text("precious")

    assert "--overwrite" in cli("index", "docs.tsv", "-o", "index").err
    assert cli("index", "docs.tsv", "-o", "index", "--overwrite").code == 0
    assert "never replaced" in cli("index", "docs.tsv", "-o", "thesis", "--overwrite").err
    assert cli("index", "docs.tsv", "-o", "topics.tsv", "--overwrite").code == 2
    assert (folder / "thesis" / "draft.tex").read_text() == "precious"


def test_append_keeps_the_analysis_and_info_counts_everything(folder, cli):
    (folder / "more.tsv").write_text("e\trivers\n")
    assert cli("index", "more.tsv", "-o", "index", "--append", "--language", "de").code == 2
    assert cli("index", "more.tsv", "-o", "index", "--append").code == 0

    assert "All checksums match" in cli("info", "index").err
    statistics = json.loads(cli("info", "index", "--format", "json").out)
    assert statistics[0] == {"statistic": "documents", "value": 5}
    top = json.loads(cli("info", "index", "-k", "1", "--format", "json").out)
    assert top == [{"term": "river", "df": 4, "cf": 5}]


def test_help_loads_nothing_heavy():
    code = (
        "import sys, ir_lab.cli.main as cli; cli.application();"
        "print({'numba', 'numpy', 'pandas', 'polars', 'ranx', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_info_takes_a_dense_index_too(folder, cli):
    ir.VectorIndex.from_vectors(np.eye(2, 3), ["a", "b"], "dense")
    statistics = json.loads(cli("info", "dense", "--format", "json").out)
    assert {"statistic": "dimension", "value": 3} in statistics
    assert cli("info", "dense", "-k", "3").code == 2
