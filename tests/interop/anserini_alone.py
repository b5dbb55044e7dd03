"""Makes the indexes and the runs of a Pyserini user, with the classes that Pyserini calls.

The arguments are Anserini's jar, and then the options of each index.
"""

import os
import sys
from pathlib import Path


def main(jar, *builds):
    import jnius_config

    jnius_config.set_classpath(jar)
    jnius_config.set_options("-XX:TieredStopAtLevel=1", f"-Djdk.net.hosts.file={os.devnull}")
    from jnius import autoclass

    def lucene(name):
        return autoclass(f"org.apache.lucene.{name}")

    for build in builds:
        autoclass("io.anserini.index.IndexCollection").main(build.split())

    folder = lucene("store.FSDirectory").open(autoclass("java.io.File")("deleted").toPath())
    settings = lucene("index.IndexWriterConfig")()
    settings.setMergePolicy(lucene("index.NoMergePolicy").INSTANCE)
    writer = lucene("index.IndexWriter")(folder, settings)
    writer.tryDeleteDocument(lucene("index.DirectoryReader").open(writer), 1)  # d1
    writer.close()

    searcher = autoclass("io.anserini.search.SimpleSearcher")("vectors")
    searcher.set_qld(300)
    write(searcher, "qld.trec")
    searcher.set_bm25(1.2, 0.75)
    write(searcher, "bm25.trec")
    searcher.set_rm3(15, 5, 0.3)
    write(searcher, "rm3.trec")


def write(searcher, run):
    topics = (line.split("\t") for line in Path("topics.tsv").read_text().splitlines())
    hits = ((topic, hit) for topic, text in topics for hit in searcher.search(text, 100))
    Path(run).write_text("".join(f"{t} Q0 {hit.docid} 0 {hit.score} anserini\n" for t, hit in hits))


if __name__ == "__main__":
    main(*sys.argv[1:])
