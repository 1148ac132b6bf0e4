"""Draws how well models predict."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from crc_fast._core import checks
from crc_fast.metrics import Calibration
from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes
from crc_fast.validation import Comparison

MEASURES = {"auc": "AUC", "c_index": "C-index", "observed_expected": "Observed / expected"}
IDEAL = {"calibration_slope": 1, "observed_expected": 1}


def measure(metric: str) -> str:
    words = metric.replace("_", " ").capitalize().replace("brier", "Brier")
    return MEASURES.get(metric, words + " score" * words.endswith("Brier"))


def roc(curves: pd.DataFrame | Mapping[Any, pd.DataFrame], *, ax: Axes | None = None) -> Axes:
    """A frame of `cf.metrics.roc_curve`, or a dict of them by label."""
    frames = parts.by_label(curves)
    for frame in frames.values():
        parts.expect_columns(frame, ["sensitivity", "specificity"], "cf.metrics.roc_curve")
    ax, lines = style.axes(ax, (6.8 if len(frames) > 5 else 4.8, 4.6)), []
    for k, frame in enumerate(frames.values()):
        x, y = 1 - frame["specificity"].to_numpy(), frame["sensitivity"].to_numpy()
        at = parts.corners(x + y)
        lines += ax.plot(x[at], y[at], **style.line(k))
    ax.plot([0, 1], [0, 1], **parts.GUIDE)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel="1 − specificity", ylabel="Sensitivity")
    parts.key(ax, lines, frames, "lower right")
    return ax


def calibration(result: Calibration, *, ax: Axes | None = None) -> Axes:
    """Observed against predicted risk: the smooth curve, and the groups, with their intervals."""
    parts.expect(result, Calibration, "cf.metrics.calibration")
    ax, smooth, groups = style.axes(ax, (4.8, 4.6)), result.smooth, result.groups
    x, colour = smooth["predicted"], style.COLOURS[0]
    lines = ax.plot(x, smooth["observed"], color=colour)
    ax.fill_between(x, smooth["low"], smooth["high"], color=colour, **parts.BAND)
    lines += ax.plot(groups["predicted"], groups["observed"], "o", color="black", markersize=4)
    ax.vlines(groups["predicted"], groups["low"], groups["high"], color="black", linewidth=0.8)
    lines += ax.plot([0, 1], [0, 1], **parts.GUIDE)
    top = min(1.01, 1.08 * pd.concat([x, smooth["observed"], groups["high"]]).max())
    ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk", ylabel="Observed risk")
    parts.key(ax, lines, ["Smooth curve", "Groups by risk", "Ideal"])
    return ax


def decision_curve(
    curves: pd.DataFrame | Mapping[Any, pd.DataFrame], *, ax: Axes | None = None
) -> Axes:
    """A frame of `cf.metrics.decision_curve`, with its band, or a dict of them by label."""
    frames, columns = parts.by_label(curves), ["threshold", "net_benefit", "treat_all"]
    for frame in frames.values():
        parts.expect_columns(frame, [*columns, "low", "high"], "cf.metrics.decision_curve")
    first = next(iter(frames.values()))
    everyone = pd.concat(frames.values())
    ax, lines = style.axes(ax), []
    for k, frame in enumerate(frames.values()):
        lines += ax.plot(frame["threshold"], frame["net_benefit"], **style.line(k))
    if len(frames) == 1:
        x, low, high = first["threshold"], first["low"], first["high"]
        ax.fill_between(x, low, high, color=style.COLOURS[0], **parts.BAND)
    # Treating all is one line only if the curves are of the same patients and outcome.
    shared = not (everyone.groupby("threshold")["treat_all"].std() > 1e-3).any()
    labels = ["Model" if label == "" else label for label in frames]
    if shared:
        all_treated = everyone.groupby("threshold")["treat_all"].first()
        lines += ax.plot(all_treated.index, all_treated, color="0.7", linewidth=2.5, zorder=1)
    else:
        for k, frame in enumerate(frames.values()):
            look = style.line(k) | {"alpha": 0.3, "linewidth": 2.5, "zorder": 1}
            lines += ax.plot(frame["threshold"], frame["treat_all"], **look)
    labels += ["Treat all"] if shared else [f"Treat all: {label}" for label in labels]
    lines.append(ax.axhline(0, color="black", linewidth=0.8, zorder=1))
    top = max(everyone[columns[1:]].max().max(), 0.01)
    last = everyone["threshold"][everyone["net_benefit"] != 0].max()  # beyond it nobody is treated
    ax.set(xlim=(0, min(1, last + 0.05)), ylim=(-0.2 * top, 1.15 * top))
    ax.set(xlabel="Risk at which to treat", ylabel="Net benefit")
    parts.key(ax, lines, [*labels, "Treat none"], "upper right")
    return ax


def learners(
    comparison: Comparison | pd.DataFrame, *, metric: str = "auc", ax: Axes | None = None
) -> Axes:
    """Each learner's held-out figure and its interval, the best first."""
    scores = comparison.scores if isinstance(comparison, Comparison) else comparison
    parts.expect_columns(scores, ["value", "low", "high"], "cf.validation.compare_learners")
    if scores.index.nlevels < 2 or "metric" not in scores.index.names:
        raise ValueError(
            "The scores must be by learner and metric, as cf.validation.compare_learners has it."
        )
    checks.check_choice("metric", metric, [*scores.index.unique("metric")])
    own = scores.xs(metric, level="metric")
    loss = own["value"] * (1 if metric == "brier" else -1)
    loss = (own["value"] - IDEAL[metric]).abs() if metric in IDEAL else loss
    own = own.iloc[loss.to_numpy().argsort(kind="stable")]
    names = [*own.index]
    for extra in ("horizon", "target"):
        if extra in own and own[extra].nunique() > 1:
            names = [f"{name}, {extra} {v}" for name, v in zip(names, own[extra], strict=True)]
    ax = style.axes(ax, parts.rows_size(len(own)))
    parts.intervals(ax, own["value"], own["low"], own["high"])
    if metric in IDEAL:
        ax.axvline(IDEAL[metric], **parts.GUIDE)
    elif metric in ("auc", "c_index") and own["low"].min() < 0.55:
        ax.axvline(0.5, **parts.GUIDE)
    texts = [f"{row.value:.3f} ({row.low:.3f} to {row.high:.3f})" for row in own.itertuples()]
    parts.beside(ax, texts, parts.name_rows(ax, names))
    ax.set_xlabel(measure(metric))
    ax.locator_params(axis="x", nbins=4)
    return ax


def tree_curve(frame: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The held-out figure against the number of trees, on a log axis."""
    parts.expect_columns(frame, ["metric", "value", "low", "high"], "cf.validation.tree_curve")
    if not frame.index.is_unique:
        raise ValueError("The table has several horizons or targets. Pass the rows of one.")
    ax, frame, colour = style.axes(ax), frame.sort_index(), style.COLOURS[0]
    ax.plot(frame.index, frame["value"], "o-", color=colour, markersize=5)
    ax.vlines(frame.index, frame["low"], frame["high"], color=colour, linewidth=1)
    ax.set(xscale="log", xlabel="Number of trees", ylabel=measure(frame["metric"].iloc[0]))
    ax.set_xticks(frame.index, [f"{n:,}" for n in frame.index])
    ax.minorticks_off()
    return ax
