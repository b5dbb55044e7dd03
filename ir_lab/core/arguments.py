"""Refusing wrongly typed arguments where they enter."""

import dataclasses
from collections.abc import Iterable
from numbers import Integral, Real
from os import PathLike
from typing import Any

from ir_lab.core.errors import UserError


def require_counts(*, least: int = 1, **given: object) -> None:
    for name, value in given.items():
        if not isinstance(value, Integral) or int(value) < least:
            raise UserError(f"{name} must be a whole number, {least} or more, not {value!r}")


def require_numbers(spec: Any) -> None:
    """For a `Spec`'s `__post_init__`, before it compares its parameters with anything."""
    for field in dataclasses.fields(spec):
        for declared, kind, name in ((int, Integral, "a whole number"), (float, Real, "a number")):
            if field.type is declared and not isinstance(value := getattr(spec, field.name), kind):
                raise UserError(f"{spec.name}: {field.name} must be {name}, not {value!r:.40}")


def listed_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise UserError(f"give a list of texts, not {texts!r:.40}")
    texts = list(texts)
    for place, text in enumerate(texts):
        if not isinstance(text, str):
            raise UserError(f"text {place} is {text!r:.40}, not a string; drop it or fill it in")
    return texts


def require_kind(*kinds: type, **given: object) -> None:
    """
    >>> require_kind(list, dict, runs="bm25.trec")
    Traceback (most recent call last):
    ir_lab.core.errors.UserError: runs must be a list or dict, not 'bm25.trec'
    """
    for name, value in given.items():
        if not isinstance(value, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            makers = [
                f"{kind.__name__}.{maker}"
                for kind in kinds
                for maker in ("read", "open", "load")
                if hasattr(kind, maker) and isinstance(value, str | PathLike)
            ]
            way_out = f"; give a file's name to {' or '.join(makers)} first" if makers else ""
            article = "an" if wanted[0] in "AEIOU" else "a"
            raise UserError(f"{name} must be {article} {wanted}, not {value!r:.60}{way_out}")
