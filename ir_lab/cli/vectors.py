"""`ir-lab vectors`: train and query word vectors, and search with them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ir_lab.cli.language import TOKENS_HELP, Count, Texts
from ir_lab.cli.options import (
    Depth,
    IndexFolder,
    Language,
    ModelOrDefault,
    Output,
    Seed,
    Threads,
    TopicsSource,
)
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.reading import Encoding, Fields, IdField, TopicField, TopicNumbering
from ir_lab.cli.stages import Candidates, RunFile, search_after, transform_run
from ir_lab.core.errors import note
from ir_lab.core.tables import Table, to_json

if TYPE_CHECKING:
    from ir_lab.language.vectors.vectors import WordVectors

vectors = Typer(help="Train or load word vectors, query and score them, and search with them.")

VectorsFile = Annotated[
    Path, Argument(metavar="VECTORS", help="From `vectors train`, word2vec or GloVe.")
]
MaxWords = Annotated[
    int | None, Option(min=1, help="Use only the first so many words.", show_default="all")
]


@vectors.command(no_args_is_help=True)
def train(
    text: Texts,
    output: Output,
    model: Annotated[
        str,
        Option(
            metavar="SPEC", help="skip-gram or cbow, as in 'cbow(loss=hierarchical, epochs=3)'."
        ),
    ] = "skip-gram",
    tokens: Annotated[str, Option(metavar="KIND", help=TOKENS_HELP)] = "words",
    language: Language = None,
    seed: Seed = 0,
    threads: Annotated[int, Option(min=1, help="With more than one, no two runs agree.")] = 1,
    fields: Fields = None,
    id_field: IdField = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Train word vectors."""
    import ir_lab as ir
    from ir_lab.language.vectors.word2vec import word2vec

    require_writable(output)
    chosen = word2vec(model)
    read = ir.read_text(
        text, tokens=tokens, language=language, fields=fields, id_field=id_field, encoding=encoding
    )
    trained = chosen.fit(read, seed=seed, threads=threads)
    trained.save(output)
    note(f"Wrote {output}: {chosen!r}, {len(trained):,} words.")


@vectors.command(no_args_is_help=True)
def export(
    file: VectorsFile, output: Output, max_words: MaxWords = None, encoding: Encoding = "utf-8"
) -> None:
    """Write word2vec's format for other tools: binary if the name ends in .bin, else text."""
    _load(file, max_words, encoding).export(output)


@vectors.command(no_args_is_help=True)
def neighbours(
    file: VectorsFile,
    word: str,
    k: Count = 10,
    max_words: MaxWords = None,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """Print the words nearest to a word."""
    print_table(
        Table(["word", "cosine"], _load(file, max_words, encoding).neighbours(word, k)), format
    )


@vectors.command(no_args_is_help=True)
def analogy(
    file: VectorsFile,
    a: str,
    b: str,
    c: str,
    k: Count = 10,
    max_words: MaxWords = None,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """A is to B as C is to what?"""
    print_table(
        Table(["word", "cosine"], _load(file, max_words, encoding).analogy(a, b, c, k)), format
    )


@vectors.command(no_args_is_help=True)
def odd_one_out(
    file: VectorsFile, words: list[str], max_words: MaxWords = None, encoding: Encoding = "utf-8"
) -> None:
    """Print the word that fits the others least."""
    print(_load(file, max_words, encoding).odd_one_out(words))


@vectors.command(no_args_is_help=True)
def evaluate(
    file: VectorsFile,
    benchmarks: Annotated[
        list[Path], Argument(metavar="BENCHMARK...", help="Analogies, or rated pairs of words.")
    ],
    max_words: MaxWords = None,
    format: OutputFormat = "table",
    encoding: Encoding = "utf-8",
) -> None:
    """Print accuracy on analogies, and rank correlation with ratings of similarity."""
    import ir_lab as ir
    from ir_lab.language.vectors.benchmarks import Score

    loaded = _load(file, max_words, encoding)
    rows = [
        (path.name, *score)
        for path in benchmarks
        for score in ir.evaluate_vectors(loaded, path, encoding=encoding)
    ]
    remark = f"Values are over the answered items: those within the {len(loaded):,} words."
    table = Table(["benchmark", *Score._fields], rows, [remark])
    if format == "json":
        print(to_json({"words": len(loaded), "scores": table.records()}))
    else:
        print_table(table, format)


@vectors.command(no_args_is_help=True)
def search(
    file: VectorsFile,
    index: IndexFolder,
    topics: TopicsSource,
    output: Output,
    terms: Annotated[int, Option(help="How many terms to add to a query.")] = 10,
    original: Annotated[float, Option(help="The share of the query's own terms.")] = 0.9,
    model: ModelOrDefault = None,
    k: Depth = 1000,
    threads: Threads = None,
    max_words: MaxWords = None,
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Expand each query with its nearest terms, search, and write a TREC run."""
    import ir_lab as ir

    queries = ir.Topics.read(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    opened = ir.Index.open(index)
    expand = ir.VectorExpansion(
        opened, _load(file, max_words, encoding), terms=terms, original=original
    )
    search_after(expand, opened, queries, output, model, k=k, threads=threads)


@vectors.command(no_args_is_help=True)
def rerank(
    file: VectorsFile,
    index: IndexFolder,
    topics: TopicsSource,
    run: RunFile,
    output: Output,
    translations: Annotated[int, Option(help="For each query term, itself included.")] = 10,
    original: Annotated[float, Option(help="The share set aside for the term itself.")] = 0.7,
    mu: Annotated[float, Option(help="Dirichlet smoothing.")] = 1000.0,
    k: Candidates = None,
    max_words: MaxWords = None,
    topic_field: TopicField = None,
    topic_numbering: TopicNumbering = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Rerank a run by the neural translation language model."""
    import ir_lab as ir

    queries = ir.Topics.read(
        topics, field=topic_field, numbering=topic_numbering, encoding=encoding
    )
    given = ir.Index.open(index), _load(file, max_words, encoding)
    stage = ir.TranslationLM(*given, translations=translations, original=original, mu=mu)
    transform_run(stage, run, output, k=k, encoding=encoding, topics=queries)


def _load(path: Path, max_words: int | None, encoding: str) -> "WordVectors":
    import ir_lab as ir

    return ir.WordVectors.load(path, max_words=max_words, encoding=encoding)
