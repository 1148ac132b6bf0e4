import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest

import crc_fast as cf
from crc_fast.validation import predict_table


@pytest.fixture(scope="module")
def staged(trial):
    X, y = trial[["t", "node4", "obstruct"]], cf.outcome(trial["os_months"], trial["died"])
    return cf.EACCD(n_groups=3).fit(X, y), X, y


@pytest.mark.parametrize("unknown", [["obstruct"], ["t", "node4"], ["t", "node4", "obstruct"]])
def test_an_unknown_factor_is_averaged_over_the_matching_patients(staged, unknown):
    model, X, _ = staged
    known = X.drop(columns=unknown).assign(everyone=0)
    full = known.assign(risk=model.predict_risk(X, 36), group=model.predict(X))
    alike = full.groupby([*known], observed=True)
    table = predict_table(model, known, horizon=36, unknown=unknown)
    assert_allclose(table["risk"], alike["risk"].transform("mean"))
    agreed = full["group"].where(alike["group"].transform("nunique") == 1)
    assert_array_equal(model.predict(known, unknown=unknown), agreed)
    assert_array_equal(table["group"].astype(float), agreed)
    assert ((table["low"] < table["risk"]) & (table["risk"] < table["high"])).all()


def test_known_levels_that_never_met_in_training_take_the_usual_mix(staged):
    _, X, y = staged
    met = ((X["t"] != "T2") | (X["node4"] == 0)).to_numpy()
    model, patient = cf.EACCD(n_groups=3).fit(X[met], y[met]), {"t": "T2", "node4": 1}
    expected = model.predict_risk(X[met].assign(**patient), 36).mean()
    assert model.predict_risk(patient, 36, unknown="obstruct")[0] == pytest.approx(expected)
    assert np.isnan(model.predict_risk(patient | {"t": None}, 36, unknown="obstruct")[0])
    with pytest.raises(ValueError, match="obstrukt"):
        model.predict(patient, unknown="obstrukt")


def test_an_external_cohort_without_a_factor_loses_no_patient(staged):
    model, X, y = staged
    found = cf.validate_external(model, X.drop(columns="t"), y, unknown="t")
    assert found.predictions["risk"].notna().all()


def test_a_group_with_no_events_or_only_events_has_an_exact_interval(tmp_path):
    X = pd.DataFrame({"t": ["a"] * 40 + ["b"] * 20})
    time = np.r_[np.full(10, 2.0), np.full(30, 50.0), np.arange(1, 21)]
    model = cf.EACCD(n_groups=2, min_size=10).fit(X, cf.outcome(time, X["t"] == "b"))
    table = predict_table(model, X.iloc[[0, -1]], horizon=30)
    expected = [binomtest(0, 30).proportion_ci(), binomtest(20, 20).proportion_ci()]
    assert_allclose(table[["low", "high"]], expected, atol=1e-9)
    cf.save(model, path := tmp_path / "model.crc")
    assert predict_table(cf.load(path), X.iloc[[0, -1]], horizon=30).equals(table)
