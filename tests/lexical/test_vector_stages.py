import json
from dataclasses import replace
from math import exp, log

import numpy as np
import pytest

import ir_lab as ir
from ir_lab.core.topics import Clause
from ir_lab.language.tokenizer import Tokenizer

DOCS = {"1": "cars cars road", "2": "automobile road", "3": "trucks road road", "4": "fish"}
# Cosines to "cars": 0.8, 0.6, 0 and -1. The index has no vehicle.
VECTORS = {
    "cars": [1, 0],
    "vehicle": [1, 0],
    "automobile": [0.8, 0.6],
    "trucks": [0.6, -0.8],
    "road": [0, 1],
    "fish": [-1, 0],
}
CAR = ir.Topics.from_dict({"q": "car"})


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    first = ir.Index.build([*DOCS.items()][:2], tmp_path_factory.mktemp("cars") / "index")
    return first.append([*DOCS.items()][2:])


@pytest.fixture(scope="module")
def vectors():
    return ir.WordVectors([*VECTORS], np.float32([*VECTORS.values()]))


def test_expansion_adds_the_nearest_terms_of_the_index(index, vectors):
    expand = ir.VectorExpansion(index, vectors, original=0.5)
    topics, _ = expand.transform(ir.Topics.from_dict({"q": "car car", "r": "zzz", "s": ""}), None)

    total = exp(0.8) + exp(0.6)
    expected = {"car": 2, "automobil": 2 * exp(0.8) / total, "truck": 2 * exp(0.6) / total}
    assert topics.terms == (pytest.approx(expected), {"zzz": 1}, {})
    assert [hit.doc_id for hit in (expand >> ir.Retrieve(index)).run(CAR).hits("q")] == [*"123"]


def test_expansion_counts_a_clause_once(index, vectors):
    topics = replace(CAR, clauses=((Clause("road", 2),),))
    unchanged = ir.VectorExpansion(index, vectors, original=1) >> ir.Retrieve(index)

    assert unchanged.run(topics).to_dict() == ir.Retrieve(index).run(topics).to_dict()


@pytest.mark.parametrize(("translations", "total", "truck"), [(2, 1.8, 0), (10, 2.4, 0.6)])
def test_translation_scores_by_hand(index, vectors, translations, total, truck):
    stage = ir.TranslationLM(index, vectors, translations=translations, original=0.25, mu=9)
    topics = ir.Topics.from_dict({"q": "car zzz car", "unknown": "zzz", "none": "car"})
    given = ir.Run.from_dict({"q": dict.fromkeys(DOCS, 0.0), "unknown": {"1": 5.0}, "none": {}})

    _, run = stage.transform(topics, given)

    share = 0.75 / total
    counts = {"1": 2 * (0.25 + share), "2": 0.8 * share, "3": truck * share, "4": 0}
    # The collection has 9 tokens, and 2 are "car".
    expected = {d: 2 * log((n + 2) / (len(DOCS[d].split()) + 9)) for d, n in counts.items()}
    assert run.to_dict() == {"q": pytest.approx(expected), "unknown": {"1": 5}, "none": {}}


def test_translating_a_term_only_to_itself_is_dirichlet(index, vectors):
    topics, search = ir.Topics.from_dict({"q": "road car"}), ir.Retrieve(index, ir.Dirichlet(5))

    run = (search >> ir.TranslationLM(index, vectors, original=1, mu=5)).run(topics)

    assert run.to_dict()["q"] == pytest.approx(search.run(topics).to_dict()["q"], 1e-5)


def test_vectors_that_cannot_fit_the_index_are_refused(index, vectors):
    german = replace(vectors, tokenizer=Tokenizer(ir.Analyzer("de")))
    for unfit, cause in [
        (german, "german stems"),
        (replace(vectors, words=[*"uvwxyz"]), "no term"),
    ]:
        with pytest.raises(ir.UserError, match=cause):
            ir.VectorExpansion(index, unfit).transform(CAR, None)


def test_suggested_terms_by_hand(index):
    found = ir.suggest_terms(index, ["1", "3", "1"], query="Truck")

    # "car" has a third of the two documents and 2/9 of the collection; "road" a half and 4/9.
    assert found == [
        ("cars", "car", pytest.approx(log(1.5) / 3), 1, 2, 1),
        ("road", "road", pytest.approx(log(9 / 8) / 2), 2, 4, 3),
    ]
    with pytest.raises(ir.UserError, match="no document '9'"):
        ir.suggest_terms(index, ["9"])


def test_the_commands_equal_the_library(cli, index, vectors, tmp_path):
    file, topics, first, second = (tmp_path / name for name in ("v.txt", "q.tsv", "a", "b"))
    vectors.export(file)
    CAR.write(topics)

    assert cli("vectors", "search", file, index.path, topics, "-o", first).code == 0
    assert cli("vectors", "rerank", file, index.path, topics, first, "-o", second).code == 0

    expanded = (ir.VectorExpansion(index, vectors) >> ir.Retrieve(index)).run(CAR)
    _, reranked = ir.TranslationLM(index, vectors).transform(CAR, expanded)
    for path, run in [(first, expanded), (second, reranked)]:
        assert ir.Run.read(path).to_dict()["q"] == pytest.approx(run.to_dict()["q"])
    suggested = json.loads(cli("suggest", "terms", index.path, "4", "--format", "json").out)
    assert [(row["word"], row["cf"]) for row in suggested] == [("fish", 1)]


def test_an_experiment_file_can_name_both_stages(index, vectors, tmp_path):
    vectors.save(tmp_path / "own.vectors")
    CAR.write(tmp_path / "topics.tsv")
    (tmp_path / "docs.tsv").write_text("".join(f"{i}\t{text}\n" for i, text in DOCS.items()))
    (tmp_path / "qrels").write_text("q 0 2 1\n")
    (tmp_path / "study.toml").write_text("""
        [collections.cars]
        documents = "docs.tsv"
        topics = "topics.tsv"
        qrels = "qrels"
        [systems]
        both = '''vector-expansion(word_vectors=own.vectors) >> bm25
            >> translation-lm(word_vectors=own.vectors, mu=9)'''
    """)

    ir.run_study(tmp_path / "study.toml", tmp_path / "out", cache=tmp_path / "cache")

    [written] = (tmp_path / "out").rglob("both.trec")
    expand, translate = ir.VectorExpansion(index, vectors), ir.TranslationLM(index, vectors, mu=9)
    expected = (expand >> ir.Retrieve(index) >> translate).run(CAR)
    assert ir.Run.read(written).to_dict()["q"] == pytest.approx(expected.to_dict()["q"])
