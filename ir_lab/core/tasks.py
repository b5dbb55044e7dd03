"""What travels to a cluster's worker, and what happens to it there."""

import dataclasses
import functools
import io
import logging
import marshal
import pickle
import sys
import threading
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import cloudpickle

from ir_lab.core.checksums import versions
from ir_lab.core.errors import UserError
from ir_lab.core.executor import on_worker
from ir_lab.core.fingerprint import CachedFunction, is_users_module, lazy_attributes
from ir_lab.core.stage import Stage

_thread = threading.local()  # the work that it unpacked last, and the notes of its task


class Outcome(NamedTuple):
    result: Any
    progress: float
    notes: list[str]


def packed(value: object) -> bytes:
    """A user's own code goes with it, since a worker may have none of it, or an older state."""
    names = sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in names if is_users_module(name)]
    buffer = io.BytesIO()
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Packer(buffer).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise UserError(
            f"this work cannot be sent to a worker ({error}); let your own stages and scorers "
            "hold paths in place of open files, or work without the cluster"
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


def perform(job: str, work: bytes, item: bytes, expected: dict[str, str]) -> Outcome:
    """Run one task. During a `job`, a thread keeps its indexes open and its models loaded."""
    _require_versions(expected)
    logging.getLogger("ir_lab").addFilter(_keep_for_client)
    token, _thread.notes = on_worker.set(True), []
    amounts: list[float] = []
    try:
        if getattr(_thread, "job", None) != job:
            _thread.job = _thread.work = None  # never two models in memory
            _thread.work, _thread.job = _Unpacker(io.BytesIO(work)).load(), job
        result = _thread.work(pickle.loads(item), amounts.append)
    except FileNotFoundError as error:
        raise UserError(
            f"a worker cannot find {error.filename}; keep inputs, indexes and the cache on a file "
            "system that all machines share, at the same path"
        ) from None
    except ModuleNotFoundError as error:
        raise UserError(f"a worker cannot import {error.name}; install it there too") from None
    finally:
        on_worker.reset(token)
    return Outcome(result, sum(amounts), _thread.notes)


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Stage) and (lazy := lazy_attributes(value) & set(vars(value))):
            # What it has opened or computed stays behind.
            state = {name: held for name, held in vars(value).items() if name not in lazy}
            return object.__new__, (type(value),), state
        if isinstance(value, Path):  # a worker has a current folder of its own
            return Path, (str(value.absolute()),)
        if isinstance(value, CodeType):  # with its file's name, for messages and fingerprints
            return marshal.loads, (marshal.dumps(value),)
        if value is dataclasses.MISSING:  # known by its identity
            return getattr, (dataclasses, "MISSING")
        if isinstance(value, functools.cached_property):
            return type(value), (value.func,), {"attrname": value.attrname}
        if isinstance(value, CachedFunction) and is_users_module(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


class _Unpacker(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if is_users_module(module):
            raise UserError(
                f"{module}.{name} cannot be sent to a worker, whose own copy may be out of date; "
                "make it a plain function or class"
            )
        return found


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _keep_for_client(record: logging.LogRecord) -> bool:
    if on_worker.get():
        _thread.notes.append(record.getMessage())
    return not on_worker.get()


def _require_versions(expected: dict[str, str]) -> None:
    """Other code may give other results. A library that only one side has can give none."""
    for name, version in versions().items():
        if expected.get(name, version) != version:
            what = "ir_lab's source" if name == "code" else name
            raise UserError(
                f"{what} differs between a worker ({version:.12}) and here "
                f"({expected[name]:.12}); start the workers again, from this environment"
            )
