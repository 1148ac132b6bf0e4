"""Numbers the combinations of some factors' levels."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core.cautions import caution
from crc_fast._core.checks import listed
from crc_fast._core.columns import Levels, as_numbers, holds_numbers
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array

MAX_LEVELS, MAX_NUMBERS, MAX_CELLS = 1000, 20, 1_000_000
NO_CELL = -1


def as_factor(name: Hashable, column: Any) -> Any:
    """A few distinct numbers are ordered levels."""
    if not holds_numbers(name, column):
        return column
    as_numbers(name, column)  # refuses infinities
    positions, values = pd.factorize(column, sort=True)
    if len(values) > MAX_NUMBERS:
        raise ValueError(
            f"Column {name!r} has {len(values):,} distinct numbers, so it is not a factor. Cut it "
            "into a few bands with pd.cut, or use .astype('category') if the numbers are codes."
        )
    return pd.Categorical.from_codes(positions, values, ordered=True)


@dataclass(frozen=True)
class Grid:
    """Every combination of levels, seen or not, is a numbered *cell*."""

    factors: dict[Hashable, Levels]

    @classmethod
    def learn(cls, table: Table) -> tuple[Self, Array]:
        """Also return each patient's cell."""
        learnt = {n: Levels.learn(n, as_factor(n, c), MAX_LEVELS) for n, c in table.columns.items()}
        grid = cls({name: levels for name, (levels, _) in learnt.items()})
        if empty := [name for name, levels in grid.factors.items() if not levels.labels]:
            raise ValueError(f"Every value of {listed(empty)} is missing. Leave that factor out.")
        if grid.size > MAX_CELLS:
            raise ValueError(
                f"The factors' levels make {grid.size:,} combinations, and the limit is "
                f"{MAX_CELLS:,}. Use fewer factors, or merge some levels."
            )
        return grid, grid.combine((codes for _, codes in learnt.values()), table.n_rows)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(levels.labels) for levels in self.factors.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def combine(self, columns: Iterable[Array], n_rows: int) -> Array:
        cells, known = np.zeros(n_rows, np.int64), np.ones(n_rows, bool)
        for n_levels, codes in zip(self.shape, columns, strict=True):
            cells *= n_levels
            cells += codes
            cells -= 1
            known &= codes > 0
        return np.where(known, cells, NO_CELL)

    def locate(self, table: Table) -> Array:
        """New patients' cells. A missing or unknown level gives `NO_CELL`."""
        columns = []
        for name, levels in self.factors.items():
            codes, unseen = levels.encode(name, table.column(name), -1)
            if unseen:
                caution(
                    f"Column {name!r} has levels that training did not: {listed(unseen)}. Those "
                    f"patients get no group. The known levels are {listed(levels.labels)}.",
                    topic=f"levels of {name!r}",
                    stacklevel=4,
                )
            columns.append(codes)
        return self.combine(columns, table.n_rows)

    def levels_of(self, cells: Array) -> tuple[Array, ...]:
        return np.unravel_index(cells, self.shape)

    def names(self, cells: Array) -> list[str]:
        """Such as `T3 N1 M0`."""
        pairs = zip(self.factors.values(), self.levels_of(cells), strict=True)
        columns = [[levels.labels[k] for k in positions.tolist()] for levels, positions in pairs]
        return [" ".join(map(str, labels)) for labels in zip(*columns, strict=True)]

    def columns(self, cells: Array) -> dict[Hashable, pd.Categorical]:
        return {
            name: pd.Categorical.from_codes(positions, levels.labels, ordered=levels.ordered)
            for (name, levels), positions in zip(
                self.factors.items(), self.levels_of(cells), strict=True
            )
        }
