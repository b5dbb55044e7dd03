"""Finding an experiment file's mistakes before any work: every system is made, with no index."""

from typing import Any, NoReturn, get_args

import ir_lab as ir
from ir_lab.core.errors import UserError
from ir_lab.core.run import Run
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.evaluation.matching import IdRule
from ir_lab.evaluation.significance import Significance
from ir_lab.evaluation.spelling import DEFAULT_MEASURES, parse_measures
from ir_lab.experiments.collection import Collection
from ir_lab.experiments.learning import Trainable, Tune
from ir_lab.experiments.residual import judged_prefixes
from ir_lab.experiments.runner import Steps
from ir_lab.experiments.stages import Top
from ir_lab.experiments.study_file import blaming
from ir_lab.experiments.validation import candidates, holds
from ir_lab.index.index import Index
from ir_lab.interop.java import anserini_jar, find_java
from ir_lab.lexical.feedback import FEEDBACK, Feedback


class _TooEarly(Exception):
    """A stage has got past its parameters, and wants its index or model."""


class _Unbuilt:
    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        raise _TooEarly


class _StandIn(Stage):
    def transform(self, topics: Topics, run: Run | None) -> NoReturn:
        raise _TooEarly


class Rehearsal(Collection):
    def checked(self) -> Collection:
        """The real collection, if the file has no mistake."""
        path, settings = self.study.path, self.study.settings
        with blaming(path, "measures"):
            parse_measures(DEFAULT_MEASURES if settings.measures is None else settings.measures)
        with blaming(path):
            Significance(settings.test, settings.correction, settings.alpha)  # type: ignore[arg-type]
            if settings.ids not in get_args(IdRule):
                raise UserError.unknown("ids", settings.ids, get_args(IdRule))
        with blaming(path, f"collections.{self.name}"):
            _ = self.entry.lucene_index or self.analyzer, self.data
        for name, entry in self.study.pipelines.items():
            with blaming(path, self.study.key_of(name)):
                if entry.tune_for:
                    parse_measures(entry.tune_for)
                for _point, steps in candidates(self.system(name)):
                    if name in settings.systems:
                        _check_order(steps)
                        _check_learning(steps)
        real = Collection(self.study, self.name, self.inputs, self._cache, run_code=self._run_code)
        real.data = self.data
        return real

    @property
    def index(self) -> Index:
        if self.entry.index:
            return super().index
        self._require(self._has_documents, "documents or an index")
        _ = self.analyzer
        return type("Index", (_Unbuilt, Index), {"has_positions": self.entry.positions})()

    @property
    def vectors(self) -> Any:
        if self.entry.dense_index:
            return super().vectors
        self._require(self._has_documents and self.entry.encoder, "an encoder or a dense_index")
        return type("VectorIndex", (_Unbuilt, ir.VectorIndex), {})()

    @property
    def lucene(self) -> Any:
        find_java(), anserini_jar()
        if self.entry.lucene_index:
            return super().lucene
        self._require(self._has_documents, "documents or a lucene_index")
        self._lucene_analyzer()
        return type("LuceneIndex", (_Unbuilt, ir.LuceneIndex), {})()

    def model(self, name: str) -> NoReturn:
        raise _TooEarly

    @property
    def _has_documents(self) -> bool:
        return self.entry.demo or bool(self.entry.documents)

    def _require(self, holds: object, what: str) -> None:
        if not holds:
            raise UserError(f"this needs {what} in [collections.{self.name}]")

    def _step(self, text: str) -> Stage:
        try:
            step = super()._step(text)
        except _TooEarly:
            return _StandIn()
        if isinstance(step, ir.Retrieve) and not self.entry.index:
            reads_positions = step.scorer.adds_patterns or isinstance(step.scorer, ir.BM25F)
            self._require(self.entry.positions or not reads_positions, "positions = true")
        return step


def _check_order(steps: Steps) -> None:
    has_run = False
    for step in steps:
        if isinstance(step, Feedback | Top | ir.Features | ir.Train | ir.Ranker) and not has_run:
            raise UserError(f"{step!r} needs a run; put a model such as bm25 before it, with >>")
        has_run = not isinstance(step, tuple(FEEDBACK))
    if not has_run:
        raise UserError(f"{steps[-1]!r} only rewrites queries; put a model after it, with >>")


def _check_learning(steps: Steps) -> None:
    for place, step in enumerate(steps):
        if isinstance(step, ir.Features) and holds(step, (Tune, Trainable)):
            raise UserError("features cannot take a system that is tuned or trained; fuse with it")
        adders = (ir.Features, ir.NeuralFeature, _StandIn)
        if isinstance(step, ir.Train | ir.Ranker) and not holds(steps[:place], adders):
            raise UserError(f"{step!r} ranks by features; put features before it, with >>")
    list(judged_prefixes(steps))  # it refuses those that cannot be scored
