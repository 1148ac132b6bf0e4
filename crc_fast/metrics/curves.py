"""Kaplan–Meier and Aalen–Johansen curves."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crc_fast._core import checks
from crc_fast._core.outcomes import check_cause, check_horizon, read_survival
from crc_fast._kernels.compiler import Array
from crc_fast._kernels.ranks import rank
from crc_fast.metrics.estimate import Estimate, warn_if_few


class LifeTable(NamedTuple):
    """Counts at each distinct time."""

    time: Array
    events: Array  # of the cause in question
    competing: Array
    censored: Array

    @classmethod
    def of(cls, time: Array, case: Array, competing: Array, counts: Array) -> "LifeTable":
        _, ranks, n_times = rank(time)
        times = np.empty(n_times)
        times[ranks] = time
        table = np.bincount(3 * ranks + case + 2 * competing, counts, 3 * n_times).reshape(-1, 3)
        return cls(times, table[:, 1], table[:, 2], table[:, 0])

    @property
    def at_risk(self) -> Array:
        return (self.events + self.competing + self.censored)[::-1].cumsum()[::-1]

    def net(self) -> "LifeTable":
        """With the competing events censored."""
        return self._replace(competing=0 * self.competing, censored=self.censored + self.competing)

    def risk_at(self, horizon: float) -> tuple[float, float]:
        """The incidence and its error; NaN if follow-up ends sooner, with someone event-free."""
        if self.time[-1] < horizon and self.censored[-1]:
            return np.nan, np.nan
        risk, se = (np.append(0, column) for column in self.incidence())
        passed = self.time.searchsorted(horizon, "right")
        return float(risk[passed]), float(se[passed])

    def incidence(self) -> tuple[Array, Array]:
        """The Aalen–Johansen estimate, and its error by the delta method.

        With nothing competing, they are 1 − Kaplan–Meier and Greenwood's error.
        """
        n, ours, ended = self.at_risk, self.events, self.events + self.competing
        before = np.cumprod(np.append(1, 1 - ended / n)[:-1])  # event-free, just before each time
        risk = np.cumsum(before * ours / n)
        # Σ a (risk − risk_j)² − 2 b (risk − risk_j) + c over the earlier times j, multiplied out
        a = np.divide(ended, n * (n - ended), out=np.zeros(n.size), where=ended < n)
        b, c = before * ours / n**2, before**2 * ours * (n - ours) / n**3
        constant, linear = np.cumsum(a * risk**2 + 2 * b * risk + c), np.cumsum(a * risk + b)
        variance = risk**2 * np.cumsum(a) - 2 * risk * linear + constant
        certain = risk > 1 - 1e-12
        return np.where(certain, 1, risk), np.sqrt(np.where(certain, 0, variance.clip(min=0)))


@np.errstate(invalid="ignore", divide="ignore")
def log_log_interval(value: Array, se: Array, level: float) -> tuple[Array, Array]:
    """It stays within 0 and 1. At either of those it has no width."""
    power = np.exp(ndtri(checks.check_level(level)) * se / (value * np.log(value)))
    power = np.where((value > 0) & (value < 1), power, 1)
    return value**power, value ** (1 / power)


@dataclass(frozen=True, eq=False)
class Curve:
    """A step function of time.

    `table` has a row for time 0 and for each later time of an event or a censoring: `time`,
    `at_risk` just before it, `events`, `competing`, `censored`, then `value`, `se`, `low` and
    `high` just after it.
    """

    kind: str  # "survival", "net survival" or "cumulative incidence"
    table: pd.DataFrame
    unit: str | None

    def at_risk(self, times: Any) -> Array:
        """How many patients are followed to each time or beyond."""
        return np.append(self.table["at_risk"], 0)[self.table["time"].searchsorted(times)]

    def at(self, horizon: float) -> Estimate:
        """The value at a time within follow-up."""
        horizon = check_horizon(horizon, self.table["time"].iloc[-1], self.unit)
        so_far = self.table[self.table["time"] <= horizon]
        n_events, n_at_risk = int(so_far["events"].sum()), int(self.at_risk(horizon))
        warn_if_few(horizon, n_events, n_at_risk)
        figures = so_far.iloc[-1][["value", "se", "low", "high"]].tolist()
        return Estimate(*figures, n_events=n_events, n_at_risk=n_at_risk)


def make_curve(life: LifeTable, kind: str, level: float, unit: str | None) -> Curve:
    if life.time[0] > 0:
        life = LifeTable(*(np.append(0, column) for column in life))
    risk, se = life.incidence()
    value = risk if kind == "cumulative incidence" else 1 - risk
    low, high = log_log_interval(value, se, level)
    counts = {
        "at_risk": life.at_risk,
        "events": life.events,
        "competing": life.competing,
        "censored": life.censored,
    }
    columns = {"time": life.time} | {
        name: column.astype(np.int64) for name, column in counts.items()
    }
    return Curve(
        kind, pd.DataFrame(columns | {"value": value, "se": se, "low": low, "high": high}), unit
    )


def life_table(time: Array, case: Array, competing: Array, sample_weight: Any) -> LifeTable:
    if sample_weight is None:
        return LifeTable.of(time, case, competing, np.ones(time.size))
    counts = checks.as_counts(sample_weight, time.size)
    return LifeTable.of(*(column[counts > 0] for column in (time, case, competing, counts)))


def kaplan_meier(
    y: Any, *, cause: int | None = None, level: float = 0.95, sample_weight: Any = None
) -> Curve:
    """The chance of no event of any cause, with Greenwood's error and a log–log interval.

    `cause=` censors the other causes instead. That is *net* survival, and one minus it overstates
    the real risk of the cause, which is `cumulative_incidence`.
    """
    time, event, unit = survival = read_survival(y)
    case = event > 0 if cause is None else event == check_cause(survival, cause)
    life = life_table(time, case, np.zeros_like(case), sample_weight)
    return make_curve(
        life, "survival" if (case == (event > 0)).all() else "net survival", level, unit
    )


def cumulative_incidence(
    y: Any, *, cause: int = 1, level: float = 0.95, sample_weight: Any = None
) -> Curve:
    """The Aalen–Johansen estimate of the chance of having had `cause`, with a log–log interval."""
    time, event, unit = survival = read_survival(y)
    case = event == check_cause(survival, cause)
    life = life_table(time, case, (event > 0) & ~case, sample_weight)
    return make_curve(life, "cumulative incidence", level, unit)
