"""Logistic regression with Firth's penalty."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, log_expit, ndtr, ndtri
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.extras import import_extra
from crc_fast._core.labels import read_labels
from crc_fast._core.table import Table, one_row_a_patient
from crc_fast._kernels.compiler import Array
from crc_fast.linear.likelihood import ALIASED
from crc_fast.linear.logistic import LogOdds
from crc_fast.linear.matrices import independent_columns

MAX_STEPS = 2000
RARE = 0.15  # the leverage of a patient in a level of six or fewer
IDLE = 0.1  # the share of their leverage that is left to a patient whose risk is near 0 or 1
FIGURES = ["coefficient", "se", "low", "high", "p_value"]


def penalized(matrix: Array, codes: Array, values: Array) -> tuple[float, Array, Array]:
    """The penalised log likelihood, its slope, and roughly its curvature."""
    scores, floor = matrix @ values, 1e-12 * np.eye(values.size)
    risks = expit(scores)
    weights = risks * expit(-scores)
    information = (matrix.T * weights) @ matrix + floor
    leverage = weights * (matrix @ np.linalg.inv(information) * matrix).sum(axis=1)
    height = log_expit((2 * codes - 1) * scores).sum() + np.linalg.slogdet(information)[1] / 2
    slope = (codes - risks + leverage * (0.5 - risks)) @ matrix
    return height, slope, (matrix.T * (weights * (1 + leverage))) @ matrix + floor


def climb(matrix: Array, codes: Array, values: Array, free: Array) -> tuple[float, Array]:
    """The height and place of the nearest peak, if only the `free` coefficients move."""
    (height, slope, curvature), step = penalized(matrix, codes, values), np.zeros(values.size)
    for _ in range(MAX_STEPS):
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        step /= max(1, np.abs(step).max() / 5)
        while step @ slope > 1e-9:
            if (trial := penalized(matrix, codes, values + step))[0] > height:
                break
            step /= 2
        else:
            break
        values, (height, slope, curvature) = values + step, trial
    return height, values


def shifts(matrix: Array, weights: Array) -> Array:
    """For each patient, the change of coefficients that moves their score and spares the rest."""
    return matrix @ np.linalg.pinv((matrix.T * weights) @ matrix, hermitian=True)


def peaks(matrix: Array, codes: Array, start: Array, free: Array) -> Array:
    """Peaks × coefficients, the highest first.

    Under separation, the penalty holds just one patient of a rare level near even odds, and there
    is a peak for each who could be that one. So the climb starts again from each idle patient.
    """
    found = [climb(matrix, codes, start, free)]
    leverage = (shifts(matrix, np.ones(codes.size)) * matrix).sum(axis=1)
    rare, highest = leverage > RARE, -np.inf
    while rare.any() and found[0][0] > highest + 1e-5:
        highest, values = found[0]
        scores = matrix @ values
        weights = expit(scores) * expit(-scores)
        pull = weights * (shifts(matrix, weights) * matrix).sum(axis=1)
        ways = shifts(matrix * free, np.where(rare, 1e-6, 1)) * free
        for i in np.flatnonzero(rare & (pull < IDLE * leverage)):
            if (reach := ways[i] @ matrix[i]) > 1e-12:
                found.append(climb(matrix, codes, values - ways[i] * scores[i] / reach, free))
        found.sort(key=lambda peak: round(highest - peak[0], 5))  # a tie keeps its order
    return np.array([values for _, values in found])


def infer(matrix: Array, codes: Array, summits: Array, j: int, tail: float | None) -> Array:
    """The `FIGURES` of coefficient `j`. Its interval spans all the `peaks` that are high enough.

    Each bound is bracketed first: firthmodels' own search can leap off under complete separation.
    """
    best = summits[0]
    top, _, curvature = penalized(matrix, codes, best)
    covariance, free = np.linalg.inv(curvature)[j], np.arange(best.size) != j
    se = np.sqrt(covariance[j])
    if tail is None:
        return np.array([best[j], se, np.nan, np.nan, np.nan])

    def distance(values: Array) -> float:
        """The root of the deviance."""
        return np.sqrt(2 * max(top - penalized(matrix, codes, values)[0], 0))

    def follow(value: float, solved: dict[float, Array]) -> Array:
        """The other coefficients at their best, on the ridge of those that are `solved`."""
        if value not in solved:
            near = solved[min(solved, key=lambda other: abs(other - value))]
            start = near + covariance / covariance[j] * (value - near[j])
            solved[value] = climb(matrix, codes, start, free)[1]
        return solved[value]

    def highest(values: Array) -> Array:
        """The same on any ridge. A steeper boundary rests on other patients, and can be higher."""
        steeper = [np.where(free, best * k, values) for k in (1, 2, 4) if len(summits) > 1]
        return min((peaks(matrix, codes, v, free)[0] for v in [values, *steeper]), key=distance)

    def bound(z: float, start: Array) -> float:
        solved, inner, stride = {start[j]: start}, start[j], z * se

        def excess(value: float) -> float:
            return distance(follow(value, solved)) - abs(z)

        while excess(inner + stride) < 0:
            inner, stride = inner + stride, 1.2 * stride
        edge = brentq(excess, inner, inner + stride, xtol=1e-7 * se)
        other = highest(follow(edge, solved))
        return bound(z, other) if distance(other) < abs(z) - 1e-3 else edge

    low, high = (
        bound(z, max((v for v in summits if distance(v) < abs(z)), key=lambda v: z * v[j]))
        for z in ndtri([tail, 1 - tail])
    )
    against = [highest(follow(0.0, {best[j]: best})), *summits[summits[:, j] * best[j] < 0]]
    return np.array([best[j], se, low, high, 2 * ndtr(-min(map(distance, against)))])


class Firth(LogOdds):
    """Logistic regression of two classes whose estimates stay finite under separation.

    The penalty is Firth's (1993), and the inference Heinze and Schemper's (2002). It needs the
    `firth` extra to fit, and none to predict.

    Parameters
    ----------
    splines, reference : as for `Cox`
    level : float or None, default 0.95
        Of the profile-likelihood intervals. They need the patients, so `fit` finds them. None
        skips them and the tests, which take most of its time.

    Attributes
    ----------
    design_ : how each predictor became columns
    coef_, intercept_ : on those columns; 0 for one that is constant or collinear
    training_ : a profile of the training cohort
    """

    def __init__(
        self,
        *,
        splines: Any = None,
        reference: Mapping[Hashable, Any] | None = None,
        level: float | None = 0.95,
    ) -> None:
        self.splines = splines
        self.reference = reference
        self.level = level

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A weight is the number of patients that a row stands for."""
        firthmodels = import_extra("firthmodels", "firth")
        tail = None if self.level is None else checks.check_level(self.level)
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        classes, codes = read_labels(y, most=2)
        table, y = one_row_a_patient(Table.of(X), classes[codes], sample_weight)
        codes = self._learn(table, y, self.splines, self.reference)
        matrix = self.design_.matrix(table)
        centred = (matrix - self.design_.means) * (np.ptp(matrix, axis=0) > 0)
        used = independent_columns(centred.T @ centred)
        if used.sum() + 1 >= codes.size:
            raise ValueError(
                f"The predictors make {matrix.shape[1]:,} columns, too many for {codes.size:,} "
                "patients. Select some of them."
            )
        matrix, scale = matrix[:, used], centred.std(axis=0)[used]
        ones, figures = np.ones(codes.size), np.full((1 + used.size, len(FIGURES)), np.nan)
        standard = np.column_stack([centred[:, used] / scale, ones])
        solver = firthmodels.FirthLogisticRegression(
            backend="numpy",  # nothing to compile
            fit_intercept=False,
            max_iter=MAX_STEPS,
            max_step=1.0,  # a longer one can reach risks of 0 and 1, and a singular information
            gtol=1e-6 * codes.size,
        )
        summits = peaks(
            standard, codes, solver.fit(standard, codes).coef_, np.ones(scale.size + 1, bool)
        )
        for j, row in enumerate(1 + np.flatnonzero(used)):
            figures[row] = infer(standard, codes, summits, j, tail)
            figures[row, :4] /= scale[j]
        # Centring changes the intercept. An orthogonal basis only rescales the last coefficient.
        basis, triangle = np.linalg.qr(np.column_stack([matrix, ones]))
        basis *= np.copysign(codes.size**0.5, triangle[-1, -1])
        figures[0] = infer(
            basis, codes, summits @ (standard.T @ basis) / codes.size, scale.size, tail
        )
        figures[0, :4] /= abs(triangle[-1, -1]) / codes.size**0.5
        values = np.where(np.append(True, used), figures[:, 0], 0)
        self.intercept_, self.coef_, self._figures = values[:1], values[None, 1:], figures
        return self

    def coefficients(self) -> pd.DataFrame:
        """The intercept and each column, in log odds, with the penalised likelihood ratio test."""
        check_is_fitted(self)
        columns = self.design_.columns
        labels = pd.DataFrame([("(intercept)", "", ""), *columns.to_numpy()], None, columns.columns)
        table = labels.join(pd.DataFrame(self._figures, columns=FIGURES))
        return table.assign(note=np.where(table["coefficient"].isna(), ALIASED, ""))

    def odds_ratios(self) -> pd.DataFrame:
        """A row for each column, as `Logistic` has it, with the profile-likelihood interval."""
        table = self.coefficients()[1:].reset_index(drop=True)
        with np.errstate(over="ignore"):
            table[["odds_ratio", "low", "high"]] = np.exp(table[["coefficient", "low", "high"]])
        table.insert(0, "target", self.classes_[1])
        last = ["odds_ratio", "low", "high", "p_value", "coefficient", "se", "note"]
        return table[[*table.columns[:4], *last]]
