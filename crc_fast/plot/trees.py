"""A bedside rule as a tree, read from left to right."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from crc_fast.plot.style import DASHES, GREY, Axes, axes, graded, plain

WIDTH, LINES = 24, 4  # of a condition, in characters


def node_text(node: dict[Any, Any]) -> str:
    lines = textwrap.wrap(node["condition"], WIDTH, max_lines=LINES, placeholder=" …")
    lines.append(f"{node['risk']:.1%} of {node['patients']:,.0f}")
    if node.get("validation_patients", 0) > 0:
        lines.append(f"new: {node['validation_risk']:.1%} of {node['validation_patients']:,.0f}")
    return plain("\n".join(lines))


def tree_size(nodes: pd.DataFrame) -> tuple[float, float]:
    """Inches in which no two boxes touch."""
    lines = max(node_text(node).count("\n") + 1 for node in nodes.to_dict("records"))
    return 1.7 * (nodes["depth"].max() + 2), 0.3 + nodes["leaf"].sum() * (0.22 + 0.135 * lines)


def decision_tree(tree: Any, *, ax: Axes | None = None) -> Axes:
    """A fitted `RiskTree`, or its `node_table`, whose validation patients are shown as `new`."""
    nodes = tree if isinstance(tree, pd.DataFrame) else tree.node_table()
    size, rows = tree_size(nodes), nodes.to_dict("records")
    ax, parents, depths = axes(ax, size), nodes["parent"].to_numpy(), nodes["depth"].to_numpy()
    places = nodes["leaf"].cumsum().to_numpy(float) - 1
    for k in np.flatnonzero(~nodes["leaf"])[::-1]:  # children come after their parent
        places[k] = places[parents == k].mean()
    classes, last = [*nodes["class"].cat.categories], depths.max()
    colours, font = graded(len(classes)), 8 * min(1, *ax.figure.get_size_inches() / size)
    for k, node in enumerate(rows):
        x, y, box = depths[k], places[k], {"edgecolor": GREY, "linewidth": 0.7}
        if k:
            elbow = [x - 1, x - 0.5, x - 0.5, x], [places[parents[k]]] * 2 + [y] * 2
            ax.plot(*elbow, color=GREY, linewidth=0.8)
        if node["leaf"]:
            rank = classes.index(node["class"])
            dashes = DASHES[(len(classes) - 1 - rank) % len(DASHES)]
            box = {"edgecolor": colours[rank], "linewidth": 1.6, "linestyle": dashes}
            ax.plot([x, last + 0.55], [y, y], color="0.8", linewidth=0.6, linestyle="dotted")
            verdict = f"{node['class']} risk\n{node['low']:.1%} to {node['high']:.1%}"
            ax.text(last + 0.6, y, verdict, va="center", fontsize=font, weight="bold")
        box |= {"boxstyle": "round,pad=0.35", "facecolor": "white"}
        ax.text(x, y, node_text(node), ha="center", va="center", fontsize=font, bbox=box)
    ax.set(xlim=(-0.5, last + 1.4), ylim=(places.max() + 0.5, -0.5))
    ax.set_axis_off()
    return ax
