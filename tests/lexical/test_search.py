import math
import tempfile
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.lexical import retrieve, search
from ir_lab.lexical.rescore import score_run
from tests.lexical.reference import Reference


@dataclass(frozen=True)
class WittenBell(ir.Scorer):
    """A user's scorer in which both parts read an aggregate of the document."""

    def weight(self, tf, doc, term, corpus):
        return np.log((tf + doc.distinct * term.cf / corpus.n_tokens) / (doc.length + doc.distinct))

    def missing(self, doc, term, corpus):
        return self.weight(0, doc, term, corpus)

    def doc_aggregates(self, postings):
        return {"distinct": postings.sum_by_doc(lambda tf, doc, term: 1)}

    def by_hand(self, reference, term, counts):
        borrowed = len(counts) * reference.cf[term] / reference.cs
        return math.log((counts[term] + borrowed) / (counts.total() + len(counts)))


@dataclass(frozen=True)
class Erratic(ir.Scorer):
    """Negative, zero and tiny weights that rise and fall with tf and length, with many ties."""

    def weight(self, tf, doc, term, corpus):
        return ((tf * 3 + doc.length + term.df) % 5 - 2) * 2.0**-60

    def by_hand(self, reference, term, counts):
        tf = counts[term]
        return tf and ((tf * 3 + counts.total() + reference.df[term]) % 5 - 2) * 2.0**-60


SCORERS = [
    ir.BM25(),
    ir.BM25(k1=0, b=1),
    ir.TfIdf(),
    ir.Dirichlet(mu=20),
    ir.JelinekMercer(),
    ir.PonteCroft(),
    ir.PonteCroft(candidates="all"),
    ir.PonteCroftLM2(cutoff=4),
    WittenBell(),
    Erratic(),
]
each_scorer = pytest.mark.parametrize("scorer", SCORERS, ids=repr)
WORDS = [f"w{i}" for i in range(8)]


def build(documents, path, cuts=()):
    """Index `documents`, in one more segment for each of `cuts`."""
    pairs = [(doc_id, " ".join(terms)) for doc_id, terms in documents.items()]
    edges = sorted({0, len(pairs), *(cut % len(pairs) for cut in cuts)})
    index = ir.Index.build(pairs[: edges[1]], path, threads=1)
    for start, stop in pairwise(edges[1:]):
        index = index.append(pairs[start:stop], threads=1)
    return index


def as_topics(queries):
    return ir.Topics.from_dict({str(i): " ".join(query) for i, query in enumerate(queries)})


@settings(max_examples=40)
@given(
    texts=st.lists(st.lists(st.sampled_from(WORDS), max_size=9), min_size=1, max_size=40),
    queries=st.lists(st.lists(st.sampled_from([*WORDS, "unseen"]), max_size=5), max_size=4),
    k=st.integers(1, 45),
    cuts=st.lists(st.integers(0, 40), max_size=2),
)
def test_search_equals_the_definitions(texts, queries, k, cuts):
    documents = {str(i * 37 % 101): text for i, text in enumerate(texts)}
    reference = Reference(documents)
    with tempfile.TemporaryDirectory() as folder:
        index = build(documents, Path(folder) / "index", cuts)
        for scorer in SCORERS:
            run = ir.Retrieve(index, scorer, k=k, threads=1).run(as_topics(queries))
            for i, query in enumerate(queries):
                expected = reference.ranking(scorer, query, k)
                hits = run.hits(str(i))
                assert [hit.doc_id for hit in hits] == [doc_id for doc_id, _ in expected], scorer
                scale = 2.0**-60 if isinstance(scorer, Erratic) else 1
                assert [hit.score for hit in hits] == pytest.approx(
                    [score for _, score in expected], rel=1e-6, abs=1e-9 * scale
                )


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Enough documents for several windows, so that pruning has work to do."""
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(1, 401) / sum(1 / np.arange(1, 401))
    words = np.array([f"w{i}" for i in range(400)])
    lengths = rng.geometric(0.08, 40_000) - 1
    texts = np.split(rng.choice(words, lengths.sum(), p=chances), np.cumsum(lengths)[:-1])
    documents = {
        f"d{i}": text.tolist() for i, text in zip(rng.permutation(40_000), texts, strict=True)
    }
    documents["repeats"] = ["w7"] * 300 + ["w9"] * 255
    queries = [rng.choice(words, size, p=chances) for size in [*range(9), 40] * 3]
    folder = tmp_path_factory.mktemp("large")
    whole, parted = build(documents, folder / "a"), build(documents, folder / "b", [9_000, 9_003])
    return documents, whole, parted, as_topics(queries)


@cache
def candidates(index, topics, *, ranks_all):
    """Every document that has terms, or only those that hold a query term."""
    docs = np.flatnonzero(index.lengths(index.doc_ids))
    everything = ir.Run(
        topics.ids,
        np.arange(len(topics) + 1) * len(docs),
        np.tile(docs, len(topics)),
        np.zeros(len(topics) * len(docs)),
        index.doc_ids,
    )
    return everything.filter(ranks_all | (score_run(index, Holds(), topics, everything) > 0))


def exhaustive(index, scorer, topics):
    """Score every candidate by the formula."""
    run = candidates(index, topics, ranks_all=scorer.ranks_all)
    return run.rescored(score_run(index, scorer, topics, run))


class Holds(ir.Scorer):
    def weight(self, tf, doc, term, corpus):
        return 1


def assert_same(run, expected):
    np.testing.assert_array_equal(run.offsets, expected.offsets)
    np.testing.assert_array_equal(run.docs, expected.docs)
    np.testing.assert_array_equal(run.scores, expected.scores)


@each_scorer
def test_pruning_threads_and_segments_change_nothing(large, scorer):
    _, whole, parted, topics = large
    expected = exhaustive(whole, scorer, topics)
    for k in (1, 10, 300, 3000):
        assert_same(ir.Retrieve(whole, scorer, k=k, threads=1).run(topics), expected.top(k))
        assert_same(ir.Retrieve(parted, scorer, k=k, threads=2).run(topics), expected.top(k))


@pytest.mark.parametrize("scorer", [ir.BM25(), ir.Dirichlet()], ids=repr)
def test_weighted_terms_may_be_negative(large, scorer):
    documents, whole, _, _ = large
    weights = {"w0": -0.7, "w7": 2.5, "w30": 0.25, "w399": -3.0, "w5": 0.0, "unseen": 1.0}
    run = ir.Retrieve(whole, scorer, k=50).run(ir.Topics(("1",), ("",), (weights,)))
    assert [hit[:2] for hit in run.hits("1")] == Reference(documents).ranking(scorer, weights, 50)


def test_batches_change_nothing(large, monkeypatch):
    _, whole, _, topics = large
    expected = ir.Retrieve(whole, ir.Dirichlet(), k=20).run(topics)
    monkeypatch.setattr(retrieve, "_MAX_BATCH_TOPICS", 7)
    monkeypatch.setattr(search, "_MAX_FLOATS", 1000)
    assert_same(ir.Retrieve(whole, ir.Dirichlet(), k=20).run(topics), expected)


@each_scorer
def test_explanation_adds_up_to_the_search_score(large, scorer):
    documents, _, parted, _ = large
    retriever = ir.Retrieve(parted, scorer, k=3)
    hits = retriever.search("w3 w20 w3 unseen")

    assert len(hits) == 3
    for hit in hits:
        explanation = retriever.explain("w3 w20 w3 unseen", hit.doc_id)
        assert explanation.score == pytest.approx(hit.score, rel=1e-6, abs=0)
        assert explanation.unknown == ("unseen",)
        assert explanation.parts[0].tf == documents[hit.doc_id].count("w3")
        assert explanation.parts[1].df == sum("w20" in text for text in documents.values())
