"""What an index holds, for people."""

from typing import TYPE_CHECKING

from ir_lab.core.tables import Cell, Figure, Table

if TYPE_CHECKING:
    from ir_lab.index.index import Index

_PARTS = {
    "text": "stored text",
    "positions": "positions",
    "fields": "positions",
    "impacts": "impacts",
    "ids": "ids",
    "places": "ids",
}


def disk_use(index: "Index") -> dict[str, int]:
    """Bytes by kind of data. "postings" takes in the terms and the documents' lengths."""
    sizes = {"postings": 0}
    for pack in index.packs():
        for name, size in pack.sizes().items():
            part = _PARTS.get(name.partition(".")[0], "postings")
            sizes[part] = sizes.get(part, 0) + size
    return sizes


def statistics(index: "Index") -> Table:
    def count(number: int) -> Figure:
        return Figure(number, f"{number:,}")

    mean = index.n_tokens / max(index.n_docs - index.n_empty, 1)
    rows: list[list[Cell]] = [
        ["documents", count(index.n_docs)],
        ["documents with no terms", count(index.n_empty)],
        ["tokens", count(index.n_tokens)],
        ["mean length", Figure(mean, f"{mean:.1f}")],
        ["segments", count(len(index.segments))],
    ]
    for part, size in disk_use(index).items():
        rows.append([f"{part}, MB", Figure(size / 1e6, f"{size / 1e6:,.1f}")])
    notes = [
        f"Fields: {', '.join(index.fields) if index.has_text else 'none (no text is stored)'}",
        f"Analysis: {index.analyzer!r}",
    ]
    if origin := index.origin:
        notes.append(f"Imported from {origin.name}")
        if origin.is_partial:
            notes[-1] += f", with only {len(index.vocabulary()):,} of {origin.n_terms:,} terms"
            notes.append("Lengths are as that file has them, which may be rounded.")
    return Table(["statistic", "value"], rows, notes)


def top_terms(index: "Index", limit: int) -> Table:
    vocabulary = index.vocabulary()
    rows = vocabulary.sort("df", "term", descending=[True, False]).head(limit).rows()
    whole = "that were exported" if index.origin and index.origin.is_partial else "in all"
    return Table(vocabulary.columns, rows, [f"{vocabulary.height:,} terms {whole}."])


def terms_of(index: "Index", text: str) -> Table:
    terms = list(dict.fromkeys(index.analyzer.terms(text)))
    df, cf = index.term_stats(terms)
    return Table(["term", "df", "cf"], list(zip(terms, df.tolist(), cf.tolist(), strict=True)))
