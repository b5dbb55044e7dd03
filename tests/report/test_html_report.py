import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import ir_lab as ir
from ir_lab.report.style import plot_bytes

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(2)>'
STUDY = """
measures = ["AP", "nDCG@10"]  # </pre><script>alert(3)</script>
baseline = "bm25"
folds = 2
[collections.tiny]
documents = "docs.tsv"
topics = "topics.tsv"
qrels = "qrels.txt"
[systems]
bm25 = "bm25"
"""
LEARNERS = """
clicked = '''bm25 >> features >> train(learner='svm-propdcg(c=1)', users=pbm, clicks=5000,
    randomise=swap)'''
tuned = { pipeline = "bm25(k1=$k1, b=$b)", grid = { k1 = [0.1, 3], b = [0, 1] } }
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """60 documents of seeded words, 12 topics with HTML in them, and three runs."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("report")
    texts = [[f"w{i}" for i in rng.integers(80, size=rng.integers(5, 40))] for _ in range(60)]
    (folder / "docs.tsv").write_text("".join(f"d{i}\t{' '.join(t)}\n" for i, t in enumerate(texts)))
    topics = (f"{i}\t{' '.join(texts[i][:2])} {SCRIPT} 検索 بحث\n" for i in range(12))
    (folder / "topics.tsv").write_text("".join(topics), encoding="utf-8")
    judgments = (f"{i} 0 d{i + 20 * n} {2 if n == 0 else 1}\n" for i in range(12) for n in range(3))
    (folder / "qrels.txt").write_text("".join(judgments))
    index = ir.Index.build(folder / "docs.tsv", folder / "index")
    for name, scorer in {"a": ir.BM25(), "b": ir.TfIdf(), "c": ir.Dirichlet()}.items():
        run = ir.Retrieve(index, scorer).run(ir.Topics.read(folder / "topics.tsv"))
        run.write(folder / f"{name}.trec")
    return folder


@pytest.fixture(scope="module")
def study(files):
    (files / "full.toml").write_text(STUDY + LEARNERS)
    return ir.run_study(files / "full.toml", files / "full")


@pytest.fixture(scope="module")
def report(study):
    return ir.study_report(study)


@pytest.fixture(scope="module")
def written(report, files):
    report.write(files / "full.html")
    return files / "full.html"


@pytest.fixture
def here(files, tmp_path, monkeypatch):
    for name in ("docs.tsv", "topics.tsv", "qrels.txt", "a.trec", "b.trec", "c.trec"):
        (tmp_path / name).write_bytes((files / name).read_bytes())
    monkeypatch.chdir(tmp_path)
    return tmp_path


def means_in(path):
    return re.findall(r'class="mean[^>]*>([^<]*)<', Path(path).read_text("utf-8"))


def test_the_page_has_every_part_and_every_plot_loads(page, written, study):
    page.goto(written.as_uri())
    printed = [f"{mean:.4f}" for means in study.means().values() for mean in means.values()]
    assert [text.rstrip("*") for text in page.locator(".mean").all_inner_texts()] == printed
    assert page.locator("figure h3").all_inner_texts() == [
        *("Precision and recall", "Precision by depth", "nDCG by depth", "clicked", "tuned"),
        *("tuned", "Click rate by rank", "Propensities: clicked (fold 1)"),
    ]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert "2-fold cross-validation" in page.inner_text(".notes")
    assert page.evaluate(
        "[...document.querySelectorAll('nav a')].every(a => document.querySelector(a.hash))"
    )
    page.locator(".origin summary").first.press("Enter")
    assert "retrieve(bm25(k1=0.9, b=0.4), k=1000)" in page.inner_text(".origin")
    assert "<script>alert(3)</script>" in page.inner_text("pre")


@pytest.mark.parametrize("width", [390, 1400])
def test_the_page_does_not_scroll_sideways(page, written, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(written.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert f"{SCRIPT} 検索 بحث" in page.inner_text(".topic")


def test_a_plot_is_saved_from_the_page_in_three_formats(page, written, report, tmp_path):
    page.goto(written.as_uri())
    for format in ("PDF", "SVG", "PNG"):
        with page.expect_download() as download:
            page.locator("figure").first.get_by_text(format).press("Enter")
        download.value.save_as(tmp_path / download.value.suggested_filename)

    figure = report.plots["precision-recall"]
    for format in ("pdf", "svg"):
        assert (tmp_path / f"precision-recall.{format}").read_bytes() == plot_bytes(figure, format)
    ir.save_plot(figure, tmp_path / "ours.png")
    ours, theirs = (imread(tmp_path / f"{n}.png")[..., 0] for n in ("ours", "precision-recall"))
    assert ours.shape == theirs.shape
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.7


def test_names_stay_text_in_any_script(page, here):
    names = [SCRIPT, IMAGE, "日本語の検索", "بحث عربي 2"]
    runs = dict(zip(names, ["a.trec", "b.trec", "c.trec", "b.trec"], strict=True))
    log = ir.simulate_clicks(ir.Run.read("a.trec"), qrels := ir.Qrels.read("qrels.txt"), pages=50)
    report = ir.html_report(qrels, runs, "AP", title=f"</title>{SCRIPT}", clicks={IMAGE: log})
    report.write("page.html")
    page.goto((here / "page.html").as_uri())

    assert page.title() == page.inner_text("h1") == f"</title>{SCRIPT}"
    assert page.locator(".results th bdi").all_inner_texts() == names
    assert page.locator("script").count() == 1
    assert page.locator("img").count() == len(report.plots)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    arabic = page.locator(".results th bdi").last
    assert arabic.evaluate("name => getComputedStyle(name).direction") == "rtl"
    tools = page.context.new_cdp_session(page)
    tools.send("DOM.enable"), tools.send("CSS.enable")
    root = tools.send("DOM.getDocument")["root"]["nodeId"]
    node = tools.send("DOM.querySelector", {"nodeId": root, "selector": "tr:nth-child(3) bdi"})
    [font] = tools.send("CSS.getPlatformFontsForNode", node)["fonts"]
    assert re.search("CJK|JP|Gothic|Hiragino", font["familyName"])
    assert all(re.fullmatch(r"[\w-]+", name) for name in report.plots)


@pytest.mark.parametrize(
    "options",
    [
        ["-m", "P@3", "-m", "NumRet GMAP", "--rel", 2, "--test", "sign", "--alpha", 0.6],
        ["--depth", 3, "--topics", "some.txt", "--correction", "none", "--alpha", 0.5],
    ],
)
def test_the_table_is_that_of_evaluate(cli, here, options):
    Path("some.txt").write_text("1\n2\n3\n5\n8\n")
    arguments = ["qrels.txt", "b.trec", "--baseline", "c.trec", *options]
    rows = cli("evaluate", *arguments).out.splitlines()[2:4]
    outcome = cli("report", *arguments, "-o", "out.html")
    assert (outcome.code, outcome.out) == (0, "")
    shown = [mean.replace(",", "") for mean in means_in("out.html")]
    assert shown == [cell for row in rows for cell in row.split()[1:]]


def test_a_star_and_an_interval_match_a_hand_calculation():
    qrels = ir.Qrels.from_dict({topic: {"a": 1} for topic in "12345"})
    hit, miss = {"a": 1.0}, {"b": 1.0}
    worse = ir.Run.from_dict(dict(zip("12345", [hit, miss, miss, miss, miss], strict=True)))
    runs = {"all": ir.Run.from_dict(dict.fromkeys("12345", hit)), "one": worse}
    page = ir.html_report(qrels, runs, "RR").html()
    # The mean is -0.8 with a standard error of 0.2, and t is 2.776 at 4 degrees of freedom.
    assert "−0.800 [−1.355, −0.245]" in page
    assert re.search(r'class="worse">\s*<span class="mean">0.2000\*', page)


def test_one_run_on_one_topic_with_one_result_has_a_report():
    one = ir.Run.from_dict({"1": {"a": 1.0}})
    qrels = ir.Qrels.from_dict({"1": {"a": 1}})
    assert len(ir.html_report(qrels, one).plots) == 3
    page = re.sub('base64,[^"]*', "", ir.html_report(qrels, {"A": one, "b": one, "B": one}).html())
    assert not re.search(r"\bnan\b", page)
    assert 'download="topics-B-2.pdf"' in page
    assert "need more topics" in page
    assert "t interval" not in page


def test_a_count_of_wins_can_be_read_where_every_topic_wins():
    qrels = ir.Qrels.from_dict({"1": {"a": 1}, "2": {"a": 1}})
    runs = {doc: ir.Run.from_dict({"1": {doc: 1.0}, "2": {doc: 1.0}}) for doc in "ba"}
    figure = ir.plot_topic_differences(ir.evaluate(qrels, runs, "RR", ids="exact"), "a")
    wins = figure.axes[0].texts[0]
    assert wins.get_text() == "2 better"
    assert wins.get_bbox_patch().get_facecolor() == (1, 1, 1, 1)


def test_the_plots_of_runs_with_long_names_can_be_told_apart(here):
    names = [f"{'long-' * 20}{end}" for end in ("first", "second", "third")]
    runs = dict.fromkeys([*names, "検" * 200], "a.trec")
    saved = ir.html_report(ir.Qrels.read("qrels.txt"), runs).save_plots("plots", "svg")
    assert [path.name for path in saved[3:5]] == [f"topics-{name}.svg" for name in names[1:]]


def test_sidecars_say_how_runs_were_made_unless_the_run_has_changed(cli, here):
    cli("fuse", "a.trec", "b.trec", "-o", "fused.trec")
    cli("fuse", "a.trec", "c.trec", "-o", "changed.trec")
    Path("changed.trec").write_bytes(Path("a.trec").read_bytes())
    cli("report", "qrels.txt", "a.trec", "fused.trec", "changed.trec", "-o", "report.html")
    page = html.unescape(Path("report.html").read_text("utf-8"))
    assert "ir-lab fuse a.trec b.trec -o fused.trec" in page
    assert "-o changed.trec" not in page
    assert page.count("describes another run") == page.count("Nothing records") == 1
    assert str(here) not in page


def test_a_report_on_runs_names_none_of_its_authors_folders(cli, here):
    runs = [here / "secret project" / folder / "run.trec" for folder in ("old", "new")]
    for run in runs:
        cli("fuse", here / "a.trec", here / "b.trec", "-o", run)
    cli("report", here / "qrels.txt", *runs, "--baseline", runs[1], "-o", "report.html")
    page = html.unescape(Path("report.html").read_text("utf-8"))
    assert "ir-lab fuse …/a.trec …/b.trec -o …/run.trec" in page
    assert "differs from <bdi>new/run.trec</bdi>" in page
    assert here.name not in page
    assert "secret" not in page


def test_a_report_on_a_study_names_none_of_its_authors_folders(cli, here):
    text = STUDY.replace("docs.tsv", f"{here}/docs.tsv") + f'old = "run(file={here}/a.trec)"'
    Path("s.toml").write_text(text)
    cli("run", here / "s.toml")
    page = html.unescape(Path("studies/s/report.html").read_text("utf-8"))
    assert 'documents = "…/docs.tsv"' in page
    assert here.name not in page


def test_a_report_may_be_written_into_its_study_again_and_outlives_a_rerun(cli, here):
    Path("s.toml").write_text(STUDY)
    cli("run", "s.toml", "--no-report")
    for title in ("First", "Second"):
        assert cli("report", "studies/s", "-o", "studies/s/x.html", "--title", title).code == 0
    Path("s.toml").write_text(STUDY.replace('"AP", ', ""))
    assert cli("run", "s.toml", "--no-report").code == 0
    assert "<title>Second<" in Path("studies/s/x.html").read_text("utf-8")


def test_a_study_takes_one_click_log_but_not_its_file_name(study):
    log = ir.simulate_clicks(study.run("bm25"), study.qrels(), pages=50)
    assert ir.study_report(study, clicks=log).collections[0].clicks["log"] is log
    with pytest.raises(ir.UserError, match=r"ClickLog\.read"):
        ir.study_report(study, clicks="log.tsv")


def test_a_result_that_is_its_own_topic_is_dropped_before_the_depth_is_cut():
    qrels = ir.Qrels.from_dict({"q": {"a": 1, "b": 1}})
    run = ir.Run.from_dict({"q": {"q": 3.0, "a": 2.0, "b": 1.0}})
    report = ir.html_report(qrels, {"r": run}, "AP", depth=1, drop_self=True)
    assert report.collections[0].report.means == {"r": {"AP": 0.5}}


def test_the_command_saves_plots_and_gives_the_same_bytes_again(cli, here):
    cli("clicks", "simulate", "a.trec", "qrels.txt", "-o", "log.tsv", "--pages", 100)
    for name in "xy":
        plots = ["--plots", name, "--plot-format", "SVG", "--plot-format", "pdf"]
        cli("report", "qrels.txt", "a.trec", "--clicks", "log.tsv", "-o", f"{name}.html", *plots)
    first, second = ({p.name: p.read_bytes() for p in Path(name).iterdir()} for name in "xy")
    assert {"ndcg-by-depth.pdf", "click-rate.svg", "propensities-log-tsv.pdf"} < set(first)
    assert (len(first), first) == (10, second)
    assert Path("x.html").read_bytes() == Path("y.html").read_bytes()


def test_options_replace_a_studys_own(cli, here, study):
    cli("report", study.folder, "-m", "RR", "--baseline", "tuned", "-k", 2, "-o", "report.html")
    runs = {name: study.run(name).top(2) for name in study.systems()}
    table = ir.evaluate(study.qrels(), runs, "RR", baseline="tuned").table()
    assert means_in("report.html") == [cell.text.strip() for _, cell in table.rows]
    assert "Only the top 2 results" in Path("report.html").read_text("utf-8")


def test_a_study_keeps_its_threshold_and_test_for_each_collection(here):
    second = STUDY[STUDY.index("[collections") : STUDY.index("[systems")].replace("tiny", "other")
    Path("s.toml").write_text(f'rel = 2\ntest = "sign"{STUDY}lm = "dirichlet"\n{second}')
    study = ir.run_study("s.toml")
    report = ir.study_report(study)
    for findings in report.collections:
        assert findings.report.means == study.means(findings.name)
        assert findings.report.significance.test == "sign"
    assert report.plots["other-precision-by-depth"].axes[0].get_ylabel() == "P(rel=2)@N"
    assert list(ir.study_report(study, rel=1).collections[0].report.measures) == ["AP", "nDCG@10"]


def test_run_writes_the_report_once_and_never_leaves_a_stale_one(cli, here):
    Path("s.toml").write_text(STUDY)
    path = Path("studies/s/report.html")
    cli("run", "s.toml", "--no-report")
    assert not path.exists()
    means = json.loads(cli("run", "s.toml", "--format", "json").out)["collections"]["tiny"]["runs"]
    assert means_in(path) == [f"{mean:.4f}" for mean in means["bm25"].values()]
    inode = path.stat().st_ino
    cli("run", "s.toml")
    assert path.stat().st_ino == inode

    Path("s.toml").write_text(STUDY.replace('"AP", ', ""))
    ir.run_study("s.toml")
    assert not path.exists()

    path.write_text("mine")
    Path("s.toml").write_text(STUDY)
    assert "so it stays" in cli("run", "s.toml").err
    assert path.read_text() == "mine"


def test_a_study_saved_from_python_is_reported_unless_it_was_edited(here):
    topics, qrels = ir.Topics.read("topics.tsv"), ir.Qrels.read("qrels.txt")
    nothing = ir.Run.from_dict({topic_id: {} for topic_id in topics.ids})
    result = ir.experiment({"a": ir.Run.read("a.trec"), "none": nothing}, topics, qrels)
    study = result.save("saved")
    assert ir.study_report("saved").collections[0].report.means == result.means
    study.path("collections/main/qrels.txt").write_text("0 0 d0 1\n")
    with pytest.raises(ir.UserError, match="was changed or removed"):
        ir.study_report("saved")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["qrels.txt"], "give runs after the qrels"),
        (["studies/absent"], "does not exist"),
        (["."], "is not a study"),
        (["qrels.txt", "-o", "a.trec", "b.trec"], "must end in .html"),
        (["qrels.txt", "a.trec", "--plots", "p", "--plot-format", "eps"], "pdf, svg, png"),
        (["qrels.txt", "a.trec", "--plot-format", "svg"], "needs --plots"),
        (["qrels.txt", "a.trec", "--plots", "b.trec"], "is a file"),
        (["qrels.txt", "a.trec", "--baseline", "nothing"], "unknown baseline"),
        (["qrels.txt", "absent.trec"], "absent.trec"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, here, arguments, message):
    before = {path: path.read_bytes() for path in here.iterdir()}
    outcome = cli("report", "-o", "report.html", *arguments)
    assert outcome.code == 2
    assert message in outcome.err
    assert {path: path.read_bytes() for path in here.iterdir()} == before


def test_precision_over_all_results_can_be_reported():
    qrels, run = ir.Qrels.from_dict({"1": {"a": 1}}), ir.Run.from_dict({"1": {"a": 2, "b": 1}})

    [findings] = ir.html_report(qrels, run, "set_P").collections

    assert findings.report.means == {run.tag: {"SetP": 0.5}}
