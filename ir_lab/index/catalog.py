"""The pack that names an index's documents."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ir_lab.core.catalog import IdCollector
from ir_lab.core.pack import Pack, PackWriter
from ir_lab.core.strings import to_buffers


def write_catalog(
    folder: Path, ids: IdCollector, segments: Sequence[str], *, memory: int, **facts: Any
) -> str:
    """Returns its name. `ids` end with those of the new `segments`, in their order of arrival."""
    places, offsets = np.empty(ids.count, np.uint32), np.zeros(ids.count + 1, np.int64)
    packs = [Pack(folder / name) for name in segments]
    with PackWriter(folder, "catalog") as pack:
        done = 0
        for part in ids.sorted_parts(places, memory=memory):
            data, own_offsets = to_buffers(part)
            pack.add("ids.bytes", data[: own_offsets[-1]])
            offsets[done : done + len(own_offsets)] = offsets[done] + own_offsets
            done += len(part)
        pack.add_offsets("ids.offsets", offsets)
        done -= sum(own.facts["n_docs"] for own in packs)
        pack.add("places", places[:done])
        for own in packs:
            pack.add("places", places[done:][own.array("arrivals")])
            done += own.facts["n_docs"]
        return pack.finish(**facts)
