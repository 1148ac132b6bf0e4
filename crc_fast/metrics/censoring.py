"""Inverse probability of censoring weights, which turn a horizon into a weighted binary outcome."""

import numpy as np

from crc_fast._kernels.compiler import Array, aligned_zeros
from crc_fast._kernels.metrics.resample import LANES
from crc_fast._kernels.metrics.weighted import inverse_censoring
from crc_fast.metrics.cohort import NO_EVENT, Cohort


class Batch:
    """The counts of 32 replicates: cells × replicates. Measures share its latest reweighting."""

    def __init__(self, counts: Array) -> None:
        self.counts = counts
        self.reweighted: tuple[object, Array] = None, counts


class Known:
    """The weights of a cohort whose classes are all known."""

    def __init__(self, cohort: Cohort) -> None:
        self.weights = cohort.counts

    def influence(self, slopes: Array) -> Array:
        """From a statistic's slope in each cell's weight, that in each cell's count."""
        return slopes

    def reweight(self, batch: Batch) -> Array:
        return batch.counts


class Censored(Known):
    """An event weighs 1 / G(t−), and a survivor 1 / G(horizon), for the censoring curve G.

    Those censored earlier weigh nothing, and the weights add up to the number of patients.
    """

    def __init__(self, cohort: Cohort) -> None:
        assert cohort.time is not None
        self.order, self.stages, n_stages = cohort.timeline
        self.censored = (cohort.event == NO_EVENT) & np.isfinite(cohort.time)
        leaving = np.bincount(self.stages, cohort.counts, n_stages)
        self.at_risk = leaving[::-1].cumsum()[::-1]
        self.hazard = (
            np.bincount(self.stages, cohort.counts * self.censored, n_stages) / self.at_risk
        )
        uncensored = np.cumprod(np.append(1, 1 - self.hazard[:-1]))
        self.factors = np.where(self.censored, 0, (1 / uncensored)[self.stages])
        self.weights = cohort.counts * self.factors

    def influence(self, slopes: Array) -> Array:
        """A patient also moves G, and so the weight of everyone who outlasts a censoring."""
        by_stage = np.bincount(self.stages, slopes * self.weights)
        later = by_stage[::-1].cumsum()[::-1] - by_stage
        gain = later / (self.at_risk * np.where(self.hazard < 1, 1 - self.hazard, 1))
        moved = self.censored * gain[self.stages] - np.cumsum(self.hazard * gain)[self.stages]
        return slopes * self.factors + moved

    def divided(self, batch: Batch, squared: bool) -> tuple[Array, Array]:
        """The counts over G, estimated anew in each replicate; and where G falls to 0."""
        weights, lost = aligned_zeros(batch.counts.shape, np.float32), np.empty(LANES)
        inverse_censoring(batch.counts, self.order, self.censored, squared, weights, lost)
        return weights, lost > 0

    def reweight(self, batch: Batch) -> Array:
        """A replicate in which nobody is followed past the horizon is undefined."""
        if batch.reweighted[0] is not self:
            weights, undefined = self.divided(batch, squared=False)
            weights[0, undefined] = np.nan
            batch.reweighted = self, weights
        return batch.reweighted[1]


def weigh(cohort: Cohort) -> Known:
    """For measures of a class, or of the status at a horizon."""
    if cohort.time is not None and not cohort.support:
        raise ValueError(
            "A survival outcome needs horizon=, the time at which to judge the status."
        )
    weights = Known(cohort) if cohort.time is None else Censored(cohort)
    if not ((weights.weights > 0) & ~cohort.case).any():
        raise ValueError(
            "Every patient whose status is known is a case, so there is one class only."
        )
    return weights
