"""A collection cut into consecutive shares, for workers to index. Only the input decides where."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.formats.collection import File, Kind, collection_files
from ir_lab.formats.documents import DocumentReader
from ir_lab.formats.source import open_source

_FILE_BYTES = 256 << 20  # as they lie on disk
_FEWEST_SHARES = 16  # of a smaller collection, if it has that many files
_SENT_BYTES = 64 << 20


class _Part(NamedTuple):
    """A file or an archive that the user named, or with its `kind` a file found in a folder."""

    path: Path
    size: int
    kind: Kind | None = None


@dataclass(frozen=True)
class _Files:
    reader: DocumentReader
    parts: list[_Part]
    total_size: int

    def __iter__(self) -> Iterator[DocumentBatch]:
        for part in self.parts:
            for batch in self._read(part):
                yield replace(batch, progress=batch.progress * part.size / self.total_size)

    def _read(self, part: _Part) -> Iterator[DocumentBatch]:
        if part.kind is None:
            yield from self.reader.named(part.path, alone=False)
            return
        with open_source(part.path, encoding=self.reader.encoding) as source:
            yield from self.reader.file(source, part.kind)


def document_shares(sources: Any, **reading: Any) -> Iterable[Iterable[DocumentBatch]]:
    """What `read_documents` gives. Of several files, a share only names some, and reads later."""
    reader = DocumentReader(**reading)
    named = [sources] if isinstance(sources, str | os.PathLike) else sources
    parts = _parts(named, reader.encoding)
    if not parts:
        return sent_shares(reader.read(sources))
    # A field may be lacking from a share, but not from all. The first batch seldom lacks any.
    any(not reader.missing for _ in reader.read(sources))
    offsets = offsets_of([part.size for part in parts])
    total = int(offsets[-1])
    cuts = pieces(offsets, max(1, min(_FILE_BYTES, total // _FEWEST_SHARES)))
    shares = [_Files(reader, parts[cut], total) for cut in cuts]
    return sent_shares(shares[0]) if len(parts) == 1 else shares


def sent_shares(batches: Iterable[DocumentBatch]) -> Iterator[list[DocumentBatch]]:
    """Shares that hold the documents themselves, which are read here."""
    share: list[DocumentBatch] = []
    size = 0
    for batch in batches:
        share.append(batch)
        size += int(batch.fields.estimated_size()) + 16 * len(batch)
        if size >= _SENT_BYTES:
            yield share
            share, size = [], 0
    if share:
        yield share


def _parts(sources: Any, encoding: str) -> list[_Part]:
    """None of them, unless each can be read by itself."""
    if not isinstance(sources, list | tuple):
        return []
    parts = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            return []
        path = Path(source).absolute()
        if os.path.isfile(path):  # noqa: PTH113 (it never raises)
            parts.append(_Part(path, max(1, path.stat().st_size)))
        elif os.path.isdir(path):  # noqa: PTH112
            n_before = len(parts)
            for file in collection_files(path, encoding):
                if not (isinstance(file, File) and (own := Path(file.source.name)).is_file()):
                    return []
                parts.append(_Part(own, own.stat().st_size, file.kind))
            if len(parts) == n_before:
                return []
        else:
            return []
    return [] if len(parts) == 1 and parts[0].kind is None else parts
