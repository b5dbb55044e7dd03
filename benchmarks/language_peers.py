"""Language models, word vectors, classifiers and taggers beside the tools that one would use.

python -m benchmarks.language_peers [ngrams] [vectors] [classifiers] [taggers]

Each side starts from the same file, in one process with its libraries loaded. `ngrams` needs
KenLM's `lmplz`, `build_binary` and `query` on the PATH, and runs those as commands.
"""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import ir_lab as ir
from benchmarks.harness import WORK, best_seconds, data_folder, print_table, run_process
from benchmarks.sweep import language as inputs
from ir_lab.language.taggers.features import window_templates

Rows = Iterator[list[str]]


def row(job: str, ours: Callable[[], object], theirs: Callable[[], object]) -> list[str]:
    own, peer = (best_seconds(work, repeats=1) for work in (ours, theirs))
    return [job, f"{own:.2f}", f"{peer:.2f}", f"{peer / own:.1f}"]


def ngrams(folder: Path) -> Rows:
    if not all(map(shutil.which, ("lmplz", "build_binary", "query"))):
        sys.exit("build KenLM, and put its bin folder on the PATH")
    train, test = inputs.plain(30_000), inputs.plain(30_000, 50_000)
    own, arpa, binary = folder / "own", folder / "arpa", folder / "binary"
    ir.KneserNey().fit(["to load the code"])

    def estimate() -> None:
        run_process("lmplz", "-o", 5, "-S", "1G", "-T", folder, "--text", train, "--arpa", arpa)

    def evaluate() -> None:
        print(ir.LanguageModel.load(own).evaluate(test), file=sys.stderr)

    def query() -> None:
        command = 'query -v summary "$0" < "$1"'
        print(run_process("sh", "-c", command, binary, test).out, file=sys.stderr)

    yield row("Train a 5-gram", lambda: ir.KneserNey().fit(train).save(own), estimate)
    run_process("build_binary", arpa, binary)
    yield row("Perplexity", evaluate, query)


def vectors(folder: Path) -> Rows:
    from gensim.models import KeyedVectors, Word2Vec
    from gensim.models.word2vec import LineSentence

    text = inputs.plain(10_000)
    file, binary = inputs.vectors_file(1, "txt"), inputs.vectors_file(1, "bin")
    questions = data_folder() / "lm" / "word-eval" / "questions-words.txt"
    own, peer = ir.WordVectors.load(binary), KeyedVectors.load_word2vec_format(binary, binary=True)
    yield row(
        "Train skip-gram",
        lambda: ir.SkipGram(epochs=2).fit(ir.read_text(text, tokens="spaces")),
        lambda: Word2Vec(LineSentence(text), sg=1, sample=1e-4, epochs=2, workers=1),
    )
    yield row(
        "Read text vectors",
        lambda: ir.WordVectors.load(file),
        lambda: KeyedVectors.load_word2vec_format(file),
    )
    yield row(
        "Read binary vectors",
        lambda: ir.WordVectors.load(binary),
        lambda: KeyedVectors.load_word2vec_format(binary, binary=True),
    )
    yield row(
        "Solve analogies",
        lambda: ir.evaluate_vectors(own, questions),
        lambda: peer.evaluate_word_analogies(questions),
    )


def classifiers(folder: Path) -> Rows:
    """scikit-learn's words are not stemmed, which spares it work."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    def read(path: Path) -> list[list[str]]:
        rows = [line.split("\t", 1) for line in path.read_text().split("\n")[:-1]]
        return [[text for _, text in rows], [label for label, _ in rows]]

    train, [texts, _] = inputs.labelled(50_000), read(inputs.labelled(50_000, 50_000))
    regression = LogisticRegression(C=100, solver="newton-cg", tol=1e-6)
    bayes = make_pipeline(CountVectorizer(), MultinomialNB())
    maxent = make_pipeline(TfidfVectorizer(sublinear_tf=True), regression)
    fitted = [ir.MaxEnt().fit(ir.LabelledTexts.read(inputs.labelled(250)))]
    for model, peer in ((ir.NaiveBayes(), bayes), (ir.MaxEnt(), maxent)):
        yield row(
            f"Train {model.name}",
            lambda model=model: fitted.append(model.fit(ir.LabelledTexts.read(train))),
            lambda peer=peer: peer.fit(*read(train)),
        )
    yield row("Apply maxent", lambda: fitted[-1].predict(texts), lambda: maxent.predict(texts))


def taggers(folder: Path) -> Rows:
    """CRFsuite gets the same features, made token by token as its users make them."""
    import pycrfsuite

    train, test, path = inputs.tagged(2000), inputs.tagged(8000), str(folder / "crf")
    templates = [
        (f"{number}=", [(name, int(at)) for name, at in re.findall(r"(\w+)\[(-?\d+)\]", template)])
        for number, template in enumerate(window_templates(2))
    ]

    def attributes(text: str, column: str) -> dict[str, str]:
        word = text.lower()
        shape = re.sub(r"\d+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", text)))
        parts = {"prefix": word[:3], "suffix": word[-3:], "ending": word[-2:]}
        return {"word": word, "shape": shape, "column2": column, **parts}

    def read(source: Path) -> Iterator[tuple[list[list[str]], list[str]]]:
        edge = [attributes("", "")] * 2
        for sentence in source.read_text().strip().split("\n\n"):
            rows = [line.split() for line in sentence.split("\n")]
            own = [*edge, *(attributes(word, column) for word, column, _ in rows), *edge]
            items = [
                [n + "|".join([own[i + at][name] for name, at in parts]) for n, parts in templates]
                for i in range(2, len(rows) + 2)
            ]
            yield items, [tag for *_, tag in rows]

    def learn() -> None:
        settings = {"c1": 0.1, "c2": 0.5, "max_iterations": 30, "feature.possible_transitions": 1}
        trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
        for sentence in read(train):
            trainer.append(*sentence)
        trainer.train(path)

    def tag() -> list[list[str]]:
        with pycrfsuite.Tagger().open(path) as tagger:
            return [tagger.tag(items) for items, _ in read(test)]

    own, model = folder / "own", ir.CRFTagger(iterations=30)
    ir.Tagger.load(inputs.tagger()).tag(["to load the kernel"])
    yield row("Train a CRF", lambda: model.fit(ir.Sentences.read(train)).save(own), learn)
    yield row("Tag", lambda: ir.Tagger.load(own).predict(ir.Sentences.read(test)), tag)


STUDIES = {study.__name__: study for study in (ngrams, vectors, classifiers, taggers)}

if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as scratch:
        rows = (own for name in sys.argv[1:] or STUDIES for own in STUDIES[name](Path(scratch)))
        print_table(["Job", "ir_lab, s", "Peer, s", "Times as fast"], rows)
