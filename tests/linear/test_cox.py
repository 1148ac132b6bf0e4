"""The figures are from R's survival 3.8, on the colon trial."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import crc_fast as cf
from crc_fast.linear import Cox


@pytest.fixture(scope="module")
def deaths(trial):
    """Whole months, so that many times are tied."""
    return trial[["rx", "age", "nodes"]], cf.outcome(np.ceil(trial["os_months"]), trial["died"])


@pytest.fixture(scope="module")
def competing(trial):
    event = np.where(trial["recurred"], 1, 2 * trial["died"])
    return trial[["rx", "age", "node4"]], cf.outcome(trial["recurrence_days"], event, unit="days")


def test_coefficients_match_coxph(deaths):
    table = Cox().fit(*deaths).hazard_ratios()
    assert table["term"].tolist() == ["Lev+5FU", "Obs", "per unit", "per unit", "(missing)"]
    coefficients = [-0.32625167, 0.06283321, 0.00502631, 0.09215991, 0.64510011]
    assert_allclose(table["coefficient"], coefficients, rtol=1e-5)
    assert_allclose(table["se"], [0.1201828, 0.1105553, 0.00397974, 0.00884138, 0.3067724], 1e-5)


def test_curves_match_survfit(deaths):
    model, X = Cox().fit(*deaths), deaths[0][:3]
    expected = [[0.9369645, 0.9514221, 0.8754803], [0.6348117, 0.7064130, 0.3952898]]
    assert_allclose(model.predict_survival(X, [12, 60]).T, expected, atol=1e-6)
    assert_allclose(model.predict_restricted_mean(X, 60), [48.033876, 50.509796, 39.025978], 1e-6)
    low, high = np.array([[0.565702, 0.656194, 0.327356], [0.695944, 0.750722, 0.462361]])
    assert_allclose(model.predict_interval(X, horizon=60, of="survival"), [low, high], atol=1e-4)
    assert_allclose(model.predict_interval(X, horizon=60), [1 - high, 1 - low], atol=1e-4)


def test_splines_match_natural_splines_with_the_same_knots(trial, deaths):
    model = Cox(splines="age").fit(trial[["age", "sex"]], deaths[1])
    score = model.predict({"age": [20, 45, 60, 90], "sex": [1] * 4})
    assert_allclose(score - score[2], [0.6521266, -0.0142483, 0, 0.0375111], atol=1e-5)
    assert model.wald_tests()["df"].tolist() == [3, 1]


def test_ridge_matches_coxph(trial, deaths):
    X = trial[["age", "nodes"]].fillna(2)
    model = Cox(ridge=50 * 929 / 928).fit(X, deaths[1])  # R's deviation divides by n − 1
    assert_allclose(model.hazard_ratios()["coefficient"], [0.00415336, 0.08732177], rtol=2e-4)


def test_competing_causes_match_the_product_of_matrix_exponentials(competing):
    model, X = Cox().fit(*competing), competing[0][:3]
    table = model.hazard_ratios().query("cause == 2")
    assert_allclose(table["coefficient"], [0.1413691, 0.2864051, 0.0847387, 0.6556633], 1e-4)
    assert_allclose(table["se"], [0.4094982, 0.4208658, 0.0192768, 0.3723089], 1e-4)
    assert_allclose(model.predict_risk(X, 1826), [0.6129427, 0.3041071, 0.7355597], atol=1e-6)
    assert_allclose(model.predict_risk(X, 1826, 2), [0.0066332, 0.0264412, 0.0600477], atol=1e-6)


def test_competing_risks_and_their_errors_match_a_multistate_coxph(competing):
    """R gives no errors for this model, so they are the delta method on its numerical slopes.

    Those are in the coefficients, by `init=`, and in each step of the hazards. The ties are broken,
    since with Efron's, R's multistate hazards differ from those that it gives for each cause alone.
    """
    X, y = competing
    model = Cox().fit(X, cf.outcome(y["days"] + np.arange(len(y)) / 1000, y["event"]))

    def error(value, low, high):  # behind a 95% interval on the log–log scale
        return np.abs(value * np.log(value) * np.log(np.log(low) / np.log(high))) / 3.919928

    for cause, expected, se in [
        (1, [0.6129874, 0.3040948, 0.7355732], [0.0456518, 0.0252789, 0.0387192]),
        (2, [0.0066262, 0.0264318, 0.0600779], [0.0040673, 0.0083574, 0.0230543]),
    ]:
        risk = model.predict_risk(X[:3], 1826, cause)
        low, high = model.predict_interval(X[:3], horizon=1826, cause=cause)
        assert_allclose(risk, expected, atol=1e-6)
        assert_allclose(error(1 - risk, 1 - low, 1 - high), se, rtol=0.01)
    mean = model.predict_restricted_mean(X[:3], 1826)
    low, high = model.predict_interval(X[:3], horizon=1826, of="restricted_mean")
    assert_allclose(mean, [996.99095, 1410.80721, 725.07701], rtol=1e-6)
    se = 1826 * error(mean / 1826, low / 1826, high / 1826)
    assert_allclose(se, [68.248295, 34.273261, 60.323630], rtol=1e-3)


def test_causes_and_survival_add_up_with_events_at_time_zero(competing):
    X, y = competing
    model = Cox().fit(X, cf.outcome(y["days"] // 365, y["event"]))
    times = [0, 0.5, 1, 4, 9]
    first, second = (model.predict_incidence(X, times, cause) for cause in (1, 2))
    assert_allclose(first + second + model.predict_survival(X, times), 1)
    assert (first[:, 0] > 0).all()
    assert (np.diff(first) >= 0).all()


@pytest.mark.parametrize("of", ["risk", "survival", "restricted_mean"])
def test_intervals_cover_the_truth(of):
    rng, patient, covered, scaled = np.random.default_rng(0), np.array([[1.0]]), [], []
    ours, total = np.exp(0.7), np.exp(0.7) + np.exp(-0.5)
    truth = {"survival": np.exp(-total / 2), "restricted_mean": -np.expm1(-total / 2) / total}
    truth["risk"] = ours * truth["restricted_mean"]
    for _ in range(60):
        x = rng.normal(size=150)
        times = rng.exponential([np.full(150, 2), np.exp(-0.7 * x), np.exp(0.5 * x)])
        model = Cox().fit(
            x[:, None],
            cf.outcome(times.min(0).clip(max=0.6), times.argmin(0) * (times.min(0) < 0.6)),
        )
        (low,), (high,) = model.predict_interval(patient, horizon=0.5, of=of)
        covered.append(low < truth[of] < high)
        scaled.append(((low + high) / 2 - truth[of]) / ((high - low) / 3.92))
    assert np.mean(covered) > 0.87
    assert 0.8 < np.std(scaled) < 1.25


def test_a_weight_is_a_repeated_row(deaths):
    X, y = deaths
    counts = np.arange(len(y)) % 3
    rows = np.arange(len(y)).repeat(counts)
    weighted, repeated = Cox().fit(X, y, counts), Cox().fit(X.iloc[rows], y[rows])
    assert_allclose(weighted.predict_risk(X, 60), repeated.predict_risk(X, 60))


def test_idle_columns_are_noted_and_change_nothing(deaths):
    X, y = deaths
    arm = pd.Categorical(X["rx"], ["none", "Obs", "Lev", "Lev+5FU"], ordered=True)
    wide = X.assign(rx=arm, constant=0.1, months=X["age"] * 12 + 6, blank=np.nan, one="a")
    model = Cox().fit(wide, y)
    assert_allclose(model.predict_risk(wide, 60), Cox().fit(X, y).predict_risk(X, 60), rtol=1e-6)
    table = model.hazard_ratios()
    assert table["reference"][0] == "Obs"
    assert table["predictor"][table["note"] != ""].tolist() == ["constant", "months"]
    assert table["hazard_ratio"].isna().sum() == 2


def test_strongly_correlated_columns_converge(trial, competing):
    y = cf.outcome(competing[1]["days"], trial["recurred"])
    X = trial[["t", "n", "age", "nodes"]]
    simple, rich = (Cox(splines=s).fit(X, y).hazards_.causes[0].coefficients for s in (None, True))
    assert rich.log_likelihood > simple.log_likelihood


def test_a_level_without_events_is_named(deaths):
    X, y = deaths
    X = X.assign(spared=np.where(~y["event"] & (X.index < 40), "yes", "no"))
    with pytest.warns(ConvergenceWarning, match="spared: yes"):
        table = Cox().fit(X, y).hazard_ratios()
    assert table["note"].tolist() == [""] * 5 + ["no finite estimate"]
    assert Cox(ridge=1).fit(X, y).hazard_ratios()["hazard_ratio"].notna().all()


def test_unknown_values_take_the_mean_log_hazard(deaths):
    X, y = deaths
    model, patient = Cox(reference={"rx": "obs"}).fit(X, y), {"age": 50, "nodes": 3}
    mean = model.predict(X.assign(**patient)).mean()
    assert model.predict(patient, unknown="rx") == pytest.approx(mean)
    for value, message in ("new", "levels that training did not"), (None, "had none in training"):
        with pytest.warns(UserWarning, match=message):
            assert model.predict(patient | {"rx": value}) == pytest.approx(mean)
    with pytest.raises(ValueError, match="pass unknown="):
        model.predict(patient)


def test_the_state_does_not_follow_single_patients(deaths):
    X, y = deaths
    assert (
        Cox().fit(X[:100], y[:100]).hazards_.causes[0].centres.shape[0]
        == y[:100]["event"].sum() // 10
    )


def test_bad_input_is_refused(competing):
    X, y = competing
    model = Cox().fit(X, y)
    for call, message in [
        (lambda: model.predict_risk(X, 4000), "past the end of follow-up"),
        (lambda: model.predict_survival(X, [1, -1]), "0 or more"),
        (lambda: model.predict_risk(X, 100, cause=3), "cause must be"),
        (lambda: model.predict(X, unknown="Age"), "Did you mean 'age'"),
        (lambda: Cox(splines="rx").fit(X, y), "needs numbers"),
        (lambda: Cox(reference={"rx": "none"}).fit(X, y), "reference of 'rx'"),
        (lambda: Cox().fit(X, y[::-1]), "another order"),
        (lambda: Cox().fit(X, cf.outcome(y["days"], 0 * y["event"])), "censored"),
        (lambda: Cox().fit(np.eye(20), y[:20]), "ridge="),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_explanations_and_searches(competing):
    X, y = competing
    model = GridSearchCV(Cox(), {"ridge": [0, 1]}, cv=2).fit(X, y)
    importance = cf.permutation_importance(model, X, y, horizon=1826, n_repeats=2, random_state=0)
    assert importance["importance"].idxmax() == "node4"
    curve = cf.partial_dependence(model, X, "node4", horizon=1826, cause=2)
    direct = model.best_estimator_.predict_risk(X.assign(node4=1), 1826, 2)
    assert curve["mean"].iloc[-1] == pytest.approx(direct.mean())


def test_it_matches_lifelines(deaths):
    X, y = deaths[0][["age"]].assign(treated=deaths[0]["rx"] == "Lev+5FU"), deaths[1]
    peer = CoxPHFitter().fit(X.assign(time=y["time"], event=y["event"]), "time", "event")
    table = Cox().fit(X, y).hazard_ratios()
    assert_allclose(table[["coefficient", "se"]], peer.summary[["coef", "se(coef)"]], rtol=1e-4)


def test_merging_the_steps_of_a_long_curve_changes_next_to_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 2))
    times = rng.exponential(np.exp(X @ [[0, 1, 0], [0, 0, -1]]))
    model = Cox().fit(X, cf.outcome(times.min(axis=1), times.argmin(axis=1)))

    def answers():
        return np.c_[
            model.predict_incidence(X[:50], [0.1, 1], 2),
            model.predict_restricted_mean(X[:50], 1),
            np.transpose(model.predict_interval(X[:50], horizon=1)),
        ]

    merged = answers()
    monkeypatch.setattr("crc_fast.linear.incidence.MAX_STEPS", 10**6)
    assert 0 < np.abs(merged - answers()).max() < 1e-4
