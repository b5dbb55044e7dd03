"""How inner loops are compiled. Importing this loads numba."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import codegen, config, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from ir_lab.core.errors import note

CPU_FEATURES = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)


class _QuickCache(FunctionCache):
    """Before it loads a kernel, numba sets up its whole compiler and imports SciPy, in 0.3 s.

    Compiled code needs only the runtime. Compiling sets up the rest by itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compiler(**options: bool) -> Callable[[Callable], Any]:
    """Kernels are cached on disk, and release the GIL so that threads can run them side by side."""

    def decorate(function: Callable) -> Any:
        compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
        # If neither the package's folder nor the user's can be written, each process compiles.
        with suppress(RuntimeError):
            compiled._cache = _QuickCache(function)
        return compiled

    return decorate


kernel = _compiler(_nrt=True)
# For kernels that make no arrays. They skip reference counts, which threads would contend for,
# and are inlined, since passing an array costs as much as a short loop.
lean_kernel = _compiler(_nrt=False, forceinline=True)


@functools.cache
def _announce() -> None:
    note("Compiling inner loops. This takes some seconds, once per installation.")


class _Announcer(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(("ir_lab.", "ranx.")):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
