"""Rows of PANEL floats as single LLVM values, for loops that numba would not vectorise well.

LLVM splits such a value over whatever vector registers the processor has.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ir_lab.core.jit import CPU_FEATURES, kernel

PANEL = 32 if "+avx512f" in CPU_FEATURES else 16
VECTOR = ir.VectorType(ir.FloatType(), PANEL)
FIRST = ir.IntType(64)(0)


@kernel
def aligned_rows(n: int) -> np.ndarray:
    """Zeros [n, PANEL], placed so that no load straddles two cache lines."""
    memory = np.zeros(n * PANEL + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + n * PANEL].reshape(n, PANEL)


def arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    """The arrays among an intrinsic's arguments."""
    for kind, value in zip(signature.args, arguments, strict=True):
        if isinstance(kind, types.Array):
            assert (kind.dtype, kind.layout) == (types.float32, "C")
            yield context.make_array(kind)(context, builder, value)


def load(builder: Any, array: Any, row: Any) -> Any:
    return builder.load(_address(builder, array, row), align=4)


def store(builder: Any, vector: Any, array: Any, row: Any) -> None:
    builder.store(vector, _address(builder, array, row), align=4)


def constant(number: float) -> Any:
    return VECTOR([float(number)] * PANEL)


def repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(constant(0), number, FIRST)
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), PANEL)(None))


def call(builder: Any, name: str, *vectors: Any) -> Any:
    """One of LLVM's own functions, lane by lane."""
    kind = ir.FunctionType(VECTOR, [VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{PANEL}f32")
    return builder.call(function, vectors)


def prefetch(builder: Any, address: Any) -> None:
    """A hint, harmless at any address."""
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, word(0), word(3), word(1)])  # for reading, to keep, as data


def _address(builder: Any, array: Any, row: Any) -> Any:
    return builder.gep(builder.bitcast(array.data, VECTOR.as_pointer()), [row])
