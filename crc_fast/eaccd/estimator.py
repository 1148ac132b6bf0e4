"""The EACCD estimator."""

import copy
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.cautions import caution
from crc_fast._core.columns import holds_numbers
from crc_fast._core.outcomes import Survival, check_cause, check_horizon, outcome, read_survival
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, Table, as_column, as_names
from crc_fast._core.tasks import run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast._kernels.eaccd.survival import CENSORED, COMPETING, DEATH
from crc_fast.eaccd import assessment, summaries
from crc_fast.eaccd.factors import NO_CELL, Grid
from crc_fast.eaccd.follow_up import FollowUp
from crc_fast.eaccd.mixture import Mixture
from crc_fast.eaccd.staging import NO_GROUP, Settings, Staging
from crc_fast.metrics.curves import Curve, make_curve

RESERVED = ("group", "basis", "n_patients", "n_events", "survival", "net_survival", "incidence")


def counts_of(sample_weight: Any, n_rows: int) -> Array:
    return np.ones(n_rows) if sample_weight is None else checks.as_counts(sample_weight, n_rows)


class EACCD(BaseEstimator):
    """Learns prognostic groups from categorical factors and censored survival.

    The Ensemble Algorithm for Clustering Cancer Data compares the survival of each combination of
    levels, clusters the combinations, and cuts the dendrogram at the knee of the C-index curve.
    docs/eaccd.md gives each step. `tail="flat"`, `rare="drop"` and `min_size=100` are the paper's.

    Parameters
    ----------
    n_groups : int or "auto"
    min_size : int or "auto"
        The patients that a combination needs, to be clustered. "auto" is 100 for a registry, and
        falls as far as 10 so that four patients in five are in such combinations.
    dissimilarity : {"gehan", "logrank", "peto"}
    linkage : {"minimax", "complete", "average"}
    tail : {"hazard", "flat"}
        How a curve that ends early goes on, when groups are ordered by mean survival.
    rare : {"place", "drop"}
        Whether smaller and unseen combinations get a group, from a model of their neighbours.
    cause : int, default 1
        The cause of interest. Other causes count as censoring.
    horizon : float, optional
        When `groups_` gives survival; by default at the median time.
    progress : bool, default True

    Attributes
    ----------
    groups_ : DataFrame
        A row for each combination: its levels, `group`, `basis` (clustered, rare or unseen),
        `n_patients`, `n_events`, and `survival` at `horizon_`. With competing causes that is
        `net_survival`, beside the cumulative `incidence`. The dendrogram's leaves come first.
    combinations_ : list of str
        The names of those leaves.
    initial_dissimilarity_, dissimilarity_ : arrays
        Between the leaves: the effect sizes, and what the ensemble learnt.
    linkage_ : array
        The dendrogram, in SciPy's form.
    c_index_curve_ : Series
        Harrell's C among the clustered patients, by number of groups.
    training_ : Profile
        Of the patients who had every level.
    n_groups_, min_size_, horizon_
    """

    def __init__(
        self,
        *,
        n_groups: int | Literal["auto"] = "auto",
        min_size: int | Literal["auto"] = "auto",
        dissimilarity: Literal["gehan", "logrank", "peto"] = "gehan",
        linkage: Literal["minimax", "complete", "average"] = "minimax",
        tail: Literal["hazard", "flat"] = "hazard",
        rare: Literal["place", "drop"] = "place",
        cause: int = 1,
        horizon: float | None = None,
        progress: bool = True,
    ) -> None:
        self.n_groups = n_groups
        self.min_size = min_size
        self.dissimilarity = dissimilarity
        self.linkage = linkage
        self.tail = tail
        self.rare = rare
        self.cause = cause
        self.horizon = horizon
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a frame of factors and `cf.outcome`. `sample_weight` counts patients."""
        settings, table = self._settings(), Table.of(X)
        if clash := [name for name in table.columns if name in RESERVED]:
            raise ValueError(
                f"groups_ has its own column {checks.listed(clash)}. Rename that factor."
            )
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        grid, cells = Grid.learn(table)
        follow_up = self._follow_up(grid, cells, survival := read_survival(y), sample_weight)
        unit, staged = survival.unit, (cells != NO_CELL) * counts_of(sample_weight, cells.size)
        time, counts = follow_up.entries["time"], follow_up.entries["count"].cumsum()
        median = time[counts.searchsorted(counts[-1] / 2)]
        horizon = check_horizon(median if self.horizon is None else self.horizon, time[-1], unit)
        staging = Staging.learn(grid, follow_up, settings)
        hierarchy, n_leaves = staging.hierarchy, staging.leaves.size
        if self.n_groups == "auto":
            n_groups = hierarchy.knee(staging.n_events.sum())
        elif (n_groups := checks.check_count("n_groups", self.n_groups)) > n_leaves:
            raise ValueError(
                f"n_groups is {n_groups}, but only {n_leaves} combinations have min_size="
                f"{staging.min_size} patients. Lower one of the two."
            )

        self._staging, self._named, self._unit = staging, table.named, unit
        self._groups = staging.groups(n_groups)
        by_group = follow_up.renumbered(self._groups - 1)
        self._lives = [by_group.life_table(k) for k in range(n_groups)]
        self.n_groups_, self.min_size_, self.horizon_ = n_groups, staging.min_size, horizon
        self.n_features_in_, self.combinations_ = len(grid.factors), grid.names(staging.leaves)
        self.initial_dissimilarity_, self.dissimilarity_ = hierarchy.initial, hierarchy.learnt
        self.linkage_ = hierarchy.linkage
        index = pd.RangeIndex(1, n_leaves + 1, name="n_groups")
        self.c_index_curve_ = pd.Series(hierarchy.c_indices, index, name="c_index")
        self.groups_ = self._describe(follow_up)
        self.training_ = summaries.profile(grid, follow_up, survival, staged)
        return self

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """Each patient's group, from 1 (best); NaN where a level is missing or new.

        With `unknown` factors, it is NaN unless all the matching combinations agree.
        """
        groups = self._mixture(X, unknown).groups
        return np.where(groups == NO_GROUP, np.nan, groups)

    def predict_risk(
        self, X: Any, horizon: float, cause: int | None = None, *, unknown: Names = ()
    ) -> Array:
        """The cumulative incidence in each patient's group; NaN if it is not followed so long.

        With `unknown` factors, the matching combinations are weighed by their training patients.
        """
        mixture, horizon = self._mixture(X, unknown), self._horizon(horizon, cause)
        return mixture.mean(np.array([life.risk_at(horizon)[0] for life in self._lives]))

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        horizon: float,
        cause: int | None = None,
        unknown: Names = (),
    ) -> tuple[Array, Array]:
        """The confidence limits of `predict_risk`. They take the groups as given."""
        mixture = self._mixture(X, unknown)
        low, high = mixture.interval(self._lives, self._horizon(horizon, cause), level)
        return low, high

    def lookup_table(self) -> pd.DataFrame:
        """The staging as a plain table: each combination's levels and its group."""
        check_is_fitted(self)
        names = list(self._staging.grid.factors)
        return self.groups_[[*names, "group"]].sort_values(names, ignore_index=True)

    def survival_curves(self, *, incidence: bool = False, level: float = 0.95) -> dict[int, Curve]:
        """Each group's Kaplan–Meier curve in training, or its cumulative incidence."""
        check_is_fitted(self)
        kind = "net survival" if "net_survival" in self.groups_ else "survival"
        lives = self._lives if incidence else [life.net() for life in self._lives]
        kind = "cumulative incidence" if incidence else kind
        return {k: make_curve(life, kind, level, self._unit) for k, life in enumerate(lives, 1)}

    def level_profiles(self) -> pd.DataFrame:
        """For each level of each factor, the share of its training patients in each group."""
        check_is_fitted(self)
        table = self.groups_
        profiles = {
            name: pd.crosstab(
                table[name], table["group"], table["n_patients"], aggfunc="sum", normalize="index"
            )
            for name in self._staging.grid.factors
        }
        return pd.concat(profiles, names=["factor", "level"])

    def separation(self) -> pd.DataFrame:
        """Each group beside the next, in training: the log-rank `p_value`, and if they `cross`.

        They are `distinct` if p is below 0.05, which is lenient, since these patients formed them.
        They cross if each curve is at some time two standard errors above the other.
        """
        check_is_fitted(self)
        pairs = enumerate(itertools.pairwise(self._lives), 1)
        rows = [(k, k + 1, *assessment.separation(*pair)) for k, pair in pairs]
        table = pd.DataFrame(rows, columns=["group", "next", "p_value", "cross"])
        return table.assign(distinct=table["p_value"] < 0.05)

    def compare(self, X: Any, y: Any, staging: Any) -> assessment.StagingComparison:
        """Set the groups beside another staging: numbers, or an ordered categorical.

        The training patients favour EACCD, so give held-out ones as well.
        """
        checks.check_aligned(X=X, y=y, staging=staging)
        groups, (time, event, _), stages = (
            self._groups_of(X),
            read_survival(y),
            as_column("staging", staging),
        )
        checks.check_lengths(X=groups.size, y=time.size, staging=len(stages))
        if not (getattr(stages.dtype, "ordered", False) or holds_numbers("staging", stages)):
            raise TypeError(
                "staging needs an order: pd.Categorical(staging, [best, …, worst], ordered=True)."
            )
        y = outcome(time, event == self.cause)
        return assessment.compare_stagings(y, groups, pd.Categorical(stages, ordered=True))

    def subset_curves(self, X: Any, y: Any, subsets: Sequence[Sequence[Hashable]]) -> pd.DataFrame:
        """A C-index curve for each subset of the factors, all on the clustered patients."""
        follow_up, curves = self._follow_up_of(X, y, None), {}
        for subset in subsets:
            names = [subset] if isinstance(subset, str) else subset
            for name in names:
                checks.check_choice("A factor", name, self._staging.grid.factors)
            curve = assessment.subset_curve(self._staging, follow_up, self._settings(), names)
            curves[", ".join(map(str, names))] = pd.Series(curve, range(1, curve.size + 1))
        return pd.DataFrame(curves).rename_axis("n_groups")

    def cross_validate(
        self,
        X: Any,
        y: Any,
        *,
        n_folds: int = 5,
        max_groups: int = 20,
        sample_weight: Any = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """The held-out C-index by number of groups, with every step repeated in each fold.

        `c_index` is the mean over the folds, and `sd` their spread. It needs no earlier fit.
        """
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        grid, cells = Grid.learn(Table.of(X))
        follow_up = self._follow_up(grid, cells, read_survival(y), sample_weight)
        settings = self._settings(False)
        rng = np.random.default_rng(seed_sequence(random_state))
        folds = assessment.deal(follow_up, checks.check_count("n_folds", n_folds, 2), rng)
        counts, most = follow_up.entries["count"], checks.check_count("max_groups", max_groups)
        tasks = [
            (grid, follow_up.recounted(counts - f), follow_up.recounted(f), settings, most)
            for f in folds
        ]
        curves = run_tasks(assessment.held_out_curve, tasks, n_jobs, "EACCD", self.progress)
        table = pd.concat(curves, axis=1).dropna().rename_axis("n_groups")
        return pd.DataFrame({"c_index": table.mean(axis=1), "sd": table.std(axis=1)})

    def stability(
        self,
        X: Any,
        y: Any,
        *,
        n_boot: int = 200,
        sample_weight: Any = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """How each combination's group varies when the staging is learnt from resamples.

        `same` and `within_one` are shares of the replicates, each of which has as many groups.
        """
        follow_up, grid = self._follow_up_of(X, y, sample_weight), self._staging.grid
        settings, cells = replace(self._settings(False), min_size=self.min_size_), self._cells()
        seeds = seed_sequence(random_state).spawn(checks.check_count("n_boot", n_boot))
        tasks = [(grid, follow_up, settings, self.n_groups_, cells, seed) for seed in seeds]
        groups = np.array(
            run_tasks(assessment.resampled_groups, tasks, n_jobs, "EACCD", self.progress)
        )
        moves = np.where(
            groups == NO_GROUP, np.int16(2), np.abs(groups - self._groups[cells].astype(np.int16))
        )
        table = self.groups_[[*grid.factors, "group", "basis", "n_patients"]]
        return table.assign(same=(moves == 0).mean(axis=0), within_one=(moves <= 1).mean(axis=0))

    def _without_patients(self) -> Self:
        saved = copy.copy(self)
        if hasattr(self, "_lives"):
            saved._lives = summaries.without_censoring_times(self._lives)
        return saved

    def _settings(self, progress: bool = True) -> Settings:
        options = self.min_size, self.dissimilarity, self.linkage, self.tail, self.rare
        return Settings(*options, progress and self.progress)

    def _follow_up(self, grid: Grid, cells: Array, y: Survival, sample_weight: Any) -> FollowUp:
        time, event, _ = y
        checks.check_lengths(X=cells.size, y=time.size)
        cause = check_cause(y, self.cause)
        kind = np.where(event == cause, DEATH, np.where(event > 0, COMPETING, CENSORED))
        counts = counts_of(sample_weight, time.size)
        columns, kept = [time, kind, cells, counts], (cells != NO_CELL) & (counts > 0)
        if not kept.any():
            raise ValueError("No patient has a known level of every factor. Use fewer factors.")
        if n_gaps := counts[cells == NO_CELL].sum():
            caution(
                f"{n_gaps:,.0f} of {counts.sum():,.0f} patients lack a level, and are left out. To "
                "stage them, give the gaps a level of their own, such as 'unknown'.",
                topic="patients without a level",
                stacklevel=3,
            )
        time, kind, cells, counts = columns if kept.all() else [column[kept] for column in columns]
        return FollowUp.of(time, kind, cells, counts, grid.size)

    def _locate(self, X: Any) -> Array:
        check_is_fitted(self)
        grid = self._staging.grid
        return grid.locate(Table.matching(X, [*grid.factors], self._named, "EACCD"))

    def _groups_of(self, X: Any) -> Array:
        cells = self._locate(X)
        return np.where(cells == NO_CELL, NO_GROUP, self._groups[cells])

    def _horizon(self, horizon: float, cause: int | None) -> float:
        checks.check_choice("cause", self.cause if cause is None else cause, [self.cause])
        return check_horizon(horizon, max(life.time[-1] for life in self._lives), self._unit)

    def _mixture(self, X: Any, unknown: Names) -> Mixture:
        if not (unknown := as_names(unknown)):
            return Mixture.certain(self._groups_of(X), self.n_groups_)
        check_is_fitted(self)
        grid, cells = self._staging.grid, self._cells()
        for name in unknown:
            checks.check_choice("Each of unknown", name, grid.factors)
        known = Grid({name: f for name, f in grid.factors.items() if name not in unknown})
        codes = {name: k + 1 for name, k in zip(grid.factors, grid.levels_of(cells), strict=True)}
        lacking = [p for p in self.training_.binning.predictors if p.name in unknown]
        return Mixture.matching(
            known.locate(Table.matching(X, [*grid.factors], self._named, "EACCD")),
            known.combine((codes[name] for name in known.factors), cells.size),
            self._groups[cells],
            self.groups_["n_patients"].to_numpy(),
            np.prod([p.counts[codes[p.name]] / p.counts.sum() for p in lacking], axis=0),
        )

    def _follow_up_of(self, X: Any, y: Any, sample_weight: Any) -> FollowUp:
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        cells = self._locate(X)
        return self._follow_up(self._staging.grid, cells, read_survival(y), sample_weight)

    def _cells(self) -> Array:
        """The cells that have a group, leaves first."""
        others = self._groups != NO_GROUP
        others[self._staging.leaves] = False
        return np.append(self._staging.leaves, np.flatnonzero(others))

    def _describe(self, follow_up: FollowUp) -> pd.DataFrame:
        cells, (survival, incidence) = self._cells(), follow_up.at(self.horizon_)
        n_patients = follow_up.n_patients[cells].astype(np.int64)
        basis = (n_patients < self.min_size_).astype(np.int8) + (n_patients == 0)
        columns: dict[Hashable, Any] = {
            **self._staging.grid.columns(cells),
            "group": self._groups[cells],
            "basis": pd.Categorical.from_codes(basis, ["clustered", "rare", "unseen"]),
            "n_patients": n_patients,
            "n_events": follow_up.n_events[cells].astype(np.int64),
        }
        if (follow_up.entries["kind"] == COMPETING).any():
            return pd.DataFrame(
                columns | {"net_survival": survival[cells], "incidence": incidence[cells]}
            )
        return pd.DataFrame(columns | {"survival": survival[cells]})
