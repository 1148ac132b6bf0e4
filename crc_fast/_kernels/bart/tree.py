"""One tree's update: a Metropolis–Hastings move on its shape, then a Gibbs draw of its leaves.

Chipman, George and McCulloch (2010). A *twig* is a node whose children are both leaves. A move
that would leave a leaf with no rows is rejected.
"""

import math
from typing import NamedTuple

from numpy import float32, int64, rint

from crc_fast._kernels.bart.index import RowIndex, mark_left
from crc_fast._kernels.bart.residuals import (
    NO_ROWS,
    count_within,
    lane_limit,
    owe,
    owe_shift,
    total_leaves,
)
from crc_fast._kernels.bart.row_sets import add_where, count_blocks, take_away, unite
from crc_fast._kernels.bart.rules import (
    NO_VARIABLE,
    count_use,
    discount_use,
    draw_rule,
    draw_variable,
    nudge_rule,
)
from crc_fast._kernels.bart.state import CHANGE, GROW, MAX_LEAVES, PRUNE, Chain, Prior
from crc_fast._kernels.compiler import Array, Record, step
from crc_fast._kernels.normal import log
from crc_fast._kernels.random import below, normal, uniform
from crc_fast._kernels.vectors import lane, spread

GROW_LOTS, ALL_LOTS = 5, 18  # a prune has as many, and a change the rest; one leaf can only grow


class Move(NamedTuple):
    kind: int
    first: int  # the leaves that it touches: one to grow, else the two of a twig
    last: int
    n_twigs: int


class Rows(NamedTuple):
    """All that the likelihood needs of some rows' residuals."""

    n: int
    total: int


class Scale(NamedTuple):
    """The variances, as a sweep's tree updates use them."""

    noise: float  # the standard deviation, in units
    prior_rows: float  # how many rows the prior on a leaf's value is worth


@step
def is_twig(leaves: Array, k: int) -> bool:
    """Are leaves k and k + 1 siblings?"""
    return leaves[k].node ^ 1 == leaves[k + 1].node


@step
def choose_move(stream: Record, leaves: Array) -> Move:
    lot, n_twigs = below(stream, ALL_LOTS) * (leaves.size > 1), 0
    for k in range(leaves.size - 1):
        n_twigs += is_twig(leaves, k)
    if lot < GROW_LOTS:
        k = below(stream, leaves.size)
        return Move(GROW, k, k, n_twigs)
    k, to_pass = 0, below(stream, n_twigs)
    for leaf in range(leaves.size - 1):
        to_pass -= is_twig(leaves, leaf)
        k += to_pass >= 0
    return Move(PRUNE if lot < 2 * GROW_LOTS else CHANGE, k, k + 1, n_twigs)


@step
def propose_rule(chain: Chain, index: RowIndex, leaves: Array, move: Move) -> bool:
    """Draft a split in the table's next row. Half of the changes nudge the rule that is there."""
    stream, draft, node = chain.stream[0], chain.status[0].n_splits, leaves[move.first].node
    split, subset, replaced = chain.splits[draft], chain.subsets[draft], NO_VARIABLE
    if move.kind == GROW:
        if leaves.size == MAX_LEAVES or index.splittable.size == 0:
            return False
        split.parent = node
    else:
        chain.splits[draft] = chain.splits[node >> 1]
        replaced = split.variable
        if below(stream, 2):
            for word in range(subset.size):
                subset[word] = chain.subsets[node >> 1, word]
            return nudge_rule(stream, index.variables[split.variable], split, subset)
    split.variable = draw_variable(chain, index, replaced)
    draw_rule(stream, index.variables[split.variable], split, subset)
    return True


@step
def propose_split(chain: Chain, index: RowIndex, leaves: Array, move: Move) -> tuple[int, int, int]:
    """Return the new left leaf's row set and count, and how many of its rows the first leaf has."""
    if propose_rule(chain, index, leaves, move):
        status, first, last = chain.status[0], leaves[move.first], leaves[move.last]
        draft, spare = status.n_splits, chain.free[status.n_free - 1]
        mark_left(index, chain.splits[draft], chain.subsets[draft], chain.row_sets, spare)
        n_left, n_from_first = count_within(
            chain.row_sets, chain.weights, spare, first.rows, last.rows
        )
        if 0 < n_left < first.count + (move.kind == CHANGE) * last.count:
            return spare, n_left, n_from_first
    return NO_ROWS, 0, 0


@step
def split_fit(left: Rows, both: Rows, scale: Scale) -> float:
    """How much better two leaves fit than one, with their values integrated out.

    A split's likelihood goes as the square root of exp(`split_fit`) / `split_penalty`.
    """
    fit = float(left.total) ** 2 * (1 / (left.n + scale.prior_rows))
    fit += float(both.total - left.total) ** 2 * (1 / (both.n - left.n + scale.prior_rows))
    return (fit - float(both.total) ** 2 * (1 / (both.n + scale.prior_rows))) * scale.noise**-2


@step
def split_penalty(n_left: int, n_both: int, scale: Scale) -> float:
    """The price of a split, up to a factor that all splits of these rows share."""
    return (n_left + scale.prior_rows) * (n_both - n_left + scale.prior_rows)


@step
def growth_odds(prior: Prior, leaves: Array, move: Move) -> float:
    """Prior odds times proposal odds, for the larger tree of a grow or a prune."""
    leaf = leaves[move.first]
    if move.kind == GROW:
        sibling = move.first + 1 - 2 * (leaf.node & 1)
        was_twig = leaves[max(sibling, 0)].node == leaf.node ^ 1
        depth, small_leaves, large_twigs = leaf.depth, leaves.size, move.n_twigs + 1 - was_twig
    else:
        depth, small_leaves, large_twigs = leaf.depth - 1, leaves.size - 1, move.n_twigs
    prune_to_grow = GROW_LOTS / ALL_LOTS if small_leaves == 1 else 1.0
    return prior.split_odds[depth] * prune_to_grow * small_leaves / large_twigs


@step
def hurdle(
    chain: Chain, prior: Prior, scale: Scale, leaves: Array, move: Move, n_left: int, n_both: int
) -> float:
    """The gain in `split_fit` above which a move is accepted.

    It holds all of the Metropolis–Hastings test that needs no residuals, so the processor can work
    it out while the rows are totalled.
    """
    odds = 1.0 if move.kind == CHANGE else growth_odds(prior, leaves, move)
    chance = uniform(chain.stream[0]) * (1 / odds if move.kind == GROW else odds)
    old = split_penalty(leaves[move.first].count, n_both, scale)
    ratio = chance**2 / old * split_penalty(n_left, n_both, scale)
    return lane(log(spread(float32(ratio), 1)), 0)  # a library call would stall the pipeline


@step
def merge(chain: Chain, left: Record, right: Record) -> None:
    """Move a twig's left leaf into its right one, whose value the rows take."""
    status, sets, delta = chain.status[0], chain.row_sets, left.value - right.value
    split = chain.splits[left.node >> 1]
    add_where(chain.residuals, sets, left.rows, 0, count_blocks(sets), delta, chain.weights)
    status.total += left.count * delta
    unite(sets, right.rows, sets, left.rows)
    chain.free[status.n_free] = left.rows
    status.n_free += 1
    discount_use(chain, split.variable)
    right.node, right.depth = split.parent, right.depth - 1
    right.count, right.total = left.count + right.count, left.total + right.total


@step
def divide(chain: Chain, left: Record, right: Record, rows: int, part: Rows) -> None:
    """Move some of the right leaf's rows to a new sibling, by the drafted split."""
    status = chain.status[0]
    split = chain.splits[status.n_splits]
    left.node, right.node = 2 * status.n_splits, 2 * status.n_splits + 1
    left.depth = right.depth = right.depth + 1
    left.rows, left.count, left.total, left.value = rows, part.n, part.total, right.value
    right.count, right.total = right.count - part.n, right.total - part.total
    take_away(chain.row_sets, right.rows, rows)
    split.n_left, split.n_right = left.count, right.count
    status.n_splits += 1
    count_use(chain, split.variable)


@step
def carry_out(chain: Chain, t: int, move: Move, rows: int, part: Rows) -> None:
    """A change is a prune and a grow in the same place."""
    tree, k = chain.trees[t], move.first
    chain.status[0].accepted[move.kind] += 1
    chain.status[0].n_free -= move.kind != PRUNE  # the draft keeps its row set
    if move.kind == GROW:
        for later in range(chain.n_leaves[t], k, -1):
            tree[later] = tree[later - 1]
        chain.n_leaves[t] += 1
    else:
        merge(chain, tree[k], tree[k + 1])
    if move.kind == PRUNE:
        chain.n_leaves[t] -= 1
        for later in range(k, chain.n_leaves[t]):
            tree[later] = tree[later + 1]
    else:
        divide(chain, tree[k], tree[k + 1], rows, part)


@step
def move_shape(chain: Chain, index: RowIndex, prior: Prior, scale: Scale, t: int) -> None:
    """Propose a grow, a prune or a change, and accept or reject it. Every leaf gets its total."""
    status, stream, leaves = chain.status[0], chain.stream[0], chain.trees[t][: chain.n_leaves[t]]
    move = choose_move(stream, leaves)
    first, last = leaves[move.first], leaves[move.last]
    has_twig = move.kind != GROW
    n_both = first.count + has_twig * last.count
    status.proposed[move.kind] += 1

    candidate, n_left, n_from_first = NO_ROWS, 0, 0
    if move.kind != PRUNE:
        candidate, n_left, n_from_first = propose_split(chain, index, leaves, move)
    needed = math.inf
    if move.kind == PRUNE or candidate != NO_ROWS:
        needed = hurdle(chain, prior, scale, leaves, move, n_left, n_both)
    stored = total_leaves(chain, leaves, candidate)

    both = Rows(n_both, first.total + has_twig * last.total)
    own_values = n_from_first * first.value + (n_left - n_from_first) * last.value
    left = Rows(n_left, stored + n_left * status.shift + own_values)
    # Where there is no new split, or no old one, its fit is 0, as all rows are on one side.
    old = Rows(first.count, first.total)
    if split_fit(left, both, scale) - split_fit(old, both, scale) > needed:
        carry_out(chain, t, move, candidate, left)


@step
def draw_value(chain: Chain, leaf: Record, scale: Scale) -> int64:
    """Draw a leaf's value from its normal posterior. Return the change in its rows' residuals."""
    variance = 1 / (leaf.count + scale.prior_rows)
    deviation = scale.noise * math.sqrt(variance) * normal(chain.stream[0])
    delta = leaf.value - int64(rint(leaf.total * variance + deviation))
    leaf.value -= delta
    chain.status[0].total += leaf.count * delta
    return delta


@step
def draw_leaves(chain: Chain, leaves: Array, scale: Scale) -> None:
    status, common = chain.status[0], 0
    for k in range(leaves.size - 1, -1, -1):
        delta = draw_value(chain, leaves[k], scale)
        if k == leaves.size - 1:
            common = delta
        else:
            owe(chain, leaves[k].rows, delta - common)
    status.shift += common
    if abs(status.shift) > lane_limit(chain) // 8:  # the stored residuals are off by this much
        owe_shift(chain)
