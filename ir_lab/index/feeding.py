"""A collection's batches on their way to the builder: in shares, read ahead, and not too small."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import UserError
from ir_lab.core.executor import cluster_in_use, in_order
from ir_lab.formats.documents import read_documents
from ir_lab.formats.rows import name_list
from ir_lab.formats.shares import document_shares, sent_shares
from ir_lab.formats.sparse import VectorBatch, read_vectors

_READING = ("fields", "id_field", "encoding")
_SMALL_BYTES = 2 << 20


def read_shares(
    sources: Any, options: dict[str, Any], *, impacts: bool, threads: int
) -> Iterable[Iterable[DocumentBatch]]:
    """One machine takes the collection whole, which makes the fewest segments."""
    if unknown := sorted(options.keys() - set(_READING)):
        raise UserError(
            f"unknown option {unknown[0]!r}; the readers take {', '.join(_READING)}, "
            "and an Analyzer takes stemmer and stopwords"
        )
    batches = (read_vectors if impacts else read_documents)(sources, **options)
    if cluster_in_use.get():
        return sent_shares(batches) if impacts else document_shares(sources, **options)
    return [_read_ahead(batches) if threads > 1 and _are_on_disk(sources) else batches]


def chosen_fields(options: dict[str, Any]) -> dict[str, Any]:
    """Those `options` that say what a document is, and so hold for later appends too."""
    chosen = {key: options[key] for key in ("fields", "id_field") if options.get(key) is not None}
    if "fields" in chosen:
        chosen["fields"] = name_list(chosen["fields"], "--fields")
    return chosen


def _are_on_disk(sources: Any) -> bool:
    """A user's iterator may be bound to its thread, and a pipe could keep Ctrl-C waiting."""
    paths = sources if isinstance(sources, list | tuple) else [sources]
    tests = (os.path.isfile, os.path.isdir)  # unlike Path's, these never raise
    return all(isinstance(p, str | os.PathLike) and any(test(p) for test in tests) for p in paths)


def _read_ahead(batches: Iterator[DocumentBatch]) -> Iterator[DocumentBatch]:
    reader, context = ThreadPoolExecutor(1), copy_context()
    try:
        started = (reader.submit(context.run, lambda: next(batches, None)) for _ in count())
        for batch in in_order(started, ahead=lambda: 1):
            if batch is None:
                return
            yield batch
    finally:
        reader.shutdown(cancel_futures=True)


def coalesced(batches: Iterable[DocumentBatch]) -> Iterator[DocumentBatch]:
    """Small batches with the same fields, joined. A batch costs milliseconds, however small.

    What is joined no longer knows its files and lines.
    """
    group: list[DocumentBatch] = []
    size = 0
    for batch in batches:
        if group and batch.fields.columns != group[0].fields.columns:
            yield _joined(group)
            group, size = [], 0
        group.append(batch)
        size += int(batch.fields.estimated_size()) + 64 * len(batch)
        if size >= _SMALL_BYTES or isinstance(batch, VectorBatch):
            yield _joined(group)
            group, size = [], 0
    if group:
        yield _joined(group)


def _joined(group: list[DocumentBatch]) -> DocumentBatch:
    if len(group) == 1:
        return group[0]
    return replace(
        group[0],
        ids=pl.concat([batch.ids for batch in group], rechunk=True),
        fields=pl.concat([batch.fields for batch in group], rechunk=True),
        lines=np.concatenate([batch.lines for batch in group]),
        progress=sum(batch.progress for batch in group),
    )
