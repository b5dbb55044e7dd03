"""Cross-validation over topics: each topic is ranked by what was tuned and trained on others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from math import ceil, prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ir_lab.core.checksums import digest
from ir_lab.core.errors import UserError
from ir_lab.core.executor import Advance, spread, wanted_tasks
from ir_lab.core.fingerprint import fingerprint
from ir_lab.core.pack import PackWriter
from ir_lab.core.progress import progress
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.stage import Pipeline, Stage, steps_of
from ir_lab.core.topics import Topics
from ir_lab.evaluation.fusion import Fuse
from ir_lab.evaluation.measures import Measure
from ir_lab.evaluation.rankings import Rankings
from ir_lab.evaluation.scoring import trimmed
from ir_lab.experiments import states
from ir_lab.experiments.learning import Point, Trainable, Tune, check_grid_size
from ir_lab.experiments.residual import Residual
from ir_lab.experiments.runner import Runner, Steps, stages_in
from ir_lab.experiments.tuning import Choice, Tuning

Ids = tuple[str, ...]
Candidate = tuple[Point, Steps]
_TASKS_FOR_EACH = 4  # points differ in cost more than shards do


class Fold(NamedTuple):
    train: Ids
    test: Ids


def folds_of(ids: Ids, judged: set[str], n_folds: int, seed: int) -> list[Fold]:
    """Deal the topics out at random, whatever their order. Only judged ones are trained on.

    >>> [fold.test for fold in folds_of(("a", "b", "c"), {"a", "b", "c"}, 2, seed=0)]
    [('b', 'c'), ('a',)]
    """
    usable = sorted(judged.intersection(ids))
    if len(usable) < n_folds:
        raise UserError(f"{len(usable)} judged topics are too few for {n_folds} folds; lower folds")
    dealt = [*np.random.default_rng(seed).permutation(usable).tolist(), *sorted(set(ids) - judged)]
    fold_of = {topic_id: place % n_folds for place, topic_id in enumerate(dealt)}
    return [
        Fold(
            tuple(i for i in ids if fold_of[i] != fold and i in judged),
            tuple(i for i in ids if fold_of[i] == fold),
        )
        for fold in range(n_folds)
    ]


def candidates(stage: Stage) -> list[Candidate]:
    """Each way of putting a grid's point in the place of every `Tune` in `stage`."""
    if isinstance(stage, Tune):
        made = stage.candidates_by_point()
        return [(_merged([p, inner]), steps) for p, s in made for inner, steps in candidates(s)]
    if not (isinstance(stage, Pipeline | Fuse) and holds(stage, Tune)):
        return [({}, steps_of(stage))]
    options = [candidates(part) for part in stage.stages]
    check_grid_size(prod(map(len, options)))
    found = []
    for chosen in product(*options):
        parts = tuple(Pipeline(steps) for _, steps in chosen)
        found.append((_merged([p for p, _ in chosen]), steps_of(replace(stage, stages=parts))))
    return found


def holds(stages: object, kind: type | tuple[type, ...]) -> bool:
    return any(isinstance(stage, kind) for stage in stages_in(stages))


class Fitted(Stage):
    """A trainable stage and its training data. It trains only if the cache lacks its results."""

    topicwise = False

    def __init__(self, stage: Trainable, before: Steps, train: Ids, study: "Validation") -> None:
        self._stage, self._before, self._train = stage, before, train
        self._runner, self._qrels = study.runner, study.judgments.select(train)
        self._fitted: Stage | None = None
        data = fingerprint([self._runner.topic_keys[i] for i in train], self._qrels)
        self.cache_key = self._runner.combined(self._runner.key((*before, stage)), data)

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run | None]:
        self.files()
        if self._fitted is None:
            with TemporaryDirectory() as scratch:  # its files are in the cache already
                self._fit(Path(scratch))
        assert self._fitted is not None
        return self._fitted.transform(topics, run)

    def files(self) -> list[Path]:
        """What training left, such as a click log and a model."""
        cache = self._runner.cache(self.cache_key)
        return cache.files("trained", self.cache_key, repr(self), self._fit)

    def _fit(self, folder: Path) -> None:
        given = self._runner.state(self._before, self._train)
        self._fitted = self._stage.fit_and_save(*given, self._qrels, folder)
        if not isinstance(self._fitted, Stage):
            raise UserError(f"{self._stage!r} must return a stage from its training")

    def __repr__(self) -> str:
        return repr(self._stage)


@dataclass(frozen=True)
class Validation:
    """`n_folds` and `seed` also divide a fold's training topics, to tune what is trained.

    Stages train on all `judgments`, and results are scored on the `residual` collection.
    `depth` and `drop_self` are those of `evaluate`.
    """

    runner: Runner
    judgments: Qrels
    residual: Residual
    n_folds: int
    seed: int
    depth: int | None
    drop_self: bool

    def scored(self, run: Run) -> Run:
        """The results that count, alike in tuning, in the table and in a saved study."""
        return trimmed(self.residual.run(run), depth=self.depth, drop_self=self.drop_self)

    @cached_property
    def qrels(self) -> Qrels:
        return self.residual.qrels(self.judgments)

    def folds(self, ids: Ids) -> list[Fold]:
        return folds_of(ids, set(self.qrels.topic_ids), self.n_folds, self.seed)

    def fitted(self, steps: Steps, train: Ids, before: Steps = ()) -> Steps:
        """`steps`, with each trainable one bound to the topics `train`."""
        done = before
        for step in steps:
            if isinstance(step, Trainable):
                step = Fitted(step, done, train, self)
            elif isinstance(step, Fuse) and holds(step, Trainable):
                branches = [Pipeline(self.fitted(steps_of(b), train, done)) for b in step.stages]
                step = replace(step, stages=branches)
            done += (step,)
        return done[len(before) :]

    def tune(
        self, options: Sequence[Candidate], folds: list[Fold], label: str, measure: Measure
    ) -> tuple[list[Steps], Tuning]:
        """The best option for each fold, by its training topics alone."""
        judged = set(self.qrels.topic_ids)
        tuned_on = {i for fold in folds for i in fold.train}
        pool = tuple(i for i in self.runner.topics.ids if i in tuned_on)
        prefixes = [[self.runner.key(s[:n]) for n in range(1, len(s))] for _, s in options]
        uses = Counter(key for keys in prefixes for key in keys)
        # Only the steps that points share are worth storing.
        kept = [sum(uses[key] > 1 for key in keys) for keys in prefixes]
        scorer = _Scorer(self, measure)
        grid = _Grid(scorer, [steps for _, steps in options], kept, pool, folds)
        size = ceil(len(options) / (_TASKS_FOR_EACH * wanted_tasks()))
        tasks = [slice(start, start + size) for start in range(0, len(options), size)]
        with progress("Tuning", len(options)) as advance:
            rows = list(chain.from_iterable(spread(grid.figures, tasks, advance)))
        surface, by_fold = [row[0] for row in rows], [row[1:] for row in rows]
        chosen, choices = [], []
        for fold, figures in zip(folds, np.transpose(by_fold), strict=True):
            point, steps = options[int(np.round(figures, 12).argmax())]
            chosen.append(self.fitted(steps, fold.train))
            test = tuple(i for i in fold.test if i in judged)
            held_out = scorer.summary(scorer.values(chosen[-1], test), test)
            choices.append(Choice(point, float(figures.max()), held_out, test))
        return chosen, Tuning(label, [point for point, _ in options], surface, choices)


class _Grid(NamedTuple):
    scorer: "_Scorer"
    points: list[Steps]
    kept: list[int]
    pool: Ids
    folds: list[Fold]

    def figures(self, points: slice, advance: Advance) -> list[list[float]]:
        """For each point, its figure on the `pool`, and then on each fold's training topics."""
        rows, groups = [], [self.pool, *(fold.train for fold in self.folds)]
        for steps, keep in zip(self.points[points], self.kept[points], strict=True):
            if holds(steps, Trainable):
                values = [self.scorer.cross_validated(steps, ids) for ids in groups]
            else:
                values = [self.scorer.values(steps, self.pool, keep=keep)] * len(groups)
            rows.append(list(map(self.scorer.summary, values, groups)))
            advance(1)
        return rows


class _Scorer:
    """Per-topic values of one measure. They are cached, since a grid's runs are too large to be."""

    def __init__(self, study: Validation, measure: Measure) -> None:
        self._study, self._measure = study, measure
        self._measure_key = fingerprint(measure, study.depth, study.drop_self)
        grades = study.qrels.to_dict()
        self._keys = {
            topic_id: digest(key, grades[topic_id], study.residual.seen.get(topic_id))
            for topic_id, key in study.runner.topic_keys.items()
            if topic_id in grades
        }

    def summary(self, values: dict[str, float], ids: Ids) -> float:
        return self._measure.summary(np.array([values[i] for i in ids]))

    def cross_validated(self, steps: Steps, ids: Ids) -> dict[str, float]:
        values: dict[str, float] = {}
        for fold in self._study.folds(ids):
            values |= self.values(self._study.fitted(steps, fold.train), fold.test)
        return values

    def values(self, steps: Steps, ids: Ids, keep: int | None = None) -> dict[str, float]:
        runner = self._study.runner
        key = runner.combined(runner.key(steps), self._measure_key)
        folder = runner.cache(key).entry("tuning", key, repr(Pipeline(steps)))
        wanted = {i: self._keys[i] for i in ids}
        values: dict[str, float] = {}
        for found, held in states.stored(folder, wanted, lambda pack: pack.facts["values"]):
            values |= {i: held[i] for i in found}
        if wanted:
            run = self._study.scored(runner.run(steps, list(wanted), keep=keep))
            qrels = self._study.qrels.select(wanted)
            computed = self._measure(Rankings.of(run, qrels)).tolist()
            new = dict(zip(qrels.topic_ids, computed, strict=True))
            with PackWriter(folder, "values") as pack:
                pack.finish(keys=wanted, values=new)
            values |= new
        return values


def _merged(points: Sequence[Point]) -> Point:
    """Two grids may use one name for different parameters."""
    merged: Point = {}
    for name, value in (item for point in points for item in point.items()):
        while name in merged:
            name += "'"
        merged[name] = value
    return merged
