"""Adjusts a fitted model's risks to another cohort."""

import copy
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.checks import check_choice, check_present, listed
from crc_fast._core.outcomes import is_survival
from crc_fast._core.profile import Profile
from crc_fast._core.risk import class_position, predict_risk, unwrap
from crc_fast._core.table import Names, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.censoring import weigh
from crc_fast.metrics.logistic import Coefficient
from crc_fast.metrics.reliability import EDGE
from crc_fast.validation.transport.arrival import Arrival, last_of
from crc_fast.validation.transport.external import questions_for

STEPS = 200  # of the integral that gives a restricted mean


def like(method: str) -> Callable[[Any], Any]:
    """Offer a method if the original model has this one."""
    return available_if(lambda self: hasattr(last_of(self.model), method))


for_survival = available_if(lambda self: not hasattr(self, "classes_"))


class Recalibrated(BaseEstimator):
    """A fitted model with risks adjusted to a new cohort, by a straight line on the logit scale.

    `fit` learns the line and leaves the model as it is, so the order of the patients is
    kept. A survival model is recalibrated at `horizon`, and the same map is used at other times.

    Parameters
    ----------
    model : a fitted survival model, or classifier of two classes
    horizon, cause : for a survival outcome
    method : {"logistic", "intercept"}
        `"intercept"` holds the slope at 1, which suits a cohort with few events.
    unknown : names
        Predictors that the new cohort lacks. They are averaged over in every prediction.

    Attributes
    ----------
    intercept_, slope_ : float
    """

    def __init__(
        self,
        model: Any,
        *,
        horizon: float | None = None,
        cause: int = 1,
        method: Literal["logistic", "intercept"] = "logistic",
        unknown: Names = (),
    ) -> None:
        self.model = model
        self.horizon = horizon
        self.cause = cause
        self.method = method
        self.unknown = unknown

    def __sklearn_clone__(self) -> Self:
        """The model stays fitted, so that `validate` repeats the recalibration alone."""
        return type(self)(**copy.deepcopy(self.get_params(deep=False)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.horizon is None:
            own = get_tags(self.model)
            tags.estimator_type, tags.classifier_tags = own.estimator_type, own.classifier_tags
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "slope_")

    @property
    def classes_(self) -> Array:
        return self.model.classes_

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the map from the new cohort, with censoring met by inverse probability weights."""
        check_choice("method", self.method, ("logistic", "intercept"))
        new = Arrival.of(self.model, X, y, self.unknown, None)
        if is_survival(new.y) and isinstance(getattr(self, "classes_", [0])[0], str):
            raise ValueError(
                f"A survival outcome does not say which of {listed(self.classes_)} is the event. "
                "Pass y as those classes, or fit the model to 0 and 1."
            )
        questions = questions_for(self.model, new.y, self.horizon, self.cause, None)
        if len(questions) > 1 or len(getattr(self, "classes_", ())) > 2:
            raise ValueError("Recalibration is for one horizon, or for a model of two classes.")
        cohort = questions[0].cohort(new.y)
        weights, (risks, probabilities) = weigh(cohort), new.risks(questions[0])
        if not probabilities:
            raise TypeError("Recalibration needs probabilities, and this model gives a score.")
        check_present("The model's risk", risks)
        x, slope = logit(risks.clip(EDGE, 1 - EDGE)), 1.0
        if self.method == "logistic":
            line = Coefficient(weights, cohort.case, np.array([np.ones_like(x), x]))
            if not (slope := line.value if np.ptp(x) else np.nan) > 0:
                raise ValueError(
                    f"The calibration slope is {slope:.2g}, so these risks cannot be rescaled to "
                    "this cohort. Use method='intercept', or fit a new model."
                )
        reach = 40 * (1 + slope)
        intercept = brentq(
            lambda a: weights.weights @ (cohort.case - expit(a + slope * x)), -reach, reach
        )
        self.intercept_, self.slope_ = float(intercept), float(slope)
        self.unknown_ = tuple(new.unknown)
        self.training_ = new.training or Profile.of(new.X, new.y)
        return self

    @like("predict_proba")
    def predict_proba(self, X: Any, *, unknown: Names = ()) -> Array:
        """Rows × classes."""
        risks = self._adjust(predict_risk(self.model, X, **self._options(unknown)))
        return np.column_stack([1 - risks, risks])

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """The more probable class; or the original's risk score, since the order is unchanged."""
        if hasattr(self, "classes_"):
            return self.classes_[self.predict_proba(X, unknown=unknown).argmax(axis=1)]
        return predict_risk(self.model, X, probability=False, **self._options(unknown))

    @for_survival
    def predict_risk(
        self, X: Any, horizon: float, cause: int | None = None, *, unknown: Names = ()
    ) -> Array:
        """The probability of the recalibrated cause by `horizon`."""
        options = self._options(unknown, cause)
        risks = predict_risk(self.model, X, horizon=horizon, cause=self.cause, **options)
        return self._adjust(risks)

    @like("predict_incidence")
    def predict_incidence(
        self, X: Any, times: Any, cause: int | None = None, *, unknown: Names = ()
    ) -> Array:
        """Rows × times."""
        options, (model, X) = self._options(unknown, cause), unwrap(self.model, X)
        return self._adjust(model.predict_incidence(X, times, cause=self.cause, **options))

    @like("predict_incidence")
    def predict_survival(self, X: Any, times: Any, *, unknown: Names = ()) -> Array:
        """Rows × times."""
        self._check_one_cause()
        return 1 - self.predict_incidence(X, times, unknown=unknown)

    @like("predict_incidence")
    def predict_restricted_mean(self, X: Any, horizon: float, *, unknown: Names = ()) -> Array:
        """The area under each survival curve, up to `horizon`."""
        times = np.append((np.arange(STEPS) + 0.5) / STEPS, 1) * horizon
        return self.predict_survival(X, times, unknown=unknown)[:, :-1].mean(axis=1) * horizon

    @like("predict_interval")
    def predict_interval(
        self, X: Any, level: float = 0.95, *, unknown: Names = (), **which: Any
    ) -> tuple[Array, Array]:
        """The original's interval, mapped. It leaves out the uncertainty of the map itself."""
        options = self._options(unknown, which.pop("cause", None))
        if hasattr(self, "classes_"):
            opposite = class_position(self.classes_, which.pop("target", None)) == 0
        else:
            check_choice("of", of := which.pop("of", "risk"), ("risk", "survival"))
            if opposite := of == "survival":
                self._check_one_cause()
            options["cause"] = self.cause
        model, X = unwrap(self.model, X)
        low, high = map(self._adjust, model.predict_interval(X, level, **options, **which))
        return (1 - high, 1 - low) if opposite else (low, high)

    @property
    def causes_(self) -> Any:
        return last_of(self.model).causes_

    def _adjust(self, risks: Array) -> Array:
        """A risk of 0, as at time 0, stays 0."""
        return expit(self.intercept_ + self.slope_ * logit(np.clip(risks, 0, 1 - EDGE)))

    def _options(self, unknown: Names, cause: int | None = None) -> dict[str, Any]:
        check_is_fitted(self)
        if cause not in (None, self.cause):
            raise ValueError(f"Only cause {self.cause} was recalibrated; got cause={cause!r}.")
        merged = [*dict.fromkeys([*self.unknown_, *as_names(unknown)])]
        return {"unknown": merged} if merged else {}

    def _check_one_cause(self) -> None:
        if len(self.causes_) > 1:
            raise ValueError(
                f"Survival depends on every cause, and only cause {self.cause} was recalibrated. "
                "Use predict_incidence, or the original model."
            )
