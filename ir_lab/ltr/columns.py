"""The features that a model was trained on, and the check that a run has the same."""

from dataclasses import dataclass

import numpy as np

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.run import FeatureMatrix, Run
from ir_lab.formats.letor import SparseFeatures

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Columns:
    """With `sparse`, they came from a file that omits zeros, and so may omit whole features."""

    names: tuple[str, ...]
    sparse: bool = False

    @classmethod
    def of(cls, run: Run) -> "Columns":
        features = _features(run)
        return cls(features.names, isinstance(features, SparseFeatures))

    def values_of(self, run: Run) -> np.ndarray:
        """The run's features in our order, [n_rows, len(names)], all finite."""
        features = _features(run)
        _refuse_unusable(run, features)
        if features.names == self.names:
            return features.values
        missing = [name for name in self.names if name not in features.names]
        extra = [name for name in features.names if name not in self.names]
        if missing or extra:
            if not (self.sparse and isinstance(features, SparseFeatures)):
                raise UserError(
                    f"the model has {len(self.names)} features and this data has "
                    f"{len(features.names)}, which do not match. Only in the model: "
                    f"{some_of(missing) or 'none'}. Only in the data: {some_of(extra) or 'none'}. "
                    "Make the features as for training, or train again on these"
                )
            note(f"Features {some_of(missing + extra)} are in one sparse file only; taken as 0.")
        values = np.zeros((len(run), len(self.names)), features.values.dtype)
        for column, name in enumerate(self.names):
            if name not in missing:
                values[:, column] = features.values[:, features.names.index(name)]
        return values


def _features(run: Run) -> FeatureMatrix:
    require_kind(Run, run=run)
    if run.features is None or not run.features.names:
        raise UserError(
            f"{run!r} has no features; add them with `>> ir.Features(index)`, "
            "or read a LETOR file with `ir.read_letor`"
        )
    return run.features


def _refuse_unusable(run: Run, features: FeatureMatrix) -> None:
    values = features.values
    if -_LARGEST <= values.min(initial=0) <= values.max(initial=0) <= _LARGEST:
        return
    row, column = np.argwhere(~(np.abs(values) <= _LARGEST))[0]
    raise UserError(
        f"feature {features.names[column]} is {values[row, column]} for document "
        f"{run.row_doc_ids[int(row)]} of topic {run.topic_ids[run.row_topics[row]]}; "
        "features must be finite 32-bit numbers, so replace it"
    )
