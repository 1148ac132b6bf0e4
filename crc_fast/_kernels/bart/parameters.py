"""Gibbs steps for all that is not a tree: latent outcomes, variances and the sparsity."""

import math

import numpy as np
from numpy import float32, int32, int64, rint

from crc_fast._kernels.bart.index import RowIndex
from crc_fast._kernels.bart.residuals import lane_limit
from crc_fast._kernels.bart.state import Chain, Prior
from crc_fast._kernels.compiler import Array, Record, step
from crc_fast._kernels.normal import LANES, cdf, quantile
from crc_fast._kernels.random import (
    chi_square,
    keyed_uniforms,
    normal,
    normal_beyond,
    random_bits,
    uniform,
)
from crc_fast._kernels.vectors import cast, load, rounded, spread, store, total, where

PROBIT_UNIT = 2.0**-11  # 16 bits then span ±16 standard deviations
LEAST_NOISE = 1e-6  # of the outcome's range, which is about what single precision can predict
FAR = int(3 / PROBIT_UNIT)  # a fit this far on the wrong side is left to the exact tail sampler
TOO_FAR = int(12 / PROBIT_UNIT)  # and from here a new residual might not fit in its lane


@step
def draw_latents(stream: Record, latents: Array, residuals: Array) -> int:
    """Redraw each latent outcome, normal around its fit and on its class's side of 0.

    Albert and Chib (1993), by inversion. Return the total of the new residuals.
    """
    key, n_far, summed = random_bits(stream), spread(int32(0), LANES), 0
    for i in range(0, latents.size, LANES):
        latent = load(latents, i, LANES)
        fit = latent - cast(load(residuals, i, LANES), int32)
        margin = where(latent > 0, fit, 0 - fit)
        p = keyed_uniforms(key, i) * cdf(cast(margin, float32) * PROBIT_UNIT)
        size = max(margin - cast(rounded(quantile(p) * (1 / PROBIT_UNIT)), int32), 1)
        drawn = where(latent > 0, size, 0 - size)
        latent = where((margin > -FAR) & (latent != 0), drawn, latent)  # padding stays at 0
        store(latents, i, latent)
        store(residuals, i, latent - fit)
        n_far, summed = n_far + cast(margin <= -FAR, int32), summed + total(latent - fit)
    return summed + draw_far_latents(stream, latents, residuals) if total(n_far) else summed


@step
def draw_far_latents(stream: Record, latents: Array, residuals: Array) -> int:
    """Draw the rows that inversion would serve badly. Return the change in the residuals' total."""
    change = 0
    for i in range(latents.size):
        sign, fit = 1 if latents[i] > 0 else -1, latents[i] - residuals[i]
        if -TOO_FAR < sign * fit <= -FAR:  # to skip a draw on account of the fit is still valid
            noise = int64(rint(normal_beyond(stream, abs(fit) * PROBIT_UNIT) / PROBIT_UNIT))
            latents[i] = sign * max(noise - abs(fit), 1)
            change += latents[i] - fit - residuals[i]
            residuals[i] = latents[i] - fit
    return change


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
