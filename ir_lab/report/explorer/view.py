"""What a visitor has chosen. All of it is in the URL, so that any view can be bookmarked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from ir_lab.core.errors import UserError
from ir_lab.evaluation.spelling import parse_measures
from ir_lab.report.explorer.collection import Collection, Query

SORTS = {
    "losses": "Losses first",
    "wins": "Wins first",
    "lowest": "Lowest first",
    "topic": "In order",
}


class Pages(NamedTuple):
    """Page `number` of `last`, from 1, shows `rows`."""

    number: int
    last: int
    rows: slice


@dataclass(frozen=True)
class View:
    """`system` is under study, and is compared `against` another. `given` is the query string."""

    collection: Collection
    system: str
    against: str
    measure: str
    sort: str
    filter: str
    given: Mapping[str, str]

    @classmethod
    def of(cls, collections: Mapping[str, Collection], given: Mapping[str, str]) -> "View":
        def chosen(key: str, choices: list[str], kind: str = "") -> str:
            if (value := given.get(key, choices[0])) not in choices:
                raise UserError.unknown(kind or key, value, dict.fromkeys(choices))
            return value

        collection = collections[chosen("collection", list(collections))]
        others = [name for name in collection.systems if name != collection.baseline]
        graded = [name for name in collection.measures if name.startswith("nDCG")]  # few ties
        return cls(
            collection,
            system=chosen("system", [*others, collection.baseline]),
            against=chosen("against", [collection.baseline, *others], "system"),
            measure=chosen("measure", [*graded, *collection.measures]),
            sort=chosen("sort", list(SORTS)),
            filter=given.get("filter", "").strip(),
            given=given,
        )

    @property
    def compared(self) -> list[str]:
        """The two systems, or the one that was chosen twice."""
        return list(dict.fromkeys([self.system, self.against]))

    @property
    def least_relevant(self) -> int:
        """The lowest grade that the measure counts, such as 2 for AP(rel=2)."""
        [measure] = parse_measures([self.measure]).values()
        return getattr(measure, "rel", 1)

    @property
    def kept(self) -> dict[str, str]:
        """The choices that go from page to page."""
        optional = ("collection", "measure", "sort", "filter")
        kept = {key: self.given[key] for key in optional if self.given.get(key)}
        return {"system": self.system, "against": self.against, **kept}

    def query(self) -> Query | None:
        if "topic" in self.given:
            return self.collection.query(self.given["topic"])
        return Query.typed(self.given["q"]) if self.given.get("q", "").strip() else None

    def url(self, path: str, **changes: object) -> str:
        """Ids go in the query string, where a browser makes nothing of slashes and dots."""
        return f"{path}?{urlencode(changes | self.kept | changes)}"

    def again(self, **changes: object) -> str:
        """This page, with other choices."""
        return "?" + urlencode({**self.given, **changes})

    def pages(self, n_rows: int, size: int) -> Pages:
        last = max(1, -(-n_rows // size))
        try:
            number = min(max(1, int(self.given.get("page", 1))), last)
        except ValueError:
            raise UserError("page must be a whole number") from None
        return Pages(number, last, slice((number - 1) * size, number * size))
