"""The two priors. docs/bart.md defines them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from crc_fast._kernels.bart.state import MAX_LEAVES, Prior
from crc_fast._kernels.compiler import Array

DEGREES, NOISE_QUANTILE = 3.0, 0.9
BUSHY_ODDS = (20.0, 5.0, 0.3)  # by depth
DEPTHS = np.arange(MAX_LEAVES + 1)


class Recipe(NamedTuple):
    n_trees: int
    splits: Array  # by depth, the probability that a node splits
    k: float  # prior standard deviations of the sum of trees in half the outcome's range
    adapts: bool  # learn the size of the leaves, the predictors' shares and the noise's scale


RECIPES = {
    "adaptive": Recipe(100, 0.95 / (1 + DEPTHS) ** 3, k=4, adapts=True),
    "classic": Recipe(50, 0.95 / (1 + DEPTHS) ** 2, k=2, adapts=False),
}


def split_odds(splits: Array) -> Array:
    return splits[:-1] * (1 - splits[1:]) ** 2 / (1 - splits[:-1])


def make_prior(recipe: Recipe, n_variables: int, noise_guess: float | None) -> Prior:
    """A probit's prior, or, given a guess of the noise variance, that of an outcome of range 1."""
    half_range, noise, noise_degrees = 3.0, 1.0, math.inf
    if noise_guess is not None:
        half_range, noise, noise_degrees = 0.5, noise_guess, DEGREES
        if not recipe.adapts:
            noise *= special.chdtri(DEGREES, NOISE_QUANTILE) / DEGREES
    return Prior(
        split_odds=split_odds(recipe.splits),
        leaf_variance=(half_range / recipe.k) ** 2 / recipe.n_trees,
        leaf_degrees=DEGREES if recipe.adapts else math.inf,
        noise_variance=float(noise),
        noise_degrees=noise_degrees,
        concentration=float(n_variables) if recipe.adapts and n_variables > 1 else math.inf,
        noise_adapts=recipe.adapts,
    )


def bushy(prior: Prior) -> Prior:
    """A prior to begin a burn-in with, which favours deep trees and keeps every predictor in play.

    Under shallow trees and sparse splits, a chain would seldom come upon an interaction whose
    parts do nothing alone. Once found, it stays.
    """
    odds = np.append(BUSHY_ODDS, prior.split_odds[len(BUSHY_ODDS) :])
    return prior._replace(split_odds=odds, concentration=math.inf)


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
