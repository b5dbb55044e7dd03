"""Measures by name: as ir_measures spells them, or as trec_eval or ranx do."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ir_lab.core.errors import UserError, note
from ir_lab.core.spec import build_spec, format_spec, parse_spec
from ir_lab.evaluation.measures import (
    MEASURES,
    BinaryMeasure,
    DiscountedGain,
    InterpolatedPrecision,
    Measure,
)

DEFAULT_MEASURES = ("AP", "nDCG@10", "P@10", "RR", "R@1000")
TREC_CUTOFFS = "5,10,15,20,30,100,200,500,1000"
RECALL_POINTS = ",".join(str(tenths / 10) for tenths in range(11))

_ALIASES = {
    alias: spec
    for spec, aliases in {
        "P": "precision set_p setp",
        "R": "recall set_recall setr",
        "F1": "set_f setf",
        "AP": "map map_cut",
        "GMAP": "gm_map",
        "RR": "mrr recip_rank",
        "Rprec": "r_precision",
        "nDCG": "ndcg_cut",
        "nDCG(dcg=exp-log2)": "ndcg_burges",
        "DCG(dcg=exp-log2)": "dcg_burges",
        "Success": "hit_rate",
        "IPrec": "iprec_at_recall",
        "NumQ": "num_q",
        "NumRet": "num_ret",
        "NumRel": "num_rel",
        "NumRelRet": "num_rel_ret hits",
    }.items()
    for alias in aliases.split()
}
# With no cutoff, these stand for a list, as in trec_eval.
_IMPLIED_CUTOFFS = {
    **dict.fromkeys(["p", "map_cut", "ndcg_cut"], TREC_CUTOFFS),
    **dict.fromkeys(["iprec", "iprec_at_recall"], RECALL_POINTS),
    "success": "1,5,10",
}
_MEASURE = re.compile(
    r"""(?P<name>f1|[a-z][a-z_-]*?)
    (?P<before>\(.*\))?
    (?:[@._](?P<cutoffs>[\d.]+(?:,[\d.]+)*))?
    (?P<after>\(.*\))?
    (?:-l(?P<rel>\d+))?""",
    re.IGNORECASE | re.VERBOSE,
)


def parse_measures(texts: str | Iterable[str], *, rel: int = 1) -> dict[str, Measure]:
    """Measures under our spelling of them. `rel` is the threshold of those that state none.

    >>> list(parse_measures(["map", "ndcg_cut.5,10", "precision@10-l2", "rbp.95 RR@10"]))
    ['AP', 'nDCG@5', 'nDCG@10', 'P(rel=2)@10', 'RBP(p=0.95)', 'RR@10']
    """
    measures: dict[str, Measure] = {}
    for listed in [texts] if isinstance(texts, str) else texts:
        # A space or a comma separates measures, except in brackets or between cutoffs.
        for text in re.findall(r"(?:\([^)]*\)|,(?=[\d.])|[^\s,])+", str(listed)):
            measures |= _parse(text, rel)
    if not measures:
        raise UserError("no measure was given; name one, such as nDCG@10")
    return measures


def _parse(text: str, rel: int) -> dict[str, Measure]:
    parts = _MEASURE.fullmatch(text)
    if not parts:
        raise UserError(f"cannot read the measure {text!r}; write it like AP or P(rel=2)@10")
    alias = parts["name"].lower().replace("-", "_")
    name, arguments = parse_spec(_ALIASES.get(alias, parts["name"]))
    arguments |= parse_spec(name + (parts["before"] or "") + (parts["after"] or ""))[1]
    cutoffs = parts["cutoffs"] or _IMPLIED_CUTOFFS.get(alias)
    if parts["rel"]:
        arguments["rel"] = parts["rel"]
    if alias == "rbp" and cutoffs and "@" not in text:  # ranx' rbp.95
        arguments["p"], cutoffs = "0." + cutoffs.removeprefix("0."), None
    if text.startswith("rbp@"):
        raise UserError(
            f"{text} is a persistence to ranx and a cutoff to ir_measures; "
            "write it as in RBP(p=0.95) or RBP@10"
        )
    if name.lower() == "numret" and "rel" in arguments:  # as in ir_measures
        name = "NumRelRet"

    kind = build_spec(name, MEASURES, kind="measure")
    if isinstance(kind, DiscountedGain) and "rel" in arguments:
        del arguments["rel"]
        note(f"{text}: the threshold has no effect on {kind.name}, whose gain is the grade.")
    if isinstance(kind, BinaryMeasure) and rel != 1:
        arguments.setdefault("rel", str(rel))
    measure = build_spec(format_spec(name, arguments), MEASURES, kind="measure")
    # A label is read again by reports and the explorer, to which P alone would be nine cutoffs.
    shown = "SetP" if measure.name == "P" and cutoffs is None else measure.name
    label = format_spec(shown, {key: getattr(measure, key) for key in sorted(arguments)})
    if cutoffs is None:
        return {label: measure}
    points = [_cutoff(measure, cutoff, text) for cutoff in cutoffs.split(",")]
    return {f"{label}@{point}": replace(measure, cutoff=point) for point in points}


def _cutoff(measure: Measure, cutoff: str, text: str) -> float:
    if not measure.takes_cutoff:
        raise UserError(f"{text}: {measure.name} takes no cutoff; remove it")
    if isinstance(measure, InterpolatedPrecision):
        if not re.fullmatch(r"0|0?\.\d+|1(\.0*)?", cutoff):
            raise UserError(f"{text}: the recall must be from 0 to 1, as in IPrec@0.1")
        return float(cutoff)
    if not re.fullmatch(r"0*[1-9]\d{0,8}", cutoff):
        raise UserError(f"{text}: the cutoff must be a whole number from 1 to 999,999,999")
    return int(cutoff)
