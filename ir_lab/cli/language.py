"""What the verbs for language models, word vectors, classifiers and taggers share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Texts = Annotated[
    list[str],
    Argument(
        metavar="TEXT...", help="Files with a sentence on each line, collections or an index."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `lm train` wrote.")]
Count = Annotated[int, Option("-k", min=1, help="How many to print.")]
TOKENS_HELP = "spaces (as written), words (in lower case) or terms (stemmed, with no stop words)."
