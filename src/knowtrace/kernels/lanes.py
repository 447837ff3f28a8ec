"""A Numba type of eight floats that move together, so that one pass serves eight parameter sets.

LLVM does not vectorise the recursions by itself. With this type a kernel reads like scalar code: arithmetic
and comparisons work lane by lane, and a plain number stands for eight copies of itself.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.compiler import inner

WIDTH = 8

Lanes: TypeAlias = Any
"""Eight floats."""
Mask: TypeAlias = Any
"""Eight truth values, from comparing lanes."""
Vectors: TypeAlias = Any
"""A pointer to consecutive `Lanes`, indexed like an array but without bounds."""

_FLOATS, _INTEGERS, _BITS = (ir.VectorType(kind, WIDTH) for kind in (ir.DoubleType(), ir.IntType(64), ir.IntType(1)))


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_lanes, _mask = _VectorType("lanes"), _VectorType("mask")
_vectors = types.CPointer(_lanes)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _BITS)


def empty_vectors(*shape: int) -> Floats:
    """An array of shape `(*shape, WIDTH)`, aligned as `vectors` needs it."""
    size = math.prod(shape) * WIDTH
    raw = np.empty(size + WIDTH)
    skip = -raw.__array_interface__["data"][0] // raw.itemsize % WIDTH
    return raw[skip : skip + size].reshape(*shape, WIDTH)


def _spread(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each plain number copied into all lanes."""
    spread = []
    for kind, value in zip(signature.args, values, strict=True):
        if isinstance(kind, types.Number):
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
        spread.append(value)
    return spread


def _lower(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(builder, *_spread(context, builder, signature, values))


def _define(operations: list[Any], operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    # Typing templates compile several times faster than `numba.extending.overload`.
    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, kinds: Any, keywords: Any) -> Any:
            fits = operand in kinds and all(kind == operand or isinstance(kind, types.Number) for kind in kinds)
            return result(*map(types.unliteral, kinds)) if fits else None

    for operation in operations:
        infer_global(operation)(Template)
        for pair in (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType):
            lower_builtin(operation, *pair)(_lower(emit))


_FUSE = ("contract",)  # Allows fused multiply-add, and nothing that would drop NaN or infinity.
_define([operator.add, operator.iadd], _lanes, _lanes, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_define([operator.sub, operator.isub], _lanes, _lanes, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define([operator.mul, operator.imul], _lanes, _lanes, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_define([operator.truediv], _lanes, _lanes, lambda b, x, y: b.fdiv(x, y))
_define([operator.lt], _lanes, _mask, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define([operator.le], _lanes, _mask, lambda b, x, y: b.fcmp_ordered("<=", x, y))
_define([operator.gt], _lanes, _mask, lambda b, x, y: b.fcmp_ordered(">", x, y))
_define([operator.ge], _lanes, _mask, lambda b, x, y: b.fcmp_ordered(">=", x, y))
_define([operator.and_], _mask, _mask, lambda b, x, y: b.and_(x, y))
_define([operator.or_], _mask, _mask, lambda b, x, y: b.or_(x, y))
# Lane by lane, these give `y` where either value is NaN.
_define([min], _lanes, _lanes, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define([max], _lanes, _lanes, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@_intrinsic
def splat(_: Any, x: Any) -> Any:
    """A number in all lanes."""
    return _lanes(x), _lower(lambda b, x: x)


@_intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    return _lanes(mask, x, y), _lower(lambda b, mask, x, y: b.select(mask, x, y))


@_intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes, in all lanes."""

    def emit(b: Any, x: Any) -> Any:
        for distance in 4, 2, 1:
            partners = ir.VectorType(ir.IntType(32), WIDTH)([i ^ distance for i in range(WIDTH)])
            x = b.fadd(x, b.shuffle_vector(x, x, partners))
        return x

    return _lanes(x), _lower(emit)


@_intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    byte = ir.IntType(WIDTH)
    return types.boolean(mask), _lower(lambda b, mask: b.icmp_unsigned("!=", b.bitcast(mask, byte), byte(0)))


@_intrinsic
def mask_of(_: Any, bits: Any) -> Any:
    """The lowest eight bits of an integer, one for each lane."""
    return _mask(bits), lambda context, b, signature, values: b.bitcast(b.trunc(values[0], ir.IntType(WIDTH)), _BITS)


@_intrinsic
def lane(_: Any, x: Any, index: Any) -> Any:
    """One lane's value."""
    return types.float64(x, types.intp), lambda context, b, signature, values: b.extract_element(*values)


@_intrinsic
def with_lane(_: Any, x: Any, index: Any, value: Any) -> Any:
    """`x` with one lane replaced."""
    signature = _lanes(x, types.intp, types.float64)
    return signature, lambda context, b, signature, values: b.insert_element(values[0], values[2], values[1])


def _each(kind: Any, value: float) -> Any:
    return kind([value] * WIDTH)


# Adding 2**52 moves a whole number into a float's low bits. Unlike a conversion, that is one instruction on
# every processor.
_LOW_BITS, _BIAS = 2.0**52, 1023


@_intrinsic
def exponent(_: Any, x: Any) -> Any:
    """floor(log2(x)) for positive x."""

    def emit(b: Any, x: Any) -> Any:
        biased = b.lshr(b.bitcast(x, _INTEGERS), _each(_INTEGERS, 52))
        offset = b.or_(biased, b.bitcast(_each(_FLOATS, _LOW_BITS), _INTEGERS))
        return b.fsub(b.bitcast(offset, _FLOATS), _each(_FLOATS, _LOW_BITS + _BIAS))

    return _lanes(x), _lower(emit)


@_intrinsic
def power_of_two(_: Any, x: Any) -> Any:
    """2**x for whole x from -1022 to 1023."""

    def emit(b: Any, x: Any) -> Any:
        biased = b.bitcast(b.fadd(x, _each(_FLOATS, _LOW_BITS + _BIAS)), _INTEGERS)
        return b.bitcast(b.shl(biased, _each(_INTEGERS, 52)), _FLOATS)

    return _lanes(x), _lower(emit)


@_intrinsic
def vectors(_: Any, array: Any) -> Any:
    """A pointer into an array from `empty_vectors`. It does not keep the array alive: the caller must."""

    def emit(context: Any, b: Any, signature: Any, values: Any) -> Any:
        return b.bitcast(context.make_array(array)(context, b, values[0]).data, _FLOATS.as_pointer())

    return _vectors(array), emit


@_intrinsic
def offset(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer, `count` vectors further on."""
    return pointer(pointer, types.intp), lambda context, b, signature, values: b.gep(values[0], [values[1]])


@_intrinsic
def local_vectors(_: Any, count: Any) -> Any:
    """Room for a constant number of vectors, until the calling function returns."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    return _vectors(count), lambda context, b, *_: cgutils.alloca_once(b, _FLOATS, size=count.literal_value)


LN2 = math.log(2.0)


@inner
def log(x: Lanes) -> Lanes:
    """The natural logarithm, within a few roundings; minus infinity for 0 and NaN."""
    power = exponent(x * 1.4142135623730951)
    near_one = x * power_of_two(0.0 - power)
    s = (near_one - 1.0) / (near_one + 1.0)
    # 2 atanh(s), with |s| < 0.172. Summing odd and even terms apart halves the latency.
    s2 = s * s
    s4 = s2 * s2
    even = 2 + s4 * (2 / 5 + s4 * (2 / 9 + s4 * (2 / 13 + s4 * (2 / 17))))
    odd = 2 / 3 + s4 * (2 / 7 + s4 * (2 / 11 + s4 * (2 / 15 + s4 * (2 / 19))))
    return where(x > 0.0, power * LN2 + s * (even + s2 * odd), -math.inf)
