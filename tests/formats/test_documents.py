import json
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.formats import sgml
from ir_lab.formats.documents import read_documents
from ir_lab.formats.markup import visible_text, visible_texts
from ir_lab.formats.sparse import read_vectors

RECORDS = [
    {"id": "007", "title": "Canal", "text": "locks & boats"},
    {"id": "8", "title": None, "text": "café"},
]
EXPECTED = {"007": "Canal locks & boats", "8": "café"}
FILES = {
    "a.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS, indent=1),
    "indented.json": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "a.csv": "id,title,text\n007,Canal,locks & boats\n8,,café\n",
    "a.trec": "<DOC>\n<DOCNO> 007 </DOCNO><Title>Canal</Title>\n<TEXT><P>locks &amp; boats</P>"
    "</TEXT></DOC>\n<doc id='8'><text>caf&eacute;</text></doc>",
    "a.all": ".I 007\n.T\nCanal\n.W\nlocks &\n.X\n1 2 3\n.W\nboats\n.I 8\n.W \ncafé\n",
}


@pytest.fixture(params=[*FILES, "a.parquet"])
def collection(request, saved):
    path = saved(request.param, FILES.get(request.param, ""))
    if path.suffix == ".parquet":
        pl.DataFrame(RECORDS).write_parquet(path)
    return path


def test_every_format_gives_the_same_documents(collection, texts):
    assert texts(collection) == EXPECTED
    assert texts(collection, fields="TITLE") == {"007": "Canal", "8": ""}
    assert texts(collection, fields=["text", "title"])["007"] == "locks & boats Canal"


@pytest.mark.parametrize("fields", ["titel", "titel,text"])
def test_a_misspelt_field_is_refused_with_the_choices(collection, texts, fields):
    with pytest.raises(ir.UserError, match=r"the field titel; give --fields some of .*(?i:title)"):
        texts(collection, fields=fields)


@pytest.mark.parametrize(
    "documents",
    [
        RECORDS,
        EXPECTED,
        list(EXPECTED.items()),
        {record["id"]: {"title": record["title"], "text": record["text"]} for record in RECORDS},
        pl.DataFrame(RECORDS),
        pd.DataFrame(RECORDS),
        pd.DataFrame(RECORDS).to_dict("records"),
    ],
)
def test_documents_in_memory(texts, documents):
    assert texts(documents) == EXPECTED


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([], "no documents"),
        (pl.DataFrame(RECORDS).clear(), "no documents"),
        ([(1.5, "a")], "'id' must be a string"),
        (pl.DataFrame({"id": [1.5], "text": ["a"]}), "strings or whole numbers"),
        (pd.DataFrame({"id": [1, "a"], "text": ["a", "b"]}), "one type"),
        ([("1", "a"), 7], "line 2: expected an object"),
        (["a text, where a path was expected " * 20], "too long"),
    ],
)
def test_unfit_documents_in_memory(texts, documents, message):
    with pytest.raises(ir.UserError, match=message):
        texts(documents)


def test_json_numbers_keep_their_spelling(saved, texts):
    ids = ["1.50", "1e3", "123456789012345678901234567890", "7"]
    path = saved("a.jsonl", "".join(f'{{"id": {doc_id}, "text": "a"}}\n' for doc_id in ids))
    assert list(texts(path)) == ids


@pytest.mark.parametrize("extra", [{}, {"metadata": {"year": 1}}])
@pytest.mark.parametrize("key", ["title", "Title", "my_field"])
def test_a_field_that_only_later_lines_have_is_read(saved, texts, extra, key):
    records = [{"id": "1", "text": "a", **extra}, {"id": "2", "text": "b", key: "c", **extra}]
    path = saved("a.jsonl", "\n".join(map(json.dumps, records)))
    assert texts(path, fields=[key.lower(), "text"]) == {"1": "a", "2": "c b"}


def test_titles_alone_are_not_indexed_while_the_text_has_another_name(saved, texts):
    with pytest.raises(ir.UserError, match="among id, title, article; choose with --fields"):
        texts(saved("a.csv", "id,title,article\n1,Canal,Locks raise boats.\n"))


def test_a_passages_own_id_is_used_and_unread_fields_are_named(saved, texts, caplog):
    path = saved("a.jsonl", '{"docid": "d1", "pid": "p1", "passage": "a", "url": "b"}')
    assert texts(path) == {"p1": "a"}
    assert "reading pid, passage, not docid, url" in caplog.text


@given(
    st.lists(
        st.fixed_dictionaries(
            {"text": st.text() | st.none()},
            optional={"title": st.text() | st.none(), "other": st.integers() | st.lists(st.text())},
        ),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
)
def test_json_is_read_as_the_standard_library_reads_it(tmp_path_factory, records, escaped):
    path = tmp_path_factory.getbasetemp() / "random.jsonl"
    lines = [json.dumps({"id": n, **r}, ensure_ascii=escaped) for n, r in enumerate(records)]
    path.write_bytes("\n".join(lines).encode())
    [batch] = read_documents(path)
    assert batch.ids.to_list() == [str(n) for n in range(len(records))]
    for field in {"title", "text"} & {key for record in records for key in record}:
        assert batch.fields[field].to_list() == [record.get(field) or "" for record in records]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "x", "text": "cut', "not valid JSON"),
        ('{"id": "x", "text": "a"}{"id": "y", "text": "b"}', "not valid JSON"),
        ('{"id": "x", "txet": "a"}', "found no text field"),
        ('{"text": "a"}', "the document id is missing"),
        ('{"id": true, "text": "a"}', "'id' must be a string"),
        ('{"id": "x", "text": {"a": 1}}', "'text' must be a string"),
        ('{"id": "x", "text": "\\ud800"}', "half of a surrogate pair"),
        ("[1, 2]", "expected an object"),
        ("[" * 5000, "the JSON is nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_json_line_is_named(saved, texts, small_chunks, line, message):
    lines = [json.dumps({"id": str(n), "text": "a"}) for n in range(60)]
    lines[41] = line
    with pytest.raises(ir.UserError, match=f"line 42: {message}"):
        texts(saved("a.jsonl", "\n".join(lines)))


def test_sgml_keeps_the_text_that_a_reader_would_see(saved, texts):
    path = saved(
        "a.trec",
        "Made in 1994.\n<DOC>\n<DOCNO>1</DOCNO><DOCHDR>http://a</DOCHDR><!-- PJG > 1 -->"
        "<script>if (a<b) go()</script>if a<b and c>d <F P=102>well&hyph;known</F> AT&T &copy=1 "
        "<![CDATA[<kept>]]></DOC>",
    )
    assert texts(path) == {"1": "if a<b and c>d well-known AT&T &copy=1 <kept>"}


def test_sgml_documents_know_their_lines_across_chunks(saved, small_chunks):
    path = saved("a", "".join(f"<DOC>\n<DOCNO>{n}</DOCNO>\n{'a' * n}\n</DOC>\n" for n in range(99)))
    batches = list(read_documents(path))
    assert [line for batch in batches for line in batch.lines] == list(range(1, 4 * 99, 4))
    assert [text for batch in batches for text in batch.texts()] == ["a" * n for n in range(99)]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("<DOC><DOCNO>2</DOCNO>a\n<DOC><DOCNO>3</DOCNO></DOC>", "is not closed"),
        ("<DOC><DOCNO>2</DOCNO>a\n", "cut short"),
        ("<DOCNO>2</DOCNO>a</DOC>", "closes nothing"),
        ("<DOC>a</DOC>", "has no <DOCNO>"),
        ("<DOCNO>2</DOCNO>a\n<DOC><DOCNO>3</DOCNO></DOC>", "is in no <doc>"),
        ("<DOC><DOCNO>2</DOCNO>a\n<DOCNO>3</DOCNO>b</DOC>", "second <DOCNO>"),
    ],
)
def test_faulty_sgml_is_named(saved, texts, rest, message):
    with pytest.raises(ir.UserError, match=f"line 2: .*{message}"):
        texts(saved("a.trec", "<DOC><DOCNO>1</DOCNO>a</DOC>\n" + rest))


@pytest.fixture(params=["folder", "zip", "tar", "gztar", "xztar"])
def packed(request, saved, tmp_path):
    """Files as a folder, or as an archive of that folder."""

    def pack(files):
        for name, contents in files.items():
            saved(f"set/{name}", contents)
        if request.param == "folder":
            return tmp_path / "set"
        return Path(shutil.make_archive(tmp_path / "packed", request.param, tmp_path, "set"))

    return pack


def test_beir_serves_as_documents_topics_and_qrels(packed, texts, caplog):
    header = "query-id\tcorpus-id\tscore\n"
    source = packed(
        {
            "corpus.jsonl": FILES["a.jsonl"],
            "queries.jsonl": '{"_id": "q1", "text": "boats"}',
            "qrels/test.tsv": header + "q1\t007\t1\n",
            "qrels/train.tsv": header + "q1\t8\t2\n",
            "README.md": "About.",
            "._corpus.jsonl": b"\0\5\xff",
            "_SUCCESS": "",
        }
    )
    assert texts(source) == EXPECTED
    assert "queries.jsonl" in caplog.text
    assert ir.Topics.read(source).to_dict() == {"q1": "boats"}
    assert ir.Qrels.read(source).to_dict() == {"q1": {"007": 1}}
    within = source if source.is_dir() else source / "set"
    assert ir.Qrels.read(within / "qrels/train.tsv").to_dict() == {"q1": {"8": 2}}


def test_a_file_of_text_or_html_is_a_document(packed, texts):
    files = {
        "topic-models.txt": "a <b> c",
        "deep/page.HTML": "<html><style>p {}</style><p>d</p><p>e &lt; f</p>",
        "FT911.3": "g",
        "empty.txt": "",
        "README.txt": "About.",
        "logo.png": b"\x89PNG\0",
        "judged.txt": "1 0 a 1\n1 0 b 0\n",
    }
    expected = {"topic-models": "a <b> c", "page": "d e < f", "FT911.3": "g", "empty": ""}
    assert texts(packed(files)) == expected


def test_files_that_share_a_name_go_by_their_paths(packed, texts):
    assert texts(packed({"a/index.txt": "x", "b/index.txt": "y"})) == {
        "a/index": "x",
        "b/index": "y",
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "x", "metadata.csv": "id,title\na,X\n"}, "unclear which files"),
        ({"corpus.jsonl": FILES["a.jsonl"], "dev.tsv": "1\tx\n"}, "JSON and .*dev.tsv is a table"),
        ({"docs.tsv": "d1\tx\n", "questions.tsv": "1\tx\n"}, "questions.tsv may hold topics"),
        ({"my notes.txt": "x"}, "my notes.txt: a file's name is its id"),
        ({"queries.tsv": "1\tx\n"}, "holds no documents"),
        ({"a.txt": b"caf\xe9"}, "a.txt, line 1: .*--encoding"),
    ],
)
def test_a_doubtful_folder_is_refused(packed, texts, files, message):
    with pytest.raises(ir.UserError, match=message):
        texts(packed(files))


def test_queries_caught_by_a_wildcard_are_not_indexed(saved, texts):
    with pytest.raises(ir.UserError, match=r"queries\.tsv is not named as documents are"):
        texts([saved("docs.tsv", "d1\tx\n"), saved("queries.tsv", "1\tx\n")])


def test_windows_folder_settings_are_no_document(saved, texts):
    saved("notes/desktop.ini", "[.ShellClassInfo]\r\n".encode("utf-16"))
    assert texts(saved("notes/a.txt", "locks").parent) == {"a": "locks"}


MARKUP = st.lists(
    st.sampled_from(
        [
            *"<>/&;=! \né",
            *("oak", "<P>", "</p >", "<F P=1>", "<br/>", "<TEXT>", "</text>", "<?x?>", "<!--"),
            *("-->", "&amp;", "&hyph;", "&#233;", "&nope;", "<script>", "</script>", "<![CDATA["),
        ]
    ),
    max_size=12,
).map("".join)


@given(st.lists(MARKUP, min_size=1, max_size=40))
def test_a_column_of_markup_gives_the_text_of_each(markups):
    assert visible_texts(pl.Series(markups)).to_list() == list(map(visible_text, markups))


STRUCTURE = st.sampled_from(["", "", "", "\n", "<doc>", "</DOC >", "<DOCNO>x</DOCNO>", "<DOCID>"])


@given(st.lists(st.tuples(MARKUP, STRUCTURE), min_size=1, max_size=3), STRUCTURE)
def test_sgml_cut_the_quick_way_is_as_cut_tag_by_tag(tmp_path_factory, documents, between):
    def outcome():
        try:
            return [(*b.ids, *b.texts(), *b.lines) for b in read_documents(path)]
        except ir.UserError as error:
            return str(error)

    path = tmp_path_factory.getbasetemp() / "quick.trec"
    each = (f"<DOC>\n<DOCNO> {i} </DOCNO>{a}{b}</DOC>\n" for i, (a, b) in enumerate(documents))
    path.write_bytes(between.join(each).encode())
    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sgml, "_regular_documents", lambda *_: None)
        assert quick == outcome()


def test_the_fields_of_sgml_may_repeat_or_be_lacking(saved):
    text = (
        "<DOC><DOCNO>1</DOCNO><P a=1>x<B>y</B></p>no<P>z</DOC><DOC><DOCNO>2</DOCNO><H>h</H></DOC>"
    )
    [batch] = read_documents(saved("a", text), fields="h,p")
    assert batch.fields.rows() == [("", "x y\nz"), ("h", "")]


@pytest.mark.parametrize(
    ("name", "contents", "id_field"),
    [
        ("a.jsonl", '{"id": 1, "Page URL": "/a", "text": "oak"}', "page_url"),
        ("a.csv", "id,url,text\n1,/a,oak", "URL"),
        ("a.tsv", "oak\t/a", "2"),
    ],
)
def test_the_id_may_be_any_field(saved, texts, name, contents, id_field):
    assert texts(saved(name, contents), id_field=id_field) == {"/a": "oak"}
    with pytest.raises(ir.UserError, match=r"no field 'key' among .*--id-field"):
        texts(saved(name, contents), id_field="key")


def test_the_id_of_sgml_is_always_its_docno(saved, texts):
    path = saved("a", "<DOC><DOCNO>1</DOCNO><ID>2</ID></DOC>")
    assert texts(path, fields="id") == texts(path, id_field="docno") == {"1": "2"}
    with pytest.raises(ir.UserError, match="no field 'id' among docno"):
        texts(path, id_field="id")


def test_the_id_field_as_spelled_wins_over_its_like(saved, texts):
    path = saved("a.jsonl", '{"_id": "a", "id": "b", "text": "oak"}')
    assert [texts(path, id_field=name) for name in ("_id", "id")] == [{"a": "oak"}, {"b": "oak"}]


def test_a_later_files_unread_field_is_named_too(saved, texts, caplog):
    saved("set/a.jsonl", '{"id": 1, "text": "oak", "url": "/a"}')
    texts(saved("set/b.jsonl", '{"id": 2, "text": "ash", "summary": "a tree"}').parent)
    assert "not summary" in caplog.text


def test_a_folder_of_vectors_is_read_as_any_collection_is(saved, tmp_path):
    for name in ("set/part-0", "set/1.jsonl", "set/queries.jsonl", "set/.old/2.jsonl"):
        saved(name, json.dumps({"id": name, "vector": {"oak": 1}}))
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    for source in (tmp_path / "set", archive):
        assert [i for b in read_vectors(source) for i in b.ids] == ["set/1.jsonl", "set/part-0"]


def test_a_row_that_holds_the_chosen_columns_numbers_is_no_header(saved, texts):
    path = saved("a.tsv", "1\t3\toak\n2\t5\tash\n")
    assert texts(path, id_field="1", fields="3") == {"1": "oak", "2": "ash"}
