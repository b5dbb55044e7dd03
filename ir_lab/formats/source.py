"""Text from a file, compressed or not, in whole lines that know their numbers."""

import codecs
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl
from xopen import xopen

from ir_lab.core.arguments import require_kind
from ir_lab.core.errors import StrPath, UserError

CHUNK_BYTES = 8 << 20
HEAD_BYTES = 1 << 16
MAX_RECORD_BYTES = 256 << 20  # a line or a document
MAX_WHOLE_BYTES = 1 << 30  # a file that cannot be read in pieces
# Text compresses 3 to 20 times. Past its first gigabyte, a file may not exceed this.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 1 << 30

_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|\d?z)$", re.IGNORECASE)  # TREC has .z and .0z
_COMPRESS_MARK = b"\x1f\x9d"  # of Unix's compress, which xopen does not know


class Chunk(NamedTuple):
    """Whole lines of valid UTF-8, each ended by a line feed, with no byte-order mark or CRLF.

    `progress` is the share of the file that they stand for (0 when its size is unknown).
    """

    data: bytes
    first_line: int
    n_lines: int
    progress: float

    @property
    def line_numbers(self) -> np.ndarray:
        return np.arange(self.first_line, self.first_line + self.n_lines)

    def lines(self) -> Iterator[tuple[int, str]]:
        # Not splitlines(), which also breaks at U+2028 and other characters of ordinary text.
        return enumerate(self.data.decode().split("\n")[:-1], self.first_line)

    def series(self) -> pl.Series:
        return pl.read_lines(self.data).to_series()


class Source:
    """An open file, to be read once. `head` shows its start without using it up."""

    def __init__(self, name: str, raw: IO[bytes], size: int, *, encoding: str = "utf-8") -> None:
        self.name, self.raw, self.size = name, raw, size
        self._taken = 0  # bytes of `raw`
        self._line = 1  # where the next chunk starts
        self.suffix = PurePath(uncompressed_name(name)).suffix.lower()
        try:
            "".encode(encoding)  # also refuses codecs, such as zlib, that are not for text
            self._codec = codecs.lookup(encoding)
        except (LookupError, TypeError):
            raise UserError(
                f"unknown encoding {encoding!r}; give --encoding a name such as cp1252 or utf-16"
            ) from None

    @cached_property
    def head(self) -> str:
        """The first 64 kB or so of the text. Its last line may be cut short."""
        first = self._first[0].data if self._first else b""
        return first[:HEAD_BYTES].decode(errors="ignore")

    def chunks(self) -> Iterator[Chunk]:
        while self._first:
            yield self._first.pop()
        yield from self._rest

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line, blank ones too, with its number from 1 and without its end."""
        return chain.from_iterable(chunk.lines() for chunk in self.chunks())

    def text(self) -> str:
        data = bytearray()
        for chunk in self.chunks():
            data += chunk.data
            if len(data) > MAX_WHOLE_BYTES:
                raise UserError(
                    f"{self.name}: this format is read whole, up to {MAX_WHOLE_BYTES >> 20} MB; "
                    "split the file, or convert it to JSONL"
                )
        return data.decode()

    def blocks(self, size: int) -> Iterator[bytes]:
        """The bytes, unpacked but not decoded. A binary file is read by this alone."""
        total = 0
        with unpacking(self.name), unpacked(self.raw, self.name) as stream:
            while block := stream.read(size):
                total += len(block)
                if self.size:
                    self._taken = self.raw.tell()
                    check_expansion(self.name, self._taken, total)
                yield block

    def error(self, line: int, cause: str) -> UserError:
        return UserError.at(self.name, line, cause)

    @property
    def position(self) -> float:
        """The share of the file that has been read."""
        return self._taken / self.size if self.size else 0.0

    @cached_property
    def _first(self) -> list[Chunk]:
        if self.suffix in (".xlsx", ".xls", ".ods"):
            raise UserError(f"{self.name} is a spreadsheet; save it as CSV (UTF-8)")
        first = next(self._rest, None)
        if first and (first.data.count(0, 0, 64) > 3 or 0 in first.data[:2]):
            raise self.error(1, "this is not text; if it is UTF-16, give --encoding utf-16-le")
        return [first] if first else []

    @cached_property
    def _rest(self) -> Iterator[Chunk]:
        return self._chunks()

    def _chunks(self) -> Iterator[Chunk]:
        done = 0.0
        pending = bytearray()  # the start of a line that has not ended yet
        line_end = b""
        for block, following in pairwise(chain(filter(None, self._utf8_blocks()), [b""])):
            # Excel for Mac ends lines with a carriage return alone.
            line_end = line_end or (b"\r" if b"\n" not in block and b"\r" in block else b"\n")
            if line_end == b"\r":
                block = block.replace(b"\r", b"\n")
            if not following and not block.endswith(b"\n"):
                block += b"\n"
            cut = block.rfind(b"\n") + 1
            if len(pending) + (block.find(b"\n") if cut else len(block)) > MAX_RECORD_BYTES:
                raise self.error(self._line, too_long("line"))
            if cut:
                data = b"".join([pending, memoryview(block)[:cut]])
                pending.clear()
                yield self._chunk(data, self.position - done)
                done = self.position
            pending += block[cut:]

    def _chunk(self, data: bytes, progress: float) -> Chunk:
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        if not data.isascii():
            data = self._checked_utf8(data)
        n_lines = count_bytes(data, lambda codes: codes == ord("\n"))
        self._line += n_lines
        return Chunk(data, self._line - n_lines, n_lines, progress)

    def _checked_utf8(self, data: bytes) -> bytes:
        if len(data) < CHUNK_BYTES // 8 or not _is_utf8(data):
            try:
                data.decode()
            except UnicodeDecodeError as error:
                line = self._line + data.count(b"\n", 0, error.start)
                raise self._undecodable(error, line) from None
        # Files that were joined keep their byte-order marks at the start of later lines.
        mark = codecs.BOM_UTF8
        if count_bytes(data, _starts_mark, overlap=1):
            return data.removeprefix(mark).replace(b"\n" + mark, b"\n")
        return data

    def _utf8_blocks(self) -> Iterator[bytes]:
        if self._codec.name in ("utf-8", "utf-8-sig"):
            yield from self.blocks(CHUNK_BYTES)
            return
        decoder, line = self._codec.incrementaldecoder(), 1
        for block in chain(self.blocks(CHUNK_BYTES), [b""]):
            if line == 1 and block.startswith(codecs.BOM_UTF8):
                raise self.error(1, "this file is marked as UTF-8; leave out --encoding")
            state = decoder.getstate()
            try:
                recoded = decoder.decode(block, final=not block).encode()
            except UnicodeDecodeError as error:
                decoder.setstate(state)
                decoder.errors = "ignore"
                good = block[: max(0, len(block) - len(error.object) + error.start)]
                raise self._undecodable(error, line + decoder.decode(good).count("\n")) from None
            except UnicodeError as error:
                raise self.error(line, f"{error}; give another --encoding") from None
            line += recoded.count(b"\n")
            yield recoded

    def _undecodable(self, error: UnicodeDecodeError, line: int) -> UserError:
        return self.error(
            line,
            f"byte 0x{error.object[error.start]:02x} is not valid {self._codec.name}; "
            "give the file's encoding, such as --encoding cp1252 or --encoding utf-16",
        )


@contextmanager
def open_source(path: StrPath, *, encoding: str = "utf-8") -> Iterator[Source]:
    """Open a file or a pipe; gz, bz2, xz, zst and Z are unpacked."""
    with open_file(path) as raw:
        size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        yield Source(str(path), raw, size, encoding=encoding)


def open_file(path: StrPath) -> IO[bytes]:
    require_kind(str, os.PathLike, path=path)
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_chunks(path: StrPath, *, encoding: str = "utf-8") -> Iterator[Chunk]:
    with open_source(path, encoding=encoding) as source:
        yield from source.chunks()


def read_lines(path: StrPath, *, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Each line of a file, blank ones too, with its number from 1 and without its end."""
    with open_source(path, encoding=encoding) as source:
        yield from source.lines()


def unpacked(raw: Any, name: str) -> IO[bytes]:
    """What a buffered file holds, going by its first bytes. Use it within `unpacking`."""
    if raw.peek(2)[:2] != _COMPRESS_MARK:
        return xopen(raw, "rb", threads=0)
    import ncompress

    class Whole(io.BytesIO):
        def write(self, data: Any) -> int:
            if self.tell() > MAX_WHOLE_BYTES:
                raise UserError(f"{name} holds over {MAX_WHOLE_BYTES >> 20} MB; unpack it first")
            return super().write(data)

    ncompress.decompress(raw, whole := Whole())
    whole.seek(0)
    return whole


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    """Blame the file for a failure to unpack it. Each decompressor has its own exceptions."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise UserError(f"{name} is damaged or cut short ({error}); fetch it again") from None


def _is_utf8(data: bytes) -> bool:
    """Several times quicker than decoding, with no copy and without the GIL."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _starts_mark(codes: np.ndarray) -> np.ndarray:
    first, second, _ = np.frombuffer(codecs.BOM_UTF8, np.int8)
    found = codes[:-1] == first
    return found & (codes[1:] == second) if found.any() else found


def count_bytes(data: bytes, test: Callable[[np.ndarray], np.ndarray], *, overlap: int = 0) -> int:
    """How many bytes, as int8, pass `test`, which sees pieces small enough for the cache."""
    codes, step = np.frombuffer(data, np.int8), 1 << 19
    pieces = (codes[start : start + step + overlap] for start in range(0, len(data), step))
    return sum(int(np.count_nonzero(test(piece))) for piece in pieces)


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise UserError(
            f"{name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit; "
            "if you trust it, unpack it first"
        )


def too_long(what: str) -> str:
    return f"this {what} is longer than the limit of {MAX_RECORD_BYTES >> 20} MB; split it"


def uncompressed_name(name: str) -> str:
    return _COMPRESSED.sub("", name)
