import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import crc_fast as cf
from crc_fast.linear import Logistic


def test_two_classes_match_r_glm(trial):
    model = Logistic().fit(trial[["age", "rx", "node4"]], trial["died"])
    table = model.odds_ratios()
    assert_allclose(model.intercept_, -0.7236104, atol=1e-5)
    assert_allclose(table["coefficient"], [0.0073922, -0.4627692, 0.0804912, 1.3202128], atol=1e-5)
    assert_allclose(table["se"], [0.00580783, 0.1698468, 0.1668116, 0.1613498], rtol=1e-4)


def test_three_classes_match_r_nnet(trial):
    model = Logistic().fit(trial[["age", "node4"]], trial["died"] + trial["recurred"])
    table = model.odds_ratios()
    assert_allclose(model.intercept_, [0, -2.80755, -0.401826], atol=1e-4)
    assert_allclose(table["coefficient"], [0.0197931, 0.409327, 0.0002384, 1.355376], atol=1e-5)
    assert_allclose(table["se"], [0.01030999, 0.2923366, 0.00603937, 0.168512], rtol=1e-4)


def test_weights_and_ridge_match_scikit_learn(trial):
    X, y, weights = trial[["age", "extent"]], trial["died"], 0.5 + trial["id"] % 3
    X = (X - np.average(X, 0, weights)) / np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    peer = LogisticRegression(C=1 / 50, tol=1e-10).fit(X, y, weights)
    assert_allclose(Logistic(ridge=50).fit(X, y, weights).coef_, peer.coef_, atol=1e-5)


def test_whole_weights_count_and_others_do_not(trial):
    X, y = trial[["node4"]], trial["died"]
    se = [Logistic().fit(X, y, np.full(len(y), w)).odds_ratios()["se"][0] for w in (1, 4, 4.5)]
    assert_allclose(se, [se[0], se[0] / 2, se[0]], rtol=1e-4)


def test_separation_and_survival_outcomes_are_named(trial):
    with pytest.warns(ConvergenceWarning, match="no finite odds ratio"):
        Logistic().fit(pd.DataFrame({"x": [0, 0, 0, 1, 1, 1]}), [0, 1, 0, 1, 1, 1])
    with pytest.raises(TypeError, match="SurvivalClasses"):
        Logistic().fit(trial[["age"]], cf.outcome(trial["os_months"], trial["died"]))


def test_a_ridge_keeps_a_lone_level_finite_under_sampling_weights(trial):
    X = trial[["age"]].assign(lone=np.arange(len(trial)) == 0)
    model = cf.linear.Logistic(ridge=1).fit(X, trial["died"], np.where(X["lone"], 0.001, 1))
    row = model.odds_ratios().iloc[1]
    assert row["note"] == ""
    assert row["low"] < 1 < row["high"]  # one patient shows nothing
