"""Cuts follow-up into intervals, and patients into their periods at risk."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from crc_fast._core.outcomes import Survival
from crc_fast._kernels.compiler import Array
from crc_fast.bart.problems import LEFT_OUT, Layout, Target
from crc_fast.metrics.curves import LifeTable

DEFAULT_INTERVALS, EVENTS_AN_INTERVAL = 10, 8
MAX_PERIODS = 100_000_000
CERTAIN = 8.0  # a probit, for an interval that nobody outlives
MAX_STEPS = 1000  # of the cohort's curve that are kept for each cause


@dataclass(frozen=True, eq=False)
class Timeline:
    """The intervals of follow-up, and how the cohort's events were spread within each.

    Interval k runs from just after `edges[k]` to `edges[k + 1]`. The first includes time 0.
    """

    edges: Array
    masses: Array  # causes × intervals: the cohort's incidence in each
    steps: Array  # the times at which the curves rise
    progress: Array  # causes × steps: the share of its interval's incidence that has passed

    @property
    def n_intervals(self) -> int:
        return self.edges.size - 1

    @property
    def hazards(self) -> Array:
        """The cohort's, by cause and interval, as the causes take their turns."""
        masses = self.masses.T.ravel()
        alive = np.maximum(1 - (masses.cumsum() - masses), masses)
        return (masses / np.where(masses, alive, 1)).reshape(-1, len(self.masses)).T

    def interval_of(self, times: Any) -> Any:
        return self.edges[1:].searchsorted(times)

    def locate(self, times: Array) -> tuple[Array, Array]:
        """Each time's interval, and by cause, the share of its incidence that has then passed."""
        intervals, step = self.interval_of(times), self.steps.searchsorted(times, "right") - 1
        begun = (step >= 0) & (self.interval_of(self.steps[step]) == intervals)
        return intervals, self.progress[:, step] * begun

    def passed(self, horizon: float) -> Array:
        """Causes × intervals: the share of each one's incidence that falls by the horizon."""
        (interval,), shares = self.locate(np.array([horizon]))
        order = np.arange(self.n_intervals)
        return np.where(order == interval, shares, order < interval)

    def time_lost(self, horizon: float) -> Array:
        """Causes × intervals: the mean time from an event in each to the horizon."""
        intervals = self.interval_of(self.steps)
        same = np.diff(intervals, prepend=-1) == 0
        rises = self.progress - same * np.roll(self.progress, 1, axis=1)
        lost = rises * (horizon - self.steps).clip(min=0)
        return np.array([np.bincount(intervals, row, self.n_intervals) for row in lost])

    @classmethod
    def of(cls, edges: Array, times: Array, incidence: Array) -> Self:
        """From the cohort's curves, causes × times. Long ones are thinned to even steps."""
        ends = times.searchsorted(edges[1:])
        levels = np.arange(1, MAX_STEPS + 1) / MAX_STEPS
        rises = [curve.searchsorted(levels * curve[-1]) for curve in incidence]
        kept = np.unique(np.concatenate([ends, *rises]))
        intervals, at_edges = ends.searchsorted(kept), np.pad(incidence[:, ends], ((0, 0), (1, 0)))
        before, within = at_edges[:, intervals], np.diff(at_edges)[:, intervals]
        progress = (incidence[:, kept] - before) / np.where(within, within, 1)
        return cls(edges, np.diff(at_edges), times[kept], progress)


def choose_edges(y: Survival, n_intervals: int | None) -> Array:
    """Intervals with equal numbers of events, as far as ties allow.

    The last is cut again where a quarter of its patients are left. It ends with follow-up, where
    the curve can drop to 0 on one death, and a hazard of 1 would tell nothing of the predictors.
    """
    events = np.sort(y.time[y.event > 0])
    n = n_intervals or min(max(events.size // EVENTS_AN_INTERVAL, 1), DEFAULT_INTERVALS)
    inner = events[(np.arange(1, n) * events.size - 1) // n]
    inner = inner[inner < events[-1]]
    tail = np.quantile(y.time[y.time > inner.max(initial=-1)], 0.75)
    inner = np.unique(np.append(inner, events[events <= tail][-1:]))
    return np.concatenate([[0], inner[inner < events[-1]], [y.time.max()]])


def count_as_survivors(before: Array, at_exit: Array, after: Array) -> Array:
    """Which censored patients, in order of time, count as surviving the interval they left in.

    Given the cohort's survival around each, `chance` is the share that must count for events ÷
    rows to be the Kaplan–Meier hazard. It is the part of the interval's risk that they lived
    through, so no subgroup is biased by when it was censored. Shares add up to whole patients.
    """
    chance = (before - at_exit) * after / ((before - after) * at_exit)
    return np.diff(np.rint(chance.cumsum()), prepend=0) > 0


def cut_follow_up(y: Survival, n_intervals: int | None) -> tuple[Array, Timeline, Layout]:
    """Also give the causes. A row's outcome is 0 if survived, else 1 + a cause's position."""
    if not (causes := np.unique(y.event[y.event > 0]).astype(np.int64)).size:
        raise ValueError("Every patient is censored, so there is no hazard to model.")
    ones, edges = np.ones(y.time.size), choose_edges(y, n_intervals)
    lives = [
        LifeTable.of(y.time, y.event == c, (y.event > 0) & (y.event != c), ones) for c in causes
    ]
    times, incidence = lives[0].time, np.array([life.incidence()[0] for life in lives])
    timeline, survival = Timeline.of(edges, times, incidence), 1 - incidence.sum(axis=0)

    exits = timeline.interval_of(y.time)
    censored = np.flatnonzero(y.event == 0)
    censored = censored[np.argsort(y.time[censored], kind="stable")]
    at_edges = np.append(1, survival[times.searchsorted(edges[1:])])
    n_periods = exits + (y.event > 0)
    n_periods[censored] += count_as_survivors(
        at_edges[exits[censored]],
        survival[times.searchsorted(y.time[censored])],
        at_edges[exits[censored] + 1],
    )
    if n_periods.sum() > MAX_PERIODS:
        raise ValueError(
            f"The patients have {n_periods.sum():,} periods at risk, and the limit is "
            f"{MAX_PERIODS:,}. Choose fewer n_intervals than {timeline.n_intervals}."
        )

    endings = (causes.searchsorted(y.event) + 1).astype(np.int8) * (y.event > 0)
    at_risk = [np.flatnonzero(n_periods > k).astype(np.int32) for k in range(timeline.n_intervals)]
    return (
        causes,
        timeline,
        Layout(
            outcomes=np.concatenate(
                [endings[rows] * (exits[rows] == k) for k, rows in enumerate(at_risk)]
            ),
            patients=np.concatenate(at_risk),
            intervals=np.arange(len(at_risk), dtype=np.int8).repeat(
                [rows.size for rows in at_risk]
            ),
        ),
    )


def intervals_with(layout: Layout, position: int) -> Array:
    """The intervals in which a cause occurs. In the others its hazard is 0, as in a Cox model."""
    assert layout.intervals is not None
    return np.unique(layout.intervals[layout.outcomes == position + 1])


def hazard_target(layout: Layout, position: int) -> Target:
    """A cause's hazard is among the periods that no earlier cause has ended."""
    assert layout.intervals is not None
    strata, used = (
        np.full(layout.intervals.max() + 1, LEFT_OUT, np.int8),
        intervals_with(layout, position),
    )
    strata[used] = np.arange(used.size)
    taken = (layout.outcomes > 0) & (layout.outcomes <= position)
    return Target(
        layout.outcomes == position + 1, np.where(taken, LEFT_OUT, strata[layout.intervals])
    )


def corrections(timeline: Timeline, layout: Layout, position: int) -> Array:
    """What takes the probit of a cause's rate in the rows to that of its Aalen–Johansen hazard.

    They differ where censoring within an interval hides more of one cause than of another.
    """
    rates = layout.offset(hazard_target(layout, position))
    hazards = timeline.hazards[position, intervals_with(layout, position)]
    return np.where(hazards < 1 - 1e-9, ndtri(hazards) - rates, CERTAIN)
