"""From tags to spans, and span F1, both as conlleval has them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.language.agreement import Agreement


class Span(NamedTuple):
    """`text[start:stop]` is of this `type`."""

    type: str
    text: str
    start: int
    stop: int


def token_spans(tags: pl.Series, offsets: np.ndarray) -> pl.DataFrame:
    """Each span's `label`, its first token (`start`) and the token after it (`stop`).

    A span goes on while I, E or L follows B or I of the same type. So an I that continues
    nothing begins a span. M is I. A tag with no prefix, such as NOUN, is a span of one token.

    >>> tags = pl.Series(["B-NP", "I-NP", "O", "I-NP", "I-NP"])
    >>> token_spans(tags, np.array([0, 4, 5])).rows()
    [('NP', 0, 2), ('NP', 3, 4), ('NP', 4, 5)]
    """
    distinct = tags.unique().to_list()
    prefixes, types = tag_parts(distinct)
    prefix = tags.replace_strict(distinct, prefixes, return_dtype=pl.String)
    label = tags.replace_strict(distinct, types, return_dtype=pl.String)
    continues = (
        prefix.is_in(["I", "E", "L"]) & prefix.shift().is_in(["B", "I"]) & (label == label.shift())
    )
    goes_on = np.append(continues.fill_null(False).to_numpy(), False)
    goes_on[offsets] = False
    bounds = np.flatnonzero(~goes_on)
    starts = bounds[:-1]
    spans = pl.DataFrame({"label": label.gather(starts), "start": starts, "stop": bounds[1:]})
    return spans.filter(prefix.gather(starts) != "O")


def tag_parts(tags: Sequence[str]) -> tuple[list[str], list[str]]:
    """The prefixes and the types of a set of tags.

    >>> tag_parts(["B-NP", "O", "NOUN"])
    (['B', 'O', 'S'], ['NP', 'O', 'NOUN'])
    """
    only_prefixes = set(tags) <= set("BIMESLUO")  # a segmentation, whose spans have no types
    prefixes, types = [], []
    for tag in tags:
        if parts := re.fullmatch(r"(?i)([BIMESLU])[-_](.+)", tag):
            prefix, kind = parts[1].upper(), parts[2]
        elif tag in ("O", "o"):
            prefix, kind = "O", "O"
        else:
            prefix, kind = (tag, "span") if only_prefixes else ("S", tag)
        prefixes.append("I" if prefix == "M" else prefix)
        types.append(kind)
    return prefixes, types


def span_agreement(true: pl.Series, predicted: pl.Series, offsets: np.ndarray) -> Agreement:
    """A span is correct if its type and both its ends are."""
    wanted, found = token_spans(true, offsets), token_spans(predicted, offsets)
    correct = wanted.join(found, on=wanted.columns)
    n_right = int((true == predicted).sum())
    one, other, both = (spans["label"].to_list() for spans in (wanted, found, correct))
    return Agreement.of(one, other, both, n_right, len(true), "tokens")
