"""A probit's latent outcomes: normal around the fit, and on their class's side of 0.

Albert and Chib (1993), by inversion. A *margin* is the fit, with its sign turned for a control.
"""

from numpy import float32, int32, rint

from crc_fast._kernels.compiler import Array, Record, step
from crc_fast._kernels.normal import LANES, cdf, quantile
from crc_fast._kernels.random import BATCH, keyed_uniforms, normal_beyond, random_bits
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


@step
def chance_of(margin: Vector) -> Vector:
    return cdf(cast(margin, float32) * PROBIT_UNIT)


@step
def invert(chances: Array, size: int) -> None:
    """A loop of its own, as short loops keep more of the processor busy than one long one."""
    for k in range(0, size, LANES):
        store(chances, k, quantile(load(chances, k, LANES)))


@step
def size_at(margin: Vector, quantiles: Vector) -> Vector:
    """How far from 0 the latent outcomes are."""
    return max(margin - cast(rounded(quantiles * (1 / PROBIT_UNIT)), int32), 1)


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
def read_rows(latents: Array, residuals: Array, i: int) -> tuple[Vector, Vector, Vector]:
    """Some rows' latent outcomes, fits and margins."""
    latent = cast(load(latents, i, LANES), int32)
    fit = latent - cast(load(residuals, i, LANES), int32)
    return latent, fit, where(latent > 0, fit, 0 - fit)


@step
def draw_patients(stream: Record, latents: Array, residuals: Array) -> int:
    key, n_far, summed, held = random_bits(stream), spread(int32(0), LANES), 0, stream.held
    for start in range(0, latents.size, BATCH):
        size, sums = min(BATCH, latents.size - start), spread(int32(0), LANES)
        for k in range(0, size, LANES):
            margin = read_rows(latents, residuals, start + k)[2]
            store(held, k, keyed_uniforms(key, start + k) * chance_of(margin))
        invert(held, size)
        for k in range(0, size, LANES):
            latent, fit, margin = read_rows(latents, residuals, start + k)
            drawn = size_at(margin, load(held, k, LANES))
            drawn = where(latent > 0, drawn, 0 - drawn)
            latent = where((margin > -FAR) & (latent != 0), drawn, latent)
            store(latents, start + k, latent)
            store(residuals, start + k, latent - fit)
            n_far, sums = n_far + cast(margin <= -FAR, int32), sums + latent - fit
        summed += total(sums)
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
    chance, held = chance_of(margins), stream.held
    for start in range(0, n_patients, BATCH):
        size, sums = min(BATCH, n_patients - start), spread(int32(0), LANES)
        for k in range(0, size, LANES):
            store(held, k, keyed_uniforms(key, start + k) * chance)
        invert(held, size)
        for k in range(0, size, LANES):
            sums += where(lane_numbers(LANES) < size - k, size_at(margins, load(held, k, LANES)), 0)
        summed += total(sums)
    return summed
