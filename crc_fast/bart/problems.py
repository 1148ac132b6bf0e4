"""Turns binned patients into the problems that chains solve: one for each sum of trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crc_fast._core.binning import Binning
from crc_fast._kernels.bart.index import RowIndex, build_index
from crc_fast._kernels.bart.state import Prior
from crc_fast._kernels.compiler import Array
from crc_fast.bart.priors import Recipe, bushy, make_prior

LEFT_OUT = -1  # the stratum of a row that a problem does not count
WATCHED = 64  # training rows whose predictions the diagnostics follow
CELL_COST = 12  # the patients that take as long as one weighted row
GLIMPSE = 5000  # rows; if no two of them are equal, there are no cells to speak of
FEW_ROWS = 20_000  # below this, collapsing gains too little to compile its sampler


class Problem(NamedTuple):
    """What the chains of one sum of trees share."""

    rows: RowIndex
    y: Array  # boolean for a probit, else numbers
    offset: float | Array  # what the trees add to; by stratum, if there are any
    prior: Prior
    n_trees: int
    watched: Array  # the rows whose fit the diagnostics follow
    warm_up: Prior | None = None  # for the first quarter of each burn-in
    strata: Array | None = None  # by row; each stratum has an intercept of its own
    weights: Array | None = None  # by row, its patients

    def count(self, chosen: Array) -> int:
        """The patients in some rows."""
        return int(np.count_nonzero(chosen) if self.weights is None else self.weights @ chosen)

    @property
    def rarer_share(self) -> float:
        """The share of the patients, or of their periods at risk, with the rarer outcome."""
        if self.y.dtype != bool:
            return 0.5
        counted = True if self.strata is None else self.strata != LEFT_OUT
        cases, controls = self.count(self.y & counted), self.count(~self.y & counted)
        return min(cases, controls) / (cases + controls)

    @property
    def cost(self) -> float:
        """Roughly, the rows that a tree's update is worth."""
        if self.weights is None:
            return self.rows.n_rows
        return CELL_COST * self.rows.n_rows + 10 * self.weights.sum() / self.n_trees


class Target(NamedTuple):
    """What one sum of trees is fitted to."""

    y: Array
    strata: Array | None = None
    noise: float | None = None  # for a regression, a guess of its variance


def number_cells(codes: Array) -> Array | None:
    """Give patients with equal predictors one number, unless it is plain that few are equal."""
    if codes.shape[1] > GLIMPSE:
        rows = np.random.default_rng(0).choice(codes.shape[1], GLIMPSE, replace=False)
        glimpse = np.ascontiguousarray(codes[:, rows].T)
        if np.unique(glimpse.view(f"V{glimpse.strides[0]}")).size == GLIMPSE:
            return None
    cells, size = np.zeros(codes.shape[1], np.int64), 1
    for column in codes:
        radix = int(column.max()) + 1
        cells *= radix
        cells += column
        if (size := size * radix) > 1 << 32:
            cells, distinct = pd.factorize(cells)
            if (size := distinct.size) > cells.size // CELL_COST:
                return None
    return cells


def distinct_rows(keys: Array) -> tuple[Array, Array] | None:
    """Each row's cell and one row of each cell, if the cells are few enough to be worth it."""
    cells, distinct = pd.factorize(keys)
    if distinct.size > keys.size // CELL_COST:
        return None
    examples = np.empty(distinct.size, np.int64)
    examples[cells] = np.arange(keys.size)
    return cells, examples


def equal_patients(codes: Array) -> tuple[Array, Array] | None:
    """As `distinct_rows`, for those whose predictors are equal."""
    keys = None if codes.shape[1] < FEW_ROWS else number_cells(codes)
    return None if keys is None else distinct_rows(keys)


@dataclass(frozen=True)
class Layout:
    """The rows that trees are fitted to: patients, or their periods at risk, or cells of either."""

    outcomes: Array  # numbers, or the positions of classes or causes
    patients: Array | None = None  # whose predictors a row has, unless the rows are the patients
    intervals: Array | None = None  # of time, from 0
    weights: Array | None = None

    def collapsed(self, codes: Array) -> Self:
        """Make equal rows one weighted row, if that is quicker. The posterior is the same."""
        n_rows = self.outcomes.size
        if self.outcomes.dtype.kind == "f" or n_rows < FEW_ROWS:
            return self
        if (keys := number_cells(codes)) is None:
            return self
        keys = keys if self.patients is None else keys[self.patients]
        for part in self.outcomes, self.intervals:
            keys = keys if part is None else keys * (int(part.max()) + 1) + part
        if (found := distinct_rows(keys)) is None:
            return self
        cells, examples = found
        return type(self)(
            self.outcomes[examples],
            examples if self.patients is None else self.patients[examples],
            None if self.intervals is None else self.intervals[examples],
            np.bincount(cells),
        )

    def index(self, binning: Binning, codes: Array) -> RowIndex:
        """The variables are the predictors, and last any interval."""
        kinds = [(predictor.n_codes, predictor.unordered) for predictor in binning.predictors]
        if self.intervals is not None:
            kinds.append((int(self.intervals.max()) + 1, False))

        def columns() -> Iterator[Array]:
            yield from codes if self.patients is None else (c[self.patients] for c in codes)
            if self.intervals is not None:
                yield self.intervals.astype(codes.dtype) + 1

        n_codes, unordered = map(np.array, zip(*kinds, strict=True))
        return build_index(columns(), n_codes, unordered, self.outcomes.size)

    def offset(self, target: Target) -> float | Array:
        """The probit of the rate of cases. Where all are cases, a tenth of a patient is not."""
        if target.y.dtype != bool:
            return 0.0
        if target.strata is None:
            return float(ndtri(np.average(target.y, weights=self.weights)))
        cells = 2 * (target.strata.astype(np.int16) + 1) + target.y
        counts = np.bincount(cells, self.weights, 2 * int(target.strata.max()) + 4)
        controls, cases = counts.reshape(-1, 2)[1:].T
        return ndtri(cases / (cases + np.maximum(controls, 0.1)))

    def problem(
        self, rows: RowIndex, target: Target, recipe: Recipe, rng: np.random.Generator | None
    ) -> Problem:
        """Without a generator, no rows are watched."""
        prior, watched = make_prior(recipe, rows.splittable.size, target.noise), np.arange(0)
        if rng is not None:
            watched = self.sample(target, rng)
        warm_up = bushy(prior) if recipe.adapts else None
        return Problem(
            rows,
            target.y,
            self.offset(target),
            prior,
            recipe.n_trees,
            watched,
            warm_up,
            target.strata,
            self.weights,
        )

    def sample(self, target: Target, rng: np.random.Generator) -> Array:
        """The rows of some random patients."""
        rows = np.arange(target.y.size)
        rows = rows if target.strata is None else rows[target.strata != LEFT_OUT]
        if self.weights is None:
            return rng.choice(rows, min(rows.size, WATCHED), replace=False)
        return rng.choice(rows, WATCHED, p=self.weights[rows] / self.weights[rows].sum())
