"""Turns predictors into the columns of a regression: dummies, splines and marks for gaps."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core.binning import MAX_LEVELS
from crc_fast._core.cautions import caution
from crc_fast._core.checks import check_choice, listed, nearest_hint
from crc_fast._core.columns import Levels, as_numbers, holds_numbers
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array

MAX_COLUMNS = 2000
MISSING, UNSEEN = "(missing)", -1
OUTER_KNOT = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}  # Harrell's quantiles
N_KNOTS, MANY_VALUES = 4, 10


def spline_basis(values: Array, knots: Array) -> Array:
    """The values, then the curved columns of a cubic spline that is straight past its end knots."""
    if knots.size < 3:
        return values[:, None]
    cubes = (values[:, None] - knots).clip(min=0) ** 3
    share = (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
    curved = cubes[:, :-2] - share * cubes[:, [-2]] + (share - 1) * cubes[:, [-1]]
    return np.column_stack([values, curved / (knots[-1] - knots[0]) ** 2])


def place_knots(name: Hashable, values: Array, wanted: Any) -> Array:
    """Knots that fall on the same value merge, and fewer than three make a straight line."""
    if np.ndim(wanted):
        knots = np.asarray(wanted, float)
        if knots.size < 3 or not (np.diff(knots) > 0).all() or not np.isfinite(knots).all():
            raise ValueError(f"{name!r} needs three or more rising knots; got {listed(wanted)}.")
        return knots
    check_choice(f"The number of knots of {name!r}", wanted, OUTER_KNOT)
    outer = OUTER_KNOT[wanted]
    knots = np.unique(np.quantile(values, np.linspace(outer, 1 - outer, int(wanted))))
    return knots if knots.size > 2 else np.empty(0)


@dataclass(frozen=True, eq=False)
class Term:
    """One predictor's columns.

    Attributes
    ----------
    levels : those that occurred, the reference first; None for a number
    knots : of a number's spline; empty for a straight line
    median : where a number's gaps are put, so that their own column compares them with it
    has_gaps : whether the last column marks gaps
    means : of the columns in training; they stand in for a value that is unknown
    """

    name: Hashable
    levels: Levels | None
    knots: Array
    median: float
    has_gaps: bool
    means: Array

    @classmethod
    def learn(cls, name: Hashable, column: Any, knots: Any, reference: Any) -> Self:
        blank = cls(name, Levels((), ordered=False), np.empty(0), 0.0, False, np.empty(0))
        if holds_numbers(name, column):
            if reference is not None:
                raise ValueError(f"{name!r} holds numbers. For a reference, make it categorical.")
            values = as_numbers(name, column)
            values.sort()  # in vector registers, and so quicker than np.median
            if not (known := values[: values.searchsorted(np.nan)]).size:
                return blank
            term = replace(
                blank,
                levels=None,
                knots=blank.knots if knots is None else place_knots(name, known, knots),
                median=float(known[[(known.size - 1) // 2, known.size // 2]].mean()),
                has_gaps=known.size < values.size,
            )
        else:
            if knots is not None:
                raise ValueError(f"{name!r} holds levels, and a spline needs numbers.")
            levels, codes = Levels.learn(name, column, MAX_LEVELS)
            if not codes.any():
                return blank
            order = (1 + np.flatnonzero(np.bincount(codes)[1:])).tolist()
            if isinstance(column.dtype, pd.CategoricalDtype):
                given = dict.fromkeys(levels.lookup(column.categories.tolist(), 0).tolist())
                order = [code for code in given if code in order]
            if reference is not None:
                if (first := levels.lookup([reference], 0)[0]) not in order:
                    present = [levels.labels[code - 1] for code in order]
                    check_choice(f"The reference of {name!r}", reference, present)
                order.sort(key=lambda code: code != first)
            levels = replace(levels, labels=tuple(levels.labels[code - 1] for code in order))
            term = replace(blank, levels=levels, has_gaps=not codes.all())
        term = replace(term, means=np.zeros(len(term.labels)))
        return replace(term, means=term.encode(column).mean(axis=0))

    @property
    def labels(self) -> list[str]:
        """What each column stands for."""
        if self.levels is not None:
            labels = [str(label) for label in self.levels.labels[1:]]
        elif self.knots.size:
            labels = [f"spline {k}" for k in range(1, self.knots.size)]
        else:
            labels = ["per unit"]
        return labels + [MISSING] * self.has_gaps

    def encode(self, column: Any) -> Array:
        """Rows × columns. Training says nothing of a new level, or of a gap if there were none."""
        if self.levels is None:
            values = as_numbers(self.name, column)
            gaps = np.isnan(values)
            values[gaps] = self.median
            block = spline_basis(values, self.knots)
        elif not self.levels.labels:  # it was all gaps, so not even its kind is known
            return np.empty((len(column), 0))
        else:
            codes, unseen = self.levels.encode(self.name, column, UNSEEN)
            gaps = codes == 0
            block = (codes == np.arange(2, len(self.levels.labels) + 1)[:, None]).T.astype(float)
            block[codes == UNSEEN] = self.means[: block.shape[1]]
            if unseen:
                caution(
                    f"Column {self.name!r} has levels that training did not: {listed(unseen)}. "
                    f"They are averaged over the known levels, {listed(self.levels.labels)}.",
                    topic=f"levels of {self.name!r}",
                    stacklevel=2,
                )
        if self.has_gaps:
            block = np.vstack([block.T, gaps]).T
            if self.levels is not None:
                block[codes == UNSEEN] = self.means
        elif gaps.any():
            block[gaps] = self.means
            caution(
                f"Column {self.name!r} has gaps, and had none in training. They are averaged over "
                "its training values.",
                topic=f"gaps in {self.name!r}",
                stacklevel=2,
            )
        return block


@dataclass(frozen=True, eq=False)
class Design:
    """How each predictor becomes columns. It is learnt in training, and applied to new patients."""

    terms: tuple[Term, ...]
    named: bool  # else the predictors are known by position only

    @classmethod
    def learn(
        cls, table: Table, splines: Any = None, reference: Mapping[Hashable, Any] | None = None
    ) -> Self:
        """`splines` is True, names, or a dict from a name to a number of knots or their places."""
        if splines is True:
            splines = [
                name
                for name, column in table.columns.items()
                if holds_numbers(name, column) and pd.Series(column).nunique() >= MANY_VALUES
            ]
        elif splines is None or splines is False or isinstance(splines, str):
            splines = [splines] if splines else []
        knots = splines if isinstance(splines, Mapping) else dict.fromkeys(splines, N_KNOTS)
        firsts = reference or {}
        for name in [*knots, *firsts]:
            table.column(name)  # for its error
        terms = [Term.learn(n, c, knots.get(n), firsts.get(n)) for n, c in table.columns.items()]
        if (width := sum(term.means.size for term in terms)) > MAX_COLUMNS:
            raise ValueError(
                f"The predictors make {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Select some of them, or group their levels."
            )
        return cls(tuple(terms), table.named)

    @property
    def names(self) -> list[Hashable]:
        return [term.name for term in self.terms]

    @property
    def means(self) -> Array:
        return np.concatenate([term.means for term in self.terms])

    @property
    def spans(self) -> dict[Hashable, slice]:
        """Which columns belong to each predictor."""
        ends = np.cumsum([term.means.size for term in self.terms]).tolist()
        return dict(zip(self.names, map(slice, [0, *ends], ends), strict=False))

    @property
    def columns(self) -> pd.DataFrame:
        """Each column's `predictor`, `term`, and the `reference` that it is compared with."""
        rows = []
        for term in self.terms:
            for label in term.labels:
                number = f"{term.median:g}" if label == MISSING else ""
                rows.append(
                    (term.name, label, str(term.levels.labels[0]) if term.levels else number)
                )
        return pd.DataFrame(rows, columns=["predictor", "term", "reference"])

    def matrix(
        self, table: Table, unknown: Collection[Hashable] = (), *, intercept: bool = False
    ) -> Array:
        """Rows × columns. The predictors named in `unknown` are not read, and take their means."""
        for name in unknown:
            if name not in self.names:
                hint = nearest_hint(name, self.names)
                raise ValueError(f"unknown= names {name!r}, which is not a predictor.{hint}")
        matrix = np.empty((table.n_rows, intercept + self.means.size), order="F")
        ones, columns = np.hsplit(matrix, [int(intercept)])
        ones[:] = 1
        for term, span in zip(self.terms, self.spans.values(), strict=True):
            if term.name in unknown:
                columns[:, span] = term.means
            else:
                mend = f" If it was never recorded, pass unknown=[{term.name!r}]."
                columns[:, span] = term.encode(table.column(term.name, mend))
        return matrix
