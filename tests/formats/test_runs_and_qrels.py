import json
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.formats.runs import read_run_rows, write_run

IDS = st.text("01aQé,;|#\"'{<.", min_size=1, max_size=4).filter(lambda text: text[0] != "#")


def pairs(values):
    return st.dictionaries(
        IDS, st.dictionaries(IDS, values, min_size=1, max_size=5), min_size=1, max_size=4
    )


@given(pairs(st.floats(allow_nan=False)), st.sampled_from([".trec", ".trec.gz"]))
def test_a_written_run_reads_back(tmp_path_factory, scores, suffix):
    path = tmp_path_factory.getbasetemp() / f"run{suffix}"
    run = ir.Run.from_dict(scores, tag="bm25(k1=1, b=0)")
    run.write(path)
    read = ir.Run.read(path)
    assert read.to_frame().equals(run.to_frame())
    assert read.tag == "bm25(k1=1,b=0)"


@given(pairs(st.integers(-2, 4)))
def test_written_qrels_read_back(tmp_path_factory, grades):
    path = tmp_path_factory.getbasetemp() / "qrels.txt"
    ir.Qrels.from_dict(grades).write(path)
    assert ir.Qrels.read(path).to_dict() == grades


def test_single_precision_scores_are_short_and_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr("ir_lab.formats.runs._ROWS_AT_ONCE", 1)
    scores = np.array([np.nextafter(np.float32(0.1), 1), 0.1, 3], np.float32)
    docs, doc_ids = np.array([0, 1, 0]), pl.Series(["a", "b"])
    run = ir.Run(("1", "none", "2"), np.array([0, 2, 2, 3]), docs, scores, doc_ids)
    write_run([run.select(["1", "none"]), run.select(["2"])], tmp_path / "run")
    assert (tmp_path / "run").read_text().splitlines() == [
        "1 Q0 a 1 0.10000001 ir_lab",
        "1 Q0 b 2 0.1 ir_lab",
        "2 Q0 a 1 3.0 ir_lab",
    ]


def test_a_topic_that_would_become_a_comment_is_not_written(tmp_path):
    with pytest.raises(ir.UserError, match="starts with #"):
        ir.Run.from_dict({"#1": {"a": 1.0}}).write(tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_run_is_read_as_plain_python_reads_it(saved, small_chunks, seed):
    rng = random.Random(seed)
    rows = [(f"0{t}", f"d#{d}", rng.randrange(9) / 4) for t in range(9) for d in range(30)]
    if seed % 2:
        rng.shuffle(rows)
    lines = []
    for topic_id, doc_id, score in rows:
        gap = rng.choices([" ", "\t", " \t "], [50, 1, 1])[0]
        lines += rng.choices([[], [""], ["#1 Q0 a 1 2 t"]], [50, 1, 1])[0]
        lines.append(gap.join([topic_id, "Q0", doc_id, "0", str(score), "t"]))
    path = saved("run", "\n".join(lines))
    run = ir.Run.read(path)
    for topic_id in run.topic_ids:
        expected = sorted(((s, d) for t, d, s in rows if t == topic_id), reverse=True)
        assert [(hit.score, hit.doc_id) for hit in run.hits(topic_id)] == expected
    assert len(run) == len(rows)
    as_written = read_run_rows(path)
    assert [lines[line - 1].split()[2] for line in as_written["line"]] == [d for _, d, _ in rows]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("4 Q0 d0 1 2.0 t", "topic 4 already has document d0 on line 41"),
        ("0 Q0 d3 1 2.0 t", "topic 0 already has document d3 on line 4"),
        ("4 Q0 x 1 nan t", "the score .* is not a number"),
        ("4 Q0 x 1 2,5 t", "the score '2,5' is not a number"),
        ("4 Q0 x 1 2.0", "found 5 fields"),
        ("4 Q0  1 2.0 t", "found 5 fields"),
        ("4 Q0 flat 7 1 2.0 t", "found 7 fields"),
        ("4 Q0 a\u00a0b 1 2.0 t", "document id .* has white space"),
    ],
)
def test_a_faulty_line_of_a_long_run_is_named(saved, small_chunks, monkeypatch, line, message):
    monkeypatch.setattr("ir_lab.formats.runs._ROWS_AT_ONCE", 7)
    lines = [f"{n // 10} Q0 d{n % 10} 1 2.0 t" for n in range(90)]
    lines[48] = line
    with pytest.raises(ir.UserError, match=f"line 49: {message}"):
        ir.Run.read(saved("run", "\n".join(lines)))


@pytest.mark.parametrize(
    "contents",
    [
        "1\tb\t2\n1\ta\t1\n",
        "1 Q0 b 2 1.0\n1 Q0 a 1 2.0\n",
        "1 Q0 b 2 1.0 my run\n1 Q0 a 1 2.0 my run\n",
        "1 Q0 b 2 1.0 run\n1 Q0 a 1 2.0 run\n",
        "topic_id doc_id score\n1 b 1\n1 a 2\n",
        "qid;docno;score\n1;b;1,25\n1;a;1,5\n",
        "qid,docid,docno,rank,score,query\n1,70,b,1,1.0,salt or pepper\n1,71,a,0,2,a b c\n",
    ],
)
def test_other_layouts_of_a_run(saved, contents):
    assert ir.Run.read(saved("run", contents)).row_doc_ids.to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("1 a 2.5\n1 b 1.5\n", "2.5 is not a rank; if this column holds scores"),
        ("1 a 20\n1 b 10\n", "no result has rank 0 or 1"),
        ("1 a 1\n1 b 1\n", "line 2: line 1 has the same rank"),
        ("1 0 a 1\n1 0 b 0\n", "are these qrels"),
        ('{"1": {"a": 1.0, "a": 0.5}}', "already has document a"),
        ('{"1": {"a": 1.0},\n"2": {"a": null}}', "line 2: expected a score for each document"),
        ('{"1": {"a": 1.0}, "2": {"a": NaN}}', "expected a score"),
        ('{"1": {"a": 1.0}, "2": {"a": 1}, 3: {}}', "not valid JSON"),
        ('{"1": {"a": 1.0}, "2": {"a": 1}', "not valid JSON"),
        ('{"1": {"a": 1.0}}\n{"2": {"a": 1}}', "line 2: not valid JSON"),
        ('{"1": {}}', "no results"),
        ('{"qid": {"0": 1}, "docno": {"0": 7}, "score": {"0": 0.5}}', "name columns, not topics"),
        ("", "holds no results"),
    ],
)
def test_a_doubtful_run_is_refused(saved, contents, message):
    with pytest.raises(ir.UserError, match=message):
        ir.Run.read(saved("run", contents))


@pytest.mark.parametrize(
    ("contents", "format", "expected"),
    [
        ("01 0756  0 0\n01 12  0 0\n", None, {"756": 1, "12": 1}),
        ("  1  28\t0\t0.000000\n  1  35\t0\t0.000000\n", None, {"28": 1, "35": 1}),
        ("1 0 0 0\n", None, {"0": 0}),
        ("1 a\n1 b\n", "smart", {"a": 1, "b": 1}),
        ("1 a 1 \n1 b 4 \n1 c -1\n", "cranfield", {"a": 4, "b": 1, "c": 0}),
        ("1 a 1\n1 b 4\n", "beir", {"a": 1, "b": 4}),
        ("1 1 a 0\n1 2 a 2\n1 2 b 1\n", "subtopics", {"a": 2, "b": 1}),
        ('{"query-id": "1", "corpus-id": "a", "score": 2.0}', None, {"a": 2}),
        ("2 qid:1 1:0.5 #docid = a\n0 qid:1 1:0.1 #docid = b\n", None, {"a": 2, "b": 0}),
    ],
)
def test_layouts_of_qrels(saved, contents, format, expected):
    assert ir.Qrels.read(saved("qrels", contents), format=format).to_dict() == {"1": expected}


@pytest.mark.parametrize(
    ("contents", "format", "message"),
    [
        ("1 a 1\n", None, "--qrels-format beir"),
        ("1 a\n", None, "--qrels-format smart"),
        ("1\tblue heron\t1\n1\tgrey heron\t0\n", "beir", "'blue heron' has white space"),
        ("1 Q0 a 1 2.0 t\n", None, "looks like a run"),
        ("1 0 a 1\n", "cranfield", "found 4 fields"),
        ("1 0 a 1\n2 0 b 0\n", "smart", "not SMART qrels"),
        ("1 a 0\n", "cranfield", "0 is not one of Cranfield's codes"),
        ("1 0 a 1\n1 0 b 9999999999\n", None, "line 2: the grade"),
        ("1 0 a 1\n", "trek", "choose from trec, beir"),
    ],
)
def test_doubtful_qrels_are_refused(saved, contents, format, message):
    with pytest.raises(ir.UserError, match=message):
        ir.Qrels.read(saved("qrels", contents), format=format)


def test_swapped_ranks_and_scores_never_reverse_a_run(saved):
    rows = "1 Q0 a 2.5 1 t\n1 Q0 b 1.5 2 t\n"
    with pytest.raises(ir.UserError, match=r"line 1: the rank is 2\.5 and the score 1; swap"):
        ir.Run.read(saved("run", rows))
    named = saved("run", "qid Q0 docno score rank tag\n" + rows)
    assert ir.Run.read(named).to_dict() == {"1": {"a": 2.5, "b": 1.5}}


def test_smart_does_not_make_cranfields_rejected_pairs_relevant(saved):
    with pytest.raises(ir.UserError, match="line 2: this pair is graded not relevant"):
        ir.Qrels.read(saved("cranqrel", "1 184 2\n1 486 -1\n"), format="smart")


@pytest.mark.parametrize("indent", [None, 2])
def test_json_objects_of_objects_are_runs_and_qrels(saved, monkeypatch, indent):
    monkeypatch.setattr("ir_lab.formats.nested._PAIRS_AT_ONCE", 2)
    given = {"007": {"a": 2, "é": 0}, "none": {}, "2": {"1.50": 1}, "3": {"a": -1, "b": 3.0}}
    path = saved("given.json", json.dumps(given, indent=indent))
    del given["none"]
    assert ir.Qrels.read(path).to_dict() == ir.Run.read(path).to_dict() == given


@pytest.mark.parametrize("suffix", ["ndjson", "json", "parquet"])
def test_a_run_may_be_a_table_of_any_kind(tmp_path, suffix):
    table = pl.DataFrame({"q_id": [7, 7, 8], "doc_id": ["a", "b", "a"], "score": [0.1, 2.5, 1e-9]})
    getattr(table, f"write_{suffix}")(tmp_path / f"run.{suffix}")
    run = ir.Run.read(tmp_path / f"run.{suffix}")
    assert run.to_dict() == {"7": {"b": 2.5, "a": 0.1}, "8": {"a": 1e-9}}


def test_qrels_written_under_a_json_name_read_back(tmp_path):
    ir.Qrels.from_dict({"1": {"a": 2}}).write(tmp_path / "qrels.json")
    assert ir.Qrels.read(tmp_path / "qrels.json").to_dict() == {"1": {"a": 2}}


@pytest.mark.parametrize("kind", [ir.Run, ir.Qrels])
def test_a_remark_above_json_is_named(saved, kind):
    with pytest.raises(ir.UserError, match="line 1: not valid JSON"):
        kind.read(saved("a.jsonl", '// mine\n{"qid": 1, "docid": "a", "score": 1}'))
