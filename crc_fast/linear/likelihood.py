"""Cox's partial likelihood for one cause, with Efron's handling of ties."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.exceptions import ConvergenceWarning

from crc_fast._core.cautions import caution
from crc_fast._core.checks import check_level, listed
from crc_fast._kernels.compiler import Array
from crc_fast.linear.matrices import only_columns, standardize, take_rows, varying_columns
from crc_fast.linear.risk_sets import RiskSets, Shares
from crc_fast.metrics.significance import chi_squared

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
    def fit(cls, matrix: Array, sets: RiskSets, ridge: float = 0.0) -> Self:
        width = matrix.shape[1]
        values, (covariance, slack) = np.zeros(width), np.zeros((2, width, width))
        if not sets.events.size:
            return cls(values, covariance, slack, np.zeros(width, bool), 0.0)
        matrix = sets.arrange(matrix)
        varies = varying_columns(matrix)
        if not ridge and varies.sum() >= sets.n_patients:
            raise ValueError(
                f"The predictors make {width:,} columns, too many for {sets.n_patients:,} "
                "patients. Select some of them, or pass ridge=."
            )
        used, _, scale, correlations = standardize(
            matrix, np.ones(len(matrix)), varies, keep_collinear=ridge > 0
        )
        matrix, faint = only_columns(matrix, used), FAINT * correlations
        best, inverse, log_likelihood = maximize(
            partial(derivatives, matrix, sets, take_rows(matrix, sets.events).sum(axis=0)),
            matrix,
            np.zeros(scale.size),
            faint + ridge * np.eye(scale.size),
            f"The Cox model of {scale.size:,} columns and {sets.events.size:,} events",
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


def warn_if_unbounded(ratios: pd.DataFrame, kind: str, advice: str) -> None:
    """For the caller of `fit`. `ratios` is a model's table of hazard or odds ratios."""
    if len(loose := ratios[ratios["note"] == UNBOUNDED]):
        names = dict.fromkeys(f"{row.predictor}: {row.term}" for row in loose.itertuples())
        caution(
            f"There is no finite {kind} for {listed(names)}, as {advice}",
            ConvergenceWarning,
            topic=f"no finite {kind}",
            stacklevel=3,
        )


def check_ridge(ridge: Any) -> None:
    if not isinstance(ridge, numbers.Real) or not 0 <= float(ridge) < np.inf:
        raise ValueError(f"ridge must be a number of 0 or more; got {ridge!r}.")


def derivatives(
    matrix: Array, sets: RiskSets, observed: Array, values: Array
) -> tuple[float, Array, Array]:
    """The log likelihood, its slope, and the information. `observed` totals the cases' rows."""
    log_hazard = matrix @ values
    log_hazard -= log_hazard.max()
    shares, ones = Shares(sets, matrix, np.exp(log_hazard)), np.ones(sets.events.size)
    log_likelihood = log_hazard[sets.events].sum() - np.log(shares.totals).sum()
    return log_likelihood, observed - shares.means.sum(axis=0), shares.information(ones)


def maximize(
    differentiate: Callable[[Array], tuple[float, Array, Array]],
    matrix: Array,
    start: Array,
    penalty: Array,
    name: str,
) -> tuple[Array, Array, float]:
    """Coefficients, covariance and log likelihood, by Newton steps, halved until they gain."""
    best, step = start, np.zeros(start.size)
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
