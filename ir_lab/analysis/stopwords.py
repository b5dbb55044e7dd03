"""Stop lists: by name, from a file, or as words."""

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from ir_lab.analysis.languages import Language
from ir_lab.analysis.words import split_words
from ir_lab.core.arguments import listed_texts
from ir_lab.core.errors import StrPath, UserError, note

MAX_FILE_BYTES = 10_000_000

_LUCENE = """a an and are as at be but by for if in into is it no not of on or such that the their
    then there these they this to was will with"""
STOP_LISTS = {"lucene": frozenset(_LUCENE.split()), "none": frozenset[str]()}


def stop_list(given: StrPath | Iterable[str], language: Language) -> frozenset[str]:
    """The words of a named list, a file or a collection, spelled as they are before stemming."""
    if isinstance(given, str) and given.lower() in STOP_LISTS:
        return STOP_LISTS[given.lower()]
    entries = _read(Path(given)) if isinstance(given, str | PathLike) else listed_texts(given)
    words, offsets = split_words(entries, language)
    stopwords, unusable = set(), []
    for entry, start, end in zip(entries, offsets, offsets[1:], strict=False):
        if end - start == 1:
            stopwords.add(words[start])
        elif entry in words[start:end]:  # a pair of characters in a script without spaces
            stopwords.add(entry)
        elif end > start:
            unusable.append(entry)
    if unusable:
        note(
            f"Ignoring {len(unusable):,} of the stop words, such as {unusable[0]!r}: "
            "text is cut into smaller words than these, so they never occur."
        )
    return frozenset(stopwords)


def _read(path: Path) -> list[str]:
    """The entries between white space, quotes, commas or semicolons. # and | begin a comment."""
    if not path.exists():
        raise UserError(
            f"the stop list {str(path)!r} is neither a file nor a name; "
            f"give a file of words, {' or '.join(STOP_LISTS)}"
        )
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} has over {MAX_FILE_BYTES:,} bytes, too many for a stop list")
    text = content.decode("utf-8-sig", errors="replace")
    if fault := re.search("[\ufffd\0]", text):
        line = text.count("\n", 0, fault.start()) + 1
        raise UserError.at(path, line, "this is not UTF-8 text; save the stop list as UTF-8")
    entries = re.findall(r'[^\s,;"]+', re.sub(r"[#|][^\r\n]*", "", text))
    if not entries:
        raise UserError(f"{path} holds no words; to keep every word, give the stop list none")
    return entries
