"""Draws differential expression and the ceRNA network."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crc_fast._kernels.compiler import Array
from crc_fast.plot.style import COLOURS, GREY, Axes, axes, legend, plain

if TYPE_CHECKING:
    from crc_fast.biomarkers import DifferentialExpression, Network

WAYS = {
    "down": ("lower in tumours", COLOURS[0], "v"),
    "neither": ("not selected", "0.75", "."),
    "up": ("higher in tumours", COLOURS[1], "^"),
}
KINDS = {"lncRNA": (COLOURS[1], "D"), "miRNA": (COLOURS[2], "s"), "mRNA": (COLOURS[0], "o")}
THREAD: dict[str, Any] = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0}


def volcano(result: "DifferentialExpression", *, ax: Axes = None, n_labels: int = 6) -> Axes:
    """Each tested gene's change and false discovery rate. The surest of each side are named."""
    ax, table = axes(ax), result.table.dropna(subset="fdr")
    table = table.assign(height=-np.log10(table["fdr"].clip(lower=1e-300)))
    dots, labels = [], []
    for way, (label, colour, marker) in WAYS.items():
        own = table[table["direction"] == way]
        dots.append(ax.scatter(own["log_fc"], own["height"], 9, colour, marker=marker, lw=0))
        labels.append(f"{label} ({len(own):,})")
    reach, top = max(table["log_fc"].abs().max(), 1), max(table["height"].max(), 2)
    for way, side in ("down", -1), ("up", 1):
        place = np.inf  # the names stand in the margins, one below another
        for gene, row in table[table["direction"] == way].nlargest(n_labels, "height").iterrows():
            place = min(row["height"], place - 0.045 * top)
            at, to = (row["log_fc"], row["height"]), (1.05 * side * reach, place)
            ax.annotate("", at, to, arrowprops=THREAD)
            ax.text(*to, plain(gene), fontsize=7, va="center", ha="left" if side > 0 else "right")
    ax.set(xlim=(-1.55 * reach, 1.55 * reach), ylim=(-0.02 * top, 1.05 * top))
    ax.set(xlabel="log₂ fold change, tumour against normal", ylabel="−log₁₀ false discovery rate")
    legend(ax, dots, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, markerscale=2)
    return ax


def busiest(result: "Network", most: int) -> pd.DataFrame:
    """The edges of the best-connected molecules. A miRNA stays only if it still joins two kinds."""
    edges, degree = result.edges, result.nodes["degree"]
    for column, kind in ("mirna", None), ("gene", "lncRNA"), ("gene", "mRNA"):
        concerned = (edges["kind"] == kind) | (kind is None)
        kept = degree[edges.loc[concerned, column].unique()].nlargest(most).index
        edges = edges[~concerned | edges[column].isin(kept)]
    return edges[edges.groupby("mirna")["kind"].transform("nunique") == 2]


def heights(edges: pd.DataFrame) -> dict[str, pd.Series]:
    """Each molecule lies near the mean of its neighbours, so that few lines cross."""

    def spread(means: pd.Series) -> pd.Series:
        return (means.rank(method="first") - 0.5) / len(means)

    def mean(part: pd.DataFrame, values: Array, by: str) -> pd.Series:
        return spread(pd.Series(values, part.index).groupby(part[by]).mean())

    places = {"miRNA": mean(edges, np.zeros(len(edges)), "mirna")}
    for _ in range(5):
        near = np.empty(len(edges))
        for kind, part in edges.groupby("kind"):
            places[kind] = mean(part, places["miRNA"][part["mirna"]].to_numpy(), "gene")
            near[edges["kind"] == kind] = places[kind][part["gene"]]
        places["miRNA"] = mean(edges, near, "mirna")
    return places


def network(result: "Network", *, ax: Axes = None, most: int = 40) -> Axes:
    """lncRNAs, miRNAs and mRNAs in three columns, with at `most` the best connected of each."""
    ax = axes(ax, (6.4, 6.4))
    ax.set_axis_off()
    if result.edges.empty:
        ax.text(0.5, 0.5, "No lncRNA and mRNA compete", ha="center", transform=ax.transAxes)
        return ax
    edges = busiest(result, most)
    places, totals = heights(edges), result.nodes["kind"].value_counts()
    for x, (kind, (colour, marker)) in enumerate(KINDS.items(), -1):
        own, part = places[kind], edges[edges["kind"] == kind]
        if x:  # a miRNA's name lies in the gap between the lines of the two sides
            ends = [places["miRNA"][part["mirna"]], own[part["gene"]]]
            ax.plot([0.27 * x, x], np.array(ends), color=GREY, linewidth=0.5, alpha=0.7)
        for column in [x] if x else [-0.27, 0.27]:
            ax.scatter(np.full(len(own), column), own, 20, colour, marker=marker, zorder=3)
        align = ("right", "center", "left")[x + 1]
        for name, y in own.items():
            ax.text(1.05 * x, y, plain(name), fontsize=7, va="center", ha=align)
        count = f"{len(own)} of {totals[kind]:,}" if len(own) < totals[kind] else len(own)
        ax.text(x, -0.02, f"{kind} ({count})", ha="center", weight="bold", fontsize=9)
    ax.set(xlim=(-1.55, 1.55), ylim=(1, -0.06))
    return ax
