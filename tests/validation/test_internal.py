import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import crc_fast as cf
from crc_fast.validation import HorizonClassifier, compare_learners, tree_curve

QUICK = {"n_burn": 30, "n_draws": 30, "n_chains": 1}


@pytest.fixture(scope="module")
def data(trial):
    y = cf.outcome(trial["os_months"], trial["os_event"], "months")
    return trial[["age", "extent", "node4"]], trial["died"], y


class Incidence(BaseEstimator):
    """A survival model with no predictors."""

    def fit(self, X, y):
        self.y_ = y
        return self

    def predict_risk(self, X, horizon, cause=1):
        event, time = (self.y_[name] for name in self.y_.dtype.names)
        return np.full(len(X), ((event == cause) & (time <= horizon)).mean())


def test_folds_match_scikit_learn(data):
    (X, y, _), model = data, LogisticRegression()
    cv = RepeatedStratifiedKFold(n_splits=4, n_repeats=2, random_state=0)
    result = cf.validate(model, X, y, cv=cv)
    theirs = cross_val_score(model, X, y, cv=cv, scoring="roc_auc")
    assert result.scores.loc["auc", "value"] == pytest.approx(theirs.mean())
    assert result.scores.loc["auc", "se"] >= np.sqrt((1 / 8 + 1 / 3) * theirs.var(ddof=1)) - 1e-4
    first = cross_val_predict(model, X, y, cv=list(cv.split(X, y))[:4], method="predict_proba")
    risks = result.predictions.pivot(index="row", columns="repeat", values="risk")
    np.testing.assert_allclose(risks[0], first[:, 1])
    brier = np.mean([brier_score_loss(y, risks[k]) for k in risks])
    assert result.scores.loc["brier", "value"] == pytest.approx(brier)
    pooled = np.mean([roc_auc_score(y, risks[k]) for k in risks])
    assert result.pooled.loc["auc", "value"] == pytest.approx(pooled)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("survival", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"n_repeats": 2},
        {"cv": "splits", "n_repeats": 3, "test_size": 0.5},
        {"cv": "loo"},
        {"cv": "centres", "groups": np.arange(60) % 3},
        {"cv": "bootstrap", "n_repeats": 5},
    ],
)
def test_no_predictors_score_a_half(data, options, survival):
    X, died, y = (part[:60] for part in data)
    model, y, horizon = (Incidence(), y, 60) if survival else (DummyClassifier(), died, None)
    scores = cf.validate(model, X, y, horizon=horizon, random_state=0, **options).scores
    assert scores.loc[["auc", "c_index"][: 1 + survival], "value"].tolist() == pytest.approx(
        [0.5] * (1 + survival)
    )


def test_pooling_leave_one_out_scores_nothing(data):
    result = cf.validate(DummyClassifier(), data[0][:40], data[1][:40], cv=LeaveOneOut())
    assert result.pooled.loc["auc", "value"] == 0
    assert result.predictions["row"].tolist() == [*range(40)]


def test_selection_among_noise_does_not_leak():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 500)), rng.random(200) < 0.5
    model = make_pipeline(SelectKBest(k=20), LogisticRegression())
    honest = cf.validate(model, X, y, n_repeats=3, random_state=0).scores.loc["auc"]
    leaky = cf.validate(model[-1], model[0].fit_transform(X, y), y, random_state=0)
    assert abs(honest["value"] - 0.5) < 0.08
    assert honest["low"] < 0.5 < honest["high"]
    assert leaky.scores.loc["auc", "value"] > 0.75


def test_the_bootstrap_follows_its_definition():
    rng, seen = np.random.default_rng(0), []
    X, y = rng.normal(size=(120, 4)), rng.random(120) < 0.4

    class Watched(LogisticRegression):
        def fit(self, rows, labels):
            seen.append((rows, labels, self))
            return super().fit(rows, labels)

    scores = cf.validate(Watched(), X, y, cv="bootstrap", n_repeats=8, random_state=0, n_jobs=1)
    own, whole = np.transpose(
        [
            [roc_auc_score(b, model.decision_function(a)) for a, b in [(rows, labels), (X, y)]]
            for rows, labels, model in seen
        ]
    )
    expected = whole[-1] - (own - whole)[:-1].mean()
    assert scores.scores.loc["auc", "value"] == pytest.approx(expected)
    with pytest.warns(UserWarning, match="too closely"):
        cf.validate(DecisionTreeClassifier(), X, y, cv="bootstrap", n_repeats=8, random_state=0)


def test_survival_at_two_horizons_matches_the_measures(data):
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis()
    X, y = data[0][:400], np.asarray(data[2])[:400]
    result = cf.validate(cox, X, y, horizon=[24, 60], cv=2, random_state=0)
    late, scores = result.predictions.query("horizon == 60"), result.scores.query("horizon == 60")
    parts = [part for _, part in late.groupby("fold")]
    for metric in cf.auc, cf.c_index:
        values = [metric(y[p["row"]], p["risk"], horizon=60).value for p in parts]
        assert scores.loc[metric.__name__, "value"] == pytest.approx(np.mean(values))
    brier = cf.brier(y, late["risk"], horizon=60).value
    assert scores.loc["brier", "value"] == pytest.approx(brier)
    slope = result.calibration(horizon=60).slope.value
    assert scores.loc["calibration_slope", "value"] == pytest.approx(slope)
    train, test = (part["row"] for part in parts)
    curves = cox.fit(X.iloc[train], y[train]).predict_survival_function(X.iloc[test])
    np.testing.assert_allclose(parts[1]["risk"], [1 - curve(60) for curve in curves])


@pytest.mark.parametrize("model", [LogisticRegression(), cf.BARTClassifier(n_trees=5, **QUICK)])
def test_a_classifier_is_not_biased_by_censoring(model):
    rng = np.random.default_rng(0)
    x, censoring = rng.integers(2, size=(6000, 1)), rng.exponential(1, 6000)
    time, cause = rng.exponential(1 / (0.5 + x[:, 0])), rng.integers(1, 3, 6000)
    y = cf.outcome(np.minimum(time, censoring), cause * (time < censoring))
    result = cf.validate(model, x, y, horizon=1, cause=2, cv=2, random_state=0)
    risks = result.predictions.groupby(x[:, 0])["risk"].mean()
    np.testing.assert_allclose(risks, (1 - np.exp([-0.5, -1.5])) / 2, atol=0.025)
    assert len(result.predictions) == 6000
    with pytest.raises(ValueError, match="knows only"):
        HorizonClassifier(model, horizon=1).fit(x, y).predict_risk(x, 2)


def test_scores_and_stages_get_discrimination_only(data, trial):
    X, died, y = data
    assert cf.validate(LinearSVC(), X, died).scores.index.tolist() == ["auc"]
    staged = cf.validate(cf.EACCD(), trial[["t", "node4"]], y, horizon=60, random_state=0)
    assert staged.scores.index.tolist() == ["auc", "c_index"]
    assert staged.scores["value"].min() > 0.6


def test_each_class_is_set_against_the_rest(data, trial):
    X, y, cv = data[0] / [60, 1, 1], trial["rx"], KFold(3)
    scores = cf.validate(LogisticRegression(), X, y, cv=cv).scores.loc["auc"]
    assert scores["target"].tolist() == ["Lev", "Lev+5FU", "Obs"]
    theirs = cross_val_score(LogisticRegression(), X, y, cv=cv, scoring="roc_auc_ovr")
    assert scores["value"].mean() == pytest.approx(theirs.mean())


def test_unseeded_models_repeat_on_any_number_of_threads(data):
    forest = RandomForestClassifier(2)
    search = GridSearchCV(forest, {"max_depth": [1, 3]}, cv=KFold(2, shuffle=True))
    a, b = (cf.validate(search, *data[:2], cv=2, random_state=1, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(a.predictions, b.predictions)
    assert forest.random_state is None
    assert search.cv.random_state is None


def test_differences_are_paired(data):
    learners = {"a": LogisticRegression(), "twin": LogisticRegression(), "none": DummyClassifier()}
    result = compare_learners(learners, *data[:2], random_state=0)
    gaps = result.differences.xs("auc", level="metric")
    assert gaps.loc[("a", "twin"), ["value", "se", "p_value"]].tolist() == [0, 0, 1]
    alone = cf.validate(learners["a"], *data[:2], random_state=0).scores.loc["auc", "value"]
    assert gaps.loc[("a", "none"), "value"] == pytest.approx(alone - 0.5)
    assert gaps.loc[("a", "none"), "p_value"] < 1e-6
    assert "twin" in repr(result)


def test_a_centre_without_follow_up_is_reported(data):
    X, _, y = data
    centre = np.where((y["months"] < 30) & (np.arange(929) % 4 == 0), "short", "a")
    centre[(centre == "a") & (np.arange(929) % 2 == 1)] = "b"
    result = cf.validate(Incidence(), X, y, horizon=60, cv="centres", groups=centre)
    assert result.predictions["fold"].tolist() == centre.tolist()
    assert result.scores.loc["auc", "n_folds"] == 2
    assert "1 folds lack" in repr(result)


@pytest.mark.parametrize("model", [cf.linear.Cox(), LogisticRegression()])
def test_a_split_that_cannot_learn_a_horizon_spares_the_others(data, model):
    X, _, y = data
    rows, longest = np.arange(929), y["months"] > 90
    tests = [longest | (rows % 2 == 0), rows % 2 == 0, rows % 2 == 1]
    cv = [(rows[~test], rows[test]) for test in tests]
    with pytest.warns(UserWarning, match="1 of 3 fits give no risks.* horizon of 90"):
        result = cf.validate(model, X, y, horizon=[36, 90], cv=cv)
    for horizon, splits in {36: cv, 90: cv[1:]}.items():
        expected = cf.validate(model, X, y, horizon=horizon, cv=splits).scores
        found = result.scores[result.scores["horizon"] == horizon]
        pd.testing.assert_series_equal(found["value"], expected["value"])
    unscored = result.predictions.query("risk != risk")
    assert unscored[["repeat", "horizon"]].value_counts().to_dict() == {(0, 90): tests[0].sum()}
    assert result.probabilities
    assert "1 of 3 fits" in repr(result)
    assert "patients got no risk" not in repr(result)


def test_a_bootstrap_sample_without_a_case_is_left_out():
    X, y = np.random.default_rng(0).normal(size=(60, 1)), np.arange(60) < 2
    with pytest.warns(UserWarning, match="of 31 fits give no risks.* no case") as said:
        result = cf.validate(
            LogisticRegression(), X, y, cv="bootstrap", n_repeats=30, random_state=0
        )
    skipped = int(str(said.pop(UserWarning).message).split()[0])
    assert result.scores.loc["auc", "n_folds"] == 30 - skipped
    assert result.scores["value"].notna().all()


def test_a_model_is_judged_on_the_cause_that_it_was_made_for(data, trial):
    X = data[0][["age"]]
    y = cf.outcome(trial["dfs_months"], np.where(trial["recurred"], 1, 2 * trial["died"]))
    groups = cf.RiskGroups(cf.linear.Cox(), horizon=60, cause=2, cv=2, random_state=0).fit(X, y)
    external = cf.validate_external(groups, X, y, horizon=60)
    np.testing.assert_array_equal(external.predictions["risk"], groups.predict_risk(X))
    options = {"horizon": 60, "cv": 2, "random_state": 0}
    held_out = cf.validate(groups, X, y, **options)
    expected = cf.validate(cf.linear.Cox(), X, y, cause=2, **options)
    pd.testing.assert_frame_equal(held_out.scores, expected.scores)
    assert all(result.description.endswith("cause 2") for result in (external, held_out))
    with pytest.raises(ValueError, match="causes 1, 2"):
        compare_learners({"a": groups, "b": cf.EACCD()}, X, y, **options)


@pytest.mark.parametrize("column", ["rx", "nodes"])
def test_a_learner_that_takes_no_text_or_gaps_is_named_with_the_mend(trial, column):
    learners = {"ours": cf.linear.Logistic(ridge=1), "theirs": LogisticRegression()}
    with pytest.raises(ValueError, match=r"(?s)This was theirs, in fold.*preprocess\(\)"):
        compare_learners(learners, trial[[column]], trial["died"], cv=2, random_state=0)


def test_the_curve_of_trees(data):
    curve = tree_curve(cf.BARTClassifier(**QUICK), *data[:2], n_trees=[1, 20], random_state=0)
    alone = cf.validate(cf.BARTClassifier(n_trees=20, **QUICK), *data[:2], random_state=0)
    assert curve.index.tolist() == [1, 20]
    assert curve.loc[20, "value"] == alone.scores.loc["auc", "value"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": LinearRegression()}, "regressor"),
        ({"y": np.linspace(0, 1, 929)}, "continuous"),
        ({"y": cf.outcome(np.arange(929), np.arange(929) % 2)}, "needs horizon"),
        ({"y": (np.arange(929), np.arange(929) % 2)}, "cf.outcome"),
        ({"y": pd.DataFrame({"time": np.arange(929), "event": 1})}, "cf.outcome"),
        ({"y": "died"}, "one column of classes"),
        ({"horizon": 60}, "survival outcome"),
        ({"cv": "centres"}, "needs groups"),
        ({"groups": np.arange(929)}, "no effect"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "also among"),
        ({"cv": "splits", "test_size": 30}, "share"),
        ({"n_repeat": 2}, "n_repeats"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cf.validate(**{"model": LogisticRegression(), "X": data[0], "y": data[1]} | options)


def test_repeated_rows_number_only_the_patients_of_known_status():
    rng = np.random.default_rng(0)
    death, loss = rng.exponential(size=(2, 1000))
    y = cf.outcome(np.minimum(death, loss), death < loss)
    bart = cf.BARTClassifier(n_trees=5, n_burn=10, n_draws=10, n_chains=1)
    model = HorizonClassifier(bart, horizon=1, random_state=0).fit(rng.random((1000, 1)), y)
    rows = model.model_.training_
    assert rows.n_patients == (loss > np.minimum(death, 1)).sum()
    assert rows.outcomes[1] / rows.n_patients == pytest.approx(1 - np.exp(-1), abs=0.04)
