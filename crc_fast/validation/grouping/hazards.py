"""Outcomes by group: curves, log-rank tests and hazard ratios."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc
from scipy.stats import binomtest

from crc_fast._core import checks
from crc_fast._core.columns import Levels, holds_numbers, label_key
from crc_fast._core.outcomes import Survival
from crc_fast._core.table import Table, as_column
from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import MISSING, Design
from crc_fast.linear.likelihood import Coefficients
from crc_fast.linear.matrices import take_rows
from crc_fast.linear.risk_sets import RiskSets, Shares
from crc_fast.metrics.curves import Curve, life_table, make_curve
from crc_fast.metrics.significance import chi_squared, log_rank

ALL = "all"  # the `stage` of a row about the whole cohort
MAX_STAGES = 30
TEST = ["statistic", "df", "p_value"]
RATIO = ["hazard_ratio", "low", "high", "p_value", "coefficient", "se", "note"]
NO_RATIO = (*[np.nan] * 6, "too few patients")

Row = tuple[Any, ...]


@dataclass(frozen=True, eq=False, repr=False)
class GroupOutcomes:
    """How the risk groups fared in one cohort. In each table, `stage` is "all" for all of it.

    Attributes
    ----------
    summary : by `stage` and `group`: `patients`, `events`, the mean `predicted` risk, and the
        `observed` risk at the horizon with its interval, `low` to `high`
    curves : each group's survival, or its cumulative incidence if causes compete
    log_rank : all groups together, and each pair
    hazard_ratios : by `analysis`, `stage`, `group` and `reference`
    proportional_hazards : a test of each Cox model's groups; a small p means that their hazard
        ratios change with time
    interaction : likelihood-ratio tests that the groups' hazard ratios are the same in each stage
    n_held_out : the patients who were in training, and are grouped by their out-of-fold risk

    For an outcome that is a class, there is only the summary.
    """

    summary: pd.DataFrame
    curves: dict[str, Curve]
    log_rank: pd.DataFrame
    hazard_ratios: pd.DataFrame
    proportional_hazards: pd.DataFrame
    interaction: pd.DataFrame
    horizon: float | None
    n_held_out: int

    def __repr__(self) -> str:
        at = "" if self.horizon is None else f" at {self.horizon:g}"
        held_out = f" ({self.n_held_out:,} patients out of fold)" if self.n_held_out else ""
        tables = {
            f"Risk{at}{held_out}": self.summary,
            "Log-rank": self.log_rank,
            "Hazard ratios": self.hazard_ratios.drop(columns=["coefficient", "se"]),
            "Proportional hazards": self.proportional_hazards,
            "Risk × stage": self.interaction,
        }
        return "\n\n".join(
            f"{title}\n{table.to_string(index=False, float_format='{:.3g}'.format)}"
            for title, table in tables.items()
            if len(table)
        )


@dataclass(frozen=True, eq=False)
class Grouped:
    """A cohort's groups, as positions among `labels`, and what else is known of its patients."""

    group: Array
    labels: tuple[str, ...]
    risk: Array
    stage: pd.Categorical | None
    covariates: Array | None

    def parts(self) -> Iterator[tuple[str, Array]]:
        """The rows of the whole cohort, and then of each stage."""
        yield ALL, np.arange(self.group.size)
        if self.stage is not None:
            for code, name in enumerate(self.stage.categories):
                yield name, np.flatnonzero(self.stage.codes == code)

    def cells(self) -> Iterator[tuple[str, str, Array]]:
        for (stage, rows), (k, label) in itertools.product(self.parts(), enumerate(self.labels)):
            yield stage, label, rows[self.group[rows] == k]

    def summary(self, case: Array, observed: list[Row]) -> pd.DataFrame:
        rows = [
            (stage, label, at.size, case[at].sum(), self.risk[at].mean() if at.size else np.nan)
            for stage, label, at in self.cells()
        ]
        counts = pd.DataFrame(rows, columns=["stage", "group", "patients", "events", "predicted"])
        return counts.join(pd.DataFrame(observed, columns=["observed", "low", "high"]))


def read_stage(table: Table, stage: Any) -> pd.Categorical | None:
    """Patients with no stage make a last one of their own."""
    if stage is None:
        return None
    column = table.column(stage) if np.isscalar(stage) else as_column("stage", stage)
    checks.check_lengths(X=table.n_rows, stage=len(column))
    if holds_numbers("stage", column):
        column = pd.Categorical(column, ordered=True)
    levels, codes = Levels.learn("stage", column, MAX_STAGES)
    names = [*(label_key(k) if isinstance(k, float) else str(k) for k in levels.labels), MISSING]
    if ALL in names:
        raise ValueError(
            f"stage has a level {ALL!r}, which stands for the whole cohort. Rename it."
        )
    return pd.Categorical.from_codes((codes - 1) % len(names), names).remove_unused_categories()


def read_covariates(table: Table, covariates: Any) -> Array | None:
    if covariates is None:
        return None
    if isinstance(covariates, str | list | tuple | pd.Index):
        names = [covariates] if isinstance(covariates, str) else covariates
        covariates = {name: table.column(name) for name in names}
    given = Table.of(covariates.to_frame() if isinstance(covariates, pd.Series) else covariates)
    checks.check_lengths(X=table.n_rows, covariates=given.n_rows)
    return Design.learn(given).matrix(given)


def tables(
    log_ranks: list[Row], ratios: list[Row], drifts: list[Row], interactions: list[Row]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    return (
        pd.DataFrame(log_ranks, columns=["stage", "group", "reference", *TEST]),
        pd.DataFrame(ratios, columns=["analysis", "stage", "group", "reference", *RATIO]),
        pd.DataFrame(drifts, columns=["analysis", "stage", *TEST]),
        pd.DataFrame(interactions, columns=["analysis", *TEST]),
    )


def class_outcomes(cohort: Grouped, case: Array, level: float, n_held_out: int) -> GroupOutcomes:
    observed: list[Row] = [
        (case[at].mean(), *binomtest(case[at].sum(), at.size).proportion_ci(level, "wilson"))
        if at.size
        else (np.nan,) * 3
        for _, _, at in cohort.cells()
    ]
    summary = cohort.summary(case, observed)
    return GroupOutcomes(summary, {}, *tables([], [], [], []), None, n_held_out)


def survival_outcomes(
    cohort: Grouped,
    y: Survival,
    cause: int,
    horizon: float | None,
    censor: bool,
    level: float,
    n_held_out: int,
) -> GroupOutcomes:
    time, event = y.time, y.event
    kind = "cumulative incidence" if ((event > 0) & (event != cause)).any() else "survival"
    if censor and horizon is not None:
        time, event = np.minimum(time, horizon), event * (time <= horizon)
    case, curves, observed = event == cause, {}, []
    for stage, label, at in cohort.cells():
        figures: Row = (np.nan,) * 3
        if at.size:
            life = life_table(time[at], case[at], (event[at] > 0) & ~case[at], None)
            curve = make_curve(life, kind, level, y.unit)
            if stage == ALL:
                curves[label] = curve
            if horizon is not None and not np.isnan(life.risk_at(horizon)[0]):
                so_far = curve.table[curve.table["time"] <= horizon]
                value, low, high = so_far.iloc[-1][["value", "low", "high"]]
                if low == high:  # with no events, or no survivors: that is no certainty
                    low = high = np.nan
                figures = (
                    (1 - value, 1 - high, 1 - low) if kind == "survival" else (value, low, high)
                )
        observed.append(figures)

    log_ranks: list[Row] = []
    ratios: list[Row] = []
    drifts: list[Row] = []
    for stage, at in cohort.parts():
        group, sets = cohort.group[at], RiskSets(time[at], case[at])
        present = np.flatnonzero(np.bincount(group))
        names = [cohort.labels[k] for k in present]
        pairs = list(itertools.combinations(range(present.size), 2))
        events, at_risk = (counts[:, present] for counts in sets.tally(group))
        log_ranks.append((stage, ALL, "", *log_rank(events, at_risk)))
        for a, b in pairs if len(pairs) > 1 and stage == ALL else []:
            test = log_rank(events[:, [a, b]], at_risk[:, [a, b]])
            log_ranks.append((stage, names[b], names[a], *test))
        if not pairs:
            continue
        unit = np.eye(present.size)[:, 1:]
        models = {
            "pairwise": (
                dummies(group),
                {(names[b], names[a]): unit[b] - unit[a] for a, b in pairs},
            ),
            "trend": (group[:, None].astype(float), {("each", "the one below"): np.ones(1)}),
        }
        adjustments = {"": np.empty((at.size, 0))}
        if cohort.covariates is not None:
            adjustments[", adjusted"] = take_rows(cohort.covariates, at)
        for suffix, others in adjustments.items():
            for name, (columns, contrasts) in models.items():
                # The groups come last, so it is they that are lost if the covariates explain them.
                matrix, ours = np.vstack([others.T, columns.T]).T, slice(others.shape[1], None)
                try:
                    fit = Coefficients.fit(matrix, sets)
                except ValueError:  # more columns than patients, or no convergence
                    if stage == ALL:
                        raise
                    ratios += [(name + suffix, stage, *pair, *NO_RATIO) for pair in contrasts]
                    drifts.append((name + suffix, stage, np.nan, 0, np.nan))
                    continue
                padded = np.pad([*contrasts.values()], [(0, 0), (others.shape[1], 0)])
                table = fit.table(level, padded).itertuples(index=False)
                for pair, row in zip(contrasts, table, strict=True):
                    ratios.append((name + suffix, stage, *pair, *row))
                drifts.append((name + suffix, stage, *drift(fit, matrix, sets, ours)))
    interactions: list[Row] = []
    if cohort.stage is not None:
        joint, interactions = crossed(cohort, cohort.stage, time, case, level)
        ratios += joint
    results = tables(log_ranks, ratios, drifts, interactions)
    return GroupOutcomes(cohort.summary(case, observed), curves, *results, horizon, n_held_out)


def dummies(codes: Array) -> Array:
    """A column for each code that occurs, but the least."""
    return (codes == np.flatnonzero(np.bincount(codes))[1:, None]).T.astype(float)


def drift(
    fit: Coefficients, matrix: Array, sets: RiskSets, tested: slice
) -> tuple[float, int, float]:
    """Grambsch and Therneau's score test that coefficients do not move with 1 − Kaplan–Meier."""
    at = np.flatnonzero(np.isin(np.flatnonzero(fit.used), np.arange(fit.used.size)[tested]))
    if not at.size or sets.times.size < 2 or fit.table(0.95)["se"][tested].isna().all():
        return np.nan, 0, np.nan
    matrix = sets.arrange(matrix[:, fit.used])
    matrix -= matrix.mean(axis=0)
    shares = Shares(sets, matrix, np.exp(matrix @ fit.values[fit.used]))
    surviving = np.cumprod(1 - sets.ties / (sets.rows.size - sets.starts))
    clock = 1 - np.append(1, surviving)[sets.at]
    clock -= clock.mean()
    score = clock @ (take_rows(matrix, sets.events) - shares.means)[:, at]
    shared, own = (shares.information(clock**power)[at] for power in (1, 2))
    explained = shared @ fit.covariance[np.ix_(fit.used, fit.used)] @ shared.T
    return chi_squared(score, own[:, at] - explained)


def crossed(
    cohort: Grouped, stage: pd.Categorical, time: Array, case: Array, level: float
) -> tuple[list[Row], list[Row]]:
    """Each group of each stage against the first of them all, and the tests of interaction."""
    group, stages, n = cohort.group, dummies(stage.codes), len(cohort.labels)
    cell = stage.codes.astype(np.int64) * n + group
    cells, sets = np.flatnonzero(np.bincount(cell)), RiskSets(time, case)
    first, *others = [(stage.categories[k // n], cohort.labels[k % n]) for k in cells]
    joint = Coefficients.fit(dummies(cell), sets)
    ratios = [
        ("risk × stage", *names, "{1} in {0}".format(*first), *row)
        for names, row in zip(others, joint.table(level).itertuples(index=False), strict=True)
    ]
    slopes = Coefficients.fit(np.vstack([stages.T, group, stages.T * group]).T, sets)
    tests: list[Row] = []
    for name, columns, full in ("pairwise", dummies(group), joint), ("trend", group, slopes):
        additive = Coefficients.fit(np.vstack([stages.T, columns.T]).T, sets)
        df = int(full.used.sum() - additive.used.sum())
        statistic = max(0.0, 2 * (full.log_likelihood - additive.log_likelihood)) if df else np.nan
        tests.append((name, statistic, df, chdtrc(df, statistic)))
    return ratios, tests
