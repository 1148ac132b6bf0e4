"""Steps of a pipeline that turn genes into predictors, so that folds can repeat them."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.binning import Binning
from crc_fast._core.checks import check_choice, check_count
from crc_fast._core.outcomes import is_survival
from crc_fast._core.profile import Profile
from crc_fast._core.steps import ColumnSelector, ColumnStep
from crc_fast._core.table import Names, Table
from crc_fast.biomarkers.matrices import as_frame, columns_of, numbers_of
from crc_fast.biomarkers.screening import screen_survival

TESTS = {"cox": ["cox"], "logrank": ["logrank"], "both": ["cox", "logrank"]}


def genes_of(frame: pd.DataFrame, clinical: Names) -> pd.DataFrame:
    return frame.drop(columns=columns_of(frame, clinical).columns)


class SurvivalSelector(ColumnSelector):
    """Keeps the `clinical` columns, and the others if they pass `screen_survival`.

    Parameters
    ----------
    test : `"cox"`, `"logrank"` or `"both"`
    alpha, fdr : a gene passes with a p-value below `alpha`; with `fdr`, an adjusted one
    min_selected, max_selected : bounds on the number of genes, which are taken by p-value. One is
        kept by default, so that a later step has something to fit.

    Attributes
    ----------
    screen_ : the frame of `screen_survival`, and whether each gene was `selected`
    """

    def __init__(
        self,
        *,
        clinical: Names = (),
        test: Literal["cox", "logrank", "both"] = "cox",
        alpha: float = 0.05,
        fdr: bool = False,
        min_selected: int = 1,
        max_selected: int | None = None,
        cause: int = 1,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.clinical = clinical
        self.test = test
        self.alpha = alpha
        self.fdr = fdr
        self.min_selected = min_selected
        self.max_selected = max_selected
        self.cause = cause
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is from `cf.outcome`."""
        check_choice("test", self.test, TESTS)
        least = check_count("min_selected", self.min_selected, 0)
        if self.max_selected is not None:
            check_count("max_selected", self.max_selected, least)
        if not 0 < self.alpha <= 1:
            raise ValueError(f"alpha must lie between 0 and 1; got {self.alpha!r}.")
        if not is_survival(y):
            raise TypeError(
                "SurvivalSelector needs y from cf.outcome(time, event). If the pipeline ends in a "
                "classifier, wrap that step in cf.validation.HorizonClassifier."
            )
        frame = as_frame(X)
        screen = screen_survival(
            genes_of(frame, self.clinical),
            y,
            cause=self.cause,
            n_jobs=self.n_jobs,
            progress=self.progress,
        )
        p_values, rates = (
            screen[[f"{test}_{kind}" for test in TESTS[self.test]]].max(axis=1, skipna=False)
            for kind in ("p", "fdr")
        )
        passed = (rates if self.fdr else p_values) < self.alpha
        chosen = passed | (p_values.rank(method="first") <= least)
        if self.max_selected is not None:
            chosen &= p_values.where(chosen).rank(method="first") <= self.max_selected
        self.screen_ = screen.assign(selected=chosen)
        self.support_ = ~frame.columns.isin(screen.index[~chosen])
        self._learn_columns(frame.columns.tolist())
        # New patients need only the columns that are kept, if those can be told by name.
        needed = frame.loc[:, self.support_] if self._named and self.support_.any() else frame
        self.training_ = Profile.of(needed, y)
        return self


class OverExpression(OneToOneFeatureMixin, TransformerMixin, ColumnStep):
    """Makes each gene 1 if it is above the training patients' mean, and else 0. A gap stays one.

    The `clinical` columns pass unchanged. `means_` is a Series by gene.
    """

    def __init__(self, *, clinical: Names = ()) -> None:
        self.clinical = clinical

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the means."""
        frame = as_frame(X)
        genes = genes_of(frame, self.clinical)
        values = pd.DataFrame(numbers_of(genes), columns=genes.columns)
        # Rounding must not put a constant gene above its own mean.
        self.means_ = values.mean().clip(lower=values.min())
        binning = Binning.learn(Table.of(frame), np.random.default_rng(0))[0]
        self.training_ = Profile(binning, {}, None, None) if y is None else Profile.of(binning, y)
        self._learn_columns(frame.columns.tolist())
        return self

    def transform(self, X: Any) -> Any:
        """Named columns give a frame."""
        check_is_fitted(self)
        frame, genes = self._columns(X, self._names), self.means_.index
        excess = numbers_of(frame[genes]) - self.means_.to_numpy()
        flags = pd.DataFrame(np.where(np.isnan(excess), np.nan, excess > 0), frame.index, genes)
        frame = pd.concat([frame.drop(columns=genes), flags], axis=1)[self._names]
        return frame if self._named else frame.to_numpy()
