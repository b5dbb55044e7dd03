"""Texts to lower-case words, by Unicode's word boundaries (UAX 29).

The texts become the lines of one string, and each step rewrites that string until only spaces
separate the words. So the work is done by a few calls into C, and not by a loop over words.
No rule looks past a character that separates words, which lets an index cut a document into
pieces and analyze each distinct piece once.
"""

import re
import string
from collections.abc import Sequence

import numpy as np

from ir_lab.analysis.languages import Language

MAX_WORD_LENGTH = 255

_KEPT = (string.ascii_letters + string.digits + "_.,:;'\n").encode() + bytes(range(128, 256))
_LOWER_OR_BLANK = bytes(byte if byte in _KEPT else ord(" ") for byte in range(256)).lower()
# By this step, every byte outside ASCII is part of a letter or of a mark on one.
_LOOSE_PUNCTUATION = re.compile(
    rb"""[.,:;']
    (?! (?<=[a-z\x80-\xff][.:']) [a-z\x80-\xff]  # u.s.a, o'clock
      | (?<=[0-9][.,;']) [0-9]                   # 3.14, 1,000
    ) [.,:;']*""",
    re.VERBOSE,
)
_ONLY_UNDERSCORES = re.compile(rb"_(?<![^ \n]_)_*+(?=[ \n])")
# Two ideographs, kana or Hangul syllables that no rule changes. An index cuts nearly all Chinese,
# Japanese and Korean into such pairs, most of them with a space after.
PLAIN_PAIR = re.compile("[\u4e00-\u9fff\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7a3]{2} ?")


def split_words(texts: Sequence[str], language: Language) -> tuple[list[str], np.ndarray]:
    """The words of all `texts`, and each text's offset among them.

    >>> words, offsets = split_words(["U.S.A., 1,000.5", "", "e-mail"], Language("any"))
    >>> words, offsets.tolist()
    (['u.s.a', '1,000.5', 'e', 'mail'], [0, 2, 2, 4])
    """
    lines = _as_lines(texts)
    if language.dotless_i or not lines.isascii():
        lines = _simplified(lines, dotless_i=language.dotless_i)
    spaced = lines.encode().translate(_LOWER_OR_BLANK)
    spaced = _LOOSE_PUNCTUATION.sub(b" ", spaced)
    spaced = _ONLY_UNDERSCORES.sub(b"", spaced)
    if language.clitics:
        spaced = re.sub(language.clitics, b"", spaced)

    codes = np.frombuffer(spaced, np.uint8)
    in_word = codes > ord(" ")
    last_bytes = np.flatnonzero(in_word[:-1] > in_word[1:])
    offsets = np.searchsorted(last_bytes, np.flatnonzero(codes == ord("\n")))
    words = spaced.decode().split()
    for place in np.flatnonzero(np.diff(last_bytes, prepend=0) > MAX_WORD_LENGTH).tolist():
        words[place] = words[place][:MAX_WORD_LENGTH]
    return words, offsets.astype(np.int64, copy=False)


def _as_lines(texts: Sequence[str]) -> str:
    """A line for each text, with a line feed on both sides of it."""
    lines = "\n".join(["", *texts, ""]) if len(texts) else "\n"
    if lines.count("\n") > len(texts) + 1:
        return _as_lines([text.replace("\n", " ") for text in texts])
    return lines


def _simplified(lines: str, *, dotless_i: bool) -> str:
    """Pass only the lines that need it through the Unicode rules, which are slower."""
    from ir_lab.analysis.scripts import simplify  # compiling its patterns takes some time

    if dotless_i:
        return simplify(lines, dotless_i=True)
    each, places = lines.split("\n"), []
    for place, line in enumerate(each):
        if line.isascii():
            continue
        if PLAIN_PAIR.fullmatch(line):
            each[place] = f"{line[0]} {line[:2]} {line[1]}"
        else:
            places.append(place)
    simple = simplify("".join([f"{each[place]}\n" for place in places]))
    for place, line in zip(places, simple.split("\n")[:-1], strict=True):
        each[place] = line
    return "\n".join(each)
