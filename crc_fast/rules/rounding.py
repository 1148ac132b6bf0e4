"""Cuts at round numbers, so that a printed rule is exactly the fitted one."""

from dataclasses import replace
from typing import Any

import numpy as np

from crc_fast._core.binning import GAP, Binning, Predictor
from crc_fast._core.columns import Levels, as_numbers
from crc_fast._core.table import Table
from crc_fast._kernels.bart.bins import bin_values, search_table
from crc_fast._kernels.compiler import Array


def roundest(low: Array, high: Array) -> Array:
    """A number with few decimals from each `low` up to, but short of, its `high`."""
    cuts = np.full(low.shape, np.nan)
    for decimals in range(16):
        for value in (low / 2 + high / 2, low):
            with np.errstate(over="ignore"):
                rounded = value.round(decimals) + 0.0  # no negative zero
            fits = np.isnan(cuts) & (low <= rounded) & (rounded < high)
            cuts[fits] = rounded[fits]
        if not np.isnan(cuts).any():
            break
    return np.where(np.isnan(cuts), low, cuts)


def written(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def rounded_cuts(predictor: Predictor, column: Any, codes: Array) -> Predictor:
    """Move each cut by half a bin at most, and renew the codes. A lone value keeps its bin."""
    if isinstance(predictor.bins, Levels):
        return predictor
    values = as_numbers(predictor.name, column)
    distinct = np.unique(values[~np.isnan(values)])
    starts = np.r_[0, distinct.searchsorted(predictor.bins, "right"), distinct.size]
    middles = distinct[(starts[:-1] + starts[1:]) // 2]
    cuts = roundest(middles[:-1], middles[1:])
    bin_values(values, search_table(cuts), GAP, codes)
    return replace(predictor, bins=cuts, counts=np.bincount(codes, minlength=cuts.size + 2))


def round_binning(table: Table, rng: np.random.Generator) -> tuple[Binning, Array]:
    """As `Binning.learn`."""
    binning, codes = Binning.learn(table, rng)
    columns = zip(binning.predictors, table.columns.values(), codes, strict=True)
    return Binning(tuple(rounded_cuts(*column) for column in columns)), codes
