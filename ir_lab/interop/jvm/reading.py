"""Reading one commit of an index. Documents go by Lucene's numbers, which count deleted ones."""

from array import array
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import call
from typing import Any

from ir_lab.interop.jvm.classes import (
    CONTENTS,
    ID,
    RAW,
    anserini,
    as_list,
    cast,
    java,
    lucene,
    plain,
    replace_field,
)

_SAMPLE_LENGTHS = 20_000
_WITH_COUNTS = 8  # PostingsEnum.FREQS


class Reading:
    def __init__(self, path: str, commit: str) -> None:
        self._path = path
        folder = lucene("store.FSDirectory").open(java("java.io.File")(path).toPath())
        segments = lucene("index.SegmentInfos").readCommit(folder, commit)
        opened = lucene("index.StandardDirectoryReader").open(folder, segments, as_list([]), None)
        self.reader = cast("index.IndexReader", opened)
        self._live = lucene("index.MultiBits").getLiveDocs(self.reader)

    @cached_property
    def searcher(self) -> Any:
        searcher = anserini("search.SimpleSearcher")(self._path)
        searcher.close()  # it read the newest commit, which may be that of a build that failed
        replace_field(searcher, "reader", self.reader)
        return searcher

    def describe(self) -> dict[str, Any]:
        """The fields of `Facts`."""
        reader = self.reader
        fields = lucene("index.FieldInfos").getMergedFieldInfos(reader)
        indexed = {field.name: field.getIndexOptions().name() for field in fields}
        contents, ids = fields.fieldInfo(CONTENTS), fields.fieldInfo(ID)
        return {
            "n_docs": reader.numDocs(),
            "n_numbers": reader.maxDoc(),
            "n_with_terms": reader.getDocCount(CONTENTS),
            "n_tokens": reader.getSumTotalTermFreq(CONTENTS),
            "n_postings": reader.getSumDocFreq(CONTENTS),
            "n_segments": reader.leaves().size(),
            "stored_lengths": self._stored_lengths(),
            "has_counts": "FREQS" in indexed.get(CONTENTS, ""),
            "has_vectors": contents is not None and contents.hasVectors(),
            "sorts_ids": ids is not None and ids.getDocValuesType().name() != "NONE",
            "fields": [name for name, options in indexed.items() if options != "NONE"],
        }

    def verify(self) -> None:
        for leaf in self.reader.leaves().toArray():
            leaf.reader().checkIntegrity()

    def deleted(self) -> list[int]:
        return [doc for doc in range(self.reader.maxDoc()) if not self._live.get(doc)]

    def statistics(self, terms: list[str]) -> list[tuple[str, int, int]]:
        """Each term with its df and cf."""
        reader, keys = self.reader, zip(terms, map(term_of, terms), strict=True)
        return [(term, reader.docFreq(key), reader.totalTermFreq(key)) for term, key in keys]

    def terms(self, start: str, limit: int) -> list[tuple[str, int]]:
        """The terms from `start` on, with their dfs."""
        found: list[tuple[str, int]] = []
        cursor = self._cursor(start)
        term = cursor.term()
        while term is not None and len(found) < limit:
            spelling = term.bytes.tostring()[term.offset :][: term.length]
            found.append((spelling.decode(), cursor.docFreq()))
            term = cursor.next()
        return found

    def postings(self, start: str, dfs: list[int]) -> str:
        """Pairs of document and tf for the terms from `start` on, as int32 in base 64.

        The jar's exporters, to lists of objects or to text, take as long as these two calls.
        """
        cursor, pairs, postings = self._cursor(start), array("i"), None
        for df in dfs:
            postings = cursor.postings(postings, _WITH_COUNTS)
            pairs.extend(map(call, (postings.nextDoc, postings.freq) * df))
            cursor.next()
        return b64encode(pairs).decode()

    def frequencies(self, docs: list[int], terms: list[list[str]]) -> tuple[list[int], int]:
        """The tf of each document's own `terms`, and the sum of the documents' stored lengths."""
        lists, tfs = lucene("index.MultiTerms").getTermPostingsEnum, []
        for doc, own in zip(docs, terms, strict=True):
            for term in own:
                postings = lists(self.reader, CONTENTS, term_of(term).bytes(), _WITH_COUNTS)
                is_held = postings is not None and postings.advance(doc) == doc
                tfs.append(postings.freq() if is_held else 0)
        return tfs, sum(self._lengths(docs))

    def documents(
        self, start: int, stop: int, step: int = 1, size: float = float("inf")
    ) -> list[tuple[int, str, str, str]]:
        """The number, id, contents, or else raw text, of a range, until `size` characters."""
        rows, numbers = [], range(start, stop, step)
        for leaf in self.reader.leaves().toArray():
            segment, base = cast("index.CodecReader", leaf.reader()), leaf.docBase
            stored = segment.getFieldsReader()
            if step == 1:  # this unpacks a block once, not once for each of its documents
                stored = stored.getMergeInstance()
            first, end = (len(range(start, at, step)) for at in (base, base + segment.maxDoc()))
            for doc in numbers[first:end]:
                if size > 0 and (self._live is None or self._live.get(doc)):
                    fields = plain(stored.document(doc - base))["fields"]
                    held = {field["name"]: field["fieldsData"] for field in reversed(fields)}
                    text = held.get(CONTENTS, "")
                    raw = "" if text else held.get(RAW, "")
                    rows.append((doc, held.get(ID, ""), text, raw))
                    size -= len(text) + len(raw)
        return rows

    def _cursor(self, start: str) -> Any:
        cursor = lucene("index.MultiTerms").getTerms(self.reader, CONTENTS).iterator()
        cursor.seekCeil(term_of(start).bytes())
        return cursor

    def _stored_lengths(self) -> int:
        """Their sum. A sample's estimate will do if it shows them to be ordinary lengths."""
        n_docs, n_tokens = self.reader.maxDoc(), self.reader.getSumTotalTermFreq(CONTENTS)
        step = 1 + n_docs // _SAMPLE_LENGTHS
        total = step * sum(self._lengths(range(0, n_docs, step)))
        if step == 1 or max(n_tokens / 4, 2 * n_docs) < total <= n_tokens:
            return total
        return sum(self._lengths(range(n_docs)))

    def _lengths(self, docs: Iterable[int]) -> Iterator[int]:
        """As BM25 reads them, for ascending `docs`."""
        norms = lucene("index.MultiDocValues").getNormValues(self.reader, CONTENTS)
        decoded = [lucene("util.SmallFloat").byte4ToInt(byte) for byte in range(-128, 128)]
        for doc in docs if norms is not None else ():
            if norms.advanceExact(doc):
                yield decoded[(norms.longValue() + 128) % 256]


def term_of(text: str, field: str = CONTENTS) -> Any:
    return lucene("index.Term")(field, text)
