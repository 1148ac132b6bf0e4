"""The curve as SVG and the drivers as bars. Both take their width from the page."""

from html import escape

import numpy as np
import pandas as pd

from crc_fast._kernels.compiler import Array

LEFT, RIGHT, TOP, BOTTOM = 50, 404, 10, 190
MAX_DRIVERS = 10


def ticks(end: float, unit: str | None) -> Array:
    """At most seven round times from 0. Months go by years where that fits."""
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(end / 7))
    if unit == "months" and end >= 24:
        steps = np.append([12, 24, 60], steps[steps > 60])
    return np.arange(0, end * (1 + 1e-9), steps[steps > end / 7].min(initial=end))


def curve(table: pd.DataFrame, horizon: float, unit: str | None, *, survival: bool) -> str:
    """`table` has the risk and its interval, by time."""
    times, end = np.append(0, table.index), table.index[-1]
    values = np.vstack([np.zeros(3), table[["risk", "low", "high"]].to_numpy(float)])
    x = LEFT + (RIGHT - LEFT) * times / end
    y, low, high = BOTTOM - (BOTTOM - TOP) * (1 - values if survival else values).T

    def points(x: Array, y: Array) -> str:
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True) if np.isfinite(b))

    parts = []
    for share in range(0, 101, 25):
        at = BOTTOM - (BOTTOM - TOP) * share / 100
        parts += [
            f'<path class="grid" d="M{LEFT} {at}H{RIGHT}"/>',
            f'<text x="{LEFT - 6}" y="{at + 4}" text-anchor="end">{share}%</text>',
        ]
    parts += [
        f'<text x="{np.interp(time, times, x):.1f}" y="{BOTTOM + 18}">{time:,g}</text>'
        for time in ticks(end, unit)
    ]
    now, here = np.interp(horizon, times, x), np.interp(horizon, times, y)
    label = escape((unit or "time").capitalize())
    parts += [
        f'<text x="{(LEFT + RIGHT) / 2}" y="{BOTTOM + 36}">{label}</text>',
        f'<polygon class="band" points="{points(x, low)} {points(x[::-1], high[::-1])}"/>',
        f'<path class="now" d="M{now:.1f} {here:.1f}V{BOTTOM}"/>',
        f'<polyline class="line" points="{points(x, y)}"/>',
        f'<circle cx="{now:.1f}" cy="{here:.1f}" r="4"/>',
    ]
    name = "Survival curve" if survival else "Cumulative incidence curve"
    return (
        f'<svg viewBox="0 0 424 232" text-anchor="middle" role="img" aria-label="{name}">'
        f"{''.join(parts)}</svg>"
    )


def bars(labels: list[str], changes: Array, form: str) -> str:
    """The largest changes come first. One that is shown as 0 has no bar and no sign."""
    rows, widest = [], np.abs(changes).max()
    for label, change in zip(labels[:MAX_DRIVERS], changes, strict=False):
        size = format(abs(change), form)
        sign = "" if not float(size) else "+" if change > 0 else "−"
        width = 50 * abs(change) / widest if sign else 0
        rows.append(
            f'<tr><th scope="row">{escape(label)}</th><td class="track">'
            f'<div class="{"up" if change > 0 else "down"}" style="width:{width:.1f}%"></div></td>'
            f"<td>{sign}{size}</td></tr>"
        )
    return f'<table class="drivers">{"".join(rows)}</table>'
