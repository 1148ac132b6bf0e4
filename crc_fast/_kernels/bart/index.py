"""A bitmap index of the training rows, from which any rule's row set takes a few word operations.

A variable's values are coded 1 … n_codes, and a gap is 0. Its first row set holds the gaps. An
unordered variable then has one for each level. An ordered one writes code − 1 as two hexadecimal
digits, and has sets for "second digit ≤ d" and for "first digit < d": 33 sets serve 255 cuts.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy import bool_, int32, uint32, uint64

from crc_fast._kernels.bart.row_sets import (
    BLOCK,
    LANES,
    count_blocks,
    empty_row_sets,
    get,
    put,
    unite,
)
from crc_fast._kernels.compiler import Array, Record, kernel, record, step

GAP = 0
RADIX = 16
NOBODY = 0  # the index's empty row set
VARIABLE = record(first=uint32, n_codes=int32, has_gaps=bool_, unordered=bool_)


class RowIndex(NamedTuple):
    n_rows: int
    variables: Array  # VARIABLE
    row_sets: Array
    splittable: Array  # the variables that are not constant


def build_index(
    columns: Iterable[Array], n_codes: Array, unordered: Array, n_rows: int
) -> RowIndex:
    """Index each variable's codes. They are read in turn, so only one need exist at a time."""
    digits = np.where(n_codes > RADIX, RADIX + (n_codes - 1) // RADIX + 1, n_codes)
    sizes = 1 + np.where(unordered, n_codes, digits)
    variables = np.zeros(len(n_codes), VARIABLE)
    variables["first"] = 1 + np.cumsum(sizes) - sizes
    variables["n_codes"], variables["unordered"] = n_codes, unordered
    row_sets = empty_row_sets(1 + sizes.sum(), n_rows)
    for j, codes in enumerate(columns):
        index_variable(codes, variables, j, row_sets)
    splittable = np.flatnonzero(n_codes + variables["has_gaps"] > 1)
    return RowIndex(n_rows, variables, row_sets, splittable)


@step
def accumulate(row_sets: Array, start: int, stop: int) -> None:
    for k in range(start + 1, stop):
        unite(row_sets, k, row_sets, k - 1)


@kernel
def index_variable(codes: Array, variables: Array, j: int, row_sets: Array) -> None:
    variable, has_gaps = variables[j], False
    first, n_codes = variable.first, variable.n_codes
    two_digits = n_codes > RADIX and not variable.unordered
    for row, code in enumerate(codes):
        byte, bit = row // BLOCK * LANES + row % LANES, 1 << row // LANES % 8
        has_gaps |= code == GAP
        if two_digits and code != GAP:
            row_sets[first + 1 + (code - 1) % RADIX, byte] |= bit
            row_sets[first + 1 + (code - 1) // RADIX + RADIX, byte] |= bit
        else:
            row_sets[first + code, byte] |= bit
    variable.has_gaps = has_gaps
    if not variable.unordered:
        accumulate(row_sets, first + 1, first + 1 + min(n_codes, RADIX))
    if two_digits:
        accumulate(row_sets, first + 1 + RADIX, first + 2 + RADIX + (n_codes - 1) // RADIX)


@step
def in_subset(subset: Array, code: int) -> bool:
    return subset[code >> 6] >> uint64(code & 63) & uint64(1) != 0


@step
def mark_left(index: RowIndex, split: Record, subset: Array, pool: Array, target: int) -> None:
    """Fill a set in `pool` with all the rows that a split's rule sends left."""
    variable, sets = index.variables[split.variable], index.row_sets
    major, minor = split.high - 1 >> 4, split.high - 1 & 15
    within = variable.first + 1 + minor if split.high != GAP else NOBODY
    up_to = variable.first + 1 + RADIX + major if variable.n_codes > RADIX else within
    before = up_to - 1 if major > 0 else NOBODY
    gaps = variable.first if split.low == GAP and not split.unordered else NOBODY
    for block in range(count_blocks(pool)):
        known = get(sets, before, block) | get(sets, up_to, block) & get(sets, within, block)
        put(pool, target, block, known | get(sets, gaps, block))
    if split.unordered:  # its range is empty, so the set is empty so far
        for code in range(variable.n_codes + 1):
            if in_subset(subset, code):
                unite(pool, target, sets, variable.first + code)
