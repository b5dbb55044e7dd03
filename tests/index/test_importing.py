"""Imported postings against an index that was built from the same text."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ir_lab as ir
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.ragged import offsets_of
from ir_lab.core.topics import Clause
from ir_lab.index import spool
from ir_lab.index.building import Budget
from ir_lab.index.foreign import ForeignIndex, PostingsBatch
from ir_lab.index.impacts import Verbatim
from ir_lab.index.importing import import_postings
from ir_lab.index.vocabulary_check import check_analyzer

ENGLISH = ir.Analyzer()
TOPICS = ir.Topics.from_dict({"1": "w1 w7 w30", "2": "the w2 w2 w11", "3": "w5 nowhere"})


class InMemory(ForeignIndex):
    name = "other.idx"

    def __init__(self, texts, *, stored=None):
        self.n_docs, self._ids, self._stored = len(texts), list(texts), stored
        self._lists = {}
        for doc, text in enumerate(texts.values()):
            for term, tf in Counter(ENGLISH.terms(text)).items():
                self._lists.setdefault(term, []).append((doc, tf))

    def postings(self):
        for term, pairs in self._lists.items():
            yield PostingsBatch(pl.Series([term]), offsets_of([len(pairs)]), *np.array(pairs).T)

    def documents(self):
        for start in range(0, len(self._ids), 70):
            ids = self._ids[start : start + 70]
            fields = pl.DataFrame({"body": [self._stored[i] for i in ids]} if self._stored else {})
            yield DocumentBatch(pl.Series(ids), fields, self.name, start + np.arange(len(ids)))


@pytest.fixture(scope="module")
def texts():
    rng = np.random.default_rng(1)
    words = [[f"w{n % 900}" for n in rng.zipf(1.2, size)] for size in rng.integers(0, 60, 300)]
    return {f"doc{n}": " ".join(own) for n, own in zip(rng.permutation(300), words, strict=True)}


@pytest.fixture(scope="module")
def built(texts, tmp_path_factory):
    return ir.Index.build(list(texts.items()), tmp_path_factory.mktemp("built") / "i")


@pytest.fixture(scope="module")
def bare(texts, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Budget, "segment_bytes", 30_000)
        patch.setattr(spool, "_MAPPED_AT_ONCE", 500)
        return import_postings(
            InMemory(texts), tmp_path_factory.mktemp("b") / "i", analyzer=ENGLISH
        )


def scores(stage):
    frame = stage.run(TOPICS).to_frame()
    return {
        (topic, doc): score for topic, doc, score in frame["topic_id", "doc_id", "score"].rows()
    }


def test_stored_text_follows_its_documents_across_segments(texts, built, tmp_path, monkeypatch):
    monkeypatch.setattr(Budget, "segment_bytes", 30_000)
    imported = import_postings(InMemory(texts, stored=texts), tmp_path / "i", analyzer=ENGLISH)
    features = [(ir.Retrieve(i) >> ir.Features(i)).run(TOPICS).features for i in (imported, built)]

    assert len(imported.segments) > 2
    assert imported.documents(texts) == [{"body": text} for text in texts.values()]
    assert imported.vocabulary().equals(built.vocabulary())
    assert np.array_equal(features[0].values, features[1].values)


@pytest.mark.parametrize("method", [ir.RM3, ir.Rocchio, ir.Ratio, ir.ClassifierRerank])
def test_feedback_needs_no_text(bare, built, method):
    def expanded(index):
        stages = ir.Retrieve(index) >> method(index)
        return scores(stages if method is ir.ClassifierRerank else stages >> ir.Retrieve(index))

    assert expanded(bare) == pytest.approx(expanded(built), abs=1e-6)
    assert expanded(bare) != pytest.approx(scores(ir.Retrieve(bare)))


def test_feedback_takes_the_imported_terms_and_not_those_of_the_text(texts, bare, tmp_path):
    source = InMemory(texts, stored=dict.fromkeys(texts, "w800 w801"))
    index = import_postings(source, tmp_path / "i", analyzer=ENGLISH)
    own, expected = (ir.RM3(i).after(ir.Retrieve(i), TOPICS).terms for i in (index, bare))

    assert own == expected
    assert ir.suggest_terms(index, ["doc1"]) == ir.suggest_terms(bare, ["doc1"])


def test_explaining_suggesting_and_checking_need_no_text(bare, built, cli):
    vectors = ir.WordVectors(["w1", "w2", "w3"], np.float32([[1, 0], [1, 1], [1, 2]]))
    for use in [
        lambda index: ir.Retrieve(index, "ponte-croft").explain("w1 w2", "doc1").parts,
        lambda index: ir.suggest_terms(index, ["doc1", "doc2"]),
        lambda index: scores(ir.Retrieve(index) >> ir.TranslationLM(index, vectors)),
        lambda index: repr(ir.check(index=index, topics=TOPICS)),
    ]:
        assert use(bare) == use(built)
    assert "no text is stored" in cli("info", bare.path).out


def test_what_needs_text_or_positions_says_why_it_has_none(bare):
    for use, cause in [
        (lambda: bare.texts(["doc1"]), "imported from other.idx, which has none"),
        (lambda: ir.read_text(bare), "running text needs the documents' text"),
        (lambda: (ir.Retrieve(bare) >> ir.Features(bare)).run(TOPICS), "order of words"),
        (lambda: ir.Retrieve(bare).search([Clause("w1", field="title")]), "the field 'title'"),
        (lambda: ir.Retrieve(bare).search([Clause("w1 w2", phrase=True)]), "imported index has"),
        (lambda: ir.Retrieve(bare, "sdm").search("w1"), "imported index has none"),
        (lambda: ir.Retrieve(bare, "bm25f").search("w1"), "imported index has none"),
        (lambda: bare.positions("w1"), "imported index has none"),
        (lambda: bare.append([("new", "w1")]), "analysed differently"),
    ]:
        with pytest.raises(ir.UserError, match=cause):
            use()


def test_text_is_not_analysed_for_an_index_without_an_analyzer(texts, tmp_path):
    index = import_postings(InMemory(texts, stored=texts), tmp_path / "i", analyzer=Verbatim())
    for use in [
        lambda: (ir.Retrieve(index) >> ir.Features(index)).run(TOPICS),
        lambda: ir.VectorExpansion(index, ir.WordVectors(["w1"], np.float32([[1]]))),
        lambda: ir.read_text(index),
    ]:
        with pytest.raises(ir.UserError, match="without an analyzer"):
            use()


@pytest.mark.parametrize(("stated", "how"), [(1, "more"), (3, "fewer")])
def test_a_source_that_miscounts_its_documents_is_refused(stated, how, tmp_path):
    source = InMemory({"a": "wing", "b": ""})
    source.n_docs = stated
    with pytest.raises(ir.UserError, match=f"has {how} documents"):
        import_postings(source, tmp_path / "i", analyzer=ENGLISH)


@pytest.mark.parametrize("made_by", ["none", "porter", "english"])
def test_a_wrong_stemmer_or_stop_list_is_caught(data, tmp_path, made_by):
    source = data / "adhoc" / "cranfield" / "cran.tar.gz"
    analyzer = ir.Analyzer(stemmer=made_by, stopwords="none")
    vocabulary = ir.Index.build(source, tmp_path / "i", analyzer=analyzer).vocabulary()

    def check(named):
        check_analyzer(named, vocabulary["term"], vocabulary["df"].to_numpy(), "cran")

    check(analyzer)
    for other in {"none", "porter", "english", "german"} - {made_by}:
        with pytest.raises(ir.UserError, match=f"of --stemmer {made_by};"):
            check(ir.Analyzer(stemmer=other, stopwords="none"))
    with pytest.raises(ir.UserError, match="keeps stop words"):
        check(ir.Analyzer(stemmer=made_by))


def test_an_imported_index_of_format_version_1_still_opens():
    index = ir.Index.open(Path(__file__).parent / "version-1-imported")
    index.verify()

    assert (index.has_text, index.n_tokens, index.origin.n_terms) == (False, 7, 3)
    assert [hit.doc_id for hit in ir.Retrieve(index).search("wing nowhere")] == ["a", "c"]
    with pytest.raises(ir.UserError, match="postings of 'flow'"):
        ir.Retrieve(index).search("flow")
