from typing import Annotated, Any

from typer import Option

from ir_lab.cli import lucene
from ir_lab.cli.neural import given, refuse
from ir_lab.cli.options import IndexFolder
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.core.errors import note

_VERIFIED = "All checksums match."


def info(
    index: IndexFolder,
    terms: Annotated[
        str | None, Option(metavar="TEXT", help="Show only the df and cf of this text's terms.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Show only the N most widespread terms.")
    ] = None,
    format: OutputFormat = "table",
    language: lucene.Language = None,
    stemmer: lucene.Stemmer = None,
    stopwords: lucene.Stopwords = None,
    analyzed: lucene.Analyzed = False,
) -> None:
    """Show an index's statistics, analyzer and terms, and verify its checksums."""
    import ir_lab as ir
    from ir_lab.core.artifact import LUCENE_KIND, kind_of
    from ir_lab.index.summary import summary, term_table

    kind = kind_of(index)
    analysis = given(language=language, stemmer=stemmer, stopwords=stopwords, analyzed=analyzed)
    if kind != LUCENE_KIND:
        refuse(f"{index} is not a Lucene index", **analysis)
    if kind == "dense index":
        refuse(f"{index} is a dense index, which has no terms", terms=terms, top=top)
        dense = ir.VectorIndex.open(index)
        dense.verify()
        print_table(dense.summary(), format)
        note(_VERIFIED)
        return
    if kind == LUCENE_KIND:
        opened: Any = lucene.lucene_index(index, analysis)
        summary_of: Any = ir.LuceneIndex.summary
        terms_of: Any = ir.LuceneIndex.term_table
    else:
        opened, summary_of, terms_of = ir.Index.open(index), summary, term_table
    if terms is not None or top:
        print_table(terms_of(opened, terms, top or 0), format)
        return
    opened.verify()
    print_table(summary_of(opened), format)
    if format == "table":
        print()
        print_table(terms_of(opened, None, 10))
    note(_VERIFIED)
