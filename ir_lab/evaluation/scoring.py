"""`evaluate`: runs and qrels to a Report."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.qrels import Qrels
from ir_lab.core.run import Run
from ir_lab.core.topics import Topics
from ir_lab.evaluation.matching import IdRule, matched_run, matched_topic_ids
from ir_lab.evaluation.measures import BinaryMeasure, Measure
from ir_lab.evaluation.rankings import Rankings
from ir_lab.evaluation.report import Report
from ir_lab.evaluation.significance import Correction, Significance, Test
from ir_lab.evaluation.spelling import DEFAULT_MEASURES, parse_measures


@dataclass(frozen=True)
class LazyRuns(Mapping[str, Run]):
    """Runs that are made when asked for, so that only one need be in memory."""

    names: list[str]
    make: Callable[[str], Run]

    def __getitem__(self, name: str) -> Run:
        return self.make(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def evaluate(
    qrels: Qrels,
    runs: Run | Mapping[str, Run],
    measures: str | Iterable[str] = DEFAULT_MEASURES,
    *,
    topics: Topics | Iterable[str] | None = None,
    shared_topics: bool = False,
    rel: int = 1,
    depth: int | None = None,
    drop_self: bool = False,
    ids: IdRule = "checked",
    baseline: str | None = None,
    test: Test = "t",
    correction: Correction = "holm",
    alpha: float = 0.05,
    seed: int = 0,
) -> Report:
    """Score runs on all judged topics, or on those among `topics`. One with no results scores 0.

    `shared_topics` leaves out topics that any run has no results for. `rel` is the threshold of
    measures that state none, and `matched_run` explains `ids`. With a `baseline`, the name of
    one run, the others are tested against it. `drop_self` removes results whose id is their
    topic's, and then only the top `depth` of each topic are scored.

    >>> qrels = Qrels.from_dict({"1": {"a": 1, "b": 0}})
    >>> evaluate(qrels, Run.from_dict({"1": {"a": 1.0, "b": 2.0}}, tag="mine"), ["RR"]).means
    {'mine': {'RR': 0.5}}
    """
    runs = {runs.tag: runs} if isinstance(runs, Run) else runs
    if not (isinstance(qrels, Qrels) and isinstance(runs, Mapping) and runs):
        raise UserError("evaluate takes Qrels first, then a Run or a dict of names to runs")
    if baseline is not None and baseline not in list(runs):
        raise UserError.unknown("baseline", baseline, runs)
    significance = Significance(test, correction, alpha, seed)
    parsed = parse_measures(measures, rel=rel)
    counted = qrels if topics is None else _judged_among(topics, qrels, ids)
    _check_relevance(counted, parsed)

    values, missing = {}, {}
    left_out: dict[str, list[str]] = {}
    for name, run in runs.items():
        if not isinstance(run, Run):
            raise UserError(f"{name} is a {type(run).__name__}, not a Run; see Run.read")
        run = trimmed(run, depth=depth, drop_self=drop_self)
        run = matched_run(run, qrels, name=name, ids=ids)
        rankings = Rankings.of(run, counted)
        missing[name] = tuple(counted.topic_ids[i] for i in np.flatnonzero(rankings.depths == 0))
        if (extra := _uncounted_topics(name, run, counted)) and topics is None:
            left_out.setdefault(f"{some_of(extra)}; {len(extra):,} in all", []).append(name)
        if missing[name] and not shared_topics:
            _warn_of_missing(name, missing[name], counted, chosen=topics is not None)
        values[name] = {label: measure(rankings) for label, measure in parsed.items()}
    for which, names in left_out.items():
        note(f"{some_of(names)}: left out topics with no judgments ({which}).")
    report = Report(counted.topic_ids, parsed, values, missing, baseline, significance)
    return _on_shared_topics(report) if shared_topics else report


def trimmed(run: Run, *, depth: int | None, drop_self: bool) -> Run:
    """The results that `evaluate` scores."""
    if drop_self:
        rows = run.to_frame()
        run = run.filter((rows["topic_id"] != rows["doc_id"]).to_numpy())
    return run if depth is None else run.top(depth)


def _judged_among(topics: Topics | Iterable[str], qrels: Qrels, ids: IdRule) -> Qrels:
    if isinstance(topics, str):
        raise UserError(f"topics must be Topics or a list of ids; try Topics.read({topics!r})")
    given = topics.ids if isinstance(topics, Topics) else tuple(dict.fromkeys(map(str, topics)))
    counted = qrels.select(matched_topic_ids(given, qrels, name="the list of topics", ids=ids))
    if n_unjudged := len(given) - len(counted.topic_ids):
        note(f"Left out {n_unjudged:,} of the {len(given):,} topics, for lack of judgments.")
    return counted


def _check_relevance(qrels: Qrels, measures: Mapping[str, Measure]) -> None:
    top = qrels.frame["grade"].to_numpy().max(initial=0)
    if top < 1:
        raise UserError(
            "the qrels call nothing relevant for these topics: no grade is above 0, so every "
            "figure would be 0. If each row means relevant, as in CACM, give --qrels-format smart"
        )
    for label, measure in measures.items():
        if isinstance(measure, BinaryMeasure) and measure.rel > top:
            raise UserError(f"{label} would be 0: the top grade in the qrels is {top}; lower rel")


def _uncounted_topics(name: str, run: Run, counted: Qrels) -> list[str]:
    judged = set(counted.topic_ids)
    if judged.isdisjoint(run.topic_ids):
        raise UserError(
            f"{name} has none of the chosen topics: it has {some_of(run.topic_ids)}, and they "
            f"are {some_of(counted.topic_ids)}; give the topics that it was run on"
        )
    return [topic_id for topic_id in run.topic_ids if topic_id not in judged]


def _warn_of_missing(name: str, missing: tuple[str, ...], counted: Qrels, *, chosen: bool) -> None:
    advice = "" if chosen else " If it was run on a part of them, give those with --topics."
    note(
        f"Warning: {name} has no results for {len(missing):,} of {len(counted.topic_ids):,} "
        f"judged topics ({some_of(missing)}), which score 0.{advice}"
    )


def _on_shared_topics(report: Report) -> Report:
    lacking = set().union(*report.missing.values())
    kept = [topic for topic, topic_id in enumerate(report.topic_ids) if topic_id not in lacking]
    if not kept:
        raise UserError("no judged topic has results in every run; drop --shared-topics")
    if lacking:
        note(f"Left out judged topics that a run has no results for ({len(lacking):,} in all).")
    return replace(
        report,
        topic_ids=tuple(report.topic_ids[topic] for topic in kept),
        values={
            run: {label: values[kept] for label, values in by_measure.items()}
            for run, by_measure in report.values.items()
        },
        missing=dict.fromkeys(report.missing, ()),
    )
