"""The rules for text outside ASCII: normal forms, separators, and scripts without spaces."""

import functools
import unicodedata
from operator import add

import regex

_pattern = functools.partial(regex.compile, flags=regex.VERSION1)

# Soft hyphens, joiners, direction marks and the like. A zero-width space does separate words.
_INVISIBLE = _pattern(r"[\p{Default_Ignorable_Code_Point}--\u200b]+")
# So does the non-joiner of Persian, which sets affixes apart and is often typed as a space.
_HALF_SPACE = _pattern(r"\u200c(?<=\p{sc=Arabic}.)")
# Sorting marks takes quadratic time. Unicode's stream-safe format (UAX 15) also stops at 30.
_MARK = r"[\p{M}\p{WB=Extend}]"
_EXCESS_MARKS = _pattern(rf"({_MARK}{{30}}){_MARK}++")
# Normalising would join these to their neighbours: 10² to 102, 1½ to 11/2, Java™ to javatm.
_RAISED_OR_FRACTION = _pattern(r"[[\p{dt=Super}\p{dt=Fraction}\p{dt=Circle}№]--\p{L}]")
_AS_ASCII = {"’": "'", "‘": "'", "İ": "i", "\u066b": ".", "\u066c": ","}
_OTHER_DIGIT = _pattern(r"[\p{Nd}--0-9]")

_LETTER = r"[\p{L}\p{Nl}\p{WB=ALetter}\p{WB=Katakana}]"
_SEPARATORS = _pattern(
    rf"[^\x00-\x7f{_LETTER}\p{{M}}]"
    rf"(?!(?<=[{_LETTER}\p{{M}}]\p{{WB=MidLetter}}){_LETTER})"  # Catalan's l·l, Hebrew's צה״ל
)
_STRAY_MARKS = _pattern(rf"\p{{M}}(?<![{_LETTER}\p{{M}}].)\p{{M}}*+")

# These three are character classes, in regex's version 1.
CJK_LETTER = rf"[[\p{{scx=Han}}\p{{scx=Kana}}\p{{scx=Hira}}\p{{sc=Hangul}}\p{{sc=Yi}}]&&{_LETTER}]"
SOUTHEAST_ASIAN_LETTER = r"[[\p{Line_Break=Complex_Context}\p{sc=Javanese}\p{sc=Balinese}]&&\p{L}]"
UNSPACED_LETTER = f"[{CJK_LETTER}{SOUTHEAST_ASIAN_LETTER}]"
_UNSPACED = _pattern(
    rf"({CJK_LETTER}[{CJK_LETTER}\p{{M}}]*+)"
    rf"|{SOUTHEAST_ASIAN_LETTER}[{SOUTHEAST_ASIAN_LETTER}\p{{M}}]*+"
)
_CHARACTER = _pattern(r".\p{M}*+")


def simplify(text: str, *, dotless_i: bool = False) -> str:
    """Normalise `text` so that, outside ASCII, only letters and their marks remain.

    >>> simplify("Ｃａｆé—Straße ٤٢").split()
    ['café', 'strasse', '42']
    >>> simplify("图书馆").split()
    ['图', '图书', '书', '书馆', '馆']
    """
    text = _INVISIBLE.sub("", _HALF_SPACE.sub(" ", text))
    text = _EXCESS_MARKS.sub(r"\1", text)
    text = unicodedata.normalize("NFKC", _RAISED_OR_FRACTION.sub(" ", text))
    if dotless_i:
        text = text.replace("I", "ı")
    for character, plain in _AS_ASCII.items():
        text = text.replace(character, plain)
    text = unicodedata.normalize("NFC", text.casefold())  # folding takes some letters apart
    text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], " ")), text)
    text = _STRAY_MARKS.sub("", _SEPARATORS.sub(" ", text))
    return _UNSPACED.sub(_grams, text)


def _grams(run: regex.Match[str]) -> str:
    """Characters and their overlapping pairs, which stand in for the words that no space marks."""
    text, is_cjk = run[0], run[1] is not None
    characters = text if text.isalpha() else _CHARACTER.findall(text)
    grams = [""] * (2 * len(characters) - 1)
    grams[::2], grams[1::2] = characters, map(add, characters, characters[1:])
    if not is_cjk and len(grams) > 1:  # a bare Thai letter is no word, but one with marks can be
        grams = [gram for gram in grams if len(gram) > 1]
    return f" {' '.join(grams)} "
