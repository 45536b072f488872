"""256-bit vectors for Numba kernels: 8 float32 or 16 int16 lanes, with arithmetic and comparison operators.

LLVM will not vectorise loops that carry a maximum or a state from one residue to the next, so the kernels say what
goes in the lanes. These are LLVM's portable vectors: any CPU runs them. A scalar operand is broadcast.
Arrays must be C-contiguous, and are indexed as if flat, without bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
INT_LANES = 16
Vector = Any
FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}  # without "nnan": NaN marks absent atoms

kernel = njit(cache=True, nogil=True, fastmath=FAST_MATH, error_model="numpy")
# For what only kernels call: no Python wrapper is compiled.
helper = njit(fastmath=FAST_MATH, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


class VectorType(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        element = {types.float32: ir.FloatType(), types.int16: ir.IntType(16), types.boolean: ir.IntType(1)}[dtype]
        self.ir = ir.VectorType(element, count)
        super().__init__(f"Vector({dtype}, {count})")

    def __reduce__(self) -> tuple:
        return VectorType, (self.dtype, self.count)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, kind.ir)


def _vector_of(dtype: types.Type) -> VectorType:
    return VectorType(types.int16, INT_LANES) if dtype == types.int16 else VectorType(types.float32, LANES)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes))


def _broadcast(context: Any, builder: Any, value: Any, given: types.Type, kind: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    scalar = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(kind.ir(ir.Undefined), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * kind.count)


def _address(context: Any, builder: Any, kind: types.Array, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@intrinsic
def splat(_: Any, value: types.Type) -> Any:
    kind = _vector_of(value)
    return kind(value), lambda context, builder, _, args: _broadcast(context, builder, args[0], value, kind)


@intrinsic
def load(_: Any, array: types.Array, index: types.Type) -> Any:
    kind = _vector_of(array.dtype)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], kind.ir), align=2)

    return kind(array, types.intp), build


@intrinsic
def store(_: Any, array: types.Array, index: types.Type, value: VectorType) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], value.ir), align=2)

    return types.void(array, types.intp, value), build


@intrinsic
def lane(_: Any, vector: VectorType, index: types.Type) -> Any:
    return vector.dtype(vector, types.intp), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def bits(_: Any, mask: VectorType) -> Any:
    """A mask of 8 lanes as a byte, lane 0 lowest."""
    return types.uint8(mask), lambda _, builder, __, args: builder.bitcast(args[0], ir.IntType(8))


@intrinsic(prefer_literal=True)
def shift(_: Any, vector: VectorType, by: types.Type) -> Any:
    """Move every lane up by a constant number of places, filling with zeros."""
    if not isinstance(by, types.IntegerLiteral):
        return None
    lanes = [vector.count + i - by.literal_value for i in range(vector.count)]
    return vector(vector, by), lambda _, builder, __, args: _shuffle(builder, vector.ir(None), args[0], lanes)


@intrinsic
def where(_: Any, mask: VectorType, yes: types.Type, no: types.Type) -> Any:
    kind = _vector_of(types.float32)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first, second = (
            _broadcast(context, builder, args[1], yes, kind),
            _broadcast(context, builder, args[2], no, kind),
        )
        return builder.select(args[0], first, second)

    return kind(mask, yes, no), build


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    suffix = f"v{kind.count}{'f32' if isinstance(kind.element, ir.FloatType) else 'i16'}"
    signature = ir.FunctionType(kind, [kind] * len(args))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), args)


@intrinsic
def sqrt(_: Any, vector: VectorType) -> Any:
    return vector(vector), lambda _, builder, __, args: _call(builder, "sqrt", *args)


def _binary(builders: dict[types.Type, Callable[..., Any]], compares: bool = False) -> Any:
    @intrinsic
    def operation(_: Any, left: types.Type, right: types.Type) -> Any:
        kind = left if isinstance(left, VectorType) else right

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = (_broadcast(context, builder, *each, kind) for each in zip(args, signature.args, strict=True))
            return builders[kind.dtype](builder, *operands)

        return (VectorType(types.boolean, kind.count) if compares else kind)(left, right), build

    return operation


def _operator(symbols: tuple[Callable[..., Any], ...], operation: Any) -> None:
    def select(left: Any, right: Any) -> Any:
        if isinstance(left, VectorType) or isinstance(right, VectorType):
            return lambda left, right: operation(left, right)
        return None

    # Numba compares these signatures, annotations included.
    select.__annotations__ = {}
    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(select)


def _arithmetic(floating: str, saturating: str = "") -> Any:
    return _binary(
        {
            types.float32: lambda builder, a, b: getattr(builder, floating)(a, b, flags=["contract"]),
            types.int16: lambda builder, a, b: _call(builder, saturating, a, b),
        }
    )


def _comparison(symbol: str) -> Any:
    return _binary({types.float32: lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)}, compares=True)


maximum = _binary(
    {
        types.float32: lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b),
        types.int16: lambda builder, a, b: _call(builder, "smax", a, b),
    }
)
_operator((operator.add, operator.iadd), _arithmetic("fadd", "sadd.sat"))
_operator((operator.sub, operator.isub), _arithmetic("fsub", "ssub.sat"))
_operator((operator.mul, operator.imul), _arithmetic("fmul"))
_operator((operator.truediv,), _arithmetic("fdiv"))
_operator((operator.gt,), _comparison(">"))
_operator((operator.ge,), _comparison(">="))
_operator((operator.lt,), _comparison("<"))
_operator((operator.and_,), _binary({types.boolean: lambda builder, a, b: builder.and_(a, b)}))
_operator((operator.or_,), _binary({types.boolean: lambda builder, a, b: builder.or_(a, b)}))
