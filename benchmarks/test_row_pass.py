"""The steps of the pass over the rows, beside plain loads and stores of the same residuals."""

import numba
import numpy as np
import pytest

from benchmarks.measure import seconds
from crc_fast._kernels.bart import row_sets
from crc_fast._kernels.bart.row_sets import BLOCK, STRIP
from crc_fast._kernels.compiler import OPTIONS, aligned_zeros
from crc_fast._kernels.vectors import cast, load, spread, store, total

N_SETS = 200
STEPS = (
    "Masked sum",
    "Loads alone",
    "Masked add",
    "Loads and stores alone",
    "One add and two sums",
)


@numba.njit(**OPTIONS)
def repeat(step, times, values, pool):
    result, n_blocks = 0, row_sets.count_blocks(pool)
    for k in range(times):
        if step == 0:
            for start in range(0, n_blocks, STRIP):
                stop = min(start + STRIP, n_blocks)
                result += row_sets.sum_where(values, pool, k % N_SETS, start, stop)
        elif step == 1:
            sums = cast(spread(k, 128), np.int16)
            for i in range(0, values.size, 128):
                sums += load(values, i, 128)
            result += total(sums)
        elif step == 2:
            row_sets.add_where(values, pool, k % N_SETS, 0, n_blocks, k, None)
        elif step == 3:
            for i in range(0, values.size, 128):
                store(values, i, load(values, i, 128) + k)
        else:
            sets = 2 * k % N_SETS, (2 * k + 1) % N_SETS, (2 * k + 2) % N_SETS
            for start in range(0, n_blocks, STRIP):
                stop = min(start + STRIP, n_blocks)
                first, second = row_sets.add_and_sum(values, pool, sets, start, stop, k)
                result += first + second
    return result


@pytest.mark.parametrize("n_blocks", [40, 400, 4000, 40_000])
def test_row_pass(report, n_blocks):
    n_rows, pool = n_blocks * BLOCK, row_sets.empty_row_sets(N_SETS, n_blocks * BLOCK)
    pool[:] = np.random.default_rng(0).integers(256, size=pool.shape, dtype=np.uint8)
    values, times = aligned_zeros((n_rows,), np.int16), 2 * 10**9 // n_rows
    repeat(0, 1, values, pool)
    took = [
        seconds(lambda s=s: repeat(s, times, values, pool), 5) / times / n_rows for s in range(5)
    ]
    row = {"Rows": f"{n_rows:,}"} | {
        name: f"{t * 1e12:.1f}" for name, t in zip(STEPS, took, strict=True)
    }
    report("row-pass", row | {"Share of the limit": f"{took[3] / took[4]:.0%}"})
