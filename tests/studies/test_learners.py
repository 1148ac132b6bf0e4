import os
import sys

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import crc_fast as cf
from crc_fast._core.tasks import run_tasks
from crc_fast.studies.learners import LISTS, in_processes, learners, stage_alone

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


def test_the_stack_is_tuned_without_refitting_its_members(cohort, monkeypatch):
    fit, forests = RandomForestClassifier.fit, []

    def small(self, *given):
        forests.append(self)
        return fit(self.set_params(n_estimators=2), *given)

    monkeypatch.setattr(RandomForestClassifier, "fit", small)
    model = learners("biomarker_model", names=["stacking"], effort="paper").models["stacking"]
    X, y = cohort
    stack = (
        model.set_params(learn__model__ada__n_estimators=2).fit(X, y[y.dtype.names[0]])[-1].model_
    )
    assert len(forests) == 5 + 1
    assert [*stack.final_estimator_.cv_results_["param_C"]] == [1, 0.1]


def test_the_papers_grids_go_to_processes_unless_the_user_chose_threads():
    def here(effort):
        with in_processes(effort):
            return os.getpid() in run_tasks(os.getpid, [(), ()], 2, "", False)

    assert here("standard")
    assert not here("paper")
    with joblib.parallel_config(backend="threading"):
        assert here("paper")


def test_a_missing_extra_is_noted(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    models, (note,) = learners("survival_classes", names=["logistic", "XGBoost"])
    assert [*models] == ["logistic"]
    assert 'pip install ".[boosting]"' in note


def test_stage_alone_sees_nothing_else(cohort):
    X, y = cohort
    assert np.unique(stage_alone("t").fit(X, y).predict(X)).size == X["t"].nunique()
