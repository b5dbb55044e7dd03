"""Cutting Chinese, Japanese, Korean and Thai into pieces that recur, as words do.

Such text is indexed by its characters and their pairs, so the pieces overlap by one letter: 图书馆
becomes 图书 and 书馆. The analyzer then gives the pieces the very tokens of the whole, except
that a shared CJK letter would be a token twice. A piece that ends with one is marked.
"""

from typing import Any

import numpy as np

from ir_lab.analysis.roles import Role, character_roles
from ir_lab.core.jit import lean_kernel
from ir_lab.core.strings import PADDING

OVERLAP = 0xFE  # ends a piece whose last token is the next one's first. UTF-8 never has this byte.
_SPACE = ord(" ")


def cut_unspaced(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Documents with spaces between their pieces. Where little is to be gained, they stay whole."""
    sample = data[offsets[0] : offsets[-1] : 61]
    if np.count_nonzero(sample >= 0xE0) <= len(sample) // 32:  # such letters take three bytes
        return data, offsets
    spaced = np.empty(3 * (offsets[-1] - offsets[0]) + PADDING, np.uint8)
    new_offsets = np.zeros(len(offsets), np.int64)
    _cut(data, offsets, character_roles(), spaced, new_offsets)
    spaced.flags.writeable = new_offsets.flags.writeable = False  # as `data` and `offsets` are
    return spaced, new_offsets


@lean_kernel
def _character(data: np.ndarray, at: int, roles: np.ndarray) -> tuple[Any, int]:
    """The role and the number of bytes of the character at `at`."""
    first, second, third = np.int64(data[at]), data[at + 1] & 63, data[at + 2] & 63
    if first < 0x80:
        return np.int64(roles[first]), 1
    if first < 0xE0:
        return np.int64(roles[(first & 31) << 6 | second]), 2
    if first < 0xF0:
        return np.int64(roles[(first & 15) << 12 | second << 6 | third]), 3
    return Role.CLINGING.value, 4


@lean_kernel
def _cut(
    data: np.ndarray, offsets: np.ndarray, roles: np.ndarray, out: np.ndarray, ends: np.ndarray
) -> None:
    n = 0
    for doc in range(len(offsets) - 1):
        at, stop, before = offsets[doc], offsets[doc + 1], Role.BREAK.value
        role, size = _character(data, at, roles)
        while at < stop:
            after, next_size = _character(data, at + size, roles)
            after = after if at + size < stop else Role.BREAK.value
            is_cjk = role == Role.CJK.value
            ends_run = is_cjk and after == Role.BREAK.value
            if is_cjk and before == Role.BREAK.value:
                out[n] = _SPACE
                n += 1
            elif (is_cjk and after > Role.MARK.value and not ends_run) or (
                before == role == after == Role.SOUTHEAST_ASIAN.value
            ):
                for i in range(size):
                    out[n + i] = data[at + i]
                out[n + size], out[n + size + 1] = OVERLAP if is_cjk else _SPACE, _SPACE
                n += size + 2
            for i in range(size):
                out[n + i] = data[at + i]
            out[n + size] = _SPACE  # kept only after a run
            if role != Role.MARK.value or before != Role.SOUTHEAST_ASIAN.value:
                before = role
            n, at, role, size = n + size + ends_run, at + size, after, next_size
        ends[doc + 1] = n
