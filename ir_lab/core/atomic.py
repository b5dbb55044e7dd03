"""Write under a temporary name, then rename: a reader sees the old file or the new one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError

_NAME_KEPT = 60  # characters, so that a temporary name is never too long


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends well.

    The temporary name ends as `path` does, for writers that go by the suffix.
    """
    require_kind(str, os.PathLike, path=path)
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device, such as /dev/stdout, must not be replaced
        return
    path = path.resolve()  # write through a link, not over it
    writable_folder(path.parent)
    temporary = path.with_name(f".tmp-{secrets.token_hex(4)}-{path.name[-_NAME_KEPT:]}")
    try:
        yield temporary
        flush_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def writable_folder(folder: Path) -> None:
    """Make `folder` if need be. Otherwise a refusal would come late, and name a temporary file."""
    if folder.is_file():
        raise UserError(f"{folder} is a file, so nothing can be written in it; choose another name")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
        raise UserError(f"the folder {folder} is read-only; make it writable, or write elsewhere")


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut could keep a rename and lose the contents."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
