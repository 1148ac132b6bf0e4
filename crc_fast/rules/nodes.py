"""A tree as arrays: how patients pass down it, and which of its splits are weakest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from crc_fast._kernels.compiler import Array

LEFT, RIGHT, BOTH = 0, 1, 2
NONE = -1


@dataclass(frozen=True, eq=False)
class Nodes:
    """Nodes in depth-first order, so that a left child comes right after its parent.

    Attributes
    ----------
    parent : NONE for the root
    variable : the position of the predictor that a node splits on; NONE for a leaf
    sides : nodes × codes: the way that each code goes. The last column is for an unknown value.
    totals : nodes × 2: the training weight without the event, and with it
    """

    parent: Array
    variable: Array
    sides: Array
    totals: Array

    @property
    def size(self) -> int:
        return self.parent.size

    @property
    def is_leaf(self) -> Array:
        return self.variable == NONE

    @property
    def risk(self) -> Array:
        return self.totals[:, 1] / self.totals.sum(axis=1)

    def children(self, node: int) -> Array:
        return np.flatnonzero(self.parent == node)

    def add_up(self, values: Array) -> Array:
        """Each node's value, plus those of all the nodes below it."""
        sums = values.copy()
        for node in range(self.size - 1, 0, -1):
            sums[self.parent[node]] += sums[node]
        return sums

    def fall(self, values: Array) -> Array:
        """Each node's value, less its children's; 0 for a leaf."""
        below = np.bincount(self.parent[1:], values[1:], self.size)
        return np.where(self.is_leaf, 0, values - below)

    def arrivals(self, codes: Array) -> Iterator[tuple[int, Array, Array]]:
        """Each leaf, the rows that reach it, and the share of each that does.

        A row that a split cannot place goes both ways, as the training patients divided.
        """
        sizes, last = self.totals.sum(axis=1), self.sides.shape[1] - 1
        waiting = [(0, np.arange(codes.shape[1]), np.ones(codes.shape[1]))]
        while waiting:
            node, rows, shares = waiting.pop()
            if self.variable[node] == NONE:
                yield node, rows, shares
                continue
            sides = self.sides[node].take(np.minimum(codes[self.variable[node]].take(rows), last))
            for side, child in enumerate(self.children(node)):
                factors = np.array([side == LEFT, side == RIGHT, sizes[child] / sizes[node]])
                if (going := np.flatnonzero(sides != 1 - side)).size:
                    waiting.append((child, rows[going], shares[going] * factors[sides[going]]))

    def tally(self, codes: Array, case: Array, weights: Array) -> Array:
        """`totals` for other patients."""
        totals = np.zeros((self.size, 2))
        for leaf, rows, shares in self.arrivals(codes):
            totals[leaf] = np.bincount(case[rows], weights[rows] * shares, 2)
        return self.add_up(totals)

    def squared_errors(self, totals: Array) -> Array:
        """Of each node's risk, summed over some patients. In training this is half the Gini."""
        return totals[:, 0] * self.risk**2 + totals[:, 1] * (1 - self.risk) ** 2

    def strengths(self) -> Array:
        """The price of a leaf, in Brier score, at which each split goes (Breiman et al. 1984)."""
        gains = self.fall(self.squared_errors(self.totals)) / self.totals[0].sum()
        ends = np.arange(self.size) + self.add_up(np.ones(self.size, int))
        strengths, standing, price = np.zeros(self.size), ~self.is_leaf, 0.0
        while (splits := np.flatnonzero(standing)).size:
            running = np.pad(np.cumsum([gains * standing, standing], axis=1), [(0, 0), (1, 0)])
            means = np.divide(*(running[:, ends[splits]] - running[:, splits]))
            price = max(price, means.min())
            branch = slice(weakest := splits[means.argmin()], ends[weakest])
            strengths[branch][standing[branch]] = price
            standing[branch] = False
        return strengths

    def keeping(self, splits: Array) -> Self:
        """The tree with only the marked splits, which include their ancestors."""
        kept = np.r_[True, splits[self.parent[1:]]]
        parent = np.r_[NONE, (kept.cumsum() - 1)[self.parent[kept][1:]]]
        variable = np.where(splits, self.variable, NONE)
        return type(self)(parent, variable[kept], self.sides[kept], self.totals[kept])
