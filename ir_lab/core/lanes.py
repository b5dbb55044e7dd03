"""A vector register's worth of 32-bit unsigned numbers as one value, for kernels whose loops are
too short or too tangled for the compiler to vectorise.

Operators work lane by lane, and a plain number on the right stands for itself in every lane. A
comparison gives 1 or 0. All this is right on any processor, but only quick where `WIDE` is true.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ir_lab.core.jit import CPU_FEATURES

LANES = 16 if "+avx512bw" in CPU_FEATURES else 8
WIDE = "+avx2" in CPU_FEATURES
_PERMUTE = {16: "llvm.x86.avx512.permvar.si.512", 8: "llvm.x86.avx2.permd"}[LANES]
_NUMBER, _WORD = ir.IntType(32), ir.IntType(64)
_VECTOR, _WORDS = ir.VectorType(_NUMBER, LANES), ir.VectorType(_WORD, LANES)
_PLACES = _VECTOR(list(range(LANES)))


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = LanesType()


def _operation(result: Any) -> Callable[[Callable], Any]:
    """Make an intrinsic of `build(builder, *arguments)`.

    It gets an integer in 64 bits, and an array as a pointer and a length.
    """

    def decorate(build: Callable) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = []
            kinds, values = signature.args[0], cgutils.unpack_tuple(builder, arguments[0])
            for kind, value in zip(kinds, values, strict=True):
                if isinstance(kind, types.Array):
                    array = context.make_array(kind)(context, builder, value)
                    given.append((array.data, array.nitems))
                elif kind == _LANES:
                    given.append(value)
                else:
                    given.append(context.cast(builder, value, kind, types.int64))
            return build(builder, *given) or context.get_dummy_value()

        return intrinsic(lambda _, *kinds: (result(types.StarArgTuple.from_types(kinds)), generate))

    return decorate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _spread(builder: Any, value: Any, vector: Any = _VECTOR) -> Any:
    if value.type == vector:
        return value
    first = builder.insert_element(vector(None), builder.trunc(value, vector.element), _WORD(0))
    return builder.shuffle_vector(first, first, _VECTOR(None))


def _first(builder: Any, n: Any) -> Any:
    return builder.icmp_signed("<", _PLACES, _spread(builder, n))


def _address(builder: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(array[0], [at]), _VECTOR.as_pointer())


def _single_bits(builder: Any, lanes: Any) -> Any:
    return builder.shl(_WORDS(1), builder.zext(builder.and_(lanes, _VECTOR(63)), _WORDS))


@_operation(_LANES)
def places(builder: Any) -> Any:
    """0, 1, 2 and so on."""
    return _PLACES


@_operation(_LANES)
def load(builder: Any, array: Any, at: Any) -> Any:
    """Items of a 32-bit array from `at` on. Those past its end are 0."""
    held = _first(builder, builder.sub(array[1], at))
    arguments = (_address(builder, array, at), _NUMBER(4), held, _VECTOR(0))
    return _call(builder, f"llvm.masked.load.v{LANES}i32.p0", _VECTOR, *arguments)


@_operation(_LANES)
def load_bytes(builder: Any, data: Any, at: Any) -> Any:
    """A register's bytes from `at` on, which must all be readable."""
    return builder.load(_address(builder, data, at), align=1)


@_operation(types.void)
def store(builder: Any, array: Any, at: Any, lanes: Any) -> None:
    """Overwrite the items from `at` on, as far as the array goes."""
    room, address = builder.sub(array[1], at), _address(builder, array, at)

    def store_some() -> None:
        arguments = (lanes, address, _NUMBER(4), _first(builder, room))
        _call(builder, f"llvm.masked.store.v{LANES}i32.p0", ir.VoidType(), *arguments)

    if LANES == 16:
        return store_some()
    # Before AVX-512 a masked store costs more than a branch.
    fits = builder.icmp_signed(">=", room, _WORD(LANES))
    with builder.if_else(fits, likely=True) as (if_it_fits, otherwise):
        with if_it_fits:
            builder.store(lanes, address, align=4)
        with otherwise:
            store_some()


@_operation(_LANES)
def pick(builder: Any, lanes: Any, chosen: Any) -> Any:
    """Lane i is `lanes[chosen[i]]`."""
    picked, chosen = _VECTOR(None), _spread(builder, chosen)
    if WIDE:  # the compiler does not find this instruction by itself
        return _call(builder, _PERMUTE, _VECTOR, lanes, chosen)
    for i in map(_NUMBER, range(LANES)):
        item = builder.extract_element(lanes, builder.extract_element(chosen, i))
        picked = builder.insert_element(picked, item, i)
    return picked


@_operation(_LANES)
def running_sums(builder: Any, lanes: Any) -> Any:
    for step in (1, 2, 4, 8)[: LANES.bit_length() - 1]:
        earlier = _VECTOR(list(range(LANES - step, 2 * LANES - step)))
        lanes = builder.add(lanes, builder.shuffle_vector(_VECTOR(0), lanes, earlier))
    return lanes


@_operation(types.int64)
def count_below(builder: Any, lanes: Any, limit: Any) -> Any:
    below = builder.icmp_unsigned("<", lanes, _spread(builder, limit))
    return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(LANES))), _WORD)


@_operation(types.uint64)
def as_set(builder: Any, lanes: Any, n: Any) -> Any:
    """A word with a bit for the number in each of the first `n` lanes, which are below 64."""
    bits = builder.select(_first(builder, n), _single_bits(builder, lanes), _WORDS(0))
    return _call(builder, f"llvm.vector.reduce.or.v{LANES}i64", _WORD, bits)


@_operation(_LANES)
def ranks_in(builder: Any, members: Any, lanes: Any) -> Any:
    """How many `members` of such a set are less than each lane."""
    lower = builder.sub(_single_bits(builder, lanes), _WORDS(1))
    lower = builder.and_(lower, _spread(builder, members, _WORDS))
    return builder.trunc(_call(builder, f"llvm.ctpop.v{LANES}i64", _WORDS, lower), _VECTOR)


def _define(function: Callable, build: Callable) -> None:
    @type_callable(function)
    def typing(_context: Any) -> Any:
        return lambda a, b: _LANES if a == _LANES else None

    @lower_builtin(function, LanesType, types.Any)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (a, b), kind = arguments, signature.args[1]
        b = b if kind == _LANES else context.cast(builder, b, kind, types.int64)
        return build(builder, a, _spread(builder, b))


for _function, _build in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.lshr,
    operator.ge: lambda builder, a, b: builder.zext(builder.icmp_unsigned(">=", a, b), _VECTOR),
}.items():
    _define(_function, _build)
