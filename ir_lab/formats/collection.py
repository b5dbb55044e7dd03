"""Which files of a folder or an archive are its documents, and in what format."""

import posixpath
import re
from collections.abc import Iterator
from enum import Enum
from functools import cache
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.formats.archive import ABOUT, is_archive, member_names, members
from ir_lab.formats.jsonl import is_json
from ir_lab.formats.markup import visible_text
from ir_lab.formats.parquet import is_parquet
from ir_lab.formats.rows import Record, Rows, gather, listed
from ir_lab.formats.sgml import first_element
from ir_lab.formats.smart import is_smart
from ir_lab.formats.source import Source, uncompressed_name
from ir_lab.formats.squad import is_squad

_MEDIA = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|png|jpe?g|gif|svg|ico|mp[34]|css|js|woff2?|ttf|np[yz]|pkl|bin|db)$"
    r"|(^|/)desktop\.ini$",
    re.IGNORECASE,
)
_PLAINLY_OTHER = re.compile(
    r"(^|/)(readme[^/]*|(licen[cs]e|copying|topics|queries|qrels)(\.(?!htm)[^/]*)?)$|\.(qry|rel)$",
    re.IGNORECASE,
)
# For a file of many records, such as "dev-queries.tsv", a word in its name is enough.
_OTHER_RECORDS = re.compile(r"qrel|readme|(?<![a-z])(quer(y|ies)|topics)(?![a-z])", re.IGNORECASE)
_DOUBTFUL_RECORDS = re.compile(r"(?<![a-z])(topic|questions|judge?ments)(?![a-z])", re.IGNORECASE)
_TABBED = re.compile(r"(\S+\t.*\n+){2,20}+(\Z|\S+\t)")
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst", ".html", ".htm", ".xhtml", ".xml")


class Kind(Enum):
    JSON = "JSON"
    PARQUET = "Parquet"
    SGML = "TREC SGML"
    SMART = "SMART"
    SQUAD = "SQuAD JSON"
    TABLE = "a table"
    HTML = "HTML"
    TEXT = "plain text"
    TOPICS = "topics"
    JUDGMENTS = "qrels or a run"


_SINGLE = {Kind.TEXT, Kind.HTML}  # the file is one document


class File(NamedTuple):
    """`name` is its path within a folder or an archive, and `share` its part of the whole."""

    name: str
    source: Source
    kind: Kind
    share: float


def kind_of(source: Source) -> Kind:
    """By the contents where they show it, since classic collections have arbitrary names."""
    if is_parquet(source):
        return Kind.PARQUET
    if is_squad(source):
        return Kind.SQUAD
    if is_json(source):
        return Kind.JSON
    if is_smart(source):
        return Kind.SMART
    if element := first_element(source, "doc|top|topic|html|body|!doctype html"):
        return {"doc": Kind.SGML, "top": Kind.TOPICS, "topic": Kind.TOPICS}.get(element, Kind.HTML)
    if source.suffix in (".html", ".htm", ".xhtml"):
        return Kind.HTML
    if re.match(r"(\S+[ \t]+Q?0[ \t]+\S+[ \t]+-?\d+([ \t]+\S+[ \t]+\S+)?\s*\n){2}", source.head):
        return Kind.JUDGMENTS
    if source.suffix in (".tsv", ".csv", ".tab") or _TABBED.match(source.head):
        return Kind.TABLE
    return Kind.TEXT


def is_plainly_other(name: str) -> bool:
    """True for "topics.txt", but not for "topic-models.txt", which may be a document."""
    return bool(_PLAINLY_OTHER.search(uncompressed_name(name)))


def text_document(source: Source, kind: Kind, doc_id: str | None = None, place: int = 1) -> Record:
    """A file that is one document. Its id is its name."""
    doc_id = doc_id or _without_suffix(PurePosixPath(source.name).name)
    if re.search(r"\s", doc_id):
        raise UserError(
            f"{source.name}: a file's name is its id, and TREC files forbid white space in ids; "
            "rename it"
        )
    text = source.text()
    if kind is Kind.HTML or source.suffix == ".xml":
        text = visible_text(text)
    return Record(place, {"id": doc_id, "text": text})


def collection_files(path: StrPath, encoding: str) -> Iterator[Rows | File]:
    """The files that hold many documents, or rows made of the files that are one each."""
    done = 0.0

    @cache
    def shared_folder() -> str | None:
        """None where names tell the files apart. Else the start that all their paths share."""
        paths = [name for name in member_names(path) if not _is_other(name)]
        if len({_without_suffix(PurePosixPath(name).name) for name in paths}) == len(paths):
            return None
        note(f"{path}: files share names, so each document's id is its path")
        return posixpath.commonpath([name.lstrip("/") for name in paths]) + "/"

    def records(files: Iterator[File]) -> Iterator[Record]:
        nonlocal done
        for place, (name, source, kind, share) in enumerate(files, 1):
            done += share
            top = shared_folder()
            doc_id = None if top is None else _without_suffix(name.removeprefix(top))
            yield text_document(source, kind, doc_id, place)

    for single, files in groupby(_unmixed(path, encoding), lambda file: file.kind in _SINGLE):
        if single:
            yield from gather(records(files), str(path), lambda: done)
        else:
            yield from files


def _unmixed(path: StrPath, encoding: str) -> Iterator[File]:
    """Where formats are mixed, some of the files are seldom documents."""
    first = None
    for file in _files(path, encoding):
        first = first or file
        if file.kind != first.kind and not {file.kind, first.kind} <= _SINGLE:
            raise _unclear(
                path, f"{first.name} is {first.kind.value} and {file.name} is {file.kind.value}"
            )
        yield file


def _files(path: StrPath, encoding: str) -> Iterator[File]:
    skipped = []
    for name, source, share in members(path, encoding=encoding):
        if is_archive(name) and Path(source.name).is_file():
            for file in _files(source.name, encoding):
                yield file._replace(name=f"{name}/{file.name}", share=share * file.share)
        elif is_archive(name):
            raise UserError(f"{source.name} is an archive within an archive; unpack the outer one")
        elif _is_other(name) or (kind := kind_of(source)) in (Kind.TOPICS, Kind.JUDGMENTS):
            skipped.append(name)
        elif kind in _SINGLE and source.suffix in _TEXT_SUFFIXES:
            yield File(name, source, kind, share)
        elif _OTHER_RECORDS.search(name) or (kind in _SINGLE and ABOUT.search(name)):
            skipped.append(name)
        elif kind not in _SINGLE and _DOUBTFUL_RECORDS.search(name):
            raise _unclear(path, f"{name} may hold topics or qrels")
        elif source.size:  # an empty shard or marker holds nothing to report
            yield File(name, source, kind, share)
    if skipped:
        note(f"{path}: skipped {listed(skipped)}; to read such a file as documents, name it")


def _unclear(path: StrPath, cause: str) -> UserError:
    return UserError(
        f"{path}: {cause}, so it is unclear which files are the documents; "
        "name those files, or move the others away"
    )


def _is_other(name: str) -> bool:
    return bool(_MEDIA.search(uncompressed_name(name))) or is_plainly_other(name)


def _without_suffix(name: str) -> str:
    """Only a known suffix goes: in "FT911.3" the 3 is part of the name."""
    name = uncompressed_name(name)
    return name.rpartition(".")[0] if name.lower().endswith(_TEXT_SUFFIXES) else name
