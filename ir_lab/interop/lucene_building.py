"""Building a Lucene index: our readers' batches go down a pipe to Anserini's SimpleIndexer."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from ir_lab.core.artifact import LUCENE_KIND, LUCENE_PREFIX, drafting
from ir_lab.core.catalog import IdCollector
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError, note, some_of
from ir_lab.core.executor import thread_count
from ir_lab.core.progress import progress
from ir_lab.formats.documents import read_documents
from ir_lab.index.building import Budget
from ir_lab.interop.java_worker import JavaError, Worker
from ir_lab.interop.lucene_analysis import LuceneAnalyzer

FORMAT_VERSION = 1
MAX_ID_BYTES = 32_766  # Lucene's limit on a term


def build_index(
    sources: Any,
    path: StrPath,
    analyzer: LuceneAnalyzer,
    *,
    positions: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    memory: str = "2GB",
    **reading: Any,
) -> dict[str, Any]:
    """Returns the worker's description of the new index."""
    budget = Budget.parse(memory)
    heap, threads = 2 * budget.segment_bytes, min(thread_count(threads), budget.max_threads)
    with drafting(path, overwrite=overwrite) as draft, closing(Worker(heap)) as worker:
        folder = str(draft.staging.absolute())
        settings = {"positions": positions, "threads": threads, "buffer_mb": heap / 6e6}
        settings["first_number"] = _first_number(draft.folder)
        try:
            worker.ask("create", folder=folder, analysis=analyzer.to_json(), **settings)
            n_sent, contents = _send(read_documents(sources, **reading), worker)
            commit, files = worker.ask("commit")
        except JavaError as error:
            if error.kind == "OutOfMemoryError":
                raise UserError(f"Lucene needs more than {memory}; raise --memory") from None
            raise
        described = worker.ask("describe", place=[folder, commit])
        if (n_held := described["n_docs"]) != n_sent:
            raise UserError(f"Lucene indexed {n_held:,} of {n_sent:,} documents, so none is kept")
        if not described["n_with_terms"]:
            raise UserError("found no documents with terms to index; check the sources")
        worker.close()  # Windows cannot move the files that it holds open
        draft.commit(
            kind=LUCENE_KIND,
            version=FORMAT_VERSION,
            parts=sorted(files),
            commit=commit,
            analyzer=analyzer.to_json(),
            documents=contents,
        )
    if n_termless := n_held - described["n_with_terms"]:
        note(f"Documents with no terms, which are never retrieved: {n_termless:,}")
    return described


def _send(batches: Iterable[DocumentBatch], worker: Worker) -> tuple[int, str]:
    """Returns how many documents were sent, and a checksum of them."""
    ids, blank_ids, n_sent, running = IdCollector(), [], 0, xxhash.xxh3_128()
    with progress("Indexing with Lucene", 1.0) as advance:
        for batch in filter(len, batches):
            if len(long := (batch.ids.str.len_bytes() > MAX_ID_BYTES).arg_true()):
                cause = f"Lucene takes ids of up to {MAX_ID_BYTES:,} bytes; shorten this one"
                raise UserError.at(batch.source, batch.lines[long[0]], cause)
            ids.add(batch)
            texts = batch.texts()
            filled = texts.str.contains(r"[^\x00- ]")  # as Java's trim has it
            blank_ids.append(batch.ids.filter(~filled))
            documents = pl.DataFrame({"id": batch.ids, "contents": texts}).filter(filled)
            lines = documents.to_struct().struct.json_encode().to_list()
            for line in lines:
                running.update(line.encode())
            if n_lost := len(lines) - worker.ask("add", lines=lines):
                raise UserError(
                    f"{batch.source}: Lucene failed on {n_lost:,} of a batch of {len(lines):,} "
                    "documents, so no index is kept; if they are very long, raise --memory"
                )
            n_sent += len(lines)
            advance(batch.progress)
    ids.sorted()  # it refuses a repeated id, which Lucene would index twice
    if blank_ids and len(blank := pl.concat(blank_ids)):
        listed = some_of(blank.head(10).to_list())
        note(f"Documents with no text, which Anserini leaves out: {len(blank):,} ({listed})")
    return n_sent, running.hexdigest()


def _first_number(folder: Path) -> int:
    """Lucene numbers its files in base 36. Ours begin with a word, and come after those in use.

    A new index can then lie beside the old one until the manifest is swapped.
    """
    names = (path.name.partition(LUCENE_PREFIX)[2] for path in folder.glob(f"*_{LUCENE_PREFIX}*"))
    builds = [int(name[:3], 36) for name in names if name[:3].isalnum() and name.isascii()]
    build = (max(builds, default=-1) + 1) % 36**3
    return int(LUCENE_PREFIX, 36) * 36**7 + build * 36**4
