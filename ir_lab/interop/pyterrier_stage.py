"""A PyTerrier transformer as a stage. Importing this loads PyTerrier, but no Java."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyterrier as pt

from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.stage import NeedsRun, Stage, steps_of
from ir_lab.core.topics import Topics
from ir_lab.interop import pyterrier_frames as frames
from ir_lab.interop.pyterrier_transformers import StageTransformer


def stage_of(transformer: Any) -> Stage:
    if not isinstance(transformer, pt.Transformer):
        raise UserError(f"give a PyTerrier transformer or a dataframe, not {transformer!r:.80}")
    return TransformerStage(transformer)


class TransformerStage(Stage):
    """Gives the transformer the run so far, or the queries. Every topic comes out again."""

    topicwise = False  # it may look across topics, or at a batch

    def __init__(self, transformer: pt.Transformer) -> None:
        self.transformer = transformer
        self._noted: set[str] = set()

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run | None]:
        if topics.clauses and any(topics.clauses):
            self._note("gets phrases and weighted words as query_clauses, which only we read")
        queries = frames.query_frame(topics)
        out = self._output(queries, run)
        if not len(out.columns):  # what an iterator of no rows becomes
            return topics, Run.from_dict({}, tag="pyterrier").select(topics.ids)
        known = {*frames.QUERY_COLUMNS, *frames.RESULT_COLUMNS, "docid"}
        if others := [str(column) for column in out if column not in known]:
            self._note(
                f"returned columns that stages do not carry ({', '.join(others)}). To use them "
                "later, make one PyTerrier pipeline of all the steps up to there"
            )
        new_queries = frames.first_rows(out)
        ids = frames.topic_ids_in(new_queries)
        Topics(tuple(ids), tuple(ids))  # refuses two queries under one id
        if foreign := sorted({*ids} - {*topics.ids}):
            if len(foreign) == len(ids):
                raise UserError(f"{self!r} returned only other topics, such as {some_of(foreign)}")
            self._note(f"returned topics that it was not given, left out: {some_of(foreign)}")
        topics = self._updated(topics, queries, new_queries.set_axis(ids))
        if "docno" not in out:
            return topics, None
        return topics, _unseen(frames.run_in(out).select(topics.ids), topics)

    def joined(self, following: Stage) -> tuple[Stage, ...]:
        """Neighbours become one PyTerrier pipeline, so that all columns pass between them."""
        if isinstance(following, TransformerStage):
            return (TransformerStage(self.transformer >> following.transformer),)
        return self, following

    # An experiment looks for these two, so as not to score a system on what it was shown.
    @property
    def trained_on(self) -> tuple[str, ...]:
        steps = _own_steps(self.transformer)
        return tuple(i for step in steps for i in getattr(step, "trained_on", ()))

    @property
    def qrels(self) -> Qrels | None:
        held = (getattr(step, "qrels", None) for step in _own_steps(self.transformer))
        return next((qrels for qrels in held if qrels is not None), None)

    def _output(self, queries: pd.DataFrame, run: Run | None) -> pd.DataFrame:
        try:
            given = queries.copy() if run is None else frames.result_frame(run, queries)
            return self.transformer.transform(given)
        except pt.validate.InputValidationError as error:
            if run is not None and any("docno" in mode.extra_columns for mode in error.modes):
                return self._output(queries, None)  # a retriever, which starts anew as ours do
            lacking = min((mode.missing_columns for mode in error.modes), key=len)
            if run is None and "docno" in lacking:
                raise NeedsRun(
                    f"{self!r} needs a run; put a stage that retrieves before it"
                ) from None
            way_out = "; put ir.to_pyterrier(index) >> before it" * ("text" in lacking)
            cause = f"lacks the columns {lacking}{way_out}" if lacking else f"refused it: {error}"
            raise UserError(f"the input of {self!r} {cause}") from error

    def _updated(self, topics: Topics, queries: pd.DataFrame, new: pd.DataFrame) -> Topics:
        """`new` is indexed by topic id. The topics and columns that it lacks stay as they were."""
        rows = dict(zip(topics.ids, queries.to_dict("records"), strict=True))
        columns = [c for c in (*frames.QUERY_COLUMNS[1:], "query_0") if c in new]
        rewritten, stale = [], False
        for topic_id, changes in new[columns].to_dict("index").items():
            if (row := rows.get(topic_id)) is None:
                continue
            if not isinstance(changes.get("query"), str):  # PyTerrier's + leaves gaps
                changes.pop("query", None)
            if changes.get("query", row["query"]) != row["query"]:
                rewritten.append(topic_id)
                stale |= "query_toks" in row and changes.get("query_toks") == row["query_toks"]
                if "query_toks" not in changes:
                    row.pop("query_toks", None)
            row |= {c: v for c, v in changes.items() if v is not None and v == v}
        if stale:
            self._note("rewrote query but not query_toks, which lexical stages search for instead")
        if rewritten and (absent := [i for i in topics.ids if i not in new.index]):
            self._note(
                f"returned no rows for these topics, which keep their query: {some_of(absent)}"
            )
        return frames.topics_in(pd.DataFrame(list(rows.values()))) if rows else topics

    def _note(self, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            note(f"{self!r:.80} {message}.")

    def __repr__(self) -> str:
        return f"pyterrier({self.transformer!r})"


def _own_steps(transformer: pt.Transformer) -> Iterator[Stage]:
    """Our stages inside `transformer`."""
    if isinstance(transformer, StageTransformer):
        yield from steps_of(transformer.stage)
        return
    for held in vars(transformer).values():
        for part in held if isinstance(held, list | tuple) else [held]:
            if isinstance(part, pt.Transformer) and part is not transformer:
                yield from _own_steps(part)


def _unseen(run: Run, topics: Topics) -> Run:
    if not topics.seen or not any(topics.seen):
        return run
    seen = {i: dict.fromkeys(own, 1) for i, own in zip(topics.ids, topics.seen, strict=True)}
    return run.filter(Qrels.from_dict(seen).grades_of(run).is_null().to_numpy())
