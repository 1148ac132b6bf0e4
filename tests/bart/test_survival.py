import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast._core.outcomes import read_survival
from crc_fast.bart.periods import cut_follow_up

QUICK = {"n_burn": 200, "n_draws": 100, "n_trees": 30, "random_state": 0}


def simulate(n, seed=0, whole=False):
    """Two causes with constant hazards; `x` doubles the first, and brings censoring forward."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.integers(2, size=n), "noise": rng.normal(size=n)})
    times = rng.exponential([8, 10, 20] / np.c_[1 + X["x"], 1 + X["x"], np.ones(n)])
    time = times.min(axis=1)
    return X, cf.outcome(np.floor(time) if whole else time, times.argmin(axis=1))


@pytest.fixture(scope="module")
def fitted():
    X, y = simulate(3000)
    return cf.BARTSurvival(**QUICK).fit(X, y), X[:70], y


@pytest.mark.parametrize(("n", "whole"), [(150, False), (1500, False), (1500, True)])
@pytest.mark.parametrize("n_intervals", [None, 2])
def test_with_no_predictors_it_is_aalen_johansen(n, whole, n_intervals):
    _, y = simulate(n, 1, whole)
    model = cf.BARTSurvival(n_intervals=n_intervals, **QUICK | {"n_draws": 1000})
    model.fit(np.zeros((n, 1)), y)
    for cause in (1, 2):
        table = cf.metrics.cumulative_incidence(y, cause=cause).table.query("at_risk >= 15")
        found = model.predict_incidence([[0]], table["time"], cause)[0]
        np.testing.assert_allclose(found, table["value"], atol=0.01)


def test_with_no_predictors_it_is_kaplan_meier(trial):
    y = cf.outcome(trial["os_months"], trial["os_event"])
    model = cf.BARTSurvival(random_state=0).fit(np.zeros((len(y), 1)), y)
    curve = cf.metrics.kaplan_meier(y)
    found = model.predict_survival([[0]], curve.table["time"])[0]
    np.testing.assert_allclose(found, curve.table["value"], atol=0.004)
    known, bounds = curve.at(60), model.predict_interval([[0]], horizon=60, of="survival")
    np.testing.assert_allclose(np.ravel(bounds), [known.low, known.high], atol=0.008)


def test_a_group_censored_early_in_an_interval_is_not_biased():
    rng = np.random.default_rng(0)
    death, early = rng.exponential(4, 40_000), np.arange(40_000) % 2 == 1
    end = np.where(early, 0.4, 1.0)
    _, _, layout = cut_follow_up(read_survival(cf.outcome(death.clip(max=end), death < end)), 1)
    rates = pd.Series(layout.outcomes).groupby(early[layout.patients]).mean()
    np.testing.assert_allclose(rates, 1 - np.exp(-1 / 4), atol=0.012)


def test_it_recovers_competing_risks(fitted):
    model, X, _ = fitted
    first, second = 0.1 * (1 + X["x"]), 0.05
    ended = 1 - np.exp(-(first + second) * 4)
    for cause, rate in (1, first), (2, second):
        truth = ended * rate / (first + second)
        assert np.abs(model.predict_risk(X, 4, cause) - truth).mean() < 0.025
    truth = ended / (first + second)
    assert np.abs(model.predict_restricted_mean(X, 4) - truth).mean() < 0.07
    assert np.corrcoef(model.predict(X), X["x"])[0, 1] > 0.9


def test_curves_are_monotone_and_add_up(fitted):
    model, X, y = fitted
    times = np.linspace(0, y["time"].max(), 4000)
    survival = model.predict_survival(X, times)
    risks = np.array([model.predict_incidence(X, times, cause) for cause in (1, 2)])
    assert (np.diff(risks) >= 0).all()
    assert (np.diff(survival) <= 0).all()
    assert (survival[:, 0] == 1).all()
    np.testing.assert_allclose(survival + risks.sum(axis=0), 1, atol=1e-6)
    area = np.trapezoid(survival[:, :900], times[:900])
    np.testing.assert_allclose(model.predict_restricted_mean(X, times[899]), area, atol=0.01)


def test_the_draws_equal_a_product_over_intervals(fitted):
    model, X, _ = fitted
    codes, alive, risk = model._encode(X, ()), 1, 0
    for k in range(5):
        timed = np.vstack([codes, np.full_like(codes[0], k + 1)])
        first, second = (
            ndtr(f.latent(timed) + b[k])
            for f, b in zip(model.forests_, model.baselines_, strict=True)
        )
        risk, alive = risk + alive * (1 - first) * second, alive * (1 - first) * (1 - second)
    horizon = model.timeline_.edges[5]
    np.testing.assert_allclose(model.predict_draws(X, horizon=horizon, cause=2), risk, atol=1e-5)
    np.testing.assert_allclose(model.predict_risk(X, horizon, 2), risk.mean(axis=1), atol=1e-5)
    bounds = model.predict_interval(X, 0.8, horizon=horizon, of="survival")
    np.testing.assert_allclose(bounds, np.quantile(alive, [0.1, 0.9], axis=1), atol=1e-5)
    means = model.predict_draws(X, horizon=3, of="restricted_mean").mean(axis=1)
    np.testing.assert_allclose(means, model.predict_restricted_mean(X, 3), atol=1e-5)


def test_crossing_hazards():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(3000, 1))
    time = rng.weibull(np.where(X[:, 0], 0.6, 2.5))
    model = cf.BARTSurvival(**QUICK).fit(X, cf.outcome(time.clip(max=2), time < 2))
    times = np.array([0.2, 0.5, 1, 1.5])
    truth = np.exp(-(times ** np.array([[2.5], [0.6]])))
    np.testing.assert_allclose(model.predict_survival([[0], [1]], times), truth, atol=0.045)
    assert cf.explain.interaction_counts(model)["second"][0] == "(time)"


def test_the_latent_scale_is_the_mean_over_time(fitted):
    model, X, _ = fitted
    codes, shares = model._encode(X, ["noise"]), model.timeline_.masses[0, :6]
    expected = sum(
        share * (model.forests_[0].latent(np.vstack([codes, np.full_like(codes[0], k + 1)])) + base)
        for k, (share, base) in enumerate(
            zip(shares / shares.sum(), model.baselines_[0], strict=False)
        )
    )
    found = model.predict_draws(X, "latent", horizon=model.timeline_.edges[6], unknown="noise")
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_explanations(fitted):
    model, X, _ = fitted
    shap = cf.shap_values(model, X, horizon=4)
    latent = model.predict_draws(X, "latent", horizon=4).mean(axis=1)
    np.testing.assert_allclose(shap.values.sum(axis=1) + shap.base_values, latent, atol=1e-4)
    assert np.abs(shap.values[:, 0]).mean() > 3 * np.abs(shap.values[:, 1]).mean()
    for subject in model, make_pipeline(model):
        table = cf.partial_dependence(subject, X, "x", horizon=4, cause=2)
        expected = [model.predict_risk(X.assign(x=x), 4, 2).mean() for x in (0, 1)]
        np.testing.assert_allclose(table["mean"], expected, atol=1e-5)
        assert ((table["low"] < table["mean"]) & (table["mean"] < table["high"])).all()
    X, y = simulate(800, 5)
    importance = cf.permutation_importance(model, X, y, n_repeats=3, random_state=0)
    assert (importance["low"] > 0).tolist() == [True, False]


@pytest.mark.parametrize(("cause", "selected"), [(1, True), (2, False)])
def test_selection(cause, selected):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 6))).rename(columns={0: "x"})
    times = rng.exponential(np.exp(-X["x"].to_numpy()[:, None] * [0, 1, 0]))
    y = cf.outcome(times.min(axis=1), times.argmin(axis=1))
    found = cf.select_variables(X, y, 40, cause=cause, n_draws=150, n_burn=50, random_state=0)
    assert found["selected"]["x"] == selected


@pytest.mark.parametrize(
    ("time", "event", "risk"),
    [
        ([0, 0, 0, 0], [1, 1, 0, 0], 0.5),
        ([0, 0, 1, 1], [1, 1, 1, 1], 0.5),
        ([1, 2, 3, 4], [0, 0, 0, 1], 0),
    ],
)
def test_time_zero_and_ties(time, event, risk):
    y = cf.outcome(np.repeat(time, 50), np.repeat(event, 50))
    model = cf.BARTSurvival(**QUICK).fit(np.zeros((200, 1)), y)
    assert model.predict_risk([[0]], 0)[0] == pytest.approx(risk, abs=0.01)
    assert np.isfinite(model.predict([[0]])).all()


def test_a_weight_is_a_repeated_row():
    X, y = simulate(100)
    counts = np.arange(100) % 3
    weighted = cf.BARTSurvival(**QUICK).fit(X, y, counts)
    repeated = cf.BARTSurvival(**QUICK).fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    np.testing.assert_array_equal(weighted.predict(X), repeated.predict(X))


def test_mistakes(fitted):
    model, X, y = fitted
    for call, message in [
        (lambda: model.predict_risk(X, 1e4), "past the end of follow-up"),
        (lambda: model.predict_survival(X, [1, -1]), "0 or more"),
        (lambda: model.predict_risk(X, 1, 3), "cause must be one of 1, 2"),
        (lambda: model.predict_interval(X, horizon=1, of="mean"), "of must be"),
        (lambda: cf.partial_dependence(model, X, "x"), "needs horizon="),
        (lambda: cf.shap_values(model, X, horizon=0), "No patient had cause 1"),
        (lambda: cf.BARTSurvival(n_intervals=61).fit(X, y[:70]), "limit is 60"),
        (lambda: cf.BARTSurvival().fit(X, cf.outcome(y["time"][:70], [0] * 70)), "is censored"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match=r"cf\.outcome"):
        cf.BARTSurvival().fit(X, X["x"])


@pytest.mark.parametrize(("n_second", "n_burn"), [(200, 1000), (4, 4000)])
def test_the_rarest_cause_sets_the_length_of_a_default_run(n_second, n_burn):
    """The four events lie in intervals that hold 941 periods at risk: 1 in 235."""
    rng = np.random.default_rng(0)
    event = rng.permutation(np.repeat([0, 1, 2], [500 - n_second, 500, n_second]))
    y = cf.outcome(rng.exponential(size=1000), event)
    model = cf.BARTSurvival(n_trees=2, random_state=0).fit(np.zeros((1000, 1)), y)
    assert model.diagnostics_.n_burn == n_burn
