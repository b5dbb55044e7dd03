"""Terms to suggest to a searcher: those that set some documents apart from the collection."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import UserError
from ir_lab.core.ids import listed_ids
from ir_lab.core.nearest import best_places
from ir_lab.core.ragged import owners
from ir_lab.core.run import Run, checked_depth
from ir_lab.index.impacts import Verbatim
from ir_lab.index.index import Index
from ir_lab.language.tokenizer import Tokenizer
from ir_lab.lexical.evidence import Evidence
from ir_lab.lexical.running_text import require_words


class Suggestion(NamedTuple):
    """`word` is the usual spelling of `term` in the given documents, of which `given` hold it.

    `cf` and `df` count its uses and its documents in the whole collection. An index without text
    gives the term for the word.
    """

    word: str
    term: str
    score: float
    given: int
    cf: int
    df: int


def suggest_terms(
    index: Index, doc_ids: Iterable[str], *, query: str = "", k: int = 10
) -> list[Suggestion]:
    """The terms, besides those of `query`, with the greatest positive p ln(p / (cf / cs)).

    p is the mean of tf / length over the documents, so a term's score is its part of the
    Kullback-Leibler divergence of their language model from the collection's.
    """
    require_words(index)
    require_kind(str, query=query)
    require_kind(Iterable, doc_ids=doc_ids)
    doc_ids = list(dict.fromkeys(listed_ids(doc_ids)))
    if not doc_ids:
        raise UserError("give the id of at least one relevant document")
    run = Run.from_dict({"given": dict.fromkeys(doc_ids, 0.0)})
    evidence = Evidence.of(index, run, np.ones(len(run), bool), max_df=1)
    counts, found, terms = evidence.counts, evidence.found, evidence.words.to_list()
    if not terms:
        return []
    rates = (1 / np.maximum(evidence.lengths, 1)) @ counts / len(doc_ids)
    scores = rates * np.log(rates * index.n_tokens / found.cf)
    scores[np.isin(terms, index.analyzer.terms(query))] = 0
    best = best_places(scores, checked_depth(k))
    given = np.bincount(counts.indices, minlength=len(terms))
    words = _spellings(index, doc_ids)
    return [
        Suggestion(
            words.get(terms[n], terms[n]),
            terms[n],
            float(scores[n]),
            *map(int, (given[n], found.cf[n], found.df[n])),
        )
        for n in best[scores[best] > 0]
    ]


def _spellings(index: Index, doc_ids: list[str]) -> dict[str, str]:
    if not index.has_text or isinstance(index.analyzer, Verbatim):
        return {}
    words, _ = Tokenizer.named("words", index.analyzer).split(index.texts(doc_ids))
    rarest_first = [word for word, _ in reversed(Counter(words).most_common())]
    terms, offsets = index.analyzer.tokens(rarest_first)
    return dict(zip(terms, (rarest_first[n] for n in owners(offsets).tolist()), strict=True))
