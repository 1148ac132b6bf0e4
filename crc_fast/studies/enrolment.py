"""From a file or a frame to the patients whom a study can analyse."""

import os
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.binning import quartiles_of
from crc_fast._core.columns import as_numbers
from crc_fast._core.files import FilePath
from crc_fast._core.outcomes import DAYS, check_cause, check_horizon, read_survival
from crc_fast._core.table import Table, as_pandas
from crc_fast._kernels.compiler import Array
from crc_fast.clinical import analysable, harmonise, read_cohort
from crc_fast.studies.guards import STANDARD_TIMES
from crc_fast.validation.transport.arrival import check_follow_up

Source: TypeAlias = pd.DataFrame | FilePath

STAGING = ("t", "n", "m", "stage")
MIN_EVENTS = 10


@dataclass(frozen=True, eq=False)
class Cohort:
    """The patients who can be analysed."""

    name: str
    patients: pd.DataFrame  # with all their columns
    X: pd.DataFrame  # the predictors that they have
    y: Array
    flow: pd.DataFrame
    columns: tuple[Hashable, Hashable]  # of the time and the event
    unit: str | None


def opened(source: Source, given: dict[str, Any]) -> tuple[pd.DataFrame, str]:
    """The frame, and its file's name without the folders, which are no part of a report."""
    if isinstance(source, str | os.PathLike):
        tested = re.findall(r"(?<=`)[^`]+(?=`)|\w+", given["where"] or "")
        needed = map(str, [*given["predictors"], given["time"], given["event"], *tested])
        return read_cohort(source, needed=[*needed], **given["reading"]), os.path.basename(source)
    frame = as_pandas(source)
    return frame.reset_index(
        drop=frame.index.names == [None] or frame.index.name in frame
    ), frame.attrs.get("source", "")


def outside(frame: pd.DataFrame, where: str) -> Array:
    """The rows for which a pandas expression is not true."""
    try:
        inside = frame.eval(where, engine="python", local_dict={}, global_dict={})
    except pd.errors.UndefinedVariableError as error:
        name = str(error).split("'")[1]
        hint = checks.nearest_hint(name, frame) or " Put text in quotes, as in sex == 'male'."
        raise ValueError(f"The condition {where!r} names no column {name!r}.{hint}") from None
    except (SyntaxError, TypeError, ValueError, AttributeError, NotImplementedError) as error:
        raise ValueError(f"The condition {where!r} cannot be applied: {error}") from None
    if not isinstance(inside, pd.Series) or inside.dtype.kind != "b":
        raise ValueError(f"The condition {where!r} must be true or false, as in age >= 50.")
    return ~inside.fillna(False).to_numpy(bool)


def outcome_columns(frame: pd.DataFrame, given: dict[str, Any]) -> tuple[Hashable, Hashable]:
    """The standard ones, unless others are named."""
    time, event = given["time"], given["event"]
    if time is None and event is None and {"os_months", "os_event"} <= {*frame}:
        by_cause = given["cause"] and "death_cause" in frame
        return "os_months", "death_cause" if by_cause else "os_event"
    if time is None or event is None:
        raise ValueError(
            "Name the follow-up time and the event with time= and event=. "
            f"The columns are {checks.listed(frame, 12)}."
        )
    return time, event


def enrol(source: Source, given: dict[str, Any], first: Cohort | None = None) -> Cohort:
    """Apply the exclusions. The times are in the stated unit, or in that of the `first` cohort."""
    frame, name = opened(source, given)
    time, event = outcome_columns(frame, given)
    if given["unit"] is not None:
        checks.check_choice("The time unit", given["unit"], DAYS)
    stored = "months" if time in STANDARD_TIMES else given["unit"]
    unit = (given["unit"] or stored) if first is None else first.unit
    if stored and not unit:
        raise ValueError(f"Its times are in {stored}. State the first cohort's too, with unit=.")
    timed, where = frame.copy(deep=False), given["where"]
    if stored and unit and stored != unit:
        timed[time] = as_numbers(time, Table.of(frame).column(time)) * DAYS[stored] / DAYS[unit]
    exclusions = {f"not {where}": outside(frame, where)} if where else {}
    patients, y, flow = analysable(
        timed, time, event, unit=unit, exclusions=exclusions, landmark=given["landmark"]
    )
    patients[time] = frame[time]
    if first is not None:
        check_follow_up(quartiles_of(np.sort(read_survival(first.y).time)), unit, y)
    check_events(y, given["horizon"], given["cause"] or 1)
    X = patients[[name for name in given["predictors"] if name in patients]]
    return Cohort(name, patients, X, y, flow, (time, event), unit)


def check_events(y: Array, horizon: float, cause: int) -> None:
    time, event, unit = survival = read_survival(y)
    check_cause(survival, cause)
    n_events = np.count_nonzero(
        (event == cause) & (time <= check_horizon(horizon, time.max(), unit))
    )
    if n_events < MIN_EVENTS:
        raise ValueError(
            f"Only {n_events} patients have the event by the horizon of {horizon:g}, and a study "
            f"needs {MIN_EVENTS}. Follow-up runs to {time.max():g}; give the horizon in its unit."
        )


def in_one_coding(cohorts: list[Cohort]) -> list[Cohort]:
    """Any parsed TNM and stage, at the finest levels that all patients share."""
    names = [
        name
        for name in STAGING
        if any(name in c.X and getattr(c.X[name].dtype, "ordered", False) for c in cohorts)
        and all(name in c.X for c in cohorts)
    ]
    coded = harmonise(*(cohort.X[names] for cohort in cohorts)) if names else [{}] * len(cohorts)
    pairs = zip(cohorts, [coded] if isinstance(coded, pd.DataFrame) else coded, strict=True)
    return [replace(cohort, X=cohort.X.assign(**new)) for cohort, new in pairs]
