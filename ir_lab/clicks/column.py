"""A column of a user's click log, read as ids, numbers or lists, with errors that say where."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ir_lab.clicks.lists import distinct
from ir_lab.core.errors import UserError
from ir_lab.core.ragged import offsets_of, owners
from ir_lab.formats.rows import quoted

_CLICK_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


@dataclass(frozen=True)
class Column:
    """Each of `values` is from one of the table's `rows`, which `where` names in messages.

    `codes`, if known, are equal where the values are.
    """

    values: pl.Series
    rows: np.ndarray
    where: Callable[[int], str]
    codes: np.ndarray | None = None

    def require(self, holds: np.ndarray | pl.Series, rule: str) -> None:
        broken = np.flatnonzero(~np.asarray(holds))
        if len(broken):
            value = self.values[int(broken[0])]
            found = "an empty cell" if value in (None, "") else quoted(value)
            place = self.where(int(self.rows[broken[0]]))
            raise UserError(f"{place}: {self.values.name} has {found}, but {rule}")

    @property
    def keys(self) -> np.ndarray | pl.Series:
        """The quickest thing to group the rows by."""
        return self.values if self.codes is None else self.codes

    @property
    def changes(self) -> np.ndarray:
        """Whether each value differs from the one above it. The first does."""
        keys = pl.Series(self.keys)
        return np.append(True, keys[1:].ne_missing(keys[:-1]).to_numpy())

    @property
    def filled(self) -> pl.Series:
        is_text = self.values.dtype in (pl.String, pl.Categorical)
        return (self.values != "").fill_null(False) if is_text else self.values.is_not_null()

    @property
    def lengths(self) -> np.ndarray:
        """Roughly the bytes in each cell that `split` takes."""
        if isinstance(self.values.dtype, pl.List):
            return 8 * self.values.list.len().fill_null(0).to_numpy()
        return self._text().str.len_bytes().fill_null(0).to_numpy()

    def ids(self) -> pl.Series:
        fit = self._text().str.contains(r"^\S+$").fill_null(False)
        rule = "an id is a whole number, or text with no spaces"
        self.require(fit & (not self.values.dtype.is_float()), rule)
        return self._text()

    def counts(self, rule: str) -> np.ndarray:
        column, places = self._each_once()
        numbers = column._numbers()
        column.require((numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers)), rule)
        return numbers.astype(np.int32)[places]

    def chances(self) -> np.ndarray:
        column, places = self._each_once()
        numbers = column._numbers()
        column.require((numbers >= 0) & (numbers <= 1), "a propensity is from 0 to 1, such as 0.25")
        return numbers[places]

    def take(self, places: np.ndarray) -> "Column":
        codes = None if self.codes is None else self.codes[places]
        return Column(self.values.gather(places), self.rows[places], self.where, codes)

    def split(self) -> tuple[np.ndarray, "Column"]:
        """Cells that are lists, or text with spaces between items, as offsets and items."""
        is_list = isinstance(self.values.dtype, pl.List)
        lists = self.values if is_list else self._text().str.split(" ")
        sizes = lists.list.len().fill_null(0)
        offsets = offsets_of(sizes.to_numpy())
        items = Column(lists.filter(sizes > 0).explode(), self.rows[owners(offsets)], self.where)
        if is_list or (filled := items.filled.to_numpy()).all():
            return offsets, items
        return offsets_of(filled)[offsets], items.take(np.flatnonzero(filled))

    def _each_once(self) -> tuple["Column", np.ndarray | slice]:
        """The distinct values, if codes tell them, and each row's place among those."""
        if self.codes is None:
            return self, slice(None)
        firsts, places = distinct(self.codes)
        return self.take(firsts), places

    def _text(self) -> pl.Series:
        if self.values.dtype.is_nested() or self.values.dtype == pl.Object:
            raise UserError(
                f"{self.where(0)}: {self.values.name} needs one value in each row, "
                f"not {self.values.dtype}"
            )
        return self.values.cast(pl.String)

    def _numbers(self) -> np.ndarray:
        """NaN where a value is not a number."""
        values = self.values if self.values.dtype.is_numeric() else self._text()
        numbers = values.cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            respelled = self._text().str.to_lowercase().replace(_CLICK_WORDS)
            with_points = respelled.str.replace(r"^([01]),(\d+)$", "$1.$2")
            numbers = with_points.cast(pl.Float64, strict=False)
        return numbers.to_numpy()
