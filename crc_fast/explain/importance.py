"""Permutation importance."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from crc_fast._core import checks
from crc_fast._core.columns import as_numbers
from crc_fast._core.outcomes import is_survival
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import as_column, as_names
from crc_fast._core.tasks import run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast.explain.altered import AnyModel, Question, alterable, cause_of
from crc_fast.metrics.censoring import Known, weigh
from crc_fast.metrics.cohort import Cohort, checked_cohort
from crc_fast.metrics.comparison import Metric
from crc_fast.metrics.concordance import Concordance
from crc_fast.metrics.inference import Inference
from crc_fast.metrics.measures import Combination, Measure, OfMeans
from crc_fast.metrics.prediction_error import brier_measure
from crc_fast.metrics.roc import AUC

SIGNS = {"auc": 1, "c_index": 1, "brier": -1, "squared_error": -1}  # 1 where higher is better


def judge(
    metric: str, y: Any, baseline: Array, question: Question
) -> tuple[Cohort, Callable[[Array], Measure]]:
    """The checked cohort, and the measure of any prediction for it."""
    if metric == "squared_error":
        values = as_numbers("y", as_column("y", y))
        checks.check_present("y", values)
        checks.check_lengths(X=baseline.size, y=values.size)
        cohort = Cohort(np.zeros(values.size, np.int8), None, [], np.ones(values.size), None, {})
        return cohort, lambda guess: OfMeans(Known(cohort), lambda: [(guess - values) ** 2])
    options: dict[str, Any] = {
        "horizon": question.horizon,
        "cause": question.cause,
        "target": question.target,
    }
    cohort = checked_cohort(y, {"the prediction": baseline}, **options)
    if metric == "c_index":
        return cohort, lambda risk: Concordance(cohort, risk)
    weights = weigh(cohort)
    return cohort, lambda risk: (AUC if metric == "auc" else brier_measure)(cohort, risk, weights)


@dataclass(frozen=True, eq=False)
class Trial:
    """What the shuffles of all predictors share."""

    subject: AnyModel
    y: Any
    metric: str
    baseline: Array
    n_repeats: int
    inference: Inference

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "judged"}

    @cached_property
    def judged(self) -> tuple[Cohort, Callable[[Array], Measure], Measure]:
        cohort, measure = judge(self.metric, self.y, self.baseline, self.subject.question)
        return cohort, measure, measure(self.baseline)

    def loss(
        self, names: Sequence[Hashable], seed: np.random.SeedSequence
    ) -> tuple[float, float, float]:
        cohort, measure, intact = self.judged
        rng, columns = np.random.default_rng(seed), {n: self.subject.column(n) for n in names}
        orders = [rng.permutation(self.baseline.size) for _ in range(self.n_repeats)]
        changes = [{n: column.take(order) for n, column in columns.items()} for order in orders]
        parts = [intact, *map(measure, self.subject.means(changes).by_row)]
        shares = SIGNS[self.metric] * np.append(1, np.full(self.n_repeats, -1 / self.n_repeats))
        found = self.inference.analytic(
            cohort, Combination(parts, shares.tolist(), (-np.inf, np.inf))
        )
        return found.value, found.low, found.high


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    metric: Metric | None = None,
    groups: Mapping[Hashable, Sequence[Hashable]] | None = None,
    n_repeats: int = 10,
    horizon: float | None = None,
    cause: int | None = None,
    target: Any = None,
    level: float = 0.95,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """How much worse a fitted model does on held-out patients when a predictor is shuffled.

    `metric` is `auc`, `c_index`, `brier` or `"squared_error"`; by default the AUC for a class, the
    C-index for survival, and the squared error for a regressor. `groups` names sets of columns to
    shuffle together, in place of the single ones.

    The frame has the mean loss over `n_repeats` as `importance`, and a paired interval, `low` to
    `high`, for the sampling of the patients. It takes the fitted model as given.
    """
    default = "c_index" if is_survival(y) else "squared_error" if is_regressor(model) else "auc"
    name = default if metric is None else str(getattr(metric, "__name__", metric))
    checks.check_choice("metric", name, SIGNS)
    checks.check_aligned(X=X, y=y)
    if target is None and not is_survival(y) and len(getattr(model, "classes_", ())) == 2:
        target = model.classes_[1]
    question, inference = (
        Question(horizon, cause_of(model, cause), target, probability=name == "brier"),
        Inference(level),
    )
    subject, n_repeats = alterable(model, X, question), checks.check_count("n_repeats", n_repeats)
    if groups is None:
        used = getattr(model, "feature_names_in_", None) if subject.table.named else None
        groups = {name: [name] for name in (subject.table.columns if used is None else used)}
    trial = Trial(subject, y, name, subject.means([{}]).by_row[0], n_repeats, inference)
    seeds = seed_sequence(random_state).spawn(len(groups))
    tasks = [
        (trial, as_names(names), seed) for names, seed in zip(groups.values(), seeds, strict=True)
    ]
    rows = run_tasks(Trial.loss, tasks, n_jobs, "Shuffling", progress)
    return pd.DataFrame(
        rows, pd.Index(list(groups), name="predictor"), ["importance", "low", "high"]
    )
