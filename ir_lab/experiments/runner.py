"""Runs pipelines through the cache, so that no prefix is computed twice for a topic."""

import copy
import secrets
import shutil
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ir_lab.core.checksums import digest
from ir_lab.core.errors import UserError, note
from ir_lab.core.fingerprint import Opaque, fingerprint, lazy_attributes
from ir_lab.core.run import Run
from ir_lab.core.stage import Pipeline, Stage, steps_of
from ir_lab.core.topics import Topics
from ir_lab.evaluation.fusion import Fuse, fuse
from ir_lab.experiments import states
from ir_lab.experiments.cache import Cache
from ir_lab.experiments.states import State

Steps = tuple[Stage, ...]
_PASSING = "passing-"  # starts the key of what is kept only while the runner lives


def stages_in(value: object) -> Iterator[Stage]:
    """`value` if it is a stage, and all the stages that it holds."""
    if isinstance(value, Stage):
        yield value
        public = (held for name, held in vars(value).items() if not name.startswith("_"))
        yield from stages_in(list(public))
    elif isinstance(value, list | tuple | Mapping):
        for held in value.values() if isinstance(value, Mapping) else value:
            if isinstance(held, Stage | list | tuple | Mapping):
                yield from stages_in(held)


def is_topicwise(stage: Stage) -> bool:
    """Whether a topic's result is the same whatever other topics come with it.

    A user's stage must say so. A neural model's rounding depends on the batch.
    """

    def default(module: str) -> bool:
        return module.startswith("ir_lab.") and not module.startswith("ir_lab.dense.")

    return all(getattr(s, "topicwise", default(type(s).__module__)) for s in stages_in(stage))


class Runner:
    """For any of `topics`. Without a `cache`, results are shared but not kept."""

    def __init__(self, topics: Topics, cache: Cache | None) -> None:
        self.topics, self.topic_keys = topics, states.topic_keys(topics)
        self._given = cache
        self._stage_keys: dict[int, tuple[Stage, str]] = {}
        self._noted: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker shares the cache, but none of what is kept for this process alone."""
        return Runner, (self.topics, self._lasting)

    def run(self, steps: Steps, ids: Sequence[str], *, keep: int | None = None) -> Run:
        run = self.state(steps, ids, keep=keep).run
        if run is None:
            raise UserError(f"{Pipeline(steps)!r} ranks nothing; add a stage that retrieves")
        return run

    def state(self, steps: Steps, ids: Sequence[str], *, keep: int | None = None) -> State:
        """The result of `steps` for the topics `ids`. `keep` limits how many steps are stored."""
        if not steps:
            return State(self.topics, None).select(ids)
        topicwise = is_topicwise(steps[-1])
        if keep is not None and len(steps) > keep:
            return self._computed(steps, ids if topicwise else self.topics.ids, keep).select(ids)
        key = self.key(steps)
        folder = self.cache(key).entry("stages", key, repr(Pipeline(steps)))
        wanted = {i: self.topic_keys[i] for i in (ids if topicwise else self.topics.ids)}
        parts = [
            state.select(found) if topicwise else state
            for found, state in states.stored(folder, wanted, states.load)
        ]
        if wanted:
            parts.append(self._computed(steps, list(wanted), keep))
            folder.mkdir(parents=True, exist_ok=True)  # in case it was pruned meanwhile
            states.save(parts[-1], wanted, folder)
        return states.joined(parts, ids) if topicwise else parts[0].select(ids)

    def key(self, steps: Steps) -> str:
        """Stands for what `steps` make of any one topic."""
        return self.combined(*map(self._stage_key, steps))

    def combined(self, *keys: str) -> str:
        return _PASSING * any(key.startswith(_PASSING) for key in keys) + digest(*keys)

    def cache(self, key: str) -> Cache:
        return self._passing if key.startswith(_PASSING) else self._lasting or self._passing

    @cached_property
    def _lasting(self) -> Cache | None:
        return self._given if self._given and self._given.is_writable() else None

    @cached_property
    def _passing(self) -> Cache:
        folder = mkdtemp(prefix="ir-lab-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Cache(Path(folder))

    def _stage_key(self, stage: Stage) -> str:
        """Taken once, since a stage may change as it runs."""
        if id(stage) not in self._stage_keys:
            try:
                if type(stage) is Fuse:
                    branches = (self.key(steps_of(branch)) for branch in stage.stages)
                    key = self.combined(
                        fingerprint(stage.method, stage.weights, stage.k), *branches
                    )
                elif type(stage).__module__.startswith("ir_lab.") and hasattr(stage, "cache_key"):
                    key = stage.cache_key
                else:
                    key = fingerprint(stage)
            except Opaque as reason:
                key = _PASSING + secrets.token_hex(16)
                if self._lasting and str(reason) not in self._noted:
                    self._noted.add(str(reason))
                    note(f"{stage!r} is not cached: {reason}.")
            if not is_topicwise(stage):
                key = self.combined(key, *self.topic_keys.values())
            self._stage_keys[id(stage)] = stage, key
        return self._stage_keys[id(stage)][1]

    def _computed(self, steps: Steps, ids: Sequence[str], keep: int | None) -> State:
        before, last = steps[:-1], steps[-1]
        given = self.state(before, ids, keep=keep)
        if type(last) is Fuse:  # its branches are often systems in their own right
            runs = [self.run(before + steps_of(branch), ids) for branch in last.stages]
            return State(given.topics, fuse(runs, last.method, weights=last.weights, k=last.k))
        return State(*_fresh(last).transform(*given))


def _fresh(stage: Stage) -> Stage:
    """A stage's lazy attributes may stem from a global that has changed since. In a grid they
    would also pile up."""
    if not (lazy := lazy_attributes(stage)):
        return stage
    stage = copy.copy(stage)
    for name in lazy:
        vars(stage).pop(name, None)
    return stage
