"""A Lucene index as a source of postings for one of ours."""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import pairwise, tee
from queue import LifoQueue
from typing import Any

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.documents import DocumentBatch
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.executor import ordered_map, thread_count
from ir_lab.core.ids import as_ids
from ir_lab.core.ragged import offsets_of, pieces
from ir_lab.index.foreign import ForeignIndex, PostingsBatch
from ir_lab.index.impacts import Verbatim
from ir_lab.interop.java_worker import Worker, shared_worker
from ir_lab.interop.lucene_evidence import against_postings, indexed_text, sample_texts
from ir_lab.interop.lucene_index import LuceneIndex

_BATCH_POSTINGS, _BATCH_CHARACTERS = 1 << 19, 1 << 21
_MAX_PROCESSES = 8  # each holds a Java of its own
_ANALYZED = "give --analyzed, and topics that are terms already (see docs/lucene.md)"


class LucenePostings(ForeignIndex):
    """The field `contents`, without deleted documents. `given` is the analyzer that was named."""

    def __init__(self, path: StrPath, given: Analyzer | None, threads: int | None) -> None:
        self._index = index = LuceneIndex.open(path)
        self._processes = min(thread_count(threads), _MAX_PROCESSES)
        self.name, self.n_docs = str(path), len(index)
        self.has_impacts = index.facts.has_impacts
        self.analyzer = index.built_with.as_ours() if index.built_with else None
        if not (self.has_impacts or isinstance(given, Verbatim)):
            self._check(given)
        index.verify()  # reading lists checks no checksums
        if others := [name for name in index.facts.fields if name not in ("id", "contents")]:
            note(f"Only the field contents of {path} is imported, not {', '.join(others)}.")

    def postings(self) -> Iterator[PostingsBatch]:
        facts = self._index.facts
        is_live = np.ones(facts.n_numbers, bool)
        if facts.n_docs < facts.n_numbers:
            is_live[self._index.ask("deleted")] = False
        numbers = np.cumsum(is_live) - 1
        batches, asked = tee(
            terms[rows]
            for terms in self._index.terms()
            for rows in pieces(offsets_of(terms["df"].to_numpy()), _BATCH_POSTINGS)
        )
        requests = ({"start": terms["term"][0], "dfs": terms["df"].to_list()} for terms in asked)
        for answer, terms in zip(self._spread("postings", requests), batches, strict=True):
            docs, tfs = np.frombuffer(b64decode(answer), np.int32).reshape(-1, 2).T
            kept, share = is_live[docs], len(docs) / facts.n_postings
            offsets = offsets_of(kept)[offsets_of(terms["df"].to_numpy())]
            yield PostingsBatch(terms["term"], offsets, numbers[docs[kept]], tfs[kept], share)

    def documents(self) -> Iterator[DocumentBatch]:
        facts, n_read, field = self._index.facts, 0, None
        size = 1 + _BATCH_CHARACTERS // (100 + 10 * facts.n_tokens // facts.n_numbers)
        edges = pairwise([*range(0, facts.n_numbers, size), facts.n_numbers])
        requests = ({"start": start, "stop": stop} for start, stop in edges)
        for rows in filter(None, self._spread("documents", requests)):
            _, doc_ids, contents, raw = zip(*rows, strict=True)
            texts = {"contents": list(map(indexed_text, contents, raw)), "raw": raw}
            if not n_read:  # Anserini stores the same fields for every document
                field = next((name for name, own in texts.items() if any(own)), None)
            ids = as_ids(pl.Series(doc_ids), kind=f"{self.name}: the document")
            fields = pl.DataFrame([pl.Series(field, texts[field], pl.String)] if field else [])
            yield DocumentBatch(ids, fields, self.name, np.arange(n_read, n_read + len(ids)) + 1)
            n_read += len(ids)

    def _spread(self, verb: str, requests: Iterable[dict[str, Any]]) -> Iterator[Any]:
        """The answers in order. Each posting is a call to Java, which only processes can share."""
        idle: LifoQueue[Worker] = LifoQueue()  # so a small index starts no further process

        def ask(request: dict[str, Any]) -> Any:
            worker = idle.get()
            try:
                return self._index.ask(verb, worker, **request)
            finally:
                idle.put(worker)

        with ExitStack() as stack:
            for _ in range(self._processes - 1):
                idle.put(stack.enter_context(closing(Worker())))
            idle.put(shared_worker())
            yield from ordered_map(ask, requests, threads=self._processes)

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
