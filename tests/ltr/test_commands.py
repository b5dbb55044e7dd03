import json

import polars as pl
import pytest

import ir_lab as ir


@pytest.fixture
def files(tmp_path, monkeypatch, made_up):
    monkeypatch.chdir(tmp_path)
    for name, first in {"train": 0, "held": 100}.items():
        run, qrels = made_up(25, 8, seed=first, first=first)
        ir.write_letor(run, f"{name}.txt", qrels)
        run.write(f"{name}.trec")
        ir.simulate_clicks(run, qrels, clicks=3000).write(f"{name}.parquet")
    both = [(tmp_path / f"{name}.txt").read_text() for name in ("train", "held")]
    (tmp_path / "both.txt").write_text("".join(both))
    ir.simulate_clicks(*ir.read_letor("both.txt"), clicks=3000).write("both.parquet")
    return tmp_path


@pytest.fixture
def ok(cli):
    def run(command):
        outcome = cli(*command.split())
        assert outcome.code == 0, outcome.err
        return outcome

    return run


def test_from_text_to_a_reranked_run_as_in_python(ok, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {f"d{n}": f"w{n % 5} w{n % 7} " * (1 + n % 3) + "filler " * (n % 4) for n in range(40)}
    lines = [json.dumps({"id": doc_id, "text": text}) for doc_id, text in texts.items()]
    (tmp_path / "corpus.jsonl").write_text("\n".join(lines))
    topics = ir.Topics.from_dict({f"q{n}": f"w{n % 5} w{n % 7}" for n in range(10)})
    topics.write("topics.tsv")
    qrels = ir.Qrels.from_dict({f"q{n}": {f"d{n}": 1} for n in range(10)})
    qrels.write("qrels.txt")

    ok("index corpus.jsonl -o index")
    ok("search index topics.tsv -o bm25.trec -k 10")
    ok("features index topics.tsv bm25.trec -o features.txt --qrels qrels.txt --run bm25.trec")
    ok("clicks simulate bm25.trec features.txt -o log.parquet --clicks 2000")
    assert "held-out topics chose C" in ok("train features.txt log.parquet -o model.json").err
    assert ok("rerank model.json features.txt -o reranked.trec").out == ""

    index = ir.Index.open("index")
    bm25 = ir.Retrieve(index, k=10)
    logged = (bm25 >> ir.Features(index, runs={"bm25": bm25})).run(topics)
    expected = ir.SvmPropDCG().fit(logged, ir.ClickLog.read("log.parquet")).rerank(logged)
    assert ir.Run.read("reranked.trec").to_dict() == expected.to_dict()
    assert ir.Qrels.read("features.txt").frame["grade"].sum() == qrels.grades_of(logged).sum() > 0


def test_rerank_says_when_it_ranks_training_topics(ok, cli, files):
    ok("train train.txt --labels -o model.json")
    n_relevant = ir.Qrels.read("train.txt").frame.filter(pl.col("grade") > 0)["topic_id"].n_unique()
    assert f"trained on {n_relevant} of these 50" in ok("rerank model.json both.txt -o run").err
    assert "trained on" not in ok("rerank model.json held.txt -o run").err
    assert "leave out -k" in cli("rerank", "model.json", "held.txt", "-o", "run", "-k", 5).err


def test_an_unwritable_output_is_refused_before_anything_is_read(cli, tmp_path):
    for verb in ("train absent --labels", "features absent absent absent", "rerank absent absent"):
        assert "is a folder" in cli(*verb.split(), "-o", tmp_path).err


def test_clicks_never_meet_the_labels(ok, files):
    run, _ = ir.read_letor("train.txt")
    ir.write_letor(run, "unlabelled.txt")
    ok("train train.txt train.parquet -o first")
    ok("train unlabelled.txt train.parquet -o second")
    assert (files / "first").read_text() == (files / "second").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "train.parquet --validation held.txt --validation-log held.parquet",
        "both.parquet --validation held.txt",
        "--labels --validation held.txt --rel 1",
    ],
)
def test_validation_file_decides(ok, files, arguments):
    ok(f"train train.txt {arguments} -o model")
    assert ir.Ranker.load("model").training["selection"]["topics"] > 15


def test_other_topics_can_be_skipped(ok, files):
    ok("train train.txt both.parquet --skip-other-topics -o model")
    assert ir.Ranker.load("model").training["topics"] == 25


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train train.txt", "either a click log or --labels"),
        ("train train.txt train.parquet --labels", "either a click log or --labels"),
        ("train train.txt held.parquet", "have no features"),
        ("train train.txt --labels --learner svm", "choose from svm-propdcg"),
        ("train train.txt --labels --learner svm-propdcg(c=0)", "c must be above 0"),
        ("train train.txt train.parquet --validation-log held.parquet", "needs"),
        ("train train.trec --labels", "line 1"),
        ("rerank train.txt held.txt", "not a whole ranker"),
        ("clicks study train.txt --sweep bias", "unknown sweep"),
        ("clicks study train.txt --sweep eta=a", "cannot read --sweep"),
        ("clicks study train.txt --sweep clicks=0", "clicks must be"),
        ("clicks study train.txt --test train.txt", "also for training"),
    ],
)
def test_mistakes_exit_with_the_cause_and_write_nothing(cli, files, command, cause):
    outcome = cli(*command.split(), "-o", "out")
    assert outcome.code == 2
    assert cause in outcome.err
    assert not (files / "out").exists()


def test_study_prints_a_table_and_writes_plots(ok, files):
    sweeps = "--sweep eta=0 --sweep eta=2 --sweep assumed-eta=0,1 --sweep clicks=5000"
    options = "--learner svm-proprank --seeds 2 --clicks 5000 --format json"
    out = ok(f"clicks study both.txt -o study {sweeps} {options}").out
    rows = {row.pop("setting"): row for row in json.loads(out)}

    assert list(rows["eta 0"]) == ["production", "naive svm-proprank", "svm-proprank", "skyline"]
    for unweighted in (rows["eta 0"], rows["assumed-eta 0"]):
        assert unweighted["svm-proprank"] == unweighted["naive svm-proprank"]
    assert rows["assumed-eta 1"] == rows["clicks 5,000"]
    assert pl.read_csv(files / "study" / "study.csv").height == 5 * 2 * 4
    assert (files / "study" / "study.png").read_bytes().startswith(b"\x89PNG")
    assert (files / "study" / "study.pdf").read_bytes().startswith(b"%PDF")
