"""Another program's index, as a source of postings, and what an index remembers of that."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import UserError, some_of

# Lucene can index a term of no characters. Here "" is a stop word's gap, so that one is respelled.
EMPTY_TERM = "\x01"


class PostingsBatch(NamedTuple):
    """Whole lists: term i has `docs` and `tfs` from `offsets[i]` on, and `offsets[0]` is 0.

    A list's docs ascend, and count from 0 in the order of the source's documents.
    `progress` is the share of all postings that this batch stands for (0 when unknown).
    """

    terms: pl.Series
    offsets: np.ndarray
    docs: np.ndarray
    tfs: np.ndarray
    progress: float = 0.0


class Totals(NamedTuple):
    """What a source that holds only some terms' lists says of the whole collection."""

    lengths: np.ndarray
    n_tokens: int
    n_terms: int


class ForeignIndex(ABC):
    """`postings` is read to its end first, then `totals`, then `documents`, each once."""

    name: str
    n_docs: int
    analyzer: Analyzer | None = None  # if the source records what made its terms
    has_impacts: bool = False  # if it records that its tfs are weights

    @abstractmethod
    def postings(self) -> Iterator[PostingsBatch]:
        """Each term once, in any order."""

    @abstractmethod
    def documents(self) -> Iterator[DocumentBatch]:
        """All documents in order. If there is no text, every batch's `fields` has no columns."""

    def totals(self, counted: np.ndarray) -> Totals | None:
        """None if the lists are complete. `counted` has each document's tokens in them."""
        return None


class Origin(NamedTuple):
    """An imported index's source. A partial one has only some of the collection's `n_terms`.

    `absent` are terms that the collection is known to lack, though the lists are partial.
    """

    name: str
    is_partial: bool
    n_terms: int
    n_tokens: int
    absent: Sequence[str] = ()

    def require_all_terms(self, index: Path, needed_by: str) -> None:
        if self.is_partial:
            raise UserError(f"{needed_by} needs every term's postings, {self._but(index)}")

    def require_absent(self, index: Path, unlisted: Sequence[str]) -> None:
        """A term without a list may be in the collection all the same."""
        if unknown := sorted(set(unlisted) - {"", *self.absent}):
            raise UserError(
                f"this needs the postings of {some_of(list(map(repr, unknown)))}, "
                f"{self._but(index)}. If it was made for these topics, the collection lacks those "
                "terms: import it again with --exported-for TOPICS"
            )

    def _but(self, index: Path) -> str:
        return (
            f"but {index} was imported from {self.name}, which holds only some of the collection's "
            f"{self.n_terms:,} terms; import a complete export"
        )
