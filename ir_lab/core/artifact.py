"""Folders that we own, such as indexes: immutable parts, and a manifest written last.

A change adds parts under new names and then swaps the manifest, so that a reader, or a crash,
finds the old state or the new one and nothing between.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from ir_lab.core.arguments import require_kind
from ir_lab.core.atomic import atomic_file, flush_to_disk, writable_folder
from ir_lab.core.errors import StrPath, UserError

MANIFEST = "ir-lab.json"
Manifest = dict[str, Any]
DENSE_KIND = "dense index"
LUCENE_KIND = "Lucene index"
LUCENE_PREFIX = "irlab"  # starts the number, in base 36, of each file that Lucene writes for us
_OURS = re.compile(
    rf".+-[0-9a-f]{{16}}\.pack|\.tmp-.+-{MANIFEST}|(segments)?_{LUCENE_PREFIX}[0-9a-z]{{7}}([._].+)?"
)


def kind_of(folder: StrPath) -> str:
    """What `folder` holds, such as "lexical index"."""
    return LUCENE_KIND if lucene_commit(Path(folder)) else _load(Path(folder))["kind"]


def lucene_commit(folder: Path) -> Path | None:
    """In a Lucene index with no manifest of ours, the file that lists its parts."""
    if not folder.is_dir() or (folder / MANIFEST).exists():
        return None
    commits = (path for path in folder.iterdir() if re.fullmatch(r"segments_[0-9a-z]+", path.name))
    return max(filter(_is_lucenes, commits), key=lambda p: (len(p.name), p.name), default=None)


def _is_lucenes(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(13) == b"\x3f\xd7\x6c\x17\x08segments"
    return False


def read_manifest(folder: StrPath, *, kind: str, version: int) -> Manifest:
    """The manifest of `folder`, which must hold a `kind` in format `version` or an older one."""
    require_kind(str, os.PathLike, path=folder)
    manifest = _load(Path(folder))
    if manifest["kind"] != kind:
        raise UserError(f"{folder} holds a {manifest['kind']}, but this needs a {kind}")
    refuse_newer(folder, kind, found=manifest["version"], version=version)
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise damaged(Path(folder) / MANIFEST)
    return manifest


def refuse_newer(path: StrPath, kind: str, *, found: int, version: int) -> None:
    if found > version:
        raise UserError(
            f"{path} is a {kind} in format version {found}, and this ir_lab reads up to "
            f"version {version}; upgrade ir_lab"
        )


def damaged(path: StrPath) -> UserError:
    return UserError(f"{path} is damaged or incomplete; restore it from a copy, or build it again")


@dataclass(frozen=True)
class Draft:
    """The next state of `folder`. Write new parts into `staging`, then `commit`."""

    folder: Path
    staging: Path

    def commit(self, *, kind: str, version: int, parts: list[str], **facts: Any) -> None:
        """Publish `parts`: files in `staging`, or files that `folder` has already.

        A part's name never stands for other contents: that of a pack ends with its checksum.
        """
        manifest = {"kind": kind, "version": version, "parts": parts, **facts}
        manifest["checksum"] = _checksum(manifest)
        fresh = not (self.folder / MANIFEST).exists()
        for path in list(self.staging.iterdir()):
            if path.name not in parts:
                _remove(path)
                continue
            flush_to_disk(path)
            if not fresh:
                path.replace(self.folder / path.name)
        with atomic_file((self.staging if fresh else self.folder) / MANIFEST) as temporary:
            temporary.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        if fresh:
            self.staging.replace(self.folder)
        # A user may keep files of their own here, so only ours go: also those that a crash left.
        for path in list(self.folder.iterdir()):
            if _OURS.fullmatch(path.name) and path.name not in parts:
                path.unlink()


@contextmanager
def drafting(folder: StrPath, *, overwrite: bool, resumable: bool = False) -> Iterator[Draft]:
    """Become the one writer of `folder`.

    With `resumable`, what an unfinished draft left in `staging` is kept for the next one.
    """
    require_kind(str, os.PathLike, path=folder)
    target = Path(folder).resolve()
    # A draft is made beside its folder, and a new one takes the folder's place.
    if target.is_mount() or (target == Path.cwd() and not (target / MANIFEST).exists()):
        what = "a mount point" if target.is_mount() else "the current folder"
        raise UserError(f"{folder} is {what}; name a folder inside it, such as {target / 'index'}")
    writable_folder(target.parent)
    staging = target.with_name(f".{target.name}.draft")
    with _sole_writer(target):
        try:
            _check_replaceable(Path(folder), overwrite)
            if (target / MANIFEST).exists():
                writable_folder(target)
            if not resumable:
                _remove(staging)
            staging.mkdir(exist_ok=True)
            yield Draft(target, staging)
            _remove(staging)
        finally:
            if not resumable:
                _remove(staging)


@contextmanager
def _sole_writer(target: Path) -> Iterator[None]:
    """The system releases the lock of a process that dies, so none goes stale."""
    from filelock import lock_descriptor

    path = target.with_name(f".{target.name}.lock")
    with path.open("a") as lock:
        # A file with no links is that of a writer who was just finishing.
        if (
            not lock_descriptor(lock.fileno(), blocking=False)
            or not os.fstat(lock.fileno()).st_nlink
        ):
            raise UserError(f"another process is writing {target}; wait for it to end")
        try:
            yield
        finally:
            with suppress(PermissionError):  # Windows cannot remove an open file
                path.unlink()


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if (folder / MANIFEST).is_file():
        if not overwrite:
            raise UserError(f"{folder} exists already; give --overwrite to replace it")
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        what = "was made by another program" if lucene_commit(folder) else "is not an index"
        raise UserError(f"{folder} exists and {what}, so it is never replaced; choose another name")


def _load(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if lucene_commit(folder):
        raise UserError(f"{folder} is a {LUCENE_KIND}; for this, use `ir-lab import` on it first")
    if not path.is_file():
        cause = f"is not an index: it has no {MANIFEST}" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {cause}; build one with `ir-lab index` or `ir-lab encode`")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError:
        raise damaged(path) from None
    match manifest:
        case {"kind": str(), "version": int()}:
            return manifest
    raise damaged(path)


def _checksum(manifest: Manifest) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
