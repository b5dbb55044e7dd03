"""Topics and runs as PyTerrier's dataframes, and back. docs/pyterrier.md lists the columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.ids import as_ids, named_columns
from ir_lab.core.run import Run
from ir_lab.core.topics import Clause, Topics

# What stages make of a query, by its field in `Topics`. PyTerrier takes a column that starts with
# q to describe the query, and so keeps it through a rewrite.
REWRITES = {"terms": "query_toks", "clauses": "query_clauses", "seen": "query_seen"}
QUERY_COLUMNS = ("qid", "query", *REWRITES.values())
RESULT_COLUMNS = ("docno", "score", "rank", "features", "feature_names")

_ANALYSED = "applypipeline:off"  # starts the queries that Terrier's feedback writes
_WEIGHTED_TERM = re.compile(r"([^\s^#()]+)(?:\^(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?))?")
_OPERATOR = re.compile(r"#(?:combine|syn|band|base64|prefix|fuzzy|uw\d+|od\d+|1)[^\s(]*\(")
_WEIGHT = re.compile(r"\S\^\d")


def query_frame(topics: Topics) -> pd.DataFrame:
    frame = topics.to_frame().rename({"topic_id": "qid", "text": "query"}).to_pandas()
    for field, column in REWRITES.items():
        if (values := getattr(topics, field)) is not None:
            frame[column] = _objects(map(dict, values) if field == "terms" else values)
    return frame


def result_frame(run: Run, queries: pd.DataFrame | None) -> pd.DataFrame:
    """Each row has all the columns that its topic has in `queries`."""
    if queries is None:
        queries = pd.DataFrame({"qid": pd.Series(run.topic_ids, dtype=str)})
    rows = pd.Index(topic_ids_in(queries)).get_indexer(run.topic_ids)
    if unknown := [
        run.topic_ids[i] for i in np.flatnonzero((rows < 0) & (np.diff(run.offsets) > 0))
    ]:
        raise UserError(
            f"the run has topics that were not given ({some_of(unknown)}); "
            "use the topics that it was made from"
        )
    frame = queries.take(rows[run.row_topics]).reset_index(drop=True)
    frame["docno"] = run.row_doc_ids.to_pandas()
    frame["score"] = run.scores.astype(np.float64)
    frame["rank"] = run.ranks - 1
    if run.features is not None:
        frame["features"] = _objects(run.features.values.copy())  # transformers write in place
        frame["feature_names"] = _objects([run.features.names]).repeat(len(run))
    return frame


def topic_ids_in(frame: pd.DataFrame) -> list[str]:
    return _row_topic_ids(frame).to_list()


def first_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """One row for each topic. A frame of queries has that already."""
    if "docno" not in frame:
        return frame.reset_index(drop=True)
    texts = named_columns(frame, "text").to_series() if "query" in frame else pl.lit(None)
    rows = pl.DataFrame({"id": _row_topic_ids(frame)}).with_columns(text=texts)
    is_change = pl.any_horizontal(pl.col("id", "text").ne_missing(pl.col("id", "text").shift()))
    changes = rows.with_row_index("row").filter(is_change)
    # PyTerrier's + gives no query to the results that only its right side has.
    stated = changes.drop_nulls("text").unique(["id", "text"])
    if len(twice := stated.filter(pl.col("id").is_duplicated())):
        raise UserError(f"topic {twice['id'].min()!s} has several queries; give each its own qid")
    first = pl.col("row").get(pl.col("text").is_not_null().arg_max())
    chosen = changes.group_by("id", maintain_order=True).agg(first)["row"]
    return frame.take(chosen.to_numpy()).reset_index(drop=True)


def topics_in(queries: pd.DataFrame) -> Topics:
    """`queries` has a row for each topic. Without a `query`, the text is that of its terms."""
    if "query" not in queries and "query_toks" not in queries:
        raise UserError(f"queries need the columns qid and query, but have {list(queries.columns)}")
    ids = topic_ids_in(queries)
    terms, clauses, seen = (_cells(queries, column) for column in REWRITES.values())
    terms = [_checked_terms(topic_id, own) for topic_id, own in zip(ids, terms, strict=True)]
    texts = _cells(queries, "query") if "query" in queries else [" ".join(t or ()) for t in terms]
    for row, earlier in enumerate(_cells(queries, "query_0")):
        if isinstance(text := texts[row], str) and text.startswith(_ANALYSED):
            terms[row] = _analysed_terms(ids[row], text)
            texts[row] = earlier if earlier and _ANALYSED not in earlier else " ".join(terms[row])
        elif isinstance(text, str) and terms[row] is None:
            _refuse_syntax(ids[row], text, earlier)
    topics = Topics(tuple(ids), tuple(texts))
    clauses = [tuple(own or ()) for own in clauses]
    if not all(isinstance(clause, Clause) for own in clauses for clause in own):
        raise UserError("query_clauses must hold lists of ir.Clause")
    if "query_toks" in queries or any(own is not None for own in terms):
        for row in (row for row, own in enumerate(terms) if own is None):
            clauses[row] += (Clause(texts[row]),)  # so that its text is still searched for
        topics = replace(topics, terms=tuple(own or {} for own in terms))
    if "query_clauses" in queries or any(clauses):
        topics = replace(topics, clauses=tuple(clauses))
    if "query_seen" in queries:
        topics = replace(topics, seen=tuple(tuple(map(str, own or ())) for own in seen))
    return topics


def run_in(frame: pd.DataFrame) -> Run:
    """Its `docs` are the rows of `frame`. Scores decide the order, as in PyTerrier's evaluation."""
    if "score" not in frame and "rank" in frame:
        frame = frame.assign(score=-pd.to_numeric(frame["rank"], errors="coerce"))
    elif "score" not in frame:
        if len(frame):
            note("These results have no scores or ranks, so all score 0 until they are reranked.")
        frame = frame.assign(score=0.0)
    run = Run.from_frame(frame, tag="pyterrier")
    if "features" not in frame or not len(frame):
        return run
    values = _feature_values(frame["features"])
    names = _cells(frame[:1], "feature_names")[0]
    if names is None or len(names) != values.shape[1]:  # a transformer has added or removed some
        names = [str(number + 1) for number in range(values.shape[1])]
    return run.with_features(list(names), values[run.docs])


def _row_topic_ids(frame: pd.DataFrame) -> pl.Series:
    if "qid" not in frame:
        raise UserError(f"the table needs the column qid, but has {list(frame.columns)}")
    return as_ids(named_columns(frame[["qid"]], "topic_id").to_series(), kind="topic")


def _objects(values: Iterable[Any]) -> np.ndarray:
    """A column with one of `values` in each cell, even if they are sequences."""
    return np.fromiter(values, object)


def _cells(frame: pd.DataFrame, column: str) -> list[Any]:
    """With None for a value that is missing."""
    if column not in frame:
        return [None] * len(frame)
    return [None if gap else v for v, gap in zip(frame[column], frame[column].isna(), strict=True)]


def _checked_terms(topic_id: str, terms: Any) -> dict[str, float] | None:
    if terms is None:
        return None
    if isinstance(terms, Mapping) and all(map(pd.api.types.is_number, terms.values())):
        return {str(term): float(weight) for term, weight in terms.items()}
    raise UserError(f"topic {topic_id}: query_toks must map terms to weights, not be {terms!r:.60}")


def _analysed_terms(topic_id: str, query: str) -> dict[str, float]:
    """
    >>> _analysed_terms("1", "applypipeline:off wing^0.75 flutter")
    {'wing': 0.75, 'flutter': 1.0}
    """
    terms: dict[str, float] = {}
    for word in query.removeprefix(_ANALYSED).split():
        if not (found := _WEIGHTED_TERM.fullmatch(word)):
            raise _unreadable(topic_id, query)
        terms[found[1]] = terms.get(found[1], 0.0) + float(found[2] or 1)
    return terms


def _refuse_syntax(topic_id: str, query: str, earlier: str | None) -> None:
    """Operators would be searched for as words. A typed query may hold x^2 and mean no weight."""
    gained_weights = earlier is not None and _WEIGHT.search(query) and not _WEIGHT.search(earlier)
    if gained_weights or _OPERATOR.search(query):
        raise _unreadable(topic_id, query)


def _unreadable(topic_id: str, query: str) -> UserError:
    return UserError(
        f"topic {topic_id} is in Terrier's query language ({query!r:.60}), and our stages read "
        "plain words; give weights as query_toks, and phrases as ir.Clause in query_clauses"
    )


def _feature_values(column: pd.Series) -> np.ndarray:
    try:
        values = np.array(column.tolist())
    except ValueError:
        values = np.empty(0)
    if values.ndim != 2 or values.dtype.kind not in "fiub":
        raise UserError("features must hold an array of numbers in each row, all of one length")
    return values if values.dtype.kind == "f" else values.astype(float)
