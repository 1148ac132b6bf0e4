"""Draws hazard and odds ratios."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes
from crc_fast.validation.grouping.hazards import ALL

SOURCE = "hazard_ratios or odds_ratios"
NAMING = ("cause", "target", "analysis", "stage", "predictor", "term", "group", "reference")
WIDEST = 100  # the axis goes no further from 1 than this factor
MAX_RATIOS = 100
LADDERS: list[list[float]] = [
    [0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75, 2],
    [0.5, 0.75, 1, 1.5, 2],
    [0.6, 1, 1.7],
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100],
    [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100],
    [0.01, 0.1, 1, 10, 100],
    [0.02, 1, 50],
]


def row_names(frame: pd.DataFrame, labels: str | Sequence[str] | None) -> list[str]:
    """As in `rx, Lev vs Obs`. By default a column that only sets the scene must vary."""
    if labels is None:
        labels = [c for c in NAMING if c in frame and (c in NAMING[4:] or frame[c].nunique() > 1)]
    labels = [labels] if isinstance(labels, str) else [*labels]
    parts.expect_columns(frame, labels, SOURCE)
    if not labels:
        return [*map(str, frame.index)]
    names = []
    for row in frame[labels].to_dict("records"):
        words = {c: str(v) for c, v in row.items() if pd.notna(v) and v != ""}
        for name in words.keys() & {"cause", "stage"}:
            if words[name] == ALL:
                words[name] = "all stages"
            elif not words[name].lower().startswith(name):
                words[name] = f"{name} {words[name]}"
        versus = words.pop("reference", "") if len(words) > 1 else ""
        names.append(", ".join(dict.fromkeys(words.values())) + f" vs {versus}" * bool(versus))
    return names


def figure(value: float, digits: int) -> str:
    if np.isinf(value):
        return "∞"
    return f"{value:.{digits}f}" if 0.1 <= value < 100 else f"{value:.{2 + (value > 1)}g}"


def in_words(ratio: float, low: float, high: float) -> str:
    """With enough decimals to tell the ends of a narrow interval apart."""
    if not 0 < ratio < np.inf:
        return "not estimable"
    if np.isnan(low + high):
        return f"{figure(ratio, 2)} (no interval)"
    digits = next((k for k in range(2, 6) if high - low > 2 / 10**k), 6)
    return f"{figure(ratio, digits)} ({figure(low, digits)} to {figure(high, digits)})"


def forest(
    frame: pd.DataFrame, *, labels: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Hazard or odds ratios on a log axis, with their figures. `labels` are the naming columns.

    An arrow marks an interval that runs off the axis.
    """
    column = "odds_ratio" if "odds_ratio" in getattr(frame, "columns", ()) else "hazard_ratio"
    parts.expect_columns(frame, [column, "low", "high"], SOURCE)
    if len(frame) > MAX_RATIOS:
        raise ValueError(
            f"A forest takes {MAX_RATIOS} rows; got {len(frame):,}. Pass some of them."
        )
    names, figures = row_names(frame, labels), frame[[column, "low", "high"]].to_numpy(float)
    texts = [in_words(*row) for row in figures]
    figures = np.where((figures[:, :1] > 0) & np.isfinite(figures[:, :1]), figures, np.nan)
    reach = np.append(figures[(figures > 1 / WIDEST) & (figures < WIDEST)], [0.9, 1.1])
    pad = (reach.max() / reach.min()) ** 0.06
    left, right = reach.min() / pad, reach.max() * pad
    ax, (ratio, low, high) = style.axes(ax, parts.rows_size(len(frame), 7.5)), figures.T
    title = column.replace("_", " ").capitalize()
    ax.set(xscale="log", xlim=(left, right), xlabel=f"{title} (log scale)")
    parts.intervals(ax, ratio, low.clip(left, right), high.clip(left, right))
    for end, beyond, arrow in (left, figures < left, "<"), (right, figures > right, ">"):
        if (rows := np.flatnonzero(beyond.any(axis=1))).size:
            look: dict[str, Any] = {"color": style.COLOURS[0], "markersize": 5, "clip_on": False}
            ax.plot(np.full(rows.size, end), rows, arrow, **look)
    ax.axvline(1, **parts.GUIDE)
    ticks = log_ticks(left, right, int(np.clip(parts.room(ax)[0] / 70, 3, 6)))
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.minorticks_off()
    parts.beside(ax, texts, parts.name_rows(ax, names))
    return ax


def log_ticks(left: float, right: float, most: int) -> list[float]:
    """Round ratios that include 1, as fine as there is room for."""
    ladders = LADDERS if max(right, 1 / left) < 2.5 else LADDERS[3:]
    inside = ([tick for tick in ladder if left <= tick <= right] for ladder in ladders)
    return next(ticks for ticks in inside if len(ticks) <= most)
