"""The text of HTML and SGML, neither of which is strict XML."""

import html
import re

import polars as pl

# "if a<b and c>d" is text. No pattern scans past a "<", or damage would take quadratic time.
TAG = re.compile(r"<(?:/?[A-Za-z][\w.:-]*+(?:\s++\w*+\s*+/?|/|\s[^<>=]*+=[^<>]*+)?|[!?][^<>]*+)>")
_UNSEEN = re.compile(r"<(?:(script|style|dochdr)\b[^<>]*>|!--)", re.IGNORECASE)
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z0-9]{1,32});")
_TREC_ENTITIES = {"&hyph;": "-", "&blank;": " "}
# Polars' patterns never backtrack, and have no way to say so.
_TAG_FOR_POLARS = TAG.pattern.replace("*+", "*").replace("++", "+")


def visible_text(markup: str) -> str:
    """The text that a reader would see.

    >>> visible_text("<p>salt &amp; pepper<script>go()</script></p>")
    'salt & pepper'
    """
    if "<" in markup:
        if "<![" in markup:
            markup = _CDATA.sub(lambda found: html.escape(found[1]), markup)
        markup = TAG.sub(" ", _without_unseen(markup))
    if "&" in markup:
        markup = _ENTITY.sub(lambda entity: _decoded(entity[0]), markup)
    return markup.strip()


def visible_texts(markups: pl.Series) -> pl.Series:
    """`visible_text` of each. Only those with scripts and the like go through Python."""
    is_hard = markups.str.contains(r"(?i)<(?:script|style|dochdr|!\[)")
    texts = markups.str.replace_all(r"(?s)<!--.*?-->", " ").str.replace_all(_TAG_FOR_POLARS, " ")
    holders = texts.filter(texts.str.contains(_ENTITY.pattern))
    if len(holders):
        found = holders.str.extract_all(_ENTITY.pattern).explode().unique().to_list()
        texts = texts.str.replace_many(found, list(map(_decoded, found)))
    texts = texts.str.strip_chars()
    if is_hard.any():
        texts.scatter(is_hard.arg_true(), list(map(visible_text, markups.filter(is_hard))))
    return texts


def _decoded(entity: str) -> str:
    return _TREC_ENTITIES.get(entity) or html.unescape(entity)


def _without_unseen(markup: str) -> str:
    kept, start, place, unclosed = [], 0, 0, set()
    while opening := _UNSEEN.search(markup, place):
        place = opening.end()
        closer = f"</{opening[1].lower()}" if opening[1] else "-->"
        if closer in unclosed or opening[0].endswith("/>"):
            continue
        if closing := re.compile(closer + r"(?:(?<=>)|\s*>)", re.IGNORECASE).search(markup, place):
            kept.append(markup[start : opening.start()])
            start = place = closing.end()
        else:
            unclosed.add(closer)
    return " ".join([*kept, markup[start:]])
