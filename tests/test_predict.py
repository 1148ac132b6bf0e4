import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast.cli import main
from crc_fast.validation import predict_table
from tests.persist.examples import CAUSES, DEATH, FACTORS, SAVED, SHORT, X, trial

PREPARERS = {"BARTSelector", "CutPoints", "Encoder", "ForestSelector", "LassoRanker"}
PREPARERS |= {"OverExpression", "Screen", "SurvivalSelector", "Without"}
PREPARERS |= {"AsStaged", "Bands", "ScoreOnly"}
TIMED = {"Scaler", "BARTSurvival", "CompleteCases", "Cox", "EACCD"}


@cache
def saved(name):
    return cf.load(SAVED / "v1" / f"{name}.crc")


@cache
def rule():
    steps = make_pipeline(
        cf.rules.ForestSelector(n_selected=2, n_trees=20, random_state=0),
        cf.rules.CutPoints(n_boot=3, random_state=0),
        cf.RiskTree(n_boot=50, prune=False, max_depth=2, random_state=0),
    )
    return cf.validation.HorizonClassifier(steps, horizon=36, random_state=0).fit(X, DEATH)


@pytest.mark.parametrize("name", sorted(path.stem for path in (SAVED / "v1").glob("*.crc")))
def test_every_saved_model_gives_a_table_or_says_why_not(name):
    if name in PREPARERS:
        with pytest.raises(TypeError, match="gives no risk"):
            predict_table(saved(name), trial)
        return
    table = predict_table(saved(name), trial, horizon=36 if name in TIMED else None)
    assert table.index.equals(trial.index)
    assert table.columns[-1] == "group"
    value, low, high = table.to_numpy()[:, :3].astype(float).T
    assert np.isfinite(value).mean() > 0.95
    assert not ((low > value) | (high < value)).any()


def test_a_survival_model_gives_its_own_numbers_for_the_cause_that_is_asked():
    model = saved("BARTSurvival")
    table = predict_table(model, X.drop(columns="rx"), horizon=24, cause=2, unknown="rx", level=0.8)
    assert_allclose(table["risk"], model.predict_risk(X, 24, 2, unknown="rx"))
    expected = model.predict_interval(X, 0.8, horizon=24, cause=2, unknown="rx")
    assert_allclose(table[["low", "high"]].T, expected)


def test_another_horizon_changes_the_risk_and_not_the_group():
    model = saved("RiskGroups")
    own, early = predict_table(model, X), predict_table(model, X, horizon=6)
    pd.testing.assert_frame_equal(own, model.predict_table(X))
    assert_allclose(early["risk"], model.predict_risk(X, 6))
    assert early["group"].equals(own["group"])


def test_a_staging_gives_the_kaplan_meier_interval_of_each_group():
    lifelines = pytest.importorskip("lifelines")
    model = cf.EACCD(n_groups=3, horizon=36).fit(FACTORS, DEATH)
    table = predict_table(model, FACTORS)
    rows = table["group"] == 2
    fit = lifelines.KaplanMeierFitter().fit(trial["os_months"][rows], trial["died"][rows])
    expected = [1 - fit.predict(36), *(1 - fit.confidence_interval_.loc[:36].iloc[-1, ::-1])]
    assert_allclose(table.loc[rows, ["risk", "low", "high"]].iloc[0], expected)
    assert predict_table(model, {"node4": 0, "rx": None, "t": "T3"}).isna().all(axis=None)


def test_a_rule_behind_steps_needs_only_what_it_asks_for_and_averages_over_the_rest():
    steps, tree = rule().model_[:-1], rule().model_[-1]
    table = predict_table(rule(), X[tree.predictors_])
    assert_allclose(table["risk"], rule().predict_risk(X, 36))
    assert [*table["group"]] == [*tree.predict_class(steps.transform(X))]
    averaged = predict_table(rule(), X.drop(columns="nodes"), unknown="nodes")["risk"]
    assert_allclose(averaged, tree.predict_proba(steps.transform(X), unknown="nodes")[:, 1])
    assert not np.allclose(averaged, table["risk"])


def test_several_classes_each_get_a_risk():
    model = saved("Logistic")
    table = predict_table(model, X)
    assert_allclose(table[["risk_0", "risk_1", "risk_2"]], model.predict_proba(X))
    assert [*table["group"]] == [*model.predict(X)]


def test_a_model_of_a_matrix_takes_columns_by_position():
    matrix = X[["age", "nodes"]].to_numpy(float, na_value=np.nan)
    model = cf.BARTSurvival(**SHORT).fit(matrix, CAUSES)
    risk = predict_table(model, matrix, horizon=36, unknown=[1])["risk"]
    assert_allclose(risk, model.predict_risk(matrix, 36, unknown=[1]))


@pytest.mark.parametrize(
    ("name", "patients", "options", "message"),
    [
        ("Cox", X, {}, "needs horizon="),
        ("RiskGroups", X.rename(columns={"nodes": "node"}), {}, "no column 'nodes'.*'node'"),
        ("RiskGroups", X, {"unknown": "nods"}, "not a predictor.*'nodes'"),
        ("RiskGroups", X.assign(rx="A"), {}, "no level that the model knows"),
        ("RiskGroups", X.assign(nodes=np.nan), {}, "'nodes' is empty"),
        ("HorizonClassifier", X, {"horizon": 12}, "only cause 1 at the horizon of 36"),
        ("Firth", X, {"horizon": 12}, "no survival model"),
        ("CompleteCases", X, {"horizon": 12, "unknown": "t"}, "cannot average"),
    ],
)
def test_refusals(name, patients, options, message):
    with pytest.raises(ValueError, match=message):
        predict_table(saved(name), patients, **options)


def test_the_command_prints_csv_with_identifiers_as_they_were(tmp_path, capsys):
    patients = X[:3].assign(patient_id=["007", "010", "=1+1"], seen="03/04/2020")
    for rows, expected in (slice(2), ["007", "010"]), (slice(3), ["007", "010", "'=1+1"]):
        patients[rows].to_csv(file := tmp_path / "new.csv", index=False)
        assert main(["predict", str(SAVED / "v1" / "RiskGroups.crc"), str(file)]) == 0
        table = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"patient_id": str})
        assert [*table] == ["patient_id", "risk", "low", "high", "group"]
        assert [*table["patient_id"]] == expected
        assert_allclose(table["risk"], saved("RiskGroups").predict_risk(X[rows]), atol=1e-6)


def test_a_blank_identifier_leaves_the_others_whole_numbers(tmp_path, capsys):
    X[:2].assign(patient_id=["12", ""]).to_csv(file := tmp_path / "new.csv", index=False)
    assert main(["predict", str(SAVED / "v1" / "RiskGroups.crc"), str(file)]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("12,")


def test_the_command_names_its_own_flag_in_one_line(tmp_path, capsys):
    X.drop(columns="rx").to_csv(file := tmp_path / "new.csv", index=False)
    command = ["predict", str(SAVED / "v1" / "RiskGroups.crc"), str(file)]
    assert main(command) == 1
    out, err = capsys.readouterr()
    assert not out
    assert err.count("\n") == 1
    assert "--unknown" in err
    assert main([*command, "--unknown", "rx"]) == 0
