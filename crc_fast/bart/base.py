"""What the BART estimators share: their options, the path of a fit, and scoring in blocks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from crc_fast._core import checks
from crc_fast._core.binning import Binning
from crc_fast._core.profile import Profile
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, Table, as_names, one_row_a_patient, record_features
from crc_fast._core.tasks import n_threads, progress_bar, thread_map
from crc_fast._kernels.compiler import Array
from crc_fast.bart.forest import TreeSum
from crc_fast.bart.priors import RECIPES
from crc_fast.bart.problems import Layout, Target, equal_patients
from crc_fast.bart.sampling import Posterior, Schedule, sample

Scale: TypeAlias = Literal["response", "latent"]

TOTAL_DRAWS = 1000
BLOCK_DRAWS = 1 << 20  # rows × draws that a thread holds at once


class BaseBART(BaseEstimator, ABC):
    def __init__(
        self,
        *,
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
        self.n_trees = n_trees
        self.n_burn = n_burn
        self.n_draws = n_draws
        self.thin = thin
        self.n_chains = n_chains
        self.prior = prior
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "forests_")

    @property
    def binning_(self) -> Binning:
        return self.training_.binning

    @abstractmethod
    def _targets(self, layout: Layout, codes: Array, rng: np.random.Generator) -> list[Target]:
        """What each sum of trees is fitted to."""

    @abstractmethod
    def _latent(
        self, target: Any, horizon: float | None = None, cause: int = 1
    ) -> tuple[TreeSum, float, float]:
        """A sum of trees, with the shift and the stretch that put it on the latent scale."""

    def _schedule(self) -> Schedule:
        def given(name: str, least: int = 1) -> int | None:
            value = getattr(self, name)
            return None if value is None else checks.check_count(name, value, least)

        n_chains = checks.check_count("n_chains", self.n_chains)
        n_draws = given("n_draws") or math.ceil(TOTAL_DRAWS / n_chains)
        return Schedule(n_chains, n_draws, given("n_burn", least=0), given("thin"))

    def _patients(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Array]:
        """Check the training data, and give each patient a row."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        return one_row_a_patient(Table.of(X), self._outcome(y), sample_weight)

    def _outcome(self, y: Any) -> Array:
        if (outcome := np.asarray(y)).dtype.names:
            raise TypeError(
                f"y is a survival outcome, which {type(self).__name__} cannot model. "
                "Use BARTSurvival for it."
            )
        outcome = column_or_1d(outcome, warn=True)
        checks.check_present("y", outcome)
        return outcome

    def _sample(self, table: Table, y: Array, layout: Layout) -> Posterior:
        """Fit a sum of trees to each target, and set the shared attributes."""
        checks.check_choice("prior", self.prior, RECIPES)
        recipe = RECIPES[self.prior]
        if self.n_trees is not None:
            recipe = recipe._replace(n_trees=checks.check_count("n_trees", self.n_trees))
        schedule, threads = self._schedule(), n_threads(self.n_jobs)
        seed = seed_sequence(self.random_state)
        rng = np.random.default_rng(seed.spawn(1)[0])

        binning, codes = Binning.learn(table, rng)
        layout = layout.collapsed(codes)
        rows, targets = layout.index(binning, codes), self._targets(layout, codes, rng)
        problems = [layout.problem(rows, target, recipe, rng) for target in targets]
        del codes
        posterior = sample(problems, schedule, seed, threads, self.progress)

        self.training_, self.forests_ = Profile.of(binning, y), posterior.forests
        self.diagnostics_ = posterior.diagnostics
        uses = posterior.uses[: len(binning.names)]
        self.inclusion_ = pd.Series(uses / max(uses.sum(), 1), binning.names, name="inclusion")
        self._named = table.named
        record_features(self, binning.names)
        return posterior

    def _encode(self, X: Any, unknown: Names) -> Array:
        check_is_fitted(self)
        table = Table.matching(X, self.binning_.names, self._named, type(self).__name__)
        return self.binning_.encode(table, as_names(unknown))

    def _score(self, X: Any, unknown: Names, summary: Callable[[Array], Array]) -> Array:
        """Apply a function of codes to blocks of rows, so that few draws are held at once."""
        codes, threads = self._encode(X, unknown), n_threads(self.n_jobs)
        if equal := equal_patients(codes):
            codes = codes.take(equal[1], axis=1)
        n_rows, n_draws = codes.shape[1], sum(forest.n_draws for forest in self.forests_)
        size = 64 * math.ceil(min(BLOCK_DRAWS / n_draws, n_rows / threads) / 64)
        starts, out = range(0, n_rows, size), np.empty(0)
        blocks = thread_map(lambda start: summary(codes[:, start : start + size]), starts, threads)
        with progress_bar(n_rows, "Predicting", "row", self.progress) as advance:
            for start, block in zip(starts, blocks, strict=True):
                out = out if start else np.empty((n_rows, *block.shape[1:]))
                out[start : start + size] = block
                advance(len(block))
        return out[equal[0]] if equal else out

    def _interval(
        self, X: Any, unknown: Names, level: float, draws: Callable[[Array], Array]
    ) -> tuple[Array, Array]:
        tail = checks.check_level(level)

        def bounds(codes: Array) -> Array:
            ordered = np.sort(draws(codes), axis=1)  # quicker than NumPy's partitioning quantile
            at = np.array([tail, 1 - tail]) * (ordered.shape[1] - 1)
            below, above = ordered[:, np.floor(at).astype(int)], ordered[:, np.ceil(at).astype(int)]
            return below + at % 1 * (above - below)

        low, high = self._score(X, unknown, bounds).T
        return low, high
