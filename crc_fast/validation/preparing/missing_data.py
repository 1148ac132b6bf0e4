"""Three treatments of missing data, and the predictors that a LASSO keeps under all of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LassoCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.columns import Levels
from crc_fast._core.labels import read_labels, read_weights
from crc_fast._core.profile import Profile
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.steps import ColumnSelector
from crc_fast._core.table import Names, Table, as_column, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.validation.preparing.preparation import Encoder, indicated, preprocess
from crc_fast.validation.wrappers import CompleteCases, gaps_in


class Without(ColumnSelector):
    """Leaves out the named columns."""

    def __init__(self, columns: Names = ()) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any) -> Self:
        table, unwanted = Table.of(X), as_names(self.columns)
        for name in unwanted:
            table.column(name)
        self._learn_columns(list(table.columns))
        self.support_ = np.array([name not in unwanted for name in table.columns])
        self.training_ = Profile.of(self.transform(X) if self._named else table, y)
        return self


def missing_data_cases(model: Any, *, optional: Names = ()) -> dict[str, Any]:
    """Three estimators by name, for `compare_learners`. Each prepares frames for `model`.

    `core` leaves out the `optional` columns, which are often missing, and then each patient with a
    gap. `complete` keeps all columns, and leaves out each patient with a gap. `imputed` keeps
    everyone, and fills a gap with the training patients' commonest level or median.
    """
    filled = Pipeline([*preprocess().steps, ("model", model)])
    core = [("without", Without(as_names(optional))), ("cases", CompleteCases(clone(filled)))]
    return {
        "core": Pipeline(core),
        "complete": CompleteCases(clone(filled)),
        "imputed": clone(filled),
    }


class LassoRanker(ColumnSelector):
    """Keeps the columns to which a LASSO of a two-class outcome gives some weight.

    The regression is linear, on standardised columns with gaps filled as by `Encoder`, and its
    penalty has the least squared error in `cv` folds. So that a later step has something to fit,
    `min_selected` columns are kept in any case, by their correlation with the outcome.

    Attributes
    ----------
    importance_ : by column, the standard deviation of its term: for a number, the size of its
        standardised coefficient
    coefficients_ : by encoded column, the change in the probability of `classes_[1]` a unit
    penalty_ : the one that was chosen
    """

    takes_fractional_weights = True

    def __init__(
        self, *, cv: int = 5, min_selected: int = 1, random_state: RandomState = None
    ) -> None:
        self.cv = cv
        self.min_selected = min_selected
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` has two classes. The weights are those of the squared errors, as for censoring."""
        least = checks.check_count("min_selected", self.min_selected, 0)
        self.classes_, case = two_classes(X, y, checks.check_count("cv", self.cv, 2))
        checks.check_aligned(X=X, sample_weight=sample_weight)
        mass = read_weights(sample_weight, case.size)
        self.encoder_ = Encoder().fit(X, y)
        self.training_, encoded = self.encoder_.training_, self.encoder_.transform(X)
        self._learn_columns(self.training_.binning.names)
        self.means_, spread = (
            encoded.mean(),
            encoded.std(ddof=0).where(encoded.nunique() > 1, np.inf),
        )
        scaled = ((encoded - self.means_) / spread).to_numpy()
        seed = int(seed_sequence(self.random_state).generate_state(1)[0])
        folds = StratifiedKFold(self.cv, shuffle=True, random_state=seed)
        lasso = LassoCV(cv=folds, max_iter=100_000, random_state=seed)
        lasso.fit(scaled, case, sample_weight=mass)
        # At the greatest penalty, rounding can leave one coefficient just short of zero.
        weights = np.where(np.abs(lasso.coef_) > 1e-12, lasso.coef_, 0)
        self.coefficients_, self.penalty_ = weights / spread, float(lasso.alpha_)
        self.importance_ = self.contributions(X).std(ddof=0)
        residuals = mass * (case - np.average(case, weights=mass))
        pull = (np.abs(residuals @ scaled)[:, None] * self._owners()).max(axis=0)
        self.support_ = self.importance_.to_numpy() > 0
        self.support_[np.lexsort((-pull, ~self.support_))[:least]] = True
        return self

    def contributions(self, X: Any) -> pd.DataFrame:
        """Patients × columns: the exact SHAP values of the linear model, against training."""
        check_is_fitted(self)
        terms = (self.encoder_.transform(X) - self.means_) * self.coefficients_
        return pd.DataFrame(terms.to_numpy() @ self._owners(), terms.index, self._names)

    def _owners(self) -> Array:
        """Encoded columns × the columns that they came from."""
        predictors = self.training_.binning.predictors
        widths = [len(indicated(p)) if isinstance(p.bins, Levels) else 1 for p in predictors]
        return np.repeat(np.arange(len(widths)), widths)[:, None] == np.arange(len(widths))


def two_classes(X: Any, y: Any, least: int) -> tuple[Array, Array]:
    """The classes, and who is in the second."""
    checks.check_aligned(X=X, y=y)
    classes, case = read_labels(y, most=2)
    checks.check_lengths(X=Table.of(X).n_rows, y=case.size)
    if (counts := np.bincount(case)).min() < least:
        raise ValueError(
            f"y needs two classes with {least} patients each, but {checks.listed(classes)} have "
            f"{checks.listed(counts)}."
        )
    return classes, case


@dataclass(frozen=True, eq=False, repr=False)
class FeatureRanking:
    """A LASSO under each treatment of `missing_data_cases`.

    Attributes
    ----------
    importance : columns × treatments, best first; missing where a column was left out
    contributions : by treatment, its patients' SHAP values, with the index of `X`
    rankers : by treatment, the fitted `LassoRanker`
    """

    importance: pd.DataFrame
    contributions: dict[str, pd.DataFrame]
    rankers: dict[str, LassoRanker]

    @property
    def shared(self) -> pd.Series:
        """The mean importance of the columns that all three keep."""
        return self.importance[(self.importance > 0).all(axis=1)].mean(axis=1).rename("importance")

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {len(rows):,}" for name, rows in self.contributions.items())
        shared = checks.listed(self.shared.index, 20) or "none"
        return f"{self.importance.round(3)}\nPatients: {sizes}. Shared: {shared}."


def rank_features(
    X: Any, y: Any, *, optional: Names = (), cv: int = 5, random_state: RandomState = None
) -> FeatureRanking:
    """Fit a `LassoRanker` under each of the three treatments of `missing_data_cases`."""
    two_classes(X, y, 1)
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(Table.of(X).columns)
    labels = np.asarray(as_column("y", y))
    core = frame.loc[:, Without(optional).fit(frame, labels).support_]
    contributions, rankers = {}, {}
    for name, part in {"core": core, "complete": frame, "imputed": frame}.items():
        gaps = [gaps_in(*column) for column in Table.of(part).columns.items()]
        rows = ~np.any(gaps, axis=0) | (name == "imputed")
        if not rows.any():
            raise ValueError(f"Every patient has a gap under {name!r}. Drop the emptiest columns.")
        rankers[name] = LassoRanker(cv=cv, random_state=random_state).fit(part[rows], labels[rows])
        contributions[name] = rankers[name].contributions(part[rows])
    importance = pd.DataFrame({name: ranker.importance_ for name, ranker in rankers.items()})
    order = importance.fillna(0).mean(axis=1).sort_values(ascending=False, kind="stable").index
    return FeatureRanking(importance.loc[order], contributions, rankers)
