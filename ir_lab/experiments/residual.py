"""The residual collection: without the documents whose judgments any system was shown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import ir_lab as ir
from ir_lab.core.errors import UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.stage import Stage, steps_of
from ir_lab.core.topics import Topics
from ir_lab.evaluation.fusion import Fuse
from ir_lab.experiments.learning import Trainable
from ir_lab.experiments.runner import Runner, Steps, stages_in


@dataclass(frozen=True)
class Residual:
    """`seen` has those documents by topic. They leave every system's run, so that all compare."""

    seen: Mapping[str, tuple[str, ...]]

    @classmethod
    def of(cls, pipelines: Iterable[Steps], runner: Runner) -> "Residual":
        seen: dict[str, set[str]] = defaultdict(set)
        for steps in (prefix for pipeline in pipelines for prefix in judged_prefixes(pipeline)):
            topics = runner.state(steps, runner.topics.ids).topics
            for topic_id, own in zip(topics.ids, topics.seen or (), strict=False):
                seen[topic_id].update(own)
        everywhere = runner.topics.ids if seen else ()
        return cls({topic_id: tuple(sorted(seen[topic_id])) for topic_id in everywhere})

    def qrels(self, qrels: Qrels) -> Qrels:
        if not self.seen:
            return qrels
        from ir_lab.lexical.feedback import residual_qrels

        ids = tuple(self.seen)
        return residual_qrels(qrels, Topics(ids, ids, seen=tuple(self.seen.values())))

    def run(self, run: Run) -> Run:
        if not self.seen:
            return run
        return run.filter(self._pairs.matched_to(run.topic_ids).grades_of(run).is_null().to_numpy())

    def remarks(self) -> list[str]:
        if not self.seen:
            return []
        return [
            f"Residual collection: {len(self._pairs):,} results whose judgments were fed back "
            "are left out of every run and of the qrels."
        ]

    @cached_property
    def _pairs(self) -> Qrels:
        return Qrels.from_dict({i: dict.fromkeys(own, 1) for i, own in self.seen.items()})


def judged_prefixes(steps: Steps, before: Steps = ()) -> Iterator[Steps]:
    """Those that end in a stage with judgments of its own."""
    for step in steps:
        if isinstance(step, Fuse):
            for branch in step.stages:
                yield from judged_prefixes(steps_of(branch), before)
        elif any(getattr(stage, "qrels", None) is not None for stage in stages_in(step)):
            if isinstance(step, ir.Features):  # it takes the runs, and drops what was shown
                for source in step.runs.values():
                    yield from (
                        judged_prefixes(steps_of(source)) if isinstance(source, Stage) else ()
                    )
            elif any(isinstance(stage, Trainable) for stage in stages_in(before)):
                raise UserError(
                    f"{step!r} cannot follow a trained stage, since what it is shown would differ "
                    "by fold; put it first, or use a saved ranker"
                )
            else:
                yield (*before, step)
        before += (step,)
