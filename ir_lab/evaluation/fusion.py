"""Several runs for the same topics, merged into one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from ir_lab.core.errors import UserError, note
from ir_lab.core.executor import ordered_map, thread_count
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.run import Run, checked_depth
from ir_lab.core.spec import Spec, build_spec
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.evaluation.matching import check_same_documents, run_for_topics

_ROWS_AT_A_TIME = 200_000


@dataclass(frozen=True)
class ReciprocalRankFusion(Spec):
    """Each run adds 1 / (k + rank) (Cormack et al., 2009)."""

    k: int = 60

    name = "rrf"

    def __post_init__(self) -> None:
        self.require(0 <= self.k <= 10**6, "k must be from 0 to 1,000,000")


@dataclass(frozen=True)
class WeightedSum(Spec):
    """Each run adds its score, normalised within the topic; `zmuv` is the z-score."""

    norm: Literal["min-max", "zmuv", "sum", "max", "none"] = "min-max"

    name = "wsum"


Method = ReciprocalRankFusion | WeightedSum


def fuse(
    runs: Iterable[Run] | Mapping[str, Run],
    method: str = "rrf",
    *,
    weights: Sequence[float] | None = None,
    k: int = 1000,
    threads: int | None = None,
) -> Run:
    """The best `k` documents of each topic by `rrf(k=60)` or `wsum(norm=min-max)`.

    Each run's part is multiplied by its weight. A run that lacks a document adds nothing to it.

    >>> a, b = Run.from_dict({"1": {"x": 9, "y": 5}}), Run.from_dict({"1": {"y": 0.3}})
    >>> fuse([a, b], "rrf(k=0)").to_dict()
    {'1': {'y': 1.5, 'x': 1.0}}
    """
    if not isinstance(runs, Mapping):
        listing = [runs] if isinstance(runs, Run) else runs
        runs = {f"run {place}": run for place, run in enumerate(listing, 1)}
    if not all(isinstance(run, Run) for run in runs.values()):
        raise UserError("fuse takes runs; to fuse stages, use Fuse")
    chosen, shares = _checked_settings(method, weights, k, n_runs=len(runs))
    if isinstance(chosen, WeightedSum):
        runs = {name: _summable(run, name, chosen) for name, run in runs.items()}
    aligned = _on_the_same_topics(runs)
    topic_ids = aligned[0].topic_ids

    def fuse_piece(piece: slice) -> Run:
        return _fuse([run.select(topic_ids[piece]) for run in aligned], chosen, shares).top(k)

    parts = []
    cuts = pieces(np.sum([run.offsets for run in aligned], axis=0), _ROWS_AT_A_TIME)
    with progress("Fusing", len(topic_ids)) as advance:
        for part in ordered_map(fuse_piece, cuts or [slice(0)], threads=thread_count(threads)):
            parts.append(part)
            advance(len(part.topic_ids))
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    scores = np.concatenate([part.scores for part in parts])
    doc_ids = pl.concat([part.row_doc_ids for part in parts], rechunk=True)
    return Run(topic_ids, offsets, np.arange(len(scores)), scores, doc_ids, tag=chosen.name)


@dataclass(frozen=True)
class Fuse(Stage):
    """Gives the same topics and run to each of `stages`, and fuses their results."""

    stages: Sequence[Stage]
    method: str = "rrf"
    _: KW_ONLY
    weights: Sequence[float] | None = None
    k: int = 1000

    def __post_init__(self) -> None:
        stages = self.stages
        if not (isinstance(stages, Sequence) and all(isinstance(s, Stage) for s in stages)):
            raise UserError("Fuse takes a list of stages, as in Fuse([bm25, dense])")
        method, _ = _checked_settings(self.method, self.weights, self.k, n_runs=len(stages))
        object.__setattr__(self, "stages", tuple(stages))
        object.__setattr__(self, "method", repr(method))
        if self.weights is not None:
            object.__setattr__(self, "weights", tuple(self.weights))

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        runs = [stage.transform(topics, run)[1] for stage in self.stages]
        ranked = [self.candidates(result) for result in runs]
        return topics, fuse(ranked, self.method, weights=self.weights, k=self.k)


def _checked_settings(
    method: str, weights: Sequence[float] | None, k: int, *, n_runs: int
) -> tuple[Method, np.ndarray]:
    checked_depth(k)
    if n_runs < 2:
        raise UserError(f"fusion needs two or more runs, not {n_runs}")
    shares = np.ones(n_runs) if weights is None else np.array(weights, float)
    if shares.shape != (n_runs,):
        raise UserError(f"{n_runs} runs need {n_runs} weights, not {shares.size}")
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise UserError("weights must be 0 or more, and not all 0")
    choices: list[type[Method]] = [ReciprocalRankFusion, WeightedSum]
    return build_spec(method, choices, kind="fusion method"), shares


def _summable(run: Run, name: str, method: WeightedSum) -> Run:
    if not np.isfinite(run.scores).all():
        raise UserError(f"{name} has an infinite score, which cannot be added up; use rrf")
    if method.norm in ("max", "none") and run.scores.min(initial=0) < 0:
        raise UserError(
            f"{name} has negative scores, so with norm={method.norm} a document would gain by "
            "being absent from it; use wsum(norm=min-max) or rrf"
        )
    if method.norm == "none":
        return run
    # ranx never divides by less than 1e-9, which would flatten a topic of tiny scores, such as
    # probabilities. Scaling by a power of two loses nothing, and no normalisation depends on it.
    topics, largest = run.row_topics, np.zeros(len(run.topic_ids))
    np.maximum.at(largest, topics, np.abs(run.scores))
    return replace(run, scores=np.ldexp(run.scores, -np.frexp(largest)[1][topics]))


def _on_the_same_topics(runs: Mapping[str, Run]) -> list[Run]:
    every: dict[str, None] = {}
    spelled = {}
    for name, run in runs.items():
        run = run_for_topics(run, tuple(every), name=name, other="the runs before it")
        every |= dict.fromkeys(run.topic_ids)
        spelled[name] = replace(run, features=None)
    for name, run in spelled.items():
        if n_lacking := len(every) - len(run.topic_ids):
            note(f"{name} lacks {n_lacking:,} of the {len(every):,} topics; the rest rank those.")
    aligned = {name: run.select(every) for name, run in spelled.items()}
    for (earlier, other), (name, run) in pairwise(aligned.items()):
        check_same_documents(run, other, f"{name} and {earlier}")
    return list(aligned.values())


def _fuse(runs: list[Run], method: Method, weights: np.ndarray) -> Run:
    from ir_lab.evaluation.fusion_kernel import fused_scores

    doc_ids = pl.concat([run.row_doc_ids for run in runs], rechunk=True)
    topics = np.concatenate([run.row_topics for run in runs])
    rows = pl.DataFrame({"topic": topics, "doc_id": doc_ids}).with_row_index("row")
    keys = rows.select(pl.first("row").over("topic", "doc_id").cast(pl.Int64))["row"].to_numpy()
    bounds = np.column_stack([run.offsets for run in runs]) + offsets_of([*map(len, runs)])[:-1]
    scores = np.concatenate([run.scores for run in runs], dtype=float)
    norm, k = ("rrf", method.k) if isinstance(method, ReciprocalRankFusion) else (method.norm, 0)
    fused = np.empty(len(scores))
    fused_scores(bounds[:-1], bounds[1:], keys, scores, weights, norm, k, fused)
    docs = np.flatnonzero(keys == np.arange(len(keys)))
    return Run.ranked(runs[0].topic_ids, topics[docs], docs, _rounded(fused[docs]), doc_ids)


def _rounded(scores: np.ndarray) -> np.ndarray:
    """To 40 bits, so that the same parts added in another order tie, and go by document id."""
    mantissas, exponents = np.frexp(scores)
    return np.ldexp(np.rint(np.ldexp(mantissas, 40)), exponents - 40)
