"""One collection of a study, loaded: topics, judgments, figures, runs, systems and documents."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ir_lab.core.checksums import checksum
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.provenance import KIND, VERSION, read_record, sidecar_path
from ir_lab.core.run import Hit, Run
from ir_lab.core.topics import Topics
from ir_lab.evaluation.matching import matched_run, matched_topic_ids
from ir_lab.experiments.study_folder import Study
from ir_lab.index.index import Index
from ir_lab.report.explorer.completer import Completer
from ir_lab.report.explorer.run_file import RunFile
from ir_lab.report.explorer.systems import System
from ir_lab.report.explorer.workshop import Workshop

MAX_QUERY_LENGTH = 2000


class Query(NamedTuple):
    """One of the study's topics, under the qrels' `topic_id`, or with none a typed query."""

    topic: Topics
    topic_id: str | None = None

    @classmethod
    def typed(cls, text: str) -> "Query":
        if len(text) > MAX_QUERY_LENGTH:
            raise UserError(f"a query may have up to {MAX_QUERY_LENGTH:,} characters; shorten it")
        return cls(Topics(("typed",), (text,)))

    @property
    def text(self) -> str:
        return self.topic.texts[0]

    @property
    def own_id(self) -> str | None:
        """As the topics and the folds spell it."""
        return self.topic_id and self.topic.ids[0]

    @property
    def address(self) -> dict[str, str]:
        return {"topic": self.topic_id} if self.topic_id else {"q": self.text}


class Collection:
    """`values[system][measure]` has a value for each of `topic_ids`, which are those scored.

    `index` is None if there is none to open. If documents cannot be read, `no_text` says why.
    """

    def __init__(self, study: Study, name: str, *, index: StrPath | None, run_code: bool) -> None:
        self.name = name
        entry = study.manifest["collections"][name]
        for key in ("topics", "qrels", "report"):
            _unchanged(study, entry[key])
        first_run = study.path(next(iter(entry["systems"].values()))["run"])
        settings = read_record(sidecar_path(first_run), KIND, VERSION)["parameters"]
        self._id_rule = settings.get("ids", "checked")
        self._topics, self._qrels = study.topics(name), study.qrels(name)
        self._grades = self._qrels.to_dict()
        self._rows = {i: row for row, i in enumerate(self._as_judged(self._topics.ids))}
        self._read_figures(study.figures(name))

        paths = {key: entry[key] for key in ("index", "dense_index") if key in entry}
        paths |= {"index": str(Path(index).absolute())} if index else {}
        depth, seed = settings.get("k", 1000), settings["seed"]
        self._workshop = Workshop(study, paths, k=depth, seed=seed, run_code=run_code)
        self.index: Index | None = None
        self.no_text = ""
        try:
            self.index = self._workshop.index
        except UserError as reason:
            if index:
                raise
            self.no_text = str(reason)
        if self.index and (self.index.has_impacts or not self.index.has_text):
            self.no_text = "the index was imported, and holds none"
        self.completer = Completer(self.index, self._topics.texts)
        self.systems: dict[str, System] = {}
        self._runs: dict[str, tuple[RunFile, dict[str, str]]] = {}
        self._search = lru_cache(maxsize=64)(self._searched)

    def load_system(self, study: Study, name: str) -> None:
        """Apart from the rest, since the runs are what takes time."""
        entry = study.manifest["collections"][self.name]["systems"][name]
        run = RunFile(_unchanged(study, entry["run"]))
        own_ids = run.topic_ids
        if self._id_rule == "position" and {*own_ids} <= {*self._topics.ids}:
            own_ids = self._topics.ids  # a topic with no results has a place too
        judged_as = self._as_judged(own_ids) if own_ids else ()
        self._runs[name] = run, dict(zip(judged_as, own_ids, strict=True))
        usual = 0
        if entry["tuning"]:  # the fold whose choice did best on all topics
            tuning = study.tuning(name, self.name)
            figures = [tuning.values[tuning.points.index(fold.point)] for fold in tuning.folds]
            usual = int(np.argmax(figures))
        self.systems[name] = System(entry, self._workshop, usual)
        self.systems[name].rehearse(self._topics, run.hits)

    def query(self, topic_id: str) -> Query:
        if topic_id not in self.places:
            raise UserError(f"{self.name} has no scored topic {topic_id!r}")
        row = self._rows[topic_id]
        return Query(self._topics[row : row + 1], topic_id)

    def hits(self, system: str, query: Query) -> list[Hit]:
        if query.topic_id is None:
            return self._search(system, query.text)
        run, spelling = self._runs[system]
        return run.hits(spelling.get(query.topic_id, ""))

    def grades(self, query: Query, *rankings: list[Hit]) -> dict[str, int]:
        """By document id, as `rankings` spell it. A typed query has none."""
        grades = dict(self._grades.get(query.topic_id or "", {}))
        for hits in rankings if grades and self._id_rule == "loose" else ():
            ids = [query.topic_id or ""]
            run = Run.from_dict({ids[0]: {hit.doc_id: -hit.rank for hit in hits}})
            judged = matched_run(run, self._qrels.select(ids), ids="loose").row_doc_ids
            for hit, judged_as in zip(hits, judged, strict=True):
                if judged_as in grades:
                    grades[hit.doc_id] = grades.pop(judged_as)
        return grades

    def document(self, doc_id: str) -> dict[str, str]:
        """Its stored fields."""
        if self.no_text or not self.index:
            raise UserError(self.no_text)
        return self.index.documents([doc_id])[0]

    def _searched(self, system: str, text: str) -> list[Hit]:
        return self.systems[system].search(Query.typed(text).topic)

    def _as_judged(self, topic_ids: tuple[str, ...]) -> tuple[str, ...]:
        return matched_topic_ids(topic_ids, self._qrels, name=self.name, ids=self._id_rule)

    def _read_figures(self, report: dict[str, Any]) -> None:
        self.means: dict[str, dict[str, float]] = report["runs"]
        self.baseline: str = report.get("baseline") or next(iter(self.means))
        self.is_residual = any(n.startswith("Residual collection") for n in report["notes"])
        self.measures = list(self.means[self.baseline])
        self.topic_ids = list(report["per_topic"][self.baseline][self.measures[0]])
        self.places = {topic_id: place for place, topic_id in enumerate(self.topic_ids)}
        self.texts = [self._topics.texts[self._rows[topic_id]] for topic_id in self.topic_ids]
        column = partial(np.fromiter, dtype=float)
        self.values = {
            system: {measure: column(by_topic.values()) for measure, by_topic in own.items()}
            for system, own in report["per_topic"].items()
        }


def _unchanged(study: Study, name: str) -> Path:
    """An edited file would not agree with the figures that are shown beside it."""
    path = study.path(name)
    if (found := checksum(path)) is None or found != study.manifest["files"].get(name):
        raise UserError(f"{path} was changed or removed after the study ran; run the study again")
    return path
