"""Each vector kernel on row sets, beside a plain NumPy twin."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crc_fast._kernels.bart import bins, index, row_sets
from crc_fast._kernels.bart.bins import bin_values, search_table
from crc_fast._kernels.bart.row_sets import BLOCK, STRIP, as_row_set
from crc_fast._kernels.bart.state import SPLIT

add_where, sum_where, restrict, mark_left = map(
    numba.njit, (row_sets.add_where, row_sets.sum_where, row_sets.restrict, index.mark_left)
)
add_and_sum, sum_wide, choose_cuts = map(
    numba.njit, (row_sets.add_and_sum, row_sets.sum_wide, bins.choose_cuts)
)
seeds, widths = st.integers(0, 2**32), st.sampled_from([np.int16, np.int32])


def random_case(seed, dtype, n_blocks):
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, n_blocks * BLOCK, dtype, endpoint=True)
    chosen = rng.random((3, values.size)) < rng.random((3, 1))
    return values, chosen, np.array([as_row_set(row) for row in chosen])


@given(seeds, widths, st.integers(0, 2), st.integers(0, STRIP))
def test_sum_where(seed, dtype, start, length):
    values, chosen, pool = random_case(seed, dtype, STRIP + 2)
    rows = slice(start * BLOCK, (start + length) * BLOCK)
    expected = values[rows][chosen[1, rows]].sum(dtype=np.int64)
    assert sum_where(values, pool, 1, start, start + length) == expected


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
@pytest.mark.parametrize("end", ["min", "max"])
def test_a_strip_of_extremes_does_not_overflow(dtype, end):
    extreme, n = getattr(np.iinfo(dtype), end), STRIP * BLOCK
    pool = as_row_set(np.ones(n, bool))[None]
    assert sum_where(np.full(n, extreme, dtype), pool, 0, 0, STRIP) == n * extreme


@given(seeds, widths, st.integers(-(2**20), 2**20))
def test_add_where(seed, dtype, delta):
    values, chosen, pool = random_case(seed, dtype, 4)
    chosen[2, :BLOCK] = chosen[2, -BLOCK:] = False
    expected = (values + np.int64(delta) * chosen[2]).astype(dtype)
    add_where(values, pool, 2, 1, 3, delta, None)
    np.testing.assert_array_equal(values, expected)


@given(seeds, widths, st.integers(-(2**20), 2**20), st.tuples(*[st.integers(0, 2)] * 3))
def test_add_and_sum(seed, dtype, delta, sets):
    values, chosen, pool = random_case(seed, dtype, STRIP + 2)
    chosen[:, :BLOCK] = chosen[:, -BLOCK:] = False
    expected = (values + np.int64(delta) * chosen[sets[0]]).astype(dtype)
    sums = add_and_sum(values, pool, sets, 1, STRIP + 1, delta)
    np.testing.assert_array_equal(values, expected)
    assert sums == tuple(expected[chosen[k]].sum(dtype=np.int64) for k in sets[1:])


@given(seeds, st.integers(1, 9))
def test_restrict(seed, n_blocks):
    _, (target, first, second), pool = random_case(seed, np.int16, n_blocks)
    kept = target & (first | second)
    assert restrict(pool, 0, 1, 2) == (kept.sum(), (target & first).sum())
    np.testing.assert_array_equal(pool[0], as_row_set(kept))


@given(seeds, st.integers(1, 700), st.sampled_from([1, 2, 15, 16, 17, 32, 33, 256, 600]))
def test_the_index_answers_every_rule(seed, n_rows, n_codes):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, n_codes + 1, (3, n_rows), np.uint16)
    built = index.build_index(
        codes, np.full(3, n_codes), np.array([False, True, False]), codes.shape[1]
    )
    pool, split = row_sets.empty_row_sets(1, n_rows), np.zeros(1, SPLIT)[0]
    subset = rng.integers(0, 2**64, 10, np.uint64)

    split["variable"], split["unordered"] = 1, True
    mark_left(built, split, subset, pool, 0)
    levels = np.unpackbits(subset.view(np.uint8), bitorder="little").astype(bool)
    np.testing.assert_array_equal(pool[0], as_row_set(levels[codes[1]]))

    for variable, low, high in [(0, 0, 0), *rng.integers([0, 0, 0], [2, 2, n_codes], (40, 3))]:
        split["variable"], split["unordered"] = 2 * variable, False
        split["low"], split["high"] = low, high
        mark_left(built, split, subset, pool, 0)
        column = codes[2 * variable]
        np.testing.assert_array_equal(pool[0], as_row_set((low <= column) & (column <= high)))


@given(st.lists(st.floats(allow_infinity=False), max_size=60), st.integers(1, 20))
def test_bins(values, most):
    values, cuts = np.array(values * 20, float), np.empty(most)
    cuts = cuts[: choose_cuts(np.sort(values), cuts)]
    codes, known = np.empty(values.size, np.uint16), ~np.isnan(values)
    bin_values(values, search_table(cuts), 999, codes)
    np.testing.assert_array_equal(codes, np.where(known, 1 + np.searchsorted(cuts, values), 999))
    n_distinct = np.unique(values[known]).size
    assert np.unique(codes[known]).size == min(n_distinct, cuts.size + 1)  # no bin is empty
    assert cuts.size == max(n_distinct - 1, 0) or n_distinct > most + 1


@given(st.integers(0, 10**6), st.integers(-(2**15), 2**15))
def test_weighted_rows(seed, delta):
    rng = np.random.default_rng(seed)
    masks = rng.random((2, 3 * BLOCK)) < 0.5
    pool = np.array([row_sets.as_row_set(mask) for mask in masks])
    values, weights = rng.integers(-(2**40), 2**40, 3 * BLOCK), rng.integers(2**24, size=3 * BLOCK)
    expected = values + delta * weights * masks[0]
    add_where(values, pool, 0, 0, 3, delta, weights)
    np.testing.assert_array_equal(values, expected)
    assert sum_wide(values, pool, 0, 1, 1, 3) == (expected * masks.all(axis=0))[BLOCK:].sum()
