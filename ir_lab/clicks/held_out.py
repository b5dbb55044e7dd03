"""How well fitted click models predict pages that they have not seen."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ir_lab.clicks.fitted import FittedClickModel, FittedPBM
from ir_lab.clicks.fitting import DEPTH
from ir_lab.clicks.log import ClickLog
from ir_lab.core.errors import note
from ir_lab.core.ragged import owners, spans


def click_rate_by_rank(log: ClickLog) -> FittedPBM:
    """The baseline that a click model has to beat. It knows ranks, and nothing of documents."""
    shown = np.cumsum(np.bincount(log.depths)[:0:-1])[::-1]
    rates = (np.bincount(log.clicks.values - 1, minlength=len(shown)) + 0.5) / (shown + 1)
    no_pairs = log.pairs.with_columns(attraction=1.0).clear()
    return FittedPBM("click rate by rank", no_pairs, {"attraction": 1.0}, rates.tolist(), [])


def score_click_models(
    models: Sequence[FittedClickModel], log: ClickLog, *, depth: int = DEPTH
) -> pl.DataFrame:
    """Each `model`'s `log-likelihood` and `perplexity` on the first `depth` results of `log`.

    The first is the mean over results of ln P(its click or no click | the clicks above). The
    second is the mean over ranks of exp(-mean ln P(its click or no click)); 1 is perfect, and 2
    is a coin's. A model that calls a click impossible, as a cascade does a second one, has the
    log-likelihood -inf.
    """
    log, places = log.top(depth).distinct_pages()
    rankings = log.rankings.lists
    rows = spans(rankings.offsets[log.rankings.of_page], log.depths)
    shown = rankings.take(log.rankings.of_page)
    pages, ranks, clicked = owners(shown.offsets), shown.ranks, log.clicked
    counts = np.bincount(places)[pages]

    def log_likelihoods(chances: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return counts * np.log(np.where(clicked, chances, 1 - chances))

    scores = []
    for model in models:
        attraction = model.parameter("attraction", log)[shown.values]
        given_clicks, before_clicks = model.examination(log)
        examination = given_clicks.lists.at(given_clicks.of_page[pages], ranks)
        if impossible := counts[clicked & (examination == 0)].sum():
            note(
                f"{model.name} cannot explain {impossible:,} held-out clicks that follow another, "
                "so its log-likelihood is -inf; compare it by perplexity."
            )
        likelihood = log_likelihoods(examination * attraction).sum() / counts.sum()
        by_rank = np.bincount(ranks - 1, log_likelihoods(before_clicks[rows] * attraction))
        perplexity = np.exp(-by_rank / np.bincount(ranks - 1, counts)).mean()
        scores.append((model.name, likelihood, perplexity))
    return pl.DataFrame(scores, ["model", "log-likelihood", "perplexity"], orient="row")
