"""Draws partial dependence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crc_fast.linear.design import MISSING
from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes

MAX_RUG = 500


def partial_dependence(
    result: pd.DataFrame | Mapping[Any, pd.DataFrame],
    *,
    name: Any = "",
    rug: Any = None,
    label: str = "Mean prediction",
    ax: Axes | None = None,
) -> Axes:
    """A frame of `cf.partial_dependence`, or a dict of them, as by fold.

    Numbers make a line with a band, and levels make dots with bars, as does the missing value.
    `rug` is the patients' own values of a number, which are marked along the axis. For two
    predictors, each value of the second has a line.
    """
    frames = parts.by_label(result)
    for frame in frames.values():
        parts.expect_columns(frame, ["value", "mean", "low", "high"], "cf.partial_dependence")
    if any("second_value" in frame for frame in frames.values()):
        frames = {
            f"{label} {MISSING if pd.isna(second) else second}".strip(): part
            for label, frame in frames.items()
            for second, part in frame.groupby(
                "second_value", sort=False, observed=True, dropna=False
            )
        }
    values = pd.concat([frame["value"] for frame in frames.values()]).infer_objects()
    known, ax = values.dropna().drop_duplicates(), style.axes(ax)
    numeric = values.dtype.kind in "iuf" and len(known) > 2
    if numeric:
        places, texts = number_axis(ax, known, rug)
        apart = min(0.8, 55 / parts.room(ax)[0])  # of the range: room for the word
        gap = known.max() + apart * (known.max() - known.min())
    else:
        known = known.sort_values() if values.dtype != object else known
        texts = [f"{v:g}" if isinstance(v, float) else str(v) for v in known]
        places, gap = [*range(len(known))], len(known)
    lines, n, step = [], len(frames), (gap - known.max()) / 2 if numeric else 1
    for k, frame in enumerate(frames.values()):
        gaps, look = frame["value"].isna().to_numpy(), style.line(k)
        x = (
            frame["value"].to_numpy(float, na_value=np.nan)
            if numeric
            else pd.Index(known.astype(object)).get_indexer(frame["value"].astype(object))
        )
        frame = frame.assign(x=np.where(gaps, gap, x))
        dots = frame[gaps] if numeric else frame
        x, colour = dots["x"] + 0.5 * step * (k - (n - 1) / 2) / n, look["color"]
        marks = ax.plot(x, dots["mean"], "os^Dv"[k % 5], color=colour, markersize=4.5)
        ax.vlines(x, dots["low"], dots["high"], color=colour, linewidth=1)
        if numeric:
            run, band = frame[~gaps].sort_values("x"), parts.BAND | {"alpha": 0.2 / n**0.7}
            marks = ax.plot(run["x"], run["mean"], **look)
            ax.fill_between(run["x"], run["low"], run["high"], color=colour, **band)
        lines += marks
    if values.isna().any():
        places, texts = [*places, gap], [*texts, MISSING]
    if not numeric:
        ax.set_xlim(-0.5, len(places) - 0.5)
    crowded = not numeric and 5.5 * len(texts) * max(map(len, texts)) > 0.9 * parts.room(ax)[0]
    slant = {"rotation": 90 if len(texts) > 8 else 40, "ha": "right", "va": "center"}
    slant |= {"rotation_mode": "anchor", "fontsize": min(8, 0.7 * parts.room(ax)[0] / len(texts))}
    texts = [style.plain(parts.fitted(text, 20)) for text in texts]
    ax.set_xticks(places, texts, **(slant if crowded else {"fontsize": 9}))
    ax.set_xlabel(style.plain(parts.fitted(name, int(parts.room(ax)[0] / 4.6), 3)), fontsize=9)
    ax.set_ylabel(style.plain(parts.fitted(label, int(parts.room(ax)[1] / 8), 3)), fontsize=9)
    ax.tick_params(axis="y", labelsize=9)
    ax.margins(y=0.1)
    parts.key(ax, lines, frames)
    return ax


def number_axis(ax: Axes, grid: pd.Series, rug: Any) -> tuple[list[Any], list[str]]:
    """Draw the rug as far as the curve goes, and return the ticks."""
    from matplotlib.ticker import MaxNLocator

    low, high = float(grid.min()), float(grid.max())
    if rug is not None:
        values = pd.Series(rug).to_numpy(float, na_value=np.nan)
        values = np.sort(values[(values >= low) & (values <= high)])
        values = values[:: values.size // MAX_RUG + 1]
        look = {"color": "black", "alpha": 0.3, "linewidth": 0.7}
        ax.vlines(values, 0, 0.035, transform=ax.get_xaxis_transform(), **look)
    n_steps, whole = int(np.clip(parts.room(ax)[0] / 45, 2, 7)), bool((grid % 1 == 0).all())
    locator = MaxNLocator(n_steps, steps=[1, 2, 5, 10], integer=whole)
    ticks = np.asarray(locator.tick_values(low, high))
    ticks = ticks[(ticks >= low) & (ticks <= high)].round(12)
    ticks = ticks[:: 1 + (ticks.size > n_steps)]  # the locator may give more than it was asked for
    return [*ticks], [f"{tick:,.10g}" for tick in ticks]
