import numpy as np
import polars as pl
import pytest

import ir_lab as ir
from ir_lab.core.catalog import IdCollector
from ir_lab.core.documents import DocumentBatch

IDS = [f"é{number}" for number in np.random.default_rng(0).permutation(900)]


@pytest.fixture(autouse=True)
def _few_at_once(monkeypatch):
    monkeypatch.setattr("ir_lab.core.catalog._AT_ONCE", 250)
    monkeypatch.setattr("ir_lab.core.catalog._SAMPLED", 7)


def collected(ids):
    first, later = IdCollector(pl.Series(ids[:300])), IdCollector()
    for start in range(300, len(ids), 70):
        part = pl.Series(ids[start : start + 70])
        later.add(DocumentBatch(part, pl.DataFrame(), f"f{start}", np.arange(len(part)) + 1))
    first.extend(later)
    return first


@pytest.mark.parametrize("memory", [500, 20_000, 10**9])
def test_ids_sorted_in_ranges_are_as_sorted_whole(memory):
    places = np.empty(len(IDS), np.uint32)
    parts = list(collected(IDS).sorted_parts(places, memory=memory))

    assert (len(parts) > 1) == (memory < 10**9)
    assert pl.concat(parts).to_list() == sorted(IDS)
    assert pl.concat(parts).gather(places).to_list() == IDS


@pytest.mark.parametrize(("row", "first"), [(5, "in the index"), (372, "f370, line 3")])
def test_a_repeat_is_traced_among_ranges(row, first):
    with pytest.raises(ir.UserError, match=rf"f860, line 41: .* \({first}\)"):
        list(collected([*IDS, IDS[row]]).sorted_parts(np.empty(901, np.uint32), memory=20_000))
