"""BART for censored times, with competing risks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from crc_fast._core import checks
from crc_fast._core.outcomes import read_survival
from crc_fast._core.seeds import RandomState
from crc_fast._core.survival import SurvivalMixin
from crc_fast._core.table import Names
from crc_fast._kernels.compiler import Array
from crc_fast.bart.base import BaseBART, Scale
from crc_fast.bart.forest import TreeSum
from crc_fast.bart.hazards import Hazards
from crc_fast.bart.periods import corrections, cut_follow_up, hazard_target, intervals_with
from crc_fast.bart.problems import Layout, Target
from crc_fast.metrics.concordance import c_index

MAX_INTERVALS = 60  # the baselines are drawn as a tree's leaves, of which there can be 63

Quantity = Literal["risk", "survival", "restricted_mean"]


class BARTSurvival(SurvivalMixin, BaseBART):
    """Bayesian additive regression trees for the time to an event, or to one of several.

    Follow-up is cut into intervals. A cause's hazard in each is Φ of the interval's baseline plus a
    sum of trees over the predictors and time, so hazards need not be proportional (Sparapani,
    Logan, McCulloch and Laud 2016). Within an interval, risk accrues as it did in the cohort.

    Parameters
    ----------
    n_intervals : int, optional
        Up to 60, with equal numbers of events; by default 10, or one for every eight events. The
        tail of follow-up may get one more.
    n_trees, n_burn, n_draws, thin, n_chains, prior, random_state, n_jobs, progress
        As for `BARTClassifier`. Each cause has `n_trees` trees.

    Attributes
    ----------
    causes_ : array
        The causes that occurred.
    timeline_ : Timeline
        Its `edges` bound the intervals.
    inclusion_ : Series
        Each predictor's share of the splits on predictors.
    diagnostics_ : Diagnostics
    """

    def __init__(
        self,
        *,
        n_intervals: int | None = None,
        n_trees: int | None = None,
        n_burn: int | None = None,
        n_draws: int | None = None,
        thin: int | None = None,
        n_chains: int = 4,
        prior: Literal["adaptive", "classic"] = "adaptive",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_intervals = n_intervals
        super().__init__(
            n_trees=n_trees,
            n_burn=n_burn,
            n_draws=n_draws,
            thin=thin,
            n_chains=n_chains,
            prior=prior,
            random_state=random_state,
            n_jobs=n_jobs,
            progress=progress,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` is from `cf.outcome`. A weight is the number of patients that a row stands for."""
        n_intervals = self.n_intervals
        if (
            n_intervals is not None
            and checks.check_count("n_intervals", n_intervals) > MAX_INTERVALS
        ):
            raise ValueError(f"n_intervals is {n_intervals}, and the limit is {MAX_INTERVALS}.")
        table, y = self._patients(X, y, sample_weight)
        causes, timeline, layout = cut_follow_up(read_survival(y), n_intervals)
        posterior = self._sample(table, y, layout)
        shape = (causes.size, timeline.n_intervals, self.forests_[0].n_draws)
        self.baselines_ = np.full(shape, -np.inf, np.float32)
        for position, baselines in enumerate(posterior.baselines):
            baselines += corrections(timeline, layout, position)[:, None]
            self.baselines_[position, intervals_with(layout, position)] = baselines
        self.causes_, self.timeline_ = causes, timeline
        self.__dict__.pop("_hazards", None)
        return self

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """A risk score, higher for earlier: the share of follow-up lost to the first cause."""
        end = self._last_time
        lost = self.timeline_.time_lost(end)[0] / end if end else np.ones(1)
        # Not a matrix product, which would round equal patients' sums differently.
        return self._means(X, unknown, end, lambda masses: (masses[:, 0] * lost).sum(axis=1))

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C-index of `predict`."""
        checks.check_aligned(X=X, y=y)
        return c_index(y, self.predict(X), cause=int(self.causes_[0])).value

    def predict_incidence(
        self, X: Any, times: Any, cause: int = 1, *, unknown: Names = ()
    ) -> Array:
        """The chance of having had `cause`: rows × times."""
        return self._incidence(X, unknown, self._times(times), [self._position(cause)])

    def predict_survival(self, X: Any, times: Any, *, unknown: Names = ()) -> Array:
        """The chance of no event of any cause: rows × times."""
        return 1 - self._incidence(X, unknown, self._times(times), [*range(self.causes_.size)])

    def predict_restricted_mean(self, X: Any, horizon: float, *, unknown: Names = ()) -> Array:
        """The expected time free of any event, up to the horizon."""
        start, weights = self._weights(horizon, 1, "restricted_mean")
        return start + self._means(X, unknown, horizon, lambda m: (m * weights).sum(axis=(1, 2)))

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        horizon: float,
        cause: int = 1,
        of: Quantity = "risk",
        unknown: Names = (),
    ) -> tuple[Array, Array]:
        """`(low, high)`: an equal-tailed credible interval, at the horizon."""
        return self._interval(X, unknown, level, self._draws(horizon, cause, of))

    def predict_draws(
        self,
        X: Any,
        scale: Scale = "response",
        *,
        horizon: float | None = None,
        cause: int = 1,
        of: Quantity = "risk",
        unknown: Names = (),
    ) -> Array:
        """Rows × draws, chain after chain, at the horizon.

        The latent scale is the probit of the cause's hazard, averaged over the times at which the
        cohort had that event. It needs no horizon, and then covers all of follow-up.
        """
        checks.check_choice("scale", scale, ("response", "latent"))
        if scale == "latent":
            return self._score(X, unknown, self._latent(None, horizon, cause)[0].latent)
        return self._score(X, unknown, self._draws(horizon, cause, of))

    def _outcome(self, y: Any) -> Array:
        read_survival(y)
        return np.asarray(y)

    def _targets(self, layout: Layout, codes: Array, rng: np.random.Generator) -> list[Target]:
        return [hazard_target(layout, position) for position in range(layout.outcomes.max())]

    def _latent(
        self, target: Any, horizon: float | None = None, cause: int = 1
    ) -> tuple[TreeSum, float, float]:
        checks.check_choice("For survival, target", target, [None])
        c, end = self._position(cause), self._last_time if horizon is None else horizon
        shares = self.timeline_.masses[c] * self.timeline_.passed(self._horizon(end))[c]
        if not shares.any():
            raise ValueError(f"No patient had cause {cause} by {end:g}. Choose a later horizon.")
        shares /= shares.sum()
        trees = self.forests_[c].averaged(self.n_features_in_, shares)
        intercepts = trees.forest.intercepts + shares[shares > 0] @ self.baselines_[c, shares > 0]
        return replace(trees, forest=trees.forest._replace(intercepts=intercepts)), 0, 1

    @cached_property
    def _hazards(self) -> Hazards:
        return Hazards(self.forests_, self.baselines_, self.n_features_in_)

    def _weights(self, horizon: Any, cause: int, of: Quantity) -> tuple[float, Array]:
        """Each quantity is a start, plus a weighted sum of the chances by cause and interval."""
        checks.check_choice("of", of, ("risk", "survival", "restricted_mean"))
        horizon = self._horizon(horizon)
        if of == "restricted_mean":
            return horizon, -self.timeline_.time_lost(horizon)
        passed = self.timeline_.passed(horizon)
        if of == "survival":
            return 1, -passed
        return 0, passed * (np.arange(self.causes_.size) == self._position(cause))[:, None]

    def _draws(self, horizon: Any, cause: int, of: Quantity) -> Callable[[Array], Array]:
        start, weights = self._weights(horizon, cause, of)
        hazards, n = self._hazards, self.timeline_.interval_of(horizon) + 1
        return lambda codes: (start + hazards.spend(codes, n, weights).draws).clip(0, start or 1)

    def _means(
        self, X: Any, unknown: Names, horizon: float, summary: Callable[[Array], Array]
    ) -> Array:
        hazards, n = self._hazards, self.timeline_.interval_of(horizon) + 1
        return self._score(X, unknown, lambda codes: summary(hazards.spend(codes, n).masses))

    def _incidence(self, X: Any, unknown: Names, times: Array, positions: list[int]) -> Array:
        intervals, shares = self.timeline_.locate(times)

        def curves(masses: Array) -> Array:
            """Running totals, so that not even rounding makes a curve fall."""
            before = np.pad(masses, ((0, 0), (0, 0), (1, 0))).cumsum(axis=2)
            parts = (
                before[:, c, intervals] + shares[c] * masses[:, c, intervals] for c in positions
            )
            return np.minimum(sum(parts), 1)

        return self._means(X, unknown, times.max(), curves)
