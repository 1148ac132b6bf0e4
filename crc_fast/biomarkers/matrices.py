"""Opens a matrix of patients by genes, which may be too wide to take column by column."""

from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import listed, nearest_hint
from crc_fast._core.columns import as_numbers
from crc_fast._core.table import Names, Table, as_names, values_of
from crc_fast._kernels.compiler import Array


def as_frame(X: Any) -> pd.DataFrame:
    """Whatever `Table` opens. A matrix gets positions for names."""
    if isinstance(X, np.ndarray) and X.ndim == 2:
        X = pd.DataFrame(X, copy=False)
    if isinstance(X, pd.DataFrame) and X.size and X.columns.is_unique:
        return X
    return pd.DataFrame(Table.of(X).columns)


def columns_of(frame: pd.DataFrame, names: Names | None) -> pd.DataFrame:
    """None is all of them."""
    if names is None:
        return frame
    wanted = pd.Index(as_names(names)).unique()
    if len(absent := wanted[~wanted.isin(frame.columns)]):
        raise ValueError(f"X has no column {listed(absent)}.{nearest_hint(absent[0], frame)}")
    return frame[wanted]


def numbers_of(frame: pd.DataFrame) -> Array:
    """Double precision, with NaN for a gap. It may be a view of the frame."""
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(frame.dtypes)):
        values = frame.to_numpy(float)
        if not np.isinf(values).any():
            return values
    return np.column_stack([as_numbers(name, values_of(column)) for name, column in frame.items()])
