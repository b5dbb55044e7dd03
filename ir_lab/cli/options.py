"""Arguments and options that several verbs share, so that each is spelled one way."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ir_lab.core.errors import UserError

IndexFolder = Annotated[Path, Argument(metavar="INDEX", help="The index's folder.")]
Sources = Annotated[
    list[str], Argument(metavar="SOURCE...", help="Files, folders, archives or irds:NAME.")
]
TopicsSource = Annotated[str, Argument(metavar="TOPICS", help="A topics file, or irds:NAME.")]
QrelsSource = Annotated[str, Argument(metavar="QRELS", help="A qrels file, or irds:NAME.")]
Output = Annotated[Path, Option("--output", "-o", help="Where to write the result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an index that exists already.")]
Threads = Annotated[int | None, Option(min=1, help="Threads to use.", show_default="all cores")]
Memory = Annotated[str, Option(metavar="SIZE", help="The most memory to use.")]
# recording.py connects to it, around the verb.
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Give the work to this dask scheduler, or that of a JSON file."),
]
Seed = Annotated[int, Option(min=0, help="Seed for everything random.")]
Depth = Annotated[int, Option("-k", "--depth", min=1, help="Results to keep for each topic.")]


def _analysis(description: str) -> Any:
    return Option(help=description, rich_help_panel="Analysis")


Language = Annotated[str | None, _analysis("A code or a name; en is Lucene's English analysis.")]
Stemmer = Annotated[str | None, _analysis("porter, a Snowball stemmer or none.")]
Stopwords = Annotated[str | None, _analysis("lucene, none or a file of words.")]
_MODEL = Option(
    metavar="SPEC",
    help="bm25, tfidf, ponte-croft, ponte-croft-lm2, dirichlet, jelinek-mercer, bm25+, bm25l, pl2, "
    "dph, cosine, qld, bm25f, sdm or impact, with any parameters as in 'bm25(k1=1.2, b=0.75)'; "
    "or your own scorer as FILE.py:NAME.",
    show_default="bm25",
)
Model = Annotated[str, _MODEL]
ModelOrDefault = Annotated[str | None, _MODEL]  # None leaves the choice to the index
FeedbackMethod = Annotated[
    str | None,
    Option(
        "--feedback",
        metavar="SPEC",
        help="Search again with a query expanded from the top documents: rm3, rocchio, ratio or "
        "none, with any parameters as in 'rm3(docs=5, terms=20)'.",
        rich_help_panel="Feedback",
    ),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that were not left at None or False."""
    return {
        key: value for key, value in options.items() if value is not None and value is not False
    }


def refuse(reason: str, **options: Any) -> None:
    """An option that has no effect is a mistake, so say so."""
    if names := ["-k" if key == "k" else f"--{key.replace('_', '-')}" for key in given(**options)]:
        raise UserError(f"{reason}; leave out {', '.join(names)}")
