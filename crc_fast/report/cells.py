"""How a frame's values are written, for a reader and for a spreadsheet."""

import math
import numbers
from typing import Any

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With a named or text index as its first columns, and one row of column names."""
    names = [": ".join(filter(None, map(str, c))) if isinstance(c, tuple) else c for c in frame]
    frame = frame.set_axis(names, axis=1)
    if frame.index.names == [None] and frame.index.dtype.kind in "iu":
        return frame.reset_index(drop=True)
    labels = [name or "" for name in frame.index.names]
    return frame.reset_index(names=labels, allow_duplicates=True)


def as_text(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula, unless a quote comes first."""
    formula = str(value).lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{value}" if formula and not isinstance(value, numbers.Number) else value


def to_csv(frame: pd.DataFrame, newline: str = "\r\n") -> str:
    frame = flat(frame)
    columns = [
        column if column.dtype.kind in "biufM" else column.map(as_text, "ignore")
        for _, column in frame.items()
    ]
    safe = pd.concat(columns, axis=1) if columns else frame
    return safe.to_csv(index=False, header=[*map(as_text, frame)], lineterminator=newline)


def number(value: float, name: Any = "") -> str:
    """Three figures or so."""
    if pd.isna(value):
        return ""
    if str(name).endswith(("p_value", "q_value", "fdr")):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    size = abs(value)
    digits = ",.0f" if size >= 1000 else ".1f" if size >= 10 else ".3f"
    if 0 < size < 0.0005:  # down to its first figure
        digits = f".{-math.floor(math.log10(size))}f" if size >= 1e-6 else ".1e"
    return f"{value:{digits}}".replace("-", "−")


def written(column: pd.Series) -> list[str]:
    column = column.infer_objects()
    if column.dtype.kind == "b":
        return ["" if pd.isna(value) else "yes" if value else "no" for value in column]
    if column.dtype.kind not in "iuf":
        return [
            number(v) if isinstance(v, float) else "" if v is None or v is pd.NA else str(v)
            for v in column
        ]
    whole = (column.dropna() % 1 == 0).all() and not str(column.name).endswith("_value")
    return [f"{v:,.0f}" if whole and pd.notna(v) else number(v, column.name) for v in column]


def for_reading(frame: pd.DataFrame) -> list[tuple[str, list[str], bool]]:
    """Each column's heading and cells, and whether it holds numbers. Empty ones are left out."""
    frame = flat(frame)
    columns: list[tuple[str, list[str], bool]] = []
    for k, (name, column) in enumerate(frame.items()):
        cells = written(column)
        if name == "high" and k > 1 and frame.columns[k - 1] == "low":
            (_, lows, _), at = columns.pop(), -2 if frame.columns[k - 2] == "se" and k > 2 else -1
            heading, values, _ = columns[at]
            triples = zip(values, lows, cells, strict=True)
            joined = [f"{v} ({low} to {high})" if low or high else v for v, low, high in triples]
            columns[at:] = [(f"{heading} (95% interval)" if any(lows) else heading, joined, True)]
        else:
            columns.append((str(name), cells, column.dtype.kind in "iuf"))
    return [column for column in columns if any(column[1])]
