import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import crc_fast as cf

firthmodels = pytest.importorskip("firthmodels")


def test_it_matches_logistf(trial):
    few = trial.dropna(subset=["nodes", "differ"]).query("id <= 150")
    model = cf.linear.Firth().fit(few[["node4", "perfor", "obstruct", "age"]], few["died"])
    logistf = [
        [-1.883220811, 1.484280897, 0.512807595, 0.297101614, 0.027329050],
        [-3.816194153, 0.705777144, -1.559051264, -0.563905021, -0.002413594],
        [-0.037048607, 2.333620644, 2.940543167, 1.186593283, 0.058200342],
    ]
    assert_allclose(model.coefficients()[["coefficient", "low", "high"]].T, logistf, atol=1e-5)
    ratios = model.odds_ratios()[["odds_ratio", "low", "high"]]
    assert_allclose(ratios.T, np.exp(logistf)[:, 1:], rtol=1e-5)


def test_a_separated_table_gets_a_half_in_each_cell():
    X, y = pd.DataFrame({"margin": ["R0", "R2"]}), ["alive", "dead"]
    model = cf.linear.Firth().fit(X, y, sample_weight=[30, 4])
    assert_allclose(model.predict_proba(X)[:, 1], [0.5 / 31, 4.5 / 5], rtol=1e-5)
    row = model.odds_ratios().iloc[0]
    assert 1 < row["low"] < row["odds_ratio"] < row["high"] < np.inf
    assert row["p_value"] < 0.001


@pytest.mark.parametrize(("origin", "unit"), [(2000, 1), (0, 1e6), (0, 1e-6)])
def test_separation_by_a_number_in_any_unit(origin, unit):
    x = np.arange(20.0)[:, None]
    plain, moved = (cf.linear.Firth().fit(v, x[:, 0] > 11) for v in (x, origin + unit * x))
    figures = ["coefficient", "low", "high"]
    found = moved.coefficients().loc[1, figures].astype(float) * unit
    assert_allclose(found, plain.coefficients().loc[1, figures].astype(float), rtol=1e-3)


def test_collinear_and_constant_columns_are_marked(trial):
    X = trial[["nodes", "rx", "age"]].assign(months=12 * trial["age"], same=0.1)
    model = cf.linear.Firth(level=None).fit(X, trial["died"])
    assert model.odds_ratios().query("note != ''")["predictor"].tolist() == ["months", "same"]
    plain = cf.linear.Firth(level=None).fit(X.iloc[:, :3], trial["died"])
    assert_allclose(model.predict_proba(X), plain.predict_proba(X))


def test_refusals(trial, monkeypatch):
    with pytest.raises(ValueError, match="two classes"):
        cf.linear.Firth().fit(trial[["age"]], trial["rx"])
    monkeypatch.setitem(sys.modules, "firthmodels", None)
    with pytest.raises(ImportError, match=r"\[firth\]"):
        cf.linear.Firth().fit(trial[["age"]], trial["died"])


@pytest.mark.parametrize("seed", range(1, 24, 2))
def test_complete_separation_has_finite_intervals(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(12, 300), 3))
    X[:, 2] = np.arange(len(X)) < 2
    table = cf.linear.Firth().fit(X, X[:, 0] > 0.3).coefficients()
    assert table.eval("-1e4 < low < coefficient < high < 1e4").all()
    assert table.eval("(p_value < 0.05) == (low * high > 0)").all()


def test_errors_and_tests_match_firthmodels(trial):
    X, y = trial[["age", "obstruct", "perfor"]][:80], trial["died"][:80]
    peer = firthmodels.FirthLogisticRegression(backend="numpy").fit(X, y).lrt()
    found = cf.linear.Firth().fit(X, y).coefficients()[["se", "p_value"]]
    assert_allclose(found.T, np.roll([peer.bse_, peer.lrt_pvalues_], 1, axis=1), rtol=1e-3)


@pytest.mark.parametrize(("seed", "low", "high"), [(5, -189.3, 376.2), (9, -141.6, 18.1)])
def test_an_interval_spans_both_peaks_of_a_level_of_two(seed, low, high):
    """BFGS from six starts gives a deviance of 3.84 at each of these bounds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(12, 300), 3))
    X[:, 2] = np.arange(len(X)) < 2
    row = cf.linear.Firth().fit(X, X[:, 0] > 0.3).coefficients().iloc[-1]
    assert_allclose([row["low"], row["high"]], [low, high], atol=0.06)
    assert row["p_value"] > 0.05  # one of the two died, and one lived
