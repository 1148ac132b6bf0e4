"""Ranks numbers, several times faster than an argsort."""

from typing import NamedTuple

import numpy as np
from numpy import int32, int64

from crc_fast._kernels.compiler import Array, kernel


class Ranking(NamedTuple):
    order: Array  # the rows, by value; equal ones keep their order
    ranks: Array  # by row, how many distinct values are smaller
    n_distinct: int


def rank(values: Array) -> Ranking:
    """Rank numbers, none of which is NaN. Only equal numbers tie."""
    values = np.ascontiguousarray(values, np.float64)
    order, ranks = np.empty(values.size, int32), np.empty(values.size, int32)
    keys, row_mask = np.empty(values.size, int64), (1 << values.size.bit_length()) - 1

    def sort(values: Array) -> bool:
        pack_keys(values, row_mask, keys)
        keys.sort()  # in vector registers, which an argsort cannot fill as well
        return unpack_keys(values, row_mask, keys, order)

    if not sort(values):  # then by the last bits first, and that order is kept among equal keys
        bits = values.view(int64)
        last = np.where(values < 0, ~bits, bits) & row_mask
        rows = np.sort(last << values.size.bit_length() | np.arange(values.size)) & row_mask
        sort(values[rows])
        order[:] = rows[order]
    return Ranking(order, ranks, count_smaller(keys.view(np.float64), order, ranks))


def merge_runs(ranks: Array, marked: Array) -> Array:
    """Rank anew, giving one rank to each run of ranks that hold no marked row."""
    kept = np.zeros(ranks.max() + 1, bool)
    kept[ranks[marked]] = True
    return np.cumsum(np.append(False, kept[1:] | kept[:-1]), dtype=int32)[ranks]


def break_ties(ranking: Ranking, late: Array) -> Ranking:
    """Put the rows marked `late` after the others that they tie with. It reuses the ranks."""
    order = np.empty_like(ranking.order)
    return Ranking(order, ranking.ranks, part_ties(ranking.order, ranking.ranks, late, order))


@kernel
def part_ties(order: Array, ranks: Array, late: Array, parted: Array) -> int:
    start = n_ranks = 0
    while start < order.size:
        stop, n_early = start, 0
        while stop < order.size and ranks[order[stop]] == ranks[order[start]]:
            stop, n_early = stop + 1, n_early + (not late[order[stop]])
        first, second = start, start + n_early
        for k in range(start, stop):
            row = order[k]
            parted[second if late[row] else first] = row
            ranks[row] = n_ranks + (late[row] & (n_early > 0))
            first, second = first + (not late[row]), second + late[row]
        start, n_ranks = stop, n_ranks + 1 + ((n_early > 0) & (n_early < stop - start))
    return n_ranks


@kernel
def pack_keys(values: Array, row_mask: int, keys: Array) -> None:
    """Integers in the order of the values, whose last bits give way to the row."""
    for row in range(values.size):
        bits = np.float64(values[row] + 0.0).view(int64)  # −0 becomes 0
        keys[row] = (bits ^ (bits >> 63 & 0x7FFF_FFFF_FFFF_FFFF)) & ~row_mask | row


@kernel
def unpack_keys(values: Array, row_mask: int, keys: Array, order: Array) -> bool:
    """Replace sorted keys by their values, and mend the order of any that lost their difference.

    Give up if there are too many of those.
    """
    ordered, budget = keys.view(np.float64), 2 * keys.size
    for k in range(keys.size):
        order[k] = keys[k] & row_mask
        ordered[k] = values[order[k]]
    for k in range(1, keys.size):
        while k and ordered[k - 1] > ordered[k]:
            ordered[k - 1], ordered[k] = ordered[k], ordered[k - 1]
            order[k - 1], order[k] = order[k], order[k - 1]
            k, budget = k - 1, budget - 1
        if budget < 0:
            return False
    return True


@kernel
def count_smaller(ordered: Array, order: Array, ranks: Array) -> int:
    smaller = 0
    for k in range(order.size):
        smaller += k > 0 and ordered[k - 1] < ordered[k]
        ranks[order[k]] = smaller
    return smaller + (order.size > 0)
