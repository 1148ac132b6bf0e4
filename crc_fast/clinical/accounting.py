"""Accounts for every row: who was left out and why, what is blank, and what cannot be true."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers, factorize, label_key
from crc_fast._core.outcomes import check_horizon, event_codes, outcome, refuse_r_coding
from crc_fast._core.table import Names, Table, as_column, as_names, as_pandas
from crc_fast._kernels.compiler import Array

OLDEST = 120
A_DAY = 0.04  # in months, with room for rounding


class Remaining(NamedTuple):
    """The patients whom no rule excluded, and the flow: `removed` and `left`, by reason."""

    patients: pd.DataFrame
    flow: pd.DataFrame


class Analysable(NamedTuple):
    """The patients who can be analysed, their outcome, and the flow that led to them."""

    patients: pd.DataFrame
    y: Array
    flow: pd.DataFrame


def identifiers(frame: pd.DataFrame) -> pd.Index:
    """The `patient` column, or else the index."""
    return pd.Index(frame.get("patient", frame.index))


def repeated(frame: pd.DataFrame) -> Array:
    if "patient" not in frame:
        return np.zeros(len(frame), bool)
    return np.asarray(frame["patient"].duplicated(keep=False) & frame["patient"].notna())


def blank(name: Hashable, column: Any) -> Array:
    if column.dtype.kind in "biufmM":
        return np.asarray(pd.isna(column))
    positions, labels = factorize(name, column)
    return np.array([not label_key(label) for label in labels] + [True])[positions]


def flow_so_far(frame: pd.DataFrame) -> list[tuple[str, int, int]]:
    """pandas carries `attrs` through filters and joins, so the record may be behind the frame."""
    steps = list(frame.attrs.get("flow", ()))
    if not steps or steps[-1][2] < len(frame):
        return [("all rows", 0, len(frame))]
    if steps[0][1]:
        steps.insert(0, ("all rows", 0, steps[0][1] + steps[0][2]))
    if unexplained := steps[-1][2] - len(frame):
        steps.append(("removed with no reason given", unexplained, len(frame)))
    return steps


def excluded_by(reason: str, rule: Any, frame: pd.DataFrame) -> Array:
    rule, name = rule(frame) if callable(rule) else rule, f"The rule for {reason!r}"
    checks.check_aligned(frame=frame, rule=rule)
    mask = as_column(name, rule)
    checks.check_lengths(**{"frame": len(frame), f"the rule for {reason!r}": len(mask)})
    if mask.dtype.kind != "b" or pd.isna(mask).any():
        raise ValueError(
            f"{name} must be True or False for every row, as frame['age'] < 18 is. If it has "
            "gaps, decide them with .fillna(True) or .fillna(False)."
        )
    return np.asarray(mask, bool)


def exclude(frame: pd.DataFrame, exclusions: Mapping[str, Any]) -> Remaining:
    """Apply exclusions in turn. A row is counted under the first reason that applies to it.

    `exclusions` maps a reason to a mask that is True for the rows to leave out, or to a function
    that makes one from the whole frame. The flow continues that of `read_cohort`, or of an earlier
    call, which travels in `frame.attrs["flow"]`.
    """
    frame = as_pandas(frame)
    steps, kept = flow_so_far(frame), np.ones(len(frame), bool)
    for reason, rule in exclusions.items():
        kept &= ~excluded_by(reason, rule, frame)
        left = int(kept.sum())
        steps.append((reason, steps[-1][2] - left, left))
    patients = frame.take(np.flatnonzero(kept))
    patients.attrs = {**frame.attrs, "flow": steps}
    flow = pd.DataFrame(steps, columns=["reason", "removed", "left"])
    return Remaining(patients, flow.set_index("reason"))


def analysable(
    frame: pd.DataFrame,
    time: Hashable,
    event: Hashable,
    *,
    unit: str | None = None,
    exclusions: Mapping[str, Any] | None = None,
    required: Names = (),
    landmark: float | None = None,
    competing: bool = False,
) -> Analysable:
    """The patients with a usable outcome, that outcome, and an account of all the others.

    Parameters
    ----------
    time, event : the names of two columns, which hold what `cf.outcome` takes, or gaps.
    unit, competing : as in `cf.outcome`.
    exclusions : as in `exclude`. They come first, then a blank event or time, or a negative time.
    required : columns in which a blank excludes the patient.
    landmark : keep those who are followed, free of any event, beyond this time. The times in `y`
        then count from it.
    """
    frame = as_pandas(frame)
    everyone = Table.of(frame)
    eligible, flow = exclude(frame, exclusions or {})
    check_any_left(eligible, flow)
    table = Table.of(eligible)
    times, events = as_numbers(time, table.column(time)), event_codes(event, table.column(event))
    if not competing:  # the excluded rows show the coding too, though their words may be unknown
        whole = everyone.column(event)
        refuse_r_coding(event, as_numbers(event, whole) if whole.dtype.kind in "iuf" else events)
    rules = {
        f"{event} is blank": np.isnan(events),
        f"{time} is blank": np.isnan(times),
        f"{time} is negative": times < 0,
        **{
            f"{name} is blank": blank(name, table.column(name))
            for name in as_names(required)
            if name not in (time, event)
        },
    }
    if landmark is not None:
        landmark = check_horizon(landmark, np.fmax.reduce(times), unit, "landmark")
        rules[f"event by the landmark of {landmark:g}"] = (times <= landmark) & (events > 0)
        rules[f"censored by the landmark of {landmark:g}"] = times <= landmark
    patients, flow = exclude(eligible, {why: rows for why, rows in rules.items() if rows.any()})
    check_any_left(patients, flow)
    if (twice := repeated(patients)).any():
        raise ValueError(
            f"Patients {checks.listed(identifiers(patients)[twice].unique())} have more than one "
            "row, and would be counted twice. Keep one row each, as with "
            "exclusions={'repeated': frame['patient'].duplicated()}."
        )
    kept = ~np.any(list(rules.values()), axis=0)
    clock = pd.Series(times[kept] - (landmark or 0), patients.index)
    return Analysable(patients, outcome(clock, events[kept], unit, competing=True), flow)


def check_any_left(patients: pd.DataFrame, flow: pd.DataFrame) -> None:
    if patients.empty:
        raise ValueError(f"No patient is left. Loosen the exclusions, or mend the columns:\n{flow}")


def standard_endpoints(frame: pd.DataFrame) -> list[str]:
    stems = [str(name).removesuffix("_event") for name in frame if str(name).endswith("_event")]
    return [stem for stem in stems if f"{stem}_months" in frame]


def blank_endpoints(
    frame: pd.DataFrame, columns: Names | None = None, *, died: Hashable = "os_event"
) -> pd.DataFrame:
    """How often each endpoint is blank among the living and the dead.

    If the shares differ, an analysis of the remaining patients is biased. By default the endpoints
    are the pairs `…_months` and `…_event`, blank if either is; else they are the named columns.
    """
    frame = as_pandas(frame)
    table = Table.of(frame)
    vital = event_codes(died, table.column(died, " Name the vital status with died=."))
    refuse_r_coding(died, vital, may_compete=False)
    groups = {"living": vital == 0, "dead": vital > 0, "unknown": np.isnan(vital)}
    endpoints: dict[Hashable, list[Hashable]] = (
        {stem: [f"{stem}_months", f"{stem}_event"] for stem in standard_endpoints(frame)}
        if columns is None
        else {name: [name] for name in as_names(columns)}
    )
    if not endpoints:
        raise ValueError("There is no pair such as os_months and os_event. Name the columns.")
    rows = []
    for endpoint, names in endpoints.items():
        gaps = np.any([blank(name, table.column(name)) for name in names], axis=0)
        rows += [
            (endpoint, status, among.sum(), gaps[among].sum(), gaps[among].mean())
            for status, among in groups.items()
            if among.any()
        ]
    found = pd.DataFrame(rows, columns=["endpoint", "status", "patients", "blank", "share"])
    return found.set_index(["endpoint", "status"])


def impossibilities(frame: pd.DataFrame) -> Iterator[tuple[str, Array, list[str]]]:
    """Each problem, the rows that have it, and the columns that show it."""
    table = Table.of(frame)

    def numbers(name: str, read: Any = as_numbers) -> Any:
        return read(name, table.columns[name]) if name in frame else np.full(len(frame), np.nan)

    def begins(name: str, *prefixes: str) -> Any:
        positions, labels = factorize(name, table.columns.get(name, np.full(len(frame), np.nan)))
        keys = [label_key(label).removeprefix("stage ").lstrip("ypc") for label in labels]
        return np.array([key.startswith(prefixes) for key in keys] + [False])[positions]

    yield "repeated patient", repeated(frame), ["patient"]
    yield f"age is not from 0 to {OLDEST}", abs(numbers("age") - OLDEST / 2) > OLDEST / 2, ["age"]
    nodes = ["nodes_positive", "nodes_examined"]
    positive, examined = map(numbers, nodes)
    yield "negative node count", (positive < 0) | (examined < 0), nodes
    yield "more positive than examined nodes", positive > examined, nodes
    yield "N0 with positive nodes", begins("n", "n0") & (positive > 0), ["n", nodes[0]]
    involved = begins("n", "n1a", "n1b", "n2")  # a bare N1 may be N1c, which has no positive node
    yield "N1a to N2 with no positive node", involved & (positive == 0), ["n", nodes[0]]
    fourth = begins("stage", "iv")
    yield "M0 in stage IV", begins("m", "m0") & fourth, ["m", "stage"]
    yield (
        "M1 below stage IV",
        begins("m", "m1") & begins("stage", "0", "i") & ~fourth,
        ["m", "stage"],
    )
    end, died = numbers("os_months"), numbers("os_event", event_codes)
    yield "death before diagnosis", (end < 0) & (died > 0), ["os_months"]
    yield "follow-up ends before diagnosis", (end < 0) & ~(died > 0), ["os_months"]
    ghosts = (numbers("dss_event", event_codes) > 0) & (died == 0)
    yield "alive, with a cause of death", ghosts, ["os_event", "dss_event"]
    for name in [f"{stem}_months" for stem in standard_endpoints(frame) if stem != "os"]:
        time = numbers(name)
        yield "negative time", (time < 0) & (time != end), [name]
        yield "time after death or last contact", time > end + A_DAY, [name, "os_months"]


def contradictions(frame: pd.DataFrame) -> pd.DataFrame:
    """What cannot be true, a row for each: the `patient`, the `problem`, and the `values`.

    It reads whichever standard columns are there, and changes nothing. The index is the frame's,
    and it stands in for the identifier if there is no `patient` column.
    """
    frame = as_pandas(frame)
    patients, parts = identifiers(frame), []
    for problem, rows, names in impossibilities(frame):
        shown = frame.loc[rows, [name for name in names if name in frame]].round(2)
        values = pd.Series("", shown.index, dtype=object)
        for name, column in shown.items():
            positions, labels = pd.factorize(column, use_na_sentinel=False)
            texts = [f", {name} {str(label).removesuffix('.0')}" for label in labels]
            values += np.array(texts, object)[positions]
        found = {"patient": patients[rows], "problem": problem, "values": values.str[2:].array}
        parts.append(pd.DataFrame(found, index=shown.index))
    return pd.concat([part for part in parts if len(part)] or parts[:1])
