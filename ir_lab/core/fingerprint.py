"""A key for all that decides what a stage or a scorer computes: its state and its code.

Our own code and that of a few libraries count by their versions. A user's code is followed
through every helper, global and closure that it reads. Whatever could differ from one run to the
next unseen, such as a file, the clock or a random number, makes a value opaque: it has no key.
"""

import dataclasses
import dis
import functools
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import polars as pl
import xxhash

from ir_lab.core.checksums import checksum, digest, versions
from ir_lab.core.stage import Stage

_KNOWN_MODULES = re.compile(
    r"_?(ir_lab|numpy|scipy|polars|numba|regex|abc|builtins|bisect|c?math|collections|contextlib"
    r"|copy|copyreg|dataclasses|enum|functools|heapq|itertools|operator|re|reprlib|statistics"
    r"|string|types|typing|unicodedata)"
)
# Names by which even those modules reach beyond their arguments.
_IMPURE = re.compile(
    r"_*(random|mtrand|rvs|sample|shuffle|load\w*|read\w*|scan_\w+|open\w*|from(file|regex)"
    r"|genfromtxt|memmap|io|input|eval|exec|globals|getattr|vars|import|hash)_*"
)
# These are known by a few attributes. The rest of them is open files, or a network's weights.
_IDENTITIES = {
    "ir_lab.index.index.Index": ("parts", "analyzer", "has_impacts"),
    "ir_lab.dense.index.VectorIndex": ("manifest",),
    "ir_lab.dense.encoder.Encoder": ("settings",),
}
_NO_EFFECT = ("threads", "_threads", "recall")  # attributes of our own stages
_BOOKKEEPING = re.compile(
    r"_abc_impl|__(dict|weakref|module|doc|annotat\w+|dataclass_\w+|firstlineno|slotnames"
    r"|orig_bases|parameters|builtins|spec|loader|file|cached|name|package|path)__"
)
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
CachedFunction: Any = type(functools.cache(len))


class Opaque(Exception):
    """Says what stands in the way of a fingerprint."""


def fingerprint(*values: object) -> str:
    """Equal only for values that compute the same. Raises `Opaque` if it cannot tell.

    A class may define `fingerprinted(self)` to return what stands for an instance's state.

    >>> def scaled(by):
    ...     return lambda x: by * x
    >>> fingerprint(scaled(2)) == fingerprint(scaled(2)) != fingerprint(scaled(3))
    True
    """
    walk = _Walk()
    try:
        key = digest(versions(), walk.of(values))
    except RecursionError:
        raise Opaque("it is nested too deeply") from None
    # What a user's functools.cache remembers may stem from a global that has changed since.
    for function in walk.remembering:
        function.cache_clear()
    return key


def is_users_module(name: str) -> bool:
    """Whether a loaded module is a file of the user's: not Python's, a library's or ours."""
    module = sys.modules.get(name)
    facts = vars(module) if isinstance(module, ModuleType) else {}
    if facts.get("__name__") != name or name.partition(".")[0] == "ir_lab":  # an alias, or ours
        return False
    file = facts.get("__file__") or ""
    return file.endswith(".py") and not file.startswith(_INSTALLED)


def lazy_attributes(value: object) -> set[str]:
    """The names of cached properties that follow from the other attributes.

    A user's may stem from a global that has changed since. Those of a stage are computed anew.
    """
    bases = type(value).__mro__
    if not isinstance(value, Stage):
        bases = tuple(base for base in bases if base.__module__.startswith("ir_lab."))
    members = (item for base in bases for item in vars(base).items())
    return {name for name, member in members if isinstance(member, functools.cached_property)}


class _Walk:
    def __init__(self) -> None:
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[object, str]] = {}

    @property
    def remembering(self) -> list[Any]:
        cached = (value for value, _ in self._seen.values() if isinstance(value, CachedFunction))
        return [function for function in cached if not _is_known(function.__module__)]

    def of(self, value: Any) -> str:
        if type(value) in (type(None), type(...), bool, int, float, complex, str, bytes, range):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"cycle {len(self._seen)}"
            parts = [self.of(part) for part in _parts(value)]
            unordered = isinstance(value, set | frozenset)
            self._seen[id(value)] = value, digest(sorted(parts) if unordered else parts)
        return self._seen[id(value)][1]


def _parts(value: Any) -> Iterator[object]:
    """What `value` consists of, one level down."""
    kind = type(value)
    yield kind.__name__
    if kind in (tuple, list, set, frozenset):
        yield from value
    elif kind in (dict, type(type.__dict__)):
        yield from (part for item in value.items() for part in item)
    elif isinstance(value, np.ndarray | np.generic) and not isinstance(value, np.ma.MaskedArray):
        yield from (str(value.dtype), value.shape)
        yield value.tolist() if value.dtype.hasobject else xxhash.xxh3_128_digest(value.tobytes())
    elif isinstance(value, pl.Series | pl.DataFrame):
        frame = pl.DataFrame(value)
        yield from (str(frame.schema), frame.hash_rows().to_numpy())
    elif isinstance(value, pl.LazyFrame):
        raise Opaque("it holds a LazyFrame, which may read a file")
    elif isinstance(value, functools.partial):
        yield from (kind, value.func, value.args, value.keywords, vars(value))
    elif isinstance(value, PurePath):
        yield from (str(value), checksum(value))
    elif isinstance(value, ModuleType):
        yield value.__name__ if _is_known(value.__name__) else _members(vars(value))
    elif isinstance(value, type):
        yield from _class_parts(value)
    elif isinstance(value, FunctionType):
        yield from _function_parts(value)
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
        yield from (value.co_argcount, value.co_kwonlyargcount, value.co_exceptiontable)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif inspect.isbuiltin(value) or isinstance(value, np.ufunc):
        owner = getattr(value, "__self__", None)
        _is_known(f"{getattr(value, '__module__', None) or 'builtins'}.{value.__name__}")
        yield from (value.__name__, None if isinstance(owner, ModuleType) else owner)
        if isinstance(value, np.ufunc) and "vectorized" in value.__name__:
            raise Opaque(f"it uses {value.__name__}, whose code is hidden")
    elif _is_known(kind.__module__) and hasattr(value, "__wrapped__"):
        yield value.__wrapped__  # a static method, or a function under numba or functools.cache
    elif inspect.ismemberdescriptor(value) or kind.__name__ == "_tuplegetter":
        yield repr(value)
    else:
        yield from (kind, _state(value))


def _is_known(name: str) -> bool:
    """Whether a module, or a name in it, counts by its version. If not, it is a user's own."""
    root = name.partition(".")[0]
    if _KNOWN_MODULES.fullmatch(root):
        if root == "ir_lab" or not any(map(_IMPURE.fullmatch, name.split("."))):
            return True
        raise Opaque(f"it uses {name}")
    file = getattr(sys.modules.get(root), "__file__", None) or ""
    if root in sys.stdlib_module_names or (root != "__main__" and file.startswith(_INSTALLED)):
        raise Opaque(f"it uses {root}")
    return False


def _members(namespace: Mapping[str, object]) -> dict[str, object]:
    """Sorted, as they are in a class that was sent to a worker."""
    return {name: namespace[name] for name in sorted(namespace) if not _BOOKKEEPING.fullmatch(name)}


def _class_parts(kind: type) -> Iterator[object]:
    yield kind.__qualname__
    # make_dataclass and the like give a user's class the name of their own module.
    if _is_known(kind.__module__) and kind.__module__ not in ("abc", "types"):
        yield kind.__module__
        return
    members = _members(vars(kind))
    if dataclasses.is_dataclass(kind):  # the methods that it wrote follow from the fields
        for field in dataclasses.fields(kind):
            defaults = (field.default, field.default_factory)
            yield field.name, [given for given in defaults if given is not dataclasses.MISSING]
        for name in ("__init__", "__hash__", "__eq__", "__setattr__", "__delattr__"):
            if (
                getattr(getattr(members.get(name), "__code__", None), "co_filename", "")
                == "<string>"
            ):
                del members[name]
    yield from (kind.__bases__, members)


def _function_parts(function: FunctionType) -> Iterator[object]:
    yield from (function.__defaults__, function.__kwdefaults__, vars(function))
    try:
        yield [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        raise Opaque(f"{function.__name__} reads a variable that is not set yet") from None
    module = function.__globals__.get("__name__") or "__main__"
    if _is_known(f"{module}.{function.__name__}"):
        if module.startswith("ir_lab") and _IMPURE.fullmatch(function.__name__):
            raise Opaque(f"it uses {function.__name__}")
        yield from (module, function.__qualname__, function.__code__.co_firstlineno)
        return
    yield function.__code__
    for step in _instructions(function.__code__):
        name = step.argval
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
            yield function.__globals__[name]
        elif step.opname == "STORE_GLOBAL":
            raise Opaque(f"{function.__name__} changes the global {name}")
        elif step.opname == "IMPORT_NAME" and not _is_known(name):
            raise Opaque(f"{function.__name__} imports {name} as it runs")
        elif step.opcode in dis.hasname and _IMPURE.fullmatch(name):
            raise Opaque(f"{function.__name__} uses {name}")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _state(value: Any) -> object:
    kind = type(value)
    if hasattr(kind, "fingerprinted"):
        return value.fingerprinted()
    if names := _IDENTITIES.get(f"{kind.__module__}.{kind.__qualname__}"):
        return [getattr(value, name) for name in names]
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    try:  # as the copy module takes an object apart
        reduced: str | tuple[Any, ...] = value.__reduce_ex__(4)
    except TypeError:
        raise Opaque(f"it holds a {kind.__name__}") from None
    if isinstance(reduced, str):
        return reduced
    parts: list[Any] = [*reduced, None]
    _, arguments, state, *items = parts
    if isinstance(state, dict):
        ours = kind.__module__.startswith("ir_lab.")
        left_out = lazy_attributes(value).union(_NO_EFFECT if ours else ())
        state = {name: held for name, held in state.items() if name not in left_out}
    return arguments, state or None, [list(part) for part in items[:2] if part is not None]
