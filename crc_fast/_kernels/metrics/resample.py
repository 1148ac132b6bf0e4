"""Draws 32 bootstrap replicates side by side, as counts on cells.

Independent Poisson counts, given their total, are multinomial. So each row gets one whose mean is a
little under 1, in vector lanes, and the few draws that a replicate still lacks are made one by one.
"""

import math

import numpy as np
from numpy import int16, int32, uint64

from crc_fast._kernels.compiler import Array, Record, kernel, step
from crc_fast._kernels.random import keyed_bits, random_bits
from crc_fast._kernels.vectors import Vector, cast, lane, lane_numbers, load, spread, store, view

LANES = 32
WORDS = LANES // 2  # each gives two 16-bit uniforms
TERMS = 8  # of the Poisson distribution; the rest has less than 2^−16
FLUSH = 4000  # rows whose counts a 16-bit lane can hold


def poisson_steps(n_rows: int) -> Array:
    """The 16-bit uniforms above which a count goes up.

    The mean weighs the draws that will be lacking against the chance of too many, and a new start.
    """
    mean = max(0.0, 1 - 0.85 * math.sqrt(math.log(n_rows + 3) / n_rows))
    shares = np.cumsum([math.exp(-mean) * mean**k / math.factorial(k) for k in range(TERMS)])
    return np.repeat(np.rint(shares * 2**16) - 2**15 - 1, LANES).astype(int16)


@step
def poisson_total(key: int, steps: Array, start: int, stop: int) -> Vector:
    counts = spread(int16(0), LANES)
    for row in range(start, stop):
        uniforms = view(keyed_bits(key, lane_numbers(WORDS) + row * WORDS), int16)
        for k in range(TERMS):
            counts += cast(uniforms > load(steps, k * LANES, LANES), int16)
    return cast(counts, int32)


@step
def draw_poissons(stream: Record, counts: Array, steps: Array, batch: Array) -> Vector:
    key, row, drawn = random_bits(stream), 0, spread(int32(0), LANES)
    for cell in range(counts.size):
        stop, total = row + counts[cell], spread(int32(0), LANES)
        while row < stop:
            total += poisson_total(key, steps, row, min(row + FLUSH, stop))
            row = min(row + FLUSH, stop)
        store(batch, cell * LANES, total)
        drawn += total
    return drawn


@kernel
def resample(stream: Array, counts: Array, cells: Array, steps: Array, batch: Array) -> None:
    """Fill a batch with multinomial counts. `cells` names each row's cell."""
    drawn, picks = draw_poissons(stream[0], counts, steps, batch), stream[0].scratch
    for replicate in range(LANES):
        lacking = cells.size - lane(drawn, replicate)
        if lacking < 0:
            batch[:, replicate], lacking = 0, cells.size
        key = random_bits(stream[0])
        for start in range(0, lacking, WORDS):
            rows = cast(keyed_bits(key, lane_numbers(WORDS) + start), uint64) * cells.size >> 32
            store(picks, 0, rows)
            for k in range(min(WORDS, lacking - start)):
                batch[cells[picks[k]], replicate] += 1
