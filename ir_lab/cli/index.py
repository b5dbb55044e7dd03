import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ir_lab.cli.options import (
    Cluster,
    Language,
    Memory,
    Output,
    Overwrite,
    Sources,
    Stemmer,
    Stopwords,
    Threads,
    refuse,
)
from ir_lab.cli.printing import print_table
from ir_lab.cli.reading import Encoding, Fields, IdField
from ir_lab.core.errors import UserError, note


def index(
    sources: Sources,
    output: Output,
    engine: Annotated[
        Literal["ir-lab", "lucene"],
        Option(case_sensitive=False, help="lucene builds the index that Pyserini would."),
    ] = "ir-lab",
    append: Annotated[bool, Option("--append", help="Add to the index that is there.")] = False,
    overwrite: Overwrite = False,
    positions: Annotated[
        bool, Option("--positions", help="Store where terms occur, for phrases, sdm and bm25f.")
    ] = False,
    impacts: Annotated[
        bool, Option("--impacts", help="Import JSONL vectors of weights, such as SPLADE's.")
    ] = False,
    threads: Threads = None,
    cluster: Cluster = None,
    memory: Memory = "2GB",
    language: Language = None,
    stemmer: Stemmer = None,
    stopwords: Stopwords = None,
    fields: Fields = None,
    id_field: IdField = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Build an inverted index of a collection, with its text. The default language is en."""
    started = time.perf_counter()
    analysis = {"language": language, "stemmer": stemmer, "stopwords": stopwords}
    reading = {"fields": fields, "id_field": id_field, "encoding": encoding}
    shared: dict = {"threads": threads, "memory": memory, **reading}
    parts: dict = {"overwrite": overwrite, "positions": positions}
    if engine == "lucene":
        from ir_lab import LuceneAnalyzer, LuceneIndex

        unused = {"append": append, "impacts": impacts, "cluster": cluster}
        refuse("--engine lucene indexes text, all at once and on this machine", **unused)
        shared |= {"analyzer": LuceneAnalyzer(language, stemmer=stemmer, stopwords=stopwords)}
        print_table(LuceneIndex.build(sources, output, **parts, **shared).summary())
    else:
        _index(sources, output, analysis, shared, append=append, impacts=impacts, **parts)
    note(f"Wrote {output} in {time.perf_counter() - started:.1f} s.")


def _index(
    sources: list[str],
    output: Path,
    analysis: dict,
    shared: dict,
    *,
    append: bool,
    overwrite: bool,
    positions: bool,
    impacts: bool,
) -> None:
    from ir_lab.analysis.analyzer import Analyzer
    from ir_lab.index.index import Index

    analyzer = Analyzer(**analysis) if any(analysis.values()) else None
    if append:
        if overwrite:
            raise UserError("give --append or --overwrite, not both")
        old = Index.open(output)
        more_parts = positions > old.has_positions or impacts > old.has_impacts
        if more_parts or analyzer not in (None, old.analyzer):
            raise UserError(
                f"{output} was built with other settings, which new documents must share; leave "
                "out --language, --stemmer, --stopwords, --positions and --impacts, or build it "
                "again"
            )
        built = old.append(sources, **shared)
    else:
        shared |= {"analyzer": analyzer, "positions": positions, "impacts": impacts}
        built = Index.build(sources, output, overwrite=overwrite, **shared)
    print_table(built.summary())
