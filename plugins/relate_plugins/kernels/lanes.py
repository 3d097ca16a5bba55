"""A numba type for one float32 in each of many rows, on which arithmetic uses the CPU's vector units.

A kernel is then written for one row, and runs on ``LANES`` at once. numba does not vectorise such loops
by itself, and has no vector ``exp`` or ``sin`` without Intel's own library.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 64
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_MAY_FUSE = ("contract",)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _Lanes()


@intrinsic
def view(_: Any, array: Any) -> Any:
    """A contiguous float32 array whose last axis has ``LANES`` numbers, as an array of lanes.

    It does not keep ``array`` alive, so use it on a kernel's arguments only.
    """
    assert array.dtype == types.float32 and array.layout == "C"
    kind = types.Array(_LANES, array.ndim - 1, "C", aligned=False)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        shape, strides = (cgutils.unpack_tuple(builder, part)[:-1] for part in (source.shape, source.strides))
        result = context.make_array(kind)(context, builder)
        data, size = builder.bitcast(source.data, _FLOATS.as_pointer()), strides[-1]
        context.populate_array(result, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
        return result._getvalue()

    return kind(array), build


def _operation(build: Callable[..., Any], result: Any = _LANES) -> Any:
    """``build(builder, *vectors)`` as a function in compiled code. A number fills all lanes."""

    @intrinsic
    def operation(_: Any, *given: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = zip(cgutils.unpack_tuple(builder, arguments[0]), given, strict=True)
            return build(builder, *(_as_vector(context, builder, value, kind) for value, kind in values))

        return result(types.StarArgTuple.from_types(given)), lower

    return operation


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(0))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, **options)


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


def _most(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


def _series(builder: Any, x: Any, coefficients: list[float]) -> Any:
    result = _FLOATS(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _call(builder, "fmuladd", _FLOATS, result, x, _FLOATS(coefficient))
    return result


def _exp(builder: Any, x: Any) -> Any:
    bounded = _most(builder, _least(builder, x, _FLOATS(40.0)), _FLOATS(-40.0))
    power = builder.fmul(bounded, _FLOATS(1 / math.log(2)))
    whole = _call(builder, "rint", _FLOATS, power)
    # Added to 2^23, a whole number fills a float's last bits, which are then shifted into the exponent.
    bits = builder.bitcast(builder.fadd(whole, _FLOATS(2.0**23 + 127)), _INTEGERS)
    scale = builder.bitcast(builder.shl(bits, _INTEGERS(23)), _FLOATS)
    coefficients = [math.log(2) ** k / math.factorial(k) for k in range(8)]
    return builder.fmul(scale, _series(builder, builder.fsub(power, whole), coefficients))


def _sin(builder: Any, x: Any) -> Any:
    turns = builder.fmul(x, _FLOATS(1 / math.tau))
    turns = builder.fsub(turns, _call(builder, "rint", _FLOATS, turns))
    turns = _least(builder, turns, builder.fsub(_FLOATS(0.5), turns))  # mirrored into a quarter turn
    turns = _most(builder, turns, builder.fsub(_FLOATS(-0.5), turns))
    coefficients = [(-1) ** (k // 2) * math.tau**k / math.factorial(k) for k in range(1, 13, 2)]
    return builder.fmul(turns, _series(builder, builder.fmul(turns, turns), coefficients))


def _total(builder: Any, x: Any) -> Any:
    zero = ir.FloatType()(0)
    return _call(builder, "vector.reduce.fadd", zero.type, zero, x, fastmath=("reassoc",))


#: A number in every lane.
full = _operation(lambda _, x: x)
#: Its argument is held within ±40, so that a product of two results is never subnormal, which is slow.
exp = _operation(_exp)
sin = _operation(_sin)
#: The sum over the lanes.
total = _operation(_total, types.float32)


def _define(instruction: str, *operators: Any) -> None:
    operation = _operation(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_MAY_FUSE))

    def choose(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if _LANES in (a, b) else None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)
