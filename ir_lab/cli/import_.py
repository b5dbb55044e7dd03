import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ir_lab.cli.options import Language, Memory, Output, Overwrite, Stemmer, Stopwords, Threads
from ir_lab.cli.printing import print_table
from ir_lab.core.errors import note


def import_(
    source: Annotated[
        Path,
        Argument(metavar="SOURCE", help="A Lucene index, or a CIFF file, which may be compressed."),
    ],
    output: Output,
    overwrite: Overwrite = False,
    impacts: Annotated[
        bool, Option("--impacts", help="The counts are learned weights, such as SPLADE's.")
    ] = False,
    exported_for: Annotated[
        str | None,
        Option(metavar="TOPICS", help="The topics whose terms a partial export was made to hold."),
    ] = None,
    threads: Threads = None,
    memory: Memory = "2GB",
    language: Language = None,
    stemmer: Stemmer = None,
    stopwords: Stopwords = None,
    analyzed: Annotated[
        bool,
        Option(
            "--analyzed",
            help="Queries will be index terms already: only cut them at white space.",
            rich_help_panel="Analysis",
        ),
    ] = False,
) -> None:
    """Turn another program's index into one of ours, with exactly its terms.

    Analysis is for queries, and must be that of the source. Anserini's default is --language en.
    """
    started = time.perf_counter()
    import ir_lab as ir

    chosen = language or stemmer or stopwords
    imported = ir.import_index(
        source,
        output,
        analyzer=ir.Analyzer(language, stemmer=stemmer, stopwords=stopwords) if chosen else None,
        analyzed=analyzed,
        impacts=impacts,
        exported_for=ir.Topics.read(exported_for) if exported_for else None,
        overwrite=overwrite,
        threads=threads,
        memory=memory,
    )
    print_table(imported.summary())
    note(f"Wrote {output} in {time.perf_counter() - started:.1f} s.")
