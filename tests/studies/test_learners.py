import sys

import numpy as np
import pytest

import crc_fast as cf
from crc_fast.studies.learners import LISTS, learners, stage_alone

PREDICTORS = ["rx", "age", "nodes", "t"]


@pytest.fixture(scope="module")
def cohort(trial):
    return trial[PREDICTORS], cf.outcome(trial["os_months"], trial["os_event"], "months")


def compared(models, cohort):
    options = {"horizon": 60, "cv": 2, "random_state": 0, "progress": False}
    return cf.validation.compare_learners(models, *cohort, **options).scores["value"].unstack()


@pytest.mark.parametrize("study", LISTS)
def test_every_learner_finds_the_nodes_and_only_true_risks_get_a_brier_score(study, cohort):
    scores = compared(learners(study, effort="quick").models, cohort)
    assert (scores["auc"] > 0.6).all()
    if study == "biomarker_model":
        assert "brier" not in scores
    else:
        assert scores["observed_expected"].dropna().between(0.9, 1.1).all()


def test_a_grid_is_searched(cohort):
    model = learners("bart_risk", names=["LASSO"]).models["LASSO"]
    X, y = cohort
    noise = np.random.default_rng(0).normal(size=(len(X), 20))
    search = model.fit(np.c_[X["nodes"], noise], y[y.dtype.names[0]])[-1]
    assert len(search.cv_results_["params"]) == 4
    assert (search.best_estimator_.coef_ == 0).sum() > 5


def test_a_missing_extra_is_noted(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    models, (note,) = learners("survival_classes", names=["logistic", "XGBoost"])
    assert [*models] == ["logistic"]
    assert 'pip install ".[boosting]"' in note


def test_stage_alone_sees_nothing_else(cohort):
    X, y = cohort
    assert np.unique(stage_alone("t").fit(X, y).predict(X)).size == X["t"].nunique()
