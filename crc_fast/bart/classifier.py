"""Probit BART."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.checks import check_choice, listed
from crc_fast._core.columns import check_classes
from crc_fast._core.profile import MAX_CLASSES
from crc_fast._core.risk import class_position
from crc_fast._core.table import Names
from crc_fast._kernels.compiler import Array
from crc_fast.bart.base import BaseBART, Scale
from crc_fast.bart.forest import TreeSum, probit
from crc_fast.bart.problems import Layout, Target


class BARTClassifier(ClassifierMixin, BaseBART):
    """Bayesian additive regression trees for a class: P(y = 1) is Φ of a sum of trees.

    The model of Chipman, George and McCulloch (2010). With more than two classes each has its own
    sum of trees, against the rest, and each draw's probabilities are scaled to add up to 1.
    Predictors may be numbers, booleans, text or categoricals, with gaps.

    Parameters
    ----------
    n_trees : int, optional
        100 for the adaptive prior and 50 for the classic one, unless given.
    n_burn : int, optional
        Sweeps to discard. Unless it is given, the chains run on until they settle.
    n_draws : int, optional
        Draws kept from each chain; by default 1,000 in all.
    thin : int, optional
        Sweeps between kept draws. It is 1 if `n_burn` is given, else it grows with the run.
    n_chains : int, default 4
    prior : {"adaptive", "classic"}
        The adaptive prior learns which predictors matter and how large their effects are. The
        classic one is bartMachine's.
    random_state : int or NumPy generator, optional
    n_jobs : int, optional
        Threads; by default the usable cores. Results do not depend on it.
    progress : bool, default True
        Show a bar for long work in a terminal or notebook.

    Attributes
    ----------
    classes_ : array
    inclusion_ : Series
        Each predictor's share of all splits.
    diagnostics_ : Diagnostics
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sample the posterior. `sample_weight` counts the patients that each row stands for."""
        table, y = self._patients(X, y, sample_weight)
        positions, classes = pd.factorize(y, sort=True)
        classes = np.array(classes.tolist()) if y.dtype == object else classes
        check_classes(classes.tolist())
        if classes.dtype.kind == "f" and np.isinf(classes).any():
            raise ValueError("y holds infinity (inf), which is not a class.")
        if classes.dtype.kind == "f" and (classes % 1).any():
            raise ValueError(f"y is continuous ({listed(classes, 3)}). Use BARTRegressor for it.")
        if not 2 <= classes.size <= MAX_CLASSES:
            found = "only one class" if classes.size == 1 else f"{classes.size:,} classes"
            raise ValueError(f"y has {found} ({listed(classes)}); it needs 2 to {MAX_CLASSES}.")
        self._sample(table, y, Layout(positions.astype(np.int8)))
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any, *, unknown: Names = ()) -> Array:
        """The posterior mean probability of each class, rows × classes.

        `unknown` names predictors that were never asked for. They are averaged over, and `X`
        need not have them. A gap, in contrast, follows the training patients who had that gap.
        """
        means = self._score(X, unknown, lambda c: self._probabilities(c).mean(2, dtype=float).T)
        if means.shape[1] == 1:
            return np.hstack([1 - means, means])
        return means / means.sum(axis=1, keepdims=True)

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """The most probable class."""
        best = self.predict_proba(X, unknown=unknown).argmax(axis=1)
        return self.classes_[best]

    def predict_interval(
        self, X: Any, level: float = 0.95, *, target: Any = None, unknown: Names = ()
    ) -> tuple[Array, Array]:
        """`(low, high)`: an equal-tailed credible interval for the probability of `target`.

        Of two classes, the target is `classes_[1]` unless it is given.
        """
        k = self._position(target)
        return self._interval(X, unknown, level, lambda codes: self._draws(codes, k, "response"))

    def predict_draws(
        self, X: Any, scale: Scale = "response", *, target: Any = None, unknown: Names = ()
    ) -> Array:
        """Rows × draws, chain after chain: the probability of `target`, or its sum of trees."""
        check_choice("scale", scale, ("response", "latent"))
        k = self._position(target)
        return self._score(X, unknown, lambda codes: self._draws(codes, k, scale))

    def _targets(self, layout: Layout, codes: Array, rng: np.random.Generator) -> list[Target]:
        last = layout.outcomes.max()
        return [Target(layout.outcomes == k) for k in range(int(last == 1), last + 1)]

    def _latent(
        self, target: Any, horizon: float | None = None, cause: int = 1
    ) -> tuple[TreeSum, float, float]:
        k = self._position(target)
        return (
            (self.forests_[0], 0, 2 * k - 1)
            if len(self.forests_) == 1
            else (self.forests_[k], 0, 1)
        )

    def _position(self, target: Any) -> int:
        check_is_fitted(self)
        return class_position(self.classes_, target)

    def _probabilities(self, codes: Array) -> Array:
        """Forests × rows × draws."""
        if len(self.forests_) == 1:
            return probit(self.forests_[0].latent(codes))[None]
        draws = probit(np.stack([forest.latent(codes) for forest in self.forests_]))
        return draws / draws.sum(axis=0)

    def _draws(self, codes: Array, k: int, scale: Scale) -> Array:
        if scale == "response" and len(self.forests_) > 1:
            return self._probabilities(codes)[k]
        trees, _, sign = self._latent(self.classes_[k])
        latent = trees.latent(codes)
        latent *= sign
        return latent if scale == "latent" else probit(latent)
