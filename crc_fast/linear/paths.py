"""Families of least-squares fits, from the simplest to the fullest, out of sums of products.

Each takes the mean products of the columns and the outcome, which is last, and each column's
predictor. It gives candidates × columns of coefficients.
"""

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.linear_model import lasso_path

from crc_fast._kernels.compiler import Array
from crc_fast.linear.subsets import search, solve

RIDGES = np.geomspace(10, 1e-4, 11)
LASSOS = np.geomspace(1, 1e-3, 46)  # at 1, no standardised column can enter


def subset_fits(gram: Array, owner: Array) -> Array:
    """The best subset of each size."""
    masks = search(gram, owner)[:, owner]
    fits = np.zeros(masks.shape)
    for fit, mask in zip(fits, masks, strict=True):
        fit[mask] = solve(gram, np.flatnonzero(mask))[0]
    return fits


def effects(gram: Array, owner: Array, values: Array) -> Array:
    """The standard deviation of each predictor's part of a fit."""
    within = gram[:-1, :-1] * (owner[:, None] == owner)
    return np.sqrt(np.bincount(owner, values * (within @ values)).clip(min=0))


def ridge_fits(gram: Array, owner: Array) -> Array:
    """Ridge drops nothing, so for each penalty it is refitted on its 0, 1, … strongest."""
    fits, identity = [], np.eye(owner.size)
    for penalty in RIDGES:
        shrunk = gram[:-1, :-1] + penalty * identity
        strongest = np.argsort(-effects(gram, owner, np.linalg.solve(shrunk, gram[:-1, -1])))
        order = np.argsort(strongest.argsort()[owner], kind="stable")
        # One Cholesky factor solves for every leading set of columns.
        factor = np.linalg.cholesky(shrunk[np.ix_(order, order)])
        inverse = solve_triangular(factor, identity, lower=True)
        nested = (inverse * (inverse @ gram[order, -1])[:, None]).cumsum(axis=0)
        ends = np.bincount(owner)[strongest].cumsum() - 1
        fits.append(np.pad(nested[ends][:, order.argsort()], ((1, 0), (0, 0))))
    return np.stack(fits, axis=1).reshape(-1, owner.size)


def lasso_fits(gram: Array, owner: Array) -> Array:
    """A square root of the products stands in for the patients."""
    sizes, axes = np.linalg.eigh(gram)
    root = (axes * np.sqrt(sizes.clip(min=0) * len(gram))).T
    return lasso_path(root[:, :-1], root[:, -1], alphas=LASSOS, max_iter=100_000)[1].T
