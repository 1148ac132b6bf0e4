"""Decision curves."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crc_fast.metrics.censoring import weigh
from crc_fast.metrics.inference import Options, prepare
from crc_fast.metrics.measures import OfMeans


def decision_curve(
    y: Any, risk: Any, *, thresholds: Sequence[float] | None = None, **options: Unpack[Options]
) -> pd.DataFrame:
    """The net benefit of treating those whose risk is at or above each threshold.

    It is true positives less false ones times the threshold's odds, as a share of all patients
    (Vickers and Elkin 2006). The frame has `threshold` (by default 0.01 to 0.99), `net_benefit`,
    `low`, `high`, and that of `treat_all`; treating nobody gives 0.
    """
    grid = (
        np.arange(1, 100) / 100 if thresholds is None else np.unique(np.asarray(thresholds, float))
    )
    if not (grid.size and grid[0] >= 0 and grid[-1] < 1):
        raise ValueError(f"thresholds must be probabilities below 1; got {thresholds!r}.")
    cohort, inference = prepare(
        y, {"risk": risk}, options, True, lambda r: grid.searchsorted(r, "right")
    )
    weights, (reached,), odds = weigh(cohort), cohort.scores, grid / (1 - grid)

    def net_benefit(k: int) -> OfMeans:
        return OfMeans(
            weights,
            lambda: [(reached > k) * np.where(cohort.case, 1, -odds[k])],
            bounds=(-np.inf, 1),
        )

    estimates = inference.estimates(cohort, [net_benefit(k) for k in range(grid.size)])
    rate = np.average(cohort.case, weights=weights.weights)
    curve = pd.DataFrame(
        [(e.value, e.low, e.high) for e in estimates], columns=["net_benefit", "low", "high"]
    )
    curve.insert(0, "threshold", grid)
    return curve.assign(treat_all=rate - (1 - rate) * odds)
