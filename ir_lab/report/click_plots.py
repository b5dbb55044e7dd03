"""Plots of click logs, and of what learners make of them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ir_lab.clicks.lists import ratio
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.position_bias import METHODS, Cells, identified_bias
from ir_lab.core.errors import UserError
from ir_lab.experiments.click_study_results import PRODUCTION, SKYLINE, naive_name
from ir_lab.report import style

if TYPE_CHECKING:
    from ir_lab.experiments.click_study_results import ClickStudy

DEPTH = 20
_SWEEPS = {
    "clicks": "Training clicks",
    "eta": "Severity of position bias (eta)",
    "noise": "Chance of a click on an irrelevant result",
    "assumed-eta": "Eta assumed by the learner",
}


def plot_click_rate(logs: ClickLog | Mapping[str, ClickLog], *, depth: int = DEPTH) -> Figure:
    """The share of the results at each rank that were clicked, for one log or several by name."""
    named = {"": logs} if isinstance(logs, ClickLog) else logs
    with style.drawing(named) as figure:
        axes, lines = figure.add_subplot(), {}
        for number, (name, log) in enumerate(named.items(), 1):
            rates = click_rates(log, depth)
            [lines[name]] = axes.plot(_ranks(rates), rates, **style.line_style(number))
        _by_rank(axes, "Click rate")
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        if not isinstance(logs, ClickLog):
            style.add_legend(figure, lines)
    return figure


def plot_propensities(log: ClickLog, *, method: str = "harvest", depth: int = DEPTH) -> Figure:
    """The log's own propensities beside those estimated from its clicks, relative to rank 1.

    The estimate is that of `fit_clicks`, with 95% intervals, at the ranks that the log identifies.
    The click rate is drawn too: it mixes position bias with the fall in relevance.
    """
    if method not in METHODS:
        raise UserError.unknown("method", method, METHODS)
    rates, (bias, errors) = click_rates(log, depth), estimated_bias(log, method, depth)
    with style.drawing() as figure:
        axes = figure.add_subplot()
        lines: dict[str, Any] = {}
        if (logged := logged_propensities(log, depth)) is not None:
            name = "True" if "model" in log.origin else "Logged"
            [lines[name]] = axes.plot(_ranks(logged), ratio(logged, logged[0]), color=style.BLACK)
        if len(bias) > 1:
            dots: dict[str, Any] = {
                "fmt": "o",
                "ms": 4,
                "color": style.BLUE,
                "elinewidth": 0.8,
                "zorder": 3,
            }
            lines["Estimated"] = axes.errorbar(_ranks(bias), bias, 1.96 * errors, **dots)
        if rates[0]:
            dashed = {"color": style.VERMILLION, "linestyle": "--"}
            [lines["Click rate"]] = axes.plot(_ranks(rates), rates / rates[0], **dashed)  # type: ignore[arg-type]
        _by_rank(axes, "Propensity, relative to rank 1")
        if lines:
            style.add_legend(figure, lines)
    return figure


def plot_click_study(study: "ClickStudy") -> Figure:
    """A panel for each sweep of a `click_study`, with standard errors over the seeds."""
    styles: dict[str, dict[str, Any]] = {
        PRODUCTION: {"color": style.GREY, "linestyle": ":"},
        SKYLINE: {"color": style.BLACK, "linestyle": ":"},
    }
    learners = [system for system in study.systems if naive_name(system) in study.systems]
    for number, learner in enumerate(learners, 1):  # a learner and its naive twin look alike
        styles[learner] = style.line_style(number) | {"linestyle": "-"}
        styles[naive_name(learner)] = style.line_style(number) | {"linestyle": "--"}
    sweeps = study.means().partition_by("sweep", maintain_order=True)
    columns = min(len(sweeps), 2)
    rows = -(-len(sweeps) // columns)
    with style.drawing(styles, width=columns * style.WIDTH, height=rows * style.HEIGHT) as figure:
        for place, sweep in enumerate(sweeps, 1):
            axes, lines = figure.add_subplot(rows, columns, place), {}
            for system, own in styles.items():
                line = sweep.filter(pl.col("system") == system).sort("value").fill_null(0)
                x, y, error = line["value"], line["dcg"], line["error"]
                [lines[system]] = axes.plot(x, y, **own)
                axes.fill_between(x, y - error, y + error, color=own["color"], alpha=0.1, lw=0)
            if (name := sweep[0, "sweep"]) == "clicks":
                style.log_x(axes, x[:: -(-len(x) // 5)])
            axes.set(xlabel=_SWEEPS[name], ylabel="DCG per relevant document")
        style.add_legend(figure, lines)
    return figure


def click_rates(log: ClickLog, depth: int) -> np.ndarray:
    """At each rank, among the pages that reach it."""
    if not log.n_pages or depth < 1:
        raise UserError("there is nothing to plot: give a log with pages, and a depth of 1 or more")
    depth = min(depth, log.depth)
    return np.bincount(log.clicks.values, minlength=depth + 1)[1 : depth + 1] / _reach(log, depth)


def logged_propensities(log: ClickLog, depth: int) -> np.ndarray | None:
    """The mean at each rank, among the pages that reach it."""
    if log.propensities is None:
        return None
    depth, depths = min(depth, log.depth), log.depths
    lists, of_page = log.propensities.lists, log.propensities.of_page
    ranks = range(1, depth + 1)
    return np.array([lists.at(of_page[depths >= rank], np.array(rank)).mean() for rank in ranks])


def estimated_bias(log: ClickLog, method: str, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """As `identified_bias`. Rank 1 alone means that the log identifies nothing."""
    top = log.top(depth)
    if not top.n_clicks or top.depth < 2 or log.has_trust_bias:
        return np.ones(1), np.zeros(1)
    return identified_bias(Cells.of(top), method)


def _reach(log: ClickLog, depth: int) -> np.ndarray:
    return np.bincount(log.depths)[::-1].cumsum()[::-1][1 : depth + 1]


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.arange(1, len(values) + 1)


def _by_rank(axes: Axes, quantity: str) -> None:
    axes.set(xlabel="Rank", ylabel=quantity, ylim=(0, None))
    last = round(max(axes.dataLim.xmax, 1))
    step = 1 if last <= 10 else 5 * -(-last // 30)
    axes.set_xticks(sorted({1, *range(step, last + 1, step)}))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
