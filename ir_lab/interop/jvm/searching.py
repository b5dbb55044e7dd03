"""Ranking a batch of topics with Anserini's SimpleSearcher, which is what Pyserini calls."""

from collections import Counter
from contextlib import suppress
from typing import Any

from ir_lab.interop.jvm.classes import CONTENTS, ID, analyzer_of, anserini, as_list, lucene, plain
from ir_lab.interop.jvm.reading import Reading, term_of

Ranking = tuple[list[str], list[float]]


def search(
    reading: Reading,
    queries: list[dict[str, Any]],
    analysis: dict[str, Any],
    model: dict[str, float],
    rm3: dict[str, Any] | None,
    k: int,
    threads: int,
) -> list[Ranking]:
    """A query has a `text`, further terms with `weights`, and the ids that were `seen`."""
    from jnius import JavaException

    searcher = _configured(reading, analysis, model, rm3)
    # Its batches take text alone, and would silently give RM3 no more than 50 documents.
    most_docs = anserini("search.SearchCollection$Args")().rerankcutoff
    is_plain = not any(query["weights"] or query["seen"] for query in queries)
    if is_plain and not (rm3 and rm3["docs"] > most_docs):
        keys, texts = list(map(str, range(len(queries)))), [query["text"] for query in queries]
        with suppress(JavaException):  # a batch hides the cause, which a single search will raise
            found = plain(searcher.batch_search(as_list(texts), as_list(keys), k, threads))
            hits = (found[key] for key in keys)
            return [([hit["docid"] for hit in own], [hit["score"] for hit in own]) for own in hits]
    return [_search_one(searcher, rm3["docs"] if rm3 else k, k, **query) for query in queries]


def expands(reading: Reading, texts: list[str], **settings: Any) -> bool:
    """Whether RM3 adds a term to any of `texts`."""
    searcher = _configured(reading, **settings)
    return any(
        plain(searcher.get_feedback_terms(text)).keys() - plain(_tokens(searcher, text))
        for text in texts
    )


def _configured(
    reading: Reading, analysis: dict[str, Any], model: dict[str, float], rm3: dict[str, Any] | None
) -> Any:
    lucene("search.IndexSearcher").setMaxClauseCount(2**31 - 1)  # the default refuses 1,025 terms
    searcher = reading.searcher
    searcher.set_analyzer(analyzer_of(**analysis))
    if "mu" in model:
        searcher.set_qld(model["mu"])
    else:
        searcher.set_bm25(model["k1"], model["b"])
    if rm3:
        searcher.set_rm3(None, rm3["terms"], rm3["docs"], rm3["original"], False, rm3["ascii_only"])
    else:
        searcher.unset_rm3()
    return searcher


def _search_one(
    searcher: Any, first_k: int, k: int, text: str, weights: dict[str, float], seen: list[str]
) -> Ranking:
    """The steps of the searcher's own search, for any query."""
    occur, tokens = lucene("search.BooleanClause$Occur"), _tokens(searcher, text)
    total = Counter(plain(tokens))
    total.update(weights)
    asked, allowed = (lucene("search.BooleanQuery$Builder")() for _ in range(2))
    for term, weight in total.items():
        asked.add(lucene("search.BoostQuery")(_term_query(term), float(weight)), occur.SHOULD)
    allowed.add(lucene("search.MatchAllDocsQuery")(), occur.FILTER)
    for doc_id in seen:
        for builder in (asked, allowed):
            builder.add(_term_query(doc_id, ID), occur.MUST_NOT)

    query, engine = asked.build(), searcher.searcher
    options = anserini("search.SearchCollection$Args")()
    options.hits, options.arbitraryScoreTieBreak = k, searcher.backwardsCompatibilityLucene8
    order = () if options.arbitraryScoreTieBreak else (searcher.BREAK_SCORE_TIES_BY_DOCID, True)
    first = anserini("search.ScoredDocs").fromTopDocs(engine.search(query, first_k, *order), engine)
    context = anserini("rerank.RerankerContext")(
        engine, None, query, None, text, tokens, allowed.build() if seen else None, options
    )
    ranked = plain(searcher.cascade.run(first, context))
    return ranked["docids"], ranked["scores"]


def _tokens(searcher: Any, text: str) -> Any:
    return anserini("analysis.AnalyzerUtils").analyze(searcher.get_analyzer(), text)


def _term_query(text: str, field: str = CONTENTS) -> Any:
    return lucene("search.TermQuery")(term_of(text, field))
