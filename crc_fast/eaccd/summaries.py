"""What EACCD keeps of its training patients."""

from collections.abc import Sequence

import numpy as np

from crc_fast._core.binning import Binning, Predictor
from crc_fast._core.outcomes import Survival
from crc_fast._core.profile import Profile
from crc_fast._kernels.compiler import Array
from crc_fast.eaccd.factors import Grid
from crc_fast.eaccd.follow_up import FollowUp
from crc_fast.metrics.curves import LifeTable

STEPS = 100  # of follow-up, within which a saved model does not say when a patient was censored


def profile(grid: Grid, follow_up: FollowUp, y: Survival, counts: Array) -> Profile:
    """Of the patients who were staged, from counts alone: a row may stand for millions."""
    cells, predictors = np.flatnonzero(follow_up.n_patients), []
    for (name, levels), at in zip(grid.factors.items(), grid.levels_of(cells), strict=True):
        by_code = np.bincount(at + 1, follow_up.n_patients[cells], len(levels.labels) + 1)
        predictors.append(Predictor(name, levels, by_code.astype(np.int64)))
    outcomes = {k: int(n) for k, n in enumerate(np.bincount(y.event, counts)) if n}
    so_far = follow_up.entries["count"].cumsum()
    ranks = np.arange(5) * (so_far[-1] - 1) // 4
    quartiles = follow_up.entries["time"][so_far.searchsorted(ranks, "right")]
    return Profile(Binning(tuple(predictors)), outcomes, quartiles, y.unit)


def without_censoring_times(lives: Sequence[LifeTable]) -> list[LifeTable]:
    """Move each censoring back to the latest event in any group, or step of follow-up.

    As many are at risk at every event as before, so no curve, error or test changes. A group's last
    time stays, as it says how far the curve reaches.
    """
    ends = [life.time[-1] for life in lives]
    events = [life.time[life.events + life.competing > 0] for life in lives]
    knots = np.unique(np.concatenate([np.linspace(0, max(ends), STEPS + 1), ends, *events]))
    moved = []
    for life in lives:
        times, rows = np.unique(knots.searchsorted(life.time, "right") - 1, return_inverse=True)
        moved.append(LifeTable(knots[times], *(np.bincount(rows, n) for n in life[1:])))
    return moved
