"""Estimators that decide which patients another one learns from."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import VotingClassifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from crc_fast._core.checks import listed, nearest_hint
from crc_fast._core.columns import factorize, holds_numbers, label_key
from crc_fast._core.outcomes import read_survival
from crc_fast._core.profile import Profile
from crc_fast._core.risk import Risks, ask, predict_risk, take
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, Table, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.censoring import weigh
from crc_fast.validation.questions import Question, as_rows, read_patients


def innermost(model: Any) -> Any:
    """The estimator at the end of pipelines, searches and `CompleteCases`."""
    if hasattr(model, "steps"):
        return innermost(model[-1])
    if isinstance(model, CompleteCases):
        return innermost(model.model)
    return innermost(model.estimator) if is_search(model) else model


def own_cause(*models: Any) -> int:
    """The cause that models were made for, such as that whose risk is cut into groups; else 1."""
    lasts = [innermost(getattr(model, "best_estimator_", model)) for model in models]
    causes = sorted({last.cause for last in lasts if hasattr(last, "cause")})
    if len(causes) > 1:
        raise ValueError(f"The learners are for the causes {listed(causes)}. Pick one with cause=.")
    return causes[0] if causes else 1


def is_search(model: Any) -> bool:
    return hasattr(model, "param_grid") or hasattr(model, "param_distributions")


def weight_keywords(model: Any, last: bool = True) -> list[str]:
    """The arguments of `fit` that take fractional weights. Most of our own take only counts.

    A pipeline has none unless its last step has. Earlier steps get them if they ask.
    """
    if hasattr(model, "steps"):
        by_step = [
            [f"{name}__{key}" for key in weight_keywords(step, last and k == len(model.steps))]
            for k, (name, step) in enumerate(model.steps, 1)
        ]
        return [key for keys in by_step for key in keys] if by_step[-1] or not last else []
    if is_search(model):
        return weight_keywords(model.estimator, last)
    if isinstance(model, VotingClassifier):  # its fit does not name the argument
        able = all(weight_keywords(voter) == ["sample_weight"] for _, voter in model.estimators)
        return ["sample_weight"] if able else []
    ours = type(model).__module__.startswith("crc_fast.")
    able = getattr(model, "takes_fractional_weights", last and not ours)
    return ["sample_weight"] if able and has_fit_parameter(model, "sample_weight") else []


def fit_weighted(model: Any, X: Any, y: Array, weights: Array, rng: np.random.Generator) -> Any:
    """Fit a copy of a classifier. If it takes no fractional weights, rows are repeated."""
    rows, options = np.flatnonzero(weights), {}
    # A total above the number whose status is known would claim evidence that is not there.
    weights = weights / weights[rows].mean()
    if keywords := weight_keywords(model):
        options = dict.fromkeys(keywords, weights[rows])
    else:  # systematic rounding, class by class, keeps the share of each
        rows = rows[np.lexsort((rng.random(rows.size), y[rows]))]
        totals = np.floor(weights[rows].cumsum() + rng.random()).astype(int)
        rows = rng.permutation(np.repeat(rows, np.diff(totals, prepend=0)))
    return clone(model).fit(take(X, rows), y[rows], **options)


def check_same_question(model: Any, horizon: float | None, cause: int | None) -> None:
    if horizon not in (None, model.horizon) or cause not in (None, model.cause):
        raise ValueError(
            f"This classifier knows only cause {model.cause} at the horizon of {model.horizon:g}."
        )


def offers(*methods: str) -> Callable[[Any], Any]:
    return available_if(lambda self: any(hasattr(innermost(self.model), m) for m in methods))


class HorizonClassifier(BaseEstimator):
    """Makes a classifier a model of the risk of `cause` by `horizon`, from censored follow-up.

    Those censored earlier pass their weight to those who were followed further: inverse
    probability of censoring weights (Vock et al. 2016). A classifier that takes no fractional
    weights gets each row repeated, its weight being rounded up or down at random.
    """

    def __init__(
        self, model: Any, *, horizon: Any, cause: int = 1, random_state: RandomState = None
    ) -> None:
        self.model = model
        self.horizon = horizon
        self.cause = cause
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is from `cf.outcome`."""
        X, y = read_patients(X, y)
        read_survival(y)
        cohort = Question(self.horizon, self.cause).cohort(y)
        rng = np.random.default_rng(seed_sequence(self.random_state))
        case, weights = cohort.case.astype(int), weigh(cohort).weights
        self.model_ = fit_weighted(self.model, X, case, weights, rng)
        self.training_ = Profile.of(X, y)
        return self

    def risks(self, X: Any, *, unknown: Names = ()) -> Risks:
        """Probabilities, or scores from a classifier that has none."""
        check_is_fitted(self)
        return ask(self.model_, X, None, 1, None, unknown=as_names(unknown))

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """A risk score."""
        return self.risks(X, unknown=unknown).values

    @offers("predict_proba")
    def predict_risk(
        self, X: Any, horizon: float, cause: int | None = None, *, unknown: Names = ()
    ) -> Array:
        """The probability of the event by the horizon that it was fitted for."""
        check_is_fitted(self)
        check_same_question(self, horizon, cause)
        return predict_risk(self.model_, X, unknown=as_names(unknown))


def gaps_in(name: Any, column: Any) -> Array:
    """Missing values, and blank text."""
    if holds_numbers(name, column):
        return np.asarray(pd.isna(column))
    positions, labels = factorize(name, column)
    return np.array([not label_key(label) for label in labels] + [True])[positions]


def with_columns(frame: pd.DataFrame, names: list[Any], what: str) -> pd.DataFrame:
    """A model's predictors, in its order."""
    for name in names:
        if name not in frame:
            raise ValueError(f"{what} has no column {name!r}.{nearest_hint(name, frame.columns)}")
    return frame[names]


class CompleteCases(BaseEstimator):
    """Fits a model to the patients with no gap in `X`. The others get a missing risk."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)

    def fit(self, X: Any, y: Any) -> Self:
        """`n_dropped_` counts those who were left out."""
        X, y = read_patients(X, y)
        if not (rows := self._complete(X)).size:
            raise ValueError("Every patient has a gap. Drop the emptiest columns, or impute.")
        self.model_ = clone(self.model).fit(take(X, rows), y[rows])
        self.training_, self.n_dropped_ = Profile.of(take(X, rows), y[rows]), len(y) - rows.size
        return self

    @property
    def classes_(self) -> Array:
        return self.model_.classes_

    @offers("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        return self._answer(X, lambda rows: self.model_.predict_proba(rows), self.classes_.size)

    @offers("decision_function")
    def decision_function(self, X: Any) -> Array:
        width = [self.classes_.size] if self.classes_.size > 2 else []
        return self._answer(X, lambda rows: self.model_.decision_function(rows), *width)

    @offers("predict_risk", "predict_survival_function")
    def predict_risk(self, X: Any, horizon: float, cause: int = 1) -> Array:
        return self._answer(
            X, lambda rows: predict_risk(self.model_, rows, horizon=horizon, cause=cause)
        )

    def predict(self, X: Any) -> Array:
        """The class, or a survival model's risk score."""
        if not hasattr(self, "classes_"):
            return self._answer(X, lambda rows: predict_risk(self.model_, rows, probability=False))
        kind = float if self.classes_.dtype.kind in "biuf" else object
        return self._answer(X, lambda rows: self.model_.predict(rows), kind=kind)

    def _complete(self, X: Any) -> Array:
        gaps = [gaps_in(*column) for column in Table.of(X).columns.items()]
        return np.flatnonzero(~np.any(gaps, axis=0))

    def _answer(self, X: Any, call: Callable[[Any], Any], *width: int, kind: type = float) -> Array:
        check_is_fitted(self)
        X = as_rows(X)
        if isinstance(X, pd.DataFrame):
            X = with_columns(X, self.training_.binning.names, "X")
        answers: Array = np.full((len(X), *width), np.nan, kind)
        if (rows := self._complete(X)).size:
            answers[rows] = call(take(X, rows))
        return answers
