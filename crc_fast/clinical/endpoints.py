"""Derives survival endpoints from dates or times."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers
from crc_fast._core.outcomes import (
    DAYS,
    UNITS,
    check_cause,
    check_horizon,
    event_codes,
    read_survival,
)
from crc_fast._core.table import Table, as_column, as_pandas
from crc_fast._kernels.compiler import Array
from crc_fast.clinical.accounting import identifiers
from crc_fast.clinical.cells import AmbiguousColumn, Spelling, Vocabulary


class Course(NamedTuple):
    """Months to an event or to censoring, and the event's code. Either is NaN if it is unknown."""

    time: Array
    event: Array


def read_dates(columns: dict[Hashable, Any], dayfirst: bool | None) -> dict[Hashable, Array]:
    """Read as a file's columns are, so that one date can settle the order of day and month."""
    texts = {}
    for i, column in enumerate(columns.values()):
        if column.dtype.kind != "M":
            positions, labels = pd.factorize(column)
            words = pa.array(["", *map(str, labels)], pa.string())
            texts[i] = pa.DictionaryArray.from_arrays(positions + 1, words)
    vocabulary = Vocabulary(texts, Spelling(dayfirst=dayfirst, to_blank="make it a gap"), None)
    dates = {}
    for i, (name, column) in enumerate(columns.items()):
        try:
            typed = pd.Series(vocabulary.typed(i, "date") if i in texts else column)
        except AmbiguousColumn as error:
            raise ValueError(f"Column {name!r} {error}.") from None
        if typed.dtype.kind != "M" and typed.notna().any():
            raise ValueError(
                f"Column {name!r} must hold dates, such as 2020-04-23, but has "
                f"{checks.listed(typed.dropna().unique()[:3])}. Convert it with pd.to_datetime."
            )
        dates[name] = pd.to_datetime(typed).dt.tz_localize(None).to_numpy("datetime64[D]")
    return dates


def elapsed(start: Array, end: Array, unit: str) -> Array:
    return np.asarray((end - start) / np.timedelta64(1, "D") / DAYS[unit])


def time_between(start: Any, end: Any, unit: str, *, dayfirst: bool | None = None) -> pd.Series:
    """The time from one column of dates to another, by calendar days. A year is 365.25 days.

    Dates may be text. `dayfirst` says how to read 03/04/2020, if no other date settles it.
    """
    checks.check_choice("unit", unit, UNITS)
    checks.check_aligned(start=start, end=end)
    dates = read_dates({"start": as_column("start", start), "end": as_column("end", end)}, dayfirst)
    checks.check_lengths(start=len(dates["start"]), end=len(dates["end"]))
    index = next((given.index for given in (start, end) if isinstance(given, pd.Series)), None)
    return pd.Series(elapsed(dates["start"], dates["end"], unit), index, name=unit)


def yes_or_no(table: Table, name: Hashable) -> Array:
    flags = event_codes(name, table.column(name))
    if (flags > 1).any():
        raise ValueError(
            f"Column {name!r} must be yes or no, 1 or 0, but has {flags[flags > 1][0]:g}. If 1 "
            "means no and 2 yes, as R allows, subtract 1 from it."
        )
    return flags


def refuse(frame: pd.DataFrame, rows: Array, problem: str) -> None:
    if rows.any():
        raise ValueError(
            f"{problem}: patients {checks.listed(identifiers(frame)[rows])}. Correct them, or "
            "leave them out with cf.clinical.exclude."
        )


def first_event(diseases: list[Course], death: Course, code_of_death: int) -> Course:
    """Any of the diseases, as event 1, or else death. A disease wins a tie."""
    times, flags = (np.array(each) for each in zip(*diseases, strict=True))
    ill = (flags == 1).any(axis=0)
    onset = np.where(flags == 1, times, np.inf).min(axis=0)
    time = np.where(ill, onset, np.where(death.event == 1, death.time, times.min(axis=0)))
    event = np.where(ill, 1, death.event * code_of_death)
    unknown = np.isnan(flags).any(axis=0) | np.isnan(event)
    return Course(np.where(unknown, np.nan, time), np.where(unknown, np.nan, event))


def derive_endpoints(
    frame: pd.DataFrame,
    *,
    last_seen: Hashable,
    start: Hashable | None = None,
    unit: str | None = None,
    death: Hashable | None = None,
    died: Hashable | None = None,
    died_of_cancer: Hashable | None = None,
    recurrence: Hashable | None = None,
    recurred: Hashable | None = None,
    metastasis: Hashable | None = None,
    metastasised: Hashable | None = None,
    second_cancer: Hashable | None = None,
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """A copy of the frame with `…_months` and `…_event` for each endpoint that the columns allow.

    ====  ===============================================  ========================
    os    1 death
    dss   1 death from the cancer                          2 another death
    dfs   1 recurrence, metastasis, second cancer, death
    rfs   1 recurrence or metastasis                       2 death before either
    mfs   1 metastasis                                     2 death before it
    ====  ===============================================  ========================

    Parameters
    ----------
    start, unit : give one. With `start`, the column of dates from which time counts, the other
        moments are dates. With `unit`, they are times.
    last_seen : the last contact. Without `death`, it is also when the dead died.
    death, recurrence, metastasis, second_cancer : when each happened; blank if it did not.
    died, recurred, metastasised : whether it happened, in words or as 1 and 0; blank if unknown.
        With a no, `recurrence` and `metastasis` may say until when the patient was free of it.
    died_of_cancer : yes or no, for the dead. A blank leaves `dss_event` unknown.
    dayfirst : how to read 03/04/2020, if no other date settles it.
    """
    frame = as_pandas(frame)
    if (start is None) == (unit is None):
        raise TypeError("Give start= if the columns hold dates, or unit= if they hold times.")
    if death is None and died is None:
        raise TypeError("Give death=, when patients died, or died=, whether they did.")
    for flag, when, name in (
        (recurred, recurrence, "recurrence"),
        (metastasised, metastasis, "metastasis"),
    ):
        if flag is not None and when is None:
            raise TypeError(f"{flag!r} does not say when it happened. Give {name}= too.")
    table = Table.of(frame)
    moments = (start, last_seen, death, recurrence, metastasis, second_cancer)
    columns = {name: table.column(name) for name in moments if name is not None}
    if unit is None:
        dates = read_dates(columns, dayfirst)
        months = {name: elapsed(dates[start], dates[name], "months") for name in dates}
        given = {name: ~np.isnat(dates[name]) for name in dates}
    else:
        checks.check_choice("unit", unit, UNITS)
        months = {k: as_numbers(k, v) / (DAYS["months"] / DAYS[unit]) for k, v in columns.items()}
        given = {name: ~np.isnan(months[name]) for name in months}

    def course(when: Hashable, flag: Hashable | None, end: Array) -> Course:
        event = given[when].astype(float) if flag is None else yes_or_no(table, flag)
        return Course(np.where(given[when] | (event == 1), months[when], end), event)

    overall = course(last_seen if death is None else death, died, months[last_seen])
    if death is not None:
        refuse(frame, given[death] & (overall.event == 0), f"{death!r} is filled in for the living")
        overall.event[given[death]] = 1
    endpoints = {"os": overall}
    if died_of_cancer is not None:
        cancer = yes_or_no(table, died_of_cancer)
        refuse(
            frame, (cancer == 1) & (overall.event == 0), f"{died_of_cancer!r} is yes for the living"
        )
        cause = np.where(overall.event == 1, 2 - cancer, overall.event)
        endpoints["dss"] = Course(overall.time, cause)
    local, distant, second = (
        [] if when is None else [course(when, flag, overall.time)]
        for when, flag in (
            (recurrence, recurred),
            (metastasis, metastasised),
            (second_cancer, None),
        )
    )
    if local:
        endpoints["dfs"] = first_event(local + distant + second, overall, 1)
        endpoints["rfs"] = first_event(local + distant, overall, 2)
    elif second:
        raise TypeError("second_cancer= is part of disease-free survival. Give recurrence= too.")
    if distant:
        endpoints["mfs"] = first_event(distant, overall, 2)
    derived: dict[str, Array] = {}
    for stem, (time, event) in endpoints.items():
        derived |= {f"{stem}_months": time, f"{stem}_event": event}
    return frame.assign(**derived)


def status_at(y: Any, horizon: float, *, cause: int = 1) -> pd.Series:
    """Each patient's status at a horizon: "event-free", "event", "competing event" or "unknown".

    An event at the horizon counts, and a patient who is censored at it is event-free. Those who
    are censored before it are unknown. Leaving them out overstates the risk.
    """
    time, event, unit = survival = read_survival(y)
    horizon, cause = check_horizon(horizon, time.max(), unit), check_cause(survival, cause)
    codes = np.select([time > horizon, event == cause, event > 0, time < horizon], [0, 1, 2, 3], 0)
    status = pd.Categorical.from_codes(codes, ["event-free", "event", "competing event", "unknown"])
    return pd.Series(status, getattr(y, "row_labels", None), name="status")
