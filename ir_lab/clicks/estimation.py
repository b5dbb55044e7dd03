"""A new run's quality, estimated from a log alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtrit

from ir_lab.clicks.exposure import Exposure
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.placement import Placement
from ir_lab.clicks.propensities import Propensity, chosen_propensities
from ir_lab.clicks.rank_weights import AverageRank, RankWeight, rank_weight
from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError
from ir_lab.core.run import Run
from ir_lab.core.tables import Figure, Format, Table

MEASURES = ("DCG@10", "P@10", "RBP")
UNITS = ("page", "relevant-doc")
_TEXT = ("run", "measure", "estimator", "per", "basis")
_NUMBERS = ("estimate", "low", "high", "ess", "unseen")


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """`frame` has rows for each `run` and `measure`, with these columns.

    estimator: "ips"; or "snips", which scales it so that the importance weights add up to the
        run's rank weight, and so makes up for clipped and unseen documents; or "naive".
    per: "page", or "relevant-doc" for the SNIPS that divides by the estimated number of
        relevant documents on a page.
    basis: "relevance" if click noise is known and taken out (the affine correction); otherwise
        "clicks", and a document counts by its chance of a click once examined.
    estimate, low, high: with an interval in which pages are the sampling unit.
    ess: the effective number of clicks behind the estimate, (sum w)^2 / sum w^2.
    unseen: the share of the run's rank weight on documents that no user could have seen.
    """

    frame: pl.DataFrame
    notes: list[str]

    def render(self, format: Format = "table", *, width: int | None = None) -> str:
        return self._table().render(format, width=width)

    def _table(self) -> Table:
        rows = [
            [*row, Figure(ess, f"{ess:,.0f}"), Figure(unseen, f"{unseen:.1%}")]
            for *row, ess, unseen in self.frame.iter_rows()
        ]
        return Table(self.frame.columns, rows, self.notes)

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def __repr__(self) -> str:
        return self.render()


def estimate_from_clicks(
    log: ClickLog,
    runs: Run | Mapping[str, Run],
    measures: str | RankWeight | Sequence[str | RankWeight] = MEASURES,
    *,
    propensity: Propensity = "logged",
    clip: float = 0.0,
    alpha: float = 0.05,
    per: str = "page",
) -> Estimates:
    """Estimate each run's measures by IPS. `propensity` and `clip` are as for `click_weights`."""
    require_kind(ClickLog, log=log)
    require_kind(Run, Mapping, runs=runs)
    require_kind(float, int, np.number, alpha=alpha)
    if not 0 < alpha < 1:
        raise UserError(f"alpha must be between 0 and 1, such as 0.05, not {alpha}")
    if per not in UNITS:
        raise UserError.unknown("unit", per, UNITS)
    if not log.n_pages:
        raise UserError("the log has no pages for these topics")
    listed = [measures] if isinstance(measures, str | RankWeight) else measures
    weights = list(map(rank_weight, listed))
    propensities, noise = chosen_propensities(log, propensity)
    seen = Exposure(log, propensities, noise, clip=clip)
    basis = "relevance" if noise else "clicks"
    rows = []
    for name, run in ({runs.tag: runs} if isinstance(runs, Run) else runs).items():
        require_kind(Run, run=run)
        placed = Placement(run, name, seen)
        gains = np.array([*map(placed.gains, weights), np.ones(log.pairs.height)])
        *values, relevant = seen.page_values(gains)
        for weight, gain, ips in zip(weights, gains, values, strict=False):
            if per == "page":
                terms = {"ips": ips, "snips": _scaled(ips, *placed.coverage(weight, gain))}
            else:
                terms = {"snips": _scaled(ips, relevant, np.ones(log.n_pages))}
            if not propensities:
                terms = {"naive": next(iter(terms.values()))}
            _, low, high = _interval(ips, alpha)
            support = (_effective_clicks(seen, gain), placed.check_support(weight, high - low))
            rows += [
                (name, weight.label, estimator, per, basis, *_interval(pages, alpha), *support)
                for estimator, pages in terms.items()
            ]
        placed.tell_support()
    schema = dict.fromkeys(_TEXT, pl.String) | dict.fromkeys(_NUMBERS, pl.Float64)
    notes = [
        f"{log.n_pages:,} pages, {log.n_clicks:,} clicks, {len(log.topic_ids):,} topics; "
        f"{100 * (1 - alpha):g}% intervals over pages.",
        "Click noise is taken out by the affine correction."
        if noise
        else "Click-based: noise is not taken out, so clicks on irrelevant documents count too.",
    ]
    if per == "page" and AverageRank() in weights:
        notes.append("average-rank sums over a page's relevant documents; see --per relevant-doc.")
    if clip:
        notes.append(f"Propensities below {clip:g} are raised to it, which biases the estimates.")
    return Estimates(pl.DataFrame(rows, schema, orient="row").fill_nan(None), notes)


def _scaled(values: np.ndarray, have: np.ndarray, want: np.ndarray) -> np.ndarray:
    """Terms whose mean is mean(values) * mean(want) / mean(have), with its delta-method spread."""
    if have.mean() <= 0:
        return np.full(len(values), np.nan)
    rate = values.mean() / have.mean()
    return rate * want + (values - rate * have) * want.mean() / have.mean()


def _interval(terms: np.ndarray, alpha: float) -> tuple[float, float, float]:
    """The mean and Student's interval. One page gives no interval, so its ends are NaN."""
    quantile = stdtrit(len(terms) - 1, 1 - alpha / 2)
    margin = quantile * terms.std() / np.sqrt(max(len(terms) - 1, 1))
    return terms.mean(), terms.mean() - margin, terms.mean() + margin


def _effective_clicks(seen: Exposure, gains: np.ndarray) -> float:
    worth = gains * seen.click_worth
    squares = seen.clicks @ worth**2
    return float((seen.clicks @ worth) ** 2 / squares) if squares else 0.0
