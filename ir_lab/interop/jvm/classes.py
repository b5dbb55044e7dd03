"""Java's classes, and Anserini's analyzers. Java starts when the first class is asked for."""

import json
from functools import cache
from typing import Any

ID, CONTENTS, RAW = "id", "contents", "raw"


@cache
def java(name: str) -> Any:
    from jnius import autoclass

    return autoclass(name)


def lucene(name: str) -> Any:
    return java(f"org.apache.lucene.{name}")


def anserini(name: str) -> Any:
    return java(f"io.anserini.{name}")


def cast(name: str, value: Any) -> Any:
    """As one of Lucene's classes. Among overloads, pyjnius chooses rightly only by exact class."""
    import jnius

    return jnius.cast(lucene(name), value)


def as_list(strings: list[str]) -> Any:
    return java("java.util.Arrays").asList(*strings)


def plain(value: Any) -> Any:
    """Java's collections and objects as lists and dicts, in one call however large they are.

    A user's text must come this way: pyjnius takes a string's first character for a byte order mark
    if it looks like one.
    """
    return json.loads(_json_writer().writeValueAsBytes(value).tostring())


@cache
def _json_writer() -> Any:
    mapper = java("com.fasterxml.jackson.databind.ObjectMapper")()
    jackson = "com.fasterxml.jackson.annotation"
    visible = java(f"{jackson}.JsonAutoDetect$Visibility")
    mapper.setVisibility(java(f"{jackson}.PropertyAccessor").ALL, visible.NONE)
    mapper.setVisibility(java(f"{jackson}.PropertyAccessor").FIELD, visible.ANY)
    unwanted = java(f"{jackson}.JsonIgnoreProperties$Value").forIgnoredProperties(
        "lucene_docid", "lucene_docids", "lucene_document", "lucene_documents", "type"
    )
    for kind in ("search.ScoredDoc", "search.ScoredDocs"):
        mapper.configOverride(anserini(kind)).setIgnorals(unwanted)
    mapper.configOverride(lucene("document.StoredField")).setIgnorals(unwanted)
    return mapper.writer()


def replace_field(owner: Any, name: str, value: Any) -> None:
    """For what Anserini's classes make themselves, and have no option for."""
    java("org.apache.commons.lang3.reflect.FieldUtils").writeDeclaredField(owner, name, value, True)


def analyzer_of(language: str, stemmer: str, stopwords: list[str], analyzed: bool) -> Any:
    if analyzed:
        return lucene("analysis.core.WhitespaceAnalyzer")()
    if language != "en":
        return anserini("analysis.AnalyzerMap").getLanguageSpecificAnalyzer(language)
    english = anserini("analysis.DefaultEnglishAnalyzer")
    stopped = lucene("analysis.CharArraySet")(as_list(stopwords), False)
    if stemmer == "none":
        return english.newNonStemmingInstance(stopped)
    return english.newStemmingInstance(stemmer, stopped)


def analyze(texts: list[str], analysis: dict[str, Any]) -> list[list[str]]:
    analyzer = analyzer_of(**analysis)
    return [plain(anserini("analysis.AnalyzerUtils").analyze(analyzer, text)) for text in texts]
