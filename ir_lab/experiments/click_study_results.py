"""A click study's results. `plot_click_study` draws them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ir_lab.core.atomic import atomic_file
from ir_lab.core.errors import StrPath
from ir_lab.core.tables import Cell, Figure, Table

PRODUCTION, SKYLINE = "production", "skyline"


def naive_name(learner: str) -> str:
    return f"naive {learner}"


@dataclass(frozen=True, eq=False, repr=False)
class ClickStudy:
    """`frame` has the `dcg` on the test topics for each `sweep`, `value`, `seed` and `system`."""

    frame: pl.DataFrame
    n_test_topics: int
    defaults: str

    def means(self) -> pl.DataFrame:
        """`dcg` and its standard `error` over seeds, for each `sweep`, `value` and `system`."""
        dcg = pl.col("dcg")
        groups = self.frame.group_by("sweep", "value", "system", maintain_order=True)
        return groups.agg(dcg.mean(), error=dcg.std() / dcg.len().sqrt())

    def table(self) -> Table:
        rows: list[list[Cell]] = []
        for (sweep, value), point in self.means().group_by("sweep", "value", maintain_order=True):
            shown = f"{value:,.0f}" if sweep == "clicks" else f"{value:g}"
            cells = [
                Figure(mean, f"{mean:.4f}" if error is None else f"{mean:.4f} ± {error:.4f}")
                for mean, error in point.select("dcg", "error").iter_rows()
            ]
            rows.append([f"{sweep} {shown}", *cells])
        notes = [
            f"Average DCG per relevant document on {self.n_test_topics:,} test topics: "
            f"mean ± standard error over seeds ({self.frame['seed'].n_unique()}).",
            f"Unless varied: {self.defaults}.",
        ]
        return Table(["setting", *self.systems], rows, notes)

    def write(self, folder: StrPath) -> None:
        """Write `study.csv`, with every seed's result."""
        with atomic_file(Path(folder) / "study.csv") as path:
            rows = Table(self.frame.columns, self.frame.rows())
            path.write_text(rows.render("csv") + "\n", encoding="utf-8")

    @property
    def systems(self) -> list[str]:
        return self.frame["system"].unique(maintain_order=True).to_list()

    def __repr__(self) -> str:
        return repr(self.table())
