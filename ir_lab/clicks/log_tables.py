"""Tables to click logs, checked: a row for each result, or a row for each page."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ir_lab.clicks.column import Column
from ir_lab.clicks.lists import Lists, SharedLists, distinct
from ir_lab.clicks.log import ClickLog
from ir_lab.core.errors import UserError
from ir_lab.core.ids import first_repeat
from ir_lab.core.ragged import offsets_of, owners, pieces
from ir_lab.formats.pairs import DOC, TOPIC
from ir_lab.formats.rows import listed, plain

RESULT_COLUMNS = ("page_id", "topic_id", "rank", "doc_id", "click")
PAGE_COLUMNS = ("topic_id", "doc_ids", "clicked_ranks")
# What each column may be called, as `plain` spells it, the likeliest first.
NAMES = {
    "page_id": ("pageid", "impressionid", "serpid", "page", "sessionid", "session"),
    "topic_id": TOPIC,
    "rank": ("rank", "position"),
    "doc_id": DOC,
    "click": ("click", "clicked", "clicks"),
    "propensity": ("propensity",),
    "doc_ids": ("docids",),
    "clicked_ranks": ("clickedranks",),
    "propensities": ("propensities",),
}
KNOWN_NAMES = {name for names in NAMES.values() for name in names}
PIECE = 2_000_000  # bytes of ids


def log_from_table(
    table: pl.DataFrame,
    source: str = "the table",
    *,
    lines: np.ndarray | None = None,
    codes: Mapping[str, np.ndarray] | None = None,
) -> ClickLog:
    """`lines` gives each row's line in the file `source`, for messages.

    `codes` may number some columns' distinct values, which saves comparing long strings.
    """

    def where(row: int) -> str:
        return f"{source}, row {row + 1}" if lines is None else f"{source}, line {lines[row]}"

    rows = np.arange(table.height, dtype=np.uint32)
    headers = {plain(header): header for header in table.columns}
    categories = (c for c in table if c.dtype == pl.Categorical and not c.has_nulls())
    known = {c.name: c.to_physical().to_numpy() for c in categories} | dict(codes or {})
    cells = {
        column: Column(table[found[0]], rows, where, known.get(found[0]))
        for column, names in NAMES.items()
        if (found := [headers[name] for name in names if name in headers])
    }
    wanted = PAGE_COLUMNS if "doc_ids" in cells else RESULT_COLUMNS
    if missing := [name for name in wanted if name not in cells]:
        raise UserError(
            f"{source} has no column {missing[0]}: it has {listed(table.columns)}. "
            f"A click log has the columns {', '.join(wanted)}; see docs/clicks.md"
        )
    if table.is_empty():
        raise UserError(f"{source} has no pages")
    return _from_pages(cells) if "doc_ids" in cells else _from_results(cells)


def _from_results(cells: dict[str, Column]) -> ClickLog:
    """Text is read only for what is distinct: pages' ids, rankings, and each column's values."""
    topic_ids, doc_ids = cells["topic_id"], cells["doc_id"]
    ranks = cells["rank"].counts("a rank is a whole number")
    clicks = cells["click"].counts("a click is 1 or 0")
    results = _rows_by_page(cells["page_id"], topic_ids, ranks)
    order, true_ranks = results.values, results.ranks.astype(np.int32)
    if len(wrong := np.flatnonzero(ranks[order] != true_ranks - (ranks.min() == 0))):
        cells["rank"].take(order[wrong[:1]]).require(
            np.array([False]),
            "a page's ranks must run 1, 2, 3... with no gap or repeat. List every result that was "
            "shown, clicked or not, and give each page its own page_id",
        )

    docs = distinct(doc_ids.keys)[1] if doc_ids.codes is None else doc_ids.codes
    page_topics = topic_ids.take(order[results.offsets[:-1]])
    firsts, of_page = distinct(page_topics.keys, Lists(results.offsets, docs[order]).to_series())
    rankings = results.take(firsts)
    topic_ids, doc_ids = topic_ids.take(rankings.values), doc_ids.take(rankings.values)
    firsts, pairs = distinct(topic_ids.keys, doc_ids.keys)
    ids = {"topic_id": topic_ids.take(firsts).ids(), "doc_id": doc_ids.take(firsts).ids()}
    shown = Lists(rankings.offsets, pairs.astype(np.int32))
    _refuse_repeats(shown, doc_ids)

    clicked = np.flatnonzero(clicks[order])
    propensities = None
    if "propensity" in cells and cells["propensity"].filled.any():
        column = cells["propensity"]
        keys = column.chances() if column.codes is None else column.codes
        firsts, list_of = distinct(Lists(results.offsets, keys[order]).to_series())
        lists = results.take(firsts)
        propensities = SharedLists(
            Lists(lists.offsets, column.take(lists.values).chances()), list_of
        )
    return ClickLog(
        pl.DataFrame(ids),
        SharedLists(shown, of_page),
        Lists(np.searchsorted(clicked, results.offsets), true_ranks[clicked]),
        propensities,
    )


def _rows_by_page(page_ids: Column, topic_ids: Column, ranks: np.ndarray) -> Lists:
    """Each page's rows, by rank. They are mostly adjacent, so only a stretch's first is hashed."""
    starts = np.flatnonzero(page_ids.changes | topic_ids.changes)
    heads = page_ids.take(starts)
    heads.require(heads.filled, "each page needs an id")
    _, pages = distinct(heads.keys, topic_ids.take(starts).keys)
    sizes = np.diff(starts, append=len(ranks))
    keys = np.repeat(pages << 32, sizes)
    keys |= ranks
    order = np.argsort(keys, kind="stable").astype(np.uint32)
    return Lists(offsets_of(np.bincount(pages, sizes).astype(np.int64)), order)


def _from_pages(cells: dict[str, Column]) -> ClickLog:
    firsts, of_page = distinct(cells["topic_id"].keys, cells["doc_ids"].keys)
    pairs, shown = _rankings(cells["topic_id"].take(firsts).ids(), cells["doc_ids"].take(firsts))

    patterns, pattern_of = distinct(of_page, cells["clicked_ranks"].keys)
    offsets, clicked = cells["clicked_ranks"].take(patterns).split()
    ranks = clicked.counts("a rank is a whole number")
    on_page = (ranks >= 1) & (ranks <= shown.sizes[of_page[clicked.rows]])
    clicked.require(on_page, "a clicked rank is from 1 to the page's number of results")
    # Clicks may come in the order they happened, and may repeat.
    keys = np.sort(owners(offsets) << 32 | ranks)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    sizes = np.bincount(keys >> 32, minlength=len(patterns))
    clicks = Lists(offsets_of(sizes), (keys & 0xFFFFFFFF).astype(np.int32)).take(pattern_of)

    propensities = None
    if "propensities" in cells:
        lists, list_of = distinct(cells["propensities"].keys)
        offsets, chances = cells["propensities"].take(lists).split()
        propensities = SharedLists(Lists(offsets, chances.chances()), list_of)
    return ClickLog(pairs, SharedLists(shown, of_page), clicks, propensities)


def _rankings(topic_ids: pl.Series, cells: Column) -> tuple[pl.DataFrame, Lists]:
    """The distinct pairs, and each cell's documents as rows of them.

    Ids take many times the room of numbers, so only a piece of the cells is split at a time.
    Going through them by topic keeps down the pairs that come up in more than one piece.
    """
    _, topics = distinct(topic_ids)
    order = np.argsort(topics, kind="stable")
    tables, numbered, sizes, n_pairs = [], [], [], 0
    for piece in pieces(offsets_of(cells.lengths[order]), PIECE):
        part = cells.take(order[piece])
        offsets, docs = part.split()
        part.require(np.diff(offsets) > 0, "a page has at least one result")
        rankings = order[piece][owners(offsets)]
        firsts, pairs = distinct(topics[rankings], docs.values)
        _refuse_repeats(Lists(offsets, pairs), docs)
        ids = {"topic_id": topic_ids.gather(rankings[firsts]), "doc_id": docs.take(firsts).ids()}
        tables.append(pl.DataFrame(ids))
        numbered.append((pairs + n_pairs).astype(np.int32))
        sizes.append(np.diff(offsets))
        n_pairs += len(firsts)
    table = pl.concat(tables)
    firsts, pairs = distinct(*table)
    by_topic = Lists(
        offsets_of(np.concatenate(sizes)), pairs.astype(np.int32)[np.concatenate(numbered)]
    )
    return table[firsts], by_topic.take(np.argsort(order))


def _refuse_repeats(shown: Lists, docs: Column) -> None:
    if repeat := first_repeat(pl.DataFrame({"page": owners(shown.offsets), "pair": shown.values})):
        docs.require(np.arange(len(shown.values)) != repeat[1], "its page shows that already")
