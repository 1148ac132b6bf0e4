"""The normal distribution on vectors of single-precision numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32, int32
from scipy import special

from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.vectors import AVX512, Vector, absolute, cast, load, sqrt, store, view, where

MOST_LANES = 64
LANES = MOST_LANES if AVX512 else 32  # enough registers at once to hide a polynomial's latency
MAX_ROOT = 4.75  # of −log 4p(1 − p): the quantile holds for p down to 2^−34


def polynomial(function: Callable[[Array], Any], degree: int) -> tuple[float32, ...]:
    """Coefficients, highest first, of a near-best approximation on [−1, 1]."""
    series = np.polynomial.chebyshev.chebinterpolate(function, degree)
    return tuple(np.polynomial.chebyshev.cheb2poly(series)[::-1].astype(float32))


def scaled_tail(x: Array) -> Array:
    t = (x + 1) / 2
    return special.erfcx((1 / t - 1) * 3 / math.sqrt(2)) / (2 * t)


def quantile_ratio(x: Array) -> Array:
    power = -(((x + 1) * MAX_ROOT / 2) ** 2)
    distance = np.sqrt(-np.expm1(power))  # |1 − 2p|
    return -special.ndtri(np.exp(power) / (2 * (1 + distance))) / distance


EXP2 = polynomial(lambda x: np.exp2((x - 1) / 2), 5)
LOG = polynomial(lambda x: np.log((x + 3) / 2), 7)
TAIL = polynomial(scaled_tail, 9)
QUANTILE = polynomial(quantile_ratio, 12)


@step
def horner(coefficients: tuple[float32, ...], x: Vector) -> Vector:
    total = x * coefficients[0] + coefficients[1]
    for k in range(2, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@step
def exp2(x: Vector) -> Vector:
    """2^x, for x from −126 to 0."""
    whole = cast(x, int32)
    return view(whole + 127 << 23, float32) * horner(EXP2, 2 * (x - cast(whole, float32)) + 1)


@step
def log(x: Vector) -> Vector:
    bits = view(x, int32)
    mantissa = view(bits & 0x7FFFFF | 0x3F800000, float32)
    return cast((bits >> 23) - 127, float32) * math.log(2) + horner(LOG, 2 * mantissa - 3)


@step
def cdf(x: Vector) -> Vector:
    """Φ(x). The lower tail keeps its relative precision down to x = −12."""
    size = min(absolute(x), 12)
    t = 3 / (3 + size)
    tail = t * horner(TAIL, 2 * t - 1) * exp2(size * size * (-0.5 / math.log(2)))
    return where(x < 0, tail, 1 - tail)


@step
def quantile(p: Vector) -> Vector:
    """The inverse of Φ."""
    root = min(sqrt(absolute(log(4 * p * (1 - p)))), MAX_ROOT)
    return (2 * p - 1) * horner(QUANTILE, root * (2 / MAX_ROOT) - 1)


@kernel
def to_probability(values: Array) -> None:
    """Replace each value by its Φ. The length is a multiple of `LANES`."""
    for i in range(0, values.size, LANES):
        store(values, i, cdf(load(values, i, LANES)))
