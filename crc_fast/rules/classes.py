"""Classes of risk between fixed thresholds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_aligned, check_present
from crc_fast._core.columns import as_numbers
from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array
from crc_fast.rules.patients import read_patients

THRESHOLDS = (0.03, 0.1, 0.2)
NAMES = {
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["low", "medium", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
}


def check_thresholds(thresholds: Any) -> Array:
    edges = np.array(thresholds, float, ndmin=1)
    if edges.ndim > 1 or not edges.size or not (np.diff(np.r_[0, edges, 1]) > 0).all():
        raise ValueError(
            f"thresholds must be rising risks between 0 and 1, such as {THRESHOLDS}; "
            f"got {thresholds!r}."
        )
    return edges


def risk_class(risk: Any, *, thresholds: Sequence[float] | Array = THRESHOLDS) -> pd.Categorical:
    """Each risk's class, as an ordered categorical. A risk at a threshold is in the class above."""
    edges, values = check_thresholds(thresholds), as_numbers("risk", as_column("risk", risk))
    if (wrong := (values < 0) | (values > 1)).any():
        raise ValueError(f"risk must hold probabilities, from 0 to 1; found {values[wrong][0]:g}.")
    names = NAMES.get(edges.size + 1, [f"class {k + 1}" for k in range(edges.size + 1)])
    codes = np.where(np.isnan(values), -1, edges.searchsorted(values, "right"))
    return pd.Categorical.from_codes(codes, pd.Index(names), ordered=True)


def class_table(
    y: Any,
    risk: Any,
    *,
    thresholds: Sequence[float] | Array = THRESHOLDS,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """A row for each class of any model's risks: `patients`, `events`, `observed`, `predicted`."""
    check_aligned(y=y, risk=risk, sample_weight=sample_weight)
    values = as_numbers("risk", as_column("risk", risk))
    check_present("risk", values)
    table, _, case, weights = read_patients({"risk": values}, y, sample_weight)
    classes = risk_class(values := table.column("risk"), thresholds=thresholds)
    patients, events, expected = (
        pd.Series(
            np.bincount(classes.codes, weights * each, len(classes.categories)),
            classes.categories.rename("class"),
        )
        for each in (1, case, values)
    )
    return pd.DataFrame(
        {"patients": patients, "events": events}
        | {"observed": events / patients, "predicted": expected / patients}
    )
