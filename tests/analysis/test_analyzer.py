import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st

from ir_lab import Analyzer, UserError
from ir_lab.analysis.languages import LANGUAGES
from ir_lab.analysis.words import PLAIN_PAIR

# Text, and the terms that Anserini 1.7.1 gives it, as `ir.LuceneAnalyzer().terms` does.
LUCENE = (Path(__file__).parent / "lucene_terms.tsv").read_text(encoding="utf-8").splitlines()

# Characters that some rule treats specially, so that random text makes the rules meet.
AWKWARD = [
    *"aIsSlq1_.,:;' \n\r\t\0\x1c=<-\"^éİıΣςß’·²½™٤图书カー한กา。，…´\ufdfa\ud800",
    *"\u0301\u0307\u0338\u0345\u0e48\u0e33\u1161\u1100\uff9e\u200b\u200c\xad\x85\u2028ک",
    *["'s", "l'", "the", "ing"],
]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(), max_size=12).map("".join)
analyzers = st.sampled_from(["en", "fr", "tr", *LANGUAGES]).map(Analyzer)


@pytest.mark.parametrize("line", LUCENE, ids=range(len(LUCENE)))
def test_english_terms_are_lucenes(line):
    text, terms = line.split("\t")
    assert Analyzer().terms(text) == terms.split()


@settings(max_examples=400)
@given(analyzers, st.lists(texts, max_size=8))
def test_a_texts_tokens_are_those_of_its_pieces(analyzer, batch):
    tokens, offsets = analyzer.tokens(batch)

    assert (len(offsets), offsets[0], offsets[-1]) == (len(batch) + 1, 0, len(tokens))
    for text, (start, end) in zip(batch, pairwise(offsets), strict=True):
        pieces = re.split(r"[^\w.,:;'\x80-\U0010ffff]", text)
        alone = [analyzer.tokens([piece.strip(".,:;'")])[0] for piece in pieces]
        assert tokens[start:end] == [token for piece in alone for token in piece]


@given(st.text(st.sampled_from("aS1_.,:;' -"), max_size=30))
def test_ascii_words_follow_the_unicode_grammar(text):
    joiner = r"(?<=[a-z])[.:'](?=[a-z])|(?<=\d)[.,;'](?=\d)"
    words = re.findall(rf"\w+(?:(?:{joiner})\w+)*", text.lower())
    assert Analyzer("none").terms(text) == [word for word in words if word.strip("_")]


def test_no_character_is_lost_or_breaks_the_offsets():
    characters = [chr(code) for code in range(0x20000)]
    tokens, offsets = Analyzer("none").tokens(characters)

    assert offsets[-1] == len(tokens)
    lost = [c for c, n in zip(characters, offsets[1:] - offsets[:-1], strict=True) if n == 0]
    # The few letters that remain are invisible fillers, and marks in all but name.
    assert len([character for character in lost if character.isalpha()]) < 40


@pytest.mark.parametrize(
    ("document", "query"),
    [
        ("我每天早上去图书馆看书", "图书馆"),
        ("我的猫很可爱", "猫"),
        ("東京タワーに行きました", "タワー"),
        ("ﾃﾞｰﾀﾍﾞｰｽ", "データ"),
        ("서울에서 만나요", "서울"),
        ("iPhone을 샀다", "iphone"),
        ("ฉันไปห้องสมุดทุกวัน", "ห้องสมุด"),
        ("ฉันเห็นงูในสวน", "งู"),
        ("আমি নদী দেখি", "নদী"),
        ("این کتاب\u200cها", "کتاب"),
        ("um cafe\u0301 quente", "café"),
        ("ΟΔΟΣ", "οδος"),
        ("Straße", "STRASSE"),
        ("signi\xadﬁcant", "significant"),
        ("\ufeffＡＢＣ ١٩٩٠", "abc 1990"),
        ("don’t", "don't"),
        ("CO₂ in Java™, 10² or 1½", "co2 java 10 1"),
    ],
)
def test_any_script_is_searchable_by_default(document, query):
    wanted = Analyzer().terms(query)
    assert wanted
    assert set(wanted) <= set(Analyzer().terms(document))


def test_a_plain_pair_skips_no_rule_that_would_change_it():
    letters = [letter for letter in map(chr, range(0x10000)) if PLAIN_PAIR.fullmatch(2 * letter)]
    pairs = [a + b for step in (1, 21_000) for a, b in zip(letters, letters[step:] + letters)]  # noqa: B905
    quick, _ = Analyzer().tokens(pairs)
    assert len(quick) == 3 * len(pairs) > 100_000
    assert quick == Analyzer().tokens([f" {pair}" for pair in pairs])[0]


def test_marks_stay_with_their_letters():
    assert Analyzer().terms("নদী हिन्दी \u0301") == ["নদী", "हिन्दी"]


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("de", "Häusern", "Haus"),
        ("Russian", "книгами", "Книга"),
        ("pt-BR", "falamos", "falar"),
        ("fr", "L’avion qu'il", "avions il"),
        ("it", "dell'ospedale", "ospedali"),
        ("tr", "IŞIK İstanbul'da", "ışık istanbul"),
        ("el", "ΑΝΘΡΩΠΟΣ", "ανθρώπους"),
        ("ar", "الكِتاب", "كتاب"),
    ],
)
def test_a_language_joins_the_forms_of_a_word(language, one, other):
    assert Analyzer(language).terms(one) == Analyzer(language).terms(other)
    assert Analyzer().terms(one) != Analyzer().terms(other)


def test_every_snowball_language_has_a_code():
    stemmers = {Analyzer(code).stemmer for code in LANGUAGES}
    assert set(Stemmer.algorithms()) - stemmers == {"english", "dutch_porter"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "klingon"}, r"unknown language 'klingon'.*de \(german\)"),
        ({"language": ""}, "unknown language"),
        ({"stemmer": "krovetz"}, "unknown stemmer 'krovetz'.*porter"),
        ({"stopwords": "smart"}, "neither a file nor a name.*lucene"),
    ],
)
def test_an_unknown_choice_lists_the_known_ones(options, message):
    with pytest.raises(UserError, match=message):
        Analyzer(**options)


def test_stemmer_and_stop_list_can_be_chosen():
    text = "The generously dying"
    assert Analyzer().terms(text) == ["gener", "dy"]
    assert Analyzer(stemmer="porter2").terms(text) == ["generous", "die"]
    assert Analyzer(stemmer="none", stopwords="none").terms(text) == ["the", "generously", "dying"]
    assert Analyzer(stopwords=["DYING"]).tokens([text])[0] == ["the", "gener", ""]
    assert Analyzer(stopwords=[]) == Analyzer(stopwords="none")


@pytest.mark.parametrize(
    "content",
    [
        "und\nfür\n我们\n",
        "\ufeffUND\r\n\r\nFu\u0308r \r\n我们",
        '"und","für";"我们"',
        "# my list\nund | and\nfür\t我们\r",
    ],
)
def test_a_stop_file_reads_as_people_save_it(tmp_path, content):
    (tmp_path / "stop.txt").write_bytes(content.encode())
    assert Analyzer("de", stopwords=tmp_path / "stop.txt").stopwords == {"und", "für", "我们"}


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_a_stop_file_in_another_encoding_is_refused(tmp_path, encoding, line):
    (tmp_path / "stop.txt").write_text("und\nfür\n", encoding=encoding)
    with pytest.raises(UserError, match=f"line {line}: .*UTF-8"):
        Analyzer(stopwords=tmp_path / "stop.txt")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("# none\n", "no words"), ("a\n" * 10**7, "bytes")],
    ids=["empty", "huge"],
)
def test_a_file_that_is_no_stop_list_is_refused(tmp_path, content, cause):
    (tmp_path / "stop.txt").write_text(content)
    with pytest.raises(UserError, match=cause):
        Analyzer(stopwords=tmp_path / "stop.txt")


def test_a_stop_word_that_cannot_occur_is_reported(caplog):
    assert Analyzer(stopwords=["e-mail", "the"]).stopwords == {"the"}
    assert "'e-mail'" in caplog.text


def test_long_words_and_piles_of_marks_are_cut():
    plain = Analyzer("none")
    assert plain.terms("x " + "é" * 300 + " " + "a." * 500_000) == [
        "x",
        "é" * 255,
        "a." * 127 + "a",
    ]
    # Normalising all of these would take minutes.
    assert plain.terms("x" + "\u0301\u0316" * 500_000) == ["x" + "\u0316" * 15 + "\u0301" * 15]


def test_threads_can_share_an_analyzer():
    analyzer = Analyzer()
    batches = [[f"walking{n} talks résumés"] * 2000 for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = [tokens for tokens, _ in pool.map(analyzer.tokens, batches)]
    assert found == [[f"walking{n}", "talk", "résumé"] * 2000 for n in range(8)]


@given(analyzers, st.lists(texts, max_size=4))
def test_the_stored_form_gives_the_same_analyzer(analyzer, stopwords):
    custom = Analyzer(analyzer.language, stopwords=stopwords)
    assert Analyzer.from_json(json.loads(json.dumps(custom.to_json()))) == custom


def test_the_first_rules_keep_their_meaning():
    stored = {"rules": 1, "language": "en", "stemmer": "porter", "stopwords": ["cats"]}
    terms = Analyzer.from_json(stored).terms("The cats’ dog's Größe 图书 งูกัด ٤٫٢")
    assert terms == ["the", "dog", "grösse", "图", "图书", "书", "งู", "งูกั", "กั", "กัด", "4.2"]


def test_newer_rules_and_another_snowball_are_refused():
    stored = Analyzer("de").to_json()
    with pytest.raises(UserError, match="rules version 2"):
        Analyzer.from_json(stored | {"rules": 2})
    assert Analyzer.from_json(stored).terms("Häuser") == ["haus"]
    older = Analyzer.from_json(stored | {"snowball": "2.2"})  # the stored text stays readable
    assert older.to_json()["snowball"] == "2.2"
    with pytest.raises(UserError, match=r"PyStemmer==2\.2\.\*"):
        older.terms("Häuser")


def test_repr_is_short():
    assert repr(Analyzer()) == "analyzer(language=en, stemmer=porter, stopwords=lucene)"
    assert repr(Analyzer("zh", stopwords=["的", "了"])) == (
        'analyzer(language=zh, stemmer=none, stopwords="2 words")'
    )
