"""Steps of a pipeline that hand columns on as they are: text, gaps and all."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.table import Table, record_features
from crc_fast._kernels.compiler import Array


class ColumnStep(BaseEstimator, ABC):
    """Matches columns by name if they had names in training, and else by position."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @abstractmethod
    def fit(self, X: Any, y: Any) -> Self:
        """It calls `_learn_columns`."""

    def _learn_columns(self, names: Sequence[Hashable]) -> None:
        self._names, self._named = list(names), list(names) != [*range(len(names))]
        record_features(self, names)

    def _columns(self, X: Any, wanted: Sequence[Hashable]) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        if is_frame and self._named and X.columns.is_unique and set(wanted) <= set(X.columns):
            return X[list(wanted)]  # which spares opening thousands of others
        table = Table.matching(X, self._names, self._named, type(self).__name__)
        index = X.index if is_frame else range(table.n_rows)
        return pd.DataFrame({name: table.column(name) for name in wanted}, index)


class ColumnSelector(SelectorMixin, ColumnStep):
    """`fit` sets `support_`, a mask of the columns to keep."""

    support_: Array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def transform(self, X: Any) -> Any:
        """Named columns give a frame."""
        kept = np.flatnonzero(self.get_support())
        frame = self._columns(X, [self._names[k] for k in kept])
        return frame if self._named else frame.to_numpy()

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_.copy()
