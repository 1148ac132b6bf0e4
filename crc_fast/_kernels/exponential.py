"""The exponential function, in vector lanes."""

import math

from numpy import float64, int64

from crc_fast._kernels.compiler import step
from crc_fast._kernels.normal import horner
from crc_fast._kernels.vectors import Vector, view, where

ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
EXP = tuple(1 / math.factorial(k) for k in range(11, -1, -1))


@step
def decay(x: Vector) -> Vector:
    """exp(−x) for x ≥ 0, to 14 digits. It is 0 for NaN, and before products would be subnormal."""
    shifted = ROUNDER - x * (1 / math.log(2))
    rest = (ROUNDER - shifted) * math.log(2) - x
    return where(x < 600, view(view(shifted, int64) + 1023 << 52, float64) * horner(EXP, rest), 0)
