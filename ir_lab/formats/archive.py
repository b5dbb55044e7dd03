"""Folders, zip files and tar files, read in place. Nothing is extracted to disk."""

import os
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.formats.source import (
    Source,
    check_expansion,
    open_file,
    open_source,
    uncompressed_name,
    unpacked,
    unpacking,
)

# The names that the other parts of a test collection go by.
TOPICS = re.compile(r"(?<![a-z])(quer(y|ies)|topics?|qry)(?![a-z])", re.IGNORECASE)
QRELS = re.compile(r"qrel|\.rel$|(?<![a-z])judge?ments(?![a-z])", re.IGNORECASE)
ABOUT = re.compile(r"readme|licen[cs]e|copying|md5sum|sha\d+sum|\.dtd$|(^|/)dtds/", re.IGNORECASE)


def is_archive(path: StrPath) -> bool:
    return uncompressed_name(str(path)).lower().endswith((".zip", ".tar", ".tgz"))


def is_container(path: StrPath) -> bool:
    return Path(path).is_dir() or is_archive(path)


def members(path: StrPath, *, encoding: str = "utf-8") -> Iterator[tuple[str, Source, float]]:
    """Each file's path within, the file itself, and its share of the whole.

    Hidden files are left out. A file can be read only until the next is asked for.
    """
    path = Path(path)
    if path.is_dir():
        sizes = _folder_sizes(path)
        total = sum(sizes.values()) or 1
        for name, size in sizes.items():
            with open_source(path / name, encoding=encoding) as source:
                yield name, source, size / total
    else:
        unpack = _zip_members if path.suffix.lower() == ".zip" else _tar_members
        with open_file(path) as raw, unpacking(str(path)):
            for name, stream, size, share in unpack(path, raw):
                if not _is_hidden(name):
                    name = str(PurePosixPath(name))
                    yield name, Source(f"{path}/{name}", stream, size, encoding=encoding), share


def member_names(path: StrPath) -> list[str]:
    if Path(path).is_dir():
        return list(_folder_sizes(Path(path)))
    return [name for name, _, _ in members(path)]


@contextmanager
def open_part(path: StrPath, part: re.Pattern[str] | None, *, encoding: str) -> Iterator[Source]:
    """Open a file, a file in an archive (`beir.zip/qrels/dev.tsv`), or the `part` of a folder or
    an archive that is named as TOPICS or QRELS are."""
    require_kind(str, os.PathLike, path=path)
    path = Path(path)
    if part and is_container(path):
        path = path / _choose(path, part)
    archive = next((p for p in path.parents if is_archive(p) and p.is_file()), None)
    if archive is None:
        with open_source(path, encoding=encoding) as source:
            yield source
        return
    for name, source, _ in members(archive, encoding=encoding):
        if archive / name == path:
            yield source
            return
    raise UserError(f"{archive} holds no {path.relative_to(archive)}")


def _choose(path: Path, part: re.Pattern[str]) -> str:
    what = "qrels" if part is QRELS else "topics"
    names = [name for name in member_names(path) if part.search(name) and not ABOUT.search(name)]
    names = [name for name in names if part is QRELS or not QRELS.search(name)]
    # BEIR reports on the test split.
    chosen = [name for name in names if name.endswith("qrels/test.tsv")] or names
    if len(chosen) != 1:
        found = ", ".join(f"{path}/{name}" for name in names[:8])
        raise UserError(
            f"{path} has several files of {what}; name one: {found}"
            if names
            else f"{path} has no file named as {what} are; name the file, as in {path}/FILE"
        )
    note(f"{path}: reading the {what} in {chosen[0]}")
    return chosen[0]


def _is_hidden(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(part.startswith((".", "__MACOSX")) and part != ".." for part in parts)


def _folder_sizes(path: Path) -> dict[str, int]:
    def stop(error: OSError) -> None:
        raise UserError(f"{error.filename}: {error.strerror}")

    sizes, seen = {}, set()
    for folder, subfolders, files in os.walk(path, onerror=stop, followlinks=True):
        seen.add(Path(folder).resolve())  # links may lead in a circle
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not _is_hidden(name) and Path(folder, name).resolve() not in seen
        ]
        for file in (Path(folder, name) for name in files if not name.startswith(".")):
            if not file.is_file():
                raise UserError(f"{file} is not a file that can be read; move it away")
            sizes[file.relative_to(path).as_posix()] = file.stat().st_size
    return dict(sorted(sizes.items()))


def _zip_members(path: Path, raw: IO[bytes]) -> Iterator[tuple[str, IO[bytes], int, float]]:
    with zipfile.ZipFile(raw) as archive:
        files = sorted((f for f in archive.infolist() if not f.is_dir()), key=lambda f: f.filename)
        total = sum(file.file_size for file in files)
        check_expansion(str(path), path.stat().st_size, total)
        for file in files:
            with archive.open(file) as stream:
                yield file.filename, stream, file.file_size, file.file_size / (total or 1)


def _tar_members(path: Path, raw: IO[bytes]) -> Iterator[tuple[str, IO[bytes], int, float]]:
    size, total, done = path.stat().st_size, 0, 0
    with unpacked(raw, str(path)) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for file in archive:
            total += file.size
            check_expansion(str(path), size, total)
            if file.isfile():
                share, done = (raw.tell() - done) / size, raw.tell()
                yield file.name, cast(IO[bytes], archive.extractfile(file)), file.size, share
            elif not (file.isdir() or _is_hidden(file.name)):
                raise UserError(f"{path}: {file.name} is a link or a device; unpack the archive")
        # Only the decompressor's last step shows that a file was cut short.
        while stream.read(1 << 20):
            check_expansion(str(path), size, total := total + (1 << 20))
