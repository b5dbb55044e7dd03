"""What `ir-lab clicks fit` does: fit, score on held-out pages, and lay out the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ir_lab.clicks.fitted import FittedClickModel, FittedDBN, FittedPBM
from ir_lab.clicks.fitting import DEPTH, fit_clicks
from ir_lab.clicks.held_out import click_rate_by_rank, score_click_models
from ir_lab.clicks.log import ClickLog
from ir_lab.core.errors import UserError, note
from ir_lab.core.tables import Format, Table, to_json

MIN_HELD_OUT_CLICKS = 10


@dataclass(frozen=True, eq=False, repr=False)
class FitReport:
    """`models` are fitted to the whole log. `scores` are those of `score_click_models`."""

    models: list[FittedClickModel]
    scores: pl.DataFrame | None
    held_out_pages: int

    def render(self, format: Format = "table", *, width: int | None = None) -> str:
        tables: dict[str, Table] = {}
        parameters: dict[str, float] = {}
        for model in self.models:
            if isinstance(model, FittedPBM) and model.identified:
                bias, parameters["eta"] = model.position_bias, model.eta
                told = f"Relative to rank 1. The closest power law is pbm(eta={model.eta:.2f})."
                tables["position_bias"] = Table(bias.columns, bias.rows(), [told])
        if top_down := [model for model in self.models if isinstance(model, FittedDBN)]:
            rows = [[m.name, m.pairs.height, *m.priors.values(), m.gamma] for m in top_down]
            header = ["model", "documents", "attraction", "satisfaction", "gamma"]
            told = "Attraction and satisfaction are the rates over all documents."
            tables["top_down"] = Table(header, rows, [told])  # type: ignore[arg-type]
        if self.scores is not None:
            notes = [f"On {self.held_out_pages:,} held-out pages."]
            tables["held_out"] = Table(self.scores.columns, self.scores.rows(), notes)
        if format == "json":
            return to_json({name: table.records() for name, table in tables.items()} | parameters)
        return "\n\n".join(table.render(format, width=width) for table in tables.values())

    def __repr__(self) -> str:
        return self.render()


def fit_report(
    log: ClickLog,
    models: Sequence[str] = ("pbm",),
    held_out: ClickLog | float = 0.2,
    *,
    method: str = "harvest",
    depth: int = DEPTH,
    seed: int = 0,
) -> FitReport:
    """Fit `models`, and score them on another log or, after a second fit, on a share of this one.

    A log that cannot identify position bias is refused, unless models are being compared.
    """

    def fit_all(pages: ClickLog) -> list[FittedClickModel]:
        return [fit_clicks(pages, model, method=method, depth=depth) for model in models]

    fitted = fit_all(log)
    for model in fitted:
        if isinstance(model, FittedPBM):
            _tell_limits(model, log, depth, alone=len(fitted) == 1)
    if isinstance(held_out, ClickLog):
        train, test, scored = log, held_out, fitted
    elif held_out * log.n_clicks < MIN_HELD_OUT_CLICKS:
        if held_out:
            note("The log has too few clicks to hold some out, so the fit is not scored.")
        return FitReport(fitted, None, 0)
    else:
        test, train = log.split(held_out, seed=seed)
        scored = fit_all(train)
    scores = score_click_models([*scored, click_rate_by_rank(train)], test, depth=depth)
    return FitReport(fitted, scores, test.n_pages)


def _tell_limits(model: FittedPBM, log: ClickLog, depth: int, *, alone: bool) -> None:
    known = len(model.errors)
    if not model.identified:
        if alone:
            raise UserError(model.why_unidentified)
        note(f"pbm can predict clicks here, but {model.why_unidentified}.")
    elif known < min(depth, log.depth):
        note(
            f"Position bias is identified down to rank {known} only: too few clicked documents "
            f"were shown both at rank {known + 1} and above it."
        )
