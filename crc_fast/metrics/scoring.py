"""Scorers and a splitter, for scikit-learn's searches and cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

from crc_fast._core.outcomes import is_survival, read_survival
from crc_fast._core.risk import predict_risk
from crc_fast._kernels.compiler import Array
from crc_fast.metrics.comparison import Metric, metric_name
from crc_fast.metrics.concordance import Weighting, c_index
from crc_fast.metrics.prediction_error import brier
from crc_fast.metrics.roc import auc


@dataclass(frozen=True)
class Scorer:
    """Pass it as `scoring=`. Higher is better, so the plain Brier score is negated.

    `metric` is `auc`, `c_index` or `brier`, or its name, and the options are its own. The model may
    be a classifier, a survival model of ours or of scikit-survival, or a pipeline that ends in one.
    """

    metric: Metric
    horizon: float | None = None
    cause: int = 1
    target: Any = None
    weighting: Weighting = "harrell"
    scaled: bool = False

    def __post_init__(self) -> None:
        metric_name(self.metric, self.weighting, self.scaled)

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this of each scorer in a dict of them."""
        return True

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        name, target = metric_name(self.metric, self.weighting, self.scaled), self.target
        if target is None and not is_survival(y) and len(getattr(model, "classes_", ())) == 2:
            target = model.classes_[1]
        options: Any = {"horizon": self.horizon, "cause": self.cause, "target": target}
        risk = predict_risk(model, X, probability=name == "brier", **options)
        options["sample_weight"] = sample_weight
        if name == "auc":
            return auc(y, risk, **options).value
        if name == "c_index":
            return c_index(y, risk, weighting=self.weighting, **options).value
        return brier(y, risk, scaled=self.scaled, **options).value * (1 if self.scaled else -1)


class EventStratifiedKFold(RepeatedStratifiedKFold):
    """Shuffled folds with equal shares of each cause and of the censored, or of each class."""

    def __init__(self, n_splits: int = 5, *, n_repeats: int = 1, random_state: Any = None) -> None:
        if isinstance(random_state, np.random.Generator):
            random_state = int(random_state.integers(2**32))
        super().__init__(n_splits=n_splits, n_repeats=n_repeats, random_state=random_state)

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the positions of the training rows and of the test rows."""
        return super().split(X, read_survival(y).event if is_survival(y) else y)
