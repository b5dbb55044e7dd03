"""Options for feedback from judgments. docs/feedback.md explains them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ir_lab.cli.options import refuse
from ir_lab.core.errors import note

if TYPE_CHECKING:
    from ir_lab.core.qrels import Qrels
    from ir_lab.core.topics import Topics


def _option(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, rich_help_panel="Feedback")


FeedbackQrels = Annotated[
    str | None, _option("QRELS", "Learn from the top documents' judgments, and leave those out.")
]
ResidualQrels = Annotated[
    Path | None, _option("FILE", "Write the judgments that are left, to evaluate by.")
]


def read_feedback_qrels(
    source: str | None, residual_qrels: Path | None, qrels_format: str | None, encoding: str
) -> "Qrels | None":
    import ir_lab as ir

    if source is not None:
        return ir.Qrels.read(source, format=qrels_format, encoding=encoding)
    refuse("there is no --feedback-qrels", residual_qrels=residual_qrels, qrels_format=qrels_format)
    return None


def write_residual(qrels: "Qrels | None", topics: "Topics", path: Path | None) -> None:
    """`topics` are as feedback left them."""
    import ir_lab as ir

    if qrels is not None and path is not None:
        left = ir.residual_qrels(qrels, topics)
        left.write(path)
        note(f"Wrote {path}: {len(left.topic_ids):,} topics have relevant documents left.")
    elif qrels is not None:
        note("The documents shown are left out; evaluate by what --residual-qrels writes.")
