"""Reads an outcome with two classes, and the weights of its rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from crc_fast._core import checks
from crc_fast._core.columns import check_classes
from crc_fast._core.outcomes import is_survival
from crc_fast._core.table import Table, one_row_a_patient
from crc_fast._kernels.compiler import Array


class Patients(NamedTuple):
    table: Table
    classes: Array
    case: Array  # 1 for the second class, else 0
    weights: Array  # with a mean of 1


def read_labels(y: Any) -> Array:
    if y is None:
        raise ValueError("A rule requires y to be passed, but the target y is None.")
    if is_survival(y):
        raise TypeError(
            "y is a survival outcome, and this needs two classes. Fit it inside "
            "cf.validation.HorizonClassifier(model, horizon=...)."
        )
    labels = column_or_1d(np.asarray(y), warn=True)
    checks.check_present("y", labels)
    return labels


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; it needs ({n_rows},).")
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(f"sample_weight must be finite and at least 0; found {weights[wrong][0]}.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one must be positive.")
    return weights


def read_patients(X: Any, y: Any, sample_weight: Any = None) -> Patients:
    """Whole weights count patients. With any others, each row of positive weight is one patient."""
    checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
    table, y = Table.of(X), read_labels(y)
    checks.check_lengths(X=table.n_rows, y=len(y))
    weights = read_weights(sample_weight, len(y))
    if (weights % 1).any():
        rows = np.flatnonzero(weights)
        table, y, weights = table.take(rows), y[rows], weights[rows] / weights[rows].mean()
    else:
        table, y = one_row_a_patient(table, y, sample_weight)
        weights = np.ones(len(y))
    case, classes = pd.factorize(y, sort=True)
    classes = np.array(classes.tolist()) if y.dtype == object else classes
    check_classes(classes.tolist())
    if classes.size != 2:
        found = "only one class" if classes.size == 1 else f"{classes.size:,} classes"
        raise ValueError(f"y has {found} ({checks.listed(classes)}); it needs two.")
    return Patients(table, classes, case.astype(np.uint8), weights)
