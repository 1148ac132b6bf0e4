"""Selection as a step of a pipeline, so that it can be repeated inside folds."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.seeds import RandomState
from crc_fast._core.table import Table, record_features
from crc_fast._kernels.compiler import Array
from crc_fast.explain.selection import Rule, select_variables


class BARTSelector(SelectorMixin, BaseEstimator):
    """Keeps the columns that `select_variables` selects, as they are: text, gaps and all.

    The parameters are that function's. So that a later step has something to fit, `min_selected`
    columns are kept in any case, by p-value. `selection_` is the function's frame.
    """

    def __init__(
        self,
        *,
        n_permutations: int = 1000,
        rule: Rule = "local",
        alpha: float = 0.05,
        cause: int = 1,
        min_selected: int = 1,
        n_trees: int = 20,
        n_burn: int = 250,
        n_draws: int = 1000,
        n_fits: int = 10,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_permutations = n_permutations
        self.rule = rule
        self.alpha = alpha
        self.cause = cause
        self.min_selected = min_selected
        self.n_trees = n_trees
        self.n_burn = n_burn
        self.n_draws = n_draws
        self.n_fits = n_fits
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        options = {name: v for name, v in self.get_params().items() if name != "min_selected"}
        self.selection_ = select_variables(X, y, **options)
        self._named = Table.of(X).named
        record_features(self, self.selection_.index.tolist())
        return self

    def transform(self, X: Any) -> Any:
        """A frame gives a frame, whose columns are matched by name."""
        kept = self.selection_.index[self.get_support()]
        table = Table.matching(X, list(self.selection_.index), self._named, type(self).__name__)
        columns = {name: table.column(name) for name in kept}
        frame = pd.DataFrame(
            columns, index=X.index if isinstance(X, pd.DataFrame) else range(table.n_rows)
        )
        return frame if self._named else frame.to_numpy()

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        table = self.selection_
        mask = table["selected"].to_numpy(copy=True)
        order = np.lexsort((-table["inclusion"], table["p_value"], ~mask))
        mask[order[: self.min_selected]] = True
        return mask
