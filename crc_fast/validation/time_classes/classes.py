"""Classes of survival time, such as up to 3 years, 3 to 5, and over 5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.outcomes import DAYS, check_cause, check_horizon, read_survival
from crc_fast._core.profile import Profile
from crc_fast._core.risk import call, predict_risk
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.linear import Logistic, Nomogram, nomogram
from crc_fast.metrics.censoring import weigh
from crc_fast.validation.fitting import check_model, fresh_copy, library, parts
from crc_fast.validation.questions import Question, read_patients
from crc_fast.validation.wrappers import fit_weighted

Cuts: TypeAlias = float | Sequence[float] | Array | None
Censored: TypeAlias = Literal["weight", "drop"]

YEARS, MAX_CUTS, UNKNOWN = (3, 5), 8, -1


@dataclass(frozen=True, eq=False)
class Intervals:
    """The classes that some cuts make of the time to one cause. An event at a cut falls below."""

    cuts: Array
    cause: int
    unit: str | None

    @classmethod
    def of(cls, cuts: Cuts, cause: int, unit: str | None) -> Self:
        if cuts is None:
            if unit is None:
                raise ValueError(
                    "The default cuts are 3 and 5 years, and the outcome has no unit. Pass cuts=, "
                    "or state the unit in cf.outcome."
                )
            cuts = np.array(YEARS) * DAYS["years"] / DAYS[unit]
        times = np.ravel(cuts).astype(float)
        if not (0 < times.size <= MAX_CUTS and (np.diff(times, prepend=0) > 0).all()):
            raise ValueError(f"cuts must be 1 to {MAX_CUTS} rising times above 0; got {cuts!r}.")
        return cls(times, cause, unit)

    @classmethod
    def learn(cls, y: Any, cuts: Cuts, cause: int) -> Self:
        survival = read_survival(y)
        made = cls.of(cuts, check_cause(survival, cause), survival.unit)
        check_horizon(made.cuts[-1], survival.time.max(), survival.unit, "last cut")
        return made

    @property
    def labels(self) -> Array:
        """They are numbered, so that their order survives any library that sorts them."""
        cuts = [f"{cut:g}" for cut in self.cuts]
        spans = [*map("{} to {}".format, ["up", *cuts], cuts), f"over {cuts[-1]}"]
        return np.array([f"{k}: {s} {self.unit or ''}".strip() for k, s in enumerate(spans, 1)])

    def codes(self, y: Any) -> Array:
        """From 0. One who had a competing event will never have the cause, so is in the last."""
        time, event, _ = read_survival(y)
        codes = np.where(event == self.cause, self.cuts.searchsorted(time), self.cuts.size)
        return np.where((event == 0) & (time < self.cuts[-1]), UNKNOWN, codes)

    def weights(self, y: Any, censored: Censored) -> Array:
        """They are 0 wherever the class is unknown."""
        checks.check_choice("censored", censored, ("weight", "drop"))
        if censored == "drop":
            return (self.codes(y) != UNKNOWN).astype(float)
        return weigh(Question(self.cuts[-1], self.cause).cohort(y)).weights

    def probabilities(self, model: Any, X: Any, unknown: Names = ()) -> Array:
        """From a survival model's risks by each cut."""
        risks = [
            predict_risk(model, X, horizon=cut, cause=self.cause, unknown=as_names(unknown))
            for cut in self.cuts
        ]
        return np.diff(np.column_stack(risks), prepend=0, append=1).clip(min=0)


def survival_class(y: Any, *, cuts: Cuts = None, cause: int = 1) -> pd.Series:
    """Each patient's class, as an ordered categorical. By default the cuts are 3 and 5 years.

    It is missing for a patient who was censored before the last cut. Leaving those out overstates
    the early classes, so model with `SurvivalClasses`, and count with `class_shares`.
    """
    intervals = Intervals.learn(y, cuts, cause)
    classes = pd.Categorical.from_codes(intervals.codes(y), intervals.labels, ordered=True)
    return pd.Series(classes, getattr(y, "row_labels", None), name="class")


def class_shares(y: Any, *, cuts: Cuts = None, cause: int = 1) -> pd.DataFrame:
    """By class: the `n` known to be in it, its `share` of all, and its `share_of_known`."""
    intervals = Intervals.learn(y, cuts, cause)
    codes, size = intervals.codes(y) + 1, intervals.labels.size + 1
    n, weight = (np.bincount(codes, w, size)[1:] for w in (None, intervals.weights(y, "weight")))
    return pd.DataFrame(
        {"n": n, "share": weight / weight.sum(), "share_of_known": n / n.sum()},
        pd.Index(intervals.labels, name="class"),
    )


def class_probabilities(model: Any, X: Any, *, cuts: Cuts = None, cause: int = 1) -> pd.DataFrame:
    """Patients × classes, from a survival model that is already fitted."""
    last = model[-1] if hasattr(model, "steps") else getattr(model, "best_estimator_", model)
    check_is_fitted(last)
    if hasattr(last, "classes_"):
        raise TypeError(f"{type(last).__name__} is a classifier. Put it in SurvivalClasses.")
    intervals = Intervals.of(cuts, cause, getattr(getattr(last, "training_", None), "unit", None))
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(intervals.probabilities(model, X), index, intervals.labels)


class SurvivalClasses(BaseEstimator):
    """Predicts the class of survival time from censored follow-up, with any model.

    A survival model learns from every patient. A classifier learns from those whose class is
    known, who also carry the weight of those censored before the last cut.

    Parameters
    ----------
    cuts : times in the unit of the outcome; by default 3 and 5 years
    censored : {"weight", "drop"}
        `"drop"` gives a classifier no weights, which overstates the early classes.

    Attributes
    ----------
    labels_ : the classes, which are the columns of `predict_proba`
    model_ : the fitted model
    """

    def __init__(
        self,
        model: Any,
        *,
        cuts: Cuts = None,
        cause: int = 1,
        censored: Censored = "weight",
        random_state: RandomState = None,
    ) -> None:
        self.model = model
        self.cuts = cuts
        self.cause = cause
        self.censored = censored
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """`y` is from `cf.outcome`."""
        X, y = read_patients(X, y)
        intervals = Intervals.learn(y, self.cuts, self.cause)
        check_model(self.model, y, [Question(intervals.cuts[-1], self.cause)])
        weights, codes = intervals.weights(y, self.censored), intervals.codes(y)
        rng = np.random.default_rng(seed_sequence(self.random_state))
        model = fresh_copy(self.model, int(rng.integers(2**31)), serial=False)
        self.present_ = np.unique(codes[weights > 0])
        if not is_classifier(model):
            self.model_ = model.fit(X, y)
        elif any(library(part) == "xgboost" for part in parts(model)):  # it takes only 0, 1, …
            self.model_ = fit_weighted(model, X, self.present_.searchsorted(codes), weights, rng)
        else:
            self.model_ = fit_weighted(model, X, intervals.labels[codes], weights, rng)
        self.intervals_, self.labels_ = intervals, intervals.labels
        self.training_ = Profile.of(X, y)
        return self

    def predict_proba(self, X: Any, *, unknown: Names = ()) -> Array:
        """Rows × classes. A class that no training patient was known to be in has 0."""
        check_is_fitted(self)
        if not is_classifier(self.model_):
            return self.intervals_.probabilities(self.model_, X, unknown)
        return self._spread(call(self.model_, "predict_proba", X, unknown), 0)

    def class_scores(self, X: Any, *, unknown: Names = ()) -> Array:
        """`predict_proba`, or the scores of a classifier that has no probabilities."""
        check_is_fitted(self)
        if not is_classifier(self.model_) or hasattr(self.model_, "predict_proba"):
            return self.predict_proba(X, unknown=unknown)
        scores = call(self.model_, "decision_function", X, unknown)
        return self._spread(scores if scores.ndim == 2 else np.outer(scores, [-1, 1]), -np.inf)

    def predict_class(self, X: Any, *, unknown: Names = ()) -> pd.Categorical:
        """The likeliest class."""
        scores = self.class_scores(X, unknown=unknown)
        codes = np.where(np.isnan(scores).any(axis=1), UNKNOWN, scores.argmax(axis=1))
        return pd.Categorical.from_codes(codes, self.labels_, ordered=True)

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """A risk score, as from any survival model: the risk by the last cut."""
        return 1 - self.class_scores(X, unknown=unknown)[:, -1]

    def predict_risk(self, X: Any, horizon: float, cause: int = 1, *, unknown: Names = ()) -> Array:
        """The probability of the event by one of the cuts."""
        check_is_fitted(self)
        cuts = self.intervals_.cuts.tolist()
        checks.check_choice("horizon", horizon, cuts)
        checks.check_choice("cause", cause, [self.cause])
        return (
            self.predict_proba(X, unknown=unknown)[:, : cuts.index(horizon) + 1]
            .sum(axis=1)
            .clip(0, 1)
        )

    def _spread(self, columns: Array, absent: float) -> Array:
        table = np.full((len(columns), self.labels_.size), absent, float)
        table[:, self.present_] = columns
        return table


@dataclass(frozen=True, eq=False)
class ClassModel:
    """A logistic model of one class against the rest, and its nomogram."""

    model: Any
    nomogram: Nomogram


def class_nomograms(
    X: Any,
    y: Any,
    *,
    model: Any = None,
    cuts: Cuts = None,
    cause: int = 1,
    censored: Censored = "weight",
    random_state: RandomState = None,
) -> dict[str, ClassModel]:
    """For each class, fit `model` (by default `Logistic()`) to it against the rest.

    Each total of points gives its own model's probability. The models are separate, so the
    classes' probabilities add up to about 1, and not exactly.
    """
    X, y = read_patients(X, y)
    intervals, found = Intervals.learn(y, cuts, cause), {}
    codes, weights = intervals.codes(y), intervals.weights(y, censored)
    rng = np.random.default_rng(seed_sequence(random_state))
    for k, label in enumerate(intervals.labels.tolist()):
        name = f"class {label}"
        member = np.where(codes == k, name, "another class")
        fitted = fit_weighted(Logistic() if model is None else model, X, member, weights, rng)
        found[label] = ClassModel(fitted, nomogram(fitted, target=name))
    return found
