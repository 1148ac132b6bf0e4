"""The one way to ask any model for its risks."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crc_fast._core.checks import check_choice
from crc_fast._core.outcomes import check_horizon
from crc_fast._core.table import Names, Table, as_names
from crc_fast._kernels.compiler import Array

BLOCK = 1 << 22


def unwrap(model: Any, X: Any) -> tuple[Any, Any]:
    """The model inside pipelines and searches, which hide its methods, and the X that it gets."""
    while True:
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "steps"):
            model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
        else:
            return model, X


def left_out(model: Any) -> Iterator[Hashable]:
    """The columns that a pipeline's selectors do not hand on."""
    model = getattr(model, "best_estimator_", model)
    for _, step in getattr(model, "steps", ()):
        yield from left_out(step)
        if hasattr(step, "get_support") and hasattr(step, "feature_names_in_"):
            yield from step.feature_names_in_[~step.get_support()]


def unwrap_unknown(model: Any, X: Any, unknown: Names) -> tuple[Any, Any, dict[str, Any]]:
    """`unwrap`, and the option that names the `unknown` predictors which get as far as the model.

    The steps before it see them as gaps.
    """
    if unknown := as_names(unknown):
        piped = hasattr(getattr(model, "best_estimator_", model), "steps")
        if piped and isinstance(X, pd.DataFrame | Mapping):
            X = pd.DataFrame(Table.of(X).columns | dict.fromkeys(unknown, np.nan))
        dropped = {*left_out(model)}
        unknown = [name for name in unknown if name not in dropped]
    return *unwrap(model, X), {"unknown": unknown} if unknown else {}


def call(model: Any, method: str, X: Any, unknown: Names) -> Any:
    """A method of the model inside, with the `unknown` predictors averaged over."""
    model, X, options = unwrap_unknown(model, X, unknown)
    return getattr(model, method)(X, **options)


class Risks(NamedTuple):
    values: Array
    probabilities: bool  # else they are scores, higher for more risk


def predict_risk(
    model: Any,
    X: Any,
    *,
    horizon: float | None = None,
    cause: int = 1,
    target: Any = None,
    probability: bool = True,
    unknown: Sequence[Hashable] = (),
) -> Array:
    """Each patient's risk: of `cause` by `horizon`, or of the class `target`.

    If no `probability` is needed, a model that has none gives a score, higher for more risk.
    `unknown` is for the models that can average over a predictor.
    """
    return ask(model, X, horizon, cause, target, probability, unknown).values


def ask(
    model: Any,
    X: Any,
    horizon: float | None,
    cause: int,
    target: Any,
    probability: bool = False,
    unknown: Sequence[Hashable] = (),
) -> Risks:
    """`predict_risk`, which also says what kind of answer the model gave."""
    model, X, options = unwrap_unknown(model, X, unknown)
    name = type(model).__name__
    if hasattr(model, "classes_"):
        return class_risk(model, X, target, probability, options)
    if hasattr(model, "predict_risk") and horizon is not None:
        return Risks(np.asarray(model.predict_risk(X, horizon, cause=cause, **options)), True)
    if cause != getattr(model, "cause", 1):
        raise ValueError(
            f"The risk of cause {cause} needs a horizon, and a model with predict_risk."
        )
    if hasattr(model, "predict_survival_function") and horizon is not None:
        try:
            model.predict_survival_function(take(X, slice(1)))
        except (ValueError, NotImplementedError):  # it was fitted to give scores alone
            if probability:
                raise
        else:
            return Risks(curve_risk(model, X, horizon), True)
    if probability:
        need = "a horizon" if horizon is None else "predict_risk or predict_survival_function"
        raise TypeError(f"A probability from {name} needs {need}.")
    # Some of scikit-survival's models predict a time, and say so by this attribute.
    sign = 1 if getattr(model, "_predict_risk_score", True) else -1
    return Risks(np.asarray(model.predict(X, **options)) * sign, False)


def take(data: Any, rows: Array | slice) -> Any:
    """Some rows, by position."""
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def curve_risk(model: Any, X: Any, horizon: float) -> Array:
    """From scikit-survival, whose curves are rows × times and so are made in blocks."""
    times, n_rows = model.unique_times_, np.shape(X)[0]
    step = times.searchsorted(check_horizon(horizon, times[-1], None), side="right") - 1
    risks, size = np.zeros(n_rows), max(1, BLOCK // times.size)
    for start in range(0, n_rows if step >= 0 else 0, size):
        rows = slice(start, start + size)
        risks[rows] = 1 - model.predict_survival_function(take(X, rows), return_array=True)[:, step]
    return risks


def class_position(classes: Any, target: Any) -> int:
    """Of two classes, the target is the second unless it is given."""
    labels = np.asarray(classes).tolist()
    if target is None and len(labels) == 2:
        return 1
    check_choice("target", target, labels)
    return labels.index(target)


def class_risk(model: Any, X: Any, target: Any, probability: bool, options: Any) -> Risks:
    k = class_position(model.classes_, target)
    if hasattr(model, "predict_proba"):
        return Risks(model.predict_proba(X, **options)[:, k], True)
    if probability:
        raise TypeError(f"{type(model).__name__} has no predict_proba, so it gives no probability.")
    scores = model.decision_function(X, **options)
    return Risks(scores[:, k] if scores.ndim == 2 else scores * (2 * k - 1), False)
