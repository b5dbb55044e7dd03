"""The index: segments, a catalog of document ids, and the analyzer that made them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.arguments import listed_texts, require_counts, require_kind
from ir_lab.core.artifact import Draft, damaged, drafting, read_manifest
from ir_lab.core.catalog import places_of
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.executor import thread_count
from ir_lab.core.ids import listed_ids
from ir_lab.core.pack import Pack
from ir_lab.core.progress import progress
from ir_lab.core.ragged import offsets_of
from ir_lab.core.tables import Table
from ir_lab.index import summary
from ir_lab.index.fields import Spans
from ir_lab.index.foreign import Origin
from ir_lab.index.impacts import Verbatim
from ir_lab.index.segment import Segment

KIND = "lexical index"
FORMAT_VERSION = 1


class FoundTerms(NamedTuple):
    """`numbers` is [n_segments, n_terms]: each segment's own number for a term, or -1."""

    numbers: np.ndarray
    df: np.ndarray
    cf: np.ndarray


class Index:
    """A memory-mapped inverted index with the documents' text. It never changes once open.

    `docs` are the integers that count through the segments' documents.
    """

    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self._manifest = path, manifest
        self.parts: list[str] = manifest["parts"]
        self.has_impacts: bool = manifest.get("impacts", False)
        verbatim = self.has_impacts or manifest.get("verbatim", False)
        self.analyzer = (Verbatim if verbatim else Analyzer).from_json(manifest["analyzer"])
        self.has_positions: bool = manifest["positions"]
        self.chosen_fields: dict[str, Any] = manifest.get("chosen_fields", {})
        self.segments: list[Segment] = []
        for name in manifest["segments"]:
            self.segments.append(Segment(path / name, self.segments[-1] if self.segments else None))
        self._catalog = Pack(path / manifest["catalog"])
        self.n_docs = sum(segment.n_docs for segment in self.segments)
        self.n_empty = sum(segment.n_empty for segment in self.segments)
        self.n_tokens: int = sum(segment.pack.facts["n_tokens"] for segment in self.segments)
        self.has_text = all("text" in segment.pack for segment in self.segments)
        origin = self._catalog.facts.get("origin")
        self.origin = Origin(**origin) if origin else None  # if the postings were imported
        if self.origin and self.origin.is_partial:
            self.n_tokens = self.origin.n_tokens

    @classmethod
    def open(cls, path: StrPath) -> "Index":
        manifest = read_manifest(path, kind=KIND, version=FORMAT_VERSION)
        try:
            return cls(Path(path).absolute(), manifest)
        except FileNotFoundError as error:
            if manifest == read_manifest(path, kind=KIND, version=FORMAT_VERSION):
                raise damaged(error.filename) from None
            return cls.open(path)  # a writer committed between the manifest and its parts

    @classmethod
    def build(
        cls,
        sources: Any,
        path: StrPath,
        *,
        language: str | None = None,
        analyzer: Analyzer | None = None,
        positions: bool = False,
        impacts: bool = False,
        overwrite: bool = False,
        threads: int | None = None,
        memory: str = "2GB",
        **reading: Any,
    ) -> "Index":
        """Index files, folders, `irds:` names or documents in memory into the folder `path`.

        `reading` holds the options of docs/formats.md, such as `fields` and `encoding`. With
        `impacts`, the sources are JSONL files of learned-sparse vectors, which are stored as given.
        """
        if not isinstance(analyzer, Analyzer | None):
            raise UserError(f'analyzer takes an Analyzer, such as Analyzer("en"), not {analyzer!r}')
        require_kind(bool, positions=positions, impacts=impacts, overwrite=overwrite)
        if analyzer and language:
            raise UserError("give language or analyzer, not both; an Analyzer takes a language")
        if impacts and (positions or language or analyzer):
            raise UserError(
                "imported vectors have no positions and are not analysed; leave those out"
            )
        analyzer = Verbatim() if impacts else analyzer or Analyzer(language)
        with drafting(path, overwrite=overwrite) as draft:
            how: dict = {"positions": positions, "threads": threads, "memory": memory}
            _write(draft, None, sources, reading, analyzer, **how)
        return cls.open(path)

    def append(
        self, sources: Any, *, threads: int | None = None, memory: str = "2GB", **reading: Any
    ) -> "Index":
        """Add documents to the index on disk, and return its new state.

        `fields` and `id_field` are by default those that it was built with.
        """
        with drafting(self.path, overwrite=True) as draft:
            old = Index.open(self.path)  # another writer may have come between
            if old.origin:
                raise UserError(
                    f"{self.path} was imported from {old.origin.name}, and new documents might be "
                    "analysed differently; index the whole collection, or import it again"
                )
            how: dict = {"positions": old.has_positions, "threads": threads, "memory": memory}
            _write(draft, old, sources, reading, old.analyzer, **how)
        return Index.open(self.path)

    def require_text(self, *, needed_by: str) -> None:
        if self.origin and not self.has_text:
            raise UserError(
                f"{needed_by} needs the documents' text, but {self.path} was imported from "
                f"{self.origin.name}, which has none; use an index built from the collection"
            )

    def require_analyzer(self, *, needed_by: str) -> None:
        if self.origin and isinstance(self.analyzer, Verbatim):
            raise UserError(
                f"{needed_by} turns text into terms, but {self.path} was imported without an "
                "analyzer; import it again, naming the one that made it"
            )

    def require_all_terms(self, *, needed_by: str) -> None:
        if self.origin:
            self.origin.require_all_terms(self.path, needed_by)

    @cached_property
    def fields(self) -> list[str]:
        """The names of the stored fields."""
        layouts = (layout for segment in self.segments for layout in segment.pack.facts["layouts"])
        return list(dict.fromkeys(name for _, names in layouts for name in names))

    def field_number(self, name: str) -> int:
        """A field's place in `fields`, whatever its letter case."""
        self.require_text(needed_by=f"the field {name!r}")
        names = self.fields if name in self.fields else [own.casefold() for own in self.fields]
        wanted = name if name in self.fields else name.casefold()
        if wanted not in names:
            raise UserError.unknown("field", name, self.fields)
        return names.index(wanted)

    def spans(self, *, needed_by: str) -> list[Spans]:
        """Where the fields of each segment's documents lie."""
        if not all("fields.sizes" in segment.pack for segment in self.segments):
            raise UserError(
                f"{needed_by} needs the positions of terms and fields, which {self.path} lacks; "
                + self._way_to_positions
            )
        return self._spans

    @property
    def _way_to_positions(self) -> str:
        if self.origin:
            return "an imported index has none, so index the collection with --positions"
        return "build it again with --positions"

    @cached_property
    def _spans(self) -> list[Spans]:
        return [Spans.read(segment.pack, self.fields) for segment in self.segments]

    @cached_property
    def doc_ids(self) -> pl.Series:
        """All ids, sorted as bytes."""
        return self._catalog.strings("ids").alias("doc_id")

    @property
    def places(self) -> np.ndarray:
        """Each doc's place in `doc_ids`."""
        return self._catalog.array("places")

    @cached_property
    def doc_lengths(self) -> np.ndarray:
        return np.concatenate([segment.lengths for segment in self.segments])

    @cached_property
    def _docs_by_place(self) -> np.ndarray:
        docs = np.empty(self.n_docs, np.int64)
        docs[self.places] = np.arange(self.n_docs)
        return docs

    def docs(self, doc_ids: Iterable[str]) -> np.ndarray:
        """The integers for `doc_ids`. An id that the index lacks is an error."""
        given = doc_ids if isinstance(doc_ids, pl.Series) else listed_ids(doc_ids)
        wanted = pl.Series(given, dtype=pl.String)
        return self._docs_by_place[places_of(wanted, self.doc_ids, index=self.path)]

    def lengths(self, doc_ids: Iterable[str]) -> np.ndarray:
        """Numbers of terms, stop words left out."""
        return self.doc_lengths[self.docs(doc_ids)].astype(np.int64)

    def documents(self, doc_ids: Iterable[str]) -> list[dict[str, str]]:
        """Each document's stored fields, by name."""
        self.require_text(needed_by="this")
        docs = self.docs(doc_ids)
        documents: list[dict[str, str]] = [{}] * len(docs)
        for segment, rows, own in self.by_segment(docs):
            arrivals = segment.arrivals[own]
            for at in np.argsort(arrivals).tolist():
                documents[rows[at]] = segment.stored.fields(int(arrivals[at]))
        return documents

    def texts(self, doc_ids: Iterable[str]) -> list[str]:
        """Each document's fields, with a line feed between them."""
        return ["\n".join(fields.values()) for fields in self.documents(doc_ids)]

    def by_segment(self, docs: np.ndarray) -> Iterator[tuple[Segment, np.ndarray, np.ndarray]]:
        """For each segment: the rows of `docs` that it holds, and its own numbers for them."""
        for segment in self.segments:
            rows = np.flatnonzero((docs >= segment.docs.start) & (docs < segment.docs.stop))
            yield segment, rows, docs[rows] - segment.first_doc

    def find(self, terms: Sequence[str]) -> FoundTerms:
        """Look up analysed terms."""
        encoded = [term.encode() for term in terms]
        data = np.frombuffer(b"".join(encoded), np.uint8)
        offsets = offsets_of(list(map(len, encoded)))
        numbers = np.stack([segment.find(data, offsets) for segment in self.segments])
        df, cf = np.zeros((2, len(terms)), np.int64)
        for segment, own in zip(self.segments, numbers, strict=True):
            held = own >= 0
            df[held] += segment.df[own[held]]
            cf[held] += segment.cf[own[held]]
        if self.origin and self.origin.is_partial:
            unlisted = [term for term, n in zip(terms, df, strict=True) if not n]
            self.origin.require_absent(self.path, unlisted)
        return FoundTerms(numbers, df, cf)

    def term_stats(self, terms: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The df and cf of analysed terms; 0 for those that the index lacks."""
        return self.find([terms] if isinstance(terms, str) else listed_texts(terms))[1:]

    def segment_terms(self) -> pl.DataFrame:
        """`term`, `df` and `cf` of each segment in turn."""
        return pl.concat(
            pl.DataFrame({"term": s.pack.strings("terms"), "df": s.df, "cf": s.cf})
            for s in self.segments
        ).cast({"df": pl.Int64, "cf": pl.Int64})

    def vocabulary(self) -> pl.DataFrame:
        """Every `term`, sorted, with its `df` and `cf`."""
        terms = self.segment_terms()
        return terms if len(self.segments) == 1 else terms.group_by("term").sum().sort("term")

    def positions(self, term: str) -> pl.DataFrame:
        """`doc_id` and `position` (from 0, stop words counted) of an analysed term's uses."""
        if not self.has_positions:
            raise UserError(f"{self.path} has no positions; {self._way_to_positions}")
        docs, positions = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for segment, own in zip(self.segments, self.find([term]).numbers, strict=True):
            if own[0] >= 0:
                holders, tfs, _ = segment.postings(own)
                docs.append(np.repeat(holders.astype(np.int64) + segment.first_doc, tfs))
                positions.append(segment.positions(own[0]))
        doc_ids = self.doc_ids.gather(self.places[np.concatenate(docs)])
        uses = pl.DataFrame({"doc_id": doc_ids, "position": np.concatenate(positions)})
        return uses.sort(uses.columns)

    def summary(self) -> Table:
        return summary.statistics(self)

    def term_table(self, text: str | None = None, limit: int = 10) -> Table:
        """The df and cf of the terms in `text`, or else of the `limit` most widespread terms."""
        require_counts(least=0, limit=limit)
        return summary.top_terms(self, limit) if text is None else summary.terms_of(self, text)

    def packs(self) -> list[Pack]:
        return [*(segment.pack for segment in self.segments), self._catalog]

    def verify(self) -> None:
        """Check every checksum now. Otherwise each piece is checked when first used."""
        with progress("Verifying", len(self.packs())) as advance:
            for pack in self.packs():
                pack.verify()
                advance(1)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens this very state, or fails if its files are gone."""
        return Index, (self.path, self._manifest)

    def __len__(self) -> int:
        return self.n_docs

    def __repr__(self) -> str:
        return f"<Index {self.path.name}: {self.n_docs:,} documents>"


def _write(
    draft: Draft,
    old: Index | None,
    sources: Any,
    reading: dict[str, Any],
    analyzer: Analyzer,
    *,
    positions: bool,
    threads: int | None,
    memory: str,
) -> None:
    from ir_lab.index.building import Budget, Builder
    from ir_lab.index.feeding import chosen_fields, read_shares

    impacts, threads = isinstance(analyzer, Verbatim), thread_count(threads)
    builder = Builder(draft.staging, analyzer, positions, Budget.parse(memory), threads)
    given = chosen_fields(reading)
    kept = old.chosen_fields if old else given
    shares = read_shares(sources, reading | kept | given, impacts=impacts, threads=threads)
    old_ids = old.doc_ids.gather(old.places) if old else pl.Series(dtype=pl.String)
    segments, catalog = builder.write(shares, old.segments if old else [], old_ids)
    publish(draft, segments, catalog, analyzer, positions=positions, impacts=impacts, chosen=kept)


def publish(
    draft: Draft,
    segments: list[str],
    catalog: str,
    analyzer: Analyzer,
    *,
    positions: bool,
    impacts: bool,
    chosen: dict[str, Any],
) -> None:
    draft.commit(
        kind=KIND,
        version=FORMAT_VERSION,
        parts=[*segments, catalog],
        segments=segments,
        catalog=catalog,
        analyzer=analyzer.to_json(),
        positions=positions,
        impacts=impacts,
        verbatim=isinstance(analyzer, Verbatim),
        chosen_fields=chosen,
    )
