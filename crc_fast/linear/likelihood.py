"""Cox's partial likelihood for one cause, with Efron's handling of ties."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.special import chdtrc, ndtr, ndtri

from crc_fast._core.checks import check_level
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import independent_columns

# A faint penalty on the variance of the log hazard moves an ordinary coefficient by about
# 10⁻⁴ / events of itself, and stops one whose likelihood rises for ever. The first owes next to
# none of its variance to the penalty, and the second a visible share.
FAINT, VISIBLE_SHARE = 1e-4, 0.01
MAX_STEPS, LONGEST_STEP = 200, 10.0
ALIASED, UNBOUNDED = "constant or collinear", "no finite estimate"


@dataclass(frozen=True, eq=False)
class Coefficients:
    """Log hazard ratios. A column that is not `used` was constant or collinear, and has 0.

    `slack` is the part of the covariance that only the faint penalty keeps finite.
    """

    values: Array
    covariance: Array
    slack: Array
    used: Array
    log_likelihood: float

    @classmethod
    def fit(cls, matrix: Array, time: Array, case: Array, ridge: float = 0.0) -> Self:
        width = matrix.shape[1]
        values, (covariance, slack) = np.zeros(width), np.zeros((2, width, width))
        if not case.any():
            return cls(values, covariance, slack, np.zeros(width, bool), 0.0)
        # Only the last event time that a patient reaches matters.
        stage = np.unique(time[case]).searchsorted(time, "right")
        rows = np.argsort(2 * stage + case, kind="stable")[np.count_nonzero(stage == 0) :]
        matrix = matrix.take(rows, axis=0)
        varies = np.ptp(matrix, axis=0) > 1e-12 * np.abs(matrix[0])
        matrix -= matrix.mean(axis=0)
        matrix *= varies
        if not ridge and varies.sum() >= time.size:
            raise ValueError(
                f"The predictors make {width:,} columns, too many for {time.size:,} patients. "
                "Select some of them, or pass ridge=."
            )
        used = varies if ridge else independent_columns(matrix)
        scale = np.sqrt(np.einsum("ij,ij->j", matrix, matrix)[used] / len(rows))
        matrix = matrix.compress(used, axis=1)
        matrix /= scale
        faint = FAINT / len(rows) * (matrix.T @ matrix)
        best, inverse, log_likelihood = maximize(
            partial(derivatives, matrix, stage[rows], case[rows]),
            matrix,
            faint + ridge * np.eye(scale.size),
            f"The Cox model of {scale.size:,} columns and {case.sum():,} events",
        )
        block, inverse = np.ix_(used, used), inverse / scale[:, None]
        values[used], covariance[block] = best / scale, inverse / scale
        slack[block] = inverse @ faint @ inverse.T
        return cls(values, covariance, slack, used, log_likelihood)

    def table(self, level: float, contrasts: Array | None = None) -> pd.DataFrame:
        """The hazard ratio of each column, or of each row of `contrasts`, with Wald's test."""
        contrasts = np.eye(self.values.size) if contrasts is None else contrasts
        variance, slack = (
            (contrasts @ m * contrasts).sum(1) for m in (self.covariance, self.slack)
        )
        notes = np.select(
            [(contrasts != 0) @ ~self.used, slack > VISIBLE_SHARE * variance],
            [ALIASED, UNBOUNDED],
            "",
        )
        value, se = np.where(notes == "", [contrasts @ self.values, np.sqrt(variance)], np.nan)
        z = -ndtri(check_level(level))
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


def check_ridge(ridge: Any) -> None:
    if not isinstance(ridge, numbers.Real) or not 0 <= float(ridge) < np.inf:
        raise ValueError(f"ridge must be a number of 0 or more; got {ridge!r}.")


def chi_squared(values: Array, covariance: Array) -> tuple[float, int, float]:
    """χ² for values that should be 0, its degrees of freedom and p."""
    if not (varies := covariance.diagonal() > 0).any():
        return np.nan, 0, np.nan
    scale = np.sqrt(covariance.diagonal()[varies])
    sizes, axes = np.linalg.eigh(covariance[np.ix_(varies, varies)] / np.outer(scale, scale))
    real = sizes > 1e-10
    statistic = float(((values[varies] / scale @ axes)[real] ** 2 / sizes[real]).sum())
    return statistic, int(real.sum()), float(chdtrc(real.sum(), statistic))


def derivatives(
    matrix: Array, time: Array, case: Array, values: Array
) -> tuple[float, Array, Array]:
    """The log likelihood, its slope, and the information."""
    log_hazard = matrix @ values
    log_hazard -= log_hazard.max()
    sets = RiskSets(time, case, np.exp(log_hazard))
    ones = np.ones(sets.at.size)
    slope = (case - sets.expected(ones)) @ matrix
    return log_hazard[case].sum() - np.log(sets.totals).sum(), slope, sets.information(matrix, ones)


def maximize(
    differentiate: Callable[[Array], tuple[float, Array, Array]],
    matrix: Array,
    penalty: Array,
    name: str,
) -> tuple[Array, Array, float]:
    """Coefficients, covariance and log likelihood, by Newton steps, halved until they gain."""
    best, step = np.zeros((2, len(penalty)))
    highest: Any = -np.inf
    for _ in range(MAX_STEPS):
        tried = best + step
        with np.errstate(all="ignore"):
            log_likelihood, slope, information = differentiate(tried)
        height = log_likelihood - tried @ penalty @ tried / 2
        if not (
            np.isfinite(information).all() and highest - 1e-10 * abs(highest) <= height < np.inf
        ):
            step /= 2
            continue
        best, highest, slope = tried, height, slope - penalty @ tried
        covariance = np.linalg.inv(penalty + information)
        step = covariance @ slope
        if abs(step @ slope) < 1e-9:
            return best + step, covariance, float(log_likelihood)
        moves = matrix @ step.reshape(-1, matrix.shape[1]).T  # a column for each equation
        step /= max(1, np.abs(moves).max() / LONGEST_STEP)
    raise ValueError(f"{name} did not converge. Use fewer predictors, or pass ridge=1.")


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
        size = self.times.size + 1  # the cases of a stage are totalled apart from the others
        entries = hazard, self.stage + size * case, np.arange(time.size + 1)
        self.into_stages = csc_array(entries, (2 * size, time.size))
        self.totals = self.total(np.ones(time.size))

    def total(self, values: Array) -> Array:
        """Of hazard times a value by patient, or times each row of several."""
        by_stage = (self.into_stages @ values.T).T.reshape(*values.shape[:-1], 2, -1)
        tied = by_stage[..., 1, :]
        at_risk = by_stage.sum(axis=-2)[..., ::-1].cumsum(axis=-1)[..., ::-1]
        return at_risk[..., self.at + 1] - self.gone * tied[..., self.at + 1]

    def means(self, matrix: Array) -> Array:
        """Events × columns, weighted by hazard."""
        return (self.total(matrix.T) / self.totals).T

    def expected(self, weights: Array) -> Array:
        """By patient, the sum over events of a weight times their share of the hazard."""
        shares = weights / self.totals
        reached = np.append(0, np.bincount(self.at, shares).cumsum())[self.stage]
        spared = np.append(0, np.bincount(self.at, shares * self.gone))[self.stage] * self.case
        return self.hazard * (reached - spared)

    def information(self, matrix: Array, weights: Array) -> Array:
        """The sum over events of a weight times the covariance of those at risk."""
        means = self.means(matrix)
        return (matrix.T * self.expected(weights)) @ matrix - (means.T * weights) @ means
