"""XGBoost and CatBoost, for clinical frames and named classes."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from crc_fast._core import checks
from crc_fast._core.extras import import_extra
from crc_fast._core.seeds import RandomState, seed_sequence
from crc_fast._core.tasks import n_threads
from crc_fast._kernels.compiler import Array
from crc_fast.linear.logistic import read_labels
from crc_fast.validation.preparation import Encoder


class Boosted(ClassifierMixin, BaseEstimator):
    """A boosted classifier that takes text, gaps and any labels, and prints and writes nothing.

    It needs the `boosting` extra. `options` go to the library's classifier as they are.

    Attributes
    ----------
    model_ : the library's fitted classifier, whose classes are positions in `classes_`
    encoder_ : turns a frame into the columns that it was given
    """

    takes_fractional_weights = True

    def __init__(
        self,
        library: Literal["xgboost", "catboost"] = "xgboost",
        *,
        n_trees: int = 100,
        depth: int = 3,
        learning_rate: float = 0.05,
        options: Mapping[str, Any] | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.library = library
        self.n_trees = n_trees
        self.depth = depth
        self.learning_rate = learning_rate
        self.options = options
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        checks.check_choice("library", self.library, ("xgboost", "catboost"))
        checks.check_aligned(X=X, y=y, sample_weight=sample_weight)
        module, threads = import_extra(self.library, "boosting"), n_threads(self.n_jobs)
        settings = {
            "n_estimators": checks.check_count("n_trees", self.n_trees),
            "max_depth": checks.check_count("depth", self.depth),
            "learning_rate": self.learning_rate,
            "random_state": int(seed_sequence(self.random_state).generate_state(1)[0] // 2),
        } | dict(self.options or {})
        if self.library == "xgboost":
            model = module.XGBClassifier(**{"n_jobs": threads} | settings)
        else:
            quiet = {"thread_count": threads, "allow_writing_files": False, "verbose": False}
            model = module.CatBoostClassifier(**quiet | settings)
        self.classes_, codes = read_labels(y)
        self.encoder_ = Encoder(impute=None).fit(X, self.classes_[codes])
        matrix = self.encoder_.transform(X).to_numpy()
        checks.check_lengths(X=len(matrix), y=codes.size)
        self.model_ = model.fit(matrix, codes, sample_weight=sample_weight)
        self.training_ = self.encoder_.training_
        return self

    def predict_proba(self, X: Any) -> Array:
        """Rows × classes."""
        check_is_fitted(self)
        chances = np.array(self.model_.predict_proba(self.encoder_.transform(X).to_numpy()), float)
        return chances / chances.sum(axis=1, keepdims=True)  # XGBoost's have single precision

    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
