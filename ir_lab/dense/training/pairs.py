"""Training examples: pairs of texts that belong together, and their hard negatives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_counts, require_kind
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import UserError, note
from ir_lab.core.progress import progress
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.topics import Topics
from ir_lab.dense.bitext import Bitext
from ir_lab.dense.encoder import Encoder
from ir_lab.dense.exact import top_k
from ir_lab.formats.documents import read_documents

NO_TEXT = -1
# Boilerplate can have thousands of matches, and must not deepen the search for every source.
_MATCHES_TO_PASS = 100


def match_keys(first: Any, second: Any) -> Any:
    """One number for each ordered pair of texts, from arrays or tensors of 64-bit integers."""
    return first * 2**32 + second


@dataclass(frozen=True, eq=False)
class TrainingPairs:
    """Each of `rows` is a source, its target and its hard negatives, as places in `texts`.

    `texts` are distinct, and `NO_TEXT` stands where a row has fewer hard negatives than others.
    `matches` holds the sorted `match_keys` of all pairs in both orders: none of these ever serves
    as a negative. With `asymmetric`, sources are queries and the rest are documents.
    """

    texts: pl.Series
    rows: np.ndarray
    matches: np.ndarray
    asymmetric: bool = False

    @classmethod
    def from_bitext(cls, *bitexts: Bitext) -> "TrainingPairs":
        """From translations, in any number of language pairs."""
        return cls._of(pl.concat([bitext.frame.select("source", "target") for bitext in bitexts]))

    @classmethod
    def from_qrels(
        cls,
        topics: Topics,
        qrels: Qrels,
        documents: Any,
        *,
        run: Run | None = None,
        hard_negatives: int | None = None,
        depth: int = 30,
        rel: int = 1,
        seed: int = 0,
        fields: str | Sequence[str] | None = None,
        id_field: str | None = None,
        encoding: str = "utf-8",
    ) -> "TrainingPairs":
        """A pair for each of the topics' documents with a grade of `rel` or more.

        With a `run`, each pair draws `hard_negatives` (1 by default) from the other documents in
        its topic's first `depth`. `documents` is whatever `Index.build` takes.
        """
        require_kind(Topics, topics=topics)
        require_kind(Qrels, qrels=qrels)
        if run is None and hard_negatives is not None:
            raise UserError("hard negatives are drawn from a run; give one")
        width = 0
        if run is not None:
            require_kind(Run, run=run)
            width = 1 if hard_negatives is None else hard_negatives
            require_counts(hard_negatives=width)
        qrels = qrels.matched_to(topics.ids)
        judged = qrels.select(topics.ids).frame.filter(pl.col("grade") >= rel)
        judged = judged.select("topic_id", "doc_id").sort(pl.all())
        if judged.is_empty():
            raise UserError(
                f"none of the topics has a document with a grade of {rel} or more; "
                "check that the topics and the qrels belong together"
            )
        wanted = judged.with_columns(negatives=pl.lit([], pl.List(pl.String)))
        if run is not None:
            wanted = _draw_negatives(judged, run.top(depth), width, seed)
        batches = read_documents(documents, fields=fields, id_field=id_field, encoding=encoding)
        text_of = _texts_by_id(batches, wanted)
        table = wanted.select(
            source=pl.col("topic_id").replace_strict(topics.to_dict(), return_dtype=pl.String),
            target=pl.col("doc_id").replace_strict(text_of, return_dtype=pl.String),
            negatives=pl.col("negatives").list.eval(
                pl.element().replace_strict(text_of, return_dtype=pl.String)
            ),
        )
        negatives = pl.col("negatives").list
        columns = (negatives.get(n, null_on_oob=True).alias(str(n)) for n in range(width))
        return replace(cls._of(table.select("source", "target", *columns)), asymmetric=True)

    def with_hard_negatives(self, encoder: Encoder, count: int = 1) -> "TrainingPairs":
        """Add, for each pair, the `count` wrong targets that `encoder` finds nearest its source."""
        require_counts(hard_negatives=count)
        sources, source_of_row = np.unique(self.rows[:, 0], return_inverse=True)
        targets = np.unique(self.rows[:, 1])
        encodings = (encoder.encode_queries, encoder.encode_documents)
        encode_sources, encode_targets = encodings if self.asymmetric else (encoder.encode,) * 2
        # Deep enough to get past a source's own text and its matches.
        most_matches = np.bincount(self.matches >> 32)[sources].max()
        depth = count + 1 + min(most_matches, _MATCHES_TO_PASS)
        nearest, _ = top_k(
            encode_sources(self.texts.gather(sources)),
            encode_targets(self.texts.gather(targets)),
            int(depth),
        )
        nearest = targets[nearest]
        right = np.isin(match_keys(sources[:, None], nearest), self.matches)
        right |= nearest == sources[:, None]
        wrong_first = np.argsort(right, axis=1, kind="stable")[:, :count]
        negatives = np.take_along_axis(np.where(right, NO_TEXT, nearest), wrong_first, axis=1)
        return replace(self, rows=np.hstack([self.rows, negatives[source_of_row]]))

    def texts_at(self, places: np.ndarray) -> list[str]:
        """The texts of `places`, row after row; empty ones for `NO_TEXT`."""
        places = places.ravel()
        texts = self.texts.gather(places).to_list()
        return ["" if place == NO_TEXT else text for place, text in zip(places, texts, strict=True)]

    @classmethod
    def _of(cls, table: pl.DataFrame) -> "TrainingPairs":
        texts = pl.concat([column.alias("text") for column in table]).drop_nulls()
        texts = texts.unique(maintain_order=True)
        places = pl.all().cast(pl.Enum(texts)).to_physical().cast(pl.Int64).fill_null(NO_TEXT)
        rows = table.select(places).to_numpy(order="c")
        sources, targets = rows[:, 0], rows[:, 1]
        return cls(
            texts, rows, np.union1d(match_keys(sources, targets), match_keys(targets, sources))
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<TrainingPairs: {len(self):,}, with {self.rows.shape[1] - 2} hard negatives each>"


def _draw_negatives(judged: pl.DataFrame, run: Run, count: int, seed: int) -> pl.DataFrame:
    """`judged` with a list of `negatives`: up to `count` ids that are not relevant."""
    retrieved = run.to_frame().select(judged.columns)
    wrong = retrieved.join(judged, on=judged.columns, how="anti", maintain_order="left")
    pools: dict[str, Sequence[str]] = dict(wrong.group_by("topic_id").agg("doc_id").iter_rows())
    topic_ids = set(judged["topic_id"])
    lacking = topic_ids - pools.keys()
    if lacking == topic_ids:
        raise UserError("the run has no wrong document for any of the topics; search for them")
    if lacking:
        note(f"The run has no hard negatives for {len(lacking):,} of {len(topic_ids):,} topics.")
    rng = np.random.default_rng(seed)
    drawn = [rng.permutation(pools.get(topic, []))[:count].tolist() for topic in judged["topic_id"]]
    return judged.with_columns(pl.Series("negatives", drawn, pl.List(pl.String)))


def _texts_by_id(batches: Iterable[DocumentBatch], wanted: pl.DataFrame) -> dict[str, str]:
    """The texts of the `wanted` documents alone, so that the collection may exceed memory."""
    ids = {*wanted["doc_id"], *chain.from_iterable(wanted["negatives"].to_list())}
    found: dict[str, str] = {}
    with progress("Reading documents", 1) as advance:
        for batch in batches:
            rows = [row for row, doc_id in enumerate(batch.ids) if doc_id in ids]
            for row, text in zip(rows, batch.texts().gather(rows), strict=True):
                if (doc_id := batch.ids[row]) in found:
                    cause = f"document id {doc_id!r} is already used; give each document its own"
                    raise UserError.at(batch.source, batch.lines[row], cause)
                found[doc_id] = text
            advance(batch.progress)
    if missing := ids - found.keys():
        raise UserError(
            f"the collection lacks {len(missing):,} of the documents that the qrels or the run "
            f"name, such as {min(missing)}; give the collection that they were made for"
        )
    return found
