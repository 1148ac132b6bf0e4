"""The random variates and the normal functions, against SciPy."""

import numba
import numpy as np
import pytest
from scipy import special, stats

from crc_fast._kernels import normal, random
from crc_fast._kernels.bart import latents as latent_draws
from crc_fast._kernels.bart.latents import PROBIT_UNIT
from crc_fast._kernels.normal import LANES
from crc_fast._kernels.vectors import load, store
from crc_fast.bart.forest import probit

draw_latents = numba.njit(latent_draws.draw_latents)


def stream(seed=0):
    return random.new_stream(np.random.SeedSequence(seed))[0]


@numba.njit
def quantiles(p):
    for i in range(0, p.size, LANES):
        store(p, i, normal.quantile(load(p, i, LANES)))
    return p


@numba.njit
def variates(stream, degrees, out):
    for i in range(out.size):
        out[i] = random.chi_square(stream, degrees) if degrees else random.normal(stream)
    return out


def test_cdf_keeps_its_relative_precision():
    x = np.linspace(-12, 8, 10_001, dtype=np.float32)
    expected = special.ndtr(x.astype(float))
    np.testing.assert_allclose(probit(x.copy()), expected, rtol=5e-5)
    np.testing.assert_allclose(probit(x.copy()), expected, atol=1e-6, rtol=0)


def test_quantile():
    p = np.concatenate([np.geomspace(2.0**-33, 0.5, 3200), 1 - np.geomspace(1e-7, 0.5, 3200)])
    p = p.astype(np.float32)
    np.testing.assert_allclose(quantiles(p.copy()), special.ndtri(p.astype(float)), atol=1e-4)


@pytest.mark.parametrize("degrees", [0.0, 2.0, 7.5, 1e6])
def test_normal_and_chi_square(degrees):
    draws = variates(stream(), degrees, np.empty(400_000))
    assert stats.kstest(draws, (stats.chi2(degrees) if degrees else stats.norm).cdf).pvalue > 0.001
    for lag in (1, LANES, random.BATCH):
        assert abs(np.corrcoef(draws[lag:], draws[:-lag])[0, 1]) < 0.006


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("margin", [-11.5, -8, -6, -3.01, -2.99, -1, 0, 0.7, 3, 9, 40])
def test_latents_are_truncated_normals_far_into_the_tails(margin, sign):
    n, fit = 1 << 19, round(sign * margin / PROBIT_UNIT)
    latents = np.full(n, fit if margin > 0 else sign, np.int32)
    residuals = (latents - fit).astype(np.int16)
    assert draw_latents(stream(), latents, residuals, None) == residuals.sum(dtype=np.int64)
    assert (sign * latents > 0).all()
    assert (latents - residuals == fit).all()

    noise, truth = (
        sign * residuals * PROBIT_UNIT,
        stats.truncnorm(-sign * fit * PROBIT_UNIT, np.inf),
    )
    shares = np.array([0, 1e-4, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999, 0.9999, 1])
    steps = np.unique(np.maximum(truth.ppf(shares[1:-1]) // PROBIT_UNIT, 1 - sign * fit))
    edges = np.concatenate([[-np.inf], (steps + 0.5) * PROBIT_UNIT, [np.inf]])
    counts = np.histogram(noise, edges)[0]
    assert stats.chisquare(counts, n * np.diff(truth.cdf(edges))).pvalue > 1e-4


def test_a_rows_draws_are_independent_from_sweep_to_sweep():
    source, draws = stream(), []
    for _ in range(2000):
        latents, residuals = np.full(64, 40_000, np.int32), np.zeros(64, np.int16)
        draw_latents(source, latents, residuals, None)
        draws.append(residuals)
    pairs = np.hstack([draws[1:], draws[:-1]])
    assert np.abs(np.corrcoef(pairs.T) - np.eye(128)).max() < 0.11


@pytest.mark.parametrize(("margin", "size"), [(0.5, 1), (-1.2, 45), (-3.5, 7), (2, 70_001)])
def test_a_cell_has_the_total_of_its_patients_draws(margin, size):
    n, fit = 400, round(margin / PROBIT_UNIT)
    weights, signs = np.full(n, size), np.resize([1, -1], n)
    latents, residuals = signs * weights, signs * (1 - fit) * weights
    assert draw_latents(stream(), latents, residuals, weights) == residuals.sum()
    np.testing.assert_array_equal(latents - residuals, signs * fit * size)
    truth = stats.truncnorm(-fit * PROBIT_UNIT, np.inf)
    scores = (signs * residuals * PROBIT_UNIT - size * truth.mean()) / (truth.std() * size**0.5)
    assert abs(scores.mean()) < 3.5 / n**0.5
    assert scores.std() == pytest.approx(1, abs=0.13)
