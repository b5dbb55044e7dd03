"""CIFF export and import beside ciff-toolkit's writer and reader, on the Wikipedia passages.

python -m benchmarks.ciff [--size 550k] [--alone]
"""

import argparse
import filecmp
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ciff_toolkit.ciff_pb2 import DocRecord, PostingsList
from ciff_toolkit.read import CiffReader
from ciff_toolkit.write import CiffWriter

import ir_lab as ir
from benchmarks.corpora import SIZES, shards, topic_files
from benchmarks.harness import WORK, Finished, print_table, run_ir_lab, run_process


def toolkit_write(folder: str, ours: str, path: str) -> None:
    """The same file as `ours`, whose header it borrows."""
    index = ir.Index.open(folder)
    (segment,) = index.segments

    def lists() -> Iterator[PostingsList]:
        terms = index.vocabulary().rows()
        docs, tfs, offsets = segment.postings(np.arange(len(terms)))
        docs = segment.arrivals[docs].astype(np.int64)
        order = np.argsort(np.repeat(np.arange(len(terms)) << 32, segment.df) | docs)
        docs, tfs = docs[order], tfs[order]
        for (term, df, cf), start in zip(terms, offsets.tolist(), strict=False):
            message, previous = PostingsList(term=term, df=df, cf=cf), 0
            add, own = message.postings.add, slice(start, start + df)
            for doc, tf in zip(docs[own].tolist(), tfs[own].tolist(), strict=True):
                add(docid=doc - previous, tf=tf)
                previous = doc
            yield message

    order = np.argsort(segment.arrivals)
    records = zip(index.doc_ids[index.places[order]], segment.lengths[order].tolist(), strict=True)
    with CiffReader(ours) as reader, CiffWriter(path) as writer:
        writer.write_header(reader.read_header())
        writer.write_postings_lists(lists())
        writer.write_documents(
            DocRecord(docid=doc, collection_docid=doc_id, doclength=length)
            for doc, (doc_id, length) in enumerate(records)
        )


def toolkit_read(path: str) -> None:
    """Touch each posting once and print the totals. No index is built."""
    terms = postings = tokens = 0
    with CiffReader(path) as reader:
        for own in reader.read_postings_lists():
            doc = 0
            for posting in own.postings:
                doc += posting.docid
                tokens += posting.tf
            terms, postings = terms + 1, postings + len(own.postings)
        print(len([r.collection_docid for r in reader.read_documents()]), terms, postings, tokens)


def _toolkit(function: str, *arguments: Path) -> Finished:
    code = f"import sys, benchmarks.ciff as b; b.{function}(*sys.argv[1:])"
    return run_process(sys.executable, "-c", code, *arguments)


def _same_runs(indexes: list[Path], model: str, scratch: Path) -> bool:
    runs = [scratch / f"{index.name}.trec" for index in indexes]
    for index, run in zip(indexes, runs, strict=True):
        run_ir_lab("search", index, topic_files()["long"], "--model", model, "-o", run)
    return filecmp.cmp(*runs, shallow=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="550k")
    parser.add_argument("--alone", action="store_true", help="leave out ciff-toolkit")
    options = parser.parse_args()
    built = WORK / f"index-ir_lab-{options.size}"
    if not built.exists():
        run_ir_lab("index", *shards(options.size), "-o", built)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        scratch = Path(folder)
        ours, theirs, imported = (scratch / name for name in ("a.ciff", "b.ciff", "imported"))
        times = {
            "`ir-lab export`": run_ir_lab("export", built, "-o", ours),
            "`ir-lab import`": run_ir_lab("import", ours, "-o", imported),
        }
        if not options.alone:
            times["ciff-toolkit, writing"] = _toolkit("toolkit_write", built, ours, theirs)
            times["ciff-toolkit, reading only"] = read = _toolkit("toolkit_read", ours)
            index = ir.Index.open(built)
            df = index.vocabulary()["df"]
            counts = f"{index.n_docs} {len(df)} {df.sum()} {index.n_tokens}"
            print(f"Documents, terms, postings, tokens: {counts}; read: {read.out.strip()}")
            print("The two files are the same:", filecmp.cmp(ours, theirs, shallow=False))
        print(f"The file has {ours.stat().st_size / 1e6:,.0f} MB.")
        for model in ("bm25", "ponte-croft"):
            print(f"The {model} runs are the same:", _same_runs([built, imported], model, scratch))
    rows = ([name, f"{own.seconds:.1f}", f"{own.peak_mb:,.0f}"] for name, own in times.items())
    print_table(["Process", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
