"""Encoding, dense search and reranking, bitext, and training an encoder.

A call loads its model, as the command does. The commands also import torch and transformers.
"""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ir_lab as ir
from benchmarks.corpora import shards
from benchmarks.harness import data_folder
from benchmarks.sweep.cases import Job, case, made
from benchmarks.sweep.learning import passage_index, searched

_SCRATCH = "scratch(layers=1, width=64, heads=2, vocabulary=1000)"


def _documents(n_passages: int, joined: int = 1) -> Path:
    """Wikipedia's passages, `joined` to a document."""

    def write(path: Path) -> None:
        passages = pl.read_ndjson(shards("55k")[0]).head(n_passages)
        documents = passages.group_by(n=pl.int_range(pl.len()) // joined, maintain_order=True)
        documents.agg(pl.first("id"), pl.col("contents").str.join(" ")).drop("n").write_ndjson(path)

    return made(f"dense-{n_passages}-by-{joined}.jsonl", write)


def _encode(scale: float, folder: Path, joined: int = 1) -> Job:
    documents, index = _documents(round(40 * scale), joined), folder / "index"
    passages = joined > 1

    def call() -> object:
        return ir.VectorIndex.build(documents, index, "minilm", passages=passages, overwrite=True)

    flags = ["--encoder", "minilm", "--overwrite", *(["--passages"] if passages else [])]
    return Job(["encode", documents, *flags, "-o", index], call, [documents])


case("encode")(_encode)
case("encode", "long documents", sibling="encode")(partial(_encode, joined=30))


def _vectors(n: int) -> Path:
    """Vectors about a thousand centres, since real ones cluster too."""

    def write(path: Path) -> None:
        centres = np.random.default_rng(0).standard_normal((1000, 384), np.float32)
        rng = np.random.default_rng(n)
        np.save(path, centres[rng.integers(1000, size=n)] + rng.standard_normal((n, 384), "f"))

    return made(f"dense-{n}.npy", write)


def _ids(n: int) -> Path:
    return made(f"dense-{n}.ids", lambda path: path.write_text("\n".join(map(str, range(n)))))


@case("encode", "own vectors")
def _import_vectors(scale: float, folder: Path) -> Job:
    n, index = round(40_000 * scale), folder / "index"
    vectors, ids = _vectors(n), _ids(n)

    def call() -> object:
        return ir.VectorIndex.from_vectors(vectors, ids, index, similarity="cosine", overwrite=True)

    flags = ["--ids", ids, "--similarity", "cosine", "--overwrite"]
    return Job(["encode", vectors, *flags, "-o", index], call, [vectors, ids])


def _search(scale: float, folder: Path, k: int = 10, approximate: str | None = None) -> Job:
    n = round(40_000 * scale)
    index = made(
        f"dense-{n}-index", lambda path: ir.VectorIndex.from_vectors(_vectors(n), _ids(n), path)
    )
    (topics, _), vectors = searched(1000, 10), _vectors(1000)

    def call() -> None:
        queries = ir.Topics.read(topics)
        by_id = dict(zip(queries.ids, np.load(vectors), strict=True))
        options = {"k": k, "approximate": approximate, "query_vectors": by_id}
        ir.DenseRetrieve(ir.VectorIndex.open(index), **options).run(queries).write(folder / "run")

    if approximate:
        call()  # the first search builds the structure, and the index keeps it
    flags = ["-k", k, "--query-vectors", vectors]
    flags += ["--approximate", approximate] if approximate else []
    return Job(["search", index, topics, *flags, "-o", folder / "run"], call, [_vectors(n)], n)


case("search", "dense")(_search)
case("search", "dense, k=1000", sibling="search: dense")(partial(_search, k=1000))
case("search", "dense, ivf", sibling="search: dense")(partial(_search, approximate="ivf"))


@case("rerank", "cross-encoder")
def _rerank(scale: float, folder: Path) -> Job:
    index, (topics, run) = passage_index(), searched(round(20 * scale), 2)

    def call() -> None:
        stage = ir.NeuralRerank(ir.Index.open(index), "ms-marco-minilm")
        stage.transform(ir.Topics.read(topics), ir.Run.read(run))[1].write(folder / "run")

    command = ["rerank", "ms-marco-minilm", index, topics, run, "-o", folder / "run"]
    return Job(command, call, [topics, run])


def _captions(n: float) -> list[Path]:
    """The first lines of Multi30k, in English and in German."""

    def write(path: Path) -> None:
        lines = pl.read_lines(data_folder() / "bitext" / "multi30k" / f"train{path.suffix}.gz")
        path.write_text("\n".join(lines.to_series().head(round(n))) + "\n", encoding="utf-8")

    return [made(f"dense-{round(n)}.{language}", write) for language in ("en", "de")]


def _bitext(scale: float, folder: Path, verb: str) -> Job:
    files, output = _captions(100 * scale), folder / "pairs.tsv"

    def call() -> object:
        encoder = ir.Encoder("minilm")
        if verb == "evaluate":
            return ir.evaluate_bitext(ir.Bitext.read(*files), encoder)
        if verb == "filter":
            return ir.filter_bitext(ir.Bitext.read(*files), encoder).kept.write(output)
        return ir.mine_bitext(ir.MiningSet.read(*files), encoder).pairs.write(output)

    flags = ["--encoder", "minilm", *([] if verb == "evaluate" else ["-o", output])]
    return Job(["bitext", verb, *files, *flags], call, files)


case("bitext evaluate")(partial(_bitext, verb="evaluate"))
for _verb in ("mine", "filter"):
    case(f"bitext {_verb}", sibling="bitext evaluate")(partial(_bitext, verb=_verb))


def _training(scale: float, folder: Path, verb: str) -> Job:
    """Training never replaces a model, so the call and the command each have a folder."""
    files = _captions(200 * scale)
    train = ir.train_encoder if verb == "train" else ir.pretrain_encoder

    def call() -> None:
        schedule = ir.Schedule(epochs=1)
        train(ir.Bitext.read(*files), folder / "called", start=_SCRATCH, schedule=schedule)
        shutil.rmtree(folder / "called")

    flags = ["--start", _SCRATCH, "--epochs", 1]
    return Job(["encoder", verb, *files, *flags, "-o", folder / "model"], call, files)


case("encoder train")(partial(_training, verb="train"))
case("encoder pretrain", sibling="encoder train")(partial(_training, verb="pretrain"))
