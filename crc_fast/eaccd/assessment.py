"""How good a staging is: on held-out patients, under resampling, and beside another."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from crc_fast._core.outcomes import outcome
from crc_fast._kernels.compiler import Array
from crc_fast._kernels.eaccd.survival import DEATH
from crc_fast.eaccd.factors import Grid
from crc_fast.eaccd.follow_up import FollowUp
from crc_fast.eaccd.staging import NO_GROUP, Settings, Staging, automatic_size
from crc_fast.metrics.comparison import compare
from crc_fast.metrics.concordance import c_index
from crc_fast.metrics.curves import LifeTable
from crc_fast.metrics.estimate import TOO_FEW, Estimate
from crc_fast.metrics.significance import log_rank


@dataclass(frozen=True, eq=False)
class StagingComparison:
    """EACCD's groups beside another staging, on the `n_patients` who have both.

    `difference` is EACCD's C-index less the other's, with Kang's test. `table` counts the patients
    by stage and group.
    """

    n_patients: int
    c_index: Estimate
    other_c_index: Estimate
    difference: Estimate
    spearman: float
    table: pd.DataFrame


def compare_stagings(y: Array, groups: Array, stages: pd.Categorical) -> StagingComparison:
    both = (groups != NO_GROUP) & (stages.codes >= 0)
    y, groups, stages = y[both], groups[both], stages[both]
    return StagingComparison(
        n_patients=int(both.sum()),
        c_index=c_index(y, groups),
        other_c_index=c_index(y, stages),
        difference=compare(c_index, y, groups, stages),
        spearman=float(stats.spearmanr(groups, stages.codes).statistic),
        table=pd.crosstab(stages, groups, rownames=["stage"], colnames=["group"]),
    )


def relearn(grid: Grid, follow_up: FollowUp, settings: Settings) -> Staging:
    """A fold or a resample of a small cohort still clusters its two largest combinations."""
    sizes = follow_up.n_patients
    wanted = automatic_size(sizes) if settings.min_size == "auto" else settings.min_size
    second = int(np.sort(sizes)[-2:][0])
    return Staging.learn(grid, follow_up, replace(settings, min_size=max(1, min(wanted, second))))


def held_out_curve(
    grid: Grid, train: FollowUp, test: FollowUp, settings: Settings, most: int
) -> pd.Series:
    """The C-index in `test`, by number of groups, of a staging that is learnt in `train`."""
    staging, entries, curve = relearn(grid, train, settings), test.entries, {}
    for n_groups in range(1, min(most, staging.leaves.size) + 1):
        groups = staging.groups(n_groups)[entries["combination"]]
        y, counts = (
            outcome(entries["time"], entries["kind"] == DEATH),
            entries["count"] * (groups != NO_GROUP),
        )
        curve[n_groups] = c_index(y, groups, sample_weight=counts).value
    return pd.Series(curve)


def deal(follow_up: FollowUp, n_folds: int, rng: np.random.Generator) -> list[Array]:
    """Deal the patients into folds with equal shares of each kind; count each fold's by entry."""
    entries = follow_up.entries
    patients = rng.permutation(np.arange(entries.size).repeat(entries["count"].astype(np.int64)))
    patients = patients[np.argsort(entries["kind"][patients], kind="stable")]
    return [np.bincount(patients[k::n_folds], minlength=entries.size) for k in range(n_folds)]


def resampled_groups(
    grid: Grid,
    follow_up: FollowUp,
    settings: Settings,
    n_groups: int,
    cells: Array,
    seed: np.random.SeedSequence,
) -> Array:
    counts = follow_up.entries["count"]
    drawn = np.random.default_rng(seed).multinomial(int(counts.sum()), counts / counts.sum())
    staging = relearn(grid, follow_up.recounted(drawn), settings)
    return staging.groups(min(n_groups, staging.leaves.size))[cells].astype(np.int16)


def subset_curve(
    staging: Staging, follow_up: FollowUp, settings: Settings, names: Sequence[Hashable]
) -> Array:
    """The C-index curve of some of the factors, on the patients that all of them clustered."""
    grid = Grid({name: staging.grid.factors[name] for name in names})
    levels = dict(zip(staging.grid.factors, staging.grid.levels_of(staging.leaves), strict=True))
    cells = np.full(staging.grid.size, -1)
    cells[staging.leaves] = np.ravel_multi_index([levels[name] for name in names], grid.shape)
    merged = replace(follow_up.renumbered(cells), size=grid.size)
    return Staging.learn(
        grid, merged, replace(settings, min_size=1, rare="drop")
    ).hierarchy.c_indices


def separation(better: LifeTable, worse: LifeTable) -> tuple[float, bool]:
    """The log-rank p-value of two groups, and whether their net survival curves cross."""
    pair = better.net(), worse.net()
    if not any(life.events.any() for life in pair):
        return 1.0, False
    end = min(life.time[life.at_risk >= TOO_FEW].max(initial=-1) for life in pair)
    times = np.union1d(better.time, worse.time)
    (risk_a, se_a), (risk_b, se_b) = (
        [
            np.append(0, column)[life.time.searchsorted(times[times <= end], "right")]
            for column in life.incidence()
        ]
        for life in pair
    )
    lead, noise = risk_b - risk_a, 2 * np.hypot(se_a, se_b)
    events, at_risk = np.zeros((2, times.size, 2))
    for k, life in enumerate(pair):
        events[times.searchsorted(life.time), k] = life.events
        at_risk[:, k] = np.append(life.at_risk, 0)[life.time.searchsorted(times)]
    return log_rank(events, at_risk)[2], bool((lead > noise).any() and (lead < -noise).any())
