"""A measure is a statistic of the cells' counts. Errors and intervals all follow from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from crc_fast._kernels.compiler import Array
from crc_fast._kernels.metrics.resample import LANES
from crc_fast._kernels.metrics.weighted import weighted_total
from crc_fast.metrics.censoring import Batch, Known
from crc_fast.metrics.cohort import Cohort


class Measure(ABC):
    value: float
    bounds = (0.0, 1.0)

    @abstractmethod
    def influence(self) -> Array:
        """The value's slope in each cell's count."""

    @abstractmethod
    def replicate(self, batch: Batch) -> Array:
        """The value in each replicate, or NaN where it is undefined."""

    def variance(self, influence: Array, cohort: Cohort) -> float:
        """The infinitesimal jackknife, with the n − 1 of a sample variance."""
        return sample_variance(influence, cohort.counts)


def sample_variance(influence: Array, counts: Array) -> float:
    n = counts.sum()
    return (
        float(np.einsum("i,i,i", counts, influence, influence) * n / (n - 1)) if n > 1 else np.nan
    )


class OfMeans(Measure):
    """A smooth function of some weighted means: a Brier score, a sensitivity, a net benefit."""

    def __init__(
        self,
        weights: Known,
        features: Callable[[], Sequence[Array]],  # made when needed, since there may be many
        function: Callable[..., Array] = lambda mean: mean,
        bounds: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        self.weights, self.features, self.function, self.bounds = (
            weights,
            features,
            function,
            bounds,
        )
        self.total = weights.weights.sum()
        self.means = np.array([(weights.weights * f).sum() for f in features()]) / self.total
        with np.errstate(invalid="ignore", divide="ignore"):
            self.value = float(function(*self.means))

    @np.errstate(invalid="ignore", divide="ignore")
    def influence(self) -> Array:
        # A tiny imaginary step gives each partial derivative exactly.
        gradient = (
            self.function(*(self.means[:, None] + 1e-30j * np.eye(self.means.size))).imag * 1e30
        )
        terms = zip(gradient / self.total, self.features(), self.means, strict=True)
        return self.weights.influence(np.asarray(sum(s * (f - mean) for s, f, mean in terms)))

    @np.errstate(invalid="ignore", divide="ignore")
    def replicate(self, batch: Batch) -> Array:
        weights = self.weights.reweight(batch)
        features = [np.ones(len(weights)), *self.features()]
        totals = np.empty((len(features), LANES))
        for feature, out in zip(features, totals, strict=True):
            weighted_total(weights, feature.astype(float, copy=False), out)
        values = self.function(*(totals[1:] / totals[0]))
        return np.where(np.isfinite(values), values, np.nan)


class Combination(Measure):
    """A weighted sum of measures of one kind, on the same cells."""

    def __init__(
        self, parts: Sequence[Measure], shares: Sequence[float], bounds: tuple[float, float]
    ) -> None:
        self.terms, self.bounds = list(zip(shares, parts, strict=True)), bounds
        self.value = float(sum(share * part.value for share, part in self.terms))

    def influence(self) -> Array:
        return np.asarray(sum(share * part.influence() for share, part in self.terms))

    def replicate(self, batch: Batch) -> Array:
        return np.asarray(sum(share * part.replicate(batch) for share, part in self.terms))

    def variance(self, influence: Array, cohort: Cohort) -> float:
        return self.terms[0][1].variance(influence, cohort)
