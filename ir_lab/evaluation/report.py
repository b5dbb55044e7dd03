"""Report: what an evaluation found, and its tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ir_lab.core.errors import UserError
from ir_lab.core.tables import Cell, Figure, Format, Table, to_json
from ir_lab.evaluation.measures import GeometricMeanAP, Measure
from ir_lab.evaluation.significance import Comparison, Significance
from ir_lab.evaluation.spelling import parse_measures


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """`values[run][measure]` has a value for each of `topic_ids`.

    `missing[run]` names the topics that a run has no results for. They score 0.
    """

    topic_ids: tuple[str, ...]
    measures: Mapping[str, Measure]
    values: Mapping[str, Mapping[str, np.ndarray]]
    missing: Mapping[str, tuple[str, ...]]
    baseline: str | None = None
    significance: Significance = Significance()  # noqa: RUF009 (it is frozen)

    @cached_property
    def means(self) -> dict[str, dict[str, float]]:
        """`means[run][measure]`. Counts are sums."""
        return {
            run: {label: self.measures[label].summary(v) for label, v in values.items()}
            for run, values in self.values.items()
        }

    def mean(self, measure: str, run: str | None = None) -> float:
        """One figure. The measure may be spelled in any way, and an only run needs no name."""
        if run is None and len(self.values) == 1:
            [run] = self.values
        if run is None or run not in self.values:
            raise UserError.unknown("run", run, self.values)
        return self.means[run][self.label(measure)]

    def label(self, measure: str) -> str:
        """This report's spelling of a measure."""
        if measure in self.measures:
            return measure
        wanted = list(parse_measures(measure).values())
        for label, known in self.measures.items():
            if [known] == wanted:
                return label
        raise UserError.unknown("measure", measure, self.measures)

    @cached_property
    def comparisons(self) -> dict[str, dict[str, Comparison]]:
        """`comparisons[run][measure]`, for every run but the baseline."""
        if self.baseline is None:
            return {}
        found: dict[str, dict[str, Comparison]] = {r: {} for r in self.values if r != self.baseline}
        for label, measure in self.measures.items():
            scaled = {run: measure.compared(values[label]) for run, values in self.values.items()}
            baseline = scaled.pop(self.baseline)
            for run, comparison in self.significance.compare(scaled, baseline).items():
                found[run][label] = comparison
        return found

    def to_frame(self) -> pl.DataFrame:
        """The column `run`, then one for each measure."""
        return pl.DataFrame([{"run": run, **means} for run, means in self.means.items()])

    def per_topic(self) -> pl.DataFrame:
        """The columns `run` and `topic_id`, then one for each measure."""
        return pl.concat(
            pl.DataFrame({"run": run, "topic_id": self.topic_ids, **values})
            for run, values in self.values.items()
        )

    def table(self) -> Table:
        """The means, with a star where a run differs significantly from the baseline."""
        rows: list[list[Cell]] = [
            [run, *(self._starred(run, label) for label in self.measures)] for run in self.values
        ]
        notes = self.notes()
        if self.comparisons:
            level = f"p < {self.significance.alpha:g}"
            notes.append(f"* differs from {self.baseline} at {level} ({self.significance}).")
        return Table(["run", *self.measures], rows, notes)

    def comparison_table(self) -> Table:
        confidence = f"{100 * (1 - self.significance.alpha):g}%"
        rows: list[list[Cell]] = [
            [run, label, *map(_signed, found[:3]), *found[3:6], *map(p_figure, found[6:])]
            for run, by_measure in self.comparisons.items()
            for label, found in by_measure.items()
        ]
        notes = [
            f"Mean differences from {self.baseline} over {_topics(len(self.topic_ids))}, "
            f"with {confidence} confidence intervals."
        ]
        if any(isinstance(measure, GeometricMeanAP) for measure in self.measures.values()):
            notes.append("GMAP is compared on the logarithm of AP.")
        header = [name.replace("_", " ") for name in Comparison._fields]
        return Table(["run", "measure", *header], rows, notes)

    def topic_table(self) -> Table:
        frame = self.per_topic()
        return Table(["run", "topic", *self.measures], frame.rows(), self.notes())

    def notes(self) -> list[str]:
        """What every table of these figures must state."""
        n = len(self.topic_ids)
        notes = [f"{_topics(n)}."]
        notes += [
            f"{run} has no results for {len(lacking):,} of {_topics(n)}, scored as 0."
            for run, lacking in self.missing.items()
            if lacking
        ]
        remarks = (measure.remark for measure in self.measures.values())
        return notes + list(dict.fromkeys(filter(None, remarks)))

    def to_dict(self, *, per_topic: bool = False) -> dict[str, object]:
        """What `--format json` prints."""
        found: dict[str, object] = {"runs": self.means, "topics": len(self.topic_ids)}
        found |= {"missing_topics": self.missing, "notes": self.notes()}
        if self.comparisons:
            records = iter(replace(self.comparison_table(), header=_COMPARISON_KEYS).records())
            comparisons: dict[object, dict] = {run: {} for run in self.comparisons}
            for record in records:
                run, label = record.pop("run"), record.pop("measure")
                comparisons[run][label] = record
            found |= {"baseline": self.baseline, "significance": vars(self.significance)}
            found["comparisons"] = comparisons
        if per_topic:
            found["per_topic"] = {
                run: {
                    label: dict(zip(self.topic_ids, values.tolist(), strict=True))
                    for label, values in by_measure.items()
                }
                for run, by_measure in self.values.items()
            }
        return found

    def render(
        self, format: Format = "table", *, per_topic: bool = False, width: int | None = None
    ) -> str:
        if format == "json":
            return to_json(self.to_dict(per_topic=per_topic))
        if format == "csv":
            return (self.topic_table() if per_topic else self._flat_table()).render(format)
        tables = [self.topic_table()] if per_topic else []
        return "\n\n".join(t.render(format, width=width) for t in tables + self._summaries())

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self._summaries())

    def _summaries(self) -> list[Table]:
        return [self.table(), self.comparison_table()] if self.comparisons else [self.table()]

    def _flat_table(self) -> Table:
        """A CSV file is one table with no notes, so the rest goes in further columns."""
        fields = Comparison._fields if self.comparisons else ()
        compared = [(label, field) for label in self.measures for field in fields]
        rows: list[list[Cell]] = []
        for run, means in self.means.items():
            found = self.comparisons.get(run)
            rows.append([run, *means.values(), len(self.topic_ids)])
            rows[-1] += [getattr(found[label], f) if found else None for label, f in compared]
        return Table(["run", *self.measures, "topics", *map(" ".join, compared)], rows)

    def _starred(self, run: str, label: str) -> Cell:
        mean = self.means[run][label]
        if not self.comparisons:
            return mean
        differs = run != self.baseline and (
            self.comparisons[run][label].p_corrected < self.significance.alpha
        )
        text = f"{mean}" if isinstance(mean, int) else f"{mean:.4f}"
        return Figure(mean, text + ("*" if differs else " "))


_COMPARISON_KEYS = ("run", "measure", *Comparison._fields)


def p_figure(p: float) -> Figure:
    return Figure(p, f"{p:.4f}" if p >= 0.0001 else "<0.0001")


def _signed(value: float) -> Figure:
    return Figure(value, f"{value:+.4f}")


def _topics(n: int) -> str:
    return f"{n:,} topic" + "s" * (n != 1)
