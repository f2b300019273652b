"""Sixteen floats as one SIMD value in Numba.

Sixteen users walk the graph together, one to a lane, so each node's scores fill one cache line
and one edge costs one vector addition. LLVM maps the vector to AVX-512, AVX2 or NEON. Nothing
here checks bounds or wraps negative indices.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
MARKS = 64  # marks tested at once
KEYS = 8  # 64-bit keys in one vector

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_ORDINARY = "nnan", "nsz"  # no NaN and no negative zero, so a minimum is one instruction


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType()


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic of `emit(builder, *values)`. Arrays arrive as pointers, indices as int64.

    A `result` of None stands for the first argument's element type.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def plain(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Integer):
                    return context.cast(builder, value, kind, types.int64)
                if isinstance(kind, types.Float):
                    return context.cast(builder, value, kind, types.float32)
                return value

            return emit(builder, *map(plain, signature.args, arguments))

        def typed(*kinds: Any) -> Any:
            return (kinds[0].dtype if result is None else result)(*kinds), lower

        by_arity = {
            1: lambda context, a: typed(a),
            2: lambda context, a, b: typed(a, b),
            3: lambda context, a, b, c: typed(a, b, c),
        }
        return intrinsic(by_arity[emit.__code__.co_argcount - 1])

    return decorate


def _call(builder: Any, name: str, result: Any, *arguments: Any, flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, fastmath=flags)


def _vector(builder: Any, array: Any, node: Any) -> Any:
    return builder.gep(builder.bitcast(array, _VECTOR.as_pointer()), [node])


def _cut(typing: Any, array: Any, bounds: Any) -> Any:
    """`array[bounds[0]:bounds[1]]` of a contiguous vector, in a fraction of the compile time."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        ends = context.make_array(bounds)(context, builder, arguments[1]).data
        first, stop = (builder.load(builder.gep(ends, [_INT64(end)])) for end in (0, 1))
        view.data, view.nitems = builder.gep(view.data, [first]), builder.sub(stop, first)
        view.shape = cgutils.pack_array(builder, [view.nitems])
        return view._getvalue()

    return array(array, bounds), lower


cut: Any = intrinsic(_cut)


@_instruction(None)
def at(builder: Any, array: Any, index: Any) -> Any:
    """`array[index]`, without the test for a negative index."""
    return builder.load(builder.gep(array, [index]))


@_instruction(types.void)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(array, [index]), ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))


@_instruction(_lanes)
def load(builder: Any, array: Any, node: Any) -> Any:
    return builder.load(_vector(builder, array, node), align=4)


@_instruction(types.void)
def store(builder: Any, array: Any, node: Any, value: Any) -> None:
    builder.store(value, _vector(builder, array, node), align=4)


@_instruction(_lanes)
def splat(builder: Any, number: Any) -> Any:
    """The same number in every lane."""
    first = builder.insert_element(_VECTOR(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)([0] * LANES))


@_instruction(types.float32)
def lane_of(builder: Any, value: Any, lane: Any) -> Any:
    return builder.extract_element(value, lane)


@_instruction(_lanes)
def add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right)


@_instruction(_lanes)
def subtract(builder: Any, left: Any, right: Any) -> Any:
    return builder.fsub(left, right)


@_instruction(_lanes)
def multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right)


@_instruction(_lanes)
def multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, left, right, total)


@_instruction(_lanes)
def divide(builder: Any, left: Any, right: Any) -> Any:
    """Zero in the lanes where `right` is not positive."""
    zero = _VECTOR([0.0] * LANES)
    return builder.select(builder.fcmp_ordered(">", right, zero), builder.fdiv(left, right), zero)


@_instruction(_lanes)
def maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_instruction(_lanes)
def minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@_instruction(_lanes)
def absolute(builder: Any, value: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{LANES}f32", _VECTOR, value)


@_instruction(_lanes)
def square_root(builder: Any, value: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{LANES}f32", _VECTOR, value)


@_instruction(_lanes)
def half_ranks_ahead(builder: Any, score: Any, own: Any) -> Any:
    """2 in the lanes where `score` is above `own`, 1 where they are equal, and else 0."""
    tied = builder.select(
        builder.fcmp_ordered("==", score, own), _VECTOR([1.0] * LANES), _VECTOR([0.0] * LANES)
    )
    return builder.select(builder.fcmp_ordered(">", score, own), _VECTOR([2.0] * LANES), tied)


@_instruction(types.void)
def insert_key(builder: Any, keys: Any, first: Any, key: Any) -> None:
    """For KEYS of the ascending `keys`: `keys[j] = max(keys[j], min(keys[j + 1], key))`.

    Keys are compared as doubles, which order alike: AVX2 has no minimum of 64-bit integers.
    """
    kind, mask = ir.VectorType(ir.DoubleType(), KEYS), ir.VectorType(_INT32, KEYS)
    address = builder.bitcast(builder.gep(keys, [first]), kind.as_pointer())
    own, after = (builder.load(builder.gep(address, [_INT64(n)]), align=8) for n in (0, 1))
    # A shuffle, since a load across two fresh stores would wait for both.
    following = builder.shuffle_vector(own, after, mask(list(range(1, KEYS + 1))))
    one = builder.insert_element(kind(ir.Undefined), builder.bitcast(key, kind.element), _INT32(0))
    each = builder.shuffle_vector(one, one, mask([0] * KEYS))
    # Not as selects, which LLVM would turn into masked stores: those are slow on AVX2.
    least = _call(builder, f"llvm.minnum.v{KEYS}f64", kind, following, each, flags=_ORDINARY)
    most = _call(builder, f"llvm.maxnum.v{KEYS}f64", kind, own, least, flags=_ORDINARY)
    builder.store(most, address, align=8)


@_instruction(types.int64)
def above(builder: Any, left: Any, right: Any) -> Any:
    """One bit for each lane where left > right."""
    bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANES))
    return builder.zext(bits, _INT64)


@_instruction(types.int64)
def marked(builder: Any, marks: Any, first: Any) -> Any:
    """One bit for each nonzero byte among the 64 from `first`."""
    row = ir.VectorType(ir.IntType(8), MARKS)
    found = builder.load(builder.bitcast(builder.gep(marks, [first]), row.as_pointer()), align=1)
    return builder.bitcast(builder.icmp_unsigned("!=", found, row([0] * MARKS)), _INT64)


@_instruction(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


@_instruction(types.int64)
def bits_of(builder: Any, number: Any) -> Any:
    """A float's bits, which order as the float does when it is positive."""
    return builder.zext(builder.bitcast(number, _INT32), _INT64)


@_instruction(types.float32)
def float_of(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, _INT32), ir.FloatType())
