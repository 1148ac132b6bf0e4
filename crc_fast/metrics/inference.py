"""From measures to estimates: analytic errors, or the bootstrap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from crc_fast._core import checks
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.tasks import n_threads
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.cohort import Cohort, checked_cohort
from crc_fast.metrics.estimate import Estimate
from crc_fast.metrics.measures import Measure
from crc_fast.metrics.resampling import Resampler


class Options(TypedDict, total=False):
    """What every measure takes. docs/metrics.md describes them."""

    horizon: float | None
    cause: int
    target: Any
    cluster: Any
    sample_weight: Any
    level: float
    n_boot: int
    interval: Literal["percentile", "bca"]
    stratify: bool | None
    random_state: RandomState
    n_jobs: int | None
    progress: bool


ABOUT_ROWS = ("horizon", "cause", "target", "cluster", "sample_weight")


@dataclass(frozen=True)
class Inference:
    level: float = 0.95
    n_boot: int = 0
    interval: str = "percentile"
    stratify: bool | None = None
    random_state: RandomState = None
    n_jobs: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        checks.check_level(self.level)
        checks.check_choice("interval", self.interval, ("percentile", "bca"))
        if checks.check_count("n_boot", self.n_boot, least=0) == 1:
            raise ValueError("n_boot must be 0, for the analytic error, or at least 2.")
        if self.interval == "bca" and not self.n_boot:
            raise ValueError(
                "interval='bca' is a bootstrap interval. Pass n_boot too, such as 2000."
            )

    def z(self, cohort: Cohort) -> float:
        """How many errors an interval reaches. Few clusters understate the error, so it is more."""
        tail = checks.check_level(self.level)
        if cohort.clusters is None:
            return float(-ndtri(tail))
        df = cohort.clusters.max()
        return float(-stdtrit(df, tail) * math.sqrt(1 + 1 / df))

    def estimates(
        self, cohort: Cohort, measures: Sequence[Measure], by_class: bool = False
    ) -> list[Estimate]:
        """`by_class` says that the measures do not depend on the share of cases."""
        if not self.n_boot:
            return [self.analytic(cohort, measure) for measure in measures]
        stratifiable = cohort.time is None and cohort.clusters is None
        if self.stratify and not stratifiable:
            raise ValueError("stratify=True needs a class as the outcome, and no clusters.")
        stratify = stratifiable and (by_class if self.stratify is None else self.stratify)
        replicates = Resampler(cohort, stratify).replicates(
            lambda batch: np.array([measure.replicate(batch) for measure in measures]),
            self.n_boot,
            seed_sequence(self.random_state),
            n_threads(self.n_jobs),
            self.progress,
        )
        return [self.resampled(cohort, *pair) for pair in zip(measures, replicates, strict=True)]

    def analytic(self, cohort: Cohort, measure: Measure) -> Estimate:
        if cohort.clusters is None:
            variance = measure.variance(measure.influence(), cohort)
        else:
            variance = moment(cohort, measure.influence(), 2)
        se, (least, most) = math.sqrt(max(variance, 0)), measure.bounds
        half = self.z(cohort) * se
        low, high = max(measure.value - half, least), min(measure.value + half, most)
        return Estimate(measure.value, se, low, high, **cohort.support)

    def resampled(self, cohort: Cohort, measure: Measure, replicates: Array) -> Estimate:
        z = np.array([-1, 1]) * self.z(cohort)
        if self.interval == "bca":  # Efron (1987), with the acceleration from the influence
            influence, edge = measure.influence(), 0.5 / replicates.size
            spread = moment(cohort, influence, 2)
            acceleration = moment(cohort, influence, 3) / (6 * spread**1.5) if spread else 0
            gaps = np.round(replicates - measure.value, 10)
            bias = ndtri(np.clip((1 - np.sign(gaps).mean()) / 2, edge, 1 - edge))
            z = bias + (bias + z) / np.maximum(1 - acceleration * (bias + z), 1e-9)
        low, high = np.quantile(replicates, ndtr(z)).clip(*measure.bounds).tolist()
        return Estimate(measure.value, float(replicates.std(ddof=1)), low, high, **cohort.support)


def p_value(cohort: Cohort, estimate: Estimate) -> float:
    """Two-sided, against 0, with the allowance for few clusters that intervals make."""
    if not estimate.se:
        return np.nan if estimate.value else 1.0
    z = abs(estimate.value) / estimate.se
    if cohort.clusters is None:
        return math.erfc(z / math.sqrt(2))
    df = cohort.clusters.max()
    return float(2 * stdtr(df, -z / math.sqrt(1 + 1 / df)))


def moment(cohort: Cohort, influence: Array, power: int) -> float:
    """Summed over the independent units: clusters, or else patients."""
    if cohort.clusters is None:
        return float(np.einsum("i" + ",i" * power, cohort.counts, *[influence] * power))
    return float((np.bincount(cohort.clusters, cohort.counts * influence) ** power).sum())


def prepare(
    y: Any,
    scores: dict[str, Any],
    options: Options,
    probabilities: bool = False,
    coarsen: Callable[[Array], Array] | None = None,
    exact_times: bool = False,
) -> tuple[Cohort, Inference]:
    """Check a call. The cohort is collapsed for a bootstrap, and once `coarsen` has binned it."""
    given: dict[str, Any] = dict(options)
    for name in given.keys() - Options.__annotations__.keys():
        hint = checks.nearest_hint(name, Options.__annotations__)
        raise TypeError(f"There is no option {name!r} here.{hint}")
    about_rows = {name: given.pop(name) for name in ABOUT_ROWS if name in given}
    inference = Inference(**given)
    cohort = checked_cohort(y, scores, probabilities=probabilities, **about_rows)
    if coarsen:
        cohort = replace(cohort, scores=[coarsen(score) for score in cohort.scores])
    return cohort.collapsed(exact_times) if inference.n_boot or coarsen else cohort, inference
