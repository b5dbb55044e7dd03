"""A trained model in one checksummed file, with no pickle.

JSON: kind, format version, facts | if there are arrays: a zero byte, then NumPy's .npz
"""

import io
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ir_lab.core.arguments import require_kind
from ir_lab.core.artifact import damaged, refuse_newer
from ir_lab.core.atomic import atomic_file
from ir_lab.core.errors import StrPath, UserError

Facts = dict[str, Any]
Arrays = Mapping[str, np.ndarray]


def save_model(
    path: StrPath, facts: Facts, arrays: Arrays | None = None, *, kind: str, version: int
) -> None:
    """`facts` is anything that JSON can hold."""
    stored = {"kind": kind, "version": version, **facts}
    packed = io.BytesIO()
    if arrays:
        np.savez(packed, allow_pickle=False, **arrays)
    stored["checksum"] = _checksum(stored, packed.getvalue())
    with atomic_file(path) as temporary, temporary.open("wb") as file:
        file.write(json.dumps(stored, indent=1).encode() + b"\n")
        if arrays:
            file.writelines([b"\0", packed.getvalue()])


def load_model(path: StrPath, *, kind: str, version: int, writer: str) -> tuple[Facts, Arrays]:
    """Read a `kind` in format `version` or an older one. `writer` is the command that makes one."""
    require_kind(str, PathLike, path=path)
    data = Path(path).read_bytes()
    cut = data.find(0) if 0 in data else len(data)
    packed = memoryview(data)[cut + 1 :]  # a model may be too large to copy lightly
    try:
        stored = json.loads(data[:cut])
    except (ValueError, RecursionError):
        stored = None
    if not (isinstance(stored, dict) and stored.get("kind") == kind):
        raise UserError(f"{path} is not a whole {kind}; give a file that `{writer}` wrote")
    if isinstance(found := stored.get("version"), int):
        refuse_newer(path, kind, found=found, version=version)
    if stored.pop("checksum", None) != _checksum(stored, packed):
        raise damaged(path)
    file = io.BytesIO(data)
    file.seek(cut + 1)
    return stored, dict(np.load(file, allow_pickle=False)) if packed else {}


def _checksum(stored: Facts, packed: bytes | memoryview) -> str:
    checksum = xxhash.xxh3_64(json.dumps(stored, sort_keys=True).encode())
    checksum.update(packed)
    return checksum.hexdigest()
