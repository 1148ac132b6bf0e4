"""All that EACCD needs of the patients: how many of each combination leave, when, and how."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from crc_fast._kernels.compiler import Array
from crc_fast._kernels.eaccd import survival
from crc_fast._kernels.eaccd.survival import COMPETING, CURVE, DEATH, ENTRY, NO_PARENT
from crc_fast._kernels.ranks import rank
from crc_fast.metrics.curves import LifeTable

WEIGHTINGS = {"gehan": survival.GEHAN, "logrank": survival.LOG_RANK, "peto": survival.PETO}


@dataclass(frozen=True, eq=False)
class FollowUp:
    entries: Array  # ENTRY, in the kernels' order
    size: int  # the number of combinations

    @classmethod
    def of(cls, time: Array, kind: Array, cells: Array, counts: Array, size: int) -> Self:
        order, ranks, n_entries = rank((3.0 * rank(time).ranks + kind) * size + cells)
        rows = np.empty(n_entries, order.dtype)
        rows[ranks] = np.arange(ranks.size)
        entries = np.empty(n_entries, ENTRY)
        entries["time"], entries["kind"], entries["combination"] = (
            time[rows],
            kind[rows],
            cells[rows],
        )
        entries["count"] = np.bincount(ranks, counts)
        return cls(entries, size)

    def recounted(self, counts: Array) -> Self:
        entries = self.entries.compress(counts > 0)
        entries["count"] = counts[counts > 0]
        return type(self)(entries, self.size)

    def only(self, cells: Array) -> Self:
        """Keep some combinations, and number them in the order given."""
        numbers = np.full(self.size, -1, np.int32)
        numbers[cells] = np.arange(cells.size)
        return self.renumbered(numbers)

    def renumbered(self, numbers: Array) -> Self:
        """Those that get a negative number are left out."""
        new = numbers[self.entries["combination"]]
        entries = self.entries.compress(new >= 0)
        entries["combination"] = new[new >= 0]
        return type(self)(entries, int(numbers.max()) + 1)

    def total(self, values: Array | float = 1.0) -> Array:
        """The sum over each combination's patients of a value for each entry."""
        return np.bincount(self.entries["combination"], self.entries["count"] * values, self.size)

    @cached_property
    def n_patients(self) -> Array:
        return self.total()

    @cached_property
    def n_events(self) -> Array:
        return self.total(self.entries["kind"] == DEATH)

    @cached_property
    def cumulative_hazard(self) -> Array:
        """The whole cohort's, by Nelson–Aalen, at each entry's time."""
        time, counts = self.entries["time"], self.entries["count"]
        starts = np.flatnonzero(np.append(True, time[1:] > time[:-1]))
        deaths = np.add.reduceat(counts * (self.entries["kind"] == DEATH), starts)
        hazard = np.cumsum(deaths / counts[::-1].cumsum()[::-1][starts])
        return hazard.repeat(np.diff(starts, append=time.size))

    @cached_property
    def n_expected(self) -> Array:
        """The events that each combination would have had at the cohort's hazard."""
        return self.total(self.cumulative_hazard)

    def effect_sizes(self, weighting: str) -> Array:
        """A weighted log-rank score for each pair, scaled so that it does not grow with size."""
        n, excess = self.n_patients, np.zeros((self.size, self.size))
        survival.weighted_deaths(
            self.entries, n.copy(), WEIGHTINGS[weighting], np.ones_like(excess), excess
        )
        return (
            np.abs(excess - excess.T)
            * (1 if weighting == "gehan" else n + n[:, None])
            / np.outer(n, n)
        )

    def usable_pairs(self) -> Array:
        pairs = np.zeros((self.size, self.size))
        survival.usable_pairs(self.entries, self.n_patients.copy(), pairs)
        return pairs

    def curves(self, n_patients: Array, parents: Array, horizon: float = np.inf) -> Array:
        """The state of each node's curves, after its last entry up to the horizon."""
        curves = np.zeros(parents.size, CURVE)
        curves["at_risk"], curves["survival"], curves["event_free"] = n_patients, 1, 1
        stop = np.count_nonzero(self.entries["time"] <= horizon)
        survival.follow_curves(self.entries[:stop], parents, curves)
        return curves

    def at(self, horizon: float) -> tuple[Array, Array]:
        """Each combination's net survival and cumulative incidence, if it is followed so long."""
        curves = self.curves(self.n_patients, np.full(self.size, NO_PARENT), horizon)
        known = (curves["at_risk"] > 0) | (curves["time"] == horizon) | (curves["event_free"] == 0)
        known &= self.n_patients > 0
        return np.where(known, curves["survival"], np.nan), np.where(
            known, curves["incidence"], np.nan
        )

    def life_table(self, combination: int) -> LifeTable:
        part = self.entries.compress(self.entries["combination"] == combination)
        return LifeTable.of(
            part["time"], part["kind"] == DEATH, part["kind"] == COMPETING, part["count"]
        )
