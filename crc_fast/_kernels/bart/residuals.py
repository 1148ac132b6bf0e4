"""The pass over the rows, where a large fit spends its time.

A tree's new leaf values are not written to the residuals at once. They wait as debts, and are paid
in the pass that totals the next tree's leaves. A tree's last leaf needs no work in either: its
change is owed to all rows as a `shift`, and its total is what the other leaves leave.
"""

import numpy as np

from crc_fast._kernels.bart.row_sets import (
    STRIP,
    add_and_sum,
    add_where,
    count_blocks,
    restrict,
    sum_where,
    sum_wide,
)
from crc_fast._kernels.bart.state import EVERYONE, Chain
from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.vectors import AVX512

NO_ROWS = -1


@step
def owe(chain: Chain, rows: int, delta: int) -> None:
    status = chain.status[0]
    debt = chain.debts[status.n_debts]
    debt.rows, debt.delta = rows, delta
    status.n_debts += 1


@step
def owe_shift(chain: Chain) -> None:
    """Turn the shift into an ordinary debt."""
    owe(chain, EVERYONE, chain.status[0].shift)
    chain.status[0].shift = 0


@step
def pay(chain: Chain, first: int, start: int, stop: int) -> None:
    """Pay the debts from the `first` on, in a range of blocks."""
    for k in range(first, chain.status[0].n_debts):
        debt = chain.debts[k]
        add_where(
            chain.residuals, chain.row_sets, debt.rows, start, stop, debt.delta, chain.weights
        )


@step
def settle(chain: Chain) -> None:
    """Bring the residuals up to date."""
    owe_shift(chain)
    pay(chain, 0, 0, count_blocks(chain.row_sets))
    chain.status[0].n_debts = 0


@step
def count_within(
    pool: Array, weights: Array | None, target: int, first: int, second: int
) -> tuple[int, int]:
    """As `restrict`, but count patients."""
    counts = restrict(pool, target, first, second)
    if weights is None:
        return counts
    n_patients = sum_wide(weights, pool, target, target, 0, count_blocks(pool))
    if first == second:
        return n_patients, n_patients
    return n_patients, sum_wide(weights, pool, target, first, 0, count_blocks(pool))


@step
def total_rows(chain: Chain, weights: Array | None, rows: int, start: int, stop: int) -> int:
    """The weights are an argument so that the compiler can drop the other branch."""
    if weights is None:
        return sum_where(chain.residuals, chain.row_sets, rows, start, stop)
    return sum_wide(chain.residuals, chain.row_sets, rows, rows, start, stop)


@step
def pass_over(
    chain: Chain, weights: Array | None, leaves: Array, n_sets: int, start: int, stop: int
) -> None:
    """Pay the debts of a strip, and add its residuals to the totals of the first few leaves.

    Most trees have one debt and two totals. One loop does all three, where registers allow.
    """
    done = 0
    if weights is None and AVX512 and chain.status[0].n_debts and leaves.size > 1:
        pay(chain, 1, start, stop)
        debt, done = chain.debts[0], 2
        sets = debt.rows, leaves[0].rows, leaves[1].rows
        first, second = add_and_sum(chain.residuals, chain.row_sets, sets, start, stop, debt.delta)
        leaves[0].total, leaves[1].total = leaves[0].total + first, leaves[1].total + second
    else:
        pay(chain, 0, start, stop)
    for k in range(done, n_sets):
        leaves[k].total += total_rows(chain, weights, leaves[k].rows, start, stop)


@step
def total_leaves(chain: Chain, leaves: Array, candidate: int) -> int:
    """Set each leaf's total. Return that of the stored residuals in the `candidate` row set."""
    status, n_blocks, last = chain.status[0], count_blocks(chain.row_sets), leaves.size - 1
    for k in range(last):
        leaves[k].total = leaves[k].count * status.shift
    # The last leaf needs no pass, so the candidate takes its place.
    proposed, own_rows = candidate != NO_ROWS, leaves[last].rows
    leaves[last].rows, leaves[last].total = max(candidate, EVERYONE), 0
    for start in range(0, n_blocks, STRIP):  # a strip stays in the first-level cache
        stop = min(start + STRIP, n_blocks)
        pass_over(chain, chain.weights, leaves, last + proposed, start, stop)
    candidate_total, rest = proposed * leaves[last].total, status.total
    leaves[last].rows, status.n_debts = own_rows, 0
    for k in range(last):
        rest -= leaves[k].total
        leaves[k].total += leaves[k].count * leaves[k].value
    leaves[last].total = rest + leaves[last].count * leaves[last].value
    return candidate_total


@step
def lane_limit(chain: Chain) -> int:
    """The largest residual that can be stored."""
    return np.iinfo(chain.residuals.dtype).max


@kernel
def add_trees(trees: Array, n_leaves: Array, row_sets: Array, fit: Array) -> None:
    """Add every tree's leaf values to an array of whole blocks of rows."""
    for t in range(n_leaves.size):
        for k in range(n_leaves[t]):
            add_where(
                fit, row_sets, trees[t, k].rows, 0, count_blocks(row_sets), trees[t, k].value, None
            )
