"""What a scoring model is: a formula in NumPy over statistics of documents and terms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.core.spec import Spec
from ir_lab.index.matching import Pattern

if TYPE_CHECKING:
    from ir_lab.index.index import Index
    from ir_lab.lexical.aggregates import Postings

Columns = Mapping[str, np.ndarray]
Values = np.ndarray | float
Key = str | Pattern  # what counts as a query term


@dataclass(frozen=True)
class Corpus:
    """`n_docs` counts the documents that have terms."""

    n_docs: int
    n_tokens: int

    @property
    def mean_length(self) -> float:
        return self.n_tokens / max(self.n_docs, 1)


class Stats:
    """Some rows of named columns, as float64 attributes: `doc.length`, `term.df`, `term.cf`.

    A column is gathered when a formula first asks for it, and `used` records that.
    """

    def __init__(self, columns: Columns, rows: Any = slice(None)) -> None:
        self._columns, self._rows = columns, rows
        self.used: set[str] = set()

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in self._columns:
            raise AttributeError(f"no statistic {name!r}; there are {', '.join(self._columns)}")
        column, rows = self._columns[name], self._rows
        values = column.take(rows) if isinstance(rows, np.ndarray) else column[rows]  # is quicker
        values = values.astype(np.float64, copy=False)
        values.flags.writeable = False
        self.used.add(name)
        setattr(self, name, values)
        return values


Formula = Callable[[np.ndarray, Stats, Stats], Values]


class Scorer(Spec):
    """A document's score is its `prior`, plus `weight` or `missing` for each query term.

    Subclass it as a frozen dataclass. The methods get arrays that broadcast against each other,
    and must work element by element.

    >>> @dataclass(frozen=True)
    ... class LogTf(Scorer):
    ...     def weight(self, tf, doc, term, corpus):
    ...         return (1 + np.log(tf)) * np.log(corpus.n_docs / term.df)
    """

    # Whether a term that a query repeats counts once for each time.
    counts_repeats: ClassVar[bool] = True
    # Whether `tf` is an imported weight. Only such a scorer can search an index of vectors.
    reads_impacts: ClassVar[bool] = False

    def weight(self, tf: np.ndarray, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        """The part of a query term that the document holds `tf` times."""
        raise UserError(f"{type(self).__name__} needs a method weight(tf, doc, term, corpus)")

    def missing(self, doc: Stats, term: Stats, corpus: Corpus) -> Values:
        """The part of a query term that the document lacks."""
        return 0.0

    def prior(self, doc: Stats, corpus: Corpus) -> Values:
        """The part that is the same for every query."""
        return 0.0

    def term_aggregates(self, postings: "Postings") -> Columns:
        """More attributes for `term`, each with a value for every term of the vocabulary."""
        return {}

    def doc_aggregates(self, postings: "Postings") -> Columns:
        """More attributes for `doc`. They may use the term aggregates."""
        return {}

    def query_weights(
        self, weights: np.ndarray, queries: np.ndarray, term: Stats, corpus: Corpus
    ) -> np.ndarray:
        """What each query term's part is multiplied by. `queries` numbers the query of each."""
        return weights

    def patterns(
        self, tokens: Sequence[str], query: Mapping[str, float]
    ) -> Iterable[tuple[Pattern, float]]:
        """Weighted phrases and windows to add to `query`, whose text has `tokens`."""
        return ()

    def span_weights(self, index: "Index") -> list[np.ndarray] | None:
        """What an occurrence adds to tf, in each of `index.spans()`. None stands for 1 in all."""
        return None

    @property
    def adds_patterns(self) -> bool:
        return type(self).patterns is not Scorer.patterns

    @property
    def term_share(self) -> float:
        """The factor on the weights of single terms, where `patterns` take a share."""
        return 1.0

    @property
    def ranks_all(self) -> bool:
        """Whether documents that hold no query term are ranked too."""
        return False
