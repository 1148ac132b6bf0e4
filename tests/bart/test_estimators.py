"""The estimators as users call them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import crc_fast as cf
from crc_fast.bart import diagnostics, sampling

QUICK = {"n_trees": 20, "n_burn": 100, "n_draws": 50, "n_chains": 2, "random_state": 0}
SHUFFLED = {
    "check_sample_weight_equivalence_on_dense_data": "it shuffles the rows, which changes the draws"
}


@parametrize_with_checks(
    [cf.BARTClassifier(**QUICK), cf.BARTRegressor(**QUICK)],
    expected_failed_checks=lambda _: SHUFFLED,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def X(trial):
    return trial[["rx", "age", "nodes", "t", "obstruct"]]


@pytest.fixture(scope="module")
def y(trial):
    return trial["died"]


@pytest.fixture(scope="module")
def model(X, y):
    return cf.BARTClassifier(random_state=0).fit(X, y)


def quick_risks(X, y, **options):
    return cf.BARTClassifier(**QUICK | options).fit(X, y).predict_proba(X)


def test_summaries_are_those_of_the_draws(model, X):
    draws = model.predict_draws(X)
    assert draws.shape == (929, 1000)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], draws.mean(axis=1))
    np.testing.assert_allclose(
        model.predict_interval(X, 0.8), np.quantile(draws, [0.1, 0.9], 1), 1e-6
    )
    np.testing.assert_allclose(ndtr(model.predict_draws(X, "latent")), draws, atol=1e-6)
    np.testing.assert_allclose(model.predict_draws(X, target=0), 1 - draws, atol=1e-6)
    assert model.inclusion_.idxmax() == "nodes"
    assert model.inclusion_.sum() == pytest.approx(1)


def test_a_seed_fixes_the_result_whatever_the_threads(X, y):
    expected = quick_risks(X, y, n_jobs=1)
    np.testing.assert_array_equal(quick_risks(X, y, n_jobs=3), expected)
    assert (quick_risks(X, y, random_state=1) != expected).all()


def test_pickle_and_clone(model, X, y):
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    np.testing.assert_array_equal(clone(model).fit(X, y).predict_proba(X), expected)


def test_a_weight_is_a_repeated_row(X, y):
    counts = np.arange(len(X)) % 3
    weighted = cf.BARTClassifier(**QUICK).fit(X, y, sample_weight=counts)
    rows = X.index.repeat(counts)
    expected = quick_risks(X.loc[rows], y.loc[rows])
    np.testing.assert_array_equal(weighted.predict_proba(X.loc[rows]), expected)


@pytest.mark.parametrize(
    "recast",
    [
        lambda X: X.convert_dtypes(),
        lambda X: X.astype({"age": "float32", "nodes": "Float32", "obstruct": bool}),
        lambda X: X.astype({"rx": "category", "age": object, "obstruct": "boolean"}),
        lambda X: X.assign(rx=X["rx"].where(X.index % 2 == 0, " " + X["rx"].str.upper())),
        lambda X: X.assign(rx=pd.Categorical(X["rx"], ["Obs", "unused", "Lev+5FU", "Lev"])),
        lambda X: X.to_dict("list") | {"t": X["t"]},
    ],
)
def test_the_form_of_a_column_changes_nothing(X, y, model, recast):
    np.testing.assert_array_equal(quick_risks(recast(X), y), quick_risks(X, y))
    np.testing.assert_array_equal(model.predict_proba(recast(X)), model.predict_proba(X))


def test_strided_and_read_only_arrays(X, y):
    plain = X[["age", "nodes"]].to_numpy()
    strided = np.repeat(plain, 2, axis=1).astype(np.float32)[:, ::2]
    strided.flags.writeable = False
    np.testing.assert_array_equal(quick_risks(strided, y), quick_risks(plain, y))


def test_columns_match_by_name_and_levels_by_label(model, X, trial):
    other = trial.iloc[:, ::-1].assign(t=X["t"].astype(str).str.lower())
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(X))


def test_one_patient_in_any_form(model, X):
    expected = model.predict_proba(X)[[5]]
    for patient in (X.iloc[[5]], X.iloc[5], X.iloc[5].to_dict(), X.iloc[5].to_frame().T):
        np.testing.assert_array_equal(model.predict_proba(patient), expected)


def test_a_gap_is_not_an_unknown():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"cea": rng.normal(size=4000), "high": rng.random(4000) < 0.25})
    X.loc[:799, "cea"] = np.nan
    model = cf.BARTRegressor(random_state=0).fit(X, rng.normal(5 * X["cea"].isna() + 2 * X["high"]))
    blank = {"cea": None, "high": None}
    assert model.predict(blank) == pytest.approx(5 + 0.5, abs=0.15)  # `high` had no gaps
    assert model.predict({"high": False}, unknown="cea") == pytest.approx(1, abs=0.15)
    assert model.predict(X[:1], unknown=["cea", "high"]) == pytest.approx(1.5, abs=0.1)


def test_an_unseen_level_is_averaged_over(model, X):
    with pytest.warns(UserWarning, match="'rx' has levels that training did not: 'FOLFOX'"):
        risk = model.predict_proba(X.assign(rx="FOLFOX"))
    np.testing.assert_array_equal(risk, model.predict_proba(X, unknown="rx"))


def test_three_classes():
    rng = np.random.default_rng(0)
    x, names = rng.integers(0, 2, (6000, 1)), np.array(["late", "early", "never"])
    truth = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
    y = names[(rng.random((6000, 1)) > truth.cumsum(axis=1)[x[:, 0]]).sum(axis=1)]
    model = cf.BARTClassifier(random_state=0).fit(x, pd.Series(y, dtype="category"))
    np.testing.assert_allclose(model.predict_proba([[0], [1]]), truth[:, [1, 0, 2]], atol=0.025)
    low, high = model.predict_interval([[0]], target="late")
    assert 0.65 < low < model.predict_proba([[0]])[0, 1] < high < 0.75
    with pytest.raises(ValueError, match="target must be one of 'early', 'late', 'never'"):
        model.predict_interval([[0]])


def test_given_lengths_are_obeyed(X, y):
    report = cf.BARTClassifier(n_burn=7, n_draws=11, thin=3, n_chains=5).fit(X, y).diagnostics_
    assert (report.n_burn, report.thin, report.trace.shape[1:]) == (7, 3, (5, 11))


@pytest.mark.parametrize("n_rows", [4000, 20_000])  # the larger is collapsed
@pytest.mark.parametrize(("one_in", "n_burn"), [(50, 1000), (125, 2000), (500, 8000)])
@pytest.mark.parametrize("rare", [True, False])
def test_a_rare_outcome_runs_until_its_interval_is_right(n_rows, one_in, n_burn, rare):
    X, y = np.zeros((n_rows, 1)), (np.arange(n_rows) % one_in == 0) == rare
    model = cf.BARTClassifier(n_trees=5, prior="classic", random_state=0).fit(X, y)
    assert model.diagnostics_.n_burn == n_burn
    assert model.diagnostics_.ess > 100
    cases = n_rows // one_in
    jeffreys = stats.beta.interval(0.95, cases + 0.5, n_rows - cases + 0.5)
    interval = np.ravel(model.predict_interval(X[:1], target=rare))
    np.testing.assert_allclose(interval, jeffreys, rtol=0.15)


def test_unsettled_chains_run_on_to_the_cap_and_say_so(X, y, monkeypatch):
    monkeypatch.setattr(diagnostics, "MAX_R_HAT", 0)
    monkeypatch.setattr(diagnostics, "MAX_CHAIN_ERROR", 0)
    with pytest.warns(ConvergenceWarning, match="cap of 16,000 sweeps"):
        report = cf.BARTClassifier(n_trees=5).fit(X, y).diagnostics_
    assert not report.settled
    assert report.n_burn + report.thin * 250 == sampling.MAX_SWEEPS


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.assign(age=np.inf), y), "'age' is infinite"),
        (lambda X, y: (X, y.where(y.index != 3)), "y is missing .* position 3"),
        (lambda X, y: (X, y.astype("boolean").mask(y.index == 3)), "y is missing"),
        (lambda X, y: (X, y * 0), r"only one class \(0\)"),
        (lambda X, y: (X[:3], ["no", "yes", "Yes"]), "more than one way"),
        (lambda X, y: (X[:0], y[:0]), "X has no rows"),
        (lambda X, y: (X, y[:-1]), "X has 929, y has 928"),
        (lambda X, y: (X, y[::-1]), "different indexes"),
        (lambda X, y: (X[["age", "age"]], y), "more than one column named 'age'"),
        (lambda X, y: (X.assign(day=pd.Timestamp(0)), y), "'day' holds datetime"),
        (lambda X, y: (X.assign(age=X["age"].astype(str).replace("18", "<20")), y), "'<20'"),
        (lambda X, y: ({"id": [f"p{i}" for i in range(1002)]}, [0, 1] * 501), "limit is 1,000"),
        (lambda X, y: (X, y, np.full(929, 0.5)), "whole numbers"),
        (lambda X, y: (X, y, np.full(929, 1e9)), "limit is 20,000,000"),
    ],
)
def test_bad_training_data_are_refused(X, y, spoil, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cf.BARTClassifier().fit(*spoil(X, y))


@pytest.mark.parametrize(("column", "n_wild"), [("age", 1), ("age", 5), ("obstruct", 1)])
def test_an_outcome_that_would_flatten_the_rest_is_refused(X, column, n_wild):
    with pytest.raises(ValueError, match=r"y holds 1e\+09"):
        cf.BARTRegressor().fit(X, X[column].where(X.index >= n_wild, 1e9 + X.index))


def test_a_column_that_was_all_gaps_takes_anything_later(X, y):
    model = cf.BARTClassifier(n_draws=1, n_chains=1).fit(X.assign(msi=np.nan), y)
    np.testing.assert_array_equal(
        model.predict_proba(X.assign(msi="high")), model.predict_proba(X, unknown="msi")
    )


@pytest.mark.parametrize(
    "option",
    [
        {"n_trees": 0},
        {"n_burn": -1},
        {"thin": 1.5},
        {"prior": "flat"},
        {"n_jobs": 0},
        {"random_state": "a"},
    ],
)
def test_bad_options_are_named(X, y, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        cf.BARTClassifier(**option).fit(X, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: m.predict(X.rename(columns={"age": "Age"})), "Did you mean 'Age'"),
        (lambda m, X: m.predict(X, unknown="node"), "not a predictor. Did you mean 'nodes'"),
        (lambda m, X: m.predict(X.assign(age="old")), "'age' must hold numbers, but has 'old'"),
        (lambda m, X: m.predict_interval(X, 95), "level must lie between 0 and 1"),
    ],
)
def test_bad_predictions_are_refused(model, X, call, message):
    with pytest.raises(ValueError, match=message):
        call(model, X)
