"""A Lucene index in Anserini's layout, whether we built it or Pyserini did."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ir_lab.core.artifact import LUCENE_KIND, MANIFEST, damaged, lucene_commit, read_manifest
from ir_lab.core.checksums import checksum
from ir_lab.core.errors import StrPath, UserError
from ir_lab.core.progress import progress
from ir_lab.core.tables import Cell, Figure, Table
from ir_lab.interop.java_worker import JavaError, Worker, shared_worker
from ir_lab.interop.lucene_analysis import LuceneAnalyzer
from ir_lab.interop.lucene_building import FORMAT_VERSION, build_index
from ir_lab.interop.lucene_evidence import mismatch

_DAMAGE = ("CorruptIndexException", "EOFException", "NoSuchFileException", "FileNotFoundException")
_BATCH_TERMS = 1 << 16


class Facts(NamedTuple):
    """Of the field `contents`. `stored_lengths` is the sum of its lengths, as BM25 reads them.

    `n_numbers` counts deleted documents too.
    """

    n_docs: int
    n_numbers: int
    n_with_terms: int
    n_tokens: int
    n_postings: int
    n_segments: int
    stored_lengths: int
    has_counts: bool
    has_vectors: bool
    sorts_ids: bool
    fields: list[str]

    @property
    def has_impacts(self) -> bool:
        """Anserini's -impact gives every document the length 1."""
        return self.stored_lengths == self.n_with_terms and self.n_tokens > self.n_with_terms

    @property
    def has_lengths(self) -> bool:
        """Lucene rounds lengths down, and leaves out terms that share a position."""
        return not self.has_impacts and self.n_tokens / 4 < self.stored_lengths <= self.n_tokens


class LuceneIndex:
    """It stands for the index as it was when opened. Java starts when it is first read."""

    def __init__(self, path: Path, analyzer: LuceneAnalyzer | None) -> None:
        self.path, self._named = path, analyzer
        self._identity = checksum(path)
        self.built_with: LuceneAnalyzer | None = None
        if commit := lucene_commit(path):
            self._commit, self._contents = commit.name, self._identity
            return
        manifest = read_manifest(path, kind=LUCENE_KIND, version=FORMAT_VERSION)
        self._commit, self._contents = manifest["commit"], manifest["documents"]
        self.built_with = LuceneAnalyzer(**manifest["analyzer"])
        if not (path / self._commit).exists() and any(path.glob("segments_*")):
            raise UserError(
                f"{path} was changed by another program, so its {MANIFEST} is out of date; "
                "remove that file to use the index as it is now"
            )
        if analyzer not in (None, self.built_with):
            raise UserError(
                f"{path} was built with {self.built_with!r}, which queries must share; leave out "
                "--language, --stemmer, --stopwords and --analyzed"
            )

    @classmethod
    def open(cls, path: StrPath, *, analyzer: LuceneAnalyzer | None = None) -> "LuceneIndex":
        """`analyzer` is for an index made elsewhere, if Anserini's default did not make it."""
        if not isinstance(analyzer, LuceneAnalyzer | None):
            raise UserError(f"a Lucene index needs a LuceneAnalyzer, not {analyzer!r:.80}")
        return cls(Path(path).absolute(), analyzer)

    @classmethod
    def build(
        cls,
        sources: Any,
        path: StrPath,
        *,
        language: str | None = None,
        analyzer: LuceneAnalyzer | None = None,
        **options: Any,
    ) -> "LuceneIndex":
        """As `Index.build`, with its `positions`, `overwrite`, `threads`, `memory` and readers."""
        if analyzer and language:
            raise UserError("give language or analyzer, not both; an analyzer takes a language")
        if not isinstance(analyzer, LuceneAnalyzer | None):
            raise UserError(f"a Lucene index needs a LuceneAnalyzer, not {analyzer!r:.80}")
        described = build_index(sources, path, analyzer or LuceneAnalyzer(language), **options)
        index = cls.open(path)
        index.facts = Facts(**described)
        return index

    def ask(self, verb: str, worker: Worker | None = None, **values: Any) -> Any:
        """A request about this index, to the shared worker unless another is given."""
        if checksum(self.path) != self._identity:
            raise UserError(f"{self.path} has changed since it was opened; open it again")
        place = [str(self.path), self._commit, self._identity]
        try:
            return (worker or shared_worker()).ask(verb, place=place, **values)
        except JavaError as error:
            if error.kind in _DAMAGE:
                raise damaged(self.path) from None
            if error.kind.startswith("IndexFormatToo") or "codec" in error.cause.lower():
                raise UserError(
                    f"{self.path} is not in a format that Lucene 9.9 reads ({error.cause[:200]}); "
                    "build it again, or export it as CIFF and import that"
                ) from None
            raise

    @cached_property
    def facts(self) -> Facts:
        facts = Facts(**self.ask("describe"))
        if not facts.has_counts:
            raise UserError(
                f"{self.path} has no terms with counts in the field contents, where Anserini puts "
                f"them (its fields: {', '.join(facts.fields) or 'none'}); give an inverted index"
            )
        return facts

    @cached_property
    def analyzer(self) -> LuceneAnalyzer:
        """Lucene keeps no record of it, so one that is assumed or named must fit the terms."""
        if self.built_with:
            return self.built_with
        analyzer = self._named or LuceneAnalyzer()
        if analyzer.language is None:  # the queries are terms already, whatever made them
            return analyzer
        fault = mismatch(self, analyzer.terms_of, assumed=not self._named)
        if fault and not self._named:
            raise UserError(
                f"{self.path} does not say how its terms were made, and Anserini's default "
                f"analysis cannot be assumed: {fault}. Name the one that it was built with, by "
                "--language, --stemmer and --stopwords, or --analyzed for -pretokenized (in "
                "Python, analyzer=LuceneAnalyzer(...))"
            )
        if fault:
            raise UserError(
                f"{self.path} was not built with {analyzer!r}: {fault}; name another analyzer, or "
                "give --analyzed and topics that are terms already"
            )
        return analyzer

    def term_stats(self, terms: Sequence[str]) -> pl.DataFrame:
        """`term`, `df` and `cf` of analysed terms."""
        rows = self.ask("statistics", terms=list(terms))
        return pl.DataFrame(rows, {"term": pl.String, "df": pl.Int64, "cf": pl.Int64}, orient="row")

    def terms(self) -> Iterator[pl.DataFrame]:
        """Every `term` with its `df`, in batches, in Lucene's order."""
        start: str | None = "" if self.facts.n_postings else None
        while start is not None:
            rows = self.ask("terms", start=start, limit=_BATCH_TERMS + 1)
            start = rows.pop()[0] if len(rows) > _BATCH_TERMS else None
            yield pl.DataFrame(rows, {"term": pl.String, "df": pl.Int64}, orient="row")

    def term_table(self, text: str | None, limit: int) -> Table:
        """The df and cf of the terms in `text`, or else of the `limit` most widespread terms."""
        if text is not None:
            frame = self.term_stats(list(dict.fromkeys(self.analyzer.terms(text))))
            return Table(frame.columns, frame.rows())
        best, n_terms = pl.DataFrame(schema={"term": pl.String, "df": pl.Int64}), 0
        with progress("Reading terms", self.facts.n_postings) as advance:
            for batch in self.terms():
                n_terms += len(batch)
                best = best.vstack(batch).sort("df", "term", descending=[True, False])
                best = best.head(min(limit, n_terms))
                advance(float(batch["df"].sum()))
        frame = self.term_stats(best["term"].to_list())
        return Table(frame.columns, frame.rows(), [f"{n_terms:,} terms in all."])

    def summary(self) -> Table:
        facts = self.facts
        counts = {
            "documents": facts.n_docs,
            "documents with no terms": max(facts.n_docs - facts.n_with_terms, 0),
            "tokens": facts.n_tokens,
            "segments": facts.n_segments,
        }
        rows: list[list[Cell]] = [[name, Figure(n, f"{n:,}")] for name, n in counts.items()]
        size = sum(path.stat().st_size for path in self.path.iterdir()) / 1e6
        mean = facts.n_tokens / max(facts.n_with_terms, 1)
        rows.insert(3, ["mean length", Figure(mean, f"{mean:.1f}")])
        rows.append(["files, MB", Figure(size, f"{size:,.1f}")])
        notes = [
            f"Lucene index, {'with' if facts.has_vectors else 'without'} document vectors for RM3",
            f"Analysis: {self.built_with or 'not recorded'}",
        ]
        return Table(["statistic", "value"], rows, notes)

    def verify(self) -> None:
        """Check every file's checksum. Searching checks only the small files."""
        self.ask("verify")

    def fingerprinted(self) -> object:
        return self._contents, self.built_with or self._named

    def __len__(self) -> int:
        return self.facts.n_docs

    def __repr__(self) -> str:
        return f"<LuceneIndex {self.path.name}>"
