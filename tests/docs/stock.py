"""One small made-up collection, under every file name and format that the manual uses."""

import gzip
import io
import json
import re
import tarfile
import zipfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ir_lab as ir

FILLER = "the of a in at high low speed flow test model theory result method data effect".split()  # noqa: SIM905
SUBJECTS = [
    "wing flutter swept aircraft",
    "boundary layer laminar turbulent",
    "heat transfer wall temperature",
    "shock wave nozzle pressure",
    "guitar string chord music",
    "king woman man queen",
    "breakfast lunch dinner bread",
    "tractor field harvest wheat",
    "river canal boat bridge",
    "stock market price share",
    "cell protein gene tissue",
    "compiler program memory code",
]


def _about(subject, rng):
    own, other = subject.split(), rng.choice(SUBJECTS).split()
    words = [*rng.choice(own, rng.integers(2, 7)), *rng.choice(other, 3), *rng.choice(FILLER, 10)]
    return " ".join(rng.permutation(words))


_rng = np.random.default_rng(0)
DOCUMENTS = {str(n): _about(SUBJECTS[n % 12], _rng) for n in range(1, 193)}
TOPICS = {
    str(n): " ".join([*SUBJECTS[n % 12].split()[n // 13 :][:2], FILLER[n % 16]])
    for n in range(1, 37)
}
GRADES = [
    (t, d, 1 + int(d) % 5 // 4) for t in TOPICS for d in DOCUMENTS if (int(d) - int(t)) % 12 == 0
]
TEXTS = list(DOCUMENTS.values())
SENTENCES = [" ".join(text.split()[:6]) for text in TEXTS[:24]]
TRANSLATIONS = [" ".join(f"{word}en" for word in text.split()) for text in SENTENCES]
# The tiny encoder that stands in for LaBSE knows only syllables, and mining has to find something.
SYLLABLES = [
    " ".join(a + b for a in _rng.choice([*"bdklmnprst"], 4) for b in "ao") for _ in SENTENCES
]
RECORDS = [{"_id": d, "title": " ".join(x.split()[:3]), "text": x} for d, x in DOCUMENTS.items()]


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def jsonl(records):
    return lines(map(json.dumps, records))


def beir_qrels(grades):
    return "query-id\tcorpus-id\tscore\n" + lines("\t".join(map(str, row)) for row in grades)


def smart(texts):
    return lines(f".I {own}\n.W\n{text}" for own, text in texts.items())


def letor(part):
    rng = np.random.default_rng(part)
    return lines(
        f"{int(a + noise > 0.7)} qid:{part * 100 + row // 8} 1:{a:.3f} 2:{b:.3f}"
        for row, (a, b, noise) in enumerate(rng.standard_normal((160, 3)))
    )


def conll(texts):
    def tagged(word):
        return f"{word} DT O" if word in FILLER else f"{word} NN B-NP"

    return lines(lines(map(tagged, text.split())) for text in texts)


def word_vectors(texts):
    words = sorted(set(" ".join(texts).split()))
    rng = np.random.default_rng(0)
    return lines(f"{word} {' '.join(map(str, rng.standard_normal(8)))}" for word in words)


def numbered(prefix, texts):
    return lines(f"{prefix}-{n}\t{text}" for n, text in enumerate(texts))


def array(n_rows):
    np.save(saved := io.BytesIO(), np.random.default_rng(n_rows).standard_normal((n_rows, 8)))
    return saved.getvalue()


def scifact_zip():
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, text in SCIFACT.items():
            archive.writestr(f"scifact/{name}", text)
    return saved.getvalue()


def cacm_tar():
    with tarfile.open(fileobj=(saved := io.BytesIO()), mode="w") as archive:
        for doc_id, text in DOCUMENTS.items():
            page, member = f"<html>{text}</html>".encode(), tarfile.TarInfo(f"{doc_id}.html")
            member.size = len(page)
            archive.addfile(member, io.BytesIO(page))
    return saved.getvalue()


def index(path):
    return ir.Index.build(RECORDS, path)


def run(path, model="bm25"):
    with TemporaryDirectory() as scratch:
        retrieve = ir.Retrieve(index(Path(scratch, "index")), model)
        retrieve.run(ir.Topics.from_dict(TOPICS)).write(path)


def ciff(path):
    with TemporaryDirectory() as scratch:
        ir.export_ciff(index(Path(scratch, "index")), path)


def click_log(path, seed):
    """In our own layout, which is known by the contents."""
    with TemporaryDirectory() as scratch:
        run(Path(scratch, "run"))
        Path(scratch, "qrels").write_text(QRELS)
        logged, qrels = ir.Run.read(Path(scratch, "run")), ir.Qrels.read(Path(scratch, "qrels"))
        log = ir.simulate_clicks(logged, qrels, clicks=5000, cutoff=10, randomise="swap", seed=seed)
        log.write(Path(scratch, "log.tsv.gz"))
        path.write_bytes(Path(scratch, "log.tsv.gz").read_bytes())


QRELS = lines(f"{topic} 0 {doc} {grade}" for topic, doc, grade in GRADES)
SCIFACT = {
    "corpus.jsonl": jsonl(RECORDS),
    "queries.jsonl": jsonl({"_id": topic, "text": text} for topic, text in TOPICS.items()),
    "qrels/train.tsv": beir_qrels(row for row in GRADES if int(row[0]) <= 24),
    "qrels/test.tsv": beir_qrels(row for row in GRADES if int(row[0]) > 24),
}
COLLECTION = """
[collections.stock]
documents = "corpus.jsonl"
topics = "topics.tsv"
qrels = "qrels.txt"
"""

# Names, and their text, their bytes, a folder's files or a function that writes to a path.
FILES = {
    "corpus.jsonl corpus.jsonl.gz wiki-*.jsonl.gz": jsonl(RECORDS),
    "topics.tsv": lines(f"{topic}\t{text}" for topic, text in TOPICS.items()),
    "qrels.txt train-qrels.txt robust03_qrels.txt.gz qrels.cacm.txt": QRELS,
    "indexes/corpus indexes/cranfield": index,
    "runs/bm25.trec input.uwmtCR0.gz": run,
    "runs/lm.trec input.pircRBa1.gz": partial(run, model="ponte-croft"),
    "runs/dense.trec input.aplrob03a.gz": partial(run, model="tfidf"),
    "study.toml": f'{COLLECTION}\n[systems]\nbm25 = "bm25"\nlm = "dirichlet"\n',
    "more/": {"more.tsv": numbered("more", SENTENCES)},
    "my-words.txt": lines(FILLER[:5]),
    # Public collections
    "scifact/": SCIFACT,
    "scifact.zip": scifact_zip(),
    "cran.all.1400 cacm.all": smart(DOCUMENTS),
    "cran.qry query.text": smart(TOPICS),
    "cranqrel": lines(f"{topic} {doc} {5 - grade}" for topic, doc, grade in GRADES),
    "qrels.text": lines(f"{topic:0>2} {doc:0>4} 0 0" for topic, doc, _ in GRADES),
    "cacm.tar.gz": cacm_tar(),
    "topics.cacm.txt": lines(
        f"<DOC>\n<DOCNO> {t} </DOCNO>\n{x}\n</DOC>" for t, x in TOPICS.items()
    ),
    "robust04.ciff.gz": ciff,
    # Vectors
    "vectors/": {
        "part.jsonl": jsonl(
            {"id": own, "vector": dict.fromkeys(text.split(), 2)} for own, text in DOCUMENTS.items()
        )
    },
    "weighted-topics.jsonl": jsonl(
        {"id": topic, "vector": dict.fromkeys(text.split(), 3)} for topic, text in TOPICS.items()
    ),
    "docs.npy": array(len(DOCUMENTS)),
    "topics.npy": array(len(TOPICS)),
    "ids.txt": lines(DOCUMENTS),
    # Learning to rank
    **{f"S{part}.txt": letor(part) for part in range(1, 6)},
    "trainSample.gz": partial(click_log, seed=0),
    "testSample.gz": partial(click_log, seed=1),
    # Translations
    "train.en test.en crawl.en": lines(SENTENCES),
    "train.de test.de crawl.de": lines(TRANSLATIONS),
    "news.es dev.es": numbered("es", SYLLABLES),
    "news.oci dev.oci": numbered("oci", [f"{text} ." for text in SYLLABLES]),
    "dev.gold": lines(f"oci-{n}\tes-{n}" for n in range(12)),
    # Language
    "ptb.train.txt": lines(TEXTS),
    "ptb.valid.txt ptb.test.txt messages.txt queries.txt": lines(SENTENCES),
    "glove.6B.100d.txt": word_vectors(TEXTS),
    "questions-words.txt": ": family\nman king woman queen\nwoman queen man king\n",
    "wordsim353.tsv simlex999.txt": "king\tqueen\t9\nlunch\tdinner\t7\nwing\tbread\t1\n",
    "SMSSpamCollection": lines(
        f"{'spam' if 'stock' in text or 'price' in text else 'ham'}\t{text}" for text in TEXTS
    ),
    "train.txt": conll(TEXTS[:40]),
    "test.txt": conll(TEXTS[40:50]),
}


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, dict):
        for name, inner in contents.items():
            write(path / name, inner)
    elif callable(contents):
        contents(path)
    else:
        raw = contents if isinstance(contents, bytes) else contents.encode()
        path.write_bytes(gzip.compress(raw) if path.suffix == ".gz" else raw)


def stock(folder, code):
    """Write each file that `code` reads before it has made it."""
    if "study.toml" in code:
        code += COLLECTION
    # input.{a,b}.gz names input.a.gz and input.b.gz.
    code = re.sub(
        r"([\w.]+)\{([\w,]+)\}([\w.]*)",
        lambda found: " ".join(found[1] + own + found[3] for own in found[2].split(",")),
        code,
    )
    for names, contents in FILES.items():
        for name in names.split():
            end = "" if name.endswith("/") else r"(?![\w.-])"
            first = re.search(rf'(-o |build\(.*, ")?(?<![\w./-]){re.escape(name)}{end}', code)
            if first and not first[1]:
                write(folder / name.replace("*", "00"), contents)
