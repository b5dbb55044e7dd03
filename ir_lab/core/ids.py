"""The rules for topic and document ids."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from ir_lab.core.errors import UserError

# Our name for a column, then those of PyTerrier, ir_measures and ranx.
_COLUMN_NAMES = {
    "topic_id": ("topic_id", "qid", "query_id", "q_id"),
    "doc_id": ("doc_id", "docno"),
    "score": ("score",),
    "grade": ("grade", "label", "relevance"),
    "text": ("query", "text"),  # beside a `query`, `text` is a document's
}


def as_ids(column: pl.Series, *, kind: str) -> pl.Series:
    """`column` as strings that a TREC file can hold: none is empty or has white space."""
    if column.dtype.is_float() and len(column):
        raise UserError(f"{kind} ids must be strings or whole numbers, not {column.dtype}")
    ids = column.cast(pl.String)
    unfit = ids.filter(ids.str.contains(r"^$|\s").fill_null(True))
    if len(unfit):
        raise UserError(f"{kind} id {unfit[0]!r} is empty or has white space; TREC files forbid it")
    return ids


def listed_ids(ids: Iterable[object]) -> list[str]:
    """Ids to look up. A lone string is one id, not one for each of its characters.

    >>> listed_ids("12"), listed_ids([1, 2])
    (['12'], ['1', '2'])
    """
    return [str(ids)] if isinstance(ids, str) or not isinstance(ids, Iterable) else [*map(str, ids)]


def first_repeat(keys: pl.DataFrame) -> tuple[int, int] | None:
    """The earliest row of `keys` that repeats another, as (first row, repeating row)."""
    hashes = keys.hash_rows().to_numpy(writable=True)
    hashes.sort()
    if (hashes[1:] != hashes[:-1]).all():  # several times quicker than comparing strings
        return None
    repeats = keys.select(~pl.struct(pl.all()).is_first_distinct()).to_series().arg_true()
    if repeats.is_empty():
        return None
    same = pl.all_horizontal(pl.col(name) == keys[repeats[0], name] for name in keys.columns)
    return keys.select(same).to_series().arg_true()[0], repeats[0]


def named_columns(frame: Any, *wanted: str) -> pl.DataFrame:
    """Some columns of any dataframe, under our names. The others may hold anything.

    >>> named_columns({"qid": [7], "docno": ["a"]}, "topic_id").to_dicts()
    [{'topic_id': 7}]
    """
    table: Any = frame if hasattr(frame, "iloc") else pl.DataFrame(frame)  # pandas only in part
    held = list(table.columns)
    found = [next((name for name in _COLUMN_NAMES[own] if name in held), None) for own in wanted]
    if None in found:
        raise UserError(f"the table needs the columns {list(wanted)}, but has {held}")
    columns = []
    for own, name in zip(wanted, found, strict=True):
        try:
            columns.append(pl.DataFrame(table[[name]]).to_series().alias(own))
        except (TypeError, ValueError, OverflowError):
            raise UserError(f"column {name} is repeated, or mixes types; give it one") from None
    return pl.DataFrame(columns)


def pair_frame(frame: Any, value: str) -> pl.DataFrame:
    """Any dataframe's `topic_id`, `doc_id` and `value` columns, checked: one row to a pair."""
    table = named_columns(frame, "topic_id", "doc_id", value)
    pairs = pl.DataFrame(
        [as_ids(table["topic_id"], kind="topic"), as_ids(table["doc_id"], kind="document")]
    )
    if repeat := first_repeat(pairs):
        topic_id, doc_id = pairs.row(repeat[0])
        raise UserError(
            f"topic {topic_id} has document {doc_id} twice, in rows {repeat[0]} and {repeat[1]}; "
            "keep one"
        )
    return pairs.with_columns(table[value])
