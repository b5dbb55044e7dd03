import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ir_lab as ir
from ir_lab.clicks import log_file, log_tables
from ir_lab.clicks.lists import distinct
from ir_lab.clicks.users import ClickNoise

FIXTURES = Path(__file__).parent / "fixtures"
TSV = (FIXTURES / "production.tsv").read_text()
ROWS = [
    (1, "q1", 1, "a", 0),
    (1, "q1", 2, "b", 1),
    (1, "q1", 3, "007", 1),
    (2, "q1", 1, "b", 0),
    (2, "q1", 2, "a", 0),
    (3, "q2", 1, "a", 1),
]
COLUMNS = ["page_id", "topic_id", "rank", "doc_id", "click"]


def read(tmp_path, text, name="log.tsv"):
    (tmp_path / name).write_text(text)
    return ir.ClickLog.read(tmp_path / name)


@pytest.mark.parametrize("name", ["log.parquet", "log.tsv", "log.csv", "log.tsv.gz", "log"])
@pytest.mark.parametrize("model", ["trust", "dbn"])
def test_a_log_survives_its_file(world, tmp_path, name, model, monkeypatch, caplog):
    monkeypatch.setattr(log_tables, "PIECE", 50)
    setting = world([[0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]])
    log = ir.simulate_clicks(*setting, model, pages=300, randomise="swap").select(["t0", "t2"])
    log.write(tmp_path / name)
    caplog.clear()
    again = ir.ClickLog.read(tmp_path / name)
    assert again.to_frame().equals(log.to_frame())
    assert (again.noise, again.origin) == (log.noise, log.origin)
    assert again.origin["randomise"] == "swap(depth=10)" and not caplog.text


@pytest.mark.parametrize("name", ["log-v1.parquet", "log-v1.tsv"])
def test_the_first_format_opens(name):
    log = ir.ClickLog.read(FIXTURES / name)
    assert log.to_frame().select(COLUMNS).rows() == ROWS
    assert log.to_frame()["propensity"].to_list() == [1, 0.5, 0.25, 1, 0.5, 1]
    assert log.noise == ClickNoise((1,), (0.1,))


def test_the_record_survives_a_spreadsheet(tmp_path):
    record, rest = (FIXTURES / "log-v1.tsv").read_text().split("\n", 1)
    log = read(tmp_path, '"' + record.replace('"', '""') + '"\t\t\t\t\t\n' + rest)
    assert (log.n_pages, log.noise) == (3, ClickNoise((1,), (0.1,)))


@pytest.mark.parametrize("name", ["log.parquet", "log.tsv"])
def test_a_newer_format_is_refused(log_of, tmp_path, monkeypatch, name):
    with monkeypatch.context() as patch:
        patch.setattr(log_file, "VERSION", 2)
        log_of(("q", "a", "")).write(tmp_path / name)
    with pytest.raises(ir.UserError, match="format version 2"):
        ir.ClickLog.read(tmp_path / name)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("\t", ";").replace("\n", "\r\n"),
        lambda text: "Clicks of May\n\n" + text.replace("topic_id", "Query ID"),
        lambda text: text.replace("\t0\n", "\tFALSE\n").replace("\t1\n", "\ttrue\n"),
        lambda text: text.replace("\t1\n", "\t2\n"),
        lambda text: text.replace("\n", "\t2026-05-01 10:00\n").replace("2026-05-01 10:00", "t", 1),
        lambda text: text.replace("\t", " "),
        lambda text: (
            text.replace("\t1\t", "\t0\t").replace("\t2\t", "\t1\t").replace("\t3\t", "\t2\t")
        ),
    ],
)
def test_a_production_log_as_people_write_it(tmp_path, change):
    log = read(tmp_path, change(TSV))
    assert log.to_frame().rows() == ROWS
    assert (log.n_pages, log.n_clicks, log.propensities, log.noise) == (3, 3, None, None)


def test_rows_may_come_in_any_order_and_from_parquet_or_pandas(tmp_path):
    frame = pl.DataFrame([ROWS[i] for i in (2, 4, 0, 5, 3, 1)], COLUMNS, orient="row")
    frame = frame.cast({"click": pl.Boolean, "doc_id": pl.Categorical})
    frame.write_parquet(tmp_path / "log.parquet", row_group_size=2)
    assert ir.ClickLog.read(tmp_path / "log.parquet").to_frame().rows() == ROWS
    assert ir.ClickLog.from_frame(frame.to_pandas()).to_frame().rows() == ROWS


@pytest.mark.parametrize("mixed", [False, True])
def test_long_text_gives_back_its_rows(tmp_path, monkeypatch, mixed):
    """Pages straddle the reader's chunks, and share an id across topics."""
    monkeypatch.setattr("ir_lab.formats.source.CHUNK_BYTES", 500)
    rng = np.random.default_rng(0)
    rows = [
        (page // 2, f"q{page % 3}", rank, f"d{doc}", int(rng.random() < 0.3))
        for page in range(200)
        for rank, doc in enumerate(rng.permutation(3)[: rng.integers(1, 4)], 1)
    ]
    lines = [f"{page} ,{topic}, {rank}, {doc},{click}" for page, topic, rank, doc, click in rows]
    text = "\n".join([",".join(COLUMNS), *(rng.permutation(lines) if mixed else lines)])

    def pages(frame):
        return sorted(frame.group_by("page_id", "topic_id").agg(COLUMNS[2:]).drop("page_id").rows())

    found = read(tmp_path, text, "log.csv").to_frame()
    assert pages(found) == pages(pl.DataFrame(rows, COLUMNS, orient="row"))


@pytest.mark.parametrize("values", [range(5), range(-2, 3), [0, 10**12]])
def test_distinct_rows_are_numbered_as_they_first_come(values):
    columns = np.random.default_rng(0).choice(values, (2, 100))
    rows = list(zip(*columns.tolist(), strict=True))
    once = list(dict.fromkeys(rows))
    firsts, places = distinct(*columns)
    assert firsts.tolist() == list(map(rows.index, once))
    assert places.tolist() == list(map(once.index, rows))


def test_a_row_for_each_page_may_hold_lists_and_repeated_clicks():
    pages = {
        "topic_id": ["q1", "q1", "q2"],
        "doc_ids": [["a", "b", "007"], ["b", "a"], ["a"]],
        "clicked_ranks": [[3, 2, 3], None, [1]],
    }
    assert ir.ClickLog.from_frame(pages).to_frame().rows() == ROWS


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("click", "dwell", "has no column click"),
        ("\t3\t", "\t4\t", "line 4: rank has '4', but a page's ranks must run"),
        ("p2", "p1", "line 5: rank has '1'"),
        ("\t3\t", "\tthird\t", "line 4: rank has 'third'"),
        ("007", "a", "line 4: doc_id has 'a', but its page shows that already"),
        ("007", "0 7", "line 4: doc_id has '0 7'"),
        ("007\t1", "007\t0.5", "line 4: click has '0.5'"),
        ("p3", "", "line 7: page_id has an empty cell"),
        (TSV.splitlines()[0], "", "starts with a header"),
        (TSV.split("\n", 1)[1], "", "holds no pages"),
        ("page_id", '# ir-lab click log {"version": 1, "noise": 3}\npage_id', "record is faulty"),
    ],
)
def test_a_faulty_log_is_refused_with_its_line(tmp_path, old, new, cause):
    with pytest.raises(ir.UserError, match=cause):
        read(tmp_path, TSV.replace(old, new))


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (("q", "a b", "3", "1 1"), "row 1: clicked_ranks has '3'"),
        (("q", "a b", "0", "1 1"), "clicked_ranks has '0'"),
        (("q", "", "", "1"), "at least one result"),
        (("q", "a a", "", "1 1"), "shows that already"),
        (("q", "a b", "", "1 nan"), "a propensity is from 0 to 1"),
        (("q", "a b", "", "1 50"), "a propensity is from 0 to 1"),
    ],
)
def test_a_faulty_page_is_refused(log_of, page, cause):
    with pytest.raises(ir.UserError, match=cause):
        log_of(page)


def test_a_damaged_parquet_file_is_refused(tmp_path):
    (tmp_path / "log.parquet").write_bytes((FIXTURES / "log-v1.parquet").read_bytes()[:-20])
    with pytest.raises(ir.UserError, match="damaged"):
        ir.ClickLog.read(tmp_path / "log.parquet")


def test_too_much_text_is_refused_before_it_is_written(log_of, tmp_path, monkeypatch):
    monkeypatch.setattr(log_file, "MAX_TEXT_ROWS", 2)
    with pytest.raises(ir.UserError, match=r"name it \.parquet"):
        log_of(("q", "a b c", "")).write(tmp_path / "log.tsv")
    assert not list(tmp_path.iterdir())


def test_select_top_and_split(tmp_path):
    log = read(tmp_path, TSV)
    assert log.select(["q2"]).to_frame().rows() == [(1, "q2", 1, "a", 1)]
    assert log.select(["q2"]).topic_ids == ("q2",)
    assert ir.click_weights(log.select([]), "pbm").pairs.is_empty()
    assert log.top(2).to_frame().rows() == [row for row in ROWS if row[2] <= 2]
    parts = log.split(1 / 3)
    assert [len(part) for part in parts] == [1, 2] and sum(p.n_clicks for p in parts) == 3


def test_the_yandex_layout(tmp_path, caplog):
    text = "7_1\t10,20,30 : 30 , 10 , 30 , 99; 7_1\t20,10,30 :  ;  \n8_2\t10,40 : 40\n"
    (tmp_path / "sample.gz").write_bytes(gzip.compress(text.encode()))
    frame = ir.ClickLog.read(tmp_path / "sample.gz").to_frame()
    assert frame["doc_id"].str.join(" ").item() == "10 20 30 20 10 30 10 40"
    assert frame["click"].to_list() == [1, 0, 1, 0, 0, 0, 0, 1]
    assert "left out 1 clicks" in caplog.text
