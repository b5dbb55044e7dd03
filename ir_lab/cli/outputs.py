"""Refusing an output that cannot be written before the long work, not after it."""

from pathlib import Path

from ir_lab.core.atomic import writable_folder
from ir_lab.core.errors import UserError


def require_writable(*files: Path | None) -> None:
    for path in filter(None, files):
        if path.is_dir():
            raise UserError(f"{path} is a folder; give the name of a file to write")
        if path.is_file() or not path.exists():  # a pipe or a device needs no folder
            writable_folder(path.resolve().parent)
