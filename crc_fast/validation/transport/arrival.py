"""Checks a new cohort against a fitted model, and scores it without what it lacks."""

import inspect
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.binning import quartiles_of
from crc_fast._core.checks import listed, nearest_hint
from crc_fast._core.columns import label_key
from crc_fast._core.outcomes import is_survival
from crc_fast._core.profile import Profile
from crc_fast._core.risk import Risks, take
from crc_fast._core.steps import ColumnStep
from crc_fast._core.table import Table, as_names
from crc_fast._kernels.compiler import Array
from crc_fast.validation.questions import Question, read_patients
from crc_fast.validation.transport.cohorts import check_follow_up, check_levels, profile_of
from crc_fast.validation.wrappers import gaps_in, with_columns

DONORS = 64  # training patients who lend their values of a lacking predictor


def last_of(model: Any) -> Any:
    """The fitted model inside pipelines and searches."""
    if hasattr(model, "best_estimator_"):
        return last_of(model.best_estimator_)
    return last_of(model[-1]) if hasattr(model, "steps") else model


def keeps_columns(step: Any) -> bool:
    """Whether a predictor can be followed through it by name."""
    return isinstance(step, ColumnStep) and hasattr(step, "feature_names_in_")


def averages_itself(model: Any) -> bool:
    """A wrapper passes `unknown=` on, so the model inside must take it too."""
    last = getattr(model, "best_estimator_", model)
    if hasattr(last, "steps"):
        return all(keeps_columns(step) for _, step in last.steps[:-1]) and averages_itself(last[-1])
    if "unknown" not in inspect.signature(last.predict).parameters:
        return False
    inner = getattr(last, "model_", getattr(last, "model", None))
    return inner is None or averages_itself(inner)


@dataclass(frozen=True, eq=False)
class Arrival:
    """New patients, with the model's columns in the model's order."""

    model: Any
    X: Any
    y: Array
    training: Profile | None
    unknown: list[Hashable]
    donors: pd.DataFrame | None

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, unknown: Any, training: Any) -> Self:
        check_is_fitted(model)
        (X, y), old = read_patients(X, y), None
        profile = profile_of(model)
        names = profile.binning.names if profile else [*getattr(model, "feature_names_in_", [])]
        if training is not None:
            old, profile = read_training(training, names)
            names = profile.binning.names
        check_times(model, profile, y)
        unknown = [*dict.fromkeys([*getattr(model, "unknown_", ()), *as_names(unknown)])]
        named = bool(names) and names != [*range(len(names))]
        if names and not (named and isinstance(X, pd.DataFrame)):
            table = Table.matching(np.asarray(X), names, named, type(model).__name__)
            X = pd.DataFrame(table.columns) if named else np.asarray(X)
        for name in unknown:
            if name not in names:
                hint = nearest_hint(name, names)
                raise ValueError(f"unknown= names {name!r}, which is not a predictor.{hint}")
        found = lacking(X, [name for name in names if name not in unknown]) if named else []
        if named:
            unknown += found
            if len(unknown) >= len(names):
                raise ValueError(f"X has none of the model's predictors: {listed(names)}.")
            X = X[[name for name in names if name not in unknown]]
        if profile:
            check_levels(profile, Table.of(X), unknown)
        borrows = bool(unknown) and not averages_itself(model)
        if borrows and (old is None or not named):
            raise ValueError(
                f"X lacks {listed(unknown)}, and {type(model).__name__} cannot average over a "
                "predictor by itself. validate_external does it, given training=(X, y): the frame "
                "that the model was fitted to."
            )
        if found:
            warnings.warn(
                f"The new cohort lacks {listed(found)}, so the risks are averaged over the "
                f"training patients' values. Pass unknown={found!r} if that is intended.",
                stacklevel=3,
            )
        return cls(model, X, y, profile, unknown, donors(old, unknown) if borrows else None)

    def risks(self, question: Question) -> Risks:
        if self.donors is None:
            return question.put_to(self.model, self.X, self.unknown)
        assert self.training is not None
        total, lent = np.zeros(len(self.X)), self.donors
        kinds = pd.factorize(pd.util.hash_pandas_object(lent, index=False))[0]
        _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
        for first, count in zip(firsts, counts, strict=True):
            values = take(lent, np.full(len(self.X), first)).set_axis(self.X.index)
            filled = self.X.copy(deep=False)
            filled[self.unknown] = values
            risks = question.put_to(self.model, filled[self.training.binning.names])
            total += risks.values * count
        return risks._replace(values=total / len(lent))


def read_training(training: Any, names: list[Hashable]) -> tuple[Any, Profile]:
    """If the model knows its predictors' `names`, the other columns are no part of it."""
    if not isinstance(training, tuple | list) or len(training) != 2:
        raise TypeError("training must be the pair (X, y) that the model was fitted to.")
    X, y = read_patients(*training)
    if isinstance(X, pd.DataFrame) and names != [*range(len(names))]:
        X = with_columns(X, names, "training")
    return X, Profile.of(X, y)


def check_times(model: Any, profile: Profile | None, y: Array) -> None:
    """A pipeline's last step may know the training times, though not the columns."""
    last = last_of(model)
    timed = profile or getattr(last, "training_", None)
    if not is_survival(y):
        return
    if timed:
        check_follow_up(timed.quartiles, timed.unit, y)
    elif (times := getattr(last, "unique_times_", None)) is not None:
        check_follow_up(quartiles_of(times), None, y)


def lacking(X: pd.DataFrame, names: list[Hashable]) -> list[Hashable]:
    """The predictors that are absent or empty. One that is only spelt otherwise is an error."""
    table, spellings, found = Table.of(X), {label_key(name): name for name in X}, []
    for name in names:
        if name not in X and label_key(name) in spellings:
            raise ValueError(f"X has {spellings[label_key(name)]!r} for {name!r}. Rename it.")
        if name not in X or gaps_in(name, table.column(name)).all():
            found.append(name)
    return found


def donors(old: pd.DataFrame, unknown: list[Hashable]) -> pd.DataFrame:
    """Evenly spaced among the sorted training values, so that no seed is needed."""
    values = old[unknown].dropna()
    if values.empty:
        raise ValueError(f"No training patient has all of {listed(unknown)} to average over.")
    n = min(DONORS, len(values))
    return values.sort_values(unknown).iloc[((np.arange(n) + 0.5) * len(values) / n).astype(int)]
