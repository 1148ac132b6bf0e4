"""Draws a nomogram."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from crc_fast._kernels.compiler import Array
from crc_fast.linear.design import MISSING
from crc_fast.linear.nomograms import Nomogram
from crc_fast.plot import parts, style
from crc_fast.plot.style import Axes

FONT, WIDTH, LINE = 8, 7.0, 0.16  # in points; the rulers' length and a line of text, in inches
TICK, GAP = 0.25, 1.3  # in lines
STROKE: dict[str, Any] = {"color": "0.15", "linewidth": 0.8}


class Ruler(NamedTuple):
    title: str
    places: Array  # from 0 to 100
    labels: list[str]
    numeric: bool  # so that a label with no room can be left out


def number(value: float) -> str:
    return np.format_float_positional(value, 4, fractional=False, trim="-")


def rulers(result: Nomogram) -> Iterator[Ruler]:
    """A curve that turns back starts a new ruler, and a number's gap has its own."""
    tens = np.arange(0.0, 101, 10)
    yield Ruler("Points", tens, [*map(number, tens)], True)
    for term in result.design.terms:
        own = result.points[result.points["predictor"] == term.name]
        name, places, values = str(term.name), own["points"].to_numpy(), own["value"].tolist()
        if term.levels is not None:
            yield from [Ruler(name, places, [*map(str, values)], False)] * bool(values)
            continue
        n = len(values) - term.has_gaps
        turns = (np.flatnonzero(np.diff(np.diff(places[:n]) > 0)) + 1).tolist()
        for start, end in zip([0, *turns], [*turns, n - 1], strict=True):
            run = slice(start, end + 1)
            yield Ruler(name, places[run], [*map(number, values[run])], True)
        if term.has_gaps:
            yield Ruler(name, places[n:], [MISSING], False)
    ticks = result.total_ticks
    yield Ruler("Total points", 100 * ticks / ticks[-1], [*map(number, ticks)], True)
    for outcome, own in result.totals.groupby("outcome", sort=False):
        places = 100 * own["total"].to_numpy() / ticks[-1]
        yield Ruler(str(outcome), places, [*map(number, own["value"])], True)


def lanes(ruler: Ruler, per_letter: float) -> dict[int, int]:
    """For each label that is shown, the first lane with room. Even lanes lie above the ruler."""
    halves = np.array([len(label) + 1 for label in ruler.labels]) * per_letter / 2
    chosen: dict[int, int] = {}
    last = len(halves) - 1
    for k in dict.fromkeys([0, last, *range(last)]):
        near = np.abs(ruler.places - ruler.places[k]) < halves + halves[k]
        taken = {lane for other, lane in chosen.items() if near[other]}
        lane = min(set(range(len(taken) + 1)) - taken)
        if lane == 0 or not ruler.numeric or k == last:
            chosen[k] = lane
    return chosen


def nomogram(result: Nomogram, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `cf.linear.nomogram`: a ruler for each predictor, total and outcome."""
    parts.expect(result, Nomogram, "cf.linear.nomogram")
    made, ax = ax is None, style.axes(ax)
    inches = WIDTH if made else 0.8 * parts.room(ax)[0] / 72
    per_letter, depth, titles = 100 * 0.62 * FONT / 72 / inches, 0.0, {}
    left, right = -2.0, 102.0
    for ruler in rulers(result):
        chosen = lanes(ruler, per_letter)
        most = max(chosen.values())
        depth += most // 2 + GAP + (ruler.title == "Total points")
        titles[depth] = ruler.title
        ax.plot([ruler.places.min(), ruler.places.max()], [depth, depth], **STROKE)
        for k, lane in chosen.items():
            x, label, side = ruler.places[k], ruler.labels[k], 1 if lane % 2 else -1
            ax.plot([x, x], [depth, depth + side * TICK], **STROKE)
            y = depth + side * (TICK + 0.5 + lane // 2)
            ax.text(x, y, label, ha="center", va="center", fontsize=FONT, parse_math=False)
            half = (len(label) + 1) * per_letter / 2
            left, right = min(left, x - half), max(right, x + half)
        depth += (most + 1) // 2 + 0.9
    ax.set(xlim=(left, right), ylim=(depth, 0), xticks=[])
    ax.set_yticks([*titles], [*titles.values()], fontsize=FONT + 1, parse_math=False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if made:
        margin = 0.3 + max(map(len, titles.values())) * 0.62 * (FONT + 1) / 72
        ax.figure.set_size_inches(WIDTH * (right - left) / 100 + margin, LINE * depth + 0.2)
    return ax
