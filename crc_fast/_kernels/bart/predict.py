"""Scores rows against every draw. Each distinct split is evaluated once for a block of rows."""

from numpy import float32

from crc_fast._kernels.bart.index import in_subset
from crc_fast._kernels.bart.state import ROOT, Forest
from crc_fast._kernels.compiler import Array, kernel, step

UNKNOWN = 0xFFFF  # the code of a value to average over


@step
def route(forest: Forest, codes: Array, start: int, width: int, reach: Array) -> None:
    """Fill `reach` with the share of each row that arrives at each node.

    It is 0 or 1, but that an unknown value takes both branches, as the training rows did.
    """
    for i in range(width):
        reach[ROOT, i] = 1
    for s in range(1, forest.splits.size):
        split, subset = forest.splits[s], forest.subsets[s]
        column, low, high = codes[split.variable][start:], split.low, split.high
        parent, left, right = reach[split.parent], reach[2 * s], reach[2 * s + 1]
        share = float32(split.n_left) / float32(split.n_left + split.n_right)
        if split.unordered:
            for i in range(width):
                left[i] = share if column[i] == UNKNOWN else float32(in_subset(subset, column[i]))
        else:
            for i in range(width):
                goes_left = float32(1) if (low <= column[i]) & (column[i] <= high) else float32(0)
                left[i] = share if column[i] == UNKNOWN else goes_left
        for i in range(width):
            left[i] *= parent[i]
            right[i] = parent[i] - left[i]


@kernel
def predict_latent(forest: Forest, codes: Array, reach: Array, out: Array) -> None:
    """Fill `out`, rows × draws, with the sums of trees. `reach` is scratch: nodes × a block."""
    total, nodes, values = reach[0], forest.nodes, forest.values  # there is no node 0
    for start in range(0, out.shape[0], reach.shape[1]):
        width = min(reach.shape[1], out.shape[0] - start)
        route(forest, codes, start, width, reach)
        for draw in range(out.shape[1]):
            for i in range(width):
                total[i] = forest.intercepts[draw]
            for term in range(forest.starts[draw], forest.starts[draw + 1]):
                shares, value = reach[nodes[term]], values[term]
                for i in range(width):
                    total[i] += value * shares[i]
            for i in range(width):
                out[start + i, draw] = total[i]
