"""Lexical search, explanations and suggested terms.

The collection grows with the scale, from 2,750 Wikipedia passages to 550,000, and a unit of work
is a topic, unless a case says otherwise.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import ir_lab as ir
from benchmarks import corpora
from benchmarks.harness import data_folder
from benchmarks.sweep.cases import Job, case, made
from ir_lab.lexical.feedback import feedback_from_spec

N_PASSAGES = 55_000
N_TOPICS = 2000
N_SEGMENTS = 30


def _passages(scale: float) -> pl.DataFrame:
    return pl.read_ndjson(corpora.shards("550k"), n_rows=round(N_PASSAGES * scale))


def _plain(scale: float, path: Path) -> None:
    ir.Index.build(_passages(scale), path)


def _fields(scale: float, path: Path) -> None:
    """A passage's first words stand for its title."""
    parts = pl.col("contents").str.extract_groups(r"(?s)(?<title>(?:\S+\s+){0,6})(?<text>.*)")
    ir.Index.build(_passages(scale).select("id", parts).unnest("contents"), path, positions=True)


def _articles(scale: float, path: Path) -> None:
    by_page = _passages(scale).group_by(pl.col("id").str.extract(r"^(\d+)"), maintain_order=True)
    ir.Index.build(by_page.agg(pl.col("contents").str.join("\n")), path)


def _segments(scale: float, path: Path) -> None:
    """As many as a cluster leaves. Appends would merge them, so that is switched off."""
    passages = _passages(scale)
    first, *rest = passages.iter_slices(-(-passages.height // N_SEGMENTS))
    index = ir.Index.build(first, path)
    with patch("ir_lab.index.building.n_kept", lambda sizes, most: len(sizes)):
        for part in rest:
            index = index.append(part)


def _impacts(scale: float, path: Path) -> None:
    """Each of a passage's terms gets a random weight."""
    rng, terms, vectors = np.random.default_rng(0), ir.Analyzer().terms, path.with_suffix(".jsonl")
    with vectors.open("w") as file:
        for doc_id, text in _passages(scale).iter_rows():
            own = terms(text)
            vector = dict(zip(own, rng.geometric(0.02, len(own)).tolist(), strict=True))
            print(json.dumps({"id": doc_id, "vector": vector}), file=file)
    ir.Index.build(vectors, path, impacts=True)


def _jsquad() -> list[dict]:
    [source] = (data_folder() / "multilingual" / "jsquad").glob("*.json*")
    return pl.read_json(source)["data"].explode().struct["paragraphs"].explode().to_list()


def _japanese(scale: float, path: Path) -> None:
    """Each document is two of JSQuAD's sentences, drawn at random."""
    text = "".join(paragraph["context"].partition("[SEP]")[2] for paragraph in _jsquad())
    sentences = pl.Series(text.split("。"))
    first, second = np.random.default_rng(0).choice(len(sentences), (2, round(N_PASSAGES * scale)))
    documents = pl.DataFrame({"text": sentences.gather(first) + "。" + sentences.gather(second)})
    ir.Index.build(documents.with_row_index("id").cast(pl.String), path, language="ja")


def _index(build: Callable[[float, Path], None], scale: float) -> Path:
    return made(f"searching{build.__name__}-{scale}", partial(build, scale))


def _short(n: int = N_TOPICS) -> ir.Topics:
    """MS MARCO's queries, from the half that was not tuned on. Beyond those, they repeat."""
    texts = ir.Topics.read(corpora.shards("550k")[0].with_name("queries.tsv")).texts[1::2]
    return ir.Topics.from_dict({str(i): texts[i % len(texts)] for i in range(n)})


def _long() -> ir.Topics:
    source = data_folder() / "eval" / "trec-topics" / "topics.robust04.txt"
    return ir.Topics.read(source, field="title,description,narrative")


def _phrases() -> ir.Topics:
    """Each query, and its last two words as a phrase."""
    topics = _short()
    last = ((ir.Clause(" ".join(text.split()[-2:]), phrase=True),) for text in topics.texts)
    return ir.Topics(topics.ids, topics.texts, clauses=tuple(last))


def _vectors() -> ir.Topics:
    topics, terms = _short(), ir.Analyzer().terms
    weights = ({term: len(term) for term in terms(text)} for text in topics.texts)
    return ir.Topics(topics.ids, topics.texts, tuple(weights))


def _questions() -> ir.Topics:
    asked = [qa["question"] for paragraph in _jsquad() for qa in paragraph["qas"]]
    return ir.Topics.from_dict(dict(enumerate(asked[::8])))


def _n_terms(topics: ir.Topics, language: str = "en") -> int:
    return sum(len(set(ir.Analyzer(language).terms(text))) for text in topics.texts)


def _as_topics(n_terms: int) -> float:
    """So many terms, counted in short topics."""
    return n_terms * N_TOPICS / _n_terms(_short())


def _search(
    index: Path,
    topics: ir.Topics,
    folder: Path,
    *,
    model: str = "bm25",
    feedback: str | None = None,
    k: int = 100,
    units: float | None = None,
) -> Job:
    source, output = folder / "topics", folder / "run.trec"
    topics.write(source)

    def call() -> None:
        retrieve = stage = ir.Retrieve(ir.Index.open(index), model, k=k)
        if feedback:
            stage = retrieve >> feedback_from_spec(feedback, retrieve.index) >> retrieve
        stage.run(ir.Topics.read(source)).write(output)

    command = ["search", index, source, "-o", output, "--model", model, "-k", k]
    command += ["--feedback", feedback] if feedback else []
    return Job(command, call, [index, source], units or len(topics))


def _on(build: Callable, topics: Callable, scale: float, folder: Path, **options: object) -> Job:
    return _search(_index(build, scale), topics(), folder, **options)


case("search")(partial(_on, _plain, _short))
for variant, prepare in {
    "dirichlet": partial(_on, _plain, _short, model="dirichlet"),
    "ponte-croft": partial(_on, _plain, _short, model="ponte-croft"),
    "dph": partial(_on, _plain, _short, model="dph"),
    "cosine": partial(_on, _plain, _short, model="cosine"),
    "bm25f": partial(_on, _fields, _short, model='bm25f(weights="title:3")'),
    "sdm": partial(_on, _fields, _short, model="sdm"),
    "phrases": partial(_on, _fields, _phrases),
    "impacts": partial(_on, _impacts, _vectors, model="impact"),
    "long documents": partial(_on, _articles, _short),
    f"{N_SEGMENTS} segments": partial(_on, _segments, _short),
}.items():
    case("search", variant, sibling="search")(prepare)


def _with_feedback(method: str, scale: float, folder: Path) -> Job:
    """It searches twice, the second time with ten more terms."""
    topics = _short(N_TOPICS // 5)
    units = len(topics) + _as_topics(_n_terms(topics) + 10 * len(topics))
    return _search(_index(_plain, scale), topics, folder, feedback=method, units=units)


for method in ("rm3", "rocchio", "ratio"):
    case("search", method, sibling="search")(partial(_with_feedback, method))


@case("search", "long topics", sibling="search")
def long_topics(scale: float, folder: Path) -> Job:
    return _on(_plain, _long, scale, folder, units=_as_topics(_n_terms(_long())))


@case("search", "Japanese", sibling="search")
def japanese(scale: float, folder: Path) -> Job:
    return _on(_japanese, _questions, scale, folder, units=_as_topics(_n_terms(_questions(), "ja")))


@case("search", "k=100,000")
def deep(scale: float, folder: Path) -> Job:
    return _on(_plain, partial(_short, 100), scale, folder, k=100_000)


@case("search", "one topic")
def one_topic(scale: float, folder: Path) -> Job:
    return _on(_plain, partial(_short, 1), scale, folder)


@case("search", "many topics")
def many_topics(scale: float, folder: Path) -> Job:
    """Here the topics grow, to 100,000."""
    return _search(_index(_plain, 1), _short(round(10_000 * scale)), folder, k=10)


@case("explain")
def explain(scale: float, folder: Path) -> Job:
    index, query = _index(_plain, scale), re.sub(r"\s+", " ", _long().texts[0])
    doc_id = ir.Retrieve(ir.Index.open(index), k=1).search(query)[0].doc_id

    def call() -> object:
        return ir.Retrieve(ir.Index.open(index), "dirichlet").explain(query, doc_id)

    return Job(["explain", index, query, doc_id, "--model", "dirichlet"], call, [index])


@case("suggest terms")
def suggest_terms(scale: float, folder: Path) -> Job:
    """The documents that are given grow too, to 5,000."""
    index = _index(_plain, scale)
    doc_ids = ir.Index.open(index).doc_ids.sample(round(500 * scale), seed=0).to_list()

    def call() -> object:
        return ir.suggest_terms(ir.Index.open(index), doc_ids)

    return Job(["suggest", "terms", index, *doc_ids], call, [index])
