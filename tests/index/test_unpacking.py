import numpy as np
import pytest

from ir_lab.index.postings import encode_positions, encode_postings
from ir_lab.index.unpacking import unpack

SENTINEL = 7


def unpacked(data, size):
    """As a pack would give `data`. Nothing may be written past the list's end."""
    padded = np.append(data, np.full(64, 255, np.uint8))
    padded.flags.writeable = False
    docs, tfs = np.full((2, size + 20), SENTINEL, np.uint32)
    unpack(padded, 0, docs[:size], tfs)
    assert set(docs[size:]) == set(tfs[size:]) == {SENTINEL}
    return docs[:size].tolist(), tfs[:size].tolist()


@pytest.mark.parametrize("size", [1, 15, 16, 17, 63, 64, 65, 200])
def test_postings_of_every_width_come_back(size):
    rng = np.random.default_rng(size)
    for gap_width in range(1, 25):
        for tf_width in (0, 1, 5, 8):
            docs = np.cumsum(rng.integers(1, 1 << gap_width, size))
            tfs = rng.integers(1 << tf_width, size=size) + 1
            uses = np.repeat(docs, tfs).astype(np.uint32)
            data, _, _ = encode_postings(uses, np.array([0, len(uses)]))
            assert unpacked(data, size) == (docs.tolist(), tfs.tolist())


@pytest.mark.parametrize("position", [0, 1 << 30, (1 << 32) - 1])
def test_sums_of_positions_wrap_round(position):
    docs, positions = np.arange(70, dtype=np.uint32), np.full(70, position, np.uint32)
    data, _ = encode_positions(docs, positions, np.array([0, 70]))
    assert unpacked(data, 70)[0] == np.cumsum(positions, dtype=np.uint32).tolist()
