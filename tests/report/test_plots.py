import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import ir_lab as ir
from ir_lab.experiments.tuning import Choice, Tuning
from ir_lab.report.fonts import families_for
from ir_lab.report.style import plot_bytes

QRELS = ir.Qrels.from_dict({"1": {"a": 2, "c": 1}, "2": {"b": 1}, "3": {"a": 1}})


def ranking(*orders):
    scores = [{doc: -float(rank) for rank, doc in enumerate(order)} for order in orders]
    return ir.Run.from_dict(dict(zip("123", scores, strict=True)))


RUNS = {"first": ranking("abc", "abc", "abc"), "second": ranking("bca", "bca", "abc")}


def lines_of(figure):
    return [line.get_xydata() for line in figure.axes[0].lines]


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_precision_and_recall_are_interpolated():
    first, _ = lines_of(ir.plot_precision_recall(QRELS, RUNS))
    # Topic 1 has precision 1 up to recall 0.5 and then 2/3; topic 2 has 1/2, and topic 3 has 1.
    assert first[:, 0] == pytest.approx(np.arange(11) / 10)
    assert first[:, 1] == pytest.approx([2.5 / 3] * 6 + [(2 / 3 + 1.5) / 3] * 5)


def test_a_depth_curve_ends_where_the_runs_do():
    first, second = lines_of(ir.plot_by_depth(QRELS, RUNS, "P"))
    assert first == pytest.approx(np.array([[1, 2 / 3], [2, 1 / 2], [3, 4 / 9]]))
    assert second[:, 1] == pytest.approx([2 / 3, 1 / 2, 4 / 9])
    assert lines_of(ir.plot_by_depth(QRELS, RUNS))[0][0] == pytest.approx([1, 2 / 3])


def test_curves_take_the_options_of_evaluate():
    figure = ir.plot_by_depth(QRELS, RUNS, "P", rel=2, topics=["1"])
    assert lines_of(figure)[1][:, 1] == pytest.approx([0, 0, 1 / 3])
    assert figure.axes[0].get_ylabel() == "P(rel=2)@N"


def test_differences_run_from_gains_to_losses():
    axes = ir.plot_topic_differences(ir.evaluate(QRELS, RUNS, "AP RR"), "second", "mrr").axes[0]
    gains, losses = (patch.get_data() for patch in axes.patches)
    assert (gains.values + losses.values).tolist() == [0.5, 0, -0.5]
    assert gains.edges.tolist() == [0, 1, 2, 3]
    assert [text.get_text() for text in axes.texts] == ["1 better", "1 worse"]


def test_differences_on_many_topics_make_a_small_file_and_stay_true():
    values = {run: {"AP": np.random.default_rng(n).random(50_000)} for n, run in enumerate(RUNS)}
    report = replace(ir.evaluate(QRELS, RUNS, "AP"), values=values)
    figure = ir.plot_topic_differences(report, "second")
    gains, losses = (patch.get_data() for patch in figure.axes[0].patches)
    drawn = np.repeat(gains.values + losses.values, np.diff(gains.edges).astype(int))
    exact = np.sort(values["second"]["AP"] - values["first"]["AP"])[::-1]
    assert np.abs(drawn - exact).max() <= 0.001
    assert len(plot_bytes(figure, "svg")) < 150_000


def grid(points, values):
    return Tuning("AP", points, values, [Choice(points[np.argmax(values)], max(values), 0, ("1",))])


def test_a_surface_takes_other_parameters_at_their_best():
    points = [{"k1": k1, "b": b, "m": m} for k1 in (2, 1) for b in (0.1, 0.2) for m in "xy"]
    tuning = grid(points, [1, 2, 8, 3, 4, 5, 6, 7])
    axes = ir.plot_tuning(tuning).axes[0]
    assert axes.collections[0].get_array().tolist() == [[5, 2], [7, 8]]
    assert axes.lines[0].get_xydata().tolist() == [[1, 1]]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["1", "2"]
    curve, star = lines_of(ir.plot_tuning(tuning, "m"))
    assert (curve[:, 1].tolist(), star.tolist()) == ([8, 7], [[0, 8]])


@pytest.mark.parametrize(
    ("values", "scale"),
    [([10, 100, 1000], "log"), ([1, 2, 3, 4, 5, 6, 7, 8, 9], "linear"), ([0, 1, 100], "linear")],
)
def test_a_geometric_grid_gets_a_logarithmic_axis(values, scale):
    figure = ir.plot_tuning(grid([{"fixed": 1, "mu": mu} for mu in values], values))
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_xscale()) == ("mu", scale)


def test_click_rates_count_only_pages_that_reach_a_rank():
    rows = {"page_id": [1, 1, 2, 3, 3], "rank": [1, 2, 1, 1, 2], "click": [1, 1, 1, 0, 0]}
    rows |= {"topic_id": "q", "doc_id": list("abaab"), "propensity": [0.8, 0.6, 0.8, 0.8, 0.2]}
    log = ir.ClickLog.from_frame(pl.DataFrame(rows))
    assert lines_of(ir.plot_click_rate(log))[0][:, 1] == pytest.approx([2 / 3, 1 / 2])
    figure = ir.plot_propensities(log)
    assert legend_of(figure) == ["Logged", "Click rate"]  # nothing moved, so nothing is estimated
    assert lines_of(figure)[0][:, 1] == pytest.approx([1, 0.5])


def test_estimated_propensities_lie_near_the_true_ones():
    log = ir.simulate_clicks(RUNS["first"], QRELS, "pbm(eta=2)", pages=50_000, randomise="shuffle")
    figure = ir.plot_propensities(log)
    true, estimated, _ = lines_of(figure)
    assert legend_of(figure) == ["True", "Estimated", "Click rate"]
    assert true[:, 1] == pytest.approx([1, 1 / 4, 1 / 9])
    assert estimated[:, 1] == pytest.approx(true[:, 1], rel=0.1)


def test_trust_bias_is_not_drawn_as_position_bias():
    log = ir.simulate_clicks(RUNS["first"], QRELS, "trust", pages=5000, randomise="shuffle")
    assert legend_of(ir.plot_propensities(log)) == ["True", "Click rate"]


def glyphs(figure):
    """The fonts and glyphs of each text in the SVG file, which gives the text in a comment."""
    svg = plot_bytes(figure, "svg").decode()
    ElementTree.fromstring(svg)
    texts = re.findall(r"<!-- (.*?) -->(.*?)</g>", svg, re.DOTALL)
    return {text: re.findall(r'href="#([^"]+)"', drawn) for text, drawn in texts}


def test_every_character_of_a_name_is_drawn():
    names = ["_hidden", "$a_1$", r"$\bad{$", r"a\$b", "nul\0", "--></svg>"]
    figure = ir.plot_precision_recall(QRELS, dict.fromkeys(names, RUNS["first"]))
    drawn = glyphs(figure)
    assert [len(drawn[name]) for name in names[:4]] == [len(name) for name in names[:4]]
    assert len(legend_of(figure)) == len(names)


def test_japanese_finds_a_font_and_arabic_is_joined_from_the_right():
    assert len(families_for(["検索"])) == 2, "install a Japanese font, such as fonts-noto-cjk"
    names = ["検索", "بحث", "ب", "ث", "نب", "حث"]
    drawn = glyphs(ir.plot_precision_recall(QRELS, dict.fromkeys(names, RUNS["first"])))
    assert not any(glyph.startswith(("LastResort", "DejaVu")) for glyph in drawn["検索"])
    assert not {*drawn["ب"], *drawn["ث"]} & {*drawn["بحث"]}  # not the forms that stand alone
    assert drawn["بحث"][0] == drawn["حث"][0]  # the last letter is leftmost


def test_a_character_in_no_font_is_said_once(caplog, recwarn):
    plot_bytes(ir.plot_precision_recall(QRELS, {"\U00030000": RUNS["first"]}), "png")
    assert caplog.text.count("No installed font") == 1
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_long_and_many_names_stay_within_the_figure():
    names = [f"runs/{'long-name-' * (n % 9)}{n}.trec" for n in range(24)]
    figure = ir.plot_precision_recall(QRELS, dict.fromkeys(names, RUNS["first"]))
    legend, axes = figure.legends[0].get_window_extent(), figure.axes[0].get_window_extent()
    assert 0 <= legend.x0 < legend.x1 <= figure.bbox.x1
    assert 0 <= legend.y0 < legend.y1 < axes.y0
    assert 1.5 < axes.height / figure.dpi < 2.5
    looks = {(a.get_color(), a.get_marker(), a.get_linestyle()) for a in figure.axes[0].lines}
    assert len(looks) == len(names)


@pytest.mark.parametrize("format", ["pdf", "svg", "png"])
def test_the_same_plot_gives_the_same_bytes_whatever_the_settings(tmp_path, format):
    figure = ir.plot_by_depth(QRELS, RUNS)
    assert isinstance(figure, Figure)
    plot_bytes(figure, "pdf")
    ir.save_plot(figure, tmp_path / f"a.{format}")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        ir.save_plot(ir.plot_by_depth(QRELS, RUNS), tmp_path / f"b.{format.upper()}")
        assert matplotlib.rcParams["font.size"] == 30
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first == second


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler-utils")
def test_a_pdf_has_no_fonts_and_looks_like_the_png(tmp_path):
    figure = ir.plot_by_depth(QRELS, {"検索": RUNS["first"], "بحث": RUNS["second"]})
    ir.save_plot(figure, tmp_path / "plot.pdf")
    ir.save_plot(figure, tmp_path / "plot.png")
    command = ["pdftoppm", "-r", "600", "-png", "-singlefile", "plot.pdf", "drawn"]
    assert subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stderr == b""
    ours, theirs = (imread(tmp_path / f"{name}.png")[:1500, :2040, 0] for name in ("plot", "drawn"))
    assert b"/FontDescriptor" not in (tmp_path / "plot.pdf").read_bytes()
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.7


def test_mistakes_are_named(tmp_path):
    report = ir.evaluate(QRELS, RUNS, "AP")
    for mistake, message in [
        (lambda: ir.plot_topic_differences(report, "third"), "unknown run 'third'"),
        (lambda: ir.plot_topic_differences(report, "second", "RR"), "unknown measure 'RR'"),
        (lambda: ir.plot_by_depth(QRELS, RUNS, "P@5"), "without one"),
        (lambda: ir.plot_tuning(grid([{"b": 1}], [1]), "k1"), "unknown parameter 'k1'"),
        (lambda: ir.save_plot(Figure(), tmp_path / "a.jpg"), "pdf, svg, png"),
    ]:
        with pytest.raises(ir.UserError, match=message):
            mistake()
    assert not list(tmp_path.iterdir())
