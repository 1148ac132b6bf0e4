"""Keeps the outcome out of the predictors, and the training patients out of the external cohort."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy.stats import poisson

from crc_fast._core import checks
from crc_fast._core.outcomes import read_survival
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array
from crc_fast.clinical.cells import names_an_identifier
from crc_fast.validation.fingerprints import row_hashes

ENDPOINTS = ("os", "dss", "dfs", "pfs", "rfs", "mfs")
STANDARD_TIMES = {f"{endpoint}_months" for endpoint in ENDPOINTS}
OUTCOMES = {"death_cause", *STANDARD_TIMES, *(f"{endpoint}_event" for endpoint in ENDPOINTS)}
DISTINCTIVE = 10  # characters, from which an identifier is no mere row number
UNLIKELY = 1e-4

Patients = tuple[pd.DataFrame, pd.DataFrame, Array]  # all columns, the predictors and the outcome


def identifiers_of(frame: pd.DataFrame) -> list[Hashable]:
    return [name for name in frame if name == "patient" or names_an_identifier(str(name))]


def check_predictors(
    frame: pd.DataFrame, predictors: Sequence[Hashable], outcome: Sequence[Hashable]
) -> None:
    if not predictors:
        raise ValueError("Name at least one predictor.")
    table, identifiers = Table.of(frame), identifiers_of(frame)
    for name in [*outcome, *predictors]:
        table.column(name)
    for name in predictors:
        if name in outcome or name in OUTCOMES:
            raise ValueError(f"{name!r} is an outcome, so it cannot be a predictor.")
        if name in identifiers and frame[name].nunique() > 0.9 * len(frame):
            raise ValueError(f"{name!r} identifies the patients, so it cannot be a predictor.")


def beyond_chance(ours: Array, theirs: Array, y: Array, other_y: Array) -> int:
    """How many of theirs have a key and outcome of ours, or 0 if chance explains them."""
    outcomes = [
        pd.DataFrame({"time": time.round(2), "event": event > 0})
        for time, event, _ in map(read_survival, (y, other_y))
    ]
    known, other = (pd.util.hash_pandas_object(o, index=False).to_numpy() for o in outcomes)
    pairs, rng = pd.Index(ours ^ known).unique(), np.random.default_rng(0)
    found, *by_chance = (
        np.count_nonzero(pairs.get_indexer(theirs ^ paired) >= 0)
        for paired in [other, *(rng.permutation(other) for _ in range(20))]
    )
    # Outcomes follow the predictors, which makes matches commoner than a shuffle suggests.
    return int(found) if poisson.sf(found - 1, 3 * np.mean(by_chance) + 0.1) < UNLIKELY else 0


def check_separate(first: Patients, second: Patients) -> None:
    """Two hospitals may both count from 1, so a short identifier proves nothing alone."""
    (frame, X, y), (other_frame, other_X, other_y) = first, second
    keys = [[row_hashes(Table.of(part), [*other_X]) for part in (X, other_X)]]
    for name in [name for name in identifiers_of(frame) if name in other_frame]:
        ours, theirs = (
            part[name].dropna().astype(str).str.upper() for part in (frame, other_frame)
        )
        if ours.nunique() < 0.9 * len(ours):  # a centre's or a study's, not a patient's
            continue
        if len(shared := theirs[theirs.isin(ours) & (theirs.str.len() >= DISTINCTIVE)]):
            raise ValueError(
                f"The external cohort shares {len(shared):,} patients with the first, such as "
                f"{checks.listed(shared[:2])} in {name!r}. Leave them out of one of the two."
            )
        keys.append([row_hashes(Table.of(part), [name]) for part in (frame, other_frame)])
    for ours, theirs in keys:
        if n_shared := beyond_chance(ours, theirs, y, other_y):
            raise ValueError(
                f"The external cohort shares about {n_shared:,} patients with the first: they have "
                "the same follow-up, and the same identifier or predictors. Leave them out of one."
            )


def new_levels(first: pd.DataFrame, second: pd.DataFrame) -> list[str]:
    """For each predictor of text, the levels that only the second cohort has."""
    found = {
        name: {*column.dropna().unique()} - {*first[name].unique()}
        for name, column in second.select_dtypes(["category", "object", "string"]).items()
    }
    return [f"{checks.listed(sorted(new, key=str))} in {k}" for k, new in found.items() if new]
