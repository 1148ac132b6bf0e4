"""What a model is asked, checked against the outcome."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from crc_fast._core import checks
from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.profile import MAX_CLASSES
from crc_fast._core.risk import Risks, ask, unwrap_unknown
from crc_fast._core.table import Table, as_column
from crc_fast._kernels.compiler import Array
from crc_fast.eaccd import EACCD
from crc_fast.metrics.cohort import Cohort, checked_cohort

Horizons: TypeAlias = float | Sequence[float] | Array | None


@dataclass(frozen=True)
class Question:
    """The risk of one cause by one horizon, or of one class."""

    horizon: float | None = None
    cause: int = 1
    target: Any = None

    @property
    def labels(self) -> dict[str, Any]:
        """The columns that tell it from other questions."""
        named = {"horizon": self.horizon, "target": self.target}
        return {name: value for name, value in named.items() if value is not None}

    def cohort(self, y: Array) -> Cohort:
        target = None if is_survival(y) else self.target
        return checked_cohort(y, {}, horizon=self.horizon, cause=self.cause, target=target)

    def put_to(self, model: Any, X: Any, unknown: Sequence[Hashable] = ()) -> Risks:
        """A staging system is judged by the order of its groups, which needs no horizon."""
        model, X, options = unwrap_unknown(model, X, unknown)
        horizon = None if isinstance(model, EACCD) else self.horizon
        values, probabilities = ask(model, X, horizon, self.cause, self.target, **options)
        if options and isinstance(model, EACCD):  # or those between two groups would be lost
            values = model._mixture(X, **options).mean(np.arange(1, model.n_groups_ + 1))
        values = values.astype(float)
        if probabilities and ((values < -1e-6) | (values > 1 + 1e-6)).any():
            raise ValueError(f"{type(model).__name__} gave a probability outside 0 to 1.")
        return Risks(values.clip(0, 1) if probabilities else values, probabilities)


def as_rows(X: Any) -> Any:
    """A frame or a matrix, from which rows can be taken."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        return X
    table = Table.of(X)
    frame = pd.DataFrame(table.columns)
    return frame if table.named else frame.to_numpy()


def read_patients(X: Any, y: Any) -> tuple[Any, Array]:
    if isinstance(y, str) or (np.ndim(y) == 2 and min(np.shape(y)) > 1):
        raise ValueError(
            "y must be one column of classes, such as cohort['died'], or a survival outcome from "
            "cf.outcome(time, event)."
        )
    checks.check_aligned(X=X, y=y)
    X, y = as_rows(X), np.asarray(y if is_survival(y) else as_column("y", y))
    checks.check_lengths(X=Table.of(X).n_rows, y=len(y))
    if is_survival(y):
        read_survival(y)
        return X, y
    checks.check_present("y", y)
    return X, np.array(y.tolist()) if y.dtype == object and not isinstance(y[0], str) else y


def cause_words(y: Array, cause: int) -> str:
    """For a title, where there is more than one."""
    return f", cause {cause}" if is_survival(y) and read_survival(y).event.max() > 1 else ""


def read_questions(y: Array, horizon: Horizons, cause: int, target: Any) -> list[Question]:
    """One for each horizon. Of more than two classes, each is set against the rest."""
    if is_survival(y):
        horizons: list[Any] = [None] if horizon is None else np.ravel(horizon).tolist()
        if not horizons or len(set(horizons)) < len(horizons):
            raise ValueError(f"horizon must be a time, or a list of distinct ones; got {horizon}.")
        return [Question(time, cause, target) for time in horizons]
    if horizon is not None or cause != 1:
        raise TypeError("horizon= and cause= need a survival outcome: cf.outcome(time, event).")
    classes = np.unique(y)
    if classes.size > MAX_CLASSES or (y.dtype.kind == "f" and (classes % 1).any()):
        raise TypeError(
            f"y is continuous ({checks.listed(classes, 3)}), and validation is for classes and "
            "survival. For survival pass cf.outcome(time, event); for a regression use "
            "scikit-learn's cross_validate."
        )
    targets = (classes if classes.size > 2 else classes[-1:]).tolist()
    return [Question(target=label) for label in (targets if target is None else [target])]
