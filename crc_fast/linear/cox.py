"""The Cox model as a scikit-learn estimator."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.outcomes import read_survival
from crc_fast._core.profile import Profile
from crc_fast._core.survival import SurvivalMixin
from crc_fast._core.table import Names, Table, as_names, one_row_a_patient, record_features
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import Design
from crc_fast.linear.incidence import Hazard, Hazards
from crc_fast.linear.likelihood import check_ridge, warn_if_unbounded
from crc_fast.linear.matrices import take_rows, weighted_sums
from crc_fast.metrics.concordance import c_index
from crc_fast.metrics.curves import log_log_interval


class Cox(SurvivalMixin, BaseEstimator):
    """Cox's proportional hazards model, with one for each competing cause and Efron's ties.

    Parameters
    ----------
    splines : True, names or dict, optional
        The predictors that get a restricted cubic spline with four knots. True is every number
        with ten or more values. A dict gives each name a number of knots, 3 to 7, or their places.
    reference : dict, optional
        A predictor's reference level, in place of its first.
    ridge : float
        Takes ridge / 2 × Σ β² from the log likelihood, with β per standard deviation of a column.

    Attributes
    ----------
    causes_ : the causes that occurred
    design_ : how each predictor became columns
    hazards_ : each cause's coefficients and baseline hazard
    training_ : a profile of the training cohort

    Notes
    -----
    A predictor with gaps in training gets a column that marks them. One that is named in
    `unknown=` takes its mean log hazard in training. So, with a warning, does a new level, or a
    gap where there were none.
    """

    design_: Design
    hazards_: Hazards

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
        """`y` is from `cf.outcome`. A weight is the number of patients that a row stands for."""
        check_ridge(self.ridge)
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        read_survival(y)
        table, y = one_row_a_patient(Table.of(X), np.asarray(y), sample_weight)
        time, event, _ = read_survival(y)
        if not event.any():
            raise ValueError("Every patient is censored, so there is no hazard to model.")

        design = Design.learn(table, self.splines, self.reference)
        order = np.argsort(time)  # once, so that each cause reads the rows nearly in turn
        matrix, time, event = take_rows(design.matrix(table), order), time[order], event[order]
        matrix -= design.means
        causes, times = np.unique(event[event > 0]).astype(np.int64), np.unique(time[event > 0])
        hazards = tuple(Hazard.fit(matrix, time, event == k, times, self.ridge) for k in causes)
        self.design_, self.causes_, self.hazards_ = design, causes, Hazards(times, hazards)
        self.training_ = Profile.of(table, y)
        record_features(self, design.names)
        advice = "when a level has no events of a cause. Merge rare levels, or pass ridge=1."
        warn_if_unbounded(self.hazard_ratios(), "hazard ratio", advice)
        return self

    def hazard_ratios(self, *, level: float = 0.95) -> pd.DataFrame:
        """A row for each cause and column, with Wald's interval and test."""
        check_is_fitted(self)
        tables = [
            self.design_.columns.join(hazard.coefficients.table(level))
            for hazard in self.hazards_.causes
        ]
        stacked = pd.concat(tables, keys=self.causes_, names=["cause"])
        return stacked.reset_index("cause").reset_index(drop=True)

    def wald_tests(self) -> pd.DataFrame:
        """A row for each cause and predictor, which tests all of its columns together."""
        check_is_fitted(self)
        rows = [
            (cause, name, *hazard.coefficients.wald(span))
            for cause, hazard in zip(self.causes_, self.hazards_.causes, strict=True)
            for name, span in self.design_.spans.items()
        ]
        return pd.DataFrame(rows, columns=["cause", "predictor", "statistic", "df", "p_value"])

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """The first cause's log hazard, less the mean patient's. Higher means earlier."""
        return weighted_sums(self._matrix(X, unknown), self.hazards_.causes[0].coefficients.values)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C-index of `predict`."""
        checks.check_aligned(X=X, y=y)
        return c_index(y, self.predict(X), cause=int(self.causes_[0])).value

    def predict_incidence(
        self, X: Any, times: Any, cause: int = 1, *, unknown: Names = ()
    ) -> Array:
        """The chance of having had `cause`: rows × times."""
        matrix = self._matrix(X, unknown)
        times = self._times(times)
        return self.hazards_.thinned(times).incidence(matrix, times, self._position(cause))

    def predict_survival(self, X: Any, times: Any, *, unknown: Names = ()) -> Array:
        """The chance of no event of any cause: rows × times."""
        matrix = self._matrix(X, unknown)
        return self.hazards_.survival(matrix, self._times(times))

    def predict_restricted_mean(self, X: Any, horizon: float, *, unknown: Names = ()) -> Array:
        """The expected time free of any event, up to the horizon."""
        matrix = self._matrix(X, unknown)
        horizon = self._horizon(horizon)
        return self.hazards_.thinned(horizon).restricted_mean(matrix, horizon)

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        horizon: float,
        cause: int = 1,
        of: Literal["risk", "survival", "restricted_mean"] = "risk",
        unknown: Names = (),
    ) -> tuple[Array, Array]:
        """A confidence interval, by the delta method on the log–log scale."""
        checks.check_choice("of", of, ("risk", "survival", "restricted_mean"))
        matrix, horizon = self._matrix(X, unknown), self._horizon(horizon)
        at, hazards = np.array([horizon]), self.hazards_.thinned(horizon)
        with np.errstate(over="ignore"):  # a vast error gives the interval from 0 to 1
            if of == "survival":
                value, se = hazards.survival(matrix, at)[:, 0], hazards.survival_se(matrix, horizon)
                return log_log_interval(value, se, level)
            if of == "risk":
                k = self._position(cause)
                value = hazards.incidence(matrix, at, k)[:, 0]
                low, high = log_log_interval(
                    1 - value, hazards.incidence_se(matrix, horizon, k), level
                )
                return np.minimum(1 - high, value), np.maximum(1 - low, value)
            span = horizon or 1.0
            value = hazards.restricted_mean(matrix, horizon) / span
            se = hazards.restricted_mean_se(matrix, horizon) / span
            low, high = log_log_interval(value, se, level)
            return low * span, high * span

    def _matrix(self, X: Any, unknown: Names) -> Array:
        check_is_fitted(self)
        design = self.design_
        table = Table.matching(X, design.names, design.named, type(self).__name__)
        matrix = design.matrix(table, as_names(unknown))
        matrix -= design.means
        return matrix
