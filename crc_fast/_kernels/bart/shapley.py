"""Exact path-dependent Shapley values (Lundberg et al. 2020), one leaf at a time.

A leaf is worth its value times a factor for each variable on its path: `known`, the row's own share
of the branch, or `average`, that of the training rows. The Shapley value of such a product is an
integral of a polynomial (Owen 1972), which Gauss–Legendre quadrature gives exactly.
"""

from typing import NamedTuple

import numpy as np

from crc_fast._kernels.bart.index import in_subset
from crc_fast._kernels.bart.predict import UNKNOWN
from crc_fast._kernels.bart.state import MAX_LEAVES, ROOT, Forest
from crc_fast._kernels.compiler import Array, kernel, step


class Path(NamedTuple):
    variables: Array  # the distinct ones
    average: Array  # by variable
    known: Array  # by variable and row
    product: Array  # by row
    points: Array  # row k has the quadrature of k + 1 points on [0, 1]
    weights: Array


def new_path(n_rows: int, depth: int) -> Path:
    points, weights = np.zeros((2, depth // 2 + 1, depth // 2 + 1))
    for k in range(len(points)):
        x, w = np.polynomial.legendre.leggauss(k + 1)
        points[k, : k + 1], weights[k, : k + 1] = (x + 1) / 2, w / 2
    variables, known = np.empty(MAX_LEAVES, np.int64), np.empty((depth + 1, n_rows))
    return Path(variables, np.empty(MAX_LEAVES), known, np.empty(n_rows), points, weights)


@step
def apply_split(forest: Forest, node: int, codes: Array, known: Array) -> float:
    """Multiply in each row's share of a node's branch, and return the training rows'."""
    split, left = forest.splits[node >> 1], node & 1 == 0
    share = (split.n_left if left else split.n_right) / (split.n_left + split.n_right)
    column, low, high = codes[split.variable], split.low, split.high
    if split.unordered:
        for i, code in enumerate(column):
            known[i] *= (
                share if code == UNKNOWN else in_subset(forest.subsets[node >> 1], code) == left
            )
    else:
        for i in range(column.size):
            taken = 1.0 if ((low <= column[i]) & (column[i] <= high)) == left else 0.0
            known[i] *= share if column[i] == UNKNOWN else taken
    return share


@step
def trace_path(forest: Forest, node: int, codes: Array, path: Path) -> int:
    """Return the number of distinct variables above a node."""
    size = 0
    while node != ROOT:
        k, path.variables[size] = 0, forest.splits[node >> 1].variable
        while path.variables[k] != path.variables[size]:
            k += 1
        known = path.known[k]
        if k == size:
            size, path.average[k] = size + 1, 1
            for i in range(known.size):
                known[i] = 1
        path.average[k] *= apply_split(forest, node, codes, known)
        node = forest.splits[node >> 1].parent
    return size


@step
def share_out(path: Path, size: int, value: float, out: Array) -> None:
    rule, product = (size - 1) >> 1, path.product
    for k in range(size):
        own, average, target = path.known[k], path.average[k], out[path.variables[k]]
        for point in range(rule + 1):
            t, weight = path.points[rule, point], value * path.weights[rule, point]
            for i in range(product.size):
                product[i] = weight * (own[i] - average)
            for other in range(size):
                known, floor = path.known[other], (1 - t) * path.average[other]
                for i in range(product.size if other != k else 0):
                    product[i] *= floor + t * known[i]
            for i in range(product.size):
                target[i] += product[i]


@kernel
def add_shapley(forest: Forest, node_values: Array, codes: Array, path: Path, out: Array) -> float:
    """Fill `out`, variables × rows. Return the nodes' mean over the training rows."""
    base = 0.0
    for node in range(2, node_values.size):
        if node_values[node]:
            size, share = trace_path(forest, node, codes, path), 1.0
            share_out(path, size, node_values[node], out)
            for k in range(size):
                share *= path.average[k]
            base += share * node_values[node]
    return base
