"""The few machine operations that kernels need and numba has no name for.

They are portable: LLVM lowers each to what the processor has. A position is counted in elements
from the start of a C-ordered array, whatever its shape. Like indexing, they check bounds only
under NUMBA_BOUNDSCHECK.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 4
_BYTE, _INDEX, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    """Four floats in one register. They take +, - and *."""


_lanes = _Lanes("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _at_position(result: Any, array: Any, pointee: Any, size: int, emit: Any, *more: Any) -> Any:
    """An intrinsic of (array, position, ...) that hands `emit` a pointer to `size` elements."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, position, *rest = arguments
        fields = context.make_array(array)(context, builder, value)
        if context.enable_boundscheck and size:
            from numba.core.cgutils import do_boundscheck  # private, so only when debugging

            for end in (position, builder.add(position, _WORD(size - 1))):
                do_boundscheck(context, builder, end, fields.nitems)
        pointer = builder.bitcast(builder.gep(fields.data, [position]), pointee.as_pointer())
        emitted = emit(builder, pointer, *rest)
        return context.get_dummy_value() if result is types.none else emitted

    return result(array, types.int64, *more), generate


def _load(builder: Any, pointer: Any) -> Any:
    return builder.load(pointer, align=1)


def _store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, pointer, align=1)


def _repeated(builder: Any, value: Any, times: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, times)(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, times)(None))


def _within(builder: Any, characters: Any, low: Any, high: Any) -> Any:
    above = builder.sub(characters, _repeated(builder, low, characters.type.count))
    span = _repeated(builder, builder.sub(high, low), characters.type.count)
    return builder.icmp_unsigned("<=", above, span)


@intrinsic
def load_lanes(context: Any, array: Any, position: Any) -> Any:
    """Four neighbouring floats, of either width."""
    if array.dtype == types.float64:
        return _at_position(_lanes, array, _VECTOR, LANES, _load)

    def emit(builder: Any, pointer: Any) -> Any:
        return builder.fpext(_load(builder, pointer), _VECTOR)

    return _at_position(_lanes, array, ir.VectorType(ir.FloatType(), LANES), LANES, emit)


@intrinsic
def store_lanes(context: Any, array: Any, position: Any, lanes: Any) -> Any:
    """The reverse of `load_lanes`."""
    return _at_position(types.none, array, _VECTOR, LANES, _store, _lanes)


@intrinsic
def load_eight_bytes(context: Any, array: Any, position: Any) -> Any:
    """Eight neighbouring bytes, as one little-endian integer."""
    return _at_position(types.uint64, array, _WORD, 8, _load)


@intrinsic
def store_eight_bytes(context: Any, array: Any, position: Any, bits: Any) -> Any:
    """The reverse of `load_eight_bytes`."""
    return _at_position(types.none, array, _WORD, 8, _store, types.uint64)


@intrinsic
def bytes_within(context: Any, array: Any, position: Any, low: Any, high: Any) -> Any:
    """A bit for each of 64 bytes, the lowest first: whether it lies from `low` to `high`."""

    def emit(builder: Any, pointer: Any, low: Any, high: Any) -> Any:
        return builder.bitcast(_within(builder, _load(builder, pointer), low, high), _WORD)

    kind = ir.VectorType(_BYTE, 64)
    return _at_position(types.int64, array, kind, 64, emit, types.uint8, types.uint8)


@intrinsic
def prefetch(context: Any, array: Any, position: Any) -> Any:
    """Start bringing a place into cache. Any position is safe, even one outside the array."""

    def emit(builder: Any, pointer: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [pointer, _INDEX(0), _INDEX(3), _INDEX(1)])

    return _at_position(types.none, array, _BYTE, 0, emit)


def _operation(signature: Any) -> Callable[[Any], Any]:
    """Makes an intrinsic of a function that takes LLVM's builder, and then the operands."""

    def define(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            return emit(builder, *operands)

        return intrinsic(wraps(emit)(lambda *_: (signature, generate)))

    return define


@_operation(types.int64(types.int64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""
    return builder.cttz(bits, ir.IntType(1)(1))


@_operation(types.uint64(types.uint64))
def lowercase(builder: Any, bits: Any) -> Any:
    """Eight bytes with A to Z made a to z."""
    characters = builder.bitcast(bits, ir.VectorType(_BYTE, 8))
    capitals = _within(builder, characters, _BYTE(ord("A")), _BYTE(ord("Z")))
    lower = builder.or_(characters, _repeated(builder, _BYTE(32), 8))
    return builder.bitcast(builder.select(capitals, lower, characters), _WORD)


@_operation(types.uint64(types.uint64, types.uint64))
def folded_product(builder: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, one xored with the other."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(left, wide), builder.zext(right, wide))
    return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _WORD)


@_operation(_lanes(types.float64))
def in_all_lanes(builder: Any, value: Any) -> Any:
    """One float, four times."""
    return _repeated(builder, value, LANES)


@_operation(_lanes(_lanes))
def zero_for_nan(builder: Any, lanes: Any) -> Any:
    """The same lanes, with 0 in each that is NaN."""
    return builder.select(builder.fcmp_ordered("ord", lanes, lanes), lanes, _VECTOR(None))


def _define(instruction: str, *operations: Any) -> None:
    """Let Python's operators apply one of LLVM's instructions to each lane."""

    @_operation(_lanes(_lanes, _lanes))
    def lanewise(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    def for_lanes(left: Any, right: Any) -> Any:
        return (lambda left, right: lanewise(left, right)) if left == right == _lanes else None

    for operation in operations:
        overload(operation, strict=False)(for_lanes)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
