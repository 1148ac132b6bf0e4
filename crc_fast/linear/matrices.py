"""Sums over the matrix of a design, which is laid out column by column and may be very long."""

from typing import NamedTuple

import numpy as np

from crc_fast._kernels.compiler import Array

ROWS = 4096  # of a block, which stays in the cache


def blocks(length: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, start + size) for start in range(0, max(1, length), size)]


def gram(matrix: Array, weights: Array) -> Array:
    """Xᵀ W X, with no weighted copy of the whole matrix."""
    total = np.zeros((matrix.shape[1],) * 2)
    for rows in blocks(len(matrix), ROWS):
        total += (matrix[rows].T * weights[rows]) @ matrix[rows]
    return total


def weighted_sums(matrix: Array, weights: Array) -> Array:
    """`matrix @ weights`, with equal sums for equal rows. BLAS rounds by a row's place."""
    sums = np.zeros((len(matrix), *weights.shape[1:]))
    for rows in blocks(len(matrix), 8 * ROWS):
        for column, weight in zip(matrix[rows].T, weights, strict=True):
            sums[rows] += np.multiply.outer(column, weight)
    return sums


def take_rows(matrix: Array, rows: Array) -> Array:
    return matrix.T.take(rows, axis=1).T


def only_columns(matrix: Array, marked: Array) -> Array:
    return matrix if marked.all() else matrix[:, marked]


def varying_columns(matrix: Array) -> Array:
    return np.ptp(matrix, axis=0) > 1e-12 * np.abs(matrix[0])


def independent_columns(products: Array) -> Array:
    """From Xᵀ X of a centred matrix, mark the columns that are no combination of earlier ones."""
    left = products.copy()
    floor, kept = 1e-10 * left.diagonal(), np.zeros(len(left), bool)
    for j in range(len(left)):
        if left[j, j] > floor[j]:
            kept[j] = True
            left[j:, j:] -= np.outer(left[j:, j], left[j:, j] / left[j, j])
    return kept


class Scaling(NamedTuple):
    """Which columns can be `used`, and the figures of those alone."""

    used: Array
    means: Array
    scale: Array
    correlations: Array


def standardize(matrix: Array, weights: Array, varies: Array, *, keep_collinear: bool) -> Scaling:
    """Centre and scale the columns, in place."""
    shares = weights / weights.sum()
    means = shares @ matrix
    matrix -= means
    matrix[:, ~varies] = 0
    covariance = gram(matrix, shares)
    used = varies if keep_collinear else independent_columns(covariance)
    scale = np.sqrt(np.where(used, covariance.diagonal(), 1))
    matrix /= scale
    correlations = covariance / np.outer(scale, scale)
    return Scaling(used, means[used], scale[used], correlations[np.ix_(used, used)])
