import numpy as np
import pytest
from numpy.testing import assert_allclose

import crc_fast as cf
from crc_fast.linear import Cox, Logistic, nomogram

NAMES = ["rx", "age", "nodes", "t", "sex"]


def read_off(chart, X):
    """As a reader would, from the table of points alone."""
    total = np.zeros(len(X))
    for name, own in chart.points.groupby("predictor"):
        points = dict(zip(own["value"], own["points"], strict=True))
        gap = points.pop("(missing)", np.nan)
        if X[name].dtype.kind in "if":
            total += np.where(
                X[name].isna(), gap, np.interp(X[name], [*points], [*points.values()])
            )
        else:
            total += X[name].astype(object).map(points)
    return chart.predict(total)


@pytest.mark.parametrize("kind", ["Logistic", "Firth"])
@pytest.mark.parametrize("target", [0, 1])
def test_points_give_the_probability(trial, kind, target):
    if kind == "Firth":
        pytest.importorskip("firthmodels")
    model = getattr(cf.linear, kind)().fit(X := trial[NAMES], trial["died"])
    chart = nomogram(model, target=target)
    assert_allclose(read_off(chart, X).iloc[:, 0], model.predict_proba(X)[:, target])
    assert chart.points["points"].max() == pytest.approx(100)
    assert_allclose(chart.predict(chart.totals["total"]).iloc[:, 0], chart.totals["value"])


def test_points_give_the_odds_among_three_classes(trial):
    model = Logistic(ridge=1).fit(X := trial[NAMES], trial["died"] + trial["recurred"])
    chances = model.predict_proba(X)
    assert_allclose(
        read_off(nomogram(model, target=2), X).iloc[:, 0], chances[:, 2] / chances[:, 0]
    )


def test_points_give_the_cox_risks(trial):
    X, y = trial[NAMES], cf.outcome(trial["os_months"], trial["died"])
    model = Cox().fit(X, y)
    risks = read_off(nomogram(model, horizon=[36, 60]), X)
    assert_allclose(risks, model.predict_incidence(X, [36, 60]))
    chart = nomogram(curved := Cox(splines=True).fit(X, y), horizon=36)
    assert_allclose(
        chart.predict(chart.score(X).sum(axis=1)).iloc[:, 0], curved.predict_risk(X, 36)
    )


def test_competing_causes_give_a_hazard_ratio_and_no_risk(trial):
    y = cf.outcome(trial["dfs_months"], np.where(trial["recurred"], 1, 2 * trial["died"]))
    model = Cox(ridge=1).fit(X := trial[NAMES], y)
    assert_allclose(read_off(nomogram(model), X).iloc[:, 0], np.exp(model.predict(X)))
    with pytest.raises(ValueError, match="competing"):
        nomogram(model, horizon=36)
