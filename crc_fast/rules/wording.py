"""Puts a tree into words."""

import re

import numpy as np
import pandas as pd

from crc_fast._core.binning import GAP, Binning, Predictor
from crc_fast._core.columns import Levels
from crc_fast._kernels.compiler import Array
from crc_fast.rules.nodes import LEFT, RIGHT, Nodes
from crc_fast.rules.rounding import written

EVERYONE = "all patients"


def joined(labels: list[str]) -> list[str]:
    """Neighbouring bins of `Cuts` read as one: `up to 2` and `over 2 to 4` are `up to 4`."""
    runs = labels[:1]
    for label in labels[1:]:
        ends = re.fullmatch(r"(up|over \S+) to (\S+) over \2( to \S+)?", f"{runs[-1]} {label}")
        if ends and (ends[3] or ends[1] != "up"):
            runs[-1] = ends[1] + (ends[3] or "")
        else:
            runs.append(label)
    return runs


def known_values(predictor: Predictor, codes: Array) -> str:
    """Of a number, the codes are a run."""
    name, bins = predictor.name, predictor.bins
    if isinstance(bins, Levels):
        *others, last = joined([str(bins.labels[code - 1]) for code in codes])
        return f"{name} is {', '.join(others)}{' or ' * bool(others)}{last}"
    if bins.size == 1 and predictor.quartiles is not None and set(predictor.quartiles) == {0, 1}:
        return f"{name} is {codes[0] - 1}"
    if codes[-1] == predictor.n_codes:
        return f"{name} > {written(bins[codes[0] - 2])}"
    start = f"{written(bins[codes[0] - 2])} < " if codes[0] > 1 else ""
    return f"{start}{name} ≤ {written(bins[codes[-1] - 1])}"


def condition(predictor: Predictor, allowed: Array) -> str:
    codes = 1 + np.flatnonzero(allowed[1 : predictor.n_codes + 1])
    if codes.size in (0, predictor.n_codes):
        return f"{predictor.name} is {'recorded' if codes.size else 'missing'}"
    return known_values(predictor, codes) + " (or missing)" * bool(allowed[GAP])


def describe(nodes: Nodes, binning: Binning) -> pd.DataFrame:
    """Each node's `depth`, the `condition` that leads to it, and its whole `rule`."""
    paths: list[dict[int, Array]] = [{}]
    rows = [(0, EVERYONE, EVERYONE)]
    for node, parent in enumerate(nodes.parent.tolist()[1:], 1):
        variable, path = nodes.variable[parent], paths[parent]
        allowed = nodes.sides[parent] == (LEFT if node == parent + 1 else RIGHT)
        paths.append(path := path | {variable: path.get(variable, True) & allowed})
        parts = {j: condition(binning.predictors[j], codes) for j, codes in path.items()}
        rows.append((rows[parent][0] + 1, parts[variable], " and ".join(parts.values())))
    return pd.DataFrame(rows, columns=["depth", "condition", "rule"])


def span(edges: Array, position: int) -> str:
    shown = [f"{100 * edge:g}%" for edge in edges]
    if position == len(shown):
        return f"{shown[-1]} or more"
    return f"{shown[position - 1]} to " * bool(position) + f"under {shown[position]}"


def rules(table: pd.DataFrame, edges: Array, event: object) -> str:
    """The leaves of a node table, class by class."""
    lines = [f"Risk of outcome {event}, with its 95% interval and events/patients"]
    for name, leaves in table[table["leaf"]].sort_values("risk").groupby("class", observed=True):
        position = table["class"].cat.categories.tolist().index(name)
        lines += ["", f"{str(name).capitalize()} risk ({span(edges, position)})"]
        for leaf in leaves.to_dict("records"):
            figures = "{risk:.1%} ({low:.1%} to {high:.1%}), {events:,.0f}/{patients:,.0f}"
            lines += [f"  {leaf['rule']}", f"      {figures.format_map(leaf)}"]
    if len(table) > 1:
        lines += [
            "",
            "Where no rule fits, as for a gap, average those that could by their patients.",
        ]
    return "\n".join(lines)
