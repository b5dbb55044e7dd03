"""A hash table that numbers byte strings in order of first sight."""

import numpy as np
import polars as pl

from ir_lab.core.intrinsics import load_word
from ir_lab.core.jit import lean_kernel
from ir_lab.core.strings import PADDING, from_buffers

_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# Masks that keep a string's own bytes of the two words loaded at its start, by its size.
_MASKS = np.array(
    [[(1 << 8 * min(n, 8)) - 1, (1 << 8 * max(n - 8, 0)) - 1] for n in range(17)], np.uint64
)
_LONG = np.uint64(0xFF << 56)  # no UTF-8 text has this byte


class Interner:
    """Holds strings without NUL characters."""

    def __init__(self, capacity: int = 1 << 10) -> None:
        self._count = 0
        self._pool = np.empty(8 * capacity + PADDING, np.uint8)
        self._offsets = np.zeros(capacity + 1, np.int64)
        self._keys = np.empty((capacity, 2), np.uint64)
        self._slots = np.zeros(4 * capacity, np.uint32)

    def intern(self, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The number of each string. `data` ends with `PADDING` spare bytes."""
        return self.intern_spans(data, np.stack([offsets[:-1], offsets[1:]], 1).astype(np.uint32))

    def intern_spans(self, data: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """The same for strings that do not adjoin. `spans` is [n, 2]: their starts and stops."""
        numbers = np.empty(len(spans), np.uint32)
        data = data.view()
        data.flags.writeable = False  # one signature, so one compilation
        done = 0
        while True:
            table = (self._slots, self._keys, self._pool, self._offsets, self._count)
            filled, self._count = _intern(data, spans[done:], numbers[done:], *table)
            done += filled
            if done == len(spans):
                return numbers
            self._grow(int(spans[done, 1] - spans[done, 0]))

    def buffers(self) -> tuple[np.ndarray, np.ndarray]:
        return self._pool, self._offsets[: self._count + 1]

    def strings(self) -> pl.Series:
        pool, offsets = self.buffers()
        return from_buffers(pool[: offsets[-1]], offsets)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self._slots, self._keys, self._pool, self._offsets))

    def __len__(self) -> int:
        return self._count

    def _grow(self, next_size: int) -> None:
        self._pool = with_room(self._pool, self._offsets[self._count] + next_size + PADDING)
        if self._count == len(self._keys):
            self._keys = with_room(self._keys, 2 * self._count)
            self._offsets = with_room(self._offsets, 2 * self._count + 1)
            self._slots = np.zeros(4 * len(self._keys), np.uint32)
            _refill(self._slots, self._keys, self._count)


def with_room(array: np.ndarray, rows: int) -> np.ndarray:
    """`array`, or a copy at least twice as long if it has fewer than `rows` rows."""
    if rows <= len(array):
        return array
    larger = np.empty((max(rows, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@lean_kernel
def _hash(head: np.uint64, tail: np.uint64) -> np.uint64:
    mixed = (head * _MIX) ^ tail
    return ((mixed ^ (mixed >> _HALF)) * _MIX) >> _HALF


@lean_kernel
def _key(data: np.ndarray, start: int, stop: int) -> tuple[np.uint64, np.uint64]:
    """A string of up to 16 bytes is its own key. A longer one has a digest, which may clash."""
    own = np.uint64(min(stop - start, 16))
    head = load_word(data, start) & _MASKS[own, 0]
    tail = load_word(data, start + 8) & _MASKS[own, 1]
    if stop - start > 16:
        for at in range(start + 16, stop, 8):
            tail = (tail ^ (tail >> _HALF)) * _MIX + load_word(data, min(at, stop - 8))
        tail = _hash(tail, np.uint64(stop - start)) | _LONG
    return head, tail


@lean_kernel
def _refill(slots: np.ndarray, keys: np.ndarray, count: int) -> None:
    mask = np.uint64(len(slots) - 1)
    for number in range(count):
        slot = _hash(keys[number, 0], keys[number, 1]) & mask
        while slots[slot]:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = number + 1


@lean_kernel
def _intern(
    data: np.ndarray,
    spans: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    pool: np.ndarray,
    offsets: np.ndarray,
    count: int,
) -> tuple[int, int]:
    """Fill `numbers` until done or out of room. Returns how many, and the new count."""
    mask = np.uint64(len(slots) - 1)
    for i in range(len(spans)):
        start, size = np.int64(spans[i, 0]), np.int64(spans[i, 1] - spans[i, 0])
        head, tail = _key(data, start, start + size)
        slot = _hash(head, tail) & mask
        while slots[slot]:
            number = np.uint32(slots[slot] - 1)
            same = (keys[number, 0] == head) & (keys[number, 1] == tail)
            if same and size > 16:
                same = offsets[number + 1] - offsets[number] == size
                for at in range(size if same else 0):
                    same &= pool[offsets[number] + at] == data[start + at]
            if same:
                break
            slot = (slot + np.uint64(1)) & mask
        else:
            end = offsets[count]
            if count == len(keys) or end + size + PADDING > len(pool):
                return i, count
            for at in range(size):
                pool[end + at] = data[start + at]
            keys[count, 0], keys[count, 1], offsets[count + 1] = head, tail, end + size
            count += 1
            slots[slot] = count
        numbers[i] = slots[slot] - 1
    return len(spans), count
