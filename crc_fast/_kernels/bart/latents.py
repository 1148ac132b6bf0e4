"""A probit's latent outcomes: normal around the fit, and on their class's side of 0.

Albert and Chib (1993), by inversion. A *margin* is the fit, with its sign turned for a control.
"""

from numpy import float32, int32, rint

from crc_fast._kernels.compiler import Array, Record, step
from crc_fast._kernels.normal import LANES, cdf, quantile
from crc_fast._kernels.random import keyed_uniforms, normal_beyond, random_bits
from crc_fast._kernels.vectors import (
    Vector,
    cast,
    lane_numbers,
    load,
    rounded,
    spread,
    store,
    total,
    where,
)

PROBIT_UNIT = 2.0**-11  # 16 bits then span ±16 standard deviations
FAR = int(3 / PROBIT_UNIT)  # a fit this far on the wrong side is left to the exact tail sampler
TOO_FAR = int(12 / PROBIT_UNIT)  # and from here a new residual might not fit in its lane
RUN = 1 << 15  # patients whose draws, each below 2^16, are added up in 32 bits


@step
def chance_of(margin: Vector) -> Vector:
    return cdf(cast(margin, float32) * PROBIT_UNIT)


@step
def draw_size(margin: Vector, chance: Vector, uniforms: Vector) -> Vector:
    """How far from 0 the latent outcomes are."""
    return max(margin - cast(rounded(quantile(uniforms * chance) * (1 / PROBIT_UNIT)), int32), 1)


@step
def draw_far_size(stream: Record, margin: int) -> int:
    """For a margin that inversion would serve badly."""
    noise = int(rint(normal_beyond(stream, -margin * PROBIT_UNIT) / PROBIT_UNIT))
    return max(noise + margin, 1)


@step
def draw_latents(stream: Record, latents: Array, residuals: Array, weights: Array | None) -> int:
    """Redraw them all, and return the total of the new residuals."""
    if weights is None:
        return draw_patients(stream, latents, residuals)
    return draw_cells(stream, latents, residuals, weights)


@step
def draw_patients(stream: Record, latents: Array, residuals: Array) -> int:
    key, n_far, summed = random_bits(stream), spread(int32(0), LANES), 0
    for i in range(0, latents.size, LANES):
        latent = cast(load(latents, i, LANES), int32)
        fit = latent - cast(load(residuals, i, LANES), int32)
        margin = where(latent > 0, fit, 0 - fit)
        size = draw_size(margin, chance_of(margin), keyed_uniforms(key, i))
        drawn = where(latent > 0, size, 0 - size)
        latent = where((margin > -FAR) & (latent != 0), drawn, latent)
        store(latents, i, latent)
        store(residuals, i, latent - fit)
        n_far, summed = n_far + cast(margin <= -FAR, int32), summed + total(latent - fit)
    return summed + draw_far_patients(stream, latents, residuals) if total(n_far) else summed


@step
def draw_far_patients(stream: Record, latents: Array, residuals: Array) -> int:
    """Return the change in the residuals' total."""
    change = 0
    for i in range(latents.size):
        sign, fit = 1 if latents[i] > 0 else -1, latents[i] - residuals[i]
        if -TOO_FAR < sign * fit <= -FAR:  # to skip a draw on account of the fit is still valid
            latents[i] = sign * draw_far_size(stream, sign * fit)
            change += latents[i] - fit - residuals[i]
            residuals[i] = latents[i] - fit
    return change


@step
def draw_cells(stream: Record, latents: Array, residuals: Array, weights: Array) -> int:
    """A row's patients share their margin, and only the total of their draws is kept."""
    summed = 0
    for i in range(latents.size):
        if latents[i]:
            sign, fits = 1 if latents[i] > 0 else -1, latents[i] - residuals[i]
            latents[i] = sign * total_size(stream, sign * fits // weights[i], weights[i])
            residuals[i] = latents[i] - fits
            summed += residuals[i]
    return summed


@step
def total_size(stream: Record, margin: int, n_patients: int) -> int:
    summed = 0
    if margin <= -FAR:
        for _ in range(n_patients):
            summed += draw_far_size(stream, margin)
        return summed
    key, margins = random_bits(stream), spread(int32(margin), LANES)
    chance = chance_of(margins)
    for start in range(0, n_patients, RUN):
        sizes = spread(int32(0), LANES)
        for i in range(start, min(start + RUN, n_patients), LANES):
            size = draw_size(margins, chance, keyed_uniforms(key, i))
            sizes += where(lane_numbers(LANES) < n_patients - i, size, 0)
        summed += total(sizes)
    return summed
