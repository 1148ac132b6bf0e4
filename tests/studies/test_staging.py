import numpy as np
import pandas as pd
import pytest

import crc_fast as cf
from crc_fast.studies import staging
from crc_fast.studies.eaccd.stages import stages_of

QUICK = {"horizon": 60, "effort": "quick", "progress": False}
FACTORS = ["t", "nodes", "obstruct"]
trial = cf.datasets.colon_trial()
first, second = trial[trial.index % 3 > 0], trial[trial.index % 3 == 0]


@pytest.fixture(scope="module")
def report():
    return staging(first, predictors=FACTORS, external=second, **QUICK)


def test_the_saved_model_gives_each_group_its_kaplan_meier_risk(report, tmp_path):
    lifelines = pytest.importorskip("lifelines")
    cf.save(report.model, tmp_path / "model.crc")
    table = cf.validation.predict_table(cf.load(tmp_path / "model.crc"), first)
    assert table["risk"].isna().equals(first["nodes"].isna())
    for group, rows in table.groupby("group", observed=True):
        patients = first.loc[rows.index]
        curve = lifelines.KaplanMeierFitter().fit(patients["os_months"], patients["os_event"])
        stated = report.tables["groups"].loc[group]
        assert stated["observed"] == pytest.approx(1 - curve.predict(60))
        np.testing.assert_allclose(rows.iloc[0, :3].tolist(), stated[["observed", "low", "high"]])


def test_the_external_cohort_is_put_in_the_same_groups(report):
    groups = cf.validation.predict_table(report.model, second)["group"]
    assert report.tables["external_groups"]["patients"].to_dict() == groups.value_counts().to_dict()
    assert "external cohort" in report.finding
    assert {"stage", "EACCD groups"} <= {*report.tables["external_performance"].index}


def test_the_same_seed_gives_the_same_tables(report):
    again = staging(first, predictors=FACTORS, external=second, n_jobs=1, **QUICK)
    for name, table in report.tables.items():
        pd.testing.assert_frame_equal(again.tables[name], table)


def test_noise_flatters_only_the_papers_protocol():
    noise = pd.DataFrame(np.random.default_rng(0).integers(4, size=(929, 3)), columns=[*"abc"])
    report = staging(trial.drop(columns="stage").join(noise), predictors=[*"abc"], **QUICK)
    assert report.tables["papers_protocol"]["low"].item() > 0.53
    assert report.tables["performance"]["low"].item() < 0.5
    assert "no better than chance" in report.finding


def test_the_finding_owns_to_groups_whose_risks_at_the_horizon_are_out_of_order():
    """Two fifths of one kind die at once, and all of the other kind in the second year."""
    k = np.arange(200)
    months = np.r_[np.where(k % 5 < 2, 1 + k / 100, 100), np.where(k % 10, 13 + k / 20, 3)]
    cohort = pd.DataFrame({"kind": np.repeat([*"ab"], 200), "os_months": months})
    cohort["os_event"] = 1 * (months < 100)
    for horizon, risks, unsure in (12, [0.4, 0.1], True), (22, [0.4, 0.91], False):
        report = staging(cohort, predictors="kind", **QUICK | {"horizon": horizon})
        np.testing.assert_allclose(report.tables["groups"]["observed"], risks)
        assert ("the order is unsure" in report.finding) == unsure


def test_a_level_whose_patients_are_in_no_group_has_no_empty_profile():
    cohort = trial.assign(node4=trial["node4"].mask(trial["t"] == "T1"))
    report = staging(cohort, predictors=["t", "node4"], **QUICK)
    assert [*report.tables["level_profiles"].loc["t"].index] == ["T2", "T3", "T4"]


def test_a_factor_that_the_external_cohort_lacks_is_left_out_there_alone():
    report = staging(first, predictors=FACTORS, external=second.drop(columns="nodes"), **QUICK)
    assert "learnt without nodes" in report.finding
    assert "nodes" in report.model[-1].groups_


def test_a_competing_cause_gives_the_cumulative_incidence():
    cohort = trial.assign(cause=trial["died"] * (1 + trial["sex"]))
    options = {"time": "os_months", "event": "cause", "cause": 2}
    report = staging(cohort, predictors=["t", "node4"], **options, **QUICK)
    best = cohort[report.model.predict(cohort) == 1]
    curve = cf.metrics.cumulative_incidence(cf.outcome(best["os_months"], best["cause"]), cause=2)
    assert report.tables["groups"]["observed"][1] == pytest.approx(curve.at(60).value)


@pytest.mark.parametrize(
    ("n_bare", "expected"), [(1, ["II", "IIIA", "IIIB"]), (9, ["II", "III"])], ids=["few", "many"]
)
def test_a_bare_stage_is_never_ranked_among_its_substages(n_bare, expected):
    patients = pd.DataFrame({"s": ["Stage IIIB", "3a", "II"] * 4 + ["III"] * n_bare})
    assert [*stages_of(patients, "s").categories] == expected


@pytest.mark.parametrize(("stage", "message"), [("stag", "'stage'"), ("rx", "AJCC stages")])
def test_a_wrong_stage_is_refused(stage, message):
    with pytest.raises(ValueError, match=message):
        staging(trial, predictors=["t"], stage=stage, **QUICK)
