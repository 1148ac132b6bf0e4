import numpy as np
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
