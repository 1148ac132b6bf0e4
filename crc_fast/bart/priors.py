"""The two priors. docs/bart.md defines them."""

import math

import numpy as np
from scipy import special

from crc_fast._kernels.bart.state import MAX_LEAVES, Prior
from crc_fast._kernels.compiler import Array

DEFAULT_TREES = {"adaptive": 200, "classic": 50}
NOISE_DEGREES, NOISE_QUANTILE = 3.0, 0.9
LEAF_DEGREES = 3.0
ADAPT = 0.5


def split_odds(base: float = 0.95, power: float = 2.0) -> Array:
    """By depth. A node at depth d splits with probability base × (1 + d)^−power."""
    splits = base / (1.0 + np.arange(MAX_LEAVES + 1)) ** power
    return splits[:-1] * (1 - splits[1:]) ** 2 / (1 - splits[:-1])


def make_prior(name: str, n_trees: int, n_variables: int, noise_guess: float | None) -> Prior:
    """A probit's prior, or, given a guess of the noise variance, that of an outcome within ±0.5."""
    if noise_guess is None:
        spread, noise, noise_degrees = 3 / 2, 1.0, math.inf
    else:
        spread, noise_degrees = 0.5 / 2, NOISE_DEGREES
        noise = noise_guess * special.chdtri(NOISE_DEGREES, NOISE_QUANTILE) / NOISE_DEGREES
    if name == "classic":
        leaf_degrees, concentration = math.inf, math.inf
    else:
        spread, leaf_degrees, concentration = spread * ADAPT, LEAF_DEGREES, float(n_variables)
    variance = spread**2 / n_trees
    return Prior(split_odds(), variance, leaf_degrees, float(noise), noise_degrees, concentration)


def guess_noise(codes: Array, y: Array, rng: np.random.Generator) -> float:
    """The residual variance of a linear fit to the codes, or y's own if predictors are many."""
    rows = rng.choice(y.size, min(y.size, 2000), replace=False)
    if len(codes) >= min(rows.size / 2, 200):
        return float(y.var())
    design, target = codes[:, rows].T.astype(float), y[rows] - y[rows].mean()
    design -= design.mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ target)
    variance = np.sum((target - design @ slopes) ** 2) / (rows.size - rank - 1)
    return float(max(variance, 1e-4 * y.var()))
