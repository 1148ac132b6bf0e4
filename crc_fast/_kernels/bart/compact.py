"""Makes draws small: drops the splits that nothing uses, and shares those that recur."""

import numpy as np
from numpy import int32, int64, uint64

from crc_fast._kernels.bart.state import ROOT, Forest
from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.random import scramble

# How many splits are remembered while looking for equal ones. The common ones are all found, and
# looking further would cost a cache miss each, here and in every prediction.
MEMORY = 1 << 13


def compact_splits(splits: Array, subsets: Array, users: tuple[Array, ...]) -> int:
    """Move the splits that lead to some nodes to the front, and count them.

    `users` are arrays of those nodes. They too are rewritten in place.
    """
    numbers = np.zeros(len(splits), int32)
    memory = np.zeros(MEMORY, int32)
    return renumber(splits, subsets, users, numbers, memory)


@step
def rule_key(splits: Array, s: int) -> int64:
    return int64(splits[s].variable) << 32 | splits[s].low << 16 | splits[s].high


@step
def recall(splits: Array, subsets: Array, memory: Array, s: int) -> int:
    """An earlier split that equals split s, if one is remembered; else s, which then is."""
    digest = scramble(uint64(rule_key(splits, s)) + (uint64(splits[s].parent) << uint64(40)))
    for word in range(subsets.shape[1]):
        digest = scramble(digest ^ subsets[s, word])
    slot = digest % uint64(MEMORY)
    other = memory[slot]
    same = splits[other].parent == splits[s].parent
    same &= (splits[other].n_left == splits[s].n_left) & (
        splits[other].n_right == splits[s].n_right
    )
    same &= rule_key(splits, other) == rule_key(splits, s)
    for word in range(subsets.shape[1]):
        same &= subsets[other, word] == subsets[s, word]
    memory[slot] = other if same else s
    return memory[slot]


@step
def renamed(numbers: Array, node: int) -> int:
    return ROOT if node == ROOT else 2 * numbers[node >> 1] + (node & 1)


@step
def copy_split(
    splits: Array,
    subsets: Array,
    s: int,
    numbers: Array,
    to_splits: Array,
    to_subsets: Array,
    to: int,
) -> None:
    to_splits[to] = splits[s]
    to_splits[to].parent = renamed(numbers, splits[s].parent)
    for word in range(subsets.shape[1]):
        to_subsets[to, word] = subsets[s, word]


@kernel
def renumber(
    splits: Array, subsets: Array, users: tuple[Array, ...], numbers: Array, memory: Array
) -> int:
    """`numbers` first marks the splits in use. A parent always precedes its children."""
    for nodes in users:
        for node in nodes:
            numbers[node >> 1] = 1
    for s in range(splits.size - 1, 0, -1):
        numbers[splits[s].parent >> 1] |= numbers[s]
    kept = 1
    for s in range(1, splits.size):
        if numbers[s]:
            copy_split(splits, subsets, s, numbers, splits, subsets, kept)
            numbers[s] = recall(splits, subsets, memory, kept)
            kept += numbers[s] == kept
    for nodes in users:
        for k in range(nodes.size):
            nodes[k] = renamed(numbers, nodes[k])
    return kept


@kernel
def merge_terms(splits: Array, starts: Array, nodes: Array, values: Array, latest: Array) -> None:
    """Add up each draw's terms on the same child of a root, in place. `latest` is −1 by node.

    Deeper terms seldom repeat, and are left so that interactions can be counted.
    """
    kept = start = 0
    for draw in range(starts.size - 1):
        stop = starts[draw + 1]
        for term in range(start, stop):
            node = nodes[term]
            if latest[node] >= starts[draw] and splits[node >> 1].parent == ROOT:
                values[latest[node]] += values[term]
            else:
                latest[node], nodes[kept], values[kept] = kept, node, values[term]
                kept += 1
        start, starts[draw + 1] = stop, kept


@kernel
def extract_terms(
    forest: Forest, chosen: Array, involved: Array, numbers: Array, part: Forest
) -> int:
    """Copy to `part` the terms below a split on a `chosen` variable. Count its splits."""
    splits, kept = forest.splits, 1
    for s in range(1, splits.size):
        involved[s] = numbers[s] = chosen[splits[s].variable] | involved[splits[s].parent >> 1]
    for s in range(splits.size - 1, 0, -1):
        numbers[splits[s].parent >> 1] |= numbers[s]
    part.splits[0] = splits[0]
    for s in range(1, splits.size):
        if numbers[s]:
            copy_split(splits, forest.subsets, s, numbers, part.splits, part.subsets, kept)
            numbers[s], kept = kept, kept + 1
    part.starts[0] = n_terms = 0
    for draw in range(forest.intercepts.size):
        for term in range(forest.starts[draw], forest.starts[draw + 1]):
            if involved[forest.nodes[term] >> 1]:
                part.nodes[n_terms] = renamed(numbers, forest.nodes[term])
                part.values[n_terms], n_terms = forest.values[term], n_terms + 1
        part.starts[draw + 1] = n_terms
    return kept
