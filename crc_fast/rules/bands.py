"""Turns measurements into a few bands, without looking at the outcome."""

from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_count
from crc_fast._core.columns import as_numbers, holds_numbers
from crc_fast._core.profile import Profile
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array
from crc_fast.rules.cuts import MANY_VALUES, Cuts, Cutter
from crc_fast.rules.rounding import roundest

LEEWAY = 0.02  # the share of patients by which a cut may move, to be a round number


class Bands(Cutter):
    """Cuts each number with ten or more values into `n_bands` of about equal size, at round values.

    Ties stay together, so there may be fewer. `cuts_` has the `Cuts` of each such column.
    """

    def __init__(self, *, n_bands: int = 3) -> None:
        self.n_bands = n_bands

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is only described, in `training_`."""
        n_bands, table = check_count("n_bands", self.n_bands, 2), Table.of(X)
        self.cuts_ = {}
        for name, column in table.columns.items():
            values = as_numbers(name, column) if holds_numbers(name, column) else np.zeros(0)
            if np.unique(known := values[~np.isnan(values)]).size >= MANY_VALUES:
                self.cuts_[name] = Cuts(even_cuts(known, n_bands), pd.DataFrame())
        self.training_ = Profile.of(table, y)
        self._learn_columns(list(table.columns))
        return self


def even_cuts(values: Array, n_bands: int) -> Array:
    distinct, shares = np.unique(values), np.arange(1, n_bands) / n_bands
    low, high = (
        distinct.searchsorted(np.quantile(values, (shares + move).clip(0, 1), method="lower"))
        for move in (-LEEWAY, LEEWAY)
    )
    low = low.clip(max=distinct.size - 2)  # so that somebody is above the last cut
    return np.unique(roundest(distinct[low], distinct[np.maximum(high, low + 1)]))
