"""Reading the Common Index File Format: a header, each term's list, and each document's record."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import UserError, import_extra, note
from ir_lab.core.ids import as_ids, first_repeat
from ir_lab.core.ragged import offsets_of, spans
from ir_lab.formats.source import MAX_EXPANSION, open_source
from ir_lab.index.foreign import ForeignIndex, PostingsBatch, Totals
from ir_lab.index.impacts import Verbatim
from ir_lab.interop.ciff_wire import PADDING, decode_lists, decode_records, frames

VERSION = 1
SETTINGS_MARK = "ir_lab settings: "  # in the description of our exports, before a line of JSON
_BYTES_AT_ONCE = 1 << 22
_MAX_HEADER = 1 << 24
_MAX_MESSAGE = (1 << 31) - 1  # protobuf's own limit


def header_class() -> Any:
    return import_extra("ciff_toolkit.ciff_pb2", extra="ciff").Header


class CiffFile(ForeignIndex):
    """A file or a pipe, read once from start to end. `impacts` says that its tfs are weights."""

    def __init__(self, path: Path, *, impacts: bool = False) -> None:
        self.name = str(path)
        self._messages = _Messages(path)
        self._header = header = self._read_header()
        self.n_docs = header.num_docs
        if header.num_docs < header.total_docs:
            raise UserError(
                f"{path} has records for {header.num_docs:,} of its collection's "
                f"{header.total_docs:,} documents, and scores need them all; export it again"
            )
        self.has_impacts = impacts
        if SETTINGS_MARK in header.description:
            self._read_settings(header.description.partition(SETTINGS_MARK)[2].split("\n")[0])

    def postings(self) -> Iterator[PostingsBatch]:
        for data, messages in self._messages.take(self._header.num_postings_lists, "list"):
            rows, docs, tfs = decode_lists(data, messages)
            terms = self._strings(data, rows, len(messages), "list")
            stated, found = rows[:, 2:4], rows[:, 4:]
            # Tools that turn tfs into impacts leave cf as it was.
            differs = ((stated != found) & (stated != 0))[:, : 1 if self.has_impacts else 2]
            if differs.any():
                row, column = np.argwhere(differs)[0].tolist()
                cause = "is damaged, or holds weights, for which give --impacts"
                raise UserError(
                    f"{self.name}: the term {terms[row]!r} has the {('df', 'cf')[column]} "
                    f"{stated[row, column]:,}, but its postings make {found[row, column]:,}; the "
                    f"file {cause if column else 'is damaged or pruned; export it again in full'}"
                )
            yield PostingsBatch(terms, offsets_of(found[:, 0]), docs, tfs, self._messages.advance())

    def totals(self, counted: np.ndarray) -> Totals | None:
        header, stated = self._header, self._records["length"].to_numpy()
        if header.num_postings_lists >= header.total_postings_lists:
            if not self.has_impacts:
                self._compare(stated, counted)
            return None
        # A rounded length may be less than what these few terms have alone.
        lengths = np.maximum(stated, counted)
        if not self.has_impacts and ((stated == 0) & (counted > 0)).any():
            raise self._damaged("it holds only some terms, and lacks the lengths of documents")
        n_tokens = header.total_terms_in_collection or int(lengths.sum())
        if not self.has_impacts and n_tokens < counted.sum():
            raise self._damaged(f"its postings exceed the {n_tokens:,} tokens that it counts")
        return Totals(lengths, n_tokens, header.total_postings_lists)

    def documents(self) -> Iterator[DocumentBatch]:
        ids = self._records["doc_id"]
        yield DocumentBatch(ids, pl.DataFrame(), self.name, np.arange(1, len(ids) + 1))

    def _compare(self, stated: np.ndarray, counted: np.ndarray) -> None:
        """Rounded lengths differ a little. Even counting stop words would not double them."""
        if stated.sum() > 2 * counted.sum():
            raise UserError(
                f"{self.name} says that it has every term, but its postings hold {counted.sum():,} "
                f"tokens and its documents {stated.sum():,}; export it again, with the size of "
                "the whole vocabulary as total_postings_lists"
            )
        if n := np.count_nonzero(stated != counted):
            note(
                f"Lengths were counted from the postings: {n:,} differ from the file's, and "
                f"they sum to {counted.sum():,}, not {stated.sum():,}."
            )

    @cached_property
    def _records(self) -> pl.DataFrame:
        parts = []
        for data, messages in self._messages.take(self.n_docs, "document record"):
            rows = decode_records(data, messages)
            ids = self._strings(data, rows, len(messages), "document record")
            parts.append(pl.DataFrame({"doc": rows[:, 2], "doc_id": ids, "length": rows[:, 3]}))
        if not self._messages.at_end():
            raise self._damaged("it goes on after the last record that its header counts")
        records = pl.concat(parts).sort("doc")
        if (records["doc"].to_numpy() != np.arange(self.n_docs)).any():
            raise self._damaged(f"its records do not number documents 0 to {self.n_docs - 1:,}")
        if not records["length"].is_between(0, _MAX_MESSAGE).all():
            raise self._damaged("a document's length is negative or beyond 32 bits")
        try:
            ids = as_ids(records["doc_id"], kind="document")
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from None
        if repeat := first_repeat(ids.to_frame()):
            raise UserError(
                f"{self.name}: documents {repeat[0]} and {repeat[1]} both have the id "
                f"{ids[repeat[0]]!r}; give each its own id, and export it again"
            )
        return records

    def _read_header(self) -> Any:
        header = header_class()()
        from google.protobuf.message import DecodeError

        foreign = UserError(f"{self.name} is not a CIFF file: it does not begin with a header")
        if not (message := self._messages.first(_MAX_HEADER)):
            raise foreign
        try:
            header.ParseFromString(message)
        except (DecodeError, UnicodeError):
            raise foreign from None
        if header.version < 1 or min(header.num_docs, header.num_postings_lists) < 0:
            raise foreign
        if header.version > VERSION:
            raise UserError(
                f"{self.name} says that it is CIFF version {header.version}, and this ir_lab reads "
                f"version {VERSION}"
            )
        if 0 < self._messages.size * MAX_EXPANSION < header.num_docs:
            raise self._damaged(f"it is too small for the {header.num_docs:,} documents it counts")
        return header

    def _read_settings(self, text: str) -> None:
        try:
            settings = json.loads(text)
            self.has_impacts |= settings["impacts"]
            stored = settings["analyzer"]
            self.analyzer = Analyzer.from_json(stored) if stored else Verbatim()
        except UserError:
            raise
        except (ValueError, LookupError, TypeError):
            raise self._damaged("the settings in its description cannot be read") from None

    def _strings(self, data: np.ndarray, rows: np.ndarray, expected: int, what: str) -> pl.Series:
        """The text of each row of a decoded batch, which must have `expected` rows."""
        if len(rows) < expected:
            number = self._messages.n_taken - expected + len(rows) + 1
            raise self._damaged(f"{what} {number:,} cannot be read")
        parts = (offsets_of(rows[:, 1]), data[spans(rows[:, 0], rows[:, 1])])
        texts = pa.Array.from_buffers(
            pa.large_string(), len(rows), [None, *map(pa.py_buffer, parts)]
        )
        try:
            texts.validate(full=True)
        except pa.ArrowInvalid:
            raise self._damaged(f"a {what} has text that is not UTF-8") from None
        return pl.Series(texts)

    def _damaged(self, cause: str) -> UserError:
        return _damaged(self.name, cause)


class _Messages:
    """Batches of whole messages. `n_taken` counts those of the latest `take`."""

    def __init__(self, path: Path) -> None:
        self._name, self.n_taken = str(path), 0
        self.size = path.stat().st_size if path.is_file() else 0
        self._read = self._reported = 0.0
        self._blocks = self._unpacked(path)
        self._data = np.zeros(PADDING, np.uint8)

    def first(self, limit: int) -> bytes | None:
        while True:
            messages, size = frames(self._data, 1)
            if len(messages):
                start, stop = messages[0]
                message, self._data = self._data[start:stop].tobytes(), self._data[stop:]
                return message
            if not (0 <= size <= limit and self._read_on(size)):
                return None

    def take(self, n: int, what: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The bytes of each batch, and the start and stop of its messages."""
        self.n_taken = 0
        while self.n_taken < n:
            data = self._data
            messages, size = frames(data, n - self.n_taken)
            if len(messages):
                self._data, self.n_taken = data[messages[-1, 1] :], self.n_taken + len(messages)
                yield data, messages
            elif not (0 <= size <= _MAX_MESSAGE and self._read_on(size)):
                raise _damaged(self._name, f"it ends at {what} {self.n_taken + 1:,} of {n:,}")

    def at_end(self) -> bool:
        return len(self._data) == PADDING and not self._read_on(0)

    def advance(self) -> float:
        """The share of the file that was read since the last call."""
        before, self._reported = self._reported, self._read
        return self._read - before

    def _read_on(self, size: int) -> bool:
        """Read a block, or as many as a message of `size` needs. Returns whether there was any."""
        parts = [self._data[:-PADDING]]
        for block in self._blocks:
            parts.append(np.frombuffer(block, np.uint8))
            if sum(map(len, parts)) > size:
                break
        self._data = np.concatenate([*parts, np.zeros(PADDING, np.uint8)])
        return len(parts) > 1

    def _unpacked(self, path: Path) -> Iterator[bytes]:
        with open_source(path) as source:
            for block in source.blocks(_BYTES_AT_ONCE):
                self._read = source.position
                yield block


def _damaged(name: str, cause: str) -> UserError:
    return UserError(f"{name} is damaged or cut short: {cause}; fetch or export it again")
