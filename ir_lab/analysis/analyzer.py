"""The analyzer: text to terms. Documents and queries go through the same code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ir_lab.analysis.languages import LANGUAGES, language_code
from ir_lab.analysis.stemming import snowball_release, stem, stemmer_name
from ir_lab.analysis.stopwords import STOP_LISTS, stop_list
from ir_lab.analysis.words import split_words
from ir_lab.core.arguments import listed_texts, require_kind
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.spec import format_spec

# Indexes store this. A change that gives any text other terms needs a new number, and must keep
# the old rules for the indexes that name them.
RULES_VERSION = 1


@dataclass(frozen=True, init=False, repr=False)
class Analyzer:
    """Cuts text into words, drops stop words and stems the rest. See docs/analysis.md.

    The default is Lucene's English analysis, under which text in any script is still searchable.
    `language` is a code or a name, and sets the defaults of the other two. `stemmer` is "porter",
    a Snowball stemmer or "none". `stopwords` is "lucene", "none", a file or a collection of words.

    >>> Analyzer().terms("The pilot's wings, flying at 1,000 km/h")
    ['pilot', 'wing', 'fly', '1,000', 'km', 'h']
    >>> Analyzer("de", stopwords=["die"]).terms("Die Häuser")
    ['haus']
    """

    language: str
    stemmer: str
    stopwords: frozenset[str]
    _other_snowball = None  # the release that made an index, if it is not the one installed

    def __init__(
        self,
        language: str | None = None,
        *,
        stemmer: str | None = None,
        stopwords: StrPath | Iterable[str] | None = None,
    ) -> None:
        code = language_code("en" if language is None else language)
        rules = LANGUAGES[code]
        vars(self).update(
            language=code,
            stemmer=stemmer_name(rules.stemmer if stemmer is None else stemmer),
            stopwords=stop_list(rules.stopwords if stopwords is None else stopwords, rules),
        )

    def tokens(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """The tokens of all `texts`, and their offsets. A stop word leaves "" in its place.

        >>> tokens, offsets = Analyzer().tokens(["Bank of England", "banks"])
        >>> tokens, offsets.tolist()
        (['bank', '', 'england', 'bank'], [0, 3, 4])
        """
        if release := self._other_snowball:
            raise UserError(
                f"this index or model was made with Snowball {release}, but {snowball_release()} "
                "is installed, so words may not match; make it again, "
                f"or run: pip install 'PyStemmer=={release}.*'"
            )
        words, offsets = split_words(listed_texts(texts), LANGUAGES[self.language])
        tokens = stem(words, self.stemmer)
        if stopwords := self.stopwords:
            pairs = zip(words, tokens, strict=True)
            tokens = ["" if word in stopwords else token for word, token in pairs]
        return tokens, offsets

    def terms(self, text: str) -> list[str]:
        """The tokens of one text, without the gaps that stop words leave."""
        require_kind(str, text=text)
        return [token for token in self.tokens([text])[0] if token]

    def to_json(self) -> dict[str, Any]:
        """Everything that decides the terms."""
        stored = {
            "rules": RULES_VERSION,
            "language": self.language,
            "stemmer": self.stemmer,
            "stopwords": sorted(self.stopwords),
        }
        if self.stemmer not in ("none", "porter"):
            stored["snowball"] = self._other_snowball or snowball_release()
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Analyzer":
        if stored["rules"] > RULES_VERSION:
            raise UserError(
                f"the index was analyzed with rules version {stored['rules']}, and this ir_lab "
                f"has those up to version {RULES_VERSION}; upgrade ir_lab"
            )
        analyzer = cls(stored["language"], stemmer=stored["stemmer"], stopwords="none")
        # The words are in their final spelling, which a second pass could alter.
        vars(analyzer).update(stopwords=frozenset(stored["stopwords"]))
        if stored.get("snowball", snowball_release()) != snowball_release():
            vars(analyzer).update(_other_snowball=stored["snowball"])
        return analyzer

    def __repr__(self) -> str:
        names = {words: name for name, words in STOP_LISTS.items()}
        stopwords = names.get(self.stopwords, f"{len(self.stopwords)} words")
        chosen = {"language": self.language, "stemmer": self.stemmer, "stopwords": stopwords}
        return format_spec("analyzer", {k: None if v == "none" else v for k, v in chosen.items()})
