"""ciff-toolkit's own reader and writer stand on the other side of every file here."""

import gzip
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from ciff_toolkit.ciff_pb2 import DocRecord, Header, Posting, PostingsList
from ciff_toolkit.read import CiffReader
from ciff_toolkit.write import CiffWriter, MessageWriter

import ir_lab as ir
from ir_lab.index.building import Budget
from ir_lab.interop import ciff, ciff_export

ENGLISH = ir.Analyzer()
BAGS = {"d0": {"wing": 2, "flow": 1}, "d1": {}, "d2": {"flow": 300, "é": 1}, "d3": {"wing": 1}}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def messages(bags, *, only=None, rounded=lambda length: length):
    """The header, lists and records that Anserini's exporter would write."""
    vocabulary = sorted({term for bag in bags.values() for term in bag})
    lists = []
    for term in (term for term in vocabulary if only is None or term in only):
        held = {doc: bag[term] for doc, bag in enumerate(bags.values()) if term in bag}
        gaps = np.diff([0, *held]).tolist()
        postings = [Posting(docid=g, tf=tf) for g, tf in zip(gaps, held.values(), strict=True)]
        lists.append(
            PostingsList(term=term, df=len(held), cf=sum(held.values()), postings=postings)
        )
    lengths = [sum(bag.values()) for bag in bags.values()]
    records = [
        DocRecord(docid=doc, collection_docid=doc_id, doclength=rounded(lengths[doc]))
        for doc, doc_id in enumerate(bags)
    ]
    header = Header(
        version=1,
        num_postings_lists=len(lists),
        num_docs=len(bags),
        total_postings_lists=len(vocabulary),
        total_docs=len(bags),
        total_terms_in_collection=sum(lengths),
        average_doclength=sum(lengths) / len(bags),
    )
    return header, lists, records


def write(header, lists, records, path="in.ciff"):
    with CiffWriter(path) as writer:
        writer.write_header(header)
        writer.write_postings_lists(lists)
        writer.write_documents(records)
    return Path(path)


def read(path):
    with CiffReader(path) as reader:
        header = reader.read_header()
        header.description = ""
        return header, list(reader.read_postings_lists()), list(reader.read_documents())


def bags_of(texts):
    return {doc_id: Counter(ENGLISH.terms(text)) for doc_id, text in texts.items()}


def ranked(index, model, topics):
    return ir.Retrieve(index, model).run(topics).to_dict()


@pytest.fixture(scope="module")
def texts():
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, 60, 400)
    words = [[f"w{n % 900}" for n in rng.zipf(1.2, size)] for size in sizes]
    return {f"doc{n}": " ".join(own) for n, own in zip(rng.permutation(400), words, strict=True)}


@pytest.fixture(scope="module")
def built(texts, tmp_path_factory):
    pairs = list(texts.items())
    return ir.Index.build(pairs[:150], tmp_path_factory.mktemp("ciff") / "i").append(pairs[150:])


TOPICS = ir.Topics.from_dict({"1": "w1 w7 w30", "2": "the w2 w2 w11", "3": "w5 nowhere"})


@pytest.mark.parametrize("name", ["out.ciff", "out.ciff.gz"])
def test_the_toolkit_reads_the_counts_of_the_index_in_an_export(built, texts, name, monkeypatch):
    monkeypatch.setattr(ciff_export, "_AT_ONCE", 128)
    ir.export_ciff(built, name)

    assert read(name) == messages(bags_of(texts))


def test_an_export_has_the_bytes_that_the_toolkit_would_write(built):
    ir.export_ciff(built, "ours.ciff", threads=2)
    with CiffReader("ours.ciff") as reader:
        theirs = write(reader.read_header(), *read("ours.ciff")[1:])

    assert Path("ours.ciff").read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("model", ["bm25", "ponte-croft"])
def test_a_round_trip_of_cacm_gives_the_same_run_file(data, cli, model):
    cacm = data / "adhoc" / "cacm-anserini"
    (documents,), (topics,) = cacm.glob("*.tar.gz"), cacm.glob("topics*")
    cli("index", documents, "-o", "built")
    assert cli("export", "built", "-o", "cacm.ciff.gz").code == 0
    assert "Imported from cacm.ciff.gz" in cli("import", "cacm.ciff.gz", "-o", "imported").out
    for name in ("built", "imported"):
        cli("search", name, topics, "--model", model, "-o", f"{name}.trec")

    assert Path("imported.trec").read_bytes() == Path("built.trec").read_bytes()
    assert Path("built.trec").stat().st_size > 10**6


def test_a_toolkit_file_gives_the_same_runs_however_it_is_ordered_and_cut(
    built, texts, monkeypatch, caplog
):
    monkeypatch.setattr(ciff, "_BYTES_AT_ONCE", 100)
    monkeypatch.setattr(Budget, "segment_bytes", 30_000)
    header, lists, records = messages(bags_of(texts), rounded=lambda length: length // 8 * 8)
    imported = ir.import_index(write(header, lists[::-1], records[::-1]), "i", analyzer=ENGLISH)

    assert len(imported.segments) > 2
    assert "Lengths were counted from the postings" in caplog.text
    for model in ("bm25", "ponte-croft", "ponte-croft-lm2", "dirichlet", "cosine", "dph"):
        assert ranked(imported, model, TOPICS) == ranked(built, model, TOPICS)
    assert sorted(path.suffix for path in Path("i").glob("*.*")).count(".pack") == len(
        imported.parts
    )


def test_fields_may_come_in_any_order_and_unknown_ones_are_skipped():
    header, lists, records = messages(BAGS)
    unknown = bytes([9 << 3 | 5, 1, 2, 3, 4, 10 << 3 | 2, 1, 0])
    with MessageWriter("in.ciff") as writer:
        writer.write_message(header)
        for own in lists:
            parts = PostingsList(postings=own.postings), PostingsList(term=own.term)
            writer.write_serialized(unknown.join(part.SerializeToString() for part in parts))
        for record in records:
            writer.write_serialized(unknown + record.SerializeToString())
    ir.export_ciff(ir.import_index("in.ciff", "i", analyzed=True), "out.ciff")

    assert read("out.ciff") == (header, lists, records)


def test_the_empty_term_counts_in_lengths_but_no_stop_word_matches_it():
    given = messages({"a": {"": 2, "wing": 1}, "b": {"flow": 1}})
    imported = ir.import_index(write(*given), "i", analyzer=ENGLISH)
    ir.export_ciff(imported, "out.ciff")

    assert imported.lengths(["a"]).tolist() == [3]
    assert [hit.doc_id for hit in ir.Retrieve(imported).search("the flow")] == ["b"]
    assert read("out.ciff") == given


def test_the_analyzer_must_be_named_unless_the_file_records_it(cli):
    write(*messages({"a": {"Wings": 1}, "b": {"wing": 1}}))
    assert "--language en" in cli("import", "in.ciff", "-o", "i").err
    assert "not both" in cli("import", "in.ciff", "-o", "i", "--analyzed", "--language", "en").err
    cli("import", "in.ciff", "-o", "as-is", "--analyzed")
    cli("import", "in.ciff", "-o", "english", "--language", "en")
    for name, found in [("as-is", "a"), ("english", "b")]:
        ir.export_ciff(ir.Index.open(name), "out.ciff")
        again = ir.import_index("out.ciff", f"{name}-again")
        assert [hit.doc_id for hit in ir.Retrieve(again).search("Wings")] == [found]
    assert "records that" in cli("import", "out.ciff", "-o", "i", "--stemmer", "none").err


def test_a_language_is_not_taken_for_an_analyzer(partial_file):
    with pytest.raises(ir.UserError, match="must be an Analyzer"):
        ir.import_index(partial_file, "out", analyzer="en")


def test_impacts_are_imported_and_exported(cli):
    header, lists, records = messages(BAGS)
    lists[0].cf = 2  # as left by a tool that turned tfs into impacts
    write(header, lists, records)
    assert "give --impacts" in cli("import", "in.ciff", "-o", "i", "--analyzed").err
    cli("import", "in.ciff", "-o", "i", "--impacts")
    cli("export", "i", "-o", "out.ciff")

    assert read("out.ciff") == messages(BAGS)
    hits = ir.Retrieve(ir.import_index("out.ciff", "again")).search({"flow": 2, "wing": 10})
    assert [(hit.doc_id, hit.score) for hit in hits] == [("d2", 600), ("d0", 22), ("d3", 10)]


def test_fractional_impacts_are_not_exported():
    Path("v.jsonl").write_text(json.dumps({"id": "a", "vector": {"wing": 0.5}}))
    with pytest.raises(ir.UserError, match=r"weight 0\.5, but CIFF holds only whole"):
        ir.export_ciff(ir.Index.build("v.jsonl", "v", impacts=True), "out.ciff")
    assert not Path("out.ciff").exists()


@pytest.fixture
def partial_file(texts):
    return write(*messages(bags_of(texts), only={"w1", "w7", "w30", "w2", "w11", "w5"}))


def test_a_partial_export_gives_the_whole_collections_scores(built, partial_file):
    partial = ir.import_index(partial_file, "i", analyzer=ENGLISH, exported_for=TOPICS)

    for model in ("bm25", "tfidf", "dirichlet", "jelinek-mercer", "qld", "pl2", "dph", "bm25+"):
        assert ranked(partial, model, TOPICS) == ranked(built, model, TOPICS)
    with pytest.raises(ir.UserError, match="needs the postings of 'w3'"):
        ir.Retrieve(partial).search("w1 w3")


def test_a_term_that_a_partial_export_lacks_is_not_taken_to_be_absent(partial_file, cli):
    Path("topics.tsv").write_text("1\tw5 nowhere\n")
    assert "only 6 of" in cli("import", partial_file, "-o", "i", "--language", "en").out
    assert "--exported-for" in cli("search", "i", "topics.tsv", "-o", "run").err

    again = ("import", partial_file, "-o", "i", "--language", "en", "--overwrite", "--exported-for")
    assert "in no document: nowher" in cli(*again, "topics.tsv").err
    assert cli("search", "i", "topics.tsv", "-o", "run").code == 0
    Path("others.tsv").write_text("1\tw3 w4 w6 w1\n")
    assert "made for other topics" in cli(*again, "others.tsv").err


def test_a_partial_export_refuses_what_needs_every_term(partial_file):
    index = ir.import_index(partial_file, "i", analyzer=ENGLISH, exported_for=TOPICS)
    first, vectors = ir.Retrieve(index), ir.WordVectors(["w1"], np.float32([[1]]))
    for use in [
        *(
            lambda m=m: ranked(index, m, TOPICS)
            for m in ("ponte-croft", "ponte-croft-lm2", "cosine")
        ),
        *(lambda f=f: (first >> f(index)).run(TOPICS) for f in (ir.RM3, ir.Rocchio, ir.Ratio)),
        lambda: (first >> ir.ClassifierRerank(index)).run(TOPICS),
        lambda: (first >> ir.Features(index)).run(TOPICS),
        lambda: ir.VectorExpansion(index, vectors),
        lambda: ir.suggest_terms(index, ["doc1"]),
        lambda: ir.export_ciff(index, "out.ciff"),
    ]:
        with pytest.raises(ir.UserError, match=r"every term's postings, but .* only some of"):
            use()


def _set(message, **values):
    for name, value in values.items():
        setattr(message, name, value)


FAULTS = {
    "CIFF version 2": lambda h, p, d: _set(h, version=2),
    "not a CIFF file": lambda h, p, d: _set(h, num_docs=-1),
    "records for 4 of its collection's 9": lambda h, p, d: _set(h, total_docs=9),
    "too small for the 2,000,000,000": lambda h, p, d: _set(h, num_docs=2 * 10**9),
    "ends at document record 5 of 5": lambda h, p, d: _set(h, num_docs=5),
    "goes on after the last": lambda h, p, d: d.append(d[0]),
    "document record 1 cannot be read": lambda h, p, d: p.append(p[0]),
    "has the df 7, but its postings make 2": lambda h, p, d: _set(p[0], df=7),
    "two lists for the term 'flow'": lambda h, p, d: _set(p[1], term="flow"),
    "document 9 with": lambda h, p, d: _set(p[0].postings[1], docid=9),
    "document 0 with the count 300": lambda h, p, d: _set(p[0].postings[1], docid=0),
    "count -1": lambda h, p, d: (_set(p[0].postings[0], tf=-1), _set(p[0], cf=0)),
    "limit is 134,217,728": lambda h, p, d: (_set(p[0].postings[0], tf=2**30), _set(p[0], cf=0)),
    "do not number documents 0 to 3": lambda h, p, d: _set(d[1], docid=0),
    "0 and 3 both have the id 'd0'": lambda h, p, d: _set(d[3], collection_docid="d0"),
    "has white space": lambda h, p, d: _set(d[3], collection_docid="d 3"),
    "length is negative": lambda h, p, d: _set(d[3], doclength=-1),
    "says that it has every term": lambda h, p, d: _set(d[3], doclength=1000),
    "lacks the lengths": lambda h, p, d: (_set(h, total_postings_lists=9), _set(d[0], doclength=0)),
    "exceed the 5 tokens": lambda h, p, d: _set(
        h, total_postings_lists=9, total_terms_in_collection=5
    ),
    "settings in its description": lambda h, p, d: _set(h, description=f"{ciff.SETTINGS_MARK}[]"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_file_is_refused_with_the_cause_and_leaves_nothing(cause, cli):
    given = messages(BAGS)
    FAULTS[cause](*given)
    outcome = cli("import", write(*given), "-o", "i", "--analyzed")

    assert (outcome.code, cause in outcome.err, "in.ciff" in outcome.err) == (2, True, True)
    assert [path.name for path in Path().iterdir()] == ["in.ciff"]


def test_a_file_that_is_cut_anywhere_is_refused():
    whole = write(*messages(BAGS)).read_bytes()
    packed = gzip.compress(whole)
    for data in [
        *(whole[:n] for n in range(len(whole))),
        packed[:-30],
        packed[:-3],
        b"1\ttext\n" * 30,
    ]:
        Path("in.ciff").write_bytes(data)
        with pytest.raises(ir.UserError, match=r"cut short|not a CIFF file"):
            ir.import_index("in.ciff", "i", analyzed=True)


def test_a_changed_byte_is_refused_or_read_as_the_toolkit_reads_it():
    whole, rng = write(*messages(BAGS)).read_bytes(), np.random.default_rng(0)
    refused = 0
    for at, byte in rng.integers([len(whole), 256], size=(300, 2)).tolist():
        Path("in.ciff").write_bytes(whole[:at] + bytes([byte]) + whole[at + 1 :])
        try:
            imported = ir.import_index("in.ciff", "i", analyzed=True, overwrite=True)
        except ir.UserError:
            refused += 1
            continue
        _, lists, records = read("in.ciff")
        assert imported.doc_ids.to_list() == sorted(r.collection_docid for r in records)
        cf = sorted(sum(posting.tf for posting in own.postings) for own in lists if own.postings)
        assert sorted(imported.vocabulary()["cf"]) == cf
    assert 150 < refused < 300


def test_impacts_do_not_override_a_recorded_analyzer_unasked(built):
    ir.export_ciff(built, "out.ciff")
    with pytest.raises(ir.UserError, match="leave out --impacts, or add --analyzed"):
        ir.import_index("out.ciff", "index", impacts=True)
    assert ir.import_index("out.ciff", "index", impacts=True, analyzed=True).has_impacts


def test_a_mistaken_argument_is_named(built):
    with pytest.raises(ir.UserError, match=r"give a file's name to Topics\.read first"):
        ir.import_index(write(*messages(BAGS)), "index", analyzed=True, exported_for="topics.tsv")
    with pytest.raises(ir.UserError, match=r"cannot be written as \.zip"):
        ir.export_ciff(built, "out.zip")
