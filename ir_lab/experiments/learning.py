"""Stages that learn from judged topics. An experiment fits them, and scores them on others."""

import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ir_lab.clicks.randomisation import randomisation
from ir_lab.clicks.simulation import simulate_clicks
from ir_lab.clicks.users import CLICK_MODELS, ClickModel, click_model
from ir_lab.core.errors import UserError
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.spec import Spec, format_spec
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics

MAX_GRID_POINTS = 100_000
Point = dict[str, Any]


class _Unfitted(Stage):
    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run | None]:
        raise UserError(
            f"{self!r} must learn from judged topics first; give it to ir.experiment, as a system, "
            "a step of one or a branch of a Fuse"
        )


class Tune(_Unfitted):
    """The best of `make(**point)` over a grid, as in `Tune(make, {"k1": [0.9, 1.2]})`.

    Points are judged by the results of the whole system, on the experiment's first measure
    unless `measure` names another. Of equals, the first wins.
    """

    def __init__(
        self,
        make: Callable[..., Stage],
        grid: Mapping[str, Iterable[Any]],
        *,
        measure: str | None = None,
    ) -> None:
        if not (callable(make) and isinstance(grid, Mapping) and grid):
            raise UserError(
                "Tune takes a function that makes a stage, and a dict of values for its arguments, "
                "as in Tune(lambda b: Retrieve(index, BM25(b=b)), {'b': [0.4, 0.75]})"
            )
        self.make, self.measure = make, measure
        self.grid = {name: _values(name, values) for name, values in grid.items()}
        check_grid_size(prod(map(len, self.grid.values())))
        try:
            inspect.signature(make).bind(**self.grid)
        except TypeError as error:
            raise UserError(f"the grid does not fit Tune's function: {error}") from None

    def candidates_by_point(self) -> list[tuple[Point, Stage]]:
        points = [dict(zip(self.grid, row, strict=True)) for row in product(*self.grid.values())]
        made = [(point, self.make(**point)) for point in points]
        if not all(isinstance(stage, Stage) for _, stage in made):
            raise UserError("Tune's function must return a stage, such as Retrieve(index, BM25())")
        return made

    def __repr__(self) -> str:
        return f"tune({', '.join(self.grid)})"


class Trainable(_Unfitted):
    """Subclass it, or use `Fit`, for a stage that is made from training topics."""

    @abstractmethod
    def fit(self, topics: Topics, run: Run | None, qrels: Qrels) -> Stage:
        """Learn from what the earlier stages made of the training topics, and their judgments."""

    def fit_and_save(self, topics: Topics, run: Run | None, qrels: Qrels, folder: Path) -> Stage:
        """As `fit`. Files written to `folder` go into the study's output."""
        return self.fit(topics, run, qrels)


class Fit(Trainable):
    """The stage that `function(topics, run, qrels, **arguments)` returns."""

    def __init__(self, function: Callable[..., Stage], **arguments: Any) -> None:
        self.function = functools.partial(function, **arguments)

    def fit(self, topics: Topics, run: Run | None, qrels: Qrels) -> Stage:
        return self.function(topics, run, qrels)

    def __repr__(self) -> str:
        name = getattr(self.function.func, "__name__", "function")
        return f"fit({format_spec(name, self.function.keywords)})"


@dataclass(frozen=True)
class Train(Spec, Trainable):
    """Rerank by features, with a `learner` trained on the judgments or on simulated clicks.

    With `users`, a click model, it simulates `clicks` clicks on the run that it is given. The
    other fields are those of `simulate_clicks` and of a learner's `fit`.
    """

    learner: Any = "svm-propdcg"
    _: KW_ONLY
    users: str | ClickModel | None = None
    clicks: int | None = None
    cutoff: int | None = None
    randomise: str | None = None
    propensity: str | Path = "logged"
    clip: float = 0.0
    unseen: Literal["refuse", "irrelevant", "drop"] = "refuse"
    rel: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        from ir_lab.ltr.learners import learner

        object.__setattr__(self, "learner", learner(self.learner))
        if self.users is not None:
            object.__setattr__(self, "users", click_model(self.users))
        if names_a_file(self.propensity):  # the cache knows a Path by its contents
            object.__setattr__(self, "propensity", Path(self.propensity))
        if self.randomise is not None:
            randomisation(self.randomise)  # a mistake shows now, and not after the first stages
        self.require(self.seed >= 0, "seed must be 0 or more")
        sizes = (size for size in (self.clicks, self.cutoff) if size is not None)
        self.require(min(sizes, default=1) >= 1, "clicks and cutoff must be 1 or more")
        for_clicks = (self.clicks, self.cutoff, self.randomise, self.clip, self.unseen != "refuse")
        self.require(
            self.users is not None or not (any(for_clicks) or self.propensity != "logged"),
            "these settings are for clicks; add users, such as users='pbm(eta=1)'",
        )

    def fit(self, topics: Topics, run: Run | None, qrels: Qrels) -> Stage:
        return self.fit_and_save(topics, run, qrels, None)

    def fit_and_save(
        self, topics: Topics, run: Run | None, qrels: Qrels, folder: Path | None
    ) -> Stage:
        run = self.candidates(run)
        if self.users is None:
            ranker = self.learner.fit(run, qrels, rel=self.rel, seed=self.seed)
        else:
            log = simulate_clicks(
                run,
                qrels,
                self.users,
                clicks=self.clicks,
                cutoff=self.cutoff,
                randomise=self.randomise,
                rel=self.rel or 1,
                seed=self.seed,
            )
            ranker = self.learner.fit(
                run,
                log,
                propensity=self.propensity,
                clip=self.clip,
                unseen=self.unseen,
                seed=self.seed,
            )
            if folder:
                log.write(folder / "clicks.parquet")
        if folder:
            ranker.save(folder / "ranker.json")
        return ranker


def names_a_file(propensity: object) -> bool:
    """
    >>> [names_a_file(text) for text in ("none", "pbm(eta=1)", "pbm.json")]
    [False, False, True]
    """
    words = ("logged", "none", *(model.name for model in CLICK_MODELS))
    return isinstance(propensity, str) and propensity.partition("(")[0].strip().lower() not in words


def check_grid_size(size: int) -> None:
    if size > MAX_GRID_POINTS:
        raise UserError(f"the grid has {size:,} points, and the limit is {MAX_GRID_POINTS:,}")


def _values(name: str, values: Iterable[Any]) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    if not listed:
        raise UserError(f"the grid needs a list of values for {name}, not {values!r}")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]
