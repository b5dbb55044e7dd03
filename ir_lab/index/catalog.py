"""The pack that names an index's documents."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ir_lab.core.catalog import IdCollector
from ir_lab.core.pack import Pack, PackWriter


def write_catalog(folder: Path, ids: IdCollector, segments: Sequence[str], **facts: Any) -> str:
    """Returns its name. `ids` end with those of the new `segments`, in their order of arrival."""
    sorted_ids, places = ids.sorted()
    packs = [Pack(folder / name) for name in segments]
    done = len(places) - sum(own.facts["n_docs"] for own in packs)
    with PackWriter(folder, "catalog") as pack:
        pack.add_strings("ids", sorted_ids)
        pack.add("places", places[:done])
        for own in packs:
            pack.add("places", places[done:][own.array("arrivals")])
            done += own.facts["n_docs"]
        return pack.finish(**facts)
