import numpy as np
import pytest

from ir_lab.index.matching import Matches
from ir_lab.lexical.coding import WINDOW, Bands, code_pairs

N_WINDOWS = 3


@pytest.mark.parametrize("n_bands", [1, 2, 3, 7, 8, 9, 300])
def test_each_posting_leads_to_its_own_document_tf_and_band(n_bands):
    rng = np.random.default_rng(n_bands)
    within = np.arange(WINDOW) * n_bands // WINDOW
    all_bands = (within + n_bands * np.arange(N_WINDOWS)[:, None]).ravel()
    firsts = np.unique(all_bands, return_index=True)[1]
    offsets = n_bands * np.arange(N_WINDOWS + 1)
    bands = Bands(np.tile(within, N_WINDOWS).astype(np.uint16), firsts, offsets)
    data = np.empty(0, np.uint8)
    data.flags.writeable = False
    for size in (0, 1, 16, 17, 50, 3000, N_WINDOWS * WINDOW):
        # Around the greatest tf that a set of 64 has room for, and where 32 bits would wrap round.
        for top_tf in (1, 64 // n_bands + 1, max(64 // n_bands, 1), 65, (1 << 31) + 1):
            docs = np.sort(rng.choice(N_WINDOWS * WINDOW, size, replace=False)).astype(np.uint32)
            tfs = rng.choice([1, top_tf // 2 + 1, top_tf], size)
            matches = Matches.none()._replace(docs=docs, tfs=tfs.astype(float))
            postings, cells = np.empty(size, np.uint32), np.empty((1, N_WINDOWS + 1, 2), np.uint32)
            where = (np.array([~0]), np.array([0, size]))
            pair_tfs, pair_bands = code_pairs(data, matches, *where, bands, postings, cells)

            windows = np.repeat(np.arange(N_WINDOWS), np.diff(cells[0, :, 0]))
            pairs = cells[0, windows, 1] + (postings >> 16)
            np.testing.assert_array_equal(windows * WINDOW + (postings & 0xFFFF), docs)
            np.testing.assert_array_equal(pair_tfs[pairs], tfs)
            np.testing.assert_array_equal(pair_bands[pairs], all_bands[docs])
            assert len(set(pairs.tolist())) == len(pair_tfs)  # the formula sees no made-up pair
