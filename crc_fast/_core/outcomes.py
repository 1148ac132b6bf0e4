"""Survival outcomes."""

import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers, factorize, label_key
from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array

DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
UNITS = tuple(DAYS)
MAX_CAUSES = 20
VITAL = {"alive": 0, "living": 0, "dead": 1, "deceased": 1, "died": 1, "death": 1}
DISEASE = {
    **dict.fromkeys(["diseasefree", "disease free", "disease-free", "no recurrence"], 0),
    **dict.fromkeys(["recurred", "recurrence", "relapse", "relapsed", "recurred/progressed"], 1),
    **dict.fromkeys(["progressed", "progression"], 1),
}
STATUS_WORDS = {
    **VITAL,
    **DISEASE,
    **dict.fromkeys(["no", "n", "false", "censored", "no event", "lost to follow-up"], 0),
    **dict.fromkeys(["yes", "y", "true", "event"], 1),
    **{"alive or dead tumor free": 0, "dead with tumor": 1},
    **dict.fromkeys(["", "unknown"], np.nan),
}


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


def outcome(time: Any, event: Any, unit: str | None = None, *, competing: bool = False) -> Array:
    """The survival target that every model and measure takes: a structured array of event and time.

    Parameters
    ----------
    time : array-like
        Time to the event or to censoring, 0 or more. Horizons are in the same unit.
    event : array-like
        0 or False for a censored patient. 1 or True is the event; 1, 2, … are competing causes.
        With one cause the field is boolean, so scikit-survival takes the array too.
        Words are read too: Dead and Alive, yes and no, true and false, `1:DECEASED`.
    unit : {"days", "weeks", "months", "years"}, optional
        Becomes the name of the time field, so that it survives slicing.
    competing : bool
        Confirms that an event of only 1 and 2 means two causes, and not R's censored and dead.
    """
    checks.check_aligned(time=time, event=event)
    if unit is not None:
        checks.check_choice("unit", unit, UNITS)
    times, events = checked(as_column("time", time), as_column("event", event))
    if not competing:
        refuse_r_coding("event", events)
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
    events = event_codes("event", event)
    checks.check_present("event", events)
    return times, events.astype(np.int8)


def status_code(key: str) -> float | None:
    """That of a word, a number, or both as in `1:deceased` if they agree. None if it has none."""
    number, _, word = (part.strip() for part in key.partition(":"))
    if not number.isdecimal():
        return STATUS_WORDS.get(key)
    return int(number) if STATUS_WORDS.get(word or key, int(number)) == int(number) else None


def read_status_words(name: Hashable, column: Any) -> Array:
    positions, labels = factorize(name, column)
    keys = {k: label_key(labels[k]) for k in pd.unique(positions) if k >= 0}
    codes = {k: status_code(key) for k, key in keys.items()}
    mend = "Map each value to 0 for censored, 1 for the event, 2, … for competing causes, or NaN."
    if unknown := [labels[k] for k, code in codes.items() if code is None]:
        raise ValueError(
            f"Column {name!r} has {checks.listed(unknown)}, which is no known status, such as "
            f"Dead, Alive, yes or no. {mend}"
        )
    if all(any(words.get(key) for key in keys.values()) for words in (VITAL, DISEASE)):
        found = checks.listed(labels[k] for k in keys)
        raise ValueError(f"Column {name!r} names more than one kind of event: {found}. {mend}")
    return np.array([codes.get(k) for k in range(len(labels) + 1)], float)[positions]


def event_codes(name: Hashable, column: Any) -> Array:
    """Read numbers or status words as 0 for censored, else the cause, and NaN for a gap."""
    events = (as_numbers if column.dtype.kind in "biuf" else read_status_words)(name, column)
    if (wrong := (events < 0) | (events > MAX_CAUSES) | (events > np.floor(events))).any():
        raise ValueError(
            f"{name} must be 0 for censored, or a cause from 1 to {MAX_CAUSES}; found "
            f"{events[wrong][0]:g}. The order is outcome(time, event)."
        )
    return events


def refuse_r_coding(name: Hashable, events: Array, *, may_compete: bool = True) -> None:
    """Read as two causes, R's coding would make the survivors the cases."""
    if np.fmin.reduce(events) == 1 and np.fmax.reduce(events) == 2:
        other = " If they are two causes, with nobody censored, pass competing=True."
        raise ValueError(
            f"{name} holds only 1 and 2. If 1 means censored and 2 dead, as R allows, subtract 1 "
            f"from it.{other if may_compete else ''}"
        )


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


def check_horizon(horizon: Any, last_time: float, unit: str | None, name: str = "horizon") -> float:
    if not isinstance(horizon, numbers.Real) or not float(horizon) >= 0:
        raise ValueError(f"{name} must be a time of 0 or more; got {horizon!r}.")
    if float(horizon) > last_time:
        raise ValueError(
            f"The {name}, {horizon:g}, is past the end of follow-up at {last_time:g}"
            f"{f' {unit}' if unit else ''}. Choose an earlier one, in the unit of the times."
        )
    return float(horizon)
