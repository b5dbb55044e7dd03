"""ir-lab check"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.reading import Encoding, QrelsFormat, TopicField, TopicNumbering


def check(
    index: Annotated[
        Path | None, Option(metavar="FOLDER", help="A lexical or dense index.")
    ] = None,
    topics: Annotated[
        str | None, Option(metavar="FILE", help="A topics file, or irds:NAME.")
    ] = None,
    qrels: Annotated[str | None, Option(metavar="FILE", help="A qrels file, or irds:NAME.")] = None,
    run: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A run; may be repeated.")
    ] = None,
    format: OutputFormat = "table",
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    qrels_format: QrelsFormat = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Report what would distort an experiment. Exits with 1 if it finds a problem."""
    import ir_lab as ir

    read_topics = partial(ir.Topics.read, field=topic_field, numbering=topic_numbering)
    findings = ir.check(
        index=index,
        topics=read_topics(topics, encoding=encoding) if topics else None,
        qrels=ir.Qrels.read(qrels, format=qrels_format, encoding=encoding) if qrels else None,
        run=[*(run or [])],
        encoding=encoding,
    )
    print_table(findings, format)
    raise Exit(1 if findings.problems else 0)
