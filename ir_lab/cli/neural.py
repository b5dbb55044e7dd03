"""Options for loading a neural model. docs/dense.md explains them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ir_lab.cli.options import refuse
from ir_lab.core.errors import note

if TYPE_CHECKING:
    from ir_lab.core.topics import Topics
    from ir_lab.dense import index
    from ir_lab.dense.encoder import Encoder


def neural_option(name: str, description: str, **more: Any) -> Any:
    return Option(name, help=description, rich_help_panel="Neural models", **more)


Device = Annotated[
    str | None,
    neural_option(
        "--device", "Such as cpu or cuda:1.", metavar="NAME", show_default="a GPU, if any"
    ),
]
Precision = Annotated[
    str | None,
    neural_option(
        "--precision",
        "float32, bfloat16 or float16.",
        metavar="NAME",
        show_default="bfloat16 where the device has it",
    ),
]
Revision = Annotated[
    str | None, neural_option("--revision", "The model's commit, branch or tag.", metavar="NAME")
]
MaxTokens = Annotated[
    int | None,
    neural_option("--max-tokens", "The most to read of a text.", show_default="the model's own"),
]
QueryPrefix = Annotated[
    str | None, neural_option("--query-prefix", "Put this before each query.", metavar="TEXT")
]
DocumentPrefix = Annotated[
    str | None, neural_option("--document-prefix", "Put this before each document.", metavar="TEXT")
]
TrustRemoteCode = Annotated[
    bool, neural_option("--trust-remote-code", "Run code that comes with the model.")
]
Passages = Annotated[
    bool | None,
    neural_option(
        "--passages/--truncate",
        "Score a long document by its best part, or by its start.",
        show_default="passages if most of the text would be cut",
    ),
]
QueryVectors = Annotated[
    Path | None,
    neural_option(
        "--query-vectors", "For a dense index: a .npy with a row for each topic.", metavar="FILE"
    ),
]
MovedEncoder = Annotated[
    str | None,
    neural_option("--moved-encoder", "The encoder's new folder, if it moved.", metavar="FOLDER"),
]


def refuse_passages(reason: str, passages: bool | None) -> None:
    refuse(reason, passages=passages is True, truncate=passages is False)


def dense_index(
    path: str | Path,
    topics: "Topics",
    *,
    query_vectors: Path | None = None,
    moved_encoder: str | None = None,
    threads: int | None = None,
    **loading: Any,
) -> "tuple[index.VectorIndex, index.QueryVectors | None]":
    """Open a dense index, and read the topics' vectors or else load its encoder."""
    from ir_lab.dense.index import VectorIndex
    from ir_lab.dense.own_vectors import by_topic

    opened = VectorIndex.open(path)
    if query_vectors:
        refuse("--query-vectors takes the encoder's place", moved_encoder=moved_encoder, **loading)
        return opened, by_topic(query_vectors, topics)
    note("\n".join(opened.load_encoder(moved_encoder, threads=threads, **loading).settings.lines()))
    return opened, None


def load_encoder(name: str, **options: Any) -> "Encoder":
    from ir_lab.dense.encoder import Encoder

    encoder = Encoder(name, **options)
    note(f"Loaded {encoder.name} on {encoder.device}, in {encoder.precision}.")
    return encoder
