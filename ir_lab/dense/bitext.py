"""Bitext: sentences and their translations. How well an encoder matches them, and which to keep."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from ir_lab.core.arguments import listed_texts, require_kind
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.nearest import best_places, unit_length
from ir_lab.core.run import checked_depth
from ir_lab.dense.encoder import Encoder
from ir_lab.dense.exact import top_k
from ir_lab.formats.bitext import read_pairs, write_pairs

Score = Literal["margin", "cosine"]
NEIGHBOURS = 4
THRESHOLDS = {"margin": 1.0, "cosine": 0.6}
# Filtering seeks neighbours among this many pairs at most, so that its time grows linearly.
_PAIRS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class Bitext:
    """`frame` has the columns `source` and `target`. Mining and filtering add a `score`."""

    frame: pl.DataFrame

    @classmethod
    def read(
        cls, source: StrPath, target: StrPath | None = None, *, encoding: str = "utf-8"
    ) -> "Bitext":
        """Read two files whose lines translate each other, or one table of pairs."""
        return cls(read_pairs(source, target, encoding=encoding))

    def write(self, path: StrPath) -> None:
        """Write a table with a header: comma-separated for a `.csv`, else tab-separated."""
        write_pairs(self.frame, path)

    @classmethod
    def from_texts(cls, sources: Iterable[str], targets: Iterable[str]) -> "Bitext":
        columns = {"source": listed_texts(sources), "target": listed_texts(targets)}
        sizes = [len(column) for column in columns.values()]
        if sizes[0] != sizes[1]:
            raise UserError(f"{sizes[0]:,} sources and {sizes[1]:,} targets do not make pairs")
        return cls(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))

    @property
    def sources(self) -> pl.Series:
        return self.frame["source"]

    @property
    def targets(self) -> pl.Series:
        return self.frame["target"]

    def to_frame(self) -> pl.DataFrame:
        return self.frame.clone()

    def __len__(self) -> int:
        return self.frame.height

    def __repr__(self) -> str:
        return f"<Bitext: {len(self):,} pairs>"


@dataclass(frozen=True)
class BitextAccuracy:
    """The share of sources whose nearest target is their translation, and the other way round."""

    accuracy: float
    reverse_accuracy: float
    pairs: int


@dataclass(frozen=True, eq=False)
class Filtered:
    """Both parts keep the input's order, and have a `score` column."""

    kept: Bitext
    dropped: Bitext


def evaluate_bitext(bitext: Bitext, encoder: Encoder) -> BitextAccuracy:
    """Tatoeba-style accuracy (Artetxe and Schwenk, 2019): nearest neighbours by cosine.

    A text that occurs twice is one candidate, so that no tie decides the result.
    """
    require_kind(Bitext, bitext=bitext)
    if not len(bitext):
        raise UserError("there are no pairs to evaluate")
    x, sources = _distinct_vectors(encoder, bitext.sources)
    y, targets = _distinct_vectors(encoder, bitext.targets)
    forward = top_k(x, y, 1)[0][sources, 0] == targets
    backward = top_k(y, x, 1)[0][targets, 0] == sources
    return BitextAccuracy(float(forward.mean()), float(backward.mean()), len(bitext))


def filter_bitext(
    bitext: Bitext,
    encoder: Encoder,
    *,
    score: Score = "margin",
    threshold: float | None = None,
    keep: float | None = None,
    k: int = NEIGHBOURS,
) -> Filtered:
    """Keep the pairs that score `threshold` or more, or else the best share `keep` of them.

    A target that merely copies its source scores 0.
    """
    require_kind(Bitext, bitext=bitext)
    if score not in THRESHOLDS:
        raise UserError.unknown("score", score, THRESHOLDS)
    if keep is not None and threshold is not None:
        raise UserError("give a threshold or a share to keep, not both")
    if keep is not None and not (isinstance(keep, float | int | np.number) and 0 < keep <= 1):
        raise UserError(f"the share to keep must be above 0 and at most 1, not {keep}")
    threshold = checked_threshold(THRESHOLDS[score] if threshold is None else threshold)
    if not len(bitext):
        raise UserError("there are no pairs to filter")
    # Each block is drawn from the whole input, so that a sorted file gives them all like scores.
    n_blocks = -(-len(bitext) // _PAIRS_AT_ONCE)
    scores = np.empty(len(bitext))
    for block in range(n_blocks):
        scores[block::n_blocks] = _scores(bitext.frame[block::n_blocks], encoder, score, k)
    source, target = (side.str.to_lowercase() for side in (bitext.sources, bitext.targets))
    scores[(source == target).to_numpy()] = 0
    if keep is None:
        kept = scores >= threshold
        if kept.mean() < 0.5:
            note("Most pairs were dropped; check that the encoder knows both languages.")
    else:
        kept = np.zeros(len(scores), bool)
        kept[best_places(scores, round(keep * len(scores)))] = True
    scored = bitext.frame.with_columns(score=scores)
    return Filtered(Bitext(scored.filter(kept)), Bitext(scored.filter(~kept)))


def ratio_margin(cosines: np.ndarray, near_x: np.ndarray, near_y: np.ndarray) -> np.ndarray:
    """Cosines relative to each side's mean cosine to its nearest neighbours in the other language.

    >>> ratio_margin(np.array([0.75]), np.array([0.625]), np.array([0.375])).tolist()
    [1.5]
    """
    # Among a handful of sentences the mean can be negative, and must not turn the order over.
    return cosines.astype(np.float64) / np.maximum((near_x + near_y) / 2, 1e-3)


def neighbours(x: np.ndarray, y: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of `x`, its `k` nearest rows of `y`, their cosines, and the mean of those."""
    rows, cosines = top_k(x, y, checked_depth(k))
    return rows, cosines, cosines.mean(axis=1)


def checked_threshold(threshold: float) -> float:
    if not isinstance(threshold, float | int | np.number) or np.isnan(threshold):
        raise UserError("the threshold must be a number")
    return threshold


def unit_vectors(encoder: Encoder, texts: pl.Series) -> np.ndarray:
    if isinstance(encoder, str) or not hasattr(encoder, "encode"):
        raise UserError(f"give an encoder, such as ir.Encoder('labse'), not {encoder!r:.60}")
    return unit_length(encoder.encode(texts))


def _distinct_vectors(encoder: Encoder, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """A unit vector for each distinct text, and each text's row among them."""
    distinct = texts.unique(maintain_order=True)
    rows = texts.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return unit_vectors(encoder, distinct), rows


def _scores(pairs: pl.DataFrame, encoder: Encoder, score: Score, k: int) -> np.ndarray:
    x, sources = _distinct_vectors(encoder, pairs["source"])
    y, targets = _distinct_vectors(encoder, pairs["target"])
    cosines = np.einsum("ij,ij->i", x[sources], y[targets])
    if score == "cosine":
        return cosines
    return ratio_margin(cosines, neighbours(x, y, k)[2][sources], neighbours(y, x, k)[2][targets])
