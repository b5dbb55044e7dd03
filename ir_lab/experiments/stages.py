"""The stages that an experiment file can name, beside the lexical models.

To add one, add a line to `STAGES`: its name, and a class or a function that makes it. That gets

- `index`, `vectors` (the dense index) and `setting` from the collection, if it has such
  parameters, and `qrels` too where the step says `judged=true`;
- `k` and `seed` from the top of the file, unless the step gives its own;
- any other parameter from the step, read as its annotated type. A `Path` is an input file, and so
  is a class with a `load` method, which is called on it.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import ir_lab as ir
from ir_lab.core.errors import UserError
from ir_lab.core.fingerprint import fingerprint
from ir_lab.core.run import Run, checked_depth
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.evaluation.matching import run_for_topics

if TYPE_CHECKING:
    from ir_lab.experiments.collection import Collection
    from ir_lab.experiments.pipelines import Setting

STAGES: dict[str, str] = {
    "rm3": "ir_lab:RM3",
    "rocchio": "ir_lab:Rocchio",
    "ratio": "ir_lab:Ratio",
    "no-feedback": "ir_lab:NoFeedback",
    "classifier-filter": "ir_lab.experiments.classical:classifier_filter",
    "classifier-prior": "ir_lab.experiments.classical:classifier_prior",
    "classifier-rerank": "ir_lab:ClassifierRerank",
    "tag-queries": "ir_lab:TagQueries",
    "hmm": "ir_lab:HMMRetrieve",
    "vector-expansion": "ir_lab:VectorExpansion",
    "translation-lm": "ir_lab:TranslationLM",
    "dense": f"{__name__}:dense",
    "lucene": f"{__name__}:lucene",
    "neural-rerank": f"{__name__}:neural_rerank",
    "neural-feature": f"{__name__}:neural_feature",
    "fuse": f"{__name__}:fuse",
    "top": f"{__name__}:Top",
    "run": f"{__name__}:FromFile",
    "features": f"{__name__}:features",
    "train": "ir_lab:Train",
    "rerank": f"{__name__}:rerank",
}


class Top(Stage):
    """The first `k` results, as candidates for a costly stage."""

    def __init__(self, k: int) -> None:
        self.k = checked_depth(k)

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        return topics, self.candidates(run).top(self.k)

    def __repr__(self) -> str:
        return f"top(k={self.k})"


class FromFile(Stage):
    """A run that was made elsewhere."""

    topicwise = False

    def __init__(self, file: Path) -> None:
        self.file = file

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        names = {"name": str(self.file), "other": "the collection's topics"}
        return topics, run_for_topics(Run.read(self.file), topics.ids, **names).select(topics.ids)

    def __repr__(self) -> str:
        return f"run(file={self.file.name})"


def dense(vectors: Any, k: int, approximate: str | None = None) -> Stage:
    return ir.DenseRetrieve(vectors, k=k, approximate=approximate)


def lucene(
    setting: "Collection", k: int, model: str = "bm25", feedback: str | None = None
) -> Stage:
    return ir.LuceneRetrieve(setting.lucene, model, feedback=feedback, k=k)


def neural_rerank(setting: "Setting", model: str | None = None) -> Stage:
    return _neural(ir.NeuralRerank, setting, model)


def neural_feature(setting: "Setting", model: str | None = None) -> Stage:
    return _neural(ir.NeuralFeature, setting, model)


def fuse(
    setting: "Setting", systems: str, k: int, method: str = "rrf", weights: str | None = None
) -> Stage:
    try:
        shares = None if weights is None else list(map(float, _listed(weights)))
    except ValueError:
        raise UserError(f"weights takes numbers such as '0.7, 0.3', not {weights!r}") from None
    return ir.Fuse(list(map(setting.system, _listed(systems))), method, weights=shares, k=k)


def features(setting: "Setting", systems: str = "") -> Stage:
    return ir.Features(setting.index, runs={n: setting.system(n) for n in _listed(systems)})


def rerank(model: Path) -> Stage:
    return ir.Ranker.load(model)


def _neural(kind: Any, setting: "Setting", name: str | None) -> Stage:
    from ir_lab.dense.models import Checkpoint

    if name is None:
        return kind(setting.vectors)
    model = setting.model(name)
    stage = kind(setting.index, model)
    # A cross-encoder does not know its own revision, and so has no fingerprint.
    stage.cache_key = fingerprint(kind, setting.index, Checkpoint.find(model.name), model.precision)
    return stage


def _listed(text: str) -> list[str]:
    return [item.removeprefix("@") for item in text.replace(",", " ").split()]
