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
def add_where(
    values: Array, pool: Array, which: int, start: int, stop: int, delta: int, weights: Array | None
) -> None:
    """Add `delta`, times any weights, to the values in a set, over some blocks. Sums wrap."""
    for block in range(start, stop):
        mask = cast(get(pool, which, block), values.dtype)
        for k in range(8):
            row = block * BLOCK + k * LANES
            old = load(values, row, LANES)
            new = old + delta if weights is None else old + load(weights, row, LANES) * delta
            store(values, row, where(mask & 1 << k != 0, new, old))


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
def sum_where(values: Array, pool: Array, which: int, start: int, stop: int) -> int64:
    """Total the values in a set, over at most `STRIP` blocks.

    A bit of the mask, left in place, multiplies its values by 1, 2, 4 or 8, which is undone last.
    """
    zeros = cast(spread(0, LANES), values.dtype)
    ones = twos = fours = eights = pair_products(zeros, zeros)
    for block in range(start, stop):
        mask = cast(get(pool, which, block), values.dtype)
        for half in range(2):
            bits, row = mask >> 4 * half, block * BLOCK + half * 4 * LANES
            ones += pair_products(load(values, row, LANES), bits & 1)
            twos += pair_products(load(values, row + LANES, LANES), bits & 2)
            fours += pair_products(load(values, row + 2 * LANES, LANES), bits & 4)
            eights += pair_products(load(values, row + 3 * LANES, LANES), bits & 8)
    return total(ones + (twos >> 1) + (fours >> 2) + (eights >> 3))
