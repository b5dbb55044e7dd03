"""What each character does to its neighbours, which says where an index may cut unspaced text."""

import functools
import unicodedata
from enum import Enum

import numpy as np


class Role(Enum):
    CLINGING = 0  # may change the letter before it, or vanish
    MARK = 1
    INERT = 2  # leaves the letter before it alone, as those below do
    BREAK = 3  # joins nothing to a CJK letter beside it
    CJK = 4  # a letter in its final spelling
    SOUTHEAST_ASIAN = 5  # the same


@functools.cache
def character_roles() -> np.ndarray:
    """The value of the role of each code point below 2**16."""
    import regex

    from ir_lab.analysis.scripts import CJK_LETTER, SOUTHEAST_ASIAN_LETTER

    def among(members: str, text: str) -> np.ndarray:
        found = np.zeros(len(text), bool)
        for run in regex.finditer(f"{members}+", text, regex.VERSION1):
            found[run.start() : run.end()] = True
        return found

    given = "".join(map(chr, range(1 << 16)))
    normal = [unicodedata.normalize("NFKC", character).casefold() for character in given]
    is_final = np.fromiter(map(str.__eq__, given, normal), bool)
    starts = "".join(spelling[0] for spelling in normal)
    clinging = r"[\p{M}\p{WB=Extend}\p{Default_Ignorable_Code_Point}\p{hst=V}\p{hst=T}]"
    rules = {
        Role.MARK: among(r"\p{M}", given) & is_final,
        Role.CLINGING: among(clinging, given) | among(clinging, starts),
        Role.CJK: among(CJK_LETTER, given) & is_final,
        Role.SOUTHEAST_ASIAN: among(SOUTHEAST_ASIAN_LETTER, given) & is_final,
        Role.BREAK: among(r"[[\p{P}\s0-9A-Za-z]--\p{WB=MidLetter}]", given),
    }
    values = [role.value for role in rules]
    return np.select(list(rules.values()), values, Role.INERT.value).astype(np.uint8)
