"""`experiment`: run several systems on the same topics, and score them side by side."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache as remembered
from pathlib import Path
from typing import Any, NamedTuple

from ir_lab.core.arguments import require_counts
from ir_lab.core.errors import StrPath, UserError, some_of
from ir_lab.core.fingerprint import fingerprint
from ir_lab.core.provenance import Sidecar
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.evaluation.report import Report
from ir_lab.evaluation.scoring import LazyRuns, evaluate
from ir_lab.evaluation.spelling import DEFAULT_MEASURES, parse_measures
from ir_lab.experiments import states
from ir_lab.experiments.cache import Cache
from ir_lab.experiments.learning import Trainable, Tune
from ir_lab.experiments.residual import Residual
from ir_lab.experiments.runner import Runner, Steps, stages_in
from ir_lab.experiments.states import State
from ir_lab.experiments.study_folder import Study
from ir_lab.experiments.tuning import Tuning
from ir_lab.experiments.validation import Candidate, Fold, Validation, candidates, holds


class Plan(NamedTuple):
    """How a system ranks: the steps for each fold's test topics."""

    steps: list[Steps]
    folds: list[Fold]
    tuning: Tuning | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Experiment(Report):
    """A Report that also has each system's `runs`, and the `tuning` of those with a grid."""

    topics: Topics
    qrels: Qrels
    runs: Mapping[str, Run]
    plans: Mapping[str, Plan]
    pipelines: Mapping[str, str]
    remarks: tuple[str, ...]
    id_rule: str = "checked"

    @property
    def tuning(self) -> dict[str, Tuning]:
        return {name: plan.tuning for name, plan in self.plans.items() if plan.tuning}

    def notes(self) -> list[str]:
        return [*super().notes(), *self.remarks]

    def save(
        self, folder: StrPath, *, collection: str = "main", copy_indexes: bool = False
    ) -> Study:
        """Write the runs, tables and manifest, as `ir-lab run` does.

        With `copy_indexes`, the study can be explored wherever it is sent.
        """
        from ir_lab.experiments.recipes import indexes_in
        from ir_lab.experiments.study_writer import writing_study

        data = {"topics": self.topics, "qrels": self.qrels}
        inputs: dict[str, str | None] = {name: fingerprint(value) for name, value in data.items()}
        sidecar = Sidecar([], {"seed": self.significance.seed, "ids": self.id_rule}, inputs)
        indexes: dict[str, Any] = indexes_in([plan.steps for plan in self.plans.values()])
        with writing_study(Path(folder)) as writer:
            writer.add(
                collection, self, sidecar, self.pipelines, copy_indexes=copy_indexes, **indexes
            )
            writer.finish({})
        return Study.open(folder)


def experiment(
    systems: Mapping[str, Stage | Run],
    topics: Topics,
    qrels: Qrels,
    measures: str | Iterable[str] = DEFAULT_MEASURES,
    *,
    baseline: str | None = None,
    folds: int = 5,
    train: Topics | None = None,
    allow_seen_topics: bool = False,
    depth: int | None = None,
    drop_self: bool = False,
    seed: int = 0,
    cache: StrPath | bool = True,
    **options: Any,
) -> Experiment:
    """Average over the judged ones among `topics`. `options` are those of `evaluate`.

    Systems with a `Tune` or a `Trainable` learn from `train`, whose judgments are in `qrels` too,
    or else by cross-validation in `folds` folds. Scoring a system on topics that it learned from
    takes `allow_seen_topics`. `cache` is a folder, True for the usual one, or False.
    `depth` and `drop_self` cut the runs themselves, as they do in `evaluate`.
    A mistake in the arguments shows before any system runs.
    """
    _check_types(systems, topics, qrels, train)
    require_counts(least=2, folds=folds)
    if depth is not None:
        require_counts(depth=depth)
    measures = measures if isinstance(measures, str) else list(measures)
    every = _with_training_topics(topics, train)
    qrels = qrels.matched_to(every.ids)  # once, and not again for each system
    runner = Runner(every, Cache.at(None if cache is True else cache) if cache else None)
    stages = {name: system for name, system in systems.items() if isinstance(system, Stage)}
    options_of = {name: candidates(stage) for name, stage in stages.items()}
    learners = [name for name, stage in stages.items() if holds(stage, (Tune, Trainable))]
    if learners and options.get("ids") in ("loose", "position"):
        raise UserError(f"{learners[0]} learns from the qrels, so their ids must match; drop ids")
    tuned_by = {
        name: _tuning_measure(stage, measures, options.get("rel", 1))
        for name, stage in stages.items()
        if holds(stage, Tune)
    }
    remarks = []
    for name in stages:
        learned_from = train.ids if train and name in learners else ()
        remarks += _seen_topics(name, options_of[name], learned_from, topics, allow_seen_topics)
        for _, steps in options_of[name]:
            runner.key(steps)  # now, before anything has run and changed its state
    residual = Residual.of([steps for own in options_of.values() for _, steps in own], runner)
    validation = Validation(runner, qrels, residual, folds, seed, depth, drop_self)
    split = _split(validation, topics, train) if learners else []
    remarks += [_how_learned(learners, split, train, seed)] if learners else []

    @remembered
    def plan(name: str) -> Plan:
        steps = options_of[name][0][1]
        if name in tuned_by:
            chosen, tuning = validation.tune(options_of[name], split, *tuned_by[name])
            return Plan(chosen, split, tuning)
        if name in learners:
            return Plan([validation.fitted(steps, fold.train) for fold in split], split)
        return Plan([steps], [Fold((), topics.ids)])

    def run(name: str) -> Run:
        if isinstance(system := systems[name], Run):
            return validation.scored(system)
        parts = zip(plan(name).steps, plan(name).folds, strict=True)
        whole = states.joined_runs([runner.run(s, fold.test) for s, fold in parts], topics.ids)
        return replace(validation.scored(whole), tag=name)

    runs = LazyRuns(list(systems), run)
    options |= {"topics": topics, "baseline": baseline, "seed": seed}
    report = evaluate(validation.qrels, runs, measures, **options)
    plans = {name: plan(name) for name in stages}
    return Experiment(
        **vars(report),
        runs=runs,
        plans=plans,
        pipelines={name: repr(system) for name, system in systems.items()},
        remarks=(*remarks, *residual.remarks()),
        id_rule=options.get("ids", "checked"),
        topics=topics,
        qrels=validation.qrels.select(report.topic_ids),
    )


def _check_types(systems: object, topics: object, qrels: object, train: object) -> None:
    if not (
        isinstance(systems, Mapping) and isinstance(topics, Topics) and isinstance(qrels, Qrels)
    ):
        raise UserError("experiment takes a dict of names to systems, then Topics, then Qrels")
    if not isinstance(train, Topics | None):
        raise UserError("train takes Topics, such as the first part of topics.split(0.7)")
    for name, system in systems.items():
        if not isinstance(system, Stage | Run):
            raise UserError(
                f"system {name!r} is neither a stage nor a run; a model goes inside a stage, "
                "as in Retrieve(index, BM25())"
            )


def _with_training_topics(topics: Topics, train: Topics | None) -> Topics:
    if not train:
        return topics
    texts = topics.to_dict()
    if clashes := [i for i, text in train.to_dict().items() if texts.get(i, text) != text]:
        raise UserError(
            f"training and test topics use the ids {some_of(clashes)} for different queries; "
            "give each topic its own id"
        )
    ids = list(dict.fromkeys(topics.ids + train.ids))
    return states.joined([State(train, None), State(topics, None)], ids).topics


def _split(validation: Validation, topics: Topics, train: Topics | None) -> list[Fold]:
    if train is None:
        return validation.folds(topics.ids)
    judged = train.select(validation.qrels.topic_ids)
    if not judged:
        raise UserError("the qrels judge none of the training topics; add their judgments")
    return [Fold(judged.ids, topics.ids)]


def _tuning_measure(stage: Stage, measures: str | Iterable[str], rel: int) -> tuple[str, Any]:
    named = {s.measure for s in stages_in(stage) if isinstance(s, Tune) and s.measure}
    if len(named) > 1:
        raise UserError(f"one system is tuned for one measure, not {' and '.join(sorted(named))}")
    return next(iter(parse_measures(named or measures, rel=rel).items()))


def _how_learned(names: list[str], split: list[Fold], train: Topics | None, seed: int) -> str:
    how = f"by {len(split)}-fold cross-validation over topics (seed {seed})"
    if train is not None:
        how = f"on {len(split[0].train):,} training topics"
    return f"Tuned or trained {how}: {', '.join(names)}."


def _seen_topics(
    name: str, options: list[Candidate], train: Iterable[str], topics: Topics, allowed: bool
) -> list[str]:
    """A remark if the system learned from some of `topics`, here or before it came."""
    stages = stages_in([steps for _, steps in options])
    learned_from = {*train, *(i for stage in stages for i in getattr(stage, "trained_on", ()))}
    unpadded = {re.sub(r"^0+(?=\d+$)", "", topic_id) for topic_id in learned_from}
    seen = [i for i in topics.ids if re.sub(r"^0+(?=\d+$)", "", i) in unpadded]
    if seen and not allowed:
        raise UserError(
            f"{name} learns from {len(seen):,} of the topics that it would be scored on "
            f"({some_of(seen)}); leave those out, or insist with allow_seen_topics"
        )
    return [f"{name} learned from {len(seen):,} of these topics, which flatters it."] * bool(seen)
