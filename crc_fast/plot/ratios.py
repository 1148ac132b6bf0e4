"""Draws hazard and odds ratios."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes

SOURCE = "hazard_ratios or odds_ratios"
NAMING = ("cause", "target", "analysis", "stage", "predictor", "term", "group", "reference")
WIDEST = 100  # the axis goes no further from 1 than this factor
MAX_RATIOS = 100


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
        words |= {
            c: f"{c} {words[c]}"
            for c in ("cause", "stage")
            if row.get(c, "") != "" and c in words and not words[c].lower().startswith(c)
        }
        versus = words.pop("reference", "") if len(words) > 1 else ""
        names.append(", ".join(dict.fromkeys(words.values())) + f" vs {versus}" * bool(versus))
    return names


def figure(value: float) -> str:
    if np.isinf(value):
        return "∞"
    return f"{value:.2f}" if 0.1 <= value < 100 else f"{value:.3g}" if value > 1 else f"{value:.2g}"


def in_words(ratio: float, low: float, high: float) -> str:
    if not 0 < ratio < np.inf:
        return "not estimable"
    interval = "no interval" if np.isnan(low + high) else f"{figure(low)} to {figure(high)}"
    return f"{figure(ratio)} ({interval})"


def forest(
    frame: pd.DataFrame, *, labels: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Hazard or odds ratios on a log axis, with their figures. `labels` are columns to name rows by.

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
    ax.set(xscale="log", xlim=(left, right), xlabel=column.replace("_", " ").capitalize())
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
    powers = np.arange(-7, 8)
    fine = [0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75, 2] if right < 2.5 > 1 / left else []
    ladders = [fine, fine[1::2], *(base**powers for base in (2.0, 4.0, 10.0, 100.0))]
    inside = ([t for t in ladder if left <= t <= right] for ladder in ladders)
    return next(
        ticks for ticks in inside if 0 < len(ticks) <= most and ticks[0] not in 2.0 ** powers[:4]
    )
