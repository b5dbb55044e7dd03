"""Whether an analyzer made the terms of an index that keeps no record of it."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ir_lab.analysis.analyzer import Analyzer

if TYPE_CHECKING:
    from ir_lab.interop.lucene_index import LuceneIndex

Analyze = Callable[[Sequence[str]], list[list[str]]]

_SAMPLE_DOCS, _SAMPLE_CHARACTERS = 100, 200_000
_AGREEMENT = 0.98
# Frequent words whose stems are spelled so by Porter's rules alone.
_TELLING = """only very many any every because early study theory company country city family
    century history society body energy policy usually really already example people provide
    include increase general analysis computer language university available possible"""
_STOPPED = "the and of with that"


def mismatch(index: "LuceneIndex", analyze: Analyze, *, assumed: bool) -> str | None:
    """What speaks against `analyze`, if anything. If it is `assumed`, a lack of evidence does.

    Stored text is analysed again and compared with its postings. Without any, all that can be
    told is whether the terms are those of Anserini's default.
    """
    if texts := sample_texts(index):
        return against_postings(index, texts, analyze)
    telling, stopped = _TELLING.split(), _STOPPED.split()
    stems = Analyzer().terms(_TELLING)
    n_stems, n_words, n_stopped = (
        sum(index.term_stats(t)["cf"]) for t in (stems, telling, stopped)
    )
    is_porter = n_stems > max(10 * n_words, index.facts.n_tokens / 2000)
    own_stems, own_stopped = analyze([_TELLING, _STOPPED])
    if is_porter and own_stems != stems:
        return "it has Porter's stems, such as onli and studi"
    if not is_porter and own_stems == stems and (assumed or n_words > n_stems):
        return "it stores no text, and lacks Porter's stems of common words, such as onli"
    if not own_stopped and n_stopped > (n_stems + n_words) / 4 and own_stems == stems:
        return "it has stop words, such as the"
    return None


def sample_texts(index: "LuceneIndex") -> dict[int, str]:
    """By document, from all over the index. Empty if it stores none."""
    stop = index.facts.n_numbers
    step = max(stop // _SAMPLE_DOCS, 1)
    sample = index.ask("documents", start=0, stop=stop, step=step, size=_SAMPLE_CHARACTERS)
    return {doc: text for doc, _, *stored in sample if (text := indexed_text(*stored))}


def indexed_text(contents: str, raw: str) -> str:
    """The text that Anserini analysed, or "": stored as such, or within a raw line of JSON."""
    if raw.startswith("{"):
        with suppress(ValueError, RecursionError):
            if isinstance(text := json.loads(raw).get("contents"), str):
                return text.encode(errors="replace").decode()
    return contents


def against_postings(index: "LuceneIndex", texts: dict[int, str], analyze: Analyze) -> str | None:
    """How the terms that `analyze` gives `texts` differ from the index's, if they do."""
    counts = list(map(Counter, analyze(list(texts.values()))))
    held, length = index.ask("frequencies", docs=list(texts), terms=list(map(list, counts)))
    terms = [term for own in counts for term in own]
    tfs = np.array([tf for own in counts for tf in own.values()], np.int64)
    agrees = tfs == np.array(held, np.int64)
    if tfs[agrees].sum() < _AGREEMENT * tfs.sum():
        return (
            f"only {tfs[agrees].sum() / tfs.sum():.0%} of the terms that it gives the stored text "
            f"are in the postings, and {terms[np.argmax(tfs * ~agrees)]!r} is not"
        )
    if index.facts.has_lengths and _AGREEMENT * length > tfs.sum():
        return "the index has more terms than it gives the stored text, such as stop words"
    return None
