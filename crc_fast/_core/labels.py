"""Reads an outcome of classes, and the weights of its rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from crc_fast._core.checks import check_present, listed
from crc_fast._core.columns import check_classes
from crc_fast._core.outcomes import is_survival
from crc_fast._core.profile import MAX_CLASSES
from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array


def as_labels(y: Any) -> Array:
    """Each patient's class, as it was given."""
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    if is_survival(y):
        raise TypeError(
            "y is a survival outcome, and this needs classes. Fit it inside "
            "cf.validation.HorizonClassifier or SurvivalClasses."
        )
    labels = as_column("y", column_or_1d(np.asarray(y), warn=True))
    check_present("y", labels)
    return labels


def read_labels(y: Any, most: int = MAX_CLASSES) -> tuple[Array, Array]:
    """The sorted classes, and each patient's position among them."""
    codes, found = pd.factorize(as_labels(y), sort=True)
    check_classes(found.tolist())
    if not 2 <= found.size <= most:
        has = "only one class" if found.size == 1 else f"{found.size:,} classes"
        needs = "two" if most == 2 else f"2 to {most}"
        raise ValueError(f"y has {has} ({listed(found)}); it needs {needs} classes.")
    return np.array(found.tolist()) if found.dtype == object else found, codes


def read_weights(sample_weight: Any, n_rows: int) -> Array:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; it needs ({n_rows},).")
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(f"sample_weight must be finite and at least 0; found {weights[wrong][0]}.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one must be positive.")
    return weights
