import json

import numpy as np
import pytest

import ir_lab as ir


@pytest.fixture
def files(world, tmp_path):
    run, qrels = world([[0, 1, 0, 1], [1, 0, 0, 0]])
    run.write(tmp_path / "logged.trec")
    run.rescored(-run.scores).write(tmp_path / "new.trec")
    qrels.write(tmp_path / "qrels.txt")
    return tmp_path / "logged.trec", tmp_path / "new.trec", tmp_path / "qrels.txt"


def test_the_command_and_python_simulate_the_same_log(cli, files, tmp_path):
    logged, new, qrels = files
    options = ["--model", "dbn", "--clicks", 500, "--cutoff", 3, "--randomise", "swap", "--seed", 4]
    done = cli("clicks", "simulate", logged, new, qrels, "-o", tmp_path / "log.parquet", *options)
    runs = [ir.Run.read(logged), ir.Run.read(new)]
    log = ir.simulate_clicks(
        runs, ir.Qrels.read(qrels), ir.DBN(), clicks=500, cutoff=3, randomise="swap", seed=4
    )
    assert (done.code, done.out) == (0, "") and log.summary in done.err
    assert ir.ClickLog.read(tmp_path / "log.parquet").to_frame().equals(log.to_frame())


def test_a_production_log_goes_through_fit_to_an_estimate(cli, files, tmp_path):
    logged, new, qrels = files
    log, model = tmp_path / "production.tsv", tmp_path / "bias.json"
    setting = (ir.Run.read(logged), ir.Qrels.read(qrels), "pbm(eps_minus=0)")
    frame = ir.simulate_clicks(*setting, pages=30_000, randomise="swap").to_frame()
    frame.drop("propensity").write_csv(log, separator="\t")

    asked = cli("clicks", "estimate", log, new)
    assert asked.code == 2 and "records no propensities" in asked.err
    fit = cli("clicks", "fit", log, "-o", model, "--format", "json")
    assert f"Wrote pbm to {model}" in fit.err
    fitted = json.loads(fit.out)
    assert fitted["eta"] == pytest.approx(1, abs=0.05)
    assert [row["model"] for row in fitted["held_out"]] == ["pbm", "click rate by rank"]
    arguments = ("clicks", "estimate", log, new, "-m", "DCG", "--propensity", model)
    ips, _ = json.loads(cli(*arguments, "--format", "json").out)
    assert (ips["run"], ips["basis"]) == ("new.trec", "clicks")
    assert ips["estimate"] == pytest.approx((1 + 1 / 2 + 1 / np.log2(5)) / 2, rel=0.04)
    assert "Click-based" in cli(*arguments).out


def test_fit_says_when_the_bias_cannot_be_identified(cli, files, tmp_path):
    log, model = tmp_path / "log.parquet", tmp_path / "bias.json"
    cli("clicks", "simulate", files[0], files[2], "-o", log, "--pages", 2000)
    alone = cli("clicks", "fit", log, "-o", model)
    assert alone.code == 2 and "cannot identify position bias" in alone.err and not model.exists()
    compared = cli("clicks", "fit", log, "--model", "pbm", "--model", "cascade")
    assert compared.code == 0 and "cannot identify position bias" in compared.err
    assert "perplexity" in compared.out and "propensity" not in compared.out


def test_fit_shows_a_cascade_with_nothing_held_out(cli, log_of, tmp_path):
    log_of(("q", "a b", "2"), ("q", "a b", "1"), ("q", "a b", "")).write(tmp_path / "log")
    options = ("--model", "cascade", "--holdout", 0, "--format", "json")
    (row,) = json.loads(cli("clicks", "fit", tmp_path / "log", *options).out)["top_down"]
    # Two clicks in five examinations, and the prior's one in two.
    assert list(row.values()) == ["cascade", 2, pytest.approx(3 / 7), 1, 1]


def test_a_fitted_file_is_not_taken_for_the_model_of_its_name(cli, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("clicks", "simulate", files[0], files[2], "-o", "log", "--randomise", "swap")
    cli("clicks", "fit", "log", "-o", "pbm")
    estimate = ("clicks", "estimate", "log", files[1], "--propensity")
    assert "both a file here and a click model" in cli(*estimate, "pbm").err
    assert cli(*estimate, "./pbm").code == cli(*estimate, "pbm()").code == 0


def test_a_run_with_other_document_ids_is_refused(world):
    run, qrels = world([[0, 1]])
    other = ir.Run.from_dict({"t0": {"D0": 2, "D1": 1}})
    with pytest.raises(ir.UserError, match="look like 'D0', and the qrels' like 'd"):
        ir.simulate_clicks(other, qrels)
    with pytest.raises(ir.UserError, match="look like 'D0', and the log's like 'd0'"):
        ir.estimate_from_clicks(ir.simulate_clicks(run, qrels, pages=10), other)


def test_arguments_of_the_wrong_kind_are_refused(world):
    run, qrels = world([[0, 1]])
    log = ir.simulate_clicks(run, qrels, pages=10)
    for cause, attempt in {
        "give a file's name to Run.read": lambda: ir.simulate_clicks("run.trec", qrels),
        "qrels must be a Qrels": lambda: ir.simulate_clicks(run, run),
        "model must be a str or ClickModel": lambda: ir.simulate_clicks(run, qrels, 1000),
        "clicks must be from 1": lambda: ir.simulate_clicks(run, qrels, clicks="many"),
        "cutoff must be a whole": lambda: ir.simulate_clicks(run, qrels, cutoff=2.5),
        "randomise must be": lambda: ir.simulate_clicks(run, qrels, randomise=True),
        "ClickLog.read": lambda: ir.fit_clicks("log.tsv"),
        "log must be a ClickLog": lambda: ir.estimate_from_clicks(run, log),
        "runs must be a Run or Mapping": lambda: ir.estimate_from_clicks(log, [run]),
        "propensity must be": lambda: ir.click_weights(log, None),
        "clip is a propensity": lambda: ir.click_weights(log, clip=None),
    }.items():
        with pytest.raises(ir.UserError, match=cause):
            attempt()


def test_click_models_beat_the_baseline_on_the_yandex_sample(cli, data):
    folder = data / "clicks" / "yandex-wscd-sample"
    train, test = folder / "trainSample.gz", folder / "testSample.gz"
    models = ("--model", "pbm", "--model", "dbn", "--model", "cascade")
    report = json.loads(
        cli("clicks", "fit", train, "--test", test, *models, "--format", "json").out
    )
    pbm, dbn, cascade, baseline = report["held_out"]
    assert [len(ir.ClickLog.read(path)) for path in (train, test)] == [35_064, 21_413]
    assert max(pbm["perplexity"], dbn["perplexity"]) < baseline["perplexity"] < 2
    assert dbn["log-likelihood"] > baseline["log-likelihood"]
    assert cascade["log-likelihood"] is None  # some pages have two clicks
    assert len(report["position_bias"]) == 10
