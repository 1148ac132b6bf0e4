"""Logistic regression of two or more classes."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.labels import read_labels, read_weights
from crc_fast._core.profile import Profile
from crc_fast._core.table import Names, Table, as_names, record_features
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import MAX_COLUMNS, Design
from crc_fast.linear.likelihood import FAINT, Coefficients, check_ridge, maximize, warn_if_unbounded
from crc_fast.linear.matrices import (
    ROWS,
    blocks,
    gram,
    only_columns,
    standardize,
    varying_columns,
    weighted_sums,
)


class LogOdds(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose log odds are linear in the columns of a `Design`.

    `fit` calls `_learn`, and then sets `coef_` and `intercept_` on `design_.matrix(table)`. As in
    scikit-learn, they have one row for two classes, and else a row for each class.
    """

    design_: Design
    classes_: Array
    coef_: Array
    intercept_: Array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @abstractmethod
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self: ...

    def decision_function(self, X: Any, *, unknown: Names = ()) -> Array:
        """The log odds of the second class against the first; of more classes, rows × classes."""
        check_is_fitted(self)
        design = self.design_
        table = Table.matching(X, design.names, design.named, type(self).__name__)
        scores = (
            weighted_sums(design.matrix(table, as_names(unknown)), self.coef_.T) + self.intercept_
        )
        return scores[:, 0] if self.classes_.size == 2 else scores

    def predict_proba(self, X: Any, *, unknown: Names = ()) -> Array:
        """Rows × classes."""
        scores = self.decision_function(X, unknown=unknown)
        return softmax(scores if scores.ndim == 2 else np.outer(scores, [0, 1]), axis=1)

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """The likeliest class."""
        likeliest = self.predict_proba(X, unknown=unknown).argmax(axis=1)
        return self.classes_[likeliest]

    def _learn(
        self, table: Table, y: Any, splines: Any, reference: Mapping[Hashable, Any] | None
    ) -> Array:
        """Set `design_`, `classes_` and `training_`. Give each patient's position in classes_."""
        self.classes_, codes = read_labels(y)
        checks.check_lengths(X=table.n_rows, y=codes.size)
        self.design_ = Design.learn(table, splines, reference)
        self.training_ = Profile.of(table, self.classes_[codes])
        record_features(self, self.design_.names)
        return codes


class Logistic(LogOdds):
    """Logistic regression. Of more than two classes, each is compared with the first.

    Parameters
    ----------
    splines, reference, ridge : as for `Cox`

    Attributes
    ----------
    design_ : how each predictor became columns
    coef_, intercept_ : on those columns
    training_ : a profile of the training cohort
    """

    takes_fractional_weights = True

    def __init__(
        self,
        *,
        splines: Any = None,
        reference: Mapping[Hashable, Any] | None = None,
        ridge: float = 0.0,
    ) -> None:
        self.splines = splines
        self.reference = reference
        self.ridge = ridge

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole weights count patients. Others are sampling weights, and get sandwich errors."""
        check_ridge(self.ridge)
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        table = Table.of(X)
        weights = read_weights(sample_weight, table.n_rows)
        if not weights.all():
            checks.check_lengths(X=table.n_rows, y=len(y))
            rows = np.flatnonzero(weights)
            table, y, weights = table.take(rows), np.asarray(y)[rows], weights[rows]
        codes = self._learn(table, y, self.splines, self.reference)
        matrix = self.design_.matrix(table, intercept=True)
        self.coefficients_ = fit_odds(matrix, codes, weights, self.ridge)
        values = self.coefficients_.values.reshape(self.classes_.size - 1, -1)
        values = values if len(values) == 1 else np.pad(values, ((1, 0), (0, 0)))
        self.intercept_, self.coef_ = values[:, 0], values[:, 1:]
        advice = "when a level lacks a class. Merge rare levels, pass ridge=1, or use Firth."
        warn_if_unbounded(self.odds_ratios(), "odds ratio", advice)
        return self

    def odds_ratios(self, *, level: float = 0.95) -> pd.DataFrame:
        """A row for each class but the first and each column, with Wald's interval and test."""
        check_is_fitted(self)
        table = self.coefficients_.table(level).rename(columns={"hazard_ratio": "odds_ratio"})
        blocks = np.arange(len(table)).reshape(self.classes_.size - 1, -1)[:, 1:]
        tables = [self.design_.columns.join(table.iloc[b].reset_index(drop=True)) for b in blocks]
        stacked = pd.concat(tables, keys=self.classes_[1:], names=["target"])
        return stacked.reset_index("target").reset_index(drop=True)


def log_chances(matrix: Array, values: Array) -> Array:
    """Classes × rows."""
    odds = values.reshape(-1, matrix.shape[1]) @ matrix.T
    scores = np.vstack([np.zeros(len(matrix)), odds])
    scores -= scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))


def derivatives(
    matrix: Array, member: Array, weights: Array, values: Array
) -> tuple[float, Array, Array]:
    """The log likelihood, its slope, and the information. `member` is classes × rows."""
    n_odds, width = len(member) - 1, matrix.shape[1]
    log_likelihood, slope = 0.0, np.zeros((n_odds, width))
    information = np.zeros((n_odds, width, n_odds, width))
    for rows in blocks(len(matrix), ROWS):
        block, weight = matrix[rows], weights[rows]
        logs = log_chances(block, values)
        chances = np.exp(logs[1:])
        log_likelihood += (logs * member[:, rows]).sum(axis=0) @ weight
        slope += (member[1:, rows] - chances) * weight @ block
        for j, k in itertools.combinations_with_replacement(range(n_odds), 2):
            information[j, :, k] += gram(block, weight * chances[j] * ((j == k) - chances[k]))
            information[k, :, j] = information[j, :, k]
    return log_likelihood, slope.ravel(), information.reshape(slope.size, slope.size)


def fit_odds(matrix: Array, codes: Array, weights: Array, ridge: float) -> Coefficients:
    """For each class but the first in turn: the intercept, and then the columns.

    The matrix starts with a column of ones, and is overwritten.
    """
    n_odds, width = codes.max(), matrix.shape[1] - 1
    varies = varying_columns(matrix[:, 1:])
    if n_odds * width > MAX_COLUMNS or (not ridge and varies.sum() >= weights.sum()):
        raise ValueError(
            f"The predictors make {width:,} columns, too many for {weights.sum():,.0f} patients "
            f"in {n_odds + 1} classes. Select some of them; up to {MAX_COLUMNS // n_odds:,} can "
            "be fitted with ridge=."
        )
    used, means, scale, correlations = standardize(
        matrix[:, 1:], weights, varies, keep_collinear=ridge > 0
    )
    matrix = only_columns(matrix, used := np.append(True, used))
    slopes, member = np.arange(used.sum()) > 0, codes == np.arange(n_odds + 1)[:, None]
    # Penalties act on deviations from the mean of all classes, so the reference does not matter.
    among = 2 * (np.eye(n_odds) - 1 / (n_odds + 1))
    faint = np.kron(among, FAINT * np.pad(correlations, (1, 0)))
    penalty = faint + np.kron(among, ridge * np.diag(slopes))
    counts = np.bincount(codes, weights)
    best, inverse, log_likelihood = maximize(
        partial(derivatives, matrix, member, weights),
        matrix,
        np.kron(np.log(counts[1:] / counts[0]), ~slopes),  # the fit with no predictors
        penalty,
        f"The logistic model of {width:,} columns",
    )
    covariance = inverse
    if (weights % 1).any():
        residuals = (member - np.exp(log_chances(matrix, best)))[1:] * weights
        scores = np.hstack([matrix * residual[:, None] for residual in residuals])
        covariance = inverse @ (scores.T @ scores + penalty) @ inverse
    back = np.zeros((used.size, used.sum()))  # from the standardised columns to those given
    back[used] = np.diag(np.append(1, 1 / scale))
    back[0, 1:] = -means / scale
    back = np.kron(np.eye(n_odds), back)
    return Coefficients(
        back @ best,
        back @ covariance @ back.T,
        back @ inverse @ faint @ inverse @ back.T,
        np.tile(used, n_odds),
        log_likelihood,
    )
