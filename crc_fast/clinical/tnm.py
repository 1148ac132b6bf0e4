"""T, N, M and stage as pathologists and registries write them."""

import re
from functools import partial
from typing import Any

import pandas as pd

from crc_fast.clinical.spellings import Coding

PREFIX = "[yr]{0,2}[cpu]?"
VALUES = {"t": "x|is|0|[123][a-d]?|4[ab]?", "n": "x|0|1(?:mi|[abc])?|2[ab]?", "m": "x|0|1[abc]?"}
OTHER_FINDINGS = "(?:(?:pn|[lvrg])[0-4x])*"
ALONE = {axis: re.compile(f"{PREFIX}{axis}?({value})") for axis, value in VALUES.items()}
TOGETHER = re.compile(
    f"(?:{PREFIX}t(?P<t>{VALUES['t']})(?:[lvrg][0-4x])*)?"
    f"(?:{PREFIX}n(?P<n>{VALUES['n']}){OTHER_FINDINGS})?"
    f"(?:{PREFIX}m(?P<m>{VALUES['m']}))?{OTHER_FINDINGS}"
)
NOT_STAGED = {"88", "99", "x", "unk", "unknown", "occult"}  # 88 and 99 are the registries' codes
ROMAN = {"1": "i", "2": "ii", "3": "iii", "4": "iv"}


def squeezed(text: str) -> str:
    """Without what leaves the category as it is: `(sn)`, `(2/15)`, `NOS`, punctuation."""
    if "T" in text:  # case alone tells perineural invasion, Pn1, from pN1
        text = re.sub(r"\bPn[01xX]\b", "", text)
    # Unspaced, pN1cM0 may be N1c M0 or N1 cM0. N1 holds either way.
    text = re.sub(r"(?<=pn1)c(?=m)", "", text.casefold())
    text = re.sub(r"(?<=n1)[\s,;/]+c(?=m)", "", text)
    return re.sub(r"\([^()]*\)|nos\b|[\s,;:/_]", "", text)


def category(axis: str, value: str | None) -> str | None:
    if value in (None, "x"):
        return None
    if (axis == "t" and value[0] in "123") or value == "1mi":  # not colorectal AJCC categories
        value = value[0]
    return f"{axis.upper()}{value}"


def from_column(axis: str, text: str) -> str | None:
    code = squeezed(text)
    if code in NOT_STAGED:
        return None
    if alone := ALONE[axis].fullmatch(code):
        return category(axis, alone[1])
    if (cell := TOGETHER.fullmatch(code)) and cell[axis]:
        return category(axis, cell[axis])
    raise LookupError(text)


def from_cell(axis: str, text: str) -> str | None:
    if (cell := TOGETHER.fullmatch(squeezed(text))) and any(cell.groups()):
        return category(axis, cell[axis])
    raise LookupError(text)


def stage_of(text: str) -> str | None:
    code = squeezed(text).replace("stage", "")
    if code in NOT_STAGED:
        return None
    if not (found := re.fullmatch(f"{PREFIX}(0|[1-4]|iv|i{{1,3}})([abc]?)", code)):
        raise LookupError(text)
    group = ROMAN.get(found[1], found[1])
    return (group if group == "i" else group + found[2]).upper()


T = Coding("t", ("T0", "Tis", "T1", "T2", "T3", "T4", "T4a", "T4b"), partial(from_column, "t"))
N = Coding("n", ("N0", "N1", "N1a", "N1b", "N1c", "N2", "N2a", "N2b"), partial(from_column, "n"))
M = Coding("m", ("M0", "M1", "M1a", "M1b", "M1c"), partial(from_column, "m"))
STAGE = Coding(
    "stage",
    ("0", "I", *(group + part for group in ("II", "III", "IV") for part in ("", "A", "B", "C"))),
    stage_of,
)


def parent(level: str) -> str:
    """The coarse code that a level belongs to: N1 for N1a, and III for IIIB."""
    return level.rstrip("abcABC")


def parse_t(values: Any, *, errors: str = "raise") -> pd.Series:
    """Read `pT4a`, `t3`, `p3` or `T4NOS` as an ordered categorical. `TX` is a gap.

    What cannot be read is an error. With `errors="gap"` it is a gap, and the result lists such
    values in `attrs["unreadable"]`.
    """
    return T.parse(values, errors)


def parse_n(values: Any, *, errors: str = "raise") -> pd.Series:
    """Read `ypN1b`, `n0` or `N0(i+)` as an ordered categorical; see `parse_t`."""
    return N.parse(values, errors)


def parse_m(values: Any, *, errors: str = "raise") -> pd.Series:
    """Read `cM0` or `M1A` as an ordered categorical; see `parse_t`."""
    return M.parse(values, errors)


def parse_stage(values: Any, *, errors: str = "raise") -> pd.Series:
    """Read `Stage IIIB`, `3b` or `IIINOS` as an ordered categorical; see `parse_t`."""
    return STAGE.parse(values, errors)


def parse_tnm(values: Any, *, errors: str = "raise") -> pd.DataFrame:
    """Split cells such as `pT3 N1a M0` into `t`, `n` and `m`. A part that is left out is a gap."""
    parts = {
        axis.name: Coding("TNM", axis.levels, partial(from_cell, axis.name)).parse(values, errors)
        for axis in (T, N, M)
    }
    frame = pd.DataFrame(parts)
    frame.attrs = parts["t"].attrs
    return frame
