"""Checksums of files, of our own code, and the versions of libraries. Quick to import."""

import functools
import json
import os
import platform
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import xxhash

from ir_lab.core.artifact import MANIFEST, lucene_commit
from ir_lab.core.errors import StrPath

# Those that can change a result.
_LIBRARIES = re.compile(
    r"(ir_lab|faiss_\w+|gensim|ir_datasets|lightgbm|numba|numpy|polars|pystemmer|python_crfsuite"
    r"|pyserini|ranx|regex|scikit_learn|scipy|sentence_transformers|tokenizers|torch|transformers)"
    r"-(.+)\.dist-info"
)


def digest(*values: object) -> str:
    """Of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values).encode())


def checksum(source: StrPath) -> str | None:
    """Of a file, a folder or `irds:NAME`. None for what is missing or can be read only once.

    An index's manifest stands for the index, and an archive for each file in it.
    """
    if str(source).startswith("irds:"):  # ir_datasets pins each download by its hash
        return digest(str(source), versions().get("ir_datasets"))
    path = Path(source)
    if (path / MANIFEST).is_file():
        path /= MANIFEST
    elif commit := lucene_commit(path):  # it has a random id for each part
        path = commit
    elif path.is_dir():
        files = sorted(_files_under(path, ()))
        return digest([(file.relative_to(path).as_posix(), checksum(file)) for file in files])
    holder = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not holder.is_file():
        return None
    running = xxhash.xxh3_128()
    with holder.open("rb") as file:
        while block := file.read(1 << 20):
            running.update(block)
    return running.hexdigest()


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Those that a reader of the folder sees: none hidden, and through links but not in circles."""
    above += (folder.resolve(),)
    for path in folder.glob("[!.]*"):
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in above:
            yield from _files_under(path, above)


@functools.cache
def versions() -> dict[str, str]:
    """Python's, the libraries', and as `code` a checksum of ir_lab's source.

    They come from the names of folders, since importing the libraries would take seconds.
    """
    found = {"python": platform.python_version()}
    for folder in filter(os.path.isdir, reversed(sys.path)):
        matches = (_LIBRARIES.fullmatch(path.name.lower()) for path in Path(folder).iterdir())
        found |= {match[1]: match[2] for match in matches if match}
    running = xxhash.xxh3_128()
    package = Path(__file__).parents[1]
    for path in sorted(map(str, package.rglob("*.py"))):
        running.update(Path(path).read_bytes())
    return dict(sorted(found.items())) | {"code": running.hexdigest()}
