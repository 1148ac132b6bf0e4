"""Opens what users pass as `X` into named columns, without copying them."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from crc_fast._core.checks import as_counts, check_lengths, listed, nearest_hint
from crc_fast._kernels.compiler import Array

Names: TypeAlias = str | Iterable[Hashable]

MAX_PATIENTS = 20_000_000


def as_names(names: Names) -> list[Hashable]:
    """One name, or several."""
    return [names] if isinstance(names, str) else [*names]


def as_pandas(table: Any) -> pd.DataFrame:
    """A pandas frame, from one of its own, of Polars or of Arrow."""
    frame = table.to_pandas() if hasattr(table, "to_pandas") else table
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"A table of patients is needed here; got {type(table).__name__}.")
    return frame


def values_of(column: pd.Series) -> Any:
    return column.values if isinstance(column.dtype, np.dtype) else column.array


@dataclass(frozen=True)
class Table:
    columns: dict[Hashable, Any]  # each a NumPy or a pandas array
    n_rows: int
    named: bool  # else the columns are known by position only

    @classmethod
    def of(cls, X: Any) -> Self:
        """Open a frame, a matrix, or a dict of columns or of one patient's values."""
        if isinstance(X, Mapping) and not issparse(X):
            X = pd.DataFrame(dict(X) if any(np.ndim(v) for v in X.values()) else [X])
        elif hasattr(X, "to_pandas"):
            X = X.to_pandas()
        if not isinstance(X, pd.DataFrame):
            kind = object if isinstance(X, list | tuple) else None  # so 1 and "a" stay as they are
            matrix = check_array(X, dtype=kind, ensure_all_finite=False, input_name="X")
            return cls(dict(enumerate(matrix.T)), len(matrix), named=False)
        if 0 in X.shape:
            raise ValueError(f"X has no {'columns' if len(X) else 'rows'}: its shape is {X.shape}.")
        if X.columns.has_duplicates:
            repeated = listed(X.columns[X.columns.duplicated()].unique())
            raise ValueError(f"X has more than one column named {repeated}. Rename or drop them.")
        return cls({name: values_of(column) for name, column in X.items()}, len(X), named=True)

    def take(self, rows: Array) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, n_rows=len(rows))

    def column(self, name: Hashable, mend: str = "") -> Any:
        if name not in self.columns:
            raise ValueError(f"X has no column {name!r}.{nearest_hint(name, self.columns)}{mend}")
        return self.columns[name]

    @classmethod
    def matching(cls, X: Any, names: Sequence[Hashable], named: bool, model: str) -> Self:
        """Open new patients for a model, by name if both have names, and else by position."""
        table = cls.of(X.to_dict() if named and isinstance(X, pd.Series) else X)
        if named and table.named:
            return table
        if len(table.columns) != len(names):
            raise ValueError(
                f"X has {len(table.columns)} features, but {model} is expecting {len(names)} "
                "features as input."
            )
        if all(isinstance(name, str) for name in names):
            warnings.warn(
                "X does not have valid feature names, so its columns are taken to be "
                f"{listed(names)}, in that order.",
                stacklevel=5,
            )
        return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))


def one_row_a_patient(table: Table, y: Array, sample_weight: Any) -> tuple[Table, Array]:
    """Repeat each row for the patients that it stands for."""
    check_lengths(X=table.n_rows, y=len(y))
    counts = None if sample_weight is None else as_counts(sample_weight, table.n_rows)
    if (n_patients := table.n_rows if counts is None else counts.sum()) > MAX_PATIENTS:
        raise ValueError(f"There are {n_patients:,.0f} patients; the limit is {MAX_PATIENTS:,}.")
    if counts is None:
        return table, y
    rows = np.repeat(np.arange(table.n_rows), counts.astype(np.int64))
    return table.take(rows), y[rows]


def record_features(model: Any, names: Sequence[Hashable]) -> None:
    """Set the attributes by which scikit-learn knows a fitted model's columns."""
    model.n_features_in_ = len(names)
    vars(model).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in names):
        model.feature_names_in_ = np.array(names, dtype=object)


def as_column(name: str, values: Any) -> Any:
    """Open a vector with at least one row, as a NumPy or a pandas array."""
    values = values.to_pandas() if hasattr(values, "to_pandas") else values
    if isinstance(values, pd.Series):
        values = values_of(values)
    elif not isinstance(values, pd.api.extensions.ExtensionArray):
        values = np.asarray(values)
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1 or len(values) == 0:
        raise ValueError(f"{name} must hold one value a patient, but its shape is {values.shape}.")
    return values
