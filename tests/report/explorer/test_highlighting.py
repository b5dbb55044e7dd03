import pytest
from hypothesis import given
from hypothesis import strategies as st

import ir_lab as ir
from ir_lab.report.explorer.completer import Completer
from ir_lab.report.explorer.highlighting import Highlighter


def marked(text, query, language="en"):
    analyzer = ir.Analyzer(language)
    spans = Highlighter(analyzer, dict.fromkeys(analyzer.terms(query), 1)).spans(text)
    return "".join(f"[{span.text}]" if span.kind else span.text for span in spans)


@pytest.mark.parametrize(
    ("language", "query", "expected"),
    [
        ("en", "the pilot flying", "The [Pilot's] co-[pilots], autopilot, [flying]."),
        ("en", "u.s.a 1,000", "[U.S.A]. had [1,000], not 1, 000."),
        ("en", "café", "[Ｃａｆé] or [cafe\u0301] or [ca\u00adfé]"),
        ("de", "haus", "Die [Häuser], das Rathaus"),
        ("ja", "東京の図書館", "[東京]都[の図書館]と京都の本"),
        ("ja", "猫", "黒[猫]と犬"),
        ("ja", "ガス BM25", "[ｶﾞｽ]と[BM25]の話"),
        ("th", "ภาษา", "ฉันรัก[ภาษา]ไทย"),
        ("ar", "مدير", "قال [المدير]، [مُدِير] آخر"),
    ],
)
def test_words_are_matched_as_the_index_matches_them(language, query, expected):
    assert marked(expected.replace("[", "").replace("]", ""), query, language) == expected


@given(st.text("ab1é .,'-_\n<", max_size=30), st.data())
def test_a_word_is_marked_just_if_the_text_has_its_term(text, data):
    analyzer = ir.Analyzer()
    term = data.draw(st.sampled_from([*analyzer.terms(text), "ab", "1"]))
    spans = Highlighter(analyzer, {term: 1}).spans(text)

    assert "".join(span.text for span in spans) == text
    assert sum(span.kind == "query" for span in spans) == analyzer.terms(text).count(term)


@given(st.text("東京都のกิ ab。", max_size=12), st.text("東京都のกิ ab。", max_size=4))
def test_overlapping_pairs_lose_and_repeat_nothing(text, query):
    assert marked(text, query, "ja").replace("[", "").replace("]", "") == text


def test_a_snippet_is_where_the_rare_terms_are():
    filler = " and so on" * 40
    text = f"wing wing wing{filler} the flutter of a tail{filler}"
    spans = Highlighter(ir.Analyzer(), {"wing": 1, "flutter": 2, "tail": 1}, {"tail"}).snippet(text)

    assert [span for span in spans if span.kind] == [("flutter", "query"), ("tail", "added")]
    assert (spans[0].text, spans[-1].text) == ("… ", " …")


def test_completions_finish_a_word_and_put_no_spaces_in_japanese():
    completer = Completer(None, ["wing flutter", "wing flutter", "wing flap", "東京の図書館"])

    assert completer.complete("Wing fl") == ["wing flutter", "wing flap"]
    assert completer.complete("東京の図")[0] == "東京の図書館"
    assert completer.complete(" ") == Completer(None, ["?"]).complete("a") == []
