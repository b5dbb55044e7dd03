"""Pairing a run's ids with the qrels', so that a mismatch never passes for a poor run."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import polars as pl

from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.qrels import Qrels, repadded
from ir_lab.core.run import Run

IdRule = Literal["checked", "exact", "loose", "position"]

# `check` and experiments show these too, and have no --ids of their own.
_LOOSELY = "evaluate --ids loose (ids='loose') ignores letter case, zero-padding and prefixes"
_AS_THEY_ARE = "evaluate --ids exact (ids='exact') scores the run as it is"
_SAMPLED_TOPICS = 300  # plenty for a check to see a pattern

_FOLDED = pl.element().str.to_lowercase().str.replace_all(r"(^|\D)0+(\d)", "${1}${2}")
_BARE = _FOLDED.str.replace_all(r"^.*[:/]|\.(?:html?|txt|xml|pdf)$", "")
# Ever looser keys under which two spellings of an id may be the same.
_KEYS = (_FOLDED, _BARE, _BARE.str.replace(r"^\D+(\d)", "${1}"))


def matched_run(run: Run, qrels: Qrels, *, name: str = "the run", ids: IdRule = "checked") -> Run:
    """`run` with its ids spelled as in `qrels`. Ids that look mismatched are refused.

    Leading zeros in topic ids never matter. Beyond that, `ids` is one of:

    - checked: compare ids exactly, and refuse a run that seems not to belong to the qrels.
    - exact: compare them exactly, and refuse only a run with no judged topic.
    - loose: also pair ids that differ in letter case, zero-padding or a prefix.
    - position: pair topics by their order, whatever their ids.
    """
    if ids not in get_args(IdRule):
        raise UserError.unknown("rule for ids", ids, get_args(IdRule))
    run = replace(run, topic_ids=matched_topic_ids(run.topic_ids, qrels, name=name, ids=ids))
    if ids == "loose":
        run = _respelled(run, qrels, name)
    if ids != "exact" and len(run):
        _check_documents(run, qrels, name)
        if set(run.topic_ids) != set(qrels.topic_ids):
            _check_numbering(run, qrels, name)
    return run


def matched_topic_ids(
    topic_ids: tuple[str, ...], qrels: Qrels, *, name: str, ids: IdRule
) -> tuple[str, ...]:
    """`topic_ids` as the qrels spell them. At least one is judged."""
    if ids == "position":
        if len(topic_ids) != len(qrels.topic_ids):
            raise UserError(
                f"cannot pair topics by position: {name} has {len(topic_ids):,} and the qrels "
                f"{len(qrels.topic_ids):,}; search again with --topic-numbering position"
            )
        note(f"Paired the topics of {name} with those of the qrels by position.")
        spelling = dict(zip(_in_order(topic_ids), _in_order(qrels.topic_ids), strict=True))
    else:
        spelling = dict(zip(qrels.matched_to(topic_ids).topic_ids, qrels.topic_ids, strict=True))
    if spelling.keys().isdisjoint(topic_ids):
        theirs, ours = (
            pl.DataFrame([pl.Series("topic_id", t, pl.String)])
            for t in (topic_ids, qrels.topic_ids)
        )
        spelling = dict(_near_pairs(theirs, ours, "topic_id").rows())
        if not spelling or ids != "loose":
            way_out = _LOOSELY if spelling else "check that they belong together"
            raise UserError(
                f"{name} and the qrels have no topic in common: it has "
                f"{some_of(topic_ids) or 'none'}, and the qrels have {some_of(qrels.topic_ids)}; "
                f"{way_out}"
            )
        note(
            f"Matched topic ids of {name} loosely, such as {' with '.join(min(spelling.items()))}."
        )
    return tuple(spelling.get(topic_id, topic_id) for topic_id in topic_ids)


def check_same_documents(run: Run, other: Run, names: str) -> None:
    """For fusion, which would list a document twice if two runs spelled its id differently."""
    pair, topic_ids = ["topic_id", "doc_id"], run.topic_ids
    own, others = (_sample(each, topic_ids, depth=100).select(pair) for each in (run, other))
    if own.join(others, on=pair, how="semi").height:
        return
    # A few may nearly match by chance, as wiki-7 and news-7 of two collections do.
    if (near := _misspelled(run, own, others)).height > 3 + min(len(own), len(others)) / 10:
        raise UserError(
            f"{names} spell document ids differently, such as {near[0, 'doc_id']} and "
            f"{near[0, 'judged_as']}; make both from indexes with the same ids"
        )


def run_for_topics(run: Run, topic_ids: Sequence[str], *, name: str, other: str) -> Run:
    """`run` with its topic ids zero-padded as those of `other` are. It must have some of them."""
    if run.topic_ids == topic_ids or not topic_ids:
        return run
    renamed = repadded(run.topic_ids, like=topic_ids)
    own = tuple(renamed.get(topic_id, topic_id) for topic_id in run.topic_ids)
    if set(topic_ids).isdisjoint(own):
        raise UserError(
            f"{name} has no topic in common with {other}: it has {some_of(own) or 'none'}, and "
            f"they have {some_of(topic_ids)}; give a run for the same topics"
        )
    check_same_numbering(own, topic_ids, name=name, other=other)
    return replace(run, topic_ids=own)


def check_same_numbering(
    own: Sequence[str], others: Sequence[str], *, name: str, other: str
) -> None:
    if len(own) != len(others):
        return
    own, others = ([topic_id.lstrip("0") for topic_id in ids] for ids in (own, others))
    if _counts_the_other(own, others) or _counts_the_other(others, own):
        raise UserError(
            f"{name} numbers its {len(own):,} topics differently from {other}, as Cranfield's "
            "files do; give --topic-numbering position wherever the topics are read"
        )


def _counts_the_other(counted: Sequence[str], other: Sequence[str]) -> bool:
    """Do the `counted` ids run from 1 to n, where the `other` n have gaps, as Cranfield's do?"""
    places = {str(place) for place in range(1, len(other) + 1)}
    return set(counted) == places and len(set(other) - places) >= 10


def _in_order(topic_ids: tuple[str, ...]) -> list[str]:
    numbers = all(topic_id.isdecimal() for topic_id in topic_ids)
    return sorted(topic_ids, key=int) if numbers else list(topic_ids)


def _near_pairs(theirs: pl.DataFrame, ours: pl.DataFrame, column: str) -> pl.DataFrame:
    """Rows whose `column` is spelled differently in the two, with ours as `judged_as`.

    Uses the strictest key that pairs anything, and pairs no id that has a rival under it.
    """
    shared = [name for name in ours.columns if name != column]
    for key in _KEYS:
        left, right = (
            side.with_columns(key=side[column].implode().list.eval(key)[0]).unique(
                [*shared, "key"], keep="none", maintain_order=True
            )
            for side in (theirs, ours)
        )
        right = right.rename({column: "judged_as"})
        pairs = left.join(right, on=[*shared, "key"], maintain_order="left").drop("key")
        if pairs.height:
            break
    return pairs.filter(pl.col(column) != pl.col("judged_as"))


def _misspelled(run: Run, rows: pl.DataFrame, judgments: pl.DataFrame) -> pl.DataFrame:
    near = _near_pairs(rows, judgments, "doc_id")
    if near.is_empty():
        return near
    # An id that the run also knows in the qrels' spelling is another document.
    known = run.doc_ids.filter(run.doc_ids.is_in(near["judged_as"].implode()))
    return near.filter(~pl.col("judged_as").is_in(known.implode()))


def _respelled(run: Run, qrels: Qrels, name: str) -> Run:
    """The rows keep their order, so ties stay broken by the run's own ids."""
    rows = run.to_frame().select("topic_id", "doc_id").with_row_index("row")
    pairs = _misspelled(run, rows, qrels.frame.select("topic_id", "doc_id"))
    if pairs.is_empty():
        return run
    note(
        f"Matched document ids of {name} loosely, such as {pairs[0, 'doc_id']} with the qrels' "
        f"{pairs[0, 'judged_as']} ({pairs.height:,} in all)."
    )
    doc_ids = rows["doc_id"].scatter(pairs["row"], pairs["judged_as"])
    return replace(run, docs=np.arange(len(run)), doc_ids=doc_ids)


def _sample(run: Run, topic_ids: Sequence[str], *, depth: int) -> pl.DataFrame:
    return run.select(topic_ids[:: 1 + len(topic_ids) // _SAMPLED_TOPICS]).top(depth).to_frame()


def _check_documents(run: Run, qrels: Qrels, name: str) -> None:
    sample = _sample(run, sorted(set(run.topic_ids) & set(qrels.topic_ids)), depth=100)
    pair = ["topic_id", "doc_id"]
    judgments = qrels.frame.select(pair).join(sample, on="topic_id", how="semi")
    n_exact = sample.join(judgments, on=pair, how="semi").height
    near = _misspelled(run, sample.select(pair), judgments)
    # A few ids may differ only in case by chance, as titles do.
    if near.height > n_exact / 100:
        raise UserError(
            f"{name} and the qrels have document ids that nearly match, such as "
            f"{near[0, 'doc_id']} and {near[0, 'judged_as']}, and would count as misses. "
            f"If they are the same document, {_LOOSELY}; {_AS_THEY_ARE}"
        )
    if not n_exact and not run.doc_ids.is_in(qrels.frame["doc_id"].implode()).any():
        raise UserError(
            f"{name} and the qrels have no document id in common: it has "
            f"{some_of(run.doc_ids.gather(run.docs[:9]).to_list())}, and the qrels have "
            f"{some_of(qrels.frame['doc_id'][:9].to_list())}. Check that they are of the same "
            f"collection; if so, {_AS_THEY_ARE}"
        )


def _check_numbering(run: Run, qrels: Qrels, name: str) -> None:
    """Do the topics that share an id mean the same thing?"""
    theirs, ours = _in_order(run.topic_ids), _in_order(qrels.topic_ids)
    if _counts_the_other(ours, theirs):
        sign = f"both have {len(ours):,}"
    elif _fits_other_topics(run, qrels, theirs, ours):
        sign = "many topics' results fit another topic's judgments"
    else:
        return
    way_out = "search again with --topic-numbering position"
    if len(theirs) == len(ours):
        way_out = "evaluate --ids position (ids='position') pairs them in order"
    raise UserError(
        f"{name} and the qrels number their topics differently, as Cranfield's files do: "
        f"{theirs[0]} to {theirs[-1]} against {ours[0]} to {ours[-1]}, and {sign}. "
        f"To mend it, {way_out}; {_AS_THEY_ARE}"
    )


def _fits_other_topics(run: Run, qrels: Qrels, theirs: list[str], ours: list[str]) -> bool:
    """Under another numbering, most topics' first results hold nothing relevant to them, and fit
    other topics that come in the same order. A poor run's results fit others in no order.
    """
    relevant = qrels.frame.filter(pl.col("grade") > 0).select("doc_id", judged="topic_id")
    fits = (
        _sample(run, theirs, depth=10)
        .join(relevant, on="doc_id")
        .group_by("topic_id", "judged")
        .agg(fit=(11 - pl.col("rank")).sum())
        .sort("fit", "judged")
        .group_by("topic_id")
        .agg(best=pl.last("judged"), own=(pl.col("topic_id") == pl.col("judged")).any())
    )
    others = fits.filter(~pl.col("own")).sort(pl.col("topic_id").cast(pl.Enum(theirs)))
    in_order = _longest_rise(others["best"].cast(pl.Enum(ours)).to_physical())
    # The longest rise in n random numbers seldom passes 2 sqrt(n).
    return in_order > max(2 * np.sqrt(others.height) + 1, 2 * (fits.height - others.height))


def _longest_rise(values: Iterable[int]) -> int:
    """The length of the longest increasing subsequence.

    >>> _longest_rise([3, 1, 4, 4, 2, 9])
    3
    """
    lowest_ends: list[int] = []
    for value in values:
        place = bisect_left(lowest_ends, value)
        lowest_ends[place : place + 1] = [value]
    return len(lowest_ends)
