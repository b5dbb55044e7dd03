"""Simulated users on the pages of logging runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ir_lab.clicks.lists import Lists, SharedLists, distinct
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.randomisation import Randomisation, randomisation
from ir_lab.clicks.users import ClickModel, PositionBased, TopDown, click_model
from ir_lab.core.arguments import require_counts, require_kind
from ir_lab.core.errors import UserError, note
from ir_lab.core.progress import progress
from ir_lab.core.qrels import Qrels
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.run import Run

DEFAULT_CLICKS = 100_000
MAX_PAGES = 50_000_000
MAX_CLICKS = 100_000_000


def simulate_clicks(
    runs: Run | Iterable[Run],
    qrels: Qrels,
    model: str | ClickModel = "pbm",
    *,
    clicks: int | None = None,
    pages: int | None = None,
    cutoff: int | None = None,
    randomise: str | Randomisation | None = None,
    rel: int = 1,
    graded: bool = False,
    seed: int = 0,
) -> ClickLog:
    """Log `pages` pages, or pages until there are `clicks` clicks (100,000 by default).

    Each page draws a judged topic uniformly, then one of the `runs` that rank it. `randomise`
    reorders the ranking, and its first `cutoff` results are shown. Relevance is 1 from grade
    `rel` up and otherwise 0; if `graded`, it is (2^grade - 1) / (2^highest grade - 1).
    """
    runs = list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    for run in runs:
        require_kind(Run, run=run)
    require_kind(Qrels, qrels=qrels)
    require_kind(float, int, np.number, rel=rel)
    require_counts(least=0, seed=seed)
    model = click_model(model)
    policy = None if randomise is None else randomisation(randomise)
    _check_sizes(clicks, pages, cutoff)
    if graded and rel != 1:
        raise UserError("relevance is either graded or cut at the grade rel; give only one")
    qrels = qrels.matched_to(topic_id for run in runs for topic_id in run.topic_ids)
    pairs, rankings, topics = _judged_rankings(runs, qrels)
    relevance = _relevance(pairs, qrels, None if graded else rel)
    depth = cutoff or int(rankings.sizes.max())
    choices = offsets_of(np.bincount(topics))
    rng = np.random.default_rng(seed)

    def draw(n_pages: int) -> ClickLog:
        drawn = rng.integers(len(choices) - 1, size=n_pages)
        ranked = SharedLists(rankings, rng.integers(choices[drawn], choices[drawn + 1]))
        if policy is None:
            shown = replace(ranked, lists=rankings.take(np.arange(len(rankings)), depth=depth))
        else:
            shown = policy.show(ranked, depth, rng)
        return ClickLog(pairs, shown, _draw_clicks(shown, relevance, model, rng))

    log = draw(int(pages)) if pages else _draw_until(int(clicks or DEFAULT_CLICKS), draw)
    origin = {
        "model": repr(model),
        "runs": [run.tag for run in runs],
        "cutoff": cutoff,
        "randomise": policy and repr(policy),
        "relevance": "graded" if graded else f"grade {rel} and up",
        "seed": int(seed),
    }
    propensities = _true_propensities(log, relevance, model)
    return replace(log, propensities=propensities, noise=model.noise, origin=origin)


def _check_sizes(clicks: int | None, pages: int | None, cutoff: int | None) -> None:
    if clicks is not None and pages is not None:
        raise UserError("give a number of clicks or a number of pages, not both")
    for name, size, limit in [("clicks", clicks, MAX_CLICKS), ("pages", pages, MAX_PAGES)]:
        if size is not None and not (
            isinstance(size, int | float | np.number) and 1 <= size <= limit
        ):
            raise UserError(f"{name} must be from 1 to {limit:,}, not {size!r}")
    if cutoff is not None:
        require_counts(cutoff=cutoff)


def _judged_rankings(runs: list[Run], qrels: Qrels) -> tuple[pl.DataFrame, Lists, np.ndarray]:
    """The distinct pairs, every run's ranking of each judged topic, and those topics, sorted."""
    if not sum(map(len, runs)):
        raise UserError("there is nothing to show: give a run that has results")
    ranked = pl.concat(
        replace(run, features=None).to_frame().select("topic_id", "doc_id", "rank") for run in runs
    )
    judged = qrels.frame.filter(pl.col("grade") >= 0)["topic_id"].unique()
    rows = ranked.filter(pl.col("topic_id").is_in(judged.implode()))
    n_ranked, n_judged = ranked["topic_id"].n_unique(), rows["topic_id"].n_unique()
    if not n_judged:
        raise UserError(
            f"none of the run's topics (such as {ranked[0, 'topic_id']}) has a judgment; "
            "check that the run and the qrels belong together"
        )
    if n_judged < n_ranked:
        note(f"Left out {n_ranked - n_judged:,} of {n_ranked:,} topics, which have no judgments.")
    firsts, row_pairs = distinct(rows["topic_id"], rows["doc_id"])
    tops = np.flatnonzero(rows["rank"].to_numpy() == 1)
    _, topics = distinct(rows["topic_id"].gather(tops))
    order = np.argsort(topics, kind="stable")
    rankings = Lists(np.append(tops, rows.height), row_pairs.astype(np.int32))
    return rows[firsts].drop("rank"), rankings.take(order), topics[order]


def _relevance(pairs: pl.DataFrame, qrels: Qrels, rel: int | None) -> np.ndarray:
    joined = pairs.join(qrels.frame, on=pairs.columns, how="left", maintain_order="left")
    grades = joined["grade"].to_numpy().astype(np.float64)  # NaN where there is no judgment
    if np.isnan(grades).all():
        raise UserError(
            f"no ranked document has a judgment, so every click would be noise: the run's ids look "
            f"like {pairs[0, 'doc_id']!r}, and the qrels' like {qrels.frame[0, 'doc_id']!r}; "
            "check that they belong together"
        )
    if rel is None:
        highest = max(1, qrels.frame["grade"].to_numpy().max())
        relevance = (2 ** np.fmax(grades, 0) - 1) / (2.0**highest - 1)
    else:
        relevance = (grades >= rel).astype(np.float64)
    if not relevance.any():
        note("No ranked document is relevant, so any click is noise; check the qrels and --rel.")
    return relevance


def _draw_until(clicks: int, draw: Callable[[int], ClickLog]) -> ClickLog:
    """Pages up to the one that brings the clicks to `clicks`. Short tries size the real one."""
    n_pages = 1000
    while (log := draw(n_pages)).n_clicks < clicks:
        needed = n_pages * clicks / max(log.n_clicks, 1)
        if n_pages == MAX_PAGES or (needed > 2 * MAX_PAGES and n_pages >= 100_000):
            raise UserError(
                f"{n_pages:,} pages drew {log.n_clicks:,} clicks, so {clicks:,} would take over "
                f"{MAX_PAGES:,} pages; ask for fewer, or for a number of pages"
            )
        n_pages = min(int(1.05 * needed) + 100, 100 * n_pages, MAX_PAGES)
    return log.take(np.arange(np.searchsorted(log.clicks.offsets, clicks)))


def _draw_clicks(
    shown: SharedLists, relevance: np.ndarray, model: ClickModel, rng: np.random.Generator
) -> Lists:
    """Each page's clicked ranks, drawn for as many rankings at a time as the cache holds."""
    order = np.argsort(shown.of_page, kind="stable")
    first_pages = offsets_of(np.bincount(shown.of_page, minlength=len(shown.lists)))
    rounds, counts, n_clicks = [], np.zeros(len(order), np.int64), 0
    with progress("Simulating clicks", len(order)) as advance:
        for piece in pieces(shown.lists.offsets, 50_000):
            pages = order[first_pages[piece.start] : first_pages[piece.stop]]
            rankings = shown.lists.take(np.arange(piece.start, piece.stop))
            part = SharedLists(rankings, shown.of_page[pages] - piece.start)
            for number, (clicking, ranks) in enumerate(_click_rounds(part, relevance, model, rng)):
                rounds.append((pages[clicking], number, ranks))
                counts[pages[clicking]] += 1
                if (n_clicks := n_clicks + len(ranks)) > 2 * MAX_CLICKS:
                    raise UserError(f"these pages draw over {2 * MAX_CLICKS:,} clicks; log fewer")
            advance(len(pages))
    clicks = Lists(offsets_of(counts), np.empty(counts.sum(), np.int32))
    for pages, number, ranks in rounds:
        clicks.values[clicks.offsets[pages] + number] = ranks
    return clicks


def _click_rounds(
    shown: SharedLists, relevance: np.ndarray, model: ClickModel, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The pages that have a first click and its rank, then those that have a second, and so on.

    Independent clicks are the first arrivals of a Poisson process in which a result lasts
    -log(1 - chance). One search of the running total therefore finds a page's next click, and
    the work follows the clicks instead of the results.
    """
    rankings = shown.lists
    ranks, relevance = rankings.ranks, relevance[rankings.values]
    chances = model.noise.attraction(relevance, ranks)
    if isinstance(model, PositionBased):
        chances *= model.examination(np.arange(1, ranks.max() + 1))[ranks - 1]
    elapsed = np.append(0, np.cumsum(-np.log1p(-np.minimum(chances, 1 - 2**-53))))

    pages = np.arange(len(shown.of_page))
    rows, ends = rankings.offsets[shown.of_page], rankings.offsets[shown.of_page + 1]
    if isinstance(model, TopDown) and model.gamma < 1:
        ends = np.minimum(ends, rows + rng.geometric(1 - model.gamma, len(pages)))
    while len(pages):
        arrivals = elapsed[rows] + rng.standard_exponential(len(pages))
        clicked = np.flatnonzero(arrivals < elapsed[ends])
        pages, ends = pages[clicked], ends[clicked]
        rows = np.searchsorted(elapsed, arrivals[clicked], side="right")  # just past the click
        yield pages, ranks[rows - 1]
        if isinstance(model, TopDown):
            goes_on = rng.random(len(pages)) >= model.satisfied(relevance[rows - 1])
            pages, rows, ends = pages[goes_on], rows[goes_on], ends[goes_on]


def _true_propensities(log: ClickLog, relevance: np.ndarray, model: ClickModel) -> SharedLists:
    if isinstance(model, PositionBased):
        return log.by_rank(model.examination)
    assert isinstance(model, TopDown)
    attraction = model.noise.attraction(relevance, np.array(1))
    return log.top_down(attraction, model.satisfied(relevance), model.gamma)
