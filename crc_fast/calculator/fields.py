"""The form's questions, from what a model remembers of its training cohort."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crc_fast._core.binning import Predictor
from crc_fast._core.columns import Levels
from crc_fast._kernels.compiler import Array


@dataclass(frozen=True, eq=False)
class Field:
    """A choice among `values`, or a number if it has a `span`. `counts` go with the values."""

    name: Hashable
    values: list[Any]
    counts: Array
    span: tuple[float, float] | None

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        name, bins, counts = predictor.name, predictor.bins, predictor.counts[1:]
        if isinstance(bins, Levels):
            return cls(name, [*bins.labels], counts, None)
        assert predictor.quartiles is not None
        least, greatest = predictor.quartiles[[0, -1]].tolist()
        if bins.size == 1 and least < greatest:
            return cls(name, [least, greatest], counts, None)
        edges = np.concatenate([[least], bins, [greatest]])
        return cls(name, ((edges[:-1] + edges[1:]) / 2).tolist(), counts, (least, greatest))

    @property
    def hint(self) -> str:
        return "{} to {} in training".format(*map(written, self.span)) if self.span else ""

    def read(self, entry: Any) -> Any:
        """None for a blank. A choice arrives as its position, so that any label will do."""
        if entry is None or entry == "":
            return None
        if self.span is None:
            return self.values[int(entry)]
        if not math.isfinite(entry):
            raise ValueError(f"{self.name} must be a finite number.")
        return float(entry)

    def flag(self, value: Any) -> str | None:
        """What to say of a value that training did not cover."""
        if self.span is None:
            seen = self.counts[self.values.index(value)]
            return None if seen else f"No training patient had {self.name} {written(value)}."
        if self.span[0] <= value <= self.span[1]:
            return None
        return f"{self.name} {written(value)} is outside the range of {self.hint}."


def written(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
