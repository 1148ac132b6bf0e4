"""Pieces that several figures are made of."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._kernels.compiler import Array
from crc_fast.plot import style
from crc_fast.plot.style import Axes

SMALL = 8  # points
MAX_ROWS, MAX_CORNERS = 30, 2000
GUIDE: dict[str, Any] = {"color": style.GREY, "linewidth": 0.8, "linestyle": ":", "zorder": 1}
BAND: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}


def expect(result: Any, kind: type, source: str) -> None:
    if not isinstance(result, kind):
        raise TypeError(f"Pass the result of {source}; got {type(result).__name__}.")


def expect_columns(frame: Any, names: Iterable[Any], source: str) -> None:
    expect(frame, pd.DataFrame, source)
    if absent := [name for name in names if name not in frame]:
        raise ValueError(f"The table has no {checks.listed(absent)}. Pass the result of {source}.")
    if frame.empty:
        raise ValueError("The table has no rows, so there is nothing to draw.")


def by_label(results: Any) -> dict[Any, Any]:
    """A result that comes alone has the label ''."""
    if isinstance(results, Mapping) and not results:
        raise ValueError("The dict is empty, so there is nothing to draw.")
    return dict(results) if isinstance(results, Mapping) else {"": results}


def room(ax: Axes) -> Array:
    """The width and height of the axes before any layout, in points."""
    return np.asarray(ax.bbox.size) * 72 / ax.figure.dpi


def fitted(text: Any, width: int, n_lines: int = 1) -> str:
    """Wrapped. What is still too long loses its middle, since names tend to differ at the end."""
    lines = textwrap.wrap(whole := " ".join(str(text).split()), width)
    if len(lines) > n_lines:
        kept = width // 2 if n_lines == 1 else 0
        lines[n_lines - 1 :] = [f"{whole[:kept]}…{whole[kept + 1 - width :]}"]
    return "\n".join(lines)


def corners(path: Array) -> Array:
    """The rows of a rising path that are enough to draw it to 1 / `MAX_CORNERS` of its length."""
    if path.size <= MAX_CORNERS:
        return np.arange(path.size)
    after = path.searchsorted(np.linspace(path[0], path[-1], MAX_CORNERS))
    return np.unique(np.r_[after, (after - 1).clip(min=0), path.size - 1])


def key(ax: Axes, handles: list[Any], labels: Iterable[Any], loc: str = "best") -> None:
    """A legend: inside the axes if it is short, and else beside them."""
    beside, (width, height) = len(handles) > 5, room(ax)
    size = min(SMALL, 0.62 * height / len(handles))
    letters = int(np.clip(width / (11 if beside else 7), 16, 60))
    texts = [fitted(label, letters, 2 if len(handles) * 24 < height else 1) for label in labels]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {"loc": loc}
    if any(texts):
        style.legend(ax, handles, texts, handlelength=3, fontsize=size, borderaxespad=0.2, **place)


def rows_size(n_rows: int, width: float = 6.4) -> tuple[float, float]:
    return width, max(2.2, 1 + 0.26 * n_rows)


def name_rows(ax: Axes, names: Iterable[Any]) -> float:
    """Label the rows 0, 1, … from the top, and return the size of type that they have room for."""
    names, (width, height) = [*names], room(ax)
    pitch = min(height, ax.figure.bbox.height * 72 / ax.figure.dpi - 50) / len(names)
    for size in np.linspace(1, 0.7, 4) * np.clip(0.8 * pitch, 3, SMALL + 1):
        letters, n_lines = int(max(14, 0.9 * width / size)), int(np.clip(pitch / size / 1.3, 1, 3))
        texts = [style.plain(fitted(name, letters, n_lines)) for name in names]
        if size < 6.5 or not any("…" in text for text in texts):  # shrink sooner than cut
            break
    ax.set_yticks(range(len(names)), texts, fontsize=size)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return float(size)


def beside(ax: Axes, texts: Iterable[str], size: float) -> None:
    """A column of text to the right of the rows."""
    for row, text in enumerate(texts):
        place = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        ax.annotate(text, (1, row), (6, 0), va="center", fontsize=size, **place)


def intervals(ax: Axes, value: Any, low: Any, high: Any) -> None:
    """A dot and a bar in each row."""
    rows = np.arange(len(value))
    ax.hlines(rows, low, high, color=style.COLOURS[0], linewidth=1.4)
    ax.plot(value, rows, "o", color=style.COLOURS[0], markersize=5)


def top_of(n_rows: int) -> str:
    return f"\n(the top {MAX_ROWS} of {n_rows:,})" if n_rows > MAX_ROWS else ""
