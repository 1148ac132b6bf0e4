"""The normal distribution in single precision, with no branch or call, so that loops vectorise."""

import math
from collections.abc import Callable

import numpy as np
from numpy import float32, int32
from scipy import special

from crc_fast._kernels.compiler import Array, kernel, step

MAX_ROOT = 4.75  # of −log 4p(1 − p): the quantile holds for p down to 2^−34


def polynomial(function: Callable[[Array], Array], degree: int) -> tuple[float32, ...]:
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
def horner(coefficients: tuple[float32, ...], x: float32) -> float32:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@step
def exp2(x: float32) -> float32:
    """2^x, for x from −126 to 0."""
    whole = int32(x)
    scale = int32((whole + 127) << 23).view(float32)
    return scale * horner(EXP2, float32(2) * (x - float32(whole)) + float32(1))


@step
def log(x: float32) -> float32:
    bits = float32(x).view(int32)
    mantissa = int32((bits & 0x7FFFFF) | 0x3F800000).view(float32)
    exponent = float32(int32((bits >> 23) - 127))
    return exponent * float32(math.log(2)) + horner(LOG, float32(2) * mantissa - float32(3))


@step
def cdf(x: float32) -> float32:
    """Φ(x). The lower tail keeps its relative precision down to x = −13."""
    size = min(abs(x), float32(13))
    t = float32(3) / (float32(3) + size)
    tail = t * horner(TAIL, float32(2) * t - float32(1))
    tail *= exp2(size * size * float32(-0.5 / math.log(2)))
    return tail if x < 0 else float32(1) - tail


@step
def quantile(p: float32) -> float32:
    """The inverse of Φ."""
    root = min(np.sqrt(abs(log(float32(4) * p * (float32(1) - p)))), float32(MAX_ROOT))
    ratio = horner(QUANTILE, root * float32(2 / MAX_ROOT) - float32(1))
    return (float32(2) * p - float32(1)) * ratio


@kernel
def to_probability(values: Array) -> None:
    """Replace each value by its Φ."""
    for i in range(values.size):
        values[i] = cdf(values[i])
