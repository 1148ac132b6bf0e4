"""Draws survival and cumulative incidence, with the numbers at risk."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crc_fast._core import checks
from crc_fast.metrics import Curve
from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes

BELOW, KEY = 42, 28  # in points: from the axis to the table's heading, and a sample of a line
MAX_CENSORED = 500  # beyond which their ticks run together


def survival_curves(
    curves: Curve | Mapping[Any, Curve],
    *,
    horizon: float | None = None,
    until: float | None = None,
    bands: bool | None = None,
    censored: bool | None = None,
    at_risk: bool = True,
    order: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Kaplan–Meier or cumulative incidence curves: one, or a dict by label from best to worst.

    A dotted line marks `horizon`, and the axis ends at `until`, or else with follow-up. `bands`
    shades the intervals; by default, for up to four curves. `censored` puts a tick where follow-up
    ended; by default, for up to 500 such patients. `order` is all the labels from best to worst,
    so that a group keeps its colour in a figure that lacks another.
    """
    groups = parts.by_label(curves)
    for curve in groups.values():
        parts.expect(curve, Curve, "cf.metrics.kaplan_meier or cumulative_incidence")
    kinds, units = ({getattr(c, name) for c in groups.values()} for name in ("kind", "unit"))
    if kinds == {"survival", "net survival"}:  # a group in which nothing happened to compete
        kinds = {"net survival"}
    if len(kinds) > 1 or len(units) > 1:
        mixed = sorted(map(str, kinds if len(kinds) > 1 else units))
        raise ValueError(f"The curves mix {checks.listed(mixed)}. Draw each on its own axes.")
    order = [*groups] if order is None else [*order]
    for label in groups:
        checks.check_choice("A curve's label", label, order)
    if until is not None and not 0 < until < np.inf:
        raise ValueError(f"until must be a time above 0; got {until!r}.")
    (kind,), (unit,), n = kinds, units, len(groups)
    end = until or max(c.table["time"].iloc[-1] for c in groups.values()) or 1
    lost = {
        label: c.table[(c.table["censored"] > 0) & (c.table["time"] <= end)]
        for label, c in groups.items()
    }
    if censored is None:
        censored = sum(rows["censored"].sum() for rows in lost.values()) <= MAX_CENSORED
    ax, lines, top = style.axes(ax, (6.4, 4.2 + 0.15 * n * at_risk)), [], 0.01
    for label, curve in groups.items():
        colour = style.graded(len(order))[k := order.index(label)]
        table = curve.table.iloc[: curve.table["time"].searchsorted(end, "right") + 1]
        table = table.iloc[parts.corners(table["time"].to_numpy())]
        time, shaded = table["time"], n <= 4 if bands is None else bands
        look = style.line(k) | {"color": colour}
        lines += ax.step(time, table["value"], where="post", **look)
        if censored:
            marks = {"marker": "|", "s": 30, "linewidths": 0.6, "clip_on": False}
            ax.scatter(lost[label]["time"], lost[label]["value"], color=colour, **marks)
        if shaded:
            ax.fill_between(
                time, table["low"], table["high"], step="post", color=colour, **parts.BAND
            )
        top = max(top, table["high" if shaded else "value"][time <= end].max())
    if horizon is not None:
        ax.axvline(horizon, **parts.GUIDE)
    ax.set(xlim=(0, end), ylim=(0, min(1.02, 1.2 * top)), ylabel=kind.capitalize())
    ax.set_xlabel(f"Time ({unit})" if unit else "Time")
    ax.set_xticks(ticks(ax, end, unit, max(c.at_risk(0) for c in groups.values())))
    keyed = at_risk and n > 5  # a long legend would crowd the curves, so the table serves as one
    if not keyed:
        parts.key(ax, lines, groups)
    if at_risk:
        numbers_at_risk(ax, groups, lines if keyed else [])
    return ax


def ticks(ax: Axes, end: float, unit: str | None, most: int) -> Any:
    """As many as the numbers beneath have room for. Months go by whole years."""
    from matplotlib.ticker import MaxNLocator

    n_steps = int(np.clip(0.6 * parts.room(ax)[0] / (5 * len(f"{most:,}") + 12), 2, 8))
    year = 12 if unit == "months" and end >= 36 else 1
    locator = MaxNLocator(n_steps, steps=[1, 2, 5, 10], integer=year > 1)
    times = year * np.asarray(locator.tick_values(0, end / year))
    return times[times <= end]


def numbers_at_risk(ax: Axes, groups: dict[Any, Curve], keys: list[Any]) -> None:
    """Texts that hang from the axis, so that a layout makes room for them in any panel."""
    from matplotlib.lines import Line2D
    from matplotlib.transforms import ScaledTranslation

    times, (width, height) = ax.get_xticks(), parts.room(ax)
    pitch = float(np.clip(0.55 * height / (len(groups) + 1), 6.5, 11))
    counts = [[f"{count:,}" for count in curve.at_risk(times)] for curve in groups.values()]
    left = -6 - 0.26 * pitch * max(len(row[0]) for row in counts)

    def write(text: str, time: float, row: int, shift: float = 0, **look: Any) -> None:
        place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        look |= {"fontsize": 0.74 * pitch, "va": "center", "annotation_clip": False}
        ax.annotate(text, (time, 0), (shift, -BELOW - row * pitch), **place, **look)

    write("Number at risk", 0, 0, left + 6, fontweight="bold")
    for row, line in enumerate(keys, 1):
        key, inches = Line2D([], []), ax.figure.dpi_scale_trans
        key.update_from(line)
        key.set_data(np.array([left - KEY + 4, left]) / 72, [-(BELOW + row * pitch) / 72] * 2)
        key.set(transform=inches + ScaledTranslation(0, 0, ax.transAxes), clip_on=False)
        ax.add_artist(key)
    left -= KEY * bool(keys)
    for row, (label, texts) in enumerate(zip(groups, counts, strict=True), 1):
        write(
            style.plain(parts.fitted(label, int(max(12, width / pitch / 1.2)))),
            0,
            row,
            left,
            ha="right",
        )
        for time, text in zip(times, texts, strict=True):
            write(text, time, row, ha="center")
