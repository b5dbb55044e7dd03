"""The demo's results as a study, with its index inside, for `ir-lab serve`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ir_lab.core.errors import UserError, note
from ir_lab.core.stage import Stage, steps_of
from ir_lab.experiments.experiment import Experiment, Plan
from ir_lab.experiments.study_folder import Study, study_to_replace
from ir_lab.experiments.validation import Fold

_COLLECTION = "python-docstrings"


def save_study(result: Experiment, systems: Mapping[str, Stage], folder: Path) -> Study | None:
    """`result` has the runs of `systems`. Only an earlier demo with fewer rows is replaced."""
    try:
        earlier = study_to_replace(folder)
        if earlier and ("file" in earlier.manifest or earlier.collections != [_COLLECTION]):
            raise UserError(f"{folder} holds another study, so it stays")
    except UserError as reason:
        note(f"The demo writes no study to explore: {reason}.")
        return None
    if earlier and earlier.means().items() >= result.means.items() and earlier.is_whole():
        return earlier
    everything = [Fold((), result.topics.ids)]
    plans = {name: Plan([steps_of(system)], everything) for name, system in systems.items()}
    pipelines = {name: repr(system) for name, system in systems.items()}
    described = replace(result, plans=plans, pipelines=pipelines)
    return described.save(folder, collection=_COLLECTION, copy_indexes=True)
