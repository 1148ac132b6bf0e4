"""Sums over pairs of patients, in O(n log n).

Each cell has a *stage* and the rank of its score. A cell that *asks* is paired with each that
*answers* at a stage earlier in the `order` given. The answers so far are in a tree: a total for
each rank, then one for each group of ranks, and so on. Unlike a Fenwick tree's, its loops have a
fixed length, so nothing is mispredicted and the cache misses overlap.
"""

import numpy as np
from numpy import float32, float64, uint64

from crc_fast._kernels.compiler import Array, aligned_zeros, kernel, step
from crc_fast._kernels.metrics.resample import LANES
from crc_fast._kernels.metrics.weighted import weights_of, zeros
from crc_fast._kernels.vectors import Vector, cast, load, spread, store
from crc_fast._kernels.vectors import total as sum_of

SIGNS = np.repeat([1.0, 0.0, -1.0], [7, 1, 7])  # a window on it signs a group, around one member


def new_tree(n_ranks: int) -> Array:
    """Its groups are of eight."""
    return np.zeros(n_ranks * 8 // 7 + 128)


def new_batch_tree(n_ranks: int) -> Array:
    """Its groups are of four, and each total is a row of replicates."""
    return aligned_zeros((n_ranks * 4 // 3 + 128, LANES), float32)


@step
def insert(tree: Array, size: int, rank: int, weight: float) -> None:
    start = 0
    while size > 1:
        tree[uint64(start + rank)] += weight
        size, rank = size + 7 >> 3, rank >> 3
        start += 8 * size


@step
def lower_less_higher(tree: Array, size: int, rank: int) -> float:
    """The weight below a rank, less that above it."""
    balance, start = spread(0.0, 8), 0
    while size > 1:
        balance += load(tree, start + (rank & ~7), 8) * load(SIGNS, 7 - (rank & 7), 8)
        size, rank = size + 7 >> 3, rank >> 3
        start += 8 * size
    return sum_of(balance)


@step
def batch_insert(tree: Array, size: int, rank: int, weights: Vector) -> None:
    start = 0
    while size > 1:
        store(tree, (start + rank) * LANES, load(tree, (start + rank) * LANES, LANES) + weights)
        size, rank = size + 3 >> 2, rank >> 2
        start += 4 * size


@step
def batch_lower_less_higher(tree: Array, size: int, rank: int) -> Vector:
    balance, start = spread(float32(0), LANES), 0
    while size > 1:
        for flip in range(1, 4):
            other = rank ^ flip
            balance += load(tree, (start + other) * LANES, LANES) * SIGNS[7 + other - rank]
        size, rank = size + 3 >> 2, rank >> 2
        start += 4 * size
    return cast(balance, float64)


@kernel
def sign_sums(
    stages: Array, ranks: Array, n_ranks: int, asks: Array, answers: Array, tree: Array, out: Array
) -> None:
    """For each cell that asks: its partners' weight, signed by who scores higher, and plain.

    The cells come in order.
    """
    total, other = 0.0, 0
    for cell in range(stages.size):
        if asks[cell] > 0:
            while stages[other] != stages[cell]:
                if answers[other] > 0:
                    insert(tree, n_ranks, ranks[other], answers[other])
                    total += answers[other]
                other += 1
            out[0, cell] = asks[cell] * lower_less_higher(tree, n_ranks, ranks[cell])
            out[1, cell] = asks[cell] * total


@kernel
def batch_sign_sums(
    order: Array,
    stages: Array,
    ranks: Array,
    n_ranks: int,
    asks: Array,
    answers: Array,
    asking: Array,
    answering: Array,
    tree: Array,
    out: Array,
) -> None:
    """As `sign_sums`, totalled over the cells, with weights from two batches."""
    signs = pairs = zeros()
    total, waiting = spread(float32(0), LANES), 0
    for cell in order:
        if not asks[cell]:
            continue
        while stages[order[waiting]] != stages[cell]:
            other = order[waiting]
            if answers[other]:
                weights = cast(load(answering, other * LANES, LANES), float32)
                batch_insert(tree, n_ranks, ranks[other], weights)
                total += weights
            waiting += 1
        signs += weights_of(asking, cell) * batch_lower_less_higher(tree, n_ranks, ranks[cell])
        pairs += weights_of(asking, cell) * cast(total, float64)
    store(out, 0, signs)
    store(out, LANES, pairs)


@step
def cross_products(cells: Array, bit: int, tree: Array, n_ranks: int) -> float:
    """`sign_products` over the pairs whose stages first differ at this bit."""
    products = 0.0
    start = 0
    while start < cells.size:  # first against all who are lower in a, then those tied as well
        stop = start
        while stop < cells.size and cells[stop].a == cells[start].a:
            stop += 1
        for tied_too in range(2):
            for cell in cells[start:stop]:
                if cell.asks and not cell.stage >> bit & 1:
                    products += cell.count * lower_less_higher(tree, n_ranks, cell.b)
            for cell in cells[start : start if tied_too else stop]:
                if cell.stage >> bit & 1:
                    insert(tree, n_ranks, cell.b, cell.count)
        start = stop
    for cell in cells:  # less all: sign(Δa) is [lower] + [lower or tied] − 1
        if cell.asks and not cell.stage >> bit & 1:
            products -= cell.count * lower_less_higher(tree, n_ranks, cell.b)
    for cell in cells:
        if cell.stage >> bit & 1:
            insert(tree, n_ranks, cell.b, -cell.count)
    return products


@kernel
def sign_products(cells: Array, n_bits: int, tree: Array, n_ranks: int, spare: Array) -> float:
    """Σ sign(Δa) sign(Δb) over the pairs of a cell that asks with any at a later stage.

    The cells come in order of a. They are parted by each bit of the stage in turn, keeping that
    order, so it takes O(n log n log stages).
    """
    products = 0.0
    for bit in range(n_bits - 1, -1, -1):
        start = 0
        while start < cells.size:
            stop, n_early = start, 0
            while stop < cells.size and (cells[stop].stage ^ cells[start].stage) >> bit + 1 == 0:
                n_early, stop = n_early + (~cells[stop].stage >> bit & 1), stop + 1
            products += cross_products(cells[start:stop], bit, tree, n_ranks)
            early, late = start, start + n_early
            for k in range(start, stop):
                is_late = cells[k].stage >> bit & 1
                spare[late if is_late else early] = cells[k]
                early, late = early + 1 - is_late, late + is_late
            start = stop
        cells, spare = spare, cells
    return products
