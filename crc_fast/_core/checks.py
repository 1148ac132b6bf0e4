"""Checks of options and of row-wise inputs."""

import difflib
import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._kernels.compiler import Array


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {listed(choices)}; got {value!r}.")


def check_level(level: Any) -> float:
    """Return the probability in each tail of an interval."""
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
    return (1 - float(level)) / 2


def check_aligned(**inputs: Any) -> None:
    """Rows are paired by position, so pandas objects must agree on their index."""
    labelled = [(k, v.index) for k, v in inputs.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for name, index in labelled[1:]:
        first, expected = labelled[0]
        if len(index) == len(expected) and not index.equals(expected):
            raise ValueError(
                f"{first} and {name} have different indexes, so their rows may not belong "
                f"together. Align them with {name}.loc[{first}.index], or pair them by position "
                f"with {name}.to_numpy()."
            )
    remembered = getattr(inputs.get("y"), "row_labels", None)
    if labelled and isinstance(remembered, pd.Index):
        name, index = labelled[0]
        if (
            len(index) == len(remembered)
            and not index.equals(remembered)
            and index.isin(remembered).all()
        ):
            raise ValueError(
                f"{name} has the same index as the Series that y was made from, in another order. "
                f"Use {name}.loc[y.row_labels], or pair them by position with {name}.to_numpy()."
            )


def check_lengths(**lengths: int) -> None:
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise ValueError(f"Each input needs one row a patient, but {sizes}.")


def check_present(name: str, values: Array) -> None:
    if np.isnan(values.min()) if values.dtype == float else pd.isna(values).any():
        gaps = np.flatnonzero(pd.isna(values))
        raise ValueError(
            f"{name} is missing (NaN) in {gaps.size:,} of {len(values):,} rows, first at position "
            f"{gaps[0]}. Leave those patients out, or fill the values in."
        )


def as_counts(sample_weight: Any, n_rows: int) -> Array:
    """Check weights that say how many patients each row stands for."""
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; it needs ({n_rows},).")
    wrong = ~np.isfinite(weights) | (weights < 0) | (weights != np.floor(weights))
    if wrong.any():
        raise ValueError(
            "sample_weight counts the patients that a row stands for, so it must hold whole "
            f"numbers of at least 0; found {weights[wrong][0]}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one must be positive.")
    return weights


def listed(values: Iterable[Any], most: int = 8) -> str:
    """Some values, as a message shows them."""
    shown = [repr(value.item() if isinstance(value, np.generic) else value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def nearest_hint(name: Any, names: Iterable[Any]) -> str:
    spelt = {str(other).casefold(): other for other in names}
    close = difflib.get_close_matches(str(name).casefold(), spelt, n=1)
    return f" Did you mean {spelt[close[0]]!r}?" if close else ""
