"""The click experiments of Joachims et al. (2017) and Agarwal et al. (2019), on any LETOR data.

For each seed, a weak production ranker orders the training and validation topics, simulated
users click on its pages, and learners that saw only those clicks are scored on true test labels.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.clicks.rank_weights import DCG
from ir_lab.clicks.simulation import simulate_clicks
from ir_lab.clicks.users import PositionBased
from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError, note
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.topics import Topics
from ir_lab.experiments.click_study_results import PRODUCTION, SKYLINE, ClickStudy, naive_name
from ir_lab.ltr.examples import weights_from_labels
from ir_lab.ltr.learner import Learner
from ir_lab.ltr.learners import learner
from ir_lab.ltr.ranker import Ranker
from ir_lab.ltr.svm import SvmPropDCG, SvmPropRank

Labelled = tuple[Run, Qrels]

SWEEPS: Mapping[str, Sequence[float]] = {
    "clicks": (1e3, 1e4, 1e5, 1e6),
    "eta": (0, 0.5, 1, 1.5, 2),
    "noise": (0, 0.1, 0.2, 0.3),
    "assumed-eta": (0, 0.5, 1, 1.5, 2),
}
DEFAULT_LEARNERS = ("svm-proprank", "svm-propdcg")
VALIDATION_CLICK_SHARE = 0.15


@dataclass(frozen=True)
class Setting:
    """Users examine rank r with chance (1/r)^eta, and click irrelevant results with `noise`.

    Learners are told `assumed_eta`, or by default the truth.
    """

    clicks: float = 100_000
    eta: float = 1.0
    noise: float = 0.1
    assumed_eta: float | None = None

    def __post_init__(self) -> None:
        if not (self.clicks >= 1 and float(self.clicks).is_integer()):
            raise UserError(f"clicks must be a whole number from 1 up, not {self.clicks:g}")
        self.users(self.eta)
        self.users(self.assumed_eta or 0)

    def users(self, eta: float) -> PositionBased:
        return PositionBased(eta, eps_minus=self.noise)


class Folds(NamedTuple):
    train: Labelled
    validation: Labelled
    test: Labelled


def click_study(
    train: Labelled,
    validation: Labelled | None = None,
    test: Labelled | None = None,
    *,
    sweeps: Mapping[str, Sequence[float]] = SWEEPS,
    base: Setting | None = None,
    learners: Iterable[str | Learner] = DEFAULT_LEARNERS,
    seeds: Iterable[int] = range(5),
    rel: int = 1,
    production_topics: int = 3,
) -> ClickStudy:
    """Vary one part of `base` at a time. Each learner trains with and without propensities.

    The data are as `read_letor` returns them. A missing fold is a random fifth of `train`.
    """
    for fold in (train, *(given for given in (validation, test) if given is not None)):
        if not (isinstance(fold, tuple) and list(map(type, fold)) == [Run, Qrels]):
            raise UserError(f"a fold is what read_letor returns, not {fold!r:.60}")
    require_kind(Mapping, sweeps=sweeps)
    require_kind(Iterable, seeds=seeds, **sweeps)
    learners = [learners] if isinstance(learners, str | Learner) else learners
    base, seeds = base or Setting(), list(seeds)
    if unknown := set(sweeps) - set(SWEEPS):
        raise UserError.unknown("sweep", min(unknown), SWEEPS)
    points = [
        (name, float(value), replace(base, **{name.replace("-", "_"): value}))
        for name, values in sweeps.items()
        for value in dict.fromkeys(values)
    ]
    named = {str(choice): learner(choice) for choice in learners}
    if not (points and named and seeds):
        raise UserError("a study needs at least one sweep value, one learner and one seed")
    rows = []
    for number, seed in enumerate(seeds, 1):
        note(f"Seed {seed} ({number} of {len(seeds)})")
        trial = _Trial(_folds(train, validation, test, seed), rel, production_topics, seed)
        for name, value, setting in points:
            rows += [(name, value, seed, *scored) for scored in trial.scores(setting, named)]
    frame = pl.DataFrame(rows, ["sweep", "value", "seed", "system", "dcg"], orient="row")
    defaults = f"{base.clicks:,.0f} clicks, eta {base.eta:g} and noise {base.noise:g}"
    return ClickStudy(frame, len(trial.folds.test[0].topic_ids), defaults)


def average_dcg(run: Run, qrels: Qrels, rel: int = 1) -> float:
    """The mean of 1 / log2(1 + rank) over all the relevant documents in `run`.

    >>> run = Run.from_dict({"q": {"a": 3.0, "b": 2.0, "c": 1.0}})
    >>> average_dcg(run, Qrels.from_dict({"q": {"a": 1, "c": 2}}))
    0.75
    """
    relevant = weights_from_labels(run, qrels, rel) > 0
    if not relevant.any():
        raise UserError(f"no test document has grade {rel} or more; lower --rel")
    return float(DCG().measure(run.ranks[relevant]).mean())


class _Trial:
    """One seed's production ranker and skyline, and the learners' results so far."""

    def __init__(self, folds: Folds, rel: int, production_topics: int, seed: int) -> None:
        self.folds, self._rel, self._seed = folds, rel, seed
        production = self._production(production_topics)
        skyline = SvmPropDCG().fit(*folds.train, rel=rel, validation=folds.validation)
        self._references = {PRODUCTION: self._score(production), SKYLINE: self._score(skyline)}
        self._logged = [production.rerank(run) for run, _ in (folds.train, folds.validation)]
        self._known: dict[tuple[Setting, Learner, float | None], float] = {}

    def scores(
        self, setting: Setting, learners: Mapping[str, Learner]
    ) -> Iterator[tuple[str, float]]:
        world = replace(setting, assumed_eta=None)
        assumed = setting.eta if setting.assumed_eta is None else setting.assumed_eta
        sizes = (int(world.clicks), max(1, round(VALIDATION_CLICK_SHARE * world.clicks)))
        users, rel = world.users(world.eta), self._rel
        log, held_out_log = (
            simulate_clicks(run, qrels, users, clicks=size, rel=rel, seed=seed)
            for run, (_, qrels), size, seed in zip(
                self._logged, self.folds, sizes, (2 * self._seed, 2 * self._seed + 1), strict=False
            )
        )
        yield PRODUCTION, self._references[PRODUCTION]
        for name, chosen in learners.items():
            for system, eta in ((naive_name(name), None), (name, assumed)):
                if (key := (world, chosen, eta)) not in self._known:
                    ranker = chosen.fit(
                        self._logged[0],
                        log,
                        propensity="none" if eta is None else world.users(eta),
                        validation=(self._logged[1], held_out_log),
                        seed=self._seed,
                    )
                    self._known[key] = self._score(ranker)
                yield system, self._known[key]
        yield SKYLINE, self._references[SKYLINE]

    def _production(self, n_topics: int) -> Ranker:
        run, qrels = self.folds.train
        relevant = weights_from_labels(run, qrels, self._rel) > 0
        usable = sorted(run.topic_ids[topic] for topic in np.unique(run.row_topics[relevant]))
        if not 1 <= n_topics <= len(usable):
            raise UserError(
                f"the production ranker is to learn from {n_topics} topics, and {len(usable)} "
                f"have a document of grade {self._rel} or more; lower one of the two"
            )
        chosen = np.random.default_rng(self._seed).permutation(usable)[:n_topics].tolist()
        return SvmPropRank(c=1).fit(run.select(chosen), qrels, rel=self._rel)

    def _score(self, ranker: Ranker) -> float:
        run, qrels = self.folds.test
        return average_dcg(ranker.rerank(run), qrels, self._rel)


def _folds(train: Labelled, validation: Labelled | None, test: Labelled | None, seed: int) -> Folds:
    run, qrels = train
    rest = Topics(run.topic_ids, run.topic_ids)
    folds = []
    for given in (test, validation):
        if given is None:
            part, rest = rest.split(0.2 * len(run.topic_ids) / len(rest), seed=seed)
            given = run.select(part.ids), qrels.select(part.ids)
        folds.append(given)
    test, validation = folds
    if seen := set(test[0].topic_ids) & {*rest.ids, *validation[0].topic_ids}:
        raise UserError(f"test topic {min(seen)} is also for training or validation; remove it")
    return Folds((run.select(rest.ids), qrels.select(rest.ids)), validation, test)
