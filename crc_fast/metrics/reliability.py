"""Calibration: do predicted risks match what happens?"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit, logit

from crc_fast._core.checks import check_count
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.censoring import Known, weigh
from crc_fast.metrics.cohort import COMPETING, Cohort
from crc_fast.metrics.curves import LifeTable, log_log_interval
from crc_fast.metrics.estimate import Estimate
from crc_fast.metrics.inference import Options, prepare
from crc_fast.metrics.logistic import Coefficient, natural_spline
from crc_fast.metrics.measures import OfMeans

EDGE = 1e-6  # risks are kept this far from 0 and 1, to have a logit
KNOTS = (0.05, 0.35, 0.65, 0.95)


class ChiSquare(NamedTuple):
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True, eq=False)
class Calibration:
    """How predicted risks compare with observed ones.

    Attributes
    ----------
    slope : of the outcome on the logit of the risk; below 1, the risks are too extreme
    observed_expected : above 1, the risks are too low
    ici : the integrated calibration index, the mean distance of the risks from the smooth curve
    smooth : a frame of `predicted`, `observed`, `low` and `high`, along the range of the risks
    groups : the same by quantile group of risk, with `n` and `se`
    hosmer_lemeshow : the test on those groups
    """

    slope: Estimate
    observed_expected: Estimate
    ici: float
    smooth: pd.DataFrame
    groups: pd.DataFrame
    hosmer_lemeshow: ChiSquare


def calibration(
    y: Any, risk: Any, *, n_groups: int = 10, in_sample: bool = False, **options: Unpack[Options]
) -> Calibration:
    """Calibration of the probabilities of a class, or of an event by `horizon`.

    The smooth curve is a logistic regression on a natural spline of the risk's logit, with four
    knots. Under censoring it and the slope use inverse probability weights, and a group's observed
    risk is its own Aalen–Johansen estimate. `n_boot` applies to the slope and the ratio.

    The test has a degree of freedom for each group, as suits held-out risks. `in_sample` takes two
    away, as Hosmer and Lemeshow do for a model that was fitted to these patients.
    """
    cohort, inference = prepare(y, {"risk": risk}, options, probabilities=True)
    weights, (risks,) = weigh(cohort), cohort.scores
    x = logit(risks.clip(EDGE, 1 - EDGE))
    ratio = OfMeans(weights, lambda: [cohort.case, risks], np.divide, (0, np.inf))
    line = Coefficient(weights, cohort.case, np.array([np.ones_like(x), x]))
    defined = [ratio, line] if np.ptp(x) and np.isfinite(line.value) else [ratio]
    undefined = Estimate(np.nan, np.nan, np.nan, np.nan, **cohort.support)
    observed_expected, slope, *_ = *inference.estimates(cohort, defined), undefined
    smooth, ici = smooth_curve(cohort, weights, x, inference.z(cohort))
    groups = grouped_curve(cohort, check_count("n_groups", n_groups), inference.level)
    return Calibration(
        slope, observed_expected, ici, smooth, groups, hosmer_lemeshow(groups, in_sample)
    )


def quantiles(values: Array, counts: Array, shares: Any) -> Array:
    return np.unique(np.quantile(values, shares, weights=counts, method="inverted_cdf"))


def smooth_curve(cohort: Cohort, weights: Known, x: Array, z: float) -> tuple[pd.DataFrame, float]:
    (risks,), knots = cohort.scores, quantiles(x, cohort.counts, KNOTS)
    knots = knots if knots.size > 1 else np.unique([x.min(), x.max()])
    fit = Coefficient(weights, cohort.case, natural_spline(x, knots))
    influences = fit.influences()
    if cohort.clusters is None:
        influences *= np.sqrt(cohort.counts)
    else:
        influences = np.array([np.bincount(cohort.clusters, cohort.counts * u) for u in influences])
    grid = np.unique(np.linspace(risks.min(), risks.max(), 101))
    basis = natural_spline(logit(grid.clip(EDGE, 1 - EDGE)), knots)
    middle = fit.coefficients @ basis
    half = z * np.sqrt(((influences @ influences.T @ basis) * basis).sum(axis=0).clip(min=0))
    bands = {"observed": expit(middle), "low": expit(middle - half), "high": expit(middle + half)}
    ici = np.average(np.abs(fit.fitted - risks), weights=cohort.counts)
    return pd.DataFrame({"predicted": grid} | bands), float(ici)


def grouped_curve(cohort: Cohort, n_groups: int, level: float) -> pd.DataFrame:
    """Equal risks share a group. One that is not followed to the horizon has no observed risk."""
    (risks,), rows = cohort.scores, []
    group = np.searchsorted(
        quantiles(risks, cohort.counts, np.arange(1, n_groups + 1) / n_groups), risks
    )
    for part in (cohort.take(np.flatnonzero(group == g)) for g in range(group.max() + 1)):
        time = np.where(part.case, 0, np.inf) if part.time is None else part.time
        life = LifeTable.of(time, part.case, part.event == COMPETING, part.counts)
        observed, se = life.risk_at(np.inf)
        rows.append(
            (int(part.counts.sum()), np.average(part.scores[0], weights=part.counts), observed, se)
        )
    groups = pd.DataFrame(rows, columns=["n", "predicted", "observed", "se"])
    low, high = log_log_interval(groups["observed"].to_numpy(), groups["se"].to_numpy(), level)
    unseen = ((1 - level) / 2) ** (1 / groups["n"])  # the exact bound, where all fare alike
    return groups.assign(
        low=np.where(groups["observed"] == 1, unseen, low),
        high=np.where(groups["observed"] == 0, 1 - unseen, high),
    )


def hosmer_lemeshow(groups: pd.DataFrame, in_sample: bool) -> ChiSquare:
    """Censoring lowers a group's size to the number of patients that its estimate is worth."""
    known = groups.dropna()
    observed, expected = known["observed"], known["predicted"].clip(EDGE, 1 - EDGE)
    size = (observed * (1 - observed) / known["se"] ** 2).fillna(known["n"])
    statistic = float((size * (observed - expected) ** 2 / (expected * (1 - expected))).sum())
    df = len(known) - 2 * in_sample
    return ChiSquare(statistic, df, float(chdtrc(df, statistic)) if df > 0 else np.nan)
