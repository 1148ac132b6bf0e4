"""The one way to ask any model for its risks."""

from typing import Any

import numpy as np

from crc_fast._core.checks import check_choice
from crc_fast._kernels.compiler import Array


def unwrap(model: Any, X: Any) -> tuple[Any, Any]:
    """The model inside pipelines and searches, which hide its methods, and the X that it gets."""
    while True:
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "steps"):
            model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
        else:
            return model, X


def predict_risk(
    model: Any,
    X: Any,
    *,
    horizon: float | None = None,
    cause: int = 1,
    target: Any = None,
    probability: bool = True,
) -> Array:
    """Each patient's risk: of `cause` by `horizon`, or of the class `target`.

    If no `probability` is needed, a model that has none gives a score, higher for more risk.
    """
    model, X = unwrap(model, X)
    name = type(model).__name__
    if hasattr(model, "classes_"):
        return class_risk(model, X, target, probability)
    if hasattr(model, "predict_risk") and horizon is not None:
        return np.asarray(model.predict_risk(X, horizon, cause=cause))
    if cause != getattr(model, "cause", 1):
        raise ValueError(
            f"The risk of cause {cause} needs a horizon, and a model with predict_risk."
        )
    if hasattr(model, "predict_survival_function") and horizon is not None:
        try:
            curves = model.predict_survival_function(X)
        except (ValueError, NotImplementedError):  # it was fitted to give scores alone
            if probability:
                raise
        else:
            return np.array([1 - f(horizon) if horizon >= f.x[0] else 0.0 for f in curves])
    if probability:
        need = "a horizon" if horizon is None else "predict_risk or predict_survival_function"
        raise TypeError(f"A probability from {name} needs {need}.")
    # Some of scikit-survival's models predict a time, and say so by this attribute.
    return np.asarray(model.predict(X)) * (1 if getattr(model, "_predict_risk_score", True) else -1)


def class_position(classes: Any, target: Any) -> int:
    """Of two classes, the target is the second unless it is given."""
    labels = np.asarray(classes).tolist()
    if target is None and len(labels) == 2:
        return 1
    check_choice("target", target, labels)
    return labels.index(target)


def class_risk(model: Any, X: Any, target: Any, probability: bool) -> Array:
    k = class_position(model.classes_, target)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, k]
    if probability:
        raise TypeError(f"{type(model).__name__} has no predict_proba, so it gives no probability.")
    scores = model.decision_function(X)
    return scores[:, k] if scores.ndim == 2 else scores * (2 * k - 1)
