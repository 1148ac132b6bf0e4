"""A vector type for kernels, in portable LLVM: one source serves AVX-512, AVX2 and Arm.

Python's operators work lane by lane, and a scalar operand takes the vector's type. Integers wrap
around, and never widen unless asked to. A vector longer than a register fills several, whose
instructions interleave.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils, registry, typing
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, models, register_model

Vector: TypeAlias = Any
INDEX = ir.IntType(32)

# Its registers hold four times what AVX2's or Arm's do, so a loop can take on more at once.
AVX512 = "+avx512bw" in registry.cpu_target.target_context.codegen().magic_tuple()[-1]


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element}, {lanes})")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(lanes))([*lanes]))


def broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if given == wanted:
        return value
    scalar = context.cast(builder, value, given, wanted.element)
    single = builder.insert_element(context.get_value_type(wanted)(None), scalar, INDEX(0))
    return pick(builder, single, [0] * wanted.lanes)


def call_llvm(builder: Any, name: str, vector: Any, result: Any = None) -> Any:
    suffix = f"v{vector.type.count}{vector.type.element.intrinsic_name}"
    kind = ir.FunctionType(result or vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, [vector])


def define(functions: list[Any], build: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach Numba a binary operator. `build` takes the builder, the lanes' type and two vectors."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            kinds = {arg for arg in args if not isinstance(arg, types.Number)}
            if len(args) != 2 or len(kinds) != 1 or not isinstance(kind := kinds.pop(), VectorType):
                return None
            result = VectorType(types.boolean, kind.lanes) if gives_mask else kind
            return typing.signature(result, *map(types.unliteral, args))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = next(arg for arg in signature.args if isinstance(arg, VectorType))
        pairs = zip(args, signature.args, strict=True)
        return build(builder, kind.element, *(broadcast(context, builder, *p, kind) for p in pairs))

    for function in functions:
        infer_global(function)(Template)
        for kinds in [(VectorType,) * 2, (VectorType, types.Number), (types.Number, VectorType)]:
            imputils.lower_builtin(function, *kinds)(emit)


def instruction(signed: str, unsigned: str, real: str = "") -> Callable[..., Any]:
    def build(builder: Any, element: Any, a: Any, b: Any) -> Any:
        if isinstance(element, types.Float):
            return getattr(builder, real)(a, b, flags=("contract",))
        return getattr(builder, signed if getattr(element, "signed", False) else unsigned)(a, b)

    return build


def comparison(sign: str) -> Callable[..., Any]:
    def build(builder: Any, element: Any, a: Any, b: Any) -> Any:
        if isinstance(element, types.Float):
            return builder.fcmp_ordered(sign, a, b)
        return (builder.icmp_signed if element.signed else builder.icmp_unsigned)(sign, a, b)

    return build


def extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: builder.select(comparison(sign)(builder, kind, a, b), a, b)


define([operator.add, operator.iadd], instruction("add", "add", "fadd"))
define([operator.sub, operator.isub], instruction("sub", "sub", "fsub"))
define([operator.mul, operator.imul], instruction("mul", "mul", "fmul"))
define([operator.truediv], instruction("sdiv", "udiv", "fdiv"))
define([operator.and_, operator.iand], instruction("and_", "and_"))
define([operator.or_, operator.ior], instruction("or_", "or_"))
define([operator.xor, operator.ixor], instruction("xor", "xor"))
define([operator.lshift], instruction("shl", "shl"))
define([operator.rshift], instruction("ashr", "lshr"))
for name, sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    define([getattr(operator, name)], comparison(sign), gives_mask=True)
define([min], extreme("<"))
define([max], extreme(">"))


def address(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: int) -> Any:
    """Of `lanes` elements of a contiguous array, which is taken flat."""
    assert kind.layout == "C"
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(view.data, [start], inbounds=True), vector.as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array[start : start + lanes]`, for a constant number of lanes."""
    kind = VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, array, args[0], args[1], kind.lanes), align=1)

    return kind(array, types.int64, lanes), emit


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """`array[start : start + lanes] = vector`, converting it to the array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = convert(context, builder, args[2], vector, VectorType(array.dtype, vector.lanes))
        builder.store(
            value, address(context, builder, array, args[0], args[1], vector.lanes), align=1
        )

    return types.void(array, types.int64, vector), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, value: Any, lanes: Any) -> Any:
    """A scalar in every lane."""
    kind = VectorType(types.unliteral(value), lanes.literal_value)
    return kind(kind.element, lanes), lambda c, b, s, a: broadcast(c, b, a[0], kind.element, kind)


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, lanes: Any) -> Any:
    """0, 1, 2 … as 32-bit integers."""
    count = lanes.literal_value
    numbers = ir.VectorType(INDEX, count)([*range(count)])
    return VectorType(types.int32, count)(lanes), lambda *_: numbers


@intrinsic
def lane(_: Any, vector: Any, k: Any) -> Any:
    """`vector[k]`."""
    return vector.element(vector, k), lambda c, builder, s, args: builder.extract_element(*args)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """As in NumPy. One of the alternatives may be a scalar."""
    kind = chosen if isinstance(chosen, VectorType) else other

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (broadcast(context, builder, args[k], signature.args[k], kind) for k in (1, 2))
        return builder.select(args[0], a, b)

    return kind(mask, chosen, other), emit


def convert(context: Any, builder: Any, vector: Any, given: Any, wanted: VectorType) -> Any:
    old, new, target = given.element, wanted.element, context.get_value_type(wanted)
    signed, (old_bits, new_bits) = (
        getattr(old, "signed", False),
        (getattr(kind, "bitwidth", 1) for kind in (old, new)),
    )
    match isinstance(old, types.Float), isinstance(new, types.Float):
        case True, False:
            return builder.fptosi(vector, target)
        case False, True:
            return (builder.sitofp if signed else builder.uitofp)(vector, target)
        case _ if old_bits == new_bits:
            return vector
        case True, True:
            return (builder.fpext if new_bits > old_bits else builder.fptrunc)(vector, target)
    widen = builder.sext if signed else builder.zext
    return (widen if new_bits > old_bits else builder.trunc)(vector, target)


@intrinsic
def cast(_: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane. A real number is truncated."""
    kind = VectorType(dtype.dtype, vector.lanes)
    return kind(vector, dtype), lambda c, b, s, a: convert(c, b, a[0], vector, kind)


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another type."""
    kind = VectorType(dtype.dtype, vector.lanes * vector.element.bitwidth // dtype.dtype.bitwidth)
    return kind(vector, dtype), lambda c, b, s, a: b.bitcast(a[0], c.get_value_type(kind))


def lanewise(name: str) -> Any:
    def function(_: Any, vector: Any) -> Any:
        return vector(vector), lambda c, builder, s, args: call_llvm(builder, name, args[0])

    return intrinsic(function)


absolute, sqrt, rounded, popcount = map(lanewise, ("fabs", "sqrt", "rint", "ctpop"))


@intrinsic
def pair_products(_: Any, a: Any, b: Any) -> Any:
    """a[0] b[0] + a[1] b[1], a[2] b[2] + a[3] b[3] … in integers twice as wide: one instruction."""
    wide = VectorType(types.Integer.from_bitwidth(2 * a.element.bitwidth), a.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        products = builder.mul(*(convert(context, builder, arg, a, wide) for arg in args))
        return builder.add(*(pick(builder, products, range(k, a.lanes, 2)) for k in (0, 1)))

    return VectorType(wide.element, a.lanes // 2)(a, b), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, which must fit in one. Their number is a power of two."""
    add = instruction("add", "add", "fadd")
    kind = vector.element if isinstance(vector.element, types.Float) else types.int64

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, size = args[0], vector.lanes
        while size := size // 2:
            halves = (pick(builder, sums, range(start, start + size)) for start in (0, size))
            sums = add(builder, vector.element, *halves)
        return context.cast(builder, builder.extract_element(sums, INDEX(0)), vector.element, kind)

    return kind(vector), emit


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """How many lanes are true."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.lanes))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(mask), emit
