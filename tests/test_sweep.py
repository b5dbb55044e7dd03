"""The sweep of benchmarks keeps up with the command line."""

from benchmarks.sweep.cases import all_cases
from tests.docs.pages import verbs

# The demo takes no input, and the explorer has a benchmark of its own.
UNSWEPT = {"demo", "serve"}


def test_every_verb_has_a_case():
    assert {case.verb for case in all_cases().values()} == verbs().keys() - UNSWEPT


def test_every_sibling_is_a_case():
    cases = all_cases()
    assert {case.sibling for case in cases.values()} - {None} <= cases.keys()
