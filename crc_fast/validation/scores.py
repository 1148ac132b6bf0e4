"""From held-out risks to figures, and to intervals that allow for shared training patients."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, stdtr, stdtrit

from crc_fast._core.checks import check_level
from crc_fast._core.risk import Risks
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.censoring import Known, weigh
from crc_fast.metrics.cohort import NO_EVENT, Cohort
from crc_fast.metrics.concordance import Concordance
from crc_fast.metrics.logistic import Coefficient
from crc_fast.metrics.measures import Measure, OfMeans
from crc_fast.metrics.prediction_error import brier_measure
from crc_fast.metrics.reliability import EDGE
from crc_fast.metrics.roc import AUC

RANKING = ["auc", "c_index"]
CALIBRATION = ["calibration_slope", "observed_expected"]
METRICS = [*RANKING, "brier", "scaled_brier", *CALIBRATION]
LEAST = {"scaled_brier": -np.inf, "calibration_slope": -np.inf}  # else 0
MOST = dict.fromkeys(CALIBRATION, np.inf)  # else 1
ALONE = -1  # in place of a rival, for a learner's own figure
KEYS = ["learner", "rival", "metric"]
COLUMNS = [*KEYS, "value", "variance", "n"]


def status_weights(cohort: Cohort) -> Known | None:
    """None where there is no horizon, or nothing is known of how many reach it."""
    if cohort.time is not None:
        last = cohort.time.max()
        cut_short = np.isfinite(last) and (cohort.event[cohort.time == last] == NO_EVENT).any()
        if cut_short or not cohort.support:
            return None
    return None if cohort.case.all() else weigh(cohort)


def measures(cohort: Cohort, risks: Risks, weights: Known | None) -> Iterator[tuple[str, Measure]]:
    """Those that these patients define."""
    values, case = risks.values, cohort.case
    if weights and case.any():
        yield "auc", AUC(cohort, values, weights)
    if cohort.time is not None and case.any():
        first = cohort.time[case].min()
        if ((cohort.time > first) | (~case & ((cohort.time == first) | (cohort.event > 0)))).any():
            yield "c_index", Concordance(cohort, values)
    if weights and risks.probabilities:
        yield "brier", brier_measure(cohort, values, weights)
        yield "observed_expected", OfMeans(weights, lambda: [case, values], np.divide)
        if case.any():
            yield "scaled_brier", brier_measure(cohort, values, weights, scaled=True)
            if np.ptp(x := logit(values.clip(EDGE, 1 - EDGE))) > 1e-9:
                line = np.array([np.ones_like(x), x - x.mean()])
                yield "calibration_slope", Coefficient(weights, case, line)


def figures(cohort: Cohort, rows: Array, answers: Sequence[Risks]) -> list[tuple[Any, ...]]:
    """`COLUMNS` for each learner and each pair, on those of `rows` whom all could score."""
    scored = ~np.any([np.isnan(answer.values) for answer in answers], axis=0)
    if (n := int(scored.sum())) < 2:
        return []
    part = cohort.take(rows[scored])
    weights, found = status_weights(part), []
    for answer in answers:
        made = measures(part, answer._replace(values=answer.values[scored]), weights)
        found.append({name: (m, m.influence()) for name, m in made if np.isfinite(m.value)})
    table = [
        (k, ALONE, name, measure.value, measure.variance(influence, part), n)
        for k, own in enumerate(found)
        for name, (measure, influence) in own.items()
    ]
    for j, k in combinations(range(len(found)), 2):
        for name in found[j].keys() & found[k].keys() - set(CALIBRATION):
            (a, of_a), (b, of_b) = found[j][name], found[k][name]
            table.append((j, k, name, a.value - b.value, a.variance(of_a - of_b, part), n))
    return table


def figure_table(cohort: Cohort, sets: Sequence[tuple[Array, Sequence[Risks]]]) -> pd.DataFrame:
    """The figures of several sets of patients, numbered in the column `set`."""
    cohort = replace(cohort, scores=[])
    rows = [(k, *row) for k, given in enumerate(sets) for row in figures(cohort, *given)]
    return pd.DataFrame(rows, columns=["set", *COLUMNS]).astype({"value": float, "variance": float})


def averaged(table: pd.DataFrame) -> pd.DataFrame:
    """By `KEYS`: the mean, the mean variance within a set, and the variance between sets."""
    groups = table.groupby(KEYS)
    return pd.DataFrame(
        {
            "value": groups["value"].mean(),
            "variance": groups["variance"].mean(),
            "between": groups["value"].var(),
            "n_folds": groups.size(),
        }
    )


def is_ranking(summary: pd.DataFrame) -> Array:
    return summary.index.get_level_values("metric").isin(RANKING)


def over_folds(folds: pd.DataFrame, overlap: float) -> pd.DataFrame:
    """The mean of J folds, with the variance (1 / J + `overlap`) s² of Nadeau and Bengio (2003).

    `overlap` is the ratio of held-out to training patients. A few stratified folds can agree by
    chance or by design, so s² is never less than the sampling variance within one.
    """
    summary = averaged(folds)
    spread = np.fmax(summary["variance"], summary["between"])
    return summary.assign(variance=(1 / summary["n_folds"] + overlap) * spread)


def over_repeats(
    repeats: pd.DataFrame, folds: pd.DataFrame, per_repeat: float, overlap: float
) -> pd.DataFrame:
    """The same for figures that pool a repeat's folds. One fold says little of calibration."""
    summary = averaged(repeats)
    between = averaged(folds[folds["metric"].isin(["brier", "scaled_brier"])])["between"]
    spread = np.fmax(summary["variance"], summary["between"]) * per_repeat
    spread = np.fmax(spread, between.reindex(summary.index))
    n_folds = (summary["n_folds"] * per_repeat).round().astype(int)
    return summary.assign(variance=(1 / n_folds + overlap) * spread, n_folds=n_folds)


def over_centres(centres: pd.DataFrame, pooled: pd.DataFrame) -> pd.DataFrame:
    """Centres count by their size, and are the independent units."""
    rows = {}
    for key, part in centres.groupby(KEYS):
        shares, k = part["n"] / part["n"].sum(), len(part)
        value = shares @ part["value"]
        between = shares**2 @ (part["value"] - value) ** 2 * k / max(k - 1, 1)
        within = shares**2 @ part["variance"].fillna(0)
        rows[key] = value, max(between, within), k, k - 1 or np.inf
    index = pd.MultiIndex.from_tuples(list(rows), names=KEYS)
    summary = pd.DataFrame(list(rows.values()), index, ["value", "variance", "n_folds", "df"])
    whole = averaged(pooled)["value"].reindex(index)
    return summary.assign(value=summary["value"].where(is_ranking(summary) | whole.isna(), whole))


def corrected(
    apparent: pd.DataFrame, own: pd.DataFrame, original: pd.DataFrame, unseen: pd.DataFrame
) -> pd.DataFrame:
    """The apparent figure less its optimism (Harrell et al. 1996), beside the out-of-bag one."""
    keys, summary = ["set", *KEYS], averaged(apparent)
    gaps = (own.set_index(keys)["value"] - original.set_index(keys)["value"]).groupby(KEYS)
    spread = np.fmax(summary["variance"], gaps.var().reindex(summary.index))
    summary = summary.assign(
        apparent=summary["value"],
        optimism=gaps.mean(),
        out_of_bag=averaged(unseen)["value"],
        n_folds=gaps.count(),
    )
    return summary.assign(
        value=summary["value"] - summary["optimism"], variance=spread * (1 + 1 / summary["n_folds"])
    )


def with_intervals(summary: pd.DataFrame, level: float) -> pd.DataFrame:
    """A row for each of `KEYS`, in order. Only a difference has a use for its `p_value`."""
    table = summary.reset_index()
    value, se, df = (
        table["value"],
        np.sqrt(table["variance"].clip(lower=0)),
        table.get("df", np.inf),
    )
    half, own = -stdtrit(df, check_level(level)) * se, table["rival"] == ALONE
    least = np.where(own, [LEAST.get(name, 0) for name in table["metric"]], -np.inf)
    most = np.where(own, [MOST.get(name, 1) for name in table["metric"]], np.inf)
    extras = [name for name in ("apparent", "optimism", "out_of_bag", "n_folds") if name in table]
    table = table.assign(
        se=se,
        low=np.clip(value - half, least, most),
        high=np.clip(value + half, least, most),
        p_value=np.where((value == 0) & (se == 0), 1, 2 * stdtr(df, -value.abs() / se)),
        order=[METRICS.index(name) for name in table["metric"]],
    )
    table = table.sort_values(["learner", "rival", "order"])
    return table[[*KEYS, "value", "se", "low", "high", "p_value", *extras]]


def labelled(table: pd.DataFrame, labels: dict[str, Any]) -> pd.DataFrame:
    """With some constant columns in front."""
    return table.assign(**labels)[[*labels, *table.columns]]


def scores_of(table: pd.DataFrame, learner: int = 0) -> pd.DataFrame:
    """One learner's rows, by metric."""
    own = table[(table["learner"] == learner) & (table["rival"] == ALONE)]
    return own.drop(columns=["learner", "rival", "p_value"], errors="ignore").set_index("metric")
