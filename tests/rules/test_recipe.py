import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import crc_fast as cf

COLUMNS = ["nodes", "t", "sex", "perfor"]


@pytest.fixture(scope="module")
def fitted(trial):
    """A third of the patients are censored within the first year."""
    lost = (np.arange(len(trial)) % 3 == 0) & (trial["os_months"] > 6)
    time, died = trial["os_months"].mask(lost, 6), trial["died"].mask(lost, 0)
    recipe = make_pipeline(
        cf.rules.ForestSelector(n_selected=2, by="gini", n_trees=20, random_state=0),
        cf.rules.CutPoints(n_boot=5, random_state=0),
        cf.RiskTree(n_boot=20, random_state=0),
    )
    model = cf.validation.HorizonClassifier(recipe, horizon=36)
    return model.fit(trial[COLUMNS], cf.outcome(time, died, "months")), time, died


def test_no_step_takes_the_censored_for_survivors(fitted):
    model, time, died = fitted
    known = {0: (time > 36).sum(), 1: ((time <= 36) & (died == 1)).sum()}
    assert [step.training_.outcomes for step in model.model_] == [known] * 3


@pytest.fixture(scope="module")
def lossy():
    """Deaths at 1 month go with `a` and low `x`. Those at 9 go with `b` and high `x`, and are three
    times as many, but nine in ten are lost at 5 months."""
    k = np.arange(2000)
    early, late, lost = k < 200, k >= 1400, k % 10 > 0
    time = np.where(early, 1, np.where(lost, 5, np.where(late, 9, 20)))
    X = pd.DataFrame({"a": early, "b": late, "x": k // 200})
    return X, cf.outcome(time, 1 * np.isin(time, [1, 9]))


@pytest.mark.parametrize("tree", [cf.RiskTree(n_boot=2), make_pipeline(cf.RiskTree(n_boot=2))])
def test_the_weights_reach_the_forest_and_the_cuts(lossy, tree):
    X, y = lossy
    cutter = cf.rules.CutPoints(max_cuts=1, n_boot=2)
    model = cf.validation.HorizonClassifier(make_pipeline(cutter, "passthrough", tree), horizon=12)
    found = model.fit(X[["x"]], y).model_[0].cuts_["x"]
    assert found.cuts.tolist() == [6]  # 0, among those of known status
    assert found.table["auc"].item() == pytest.approx((600 / 800 + 1) / 2)

    forest = cf.rules.ForestSelector(n_selected=1, n_trees=20)
    recipe = make_pipeline(make_pipeline(forest, "passthrough"), tree)
    result = cf.validate(recipe, X[["a", "b"]], y, horizon=12, cv=2, random_state=0)
    assert result.scores["value"]["auc"] == pytest.approx(0.875, abs=0.03)  # 0.625 with `a`


def test_the_weights_reach_the_lasso(lossy):
    X, y = lossy
    recipe = make_pipeline(cf.validation.LassoRanker(random_state=0), cf.linear.Logistic(ridge=1))
    ranker = cf.validation.HorizonClassifier(recipe, horizon=12).fit(X[["b"]], y).model_[0]
    assert ranker.coefficients_.item() == pytest.approx(1 - 200 / 1400, abs=0.02)


def test_an_absent_column_is_averaged_over_whether_or_not_it_was_kept(fitted, trial):
    model, X = fitted[0], trial[COLUMNS]
    recipe = model.model_
    assert "nodes" in recipe[-1].predictors_
    assert "perfor" not in recipe[0].get_feature_names_out()
    expected = recipe[-1].predict_proba(recipe[:-1].transform(X), unknown="nodes")[:, 1]
    found = model.predict_risk(X[["t", "sex"]], 36, unknown=["nodes", "perfor"])
    assert_allclose(found, expected)
    with pytest.raises(ValueError, match="Did you mean 'nodes'"):
        model.predict_risk(X, 36, unknown="node")
