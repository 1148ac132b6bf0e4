"""A source's table on its way to one row a patient and the standard columns."""

import re
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import listed
from crc_fast._core.columns import label_key
from crc_fast._core.outcomes import status_code
from crc_fast._kernels.compiler import Array
from crc_fast.clinical.spellings import Coding, translate
from crc_fast.clinical.staging import ajcc_stage

ALIVE, CANCER, OTHER_CAUSE = 0, 1, 2
VITAL_STATUS = {"alive": 0, "dead": 1}  # no numbers: their meaning differs between releases


def name_key(column: Hashable) -> str:
    return " ".join(str(column).casefold().split())


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise LookupError(text) from None


def years(text: str) -> float:
    """An age. Sources hide the oldest in one class, which is read as its first year."""
    if text.startswith(">"):
        return number(text[1:]) + 1
    return number(re.sub(r"(?i)\+? *(years?)?$", "", text))


def status(text: str) -> float:
    """A status word, as 0 or 1."""
    code = status_code(label_key(text))
    if code is None or code > 1:
        raise LookupError(text)
    return code


def words(meanings: Mapping[str, float]) -> Callable[[str], float]:
    return lambda text: meanings[text.casefold()]


class Listing:
    """The rows that are left, the standard columns so far, and an account of both.

    Columns are asked for by patterns that match a whole lower-case name, the best first. A standard
    column that the file gives no ground for is left out.
    """

    def __init__(self, source: str, frame: pd.DataFrame) -> None:
        self.source, self.frame = source, frame
        self.standard: dict[str, Any] = {}
        self.flow: list[tuple[str, int, int]] = []
        self.notes: list[str] = []

    def all(self, *patterns: str) -> list[pd.Series]:
        return [
            self.frame[name]
            for pattern in patterns
            for name in self.frame.columns
            if re.fullmatch(pattern, name_key(name))
        ]

    def first(self, *patterns: str) -> pd.Series | None:
        return next(iter(self.all(*patterns)), None)

    def keep(self, rows: Array, reason: str) -> None:
        """Leave out the other rows. All such steps come before the first standard column."""
        if removed := int((~rows).sum()):
            self.frame = self.frame[rows]
            self.flow.append((reason, removed, len(self.frame)))

    def keep_first(self, keys: list[pd.Series], ranks: list[Array], reason: str) -> None:
        """Keep each patient's row of lowest rank, in the file's order."""
        patients = pd.DataFrame({k: key.array for k, key in enumerate(keys)})
        # Rows without an identifier are not one patient.
        repeated = np.flatnonzero(patients.duplicated(keep=False) & patients[0].notna())
        order = repeated[np.lexsort([repeated, *(rank[repeated] for rank in reversed(ranks))])]
        rows = np.ones(len(patients), bool)
        rows[order] = ~patients.iloc[order].duplicated()
        self.keep(rows, reason)

    def check_unique(self, patient: pd.Series) -> None:
        if len(repeated := patient[patient.duplicated()].dropna().unique()):
            raise ValueError(
                f"Column {patient.name!r} repeats {listed(repeated)}, but a {self.source} file has "
                "one row a patient. Remove the extra rows; read_table shows the file as it is."
            )

    def values(self, *patterns: str, read: Callable[[str], float] = number) -> Array:
        """Numbers from the first such column; all gaps if there is none."""
        column = self.first(*patterns)
        if column is None:
            return np.full(len(self.frame), np.nan)
        if read in (number, years) and column.dtype.kind in "iuf":
            return np.array(column.to_numpy(float, na_value=np.nan))
        values, unreadable = translate(column, read, np.nan)
        if unreadable:
            raise ValueError(
                f"Column {column.name!r} has {listed(unreadable)}, which {self.source} files are "
                "not known to have there. Export labels and not codes, or correct the values; "
                "read_table shows the file as it is."
            )
        return values

    def add(self, name: str, values: Array) -> None:
        if not np.isnan(values).all():
            self.standard[name] = values

    def add_levels(self, coding: Coding, *patterns: str) -> None:
        """Each row takes its level from the first of these columns that gives one."""
        codes = None
        for column in self.all(*patterns):
            parsed = coding.parse(column, "gap")
            found = parsed.array.codes
            codes = found if codes is None else np.where(codes < 0, found, codes)
            if unreadable := parsed.attrs.get("unreadable"):
                self.notes.append(
                    f"Column {column.name!r} has {listed(unreadable)}, which cannot be read as "
                    f"{coding.name} and gave gaps."
                )
                warnings.warn(self.notes[-1], stacklevel=2)
        if codes is not None:
            self.standard[coding.name] = coding.series(codes, self.frame.index).array

    def add_endpoint(self, name: str, months: Array, event: Array) -> None:
        if not np.isnan(event).all():
            self.standard |= {f"{name}_months": months, f"{name}_event": event}

    def add_deaths(self, months: Array, dead: Array, of_cancer: Array, dss_months: Array) -> None:
        """Overall and cancer-specific survival, and the cause as a competing-risk event."""
        self.add_endpoint("os", months, dead)
        if np.isnan(of_cancer).all():
            return
        self.add_endpoint("dss", dss_months, of_cancer)
        causes = [(of_cancer == 0) & (dead == 0), (of_cancer == 1) & (dead != 0)]
        causes.append((of_cancer == 0) & (dead == 1))
        if not np.isnan(dead).all():
            self.add("death_cause", np.select(causes, [ALIVE, CANCER, OTHER_CAUSE], np.nan))
        if unknown := int(((dead == 1) & np.isnan(of_cancer)).sum()):
            self.notes.append(
                f"The cause is unknown for {unknown:,} of {int((dead == 1).sum()):,} deaths: "
                "dss_event and death_cause are gaps there."
            )

    def cohort(self) -> pd.DataFrame:
        standard = self.standard
        if "stage" not in standard and {"t", "n", "m"} <= standard.keys():
            standard["stage"] = ajcc_stage(standard["t"], standard["n"], standard["m"]).array
            self.notes.append("The file has no stage: it is derived from T, N and M (AJCC 8).")
        cohort = self.frame.copy(deep=False)
        cohort.index = pd.RangeIndex(len(cohort))
        cohort.columns = [f"{name}_source" if name in standard else name for name in cohort]
        for name in cohort.select_dtypes("category") if self.flow else ():
            levels = cohort[name].array
            unused = levels.value_counts().to_numpy()[: len(levels.categories)] == 0
            if unused.any():  # those of the rows that were left out
                cohort[name] = levels.remove_categories(levels.categories[unused])
        for name, values in standard.items():
            whole = name.endswith(("_event", "_cause")) and not np.isnan(values).any()
            cohort[name] = values.astype(np.int64) if whole else values
        flow = [*self.frame.attrs.get("flow", []), *self.flow]
        cohort.attrs.update(source=self.source, flow=flow, notes=self.notes)
        return cohort


@dataclass(frozen=True)
class Source:
    """A kind of download."""

    name: str
    signature: tuple[str, ...]
    """Patterns that must each match a column."""
    read: Callable[[Listing], None]
    hallmark: str | None = None
    """Where anybody's table may have those names: a pattern that some value in them must match."""

    def wrote(self, names: list[str], values_of: Callable[[int], list[str]]) -> bool:
        marks = "|".join(self.signature)
        marked = (i for i, name in enumerate(names) if re.fullmatch(marks, name_key(name)))
        return self.hallmark is None or any(
            re.fullmatch(self.hallmark, value) for i in marked for value in values_of(i)
        )

    def matches(self, names: list[str]) -> bool:
        return all(any(re.fullmatch(mark, name) for name in names) for mark in self.signature)

    def standardise(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One row a patient: the source's own columns, then the standard ones.

        `attrs` holds `source`, `flow` (reason, rows removed, rows left) and `notes`.
        """
        if not self.matches([name_key(column) for column in frame.columns]):
            raise ValueError(f"These are not the columns of {self.name}: {listed(frame.columns)}.")
        listing = Listing(self.name, frame)
        self.read(listing)
        return listing.cohort()
