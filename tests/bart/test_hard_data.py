"""Sound results on data that break samplers."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.datasets import make_friedman1

import crc_fast as cf


def rms(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def classifier(**options):
    return cf.BARTClassifier(random_state=0, **options)


def regressor(**options):
    return cf.BARTRegressor(random_state=0, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_classic_prior_agrees_with_bartmachine(trial, shared):
    reference = pd.read_csv(shared("reference/bartmachine_colon.csv"), index_col="id")
    X = trial.set_index("id").loc[:, "sex":"surg"]
    odd, complete = X.index % 2 == 1, X.loc[reference.index].dropna()
    model = classifier(prior="classic").fit(X[odd], trial["died"][odd].to_numpy())
    draws = model.predict_draws(complete)
    assert len(complete) == 442
    assert rms(draws.mean(axis=1), reference["mean"][complete.index]) < 0.025
    assert rms(draws.std(axis=1), reference["sd"][complete.index]) < 0.015


def test_friedmans_function_among_noise():
    X, y = make_friedman1(500, 50, noise=1, random_state=0)
    fresh, truth = make_friedman1(1000, 50, random_state=1)
    model = regressor().fit(X, y)
    low, high = model.predict_interval(fresh)
    assert rms(model.predict(fresh), truth) < 0.8
    assert np.mean((low < truth) & (truth < high)) > 0.9
    assert model.sigma_.mean() == pytest.approx(1, abs=0.2)
    assert set(model.inclusion_.nlargest(5).index) == set(range(5))


def test_constant_and_empty_columns_are_never_split(rng):
    X = pd.DataFrame({"same": 1.0, "gaps": np.nan, "none": None, "x": rng.normal(size=200)})
    assert classifier().fit(X, X["x"] > 0).inclusion_.tolist() == [0, 0, 0, 1]


def test_with_nothing_to_split_on_the_risk_is_the_rate():
    model = classifier().fit(np.ones((400, 2)), np.arange(400) < 100)
    assert model.predict_proba([[1, 5]])[0, 1] == pytest.approx(0.25, abs=0.01)


def test_one_case_in_a_thousand(rng):
    X = rng.normal(size=(50_000, 3))
    truth = ndtr(-3.45 + 0.5 * X[:, 0])
    y = rng.random(len(X)) < truth
    risk = classifier().fit(X, y).predict_proba(X[:5000])[:, 1]
    assert risk.mean() == pytest.approx(y.mean(), rel=0.2)
    assert rms(risk, truth[:5000]) < 0.7 * truth.std()


def test_separable_classes(rng):
    X = rng.normal(size=(2000, 3))
    risk = classifier().fit(X, X[:, 0] > 0).predict_proba([[-1, 0, 0], [1, 0, 0]])[:, 1]
    assert risk[0] < 0.005
    assert risk[1] > 0.995


def test_a_factor_of_500_levels(rng):
    effects, level = rng.normal(size=500), rng.integers(500, size=10_000)
    X = pd.DataFrame({"centre": [f"c{k}" for k in level], "x": rng.normal(size=level.size)})
    model = regressor().fit(X, effects[level] + X["x"] + rng.normal(size=level.size))
    assert rms(model.predict(X), effects[level] + X["x"]) < 0.3  # a level's own mean errs by 0.22


def test_only_the_order_of_a_predictor_matters(rng):
    x = rng.normal(size=(300, 1))
    y, wild = x[:, 0] + rng.normal(size=300) > 0, np.where(x == x.max(), 1e9, x)
    plain = classifier().fit(x, y).predict_proba(x)
    np.testing.assert_array_equal(classifier().fit(wild, y).predict_proba(wild), plain)


def test_sorted_rows_and_a_rare_flag(rng):
    x, flag = np.sort(rng.random(200_000)), np.arange(200_000) % 70_000 == 5
    X, truth = np.column_stack([x, flag]), np.sin(6 * x) + 3 * flag
    model = regressor(n_burn=300, n_draws=100, n_chains=1).fit(X, rng.normal(truth, 0.3))
    assert rms(model.predict(X[::50]), truth[::50]) < 0.02
    assert model.binning_.predictors[1].n_codes == 2


@pytest.mark.parametrize("noise", [1e-3, 1e-5])
def test_nearly_noiseless_regression(rng, noise):
    X = rng.integers(0, 6, (20_000, 3))
    truth = np.sin(X[:, 0]) + X[:, 1] ** 2 / 10
    model = regressor().fit(X, rng.normal(truth, noise))
    low, high = model.predict_interval(X[:500])
    assert rms(model.predict(X[:500]), truth[:500]) < noise
    assert np.mean((low < truth[:500]) & (truth[:500] < high)) > 0.85
    assert model.sigma_.mean() == pytest.approx(noise, rel=0.2)


def test_heavy_tails_take_wider_lanes(rng):
    x = rng.random((20_000, 1))
    y = 3 * x[:, 0] + rng.normal(size=len(x))
    y[:2] += [100, -100]
    grid = np.linspace(0, 1, 50)
    assert np.median(abs(regressor().fit(x, y).predict(grid[:, None]) - 3 * grid)) < 0.1


def test_5000_columns(rng):
    X = rng.normal(size=(600, 5000))
    truth = ndtr(1.5 * X[:, 7] - 1.5 * X[:, 4000])
    model = classifier().fit(X[:400], rng.random(400) < truth[:400])
    assert set(model.inclusion_.nlargest(2).index) == {7, 4000}
    assert rms(model.predict_proba(X[400:])[:, 1], truth[400:]) < 0.15


@pytest.mark.parametrize("prior", ["adaptive", "classic"])
def test_a_signal_that_needs_deep_trees(rng, prior):
    X = rng.integers(0, 2, (8000, 8))
    truth = 4.0 * X[:, :6].all(axis=1) + (X[:, 5:].sum(axis=1) % 2)
    model = regressor(prior=prior).fit(X, rng.normal(truth, 0.5))
    assert rms(model.predict(X), truth) < 0.1
