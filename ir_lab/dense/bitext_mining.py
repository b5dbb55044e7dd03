"""Finding the translations hidden in two monolingual texts (Artetxe and Schwenk, 2019)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ir_lab.core.arguments import listed_texts, require_kind
from ir_lab.core.errors import StrPath, UserError
from ir_lab.dense.bitext import (
    NEIGHBOURS,
    Bitext,
    checked_threshold,
    neighbours,
    ratio_margin,
    unit_vectors,
)
from ir_lab.dense.encoder import Encoder
from ir_lab.formats.bitext import read_gold, read_sentences

DEFAULT_THRESHOLD = 1.2


@dataclass(frozen=True, eq=False)
class MiningSet:
    """Two tables with the columns `id` and `text`, and the true pairs among them, if known."""

    sources: pl.DataFrame
    targets: pl.DataFrame
    gold: Bitext | None = None

    @classmethod
    def read(
        cls,
        source: StrPath,
        target: StrPath,
        gold: StrPath | None = None,
        *,
        encoding: str = "utf-8",
    ) -> "MiningSet":
        """Read `id TAB sentence` lines or plain ones, and `source-id TAB target-id` lines."""
        sides = [read_sentences(path, encoding=encoding) for path in (source, target)]
        pairs = None if gold is None else Bitext(read_gold(gold, *sides, encoding=encoding))
        return cls(sides[0], sides[1], pairs)

    @classmethod
    def from_texts(
        cls, sources: list[str], targets: list[str], gold: Bitext | None = None
    ) -> "MiningSet":
        """The sentences are numbered from 1."""
        tables = (
            pl.DataFrame({"text": listed_texts(side)}, {"text": pl.String})
            for side in (sources, targets)
        )
        first, second = (table.with_row_index("id", 1).cast(pl.String) for table in tables)
        return cls(first, second, gold)


@dataclass(frozen=True)
class MiningQuality:
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, eq=False)
class Mined:
    """`pairs` are best first. `quality` is given when the set has gold pairs."""

    pairs: Bitext
    threshold: float
    quality: MiningQuality | None


def mine_bitext(
    texts: MiningSet,
    encoder: Encoder,
    *,
    threshold: float | None = None,
    train: MiningSet | None = None,
    k: int = NEIGHBOURS,
) -> Mined:
    """The pairs whose ratio margin over `k` neighbours is `threshold` or more.

    With `train`, the threshold is the one with the best F1 there. The gold pairs of `texts` only
    ever measure the result.
    """
    require_kind(MiningSet, texts=texts)
    if train is not None:
        require_kind(MiningSet, train=train)
        if threshold is not None:
            raise UserError("give a threshold or a training split to choose it on, not both")
        if train.gold is None:
            raise UserError("choosing a threshold needs the training split's gold pairs")
        found = candidates(train, encoder, k)
        threshold = best_threshold(found["score"].to_numpy(), *_judge(found, train.gold))
    threshold = checked_threshold(DEFAULT_THRESHOLD if threshold is None else threshold)
    pairs = candidates(texts, encoder, k).filter(pl.col("score") >= threshold)
    quality = None if texts.gold is None else mining_quality(Bitext(pairs), texts.gold)
    return Mined(Bitext(pairs), threshold, quality)


def mining_quality(mined: Bitext, gold: Bitext) -> MiningQuality:
    """BUCC's measures. Pairs are compared as texts, so a sentence may have several ids."""
    right, n_gold = _judge(mined.frame, gold)
    hits = int(right.sum())
    return MiningQuality(hits / max(len(right), 1), hits / n_gold, 2 * hits / (len(right) + n_gold))


def candidates(texts: MiningSet, encoder: Encoder, k: int) -> pl.DataFrame:
    """Each sentence proposes its best match; then, best first, each is given to one pair."""
    # A repeated sentence would be its own rival among the neighbours.
    sides = (texts.sources, texts.targets)
    sources, targets = (side.unique("text", keep="first", maintain_order=True) for side in sides)
    if sources.is_empty() or targets.is_empty():
        raise UserError("mining needs sentences in both languages")
    x, y = (unit_vectors(encoder, side["text"]) for side in (sources, targets))
    rows, columns, scores = best_matches(x, y, k)
    return pl.DataFrame(
        {
            "source": sources["text"].gather(rows),
            "target": targets["text"].gather(columns),
            "score": scores,
            "source_id": sources["id"].gather(rows),
            "target_id": targets["id"].gather(columns),
        }
    )


def best_matches(x: np.ndarray, y: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One-to-one pairs of unit vectors, as rows of `x`, rows of `y` and descending margins."""
    ahead, ahead_cosines, near_x = neighbours(x, y, k)
    back, back_cosines, near_y = neighbours(y, x, k)
    forward, forward_scores = _best(
        ahead, ratio_margin(ahead_cosines, near_x[:, None], near_y[ahead])
    )
    backward, back_scores = _best(back, ratio_margin(back_cosines, near_x[back], near_y[:, None]))
    rows = np.concatenate([np.arange(len(x)), backward])
    columns = np.concatenate([forward, np.arange(len(y))])
    scores = np.concatenate([forward_scores, back_scores])
    free_x, free_y = np.ones(len(x), bool), np.ones(len(y), bool)
    chosen = []
    for pair in np.argsort(-scores, kind="stable"):
        if free_x[rows[pair]] and free_y[columns[pair]]:
            free_x[rows[pair]] = free_y[columns[pair]] = False
            chosen.append(pair)
    return rows[chosen], columns[chosen], scores[chosen]


def best_threshold(scores: np.ndarray, right: np.ndarray, n_gold: int) -> float:
    """Half way between the last pair worth keeping and the next. `scores` are descending.

    >>> best_threshold(np.array([2.0, 1.5, 1.0, 0.5]), np.array([True, True, False, False]), 2)
    1.25
    """
    if not right.any():
        raise UserError(
            "no gold pair of the training split was found, so no threshold can be chosen; "
            "check its files, or use an encoder that knows both languages"
        )
    f1 = 2 * np.cumsum(right) / (np.arange(1, len(right) + 1) + n_gold)
    f1[:-1][scores[:-1] == scores[1:]] = 0  # no threshold parts equal scores
    last = int(f1.argmax())
    return float(scores[last : last + 2].mean())


def _best(rows: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows[np.arange(len(rows)), margins.argmax(axis=1)], margins.max(axis=1)


def _judge(pairs: pl.DataFrame, gold: Bitext) -> tuple[np.ndarray, int]:
    """Which of `pairs` are true, and how many true pairs there are."""
    true = set(zip(gold.sources, gold.targets, strict=True))
    if not true:
        raise UserError("there are no gold pairs to compare with")
    found = zip(pairs["source"], pairs["target"], strict=True)
    return np.array([pair in true for pair in found], bool), len(true)
