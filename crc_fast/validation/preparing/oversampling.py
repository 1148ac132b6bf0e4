"""Kernel-density oversampling of small classes."""

import numbers
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers, holds_numbers
from crc_fast._core.labels import read_labels, read_weights
from crc_fast._core.profile import Profile
from crc_fast._core.risk import call
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import MAX_PATIENTS, Names, Table
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import MANY_VALUES
from crc_fast.validation.fitting import fresh_copy
from crc_fast.validation.questions import as_rows
from crc_fast.validation.wrappers import fit_weighted


def measured(table: Table) -> dict[Any, Array]:
    """The numbers with enough values to be smoothed. Codes and levels are only ever copied."""
    found = {n: as_numbers(n, c) for n, c in table.columns.items() if holds_numbers(n, c)}
    return {name: v for name, v in found.items() if pd.Series(v).nunique() >= MANY_VALUES}


def smoothed(
    values: Array, own: Array, weights: Array, drawn: Array, width: float, rng: np.random.Generator
) -> Array:
    """Add noise to the drawn rows' values, and shrink them to keep the mean and spread of `own`.

    Each then moves to the nearest value that occurred. Otherwise a tree could tell a made-up age
    by its decimals, and a count could fall below 0.
    """
    if not (own := own[~np.isnan(values[own])]).size:
        return values[drawn]
    mean = np.average(values[own], weights=weights[own])
    spread = np.sqrt(np.average((values[own] - mean) ** 2, weights=weights[own]))
    noisy = values[drawn] - mean + rng.normal(0, width * spread, drawn.size)
    made, seen = mean + noisy / np.hypot(1, width), np.unique(values[~np.isnan(values)])
    nearest = seen[(seen[:-1] / 2 + seen[1:] / 2).searchsorted(made)]
    return np.where(np.isnan(made), np.nan, nearest)


class Oversampled(ClassifierMixin, BaseEstimator):
    """Fits a classifier with small classes topped up from their kernel density estimates.

    Patients are made up inside `fit`, so never from or into a held-out fold. Probabilities are
    corrected back to the true shares of the classes (Saerens et al. 2002).

    Parameters
    ----------
    ratio : each class is brought up to this share of the largest
    bandwidth : the noise, in standard deviations within the class; by default Scott's rule

    Attributes
    ----------
    n_added_ : the made-up patients of each class
    model_ : the fitted classifier. Its own probabilities and standard errors are not to be used.
    """

    takes_fractional_weights = True
    model_: Any
    classes_: Array
    correction_: Array

    def __init__(
        self,
        model: Any,
        *,
        ratio: float = 1.0,
        bandwidth: float | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.model = model
        self.ratio = ratio
        self.bandwidth = bandwidth
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not isinstance(self.ratio, numbers.Real) or not 0 < float(self.ratio) <= 1:
            raise ValueError(f"ratio must be above 0 and at most 1; got {self.ratio!r}.")
        if self.bandwidth is not None and not 0 <= self.bandwidth < np.inf:
            raise ValueError(f"bandwidth must be a number of 0 or more; got {self.bandwidth!r}.")
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        table, (classes, codes) = Table.of(X), read_labels(y)
        checks.check_lengths(X=table.n_rows, y=codes.size)
        weights = read_weights(sample_weight, table.n_rows)
        weights = weights / weights[weights > 0].mean()
        if not (sizes := np.bincount(codes, weights)).all():
            raise ValueError(f"The class {checks.listed(classes[sizes == 0])} has no weight.")
        added = (self.ratio * sizes.max() - sizes).clip(min=0).round().astype(int)
        if added.sum() > MAX_PATIENTS:
            raise ValueError(f"That would add {added.sum():,} patients. Lower the ratio.")
        rng, real = np.random.default_rng(seed_sequence(self.random_state)), measured(table)
        rows, columns = [np.arange(table.n_rows)], {name: [v] for name, v in real.items()}
        for k in np.flatnonzero(added):
            own = np.flatnonzero((codes == k) & (weights > 0))
            rows.append(drawn := rng.choice(own, added[k], p=weights[own] / sizes[k]))
            width = own.size ** (-1 / (len(real) + 4)) if self.bandwidth is None else self.bandwidth
            for name, values in real.items():
                columns[name].append(smoothed(values, own, weights, drawn, width, rng))
        every = np.concatenate(rows)
        frame = pd.DataFrame(
            table.take(every).columns | {name: np.concatenate(v) for name, v in columns.items()}
        )
        self.model_ = fit_weighted(
            fresh_copy(self.model, int(rng.integers(2**31)), serial=False),
            frame if table.named else frame.to_numpy(),
            codes[every],
            np.append(weights, np.ones(added.sum())),
            rng,
        )
        self.classes_, self.n_added_, self.correction_ = classes, added, sizes / (sizes + added)
        self.training_ = Profile.of(table, classes[codes])
        return self

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any, *, unknown: Names = ()) -> Array:
        """Rows × classes, at the shares that the classes had in training."""
        check_is_fitted(self)
        odds = call(self.model_, "predict_proba", as_rows(X), unknown) * self.correction_
        return odds / odds.sum(axis=1, keepdims=True)

    @available_if(lambda self: not hasattr(self.model, "predict_proba"))
    def decision_function(self, X: Any, *, unknown: Names = ()) -> Array:
        """The scores of a classifier that has no probabilities. They cannot be corrected."""
        check_is_fitted(self)
        return call(self.model_, "decision_function", as_rows(X), unknown)

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """The likeliest class."""
        check_is_fitted(self)
        if not hasattr(self, "predict_proba"):
            return self.classes_[call(self.model_, "predict", as_rows(X), unknown)]
        return self.classes_[self.predict_proba(X, unknown=unknown).argmax(axis=1)]
