"""Gibbs steps for the variances and the sparsity."""

import math

import numpy as np

from crc_fast._kernels.bart.index import RowIndex
from crc_fast._kernels.bart.residuals import lane_limit
from crc_fast._kernels.bart.state import Chain, Prior
from crc_fast._kernels.compiler import Record, step
from crc_fast._kernels.random import (
    chi_square,
    normal,
    uniform,
)

LEAST_NOISE = 1e-6  # of the outcome's range, which is about what single precision can predict


@step
def draw_variance(stream: Record, variance: float, degrees: float, squares: float, n: int) -> float:
    """Draw from the posterior of a variance with a scaled inverse χ² prior."""
    if math.isinf(degrees):
        return variance
    return (degrees * variance + squares) / chi_square(stream, degrees + n)


@step
def coarsest_unit(noise_variance: float, n_rows: int) -> float:
    """A unit must resolve the standard error of a leaf that holds every row."""
    return math.sqrt(noise_variance / max(n_rows, 512**2))


@step
def reach(peak: float, noise_variance: float) -> float:
    """How large a residual may become within a sweep, given the largest one now."""
    return 2 * max(peak, 3 * math.sqrt(noise_variance))


@step
def draw_noise(chain: Chain, prior: Prior, n_rows: int) -> None:
    """Draw a regression's noise variance, and see whether the residuals' scale still serves."""
    status, residuals = chain.status[0], chain.residuals
    summed, squares, peak = 0, 0, 0
    for i in range(n_rows):
        summed, squares = summed + residuals[i], squares + int(residuals[i]) * residuals[i]
        peak = max(peak, abs(residuals[i]))
    status.off_scale = summed != status.total  # a residual has wrapped around
    if status.off_scale:
        return
    stream, scale, degrees = chain.stream[0], prior.noise_variance, prior.noise_degrees
    if prior.noise_adapts:  # a half-t is a mixture over that scale (Huang and Wand 2013)
        scale = chi_square(stream, degrees + 1) / (degrees / status.noise_variance + 1 / scale)
    variance = draw_variance(stream, scale, degrees, squares * status.unit**2, n_rows)
    status.noise_variance = max(variance, LEAST_NOISE**2)
    too_coarse = status.unit > coarsest_unit(status.noise_variance, n_rows)
    too_fine = status.unit * lane_limit(chain) < reach(peak * status.unit, status.noise_variance)
    status.off_scale = too_coarse or too_fine


@step
def draw_leaf_variance(chain: Chain, prior: Prior) -> None:
    status, squares = chain.status[0], 0.0
    for t in range(chain.n_leaves.size):
        for k in range(chain.n_leaves[t]):
            squares += (chain.trees[t, k].value * status.unit) ** 2
    n_leaves = chain.n_leaves.size + status.n_ballots
    status.leaf_variance = draw_variance(
        chain.stream[0], prior.leaf_variance, prior.leaf_degrees, squares, n_leaves
    )


@step
def concentration_density(chain: Chain, n_variables: int, alpha: float) -> float:
    """Log posterior of log α, where α / (α + variables) is Beta(1/2, 1) (Linero 2018)."""
    density = 0.5 * math.log(alpha) - 1.5 * math.log(alpha + n_variables)
    density += math.lgamma(alpha) - math.lgamma(alpha + chain.status[0].n_ballots)
    for j in range(chain.uses.size):
        if chain.uses[j]:
            share = alpha / n_variables
            density += math.lgamma(share + chain.uses[j]) - math.lgamma(share)
    return density


@step
def draw_concentration(chain: Chain, index: RowIndex) -> None:
    """A random-walk step on log α."""
    status, stream, n_variables = chain.status[0], chain.stream[0], index.splittable.size
    proposal = status.concentration * np.exp(0.7 * normal(stream))
    gain = concentration_density(chain, n_variables, proposal)
    gain -= concentration_density(chain, n_variables, status.concentration)
    if math.log(uniform(stream)) < gain:
        status.concentration = proposal
