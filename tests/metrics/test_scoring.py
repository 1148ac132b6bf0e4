import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import crc_fast as cf
from crc_fast.metrics import EventStratifiedKFold, Scorer


class OneColumn(BaseEstimator):
    """A survival model whose hazard rises with one column."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.rate_ = y["event"].sum() / y["months"].sum()
        return self

    def predict(self, X):
        return X[:, self.column]

    def predict_risk(self, X, horizon, cause=1):
        return -np.expm1(-self.rate_ * horizon * np.exp(0.3 * self.predict(X)))


@pytest.fixture(scope="module")
def X(trial):
    return trial[["sex", "node4", "age"]]


@pytest.mark.parametrize(
    "scorer",
    [
        Scorer("c_index"),
        Scorer(cf.auc, horizon=60),
        Scorer("brier", horizon=60),
        Scorer("brier", 60, scaled=True),
    ],
)
def test_a_search_on_a_survival_outcome(trial, X, scorer):
    y, pipeline = (
        cf.outcome(trial["os_months"], trial["os_event"], "months"),
        make_pipeline(StandardScaler(), OneColumn()),
    )
    folds = EventStratifiedKFold(random_state=0)
    search = GridSearchCV(
        pipeline, {"onecolumn__column": [0, 1, 2]}, scoring=scorer, cv=folds, error_score="raise"
    )
    assert search.fit(X, y).best_params_ == {"onecolumn__column": 1}
    assert scorer(search, X, y) == pytest.approx(search.best_score_, abs=0.01)


@pytest.mark.parametrize(
    ("model", "ours", "theirs"),
    [
        (LogisticRegression(), "auc", "roc_auc"),
        (LinearSVC(), "auc", "roc_auc"),
        (LogisticRegression(), "brier", "neg_brier_score"),
    ],
)
def test_classifiers_score_as_in_scikit_learn(trial, X, model, ours, theirs):
    words = trial["died"].map({0: "alive", 1: "dead"})
    expected = cross_val_score(model, X, trial["died"], scoring=theirs)
    assert cross_val_score(model, X, words, scoring=Scorer(ours)) == pytest.approx(expected)


def test_scikit_survivals_models(trial, X):
    linear_model = pytest.importorskip("sksurv.linear_model")
    y = cf.outcome(trial["os_months"] + 0.01, trial["os_event"])
    cox = linear_model.CoxPHSurvivalAnalysis().fit(X, y)
    assert Scorer("c_index")(cox, X, y) == pytest.approx(cox.score(X, y))
    assert Scorer("auc", horizon=60)(cox, X, y) == cf.auc(y, cox.predict(X), horizon=60).value
    assert Scorer("brier", horizon=60, scaled=True)(cox, X, y) > 0.05
    no_curves = linear_model.CoxnetSurvivalAnalysis().fit(X, y)
    assert Scorer("auc", horizon=60)(no_curves, X, y) > 0.6


def test_weights_reach_each_of_several_scorers(trial, X):
    scoring = {"ours": Scorer("auc"), "theirs": "roc_auc"}
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit=False)
    results = search.fit(X, trial["died"], sample_weight=trial["extent"]).cv_results_
    assert results["mean_test_ours"] == pytest.approx(results["mean_test_theirs"])


def test_folds_share_out_each_cause():
    y = cf.outcome(np.arange(100), np.repeat([0, 1, 2], [80, 15, 5]))
    tests = [test for _, test in EventStratifiedKFold(n_repeats=2).split(y, y)]
    assert [np.bincount(y["event"][test]).tolist() for test in tests] == [[16, 3, 1]] * 10
