"""Cox's partial likelihood for one cause, with Efron's handling of ties."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from crc_fast._core.checks import check_level
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import independent_columns

# A ridge that moves an ordinary coefficient by about 10⁻⁴ / events of itself, and stops one whose
# likelihood rises for ever. Such a coefficient owes a visible share of its precision to the ridge.
FAINT_RIDGE, VISIBLE_SHARE = 1e-4, 0.01


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Log hazard ratios. A column that is not `used` was constant or collinear, and has 0."""

    values: Array
    covariance: Array
    used: Array
    unbounded: Array
    log_likelihood: float

    @classmethod
    def fit(cls, matrix: Array, time: Array, case: Array, ridge: float = 0.0) -> Self:
        width = matrix.shape[1]
        values, covariance = np.zeros(width), np.zeros((width, width))
        used, unbounded = np.zeros(width, bool), np.zeros(width, bool)
        if not case.any():
            return cls(values, covariance, used, unbounded, 0.0)
        # Only the last event time that a patient reaches matters, and lifelines loops over times.
        stage = np.unique(time[case]).searchsorted(time, "right")
        rows = np.argsort(2 * stage + case, kind="stable")[np.count_nonzero(stage == 0) :]
        matrix = matrix[rows]
        varies = np.ptp(matrix, axis=0) > 1e-12 * np.abs(matrix[0])
        matrix = (matrix - matrix.mean(axis=0)) * varies
        used = varies if ridge else independent_columns(matrix)
        if not ridge and used.sum() >= max(len(rows) - 1, 2):
            raise ValueError(
                f"The predictors make {width:,} columns, too many for {len(rows):,} patients. "
                "Select some of them, or pass ridge=."
            )
        scale, precision = matrix.std(axis=0)[used], max(ridge, FAINT_RIDGE)
        best, log_likelihood, hessian = maximize(
            matrix[:, used] / scale, stage[rows], case[rows], precision
        )
        inverse = np.linalg.inv(-hessian)
        values[used], covariance[np.ix_(used, used)] = (
            best / scale,
            inverse / np.outer(scale, scale),
        )
        unbounded[used] = FAINT_RIDGE * inverse.diagonal() > VISIBLE_SHARE
        return cls(values, covariance, used, unbounded, log_likelihood)

    def table(self, level: float, contrasts: Array | None = None) -> pd.DataFrame:
        """The hazard ratio of each column, or of each row of `contrasts`, with Wald's test."""
        contrasts = np.eye(self.values.size) if contrasts is None else contrasts
        involved, z = contrasts != 0, -ndtri(check_level(level))
        notes = np.select(
            [involved @ ~self.used, involved @ self.unbounded],
            ["constant or collinear", "no finite estimate"],
            "",
        )
        value = np.where(notes == "", contrasts @ self.values, np.nan)
        se = np.sqrt(
            np.where(notes == "", (contrasts @ self.covariance * contrasts).sum(1), np.nan)
        )
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp([value, value - z * se, value + z * se])
        return pd.DataFrame(
            {"hazard_ratio": ratio, "low": low, "high": high}
            | {"p_value": 2 * ndtr(-np.abs(value / se)), "coefficient": value, "se": se}
            | {"note": notes}
        )

    def wald(self, columns: slice) -> tuple[float, int, float]:
        """χ², its degrees of freedom and p, for some columns together."""
        at = np.arange(self.values.size)[columns][self.used[columns]]
        return chi_squared(self.values[at], self.covariance[np.ix_(at, at)])


def chi_squared(values: Array, covariance: Array) -> tuple[float, int, float]:
    """χ² for values that should be 0, its degrees of freedom and p."""
    if not (varies := covariance.diagonal() > 0).any():
        return np.nan, 0, np.nan
    scale = np.sqrt(covariance.diagonal()[varies])
    sizes, axes = np.linalg.eigh(covariance[np.ix_(varies, varies)] / np.outer(scale, scale))
    real = sizes > 1e-10
    statistic = float(((values[varies] / scale @ axes)[real] ** 2 / sizes[real]).sum())
    return statistic, int(real.sum()), float(chdtrc(real.sum(), statistic))


def maximize(
    matrix: Array, time: Array, case: Array, precision: float
) -> tuple[Array, float, Array]:
    """Coefficients, log likelihood and Hessian. Rows are by time, and then with the cases last."""
    from lifelines.exceptions import ConvergenceError
    from lifelines.fitters.coxph_fitter import SemiParametricPHFitter

    # The public `fit` swaps the process's warning filters, which is unsafe in folds on threads.
    fitter = SemiParametricPHFitter(penalizer=precision / len(time) if matrix.size else 0.0)
    fitter._batch_mode, fitter.event_col = True, "event"
    series = map(pd.Series, (time, case, np.ones(len(time))))
    try:
        with np.errstate(all="ignore"):
            best, penalized, hessian = fitter._newton_raphson_for_efron_model(
                pd.DataFrame(matrix), *series, None, show_progress=False, r_precision=0
            )
    except ConvergenceError as error:
        raise ValueError(
            f"The Cox model of {matrix.shape[1]:,} columns and {case.sum():,} events did not "
            "converge. Use fewer predictors, or pass ridge=1."
        ) from error
    return best, float(penalized + precision * best @ best / 2), hessian


class RiskSets:
    """Sums over those at risk, with a row for each event in order of time.

    As Efron has it, the k-th of d tied events finds k / d of each of them already gone.
    """

    def __init__(self, time: Array, case: Array, hazard: Array) -> None:
        self.times, ties = np.unique(time[case], return_counts=True)
        self.stage = self.times.searchsorted(time, "right")  # how many of them a patient reaches
        self.at = np.arange(ties.size).repeat(ties)  # each event's place among the times
        self.gone = (np.arange(self.at.size) - (ties.cumsum() - ties)[self.at]) / ties[self.at]
        self.case, self.hazard = case, hazard
        self.totals = self.total(hazard)

    def total(self, values: Array) -> Array:
        size = self.times.size + 1
        at_risk = np.bincount(self.stage, values, size)[::-1].cumsum()[::-1]
        tied = np.bincount(self.stage, values * self.case, size)
        return at_risk[self.at + 1] - self.gone * tied[self.at + 1]

    def means(self, matrix: Array) -> Array:
        """Events × columns, weighted by hazard."""
        sums = np.array([self.total(self.hazard * column) for column in matrix.T])
        return sums.reshape(-1, self.at.size).T / self.totals[:, None]

    def information(self, matrix: Array, weights: Array) -> Array:
        """The sum over events of a weight times the covariance of those at risk."""
        shares, means = weights / self.totals, self.means(matrix)
        reached = np.append(0, np.bincount(self.at, shares).cumsum())[self.stage]
        spared = np.append(0, np.bincount(self.at, shares * self.gone))[self.stage] * self.case
        return (matrix.T * (self.hazard * (reached - spared))) @ matrix - (
            means.T * weights
        ) @ means
