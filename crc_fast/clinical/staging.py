"""AJCC stage groups, and one coding for cohorts that were staged in different detail."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_aligned, check_choice, check_lengths, listed, nearest_hint
from crc_fast._core.table import as_pandas
from crc_fast._kernels.compiler import Array
from crc_fast.clinical.spellings import SEX
from crc_fast.clinical.tnm import STAGE, M, N, T, parent

CODINGS = {coding.name: coding for coding in (T, N, M, STAGE)}
NODES = ("N0", "N1", "N2a", "N2b")
WITHOUT_METASTASIS = {
    "T1": ("I", "IIIA", "IIIA", "IIIB"),
    "T2": ("I", "IIIA", "IIIB", "IIIB"),
    "T3": ("IIA", "IIIB", "IIIB", "IIIC"),
    "T4a": ("IIB", "IIIB", "IIIC", "IIIC"),
    "T4b": ("IIC", "IIIC", "IIIC", "IIIC"),
}


def settled(t: str | None, n: str | None, m: str | None, edition: int) -> str | None:
    """The finest stage that holds for every tumour that these codes could describe."""
    if m is None:
        return None
    if m != "M0":
        # The 7th edition counts the peritoneum, which the 8th calls M1c, as M1b.
        return "IVB" if (m, edition) == ("M1c", 7) else "IV" + m[2:].upper()
    if (t, n) == ("Tis", "N0"):
        return "0"
    possible = {
        stage
        for row, stages in WITHOUT_METASTASIS.items()
        for column, stage in zip(NODES, stages, strict=True)
        if row.startswith(t or "") and (n is None or column.startswith(n) or parent(n) == column)
    }
    if len(possible) > 1:
        possible = {parent(stage) for stage in possible}
    return possible.pop() if len(possible) == 1 else None


@cache
def stage_codes(edition: int) -> Array:
    """The stage's code by those of T, N and M. A gap is −1, so it comes last on each axis."""
    axes = [(*coding.levels, None) for coding in (T, N, M)]
    stages = [settled(t, n, m, edition) for t, n, m in product(*axes)]
    return pd.Categorical(stages, STAGE.levels).codes.reshape([len(axis) for axis in axes])


def ajcc_stage(
    t: Any,
    n: Any,
    m: Any,
    edition: int = 8,
    *,
    mx_as_m0: bool = False,
    clinical: tuple[Any, Any, Any] | None = None,
) -> pd.Series:
    """The colorectal stage group of the AJCC's 7th or 8th edition, as an ordered categorical.

    Each of `t`, `n` and `m` is a column in any usual spelling, or one code for all patients. A
    coarse code gives the finest stage that it settles (T4 N0 M0 is II); if none, a gap.

    `clinical=(cT, cN, cM)` stands in for each pathological category that is unknown. After that,
    `mx_as_m0=True` reads an M that is still unknown, MX or blank, as M0.
    """
    check_choice("edition", edition, [7, 8])
    given = {"t": t, "n": n, "m": m}
    if clinical is not None:
        if not isinstance(clinical, tuple | list) or len(clinical) != 3:
            raise TypeError("clinical must be a tuple of three columns: (cT, cN, cM).")
        given |= {f"clinical {axis}": part for axis, part in zip("tnm", clinical, strict=True)}
    columns = {name: part for name, part in given.items() if pd.api.types.is_list_like(part)}
    check_lengths(**{name: len(part) for name, part in columns.items()})
    check_aligned(**columns)

    parsed = [
        CODINGS[name[-1]].parse(part if name in columns else [part]).array.codes
        for name, part in given.items()
    ]
    codes = parsed[:3]
    if clinical is not None:
        codes = [np.where(p < 0, c, p) for p, c in zip(codes, parsed[3:], strict=True)]
    if mx_as_m0:
        codes[2] = np.maximum(codes[2], M.levels.index("M0"))
    stages = stage_codes(edition)[tuple(codes)]
    indexes = (part.index for part in columns.values() if isinstance(part, pd.Series))
    return STAGE.series(stages, next(indexes, pd.RangeIndex(len(stages))))


def sex_of(column: pd.Series, male: int | None) -> pd.Series:
    """Numbers are read only if the caller says which is male, since cohorts differ in it."""
    if not pd.api.types.is_numeric_dtype(column) or column.isna().all():
        return SEX.parse(column)
    codes = column.dropna().unique()
    if male is None or len({*codes, male}) > 2:
        raise ValueError(
            f"Column {column.name!r} has {listed(codes)}. It needs one code for each sex, and "
            "male= to say which is male, as in male=1. Make any other code a gap."
        )
    values = column.to_numpy(float, na_value=np.nan)
    return SEX.series(np.where(np.isnan(values), -1, values == male), column.index)


def harmonise(
    *cohorts: pd.DataFrame, columns: Mapping[str, str] | None = None, male: int | None = None
) -> Any:
    """Bring T, N, M and stage to the finest levels that all rows of all cohorts share.

    If any row has N1, then N1a, N1b and N1c become N1; N2a and N2b stay unless a row has N2. The
    cohorts get the same ordered categories: those that occur. One cohort gives a new frame, and
    several give a tuple. `columns` says what other names hold, as in `{"pT": "t"}`; by default it
    is whichever of `t`, `n`, `m` and `stage` every cohort has.

    `male=1` also turns `sex` into female and male, and says which number is male in a cohort that
    has numbers. A column that `columns` says is `"sex"` is turned so too.
    """
    cohorts = tuple(map(as_pandas, cohorts))
    if not cohorts or not all(isinstance(cohort, pd.DataFrame) for cohort in cohorts):
        raise TypeError("harmonise takes DataFrames: harmonise(cohort) or harmonise(one, other).")
    if columns is None:
        columns = {name: name for name in CODINGS if all(name in cohort for cohort in cohorts)}
    if male is not None and "sex" not in columns.values():
        columns = {**columns, "sex": "sex"}
    if not columns:
        raise ValueError(
            "There is no column 't', 'n', 'm' or 'stage' that every cohort has. Say which columns "
            "hold them, as in columns={'pT': 't', 'pN': 'n'}."
        )
    results = [cohort.copy() for cohort in cohorts]
    for name, kind in columns.items():
        check_choice(f"columns[{name!r}]", kind, [*CODINGS, "sex"])
        for cohort in cohorts:
            if name not in cohort:
                raise ValueError(f"A cohort has no column {name!r}.{nearest_hint(name, cohort)}")
        if kind == "sex":
            for result in results:
                result[name] = sex_of(result[name], male)
            continue
        coding = CODINGS[kind]
        parsed = [coding.parse(cohort[name]) for cohort in cohorts]
        seen = set().union(*(column.dropna().unique() for column in parsed))
        merged = [parent(level) if parent(level) in seen else level for level in coding.levels]
        kept = [level for level in coding.levels if level in seen and level in merged]
        recode = np.append(pd.Index(kept).get_indexer(merged), -1)
        for result, column in zip(results, parsed, strict=True):
            result[name] = pd.Categorical.from_codes(recode[column.array.codes], kept, ordered=True)
    return results[0] if len(results) == 1 else tuple(results)
