"""Vector operations that the compiler does not find alone, in portable LLVM.

A *row set* has one bit a row, in blocks of 256 rows. Within a block, row 32 k + j is bit k of byte
j. One load thus brings the masks of eight vectors, each a shift or an AND away, which suits AVX2
and Arm as well as AVX-512. Unions, intersections and counts do not care about the order.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
BLOCK = 8 * LANES  # rows in a block
BLOCK_WORDS = BLOCK // 64
# The most blocks that `sum_where` takes: 2^13 rows of 2^15 each stay below 2^31, and a lane of
# its partial sums holds 2^7 values of 2^18.
STRIP = 32

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class Emitter:
    """The few LLVM idioms that the operations below share."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.builder = builder
        self.args = [
            context.make_array(kind)(context, builder, arg).data
            if isinstance(kind, types.Array)
            else arg
            for kind, arg in zip(signature.args, args, strict=True)
        ]

    def vectors(self, pointer: Any, element: Any, first: Any, count: int, lanes: int) -> list[Any]:
        """Pointers to the `count` vectors that make up group number `first`."""
        builder, kind = self.builder, ir.VectorType(element, lanes)
        base, start = builder.bitcast(pointer, kind.as_pointer()), builder.mul(first, I64(count))
        return [
            builder.gep(base, [builder.add(start, I64(k))], source_etype=kind) for k in range(count)
        ]

    def load(self, pointer: Any, element: Any, lanes: int) -> Any:
        return self.builder.load(pointer, align=1, typ=ir.VectorType(element, lanes))

    def splat(self, value: Any, lanes: int) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
        return self.pick(single, [0] * lanes)

    def pick(self, vector: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))([*lanes]))

    def total(self, vector: Any) -> Any:
        while (size := vector.type.count) > 1:
            halves = self.pick(vector, range(size // 2)), self.pick(vector, range(size // 2, size))
            vector = self.builder.add(*halves)
        return self.builder.sext(self.builder.extract_element(vector, I32(0)), I64)

    def masked_blocks(self, element: Any) -> Iterator[tuple[Any, list[Any]]]:
        """Loop over (values, rows, start, stop), giving each block's mask and its vectors."""
        values, rows, start, stop = self.args[:4]
        with cgutils.for_range(self.builder, stop, start=start) as loop:
            mask = self.load(self.vectors(rows, I8, loop.index, 1, LANES)[0], I8, LANES)
            mask = self.builder.zext(mask, ir.VectorType(element, LANES))
            yield mask, self.vectors(values, element, loop.index, 8, LANES)


@intrinsic
def add_where(_: Any, values: Any, rows: Any, start: Any, stop: Any, delta: Any) -> Any:
    """Add `delta` to the values in a row set, over a range of blocks. Sums wrap around."""
    element = ir.IntType(values.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out = Emitter(context, builder, signature, args)
        change = out.splat(builder.trunc(args[4], element), LANES)
        for mask, pointers in out.masked_blocks(element):
            for k, pointer in enumerate(pointers):
                bit = mask.type(1 << k)
                inside = builder.icmp_unsigned("==", builder.and_(mask, bit), bit)
                old = out.load(pointer, element, LANES)
                builder.store(builder.select(inside, builder.add(old, change), old), pointer, 1)

    return types.void(values, rows, types.int64, types.int64, types.int64), emit


@intrinsic
def sum_where(_: Any, values: Any, rows: Any, start: Any, stop: Any) -> Any:
    """Total the values in a row set, over at most `STRIP` blocks.

    Bit k of the mask, left in place, multiplies its values by 2^k, which is undone at the end.
    Multiplying and adding neighbours into lanes twice as wide is a single instruction.
    """
    element, wide = ir.IntType(values.dtype.bitwidth), ir.IntType(2 * values.dtype.bitwidth)
    products, pairs = ir.VectorType(wide, LANES), ir.VectorType(wide, LANES // 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out = Emitter(context, builder, signature, args)
        sums = [cgutils.alloca_once_value(builder, pairs(0)) for _ in range(4)]
        for mask, pointers in out.masked_blocks(element):
            nibbles = mask, builder.lshr(mask, mask.type(4))
            for k, pointer in enumerate(pointers):
                factor = builder.and_(nibbles[k // 4], mask.type(1 << k % 4))
                value = out.load(pointer, element, LANES)
                both = builder.mul(builder.sext(value, products), builder.sext(factor, products))
                even, odd = (out.pick(both, range(first, LANES, 2)) for first in (0, 1))
                so_far = builder.load(sums[k % 4])
                builder.store(builder.add(so_far, builder.add(even, odd)), sums[k % 4])
        total = pairs(0)
        for k, scaled in enumerate(sums):
            total = builder.add(total, builder.ashr(builder.load(scaled), pairs(k)))
        return out.total(total)

    return types.int64(values, rows, types.int64, types.int64), emit


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of bits that are set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), emit
