"""Importing: another program's postings in, an index of ours out.

Our segments hold ranges of documents, numbered by length, which is known only after the last list.
So the lists are spooled to disk, and each segment's share is turned back into tokens and inverted
by the code that indexes text.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.artifact import drafting
from ir_lab.core.catalog import IdCollector
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError, note, some_of
from ir_lab.core.executor import thread_count
from ir_lab.core.pack import PackWriter
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.core.strings import to_buffers
from ir_lab.index.building import Budget
from ir_lab.index.catalog import write_catalog
from ir_lab.index.foreign import ForeignIndex, Origin
from ir_lab.index.impacts import Verbatim, write_impacts
from ir_lab.index.index import Index, publish
from ir_lab.index.inversion import write_postings
from ir_lab.index.postings import MAX_SEGMENT_DOCS
from ir_lab.index.spool import MAX_LENGTH, Spool
from ir_lab.index.stored import TextWriter, compress
from ir_lab.index.vocabulary_check import check_analyzer

_MAX_ABSENT = 0.2  # the share of query terms that a collection may credibly lack


def import_postings(
    source: ForeignIndex,
    path: StrPath,
    *,
    analyzer: Analyzer | None = None,
    impacts: bool = False,
    queries: Sequence[str] = (),
    overwrite: bool = False,
    threads: int | None = None,
    memory: str = "2GB",
) -> Index:
    """Write `source` as an index in the folder `path`.

    `analyzer` is for queries, and must give the source's terms. With `impacts`, tfs are weights.
    `queries` are those that a partial source was made for: its collection lacks their other terms.
    """
    impacts = impacts or source.has_impacts
    analyzer = _analyzer_for(source, analyzer, impacts)
    budget, threads = Budget.parse(memory), thread_count(threads)
    with drafting(path, overwrite=overwrite) as draft:
        spool = Spool(source, draft.staging, impacts=impacts)
        if not isinstance(analyzer, Verbatim):
            check_analyzer(analyzer, spool.terms, spool.df, source.name)
        name, lengths = Path(source.name).name, spool.sizes
        origin = Origin(name, False, len(spool.terms), int(lengths.sum()))
        if totals := source.totals(spool.sizes):
            absent = [*_absent(analyzer.tokens(queries)[0], spool, source.name), *spool.empty_terms]
            origin = Origin(name, True, totals.n_terms, totals.n_tokens, absent)
            lengths = lengths if impacts else totals.lengths

        ids, segments = IdCollector(), []
        documents = _Documents(source)
        with progress("Writing the index", source.n_docs) as advance:
            for docs in _segment_ranges(spool.sizes, budget, impacts):
                with PackWriter(draft.staging, "segment") as pack:
                    layouts = _write_text(pack, documents.take(docs.stop - docs.start), ids)
                    own = lengths[docs].astype(np.uint32)
                    _write_lists(pack, spool, own, threads)
                    counts = {"n_empty": int(np.sum(own == 0)), "n_tokens": int(own.sum())}
                    segments.append(pack.finish(layouts=layouts, n_docs=len(own), **counts))
                advance(len(own))
        documents.finish()
        catalog = write_catalog(
            draft.staging, ids, segments, memory=budget.segment_bytes, origin=origin._asdict()
        )
        publish(draft, segments, catalog, analyzer, positions=False, impacts=impacts, chosen={})
    return Index.open(path)


def _analyzer_for(source: ForeignIndex, given: Analyzer | None, impacts: bool) -> Analyzer:
    if not isinstance(given, Analyzer | None):
        raise UserError(f'the analyzer must be an Analyzer, such as Analyzer("en"), not {given!r}')
    recorded = source.analyzer
    if impacts:
        if given and not isinstance(given, Verbatim):
            raise UserError("the terms of impacts are not analysed; leave out the analyzer")
        if not given and not isinstance(recorded, Verbatim | None):
            raise UserError(
                f"{source.name} records that its terms were made by {recorded!r}, but queries for "
                "impacts are not analysed; leave out --impacts, or add --analyzed if your queries "
                "are terms already"
            )
        return Verbatim()
    if given and recorded and Verbatim not in (type(given), type(recorded)) and given != recorded:
        raise UserError(
            f"{source.name} records that its terms were made by {recorded!r}, not {given!r}; "
            "leave out the analyzer's options"
        )
    if analyzer := given or recorded:
        return analyzer
    raise UserError(
        f"{source.name} does not say how its terms were made, and queries must be analysed the "
        "same way; give --language en for Lucene's English analysis (Anserini's default), with "
        "--stemmer and --stopwords if those differ, or --analyzed if your queries are terms already"
    )


def _absent(asked: Sequence[str], spool: Spool, source: str) -> list[str]:
    """The terms for which a partial source was asked, and has no list."""
    distinct = set(asked) - {""}
    absent = sorted(distinct - set(spool.terms))
    if len(absent) > max(_MAX_ABSENT * len(distinct), 2):
        raise UserError(
            f"{source} lacks {len(absent):,} of the topics' {len(distinct):,} terms "
            f"({some_of(absent)}), so it was made for other topics, or with another analyzer"
        )
    if absent:
        note(f"Query terms that are taken to be in no document: {some_of(absent, 20)}")
    return absent


def _segment_ranges(sizes: np.ndarray, budget: Budget, impacts: bool) -> list[slice]:
    most = min(budget.segment_bytes // (40 if impacts else 8), MAX_LENGTH)
    # A document weighs 8 tokens, which also keeps their number within MAX_SEGMENT_DOCS.
    return pieces(offsets_of(sizes + MAX_LENGTH // MAX_SEGMENT_DOCS), most)


def _write_text(
    pack: PackWriter, batches: Iterator[DocumentBatch], ids: IdCollector
) -> list[tuple[int, list[str]]]:
    text = None
    for batch in batches:
        ids.add(batch)
        if batch.fields.width:
            text = text or TextWriter(pack)
            data, offsets = to_buffers(batch.texts())
            text.add(compress(batch, data[: offsets[-1]]))
    return text.finish() if text else []


def _write_lists(pack: PackWriter, spool: Spool, lengths: np.ndarray, threads: int) -> None:
    tokens, terms, impacts = spool.take(lengths)
    write_postings(pack, tokens, terms, positions=False, threads=threads)
    if impacts is not None:
        write_impacts(pack, tokens, terms, impacts)


class _Documents:
    """A source's batches, cut again where segments end."""

    def __init__(self, source: ForeignIndex) -> None:
        self._source = source
        self._batches = filter(len, source.documents())
        self._rest: DocumentBatch | None = None

    def take(self, n: int) -> Iterator[DocumentBatch]:
        while n:
            if not (batch := self._rest or next(self._batches, None)):
                raise self._miscounted("fewer")
            taken, self._rest = _cut(batch, slice(n)), _cut(batch, slice(n, None))
            n -= len(taken)
            yield taken

    def finish(self) -> None:
        if self._rest or next(self._batches, None):
            raise self._miscounted("more")

    def _miscounted(self, how: str) -> UserError:
        source = self._source
        return UserError(f"{source.name} has {how} documents than the {source.n_docs:,} it states")


def _cut(batch: DocumentBatch, rows: slice) -> DocumentBatch:
    fields = batch.fields[rows] if batch.fields.width else batch.fields
    return DocumentBatch(batch.ids[rows], fields, batch.source, batch.lines[rows])
