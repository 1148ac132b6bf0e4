"""Reads the patients that a rule learns from."""

from typing import Any, NamedTuple

import numpy as np

from crc_fast._core import checks
from crc_fast._core.labels import as_labels, read_labels, read_weights
from crc_fast._core.table import Table, one_row_a_patient
from crc_fast._kernels.compiler import Array


class Patients(NamedTuple):
    table: Table
    classes: Array
    case: Array  # 1 for the second class, else 0
    weights: Array  # with a mean of 1


def read_patients(X: Any, y: Any, sample_weight: Any = None) -> Patients:
    """Whole weights count patients. With any others, each row of positive weight is one patient."""
    checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
    table, y = Table.of(X), as_labels(y)
    checks.check_lengths(X=table.n_rows, y=len(y))
    weights = read_weights(sample_weight, len(y))
    if (weights % 1).any():
        rows = np.flatnonzero(weights)
        table, y, weights = table.take(rows), y[rows], weights[rows] / weights[rows].mean()
    else:
        table, y = one_row_a_patient(table, y, sample_weight)
        weights = np.ones(len(y))
    classes, case = read_labels(y, most=2)
    return Patients(table, classes, case.astype(np.uint8), weights)
