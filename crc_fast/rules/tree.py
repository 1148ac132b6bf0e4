"""A bedside rule as a scikit-learn classifier."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.labels import as_labels, read_weights
from crc_fast._core.profile import Profile
from crc_fast._core.risk import class_position
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.table import Names, Table, as_names, record_features
from crc_fast._kernels.compiler import Array
from crc_fast.rules import wording
from crc_fast.rules.classes import THRESHOLDS, check_thresholds, risk_class
from crc_fast.rules.growing import Grower
from crc_fast.rules.nodes import Nodes
from crc_fast.rules.patients import read_patients
from crc_fast.rules.rounding import round_binning

MAX_DEPTH, MAX_BOOT = 10, 20_000
BLOCK = 1 << 22  # values that an interval's working arrays hold at once


class RiskTree(ClassifierMixin, BaseEstimator):
    """A pruned classification tree (Breiman et al. 1984) for the risk of `classes_[1]`.

    Predictors may be numbers, booleans, text or categoricals, with gaps. `print` shows its rules.

    Parameters
    ----------
    max_depth : int, default 5
        The most questions that a patient is asked, up to 10.
    min_leaf : int, default 20
        The fewest patients in a leaf.
    prune : bool, default True
        Keep the subtree with the least Brier score in `cv` folds.
    thresholds : sequence of float
        The risks at which the classes part.
    n_boot : int, default 2000
        Bootstrap replicates of each node's risk.

    Attributes
    ----------
    predictors_ : the names of those that the rule asks for; new patients need no others
    draws_ : nodes × replicates
    pruning_ : each subtree's `leaves`, `price` and held-out `brier`; None if it is not pruned

    Notes
    -----
    A gap follows the training patients who had that gap. A patient goes down both branches, as the
    training patients divided, for a predictor in `unknown=` or a gap or level new to the node.
    """

    takes_fractional_weights = True
    nodes_: Nodes
    pruning_: pd.DataFrame | None

    def __init__(
        self,
        *,
        max_depth: int = 5,
        min_leaf: int = 20,
        prune: bool = True,
        cv: int = 10,
        thresholds: Sequence[float] = THRESHOLDS,
        n_boot: int = 2000,
        random_state: RandomState = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_leaf = min_leaf
        self.prune = prune
        self.cv = cv
        self.thresholds = thresholds
        self.n_boot = n_boot
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    def __str__(self) -> str:
        if not hasattr(self, "nodes_"):
            return repr(self)
        return wording.rules(self.node_table(), check_thresholds(self.thresholds), self.classes_[1])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole weights count patients. Any others, as for censoring, weigh one patient a row."""
        for name, least in {"max_depth": 1, "min_leaf": 1, "cv": 2, "n_boot": 2}.items():
            checks.check_count(name, getattr(self, name), least)
        for name, most in {"max_depth": MAX_DEPTH, "n_boot": MAX_BOOT}.items():
            if (value := getattr(self, name)) > most:
                raise ValueError(f"{name} is {value:,}, and the limit is {most:,}.")
        checks.check_choice("prune", self.prune, (True, False))
        check_thresholds(self.thresholds)
        rng = np.random.default_rng(seed_sequence(self.random_state))
        table, classes, case, weights = read_patients(X, y, sample_weight)

        binning, codes = round_binning(table, rng)
        grower = Grower(binning, codes, case, weights, self.max_depth, self.min_leaf)
        tree = grower.grow(np.arange(case.size))
        self.nodes_, self.pruning_ = (
            grower.prune(tree, self.cv, rng) if self.prune else (tree, None)
        )
        self.draws_ = grower.resample(self.nodes_, self.n_boot, rng)
        self.classes_, self.training_ = classes, Profile.of(binning, classes[case])
        self._named = table.named
        record_features(self, binning.names)
        return self

    @property
    def predictors_(self) -> list[Hashable]:
        used = self.nodes_.variable[~self.nodes_.is_leaf]
        return [self.training_.binning.names[j] for j in pd.unique(used)]

    def predict_proba(self, X: Any, *, unknown: Names = ()) -> Array:
        """The probability of each class, rows × 2. `unknown` names predictors to average over."""
        risk = self._risk(self._encode(X, unknown))
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any, *, unknown: Names = ()) -> Array:
        """The more probable outcome."""
        best = self.predict_proba(X, unknown=unknown).argmax(axis=1)
        return self.classes_[best]

    def predict_class(self, X: Any, *, unknown: Names = ()) -> pd.Categorical:
        """Each patient's class of risk, such as `low` or `very high`."""
        return risk_class(self._risk(self._encode(X, unknown)), thresholds=self.thresholds)

    def apply(self, X: Any, *, unknown: Names = ()) -> Array:
        """Each patient's row in the node table: a leaf, or the first split that goes both ways."""
        codes, nodes = self._encode(X, unknown), self.nodes_
        reached, first = np.zeros(codes.shape[1], int), np.full(codes.shape[1], nodes.size)
        for leaf, rows, _ in nodes.arrivals(codes):
            reached[rows], first[rows] = (
                np.maximum(reached[rows], leaf),
                np.minimum(first[rows], leaf),
            )
        while (apart := reached > first).any():  # climb to the ancestor of all its leaves
            reached[apart] = nodes.parent[reached[apart]]
        return reached

    def predict_interval(
        self, X: Any, level: float = 0.95, *, target: Any = None, unknown: Names = ()
    ) -> tuple[Array, Array]:
        """`(low, high)`: the bootstrap interval for the risk of `target`, or `classes_[1]`."""
        codes, nodes = self._encode(X, unknown), self.nodes_
        # Patients who take the same ways at every split share an interval.
        ways = np.zeros(codes.shape[1], np.intp)
        for j in np.unique(nodes.variable[~nodes.is_leaf]):
            kinds = np.unique(nodes.sides[nodes.variable == j], axis=1, return_inverse=True)[1]
            ways = pd.factorize(ways * kinds.size + kinds.ravel().take(codes[j], mode="clip"))[0]
        examples = np.empty(ways.max() + 1, np.intp)
        examples[ways] = np.arange(ways.size)
        size, bounds = max(1, BLOCK // max(self.draws_.shape)), []
        for start in range(0, examples.size, size):
            block = codes[:, examples[start : start + size]]
            shares = np.zeros((block.shape[1], nodes.size))
            for leaf, rows, share in nodes.arrivals(block):
                shares[rows, leaf] = share
            kind = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(shares), index=False))[0]
            shares = shares[np.unique(kind, return_index=True)[1]]
            bounds.append(interval(shares @ nodes.risk, shares @ self.draws_, level)[:, kind])
        low, high = np.hstack(bounds)[:, ways]
        return (low, high) if class_position(self.classes_, target) else (1 - high, 1 - low)

    def node_table(
        self,
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        level: float = 0.95,
        unknown: Names = (),
    ) -> pd.DataFrame:
        """A row for each node, depth first. Given a validation sample, also its counts.

        A patient who goes down both branches counts in part in each.
        """
        check_is_fitted(self)
        nodes, risk = self.nodes_, self.nodes_.risk
        table = wording.describe(nodes, self.training_.binning).rename_axis("node")
        table.insert(0, "parent", nodes.parent)
        table["leaf"] = nodes.is_leaf
        table["patients"], table["events"] = nodes.totals.sum(axis=1), nodes.totals[:, 1]
        table["risk"] = risk
        table["median"] = np.where(risk % 1, np.median(self.draws_, axis=1), risk)
        table["low"], table["high"] = interval(risk, self.draws_, level)
        table["class"] = risk_class(risk, thresholds=self.thresholds)
        if X is None and y is None:
            return table
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        codes, labels = self._encode(X, unknown), as_labels(y)
        checks.check_lengths(X=codes.shape[1], y=labels.size)
        for label in pd.unique(labels).tolist():
            checks.check_choice("Each outcome in y", label, self.classes_.tolist())
        case = (labels == self.classes_[1]).astype(np.uint8)
        totals = nodes.tally(codes, case, read_weights(sample_weight, case.size))
        table["validation_patients"], table["validation_events"] = totals.sum(axis=1), totals[:, 1]
        table["validation_risk"] = table["validation_events"] / table["validation_patients"]
        return table

    def _encode(self, X: Any, unknown: Names) -> Array:
        check_is_fitted(self)
        binning = self.training_.binning
        table = Table.matching(X, binning.names, self._named, type(self).__name__)
        return binning.encode(table, {*as_names(unknown), *{*binning.names} - {*self.predictors_}})

    def _risk(self, codes: Array) -> Array:
        risk, by_node = np.zeros(codes.shape[1]), self.nodes_.risk
        for leaf, rows, shares in self.nodes_.arrivals(codes):
            risk[rows] += shares * by_node[leaf]
        return risk.clip(max=1)


def interval(risk: Array, draws: Array, level: float) -> Array:
    """Percentiles of each row of draws, stretched to hold its risk."""
    tail = checks.check_level(level)
    low, high = np.quantile(draws.astype(float), [tail, 1 - tail], axis=1)
    return np.array([np.minimum(low, risk), np.maximum(high, risk)]).clip(max=1)
