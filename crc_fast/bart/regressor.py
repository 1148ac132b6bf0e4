"""BART for a continuous outcome."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from crc_fast._core.checks import check_choice
from crc_fast._core.columns import as_numbers
from crc_fast._core.table import Names
from crc_fast._kernels.compiler import Array
from crc_fast.bart.base import BaseBART, Scale
from crc_fast.bart.forest import TreeSum
from crc_fast.bart.priors import guess_noise
from crc_fast.bart.problems import Layout, Target

MAX_STRETCH = 1000  # the outcome's range, over that of its middle 90%


def middle(ordered: Array) -> tuple[float, float]:
    trim = -(-ordered.size // 20)
    return ordered[trim], ordered[-1 - trim]


def check_spread(y: Array) -> None:
    """The prior is scaled to the range of y, so one wild value would flatten all the others."""
    distinct = np.unique(y)
    if distinct.size == 1:
        reason = "has only one sample" if y.size == 1 else f"is {distinct[0]:g} in every row"
        raise ValueError(f"y {reason}, so there is nothing to learn.")
    low, high = middle(np.sort(y))
    low, high = (low, high) if low < high else middle(distinct)  # nearly all rows are equal
    if 0 < MAX_STRETCH * (high - low) < distinct[-1] - distinct[0]:
        worst = distinct[0] if low - distinct[0] > distinct[-1] - high else distinct[-1]
        raise ValueError(
            f"y holds {worst:g}, though most of its values lie from {low:g} to {high:g}, and "
            "would be flattened. Correct that value, or model the logarithm of y."
        )


class BARTRegressor(RegressorMixin, BaseBART):
    """Bayesian additive regression trees for a number: y is a sum of trees plus normal noise.

    The model of Chipman, George and McCulloch (2010). The parameters, and the predictors that it
    takes, are those of `BARTClassifier`.

    Attributes
    ----------
    sigma_ : array
        The noise's standard deviation in each draw.
    inclusion_ : Series
        Each predictor's share of all splits.
    diagnostics_ : Diagnostics
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sample the posterior. `sample_weight` counts the patients that each row stands for."""
        table, y = self._patients(X, y, sample_weight)
        y = as_numbers("y", y)
        check_spread(y)
        center, scale = y.mean(), np.ptp(y)
        posterior = self._sample(table, y, Layout((y - center) / scale))
        self.center_, self.scale_ = float(center), float(scale)
        self.sigma_ = scale * np.sqrt(posterior.noise_variances)
        return self

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """The posterior mean. `unknown` names predictors to average over."""
        means = self._score(X, unknown, lambda codes: self._draws(codes).mean(1, dtype=float))
        return self._rescale(means)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, unknown: Names = ()
    ) -> tuple[Array, Array]:
        """`(low, high)`: an equal-tailed credible interval for the mean, without the noise."""
        low, high = self._interval(X, unknown, level, self._draws)
        return self._rescale(low), self._rescale(high)

    def predict_draws(self, X: Any, scale: Scale = "response", *, unknown: Names = ()) -> Array:
        """The mean in each draw: rows × draws, chain after chain. Both scales are that of y."""
        check_choice("scale", scale, ("response", "latent"))
        return self._rescale(self._score(X, unknown, self._draws))

    def _targets(self, layout: Layout, codes: Array, rng: np.random.Generator) -> list[Target]:
        return [Target(layout.outcomes, noise=guess_noise(codes, layout.outcomes, rng))]

    def _latent(
        self, target: Any, horizon: float | None = None, cause: int = 1
    ) -> tuple[TreeSum, float, float]:
        check_is_fitted(self)
        check_choice("For a regressor, target", target, [None])
        return self.forests_[0], self.center_, self.scale_

    def _draws(self, codes: Array) -> Array:
        return self.forests_[0].latent(codes)

    def _rescale(self, values: Array) -> Array:
        values *= self.scale_
        values += self.center_
        return values
