"""Any model's risk, cut into groups that are frozen at fit."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.checks import listed
from crc_fast._core.outcomes import check_cause, check_horizon, is_survival, read_survival
from crc_fast._core.profile import Profile
from crc_fast._core.risk import class_position, predict_risk, unwrap_unknown
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, Table, as_column, as_names, record_features
from crc_fast._kernels.compiler import Array
from crc_fast.validation.fingerprints import digest, index_of, row_hashes, row_keys
from crc_fast.validation.fitting import fresh_copy
from crc_fast.validation.grouping.hazards import (
    Grouped,
    GroupOutcomes,
    class_outcomes,
    read_covariates,
    read_stage,
    survival_outcomes,
)
from crc_fast.validation.internal import validate
from crc_fast.validation.questions import read_patients, read_questions
from crc_fast.validation.transport.cohorts import check_follow_up, check_levels
from crc_fast.validation.wrappers import (
    CompleteCases,
    HorizonClassifier,
    check_same_question,
    innermost,
)

LABELS = {2: ("low", "high"), 3: ("low", "intermediate", "high")}
MAX_GROUPS = 20
MANY = 10  # patients; so many do not agree by chance


class TiedRisksError(ValueError):
    """The risks take too few values to fill the groups."""


def offers(method: str) -> Any:
    """A method that is there only if the model has it."""

    def check(groups: Any) -> bool:
        return hasattr(
            groups.model if isinstance(groups.model, CompleteCases) else innermost(groups.model),
            method,
        )

    return available_if(check)


class RiskGroups(BaseEstimator):
    """A model, with cuts that turn its risk into groups from 1 (lowest) up.

    Parameters
    ----------
    model : a survival model or a classifier, or a pipeline or a search that ends in one
    n_groups : int, optional
        Groups of equal size by out-of-fold risk. The default is 3.
    quantiles, thresholds : sequence of float, optional
        In its place, the cuts as shares of the patients or as risks. A risk on a cut goes above.
    labels : sequence of str, optional
    horizon, cause, target : which risk is meant. A survival outcome needs a horizon, and classes
        that are words need a target.
    cv : the folds, as for `validate`. A patient's risks from several repeats are averaged.

    Attributes
    ----------
    model_ : the model, fitted to all the patients
    thresholds_, labels_ : the cuts, and the names of the groups
    held_out_ : each training patient's out-of-fold `risk` and `group`. It is not saved.
    training_ : a profile of the training cohort
    """

    def __init__(
        self,
        model: Any,
        *,
        n_groups: int | None = None,
        quantiles: Sequence[float] | None = None,
        thresholds: Sequence[float] | None = None,
        labels: Sequence[str] | None = None,
        horizon: float | None = None,
        cause: int = 1,
        target: Any = None,
        cv: Any = 5,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.n_groups = n_groups
        self.quantiles = quantiles
        self.thresholds = thresholds
        self.labels = labels
        self.horizon = horizon
        self.cause = cause
        self.target = target
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        cuts, labels = self._plan()
        if is_survival(y) and (self.horizon is None or np.ndim(self.horizon)):
            raise ValueError("A survival outcome needs horizon=, the one time of the risk to cut.")
        table, (X, y) = Table.of(X), read_patients(X, y)
        asked = read_questions(y, self.horizon, self.cause, self.target)
        if len(asked) > 1 or (self.target is None and isinstance(asked[0].target, str)):
            raise ValueError(
                f"y has {listed(np.unique(y))}. Pass target=, the class whose risk to cut."
            )
        names = ("horizon", "cause", "target", "cv", "random_state", "n_jobs", "progress")
        folds = validate(self.model, X, y, **{name: getattr(self, name) for name in names})
        if not folds.probabilities:
            raise TypeError(
                f"{type(innermost(self.model)).__name__} gives scores, whose scale differs from "
                "fold to fold. Risk groups need a model that gives probabilities."
            )
        by_row = folds.predictions.groupby("row")["risk"].mean()
        risk = by_row.reindex(range(table.n_rows)).to_numpy()
        if np.isnan(risk).any():
            raise ValueError(
                f"{np.isnan(risk).sum():,} patients have no out-of-fold risk. Pass folds that hold "
                "each patient out, such as cv=5, a model that can score them all, and any horizon "
                "within every fold's follow-up."
            )
        hashes = row_hashes(table, list(table.columns))
        if self.thresholds is None:
            cuts = quantile_cuts(risk, hashes, cuts)
        seed = int(seed_sequence(self.random_state).generate_state(1)[0])
        model = fresh_copy(self.model, seed, serial=self.n_jobs == 1)
        if is_survival(y) and is_classifier(model):
            weighted = HorizonClassifier(
                model, horizon=self.horizon, cause=self.cause, random_state=seed
            )
            self.model_ = weighted.fit(X, y).model_
        else:
            self.model_ = model.fit(X, y)
        self.thresholds_, self.labels_, self.training_ = cuts, labels, Profile.of(table, y)
        self._names = list(table.columns)
        record_features(self, self._names)
        self._digest, self._keys = digest(hashes), row_keys(X, y, hashes)
        self.held_out_ = pd.DataFrame({"risk": risk, "group": self._label(risk)}, index_of(X))
        return self

    def fit_predict(self, X: Any, y: Any) -> Array:
        """The training patients' groups, by their out-of-fold risks."""
        return self._cut(self.fit(X, y).held_out_["risk"].to_numpy()) + 1

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """Each patient's group, from 1. It is NaN for one whom the model cannot score."""
        groups = self._cut(self.predict_risk(X, unknown=unknown)) + 1
        return groups if groups.all() else np.where(groups, groups, np.nan)

    def predict_table(self, X: Any, level: float = 0.95, *, unknown: Names = ()) -> pd.DataFrame:
        """Each patient's `risk`, its interval if the model has one, and the `group` by name."""
        risk = self.predict_risk(X, unknown=unknown)
        low, high = np.full((2, risk.size), np.nan)
        if hasattr(self, "predict_interval"):
            low, high = self.predict_interval(X, level, unknown=unknown)
        columns = {"risk": risk, "low": low, "high": high, "group": self._label(risk)}
        return pd.DataFrame(columns, index_of(X))

    def predict_risk(
        self, X: Any, horizon: float | None = None, cause: int | None = None, *, unknown: Names = ()
    ) -> Array:
        """The model's risk: by default, the one that is cut."""
        model, X, options = self._inside(X, unknown=unknown)
        return predict_risk(model, X, **self._question(horizon, cause), **options)

    @offers("predict_interval")
    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        horizon: float | None = None,
        cause: int | None = None,
        **options: Any,
    ) -> tuple[Array, Array]:
        """The model's interval: by default, for the risk that is cut."""
        model, X, options = self._inside(X, **options)
        return model.predict_interval(X, level, **(self._question(horizon, cause) | options))

    @offers("predict_proba")
    def predict_proba(self, X: Any, **options: Any) -> Array:
        model, X, options = self._inside(X, **options)
        return model.predict_proba(X, **options)

    @offers("predict_survival")
    def predict_survival(self, X: Any, times: Any, **options: Any) -> Array:
        model, X, options = self._inside(X, **options)
        return model.predict_survival(X, times, **options)

    @offers("predict_incidence")
    def predict_incidence(
        self, X: Any, times: Any, cause: int | None = None, **options: Any
    ) -> Array:
        model, X, options = self._inside(X, **options)
        return model.predict_incidence(X, times, self.cause if cause is None else cause, **options)

    @offers("predict_restricted_mean")
    def predict_restricted_mean(self, X: Any, horizon: float, **options: Any) -> Array:
        model, X, options = self._inside(X, **options)
        return model.predict_restricted_mean(X, horizon, **options)

    @property
    def classes_(self) -> Array:
        """Those of a class outcome, which are the columns of `predict_proba`."""
        if self.horizon is not None:
            raise AttributeError("A survival outcome has no classes.")
        return self.model_.classes_

    def assess(
        self,
        X: Any,
        y: Any,
        *,
        covariates: Any = None,
        stage: Any = None,
        horizon: float | None = None,
        censor: bool = False,
        level: float = 0.95,
        unknown: Names = (),
    ) -> GroupOutcomes:
        """How the groups fare in a cohort. Training patients keep their out-of-fold groups.

        Parameters
        ----------
        y : a survival outcome, for which a classifier's groups will do too; or classes
        covariates : a frame, or names in `X`, to adjust the hazard ratios for
        stage : a column, or a name in `X`, within whose levels to compare the groups again
        horizon : when to read the observed risk; by default, the time of the risk that is cut
        censor : whether to end everyone's follow-up at the horizon
        """
        check_is_fitted(self)
        checks.check_level(level)
        checks.check_aligned(X=X, y=y, covariates=covariates, stage=stage)
        table, horizon = Table.of(X), self.horizon if horizon is None else horizon
        checks.check_lengths(X=table.n_rows, y=len(y))
        at = self._training_rows(X, y, table)
        risk, seen = np.full(table.n_rows, np.nan), at >= 0
        if not seen.all():
            absent = [name for name in self._names if name not in table.columns]
            check_levels(self.training_, table, [*as_names(unknown), *absent])
            risk[:] = self.predict_risk(X, unknown=unknown)
        if seen.any():
            if as_names(unknown):
                raise ValueError("unknown= is for new patients, and these were in training.")
            risk[seen] = self.held_out_["risk"].to_numpy()[at[seen]]
        checks.check_present("The model's risk", risk)
        n_held_out, group = int(seen.sum()), self._cut(risk)
        if self.horizon not in (None, horizon):  # the predicted risk is for another time
            risk = np.full(risk.size, np.nan)
        cohort = Grouped(
            group, self.labels_, risk, read_stage(table, stage), read_covariates(table, covariates)
        )
        if not is_survival(y):
            if covariates is not None or censor or not hasattr(self, "classes_"):
                raise TypeError(
                    "y must be a survival outcome. Make one with cf.outcome(time, event)."
                )
            return class_outcomes(cohort, self._cases(y), level, n_held_out)
        # Some of the training patients may well have much shorter follow-up than all of them.
        check_follow_up(None if seen.all() else self.training_.quartiles, self.training_.unit, y)
        known = read_survival(y)
        if horizon is not None:
            horizon = check_horizon(horizon, known.time.max(), known.unit)
        elif censor:
            raise ValueError("censor=True needs horizon=, the time at which to censor.")
        cause = check_cause(known, self.cause)
        return survival_outcomes(cohort, known, cause, horizon, censor, level, n_held_out)

    def _plan(self) -> tuple[Array, tuple[str, ...]]:
        """The cuts, as quantiles unless thresholds are stated, and the labels."""
        ways = [k for k in ("n_groups", "quantiles", "thresholds") if getattr(self, k) is not None]
        if len(ways) > 1:
            raise ValueError(f"Pass only one of {checks.listed(ways)}.")
        if ways in ([], ["n_groups"]):
            n = checks.check_count("n_groups", self.n_groups if ways else 3, least=2)
            cuts = np.arange(1, min(n, MAX_GROUPS + 1)) / n
        else:
            cuts = np.array(getattr(self, ways[0]), float).ravel()
            if not cuts.size or not (np.diff(cuts, prepend=0, append=1) > 0).all():
                raise ValueError(
                    f"{ways[0]} must rise, and lie between 0 and 1; got {checks.listed(cuts)}."
                )
        if (n := cuts.size + 1) > MAX_GROUPS:
            raise ValueError(f"The limit is {MAX_GROUPS} groups. Ask for fewer.")
        given = LABELS.get(n, range(1, n + 1)) if self.labels is None else self.labels
        labels = tuple(map(str, given))
        if len(labels) != n or len(set(labels)) != n:
            raise ValueError(f"labels needs {n} different names; got {checks.listed(labels)}.")
        return cuts, labels

    def _question(self, horizon: float | None, cause: int | None) -> dict[str, Any]:
        """The model's options for a risk. A classifier knows only the one that it was fitted to."""
        if not hasattr(self.model_, "classes_"):
            return {
                "horizon": self.horizon if horizon is None else horizon,
                "cause": self.cause if cause is None else cause,
            }
        if self.horizon is not None:
            check_same_question(self, horizon, cause)
        return {"target": self.target}

    def _inside(self, X: Any, unknown: Names = (), **options: Any) -> tuple[Any, Any, Any]:
        check_is_fitted(self)
        model, X, averaged = unwrap_unknown(self.model_, X, unknown)
        return model, X, options | averaged

    def _cut(self, risk: Array) -> Array:
        return np.where(np.isnan(risk), -1, self.thresholds_.searchsorted(risk, "right"))

    def _label(self, risk: Array) -> pd.Categorical:
        return pd.Categorical.from_codes(self._cut(risk), self.labels_, ordered=True)

    def _cases(self, y: Any) -> Array:
        values, classes = np.asarray(as_column("y", y)), self.classes_.tolist()
        checks.check_present("y", values)
        for value in pd.unique(values):
            checks.check_choice("y", value, classes)
        return values == classes[class_position(classes, self.target)]

    def _training_rows(self, X: Any, y: Any, table: Table) -> Array:
        """Each patient's place in training, or −1.

        Two cohorts can share a few labels and values by chance, so patients are recognised only
        if one of the cohorts lies wholly within the other, or if they share many labels and agree
        on the values of every one.
        """
        strangers = np.full(table.n_rows, -1)
        names = self._names if set(self._names) <= set(table.columns) else list(table.columns)
        hashes = row_hashes(table, names)
        if hasattr(self, "held_out_"):
            pairs = zip(self._keys, row_keys(X, y, hashes), strict=False)
            matches = [pd.Index(known).get_indexer(keys) for known, keys in pairs]
            for at in matches:
                if (at >= 0).sum() == min(at.size, len(self.held_out_)):
                    return at
            labels = pd.Series(hashes, index_of(X)).index.to_flat_index()
            n_shared = labels.isin(self.held_out_.index.to_flat_index()).sum()
            if (matches[0] >= 0).sum() == n_shared >= MANY:
                return matches[0]
        if digest(hashes) == self._digest:
            raise ValueError(
                "These are the training patients, whose groups would flatter the model, and their "
                "out-of-fold groups cannot be found. Assess them with the index that they had in "
                "fit, on the fitted object: a saved file does not hold them."
            )
        return strangers

    def _without_patients(self) -> Self:
        bare = copy.copy(self)
        for name in ("held_out_", "_keys"):
            bare.__dict__.pop(name, None)
        if not isinstance(bare.cv, int):  # listed folds name the patients
            bare.cv = 5
        return bare


def quantile_cuts(risk: Array, hashes: Array, shares: Array) -> Array:
    """Each cut lies midway across the gap between risks that is nearest to its share.

    Patients with the same predictors get different risks from different folds. A cut among many
    of them would sort them by fold, so they count as tied at their mean risk.
    """
    alike = pd.Series(risk).groupby(hashes)
    pooled = np.where(alike.transform("size") >= MANY, alike.transform("mean"), risk)
    values, counts = np.unique(pooled, return_counts=True)
    below = counts.cumsum() / risk.size
    gaps = np.array([np.abs(below - share).argmin() for share in shares])
    if not np.diff(gaps, append=values.size - 1).all():
        raise TiedRisksError(
            f"So many patients have the same risk that one of {gaps.size + 1} groups would be "
            "empty. Ask for fewer, or state thresholds=."
        )
    return (values[gaps] + values[gaps + 1]) / 2
