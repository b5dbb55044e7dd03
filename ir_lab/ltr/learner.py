"""What all learners share: from clicks or labels, through held-out topics, to a Ranker."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, get_args

import numpy as np

from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.propensities import Propensity
from ir_lab.clicks.rank_weights import RankWeight, rank_weight
from ir_lab.core.arguments import require_counts, require_kind, require_numbers
from ir_lab.core.errors import UserError
from ir_lab.core.ids import listed_ids
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.spec import Spec
from ir_lab.core.topics import Topics
from ir_lab.ltr.columns import Columns
from ir_lab.ltr.examples import Examples, Unseen, weights_from_clicks, weights_from_labels
from ir_lab.ltr.functions import ScoringFunction
from ir_lab.ltr.objective import Selection
from ir_lab.ltr.ranker import Ranker

HELD_OUT_SHARE = 0.2

Feedback = ClickLog | Qrels
Validation = Topics | Iterable[str] | tuple[Run, Feedback]


class Learner(Spec, ABC):
    """Learns a scoring function that lowers the weighted sum of `rank_weight` over ranks."""

    rank_weight: str | RankWeight
    setting: ClassVar[str]  # the name of what held-out topics decide

    def __post_init__(self) -> None:
        require_numbers(self)
        slopes = self._loss.derivative(np.arange(1.0, 1001.0))
        self.require(
            slopes[0] > 0 and slopes.min() >= 0 and np.diff(slopes).max() <= 1e-12 * slopes[0],
            "the rank weight must be increasing and concave",
        )

    def fit(
        self,
        run: Run,
        feedback: Feedback,
        *,
        propensity: Propensity = "logged",
        clip: float = 0.0,
        unseen: Unseen = "refuse",
        rel: int | None = None,
        validation: Validation | None = None,
        select_by: str | RankWeight | None = None,
        seed: int = 0,
    ) -> Ranker:
        """Train on the features of `run`, with a click log or with qrels as true labels.

        propensity, clip: as for `click_weights`. "none" gives the naive learner.
        unseen: what to do if many candidates could not be seen, as below a cut-off: "refuse",
            count them as "irrelevant" (as the naive learner does), or "drop" those on no page.
        rel: with qrels, the lowest relevant grade. By default a row weighs its grade.
        validation: what decides C or the stopping point, and is not trained on: some topics of
            `run`, or another run with its feedback. By default, a random fifth of the topics.
        select_by: the measure for that, by unclipped IPS. By default, the learner's rank weight.
        """
        require_counts(least=0, seed=seed, rel=rel or 0)
        if unseen not in get_args(Unseen):
            raise UserError.unknown("choice for unseen", unseen, get_args(Unseen))
        if isinstance(feedback, Qrels) and (propensity != "logged" or clip or unseen != "refuse"):
            raise UserError("true labels have no propensities; leave out propensity, clip, unseen")
        if unseen == "refuse" and str(propensity).strip().lower() == "none":
            unseen = "irrelevant"
        if isinstance(feedback, ClickLog) and rel is not None:
            raise UserError("rel is for true labels, not clicks; leave it out")
        measure = rank_weight(select_by or self._loss)
        columns = Columns.of(run)
        rng = np.random.default_rng(seed)

        def examples(run: Run, feedback: Feedback, clip: float) -> Examples:
            require_kind(ClickLog, Qrels, feedback=feedback)
            if isinstance(feedback, ClickLog):
                weights = weights_from_clicks(run, feedback, propensity, clip, unseen)
            else:
                weights = weights_from_labels(run, feedback, rel)
            return Examples.of(run, columns.values_of(run), weights)

        kind = "a click" if isinstance(feedback, ClickLog) else "a relevant document"
        every = examples(run, feedback, clip)
        _require_topics(every, f"no topic has {kind} among two or more candidates")
        if validation is None and not self._selects:
            training, held_out = every, None
        elif isinstance(validation, tuple) and validation and isinstance(validation[0], Run):
            training, held_out = every, examples(*validation, 0.0)  # type: ignore[call-arg]
            _refuse_overlap(training, held_out)
        else:
            chosen = _held_out_ids(every, validation, rng)  # type: ignore[arg-type]
            unclipped = examples(run, feedback, 0.0) if clip else every
            training = every.take(np.flatnonzero(~np.isin(every.topic_ids, chosen)))
            held_out = unclipped.take(np.flatnonzero(np.isin(unclipped.topic_ids, chosen)))
            _require_topics(training, f"every topic with {kind} is held out for validation")

        if not training.has_contrast():
            raise UserError("no feature varies within a topic, so none can rank; add one that does")
        selection = None
        if held_out is not None:
            _require_topics(held_out, f"no validation topic has {kind}")
            selection = Selection(held_out, measure)
        function = self._learn(training, selection, every if validation is None else None, rng)
        facts: dict[str, Any] = {"topics": len(every), "seed": int(seed)}
        if isinstance(feedback, ClickLog):
            facts |= {"clicks": feedback.n_clicks, "propensity": str(propensity), "clip": clip}
            facts["unseen"] = unseen
        else:
            facts |= {"labels": "graded" if rel is None else f"grade {rel} and up"}
        if selection is not None:
            facts["selection"] = selection.to_json(self.setting)
        seen = {*every.topic_ids, *(() if held_out is None else held_out.topic_ids)}
        facts["topic_ids"] = sorted(seen)
        return Ranker(repr(self), columns, function, facts)

    @property
    def _loss(self) -> RankWeight:
        return rank_weight(self.rank_weight)

    @property
    def _selects(self) -> bool:
        return True

    @abstractmethod
    def _learn(
        self,
        training: Examples,
        selection: Selection | None,
        every: Examples | None,
        rng: np.random.Generator,
    ) -> ScoringFunction:
        """`every` is given if held-out topics may be trained on once they have done their job."""


def _held_out_ids(
    every: Examples, validation: Topics | Iterable[str] | None, rng: np.random.Generator
) -> list[str]:
    if validation is not None:
        require_kind(Topics, Iterable, validation=validation)
        return listed_ids(validation.ids if isinstance(validation, Topics) else validation)
    if len(every) < 2:
        raise UserError(
            "there is one topic to learn from, and none to hold out; add topics, "
            "or train an SVM with C given, such as 'svm-propdcg(c=10)'"
        )
    size = max(1, round(HELD_OUT_SHARE * len(every)))
    return rng.permutation(every.topic_ids)[:size].tolist()


def _require_topics(examples: Examples, cause: str) -> None:
    if not len(examples):
        raise UserError(f"{cause}, so there is nothing to go by; check that the inputs match")


def _refuse_overlap(training: Examples, held_out: Examples) -> None:
    if shared := set(training.topic_ids) & set(held_out.topic_ids):
        raise UserError(
            f"{len(shared):,} topics, such as {min(shared)}, are in both the training and the "
            "validation data; keep each in one"
        )
