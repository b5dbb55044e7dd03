"""A log reduced to one weight for each topic and document: all that a learner needs of it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ir_lab.clicks.exposure import Exposure
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.propensities import Propensity, chosen_propensities


@dataclass(frozen=True, eq=False)
class ClickWeights:
    """
    pairs: a row for each `topic_id` and `doc_id` that was shown, with
        `clicks`;
        `propensity`, before clipping;
        `weight`, the sum of 1 / propensity over its clicks. It is never negative, so it suits
            the hinge bound. Under trust bias that sum would favour the logged order, so there
            it is `affine` raised to 0;
        `affine`, the sum with the recorded click noise taken out. It estimates the topic's
            pages times the document's relevance, and may be negative.
    topics: a row for each `topic_id`, with its `pages` and `clicks`.
    """

    pairs: pl.DataFrame
    topics: pl.DataFrame


def click_weights(
    log: ClickLog, propensity: Propensity = "logged", *, clip: float = 0.0
) -> ClickWeights:
    """Sum the clicks' inverse propensities. `clip` is the least propensity to divide by.

    `propensity` is "logged", "none" (each click weighs 1), a position-based model or its spec,
    or a fitted model or its file.
    """
    seen = Exposure(log, *chosen_propensities(log, propensity), clip=clip)
    affine = seen.affine_weights
    trusting = seen.noise.depends_on_rank
    pairs = log.pairs.with_columns(
        clicks=seen.clicks,
        propensity=seen.propensity,
        weight=np.maximum(affine, 0) if trusting else seen.clicks * seen.inverse_propensity,
        affine=affine,
    )
    shown, page_topics = log.shown, log.page_topics
    topics = log.pairs.select("topic_id").with_columns(
        pages=np.bincount(page_topics, minlength=pairs.height),
        clicks=np.bincount(page_topics[log.click_pages], minlength=pairs.height),
    )
    return ClickWeights(pairs.filter(shown), topics.filter(pl.col("pages") > 0))
