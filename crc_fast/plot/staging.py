"""The figures of a staging that EACCD has learnt."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._kernels.compiler import Array
from crc_fast.plot.style import COLOURS, GREY, Axes, axes, legend, line, plain

ACROSS, NAMED = 30, 300  # the most leaves that stand side by side, and that get their names
MARKERS = "os^Dv<>P"


def leaves_of(model: Any) -> pd.DataFrame:
    return model.groups_.iloc[: len(model.combinations_)]


def leaf_names(leaves: pd.DataFrame) -> list[str]:
    """A level that means nothing alone, such as `1` or `yes`, follows its factor's name."""
    factors = leaves.iloc[:, : [*leaves].index("group")]
    bare = re.compile(r"(\W*\d|up to |over |(true|false|yes|no)$)", re.IGNORECASE)
    return [
        ", ".join(f"{k} {v}" if bare.match(str(v)) else str(v) for k, v in row.items())
        for row in factors.astype(object).to_dict("records")
    ]


def dendrogram_size(model: Any) -> tuple[float, float]:
    """Inches in which every leaf can be read."""
    n, longest = len(model.combinations_), max(map(len, leaf_names(leaves_of(model))))
    if n <= ACROSS:
        return 7.5, 3.6 + 0.058 * longest
    return max(7.5, 4 + 0.058 * longest), 1 + 0.135 * n if n <= NAMED else 9


def arranged(linkage: Array, keys: Array) -> tuple[Array, list[Any]]:
    """The leaves in order, the branch with the lower keys first; and the line of each merge."""
    n, merges = len(keys), linkage[:, :2].astype(int).tolist()
    members = [[leaf] for leaf in range(n)]
    for pair in merges:
        first, second = sorted((members[k] for k in pair), key=lambda own: keys[own].mean())
        members.append(first + second)
    places, heights, lines = np.argsort(members[-1]).tolist(), [0] * n + [*linkage[:, 2]], []
    for (a, b), top in zip(merges, linkage[:, 2], strict=True):
        places.append((places[a] + places[b]) / 2)
        ends = (places[a], heights[a]), (places[b], heights[b])
        lines.append([ends[0], (places[a], top), (places[b], top), ends[1]])
    return np.array(members[-1]), lines


def dendrogram(model: Any, *, ax: Axes | None = None) -> Axes:
    """A fitted `EACCD`'s tree, with its groups boxed and each leaf's survival at `horizon_`.

    Above 30 leaves it lies on its side, so that it fits a page. Above 300 they are not named.
    """
    from matplotlib.collections import LineCollection, PolyCollection

    ax, leaves = axes(ax, dendrogram_size(model)), leaves_of(model)
    kind = "survival" if "survival" in leaves else "net_survival"
    n, groups, survival = len(leaves), leaves["group"].to_numpy(), leaves[kind].to_numpy()
    order, lines = arranged(model.linkage_, groups - np.nan_to_num(survival) / 2)
    upright, top = n <= ACROSS, model.linkage_[:, 2].max() or 1
    turn: slice = slice(None, None, 1 if upright else -1)  # from (place, height) to (x, y)
    size = min(8, 54 * (ax.figure.get_size_inches()[turn][0] - 0.8) / n)
    look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": size}
    ax.add_collection(LineCollection([*np.array(lines)[..., turn]], colors="k", linewidths=0.8))

    cut, boxes = np.r_[0, model.linkage_[:, 2]][n - model.n_groups_ :][:2].mean(), []
    for group in range(1, model.n_groups_ + 1):
        places = np.flatnonzero(groups[order] == group)
        start, end, foot = places[0] - 0.45, places[-1] + 0.45, -0.18 * top
        boxes.append([(start, foot), (start, cut), (end, cut), (end, foot)])
        at = [places.mean(), -0.135 * top][turn]
        ax.text(*at, group, color=COLOURS[1], weight="bold", **look | {"fontsize": max(size, 7)})
    corners = [*np.array(boxes)[..., turn]]
    ax.add_collection(PolyCollection(corners, facecolors="none", edgecolors=COLOURS[1]))

    of_leaves, of_heights = (ax.xaxis, ax.yaxis)[turn]
    shown, names = order[: n * (n <= NAMED)], leaf_names(leaves)
    for place, value in enumerate(survival[shown]):
        text = "–" if np.isnan(value) else f"{100 * value:.0f}"
        ax.text(*[place, -0.045 * top][turn], text, **look)
    labels = [plain(names[leaf]) for leaf in shown]
    of_leaves.set_ticks(range(len(shown)), labels, fontsize=size, rotation=90 * upright)
    of_leaves.set_tick_params(length=0)
    of_heights.set_ticks([tick for tick in np.linspace(0, 1, 6) if tick <= top])
    of_heights.set_label_text("Learnt dissimilarity")
    along, limits = (-0.7, n - 0.3)[turn], (-0.19 * top, 1.02 * top)
    ax.set(**dict(zip(("xlim", "ylim")[turn], (along, limits), strict=True)))
    ax.spines["bottom" if upright else "left"].set_visible(False)
    ax.spines["left" if upright else "bottom"].set_bounds(0, top)
    when = f"{model.horizon_:g} {model.training_.unit or ''}".strip()
    key = f", and each leaf's {kind.replace('_', ' ')} (%) at {when}" if len(shown) else ""
    ax.set_title(f"Groups{key}", loc="left", fontsize=9)
    return ax


def c_index_curves(
    curves: pd.Series | pd.DataFrame | Mapping[Hashable, pd.Series],
    *,
    chosen: int | None = None,
    max_groups: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """`EACCD.c_index_curve_`, `subset_curves`, or a dict of curves. `chosen` marks a number."""
    from matplotlib.ticker import MaxNLocator

    ax, table = axes(ax), pd.DataFrame(curves).loc[: max(max_groups, chosen or 0)]
    table = table.loc[2:]  # one group has a C of 0.5, which would squeeze the rest together
    handles = [
        ax.plot(curve.dropna(), marker=MARKERS[k % len(MARKERS)], markersize=3, **line(k))[0]
        for k, (_, curve) in enumerate(table.items())
    ]
    if chosen is not None:
        ax.axvline(chosen, color=GREY, linewidth=0.8, zorder=0)
        ax.text(chosen, 1.01, f"{chosen} groups", transform=ax.get_xaxis_transform(), ha="center")
    if len(handles) > 1:
        legend(ax, handles, [*table], loc="upper left", bbox_to_anchor=(1, 1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of groups", ylabel="C-index")
    return ax


def level_profiles(
    profiles: pd.DataFrame, factor: Hashable = None, *, ax: Axes | None = None
) -> Axes:
    """One factor of `EACCD.level_profiles()`, by default the first, with each level's peak."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax, factor = axes(ax), profiles.index[0][0] if factor is None else factor
    shares, handles, labels = profiles.xs(factor, level="factor"), [], []
    for k, (level, row) in enumerate(shares.iterrows()):
        handles += ax.plot(row, marker=MARKERS[k % len(MARKERS)], markersize=3.5, **line(k))
        labels.append(f"{level}: {row.max():.0%} in {row.idxmax()}")
    options = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.24), "ncols": 2}
    legend(ax, handles, labels, fontsize=7, columnspacing=1, **options)
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(title=plain(factor), xlabel="Group", ylabel="Share of the level", ylim=(-0.03, 1.03))
    return ax
