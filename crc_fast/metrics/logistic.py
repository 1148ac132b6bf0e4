"""The weighted logistic regressions of calibration, as measures."""

import numpy as np
from scipy.special import expit

from crc_fast._kernels.compiler import Array
from crc_fast.metrics.censoring import Batch, Known
from crc_fast.metrics.measures import Measure

RIDGE = 1e-8  # keeps the Hessian invertible where classes are separated


def information(design: Array, weights: Array, fitted: Array) -> Array:
    return (design * (weights * fitted * (1 - fitted))) @ design.T + RIDGE * np.eye(len(design))


def fit_logistic(design: Array, case: Array, weights: Array, start: Array) -> tuple[Array, bool]:
    """Newton's method, with each step kept short. Also say whether it found a maximum."""
    coefficients = start
    for _ in range(50):
        fitted = expit(coefficients @ design)
        step = np.linalg.solve(
            information(design, weights, fitted), design @ (weights * (case - fitted))
        )
        size = np.sqrt(np.average((step @ design) ** 2, weights=weights))
        coefficients = coefficients + step / max(1, size)
        if size < 1e-6:
            return coefficients, True
    return coefficients, False


class Coefficient(Measure):
    """The last coefficient of a logistic regression. `design` is terms × cells."""

    bounds = (-np.inf, np.inf)

    def __init__(self, weights: Known, case: Array, design: Array) -> None:
        self.weights, self.case, self.design = weights, case, design
        self.coefficients, found = fit_logistic(
            design, case, weights.weights, np.zeros(len(design))
        )
        self.fitted = expit(self.coefficients @ design)
        self.value = float(self.coefficients[-1]) if found else np.nan

    def influences(self) -> Array:
        """Of every coefficient: terms × cells."""
        inverse = np.linalg.inv(information(self.design, self.weights.weights, self.fitted))
        slopes = inverse @ self.design * (self.case - self.fitted)
        return np.array([self.weights.influence(row) for row in slopes])

    def influence(self) -> Array:
        return self.influences()[-1]

    def replicate(self, batch: Batch) -> Array:
        replicates = self.weights.reweight(batch).T
        fits = (
            fit_logistic(self.design, self.case, w.astype(float), self.coefficients)
            for w in replicates
        )
        return np.array([coefficients[-1] if found else np.nan for coefficients, found in fits])


def natural_spline(x: Array, knots: Array) -> Array:
    """A basis, terms × values, of the cubic splines that are straight beyond their outer knots."""
    if knots.size < 3:
        return np.array([np.ones_like(x), x][: min(knots.size, 2)])
    cubes = np.maximum(x - knots[:, None], 0) ** 3
    ramps = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None]) / np.ptp(knots)
    return np.vstack([np.ones_like(x), x, ramps[:-1] - ramps[-1]])
