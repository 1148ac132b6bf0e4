"""How well each class of survival time is told from the rest, before and after screening."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import clone

from crc_fast._core import checks
from crc_fast._core.cautions import holding, said_once
from crc_fast._core.outcomes import outcome, read_survival
from crc_fast._core.risk import take
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, as_names
from crc_fast._core.tasks import n_threads, run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast.metrics import auc, compare, roc_curve
from crc_fast.validation.fitting import (
    fresh_copy,
    one_blas_thread,
    shares_a_generator,
    thread_pools,
)
from crc_fast.validation.internal import overlap
from crc_fast.validation.questions import read_patients
from crc_fast.validation.results import shown
from crc_fast.validation.splits import Plan, Split, make_plan
from crc_fast.validation.time_classes.classes import (
    UNKNOWN,
    Censored,
    Cuts,
    Intervals,
    SurvivalClasses,
)
from crc_fast.validation.time_classes.screening import Screen

KEYS, FIGURES = ["learner", "class", "stage", "set"], ["value", "se", "low", "high"]


class Contrast:
    """One class against the rest, in the terms that the measures take.

    Under censoring, a class of events is cause 1 by the last cut, and all other events compete.
    The last class is the controls of all the others, so its scores are turned round.
    """

    def __init__(self, intervals: Intervals, y: Array, k: int, censored: Censored) -> None:
        (time, event, _), codes = read_survival(y), intervals.codes(y)
        last, known = intervals.cuts[-1], codes != UNKNOWN
        self.defined = bool((codes == k).any() and (known & (codes != k)).any())
        if censored == "drop":
            self.rows, self.sign, self.y, self.options = known, 1, (codes == k)[known], {}
            return
        self.defined &= bool(time.max() >= last)
        self.rows, self.options = np.ones_like(known), {"horizon": last}
        self.sign = -1 if k == intervals.cuts.size else 1
        case = codes == k if self.sign > 0 else known & (codes != k)
        self.y = outcome(time, np.where(case, 1, 2 * (event > 0)), competing=True)

    def auc(self, *scores: Array, **options: Any) -> list[float]:
        """`FIGURES` of one score, or of the first less the second."""
        if not self.defined:
            return [np.nan] * len(FIGURES)
        given, options = [self.sign * s[self.rows] for s in scores], options | self.options
        found = (
            auc(self.y, *given, **options)
            if len(given) == 1
            else compare(auc, self.y, *given, **options)
        )
        return [getattr(found, name) for name in FIGURES]

    def roc(self, score: Array) -> pd.DataFrame:
        curve = roc_curve(self.y, self.sign * score[self.rows], **self.options)
        names = ["sensitivity", "specificity"]
        return pd.DataFrame(curve[names].to_numpy()[:: self.sign, :: self.sign], columns=names)


def class_auc(
    y: Any,
    scores: Any,
    *,
    cuts: Cuts = None,
    cause: int = 1,
    censored: Censored = "weight",
    **options: Any,
) -> pd.DataFrame:
    """Each class's AUC against the rest, from patients × classes of scores or probabilities.

    The other options are those of `cf.auc`, such as `n_boot` and `level`.
    """
    checks.check_choice("censored", censored, ("weight", "drop"))
    checks.check_aligned(y=y, scores=scores)
    intervals = Intervals.learn(y, cuts, cause)
    labels = intervals.labels.tolist()
    if isinstance(scores, pd.DataFrame) and {*scores.columns} == {*labels}:
        scores = scores[labels]
    if (scores := np.asarray(scores, float)).shape != (len(y), len(labels)):
        raise ValueError(f"scores has shape {scores.shape}; it needs {len(y), len(labels)}.")
    rows = [Contrast(intervals, y, k, censored).auc(s, **options) for k, s in enumerate(scores.T)]
    return pd.DataFrame(rows, pd.Index(labels, name="class"), FIGURES)


@dataclass(frozen=True, eq=False, repr=False)
class ScreeningComparison:
    """The result of `compare_screening`.

    Attributes
    ----------
    scores : the held-out AUC by learner, class and stage: "before", "after", and their "change"
    training : the same on the training patients, which flatters
    folds : each split's own figures
    selected : splits × predictors, true where the predictor was kept
    screens : each split's fitted selector
    splits : each split's training and held-out positions
    curves : the first split's ROC curves, by `learner`, `class`, `stage` and `set`
    """

    description: str
    scores: pd.DataFrame
    training: pd.DataFrame
    folds: pd.DataFrame
    selected: pd.DataFrame
    screens: list[Any]
    splits: list[tuple[Array, Array]]
    curves: pd.DataFrame

    def __repr__(self) -> str:
        kept = self.selected.mean().sort_values(ascending=False, kind="stable")
        return shown(self.description, [self.scores, kept[kept > 0].to_frame("share kept")], ())


def judge_split(
    learners: dict[Any, SurvivalClasses],
    screen: Any,
    X: pd.DataFrame,
    y: Array,
    split: Split,
    seed: int,
    serial: bool,
    options: dict[str, Any],
    draw: bool,
) -> tuple[Any, list[Any], pd.DataFrame, dict[Any, pd.DataFrame]]:
    """The fitted selector, what it kept, the AUCs and, to `draw`, the curves."""
    sets = {"training": (train := split.train(len(y))), "held_out": split.test}
    kept, rows, curves = screen, [], {}
    if hasattr(screen, "fit"):
        screen = fresh_copy(screen, seed, serial).fit(take(X, train), y[train])
        kept = X.columns[screen.get_support()].tolist()
    for name, learner in learners.items():
        scores = {}
        for stage, table in {"before": X, "after": X[kept]}.items():
            with thread_pools().select(user_api="openmp").limit(limits=1 if serial else None):
                model = fresh_copy(learner, seed, serial).fit(take(table, train), y[train])
                scores[stage] = model.class_scores(table)
        for k, label in enumerate(model.labels_.tolist()):
            for where, at in sets.items():
                contrast = Contrast(model.intervals_, y[at], k, learner.censored)
                before, after = scores["before"][at, k], scores["after"][at, k]
                stages = {"before": [before], "after": [after], "change": [after, before]}
                for stage, given in stages.items():
                    key = name, label, stage, where
                    rows.append((*key, *contrast.auc(*given, random_state=seed, **options)))
                    if draw and contrast.defined and len(given) == 1:
                        curves[key] = contrast.roc(*given)
    return screen, kept, pd.DataFrame(rows, columns=[*KEYS, *FIGURES]), curves


def summarise(folds: pd.DataFrame, plan: Plan, n_rows: int, level: float) -> pd.DataFrame:
    """One split keeps its own intervals. Of several, the error is as in `validate`."""
    groups = folds.assign(variance=folds["se"] ** 2).groupby(KEYS, sort=False)
    values, tail = groups["value"], checks.check_level(level)
    table = groups[FIGURES].mean().assign(n_folds=values.count())
    if len(plan.splits) == 1:
        return table
    if plan.scheme == "bootstrap":
        return table.assign(
            se=values.std(), low=values.quantile(tail), high=values.quantile(1 - tail)
        )
    spread = np.fmax(groups["variance"].mean(), values.var())
    se = np.sqrt((1 / table["n_folds"] + overlap(plan.splits, n_rows)) * spread)
    # Training sets are mostly the same patients, so averaging them gains no precision.
    se = se.where(table.index.get_level_values("set") == "held_out", np.sqrt(spread))
    least, half = np.where(table.index.isin(["change"], "stage"), -1, 0), -ndtri(tail) * se
    low, high = np.maximum(table["value"] - half, least), np.minimum(table["value"] + half, 1)
    return table.assign(se=se, low=low, high=high)


def compare_screening(
    learners: Mapping[Any, Any],
    X: pd.DataFrame,
    y: Any,
    *,
    screen: Any | Names = None,
    cuts: Cuts = None,
    cause: int = 1,
    censored: Censored = "weight",
    cv: Any = 5,
    n_repeats: int | None = None,
    test_size: float | None = None,
    n_boot: int = 300,
    level: float = 0.95,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> ScreeningComparison:
    """Each class's AUC for each learner, on all predictors and on those that screening keeps.

    Parameters
    ----------
    learners : a dict of classifiers or survival models, each as for `SurvivalClasses`
    screen : a selector, or the names to keep; by default `Screen()`
        A selector is fitted anew to each training set. A `Screen` is given the classes set here.
    cv, n_repeats, test_size : as for `validate`, but for "loo" and "centres"
        With "bootstrap", the figures are the mean and percentiles of the out-of-bag AUCs.
    n_boot : replicates of the patients, for the error of each AUC within a split
    """
    if not isinstance(learners, Mapping) or not learners:
        raise TypeError("learners must be a dict of names and models, with at least one.")
    if isinstance(cv, str):
        checks.check_choice("cv", cv, ("splits", "bootstrap"))
    checks.check_level(level)
    X, y = read_patients(X, y)
    X, intervals = pd.DataFrame(X), Intervals.learn(y, cuts, cause)
    classes: dict[str, Any] = {"cuts": intervals.cuts, "cause": cause, "censored": censored}
    screen = Screen() if screen is None else screen
    if isinstance(screen, Screen):
        screen = clone(screen).set_params(**classes)
    elif not hasattr(screen, "fit") and (absent := {*(screen := as_names(screen))} - {*X.columns}):
        raise ValueError(f"screen names {checks.listed(absent)}, which X does not have.")
    models = {name: SurvivalClasses(model, **classes) for name, model in learners.items()}
    for_plan, for_fits = map(np.random.default_rng, seed_sequence(random_state).spawn(2))
    plan = make_plan(X, y, cv, n_repeats, test_size, None, for_plan)
    threads = 1 if shares_a_generator(models) else min(n_threads(n_jobs), len(plan.splits))
    serial, seeds = (
        threads > 1 or n_jobs is not None,
        for_fits.integers(2**31, size=len(plan.splits)),
    )
    n_boot = 0 if plan.scheme == "bootstrap" and seeds.size > 1 else n_boot
    options = {"n_boot": n_boot, "level": level, "n_jobs": 1, "progress": False}
    tasks = [
        (judge_split, models, screen, X, y, split, int(seeds[k]), serial, options, k == 0)
        for k, split in enumerate(plan.splits)
    ]
    with one_blas_thread(serial):
        done = said_once(run_tasks(holding, tasks, threads, "Screening", progress), 2)
    screens, kept, tables, curves = zip(*done, strict=True)
    folds = pd.concat(dict(enumerate(tables)), names=["split"]).reset_index("split")
    if not curves[0]:
        raise ValueError("The first split has no class to judge. Use fewer folds or earlier cuts.")
    summary = summarise(folds := folds.reset_index(drop=True), plan, len(y), level)
    return ScreeningComparison(
        f"AUC of each class: {plan.description}, {len(y):,} patients",
        summary.xs("held_out", level="set"),
        summary.xs("training", level="set"),
        folds,
        pd.DataFrame([X.columns.isin(names) for names in kept], columns=X.columns),
        list(screens),
        [(split.train(len(y)), split.test) for split in plan.splits],
        pd.concat(curves[0], names=KEYS).reset_index(KEYS).reset_index(drop=True),
    )
