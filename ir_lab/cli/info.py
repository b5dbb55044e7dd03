from typing import Annotated

from typer import Option

from ir_lab.cli import lucene
from ir_lab.cli.options import IndexFolder, given, refuse
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.core.errors import note

_VERIFIED = "All checksums match."


def info(
    index: IndexFolder,
    terms: Annotated[
        str | None, Option(metavar="TEXT", help="Show only the df and cf of this text's terms.")
    ] = None,
    k: Annotated[
        int | None, Option("-k", min=1, metavar="N", help="Show only the N most widespread terms.")
    ] = None,
    format: OutputFormat = "table",
    language: lucene.Language = None,
    stemmer: lucene.Stemmer = None,
    stopwords: lucene.Stopwords = None,
    analyzed: lucene.Analyzed = False,
) -> None:
    """Show an index's statistics, analyzer and terms, and verify its checksums."""
    import ir_lab as ir
    from ir_lab.core.artifact import DENSE_KIND, LUCENE_KIND, kind_of

    kind = kind_of(index)
    analysis = given(language=language, stemmer=stemmer, stopwords=stopwords, analyzed=analyzed)
    if kind != LUCENE_KIND:
        refuse(f"{index} is not a Lucene index", **analysis)
    if kind == DENSE_KIND:
        refuse(f"{index} is a dense index, which has no terms", terms=terms, k=k)
        dense = ir.VectorIndex.open(index)
        dense.verify()
        print_table(dense.summary(), format)
        note(_VERIFIED)
        return
    opened = lucene.lucene_index(index, analysis) if kind == LUCENE_KIND else ir.Index.open(index)
    if terms is not None or k:
        print_table(opened.term_table(terms, k or 0), format)
        return
    opened.verify()
    print_table(opened.summary(), format)
    if format == "table":
        print()
        print_table(opened.term_table(None, 10))
    note(_VERIFIED)
