"""`ir-lab tag`: train sequence taggers, evaluate and apply them, and search with tagged queries."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ir_lab.cli.options import Depth, IndexFolder, ModelOrDefault, Output, Threads, TopicsSource
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.reading import Encoding, TopicField, TopicNumbering
from ir_lab.cli.stages import search_after
from ir_lab.core.errors import UserError, note

if TYPE_CHECKING:
    import polars as pl

    from ir_lab.formats.sentences import Sentences

tag = Typer(help="Train and apply sequence taggers, and search with tagged queries.")

TaggerFile = Annotated[Path, Argument(metavar="TAGGER", help="A file that `tag train` wrote.")]
Data = Annotated[Path, Argument(metavar="DATA", help="CoNLL columns, CoNLL-U or word:TAG lines.")]
TagColumn = Annotated[
    str | None,
    Option(metavar="COLUMN", help="A number, by default the last; or upos or xpos."),
]
Predictions = Annotated[
    Path | None, Option("--output", "-o", help="Write the tags here, as CoNLL columns.")
]


@tag.command(no_args_is_help=True)
def train(
    data: Data,
    output: Output,
    model: Annotated[
        str, Option(metavar="SPEC", help="crf, hmm, maxent or naive-bayes, with parameters.")
    ] = "crf",
    words_only: Annotated[
        bool, Option("--words-only", help="Use no other input column, so as to tag plain text.")
    ] = False,
    tag_column: TagColumn = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Train a tagger on tagged sentences."""
    from ir_lab.formats.sentences import Sentences
    from ir_lab.language.taggers.models import tagging_model

    require_writable(output)
    chosen = tagging_model(model)
    sentences = Sentences.read(data, tag_column=tag_column, encoding=encoding)
    tagger = chosen.fit(sentences.words_only() if words_only else sentences)
    tagger.save(output)
    note(
        f"Wrote {output}: {chosen!r} with {len(tagger.tags):,} tags, from "
        f"{len(sentences):,} sentences of {sentences.n_tokens:,} tokens."
    )


@tag.command(no_args_is_help=True)
def evaluate(
    model: TaggerFile,
    data: Data,
    output: Predictions = None,
    format: OutputFormat = "table",
    tag_column: TagColumn = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Print span precision, recall and F1, as conlleval computes them."""
    import ir_lab as ir

    tagger = ir.Tagger.load(model)
    sentences = ir.Sentences.read(
        data, tag_column=tag_column or tagger.tag_column, encoding=encoding
    )
    predicted = tagger.predict(sentences)
    print_table(tagger.evaluate(sentences, predicted), format)
    if output:
        _write(sentences, predicted, output)


@tag.command(no_args_is_help=True)
def apply(
    model: TaggerFile,
    text: Annotated[Path, Argument(metavar="TEXT", help="A sentence on each line.")],
    output: Predictions = None,
    columns: Annotated[
        bool, Option("--columns", help="TEXT is CoNLL columns or CoNLL-U: a word on each line.")
    ] = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Tag new text, and print each word with its tag."""
    import ir_lab as ir
    from ir_lab.formats.source import read_lines

    tagger = ir.Tagger.load(model)
    if columns:
        sentences = ir.Sentences.read(text, tag_column="none", encoding=encoding)
    elif tagger.n_columns > 1:
        raise UserError(
            f"{model} reads {tagger.n_columns} input columns, which plain text lacks; "
            "give --columns, or train it with --words-only"
        )
    else:
        lines = read_lines(text, encoding=encoding)
        sentences = ir.Sentences.from_texts(line for _, line in lines if line.strip())
    _write(sentences, tagger.predict(sentences), output)


@tag.command(no_args_is_help=True)
def search(
    tagger: TaggerFile,
    index: IndexFolder,
    topics: TopicsSource,
    output: Output,
    types: Annotated[
        str | None,
        Option(metavar="NAMES", help="Such as NP, or ACTOR:cast,PLOT.", show_default="all"),
    ] = None,
    term_weight: Annotated[float, Option(help="The weight that a span's words gain.")] = 0.0,
    phrase_weight: Annotated[float, Option(help="The weight of a span as a phrase.")] = 0.0,
    field_weight: Annotated[float, Option(help="The weight of a span's words in its field.")] = 0.0,
    field: Annotated[str | None, Option(metavar="NAME", help="For types that name none.")] = None,
    model: ModelOrDefault = None,
    k: Depth = 1000,
    threads: Threads = None,
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Tag each query, search with its spans stressed, and write a TREC run."""
    import ir_lab as ir

    weights = {
        "term_weight": term_weight,
        "phrase_weight": phrase_weight,
        "field_weight": field_weight,
    }
    if not any(weights.values()):
        raise UserError(
            "say how spans count: give --term-weight, --phrase-weight or --field-weight"
        )
    queries = ir.Topics.read(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    tagging = ir.TagQueries(ir.Tagger.load(tagger), types=types, field=field, **weights)
    search_after(tagging, ir.Index.open(index), queries, output, model, k=k, threads=threads)


def _write(sentences: "Sentences", predicted: "pl.Series", output: Path | None) -> None:
    from ir_lab.formats.output import writing

    with writing(output) if output else nullcontext(sys.stdout.buffer) as file:
        file.write(sentences.as_columns(predicted).encode())
