"""The ROC curve, the area under it, and cut-offs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from crc_fast._core.table import as_column
from crc_fast._kernels.compiler import Array
from crc_fast._kernels.metrics.resample import LANES
from crc_fast._kernels.metrics.weighted import batch_auc, batch_youden, placements
from crc_fast._kernels.ranks import rank
from crc_fast.metrics.censoring import Batch, Known, weigh
from crc_fast.metrics.cohort import Cohort
from crc_fast.metrics.estimate import Estimate
from crc_fast.metrics.inference import Options, prepare
from crc_fast.metrics.measures import Measure, OfMeans, sample_variance


class AUC(Measure):
    def __init__(self, cohort: Cohort, score: Array, weights: Known | None = None) -> None:
        self.case, self.score, self.weights = cohort.case, score, weights or weigh(cohort)
        self.order, self.ranks, _ = rank(score)
        self.lower = np.empty(score.size)
        sums = placements(self.order, self.ranks, self.case, self.weights.weights, self.lower)
        self.n_controls, self.n_cases, won = sums
        self.value = won / (self.n_controls * self.n_cases)

    def influence(self) -> Array:
        """For a case, the weight of the controls that it beats, less its due; and the reverse."""
        slopes = self.lower - np.where(
            self.case, self.value * self.n_controls, (1 - self.value) * self.n_cases
        )
        slopes *= self.case - 0.5
        slopes *= 2 / (self.n_controls * self.n_cases)
        return self.weights.influence(slopes)

    def variance(self, influence: Array, cohort: Cohort) -> float:
        if cohort.time is not None:
            return super().variance(influence, cohort)
        return sum(sample_variance(influence, cohort.counts * c) for c in (self.case, ~self.case))

    @cached_property
    def kinds(self) -> Array:
        last_of_tie = np.append(np.diff(self.ranks[self.order]), 1)
        return (self.case[self.order] + 2 * last_of_tie).astype(np.uint8)

    @cached_property
    def visits(self) -> tuple[Array, Array]:
        cells = np.append(self.order, self.order[self.case[self.order]])
        turn = np.append(~self.case[self.order], np.full(cells.size - self.order.size, 2))
        cells = cells[np.argsort(3 * self.ranks[cells] + turn, kind="stable")]
        return cells, self.case[cells].astype(np.float32)

    def replicate(self, batch: Batch) -> Array:
        batch_auc(self.weights.reweight(batch), *self.visits, values := np.empty(LANES))
        return values

    @cached_property
    def below(self) -> Array:
        """The weight of the controls and of the cases, up to each distinct score."""
        table = np.bincount(
            2 * self.ranks + self.case, self.weights.weights, 2 * self.distinct.size
        )
        return table.reshape(-1, 2).cumsum(axis=0)

    @cached_property
    def distinct(self) -> Array:
        return self.score[self.order[self.kinds >= 2]]


class YoudenCut(Measure):
    bounds = (-np.inf, np.inf)

    def __init__(self, roc: AUC) -> None:
        if roc.distinct.size == 1:
            raise ValueError("The score is the same for every patient, so it has no cut-off.")
        low, high = roc.distinct[:-1], roc.distinct[1:]
        with np.errstate(invalid="ignore"):
            middle = low / 2 + high / 2
        self.roc, self.cuts = roc, np.where(middle > low, middle, high)
        index = roc.below[:-1, 0] * roc.n_cases - roc.below[:-1, 1] * roc.n_controls
        self.value = float(self.cuts[index.argmax()])

    def influence(self) -> Array:
        return np.zeros(self.roc.ranks.size)  # it moves in jumps

    def replicate(self, batch: Batch) -> Array:
        roc, at = self.roc, np.empty(LANES)
        batch_youden(roc.weights.reweight(batch), roc.order, roc.kinds, at)
        cuts = self.cuts.take(roc.ranks[roc.order[at.astype(int)]], mode="clip")
        return np.where(at < 0, np.nan, cuts)


@dataclass(frozen=True)
class Cutoff:
    """How a test performs that is positive when the score is at or above `threshold`."""

    threshold: Estimate
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    accuracy: Estimate


def auc(y: Any, score: Any, **options: Unpack[Options]) -> Estimate:
    """The chance that a case scores higher than a control; equal scores count a half.

    `y` is a class, where `target=` is set against the rest, or a survival outcome with `horizon=`.
    Cases have then had the event of `cause` by the horizon, and censoring is met by inverse
    probability weights (Blanche et al. 2013). A value below 0.5 is never flipped.

    The error is DeLong's for a class, and from the influence function at a horizon. With `n_boot`
    it is the bootstrap's. docs/metrics.md lists the options that all measures share.
    """
    cohort, inference = prepare(y, {"score": score}, options)
    return inference.estimates(cohort, [AUC(cohort, cohort.scores[0])], by_class=True)[0]


def roc_curve(y: Any, score: Any, **options: Unpack[Options]) -> pd.DataFrame:
    """`sensitivity` and `specificity` at each `threshold`, from nobody positive to everybody.

    A score at or above the threshold is positive. The first row's threshold is NaN.
    """
    cohort, _ = prepare(y, {"score": score}, options)
    roc = AUC(cohort, cohort.scores[0])
    negative = np.vstack([roc.below[::-1], [0, 0]]) / roc.below[-1]
    return pd.DataFrame(
        {
            "threshold": np.append(np.nan, roc.distinct[::-1]),
            "sensitivity": 1 - negative[:, 1],
            "specificity": negative[:, 0],
        }
    )


def at_cutoff(y: Any, score: Any, threshold: Any, **options: Unpack[Options]) -> Cutoff:
    """Sensitivity, specificity, predictive values and accuracy at a given threshold.

    For an ordered categorical of text, it is a level or a position among them, from 0.
    Analytic intervals are Wilson's, on the effective number of patients.
    """
    if isinstance(threshold, str):
        levels = list(getattr(as_column("score", score), "categories", ()))
        if threshold not in levels:
            raise ValueError(f"threshold is {threshold!r}, which is not a level of the score.")
        threshold = levels.index(threshold)
    if np.isnan(threshold):
        raise ValueError("threshold is missing (NaN).")
    cohort, inference = prepare(y, {"score": score}, options, coarsen=lambda s: s >= threshold)
    weights, case, positive = weigh(cohort), cohort.case, cohort.scores[0] == 1
    right, estimates = case == positive, []
    for among in (case, ~case, positive, ~positive, np.ones_like(case)):
        parts = [right & among, among]
        share = OfMeans(weights, parts.copy, lambda hits, size: hits / size)
        if np.isnan(share.value):  # nobody is positive, or nobody negative
            estimates.append(Estimate(np.nan, np.nan, np.nan, np.nan, **cohort.support))
            continue
        (estimate,) = inference.estimates(cohort, [share])
        n_known = cohort.counts.sum(where=among & (weights.weights > 0))
        estimates.append(
            estimate if inference.n_boot else wilson(estimate, n_known, inference.z(cohort))
        )
    return Cutoff(Estimate(float(threshold), 0.0, threshold, threshold), *estimates)


def wilson(estimate: Estimate, n_known: float, z: float) -> Estimate:
    p = estimate.value
    n = min(p * (1 - p) / estimate.se**2, n_known) if 0 < p < 1 and estimate.se else n_known
    middle, half = p + z * z / (2 * n), z * np.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2)
    low, high = (np.array([middle - half, middle + half]) / (1 + z * z / n)).clip(0, 1).tolist()
    return replace(estimate, low=low, high=high)


def youden(y: Any, score: Any, **options: Unpack[Options]) -> Cutoff:
    """`at_cutoff` for the threshold with the most sensitivity + specificity.

    It lies midway between two scores; of equal ones, it is the lowest. Its own interval comes from
    choosing it anew in each of `n_boot` replicates, or of 1,000. The other figures flatter the
    test, since the same patients chose the threshold.
    """
    resampled: Options = {
        **options,
        "n_boot": options.get("n_boot") or 1000,
        "interval": "percentile",
    }
    cohort, inference = prepare(y, {"score": score}, resampled)
    (threshold,) = inference.estimates(
        cohort, [YoudenCut(AUC(cohort, cohort.scores[0]))], by_class=True
    )
    return replace(at_cutoff(y, score, threshold.value, **options), threshold=threshold)
