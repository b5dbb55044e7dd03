"""Topics as weighted index terms, and as patterns of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np

from ir_lab.core.errors import UserError
from ir_lab.core.ragged import offsets_of, owners
from ir_lab.core.topics import Clause, Topics
from ir_lab.index.index import FoundTerms, Index
from ir_lab.index.matching import Matches, Pattern
from ir_lab.lexical.bound import BoundScorer
from ir_lab.lexical.counted import Patterns
from ir_lab.lexical.mistakes import mistakes_in
from ir_lab.lexical.scorer import Key, Stats

MAX_QUERY_TERMS = 10_000
_MAX_WEIGHT = 1e18  # beyond it, scores may not fit single precision


@dataclass(frozen=True, eq=False)
class Queries:
    """Query i has `terms[offsets[i]:offsets[i + 1]]`, which point into `words` and `found`.

    Terms that the index lacks are dropped. The rest are in order of df, then of spelling: the
    order in which their parts are summed, whatever the batch, the segment or the pruning.
    `matches` has each segment's lists for the words that are patterns.
    """

    offsets: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    words: list[Key]
    found: FoundTerms
    matches: list[Matches]

    @classmethod
    def of(cls, topics: Topics, bound: BoundScorer) -> "Queries":
        return next(_parts(topics.ids, weighted_keys(topics, bound), bound, whole=True))

    @classmethod
    def in_parts(cls, topics: Topics, bound: BoundScorer) -> Iterator["Queries"]:
        """Consecutive parts of `topics`, each small enough for its patterns' lists to be held."""
        return _parts(topics.ids, weighted_keys(topics, bound), bound, whole=False)

    def __len__(self) -> int:
        return len(self.offsets) - 1


class Wanted(NamedTuple):
    """All that is searched for: the topic that each key belongs to, the keys, their weights."""

    rows: np.ndarray
    keys: list[Key]
    weights: np.ndarray

    def of_rows(self, start: int, stop: int) -> "Wanted":
        own = (self.rows >= start) & (self.rows < stop)
        return Wanted(self.rows[own] - start, list(compress(self.keys, own)), self.weights[own])


def _parts(
    ids: Sequence[str], wanted: Wanted, bound: BoundScorer, *, whole: bool
) -> Iterator[Queries]:
    distinct = set(wanted.keys) - {""}  # which a stop word leaves
    terms = sorted(key for key in distinct if isinstance(key, str))
    words: list[Key] = [*terms, *sorted(distinct.difference(terms))]
    n_stored = 0 if bound.ignores_spans else len(terms)
    found = bound.index.find(terms[:n_stored])
    matches = [Matches.none()] * len(found.numbers)
    if rest := words[n_stored:]:
        patterns = Patterns(bound, [Pattern((w,)) if isinstance(w, str) else w for w in rest])
        if not whole and (half := len(ids) // 2) and not patterns.fit_memory:
            yield from _parts(ids[:half], wanted.of_rows(0, half), bound, whole=False)
            yield from _parts(ids[half:], wanted.of_rows(half, len(ids)), bound, whole=False)
            return
        more, matches = patterns.count()
        found = FoundTerms(*map(np.hstack, zip(found, more, strict=True)))
    order = found.df.argsort(kind="stable")[len(words) - np.count_nonzero(found.df) :]
    words = [words[i] for i in order.tolist()]
    found = FoundTerms(found.numbers[:, order], found.df[order], found.cf[order])
    yield Queries(*_summed(ids, wanted, words, found, bound), words, found, matches)


def _summed(
    ids: Sequence[str], wanted: Wanted, words: list[Key], found: FoundTerms, bound: BoundScorer
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, terms and weights of `Queries`, in which each term comes once."""
    number = {word: i for i, word in enumerate(words)}
    terms = np.array([number.get(key, -1) for key in wanted.keys], np.int64)
    kept = terms >= 0
    pairs, pair_of = np.unique((wanted.rows << 32 | terms)[kept], return_inverse=True)
    weights = np.bincount(pair_of, wanted.weights[kept]).astype(float)
    pairs, weights = pairs[weights != 0], weights[weights != 0]
    rows, terms = pairs >> 32, pairs & 0xFFFFFFFF
    sizes = np.bincount(rows, minlength=len(ids))
    if sizes.max(initial=0) > MAX_QUERY_TERMS:
        raise UserError(
            f"topic {ids[int(sizes.argmax())]} has {sizes.max():,} distinct terms, and the "
            f"limit is {MAX_QUERY_TERMS:,}; shorten it"
        )
    term = Stats({"df": found.df, "cf": found.cf}, terms)
    with mistakes_in(scorer := bound.scorer):
        weights = np.full(
            len(terms), scorer.query_weights(weights, rows, term, bound.corpus), float
        )
    if not (fit := np.abs(weights) <= _MAX_WEIGHT).all():
        at = fit.argmin()
        raise UserError(
            f"topic {ids[rows[at]]}: under {scorer!r}, {words[terms[at]]} has "
            f"the weight {weights[at]:g}; it must be a number up to {_MAX_WEIGHT:g} in size"
        )
    return offsets_of(sizes), terms, weights


def term_weights(topics: Topics, index: Index) -> list[dict[str, float]]:
    """Each topic's index terms: those of its text or its `terms`, and of its plain clauses."""
    queries: list[dict[str, float]] = [{} for _ in topics.ids]
    rows, tokens, weights = _weighted_tokens(topics, index, count_repeats=True)
    for row, token, weight in zip(rows.tolist(), tokens, weights.tolist(), strict=True):
        if token:
            queries[row][token] = queries[row].get(token, 0.0) + weight
    return queries


def weighted_keys(topics: Topics, bound: BoundScorer) -> Wanted:
    index, scorer = bound.index, bound.scorer
    rows, tokens, weights = _weighted_tokens(topics, index, count_repeats=scorer.counts_repeats)
    more = list(_patterns(topics, index))
    if scorer.adds_patterns:
        flat, offsets = index.analyzer.tokens(topics.texts)
        texts = (flat[start:stop] for start, stop in pairwise(offsets.tolist()))
        for row, (text, query) in enumerate(zip(texts, term_weights(topics, index), strict=True)):
            more += [(row, *weighted) for weighted in scorer.patterns(text, query)]
    keys: list[Key] = [*tokens, *(key for _, key, _ in more)]
    rows = np.append(rows, np.array([row for row, _, _ in more], np.int64))
    return Wanted(rows, keys, np.append(weights * scorer.term_share, [w for _, _, w in more]))


def has_plain_terms(topics: Topics, bound: BoundScorer) -> bool:
    """The queries of all such scorers differ in their weights alone."""
    has_text = topics.terms is None and topics.clauses is None
    scorer = bound.scorer
    return has_text and scorer.term_share == 1 and not (scorer.adds_patterns or bound.has_real_tfs)


def _clauses(topics: Topics, *, plain: bool) -> list[tuple[int, Clause]]:
    numbered = enumerate(topics.clauses or ())
    return [(row, clause) for row, own in numbered for clause in own if clause.is_plain == plain]


def _patterns(topics: Topics, index: Index) -> Iterator[tuple[int, Key, float]]:
    if not (clauses := _clauses(topics, plain=False)):
        return
    flat, offsets = index.analyzer.tokens([clause.text for _, clause in clauses])
    for (row, clause), (start, stop) in zip(clauses, pairwise(offsets.tolist()), strict=True):
        places = [place for place in range(start, stop) if flat[place]]
        terms = [flat[place] for place in places]
        field = index.fields[index.field_number(clause.field)] if clause.field else ""
        keys: list[Key]
        if len(terms) > 1 and clause.phrase:
            keys = [Pattern(tuple(flat[places[0] : places[-1] + 1]), field=field)]
        elif len(terms) > 1 and clause.window:
            keys = [Pattern(tuple(sorted(terms)), clause.window, field)]
        else:
            keys = [Pattern((term,), field=field) if field else term for term in terms]
        yield from ((row, key, clause.weight) for key in keys)


def _all_of(kind: type, values: Sequence[object]) -> bool:
    return all(issubclass(own, kind) for own in set(map(type, values)))


def _weighted_tokens(
    topics: Topics, index: Index, *, count_repeats: bool
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The topic that each token belongs to, the tokens, and their weights."""
    if topics.terms is not None:
        if not all(isinstance(terms, Mapping) for terms in topics.terms):
            raise UserError("each topic's terms must be a dict of index terms to weights")
        tokens = list(chain.from_iterable(topics.terms))
        rows = owners(offsets_of([len(terms) for terms in topics.terms]))
        given = [weight for terms in topics.terms for weight in terms.values()]
        is_typed = _all_of(str, tokens) and _all_of(Real, given)
        if not (is_typed and np.isfinite(weights := np.array(given, float)).all()):
            raise UserError("query terms must be strings, and their weights must be finite numbers")
    else:
        tokens, offsets = index.analyzer.tokens(topics.texts)
        rows = owners(offsets)
        if not count_repeats:
            distinct = dict.fromkeys(zip(rows.tolist(), tokens, strict=True))
            rows, tokens = np.array([row for row, _ in distinct], int), [t for _, t in distinct]
        weights = np.ones(len(tokens))
    if plain := _clauses(topics, plain=True):
        more, offsets = index.analyzer.tokens([clause.text for _, clause in plain])
        rows = np.append(rows, np.repeat([row for row, _ in plain], np.diff(offsets)))
        weights = np.append(weights, np.repeat([c.weight for _, c in plain], np.diff(offsets)))
        tokens = tokens + more
    return rows, tokens, weights
