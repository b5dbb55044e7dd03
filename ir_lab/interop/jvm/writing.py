"""Building the index that Anserini's -storeDocvectors -storeContents would, from batches."""

from typing import Any

from ir_lab.interop.jvm.classes import analyzer_of, anserini, java, lucene, plain, replace_field


class Writing:
    def __init__(
        self,
        folder: str,
        first_number: int,
        analysis: dict[str, Any],
        positions: bool,
        threads: int,
        buffer_mb: float,
    ) -> None:
        limits = java("com.fasterxml.jackson.core.StreamReadConstraints")  # of 20 MB for a text
        limits.overrideDefaultStreamReadConstraints(
            limits.builder().maxStringLength(2**31 - 1).build()
        )
        options = ["-input", "", "-collection", "JsonCollection", "-index", folder]
        options += ["-threads", str(threads), "-storeDocvectors", "-storeContents"]
        self._indexer = anserini("index.SimpleIndexer")(options + ["-storePositions"] * positions)
        directory = self._indexer.writer.getDirectory()
        self._indexer.writer.rollback()  # its buffer is 2 GB, and its files' names are not ours

        # An empty commit makes Lucene number its files from where we say.
        start = lucene("index.SegmentInfos")(lucene("util.Version").LATEST.major)
        start.counter = first_number
        start.setNextWriteGeneration(first_number)
        start.commit(directory)
        settings = lucene("index.IndexWriterConfig")(analyzer_of(**analysis))
        settings.setUseCompoundFile(False)
        settings.setRAMBufferSizeMB(buffer_mb)
        self._writer = lucene("index.IndexWriter")(directory, settings)
        replace_field(self._indexer, "writer", self._writer)

    def add(self, lines: list[str]) -> int:
        """Returns how many were indexed, since Anserini passes over failures in silence."""
        n_added = self._indexer.addRawDocuments(lines, pass_by_reference=False)
        self._writer.getDocStats()  # raises what closed the writer, such as a full disk
        return n_added

    def commit(self) -> tuple[str, list[str]]:
        """The file that lists the index's parts, and all its files."""
        self._writer.close()
        commit = lucene("index.SegmentInfos").readLatestCommit(self._writer.getDirectory())
        return commit.getSegmentsFileName(), plain(commit.files(True))
