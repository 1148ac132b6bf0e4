"""Draws which predictors matter."""

import numpy as np
import pandas as pd

from crc_fast._kernels.compiler import Array
from crc_fast.explain.attribution import ShapValues, as_matrix
from crc_fast.plot import parts, style
from crc_fast.plot.parts import MAX_ROWS
from crc_fast.plot.style import Axes

MAX_DOTS = 2000  # in a row


def selection(frame: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The inclusions of `select_variables`, or the counts of `selection_stability`."""
    parts.expect_columns(frame, ["inclusion", "selected"], "cf.select_variables")
    counted = "times_selected" in frame
    column = "times_selected" if counted else "inclusion"
    top = frame.sort_values(["selected", column, "inclusion"], ascending=False)[:MAX_ROWS]
    ax, rows = style.axes(ax, parts.rows_size(len(top))), np.arange(len(top))
    ax.hlines(rows, 0, top[column], color="0.8", linewidth=1, zorder=1)
    marks = {}
    for label, chosen, face in ("Selected", True, style.COLOURS[0]), ("Not selected", False, "w"):
        if (at := top["selected"].to_numpy() == chosen).any():
            look = {"color": style.COLOURS[0], "markerfacecolor": face, "markersize": 5.5}
            (marks[label],) = ax.plot(top[column][at], rows[at], "o", clip_on=False, **look)
    if "threshold" in top and top["threshold"].notna().any():
        (marks["Threshold"],) = ax.plot(top["threshold"], rows, "|", color="black", markersize=8)
    parts.name_rows(ax, top.index)
    label = "Times selected" if counted else "Share of the splits"
    ax.set(xlim=(0, None if top[column].any() else 1), xlabel=label + parts.top_of(len(frame)))
    ax.locator_params(axis="x", integer=counted, nbins=5)
    above = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3, "borderaxespad": 0}
    style.legend(ax, [*marks.values()], [*marks], columnspacing=0.8, handletextpad=0.1, **above)
    return ax


def importance(
    frame: pd.DataFrame | pd.Series, *, label: str = "Importance", ax: Axes | None = None
) -> Axes:
    """The 30 largest of a Series, or of a frame's `importance`, with any `low` and `high`."""
    frame = frame.to_frame("importance") if isinstance(frame, pd.Series) else frame
    parts.expect_columns(frame, ["importance"], "cf.permutation_importance, or a Series")
    top = frame.sort_values("importance", ascending=False, kind="stable")[:MAX_ROWS]
    ax = style.axes(ax, parts.rows_size(len(top)))
    if {"low", "high"} <= {*top}:
        parts.intervals(ax, top["importance"], top["low"], top["high"])
    else:
        ax.barh(range(len(top)), top["importance"], 0.65, color=style.COLOURS[0])
    ax.axvline(0, **parts.GUIDE)
    parts.name_rows(ax, top.index)
    ax.set_xlabel(style.plain(label) + parts.top_of(len(frame)))
    ax.locator_params(axis="x", nbins=4)
    return ax


def swarm(values: Array, span: float, rng: np.random.Generator) -> Array:
    """Offsets within a row, which spread further where more values lie together."""
    _, bins, counts = np.unique((80 * values / span).round(), False, True, True)
    return 0.33 * rng.uniform(-1, 1, values.size) * np.sqrt(counts[bins] / counts.max())


def shap_summary(result: ShapValues, *, ax: Axes | None = None) -> Axes:
    """A dot for each patient's Shapley value, shaded by the rank of the predictor's value.

    Levels are ranked in their own order, or else alphabetically. A gap is a cross below the row.
    """
    parts.expect(result, ShapValues, "cf.shap_values")
    n_patients, n_predictors = result.values.shape
    order = np.argsort(-np.abs(result.values).mean(axis=0), kind="stable")[:MAX_ROWS]
    rng = np.random.default_rng(0)
    shown = rng.choice(n_patients, min(n_patients, MAX_DOTS), replace=False)
    values, data = result.values[shown][:, order], result.data.iloc[shown, order]
    matrix, levels = as_matrix(data)
    ranks = pd.DataFrame(matrix).rank()
    shade = ((ranks - ranks.min()) / (ranks.max() - ranks.min())).fillna(0.5).to_numpy()
    span, gaps = np.ptp(values) or 1, np.isnan(matrix)
    y = np.column_stack([row + swarm(own, span, rng) for row, own in enumerate(values.T)])
    ax = style.axes(ax, parts.rows_size(order.size + 3, 7))
    look = {"cmap": "viridis_r", "vmin": -0.12, "vmax": 1, "linewidths": 0, "rasterized": True}
    dots = ax.scatter(values[~gaps], y[~gaps], 7, shade[~gaps], **look)
    if gaps.any():
        lane = np.nonzero(gaps)[1] + 0.44  # apart, since in grey they would pass for a shade
        crosses = ax.scatter(values[gaps], lane, 10, style.COLOURS[1], marker="x", linewidths=0.6)
        above = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        style.legend(ax, [crosses], ["Missing"], handletextpad=0.1, **above)
    ax.axvline(0, **parts.GUIDE)
    ends = {name: f"{name} ({own[0]} → {own[-1]})" for name, own in levels.items() if len(own)}
    parts.name_rows(ax, [ends.get(name, name) for name in data])
    sample = f", for {MAX_DOTS:,} of {n_patients:,} patients" if n_patients > MAX_DOTS else ""
    ax.set_xlabel(f"Shapley value{sample}{parts.top_of(n_predictors)}")
    ax.locator_params(axis="x", nbins=5)
    bar = ax.figure.colorbar(dots, ax.inset_axes((1.02, 0.1, 0.025, 0.8)))
    bar.ax.set_ylim(0, 1)
    bar.set_ticks([0, 1], labels=["Low", "High"], fontsize=parts.SMALL)
    bar.set_label("Predictor's value", fontsize=parts.SMALL, labelpad=-14)
    return ax
