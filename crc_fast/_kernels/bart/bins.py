"""Cuts a numeric column into bins."""

import numpy as np

from crc_fast._kernels.compiler import Array, kernel, step
from crc_fast._kernels.vectors import count, load

FAN = 16
MAX_CUTS = FAN * FAN - 1


def search_table(cuts: Array) -> Array:
    """The cuts in runs of `FAN`, filled up with infinity, then room for the last of each run."""
    table = np.full(FAN * FAN + FAN, np.inf)
    table[: cuts.size] = cuts
    return table


@kernel
def bin_values(values: Array, table: Array, gap_code: int, codes: Array) -> None:
    """Code each value as 1 + the number of cuts below it, and each NaN as `gap_code`."""
    for run in range(FAN):
        table[FAN * FAN + run] = table[FAN * run + FAN - 1]
    lasts = load(table, FAN * FAN, FAN)
    for i, value in enumerate(values):
        start = FAN * count(lasts < value)
        below = start + count(load(table, start, FAN) < value)
        codes[i] = below + 1 if value == value else gap_code


@step
def choose_cuts(ordered: Array, cuts: Array) -> int:
    """Put cuts midway between sorted values, whose NaNs come last. Return how many.

    Where `cuts` cannot hold them all, bins are equal in the mean of two shares: of the rows, and
    of the distinct values. Neither a mass of zeros nor a long tail then takes all the resolution.
    """
    n_values, n_steps = ordered.size, 0
    while n_values and ordered[n_values - 1] != ordered[n_values - 1]:
        n_values -= 1
    for i in range(1, n_values):
        n_steps += ordered[i - 1] < ordered[i]
    n_cuts = steps = last_bin = 0
    for i in range(1, n_values):
        low, high = ordered[i - 1], ordered[i]
        if low < high:
            steps += 1
            this_bin = int((i / n_values + steps / (n_steps + 1)) * (cuts.size + 1) / 2)
            if n_steps <= cuts.size or this_bin > last_bin:
                middle = low / 2 + high / 2
                cuts[n_cuts], last_bin = middle if low <= middle < high else low, this_bin
                n_cuts += 1
    return n_cuts


@kernel
def learn_bins(
    values: Array, ordered: Array, table: Array, gap_code: int, codes: Array, counts: Array
) -> int:
    """Fill an empty search table, code the values and count the codes. Return how many cuts."""
    n_cuts = choose_cuts(ordered, table[:MAX_CUTS])
    bin_values(values, table, gap_code, codes)
    for code in codes:
        counts[code] += 1
    return n_cuts
