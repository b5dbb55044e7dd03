"""Where propensities come from: the log, a click model, a fitted model, or nowhere."""

from os import PathLike
from pathlib import Path

from ir_lab.clicks.fitted import FittedClickModel
from ir_lab.clicks.lists import SharedLists
from ir_lab.clicks.log import ClickLog
from ir_lab.clicks.users import CLICK_MODELS, ClickModel, ClickNoise, PositionBased, click_model
from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError

Propensity = StrPath | ClickModel | FittedClickModel


def chosen_propensities(
    log: ClickLog, choice: Propensity
) -> tuple[SharedLists | None, ClickNoise | None]:
    """The propensities that `choice` gives `log`, and the click noise to correct for.

    The noise is the log's own unless a model states another. A bare `pbm(eta=0.5)` states none:
    its default noise is for simulation, and says nothing of real users.
    """
    require_kind(ClickLog, log=log)
    require_kind(str, PathLike, ClickModel, FittedClickModel, propensity=choice)
    word = choice.partition("(")[0].strip().lower() if isinstance(choice, str) else None
    names = [model.name for model in CLICK_MODELS]
    if choice in names and Path(str(choice)).is_file():
        raise UserError(
            f"the propensity {choice} is both a file here and a click model; "
            f"write ./{choice} or '{choice}()'"
        )
    if word == "none":
        return None, None
    if word == "logged":
        if log.propensities is None:
            raise UserError(
                "the log records no propensities. Give --propensity a model file from "
                "`ir-lab clicks fit`, or a bias to assume such as 'pbm(eta=1)', or none to take "
                "clicks at face value"
            )
        return log.propensities, log.noise
    if isinstance(choice, FittedClickModel):
        return choice.propensities(log), log.noise
    if isinstance(choice, ClickModel):
        model, states_noise = choice, choice.noise != PositionBased().noise
    elif word in names:
        model = click_model(str(choice))
        states_noise = model.noise.depends_on_rank or "eps" in str(choice)
    elif Path(choice).is_file():
        return FittedClickModel.load(choice).propensities(log), log.noise
    else:
        raise UserError(
            f"the propensity {str(choice)!r} is not a file or a click model; give logged, none, "
            "a spec such as 'pbm(eta=1)', or a model file from `ir-lab clicks fit`"
        )
    if not isinstance(model, PositionBased):
        raise UserError(
            f"propensities under {model.name} depend on each document's relevance; learn them "
            f"with `ir-lab clicks fit --model {model.name} -o MODEL`, and give that file"
        )
    return log.by_rank(model.examination), model.noise if states_noise else log.noise
