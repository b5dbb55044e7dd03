"""Fit click models to a log."""

import numpy as np

from ir_lab.clicks.em import converge, smoothed
from ir_lab.clicks.fitted import ConfoundedPBM, FittedClickModel, FittedDBN, FittedPBM
from ir_lab.clicks.lists import distinct
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.position_bias import METHODS, Cells, identified_bias, predictive_fit
from ir_lab.core.arguments import require_counts, require_kind
from ir_lab.core.errors import UserError

MODELS = ("pbm", "cascade", "dbn")
DEPTH = 20
MAX_DEPTH = 200


def fit_clicks(
    log: ClickLog, model: str = "pbm", *, method: str = "harvest", depth: int = DEPTH
) -> FittedClickModel:
    """Fit "pbm", "cascade" or "dbn" to the first `depth` results of each page.

    `method` is how pbm finds position bias: "harvest", "swap" or "em".
    """
    require_kind(ClickLog, log=log)
    require_kind(str, model=model, method=method)
    require_counts(depth=depth)
    model, method = model.lower(), method.lower()
    if model not in MODELS:
        raise UserError.unknown("model to fit", model, MODELS)
    if method not in METHODS:
        raise UserError.unknown("method", method, METHODS)
    if not 2 <= depth <= MAX_DEPTH:
        raise UserError(f"depth must be from 2 to {MAX_DEPTH}, not {depth}")
    log = log.top(depth)
    if not log.n_clicks:
        raise UserError(f"the log has no click in the top {depth}, so there is nothing to fit")
    if model == "pbm":
        return _fit_pbm(log, method)
    return _fit_cascade(log) if model == "cascade" else _fit_dbn(log)


def _fit_pbm(log: ClickLog, method: str) -> FittedPBM:
    cells = Cells.of(log)
    bias, errors = identified_bias(cells, method)
    theta, attraction, prior = predictive_fit(cells, bias)
    pairs = log.pairs.with_columns(attraction=attraction).filter(log.shown)
    if log.has_trust_bias:
        return ConfoundedPBM("pbm", pairs, {"attraction": prior}, theta.tolist(), [])
    return FittedPBM("pbm", pairs, {"attraction": prior}, theta.tolist(), errors.tolist())


def _fit_cascade(log: ClickLog) -> FittedDBN:
    """Everything down to a page's first click was examined, so counting is enough."""
    n_pairs, clicked = log.pairs.height, log.clicks.sizes > 0
    firsts = log.clicks.offsets[:-1][clicked]
    depths = log.depths
    depths[clicked] = log.clicks.values[firsts]
    pages, places = distinct(log.rankings.of_page, depths)
    read = log.rankings.lists.take(log.rankings.of_page[pages], depth=depths[pages])
    examinations = np.bincount(read.values, np.repeat(np.bincount(places), read.sizes), n_pairs)
    attraction = smoothed(np.bincount(log.click_pairs[firsts], minlength=n_pairs), examinations)
    return _top_down("cascade", log, attraction, np.ones(n_pairs + 1), 1.0)


def _fit_dbn(log: ClickLog) -> FittedDBN:
    """EM. Everything above the last click was examined, so only that click tells pages apart."""
    from ir_lab.clicks.kernels import dbn_expectations

    n_pairs, rankings = log.pairs.height, log.rankings
    last_clicks = np.where(log.clicks.sizes > 0, log.clicks.values[log.clicks.offsets[1:] - 1], 0)
    firsts, places = distinct(rankings.of_page, last_clicks)
    results = (rankings.lists.offsets, rankings.lists.values)
    pages = (rankings.of_page[firsts], last_clicks[firsts], np.bincount(places))
    clicks = np.bincount(log.click_pairs, minlength=n_pairs)

    def step(parameters: np.ndarray) -> np.ndarray:
        attraction, satisfaction = parameters[:-1].reshape(2, -1)
        examined, satisfying, went_on, could_go_on = dbn_expectations(
            *results, *pages, attraction[:-1], satisfaction[:-1], parameters[-1]
        )
        gamma = (went_on + 1) / (could_go_on + 2)
        return np.concatenate([smoothed(clicks, examined), smoothed(satisfying, clicks), [gamma]])

    fitted = converge(step, np.full(2 * n_pairs + 3, 0.5), tolerance=1e-4)
    attraction, satisfaction = fitted[:-1].reshape(2, -1)
    return _top_down("dbn", log, attraction, satisfaction, float(fitted[-1]))


def _top_down(
    name: str, log: ClickLog, attraction: np.ndarray, satisfaction: np.ndarray, gamma: float
) -> FittedDBN:
    """Each array has a value for each pair, and then its prior."""
    pairs = log.pairs.with_columns(attraction=attraction[:-1], satisfaction=satisfaction[:-1])
    priors = {"attraction": float(attraction[-1]), "satisfaction": float(satisfaction[-1])}
    return FittedDBN(name, pairs.filter(log.shown), priors, gamma)
