"""Refusing wrongly typed arguments where they enter."""

from collections.abc import Iterable
from numbers import Integral

from ir_lab.core.errors import UserError


def require_counts(*, least: int = 1, **given: object) -> None:
    for name, value in given.items():
        if not isinstance(value, Integral) or int(value) < least:
            raise UserError(f"{name} must be a whole number, {least} or more, not {value!r}")


def listed_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise UserError(f"give a list of texts, not {texts!r:.40}")
    texts = list(texts)
    for place, text in enumerate(texts):
        if not isinstance(text, str):
            raise UserError(f"text {place} is {text!r:.40}, not a string; drop it or fill it in")
    return texts
