"""A system's steps as data, from which the explorer makes the system again with no training.

docs/explorer.md describes the format.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import ir_lab as ir
from ir_lab.core.run import Run
from ir_lab.core.spec import format_spec, parse_spec
from ir_lab.core.stage import Stage, steps_of
from ir_lab.evaluation.fusion import Fuse
from ir_lab.experiments.runner import Steps, stages_in
from ir_lab.experiments.stages import FromFile, Top
from ir_lab.experiments.validation import Fitted
from ir_lab.lexical.feedback import FEEDBACK, NoFeedback
from ir_lab.lexical.models import SCORERS

Recipe = list[dict[str, Any]]
_INDEX_KEYS = {"Index": "index", "VectorIndex": "dense_index"}  # by name, so as not to load torch
# What decides a neural model's scores, apart from the machine.
MODEL_OPTIONS = ("revision", "max_tokens", "query_prefix", "document_prefix")


def indexes_in(stages: object) -> dict[str, str]:
    """The first index of each kind that `stages` use, under the manifest's key for it."""
    found: dict[str, str] = {}
    for stage in stages_in(stages):
        found = _index_of(stage) | found
    return found


@dataclass(frozen=True)
class RecipeWriter:
    """`texts` has an experiment file's words for a stage, by the stage's `id`.

    `indexes` are the collection's. `ranker_file` says where a trained stage's ranker is stored.
    """

    texts: Mapping[int, str]
    indexes: Mapping[str, str]
    ranker_file: Callable[[Stage], str | None]

    def recipe(self, steps: Steps) -> Recipe:
        return [self._step(stage) | self._own_index(stage) for stage in steps]

    def _step(self, stage: Any) -> dict[str, Any]:
        if type(stage) is Fuse:
            branches = [self.recipe(steps_of(branch)) for branch in stage.stages]
            weights = stage.weights and list(map(float, stage.weights))
            return {"fuse": branches, "method": stage.method, "weights": weights, "k": stage.k}
        if type(stage) is ir.Features and _are_ours(stage.scorers):
            runs = {name: self._source(source) for name, source in stage.runs.items()}
            return {"features": list(map(repr, stage.scorers)), "runs": runs}
        if isinstance(stage, FromFile):
            return {"unsaved": "it reads a run that was made elsewhere"}
        if type(stage).__name__ == "LuceneRetrieve":
            return {"unsaved": "it searches a Lucene index, which the explorer does not open"}
        if getattr(stage, "qrels", None) is not None:
            return {"unsaved": "it feeds back judgments, which the study does not keep"}
        if text := self.texts.get(id(stage)) or _spelled(stage):
            return {"step": text} | _model_options(stage)
        if isinstance(stage, Fitted | ir.Ranker) and (file := self.ranker_file(stage)):
            return {"ranker": file}
        return {"unsaved": f"the study does not keep its step {stage!r:.200}"}

    def _source(self, source: Run | Stage) -> Recipe:
        if isinstance(source, Run):
            return [{"unsaved": "one of its features is a run that was made elsewhere"}]
        return self.recipe(steps_of(source))

    def _own_index(self, stage: Stage) -> dict[str, str]:
        own = _index_of(stage).items()
        return {key: path for key, path in own if path != self.indexes.get(key, path)}


def _index_of(stage: Stage) -> dict[str, str]:
    index: Any = vars(stage).get("index")
    key = _INDEX_KEYS.get(type(index).__name__)
    return {key: str(index.path)} if key else {}


def _model_options(stage: Any) -> dict[str, Any]:
    if not hasattr(getattr(stage, "model", None), "reload"):
        return {}
    given = stage.model.reload.keywords
    return {"model_options": {k: given[k] for k in MODEL_OPTIONS if given.get(k) is not None}}


def _are_ours(scorers: Iterable[object]) -> bool:
    return all(type(scorer) in SCORERS for scorer in scorers)


def _spelled(stage: Any) -> str | None:
    """A stage that was made in Python, in the words of an experiment file."""
    if type(stage) is ir.Retrieve and _are_ours([stage.scorer]):
        name, arguments = parse_spec(repr(stage.scorer))
        return format_spec(name, arguments | {"k": stage.k})
    if type(stage) is NoFeedback:
        return "no-feedback"
    if type(stage) in (*FEEDBACK, Top):
        return repr(stage)
    if not (type(stage).__module__.startswith("ir_lab.dense.") and _index_of(stage)):
        return None
    if type(stage) is ir.DenseRetrieve:
        method = {"approximate": repr(stage.approximate)} if stage.approximate else {}
        return None if stage.query_vectors else format_spec("dense", {"k": stage.k, **method})
    if stage.query_vectors or stage.passages is not None:
        return None
    name = repr(stage).partition("(")[0]  # neural-rerank or neural-feature
    return format_spec(name, {"model": str(stage.model.name)} if stage.model else {})
