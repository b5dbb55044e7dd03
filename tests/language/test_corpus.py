import gzip
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.language import tokenizer as module
from ir_lab.language.tokenizer import Tokenizer

DOCS = [{"id": "1", "title": "The Wings", "text": "Flying wings.\nFlutter!"}]


def sentences(text):
    found = text.sentences(text.tokenizer("spaces"))
    edges = zip(found.offsets[:-1], found.offsets[1:], strict=True)
    return [" ".join(found.words.gather(found.ids[start:stop])) for start, stop in edges]


def test_lines_are_read_however_they_were_saved(tmp_path):
    path = tmp_path / "text.gz"
    path.write_bytes(gzip.compress("\ufeff<unk> A  b.\r\n\r\n<s> é </s>".encode()))

    assert sentences(ir.read_text(path)) == ["<unk> A b.", "é"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["the wings", "flying wings flutter"]),
        ({"tokens": "terms"}, ["wing", "fly wing flutter"]),
        ({"tokens": "spaces", "fields": "title"}, ["The Wings"]),
    ],
)
def test_an_index_gives_the_same_sentences_as_its_collection(tmp_path, options, expected):
    (tmp_path / "docs.jsonl").write_text("\n".join(map(json.dumps, DOCS)))
    index = ir.Index.build(DOCS, tmp_path / "index")

    for source in (tmp_path / "docs.jsonl", index, tmp_path / "index"):
        assert sentences(ir.read_text(source, **options)) == expected


def test_a_model_cuts_new_text_as_it_cut_its_own(tmp_path):
    index = ir.Index.build(DOCS, tmp_path / "index")
    ir.KneserNey().fit(ir.read_text(index)).save(tmp_path / "model")

    assert ir.LanguageModel.load(tmp_path / "model").evaluate(["FLYING, Wings?"]).unknown == 0


PARTS = [
    *" " * 4,
    *"\t\n\x1c\x85\xa0\u3000.,'’-_1Iİé\u0301图书กา\0",
    "the",
    "Wings",
    "l",
    "s",
    "<s>",
]


@pytest.mark.parametrize("language", [None, "en", "fr", "tr"])
@given(st.lists(st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), max_size=4)))
def test_numbering_in_bulk_equals_cutting_each_text(language, batches):
    tokenizer = Tokenizer(ir.Analyzer(language) if language else None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_BYTES_AT_ONCE", 16)
        words, ids, offsets = tokenizer.numbered(batches[:3])

    expected = [tokenizer.words(text) for batch in batches[:3] for text in batch]
    assert [words.gather(ids[a:b]).to_list() for a, b in pairwise(offsets)] == expected
    assert words.to_list() == sorted({word for own in expected for word in own})
