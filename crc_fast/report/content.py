"""The parts of a report."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """`name` is that of its file, which holds the whole frame at full precision.

    A page shows `low` and `high` in brackets after the column before them, or else `shown`.
    """

    name: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    shown: pd.DataFrame | None = None
    numbered: bool = True


@dataclass(frozen=True, eq=False)
class Figure:
    """`draw` is given axes, or with `panels`, an array of that many rows and columns of them."""

    name: str
    title: str
    draw: Callable[[Any], Any]
    note: str = ""
    size: tuple[float, float] = (6.4, 4.4)  # inches
    panels: tuple[int, int] | None = None

    def render(self) -> Any:
        """A Matplotlib figure of its own, which pyplot knows nothing of."""
        from matplotlib.figure import Figure as Canvas

        canvas = Canvas(self.size, layout="constrained")
        self.draw(
            canvas.subplots(*self.panels, squeeze=False) if self.panels else canvas.subplots()
        )
        return canvas

    @cached_property
    def png(self) -> bytes:
        image = io.BytesIO()
        self.render().savefig(image, format="png", dpi=200)
        return image.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png


@dataclass(frozen=True, eq=False)
class Section:
    """A string is a paragraph of plain text."""

    title: str
    parts: Sequence[str | Table | Figure]
