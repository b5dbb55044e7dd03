"""Stored text: one stream of all documents, compressed in blocks, and where each field begins."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.pack import Pack, PackWriter
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.strings import from_buffers

_BLOCK = 1 << 16
_CODEC = "zstd"
_TABLE_BYTES = 8 << 20


class CompressedText(NamedTuple):
    """One batch. A field's size counts the line feed that parts it from the next."""

    blocks: list[pa.Buffer]
    block_sizes: list[int]
    fields: list[str]
    field_sizes: np.ndarray  # [n_docs, n_fields]


def compress(batch: DocumentBatch, data: np.ndarray) -> CompressedText:
    """`data` holds the bytes of `batch.texts()`."""
    codec = pa.Codec(_CODEC, 1)
    plain = [data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK)]
    sizes = batch.fields.select(pl.all().str.len_bytes()).to_numpy().astype(np.int64)
    sizes[:, :-1] += 1
    blocks = [codec.compress(block) for block in plain]
    return CompressedText(blocks, list(map(len, plain)), batch.fields.columns, sizes)


class TextWriter:
    def __init__(self, pack: PackWriter) -> None:
        self._pack = pack
        self._stored_sizes: list[int] = []
        self._plain_sizes: list[int] = []
        self._field_sizes: list[np.ndarray] = []
        self._layouts: list[tuple[int, list[str]]] = []
        pack.add("text", np.empty(0, np.uint8))

    def add(self, text: CompressedText) -> None:
        for block in text.blocks:
            self._pack.add("text", np.frombuffer(block, np.uint8))
        self._stored_sizes += map(len, text.blocks)
        self._plain_sizes += text.block_sizes
        self._field_sizes.append(text.field_sizes.ravel())
        self._layouts.append((len(text.field_sizes), text.fields))

    def finish(self) -> list[tuple[int, list[str]]]:
        """Returns the layouts: each batch's number of documents and names of fields."""
        self._pack.add("text.stored_offsets", offsets_of(self._stored_sizes))
        self._pack.add("text.plain_offsets", offsets_of(self._plain_sizes))
        self._pack.add("text.field_offsets", offsets_of(np.concatenate(self._field_sizes)))
        return self._layouts


class StoredText:
    """Reads documents by their order of arrival. Reading in that order is quickest."""

    def __init__(self, pack: Pack) -> None:
        self._pack = pack
        self._layouts = pack.facts["layouts"]
        self._first_docs = offsets_of([n_docs for n_docs, _ in self._layouts]).tolist()
        self._first_fields = offsets_of([n * len(names) for n, names in self._layouts]).tolist()
        self._plain_offsets = pack.array("text.plain_offsets").tolist()
        self._block = lru_cache(maxsize=4)(self._decompress)

    def fields(self, doc: int) -> dict[str, str]:
        batch = bisect_right(self._first_docs, doc) - 1
        names = self._layouts[batch][1]
        first = self._first_fields[batch] + (doc - self._first_docs[batch]) * len(names)
        edges = self._pack.array("text.field_offsets")[first : first + len(names) + 1].tolist()
        stops = [edge - 1 for edge in edges[1:-1]] + edges[-1:]
        return dict(zip(names, map(bytes.decode, map(self._read, edges, stops)), strict=True))

    def tables(self) -> Iterator[tuple[slice, pl.DataFrame]]:
        """All documents, some megabytes at a time: which they are, and their fields."""
        all_edges, first = self._pack.array("text.field_offsets"), 0
        for names, alike in groupby(self._layouts, key=lambda layout: layout[1]):
            n_docs, width = sum(n for n, _ in alike), len(names)
            for docs in pieces(all_edges[: n_docs * width + 1 : width], _TABLE_BYTES):
                edges = all_edges[docs.start * width : docs.stop * width + 1]
                data = np.frombuffer(self._read(edges[0], edges[-1]), np.uint8)
                cells = from_buffers(data, edges - edges[0])
                table = pl.DataFrame({n: cells.gather_every(width, i) for i, n in enumerate(names)})
                ended = pl.nth(range(width - 1)).str.strip_suffix("\n")
                yield slice(first + docs.start, first + docs.stop), table.with_columns(ended)
            all_edges, first = all_edges[n_docs * width :], first + n_docs

    def _read(self, start: int, stop: int) -> bytes:
        parts = []
        while start < stop:
            block = bisect_right(self._plain_offsets, start) - 1
            base = self._plain_offsets[block]
            parts.append(self._block(block)[start - base : stop - base])
            start += len(parts[-1])
        return b"".join(parts)

    def _decompress(self, block: int) -> bytes:
        edges = self._pack.array("text.stored_offsets")[block : block + 2]
        stored = self._pack.partly("text", edges[:1], edges[1:])[edges[0] : edges[1]]
        size = self._plain_offsets[block + 1] - self._plain_offsets[block]
        return pa.decompress(stored, size, _CODEC, asbytes=True)
