"""Ranks predictors by a random forest."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from crc_fast._core.binning import GAP, Binning
from crc_fast._core.checks import check_choice, check_count
from crc_fast._core.profile import Profile
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.steps import ColumnSelector
from crc_fast._core.tasks import run_tasks
from crc_fast._kernels.compiler import Array
from crc_fast.rules.patients import read_patients

MAX_ROWS, TREES_A_TASK = 10_000, 25


def one_tree(
    codes: Array, unordered: Array, case: Array, weights: Array, seed: np.random.SeedSequence
) -> Array:
    """Each predictor's loss of accuracy out of bag, and its fall in Gini impurity."""
    from sklearn.tree import DecisionTreeClassifier

    rng = np.random.default_rng(seed)
    drawn = rng.integers(case.size, size=min(case.size, MAX_ROWS))
    bag, repeats = np.unique(drawn, return_counts=True)
    others = np.setdiff1d(rng.choice(case.size, drawn.size, replace=False), bag, assume_unique=True)
    chosen, mass = codes[np.r_[bag, others]], repeats * weights[bag]
    overall = np.average(case[bag], weights=weights[bag])
    matrix = np.where(chosen == GAP, np.float32(np.nan), chosen.astype(np.float32))
    for j in unordered:  # levels are ranked by the bag alone, so the others stay a fair test
        patients, events = (
            np.bincount(chosen[: bag.size, j], amounts, chosen[:, j].max() + 1)
            for amounts in (mass, mass * case[bag])
        )
        matrix[:, j] = ((events + overall) / (patients + 1))[chosen[:, j]]
    model = DecisionTreeClassifier(max_features="sqrt", random_state=int(rng.integers(2**32)))
    tree = model.fit(matrix[: bag.size], case[bag], mass).tree_
    votes, test, truth = (
        model.classes_[tree.value[:, 0].argmax(1)],
        matrix[bag.size :],
        case[others],
    )
    right, losses = votes[tree.apply(test)] == truth, np.zeros(codes.shape[1])
    own = weights[others]
    for j in np.unique(tree.feature[tree.feature >= 0]) if others.size else ():
        column, donors = test[:, j].copy(), rng.permutation(others.size)
        test[:, j] = column[donors]
        pairs = own * own[donors]  # the shuffled values, too, are to be those of the whole cohort
        lost = right.astype(float) - (votes[tree.apply(test)] == truth)
        losses[j] = (pairs * lost).sum() / pairs.sum()
        test[:, j] = column
    gini = tree.compute_feature_importances(normalize=False) * drawn.size
    return np.array([losses, gini])


def some_trees(
    codes: Array, unordered: Array, case: Array, weights: Array, seeds: list[Any]
) -> Array:
    return np.array([one_tree(codes, unordered, case, weights, seed) for seed in seeds])


def forest_importance(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    n_trees: int = 1000,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Breiman's (2001) two measures, as a frame by predictor, for an outcome with two classes.

    `accuracy` is the mean fall in a tree's out-of-bag accuracy when the predictor is shuffled, and
    `accuracy_se` its error over trees. `gini` is the mean fall in impurity at the predictor's
    splits, in patients; it favours predictors with many values. Whole weights count patients. Any
    others, as for censoring, weigh one patient a row, in the splits and in both measures.
    """
    n_trees = check_count("n_trees", n_trees, 2)
    first, *seeds = seed_sequence(random_state).spawn(n_trees + 1)
    table, _, case, weights = read_patients(X, y, sample_weight)
    binning, codes = Binning.learn(table, np.random.default_rng(first))
    unordered = np.flatnonzero([p.unordered for p in binning.predictors])
    shared = codes.T.copy(), unordered, case, weights
    tasks = [(*shared, seeds[at : at + TREES_A_TASK]) for at in range(0, n_trees, TREES_A_TASK)]
    found = np.concatenate(run_tasks(some_trees, tasks, n_jobs, "Screening", progress))
    (accuracy, gini), se = found.mean(axis=0), found[:, 0].std(axis=0, ddof=1) / n_trees**0.5
    index = pd.Index(binning.names, name="predictor")
    return pd.DataFrame({"accuracy": accuracy, "accuracy_se": se, "gini": gini}, index)


class ForestSelector(ColumnSelector):
    """Keeps the `n_selected` columns that rank highest `by` a measure of `forest_importance`.

    They stay as they are: text, gaps and all. `importance_` is that function's frame.
    """

    takes_fractional_weights = True

    def __init__(
        self,
        *,
        n_selected: int = 30,
        by: Literal["accuracy", "gini"] = "accuracy",
        n_trees: int = 1000,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_selected = n_selected
        self.by = by
        self.n_trees = n_trees
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` has two classes, and the weights are as for `forest_importance`."""
        options = self.get_params()
        check_count("n_selected", options.pop("n_selected"))
        check_choice("by", options.pop("by"), ("accuracy", "gini"))
        self.importance_ = forest_importance(X, y, sample_weight=sample_weight, **options)
        ranks = self.importance_[self.by].rank(method="first", ascending=False)
        table, classes, case, _ = read_patients(X, y, sample_weight)
        self.support_ = ranks.to_numpy() <= self.n_selected
        self.training_ = Profile.of(table, classes[case])
        self._learn_columns(ranks.index.tolist())
        return self
