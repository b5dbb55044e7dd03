"""Options that say how to read documents, topics and qrels. docs/formats.md explains them."""

from typing import Annotated, Any

from typer import Option


def _option(name: str, metavar: str, description: str) -> Any:
    return Option(name, metavar=metavar, help=description, rich_help_panel="Reading files")


# Every reader's `encoding`; its default is "utf-8". The other options default to None.
Encoding = Annotated[str, _option("--encoding", "NAME", "The files' encoding, such as cp1252.")]
# read_documents(fields=...)
Fields = Annotated[
    str | None, _option("--fields", "NAMES", "The documents' fields to use, such as title,text.")
]
# read_documents(id_field=...)
IdField = Annotated[
    str | None, _option("--id-field", "NAME", "The field or column that has the documents' ids.")
]
# Topics.read(field=...)
TopicField = Annotated[
    str | None,
    _option("--topic-field", "NAMES", "title, description or narrative; several with commas."),
]
# Topics.read(numbering=...)
TopicNumbering = Annotated[
    str | None,
    _option(
        "--topic-numbering", "HOW", "file keeps the topics' ids; position numbers them 1, 2..."
    ),
]
# Qrels.read(format=...)
QrelsFormat = Annotated[
    str | None,
    _option("--qrels-format", "NAME", "trec, beir, smart, subtopics or cranfield (1 is best)."),
]
