"""Turns the draws of discrete hazards into the chance of each event in each interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crc_fast._kernels.bart.predict import WIDTH, spend_hazard
from crc_fast._kernels.compiler import Array
from crc_fast.bart.forest import TreeSum, tile_order


class Spent(NamedTuple):
    masses: Array  # rows × causes × intervals: the posterior mean chance of that event there
    draws: Array  # rows × draws: the weighted sum of those chances, if there were weights


@dataclass(frozen=True, eq=False)
class Hazards:
    """In each interval the causes take turns, each ending a share of those still event-free."""

    forests: Sequence[TreeSum]  # by cause; the variable after the predictors is the interval
    baselines: Array  # causes × intervals × draws; −∞ where the cause never occurred
    n_predictors: int

    @cached_property
    def varying(self) -> list[TreeSum]:
        """The terms that change with time. The others are evaluated once for all intervals."""
        return [forest.using([self.n_predictors]) for forest in self.forests]

    def spend(self, codes: Array, n_intervals: int, weights: Array | None = None) -> Spent:
        """Go through the first intervals. `weights` are causes × intervals."""
        n_rows, codes = codes.shape[1], np.pad(codes, ((0, 1), (0, 0)), constant_values=1)
        pairs = zip(self.forests, self.varying, strict=True)
        steady = [whole.tiles(codes) - part.tiles(codes) for whole, part in pairs]
        alive, order = np.ones_like(steady[0]), tile_order(len(steady[0])).argsort()[:n_rows]
        sums = np.zeros_like(alive[:0] if weights is None else alive)
        masses = np.zeros((*self.baselines.shape[:2], len(alive) * WIDTH))
        weights = np.zeros(masses.shape[:2]) if weights is None else weights
        for k in range(n_intervals):
            codes[-1] = k + 1
            for c in np.flatnonzero(np.isfinite(self.baselines[:, k, 0])):
                trees = self.varying[c].arguments(codes)
                spend_hazard(
                    *trees,
                    steady[c],
                    self.baselines[c, k],
                    alive,
                    masses[c, k],
                    weights[c, k],
                    sums,
                )
        draws = sums.swapaxes(1, 2).reshape(-1, alive.shape[1])
        means = np.moveaxis(masses, 2, 0)[order] / alive.shape[1]
        return Spent(means, draws[order] if draws.size else draws)
