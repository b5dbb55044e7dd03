"""Topics: what is searched for."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.ids import as_ids, listed_ids, named_columns
from ir_lab.core.tables import PREVIEW_ROWS, preview

MAX_WINDOW = 1_000_000


@dataclass(frozen=True)
class Clause:
    """A weighted part of a query. Its `text` is plain words, which the index's analyzer reads.

    Each word is a query term, unless the words together count as one: as a `phrase`, or in any
    order within a `window` of so many positions. With a `field`, only matches in it count.
    All three need an index with positions.

    >>> Clause("boundary layer", 2, phrase=True, field="title").is_plain
    False
    """

    text: str
    weight: float = 1.0
    _: KW_ONLY
    phrase: bool = False
    window: int | None = None
    field: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.text, str) and isinstance(self.field, str | None)):
            raise UserError("a clause's text and field must be strings")
        if not (isinstance(self.weight, int | float | np.number) and math.isfinite(self.weight)):
            raise UserError(f"the weight of {self.text[:60]!r} must be a finite number")
        object.__setattr__(self, "weight", float(self.weight))
        if not isinstance(self.phrase, bool) or (self.phrase and self.window is not None):
            raise UserError("phrase must be true or false, and a phrase cannot have a window")
        if self.window is not None and not (
            isinstance(self.window, int) and 2 <= self.window <= MAX_WINDOW
        ):
            raise UserError(f"a window must be a whole number from 2 to {MAX_WINDOW:,}")

    @property
    def is_plain(self) -> bool:
        """Whether it only gives words a weight."""
        return not self.phrase and self.window is None and self.field is None


@dataclass(frozen=True)
class Topics:
    """Query texts under distinct string ids. A text is only ever words, never syntax.

    The rest is for lexical retrieval. Each is None, or has an entry for every topic:

    - `terms`: weights of index terms, used in place of the text. Feedback sets them.
    - `clauses`: weighted words, phrases and field matches, which add to the text or to `terms`.
    - `seen`: ids of documents whose judgments fed back into the query. They are not retrieved.
    """

    ids: tuple[str, ...]
    texts: tuple[str, ...]
    terms: tuple[Mapping[str, float], ...] | None = None
    clauses: tuple[tuple[Clause, ...], ...] | None = None
    seen: tuple[tuple[str, ...], ...] | None = None

    def __post_init__(self) -> None:
        ids = list(map(str, self.ids))
        if " ".join(ids).split() != ids:  # a call into polars costs as much as a search
            as_ids(pl.Series(ids), kind="topic")
        object.__setattr__(self, "ids", tuple(ids))
        object.__setattr__(self, "texts", tuple(self.texts))
        if any(column is not None and len(column) != len(self) for column in self._columns):
            raise UserError("topics need as many queries as ids")
        for topic_id, text in zip(self.ids, self.texts, strict=True):
            if not isinstance(text, str):
                raise UserError(f"the query of topic {topic_id} must be a string, not {text!r:.60}")
        if len(set(self.ids)) < len(self):
            repeated = Counter(self.ids).most_common(1)[0][0]
            raise UserError(f"topic id {repeated} is used twice; give each topic its own")

    @classmethod
    def read(cls, source: StrPath, **options: Any) -> "Topics":
        """Read a file or `irds:NAME`. docs/formats.md lists the options."""
        from ir_lab.formats.topics import read_topics

        return read_topics(source, **options)

    def write(self, path: StrPath) -> None:
        """Write `id TAB text` lines, or JSON Lines if those would not read back as these topics."""
        from ir_lab.formats.topics import write_topics
        from ir_lab.formats.weights import write_weighted_topics

        is_text = not (self.terms or self.clauses or self.seen)
        if is_text and len(self) and not self._survives_tabs(Path(path).name):
            note(f"{path} is in JSON Lines, since these ids and texts would be misread as TSV.")
            is_text = False
        (write_topics if is_text else write_weighted_topics)(self, path)

    def _survives_tabs(self, name: str) -> bool:
        """A first row may pass for a header, or an id for the start of another format."""
        from ir_lab.formats.topics import write_topics

        logger = logging.getLogger("ir_lab")
        with TemporaryDirectory() as folder:

            def is_of_other_files(record: logging.LogRecord) -> bool:
                return folder not in record.getMessage()

            write_topics(self, Path(folder, name))
            logger.addFilter(is_of_other_files)
            try:
                read = Topics.read(Path(folder, name), numbering="file")
            except UserError:
                return False
            finally:
                logger.removeFilter(is_of_other_files)
        return read == Topics(self.ids, tuple(" ".join(text.split()) for text in self.texts))

    @classmethod
    def from_dict(cls, texts: Mapping[str, str]) -> "Topics":
        return cls(tuple(texts), tuple(texts.values()))

    @classmethod
    def from_frame(cls, frame: object) -> "Topics":
        """From a polars or pandas table with `topic_id` and `text`, or `qid` and `query`."""
        ids, texts = named_columns(frame, "topic_id", "text")
        return cls(tuple(as_ids(ids, kind="topic")), tuple(texts))

    @classmethod
    def weighted(cls, queries: Mapping[str, Mapping[str, float] | Sequence[Clause]]) -> "Topics":
        """Topics that are nothing but weighted words, or clauses.

        >>> Topics.weighted({"1": {"wings": 2, "flutter": 0.5}}).texts
        ('wings flutter',)
        """
        clauses = tuple(
            tuple(map(Clause, query, query.values()) if isinstance(query, Mapping) else query)
            for query in queries.values()
        )
        if not all(isinstance(clause, Clause) for own in clauses for clause in own):
            raise UserError("a weighted query is a dict of words to weights, or a list of Clause")
        texts = (" ".join(clause.text for clause in own if clause.weight > 0) for own in clauses)
        return cls(tuple(queries), tuple(texts), tuple({} for _ in clauses), clauses)

    def text_only(self) -> "Topics":
        """The topics without what stages have made of them."""
        return Topics(self.ids, self.texts)

    def to_dict(self) -> dict[str, str]:
        return dict(zip(self.ids, self.texts, strict=True))

    def to_records(self) -> list[dict[str, Any]]:
        """All that each topic holds, as values for JSON."""
        columns = {
            "id": self.ids,
            "text": self.texts,
            "vector": self.terms and [{t: float(w) for t, w in own.items()} for own in self.terms],
            "clauses": self.clauses and [list(map(asdict, own)) for own in self.clauses],
            "seen": self.seen and list(map(list, self.seen)),
        }
        held: dict[str, Any] = {name: column for name, column in columns.items() if column}
        return [dict(zip(held, row, strict=True)) for row in zip(*held.values(), strict=True)]

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            [pl.Series("topic_id", self.ids, pl.String), pl.Series("text", self.texts, pl.String)]
        )

    def select(self, ids: Iterable[str]) -> "Topics":
        """The topics among `ids`, in their present order."""
        wanted = set(listed_ids(ids))
        rows = [row for row, topic_id in enumerate(self.ids) if topic_id in wanted]
        return Topics(*(column and tuple(column[row] for row in rows) for column in self._columns))

    def split(self, share: float, *, seed: int = 0) -> tuple["Topics", "Topics"]:
        """A random `share` of the topics, and the rest. The file's order plays no part."""
        size = round(share * len(self)) if 0 < share < 1 else 0
        if not 0 < size < len(self):
            raise UserError(
                f"a share of {share} of {len(self)} topics leaves one side empty; "
                "give a share between 0 and 1, and enough topics"
            )
        shuffled = np.random.default_rng(seed).permutation(sorted(self.ids)).tolist()
        return self.select(shuffled[:size]), self.select(shuffled[size:])

    @property
    def _columns(self) -> tuple[Any, ...]:
        return self.ids, self.texts, self.terms, self.clauses, self.seen

    def __getitem__(self, rows: slice) -> "Topics":
        return Topics(*(column and column[rows] for column in self._columns))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Topics: {len(self):,}>"

    def _repr_html_(self) -> str:
        first = self[:PREVIEW_ROWS].to_frame()
        return preview(repr(self)[1:-1], first.columns, first.rows(), len(self))
