"""The Brier score."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crc_fast._core.outcomes import check_horizon, read_survival
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.censoring import Known, weigh
from crc_fast.metrics.cohort import Cohort
from crc_fast.metrics.estimate import Estimate
from crc_fast.metrics.inference import Options, prepare
from crc_fast.metrics.measures import Combination, Measure, OfMeans


def brier_measure(
    cohort: Cohort, risk: Array, weights: Known | None = None, scaled: bool = False
) -> Measure:
    weights, loss = weights or weigh(cohort), (cohort.case - risk) ** 2
    if not scaled:
        return OfMeans(weights, lambda: [loss])
    return OfMeans(
        weights,
        lambda: [loss, cohort.case],
        lambda ours, rate: 1 - ours / (rate * (1 - rate)),
        (-np.inf, 1),
    )


def brier(y: Any, risk: Any, *, scaled: bool = False, **options: Unpack[Options]) -> Estimate:
    """The mean squared distance of a probability from what happened. Lower is better.

    `y` is a class, or a survival outcome with `horizon=`, where `risk` is the probability of the
    event by then and censoring is met by inverse probability weights (Gerds and Schumacher 2006).
    `scaled` gives 1 − Brier / null Brier, where the null model gives everyone the cohort's own
    risk; higher is then better.
    """
    cohort, inference = prepare(y, {"risk": risk}, options, probabilities=True)
    return inference.estimates(cohort, [brier_measure(cohort, cohort.scores[0], scaled=scaled)])[0]


def integrated_brier(
    y: Any, risks: Any, times: Sequence[float], **options: Unpack[Options]
) -> Estimate:
    """The Brier score, averaged from the first of `times` to the last by the trapezoid rule.

    `risks` is patients × times: the probability of the event by each time.
    """
    survival, grid = read_survival(y), np.asarray(times, float)
    if "horizon" in options:
        raise TypeError("integrated_brier takes times, and no horizon.")
    if grid.ndim != 1 or grid.size < 2 or not (np.diff(grid) > 0).all():
        raise ValueError(f"times must be two or more, in rising order; got {times!r}.")
    check_horizon(grid[0], survival.time.max(), survival.unit)
    if np.shape(risks)[1:] != grid.shape:
        raise ValueError(
            f"risks needs a column for each of {grid.size} times; its shape is {np.shape(risks)}."
        )
    matrix = risks.iloc if isinstance(risks, pd.DataFrame) else np.asarray(risks)
    columns = {f"risks[:, {k}]": matrix[:, k] for k in range(grid.size)}
    to_last: Options = {**options, "horizon": grid[-1]}
    cohort, inference = prepare(y, columns, to_last, probabilities=True, exact_times=True)
    cohorts = [*map(cohort.until, grid[:-1]), cohort]
    parts = [brier_measure(*pair) for pair in zip(cohorts, cohort.scores, strict=True)]
    shares = np.trapezoid(np.eye(grid.size), grid) / np.ptp(grid)
    return inference.estimates(cohort, [Combination(parts, shares.tolist(), (0, 1))])[0]
