"""The stage that describes a run's candidates by features."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError, note
from ir_lab.core.run import Run
from ir_lab.core.stage import Stage
from ir_lab.core.topics import Topics
from ir_lab.index.index import Index
from ir_lab.lexical.choosing import scorer_from_spec
from ir_lab.lexical.models import BASIC_SCORERS
from ir_lab.lexical.rescore import score_run_by_each
from ir_lab.lexical.scorer import Scorer
from ir_lab.ltr.matches import MATCH_FEATURES, match_features


class Features(Stage):
    """Adds lexical scores, lengths, coverage and proximity. docs/learning-to-rank.md lists them.

    `scorers` is by default the six basic models. `runs` names further sources of scores: runs, or
    stages that make one for the topics at hand. Rewritten queries play no part: features come
    from the topics' text, as they do on the command line.
    """

    def __init__(
        self,
        index: Index,
        *,
        scorers: Iterable[Scorer | str] | None = None,
        runs: Mapping[str, Run | Stage] | None = None,
    ) -> None:
        require_kind(Index, index=index)
        require_kind(Mapping, runs=runs or {})
        self.index = index
        chosen = [scorer() for scorer in BASIC_SCORERS] if scorers is None else scorers
        chosen = [chosen] if isinstance(chosen, str | Scorer) else chosen
        self.scorers = [scorer_from_spec(s) if isinstance(s, str) else s for s in chosen]
        self.runs = dict(runs or {})
        for scorer in self.scorers:
            require_kind(Scorer, scorer=scorer)
        for source in self.runs.values():
            require_kind(Run, Stage, run=source)

    def transform(self, topics: Topics, run: Run | None) -> tuple[Topics, Run]:
        run = self.candidates(run)
        place = {topic_id: number for number, topic_id in enumerate(topics.ids)}
        if unknown := [topic_id for topic_id in run.topic_ids if topic_id not in place]:
            raise UserError(
                f"{len(unknown):,} of the run's topics, such as {unknown[0]}, are not among the "
                "topics given; use the topics that the run was made from"
            )
        typed = topics.text_only()
        scores = score_run_by_each(self.index, self.scorers, typed, run)
        columns = dict(zip(map(repr, self.scorers), scores, strict=True))
        queries = [list(dict.fromkeys(self.index.analyzer.terms(text))) for text in topics.texts]
        row_queries = np.array([place[topic_id] for topic_id in run.topic_ids], int)[run.row_topics]
        docs = self.index.docs(run.row_doc_ids)
        columns["query-length"] = np.array(list(map(len, queries)), int)[row_queries]
        columns["log-length"] = np.log1p(self.index.doc_lengths[docs])
        matches = match_features(self.index, queries, row_queries, docs)
        columns |= zip(MATCH_FEATURES, matches.T, strict=True)
        for name, source in self.runs.items():
            other = source.run(typed) if isinstance(source, Stage) else source
            columns[f"run:{name}"], columns[f"in-run:{name}"] = _scores_in(other, name, run)
        values = np.stack(list(columns.values()), axis=1, dtype=np.float32)
        return topics, run.with_features(list(columns), values)

    def __repr__(self) -> str:
        return f"features({', '.join([*map(repr, self.scorers), *self.runs])})"


def _scores_in(other: Run, name: str, run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score in `other`, and whether it has one.

    A candidate that `other` lacks scored no more than its topic's last result there, so it gets
    that score. Zero would put it above every negative score.
    """
    other = replace(other, features=None).select(run.topic_ids)
    rows = replace(run, features=None).to_frame().select("topic_id", "doc_id")
    scores = rows.join(other.to_frame(), on=rows.columns, how="left", maintain_order="left")[
        "score"
    ]
    if not len(run):
        return np.empty(0), np.empty(0)
    if scores.is_null().all():
        raise UserError(f"the run {name} has none of the candidates; give one for the same topics")
    if not (np.abs(other.scores) <= np.finfo(np.float32).max).all():
        raise UserError(f"the run {name} has a score too large for a feature; scale its scores")
    has_topic = np.diff(other.offsets) > 0
    if n_lacking := np.count_nonzero(~has_topic & (np.diff(run.offsets) > 0)):
        note(f"The run {name} lacks {n_lacking:,} topics; their candidates get its lowest score.")
    lowest = np.where(has_topic, other.scores[other.offsets[1:] - 1], other.scores.min())
    filled = scores.fill_null(pl.Series(lowest[run.row_topics]))
    return filled.to_numpy(), scores.is_not_null().to_numpy()
