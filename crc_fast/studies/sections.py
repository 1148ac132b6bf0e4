"""The parts that every study's report has."""

import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

import crc_fast
from crc_fast import plot
from crc_fast._core.outcomes import read_survival
from crc_fast.clinical import contradictions, status_at, table_one
from crc_fast.report import Figure, Section, Table
from crc_fast.studies.enrolment import Cohort
from crc_fast.studies.setting import Setting

LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "numba")
TABLE_ONE = "SMD is the largest standardised difference between two groups."
MEASURES = {
    "auc": "AUC",
    "c_index": "C-index",
    "brier": "Brier score",
    "scaled_brier": "scaled Brier score",
    "calibration_slope": "calibration slope",
    "observed_expected": "observed / expected",
}


def with_interval(estimate: Any, digits: int = 2) -> str:
    """An `Estimate`, or a row of `scores`, as in `0.71 (95% interval 0.68 to 0.74)`."""
    value, low, high = (f"{getattr(estimate, key):.{digits}f}" for key in ("value", "low", "high"))
    return f"{value} (95% interval {low} to {high})".replace("-", "−")


def in_words(names: Sequence[Any]) -> str:
    """As in `a, b and c`."""
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last


def drawing(function: Any, *results: Any, **options: Any) -> Any:
    """What a `Figure` draws, from one of `cf.plot`'s functions."""
    return lambda ax: function(*results, ax=ax, **options)


def n_events(setting: Setting, cohort: Cohort) -> int:
    """By the horizon."""
    time, event, _ = read_survival(cohort.y)
    return int(np.count_nonzero((event == setting.cause) & (time <= setting.horizon)))


def scores_table(name: str, title: str, scores: dict[str, pd.DataFrame], note: str = "") -> Table:
    """The `scores` of some validations, side by side."""
    frame = pd.concat(scores, names=["estimate"]).drop(columns="horizon", errors="ignore")
    text = frame.apply(lambda row: with_interval(row, 3).replace("95% interval ", ""), axis=1)
    shown = pd.concat({key: text[key] for key in scores}, axis=1)
    shown = shown.rename(MEASURES).rename_axis("measure")
    return Table(name, title, frame, f"With 95% intervals. {note}".strip(), shown)


def participants(setting: Setting) -> Section:
    """The flow of patients, and Table 1 by status at the horizon."""
    pairs = zip(setting.cohorts, ["", "external_"], strict=False)
    parts = [part for pair in pairs for part in account(setting, *pair)]
    return Section("Patients", [*setting.cautions, *parts])


def account(setting: Setting, cohort: Cohort, prefix: str) -> Iterator[Any]:
    who = "The external cohort" if prefix else "The cohort"
    status = status_at(cohort.y, setting.horizon, cause=setting.cause)
    n_unknown = int((status == "unknown").sum())
    source = f" ({cohort.name})" if cohort.name else ""
    yield (
        f"{who}{source} has {len(cohort.y):,} patients, of whom {n_events(setting, cohort):,} had "
        f"the event by {setting.when}, and {n_unknown:,} were censored before then. "
        + " ".join(cohort.patients.attrs.get("notes", ()))
    )
    yield Table(f"{prefix}flow", f"{who}: flow of patients", cohort.flow, numbered=False)
    if n_steps := int((cohort.flow["removed"] > 0).sum()):
        yield Figure(
            f"{prefix}flow",
            f"{who}: who was analysed",
            lambda ax: plot.flow(cohort.flow, ax=ax),
            size=(6.4, 0.8 + 0.8 * n_steps),
        )
    label, known = f"status at {setting.when}", status.where(status != "unknown").array
    table = table_one(cohort.X.assign(**{label: known}), label).to_frame()
    table = table.rename(columns=lambda head: head.replace(f"{label} missing", "censored earlier"))
    note = f"{TABLE_ONE}{' The censored enter no comparison.' * bool(n_unknown)}"
    yield Table(f"{prefix}table_one", f"{who}, by {label}", table, note)
    if len(found := contradictions(cohort.patients)):
        counts = found["problem"].value_counts().rename("patients").to_frame()
        note = "These patients were kept. cf.clinical.contradictions names them."
        yield Table(
            f"{prefix}contradictions", f"{who}: records that contradict themselves", counts, note
        )


def methods(setting: Setting, analysis: str, *limitations: str) -> Section:
    """In the order of TRIPOD+AI: data, patients, outcome, predictors, size, gaps, analysis."""
    cohort, external, options = setting.cohort, setting.external, setting.options
    (time, event), competing = cohort.columns, read_survival(cohort.y).event.max() > 1
    gaps = cohort.X.isna().sum().loc[lambda counts: counts > 0]
    text = [
        f"The data are {cohort.name or 'those supplied'}.",
        f"The external cohort is {external.name or 'separate'}." if external else "",
        f"Patients were eligible if {options['where']}." if options["where"] else "",
        f"Time counts from a landmark at {options['landmark']:g}." if options["landmark"] else "",
        f"The outcome is {event} by {setting.when}, timed by {time}.",
        f"Cause {setting.cause} is the event, and the others compete with it." if competing else "",
        f"The candidate predictors are {in_words([*cohort.X])}.",
        f"All {len(cohort.y):,} eligible patients with an outcome were used, with "
        f"{n_events(setting, cohort) / cohort.X.shape[1]:,.1f} events for each candidate.",
        f"Values are missing for {in_words([f'{k} ({n:,})' for k, n in gaps.items()])}."
        if len(gaps)
        else "No predictor has a missing value.",
        analysis,
    ]
    libraries = in_words([f"{name} {version(name)}" for name in LIBRARIES])
    software = (
        f"The analysis used crc_fast {crc_fast.__version__} on Python {platform.python_version()}, "
        f"with {libraries}; seed {setting.seed}, and effort “{setting.effort}”."
    )
    caution = "The results are for research, and not for decisions about a patient."
    return Section(
        "Methods", [" ".join(filter(None, text)), software, " ".join([*limitations, caution])]
    )
