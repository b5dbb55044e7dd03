"""Encoding a collection in bounded memory, so that an interruption loses little.

The texts are first copied to disk, which finds a bad line or a repeated id before any slow work.
Each chunk's vectors are then saved under a checksum of its texts and the encoder's settings. A
later attempt finds the chunks that still apply, and cannot find any that do not.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import xxhash

from ir_lab.core.catalog import IdCollector
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import UserError, note
from ir_lab.core.executor import Advance, spread
from ir_lab.core.pack import Pack, PackWriter
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of
from ir_lab.core.strings import from_buffers, to_buffers
from ir_lab.dense.encoder import Encoded, Encoder, chunks


class Spool:
    """A collection's ids, and its texts in a file."""

    def __init__(self, batches: Iterable[DocumentBatch], file: IO[bytes]) -> None:
        self._file = file
        collector, sizes = IdCollector(), []
        with progress("Reading", 1.0) as advance:
            for batch in batches:
                collector.add(batch)
                data, offsets = to_buffers(batch.texts())
                file.write(data[: offsets[-1]].data)
                sizes.append(np.diff(offsets))
                advance(batch.progress)
        self.doc_ids, self.places = collector.sorted()
        self.sizes = np.concatenate(sizes)
        self._offsets = offsets_of(self.sizes)

    def texts(self, docs: slice) -> list[str]:
        offsets = self._offsets[docs.start : docs.stop + 1]
        self._file.seek(offsets[0])
        data = np.frombuffer(self._file.read(offsets[-1] - offsets[0]), np.uint8)
        return from_buffers(data, offsets - offsets[0]).to_list()

    def texts_at(self, docs: np.ndarray) -> list[str]:
        return [self.texts(slice(doc, doc + 1))[0] for doc in docs]


def encode_chunks(spool: Spool, encoder: Encoder, passages: bool, staging: Path) -> list[Path]:
    """A saved pack for each chunk. Only those that `staging` lacks are encoded."""
    recipe = json.dumps([asdict(encoder.settings), encoder.device.type, passages])
    saved = {path.name.rpartition("-")[0]: path for path in staging.glob("chunk-*.pack")}
    for leftover in staging.glob(".tmp-*"):  # of a process that was killed
        leftover.unlink()
    stems, n_reused = [], 0

    def lacking() -> Iterator[tuple[str, list[str]]]:
        nonlocal n_reused
        for docs in chunks(spool.sizes, encoder.device):
            texts = spool.texts(docs)
            stem = f"chunk-{xxhash.xxh3_128_hexdigest(json.dumps([recipe, texts]).encode())}"
            stems.append(stem)
            if stem in saved and _intact(saved[stem]):
                n_reused += len(texts)
                advance(len(texts))
            else:
                yield stem, texts

    with progress("Encoding", len(spool.sizes)) as advance:
        made = dict(spread(partial(_encode, encoder, passages, staging), lacking(), advance))
    if n_reused:
        note(f"Resumed: {n_reused:,} of {len(spool.sizes):,} documents were encoded already.")
    return [made.get(stem) or saved[stem] for stem in stems]


def _encode(
    encoder: Encoder, passages: bool, staging: Path, chunk: tuple[str, list[str]], advance: Advance
) -> tuple[str, Path]:
    stem, texts = chunk
    with PackWriter(staging, stem) as writer:
        encoded = encoder.encode_chunk(texts, "document", advance, passages=passages)
        writer.add("vectors", encoded.vectors)
        writer.add("counts", encoded.counts)
        return stem, staging / writer.finish(n_truncated=encoded.n_truncated)


@contextmanager
def kept_for_resuming(staging: Path) -> Iterator[None]:
    """If the block fails, say what is kept, or leave nothing behind."""
    try:
        yield
    except BaseException:
        if any(staging.iterdir()):
            note(f"The work so far is kept in {staging}. The same command resumes it.")
        else:
            staging.rmdir()
        raise


def read_chunks(paths: list[Path]) -> Iterator[Encoded]:
    for pack in map(Pack, paths):
        yield Encoded(pack.array("vectors"), pack.array("counts"), pack.facts["n_truncated"])


def _intact(path: Path) -> bool:
    try:
        Pack(path).verify()
    except UserError:
        path.unlink()
        return False
    return True
