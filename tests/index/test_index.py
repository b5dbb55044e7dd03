import gzip
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.core.ragged import offsets_of
from ir_lab.core.strings import to_buffers
from ir_lab.index import building
from ir_lab.index.interning import Interner
from ir_lab.index.postings import MAX_SEGMENT_DOCS, decode_lists, encode_postings

PIECES = st.sampled_from([*"ab1 .,:;'_-\n\0é图书́’", "the ", "Flying", "x" * 17, "'s", "ก"])
TEXTS = st.lists(PIECES | st.characters(codec="utf-8"), max_size=30).map("".join)


@given(st.lists(TEXTS, min_size=1, max_size=6), st.sampled_from([None, "tr", "zh", "fr"]))
def test_the_index_holds_what_the_analyzer_says_and_the_text_itself(texts, language):
    ids = [f"d{i}" for i in range(len(texts))]
    analyzer = ir.Analyzer(language)
    expected = {}
    for doc_id, text in zip(ids, texts, strict=True):
        for position, term in enumerate(analyzer.tokens([text])[0]):
            expected.setdefault(term, []).append((doc_id, position))
    expected.pop("", None)

    with tempfile.TemporaryDirectory() as folder:
        documents = list(zip(ids, texts, strict=True))
        index = ir.Index.build(documents, Path(folder, "i"), language=language, positions=True)

        assert index.vocabulary().rows() == [
            (term, len(dict(uses)), len(uses)) for term, uses in sorted(expected.items())
        ]
        assert {term: index.positions(term).rows() for term in expected} == expected
        assert index.lengths(ids).tolist() == [len(analyzer.terms(text)) for text in texts]
        assert index.texts(ids[::-1]) == texts[::-1]


@given(st.lists(st.text("abé", max_size=40), max_size=60))
def test_strings_are_numbered_in_order_of_first_sight(strings):
    interner, distinct = Interner(2), list(dict.fromkeys(strings))
    numbers = interner.intern(*to_buffers(pl.Series(strings, dtype=pl.String)))
    assert numbers.tolist() == [distinct.index(string) for string in strings]
    assert interner.strings().to_list() == distinct


DOCS = st.integers(0, 300) | st.integers(0, MAX_SEGMENT_DOCS - 1)
TFS = st.sampled_from([1, 1, 1, 2, 3, 300])


@given(st.lists(st.dictionaries(DOCS, TFS, min_size=1, max_size=200), min_size=1, max_size=3))
def test_postings_read_back(lists):
    lists = [dict(sorted(postings.items())) for postings in lists]
    occurrences = [list(Counter(postings).elements()) for postings in lists]
    flat = np.concatenate(occurrences).astype(np.uint32)
    data, sizes, dfs = encode_postings(flat, offsets_of(list(map(len, occurrences))))

    padded = np.frombuffer(data.tobytes() + bytes(8), np.uint8)
    docs, tfs = decode_lists(padded, offsets_of(sizes)[:-1], offsets_of(dfs))
    assert list(zip(docs, tfs, strict=True)) == [p for ps in lists for p in ps.items()]


def test_a_huge_document_and_a_huge_term_frequency_are_right(tmp_path):
    text = "walnut pine " * 1_000_000 + "oak"
    index = ir.Index.build([("big", text), ("small", "pine")], tmp_path / "i", positions=True)

    assert index.vocabulary().rows() == [
        ("oak", 1, 1),
        ("pine", 2, 1_000_001),
        ("walnut", 1, 10**6),
    ]
    assert index.positions("oak").rows() == [("big", 2_000_000)]
    assert index.texts(["big"]) == [text]
    (hit,) = ir.Retrieve(index, ir.JelinekMercer(0.5)).search("walnut")
    assert hit.score == pytest.approx(np.log(0.5e6 / 2_000_001 + 0.5e6 / 2_000_002))


def test_fields_are_stored_apart_and_searched_together(tmp_path):
    first = [{"_id": "a", "title": "Light\nhouse", "text": "wick"}, {"_id": "b", "text": "fog"}]
    index = ir.Index.build(first, tmp_path / "i").append([("c", "wick trimmer")])

    assert index.documents(["c", "a", "b"])[1:] == [
        {"title": "Light\nhouse", "text": "wick"},
        {"title": "", "text": "fog"},
    ]
    assert index.texts(["c"]) == ["wick trimmer"]
    assert [hit.doc_id for hit in ir.Retrieve(index).search("house wick")] == ["a", "c"]


def test_an_id_that_the_index_has_cannot_be_appended(tmp_path):
    index = ir.Index.build([("a", "one"), ("b", "two")], tmp_path / "i")
    with pytest.raises(ir.UserError, match=r"'b' is already used \(in the index\)"):
        index.append([("c", "three"), ("b", "four")])
    assert len(ir.Index.open(tmp_path / "i")) == 2


def test_an_unknown_id_is_named(tmp_path):
    index = ir.Index.build([("a", "one"), ("c", "two")], tmp_path / "i")
    for doc_id in ("b", "z", "A"):
        with pytest.raises(ir.UserError, match=f"no document '{doc_id}'"):
            index.texts(["a", doc_id])


def test_threads_change_no_byte_and_little_memory_changes_no_run(data, tmp_path, monkeypatch):
    source = data / "bench" / "enwiki-passages" / "wiki-00.jsonl.gz"
    one, two = (ir.Index.build(source, tmp_path / f"{n}", threads=n) for n in (1, 2))
    monkeypatch.setattr(building.Budget, "segment_bytes", 20 << 20)
    parted = ir.Index.build(source, tmp_path / "parted")

    assert one.parts == two.parts  # their names end with their checksums
    assert len(one.segments) == 1 < len(parted.segments)
    with gzip.open(source) as lines:
        passages = [json.loads(line) for line in lines][::97]
    assert parted.texts(p["id"] for p in passages) == [p["contents"] for p in passages]
    topics = ir.Topics.read(source.with_name("queries.tsv"))[:300]
    for scorer in (ir.BM25(), ir.PonteCroftLM2()):
        runs = [ir.Retrieve(index, scorer).run(topics).to_frame() for index in (one, parted)]
        assert runs[0].equals(runs[1])


def test_format_version_1_opens():
    index = ir.Index.open(Path(__file__).with_name("version-1"))
    index.verify()

    assert (len(index), len(index.segments), index.n_tokens) == (4, 2, 8)
    assert index.documents(["b"]) == [{"title": "Rivers", "text": "the river boat"}]
    assert index.positions("river").rows() == [("a", 0), ("b", 0), ("b", 2), ("c", 0)]
    hits = ir.Retrieve(index).search("rivers")
    assert [(hit.doc_id, round(hit.score, 4)) for hit in hits] == [
        ("b", 0.2316),
        ("c", 0.2074),
        ("a", 0.1877),
    ]


def test_a_lone_string_is_one_id_or_term(tmp_path):
    index = ir.Index.build([("1", "x"), ("2", "y"), ("12", "xy xy")], tmp_path / "index")
    assert index.texts("12") == ["xy xy"]
    assert [column.tolist() for column in index.term_stats("xy")] == [[1], [2]]


def test_the_current_folder_is_not_swapped_away(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ir.UserError, match="current folder; name a folder inside it"):
        ir.Index.build([("a", "x")], ".")
    assert Path.cwd() == tmp_path


def test_an_output_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    index = ir.Index.build([("a", "x")], tmp_path / "index")
    run = ir.Retrieve(index).run(ir.Topics.from_dict({"1": "x"}))
    run.write(tmp_path / ("r" * 250))
    with pytest.raises(ir.UserError, match="is a file"):
        run.write(tmp_path / ("r" * 250) / "run")
    # Permissions do not bind root, who may be running the tests.
    monkeypatch.setattr("os.access", lambda path, *_, **__: path != index.path.resolve())
    for write in (lambda: index.append([("b", "y")]), lambda: run.write(index.path / "run")):
        with pytest.raises(ir.UserError, match="index is read-only"):
            write()


WORDS = ["river", "boat", "the", "lock", "canal", "keeper", "of", "mill", "图书馆", "wheel"]


def random_documents(rng, first, *, impacts):
    for number in range(first, first + rng.integers(1, 4)):
        words = rng.choice(WORDS, rng.integers(0, 7)).tolist()
        document = {"id": f"d{number * 37 % 101}-{number}", "text": " ".join(words) + "\n"}
        if impacts:
            document["vector"] = {word: float(rng.integers(1, 9)) for word in words}
        elif first % 3 == 0:
            document["title"] = "mill\n" * (number % 2)
        yield document


@pytest.mark.parametrize("part", ["positions", "impacts"])
def test_many_appends_leave_few_segments_and_the_index_of_one_build(tmp_path, part):
    rng, documents, stored, counts = np.random.default_rng(0), [], [], []
    for step in range(30):
        more = list(random_documents(rng, len(documents), impacts=part == "impacts"))
        if step:
            index = ir.Index.open(tmp_path / "grown").append(more)
        else:
            index = ir.Index.build(more, tmp_path / "grown", **{part: True})
        documents += more
        stored += index.documents(document["id"] for document in more)
        counts.append(len(index.segments))
    fresh = ir.Index.build(documents, tmp_path / "fresh", **{part: True})

    assert max(counts) <= 8
    assert len(list(index.path.glob("*.pack"))) == len(index.segments) + 1
    assert index.documents(document["id"] for document in documents) == stored
    assert index.vocabulary().equals(fresh.vocabulary())
    scorer = ir.Impact() if part == "impacts" else ir.SDM()
    topics = ir.Topics.from_dict({word: f"{word} mill" for word in WORDS})
    runs = [ir.Retrieve(own, scorer).run(topics).to_frame() for own in (index, fresh)]
    assert len(runs[0]) > 100
    assert runs[0].equals(runs[1])
    with pytest.raises(ir.UserError, match=r"already used \(in the index\)"):
        index.append(documents[-2:-1])


def test_a_repeated_id_is_traced_to_its_small_file(tmp_path):
    for name, doc_id in {"a": 1, "b": 2, "c": 1}.items():
        (tmp_path / f"{name}.jsonl").write_text(f'\n{{"id": {doc_id}, "text": "boat"}}\n')
    with pytest.raises(ir.UserError, match=r"c.jsonl, line 2: .* \(.*a.jsonl, line 2\)"):
        ir.Index.build(sorted(tmp_path.iterdir()), tmp_path / "index")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sources": {"id": "a", "text": "oak"}}, "name fields, not documents"),
        ({"sources": {"id": ["a", "b"], "text": ["oak", "ash"]}}, "make a dataframe"),
        ({"sources": None, "impacts": True}, "expected an object"),
        ({"path": None}, "path must be"),
        ({"threads": "2"}, "threads must be a whole number"),
        ({"positions": "no"}, "positions must be"),
        ({"analyzer": "en"}, "takes an Analyzer"),
        ({"stemmer": "none"}, "an Analyzer takes stemmer"),
    ],
)
def test_a_mistaken_argument_is_named(tmp_path, given, message):
    with pytest.raises(ir.UserError, match=message):
        ir.Index.build(**{"sources": [("a", "oak")], "path": tmp_path / "index"} | given)


def test_an_append_reads_the_fields_that_the_build_did(cli, tmp_path):
    for n in "123":
        document = {"id": n, "url": f"/{n}", "title": "Oak", "text": "a tree"}
        (tmp_path / n).write_text(json.dumps(document))
    ir.Index.build(tmp_path / "1", tmp_path / "index", fields=("title",), id_field="url")
    for more in ([tmp_path / "2", "--fields", "text"], [tmp_path / "3"]):
        assert cli("index", *more, "-o", tmp_path / "index", "--append").code == 0

    assert ir.Index.open(tmp_path / "index").texts(["/1", "/2", "/3"]) == ["Oak", "a tree", "Oak"]


def test_a_missing_id_is_no_document(tmp_path):
    with pytest.raises(ir.UserError, match="has no document None"):
        ir.Index.build([("a", "oak")], tmp_path / "index").texts(pl.Series(["a", None]))
