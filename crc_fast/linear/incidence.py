"""From cause-specific hazards to curves, and to their errors by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import exprel

from crc_fast._kernels.compiler import Array
from crc_fast._kernels.linear.competing import incidences
from crc_fast.linear.likelihood import Coefficients
from crc_fast.linear.matrices import blocks, weighted_sums
from crc_fast.linear.risk_sets import RiskSets, Shares

BLOCK = 1 << 17  # rows × times at once
MAX_PERIODS, PERIOD_EVENTS = 50, 10
MAX_STEPS = 1000  # of a curve that is worked out step by step for each patient
MAX_SCORE = 200  # keeps the square of a hazard finite


@dataclass(frozen=True, eq=False)
class Hazard:
    """One cause's hazard. Rows of the design come centred, so the baseline is the mean patient's.

    The errors need the mean of those at risk. From one time to the next, it would give away the
    row of the patient who left, so it is kept only by periods of at least ten events.

    Attributes
    ----------
    steps, variances : the baseline hazard at each time, and its variance for known coefficients
    period : that of each time
    centres : periods × columns, the mean of those at risk
    """

    coefficients: Coefficients
    steps: Array
    variances: Array
    period: Array
    centres: Array

    @classmethod
    def fit(cls, matrix: Array, time: Array, case: Array, times: Array, ridge: float) -> Self:
        sets = RiskSets(time, case)
        coefficients, matrix = Coefficients.fit(matrix, sets, ridge), sets.arrange(matrix)
        shares = Shares(sets, matrix, relative_hazard(matrix, coefficients))
        at, steps = times.searchsorted(sets.times)[sets.at], 1 / shares.totals
        n_periods = int(np.clip(at.size // PERIOD_EVENTS, 1, MAX_PERIODS))
        of_event = np.arange(at.size) * n_periods // at.size
        firsts = of_event.searchsorted(np.arange(n_periods))
        centres = np.add.reduceat(shares.means * steps[:, None], firsts)
        period = np.zeros(times.size, np.int64)
        period[at] = of_event
        return cls(
            coefficients,
            np.bincount(at, steps, times.size),
            np.bincount(at, steps**2, times.size),
            period,
            centres / np.bincount(of_event, steps)[:, None],
        )

    def variance(self, matrix: Array, slopes: Array) -> Array:
        """Of a figure with these slopes in each row's hazard at each of the first times."""
        n = slopes.shape[1]
        moved = slopes * self.steps[:n]
        shift = moved.sum(axis=1)[:, None] * matrix - moved @ self.centres[self.period[:n]]
        by_coefficients = (shift @ self.coefficients.covariance * shift).sum(axis=1)
        by_baseline = slopes**2 @ self.variances[:n]
        return relative_hazard(matrix, self.coefficients) ** 2 * (by_baseline + by_coefficients)


def relative_hazard(matrix: Array, coefficients: Coefficients) -> Array:
    return np.exp(weighted_sums(matrix, coefficients.values).clip(-MAX_SCORE, MAX_SCORE))


@dataclass(frozen=True, eq=False)
class Hazards:
    """Every cause's hazard, at the distinct times of events.

    Survival is exp(−cumulative hazard), and its fall at each time is shared among the causes in
    proportion to their hazards. So the causes and survival add up to 1.
    """

    times: Array
    causes: tuple[Hazard, ...]

    def passed(self, times: Array | float) -> Array:
        return np.asarray(self.times.searchsorted(times, "right"))

    def thinned(self, kept: Array | float) -> Self:
        """With runs of small steps made one, so that time does not grow with rows × events.

        Survival at the `kept` times is as it was. Incidence and areas move by about 10⁻⁵.
        """
        if self.times.size <= 2 * MAX_STEPS:
            return self
        rises = np.sum([cause.steps for cause in self.causes], axis=0)
        progress = rises.cumsum() / rises.sum() + np.linspace(0, 1, rises.size)
        firsts = progress.searchsorted(np.linspace(0, 2, MAX_STEPS, endpoint=False))
        firsts = np.union1d(firsts, self.passed(kept))
        firsts = firsts[firsts < self.times.size]

        def merged(values: Array) -> Array:
            return np.add.reduceat(values, firsts)

        causes = (
            replace(
                c,
                steps=merged(c.steps),
                variances=merged(c.variances),
                period=np.maximum.reduceat(c.period, firsts),
            )
            for c in self.causes
        )
        centres = merged(rises * self.times) / merged(rises)
        lasts = np.append(firsts[1:], self.times.size) - 1
        return type(self)(centres.clip(self.times[firsts], self.times[lasts]), tuple(causes))

    def relative(self, matrix: Array) -> Array:
        return np.column_stack([relative_hazard(matrix, c.coefficients) for c in self.causes])

    def cumulative(self, matrix: Array, passed: Array) -> Array:
        """The hazard of all causes, summed over the first `passed` times."""
        baselines = np.array([np.append(0, cause.steps.cumsum())[passed] for cause in self.causes])
        return weighted_sums(self.relative(matrix), baselines)

    def in_blocks(self, function: Callable[[Array], Array], matrix: Array) -> Array:
        parts = blocks(len(matrix), BLOCK // self.times.size)
        return np.concatenate([function(matrix[rows]) for rows in parts])

    def survival(self, matrix: Array, times: Array) -> Array:
        return np.exp(-self.cumulative(matrix, self.passed(times)))

    def path(self, matrix: Array, n: int, k: int) -> tuple[Array, Array, Array]:
        """At the first n times: survival just before, the hazard of cause k, and that of all."""
        relative, steps = self.relative(matrix), np.array([c.steps[:n] for c in self.causes])
        before = np.exp(-self.cumulative(matrix, np.arange(n)))
        return before, np.outer(relative[:, k], steps[k]), relative @ steps

    def incidence(self, matrix: Array, times: Array, k: int) -> Array:
        passed = self.passed(times)
        if len(self.causes) == 1:
            return -np.expm1(-self.cumulative(matrix, passed))
        ends, places = np.unique(passed, return_inverse=True)
        steps = np.column_stack([cause.steps for cause in self.causes])
        return incidences(self.relative(matrix), steps, k, ends)[:, places].clip(max=1)

    def areas(self, matrix: Array, horizon: float) -> Array:
        """Under each flat stretch of the survival curve, up to the horizon."""
        n = int(self.passed(horizon))
        widths = np.diff(self.times[:n], prepend=0, append=horizon)
        return np.exp(-self.cumulative(matrix, np.arange(n + 1))) * widths

    def restricted_mean(self, matrix: Array, horizon: float) -> Array:
        return self.in_blocks(lambda block: self.areas(block, horizon).sum(axis=1), matrix)

    def survival_se(self, matrix: Array, horizon: float) -> Array:
        slopes = np.ones((1, int(self.passed(horizon))))
        variance = sum(cause.variance(matrix, slopes) for cause in self.causes)
        return self.survival(matrix, np.array([horizon]))[:, 0] * np.sqrt(variance)

    def incidence_se(self, matrix: Array, horizon: float, k: int) -> Array:
        if len(self.causes) == 1:
            return self.survival_se(matrix, horizon)

        def errors(block: Array) -> Array:
            before, ours, total = self.path(block, int(self.passed(horizon)), k)
            own = before * exprel(-total)
            rises = own * ours
            later = rises.sum(axis=1)[:, None] - rises.cumsum(axis=1)
            shared = ours / total * (before * np.exp(-total) - own) - later
            parts = [c.variance(block, shared + own * (j == k)) for j, c in enumerate(self.causes)]
            return np.sqrt(sum(parts))

        return self.in_blocks(errors, matrix)

    def restricted_mean_se(self, matrix: Array, horizon: float) -> Array:
        def errors(block: Array) -> Array:
            later = self.areas(block, horizon)[:, :0:-1].cumsum(axis=1)[:, ::-1]
            return np.sqrt(sum(cause.variance(block, later) for cause in self.causes))

        return self.in_blocks(errors, matrix)
