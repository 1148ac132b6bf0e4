"""One tree's update: a Metropolis–Hastings move on its shape, then a Gibbs draw of its leaves.

Chipman, George and McCulloch (2010). A *twig* is a node whose children are both leaves. A move
that would leave a leaf with no rows is rejected.
"""

import math
from typing import NamedTuple

from numpy import int64, rint

from crc_fast._kernels.bart.index import RowIndex, mark_left
from crc_fast._kernels.bart.residuals import NO_ROWS, lane_limit, owe, owe_shift, total_leaves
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
from crc_fast._kernels.random import below, normal, uniform
from crc_fast._kernels.bart.row_sets import add_where, count_blocks, restrict, take_away, unite

P_GROW = 2.5 / 9  # and as much for a prune; a single leaf can only grow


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
    n_twigs = 0
    for k in range(leaves.size - 1):
        n_twigs += is_twig(leaves, k)
    u = uniform(stream)
    if u < P_GROW or leaves.size == 1:
        k = below(stream, leaves.size)
        return Move(GROW, k, k, n_twigs)
    k, to_pass = -1, below(stream, n_twigs)
    while to_pass >= 0:
        k += 1
        to_pass -= is_twig(leaves, k)
    return Move(PRUNE if u < 2 * P_GROW else CHANGE, k, k + 1, n_twigs)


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
def split_evidence(left: Rows, both: Rows, scale: Scale) -> float:
    """Log Bayes factor for two leaves against one, with their values integrated out."""
    a, b = left.n + scale.prior_rows, both.n - left.n + scale.prior_rows
    c = both.n + scale.prior_rows
    fit = float(left.total) ** 2 / a + float(both.total - left.total) ** 2 / b
    fit -= float(both.total) ** 2 / c
    return 0.5 * (fit / scale.noise**2 + math.log(scale.prior_rows * c / (a * b)))


@step
def growth_odds(chain: Chain, prior: Prior, leaves: Array, move: Move) -> float:
    """Prior odds times proposal odds, for the larger tree of a grow or a prune."""
    leaf = leaves[move.first]
    if move.kind == GROW:
        sibling = move.first + 1 - 2 * (leaf.node & 1)
        was_twig = leaves.size > 1 and leaves[sibling].node == leaf.node ^ 1
        depth, small_leaves, large_twigs = leaf.depth, leaves.size, move.n_twigs + 1 - was_twig
    else:
        depth, small_leaves, large_twigs = leaf.depth - 1, leaves.size - 1, move.n_twigs
    prune_to_grow = P_GROW if small_leaves == 1 else 1.0
    return prior.split_odds[depth] * prune_to_grow * small_leaves / large_twigs


@step
def merge(chain: Chain, t: int, k: int) -> None:
    """Join leaves k and k + 1. The rows of the first take the value of the second."""
    status, tree = chain.status[0], chain.trees[t]
    left, right = tree[k], tree[k + 1]
    split, sets, delta = chain.splits[left.node >> 1], chain.row_sets, left.value - right.value
    add_where(chain.residuals, sets, left.rows, 0, count_blocks(sets), delta)
    status.total += left.count * delta
    unite(sets, right.rows, sets, left.rows)
    chain.free[status.n_free] = left.rows
    status.n_free += 1
    discount_use(chain, split.variable)
    right.node, right.depth = split.parent, right.depth - 1
    right.count, right.total = left.count + right.count, left.total + right.total
    chain.n_leaves[t] -= 1
    for later in range(k, chain.n_leaves[t]):
        tree[later] = tree[later + 1]


@step
def divide(chain: Chain, t: int, k: int, left_rows: int, part: Rows) -> None:
    """Split leaf k by the drafted rule. Both children keep its value."""
    status, tree = chain.status[0], chain.trees[t]
    tree[k].depth += 1
    for later in range(chain.n_leaves[t], k, -1):
        tree[later] = tree[later - 1]
    chain.n_leaves[t] += 1
    left, right, split = tree[k], tree[k + 1], chain.splits[status.n_splits]
    left.node, left.rows, left.count, left.total = 2 * status.n_splits, left_rows, part.n, part.total
    right.node, right.count, right.total = left.node + 1, right.count - part.n, right.total - part.total
    take_away(chain.row_sets, right.rows, left.rows)
    split.n_left, split.n_right = left.count, right.count
    status.n_splits += 1
    count_use(chain, split.variable)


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
    if move.kind != PRUNE and propose_rule(chain, index, leaves, move):
        sets, spare = chain.row_sets, chain.free[status.n_free - 1]
        mark_left(index, chain.splits[status.n_splits], chain.subsets[status.n_splits], sets, spare)
        n_left, n_from_first = restrict(sets, spare, first.rows, last.rows)
        if 0 < n_left < n_both:
            candidate = spare
    stored = total_leaves(chain, leaves, candidate)
    if move.kind != PRUNE and candidate == NO_ROWS:
        return

    both = Rows(n_both, first.total + has_twig * last.total)
    own_values = n_from_first * first.value + (n_left - n_from_first) * last.value
    left = Rows(n_left, stored + n_left * status.shift + own_values)
    evidence, odds = 0.0, 1.0
    if move.kind != PRUNE:
        evidence += split_evidence(left, both, scale)
    if move.kind != GROW:
        evidence -= split_evidence(Rows(int64(first.count), first.total), both, scale)
    if move.kind != CHANGE:
        odds = growth_odds(chain, prior, leaves, move)
    if math.log(uniform(stream) * (1 / odds if move.kind == GROW else odds)) >= evidence:
        return

    status.accepted[move.kind] += 1
    status.n_free -= candidate != NO_ROWS
    if move.kind != GROW:
        merge(chain, t, move.first)
    if move.kind != PRUNE:
        divide(chain, t, move.first, candidate, left)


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
