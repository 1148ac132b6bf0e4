"""Cuts a numeric column into bins."""

from crc_fast._kernels.compiler import Array, kernel

CHUNK = 512


@kernel
def bin_values(values: Array, cuts: Array, gap_code: int, codes: Array) -> None:
    """Code each value as 1 + the number of cuts below it, and each NaN as `gap_code`."""
    for start in range(0, values.size, CHUNK):  # searches in step do not wait on one another
        chunk, below, size = values[start : start + CHUNK], codes[start : start + CHUNK], cuts.size
        for i in range(chunk.size):
            below[i] = 0
        while size:  # the answer lies from `below` to `below + size`
            half = (size + 1) >> 1
            pivots = cuts[half - 1 :]
            for i in range(chunk.size):
                below[i] += half * (pivots[below[i]] < chunk[i])
            size -= half
        for i in range(chunk.size):
            below[i] = below[i] + 1 if chunk[i] == chunk[i] else gap_code


@kernel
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
