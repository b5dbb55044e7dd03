"""What the verbs for language models, word vectors, classifiers and taggers share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ir_lab.core.atomic import writable_folder
from ir_lab.core.errors import UserError

Texts = Annotated[
    list[str],
    Argument(
        metavar="TEXT...", help="Files with a sentence on each line, collections or an index."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `lm train` wrote.")]
Count = Annotated[int, Option("-k", min=1, help="How many to print.")]
TOKENS_HELP = "spaces (as written), words (in lower case) or terms (stemmed, with no stop words)."


def require_writable(output: Path) -> None:
    """Saving would refuse it too, but only after the training."""
    if output.is_dir():
        raise UserError(f"{output} is a folder; give the name of a file to write")
    if output.is_file() or not output.exists():
        writable_folder(output.resolve().parent)
