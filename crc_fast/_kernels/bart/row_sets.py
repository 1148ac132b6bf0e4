"""Sets of rows, one bit a row, and sums and updates of the values in a set.

Within a block of 256 rows, row 32 k + j is bit k of byte j. One load thus brings the masks of eight
vectors, each an AND away, which suits AVX2 and Arm as well as AVX-512. Unions, intersections and
counts do not care about the order. A pool of sets is a matrix of bytes with a row for each.
"""

import numpy as np
from numpy import int64, uint8, uint64

from crc_fast._kernels.compiler import Array, aligned_zeros, step
from crc_fast._kernels.vectors import (
    Vector,
    cast,
    load,
    pair_products,
    popcount,
    spread,
    store,
    total,
    view,
    where,
)

LANES = 32  # and bytes a block
BLOCK = 8 * LANES
# The most blocks that `sum_where` takes. With 16-bit values, 2^13 rows of 2^15 stay below 2^31,
# and so does a lane of its partial sums, which holds 2^7 products of 2^18.
STRIP = 32

Four = tuple[Vector, Vector, Vector, Vector]


def empty_row_sets(count: int, n_rows: int) -> Array:
    return aligned_zeros((count, -(-n_rows // BLOCK) * LANES), uint8)


def as_row_set(chosen: Array) -> Array:
    """Pack a boolean for each row."""
    padded = np.pad(chosen, (0, -chosen.size % BLOCK)).reshape(-1, 8, LANES)
    return np.packbits(padded, axis=1, bitorder="little").ravel()


@step
def count_blocks(pool: Array) -> int:
    return pool.shape[1] >> 5


@step
def get(pool: Array, which: int, block: int) -> Vector:
    return load(pool, which * pool.shape[1] + block * LANES, LANES)


@step
def put(pool: Array, which: int, block: int, bits: Vector) -> None:
    store(pool, which * pool.shape[1] + block * LANES, bits)


@step
def unite(pool: Array, target: int, source: Array, which: int) -> None:
    """Add to a set the rows of a set in the `source` pool."""
    for block in range(count_blocks(pool)):
        put(pool, target, block, get(pool, target, block) | get(source, which, block))


@step
def take_away(pool: Array, target: int, subset: int) -> None:
    for block in range(count_blocks(pool)):
        put(pool, target, block, get(pool, target, block) ^ get(pool, subset, block))


@step
def restrict(pool: Array, target: int, first: int, second: int) -> tuple[int, int]:
    """Keep the target's rows that are in either of two sets. Count them, and those in the first."""
    count = in_first = spread(uint64(0), 4)
    for block in range(count_blocks(pool)):
        part = get(pool, target, block) & get(pool, first, block)
        rows = part | get(pool, target, block) & get(pool, second, block)
        put(pool, target, block, rows)
        count, in_first = (
            count + popcount(view(rows, uint64)),
            in_first + popcount(view(part, uint64)),
        )
    return total(count), total(in_first)


@step
def add_vector(values: Array, row: int, bit: Vector, delta: int, weights: Array | None) -> Vector:
    old = load(values, row, LANES)
    new = old + delta if weights is None else old + load(weights, row, LANES) * delta
    new = where(bit != 0, new, old)
    store(values, row, new)
    return new


@step
def add_where(
    values: Array, pool: Array, which: int, start: int, stop: int, delta: int, weights: Array | None
) -> None:
    """Add `delta`, times any weights, to the values in a set, over some blocks. Sums wrap."""
    for block in range(start, stop):
        mask = cast(get(pool, which, block), values.dtype)
        for k in range(8):
            add_vector(values, block * BLOCK + k * LANES, mask & 1 << k, delta, weights)


@step
def sum_wide(values: Array, pool: Array, first: int, second: int, start: int, stop: int) -> int64:
    """Total the 64-bit values that are in both of two sets, over a range of blocks."""
    sums = spread(int64(0), LANES)
    for block in range(start, stop):
        mask = get(pool, first, block) & get(pool, second, block)
        for k in range(8):
            sums = where(
                mask & 1 << k != 0, sums + load(values, block * BLOCK + k * LANES, LANES), sums
            )
    return total(sums)


@step
def load_four(values: Array, row: int) -> Four:
    """The values that four successive bits of a mask stand for."""
    return (
        load(values, row, LANES),
        load(values, row + LANES, LANES),
        load(values, row + 2 * LANES, LANES),
        load(values, row + 3 * LANES, LANES),
    )


@step
def add_four(values: Array, row: int, bits: Vector, delta: int) -> Four:
    """As `load_four`, after adding `delta` where the bits are set."""
    return (
        add_vector(values, row, bits & 1, delta, None),
        add_vector(values, row + LANES, bits & 2, delta, None),
        add_vector(values, row + 2 * LANES, bits & 4, delta, None),
        add_vector(values, row + 3 * LANES, bits & 8, delta, None),
    )


@step
def no_sums(values: Array) -> Four:
    zeros = cast(spread(0, LANES), values.dtype)
    sums = pair_products(zeros, zeros)
    return sums, sums, sums, sums


@step
def accrue(sums: Four, four: Four, bits: Vector) -> Four:
    """A bit, left in place, multiplies its values by 1, 2, 4 or 8, which `grand_total` undoes."""
    return (
        sums[0] + pair_products(four[0], bits & 1),
        sums[1] + pair_products(four[1], bits & 2),
        sums[2] + pair_products(four[2], bits & 4),
        sums[3] + pair_products(four[3], bits & 8),
    )


@step
def grand_total(sums: Four) -> int64:
    return total(sums[0] + (sums[1] >> 1) + (sums[2] >> 2) + (sums[3] >> 3))


@step
def sum_where(values: Array, pool: Array, which: int, start: int, stop: int) -> int64:
    """Total the values in a set, over at most `STRIP` blocks."""
    sums = no_sums(values)
    for block in range(start, stop):
        mask = cast(get(pool, which, block), values.dtype)
        for k in range(0, 8, 4):
            sums = accrue(sums, load_four(values, block * BLOCK + k * LANES), mask >> k)
    return grand_total(sums)


@step
def add_and_sum(
    values: Array, pool: Array, sets: tuple[int, int, int], start: int, stop: int, delta: int
) -> tuple[int64, int64]:
    """`add_where` on one set and then `sum_where` on two more, with one load of each value."""
    first = second = no_sums(values)
    for block in range(start, stop):
        owed = cast(get(pool, sets[0], block), values.dtype)
        in_first = cast(get(pool, sets[1], block), values.dtype)
        in_second = cast(get(pool, sets[2], block), values.dtype)
        for k in range(0, 8, 4):
            four = add_four(values, block * BLOCK + k * LANES, owed >> k, delta)
            first, second = accrue(first, four, in_first >> k), accrue(second, four, in_second >> k)
    return grand_total(first), grand_total(second)
