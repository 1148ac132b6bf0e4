import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

import crc_fast as cf
from crc_fast._core.outcomes import read_survival
from crc_fast.validation import CompleteCases, Encoder, Recalibrated, preprocess


@pytest.fixture(scope="module")
def cohort(trial):
    y = cf.outcome(trial["os_months"], trial["os_event"], "months")
    return trial[["age", "sex", "t", "nodes"]], y


@pytest.fixture(scope="module")
def cox(cohort):
    return cf.linear.Cox().fit(*cohort)


def test_scores_are_the_measures_of_the_frozen_model(cohort, cox):
    X, y = (part[::2] for part in cohort)
    risks = cox.predict_risk(X, 60)
    scores = cf.validate_external(cox, X[X.columns[::-1]].assign(other=1), y, horizon=60).scores
    for metric in cf.auc, cf.c_index, cf.brier:
        expected, found = metric(y, risks, horizon=60), scores.loc[metric.__name__]
        assert found[["value", "low"]].tolist() == pytest.approx([expected.value, expected.low])
    np.testing.assert_array_equal(cox.predict_risk(X, 60), risks)


def test_tcga_has_node_negative_patients_whom_the_trial_lacks(cox, shared):
    tcga = pd.read_csv(shared("data/tcga_coadread.csv")).dropna(subset=["OS.time", "stage"])
    tcga = tcga[tcga["stage"].str.match("stage ii")]
    X = pd.DataFrame({"age": tcga["age"], "t": tcga["pT"].str[:2], "nodes": tcga["nodes_positive"]})
    with pytest.raises(ValueError, match="another unit"):
        cf.validate_external(cox, X, cf.outcome(tcga["OS.time"], tcga["OS"]), unknown="sex")
    y = cf.outcome(tcga["OS.time"] / 30.44, tcga["OS"])
    result = cf.validate_external(cox, X, y, unknown="sex")
    assert result.support.iloc[0].tolist() == ["≤ 0", 2, (X["nodes"] == 0).sum()]


def test_support_and_the_cohorts_side_by_side(cohort, cox):
    X, y = cohort
    same = cf.validate_external(cox, X, y)
    assert same.support.empty
    assert same.cohorts["training"].tolist() == same.cohorts["external"].tolist()
    moved = X.assign(nodes=X["nodes"].mask(X.index < 300, 0), t=X["t"].mask(X.index < 250, "T1"))
    result = cf.validate_external(cox, moved, y)
    assert result.support.loc["nodes"].tolist() == ["≤ 0", 2, (moved["nodes"] == 0).sum()]
    assert result.support.loc["t"].tolist() == ["T1", 21, (moved["t"] == "T1").sum()]
    thin = (moved["nodes"] == 0) | (moved["t"] == "T1")
    assert result.predictions["supported"].tolist() == (~thin).tolist()


@pytest.mark.parametrize("empty", [False, True])
def test_a_lacking_predictor_is_averaged_over(cohort, cox, empty):
    X, y = cohort
    new = X.assign(nodes=np.nan) if empty else X.drop(columns="nodes")
    with pytest.warns(UserWarning, match="lacks 'nodes'"):
        result = cf.validate_external(cox, new, y, horizon=60)
    np.testing.assert_allclose(result.predictions["risk"], cox.predict_risk(X, 60, unknown="nodes"))
    assert "averaged over 'nodes'" in repr(result)


def test_any_model_is_averaged_over_its_training_values(trial):
    X, y = trial[["age", "node4"]], trial["died"]
    model = LogisticRegression().fit(X, y)
    with pytest.raises(ValueError, match="training="):
        cf.validate_external(model, X[["age"]], y, unknown="node4")
    result = cf.validate_external(model, X[["age"]], y, unknown="node4", training=(X, y))
    low, high = (model.predict_proba(X.assign(node4=k))[:, 1] for k in (0, 1))
    expected = low + X["node4"].mean() * (high - low)
    np.testing.assert_allclose(result.predictions["risk"], expected, atol=0.003)
    plain = cf.validate_external(model, X, y)
    assert plain.scores.loc["auc", "value"] == roc_auc_score(y, model.decision_function(X))
    assert "not compared" in repr(plain)


def test_refusals(cohort, cox):
    X, y = cohort
    for new, outcome, message in [
        (X, cf.outcome(y["months"], y["event"], "weeks"), "in months"),
        (X, cf.outcome(y["months"] / 12, y["event"]), "another unit"),
        (X, cf.outcome(y["months"] * 30.4, y["event"], "months"), "another unit"),
        (X.assign(t="p" + X["t"].astype(str)), y, "no level that the model knows"),
        (X.rename(columns={"age": "Age"}), y, "Rename"),
        (X.add_suffix("_"), y, "none of the model's predictors"),
        (X, y["event"], "cf.outcome"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            cf.validate_external(cox, new, outcome, horizon=5)


def test_recalibration_is_a_logistic_regression_on_the_logit(trial):
    X = trial[["age", "node4", "extent"]]
    model, y = LogisticRegression().fit(X, trial["died"]), trial["os_days"] < 700
    ours = Recalibrated(model).fit(X, y)
    logits = model.decision_function(X)[:, None]
    theirs = LogisticRegression(C=1e12, tol=1e-10).fit(logits, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(logits), atol=1e-5)
    shifted = Recalibrated(model, method="intercept").fit(X, y)
    assert (shifted.slope_, shifted.predict_proba(X)[:, 1].mean()) == pytest.approx((1, y.mean()))
    with pytest.raises(ValueError, match="cannot be rescaled"):
        Recalibrated(model).fit(X, ~y)


def test_a_recalibrated_survival_model_stands_in_for_the_original(cohort, cox):
    X, y = cohort[0], cf.outcome(cohort[1]["months"] / 2, cohort[1]["event"], "months")
    model = Recalibrated(cox, horizon=24).fit(X, y)
    before, after = (
        cf.validate_external(m, X, y, horizon=24).scores["value"] for m in (cox, model)
    )
    assert before["observed_expected"] > 1.5
    assert after[["observed_expected", "calibration_slope"]].tolist() == pytest.approx([1, 1])
    assert after["auc"] == pytest.approx(before["auc"])
    curves, risks = model.predict_survival(X, np.arange(25.0)), model.predict_risk(X, 24)
    np.testing.assert_allclose(curves[:, [0, -1]].T, [np.ones(len(X)), 1 - risks])
    np.testing.assert_allclose(model.predict_restricted_mean(X, 24), np.trapezoid(curves), atol=0.1)
    low, high = model.predict_interval(X, horizon=24, of="survival")
    assert ((low < 1 - risks) & (1 - risks < high)).all()
    held_out = cf.validate(model, X, y, horizon=24, random_state=0).scores["value"]
    assert held_out["observed_expected"] == pytest.approx(1, abs=0.02)


def test_training_may_be_the_whole_table(trial):
    X, y = trial[["node4", "age"]], trial["died"]
    model = LogisticRegression().fit(X, y)
    exact, whole = (
        cf.validate_external(model, trial[["age", "sex"]], y, unknown="node4", training=(old, y))
        for old in (X, trial)
    )
    assert repr(whole) == repr(exact)
    with pytest.raises(ValueError, match="training has no column 'node4'"):
        cf.validate_external(model, X, y, training=(X[["age"]], y))
    with pytest.raises(ValueError, match="cannot average"):  # with no warning that it will
        cf.validate_external(model, X[["age"]], y)


def test_encoding_and_imputing_by_hand():
    X = pd.DataFrame({"x": [1, 2, 9, np.nan], "site": ["left", "Left", "right", None]})
    assert Encoder().fit_transform(X).to_dict("list") == {
        "x": [1, 2, 9, 2],
        "site=right": [0, 0, 1, 0],
    }
    own = Encoder(impute="category").fit_transform(X)
    assert own[["x missing", "site missing"]].to_numpy().tolist() == [[0, 0]] * 3 + [[1, 1]]
    steps = preprocess(impute="neighbours", n_neighbours=1, power=True).fit(X[:3])
    filled = steps.transform(pd.DataFrame({"x": [8.0], "site": [None]}))
    assert filled["site=right"].item() == pytest.approx(np.sqrt(2))
    with pytest.warns(UserWarning, match="'rectum'"):
        new = Encoder().fit(X).transform(X.assign(site="rectum"))
    assert new["site=right"].tolist() == pytest.approx([1 / 3] * 4)


@pytest.mark.parametrize("power", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_scaling_matches_scikit_learn(trial, power, scale):
    X = trial[["sex", "age", "nodes"]].assign(age=trial["age"] - 60, same=1).astype(float)
    old, expected = X[:500], X[500:].copy()
    for name in X:
        if (powered := power and name in ("age", "nodes")) or scale:
            theirs = PowerTransformer() if powered else StandardScaler()
            expected[[name]] = theirs.fit(old[[name]]).transform(expected[[name]])
    steps = preprocess(impute=None, power=power, scale=scale).fit(old)
    pd.testing.assert_frame_equal(steps.transform(X[500:]), expected, check_column_type=False)
    assert steps.get_feature_names_out().tolist() == [*X]


def test_complete_cases_leave_the_others_unscored_and_say_so(cohort, trial):
    X, y = cohort[0], trial["died"]
    model, whole = make_pipeline(preprocess(), LogisticRegression()), X["nodes"].notna()
    risks = CompleteCases(model).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(risks[whole], model.fit(X[whole], y[whole]).predict_proba(X[whole]))
    result = cf.validate(CompleteCases(model), X, y, cv=2)
    assert result.predictions["risk"].notna().tolist() == whole.tolist()
    assert "18 patients got no risk" in repr(result)
    with pytest.raises(ValueError, match="no column 'nodes'"):
        CompleteCases(model).fit(X, y).predict_proba(X.drop(columns="nodes"))


def test_a_classifier_is_judged_on_censored_patients_too(cohort, trial):
    X, y = trial[["age", "node4"]], cohort[1]
    model = LogisticRegression().fit(X, np.where(trial["died"], "dead", "survived"))
    with pytest.raises(ValueError, match="which class"):
        cf.validate_external(model, X, y, horizon=80)
    with pytest.raises(ValueError, match="needs horizon"):
        cf.validate_external(model, X, y, target="dead")
    scores = cf.validate_external(model, X, y, horizon=80, target="dead").scores
    expected = cf.brier(y, model.predict_proba(X)[:, 0], horizon=80).value
    assert scores.loc["brier", "value"] == pytest.approx(expected)


def test_a_wrapper_averages_as_the_model_inside_does(cohort):
    X, y = cohort
    options = {"horizon": 60, "unknown": "sex", "training": cohort}
    bart = cf.BARTClassifier(n_trees=5, n_burn=10, n_draws=10, n_chains=1)
    for wrapper in (
        cf.RiskGroups(make_pipeline(preprocess(), LogisticRegression()), horizon=60, cv=2),
        cf.validation.HorizonClassifier(bart, horizon=60),
    ):
        outer, inner = (
            cf.validate_external(model, X.drop(columns="sex"), y, **options).predictions["risk"]
            for model in (wrapper.fit(X, y), wrapper.model_)
        )
        np.testing.assert_array_equal(outer, inner)


def test_recalibration_does_not_guess_which_class_is_the_event(cohort):
    X, y = cohort
    fate = np.where(y["event"], "died", "survived")
    model = make_pipeline(preprocess(), LogisticRegression()).fit(X, fate)
    with pytest.raises(ValueError, match="is the event"):
        Recalibrated(model, horizon=60, method="intercept").fit(X, y)


def test_a_difference_in_competing_causes_is_noted(cohort, cox):
    X, y = cohort
    time, event, unit = read_survival(y)
    causes = cf.outcome(time, (event > 0) * (1 + (X["age"] > 70)), unit)
    one, competing = cf.outcome(time, event > 0, unit), cf.linear.Cox().fit(X, causes)

    def notes(model, y):
        return " ".join(cf.validate_external(model, X, y, horizon=36).notes)

    assert "The model has competing causes" in notes(competing, one)
    assert "This outcome has competing causes" in notes(cf.linear.Cox().fit(X, one), causes)
    assert "competing" not in notes(competing, causes) + notes(cox, y)
