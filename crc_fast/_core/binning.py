"""Turns predictors into the small whole numbers that trees split on."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crc_fast._core.cautions import caution
from crc_fast._core.checks import listed, nearest_hint
from crc_fast._core.columns import Levels, as_numbers, holds_numbers
from crc_fast._core.table import Table
from crc_fast._kernels.bart.bins import MAX_CUTS, bin_values, learn_bins, search_table
from crc_fast._kernels.bart.index import GAP
from crc_fast._kernels.bart.predict import UNKNOWN
from crc_fast._kernels.compiler import Array

NO_CUTS = search_table(np.empty(0))
MAX_LEVELS = 1000
SAMPLE = 50_000  # rows that place the cuts


@dataclass(frozen=True)
class Predictor:
    name: Hashable
    bins: Array | Levels  # the cuts of a numeric predictor, or the levels of a categorical one
    counts: Array  # of training patients by code; 0 is a gap
    quartiles: Array | None = None  # of a numeric predictor, least and greatest included

    @classmethod
    def learn(cls, name: Hashable, column: Any, sample: Array | None, codes: Array) -> Self:
        """Also fill in the column's codes. The rows of `sample`, if any, place the cuts."""
        if not holds_numbers(name, column):
            levels, codes[:] = Levels.learn(name, column, MAX_LEVELS)
            return cls(name, levels, np.bincount(codes, minlength=len(levels.labels) + 1))
        values = placing = as_numbers(name, column)
        if sample is not None:  # the extremes keep a rare value from going unnoticed
            placing = np.append(values[sample], [np.fmin.reduce(values), np.fmax.reduce(values)])
        ordered, cuts, counts = np.sort(placing), NO_CUTS.copy(), np.zeros(MAX_CUTS + 2, int)
        n_cuts = learn_bins(values, ordered, cuts, GAP, codes, counts)
        cuts, counts = cuts[:n_cuts], counts[: n_cuts + 2]
        if counts[GAP] == codes.size:
            return cls(name, Levels((), ordered=False), counts[:1])
        return cls(name, cuts, counts, quartiles_of(ordered[: ordered.searchsorted(np.nan)]))

    @property
    def has_gaps(self) -> bool:
        return bool(self.counts[GAP])

    @property
    def n_codes(self) -> int:
        return len(self.bins.labels) if isinstance(self.bins, Levels) else self.bins.size + 1

    @property
    def unordered(self) -> bool:
        """Two levels are as good as ordered."""
        return isinstance(self.bins, Levels) and not self.bins.ordered and self.n_codes > 2

    def encode(self, column: Any, codes: Array) -> None:
        """Training says nothing of a new level, or of a gap where there were none."""
        gap = GAP if self.has_gaps else UNKNOWN
        if self.n_codes == 0:  # it was all gaps, so not even its kind is known
            codes[:] = UNKNOWN
            return
        if not isinstance(self.bins, Levels):
            bin_values(as_numbers(self.name, column), search_table(self.bins), gap, codes)
            return
        codes[:], unseen = self.bins.encode(self.name, column, UNKNOWN)
        codes[codes == GAP] = gap
        if unseen:
            caution(
                f"Column {self.name!r} has levels that training did not: {listed(unseen)}. "
                f"They are averaged over the known levels, {listed(self.bins.labels)}.",
                topic=f"levels of {self.name!r}",
                stacklevel=2,
            )


def quartiles_of(ordered: Array) -> Array:
    return ordered.take([k * (ordered.size - 1) // 4 for k in range(5)])


@dataclass(frozen=True)
class Binning:
    """How each predictor is coded. It is learnt in training, and applied to new patients."""

    predictors: tuple[Predictor, ...]

    @classmethod
    def learn(cls, table: Table, rng: np.random.Generator) -> tuple[Self, Array]:
        """Also return the training codes, predictors × rows."""
        codes = np.empty((len(table.columns), table.n_rows), np.uint16)
        sample = np.sort(rng.integers(table.n_rows, size=SAMPLE)) if table.n_rows > SAMPLE else None
        pairs = zip(table.columns.items(), codes, strict=True)
        return cls(tuple(Predictor.learn(*column, sample, out) for column, out in pairs)), codes

    @property
    def names(self) -> list[Hashable]:
        return [predictor.name for predictor in self.predictors]

    def encode(self, table: Table, unknown: Collection[Hashable]) -> Array:
        """Code new patients. The columns named in `unknown` are not read."""
        for name in unknown:
            if name not in self.names:
                hint = nearest_hint(name, self.names)
                raise ValueError(f"unknown= names {name!r}, which is not a predictor.{hint}")
        codes = np.full((len(self.predictors), table.n_rows), UNKNOWN, np.uint16)
        for predictor, out in zip(self.predictors, codes, strict=True):
            if predictor.name not in unknown:
                mend = f" If it was never recorded, pass unknown=[{predictor.name!r}]."
                predictor.encode(table.column(predictor.name, mend), out)
        return codes
