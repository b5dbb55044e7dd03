"""ranx' compiled metrics, each for one topic's arrays. Importing this loads numba.

ranx' public functions are parallel loops over these. Calling them ourselves gives the same
figures, and never starts, sets or resizes numba's thread pool.
"""

from ir_lab.evaluation.ranx_loader import ranx_unstarted

with ranx_unstarted():
    from ranx.metrics.bpref import _bpref
    from ranx.metrics.f1 import _f1
    from ranx.metrics.hit_rate import _hit_rate
    from ranx.metrics.hits import _hits
    from ranx.metrics.ndcg import _dcg
    from ranx.metrics.precision import _precision
    from ranx.metrics.r_precision import _r_precision
    from ranx.metrics.rank_biased_precision import _rank_biased_precision
    from ranx.metrics.recall import _recall
    from ranx.metrics.reciprocal_rank import _reciprocal_rank

# By the names of our measures.
KERNELS = {
    "Bpref": _bpref,
    "DCG": _dcg,
    "F1": _f1,
    "nDCG": _dcg,
    "NumRelRet": _hits,
    "P": _precision,
    "R": _recall,
    "RBP": _rank_biased_precision,
    "Rprec": _r_precision,
    "RR": _reciprocal_rank,
    "Success": _hit_rate,
}
