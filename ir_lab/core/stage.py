"""Stages: the steps of a ranking pipeline, joined by `>>`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ir_lab.core.errors import UserError
from ir_lab.core.run import Run
from ir_lab.core.topics import Topics


class NeedsRun(UserError):
    """A stage that works on candidates was given none."""


class Stage(ABC):
    """Rewrites queries, retrieves, adds features or reranks."""

    @abstractmethod
    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run | None]:
        """Map the topics and the run so far, if there is one, to new ones."""

    def run(self, topics: Topics) -> Run:
        _, run = self.transform(topics, None)
        if run is None:
            raise UserError(f"{self!r} ranks nothing; add a stage that retrieves")
        return run

    def candidates(self, run: Run | None) -> Run:
        """For stages that work on an earlier stage's results."""
        if run is None:
            raise NeedsRun(f"{self!r} needs a run; put a stage that retrieves before it, with >>")
        return run

    def joined(self, following: "Stage") -> tuple["Stage", ...]:
        """The steps that `>>` makes of two neighbours. Some kinds work better as one."""
        return self, following

    def __rshift__(self, following: "Stage") -> "Pipeline":
        if hasattr(following, "transform_iter"):
            raise UserError(
                f"{following!r:.80} is a PyTerrier transformer; wrap it in ir.from_pyterrier(...), "
                "or the stage before it in ir.to_pyterrier(...)"
            )
        if not isinstance(following, Stage):
            return NotImplemented
        before, after = steps_of(self), steps_of(following)
        seam = before[-1].joined(after[0]) if before and after else (*before[-1:], *after[:1])
        return Pipeline((*before[:-1], *seam, *after[1:]))


@dataclass(frozen=True)
class Pipeline(Stage):
    stages: tuple[Stage, ...]

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run | None]:
        for stage in self.stages:
            topics, run = stage.transform(topics, run)
        return topics, run

    def __repr__(self) -> str:
        return " >> ".join(map(repr, self.stages))


def steps_of(stage: Stage) -> tuple[Stage, ...]:
    """The stages of a pipeline, and of any pipelines within it."""
    if type(stage) is Pipeline:  # a subclass may do more than run its parts
        return tuple(step for part in stage.stages for step in steps_of(part))
    return (stage,)
