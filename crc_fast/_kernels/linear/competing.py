"""Cumulative incidence from proportional hazards that compete, with patients side by side."""

import math

import numpy as np

from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.exponential import decay
from crc_fast._kernels.normal import horner
from crc_fast._kernels.vectors import Vector, count, load, spread, store, where

LANES = 32
SMALL = 1 / 16  # a hazard below it needs only this series for (1 − exp(−h)) / h
SERIES = tuple((-1) ** k / math.factorial(k + 1) for k in range(8, -1, -1))
AT_ONCE = 1 << 10  # blocks, so that Ctrl-C is heard


def incidences(relative: Array, steps: Array, cause: int, ends: Array) -> Array:
    """Patients × ends: the chance of `cause` within the first `ends` steps, which must rise.

    `relative` is patients × causes, and the baseline's `steps` are times × causes.
    """
    n, n_causes = relative.shape
    padded = np.pad(relative, [(0, -n % LANES), (0, 0)])
    blocks = padded.reshape(-1, LANES, n_causes).transpose(0, 2, 1).copy()
    out = np.empty((len(blocks), ends.size, LANES))
    for b in range(0, len(blocks), AT_ONCE):
        accumulate(blocks[b : b + AT_ONCE], steps, cause, ends, out[b : b + AT_ONCE])
    return out.transpose(0, 2, 1).reshape(-1, ends.size)[:n]


@step
def exposure(hazard: Vector) -> tuple[Vector, Vector]:
    """The share of a step for which a patient is at risk, and the chance of outlasting it."""
    share = horner(SERIES, hazard)
    lasting = 1 - hazard * share
    if count(hazard > SMALL):
        lasting = where(hazard > SMALL, decay(hazard), lasting)
        share = where(hazard > SMALL, (1 - lasting) / hazard, share)
    return share, lasting


@kernel
def accumulate(blocks: Array, steps: Array, cause: int, ends: Array, out: Array) -> None:
    zero = spread(0.0, LANES)
    for b in range(len(blocks)):
        block, risk, survival, start = blocks[b], zero, zero + 1, 0
        for e in range(ends.size):
            for j in range(start, ends[e]):
                hazard = zero
                for k in range(len(block)):
                    hazard += load(block, k * LANES, LANES) * steps[j, k]
                share, lasting = exposure(hazard)
                risk += survival * share * steps[j, cause]
                survival *= lasting
            store(out[b], e * LANES, risk * load(block, cause * LANES, LANES))
            start = ends[e]
