"""Equal rows become one weighted row, and the posterior stays what it was."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crc_fast as cf
from crc_fast.bart import problems
from crc_fast.bart.problems import Layout


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(1, 12))
def test_cells_count_the_rows(seed, n_predictors):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(256, size=(n_predictors, 20)).astype(np.uint16)
    codes = kinds[:, rng.integers(20, size=3000)]
    layout = Layout(*rng.integers([[3], [3000], [4]], size=(3, 30_000)))
    cells = layout.collapsed(codes)

    def tally(rows, weights):
        keys = [*codes[:, rows.patients], rows.outcomes, rows.intervals]
        return pd.Series(weights).groupby(keys).sum()

    assert cells.weights.size <= 20 * 3 * 4
    pd.testing.assert_series_equal(tally(cells, cells.weights), tally(layout, np.ones(30_000, int)))


@pytest.mark.parametrize("survival", [False, True])
def test_the_posterior_is_the_same(monkeypatch, survival):
    cohort = cf.datasets.simulate_registry(4200, random_state=0)
    X, event = cohort[["n", "m", "site"]], cohort["os_event"] * (1 + (cohort.index % 3 == 0))
    options = {"n_trees": 10, "n_burn": 500, "n_draws": 500, "thin": 12, "random_state": 0}

    def draws():
        if not survival:
            return cf.BARTClassifier(**options).fit(X, event > 0).predict_draws(X[:200])
        model = cf.BARTSurvival(n_intervals=3, **options)
        model.fit(X, cf.outcome(cohort["os_months"], event))
        return model.predict_draws(X[:200], horizon=60, cause=2)

    monkeypatch.setattr(problems, "FEW_ROWS", 0)
    collapsed = draws()
    monkeypatch.setattr(problems, "FEW_ROWS", np.inf)
    plain = draws()
    assert not np.array_equal(collapsed, plain)
    assert np.abs((collapsed.mean(axis=1) - plain.mean(axis=1)) / plain.std(axis=1)).mean() < 0.12
    assert (collapsed.std(axis=1) / plain.std(axis=1)).mean() == pytest.approx(1, abs=0.06)


def test_equal_patients_are_scored_once_and_alike():
    cohort = cf.datasets.simulate_registry(25_000, random_state=0)
    X = cohort.iloc[:, :6]
    model = cf.BARTClassifier(n_burn=20, n_draws=5).fit(X[:500], cohort["os_event"][:500])
    np.testing.assert_array_equal(model.predict_draws(X)[-900:], model.predict_draws(X[-900:]))
