"""Draws the flow of patients."""

import pandas as pd

from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes

TRUNK = 0.2  # as a share of the width


def flow(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The patients who are left at each step, and beside them those removed, and why."""
    parts.expect_columns(table, ["removed", "left"], "cf.clinical.analysable, its flow")
    steps = table[table["removed"] > 0]
    counts = [table["left"].iloc[0] + table["removed"].iloc[0], *steps["left"]]
    ax = style.axes(ax, (6.4, 0.8 + 0.8 * len(steps)))
    width, height = parts.room(ax)
    size = min(9, width / 27, height / len(counts) / 3.6)
    box = {"boxstyle": "square,pad=0.45", "facecolor": "white", "linewidth": 0.8}
    arrow = {"color": "black", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    reach = size * (0.36 * len(f"{counts[0]:,} analysed") + 2)  # in points, to clear the boxes
    for k, count in enumerate(counts):
        noun = "analysed" if k == len(steps) else "remain" if k else "in all"
        look = {"fontsize": size, "va": "center", "bbox": box}
        weight = "bold" if k == len(steps) else "normal"
        ax.text(TRUNK, k, f"{count:,} {noun}", ha="center", fontweight=weight, **look)
        if k:
            down = arrow | {"arrowstyle": "-|>", "shrinkB": size}
            ax.annotate("", (TRUNK, k), (TRUNK, k - 1), arrowprops=down, zorder=1)
            across = arrow | {"arrowstyle": "<|-", "shrinkA": size / 2}
            fork = {"xy": (TRUNK, k - 0.5), "xytext": (reach, 0), "textcoords": "offset points"}
            ax.annotate("", arrowprops=across, **fork)
            text = f"{steps['removed'].iloc[k - 1]:,} removed: {steps.index[k - 1]}"
            ax.annotate(style.plain(parts.fitted(text, int(0.8 * width / size), 2)), **fork, **look)
    ax.set(xlim=(0, 1), ylim=(len(steps) + 0.35, -0.35))
    ax.set_axis_off()
    return ax
