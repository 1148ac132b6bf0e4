"""Selection as a step of a pipeline, so that it can be repeated inside folds."""

from typing import Any, Self

import numpy as np

from crc_fast._core.seeds import RandomState
from crc_fast._core.steps import ColumnSelector
from crc_fast.explain.selection import Rule, select_variables


class BARTSelector(ColumnSelector):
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

    def fit(self, X: Any, y: Any) -> Self:
        options = {name: v for name, v in self.get_params().items() if name != "min_selected"}
        table = self.selection_ = select_variables(X, y, **options)
        self.support_ = table["selected"].to_numpy(copy=True)
        order = np.lexsort((-table["inclusion"], table["p_value"], ~self.support_))
        self.support_[order[: self.min_selected]] = True
        self._learn_columns(table.index.tolist())
        return self
