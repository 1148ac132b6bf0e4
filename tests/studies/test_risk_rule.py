import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from crc_fast.studies import risk_rule
from crc_fast.studies.rule import study
from crc_fast.studies.setting import prepare

QUICK = {"horizon": 60, "effort": "quick", "progress": False}
PREDICTORS = ["rx", "age", "nodes", "t"]
trial = cf.datasets.colon_trial()
first, second = trial[trial.index % 3 > 0], trial[trial.index % 3 == 0]


@pytest.fixture(scope="module")
def report():
    return risk_rule(first, predictors=PREDICTORS, external=second.drop(columns="rx"), **QUICK)


def test_the_saved_rule_gives_a_leafs_risk_interval_and_class(report, tmp_path):
    cf.save(report.model, tmp_path / "model.crc")
    model, leaves = cf.load(tmp_path / "model.crc"), report.tables["rule"].query("leaf")
    table = cf.validation.predict_table(model, first.dropna(subset="nodes"))
    found = table.drop_duplicates().sort_values("risk")
    leaves = leaves.sort_values("risk")
    np.testing.assert_allclose(found[["risk", "low", "high"]], leaves[["risk", "low", "high"]])
    assert [*found["group"]] == [*leaves["class"]]
    assert model.horizon == 60


def test_censoring_weights_make_the_root_the_kaplan_meier_risk(report):
    for name, cohort, column in (
        ("rule", first, "risk"),
        ("external_rule", second, "validation_risk"),
    ):
        curve = cf.metrics.kaplan_meier(cf.outcome(cohort["os_months"], cohort["os_event"]))
        assert report.tables[name][column][0] == pytest.approx(1 - curve.at(60).value)


def test_the_page_puts_each_figure_beside_its_measure(report):
    pytest.importorskip("firthmodels")
    table = report.sections[1].parts[0]
    for learner in "tree", "logistic regression":
        brier = table.frame["value"][learner, "brier"]
        assert table.shown[learner]["Brier score"].startswith(f"{brier:.3f}")


def test_the_same_seed_gives_the_same_tables(report):
    external = second.drop(columns="rx")
    again = risk_rule(first, predictors=PREDICTORS, external=external, n_jobs=1, **QUICK)
    for name, table in report.tables.items():
        pd.testing.assert_frame_equal(again.tables[name], table)


def test_a_tree_that_is_pruned_to_its_root_is_no_rule():
    report = risk_rule(trial, predictors="sex", thresholds=[0.5], **QUICK)
    assert "support no rule" in report.finding
    assert "rule" not in report.figures
    table = cf.validation.predict_table(report.model, trial.head(3))
    assert [*table["group"]] == ["low"] * 3
    assert table["risk"].to_numpy() == pytest.approx(0.4356, abs=1e-4)


def test_more_predictors_than_are_kept_are_screened_in_the_model(monkeypatch):
    monkeypatch.setattr(study, "SCREENED", 1)
    report = risk_rule(trial, predictors=["sex", "node4"], **QUICK)
    assert [*report.model.model_[0].get_feature_names_out()] == ["node4"]


def test_the_forests_figure_is_of_the_whole_cohort_and_not_of_those_of_known_status():
    """A perfect predictor holds all the impurity: 2p(1 − p) a patient, for the true risk p."""
    k = np.arange(1000)
    ill, lost = k % 10 == 0, k // 10 % 5 > 0  # the ill die before anyone is lost
    months = np.where(ill, 1, np.where(lost, 6, 70))
    cohort = pd.DataFrame({"ill": ill, "os_months": months, "os_event": 1 * ill})
    gini = study.screened(prepare(cohort, predictors="ill", **QUICK))["gini"].item()
    assert gini == pytest.approx(2 * 0.1 * 0.9 * (months != 6).sum(), rel=0.05)


def test_a_cohort_like_the_papers_gets_its_thresholds():
    report = risk_rule(trial, predictors="node4", **QUICK | {"horizon": 12})
    assert report.model.model_[-1].thresholds == (0.03, 0.1, 0.2)
