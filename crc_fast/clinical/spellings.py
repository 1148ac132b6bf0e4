"""Reads a column of codes, one distinct spelling at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_choice, listed
from crc_fast._core.columns import factorize, label_key
from crc_fast._kernels.compiler import Array
from crc_fast.clinical.cells import MISSING


def as_series(values: Any) -> pd.Series:
    return values if isinstance(values, pd.Series) else pd.Series(values)


def translate(column: pd.Series, read: Callable[[str], float], gap: Any) -> tuple[Array, list[Any]]:
    """Apply `read` to each distinct text. Also give the labels at which it raised LookupError."""
    positions, labels = factorize(column.name, column.values)
    table, refused = np.full(len(labels) + 1, gap), []
    for k, label in enumerate(labels):
        key = label_key(label)
        if key not in MISSING:
            try:
                table[k] = read(label.strip() if isinstance(label, str) else key)
            except LookupError:
                refused.append(k)
    # A categorical remembers labels that no row has.
    return table[positions], [labels[k] for k in refused if (positions == k).any()]


@dataclass(frozen=True)
class Coding:
    """The levels of a clinical variable, and the ways in which people spell them."""

    name: str
    levels: tuple[str, ...]
    level_of: Callable[[str], str | None]
    """None for a code that means unknown; raises LookupError for one that means nothing."""
    ordered: bool = True

    def parse(self, values: Any, errors: str = "raise") -> pd.Series:
        check_choice("errors", errors, ["raise", "gap"])
        column = as_series(values)
        places = {None: -1} | {level: k for k, level in enumerate(self.levels)}
        codes, unreadable = translate(column, lambda text: places[self.level_of(text)], np.int8(-1))
        if unreadable and errors == "raise":
            raise ValueError(
                f"Column {column.name or self.name!r} has {listed(unreadable)}, which cannot be "
                f"read as {self.name} ({listed(self.levels)}). Correct each, or make it a gap."
            )
        parsed = self.series(codes, column.index)
        if unreadable:
            parsed.attrs["unreadable"] = unreadable
        return parsed

    def series(self, codes: Array, index: pd.Index) -> pd.Series:
        levels = pd.Categorical.from_codes(codes, self.levels, ordered=self.ordered)
        return pd.Series(levels, index=index, name=self.name)


SEXES = {"female": "female", "f": "female", "male": "male", "m": "male"}
SEX = Coding("sex", ("female", "male"), lambda text: SEXES[text.casefold()], ordered=False)
