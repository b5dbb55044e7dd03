"""Plots that compare runs. Every figure in them comes from `evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ir_lab.core.errors import UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.evaluation.report import Report
from ir_lab.evaluation.scoring import evaluate
from ir_lab.evaluation.significance import differences, outcomes
from ir_lab.evaluation.spelling import parse_measures
from ir_lab.report import style

DEPTHS = (1, 2, 3, 5, 10, 15, 20, 30, 50, 100, 200, 500, 1000)
_DEPTH_TICKS = (1, 3, 10, 30, 100, 300, 1000)
_LEVELS = 500  # between 0 and the largest difference: finer than print, and a small file


def plot_precision_recall(qrels: Qrels, runs: Run | Mapping[str, Run], **options: Any) -> Figure:
    """Interpolated precision at 11 levels of recall. `options` are those of `evaluate`."""
    labels = recall_labels(options.get("rel", 1))
    return draw_precision_recall(evaluate(qrels, runs, labels, **options), labels)


def plot_by_depth(
    qrels: Qrels, runs: Run | Mapping[str, Run], measure: str = "nDCG", **options: Any
) -> Figure:
    """A measure that takes a cutoff, such as P, nDCG or R, from rank 1 to the runs' depth."""
    labels = depth_labels(measure, options.get("rel", 1))
    return draw_by_depth(evaluate(qrels, runs, [*labels, "NumRet"], **options), labels)


def plot_topic_differences(
    report: Report, run: str, measure: str | None = None, *, baseline: str | None = None
) -> Figure:
    """`run` minus the baseline on each topic, from the largest gain to the largest loss.

    The defaults are the report's first measure and its baseline, or else its first run. All runs
    of a report get the same scale.
    """
    baseline = baseline or report.baseline or next(iter(report.values))
    measure = report.label(measure or next(iter(report.measures)))
    for name in (run, baseline):
        if name not in report.values:
            raise UserError.unknown("run", name, report.values)
    base = report.values[baseline][measure]
    gains = {name: differences(values[measure], base) for name, values in report.values.items()}
    reach = max(np.abs(own).max() for own in gains.values()) or 1.0
    steps = np.round(np.sort(gains[run])[::-1] / reach * _LEVELS) * reach / _LEVELS
    edges = np.flatnonzero(np.r_[True, np.diff(steps) != 0, True])
    heights = steps[edges[:-1]]
    wins, ties, losses = outcomes(gains[run])

    with style.drawing([run, baseline], height=2.1) as figure:
        axes = figure.add_subplot()
        axes.stairs(np.maximum(heights, 0), edges, fill=True, color=style.BLUE, linewidth=0)
        axes.stairs(np.minimum(heights, 0), edges, fill=True, color=style.VERMILLION, linewidth=0)
        axes.axhline(0, color=style.BLACK, linewidth=0.5)
        axes.text(0.98, 0.9, f"{wins:,} better", color=style.BLUE, **_corner(axes, "right"))
        axes.text(0.03, 0.05, f"{losses:,} worse", color=style.VERMILLION, **_corner(axes, "left"))
        axes.set(xlim=(0, len(steps)), ylim=(-1.05 * reach, 1.05 * reach))
        axes.set_xlabel(f"Topics, by difference ({ties:,} tied)")
        axes.set_ylabel(style.label(f"Δ {measure}", 1.6))
        # The marks keep the order of the two names if the first is written from the right.
        title = f"\u200e{style.label(run)}\u200e − {style.label(baseline)}"
        if "\n" in style.label(f"{run} − {baseline}"):
            title = title.replace("\u200e − ", "\u200e\n− ")
        axes.set_title(title, y=1)
        figure.set_figheight(2.1 + 0.14 * title.count("\n"))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, symmetric=True, steps=[1, 2, 5, 10]))
    return figure


def recall_labels(rel: int) -> list[str]:
    return list(parse_measures("IPrec", rel=rel))


def depth_labels(measure: str, rel: int) -> list[str]:
    """
    >>> depth_labels("precision", 2)[:2]
    ['P(rel=2)@1', 'P(rel=2)@2']
    """
    if "@" in measure:
        raise UserError(f"the plot varies the cutoff, so give {measure} without one")
    return list(parse_measures(f"{measure}@{','.join(map(str, DEPTHS))}", rel=rel))


def draw_precision_recall(report: Report, labels: Sequence[str]) -> Figure:
    with style.drawing(report.values) as figure:
        axes = _curves(figure, report, labels)
        axes.set(xlabel="Recall", ylabel="Interpolated precision")
    return figure


def draw_by_depth(report: Report, labels: Sequence[str]) -> Figure:
    """`report` must have NumRet too, which says where the runs end."""
    depth = max(2, *(values["NumRet"].max() for values in report.values.values()))
    shown = [label for label in labels if report.measures[label].cutoff <= depth]
    last = report.measures[shown[-1]].cutoff
    with style.drawing(report.values) as figure:
        axes = _curves(figure, report, shown)
        ticks = _DEPTH_TICKS if last > 20 else (1, 2, 3, 5, 10, 20)
        style.log_x(axes, [tick for tick in ticks if tick <= last])
        axes.set(xlabel="Depth N", ylabel=f"{labels[0].rpartition('@')[0]}@N")
    return figure


def _curves(figure: Figure, report: Report, labels: Sequence[str]) -> Any:
    """A line for each run, through its means at the measures' cutoffs."""
    axes, lines = figure.add_subplot(), {}
    cutoffs = [report.measures[label].cutoff for label in labels]
    for number, (run, means) in enumerate(report.means.items()):
        [lines[run]] = axes.plot(cutoffs, [means[m] for m in labels], **style.line_style(number))
    axes.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    style.add_legend(figure, lines)
    return axes


def _corner(axes: Any, side: str) -> dict[str, Any]:
    backing = {"facecolor": "white", "linewidth": 0, "pad": 1}  # bars may reach the corner
    return {"transform": axes.transAxes, "horizontalalignment": side, "bbox": backing}
