import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.core.strings import to_buffers
from ir_lab.index.tokenizing import Lexicon, raw_words


def assert_as_the_analyzer(texts, analyzer):
    texts = ["图书" * 2000, *texts]  # so that the rest is cut too
    lexicon = Lexicon(analyzer)
    terms, offsets, _ = lexicon.tokens(
        raw_words(*to_buffers(pl.Series(texts))), keep_stop_words=True
    )
    expected, expected_offsets = analyzer.tokens(texts)
    assert offsets.tolist() == expected_offsets.tolist()
    assert lexicon.terms.strings().gather(terms).to_list() == expected


def test_a_long_run_makes_few_distinct_pieces():
    words = raw_words(*to_buffers(pl.Series(["图书馆" * 1000, "ภาษา" * 1000])))
    assert len(words.distinct) < 12


PIECES = [
    *"图书馆かカｶﾞ\u3099ー가\u1100\u1161\u11a8ㄳกาั่ำ，。·：a1 .'_\u200b\u200d\ufe0f𠮷㈱豈",
    "'s",
]


@settings(max_examples=200)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=20),
    st.sampled_from(
        [ir.Analyzer(), ir.Analyzer("tr"), ir.Analyzer("zh", stopwords=["书", "图书"])]
    ),
)
def test_the_pieces_give_the_tokens_of_the_whole(texts, analyzer):
    assert_as_the_analyzer(texts, analyzer)


@pytest.mark.parametrize("template", ["图가{0}书{0}\u3099", "กก{0}กก{0}ก"])
def test_so_they_do_beside_any_character(template):
    # Most of the rest are ideographs and syllables, which are all alike.
    codes = [
        *range(0x3500),
        *range(0x9F00, 0xAD00),
        *range(0xD700, 0xD800),
        *range(0xF900, 1 << 16),
    ]
    assert_as_the_analyzer([template.format(chr(code)) for code in codes], ir.Analyzer("none"))
