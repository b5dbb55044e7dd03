"""`ir-lab suggest`: help a searcher to word a query."""

from typing import Annotated

from typer import Argument, Option, Typer

from ir_lab.cli.language import Count, ModelFile
from ir_lab.cli.options import IndexFolder
from ir_lab.cli.printing import OutputFormat, print_table

suggest = Typer(help="Complete a query, or propose terms from relevant documents.")


@suggest.command(no_args_is_help=True)
def complete(
    model: ModelFile,
    query: Annotated[
        str, Argument(metavar="QUERY", help="End it with a space if its last word is finished.")
    ],
    k: Count = 10,
    words: Annotated[int, Option(min=1, help="How many words to add.")] = 1,
    format: OutputFormat = "table",
) -> None:
    """Print the likeliest ways to go on with a query, by a language model."""
    import ir_lab as ir
    from ir_lab.core.tables import Table

    found = ir.complete(ir.LanguageModel.load(model), query, k=k, words=words)
    print_table(Table(["completion", "probability"], found), format)


@suggest.command(no_args_is_help=True)
def terms(
    index: IndexFolder,
    doc_ids: Annotated[list[str], Argument(metavar="DOC_ID...", help="The relevant documents.")],
    query: Annotated[str, Option(metavar="TEXT", help="Leave out this query's terms.")] = "",
    k: Count = 10,
    format: OutputFormat = "table",
) -> None:
    """Print the terms that set some documents apart, and how common each is."""
    import ir_lab as ir
    from ir_lab.core.tables import Table
    from ir_lab.lexical.suggestion import Suggestion

    opened = ir.Index.open(index)
    found = ir.suggest_terms(opened, doc_ids, query=query, k=k)
    legend = (
        f"given: how many of these {len(set(doc_ids)):,} documents hold the term. cf: its uses in "
        f"the collection. df: how many of all {opened.n_docs:,} documents hold it."
    )
    print_table(Table(Suggestion._fields, found, [legend]), format)
