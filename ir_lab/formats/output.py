"""Writing a file, compressed or not."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from xopen import xopen

from ir_lab.core.atomic import atomic_file
from ir_lab.core.errors import StrPath, UserError

_ONLY_READ = re.compile(r"\.(zip|tar(\.\w+)?|tgz|7z|z|parquet|pq|xlsx?|ods)$", re.IGNORECASE)


@contextmanager
def writing(path: StrPath) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, compressed if its name says so."""
    if promised := _ONLY_READ.search(str(path)):
        raise UserError(
            f"{path}: this cannot be written as {promised[0]}; choose another ending, and to "
            "compress it add .gz, .bz2, .xz or .zst"
        )
    with atomic_file(path) as temporary, xopen(temporary, "wb", threads=0) as file:
        yield file
