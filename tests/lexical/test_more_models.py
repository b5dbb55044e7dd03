"""The further models, phrases and fields, against their definitions applied to lists of words."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import ir_lab as ir
from ir_lab.cli.options import Model
from ir_lab.lexical import counted
from ir_lab.lexical.choosing import scorer_from_spec
from ir_lab.lexical.models import SCORERS
from ir_lab.lexical.rescore import score_run

STOP = "the"
ANALYZER = ir.Analyzer(stemmer="none", stopwords=[STOP])
TEXTS = ["w0", "w1 w2", "w3 the w0 w0", "w2 w9 unseen w1", "w4 w4 w1 w11", "the", "unseen", ""]
TOPICS = ir.Topics.from_dict({f"q{i}": text for i, text in enumerate(TEXTS)})
MODELS = [
    *(ir.BM25Plus(), ir.BM25L(k1=1.5, b=0.8), ir.PL2(c=2), ir.DPH(), ir.Cosine(), ir.QLD(mu=20)),
    *(ir.SDM(mu=30), ir.SDM(ordered=0.3, unordered=0.4, window=3), ir.BM25F()),
    ir.BM25F(weights={"title": 3}, field_b="title:1, text:0.2"),
    ir.BM25F(weights="TEXT:0"),
]
CLAUSES = [
    ir.Clause("w1 w0", 2, phrase=True),
    ir.Clause("the w0 the w2 w0", 1.5, phrase=True),
    ir.Clause("w0 w0", phrase=True, field="title"),
    ir.Clause("w1 w2 w0", 0.5, window=5),
    ir.Clause("w1 the w1", window=4, field="text"),
    ir.Clause("w3 w5", -0.5, field="title"),
    ir.Clause("w6 unseen", phrase=True),
    ir.Clause("w7 w1", 0.25),
]


def random_documents(n, seed):
    rng = np.random.default_rng(seed)
    words = [STOP, *(f"w{i}" for i in range(12))]
    chances = 1 / np.arange(2, 15)

    def text(most):
        return " ".join(rng.choice(words, rng.integers(most), p=chances / chances.sum()))

    return {f"{seed}-{i}": {"title": text(5), "text": text(25)} for i in range(n)}


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Three segments, of which one lacks a field and one has the fields in another order."""
    first = random_documents(60, 0) | {"one-word": {"title": "", "text": "w0 w0"}}
    second = {i: {"text": fields["text"]} for i, fields in random_documents(20, 1).items()}
    third = random_documents(30, 2)
    path = tmp_path_factory.mktemp("more") / "index"
    index = ir.Index.build(first, path, analyzer=ANALYZER, positions=True)
    return index.append(second).append(third, fields="text,title"), Slow(first | second | third)


class Slow:
    """A query term is (words, window, field)."""

    def __init__(self, documents):
        self.docs = {i: {f: t.split() for f, t in own.items()} for i, own in documents.items()}
        self.length = {i: sum(map(terms_in, own.values())) for i, own in self.docs.items()}
        self.docs = {i: own for i, own in self.docs.items() if self.length[i]}
        self.n, self.cs = len(self.docs), sum(self.length.values())

    def tfs(self, key, model):
        words, window, field = key
        factor = self.field_factors(model) if isinstance(model, ir.BM25F) else lambda *_: 1
        return {
            i: sum(
                occurrences(text, words, window) * factor(name, text)
                for name, text in own.items()
                if field in (None, name) and terms_in(text)
            )
            for i, own in self.docs.items()
        }

    def field_factors(self, model):
        weights = {None: {}, "title:3": {"title": 3}, "TEXT:0": {"text": 0}}[model.weights]
        b = {"title": 1, "text": 0.2} if model.field_b else {"title": 0.4, "text": 0.4}
        lengths = {f: [terms_in(own.get(f, [])) for own in self.docs.values()] for f in b}
        mean = {f: np.mean([n for n in lengths[f] if n]) for f in b}
        return lambda f, text: weights.get(f, 1) / (1 - b[f] + b[f] * terms_in(text) / mean[f])

    def scores(self, model, query):
        tfs = {key: self.tfs(key, model) for key in query}
        df = {key: sum(tf > 0 for tf in tfs[key].values()) for key in query}
        query = {key: weight for key, weight in query.items() if df[key]}
        if isinstance(model, ir.Cosine):
            return self.cosines(query, tfs, df)
        return {
            i: sum(
                weight * self.part(model, tfs[key][i], self.length[i], df[key], cf)
                for key, weight in query.items()
                for cf in [sum(tfs[key].values())]
            )
            for i in self.docs
            if any(tfs[key][i] for key in query)
        }

    def part(self, model, tf, dl, df, cf):
        n, avgdl = self.n, self.cs / self.n
        if isinstance(model, ir.Dirichlet):
            return math.log((tf + model.mu * cf / self.cs) / (dl + model.mu))
        if not tf:
            return 0
        match model:
            case ir.BM25(k1, b):
                tf /= 1 - b + b * dl / avgdl
                return math.log(1 + (n - df + 0.5) / (df + 0.5)) * tf / (k1 + tf)
            case ir.BM25F(k1):
                return math.log(1 + (n - df + 0.5) / (df + 0.5)) * tf / (k1 + tf)
            case ir.BM25Plus(k1, b, delta):
                saturated = (k1 + 1) * tf / (k1 * (1 - b + b * dl / avgdl) + tf)
                return (saturated + delta) * math.log((n + 1) / df)
            case ir.BM25L(k1, b, delta):
                c = tf / (1 - b + b * dl / avgdl)
                return (k1 + 1) * (c + delta) / (k1 + c + delta) * math.log((n + 1) / (df + 0.5))
            case ir.PL2(c):
                tfn, mean = tf * math.log2(1 + c * avgdl / dl), cf / n
                bits = tfn * math.log2(tfn / mean) + (mean - tfn) * math.log2(math.e)
                return (bits + 0.5 * math.log2(2 * math.pi * tfn)) / (tfn + 1)
            case ir.DPH() if tf == dl:
                return 0
            case ir.DPH():
                bits = tf * math.log2(tf * avgdl / dl * n / cf)
                bits += 0.5 * math.log2(2 * math.pi * tf * (1 - tf / dl))
                return (1 - tf / dl) ** 2 / (tf + 1) * bits
            case ir.QLD(mu):
                p = (cf + 1) / (self.cs + 1)
                return max(0, math.log(1 + tf / (mu * p)) + math.log(mu / (dl + mu)))

    def cosines(self, query, tfs, df):
        bags = {
            i: Counter(word for text in own.values() for word in text if word != STOP)
            for i, own in self.docs.items()
        }
        holders = Counter(word for bag in bags.values() for word in bag)
        vector = {key: weight * math.log(self.n / df[key]) for key, weight in query.items()}
        scores = {}
        for i, bag in bags.items():
            norm = math.hypot(*(self.ltc(tf, holders[word]) for word, tf in bag.items()))
            if held := [key for key in query if tfs[key][i]]:
                dot = sum(vector[key] * self.ltc(tfs[key][i], df[key]) for key in held)
                scores[i] = dot / norm / math.hypot(*vector.values())
        return scores

    def ltc(self, tf, df):
        return (1 + math.log(tf)) * math.log(self.n / df)


def terms_in(words):
    return sum(word != STOP for word in words)


def occurrences(text, words, window):
    if window:
        windows = (text[i : i + window] for i, word in enumerate(text) if word in words)
        return sum(Counter(words) <= Counter(inside) for inside in windows)
    starts = range(len(text) - len(words) + 1)
    return sum(all(w in (STOP, text[i + j]) for j, w in enumerate(words)) for i in starts)


def query_of(text, model):
    words, query = text.split(), Counter()
    places = [place for place, word in enumerate(words) if word != STOP]
    share = 1 - model.ordered - model.unordered if isinstance(model, ir.SDM) else 1
    for place in places:
        query[(words[place],), 0, None] += share
    for i, j in pairwise(places if isinstance(model, ir.SDM) else ()):
        query[tuple(words[i : j + 1]), 0, None] += model.ordered
        query[(words[i], words[j]), model.window, None] += model.unordered
    return query


def assert_top(hits, expected, k):
    assert len(hits) == min(k, len(expected))
    close = {"rel": 1e-5, "abs": 1e-6}
    scores = [hit.score for hit in hits]
    assert scores == pytest.approx([expected[hit.doc_id] for hit in hits], **close)
    assert scores == pytest.approx(sorted(expected.values(), reverse=True)[:k], **close)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_search_features_and_explanations_follow_the_definition(collection, model):
    index, slow = collection
    retrievers = [ir.Retrieve(index, model, k=k) for k in (4, 1000)]
    runs = [retrieve.run(TOPICS) for retrieve in retrievers]
    for topic_id, text in TOPICS.to_dict().items():
        expected = slow.scores(model, query_of(text, model))
        for retrieve, run in zip(retrievers, runs, strict=True):
            assert_top(run.hits(topic_id), expected, retrieve.k)
        for hit in runs[0].hits(topic_id):
            explained = retrievers[0].explain(text, hit.doc_id).score
            assert explained == pytest.approx(hit.score, rel=1e-5, abs=1e-6)
    assert score_run(index, model, TOPICS, runs[1]) == pytest.approx(runs[1].scores, abs=1e-5)
    assert scorer_from_spec(repr(model)) == model


@pytest.mark.parametrize("model", [ir.BM25(), ir.Dirichlet(mu=30), MODELS[-2]], ids=repr)
def test_clauses_add_to_the_text(collection, model):
    index, slow = collection
    query = query_of("w4 w1", model)
    query.update(
        {
            (("w1", "w0"), 0, None): 2,
            (("w0", STOP, "w2", "w0"), 0, None): 1.5,
            (("w0", "w0"), 0, "title"): 1,
            (("w1", "w2", "w0"), 5, None): 0.5,
            (("w1", "w1"), 4, "text"): 1,
            (("w3",), 0, "title"): -0.5,
            (("w5",), 0, "title"): -0.5,
            (("w7",), 0, None): 0.25,
            (("w1",), 0, None): 0.25,
        }
    )
    topic = ir.Topics(("1",), ("w4 w1",), clauses=(tuple(CLAUSES),))
    for k in (3, 1000):
        retrieve = ir.Retrieve(index, model, k=k)
        assert_top(retrieve.search(topic), slow.scores(model, query), k)
    best = retrieve.search(topic)[0]
    explanation = retrieve.explain(topic, best.doc_id)
    assert explanation.score == pytest.approx(best.score, rel=1e-5)
    assert '"w6 unseen"' in explanation.unknown


def test_a_phrase_does_not_run_from_one_field_into_the_next(tmp_path):
    documents = {"a": {"title": "shock", "text": "wave"}, "b": {"text": "Shock waves"}}
    retrieve = ir.Retrieve(ir.Index.build(documents, tmp_path / "index", positions=True))
    for clause in (ir.Clause("shock wave", phrase=True), ir.Clause("wave shock", window=9)):
        assert [hit.doc_id for hit in retrieve.search([clause])] == ["b"]


def test_counted_lists_span_several_windows_of_the_traversal(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{w}" for w in rng.zipf(1.5, n) % 12) for n in rng.integers(1, 9, 20_000)]
    documents = {str(i): text for i, text in enumerate(texts)}
    index = ir.Index.build(documents, tmp_path / "index", positions=True)
    pairs = [(ir.BM25F(), ir.BM25()), (ir.SDM(ordered=0, unordered=0), ir.Dirichlet())]
    for models in pairs:
        counted, stored = (ir.Retrieve(index, model, k=50).run(TOPICS) for model in models)
        assert counted.to_frame().equals(stored.to_frame())


def test_cutting_a_batch_into_parts_changes_nothing(collection, monkeypatch):
    index, _ = collection
    whole = ir.Retrieve(index, ir.SDM()).run(TOPICS)
    monkeypatch.setattr(counted, "_MAX_USES", 300)
    assert ir.Retrieve(index, ir.SDM()).run(TOPICS).to_frame().equals(whole.to_frame())
    assert score_run(index, ir.SDM(), TOPICS, whole) == pytest.approx(whole.scores, rel=1e-5)


def test_a_weight_under_ponte_croft_is_the_chance_that_the_query_has_the_term(collection):
    retrieve = ir.Retrieve(collection[0], ir.PonteCroft(candidates="all"))
    without, within, weighted = (
        {hit.doc_id: hit.score for hit in retrieve.search(query)}
        for query in ("w1", "w1 w5", {"w1": 1, "w5": 0.3})
    )
    assert weighted == pytest.approx({i: 0.7 * without[i] + 0.3 * within[i] for i in without})


def test_query_text_is_never_syntax(collection):
    retrieve = ir.Retrieve(collection[0])
    assert retrieve.search('"w1 w2"^9 -w3') == retrieve.search("w1 w2 9 w3")


def test_what_an_index_or_a_model_cannot_do_is_refused(collection, tmp_path):
    plain = ir.Index.build({"a": "shock wave"}, tmp_path / "plain")
    phrase = [ir.Clause("w0 w1", phrase=True)]
    for index, model, query, message in [
        (plain, "sdm", "wave", "--positions"),
        (plain, "bm25f", "wave", "--positions"),
        (plain, "bm25", phrase, "--positions"),
        (plain, "impact", "wave", "--impacts"),
        (collection[0], "ponte-croft", phrase, "single terms"),
        (collection[0], "bm25f(weights=body:2)", "w0", "choose from title, text"),
        (collection[0], "bm25f(weights=title)", "w0", "one number"),
        (collection[0], "sdm(ordered=0.9, unordered=0.2)", "w0", "at most 1"),
    ]:
        with pytest.raises(ir.UserError, match=message):
            ir.Retrieve(index, model).search(query)


def test_the_help_names_every_model():
    named = Model.__metadata__[0].help.replace(",", " ").split()
    assert {scorer.name for scorer in SCORERS} <= set(named)


def test_ordinary_text_is_not_taken_for_a_models_tokens(tmp_path):
    (tmp_path / "v.jsonl").write_text('{"id": "a", "vector": {"wing": 2, "flutter": 3}}\n')
    retrieve = ir.Retrieve(ir.Index.build(tmp_path / "v.jsonl", tmp_path / "i", impacts=True))
    assert retrieve.run(ir.Topics.from_dict({"1": "wing wing ##let"})).to_dict() == {"1": {"a": 4}}
    with pytest.raises(ir.UserError, match=r"ordinary text.*Wing, flutter\?"):
        retrieve.run(ir.Topics.from_dict({"1": "Wing flutter?"}))
    with pytest.raises(ir.UserError, match="ordinary text"):
        retrieve.search("Wing flutter")
    with pytest.raises(ir.UserError, match="ordinary text"):
        retrieve.explain("Wing flutter", "a")


def test_aggregates_of_imported_vectors_sum_their_weights(tmp_path):
    class UnitLength(ir.Impact):
        def weight(self, tf, doc, term, corpus):
            return tf / doc.norm

        def doc_aggregates(self, postings):
            return {"norm": np.sqrt(postings.sum_by_doc(lambda tf, doc, term: tf**2))}

    (tmp_path / "v.jsonl").write_text(
        '{"id": "a", "vector": {"wing": 3, "flutter": 4}}\n{"id": "b", "vector": {"wing": 0.5}}\n'
    )
    index = ir.Index.build(tmp_path / "v.jsonl", tmp_path / "i", impacts=True)
    hits = ir.Retrieve(index, UnitLength()).search("wing")
    assert {hit.doc_id: hit.score for hit in hits} == pytest.approx({"b": 1, "a": 3 / 5})


def test_wrongly_typed_arguments_are_refused(collection):
    index, _ = collection
    for call in [
        lambda: ir.BM25(k1="1.2"),
        lambda: ir.SDM(window=2.5),
        lambda: ir.PonteCroftLM2(cutoff=None),
        lambda: ir.RM3(index, original="half"),
        lambda: ir.RM3(index, qrels="qrels.txt"),
        lambda: ir.Retrieve(index).search(None),
        lambda: ir.Retrieve(index).explain(7, "0-1"),
        lambda: ir.Retrieve(index, k="10"),
        lambda: ir.Retrieve(index).run(ir.Topics(("1",), ("",), ({"w0": "heavy"},))),
        lambda: ir.RM3(index).transform(TOPICS, "bm25.trec"),
        lambda: ir.suggest_terms(index, 7),
        lambda: ir.suggest_terms(index, ["0-1"], query=["w0"]),
        lambda: ir.residual_qrels("qrels.txt", TOPICS),
    ]:
        with pytest.raises(ir.UserError, match="must be"):
            call()
