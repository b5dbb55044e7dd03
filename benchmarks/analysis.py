"""The figures of docs/analysis.md: `python -m benchmarks.analysis languages|speed|lucene`."""

import argparse
import random
import re
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import ir_lab as ir
from benchmarks.harness import best_seconds, data_folder, print_table
from ir_lab.formats.documents import read_documents

QUESTION_SETS = {
    **{code: f"xquad/xquad.{code}.json" for code in ["de", "en", "es", "ro", "tr", "zh"]},
    **{code: f"xquad/xquad.{code}.json.gz" for code in ["ar", "ru", "th"]},
    "ja": "jsquad/valid-v1.3.json.gz",
    "ko": "korquad/KorQuAD_v1.0_dev.json.gz",
}


def bm25_ndcg(source: Path, analyzer: ir.Analyzer) -> float:
    """nDCG@10 on a SQuAD file, where a question's one relevant document is its paragraph."""
    with tempfile.TemporaryDirectory() as folder:
        index = ir.Index.build(source, Path(folder) / "index", analyzer=analyzer)
        systems = {"bm25": ir.Retrieve(index, ir.BM25(), k=10)}
        report = ir.experiment(systems, ir.Topics.read(source), ir.Qrels.read(source), "nDCG@10")
    return report.mean("nDCG@10")


def languages() -> None:
    rows = []
    for code, name in sorted(QUESTION_SETS.items()):
        source = data_folder() / "multilingual" / name
        figures = [bm25_ndcg(source, ir.Analyzer(given)) for given in (None, code)]
        rows.append([code, *(f"{figure:.3f}" for figure in figures)])
    print_table(["Language", "No option", "`--language`"], rows)


def speed() -> None:
    analyzer = ir.Analyzer()
    cuts = re.sub(rb"[^\w.,:;'\x80-\xff]", b" ", bytes(range(256)))  # as the indexer cuts
    pieces = set()
    for text in _passages():
        pieces.update(text.encode().translate(cuts).split())
    words = sorted({piece.strip(b".,:;'").decode() for piece in pieces})
    random.Random(0).shuffle(words)
    queries = ir.Topics.read(data_folder() / "bench/enwiki-passages/queries.tsv").texts
    work = {
        f"{len(words):,} distinct words, 50,000 a call": [
            words[start : start + 50_000] for start in range(0, len(words), 50_000)
        ],
        f"{len(queries):,} queries, in one call": [queries],
        f"{len(queries):,} queries, one a call": [[query] for query in queries],
    }
    for code in ("zh", "th"):
        texts = texts_of(data_folder() / "multilingual" / QUESTION_SETS[code]) * 10
        work[f"{sum(map(len, texts)):,} characters of {code}"] = [texts]
    rows = [
        [name, f"{best_seconds(lambda c=calls: [len(analyzer.tokens(t)[0]) for t in c]):.3f}"]
        for name, calls in work.items()
    ]
    print_table(["Input", "Seconds"], rows)


def lucene_agreement(texts: list[str]) -> tuple[int, float, float]:
    """Lucene's number of tokens, the share of those that we give, and that of ours it gives."""
    n_theirs = n_ours = n_shared = 0
    for start in range(0, len(texts), 5000):
        part = texts[start : start + 5000]
        tokens, offsets = ir.Analyzer().tokens(part)
        analysed = zip(ir.LuceneAnalyzer().terms_of(part), pairwise(offsets), strict=True)
        for terms, (first, end) in analysed:
            theirs, ours = Counter(filter(None, terms)), Counter(filter(None, tokens[first:end]))
            n_theirs += theirs.total()
            n_ours += ours.total()
            n_shared += (theirs & ours).total()
    return n_theirs, n_shared / n_theirs, n_shared / n_ours


def lucene() -> None:
    samples = {
        "SciFact": texts_of(data_folder() / "adhoc/scifact/corpus.jsonl.gz"),
        "Wikipedia passages": _passages(),
    }
    rows = []
    for name, texts in samples.items():
        n_tokens, *shares = lucene_agreement(texts)
        rows.append([name, f"{n_tokens:,}", *(f"{share:.3%}" for share in shares)])
    print_table(["Text", "Lucene's tokens", "Of Lucene's, in ours", "Of ours, in Lucene's"], rows)


def _passages() -> list[str]:
    return texts_of(sorted((data_folder() / "bench/enwiki-passages").rglob("*.jsonl.gz")))


def texts_of(sources: Path | list[Path]) -> list[str]:
    return [text for batch in read_documents(sources) for text in batch.texts()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    parts.add_parser("languages").set_defaults(part=languages)
    parts.add_parser("speed").set_defaults(part=speed)
    parts.add_parser("lucene").set_defaults(part=lucene)
    parser.parse_args().part()
