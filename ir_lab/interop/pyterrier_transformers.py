"""Our stages and indexes as PyTerrier transformers. Importing this loads PyTerrier, but no Java."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyterrier as pt

from ir_lab.core.errors import UserError, note
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.stage import NeedsRun, Pipeline, Stage, steps_of
from ir_lab.core.topics import Topics
from ir_lab.index.index import Index
from ir_lab.interop import pyterrier_frames as frames
from ir_lab.lexical.rescore import score_run
from ir_lab.lexical.retrieve import Retrieve


def transformer_of(value: Stage | Index) -> pt.Transformer:
    if isinstance(value, Index):
        return TextLoader(value)
    learns = any(hasattr(step, "fit") for step in steps_of(value))
    return StageEstimator(value) if learns else StageTransformer(value)


class StageTransformer(pt.Transformer):
    """Returns results if the stage leaves a run, and otherwise queries."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self._has_noted = False

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        self._validate(inp)
        queries, topics, run = self._read(inp)
        try:
            new_topics, new_run = self._applied(topics, run)
        except NeedsRun:
            pt.validate.result_frame(inp, ["query"], context=self)
            raise
        if run is not None:
            queries = queries[[c for c in queries if c in pt.model.query_columns(inp)]]
        queries = _rewritten(queries, topics, new_topics)
        if new_run is None:
            return queries
        out = frames.result_frame(new_run, queries)
        return out if run is None else self._with_columns_of(inp, run, out, new_run)

    def transform_inputs(self) -> list[list[str]]:
        results = ["qid", "query", "docno", "score"]
        if _reads_features(steps_of(self.stage)[0]):
            return [[*results, "features"]]
        try:
            self._applied(Topics((), ()), None)
        except NeedsRun:
            return [results]
        return [["qid", "query"], ["qid", "query_toks"], results]

    def schematic(self, *, input_columns: list[str] | None = None) -> dict[str, Any]:
        names = (repr(step).lstrip("<").partition("(")[0] for step in steps_of(self.stage))
        # Without a link of our own, PyTerrier would download its list of them.
        return {"label": " >> ".join(names), "help_url": None}

    def _validate(self, inp: pd.DataFrame) -> None:
        with pt.validate.any(inp, context=self) as modes:
            if _reads_features(steps_of(self.stage)[0]):
                modes.result_frame(["query", "features"])
            else:
                modes.columns(includes=["qid", "query"])
                modes.columns(includes=["qid", "query_toks"])

    def _read(self, inp: pd.DataFrame) -> tuple[pd.DataFrame, Topics, Run | None]:
        queries = frames.first_rows(inp)
        return queries, frames.topics_in(queries), frames.run_in(inp) if "docno" in inp else None

    def _applied(self, topics: Topics, run: Run | None) -> tuple[Topics, Run | None]:
        stage = self.stage
        if run is not None and isinstance(stage, Retrieve):  # as Terrier's retrievers do
            scores = score_run(stage.index, stage.scorer, topics, run) if len(run) else run.scores
            return topics, run.rescored(scores)
        if len(topics):
            return stage.transform(topics, run)
        # PyTerrier learns the columns from an empty frame, which cannot name any features.
        for step in steps_of(stage):
            if _reads_features(step):
                run = step.candidates(run)
            else:
                topics, run = step.transform(topics, run)
        return topics, run

    def _with_columns_of(
        self, inp: pd.DataFrame, run: Run, out: pd.DataFrame, new_run: Run
    ) -> pd.DataFrame:
        """Results keep what the input said of them, such as their text."""
        rows = _rows_in(run, new_run)
        if (are_new := (rows < 0).any()) and not self._has_noted:
            self._has_noted = True
            note(f"{self!r} was given results, but searched anew and found others too.")
        made = {*frames.QUERY_COLUMNS, *frames.RESULT_COLUMNS}
        # A new result has only its query's columns. Any other keeps its row's, whatever their name.
        kept = [c for c in inp if c not in made and not (c in out and (are_new or _is_history(c)))]
        if not are_new and inp["docno"].dtype != out["docno"].dtype:
            kept.append("docno")  # such as integers
        if not len(inp):  # there is no array to say how many features there are
            kept += [c for c in ("features", "feature_names") if c in inp]
        for column in kept:
            out[column] = inp[column].array.take(rows, allow_fill=True)
        return out

    def __repr__(self) -> str:
        return repr(self.stage)


class StageEstimator(StageTransformer, pt.Estimator):
    """For a stage with `Trainable` steps. Each `fit` starts from the untrained stage."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._untrained = stage

    def fit(
        self,
        topics_or_res_tr: pd.DataFrame,
        qrels_tr: pd.DataFrame,
        topics_or_res_va: Any = None,
        qrels_va: Any = None,
    ) -> None:
        if topics_or_res_va is not None:
            note(f"{self!r} holds out some training topics, and does not use the validation ones.")
        _, topics, run = self._read(topics_or_res_tr)
        qrels, steps = Qrels.from_frame(qrels_tr).select(topics.ids), []
        for step in steps_of(self._untrained):
            steps.append(step.fit(topics, run, qrels) if hasattr(step, "fit") else step)
            topics, run = steps[-1].transform(topics, run)
        self.stage = Pipeline(tuple(steps))


class TextLoader(pt.Transformer):
    """Adds `text`, all of a document's fields. `pt.text.get_text` chooses single fields."""

    def __init__(self, index: Index, fields: Sequence[str] | None = None) -> None:
        self.index, self.fields = index, fields

    def text_loader(self, fields: Sequence[str] = "*", *, verbose: bool = False) -> "TextLoader":
        if isinstance(fields, str):
            fields = self.index.fields if fields == "*" else [fields]
        for field in fields:
            self.index.field_number(field)  # refuses an unknown one now
        return TextLoader(self.index, fields)

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        pt.validate.columns(inp, includes=["docno"], context=self)
        rows, distinct = pd.factorize(inp["docno"].astype(str), use_na_sentinel=False)
        if self.fields is None:
            columns = {"text": self.index.texts(distinct)}
        else:
            documents = self.index.documents(distinct)
            stored = {own: self.index.fields[self.index.field_number(own)] for own in self.fields}
            columns = {own: [d.get(name, "") for d in documents] for own, name in stored.items()}
        return inp.assign(**{name: np.array(v, object)[rows] for name, v in columns.items()})

    def __repr__(self) -> str:
        return f"text({self.index.path.name})"


def _reads_features(step: Stage) -> bool:
    return hasattr(step, "feature_names")


def _is_history(column: object) -> bool:
    return str(column).removeprefix("query_").isdigit()


def _rewritten(queries: pd.DataFrame, before: Topics, after: Topics) -> pd.DataFrame:
    """`queries`, which held `before`, with the stage's changes and nothing else changed."""
    rows = pd.Index(before.ids, dtype=str).get_indexer(after.ids)
    if (rows < 0).any():
        raise UserError(f"the stage made up topic {after.ids[rows.argmin()]}; it must keep the ids")
    queries, made = queries.take(rows).reset_index(drop=True), frames.query_frame(after)
    has_new_text = after.texts != tuple(before.texts[row] for row in rows)
    if has_new_text:
        queries = pt.model.push_queries(queries) if "query" in queries else queries
        queries["query"] = made["query"]
    if replace(after, texts=before.texts[: len(after)]) != before:
        queries = queries.drop(columns=list(frames.REWRITES.values()), errors="ignore")
        queries = queries.join(made.drop(columns=["qid", "query"]))
        if "query" in queries and not has_new_text:
            queries["query"] = made["query"]  # Terrier's weights in it are now out of date
    return queries


def _rows_in(run: Run, new_run: Run) -> np.ndarray:
    """The row of the frame behind `run` that each row of `new_run` stems from, or -1."""
    if new_run.doc_ids is run.doc_ids:
        return new_run.docs
    old, new = (replace(own, features=None).to_frame() for own in (run, new_run))
    old = old.with_columns(row=pl.Series(run.docs))
    found = new.join(old, on=["topic_id", "doc_id"], how="left", maintain_order="left")
    return found["row"].fill_null(-1).to_numpy()
