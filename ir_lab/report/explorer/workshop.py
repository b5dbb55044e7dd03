"""Stages, made again from the recipes in a study's manifest."""

import copy
import json
from pathlib import Path
from typing import Any, NoReturn

import ir_lab as ir
from ir_lab.core.errors import UserError
from ir_lab.core.stage import Pipeline, Stage
from ir_lab.experiments.pipelines import build_step
from ir_lab.experiments.recipes import MODEL_OPTIONS, Recipe
from ir_lab.experiments.study_file import located
from ir_lab.experiments.study_folder import Study
from ir_lab.index.index import Index


class NeedsModel(Exception):
    """The stage is neural. It is slow to load and may be a download, so it waits to be asked."""


class Workshop:
    """The `Setting` of one collection. `paths` has its `index` and `dense_index`, if any."""

    def __init__(
        self, study: Study, paths: dict[str, str], *, k: int, seed: int, run_code: bool
    ) -> None:
        self.k, self.seed = k, seed
        self._study, self._paths, self._run_code = study, paths, run_code
        self._loads_models = False
        self._model_options: dict[str, Any] = {}
        self._made: dict[str, Any] = {}

    def stages(self, recipe: Recipe, *, load_models: bool) -> tuple[Stage, ...]:
        stages = []
        for step in recipe:
            if (key := json.dumps(step)) not in self._made:
                own = copy.copy(self)
                own._loads_models = load_models
                own._model_options = step.get("model_options", {})
                own._paths = self._paths | {k: v for k, v in step.items() if k.endswith("index")}
                self._made[key] = own._stage(step)
            stages.append(self._made[key])
        return tuple(stages)

    def _stage(self, step: dict[str, Any]) -> Stage:
        def pipeline(recipe: Recipe) -> Stage:
            return Pipeline(self.stages(recipe, load_models=self._loads_models))

        match step:
            case {"step": text}:
                return build_step(text, self)
            case {"ranker": file}:
                return ir.Ranker.load(self._study.path(file))
            case {"fuse": branches, "method": method, "weights": weights, "k": k}:
                return ir.Fuse(list(map(pipeline, branches)), method, weights=weights, k=k)
            case {"features": scorers, "runs": runs}:
                sources = {name: pipeline(recipe) for name, recipe in runs.items()}
                return ir.Features(self.index, scorers=scorers, runs=sources)
        raise UserError(step.get("unsaved", "it has a step that this ir_lab does not know"))

    @property
    def index(self) -> Index:
        return self._opened(Index, "index", "give one with --index")

    @property
    def vectors(self) -> Any:
        self._ask_for_models()
        return self._opened(ir.VectorIndex, "dense_index", "run the study again, with the cache")

    def model(self, name: str) -> Any:
        self._ask_for_models()
        from ir_lab.dense.rerank import load_model

        # No others, since a study from anyone could ask for trust_remote_code.
        options = {k: v for k, v in self._model_options.items() if k in MODEL_OPTIONS}
        return load_model(self._input(name) if self._input(name).is_dir() else name, **options)

    def file(self, name: str) -> Path:
        if not (path := self._input(name)).is_file():
            raise UserError(f"it needs {name}, which is not at {path}")
        return path

    def code(self, name: str) -> Path:
        if not self._run_code:
            raise UserError(f"it would run the code in {name}; if you trust it, give --run-code")
        return self.file(name)

    @property
    def qrels(self) -> NoReturn:
        raise UserError("it feeds back judgments, which the study does not keep")

    def system(self, name: str) -> NoReturn:
        raise UserError(f"it uses {name} in a way that the study does not record")

    def _ask_for_models(self) -> None:
        if not self._loads_models:
            raise NeedsModel

    def _input(self, name: str) -> Path:
        experiment_file = self._study.manifest.get("file", "experiment.toml")
        return Path(located(name, (self._study.folder.resolve() / experiment_file).resolve()))

    def _opened(self, kind: Any, key: str, way_out: str) -> Any:
        noun = key.replace("_", " ")
        if not (name := self._paths.get(key)):
            raise UserError(f"the study names no {noun} that the explorer reads; {way_out}")
        path = Path(name) if Path(name).is_absolute() else self._study.path(name)
        if not path.is_dir():
            raise UserError(f"the study's {noun} is no longer at {path}; {way_out}")
        if (made := f"{key} {path}") not in self._made:
            self._made[made] = kind.open(path)
        return self._made[made]
