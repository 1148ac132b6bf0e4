"""An existing stage, as the rival of a learnt staging."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from crc_fast._core.profile import Profile
from crc_fast._core.table import Table
from crc_fast._kernels.compiler import Array
from crc_fast.clinical import harmonise, parse_stage

MOST = 0.8  # the share with a substage, from which the others are set aside and not all coarsened


def stages_of(patients: pd.DataFrame, name: Hashable) -> pd.Categorical:
    """In order. A bare III has no place among IIIA to IIIC, so one of the two kinds gives way."""
    Table.of(patients).column(name)
    column = patients[name]
    if column.dtype.kind in "biuf":
        return pd.Categorical(column, ordered=True).remove_unused_categories()
    if not getattr(column.dtype, "ordered", False):
        try:
            column = parse_stage(column)
        except ValueError as error:
            raise ValueError(
                f"{name!r} must hold numbers, AJCC stages or ordered categories. {error}"
            ) from None
    stages = pd.Categorical(column).remove_unused_categories()
    labels = {*stages.categories}
    bare = [k for k in ("II", "III", "IV") if k in labels and labels & {k + s for s in "ABC"}]
    if stages.isin(bare).sum() > (1 - MOST) * stages.notna().sum():
        return pd.Categorical(harmonise(pd.DataFrame({"stage": stages}))["stage"])
    return stages.remove_categories(bare)


class AsStaged(BaseEstimator):
    """Learns nothing: it ranks patients by the ordered categorical in a column."""

    def __init__(self, column: Hashable) -> None:
        self.column = column

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.training_ = Profile.of(X[[self.column]], y)
        return self

    def predict(self, X: pd.DataFrame) -> Array:
        codes = X[self.column].cat.codes.to_numpy()
        return np.where(codes < 0, np.nan, codes)
