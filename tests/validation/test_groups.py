"""The figures are from R's survival 3.8: the colon trial, grouped as 0–1, 2–4 and 5+ nodes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import crc_fast as cf
from crc_fast.linear import Cox
from crc_fast.linear.risk_sets import RiskSets
from crc_fast.metrics import significance
from crc_fast.validation import CompleteCases, HorizonClassifier, RiskGroups, Screen


@pytest.fixture(scope="module")
def cohort(trial):
    cohort = trial.dropna(subset="nodes")
    return cohort.assign(band=pd.cut(cohort["nodes"], [-1, 1, 4, 99], labels=False))


@pytest.fixture(scope="module")
def deaths(cohort):
    return cf.outcome(np.ceil(cohort["os_months"]), cohort["died"], unit="months")


@pytest.fixture(scope="module")
def groups(cohort, deaths):
    groups = RiskGroups(Cox(), thresholds=[0.33, 0.55], horizon=60, random_state=0)
    assert_array_equal(groups.fit_predict(cohort[["band"]], deaths), cohort["band"] + 1)
    return groups


@pytest.fixture(scope="module")
def result(groups, cohort, deaths):
    return groups.assess(cohort, deaths, covariates=["age", "rx"], stage=cohort["extent"] >= 3)


def rows(table, analysis, stage="all"):
    return table[(table["analysis"] == analysis) & (table["stage"] == stage)]


def test_curves_and_log_rank_match_survfit_and_survdiff(result):
    survival = [
        [0.7171781, 0.6093356, 0.3189655],
        [0.7664471, 0.6551092, 0.3793478],
        [0.6600308, 0.5597733, 0.2600056],
    ]
    assert_allclose(1 - result.summary[["observed", "low", "high"]][:3].T, survival, atol=1e-6)
    assert result.curves["high"].at(60).value == pytest.approx(0.3189655)
    tests = result.log_rank.set_index(["stage", "group", "reference"])["statistic"]
    keys = [("all", "all", ""), ("all", "high", "intermediate"), ("False", "all", "")]
    assert_allclose(tests[keys], [108.4517, 62.22548, 32.28853], rtol=1e-6)


@pytest.mark.parametrize(
    ("analysis", "stage", "coefficients", "errors", "drift"),
    [
        ("pairwise", "all", [0.331298, 1.170798, 0.8395], [0.126696, 0.128734, 0.108183], 5.01782),
        ("trend", "all", [0.617698], [0.0670061], 6.247196),
        ("pairwise, adjusted", "all", [0.338717, 1.193052], [0.127023, 0.129661], 4.468255),
        ("pairwise", "False", [0.0814953, 1.762329], [0.414741, 0.419019], 0.1995995),
    ],
)
def test_hazard_ratios_match_coxph_and_cox_zph(
    result, analysis, stage, coefficients, errors, drift
):
    table = rows(result.hazard_ratios, analysis, stage)[: len(errors)]
    assert_allclose(table[["coefficient", "se"]].T, [coefficients, errors], rtol=1e-4)
    assert_allclose(rows(result.proportional_hazards, analysis, stage)["statistic"], drift, 2e-4)


def test_risk_by_stage_matches_anova(result):
    assert_allclose(result.interaction[["statistic", "df"]], [[4.3159, 2], [1.537, 1]], atol=1e-3)
    last = rows(result.hazard_ratios, "risk × stage", "True").iloc[-1]
    assert (last["group"], last["reference"]) == ("high", "low in False")
    assert last["coefficient"] == pytest.approx(1.739891, rel=1e-4)


def test_censoring_at_the_horizon(groups, cohort, deaths):
    result = groups.assess(cohort, deaths, horizon=36, censor=True)
    assert_allclose(result.hazard_ratios["coefficient"][:2], [0.3095551, 1.2412102], rtol=1e-5)
    assert result.summary["predicted"].isna().all()


def test_competing_causes(groups, cohort):
    event = np.where(cohort["recurred"], 1, 2 * cohort["died"])
    result = groups.assess(cohort, cf.outcome(np.ceil(cohort["dfs_months"]), event))
    assert result.curves["low"].kind == "cumulative incidence"
    assert_allclose(result.summary["observed"], [0.3554394, 0.4449733, 0.6982759], rtol=1e-6)
    assert_allclose(result.hazard_ratios["coefficient"][:2], [0.3139091, 1.0773638], rtol=1e-5)


def test_training_patients_are_judged_out_of_fold(deaths):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(deaths), 5)))
    memory = ExtraTreesClassifier(10)
    groups = RiskGroups(memory, thresholds=[0.5], horizon=60, random_state=0).fit(noise, deaths)
    y = np.asarray(deaths)
    assert cf.c_index(y, groups.predict(noise)).value > 0.7
    assert abs(cf.c_index(y, groups.held_out_["risk"].to_numpy()).value - 0.5) < 0.05
    part = np.arange(500)[::-1]
    for chosen, X in (slice(None), noise), (part, noise.iloc[part].reset_index(drop=True)):
        result, group = groups.assess(X, y[chosen]), groups.held_out_["group"].cat.codes.to_numpy()
        assert result.n_held_out == len(X)
        assert_array_equal(result.summary["events"], np.bincount(group[chosen], y["event"][chosen]))
    assert groups.assess(noise + 1, y).n_held_out == 0
    with pytest.raises(ValueError, match="training patients"):
        groups._without_patients().assess(noise, y)
    with pytest.raises(ValueError, match="training patients"):
        groups.assess(noise[::-1].reset_index(drop=True), cf.outcome(y["months"] + 1, y["event"]))
    with pytest.raises(ValueError, match="knows only"):
        groups.predict_risk(noise, 12)


def test_quantiles_are_frozen_and_the_model_shows_through(cohort, deaths):
    X = cohort[["age", "nodes", "rx"]]
    groups = RiskGroups(Cox(), horizon=60, random_state=0).fit(X, deaths)
    assert np.ptp(groups.held_out_["group"].value_counts().to_numpy()) <= 2
    table, model = groups.predict_table(X), Cox().fit(X, deaths)
    assert_allclose(table["risk"], model.predict_risk(X, 60))
    assert_allclose(table[["low", "high"]].T, model.predict_interval(X, horizon=60))
    assert_allclose(
        groups.predict_risk(X, 12, unknown="rx"), model.predict_risk(X, 12, unknown="rx")
    )
    worst = (X["nodes"] > 10).to_numpy()
    assert (groups.predict(X[worst]) == 3).all()
    result = groups.assess(X[worst].assign(age=60), deaths[worst], stage="rx")
    assert result.summary["patients"][:3].tolist() == [0, 0, worst.sum()]
    assert result.log_rank["p_value"].isna().all()


def test_a_class_outcome(cohort, deaths):
    X, y = cohort[["age", "nodes"]], cohort["recurred"].map({0: "well", 1: "ill"})
    model = make_pipeline(StandardScaler(), LogisticRegression())
    groups = RiskGroups(model, quantiles=[0.8], target="ill", random_state=0).fit(X, y)
    rates = (y == "ill").groupby(groups.held_out_["group"], observed=True).mean()
    assert_allclose(groups.assess(X, y).summary["observed"], rates)
    assert groups.assess(X, deaths, horizon=60).hazard_ratios["low"][0] > 1
    assert groups.predict_table(X)["low"].isna().all()
    with pytest.raises(ValueError, match=r"'ill', 'well'\. Pass target="):  # not the later word
        RiskGroups(model).fit(X, y)


def test_a_patient_who_cannot_be_scored_has_no_group(trial, cohort, deaths):
    groups = RiskGroups(CompleteCases(Cox()), horizon=60).fit(cohort[["age", "nodes"]], deaths)
    assert_array_equal(np.isnan(groups.predict(trial)), trial["nodes"].isna())
    assert_array_equal(groups.predict_table(trial)["group"].isna(), trial["nodes"].isna())


def test_bad_input_is_refused(groups, cohort, deaths):
    X = cohort[["age"]]
    for options, message in [
        ({"horizon": None}, "needs horizon="),
        ({"thresholds": [20, 40]}, "between 0 and 1"),
        ({"n_groups": 2, "thresholds": [0.5]}, "only one"),
        ({"labels": ["a", "b"]}, "3 different"),
    ]:
        with pytest.raises(ValueError, match=message):
            RiskGroups(Cox(), **({"horizon": 60} | options)).fit(X, deaths)
    with pytest.raises(TypeError, match="probabilities"):
        RiskGroups(LinearSVC()).fit(X, cohort["died"])
    with pytest.raises(ValueError, match="times in months"):
        groups.assess(cohort, cf.outcome(cohort["os_days"], cohort["died"], unit="days"))


def test_equal_patients_are_not_sorted_by_fold(cohort, deaths):
    for name, n_groups in ("node4", 2), ("band", 3):
        groups = RiskGroups(Cox(), n_groups=n_groups, horizon=60, random_state=0)
        assert_array_equal(groups.fit_predict(cohort[[name]], deaths), cohort[name] + 1)
        assert_array_equal(groups.predict(cohort), cohort[name] + 1)
    with pytest.raises(ValueError, match="same risk"):
        RiskGroups(Cox(), horizon=60, random_state=0).fit(cohort[["node4"]], deaths)


def test_a_new_cohort_must_have_the_same_unit_and_levels(cohort, deaths):
    groups = RiskGroups(Cox(), horizon=60, random_state=0).fit(cohort[["age", "rx"]], deaths)
    new = cohort.assign(age=cohort["age"] + 0.5)
    with pytest.raises(ValueError, match="another unit"):
        groups.assess(new, cf.outcome(new["os_days"], new["died"]))
    with pytest.raises(ValueError, match="no level that the model knows"):
        groups.assess(new.assign(rx="FOLFOX"), deaths)
    assert groups.assess(new.assign(rx="FOLFOX"), deaths, unknown="rx").n_held_out == 0


def test_an_overlapping_cohort_keeps_its_out_of_fold_groups(cohort, deaths):
    X = cohort[["age", "nodes"]]
    groups = RiskGroups(Cox(), horizon=60, random_state=0).fit(X[:700], deaths[:700])
    assert groups.assess(X[100:], deaths[100:]).n_held_out == 600
    assert groups.assess(X[700:].reset_index(drop=True), deaths[700:]).n_held_out == 0


def test_a_tiny_stage_alone_loses_its_adjusted_ratios(groups, cohort, deaths, result):
    tiny = cohort.index.isin(cohort[cohort["died"] == 1].groupby("band").head(1).index)
    ratios = groups.assess(cohort, deaths, covariates=["age", "rx"], stage=tiny).hazard_ratios
    lost = rows(ratios, "pairwise, adjusted", "True")
    assert lost["note"].tolist() == ["too few patients"] * 3
    assert lost["hazard_ratio"].isna().all()
    assert rows(ratios, "pairwise, adjusted", "False")["hazard_ratio"].notna().sum() == 3
    whole = [rows(t, "pairwise, adjusted")["hazard_ratio"] for t in (ratios, result.hazard_ratios)]
    assert_allclose(*whole)


def test_a_group_that_is_never_at_risk_has_no_say_in_the_log_rank():
    def log_rank(group, time, case):
        return significance.log_rank(*RiskSets(time, case).tally(group))

    group, time = np.array([0, 1, 1, 1, 2, 2, 2]), np.array([1, 2, 3, 5, 3, 6, 7])
    case = time > 1
    assert log_rank(group, time, case) == pytest.approx(log_rank(group[1:], time[1:], case[1:]))
    assert log_rank(group, time, case)[1] == 1
    assert log_rank(group[:4], time[:4], case[:4])[1] == log_rank(group, time, time < 0)[1] == 0


def test_a_horizon_classifier_without_probabilities_is_judged_by_its_score(cohort, deaths):
    model = make_pipeline(StandardScaler(), HorizonClassifier(LinearSVC(), horizon=60))
    found = cf.validate(model, cohort[["band"]], deaths, horizon=60, random_state=0)
    expected = cf.validate(Cox(), cohort[["band"]], deaths, horizon=60, random_state=0)
    assert not found.probabilities
    assert found.scores.loc["auc", "value"] == pytest.approx(expected.scores.loc["auc", "value"])


@pytest.mark.parametrize("absent", ["nodes", "sex"])
def test_an_absent_column_is_averaged_over_through_a_selector(cohort, deaths, absent):
    X, model = cohort[["nodes", "extent", "sex"]], make_pipeline(Screen(methods="lasso_cv"), Cox())
    groups = RiskGroups(model, horizon=60, random_state=0).fit(X, deaths)
    screen, cox = groups.model_
    assert (absent in screen.selected_) == (absent == "nodes")
    expected = cox.predict_risk(X, 60, unknown=[*{absent} & {*screen.selected_}])
    X = X.drop(columns=absent)
    table = groups.predict_table(X, unknown=absent)
    assert_allclose(table["risk"], expected)
    assert (table["low"] <= table["risk"]).all()
    assert_allclose(1 - groups.predict_survival(X, [60], unknown=absent)[:, 0], expected)
    found = cf.validate_external(groups, X, deaths, horizon=60, unknown=absent)
    assert_allclose(found.predictions["risk"], expected)


def test_a_group_with_no_events_gets_no_interval(trial):
    X, y = trial[["age", "nodes"]], cf.outcome(trial["os_months"], trial["os_event"])
    groups = cf.RiskGroups(cf.linear.Cox(), horizon=60, random_state=0).fit(X, y)
    summary = groups.assess(X, y, horizon=0.1).summary
    assert (summary["observed"] == 0).all()
    assert summary[["low", "high"]].isna().all(axis=None)
