import subprocess
import sys
import types
from dataclasses import make_dataclass

import numpy as np
import pytest

import ir_lab as ir
from ir_lab.core.fingerprint import Opaque, fingerprint

SOURCE = """
import functools, math
from dataclasses import dataclass, field
import numpy as np
import ir_lab as ir

POWER = 2
TABLE = {"a": np.array([1.0, 2.0]), "b": {"x", "y", "z"}}
UNUSED = 1

def outer(x, shift=3):
    return inner(x) + shift

@functools.cache
def inner(x):
    return x ** POWER

def closing(step):
    return lambda x: x + step
closed = closing(4)

class Base(ir.Scorer):
    floor = 5
    @property
    def scale(self):
        return 6
    @staticmethod
    def squash(x):
        return np.log1p(x)

@dataclass(frozen=True)
class Mine(Base):
    c: float = 7.0
    more: list = field(default_factory=list)

    def weight(self, tf, doc, term, corpus):
        parts = [TABLE[key] for key in "a"]
        return self.squash(tf) * outer(1) * closed(1) * self.scale * helpers.boost(self.c) + math.pi
"""


def scorer(source=SOURCE, boost="8"):
    helpers, module = types.ModuleType("helpers"), types.ModuleType("mine")
    exec(compile(f"def boost(x): return x * {boost}", "helpers.py", "exec"), vars(helpers))
    module.helpers = helpers
    exec(compile(source, "mine.py", "exec"), vars(module))
    return module.Mine()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("POWER = 2", "POWER = 2.0"),
        ("[1.0, 2.0]", "[1.0, 2.5]"),
        ('"z"}', '"w"}'),
        ("shift=3", "shift=0"),
        ("x ** POWER", "x * POWER"),
        ("closing(4)", "closing(0)"),
        ("floor = 5", "floor = 0"),
        ("return 6", "return 0"),
        ("np.log1p", "np.sqrt"),
        ("7.0", "0.5"),
        ("+ math.pi", "- math.pi"),
    ],
)
def test_whatever_a_scorer_reads_is_in_its_fingerprint(old, new):
    assert old in SOURCE
    assert fingerprint(scorer(SOURCE.replace(old, new))) != fingerprint(scorer())


@pytest.mark.parametrize(
    ("setup", "use"),
    [
        ("@dataclass(slots=True)\nclass Config:\n    c: int = VALUE", "Config().c"),
        ("@dataclass\nclass C:\n    c: list = field(default_factory=lambda: [VALUE])", "C().c[0]"),
        ("g = functools.update_wrapper(functools.partial(outer, shift=VALUE), outer)", "g(1)"),
    ],
)
def test_defaults_and_bound_arguments_are_too(setup, use):
    source = SOURCE.replace("math.pi", use) + setup
    first, same, other = (fingerprint(scorer(source.replace("VALUE", v))) for v in "112")
    assert first == same != other


def test_a_value_that_was_computed_before_a_global_changed_is_too():
    source = SOURCE.replace("@property", "@functools.cached_property")
    used, new = (scorer(source.replace("return 6", "return POWER")) for _ in range(2))
    assert used.scale == 2
    for each in (used, new):
        each.weight.__globals__["POWER"] = 3

    assert fingerprint(used) != fingerprint(new)


def test_a_helper_in_another_module_is_too():
    assert fingerprint(scorer(boost="9")) != fingerprint(scorer())


def test_comments_and_unused_globals_are_not():
    edited = "# a comment\n\n" + SOURCE.replace("UNUSED = 1", "UNUSED = 2")
    assert fingerprint(scorer(edited)) == fingerprint(scorer())


@pytest.mark.parametrize(
    ("setup", "use"),
    [
        ("", "float(open('x').read())"),
        ("", "np.load('x.npy')"),
        ("from numpy import load as get", "get('x.npy')"),
        ("import polars as pl\nlazy = pl.scan_csv('x.csv')", "lazy.collect().item()"),
        ("", "np.random.rand()"),
        ("from numpy.random import rand", "rand()"),
        ("rng = np.random.default_rng()", "rng.normal()"),
        ("import random as r", "r.gauss(0, 1)"),
        ("import time", "time.time()"),
        ("from time import time", "time()"),
        ("import os", "float(os.environ['X'])"),
        ("from os import environ", "float(environ['X'])"),
        ("import pytest", "pytest.approx(1)"),
        ("", "globals()['UNUSED']"),
        ("numbers = iter(x for x in [1])", "next(numbers)"),
        ("def late():\n    import helpers\n    return helpers.X", "late()"),
        ("def count():\n    global UNUSED\n    UNUSED += 1", "count()"),
    ],
)
def test_code_that_may_depend_on_more_has_no_fingerprint(setup, use):
    with pytest.raises(Opaque):
        fingerprint(scorer(SOURCE.replace("math.pi", use) + setup))


def test_a_made_class_is_followed_like_a_written_one():
    def made(weight):
        return make_dataclass("Made", [], bases=(ir.Scorer,), namespace={"weight": weight})()

    assert fingerprint(made(lambda *_: 1)) != fingerprint(made(lambda *_: 2))


def test_values_that_look_alike_differ():
    values = [1, 1.0, True, "1", (1,), [1], {1}, np.array([1]), np.array([[1]]), np.float32(1)]
    assert len(set(map(fingerprint, values))) == len(values)


def test_a_stage_is_known_by_its_contents_not_its_path_threads_or_use(tmp_path):
    first, same, other = (
        ir.Index.build({"a": "wing flutter", "b": text}, tmp_path / name)
        for name, text in [("1", "wing"), ("2", "wing"), ("3", "tail")]
    )
    used = ir.Retrieve(same, threads=2)
    used.search("wing")

    assert fingerprint(ir.Retrieve(first, threads=1)) == fingerprint(used)
    assert fingerprint(ir.Retrieve(other)) != fingerprint(used)


def test_a_fingerprint_is_the_same_in_another_process():
    program = SOURCE.replace("helpers.boost", "") + "from ir_lab.core.fingerprint import _Walk\n"
    command = [sys.executable, "-c", program + "print(_Walk().of(Mine()))"]
    outputs = {subprocess.check_output(command, env={"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(outputs) == 1


def test_a_cached_helper_forgets_what_a_changed_global_gave():
    code = {"__name__": "__main__"}
    exec("import functools\nBOOST = 1\n@functools.cache\ndef boost(): return BOOST", code)
    before = fingerprint(code["boost"]), code["boost"]()
    code["BOOST"] = 2

    assert fingerprint(code["boost"]) != before[0]
    assert (before[1], code["boost"]()) == (1, 2)
