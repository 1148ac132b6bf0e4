"""Paired comparison of two scores."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from crc_fast._core.checks import check_choice
from crc_fast.metrics.censoring import weigh
from crc_fast.metrics.concordance import Concordance, KangDifference, Weighting
from crc_fast.metrics.estimate import Estimate
from crc_fast.metrics.inference import Options, p_value, prepare
from crc_fast.metrics.measures import Combination, Measure
from crc_fast.metrics.prediction_error import brier_measure
from crc_fast.metrics.roc import AUC

Metric = Callable[..., Estimate] | str


def metric_name(metric: Metric, weighting: str, scaled: bool) -> str:
    name = getattr(metric, "__name__", metric)
    check_choice("metric", name, ("auc", "c_index", "brier"))
    if (weighting != "harrell" and name != "c_index") or (scaled and name != "brier"):
        raise TypeError(f"weighting= is for c_index and scaled= for brier; the metric is {name}.")
    return str(name)


def compare(
    metric: Metric,
    y: Any,
    a: Any,
    b: Any,
    *,
    weighting: Weighting = "harrell",
    scaled: bool = False,
    **options: Unpack[Options],
) -> Estimate:
    """The difference a − b in `auc`, `c_index` or `brier` on the same patients, with its p-value.

    It is DeLong's paired test for the AUC of a class, and Kang's for Harrell's C. Otherwise the
    error is that of the difference in influence, or with `n_boot` the paired bootstrap's. The
    p-value is two-sided, from the difference over its error.
    """
    name = metric_name(metric, weighting, scaled)
    cohort, inference = prepare(y, {"a": a, "b": b}, options, probabilities=name == "brier")
    bounds, difference = (-np.inf, np.inf) if scaled else (-1, 1), None
    parts: list[Measure]
    if name == "c_index":
        first, second = (Concordance(cohort, score, weighting) for score in cohort.scores)
        parts = [first, second]
        difference = KangDifference(first, second) if weighting == "harrell" else None
    elif name == "auc":
        weights = weigh(cohort)
        parts = [AUC(cohort, score, weights) for score in cohort.scores]
    else:
        weights = weigh(cohort)
        parts = [brier_measure(cohort, score, weights, scaled) for score in cohort.scores]
    measure = difference or Combination(parts, [1, -1], bounds)
    (estimate,) = inference.estimates(cohort, [measure], by_class=name == "auc")
    return replace(estimate, p_value=p_value(cohort, estimate))
