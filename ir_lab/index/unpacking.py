"""`postings.decode`, a vector of entries at a time where the processor has AVX2 or AVX-512."""

import numpy as np

from ir_lab.core.jit import lean_kernel
from ir_lab.core.lanes import LANES, WIDE, load_bytes, pick, places, running_sums, store
from ir_lab.index.postings import BLOCK, decode


@lean_kernel
def unpack(data: np.ndarray, at: int, docs: np.ndarray, tfs: np.ndarray) -> None:
    """`data` is a pack's array, and so can be read a little past its end."""
    if not (WIDE and _unpack_narrow(data, at, docs, tfs[: len(docs)])):
        decode(data, at, docs, tfs)


@lean_kernel
def _unpack_narrow(data: np.ndarray, at: int, docs: np.ndarray, tfs: np.ndarray) -> bool:
    """Gives up at a block whose entries do not fit a lane."""
    last = places() & 0
    for start in range(0, len(docs), BLOCK):
        gap_width = np.int64(data[at])
        width = gap_width + data[at + 1]
        if width >= 32:
            return False
        at += 2
        words, shifts = places() * width >> 5, places() * width & 31
        for i in range(start, min(start + BLOCK, len(docs)), LANES):
            packed = load_bytes(data, at)
            # Two shifts, since one of 32 bits is undefined.
            upper = pick(packed, words + 1) << 1 << (shifts ^ 31)
            entries = (pick(packed, words) >> shifts | upper) & (1 << width) - 1
            sums = running_sums(entries & (1 << gap_width) - 1)
            store(docs, i, last + sums)
            store(tfs, i, (entries >> gap_width) + 1)
            last = last + pick(sums, LANES - 1)
            at += width * LANES // 8
    return True
