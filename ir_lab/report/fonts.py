"""Fonts for the scripts that matplotlib's own lacks, such as Japanese."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from ir_lab.core.errors import note

BUNDLED = "DejaVu Sans"


def families_for(texts: Iterable[str]) -> list[str]:
    """Font families that between them have every character of `texts`.

    >>> families_for(["bm25", "بحث"])
    ['DejaVu Sans']
    """
    bundled = font_manager.get_font(font_manager.findfont(BUNDLED))
    lacking = {c for c in "".join(texts) if c.isprintable() and not bundled.get_char_index(ord(c))}
    return [BUNDLED, *_installed_with(frozenset(lacking))]


@cache
def _installed_with(characters: frozenset[str]) -> list[str]:
    families: list[str] = []
    # matplotlib's saved list of fonts lacks any that were installed after its first use.
    for path in sorted(font_manager.findSystemFonts(), key=_plainest_first) if characters else ():
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        if font.scalable and (found := {c for c in characters if font.get_char_index(ord(c))}):
            font_manager.fontManager.addfont(path)
            families.append(font.family_name)
            characters -= found
        if not characters:
            break
    if characters:
        note(
            f"No installed font has {' '.join(sorted(characters))}, so the plots show boxes. "
            "Install the Noto fonts; on Debian, fonts-noto-core and fonts-noto-cjk."
        )
    return families


def _plainest_first(path: str) -> tuple[bool, bool, int, str]:
    name = Path(path).name
    return "Regular" not in name, "Sans" not in name, len(name), path
