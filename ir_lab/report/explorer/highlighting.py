"""Finding a query's terms in text. The index's analyzer judges each word, so stems match."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import regex

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.analysis.scripts import UNSPACED_LETTER

# In characters: how far into a text a snippet is sought, its size, and what precedes a match.
_SPACED_SIZES, _UNSPACED_SIZES = (10_000, 115, 24), (2_500, 56, 12)

_RULE = regex.compile(r"[-=*~]{4,}")  # under a heading of plain text
_RIGHT_TO_LEFT = regex.compile(r"\P{L}*+[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")

_MARKS = r"[\p{M}\p{WB=Extend}]*+"
UNSPACED = regex.compile(rf"{UNSPACED_LETTER}{_MARKS}", regex.VERSION1)
_IN_WORD = rf"[[\w\p{{Default_Ignorable_Code_Point}}]--[{UNSPACED_LETTER}\u200b]]"
_JOINER = r"(?<=[\p{L}\p{M}])[.:'’‘\p{WB=MidLetter}](?=\p{L})|(?<=\d)[.,;'\u066b\u066c](?=\d)"
_PIECE = regex.compile(
    rf"({UNSPACED.pattern})|{_IN_WORD}++(?:(?:{_JOINER}){_IN_WORD}++)*+", regex.VERSION1
)


class Span(NamedTuple):
    """`kind` is "query" for a term that was asked for, "added" for one from feedback, or ""."""

    text: str
    kind: str = ""


class _Match(NamedTuple):
    start: int
    stop: int
    term: str


@dataclass(frozen=True)
class Highlighter:
    """`weights` has the terms, and what each is worth in a snippet. Some of them were `added`.

    >>> Highlighter(Analyzer(), {"fly": 1}).spans("Not flying!")
    [Span(text='Not ', kind=''), Span(text='flying', kind='query'), Span(text='!', kind='')]
    """

    analyzer: Analyzer
    weights: Mapping[str, float]
    added: frozenset[str] = frozenset()

    def spans(self, text: str) -> list[Span]:
        """All of `text`, in pieces."""
        return self._cut(text, self._matches(text), 0, len(text))

    def snippet(self, text: str) -> list[Span]:
        """The passage whose distinct terms weigh most. Of equals, the first."""
        is_unspaced = 3 * len(UNSPACED.findall(text[:200])) > len(text[:200])
        reach, size, lead = _UNSPACED_SIZES if is_unspaced else _SPACED_SIZES
        is_cut = len(text) > reach
        text = " ".join(_RULE.sub(" ", text[:reach]).split())
        matches = self._matches(text)
        start, best, last = 0, 0.0, 0
        for first, match in enumerate(matches):
            while last < len(matches) and matches[last].stop <= match.start + size - lead:
                last += 1
            worth = sum(map(self.weights.__getitem__, {m.term for m in matches[first:last]}))
            if worth > best + 1e-9:
                start, best = max(0, match.start - lead), worth
        if start and (space := text.find(" ", start, start + lead)) >= 0:
            start = space + 1
        stop = min(len(text), start + 2 * size)  # the page cuts it to fit
        spans = self._cut(text, matches, start, stop)
        # The passage keeps the text's direction, even if it starts at a word in Latin letters.
        opening = Span("\u200f… " if _RIGHT_TO_LEFT.match(text) else "… ")
        return [opening] * (start > 0) + spans + [Span(" …")] * (is_cut or stop < len(text))

    @cached_property
    def _wanted(self) -> set[str]:
        """Without the characters of a pair that is wanted: alone, they would be everywhere."""
        pairs = (own for own in map(UNSPACED.findall, self.weights) if len(own) == 2)
        return self.weights.keys() - {character for pair in pairs for character in pair}

    def _matches(self, text: str) -> list[_Match]:
        places = list(_candidates(text)) if self.weights else []
        distinct = list({text[start:stop] for start, stop in places})
        tokens, offsets = self.analyzer.tokens(distinct)
        found = {}
        for piece, (first, last) in zip(distinct, pairwise(offsets.tolist()), strict=True):
            own = tokens[first:last]
            if UNSPACED.match(piece):  # a pair also gives its two characters
                own = sorted(own, key=len)[-1:]
            if terms := self._wanted.intersection(own):
                found[piece] = min(terms)
        return [_Match(a, b, found[text[a:b]]) for a, b in places if text[a:b] in found]

    def _cut(self, text: str, matches: list[_Match], start: int, stop: int) -> list[Span]:
        spans: list[Span] = []
        for match in matches:
            if match.stop <= start or match.start >= stop:
                continue
            kind = "added" if match.term in self.added else "query"
            if match.start > start:
                spans.append(Span(text[start : match.start]))
            is_joined = spans and spans[-1].kind == kind  # pairs overlap
            before = spans.pop().text if is_joined else ""
            spans.append(Span(before + text[max(start, match.start) : match.stop], kind))
            start = match.stop
        return spans + [Span(text[start:stop])] * (start < stop)


def _candidates(text: str) -> Iterator[tuple[int, int]]:
    """Each word. In a script without spaces, each character and each pair."""
    previous = (-1, -1)
    for piece in _PIECE.finditer(text):
        start, stop = piece.span()
        if piece[1]:
            if previous[1] == start:
                yield previous[0], stop
            previous = start, stop
        yield start, stop
