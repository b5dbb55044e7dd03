"""Whether an analyzer can have made an imported vocabulary. A wrong one would miss query terms."""

import numpy as np
import polars as pl

from ir_lab.analysis.analyzer import Analyzer
from ir_lab.core.errors import UserError, some_of

# Common English words that Porter's and Snowball's stemmers respell, or on which those two differ.
_PROBES = """
    above always analysis another approach because before between called case change community
    company country day different during early easily example experiment finally following general
    generally given government has his history however important including increase information key
    large many may measure moreover national natural necessary new news only organization original
    people play possible previously probability provide quickly rapidly really recently relatively
    results say several significantly since single size some studies theory today university use
    used using value various very way
""".split()  # noqa: SIM905
_ENOUGH = 5
_RARER = 50  # a spelling that is so many times rarer than another's is a slip in the text


def check_analyzer(analyzer: Analyzer, terms: pl.Series, df: np.ndarray, source: str) -> None:
    """Refuse an analyzer that the commonest terms contradict. This cannot prove one right."""
    vocabulary = pl.DataFrame({"term": terms, "df": df})
    commonest = vocabulary.top_k(2 * _ENOUGH, by=["df", "term"]).sort("df", "term")["term"][::-1]
    if len(stopped := [term for term in commonest if term in analyzer.stopwords]) >= _ENOUGH:
        raise UserError(
            f"{source} keeps stop words ({some_of(stopped)}), which {analyzer!r} would drop from "
            "queries; give --stopwords none, or the list that it was made with"
        )
    ours = _spellings(analyzer)
    rivals = {
        name: _spellings(Analyzer(stemmer=name, stopwords="none"))
        for name in ("none", "porter", "english")
    }
    wanted = [*ours, *(term for own in rivals.values() for term in own)]
    found = dict(vocabulary.filter(pl.col("term").is_in(wanted)).rows())
    stemmer = max(rivals, key=lambda name: np.log1p([found.get(t, 0) for t in rivals[name]]).sum())
    pairs = [(own, other) for own, other in zip(ours, rivals[stemmer], strict=True) if own]
    differing = [(own, other) for own, other in dict.fromkeys(pairs) if own != other]
    lost = [pair for pair in differing if _RARER * found.get(pair[0], 0) < found.get(pair[1], 0)]
    kept = [pair for pair in differing if pair[0] in found and pair not in lost]
    if len(lost) >= max(_ENOUGH, 2 * len(kept)):
        examples = some_of([f"{other!r} for {own!r}" for own, other in lost], 3)
        raise UserError(
            f"{source} was not made by {analyzer!r}: it has {examples}. Its English words "
            f"look like those of --stemmer {stemmer}; name the analyzer that made it, or give "
            "--analyzed if your queries are terms already"
        )


def _spellings(analyzer: Analyzer) -> list[str]:
    """Each probe's term, or "" if it does not become exactly one."""
    return [own[0] if len(own := analyzer.terms(word)) == 1 else "" for word in _PROBES]
