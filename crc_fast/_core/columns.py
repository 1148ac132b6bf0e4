"""Reads one column, as numbers or as levels."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_fast._core.checks import listed
from crc_fast._kernels.compiler import Array

NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
TEXT = {"string", "mixed", "mixed-integer"}


def holds_numbers(name: Hashable, column: Any) -> bool:
    """Tell numbers and booleans from text and categoricals, and refuse anything else."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if column.dtype.kind in "biuf":
        return True
    if isinstance(column[0], str):  # spares a pass over the rest
        return False
    kind = pd.api.types.infer_dtype(np.asarray(column), skipna=True)
    if kind not in NUMERIC | TEXT:
        raise TypeError(
            f"Column {name!r} holds {kind} values, but must be numbers, booleans or "
            "text. Turn a date or a duration into a number, such as an age in years."
        )
    return kind in NUMERIC


def as_numbers(name: Hashable, column: Any, allow_infinite: bool = False) -> Array:
    """A contiguous float64 copy, with NaN for a gap."""
    if column.dtype.kind not in "biuf":
        holds_numbers(name, column)
        given = pd.Series(np.asarray(column, dtype=object), dtype=object)
        column = pd.to_numeric(given, errors="coerce")
        if wrong := [v for v in given[column.isna() & given.notna()].unique() if label_key(v)]:
            raise ValueError(
                f"Column {name!r} must hold numbers, but has {listed(wrong)}. "
                "Replace each with a number, or with NaN if it is missing."
            )
    if isinstance(column, np.ndarray):
        values = np.array(column, dtype=np.float64)
    else:
        values = column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    if not allow_infinite and np.isinf(values).any():
        raise ValueError(
            f"Column {name!r} is infinite (inf) at position {np.isinf(values).argmax()}. "
            "Replace it with a number, or with NaN if it is missing."
        )
    return values


def label_key(label: Any) -> str:
    """What identifies a level: `T4A` is `T4a`, and 2.0 is 2. An empty key is a gap."""
    text = str(label).strip().casefold()
    whole, _, decimals = text.partition(".")
    return whole if whole.lstrip("-").isdigit() and not decimals.strip("0") else text


def check_classes(classes: list[Any]) -> None:
    """A blank, or a second spelling, would pass for a class of its own."""
    keys = [label_key(label) for label in classes if isinstance(label, str)]
    if "" in keys:
        raise ValueError("y is blank in some rows. Leave those patients out, or fill them in.")
    if len(set(keys)) < len(keys):
        raise ValueError(
            f"y spells a class in more than one way: {listed(classes)}. Make them one, as with "
            "y.str.strip().str.lower()."
        )


def factorize(name: Hashable, column: Any) -> tuple[Array, list[Any]]:
    """Each row's position among the column's labels, or −1 for a gap, and those labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.codes, column.categories.tolist()
    if type(column) is pd.arrays.NumpyExtensionArray:  # pd.factorize does not take the wrapper
        column = np.asarray(column)
    try:
        positions, labels = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r}: each argument must be a string or a number ({error})."
        ) from None
    return positions, labels.tolist()


@dataclass(frozen=True)
class Levels:
    """The levels of a categorical predictor."""

    labels: tuple[Any, ...]
    ordered: bool

    @classmethod
    def learn(cls, name: Hashable, column: Any, most: int) -> tuple[Self, Array]:
        """An ordered categorical keeps all its levels; any other, those that occur, by name.

        Also return the column's codes.
        """
        positions, labels = factorized = factorize(name, column)
        ordered = getattr(column.dtype, "ordered", False)
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if categorical and not ordered:
            counts = np.bincount(positions.astype(np.intp) + 1, minlength=len(labels) + 1)[1:]
            labels = [labels[k] for k in np.flatnonzero(counts)]
        if not categorical:
            refuse_numbers_as_text(name, labels)
        spellings: dict[str, Any] = {}
        for label in labels if ordered else sorted(labels, key=str):
            spellings.setdefault(
                label_key(label), label.strip() if isinstance(label, str) else label
            )
        spellings.pop("", None)
        if len(spellings) > most:
            raise ValueError(
                f"Column {name!r} has {len(spellings):,} levels, and the limit is {most:,}. "
                "Drop it if it is an identifier; otherwise group its levels."
            )
        keys = spellings if ordered else sorted(spellings)
        levels = cls(tuple(spellings[key] for key in keys), ordered)
        return levels, levels.lookup(factorized[1], 0)[positions]

    def lookup(self, labels: list[Any], unseen: int) -> Array:
        """The code of each label, and last that of a gap."""
        known = {"": 0} | {label_key(label): k for k, label in enumerate(self.labels, 1)}
        return np.array([known.get(label_key(label), unseen) for label in labels] + [0], np.int32)

    def encode(self, name: Hashable, column: Any, unseen: int) -> tuple[Array, list[Any]]:
        """Code the levels from 1, and a gap as 0. Also give the labels that got `unseen`."""
        positions, labels = factorize(name, column)
        codes = self.lookup(labels, unseen)[positions]
        return codes, [labels[k] for k in np.unique(positions[codes == unseen])]


def refuse_numbers_as_text(name: Hashable, labels: list[Any]) -> None:
    """A measurement with one `<0.5` in it would pass for a factor with hundreds of levels."""
    parsed = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").notna()
    if parsed.sum() > 10 and parsed.mean() > 0.75:
        others = [label for label, number in zip(labels, parsed, strict=True) if not number]
        raise ValueError(
            f"Column {name!r} is text, though most of its values are numbers"
            f"{f' (but not {listed(others)})' if others else ''}. Convert it with pd.to_numeric, "
            "or with .astype('category') if the numbers are codes."
        )
