"""Reading an experiment file, and checking its keys and types. It imports nothing heavy."""

import math
import os
import re
import tomllib
import types
import typing
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from ir_lab.core.errors import StrPath, UserError

T = TypeVar("T")
MAX_RANGE = 10_000
PLACEHOLDER = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})")
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


@dataclass(frozen=True)
class CollectionEntry:
    """The keys of `[collections.NAME]`."""

    documents: str | list[str] | None = None
    topics: str | None = None
    qrels: str | None = None
    demo: bool = False
    index: str | None = None
    dense_index: str | None = None
    lucene_index: str | None = None
    encoder: str | None = None
    train_topics: str | None = None
    train_qrels: str | None = None
    train_share: float | None = None
    fields: str | list[str] | None = None
    id_field: str | None = None
    language: str | None = None
    stemmer: str | None = None
    stopwords: str | None = None
    positions: bool = False
    encoding: str = "utf-8"
    topic_field: str | list[str] | None = None
    topic_numbering: str | None = None
    qrels_format: str | None = None

    def __post_init__(self) -> None:
        if self.demo and (self.documents or self.topics or self.qrels or self.index):
            raise UserError("demo brings its own documents, topics and qrels; remove those")
        if lacking := [key for key in ("topics", "qrels") if not (self.demo or vars(self)[key])]:
            raise UserError(f"the key {lacking[0]} is missing; give a file or irds:NAME")
        if empty := [key for key, value in vars(self).items() if value in ("", [])]:
            raise UserError(f"{empty[0]} is empty; give it a value, or remove it")
        # A Lucene index made elsewhere needs to be told its analyzer.
        analysis = (
            *(() if self.lucene_index else ("language", "stemmer", "stopwords")),
            "positions",
        )
        if self.index and (given := [key for key in analysis if vars(self)[key]]):
            raise UserError(f"{given[0]} has no effect on an index that is built; remove one")
        if self.dense_index and self.encoder:
            raise UserError("a dense_index has its own encoder; remove one of the two")
        if self.train_share is not None and (self.train_topics or self.train_qrels):
            raise UserError("give train_share, or train_topics and train_qrels, not both")

    @property
    def document_sources(self) -> list[str]:
        return [self.documents] if isinstance(self.documents, str) else self.documents or []

    def sources(self) -> Iterator[tuple[str, str]]:
        """Each input, with its key."""
        yield from (("documents", name) for name in self.document_sources)
        indexes = ("index", "dense_index", "lucene_index")
        for key in ("topics", "qrels", *indexes, "train_topics", "train_qrels"):
            if name := getattr(self, key):
                yield key, name
        if self.stopwords and self.stopwords.lower() not in ("lucene", "none"):
            yield "stopwords", self.stopwords


@dataclass(frozen=True)
class SystemEntry:
    """The keys of `[systems.NAME]`. A pipeline alone may be written as `NAME = "..."`."""

    pipeline: str = ""
    grid: dict = field(default_factory=dict)
    tune_for: str | None = None

    def __post_init__(self) -> None:
        if not self.pipeline.strip():
            raise UserError('the pipeline is missing; give one such as "bm25 >> rm3 >> bm25"')
        used = {bare or braced for bare, braced in PLACEHOLDER.findall(self.pipeline)}
        if unused := [name for name in self.grid if name not in used]:
            raise UserError(f"the grid has {unused[0]}, but the pipeline has no ${unused[0]}")
        if unknown := sorted(used - self.grid.keys() - os.environ.keys()):
            raise UserError(f"${unknown[0]} has no values; add grid = {{ {unknown[0]} = [...] }}")
        if self.tune_for and not self.grid:
            raise UserError("tune_for needs a grid")
        object.__setattr__(self, "grid", {n: _values(n, v) for n, v in self.grid.items()})

    def at(self, point: dict[str, Any]) -> str:
        """The pipeline, with the values of one point of the grid."""
        return PLACEHOLDER.sub(lambda m: str(point.get(m[1] or m[2], m[0])), self.pipeline)


@dataclass(frozen=True)
class Settings:
    """The keys at the top of the file."""

    collections: dict = field(default_factory=dict)
    systems: dict = field(default_factory=dict)
    parts: dict = field(default_factory=dict)
    measures: str | list[str] | None = None
    baseline: str | None = None
    k: int = 1000
    seed: int = 0
    folds: int = 5
    allow_seen_topics: bool = False
    rel: int = 1
    ids: str = "checked"
    test: str = "t"
    correction: str = "holm"
    alpha: float = 0.05

    def __post_init__(self) -> None:
        for key, least in {"k": 1, "seed": 0, "folds": 2, "rel": 1}.items():
            if getattr(self, key) < least:
                raise UserError(f"{key} must be {least} or more, not {getattr(self, key)}")
        if not self.collections:
            raise UserError("there is no [collections.NAME] with documents, topics and qrels")
        if not self.systems:
            raise UserError('there are no [systems]; add one such as bm25 = "bm25"')
        if self.baseline is not None and self.baseline not in self.systems:
            raise UserError.unknown("baseline", self.baseline, self.systems)
        if both := sorted(self.systems.keys() & self.parts.keys()):
            raise UserError(f"{both[0]} is both a system and a part; keep one")


@dataclass(frozen=True)
class StudyFile:
    """`pipelines` has the systems and the parts."""

    path: Path
    text: str
    settings: Settings
    collections: dict[str, CollectionEntry]
    pipelines: dict[str, SystemEntry]

    @classmethod
    def read(cls, source: StrPath) -> "StudyFile":
        path = Path(source)
        with blaming(path):
            try:
                text = path.read_text(encoding="utf-8-sig")
                settings = _filled(Settings, tomllib.loads(text))
            except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
                raise UserError(f"this is not TOML in UTF-8: {error}") from None
        collections = _entries(path, "collections", settings.collections, CollectionEntry)
        pipelines = _entries(path, "systems", settings.systems, SystemEntry)
        pipelines |= _entries(path, "parts", settings.parts, SystemEntry)
        return cls(path, text, settings, collections, pipelines)

    def key_of(self, pipeline: str) -> str:
        return f"{'systems' if pipeline in self.settings.systems else 'parts'}.{pipeline}"


def located(name: str, file: Path) -> str:
    """An input as `file` names it: relative to that file, with ~ and $VARIABLES expanded."""
    if name.startswith("irds:"):
        return name
    for bare, braced in PLACEHOLDER.findall(name):
        if (bare or braced) not in os.environ:
            raise UserError(f"{name} needs the environment variable {bare or braced}; set it")
    return str(file.parent / os.path.expanduser(os.path.expandvars(name)))  # noqa: PTH111


@contextmanager
def blaming(path: Path, key: str = "") -> Iterator[None]:
    """Put the file and the key before a mistake's message, unless it has them."""
    try:
        yield
    except UserError as error:
        if str(error).startswith((f"{path}: ", f"{path}, at ")):
            raise
        raise UserError(f"{path}, at {key}: {error}" if key else f"{path}: {error}") from None


def check_names(names: typing.Iterable[str]) -> None:
    """Systems and collections give their names to files."""
    folded = set()
    for name in names:
        if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
            raise UserError(f"{name!r} cannot name a file; use up to 100 letters, digits and _.+-")
        if name.casefold() in folded:
            raise UserError(f"{name} differs from another name only in letter case; rename it")
        folded.add(name.casefold())


def _entries(path: Path, section: str, tables: dict[str, Any], form: type[T]) -> dict[str, T]:
    with blaming(path, section):
        check_names(tables)
    entries = {}
    for name, table in tables.items():
        with blaming(path, f"{section}.{name}"):
            if name in vars(Settings)["__annotations__"] and not isinstance(table, dict):
                raise UserError(f"{name} is a setting; move it above the first [table]")
            if isinstance(table, str) and form is SystemEntry:
                table = {"pipeline": table}
            if not isinstance(table, dict):
                raise UserError(f"this must be a table, such as [{section}.NAME] with keys below")
            entries[name] = _filled(form, table)
    return entries


def _filled(form: type[T], table: dict[str, Any]) -> T:
    hints = {f.name: f.type for f in fields(form)}  # type: ignore[arg-type]
    values = {}
    for typed, value in table.items():
        key = typed.lower().replace("-", "_")
        if key not in hints:
            if key in vars(Settings)["__annotations__"]:
                raise UserError(f"{key} is a setting; move it above the first [table]")
            raise UserError.unknown("key", typed, hints)
        if key in values:
            raise UserError(f"{key} is given twice; keep one")
        hint = hints[key]
        options = typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
        if not any(_fits(value, option) for option in options):
            kinds = _KINDS | {dict: "a table", list[str]: "a list of texts"}
            wanted = " or ".join(kinds[option] for option in options if option in kinds)
            raise UserError(f"{key} must be {wanted}, not {value!r}")
        values[key] = value
    return form(**values)


def _fits(value: object, hint: Any) -> bool:
    if hint == list[str]:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return type(value) is hint or (hint is float and type(value) is int)


def _values(name: str, given: object) -> list[Any]:
    """
    >>> _values("b", {"from": 0.1, "to": 0.3, "step": 0.1})
    [0.1, 0.2, 0.3]
    """
    if isinstance(given, list) and given and all(type(value) in _KINDS for value in given):
        return given
    ends = given if isinstance(given, dict) and given.keys() == {"from", "to", "step"} else {}
    if ends and all(_fits(value, float) and math.isfinite(value) for value in ends.values()):
        start, stop, step = (Decimal(str(ends[key])) for key in ("from", "to", "step"))
        if step > 0 and 0 <= (stop - start) / step < MAX_RANGE:
            kind = int if type(ends["from"]) is type(ends["step"]) is int else float
            return [kind(start + i * step) for i in range(int((stop - start) / step) + 1)]
    raise UserError(
        f"the grid's {name} must be a list of values, or a rising range of up to {MAX_RANGE:,} "
        "such as { from = 0.1, to = 1, step = 0.1 }"
    )
