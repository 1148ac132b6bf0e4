"""Survival outcomes."""

import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers
from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array

UNITS = ("days", "weeks", "months", "years")
MAX_CAUSES = 20


class Survival(NamedTuple):
    """A checked outcome."""

    time: Array
    event: Array  # 0 for censored, else the cause
    unit: str | None


class Outcome(np.ndarray):
    """A structured array that remembers the index of its Series, to notice a misaligned score."""

    row_labels: pd.Index | None = None  # a copy, or any other derived array, has none

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if not isinstance(part, Outcome):
            return part
        if part.dtype != self.dtype or part.ndim != 1:
            return part.view(np.ndarray)
        by_field = isinstance(key, list) and any(isinstance(item, str) for item in key)
        if self.row_labels is not None and not by_field:
            part.row_labels = self.row_labels[np.arange(len(self))[key]]
        return part


def outcome(time: Any, event: Any, unit: str | None = None) -> Array:
    """The survival target that every model and measure takes: a structured array of event and time.

    Parameters
    ----------
    time : array-like
        Time to the event or to censoring, 0 or more. Horizons are in the same unit.
    event : array-like
        0 or False for a censored patient. 1 or True is the event; 1, 2, … are competing causes.
        With one cause the field is boolean, so scikit-survival takes the array too.
    unit : {"days", "weeks", "months", "years"}, optional
        Becomes the name of the time field, so that it survives slicing.
    """
    checks.check_aligned(time=time, event=event)
    if unit is not None:
        checks.check_choice("unit", unit, UNITS)
    times, events = checked(as_column("time", time), as_column("event", event))
    if events.min() == 1 and events.max() == 2:
        warnings.warn(
            "event holds only 1 and 2, which are taken as two causes with nobody censored. If 1 "
            "means censored and 2 dead, as R allows, pass event == 2.",
            stacklevel=2,
        )
    y = np.empty(
        times.size, [("event", bool if events.max() <= 1 else np.int8), (unit or "time", float)]
    )
    y["event"], y[unit or "time"] = events, times
    series = [given for given in (time, event) if isinstance(given, pd.Series)]
    if not series:
        return y
    labelled = y.view(Outcome)
    labelled.row_labels = series[0].index
    return labelled


def checked(time: Any, event: Any) -> tuple[Array, Array]:
    checks.check_lengths(time=len(time), event=len(event))
    times = as_numbers("time", time)
    checks.check_present("time", times)
    if times.min() < 0:
        at = times.argmin()
        raise ValueError(
            f"time is negative ({times[at]:g}) at position {at}. Check that patient's dates."
        )
    if event.dtype == bool:
        return times, np.asarray(event, np.int8)
    events = as_numbers("event", event)
    checks.check_present("event", events)
    if (wrong := (events < 0) | (events > MAX_CAUSES) | (events != np.floor(events))).any():
        raise ValueError(
            f"event must be 0 for censored, or a cause from 1 to {MAX_CAUSES}; found "
            f"{events[wrong][0]:g}. The order is outcome(time, event)."
        )
    return times, events.astype(np.int8)


def is_survival(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def read_survival(y: Any) -> Survival:
    """Open an array from `outcome` or from scikit-survival."""
    if not is_survival(y) or len(y.dtype.names) != 2 or y.dtype[0].kind not in "biu":
        raise TypeError("y must be a survival outcome. Make one with cf.outcome(time, event).")
    y, (event, time) = np.asarray(y), y.dtype.names
    return Survival(*checked(as_column("y", y[time]), y[event]), time if time in UNITS else None)


def check_cause(y: Survival, cause: Any) -> int:
    cause = checks.check_count("cause", cause)
    if not (y.event == cause).any():
        causes = np.unique(y.event[y.event > 0])
        found = f"the causes are {checks.listed(causes)}" if causes.size else "all are censored"
        raise ValueError(f"No patient has an event of cause {cause}: {found}.")
    return cause


def check_horizon(horizon: Any, last_time: float, unit: str | None) -> float:
    if not isinstance(horizon, numbers.Real) or not float(horizon) >= 0:
        raise ValueError(f"horizon must be a time of 0 or more; got {horizon!r}.")
    if float(horizon) > last_time:
        raise ValueError(
            f"The horizon, {horizon:g}, is past the end of follow-up at {last_time:g}"
            f"{f' {unit}' if unit else ''}. Choose an earlier one, in the unit of the times."
        )
    return float(horizon)
