"""Checks a measure's inputs, and holds them as cells: rows that each stand for some patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers, check_classes
from crc_fast._core.outcomes import check_cause, check_horizon, is_survival, read_survival
from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array
from crc_fast._kernels.ranks import Ranking, break_ties, merge_runs, rank
from crc_fast.metrics.estimate import warn_if_few

NO_EVENT, CASE, COMPETING = range(3)


@dataclass(frozen=True, eq=False)
class Cohort:
    event: Array  # NO_EVENT, CASE or COMPETING, by the horizon
    time: Array | None  # infinite for those who outlast the horizon; None for a class
    scores: Sequence[Array]
    counts: Array
    clusters: Array | None
    support: dict[str, int]  # the events and the number at risk, where there is a horizon

    @cached_property
    def case(self) -> Array:
        return self.event == CASE

    @cached_property
    def timeline(self) -> Ranking:
        """By time; at equal times, events precede censorings."""
        assert self.time is not None
        return break_ties(rank(self.time), self.event == NO_EVENT)

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            event=self.event[rows],
            time=None if self.time is None else self.time[rows],
            scores=[score[rows] for score in self.scores],
            counts=self.counts[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
        )

    def collapsed(self, exact_times: bool) -> Self:
        """One cell for each distinct row, in order of time and then of event.

        Without `exact_times`, censorings count as equal where no event comes between them.
        """
        key = self.event.astype(float)
        if self.time is not None:
            telling = exact_times | (self.event != NO_EVENT) | np.isinf(self.time)
            key += 3.0 * merge_runs(self.timeline.ranks, telling)
        for column in [*self.scores, *([] if self.clusters is None else [self.clusters])]:
            if key.max() * key.size > 2**52:
                key = rank(key).ranks.astype(float)
            ranking = rank(column)
            key = key * ranking.n_distinct + ranking.ranks
        order, cells, _ = rank(key)
        sizes = np.bincount(cells)
        first_rows = order[sizes.cumsum() - sizes]
        return replace(self.take(first_rows), counts=np.bincount(cells, self.counts))

    def until(self, horizon: float) -> Self:
        """What is known at a horizon."""
        assert self.time is not None
        beyond = self.time > horizon
        if not beyond.any():  # follow-up stops here, and those censored now have lasted
            beyond = (self.time == horizon) & (self.event == NO_EVENT)
        event = np.where(beyond, np.int8(NO_EVENT), self.event)
        support = {
            "n_events": int((self.counts * (event == CASE)).sum()),
            "n_at_risk": int((self.counts * (self.time >= horizon)).sum()),
        }
        return replace(self, event=event, time=np.where(beyond, np.inf, self.time), support=support)


def checked_cohort(
    y: Any,
    scores: dict[str, Any],
    *,
    horizon: float | None = None,
    cause: int = 1,
    target: Any = None,
    cluster: Any = None,
    sample_weight: Any = None,
    probabilities: bool = False,
) -> Cohort:
    """Check all that is given by row."""
    checks.check_aligned(y=y, **scores, cluster=cluster, sample_weight=sample_weight)
    time = unit = None
    if is_survival(y):
        if target is not None:
            raise ValueError("target= names a class. For a survival outcome, pass cause=.")
        time, causes, unit = survival = read_survival(y)
        event = np.where(
            causes == check_cause(survival, cause), np.int8(CASE), np.sign(causes) * COMPETING
        )
    else:
        if horizon is not None or cause != 1:
            raise TypeError("horizon= and cause= need a survival outcome: cf.outcome(time, event).")
        event, scores = read_classes(y, scores, target)
    columns = {name: read_score(name, score, probabilities) for name, score in scores.items()}
    checks.check_lengths(y=event.size, **{name: column.size for name, column in columns.items()})
    counts = (
        np.ones(event.size)
        if sample_weight is None
        else checks.as_counts(sample_weight, event.size)
    )
    clusters = None if cluster is None else read_clusters(cluster, counts)
    cohort = Cohort(event, time, [*columns.values()], counts, clusters, {})
    if sample_weight is not None:
        cohort = cohort.take(np.flatnonzero(counts))
    if cohort.time is not None and horizon is not None:
        cohort = cohort.until(check_horizon(horizon, cohort.time.max(), unit))
    if not cohort.case.any():
        raise ValueError(
            f"There is no event{'' if horizon is None else f' by the horizon of {horizon:g}'}."
        )
    if horizon is not None:
        n_beyond = int((cohort.counts * (cohort.time == np.inf)).sum())  # the weights rest on them
        warn_if_few(horizon, cohort.support["n_events"], n_beyond)
    return cohort


def read_classes(y: Any, scores: dict[str, Any], target: Any) -> tuple[Array, dict[str, Any]]:
    """Mark the cases. From a matrix of scores, as from `predict_proba`, take the target's."""
    labels = np.asarray(as_column("y", y))
    checks.check_present("y", labels)
    if (
        labels.dtype.kind in "biuf"
        and ((labels == (low := labels.min())) | (labels == (high := labels.max()))).all()
    ):
        classes = sorted({low.item(), high.item()})
    else:
        classes = sorted(pd.unique(labels).tolist())
    check_classes(classes)
    if len(classes) == 1:
        raise ValueError(f"y has only one class ({classes[0]!r}); it needs cases and controls.")
    wide = {name for name, score in scores.items() if np.shape(score)[1:] == (len(classes),)}
    if target is None:
        if len(classes) > 2 or (isinstance(classes[0], str) and len(wide) < len(scores)):
            raise ValueError(
                f"Say which class is the case with target=: y has {checks.listed(classes)}."
            )
        target = classes[1]
    checks.check_choice("target", target, classes)
    chosen = {name: class_column(name, scores[name], classes, target) for name in wide}
    return (labels == target).view(np.int8), scores | chosen


def class_column(name: str, matrix: Any, classes: list[Any], target: Any) -> Any:
    """A frame's columns go by their labels, unless it has none."""
    if not isinstance(matrix, pd.DataFrame) or [*matrix.columns] == [*range(len(classes))]:
        return np.asarray(matrix)[:, classes.index(target)]
    if set(matrix.columns) != set(classes):
        raise ValueError(
            f"{name} has the columns {checks.listed(matrix.columns)}. Pass one column, or one "
            f"for each class: {checks.listed(classes)}."
        )
    return matrix.iloc[:, matrix.columns.tolist().index(target)]


def read_score(name: str, score: Any, probabilities: bool) -> Array:
    column = as_column(name, score)
    if getattr(column.dtype, "ordered", False):  # stages, risk groups
        levels = column.categories
        numeric = levels.dtype.kind in "iuf" and (probabilities or levels.is_monotonic_increasing)
        if numeric or not probabilities:
            column = np.append(levels if numeric else range(levels.size), np.nan)[column.codes]
    values = as_numbers(name, column, allow_infinite=True)
    checks.check_present(name, values)
    if probabilities and not 0 <= values.min() <= values.max() <= 1:
        raise ValueError(
            f"{name} must hold probabilities from 0 to 1, but runs from {values.min():g} to "
            f"{values.max():g}."
        )
    return values


def read_clusters(cluster: Any, counts: Array) -> Array:
    labels = as_column("cluster", cluster)
    checks.check_lengths(y=counts.size, cluster=len(labels))
    checks.check_present("cluster", labels)
    numbers = np.zeros(counts.size, np.intp)
    numbers[counts > 0], names = pd.factorize(labels[counts > 0])
    if len(names) < 2:
        raise ValueError("cluster has only one value; errors between clusters need at least two.")
    return numbers
