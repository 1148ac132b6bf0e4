"""The papers' learners, as pipelines that take a clinical frame and are tuned in each fold."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, Self

import joblib
from joblib.parallel import get_active_backend
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from crc_fast._core import checks
from crc_fast._kernels.compiler import Array
from crc_fast.linear import Cox
from crc_fast.studies.setting import EFFORTS, Effort
from crc_fast.validation import boosted, preprocess

LISTS = {
    "bart_risk": (
        *("LASSO", "random forest", "gradient boosting", "AdaBoost", "SVM", "neural network"),
    ),
    "survival_classes": ("linear regression", "linear discriminant", "XGBoost", "CatBoost"),
    "biomarker_model": ("logistic", "SVM", "random forest", "AdaBoost", "stacking", "voting"),
}
MILD = {0: 0.7, 1: 1.3}  # the class weights of the biomarker paper's logistic regression
WEIGHTED = (
    "Learners with class weights overstate the risk of the rarer outcome, so they are "
    "judged on how they rank and classify patients, and get no Brier score or calibration."
)


class Learners(NamedTuple):
    models: dict[str, Any]
    notes: list[str]  # for the report


class ScoreOnly(ClassifierMixin, BaseEstimator):
    """Hides probabilities that class weights have distorted, so that none is judged as a risk."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.model_ = clone(self.model).fit(X, y, **weights)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Array:
        return self.model_.predict(X)

    def decision_function(self, X: Any) -> Array:
        if not hasattr(self.model_, "predict_proba"):
            return self.model_.decision_function(X)
        shares = self.model_.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if self.classes_.size == 2 else shares


@dataclass(frozen=True)
class Workshop:
    """Makes each learner. The first value of a grid is the one that "quick" uses."""

    level: int  # of effort, from 0
    seed: int
    class_weight: str | None
    kernel: str
    n_folds: int  # of a grid search

    def tuned(self, model: Any, *, costly: bool = False, **grid: Sequence[Any]) -> Any:
        """A costly learner is tuned only with the paper's effort."""
        model.set_params(**{name: values[0] for name, values in grid.items()})
        if self.level <= costly:
            return model
        folds = StratifiedKFold(self.n_folds, shuffle=True, random_state=self.seed)
        return GridSearchCV(model, grid, scoring="roc_auc", cv=folds, error_score="raise")

    def weighted(self, model: Any) -> Any:
        return ScoreOnly(model) if self.class_weight else model

    def lasso(self) -> Any:
        model = LogisticRegression(solver="liblinear", intercept_scaling=100, max_iter=1000)
        # scikit-learn 1.8 replaced penalty with l1_ratio.
        older = model.get_params().get("penalty") == "l2"
        model.set_params(**{"penalty": "l1"} if older else {"l1_ratio": 1}, random_state=self.seed)
        return self.tuned(model, C=[0.3, 0.03, 0.1, 1])

    def logistic(self) -> Any:
        model = LogisticRegression(class_weight=self.class_weight and MILD, max_iter=1000)
        return self.weighted(self.tuned(model, C=[1, 0.01, 0.1, 10]))

    def plain_forest(self) -> Any:
        return ensemble.RandomForestClassifier(
            (25, 100, 200)[self.level],
            min_samples_leaf=5,
            class_weight=self.class_weight,
            random_state=self.seed,
        )

    def forest(self) -> Any:
        grid: dict[str, Any] = {"max_features": ["sqrt", 0.5, 1.0]}
        if self.class_weight:
            grid = {
                "n_estimators": [self.plain_forest().n_estimators, 100],
                "max_depth": [None, 20],
            }
        return self.weighted(self.tuned(self.plain_forest(), costly=True, **grid))

    def boosting(self) -> Any:
        model = ensemble.GradientBoostingClassifier(
            subsample=0.5, min_samples_leaf=10, random_state=self.seed
        )
        sizes = [50 if self.level else 25, 100, 150]
        return self.tuned(model, costly=True, n_estimators=sizes, max_depth=[2, 1, 3])

    def plain_adaboost(self) -> Any:
        size = (15, 50, 100)[self.level]
        return ensemble.AdaBoostClassifier(n_estimators=size, random_state=self.seed)

    def adaboost(self) -> Any:
        """Its probabilities huddle around a half, whatever the risk."""
        grid: dict[str, Any] = {
            "n_estimators": [50 if self.level else 15, 100, 150],
            "learning_rate": [0.1, 1],
        }
        return ScoreOnly(self.tuned(self.plain_adaboost(), costly=True, **grid))

    def plain_svm(self) -> Any:
        return SVC(kernel=self.kernel, class_weight=self.class_weight)

    def svm(self) -> Any:
        linear = self.kernel == "linear"
        return self.tuned(self.plain_svm(), C=[0.1, 0.01, 1] if linear else [0.5, 0.25, 1])

    def network(self) -> Any:
        model = MLPClassifier(
            activation="tanh",
            learning_rate_init=0.03,
            tol=1e-3,
            max_iter=2000,
            random_state=self.seed,
        )
        return self.tuned(
            model, costly=True, hidden_layer_sizes=[(3,), (1,), (5,)], alpha=[1, 0.1, 1e-4]
        )

    def members(self, svm: Any) -> list[tuple[str, Any]]:
        return [("svm", svm), ("forest", self.plain_forest()), ("ada", self.plain_adaboost())]

    def stacking(self) -> Any:
        """The last step is tuned on the members' held-out scores, which no C would change."""
        last = LogisticRegression(class_weight=self.class_weight, max_iter=1000)
        last = self.tuned(last, costly=True, C=[1, 0.1])
        model = ensemble.StackingClassifier(
            self.members(self.plain_svm()), last, cv=(2, 3, 5)[self.level]
        )
        return self.weighted(model)

    def voting(self) -> Any:
        svm = CalibratedClassifierCV(self.plain_svm(), cv=3, ensemble=False)
        model = ensemble.VotingClassifier(self.members(svm), voting="soft")
        return ScoreOnly(self.tuned(model, costly=True, svm__estimator__C=[1, 0.1]))

    def booster(self, library: Any, **penalties: float) -> Pipeline:
        """The paper's 500 rounds at a rate of 0.1, with shallow trees and raised penalties."""
        options: dict[str, Any] = {"n_trees": (20, 60, 500)[self.level], **penalties}
        return boosted(library, depth=2, learning_rate=0.1, random_state=self.seed, **options)


RECIPES: dict[str, Callable[[Workshop], Any]] = {
    "LASSO": Workshop.lasso,
    "logistic": Workshop.logistic,
    "linear regression": lambda _: RidgeClassifier(alpha=1e-6),
    "linear discriminant": lambda _: LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-4),
    "random forest": Workshop.forest,
    "gradient boosting": Workshop.boosting,
    "AdaBoost": Workshop.adaboost,
    "SVM": Workshop.svm,
    "neural network": Workshop.network,
    "stacking": Workshop.stacking,
    "voting": Workshop.voting,
    "XGBoost": lambda shop: shop.booster("xgboost", reg_lambda=10, reg_alpha=1),
    "CatBoost": lambda shop: shop.booster("catboost", l2_leaf_reg=10),
}


def learners(
    study: str,
    *,
    names: Sequence[str] | None = None,
    effort: Effort = "standard",
    random_state: int = 0,
) -> Learners:
    """A study's classifiers, or others by name with that study's weights and treatment of gaps.

    "quick" tunes nothing, "standard" the linear models and the SVM, and "paper" all with a grid.
    Tuning is for two classes. Those that give no true risk have no `predict_proba`.
    """
    checks.check_choice("study", study, LISTS)
    checks.check_choice("effort", effort, EFFORTS)
    balanced = study == "biomarker_model"
    weights, kernel = ("balanced", "linear") if balanced else (None, "rbf")
    n_folds = 5 if balanced and effort == "paper" else 3  # only that paper states a number
    shop = Workshop(EFFORTS.index(effort), random_state, weights, kernel, n_folds)
    models, notes = {}, [WEIGHTED] * balanced
    for name in LISTS[study] if names is None else names:
        checks.check_choice("A learner", name, RECIPES)
        try:
            model = RECIPES[name](shop)
        except ImportError as error:
            notes.append(f"{name} was left out. {error}")
            continue
        prepare = preprocess(impute="neighbours" if study == "bart_risk" else "mode")
        ready = isinstance(model, Pipeline)
        models[name] = model if ready else Pipeline([("prepare", prepare), ("learn", model)])
    return Learners(models, notes)


def in_processes(effort: Effort) -> AbstractContextManager[Any]:
    """Where grids are searched: on joblib's processes, unless the user chose another backend.

    scikit-learn's ensembles hold Python's lock, so threads gain nothing. Only the paper's effort
    repays the seconds that processes take to start.
    """
    return joblib.parallel_config(get_active_backend()[0]) if effort == "paper" else nullcontext()


def seeing(columns: Sequence[Hashable], model: Any) -> Pipeline:
    """A model that sees only these columns, so that it can be compared on a wider frame."""
    return make_pipeline(FunctionTransformer(itemgetter([*columns])), model)


def stage_alone(column: Hashable, model: Any = None) -> Pipeline:
    """A model of one column, by default Cox's."""
    return seeing([column], Cox() if model is None else model)
