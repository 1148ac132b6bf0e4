import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import crc_fast as cf


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice([*"abcd"], 400), "noise": rng.random(400)})
    X["hospital"] = pd.Categorical(rng.integers(80, size=400))
    X["cea"] = np.where(rng.random(400) < 0.3, np.nan, rng.random(400))
    return X, rng.random(400) < 0.1 + 0.4 * X["site"].isin(["a", "c"]) + 0.4 * X["cea"].isna()


def test_levels_and_gaps_are_found_and_many_levels_earn_no_accuracy(cohort):
    X, y = cohort
    selector = cf.rules.ForestSelector(n_selected=2, n_trees=100, random_state=0).fit(X, y)
    pd.testing.assert_frame_equal(selector.transform(X), X[["site", "cea"]])
    assert selector.importance_["accuracy"]["hospital"] < 0.005


def test_a_perfect_predictor_holds_all_the_impurity_and_half_the_accuracy():
    y = np.arange(400) % 2
    found = cf.rules.forest_importance({"x": y}, y, n_trees=50, random_state=0).loc["x"]
    assert_allclose(found[["accuracy", "gini"]], [0.5, 200], rtol=0.04)


def test_weights_give_the_measures_of_the_cohort_that_they_stand_for():
    """Both are 2p(1 − p) for a perfect predictor, and the weighted share p is 0.1."""
    y = np.arange(400) % 2
    options = {"sample_weight": np.where(y, 0.1, 0.9), "n_trees": 100, "random_state": 0}
    found = cf.rules.forest_importance({"x": y}, y, **options).loc["x"]
    assert_allclose(found[["accuracy", "gini"]], [0.18, 0.18 * 400], rtol=0.04)


def test_a_weight_of_two_is_a_repeated_row(cohort):
    (X, y), w = cohort, np.arange(400) % 3
    selector, rows = cf.rules.ForestSelector(n_trees=5, random_state=0), np.arange(400).repeat(w)
    repeated = selector.fit(X.iloc[rows], y[rows]).importance_
    pd.testing.assert_frame_equal(selector.fit(X, y, w).importance_, repeated)
    assert selector.training_.n_patients == rows.size


@pytest.mark.parametrize("by", ["accuracy", "gini"])
def test_the_predictor_of_the_heavier_patients_is_kept(by):
    X = pd.DataFrame(np.random.default_rng(0).choice([*"no"], (400, 2)), columns=[*"ab"])
    few = np.arange(400) < 100
    y = np.where(few, X["a"], X["b"])
    selector = cf.rules.ForestSelector(n_selected=1, by=by, n_trees=10, random_state=0)
    assert [*selector.fit(X, y).transform(X)] == ["b"]
    assert [*selector.fit(X, y, np.where(few, 9.5, 1)).transform(X)] == ["a"]


def test_gini_agrees_with_scikit_learn(trial):
    X, y = trial[["age", "nodes", "extent", "sex"]], trial["died"]
    gini = cf.rules.forest_importance(X, y, n_trees=100, random_state=0)["gini"]
    peer = RandomForestClassifier(random_state=0).fit(X, y).feature_importances_
    assert_allclose(gini / gini.sum(), peer, atol=0.03)


def test_threads_change_nothing(cohort):
    one, two = (
        cf.rules.forest_importance(*cohort, n_trees=30, random_state=0, n_jobs=n) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two)
