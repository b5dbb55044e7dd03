"""Completions for the search box, from a language model of the topics and some documents."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.errors import UserError
from ir_lab.index.index import Index
from ir_lab.language.corpus import Text
from ir_lab.language.lm.completion import complete
from ir_lab.language.lm.kneser_ney import KneserNey
from ir_lab.language.lm.model import LanguageModel
from ir_lab.report.explorer.highlighting import UNSPACED

_DOCUMENTS, _CHARACTERS_EACH, _WORDS = 2000, 1000, 20_000
_SHOWN = 6
_GRAMS_ADDED = 4  # two characters, where no space marks a word


class Completer:
    def __init__(self, index: Index | None, topics: Sequence[str]) -> None:
        sentences = list(topics)
        if index:
            places = np.unique(np.linspace(0, len(index) - 1, _DOCUMENTS, dtype=int))
            with suppress(UserError):  # it may hold no text
                documents = index.documents(index.doc_ids.gather(places))
                sentences += [t[:_CHARACTERS_EACH] for own in documents for t in own.values()]
        analyzer = index.analyzer if index else Analyzer()
        self._model: LanguageModel | None = None
        with suppress(UserError):  # there may be no words at all
            text = Text("the collection", lambda: [sentences], analyzer, "words")
            self._model = KneserNey(order=3).fit(text, max_words=_WORDS)

    def complete(self, typed: str) -> list[str]:
        if not (self._model and typed.strip()):
            return []
        words = 1
        if UNSPACED.match(typed[-1]):
            typed, words = typed + " ", _GRAMS_ADDED
        found = complete(self._model, typed, k=_SHOWN, words=words)
        return list(dict.fromkeys(_joined(completion.text.split()) for completion in found))


def _joined(words: Iterable[str]) -> str:
    """With spaces, but for the overlapping characters and pairs of a script that has none.

    >>> _joined(["big", "图", "图书", "书", "书馆", "馆"])
    'big 图书馆'
    """
    text = ""
    for word in words:
        if UNSPACED.match(word) and (last := UNSPACED.findall(text[-4:])) and text[-1] in last[-1]:
            text += word.removeprefix(last[-1])
        else:
            text += f" {word}"
    return text.strip()
