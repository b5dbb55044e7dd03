"""The first page: topics, by where one system loses to another."""

from typing import Any, NamedTuple

import numpy as np

from ir_lab.evaluation.significance import differences, outcomes
from ir_lab.report.explorer.view import View

TOPICS_ON_A_PAGE = 50
_BARS = 200


class Row(NamedTuple):
    topic_id: str
    text: str
    value: float
    other: float
    difference: float


def _compared(view: View) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each topic's value under the two systems, and the difference."""
    values = view.collection.values
    own, other = values[view.system][view.measure], values[view.against][view.measure]
    return own, other, differences(own, other)


def topic_order(view: View) -> list[int]:
    """Places among the collection's topics: those that pass the filter, sorted."""
    collection, (own, _, gains) = view.collection, _compared(view)
    keys = {"losses": (own, gains), "wins": (-own, -gains), "lowest": (gains, own)}
    order = np.lexsort(keys[view.sort]).tolist() if view.sort in keys else range(len(own))
    if not (words := view.filter.casefold().split()):
        return list(order)
    return [
        place
        for place in order
        if view.filter == collection.topic_ids[place]
        or all(map(collection.texts[place].casefold().__contains__, words))
    ]


def topics_page(view: View) -> dict[str, Any]:
    collection, (own, other, gains), order = view.collection, _compared(view), topic_order(view)
    wins, ties, losses = outcomes(gains)
    pages = view.pages(len(order), TOPICS_ON_A_PAGE)
    columns: tuple[Any, ...] = (collection.topic_ids, collection.texts, own, other, gains)
    quantiles = np.linspace(0, len(gains) - 1, min(len(gains), _BARS)).round().astype(int)
    return {
        "rows": [Row(*(column[place] for column in columns)) for place in order[pages.rows]],
        "pages": pages,
        "losses": losses,
        "ties": ties,
        "wins": wins,
        "profile": np.sort(gains)[quantiles].tolist(),
        "scale": float(np.abs(gains).max()) or 1.0,
    }
