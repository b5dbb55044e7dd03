"""Building: batches of documents in, segments and a catalog of ids out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.catalog import IdCollector
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import UserError, note, some_of
from ir_lab.core.executor import Advance, ordered_map, spread
from ir_lab.core.pack import PackWriter
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of
from ir_lab.core.strings import to_buffers
from ir_lab.formats.sparse import VectorBatch
from ir_lab.index.catalog import write_catalog
from ir_lab.index.feeding import coalesced
from ir_lab.index.impacts import Verbatim, vector_tokens, write_impacts
from ir_lab.index.inversion import write_postings
from ir_lab.index.merging import n_kept, stored_batches
from ir_lab.index.postings import MAX_SEGMENT_DOCS
from ir_lab.index.segment import Segment
from ir_lab.index.stored import CompressedText, TextWriter, compress
from ir_lab.index.tokenizing import Lexicon, RawWords, Tokens, raw_words

_MB = 1 << 20
_MIN_MEMORY = 768 * _MB
_LIBRARIES = 450 * _MB  # Python, numba, polars, and the reader's buffers
_PER_THREAD = 100 * _MB
_MAX_SEGMENT_TOKENS = 1 << 27  # bounds what one search holds, and keeps counts within 32 bits


@dataclass(frozen=True)
class Budget:
    """How memory is shared out. Segments depend on it, but never on the number of threads."""

    total: int

    @classmethod
    def parse(cls, memory: str) -> "Budget":
        """
        >>> Budget.parse("1.5 GB").total >> 20
        1536
        """
        size = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([mg])i?b?\s*", str(memory).lower())
        total = int(float(size[1]) * _MB * (1024 if size[2] == "g" else 1)) if size else 0
        if total < _MIN_MEMORY:
            raise UserError(f"memory must be a size of 768MB or more, such as 2GB, not {memory!r}")
        return cls(total)

    @property
    def segment_bytes(self) -> int:
        return (self.total - _LIBRARIES) // 2

    @property
    def max_threads(self) -> int:
        return max(1, (self.total - _LIBRARIES) // 3 // _PER_THREAD)


class _Prepared(NamedTuple):
    batch: DocumentBatch
    words: RawWords | None  # of each field if there are to be positions; none for vectors
    text: CompressedText


@dataclass
class _Shard:
    """What a share of the collection became."""

    ids: IdCollector = field(default_factory=IdCollector)
    segments: list[str] = field(default_factory=list)
    n_empty: int = 0
    empty_ids: list[str] = field(default_factory=list)  # the first few


@dataclass(frozen=True)
class Builder:
    folder: Path
    analyzer: Analyzer
    positions: bool
    budget: Budget
    threads: int

    def write(
        self, shares: Iterable[Iterable[DocumentBatch]], old: Sequence[Segment], old_ids: pl.Series
    ) -> tuple[list[str], str]:
        """Returns the names of the segments and the catalog of an index of `old` and `shares`.

        `old_ids` are those of the docs of the segments `old`, in their order.
        """
        sizes = [segment.pack.facts["n_tokens"] + 8 * segment.n_docs for segment in old]
        kept = old[: n_kept(sizes, self._capacity // 2)]
        merged = {s: old_ids[s.docs].gather(np.argsort(s.arrivals)) for s in old[len(kept) :]}
        kept_ids = old_ids[: sum(segment.n_docs for segment in kept)]
        whole = _Shard(IdCollector(pl.concat([kept_ids, *merged.values()])))
        with progress("Indexing", 1.0) as advance:
            for shard in spread(self._write_shard, shares, advance):
                whole.ids.extend(shard.ids)
                whole.segments += shard.segments
                whole.n_empty += shard.n_empty
                whole.empty_ids += shard.empty_ids
        if not (written := whole.segments):
            raise UserError("found no documents to index; check the sources")
        if merged:
            with progress("Merging segments", 1.0) as advance:
                written = self._write_shard(stored_batches(merged), advance).segments + written
        with progress("Sorting ids"):
            catalog = write_catalog(
                self.folder, whole.ids, written, memory=self.budget.segment_bytes
            )
        if whole.n_empty:
            listed = some_of(whole.empty_ids)
            note(
                f"Documents with no terms, which are never retrieved: {whole.n_empty:,} ({listed})"
            )
        return [*(segment.pack.path.name for segment in kept), *written], catalog

    @property
    def _threads(self) -> int:
        return min(self.threads, self.budget.max_threads)

    @property
    def _token_bytes(self) -> int:
        return 40 if isinstance(self.analyzer, Verbatim) else 12 if self.positions else 8

    @property
    def _capacity(self) -> int:
        """The most tokens in a segment."""
        return min(self.budget.segment_bytes // self._token_bytes, _MAX_SEGMENT_TOKENS)

    def _write_shard(self, batches: Iterable[DocumentBatch], advance: Advance) -> _Shard:
        self.folder.stat()  # a worker that cannot see it should say so before it reads
        shard = _Shard()

        def noted() -> Iterator[DocumentBatch]:
            for batch in filter(len, batches):
                shard.ids.add(batch)
                advance(batch.progress)
                yield batch

        stream = ordered_map(self._prepare, coalesced(noted()), threads=self._threads)
        lexicon = None
        for first in stream:
            if not lexicon or lexicon.nbytes > self.budget.segment_bytes // 3:
                lexicon = Lexicon(self.analyzer)
            shard.segments.append(self._write_segment(chain([first], stream), lexicon, shard))
        return shard

    def _write_segment(self, stream: Iterator[_Prepared], lexicon: Lexicon, shard: _Shard) -> str:
        """Take batches from `stream` until the memory is used up."""
        token_bytes, capacity = self._token_bytes, self._capacity
        terms = np.empty(capacity, np.uint32)  # memory is taken only as it is filled
        sizes, lengths = [], []
        parts: dict[str, list[np.ndarray]] = defaultdict(list)
        n_tokens = n_docs = 0
        with PackWriter(self.folder, "segment") as pack:
            text = TextWriter(pack)
            for prepared in stream:
                text.add(prepared.text)
                tokens = self._tokens(prepared, lexicon, parts)
                empty = np.flatnonzero(tokens.lengths == 0)
                shard.n_empty += len(empty)
                shard.empty_ids = [*shard.empty_ids, *prepared.batch.ids.gather(empty[:10])][:10]
                end = n_tokens + len(tokens.terms)
                if end > capacity:
                    terms = np.concatenate([terms[:n_tokens], tokens.terms])
                else:
                    terms[n_tokens:end] = tokens.terms
                sizes.append(np.diff(tokens.offsets))
                lengths.append(tokens.lengths)
                n_tokens, n_docs = end, n_docs + len(tokens.lengths)
                held = n_tokens * token_bytes + 64 * n_docs + 2 * lexicon.nbytes
                full = held > self.budget.segment_bytes or n_tokens >= capacity
                if full or n_docs > MAX_SEGMENT_DOCS // 2:
                    break
            layouts = text.finish()
            whole = Tokens(terms, offsets_of(np.concatenate(sizes)), np.concatenate(lengths))
            spelled = lexicon.terms.strings()
            write_postings(pack, whole, spelled, positions=self.positions, threads=self._threads)
            if impacts := parts.pop("impacts", None):
                write_impacts(pack, whole, spelled, np.concatenate(impacts))
            for name, arrays in parts.items():
                pack.add(name, np.concatenate(arrays).astype(np.uint32))
            return pack.finish(
                layouts=layouts,
                n_docs=n_docs,
                n_empty=int(np.count_nonzero(whole.lengths == 0)),
                n_tokens=int(whole.lengths.sum()),
            )

    def _prepare(self, batch: DocumentBatch) -> _Prepared:
        data, offsets = to_buffers(batch.texts())
        text = compress(batch, data[: offsets[-1]])
        if self.positions:
            offsets = offsets_of(text.field_sizes.ravel())
            offsets.flags.writeable = False  # one signature, so one compilation
        words = None if isinstance(batch, VectorBatch) else raw_words(data, offsets)
        return _Prepared(batch, words, text)

    def _tokens(
        self, prepared: _Prepared, lexicon: Lexicon, parts: dict[str, list[np.ndarray]]
    ) -> Tokens:
        """Each document's tokens. What the index's optional parts need is added to `parts`."""
        batch, words, _ = prepared
        if words is None:
            assert isinstance(batch, VectorBatch)
            parts["impacts"].append(batch.impacts)
            return vector_tokens(batch, lexicon)
        tokens = lexicon.tokens(words, keep_stop_words=self.positions)
        if not self.positions:
            return tokens
        parts["fields.sizes"].append(np.diff(tokens.offsets))
        parts["fields.lengths"].append(tokens.lengths)
        lengths = tokens.lengths.reshape(len(batch), -1).sum(axis=1, dtype=np.uint32)
        return Tokens(tokens.terms, tokens.offsets[:: batch.fields.width], lengths)
