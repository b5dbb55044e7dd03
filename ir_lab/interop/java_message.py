"""What passes between us and the Java worker: named parts, each a run of bytes.

A number or a string is its text. An array has big-endian numbers. A column of strings is their
joined bytes, with `NAME.sizes` beside it, and `NAME.counts` too if they come in groups.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
import polars as pl

from ir_lab.core.ragged import offsets_of
from ir_lab.core.strings import from_buffers, to_buffers


class Message(dict[str, bytes]):
    """
    >>> message = Message.of(k=10, unset=None, **grouped("terms", [["é", "b"], []]))
    >>> message.count("k"), "unset" in message, message.groups("terms")
    (10, False, [['é', 'b'], []])
    """

    @classmethod
    def of(cls, **values: Any) -> "Message":
        """None and False are left out, so that the worker need only ask whether a part is there."""
        message = cls()
        for name, value in values.items():
            if isinstance(value, list | tuple | pl.Series):
                data, offsets = to_buffers(pl.Series(value, dtype=pl.String))
                message[name] = data[: offsets[-1]].tobytes()
                message[f"{name}.sizes"] = np.diff(offsets).astype(">i4").tobytes()
            elif isinstance(value, np.ndarray):
                message[name] = value.astype(">i4").tobytes()
            elif value is not None and value is not False:
                message[name] = value if isinstance(value, bytes) else str(value).encode()
        return message

    @classmethod
    def read(cls, stream: IO[bytes]) -> "Message":
        def exactly(size: int) -> bytes:
            if len(data := stream.read(size)) < size:
                raise EOFError
            return data

        message = cls()
        for _ in range(int.from_bytes(exactly(4))):
            name = exactly(int.from_bytes(exactly(2))).decode()
            message[name] = exactly(int.from_bytes(exactly(4)))
        return message

    def write(self, stream: IO[bytes]) -> None:
        stream.write(struct.pack(">i", len(self)))
        for name, part in self.items():
            stream.write(struct.pack(f">H{len(name)}si", len(name), name.encode(), len(part)))
            stream.write(part)
        stream.flush()

    def text(self, name: str) -> str:
        return self[name].decode()

    def count(self, name: str) -> int:
        return int(self[name])

    def array(self, name: str, dtype: str = "i4") -> np.ndarray:
        return np.frombuffer(self[name], f">{dtype}").astype(dtype)

    def strings(self, name: str) -> pl.Series:
        offsets = offsets_of(self.array(f"{name}.sizes"))
        return from_buffers(np.frombuffer(self[name], np.uint8), offsets).alias(name)

    def groups(self, name: str) -> list[list[str]]:
        strings, offsets = self.strings(name).to_list(), offsets_of(self.array(f"{name}.counts"))
        return [strings[start:stop] for start, stop in pairwise(offsets)]


def grouped(name: str, groups: Iterable[Iterable[str]]) -> dict[str, Any]:
    """Lists of strings, as arguments for `Message.of`."""
    lists: Sequence[list[str]] = list(map(list, groups))
    return {name: list(chain(*lists)), f"{name}.counts": np.array(list(map(len, lists)))}
