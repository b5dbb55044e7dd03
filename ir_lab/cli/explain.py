from typing import Annotated

from typer import Argument

from ir_lab.cli.options import FeedbackMethod, IndexFolder, ModelOrDefault
from ir_lab.cli.printing import OutputFormat, print_table
from ir_lab.cli.stages import retriever


def explain(
    index: IndexFolder,
    query: Annotated[str, Argument(metavar="QUERY", help="The query's text.")],
    doc_id: Annotated[str, Argument(metavar="DOC_ID", help="The document's id.")],
    model: ModelOrDefault = None,
    feedback: FeedbackMethod = None,
    format: OutputFormat = "table",
) -> None:
    """Show each query term's part of a document's score, with its tf, df and cf."""
    from ir_lab.core.topics import Topics
    from ir_lab.index.index import Index
    from ir_lab.lexical.feedback import feedback_from_spec

    retrieve, topic = retriever(Index.open(index), model), Topics(("1",), (query,))
    if feedback is not None:
        topic = feedback_from_spec(feedback, retrieve.index).after(retrieve, topic)
    print_table(retrieve.explain(topic, doc_id).table(), format)
