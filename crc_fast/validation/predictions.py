"""Each new patient's risk, interval and group, from any model that can be saved."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.binning import Predictor
from crc_fast._core.columns import Levels
from crc_fast._core.profile import Profile
from crc_fast._core.risk import class_position, predict_risk
from crc_fast._core.table import Names, Table, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.eaccd import EACCD
from crc_fast.validation.fingerprints import index_of
from crc_fast.validation.grouping.groups import RiskGroups
from crc_fast.validation.time_classes.classes import SurvivalClasses
from crc_fast.validation.transport.arrival import averages_itself, keeps_columns
from crc_fast.validation.transport.cohorts import level_codes
from crc_fast.validation.wrappers import HorizonClassifier, check_same_question, gaps_in

RISKS = ("predict_proba", "predict_risk", "predict_survival_function")
MANY = 20  # patients; so many do not all have a gap by chance


def predict_table(
    model: Any,
    X: Any,
    *,
    horizon: float | None = None,
    cause: int | None = None,
    unknown: Names = (),
    level: float = 0.95,
) -> pd.DataFrame:
    """Each patient's `risk`, its interval from `low` to `high`, and `group`.

    What the model cannot give is missing. A regressor gives `mean` in place of `risk`. With several
    classes each has `risk_<class>`, `low_<class>` and `high_<class>`, and `group` is the likeliest.

    `horizon` and `cause` are by default the model's own. Another one changes the risk, and not the
    group. `unknown` names predictors that were never recorded, to be averaged over.
    """
    return Scorer.of(model, horizon, cause).table(X, unknown, level)


def parts_of(model: Any) -> list[Any]:
    """From the outside in: wrappers that only pose a question, steps, and the last estimator."""
    if hasattr(model, "best_estimator_"):
        return parts_of(model.best_estimator_)
    if hasattr(model, "steps"):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        return [part for step in steps for part in parts_of(step)]
    check_is_fitted(model)
    inside = parts_of(model.model_) if isinstance(model, RiskGroups | HorizonClassifier) else []
    return [model, *inside]


@dataclass(frozen=True, eq=False)
class Scorer:
    """A fitted model, opened up, and the question that is put to it."""

    training: Profile
    steps: list[Any]
    last: Any
    wrappers: list[Any]
    horizon: float | None
    cause: int

    @classmethod
    def of(cls, model: Any, horizon: float | None = None, cause: int | None = None) -> Self:
        *before, last = parts = parts_of(model)
        profiles = [part.training_ for part in parts if hasattr(part, "training_")]
        if not any(hasattr(last, method) for method in RISKS) and not is_regressor(last):
            raise TypeError(
                f"{type(last).__name__} gives no risk: it prepares predictors, or ranks patients."
            )
        if not profiles:
            raise TypeError(
                f"{type(last).__name__} keeps no record of its predictors. Put it in a pipeline, "
                "after cf.validation.preprocess()."
            )
        wrappers = [part for part in before if isinstance(part, RiskGroups | HorizonClassifier)]
        steps, timed = [part for part in before if part not in wrappers], [*wrappers, last]
        own = next((part for part in timed if getattr(part, "horizon", None) is not None), None)
        if hasattr(last, "classes_") or is_regressor(last):
            if own is not None:
                check_same_question(own, horizon, cause)
            elif horizon is not None or cause is not None:
                raise ValueError("This is no survival model, so it takes no horizon= or cause=.")
        horizon = own.horizon if horizon is None and own is not None else horizon
        cause = getattr(last if own is None else own, "cause", 1) if cause is None else cause
        return cls(profiles[0], steps, last, wrappers, horizon, cause)

    @cached_property
    def predictors(self) -> list[Predictor]:
        """Those that bear on the risk. New patients need no others."""
        names = set(self.training.binning.names) - set(getattr(self.last, "unknown_", ()))
        for step in self.steps:
            if not keeps_columns(step):
                break
            names &= set(step.get_feature_names_out())
        else:
            names &= set(getattr(self.last, "predictors_", names))
        return [p for p in self.training.binning.predictors if p.name in names]

    @property
    def named(self) -> bool:
        names = self.training.binning.names
        return names != [*range(len(names))]

    @property
    def averages(self) -> bool:
        """Whether a predictor may be unknown."""
        return all(map(keeps_columns, self.steps)) and averages_itself(self.last)

    @property
    def needs_horizon(self) -> bool:
        timeless = hasattr(self.last, "classes_") or isinstance(self.last, SurvivalClasses)
        return not timeless and not is_regressor(self.last)

    @property
    def grouping(self) -> RiskGroups | None:
        return next((part for part in self.wrappers if isinstance(part, RiskGroups)), None)

    @property
    def target(self) -> Any:
        return getattr(self.grouping, "target", None)

    @property
    def case(self) -> Any:
        """The class that a classifier's one `risk` is the chance of."""
        classes = self.last.classes_
        return classes.tolist()[class_position(classes, self.target)]

    def table(self, X: Any, unknown: Names = (), level: float = 0.95) -> pd.DataFrame:
        checks.check_level(level)
        if self.needs_horizon and self.horizon is None:
            unit = f", in {self.training.unit}" if self.training.unit else ""
            raise ValueError(f"A survival model needs horizon=, the time of the risk{unit}.")
        frame, lacking = self._read(X, as_names(unknown))
        reaching: Any = frame if self.named else frame.to_numpy()
        for step in self.steps:
            reaching = step.transform(reaching)
        if self.steps and lacking:
            lacking = [name for name in lacking if name in reaching]
        options = {"unknown": lacking} if lacking else {}
        table = pd.DataFrame(self._columns(reaching, level, options))
        return table.set_axis(table.index if (index := index_of(X)) is None else index)

    def _read(self, X: Any, unknown: list[Hashable]) -> tuple[pd.DataFrame, list[Hashable]]:
        """The training columns, with gaps in those that are not read; and what to average over."""
        names = self.training.binning.names
        for name in unknown:
            if name not in names:
                hint = checks.nearest_hint(name, names)
                raise ValueError(f"unknown= names {name!r}, which is not a predictor.{hint}")
        table = Table.matching(X, names, self.named, "the model")
        lacking = [p.name for p in self.predictors if p.name in unknown]
        if lacking and not self.averages:
            raise ValueError(
                f"This model cannot average over a predictor. It needs {checks.listed(lacking)}."
            )
        mend = " If it was never recorded, name it in unknown=." if self.averages else ""
        # A selector that comes first may have more columns than any profile.
        wanted = getattr(self.steps[0], "feature_names_in_", []) if self.steps else []
        columns = dict.fromkeys([*wanted, *names], np.full(table.n_rows, np.nan))
        for p in self.predictors:
            if p.name in lacking:
                continue
            columns[p.name] = column = table.column(p.name, mend)
            if isinstance(p.bins, Levels):
                level_codes(p, p.bins, column)
            if table.n_rows >= MANY and p.n_codes and gaps_in(p.name, column).all():
                raise ValueError(f"Column {p.name!r} is empty.{mend}")
        return pd.DataFrame(columns, copy=False), lacking

    def _columns(self, X: Any, level: float, options: dict[str, Any]) -> dict[str, Any]:
        model, classes = self.last, getattr(self.last, "classes_", ())
        if is_regressor(model):
            mean = model.predict(X, **options)
            low, high = self._interval(X, level, options)
            return {"mean": mean, "low": low, "high": high, "group": np.nan}
        if isinstance(model, SurvivalClasses) and self.horizon is None:
            checks.check_choice("cause", self.cause, [model.cause])
            return self._by_class(X, model.labels_, level, options)
        if len(classes) > 2 and self.target is None:
            return self._by_class(X, classes, level, options)
        question = {"horizon": self.horizon, "cause": self.cause}
        asked = options | ({"target": self.target} if len(classes) else question)
        risk = predict_risk(model, X, **asked)
        low, high = self._interval(X, level, asked)
        return {"risk": risk, "low": low, "high": high, "group": self._group(X, risk, options)}

    def _by_class(self, X: Any, labels: Any, level: float, options: Any) -> dict[str, Any]:
        shares = self.last.predict_proba(X, **options)
        columns: dict[str, Any] = {}
        for label, risk in zip(np.asarray(labels).tolist(), shares.T, strict=True):
            low, high = self._interval(X, level, options | {"target": label})
            columns |= {f"risk_{label}": risk, f"low_{label}": low, f"high_{label}": high}
        codes = np.where(np.isnan(shares).any(axis=1), -1, shares.argmax(axis=1))
        return columns | {"group": pd.Categorical.from_codes(codes, labels)}

    def _interval(self, X: Any, level: float, asked: dict[str, Any]) -> tuple[Any, Any]:
        if hasattr(self.last, "predict_interval"):
            return self.last.predict_interval(X, level, **asked)
        return np.nan, np.nan

    def _group(self, X: Any, risk: Array, options: dict[str, Any]) -> Any:
        if (groups := self.grouping) is not None:
            if (groups.horizon, groups.cause) != (self.horizon, self.cause):
                risk = predict_risk(
                    self.last, X, horizon=groups.horizon, cause=groups.cause, **options
                )
            return groups._label(risk)
        if isinstance(self.last, EACCD):
            labels = range(1, self.last.n_groups_ + 1)
            codes = np.nan_to_num(self.last.predict(X, **options)).astype(int) - 1
            return pd.Categorical.from_codes(codes, labels, ordered=True)
        if hasattr(self.last, "predict_class"):
            return self.last.predict_class(X, **options)
        return np.nan
