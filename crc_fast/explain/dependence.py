"""Partial dependence, and individual curves."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_level
from crc_fast._core.columns import holds_numbers, label_key
from crc_fast._core.table import values_of
from crc_fast.bart.base import Scale
from crc_fast.explain.altered import AnyModel, Question, alterable, cause_of

N_POINTS = 19  # the 5th to the 95th percentile


def grid_of(subject: AnyModel, name: Hashable, given: Sequence[Any] | None) -> pd.Series:
    """The column's levels or percentiles, and last a gap if it has any."""
    column = subject.column(name)
    if given is not None:
        if not len(given):
            raise ValueError(f"The grid of {name!r} is empty.")
        known = isinstance(column.dtype, pd.CategoricalDtype) and set(given) <= {
            *column.dtype.categories
        }
        return pd.Series(list(given), dtype=column.dtype if known else None)
    column = column.reset_index(drop=True)
    values = column.dropna().drop_duplicates()
    if not holds_numbers(name, values_of(column)):
        values = values[~values.astype(object).map(label_key).duplicated()]
    elif len(values) > N_POINTS:
        ordered = column.dropna().sort_values()
        at = len(ordered) * np.arange(1, N_POINTS + 1) // (N_POINTS + 1)
        values = ordered.iloc[at].drop_duplicates()
    return column.iloc[[*values.sort_values().index, *np.flatnonzero(column.isna())[:1]]]


def partial_dependence(
    model: Any,
    X: Any,
    variable: Hashable | Sequence[Hashable],
    *,
    grid: Any = None,
    scale: Scale = "response",
    level: float = 0.95,
    horizon: float | None = None,
    cause: int | None = None,
    target: Any = None,
) -> pd.DataFrame:
    """The mean prediction over the patients of `X`, with a predictor set to each `value` in turn.

    The values are its levels, or its 5th to 95th percentiles, and a missing one if it has gaps; or
    else `grid`. For BART, `low` and `high` are a credible band, and `scale="latent"` is the probit
    scale. Other models have no band.

    For two predictors, pass a pair of names (and of grids). The frame then has a `second_value`.
    """
    tail, subject = (
        check_level(level),
        alterable(model, X, Question(horizon, cause_of(model, cause), target, scale)),
    )
    names, grids = [variable], [grid]
    if isinstance(variable, list | tuple):
        names, grids = list(variable), [None, None] if grid is None else grid
        if len(set(names)) != 2 or len(names) != 2 or len(grids) != 2:
            raise ValueError("Pass one predictor, or two different ones with a grid for each.")
    axes = [grid_of(subject, name, given) for name, given in zip(names, grids, strict=True)]
    points = np.array([*itertools.product(*(range(len(axis)) for axis in axes))])
    changes = [
        {n: a.iloc[[k]] for n, a, k in zip(names, axes, point, strict=True)} for point in points
    ]
    means, bands = [], []
    for start in range(0, len(changes), N_POINTS + 1):  # so that few predictions are held at once
        by_row, by_draw = subject.means(changes[start : start + N_POINTS + 1], posterior=True)
        means.append(by_row.mean(axis=1))
        unknown = np.full((2, len(by_row)), np.nan)
        bands.append(unknown if by_draw is None else np.quantile(by_draw, [tail, 1 - tail], axis=1))
    labels = zip(("value", "second_value"), axes, points.T, strict=False)
    columns, (low, high) = {label: axis.array[at] for label, axis, at in labels}, np.hstack(bands)
    return pd.DataFrame(columns | {"mean": np.concatenate(means), "low": low, "high": high})


def individual_curves(
    model: Any,
    X: Any,
    variable: Hashable,
    *,
    grid: Sequence[Any] | None = None,
    scale: Scale = "response",
    horizon: float | None = None,
    cause: int | None = None,
    target: Any = None,
) -> pd.DataFrame:
    """Each patient's prediction (rows) at each value (columns), before they are averaged."""
    subject = alterable(model, X, Question(horizon, cause_of(model, cause), target, scale))
    axis = grid_of(subject, variable, grid)
    by_row = subject.means([{variable: axis.iloc[[k]]} for k in range(len(axis))]).by_row
    return pd.DataFrame(by_row.T, subject.frame.index, pd.Index(axis, name=variable))
