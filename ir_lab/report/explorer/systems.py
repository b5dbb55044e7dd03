"""A study's system, at work again: for new queries, expanded queries and explanations."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ir_lab.core.errors import UserError
from ir_lab.core.run import Hit
from ir_lab.core.stage import Pipeline, Stage
from ir_lab.core.topics import Topics
from ir_lab.experiments.recipes import Recipe
from ir_lab.lexical.retrieve import Retrieve
from ir_lab.report.explorer.workshop import NeedsModel, Workshop

_CHECKED_HITS = 10
_NEURAL_NOISE = 0.01  # of the scores' size. They vary with the batch and the machine's precision.
_CHANGED = "it no longer gives the study's scores, so its index or code has changed"


class Scoring(NamedTuple):
    """A system's last search, and the query as the steps before it left it."""

    retrieve: Retrieve
    topic: Topics


class System:
    """`entry` is its part of the manifest. A new query goes to the fold numbered `usual`, from 0.

    What it cannot do is a UserError, which reads on from "because".
    """

    def __init__(self, entry: dict[str, Any], workshop: Workshop, usual: int = 0) -> None:
        self._folds, self._workshop, self._usual = entry["folds"], workshop, usual
        self._pipeline = entry["pipeline"]
        self._fold_of = {
            topic_id: number
            for number, fold in enumerate(self._folds)
            for topic_id in fold.get("topic_ids", ())
        }
        self.has_changed = False
        self.is_ready = False  # whether it has been seen to work with no neural model
        self._neural_check: Callable[..., None] | None = None  # due when its model is loaded

    def describe(self, topic_id: str | None) -> str:
        """The steps that ranked a topic, or that rank a new query."""
        if not self._folds:
            return "a run that was made elsewhere"
        number = self._fold_of.get(topic_id, self._usual)
        recipe = self._folds[number].get("steps", [])
        is_known = recipe and not any("unsaved" in step for step in recipe)
        steps = _summary(recipe) if is_known else self._pipeline
        return f"fold {number + 1} of {len(self._folds)}: {steps}" if self._folds[1:] else steps

    def search(self, query: Topics) -> list[Hit]:
        stages = self._stages(self._recipe(None), load_models=True)
        return Pipeline(stages).run(query).hits(query.ids[0])

    def scoring(self, topic: Topics, topic_id: str | None, *, load_models: bool) -> Scoring:
        """`topic_id` is the study's own for `topic`, or None for a new query."""
        recipe = list(self._recipe(topic_id))
        while recipe[-1].get("step", "").lower().startswith("top("):
            recipe.pop()
        if "fuse" in recipe[-1]:
            raise UserError(f"it fuses {len(recipe[-1]['fuse'])} rankings, and sees no terms")
        if "ranker" in recipe[-1]:
            raise UserError("it is a learned function of features, not a sum over terms")
        last = None
        with suppress(NeedsModel):
            [last] = self._stages(recipe[-1:], load_models=False)
        if not isinstance(last, Retrieve):
            raise UserError(f"its last step, {_summary(recipe[-1:])}, is not a sum over terms")
        earlier = self._stages(recipe[:-1], load_models=load_models)
        return Scoring(last, Pipeline(earlier).transform(topic, None)[0])

    def rehearse(self, topics: Topics, stored: Callable[[str], list[Hit]]) -> None:
        """Rank a topic of each fold, which loads all that is slow and shows what has changed."""
        for fold in self._folds:
            ids = fold.get("topic_ids", topics.ids)
            topic_id = next((own for own in ids if stored(own)), None)
            if topic_id is None:
                continue
            check = partial(self._check, topics.select(topic_id), stored(topic_id))
            try:
                check(load_models=False)
            except NeedsModel:
                self._neural_check = check
                return
            except UserError:  # it comes again when a page asks
                return
            self.is_ready = not self.has_changed

    def _check(self, topic: Topics, stored: list[Hit], *, load_models: bool) -> None:
        [topic_id], stored = topic.ids, stored[:_CHECKED_HITS]
        stages = self._made(self._recipe(topic_id), load_models=load_models)
        hits = Pipeline(stages).run(topic).hits(topic_id)
        scores = {hit.doc_id: hit.score for hit in hits}
        slack = _NEURAL_NOISE * max(abs(hit.score) for hit in stored) if load_models else 0
        n_same = sum(is_same_score(scores.get(h.doc_id, math.nan), h.score, slack) for h in stored)
        # Noise can also swap neighbours, which a cutoff or a fusion then makes more of.
        self.has_changed |= n_same < len(stored) * (0.5 if load_models else 1)

    def _recipe(self, topic_id: str | None) -> Recipe:
        if not self._folds:
            raise UserError("it is a run that was made elsewhere")
        if not (recipe := self._folds[self._fold_of.get(topic_id, self._usual)].get("steps")):
            raise UserError("the study does not record its steps; run the study again")
        return recipe

    def _stages(self, recipe: Recipe, *, load_models: bool) -> tuple[Stage, ...]:
        if load_models and self._neural_check:
            self._neural_check(load_models=True)
            self._neural_check = None
        if self.has_changed:
            raise UserError(_CHANGED)
        return self._made(recipe, load_models=load_models)

    def _made(self, recipe: Recipe, *, load_models: bool) -> tuple[Stage, ...]:
        try:
            return self._workshop.stages(recipe, load_models=load_models)
        except OSError as error:
            raise UserError(f"it cannot be loaded: {error}") from None


def _summary(recipe: Recipe) -> str:
    """
    >>> _summary([{"fuse": [[{"step": "bm25"}], [{"step": "dense"}]]}, {"features": []}])
    'fuse(bm25, dense) >> features'
    """
    return " >> ".join(
        f"fuse({', '.join(map(_summary, step['fuse']))})"
        if "fuse" in step
        else step.get("step") or next(iter(step))
        for step in recipe
    )


def is_same_score(first: float, second: float, slack: float = 0) -> bool:
    """Runs hold single precision."""
    return math.isclose(first, second, rel_tol=1e-4, abs_tol=1e-5 + slack)
