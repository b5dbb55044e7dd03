"""Labelled texts for classifiers: a table or JSON Lines, with a label and a text in each row."""

import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from ir_lab.core.arguments import listed_texts, require_counts
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.formats.jsonl import is_json, json_rows
from ir_lab.formats.output import writing
from ir_lab.formats.rows import Rows, joined, listed, quoted
from ir_lab.formats.source import open_source
from ir_lab.formats.table import Table

_LABEL = ("label", "class", "category", "target", "tag")
_TEXT = ("text", "contents", "content", "message", "sentence", "body", "document", "query")
_UNNAMED = ["1", "2"]
_IGNORED = f" {string.punctuation}".encode()


@dataclass(frozen=True)
class LabelledTexts:
    texts: tuple[str, ...]
    labels: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "texts", tuple(listed_texts(self.texts)))
        labels = list(self.labels) if isinstance(self.labels, Iterable) else []
        if len(self.texts) != len(labels):
            raise UserError("labelled texts need one label for each text")
        for place, label in enumerate(labels):
            if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>"):
                raise UserError(f"label {place} is {label}; drop its text or fill it in")
        object.__setattr__(self, "labels", tuple(map(str, labels)))

    @classmethod
    def read(cls, path: StrPath, *, encoding: str = "utf-8") -> "LabelledTexts":
        """Read `label TAB text` lines, or a table or JSON Lines that names the two."""
        with open_source(path, encoding=encoding) as source:
            names = {*_LABEL, *_TEXT}
            if is_json(source):
                rows = joined(json_rows(source, names), source.name, "labelled texts")
            else:
                table = Table(source, names, expected="a label, a tab and a text")
                rows = joined(table.rows(), source.name, "labelled texts")
        labels = _column(rows, _LABEL, "1").str.strip_chars()
        rows.refuse(labels == "", lambda row: "the label is missing; give it one")
        texts = _column(rows, _TEXT, "2")
        rows.refuse(texts.is_null(), lambda row: "the text is missing; give it one")
        if rows.cells.columns == _UNNAMED:
            _check_unnamed(rows, labels, texts)
        return cls(tuple(texts), tuple(_in_one_spelling(labels, rows.source)))

    def write(self, path: StrPath) -> None:
        """Write `label TAB text` lines under a header, with white space as single spaces."""
        with writing(path) as file:
            for label, text in [("label", "text"), *zip(self.labels, self.texts, strict=True)]:
                file.write(f"{' '.join(label.split())}\t{' '.join(text.split())}\n".encode())

    def split(self, share: float, *, seed: int = 0) -> tuple["LabelledTexts", "LabelledTexts"]:
        """A random `share` of each label's distinct texts, and the rest. Repeats are dropped.

        >>> texts = LabelledTexts(["Win!", "win", "hi", "ok", "cash"], "SSHHS")
        >>> [sorted(part.labels) for part in texts.split(0.5)]
        [['H', 'S'], ['H', 'S']]
        """
        require_counts(seed=seed, least=0)
        if not isinstance(share, Real):
            raise UserError(f"give a share between 0 and 1, not {share!r}")
        firsts: dict[bytes, int] = {}
        for row, key in enumerate(map(duplicate_key, self.texts)):
            firsts.setdefault(key, row)
        rows = np.random.default_rng(seed).permutation([firsts[key] for key in sorted(firsts)])
        frame = pl.DataFrame({"row": rows, "label": [self.labels[row] for row in rows]})
        is_first = (pl.int_range(pl.len()) < (share * pl.len()).round()).over("label")
        first, rest = (frame.filter(side)["row"].sort() for side in (is_first, ~is_first))
        if not (len(first) and len(rest)):
            raise UserError(
                f"a share of {share} of {len(rows):,} distinct texts leaves one side empty; "
                "give a share between 0 and 1, and enough texts"
            )
        return self.take(first), self.take(rest)

    def take(self, rows: Iterable[int]) -> "LabelledTexts":
        rows = list(rows)
        return LabelledTexts(
            tuple(self.texts[row] for row in rows), tuple(self.labels[row] for row in rows)
        )

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<LabelledTexts: {len(self):,}, with {len(set(self.labels)):,} labels>"


def duplicate_key(text: str) -> bytes:
    """Equal for texts that differ only in case, spacing or punctuation.

    >>> duplicate_key("Win, NOW!"), duplicate_key("win\\xa0now.")
    (b'winnow', b'winnow')
    """
    folded = text.casefold()
    if not folded.isprintable():  # it may have white space other than the space
        folded = "".join(folded.split())
    return folded.encode(errors="replace").translate(None, _IGNORED)


def respellings(labels: Iterable[str], usual: Iterable[str]) -> dict[str, str]:
    """The `labels` that differ from the first like one in `usual` only by case or a full stop.

    >>> respellings(["Spam.", "ham", "eggs"], ["spam", "SPAM", "ham"])
    {'Spam.': 'spam'}
    """

    def key(label: str) -> str:
        return unicodedata.normalize("NFKC", label).lower().removesuffix(".")

    spelled = {key(label): label for label in reversed(list(usual))}
    return {a: b for a in labels if (b := spelled.get(key(a), a)) != a}


def _column(rows: Rows, names: tuple[str, ...], unnamed: str) -> pl.Series:
    column = rows.cells[unnamed] if rows.cells.columns == _UNNAMED else rows.column(names)
    if column is None:
        raise rows.error(
            0, f"found no {names[0]} among {listed(rows.keys)}; name the columns label and text"
        )
    return column


def _check_unnamed(rows: Rows, labels: pl.Series, texts: pl.Series) -> None:
    way_out = "put the label first, or name the columns label and text"
    if labels.n_unique() > 2 * texts.n_unique():
        raise UserError(f"{rows.source} has far more different labels than texts; {way_out}")
    if labels.is_unique().arg_true().to_list() == [0] and len(labels) > 10:
        raise rows.error(
            0,
            f"no other line has the label {quoted(labels[0])}, so this may be a header; "
            "begin the file with a header that names the columns label and text",
        )


def _in_one_spelling(labels: pl.Series, source: str) -> pl.Series:
    """SPAM and spam are one label, spelled as it is most often."""
    counts = labels.alias("label").value_counts().sort("count", "label", descending=True)
    renamed = respellings(counts["label"], counts["label"])
    if renamed:
        note(f"{source}: read the labels {listed(renamed)} as {listed(renamed.values())}")
    return labels.replace(renamed)
