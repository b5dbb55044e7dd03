"""Indexing in every format and script, and the verbs that look at an index or convert it."""

import io
import json
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

import ir_lab as ir
from benchmarks.corpora import shards
from benchmarks.harness import data_folder
from benchmarks.sweep.cases import Job, case, made

PASSAGES = 20_000  # 10 MB of text
Write = Callable[[pl.DataFrame, Path], object]


def passages(scale: float) -> pl.DataFrame:
    def write(path: Path) -> None:
        table = pl.read_ndjson(shards("550k")[-5:]).head(round(PASSAGES * scale))
        table.select("id", text=pl.col("contents").str.replace_all(r"\s", " ")).write_parquet(path)

    return pl.read_parquet(made(f"reading-{scale}.parquet", write))


def text_bytes(table: pl.DataFrame) -> int:
    return int(table["text"].str.len_bytes().sum())


def articles(table: pl.DataFrame) -> pl.DataFrame:
    """Whole articles, of 15 kB on average."""
    page = pl.col("id").str.split("-").list.first()
    return table.group_by(page, maintain_order=True).agg(pl.col("text").str.join("\n"))


def books(table: pl.DataFrame) -> pl.DataFrame:
    """Documents of half a megabyte."""
    number = (pl.int_range(pl.len()) // 1000).alias("id")
    return table.group_by(number, maintain_order=True).agg(pl.col("text").str.join("\n"))


def spliced(source: str, piece: int, table: pl.DataFrame) -> pl.DataFrame:
    """As many bytes in another language: random pieces of real text, of about `piece` characters.

    The real text is short. Pieces are cut anywhere, so that the vocabulary keeps growing.
    """
    with xopen(data_folder() / "multilingual" / source, encoding="utf-8") as file:
        real = " ".join(p["context"] for a in json.load(file)["data"] for p in a["paragraphs"])
    per_text = max(
        1, round(text_bytes(table) / len(table) * len(real) / len(real.encode()) / piece)
    )
    starts = np.random.default_rng(0).integers(len(real) - piece, size=(len(table), per_text))
    texts = ["".join(real[at : at + piece] for at in own) for own in starts.tolist()]
    return table.with_columns(text=pl.Series(texts))


def jsonl(table: pl.DataFrame, path: Path) -> None:
    with xopen(path, "wb", threads=0) as file:
        file.write(table.write_ndjson().encode())


def escaped_jsonl(table: pl.DataFrame, path: Path) -> None:
    """As BEIR's: a title, and metadata whose keys vary."""
    with path.open("w") as file:
        for i, (doc_id, text) in enumerate(table.rows()):
            extra = {"url": f"/{doc_id}"} if i % 2 else {}
            item = {"_id": doc_id, "title": text[:20], "text": text[20:], "metadata": extra}
            print(json.dumps(item), file=file)


def ragged_jsonl(table: pl.DataFrame, path: Path) -> None:
    """Only some documents have a title, or a year."""
    with path.open("w") as file:
        for i, (doc_id, text) in enumerate(table.rows()):
            extra = [{}, {"title": text[:20]}, {"year": i}][i % 3]
            print(json.dumps({"id": doc_id, "text": text, **extra}), file=file)


def lines(template: str, table: pl.DataFrame, path: Path) -> None:
    with xopen(path, "w", encoding="utf-8", threads=0) as file:
        file.writelines(template.format(*row) for row in table.rows())


def squad(table: pl.DataFrame, path: Path) -> None:
    paragraphs = [{"context": text, "qas": []} for text in table["text"]]
    path.write_text(json.dumps({"data": [{"title": "Wikipedia", "paragraphs": paragraphs}]}))


def pages(table: pl.DataFrame) -> dict[str, str]:
    top = "<!DOCTYPE html><html><head><style>p {margin: 0}</style></head><body><p>"
    linked = table["text"].str.replace_all(r"\b([A-Z]\w{7,})", '<a href="/$1">$1</a>')
    texts = top + linked.str.replace_all("\n", "</p>\n<p>") + "</p></body></html>"
    return dict(zip(table["id"] + ".html", texts, strict=True))


def text_files(table: pl.DataFrame) -> dict[str, str]:
    return dict(zip(table["id"] + ".txt", table["text"], strict=True))


def folder(files: Callable, table: pl.DataFrame, path: Path) -> None:
    path.mkdir()
    for name, text in files(table).items():
        (path / name).write_text(text, encoding="utf-8")


def zipped(table: pl.DataFrame, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("wiki/corpus.jsonl", table.write_ndjson())


def tarred(table: pl.DataFrame, path: Path) -> None:
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, text in text_files(table).items():
            member = tarfile.TarInfo(name)
            member.size = len(data := text.encode())
            archive.addfile(member, io.BytesIO(data))


def small_shards(table: pl.DataFrame, path: Path) -> None:
    """Files of 100 kB."""
    path.mkdir()
    for i, part in enumerate(table.iter_slices(200)):
        lines(TREC, part, path / f"la{i:04}")


TREC = "<DOC>\n<DOCNO> {} </DOCNO>\n<TEXT>\n<P>\n{}\n</P>\n</TEXT>\n</DOC>\n"


def indexing(
    name: str, write: Write, shape: Callable | None = None, **options: object
) -> Callable[[float, Path], Job]:
    """`write` saves the passages, as `shape` changes them, under `name`."""

    def prepare(scale: float, out: Path) -> Job:
        table = passages(scale)
        source = made(f"reading-{scale}-{name}", partial(write_shaped, table))
        flags = [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items()]
        return Job(
            ["index", source, "-o", out / "index", "--overwrite", *flags],
            lambda: ir.Index.build(source, out / "index", overwrite=True, **options),
            [source],
            text_bytes(table),
        )

    def write_shaped(table: pl.DataFrame, path: Path) -> None:
        write(shape(table) if shape else table, path)

    return prepare


def in_language(language: str, source: str, piece: int) -> Callable[[float, Path], Job]:
    return indexing(f"{language}.jsonl", jsonl, partial(spliced, source, piece), language=language)


case("index")(indexing("plain.jsonl", jsonl))
for variant, prepare in {
    "gzipped JSONL": indexing("plain.jsonl.gz", jsonl),
    "BEIR's JSONL": indexing("beir.jsonl", escaped_jsonl),
    "JSONL with uneven keys": indexing("ragged.jsonl", ragged_jsonl),
    "a JSON list": indexing("list.json", pl.DataFrame.write_json),
    "TSV": indexing("plain.tsv", partial(lines, "{}\t{}\n")),
    "CSV": indexing("plain.csv", pl.DataFrame.write_csv),
    "CSV with line breaks": indexing("articles.csv", pl.DataFrame.write_csv, articles),
    "Parquet": indexing("plain.parquet", pl.DataFrame.write_parquet),
    "TREC SGML": indexing("plain.trec", partial(lines, TREC)),
    "TREC SGML, --fields": indexing("plain.trec", partial(lines, TREC), fields="text"),
    "TREC SGML in small files": indexing("disk", small_shards),
    "SMART": indexing("plain.all", partial(lines, ".I {}\n.W\n{}\n")),
    "SQuAD": indexing("squad.json", squad),
    "a folder of articles": indexing("texts", partial(folder, text_files), articles),
    "a folder of HTML": indexing("pages", partial(folder, pages), articles),
    "JSONL in a zip": indexing("beir.zip", zipped),
    "articles in a tar.gz": indexing("texts.tar.gz", tarred, articles),
    "long documents": indexing("books.jsonl", jsonl, books),
    "Russian": in_language("ru", "xquad/xquad.ru.json.gz", 140),
    "Arabic": in_language("ar", "xquad/xquad.ar.json.gz", 140),
    "Chinese": in_language("zh", "xquad/xquad.zh.json", 12),
    "Japanese": in_language("ja", "jsquad/valid-v1.3.json.gz", 12),
    "Thai": in_language("th", "xquad/xquad.th.json.gz", 25),
    "--positions": indexing("plain.jsonl", jsonl, positions=True),
}.items():
    case("index", variant, sibling="index")(prepare)


def plain_file(scale: float) -> Path:
    return made(f"reading-{scale}-plain.jsonl", partial(jsonl, passages(scale)))


def plain_index(scale: float) -> Path:
    return made(f"reading-{scale}-index", partial(ir.Index.build, plain_file(scale)))


@case("index", "dicts in memory", sibling="index")
def in_memory(scale: float, out: Path) -> Job:
    """A command can only read the same documents from a file."""
    job, documents = indexing("plain.jsonl", jsonl)(scale, out), passages(scale).to_dicts()
    return job._replace(call=lambda: ir.Index.build(documents, out / "index", overwrite=True))


@case("index", "ir_datasets", sibling="index")
def from_ir_datasets(scale: float, out: Path) -> Job:
    """A data set of local files, which only this process knows. The command reads its file."""
    import ir_datasets

    job = indexing("plain.tsv", partial(lines, "{}\t{}\n"))(scale, out)
    ir_datasets.registry.register(f"sweep-{scale}", ir_datasets.create_dataset(job.inputs[0]))
    return job._replace(
        call=lambda: ir.Index.build(f"irds:sweep-{scale}", out / "index", overwrite=True)
    )


@case("index", "--impacts", sibling="index")
def impacts(scale: float, out: Path) -> Job:
    """Each passage's distinct words, with random weights. The units are the file's bytes."""

    def write(path: Path) -> None:
        rng = np.random.default_rng(0)
        with path.open("w") as file:
            for doc_id, text in passages(scale / 2).rows():
                words = text.lower().split()
                vector = dict(zip(words, rng.integers(1, 300, len(words)).tolist(), strict=True))
                print(json.dumps({"id": doc_id, "contents": "", "vector": vector}), file=file)

    source = made(f"reading-{scale}-vectors.jsonl", write)
    return Job(
        ["index", source, "-o", out / "index", "--overwrite", "--impacts"],
        lambda: ir.Index.build(source, out / "index", overwrite=True, impacts=True),
        [source],
    )


@case("index", "--append", sibling="index")
def append(scale: float, out: Path) -> Job:
    """As many passages again, each time to a copy of the index."""
    table = passages(scale)
    renamed = table.with_columns(id="more-" + pl.col("id"))
    source = made(f"reading-{scale}-more.jsonl", partial(jsonl, renamed))
    copies = (shutil.copytree(plain_index(scale), out / str(n)) for n in count())
    spare = [next(copies) for _ in range(3)]
    return Job(
        ["index", source, "-o", next(copies), "--append"],
        lambda: ir.Index.open(spare.pop()).append(source),
        [source],
        text_bytes(table),
    )


@case("index", "--engine lucene")
def lucene(scale: float, out: Path) -> Job:
    source = plain_file(scale / 4)
    return Job(
        ["index", source, "-o", out / "index", "--overwrite", "--engine", "lucene"],
        lambda: ir.LuceneIndex.build(source, out / "index", overwrite=True),
        [source],
    )


@case("info")
def info(scale: float, out: Path) -> Job:
    def call() -> None:
        index = ir.Index.open(folder)
        index.verify()
        index.summary()
        index.term_table(None, 10)

    folder = plain_index(scale)
    return Job(["info", folder], call, [folder])


@case("check")
def check(scale: float, out: Path) -> Job:
    """A run of 1,000 results for each of 300 topics, with its top results as the qrels."""
    index = plain_index(scale)

    def write(path: Path) -> None:
        path.mkdir()
        topics = ir.Topics.read(shards("550k")[0].with_name("queries.tsv"))[: round(300 * scale)]
        run = ir.Retrieve(ir.Index.open(index)).run(topics)
        judged = run.top(20).to_frame().select("topic_id", "doc_id", grade=1)
        answered = set(judged["topic_id"])
        texts = {i: text for i, text in topics.to_dict().items() if i in answered}
        ir.Topics.from_dict(texts).write(path / "topics")
        ir.Qrels.from_frame(judged).write(path / "qrels")
        run.write(path / "run")

    folder = made(f"reading-{scale}-checked", write)
    given = {"index": index, **{name: folder / name for name in ("topics", "qrels", "run")}}
    flags = [f"--{name}={path}" for name, path in given.items()]
    return Job(["check", *flags], lambda: ir.check(**given), [folder])


@case("export", sibling="index")
def export(scale: float, out: Path) -> Job:
    index = plain_index(scale)
    return Job(
        ["export", index, "-o", out / "index.ciff"],
        lambda: ir.export_ciff(ir.Index.open(index), out / "index.ciff"),
        [index],
        text_bytes(passages(scale)),
    )


@case("import", sibling="index")
def import_(scale: float, out: Path) -> Job:
    index = ir.Index.open(plain_index(scale))
    source = made(f"reading-{scale}.ciff", partial(ir.export_ciff, index))
    return Job(
        ["import", source, "-o", out / "index", "--overwrite"],
        lambda: ir.import_index(source, out / "index", overwrite=True),
        [source],
        text_bytes(passages(scale)),
    )
