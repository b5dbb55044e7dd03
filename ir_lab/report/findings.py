"""What a report says of one collection: its tables, and which plots to draw."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.evaluation.measures import BinaryMeasure, Count, GeometricMeanAP
from ir_lab.evaluation.report import Report
from ir_lab.evaluation.scoring import evaluate
from ir_lab.evaluation.significance import Comparison, differences
from ir_lab.evaluation.spelling import DEFAULT_MEASURES, parse_measures
from ir_lab.experiments.tuning import Tuning
from ir_lab.report import run_plots
from ir_lab.report.origins import Origin
from ir_lab.report.tuning_plots import plot_tuning, varied

if TYPE_CHECKING:
    from ir_lab.clicks.log import ClickLog

EXTREMES = 5  # topics listed at each end of a run's differences
_STEM_BYTES = 200  # a file's name may have 255


class Mover(NamedTuple):
    """A topic on which a run differs much from the baseline."""

    topic_id: str
    text: str
    difference: float


@dataclass(frozen=True, eq=False)
class Panel:
    """A plot, and the words around it. `name` is that of its file."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]
    movers: Sequence[Mover] = ()


class Cell(NamedTuple):
    """A mean, and the interval of its difference from the baseline or, there, of itself.

    `bar` places the interval's ends and middle from 0 to 100, with no difference at 50.
    """

    mean: str
    is_best: bool
    is_significant: bool
    interval: Comparison | None
    bar: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Findings:
    """`report` has the measures that were asked for, and `curves` those for the plots too."""

    report: Report
    curves: Report
    rel: int
    name: str = ""
    remarks: Sequence[str] = ()
    origins: Mapping[str, Origin] = field(default_factory=dict)
    topic_texts: Mapping[str, str] = field(default_factory=dict)
    tuning: Mapping[str, Tuning] = field(default_factory=dict)
    clicks: Mapping[str, "ClickLog"] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        qrels: Qrels,
        runs: Mapping[str, Run],
        measures: str | Iterable[str] = DEFAULT_MEASURES,
        *,
        rel: int = 1,
        baseline: str | None = None,
        **options: Any,
    ) -> "Findings":
        """Reads each run once. The curves take the threshold of the first measure that has one."""
        asked = parse_measures(measures, rel=rel)
        rel = next((m.rel for m in asked.values() if isinstance(m, BinaryMeasure)), rel)
        labels = [*asked, *run_plots.recall_labels(rel), "NumRet"]
        labels += [*run_plots.depth_labels("P", rel), *run_plots.depth_labels("nDCG", rel)]
        baseline = next(iter(runs), None) if baseline is None else baseline
        curves = evaluate(qrels, runs, labels, baseline=baseline, **options)
        values = {run: {m: own[m] for m in asked} for run, own in curves.values.items()}
        return cls(replace(curves, measures=asked, values=values), curves, rel)

    def rows(self) -> dict[str, list[Cell]]:
        columns = [self._column(label) for label in self.report.measures]
        return {run: [column[run] for column in columns] for run in self.report.values}

    def notes(self) -> list[str]:
        measures = self.report.measures.values() if self.report.comparisons else ()
        scales = {
            GeometricMeanAP: "GMAP is compared on the logarithm of AP.",
            Count: "Counts are sums, and their differences are per topic.",
        }
        said = [text for kind, text in scales.items() if any(isinstance(m, kind) for m in measures)]
        return [*self.report.notes(), *self.remarks, *said]

    @cached_property
    def panels(self) -> dict[str, list[Panel]]:
        """Under their headings."""
        found = {
            "Curves": self._curves(),
            "Topics": [self._differences(run) for run in self.report.comparisons],
            "Tuning": [panel for system in self.tuning for panel in self._surfaces(system)],
            "Clicks": self._clicks() if self.clicks else [],
        }
        return {heading: panels for heading, panels in found.items() if panels}

    def _column(self, label: str) -> dict[str, Cell]:
        report, measure = self.report, self.report.measures[label]
        means = {run: own[label] for run, own in report.means.items()}
        compared = {run: own[label] for run, own in report.comparisons.items()}
        reach = max((max(-c.low, c.high) for c in compared.values()), default=0) or 1
        rounded = {run: round(mean, 12) for run, mean in means.items()}
        is_contest = len(set(rounded.values())) > 1 and not isinstance(measure, Count)
        best = max(rounded.values()) if is_contest else None
        cells = {}
        for run, mean in means.items():
            interval, bar = compared.get(run), ()
            differs = interval is not None and interval.p_corrected < report.significance.alpha
            if len(report.topic_ids) < 2:
                interval = None
            elif interval:
                bar = tuple(50 + 50 * end / reach for end in interval[:3])  # type: ignore[assignment]
            elif not isinstance(measure, Count | GeometricMeanAP):  # which are not plain means
                values = report.values[run][label]
                t_test = replace(report.significance, test="t")
                interval = t_test.compare({run: values}, np.zeros(len(values)))[run]
            text = f"{mean:,}" if isinstance(mean, int) else f"{mean:.4f}"
            cells[run] = Cell(text, rounded[run] == best, differs, interval, bar)
        return cells

    def _curves(self) -> list[Panel]:
        relevant = f"Grades from {self.rel} up are relevant."
        recall = partial(
            run_plots.draw_precision_recall, self.curves, run_plots.recall_labels(self.rel)
        )
        precision, ndcg = (
            partial(run_plots.draw_by_depth, self.curves, run_plots.depth_labels(m, self.rel))
            for m in ("P", "nDCG")
        )
        return [
            Panel("precision-recall", "Precision and recall", f"At 11 points. {relevant}", recall),
            Panel("precision-by-depth", "Precision by depth", relevant, precision),
            Panel("ndcg-by-depth", "nDCG by depth", "The gain is the grade.", ndcg),
        ]

    def _differences(self, run: str) -> Panel:
        report, label = self.report, next(iter(self.report.measures))
        assert report.baseline is not None
        gains = differences(report.values[run][label], report.values[report.baseline][label])
        order = np.argsort(-gains, kind="stable")
        ends = [*order[gains[order] > 0][:EXTREMES], *order[gains[order] < 0][-EXTREMES:]]
        topic_ids = [report.topic_ids[topic] for topic in ends]
        movers = [
            Mover(topic_id, self.topic_texts.get(topic_id, ""), gain)
            for topic_id, gain in zip(topic_ids, gains[ends], strict=True)
        ]
        draw = partial(run_plots.plot_topic_differences, report, run)
        return Panel(f"topics-{run}", run, "", draw, movers)

    def _surfaces(self, system: str) -> list[Panel]:
        """Parameters are drawn in pairs, so that each is seen once."""
        tuning, panels = self.tuning[system], []
        names = varied(tuning)
        for start in range(0, len(names), 2):
            pair = names[start : start + 2]
            caption = f"{len(tuning.points):,} points, on the topics tuned on, so the peak is "
            caption += "optimistic." + " Other parameters are at their best." * (pair != names)
            name = "-".join(["tuning", system, *pair])
            panels.append(Panel(name, system, caption, partial(plot_tuning, tuning, pair)))
        return panels

    def _clicks(self) -> list[Panel]:
        from ir_lab.report import click_plots

        rates = partial(click_plots.plot_click_rate, self.clicks)
        caption = "The share of the results at each rank that were clicked."
        panels = [Panel("click-rate", "Click rate by rank", caption, rates)]
        for name, log in self.clicks.items():
            caption = f"{log.summary}. "
            if model := log.origin.get("model"):
                caption += f"The users are simulated, by {model}. "
            if len(click_plots.estimated_bias(log, "harvest", click_plots.DEPTH)[0]) > 1:
                caption += "Estimates assume position-based users, and have 95% intervals."
            elif log.has_trust_bias:
                caption += "Nothing is estimated: trust bias would pass for position bias."
            else:
                caption += "Nothing is estimated: too few clicked documents changed rank."
            draw = partial(click_plots.plot_propensities, log)
            panels.append(Panel(f"propensities-{name}", f"Propensities: {name}", caption, draw))
        return panels


def file_stem(name: str) -> str:
    """
    >>> file_stem("topics-../runs/a b.trec")
    'topics-runs-a-b-trec'
    """
    return re.sub(r"\W+", "-", name).encode()[:_STEM_BYTES].decode(errors="ignore").strip("-")
