"""Options that name the analyzer of a Lucene index made elsewhere. See docs/lucene.md."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from ir_lab.interop.lucene_index import LuceneIndex


def _option(name: str, description: str) -> Any:
    return Option(name, help=description, rich_help_panel="Lucene indexes made elsewhere")


Language = Annotated[str | None, _option("--language", "Its language, if not English.")]
Stemmer = Annotated[str | None, _option("--stemmer", "Its stemmer: porter, krovetz or none.")]
Stopwords = Annotated[str | None, _option("--stopwords", "Its stop list: lucene, none or a file.")]
Analyzed = Annotated[
    bool, _option("--analyzed", "Queries are index terms already, as for -pretokenized.")
]


def lucene_index(path: Path, analysis: dict[str, Any]) -> "LuceneIndex":
    """`analysis` has those of the options above that were given."""
    from ir_lab import LuceneAnalyzer, LuceneIndex

    return LuceneIndex.open(path, analyzer=LuceneAnalyzer(**analysis) if analysis else None)
