"""Anserini's analyzers, chosen by the options that choose ours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.analysis.languages import LANGUAGES, language_code
from ir_lab.analysis.stopwords import STOP_LISTS, stop_list
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.spec import format_spec
from ir_lab.index.impacts import Verbatim
from ir_lab.interop.java_worker import shared_worker

# Given any other language, Anserini silently takes English.
CODES = "ar bn da de en es fa fi fr hi hu id it ja ko nl no pl pt ru sv te th tr uk zh".split()  # noqa: SIM905
_ONLY_IN_LUCENE = {"bengali": "bn", "telugu": "te", "ukrainian": "uk"}
_STEMMERS = ("porter", "krovetz", "none")


@dataclass(frozen=True, init=False, repr=False)
class LuceneAnalyzer:
    """The default is Anserini's. Only English has a choice of `stemmer` and `stopwords`.

    With `analyzed`, text is terms already and is only cut at white space, as by -pretokenized.

    >>> LuceneAnalyzer(stemmer="Krovetz"), LuceneAnalyzer("German")
    (lucene(language=en, stemmer=krovetz, stopwords=lucene), lucene(language=de))
    """

    language: str | None
    stemmer: str | None
    stopwords: frozenset[str] | None

    def __init__(
        self,
        language: str | None = None,
        *,
        stemmer: str | None = None,
        stopwords: StrPath | Iterable[str] | None = None,
        analyzed: bool = False,
    ) -> None:
        is_adjusted = stemmer is not None or stopwords is not None
        if analyzed and (language or is_adjusted):
            raise UserError("give --analyzed or the options of an analyzer, not both")
        code = None if analyzed else _code(language or "en")
        if code == "en":
            stemmer = (stemmer or "porter").strip().lower()
            if stemmer not in _STEMMERS:
                raise UserError.unknown("stemmer for Lucene", stemmer, _STEMMERS)
            stopwords = stop_list("lucene" if stopwords is None else stopwords, LANGUAGES["en"])
        elif is_adjusted:
            raise UserError(
                f"Lucene's analyzer for {code} has its own stemmer and stop list, and would ignore "
                "yours; leave out --stemmer and --stopwords"
            )
        vars(self).update(language=code, stemmer=stemmer, stopwords=stopwords)

    @classmethod
    def like(cls, ours: Analyzer) -> "LuceneAnalyzer":
        """Anserini's counterpart of one of ours."""
        if isinstance(ours, Verbatim):
            return cls(analyzed=True)
        if ours == Analyzer(ours.language):
            return cls(ours.language)
        return cls(ours.language, stemmer=ours.stemmer, stopwords=ours.stopwords)

    def terms(self, text: str) -> list[str]:
        return self.terms_of([text])[0]

    def terms_of(self, texts: Sequence[str]) -> list[list[str]]:
        return shared_worker().ask("analyze", texts=list(texts), analysis=self.to_json())

    def as_ours(self) -> Analyzer | None:
        """Our analyzer with the same rules, if there is one."""
        if self.language is None:
            return Verbatim()
        if self.stemmer in ("porter", "none"):
            return Analyzer(stemmer=self.stemmer, stopwords=self.stopwords)
        return None

    def to_json(self) -> dict[str, Any]:
        """The arguments that make it again."""
        stopwords = None if self.stopwords is None else sorted(self.stopwords)
        return vars(self) | {"stopwords": stopwords, "analyzed": self.language is None}

    def __repr__(self) -> str:
        chosen = {name: value for name, value in self.to_json().items() if value}
        if self.stopwords is not None:
            names = {words: name for name, words in STOP_LISTS.items()}
            chosen["stopwords"] = names.get(self.stopwords, f"{len(self.stopwords)} words")
        return format_spec("lucene", {k: None if v == "none" else v for k, v in chosen.items()})


def _code(language: str) -> str:
    name = language.strip().lower()
    code = _ONLY_IN_LUCENE.get(name, name)
    if code not in CODES and (code := language_code(language)) not in CODES:
        raise UserError(
            f"Anserini has no analyzer for the language {language}; choose from "
            f"{', '.join(CODES)}, or give en with --stemmer none --stopwords none"
        )
    return code
