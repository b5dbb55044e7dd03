"""Encoding against sentence-transformers, and exact search against Faiss' flat index.

python -m benchmarks.dense_speed [minilm] [labse] [search]
"""

import sys
from functools import partial
from itertools import product

import numpy as np

import ir_lab as ir
from benchmarks.harness import WORK, best_seconds, data_folder, print_table
from ir_lab.core.nearest import unit_length
from ir_lab.formats.documents import read_documents

# (number of texts, the batch sizes among which the library's best is sought)
SAMPLES = {
    ("minilm", "short"): (2000, (32, 128, 512)),
    ("minilm", "long"): (128, (2, 8, 32)),
    ("labse", "short"): (400, (32, 64, 128)),
    ("labse", "long"): (40, (2, 4, 8)),
}
N_VECTORS, DIMENSION = 1_000_000, 384


def texts_of(kind, n):
    if kind == "short":
        sentences = (data_folder() / "bitext/tatoeba").glob("*-eng.eng")
        texts = [line for path in sorted(sentences) for line in path.read_text().splitlines()]
    else:
        batches = read_documents(data_folder() / "adhoc/scifact/corpus.jsonl.gz")
        texts = [text for batch in batches for text in batch.texts()]
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:n]]


def encoding_rows(name):
    from sentence_transformers import SentenceTransformer

    ours = ir.Encoder(name)
    default = SentenceTransformer(ours.name)
    tuned = SentenceTransformer(ours.name, model_kwargs={"dtype": ours.precision})
    for kind in ("short", "long"):
        n, sizes = SAMPLES[name, kind]
        texts = texts_of(kind, n)
        for model in (ours, default, tuned):
            model.encode(texts[: n // 12])

        def tuned_seconds(attention, size, texts=texts):
            tuned.transformers_model.set_attn_implementation(attention)
            return best_seconds(partial(tuned.encode, texts, batch_size=size), repeats=1)

        tried = {setting: tuned_seconds(*setting) for setting in product(("sdpa", "eager"), sizes)}
        setting = min(tried, key=tried.get)
        best = min(tried[setting], tuned_seconds(*setting))
        expected, found = [], []
        plain = best_seconds(partial(keep, expected, default.encode, texts), repeats=1)
        own = best_seconds(partial(keep, found, ours.encode, texts), repeats=2)
        yield [
            f"{name}, {kind}",
            f"{n / own:,.1f}",
            f"{n / plain:,.1f}",
            f"{plain / own:.1f}x",
            f"{n / best:,.1f} ({setting[0]}, {setting[1]})",
            f"{best / own:.2f}x",
            f"{(found[0] * unit_length(expected[0])).sum(axis=1).min():.5f}",
        ]


def keep(results, work, *arguments):
    results.append(work(*arguments))


def random_index():
    path = WORK / "random-vectors"
    if path.exists():
        return ir.VectorIndex.open(path)
    vectors = np.random.default_rng(0).standard_normal((N_VECTORS, DIMENSION), np.float32)
    return ir.VectorIndex.from_vectors(vectors, range(N_VECTORS), path, similarity="cosine")


def search_rows():
    import faiss

    index = random_index()
    flat = faiss.IndexFlatIP(DIMENSION)
    flat.add(index.vectors)
    queries = unit_length(np.random.default_rng(1).standard_normal((1000, DIMENSION), np.float32))
    vectors = {str(number): query for number, query in enumerate(queries)}
    for n, k in [(1, 10), (50, 1000), (1000, 10), (1000, 1000)]:
        topics = ir.Topics.from_dict(dict.fromkeys(list(vectors)[:n], "unused"))
        stage, runs, results = ir.DenseRetrieve(index, k=k, query_vectors=vectors), [], []
        own = best_seconds(partial(keep, runs, stage.run, topics))
        peer = best_seconds(partial(keep, results, flat.search, queries[:n], k))
        found = runs[0].row_doc_ids.cast(int).to_numpy().reshape(n, k)
        shared = np.mean([np.isin(a, b).mean() for a, b in zip(found, results[0][1], strict=True)])
        yield [f"{n:,}", k, f"{own:.3f}", f"{peer:.3f}", f"{peer / own:.2f}x", f"{shared:.3%}"]


def main(parts):
    if models := [part for part in parts if part != "search"]:
        header = ["Texts/s", "ir_lab", "Default", "Ratio", "Best settings", "Ratio", "Least cosine"]
        print_table(header, (row for name in models for row in encoding_rows(name)))
    if "search" in parts:
        header = ["Topics", "k", "ir_lab, s", "Faiss, s", "Ratio", "Same documents"]
        print_table(header, search_rows())


if __name__ == "__main__":
    main(sys.argv[1:] or ["minilm", "labse", "search"])
