"""Language models, word vectors, classifiers and taggers, mostly on the Wikipedia passages."""

import json
from collections.abc import Callable
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import polars as pl

import ir_lab as ir
from benchmarks.corpora import shards
from benchmarks.harness import data_folder
from benchmarks.sweep.cases import Job, case, made
from ir_lab.formats.documents import read_documents
from ir_lab.formats.source import read_lines
from ir_lab.language.classifiers.models import classifier_model
from ir_lab.language.lm.architectures import architecture
from ir_lab.language.taggers.models import tagging_model

TREE = "hlbl(tree=huffman, epochs=1)"


def _made(name: str, write: Callable[[Path], object]) -> Path:
    return made(f"language-{name}", write)


@cache
def _passages() -> pl.DataFrame:
    return pl.read_ndjson(shards("550k")[:2])


def _lines(name: str, lines: Callable[[], pl.Series]) -> Path:
    return _made(name, lambda path: path.write_text("\n".join(lines()) + "\n"))


def plain(n: float, start: int = 0) -> Path:
    n = int(n)
    return _lines(f"{start}+{n}.txt", lambda: _passages()["contents"][start : start + n])


def documents(n: float) -> Path:
    return _made(f"{int(n)}.jsonl", lambda path: _passages().head(int(n)).write_ndjson(path))


def index(n: float = 50_000) -> Path:
    return _made(f"{int(n)}.index", lambda path: ir.Index.build(documents(n), path, positions=True))


def topics(n: float) -> Path:
    source = data_folder() / "bench" / "enwiki-passages" / "queries.tsv"
    return _made(f"topics-{int(n)}.tsv", lambda path: ir.Topics.read(source)[: int(n)].write(path))


def first_run(n: float) -> Path:
    def write(path: Path) -> None:
        ir.Retrieve(ir.Index.open(index())).run(ir.Topics.read(topics(n))).write(path)

    return _made(f"{int(n)}.trec", write)


def _transforming(stage: Callable[[ir.Index], ir.Stage], n: float, output: Path) -> Callable:
    def call() -> None:
        given = ir.Topics.read(topics(n)), ir.Run.read(first_run(n))
        stage(ir.Index.open(index())).transform(*given)[1].write(output)

    return call


def _searching(stage: Callable[[ir.Index], ir.Stage], n: float, output: Path) -> Callable:
    def call() -> None:
        opened = ir.Index.open(index())
        (stage(opened) >> ir.Retrieve(opened)).run(ir.Topics.read(topics(n))).write(output)

    return call


# Language models


def language_model(n: float, spec: str = "kneser-ney") -> Path:
    name = f"{int(n)}-{architecture(spec).name}.lm"
    return _made(name, lambda path: architecture(spec).fit(plain(n)).save(path))


def _lm_train(text: Path, folder: Path, spec: str = "kneser-ney") -> Job:
    def call() -> None:
        architecture(spec).fit(ir.read_text(text)).save(folder / "lm")

    return Job(["lm", "train", text, "-o", folder / "lm", "--model", spec], call, [text])


@case("lm train")
def lm_train(scale: float, folder: Path) -> Job:
    return _lm_train(plain(3000 * scale), folder)


@case("lm train", "an index", sibling="lm train")
def lm_train_index(scale: float, folder: Path) -> Job:
    return _lm_train(index(3000 * scale), folder)._replace(inputs=[plain(3000 * scale)])


@case("lm train", "Japanese documents", sibling="lm train")
def lm_train_japanese(scale: float, folder: Path) -> Job:
    def write(path: Path) -> None:
        [source] = (data_folder() / "multilingual" / "jsquad").glob("*.json*")
        texts = [text for batch in read_documents(source) for text in batch.texts()]
        rows = enumerate(islice(cycle(texts), int(1000 * scale)))
        path.write_text(
            "".join(json.dumps({"id": i, "text": t}, ensure_ascii=False) + "\n" for i, t in rows)
        )

    return _lm_train(_made(f"japanese-{scale}.jsonl", write), folder)


@case("lm train", "hlbl")
def lm_train_tree(scale: float, folder: Path) -> Job:
    return _lm_train(plain(60 * scale), folder, TREE)


@case("lm evaluate")
def lm_evaluate(scale: float, folder: Path) -> Job:
    model, text = language_model(3000 * scale), plain(3000 * scale, 50_000)
    call = lambda: ir.LanguageModel.load(model).evaluate(text)  # noqa: E731
    return Job(["lm", "evaluate", model, text], call, [model, text])


@case("lm mix")
def lm_mix(scale: float, folder: Path) -> Job:
    model, text = language_model(1000 * scale), plain(1000 * scale, 50_000)

    def call() -> None:
        one, other = map(ir.LanguageModel.load, (model, model))
        one.interpolate(other, validation=text).save(folder / "lm")

    command = ["lm", "mix", model, model, "--validation", text, "-o", folder / "lm"]
    return Job(command, call, [model, text])


def _complete(spec: str, n: int, scale: float, folder: Path) -> Job:
    model, query = language_model(n * scale, spec), "the history of th"
    call = lambda: ir.complete(ir.LanguageModel.load(model), query, words=3)  # noqa: E731
    return Job(["suggest", "complete", model, query, "--words", 3], call, [model])


case("suggest complete")(partial(_complete, "kneser-ney", 3000))
case("suggest complete", "hlbl")(partial(_complete, TREE, 100))


# Word vectors


def trained_vectors() -> Path:
    return _made("own.vectors", lambda path: ir.Cbow(epochs=1).fit(documents(50_000)).save(path))


def vectors_file(scale: float, suffix: str = "vectors") -> Path:
    """40,000 words at the usual size. Those past the trained ones are respelled copies."""

    def write(path: Path) -> None:
        own = ir.WordVectors.load(trained_vectors())
        copies, rows = np.divmod(np.arange(int(40_000 * scale)), len(own))
        words = [own.words[row] + "~" * copy for copy, row in zip(copies, rows, strict=True)]
        noise = np.random.default_rng(0).standard_normal((len(rows), 100), np.float32)
        grown = ir.WordVectors(words, own.matrix[rows] + (copies[:, None] > 0) * noise)
        grown.save(path) if suffix == "vectors" else grown.export(path)

    return _made(f"{scale}.{suffix}", write)


@case("vectors train")
def vectors_train(scale: float, folder: Path) -> Job:
    text, output = plain(600 * scale), folder / "vectors"
    command = ["vectors", "train", text, "-o", output, "--model", "skip-gram(epochs=1)"]
    return Job(command, lambda: ir.SkipGram(epochs=1).fit(text).save(output), [text])


@case("vectors export")
def vectors_export(scale: float, folder: Path) -> Job:
    file, output = vectors_file(scale), folder / "vectors.txt"
    call = lambda: ir.WordVectors.load(file).export(output)  # noqa: E731
    return Job(["vectors", "export", file, "-o", output], call, [file])


def _ask(verb: str, words: list[str], suffix: str, scale: float, folder: Path) -> Job:
    file = vectors_file(scale, suffix)

    def call() -> object:
        answer = getattr(ir.WordVectors.load(file), verb.replace("-", "_"))
        return answer(words) if verb == "odd-one-out" else answer(*words)

    return Job(["vectors", verb, file, *words], call, [file])


case("vectors neighbours")(partial(_ask, "neighbours", ["city"], "vectors"))
for _name, _suffix in (("word2vec's text", "txt"), ("word2vec's binary", "bin")):
    case("vectors neighbours", _name, sibling="vectors neighbours")(
        partial(_ask, "neighbours", ["city"], _suffix)
    )
case("vectors analogy")(partial(_ask, "analogy", ["man", "king", "woman"], "vectors"))
case("vectors odd-one-out")(partial(_ask, "odd-one-out", ["two", "city", "three"], "vectors"))


@case("vectors evaluate")
def vectors_evaluate(scale: float, folder: Path) -> Job:
    file = vectors_file(scale / 10)
    questions = data_folder() / "lm" / "word-eval" / "questions-words.txt"
    call = lambda: ir.evaluate_vectors(ir.WordVectors.load(file), questions)  # noqa: E731
    return Job(["vectors", "evaluate", file, questions], call, [file, questions])


@case("vectors search")
def vectors_search(scale: float, folder: Path) -> Job:
    file, n, output = trained_vectors(), 300 * scale, folder / "run"
    call = _searching(lambda own: ir.VectorExpansion(own, ir.WordVectors.load(file)), n, output)
    return Job(["vectors", "search", file, index(), topics(n), "-o", output], call, [topics(n)])


@case("vectors rerank", sibling="classify prior")
def vectors_rerank(scale: float, folder: Path) -> Job:
    file, n, output = trained_vectors(), 100 * scale, folder / "run"
    call = _transforming(lambda own: ir.TranslationLM(own, ir.WordVectors.load(file)), n, output)
    command = ["vectors", "rerank", file, index(), topics(n), first_run(n), "-o", output]
    return Job(command, call, [first_run(n)])


# Classifiers


def labelled(n: float, start: int = 0) -> Path:
    """A passage's label is one of four, by its article's id."""

    def lines() -> pl.Series:
        label = pl.col("id").str.extract(r"(\d+)").cast(int) % 4
        rows = _passages().sample(fraction=1, shuffle=True, seed=0)[start : start + int(n)]
        return rows.select(pl.format("c{}\t{}", label, "contents")).to_series()

    return _lines(f"{start}+{int(n)}.tsv", lines)


def classifier() -> Path:
    def write(path: Path) -> None:
        ir.MaxEnt().fit(ir.LabelledTexts.read(labelled(5000))).save(path)

    return _made("own.classifier", write)


@case("classify split")
def classify_split(scale: float, folder: Path) -> Job:
    data, outputs = labelled(5000 * scale), [folder / "train", folder / "test"]

    def call() -> None:
        for part, output in zip(ir.LabelledTexts.read(data).split(0.8), outputs, strict=True):
            part.write(output)

    command = ["classify", "split", data, "--train", outputs[0], "--test", outputs[1]]
    return Job(command, call, [data])


def _classify_train(spec: str, n: int, scale: float, folder: Path) -> Job:
    data, output = labelled(n * scale), folder / "model"
    call = lambda: classifier_model(spec).fit(ir.LabelledTexts.read(data)).save(output)  # noqa: E731
    return Job(["classify", "train", data, "-o", output, "--model", spec], call, [data])


case("classify train")(partial(_classify_train, "maxent", 1000))
case("classify train", "naive-bayes", sibling="classify train")(
    partial(_classify_train, "naive-bayes", 5000)
)


@case("classify evaluate", sibling="classify apply")
def classify_evaluate(scale: float, folder: Path) -> Job:
    model, data = classifier(), labelled(5000 * scale, 50_000)
    call = lambda: ir.Classifier.load(model).evaluate(ir.LabelledTexts.read(data))  # noqa: E731
    return Job(["classify", "evaluate", model, data], call, [data])


@case("classify apply")
def classify_apply(scale: float, folder: Path) -> Job:
    model, text = classifier(), plain(5000 * scale, 50_000)
    call = lambda: ir.Classifier.load(model).predict(s for _, s in read_lines(text))  # noqa: E731
    return Job(["classify", "apply", model, text], call, [text])


def _screen(verb: str, stage: str, scale: float, folder: Path) -> Job:
    model, n, output = classifier(), 100 * scale, folder / "run"
    call = _transforming(
        lambda own: getattr(ir, stage)(own, ir.Classifier.load(model), avoid="c0"), n, output
    )
    command = ["classify", verb, model, index(), first_run(n), "-o", output, "--avoid", "c0"]
    return Job(command, call, [first_run(n)])


case("classify filter")(partial(_screen, "filter", "ClassifierFilter"))
case("classify prior")(partial(_screen, "prior", "ClassifierPrior"))


@case("classify rerank")
def classify_rerank(scale: float, folder: Path) -> Job:
    n, output = 20 * scale, folder / "run"
    call = _transforming(lambda own: ir.ClassifierRerank(own), n, output)
    return Job(["classify", "rerank", index(), first_run(n), "-o", output], call, [first_run(n)])


# Taggers


def tagged(n: float, source: str = "conll2000/train.txt.gz") -> Path:
    """The first `n` sentences, going round again where there are too few."""

    def write(path: Path) -> None:
        text = "\n".join(line for _, line in read_lines(data_folder() / "tagging" / source))
        sentences = islice(cycle(text.strip().split("\n\n")), int(n))
        path.write_text("".join(f"{sentence}\n\n" for sentence in sentences))

    return _made(f"{int(n)}.{Path(source).parent}", write)


def tagger(source: str = "conll2000/train.txt.gz") -> Path:
    def write(path: Path) -> None:
        sentences = ir.Sentences.read(tagged(2000, source)).words_only()
        ir.CRFTagger(iterations=30).fit(sentences).save(path)

    return _made(f"{Path(source).parent}.tagger", write)


def _tag_train(spec: str, n: int, scale: float, folder: Path) -> Job:
    data, output = tagged(n * scale), folder / "model"
    call = lambda: tagging_model(spec).fit(ir.Sentences.read(data)).save(output)  # noqa: E731
    return Job(["tag", "train", data, "-o", output, "--model", spec], call, [data])


case("tag train")(partial(_tag_train, "crf(iterations=10)", 100))
case("tag train", "hmm", sibling="tag train")(partial(_tag_train, "hmm", 3000))
case("tag train", "naive-bayes", sibling="tag train")(partial(_tag_train, "naive-bayes", 500))


def _tag_evaluate(source: str, n: int, scale: float, folder: Path) -> Job:
    model, data = tagger(source), tagged(n * scale, source)
    call = lambda: ir.Tagger.load(model).evaluate(ir.Sentences.read(data))  # noqa: E731
    return Job(["tag", "evaluate", model, data], call, [data], ir.Sentences.read(data).n_tokens)


case("tag evaluate")(partial(_tag_evaluate, "conll2000/train.txt.gz", 2000))
case("tag evaluate", "CoNLL-U", sibling="tag evaluate")(
    partial(_tag_evaluate, "ud-english-ewt/en_ewt-ud-dev.conllu.gz", 4000)
)


@case("tag apply", sibling="tag evaluate")
def tag_apply(scale: float, folder: Path) -> Job:
    model, text, output = tagger(), plain(500 * scale), folder / "tags"

    def read() -> ir.Sentences:
        return ir.Sentences.from_texts(line for _, line in read_lines(text))

    def call() -> None:
        sentences = read()
        output.write_text(sentences.as_columns(ir.Tagger.load(model).predict(sentences)))

    return Job(["tag", "apply", model, text, "-o", output], call, [text], read().n_tokens)


@case("tag search")
def tag_search(scale: float, folder: Path) -> Job:
    model, n, output = tagger(), 300 * scale, folder / "run"
    call = _searching(lambda _: ir.TagQueries(ir.Tagger.load(model), phrase_weight=0.25), n, output)
    command = ["tag", "search", model, index(), topics(n), "-o", output, "--phrase-weight", 0.25]
    return Job(command, call, [topics(n)])
