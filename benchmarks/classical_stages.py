"""Each stage built on a classifier or a tagger, and the HMM, beside its baseline.

Settings are chosen for AP by five-fold cross-validation over topics. Name the studies to run.
"""

import sys
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

import ir_lab as ir
from benchmarks.harness import WORK, data_folder

READING = {
    "cranfield": ("cranfield/cran.tar.gz", {"numbering": "position"}, {"format": "cranfield"}),
    "cacm": ("cacm", {}, {}),
    "scifact": ("scifact", {}, {}),
}
Study = Iterator[tuple[str, dict[str, ir.Stage], ir.Topics, ir.Qrels]]


@cache
def collection(name: str) -> tuple[ir.Index, ir.Topics, ir.Qrels]:
    place, topic_options, qrels_options = READING[name]
    source = data_folder() / "adhoc" / place
    index = ir.Index.build(source, WORK / f"classical-{name}", positions=True, overwrite=True)
    topics, qrels = ir.Topics.read(source, **topic_options), ir.Qrels.read(source, **qrels_options)
    return index, topics.select(qrels.matched_to(topics.ids).topic_ids), qrels


def screening(search: ir.Retrieve, classifier: ir.Classifier, **good: str) -> dict[str, ir.Stage]:
    given = search.index, classifier
    thresholds = {"threshold": [0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.9]}
    weights = {"weight": [0, 0.1, 0.3, 1, 3, 10, 30]}
    return {
        "bm25": search,
        "filter": search >> ir.Tune(partial(ir.ClassifierFilter, *given, **good), thresholds),
        "prior": search >> ir.Tune(partial(ir.ClassifierPrior, *given, **good), weights),
    }


def spam() -> Study:
    """Cranfield, plus each spam message of the SMS test split stuffed with a random topic."""
    clean, topics, qrels = collection("cranfield")
    path = data_folder() / "classification" / "sms-spam" / "SMSSpamCollection"
    train, test = ir.LabelledTexts.read(path).split(0.8)
    messages = [t for t, label in zip(test.texts, test.labels, strict=True) if label == "spam"]
    stuffing = np.random.default_rng(0).choice(topics.texts, len(messages), replace=False)
    texts = dict(zip(clean.doc_ids, clean.texts(clean.doc_ids), strict=True))
    texts |= {f"spam-{i}": f"{message} {stuffing[i]}" for i, message in enumerate(messages)}
    docs = [{"id": doc_id, "text": text} for doc_id, text in texts.items()]
    index = ir.Index.build(docs, WORK / "classical-spam", overwrite=True)
    systems = screening(ir.Retrieve(index), ir.MaxEnt().fit(train), avoid="spam")
    systems["bm25 with no spam added"] = ir.Retrieve(clean)
    yield f"Cranfield with {len(messages)} spam messages", systems, topics, qrels


def cited() -> Study:
    """SciFact's test topics. The classifier learns which abstracts the training claims cite."""
    index, topics, qrels = collection("scifact")
    [train] = (data_folder() / "adhoc" / "scifact" / "qrels").glob("train.tsv*")
    evidence = set(ir.Qrels.read(train).frame["doc_id"])
    labels = ["cited" if doc_id in evidence else "other" for doc_id in index.doc_ids]
    classifier = ir.MaxEnt(c=1).fit(ir.LabelledTexts(index.texts(index.doc_ids), labels))
    yield "SciFact", screening(ir.Retrieve(index, k=100), classifier, want="cited"), topics, qrels


def feedback() -> Study:
    for name in ("cranfield", "cacm"):
        index, topics, qrels = collection(name)
        search, grid = ir.Retrieve(index), {"docs": [3, 10], "weight": [0.25, 0.5, 0.75]}
        systems: dict[str, ir.Stage] = {"bm25": search}
        for model in ("maxent", "naive-bayes"):
            rerank = partial(ir.ClassifierRerank, index, model=model)
            systems[model] = search >> ir.Tune(rerank, grid)
        yield name, systems, topics, qrels


def tagging() -> Study:
    """Noun phrases, by a CRF that reads only words, trained on CoNLL-2000."""
    if not (path := WORK / "conll2000-words.tagger").exists():
        train = ir.Sentences.read(data_folder() / "tagging" / "conll2000" / "train.txt.gz")
        ir.CRFTagger().fit(train.words_only()).save(path)
    stage = partial(ir.TagQueries, ir.Tagger.load(path), types="NP", field="title")
    for name in ("cranfield", "cacm"):
        index, topics, qrels = collection(name)
        systems: dict[str, ir.Stage] = {"bm25": ir.Retrieve(index)}
        for use in ("term_weight", "phrase_weight", "field_weight"):
            systems[use] = ir.Tune(stage, {use: [0, 0.1, 0.25, 0.5, 1, 2, 4]}) >> systems["bm25"]
        yield name, systems, topics, qrels


def hmm() -> Study:
    for name in ("cranfield", "cacm"):
        index, topics, qrels = collection(name)
        print(f"EM on all of {name}'s topics gives {ir.fit_hmm(index, topics, qrels)}.")

        def smoothed(smoothing: float, index: ir.Index = index) -> ir.Stage:
            return ir.Retrieve(index, ir.JelinekMercer(smoothing))

        tuned = ir.Tune(smoothed, {"smoothing": [0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]})
        systems = {"jelinek-mercer": smoothed(0.7), "grid": tuned, "hmm": ir.HMMRetrieve(index)}
        yield name, systems, topics, qrels


STUDIES = {study.__name__: study for study in (spam, cited, feedback, tagging, hmm)}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or STUDIES:
        for title, systems, topics, qrels in STUDIES[chosen]():
            first = next(iter(systems))
            result = ir.experiment(
                systems, topics, qrels, ["AP", "nDCG@10"], baseline=first, cache=False
            )
            best = {name: tuning.best for name, tuning in result.tuning.items()}
            print(f"{chosen}: {title}\n\n{result}\nBest on all topics: {best}\n", flush=True)
