"""One collection of an experiment file: its data, its indexes, and the systems made for it."""

import contextlib
import shutil
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import ir_lab as ir
from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.checksums import digest, versions
from ir_lab.core.errors import UserError, note
from ir_lab.core.qrels import Qrels
from ir_lab.core.stage import Pipeline, Stage
from ir_lab.core.topics import Topics
from ir_lab.experiments.cache import Cache
from ir_lab.experiments.inputs import Inputs
from ir_lab.experiments.learning import Tune
from ir_lab.experiments.pipelines import build_step, split_steps
from ir_lab.experiments.study_file import StudyFile, blaming, located
from ir_lab.index.index import Index


class Data(NamedTuple):
    topics: Topics
    qrels: Qrels
    train: Topics | None


class Collection:
    """The `Setting` of pipelines.py. An index is built when a stage first asks for it."""

    def __init__(
        self, file: StudyFile, name: str, inputs: Inputs, cache: Cache, *, run_code: bool
    ) -> None:
        self.study, self.name, self.entry = file, name, file.collections[name]
        self.k, self.seed = file.settings.k, file.settings.seed
        self.inputs = inputs
        self._cache, self._run_code = cache, run_code
        self._made: dict[str, Any] = {}  # what several systems share is made once
        self._making: list[str] = []
        for key, source in self.entry.sources():
            with blaming(file.path, f"collections.{name}.{key}"):
                self.inputs.add(source)

    @cached_property
    def data(self) -> Data:
        with blaming(self.study.path, f"collections.{self.name}"):
            return self._read()

    @property
    def qrels(self) -> Qrels:
        return self.data.qrels

    @cached_property
    def analyzer(self) -> Analyzer:
        return Analyzer(**self._analysis)

    @property
    def _analysis(self) -> dict[str, Any]:
        entry = self.entry
        stopwords = dict(entry.sources()).get("stopwords")
        words = self.inputs.add(stopwords) if stopwords else entry.stopwords
        return {"language": entry.language, "stemmer": entry.stemmer, "stopwords": words}

    @cached_property
    def index(self) -> Index:
        if self.entry.index:
            return Index.open(self.inputs.add(self.entry.index))
        options = {"analyzer": self.analyzer, "positions": self.entry.positions}
        return self._built(Index, [self.analyzer.to_json(), self.entry.positions], **options)

    @cached_property
    def vectors(self) -> Any:
        if self.entry.dense_index:
            return ir.VectorIndex.open(self.inputs.add(self.entry.dense_index))
        encoder = self.model(self.entry.encoder or "")
        return self._built(ir.VectorIndex, vars(encoder.settings), encoder=encoder)

    @cached_property
    def lucene(self) -> Any:
        if self.entry.lucene_index:
            named = ir.LuceneAnalyzer(**self._analysis) if any(self._analysis.values()) else None
            return ir.LuceneIndex.open(self.inputs.add(self.entry.lucene_index), analyzer=named)
        analyzer = self._lucene_analyzer()
        return self._built(ir.LuceneIndex, analyzer.to_json(), analyzer=analyzer)

    def _lucene_analyzer(self) -> Any:
        return ir.LuceneAnalyzer.like(self.index.analyzer if self.entry.index else self.analyzer)

    def index_paths(self) -> dict[str, str]:
        """Where the indexes that were used are."""
        used = {"index": vars(self).get("index"), "dense_index": vars(self).get("vectors")}
        return {key: str(index.path) for key, index in used.items() if index is not None}

    def step_texts(self) -> dict[int, str]:
        """The file's words for each stage that was made, by the stage's `id`."""
        return {id(made): text for text, made in self._made.items() if isinstance(made, Stage)}

    def file(self, name: str) -> Path:
        return Path(self.inputs.add(name))

    def code(self, name: str) -> Path:
        if not self._run_code:
            raise UserError(f"this would run the code in {name}; if you trust it, give --run-code")
        self.inputs.whole = False  # it may import or read anything
        return self.file(name)

    def model(self, name: str) -> Any:
        from ir_lab.dense.rerank import load_model

        if (key := f"model {name}") not in self._made:
            is_folder = Path(located(name, self.study.path)).is_dir()
            self.inputs.whole &= is_folder  # a name on the Hub may come to mean another model
            self._made[key] = load_model(self.file(name) if is_folder else name)
        return self._made[key]

    def system(self, name: str) -> Stage:
        if name not in self.study.pipelines:
            raise UserError.unknown("system or part", name, self.study.pipelines)
        if name in self._making:
            raise UserError(f"{' needs '.join([*self._making, name])}; break the circle")
        entry = self.study.pipelines[name]

        def make(**point: Any) -> Stage:
            self._making.append(name)
            try:
                with blaming(self.study.path, self.study.key_of(name)):
                    return Pipeline(tuple(map(self._step, split_steps(entry.at(point)))))
            finally:
                self._making.pop()

        first = make(**{key: values[0] for key, values in entry.grid.items()})  # finds circles
        with blaming(self.study.path, self.study.key_of(name)):
            return Tune(make, entry.grid, measure=entry.tune_for) if entry.grid else first

    def _step(self, text: str) -> Stage:
        if text not in self._made:
            self._made[text] = build_step(text, self)
        return self._made[text]

    def _read(self) -> Data:
        entry = self.entry

        def topics_in(name: str) -> Topics:
            options = {"field": entry.topic_field, "numbering": entry.topic_numbering}
            return Topics.read(self.inputs.add(name), encoding=entry.encoding, **options)

        def qrels_in(name: str, topics: Topics) -> Qrels:
            options = {"format": entry.qrels_format, "encoding": entry.encoding}
            return Qrels.read(self.inputs.add(name), **options).matched_to(topics.ids)

        every = _demo().topics if entry.demo else topics_in(entry.topics or "")
        qrels = _demo().qrels if entry.demo else qrels_in(entry.qrels or "", every)
        # One file may hold the topics of all splits. If ids do not line up, scoring must see all.
        topics = every.select(qrels.topic_ids) if {*qrels.topic_ids} <= {*every.ids} else every
        if entry.train_share is not None:
            train, test = topics.split(entry.train_share, seed=self.seed)
            return Data(test, qrels, train)
        if not (entry.train_topics or entry.train_qrels):
            return Data(topics, qrels, None)
        train = topics_in(entry.train_topics) if entry.train_topics else every
        more = qrels_in(entry.train_qrels, train) if entry.train_qrels else qrels
        train = train.select(more.topic_ids)
        if not entry.train_topics:  # those that the qrels of both judge are refused later
            topics = topics.select({*topics.ids} - {*train.ids} | {*qrels.topic_ids})
        only_training = more.select({*train.ids} - {*qrels.topic_ids})
        return Data(topics, Qrels(qrels.frame.vstack(only_training.frame)), train)

    def _built(self, kind: Any, settings: object, **options: Any) -> Any:
        entry = self.entry
        names = entry.document_sources
        # A file's own name can decide its format, and a document's id.
        contents = [(Path(self.inputs.add(n)).name, self.inputs.checksums[n]) for n in names]
        reading = {"fields": entry.fields, "id_field": entry.id_field, "encoding": entry.encoding}
        key = digest(kind.__name__, contents, settings, reading, versions())
        with self._cache.locked("indexes", key, f"{kind.__name__} of {self.name}") as folder:
            with contextlib.suppress(UserError, OSError):  # missing or damaged
                index = kind.open(folder / "index")
                index.verify()
                return index
            note(f"Indexing {self.name}.")
            sources = _demo().documents if entry.demo else list(map(self.inputs.add, names))
            shutil.rmtree(folder / "index", ignore_errors=True)
            with blaming(self.study.path, f"collections.{self.name}.documents"):
                return kind.build(sources, folder / "index", **options, **reading)


@cache
def _demo() -> Any:
    from ir_lab.experiments.demo_collection import demo_collection

    return demo_collection()
