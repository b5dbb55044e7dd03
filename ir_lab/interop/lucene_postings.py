"""A Lucene index as a source of postings for one of ours."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.ids import as_ids
from ir_lab.core.ragged import offsets_of
from ir_lab.index.foreign import ForeignIndex, PostingsBatch
from ir_lab.index.impacts import Verbatim
from ir_lab.interop.java_message import Message
from ir_lab.interop.lucene_evidence import against_postings, indexed_texts, sample_texts
from ir_lab.interop.lucene_index import LuceneIndex

_BATCH_POSTINGS, _BATCH_CHARACTERS = 1 << 20, 1 << 22
_ANALYZED = "give --analyzed, and topics that are terms already (see docs/lucene.md)"


class LucenePostings(ForeignIndex):
    """The field `contents`, without deleted documents. `given` is the analyzer that was named."""

    def __init__(self, path: StrPath, given: Analyzer | None) -> None:
        self._index = index = LuceneIndex.open(path)
        self.name, self.n_docs = str(path), len(index)
        self.has_impacts = index.facts.has_impacts
        self.analyzer = index.built_with.as_ours() if index.built_with else None
        if not (self.has_impacts or isinstance(given, Verbatim)):
            self._check(given)
        index.verify()  # reading lists checks no checksums
        if others := [name for name in index.facts.fields if name not in ("id", "contents")]:
            note(f"Only the field contents of {path} is imported, not {', '.join(others)}.")

    def postings(self) -> Iterator[PostingsBatch]:
        start: bytes | None = b""
        while start is not None:
            answer = self._index.ask("postings", start=start, size=_BATCH_POSTINGS)
            docs, tfs = answer.array("pairs").reshape(-1, 2).T
            share = len(docs) / max(self._index.facts.n_postings, 1)
            offsets = offsets_of(answer.array("df"))
            yield PostingsBatch(answer.strings("terms"), offsets, docs, tfs, share)
            start = answer.get("next")

    def documents(self) -> Iterator[DocumentBatch]:
        start, field = 0, None
        while start < self.n_docs:
            answer = self._index.ask("documents", start=start, step=1, size=_BATCH_CHARACTERS)
            ids = as_ids(answer.strings("ids"), kind=f"{self.name}: the document")
            field = _text_field(answer) if start == 0 else field
            texts = indexed_texts(answer) if field == "contents" else answer.strings("raw")
            fields = pl.DataFrame([pl.Series(field, texts, pl.String)] if field else [])
            yield DocumentBatch(ids, fields, self.name, np.arange(start, start + len(ids)) + 1)
            start += len(ids)

    def _check(self, given: Analyzer | None) -> None:
        def analyze(texts: Sequence[str]) -> list[list[str]]:
            assert given
            tokens, offsets = given.tokens(texts)
            return [list(filter(None, tokens[start:stop])) for start, stop in pairwise(offsets)]

        built_with = self._index.built_with
        if built_with and not self.analyzer:
            raise UserError(
                f"{self.name} was built with {built_with!r}, and no analyzer of ours gives those "
                f"terms; {_ANALYZED}"
            )
        if built_with and given not in (None, self.analyzer):
            raise UserError(
                f"{self.name} was built with {built_with!r}, which queries must share; leave out "
                "--language, --stemmer and --stopwords"
            )
        texts = sample_texts(self._index) if given and not built_with else None
        if texts and (fault := against_postings(self._index, texts, analyze)):
            raise UserError(
                f"{given!r} did not make the terms of {self.name}: {fault}; name another, or "
                f"{_ANALYZED}"
            )


def _text_field(documents: Message) -> str | None:
    """Anserini stores the same fields for every document."""
    if any(indexed_texts(documents)):
        return "contents"
    return "raw" if documents["raw"] else None
