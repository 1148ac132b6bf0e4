"""The fast paths equal the plain ones."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import crc_fast as cf
from crc_fast._kernels.bart.state import ROOT
from crc_fast.bart import sampling
from crc_fast.explain import altered, individual_curves, interaction_counts

QUICK = {"n_trees": 30, "n_burn": 200, "n_draws": 40, "n_chains": 2, "random_state": 0}


@pytest.fixture(scope="module")
def X(trial):
    return trial[["rx", "age", "nodes", "t", "obstruct"]].set_axis(trial["id"])


@pytest.fixture(scope="module", params=["binary", "survivors", "regression", "three classes"])
def case(request, trial, X):
    """A model, its outcome, and the options that say which prediction is meant."""
    y, options = {
        "binary": (trial["died"], {}),
        "survivors": (trial["died"].map({0: "alive", 1: "dead"}), {"target": "alive"}),
        "regression": (trial["os_months"] * (1 + (trial["age"] > 60) * trial["obstruct"]), {}),
        "three classes": (trial["died"] + trial["recurred"], {"target": 2}),
    }[request.param]
    kind = cf.BARTRegressor if request.param == "regression" else cf.BARTClassifier
    return kind(prior="classic", **QUICK).fit(X, y.to_numpy()), y.to_numpy(), options


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(altered, "BLOCK_DRAWS", 80 * 256)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("scale", ["response", "latent"])
@pytest.mark.parametrize("variable", ["nodes", "rx", "t", ("obstruct", "rx")])
def test_partial_dependence_is_prediction_on_an_altered_copy(case, X, variable, scale):
    model, _, options = case
    table = cf.partial_dependence(model, X, variable, scale=scale, level=0.8, **options)
    names = [variable] if isinstance(variable, str) else variable
    for *values, mean, low, high in table.itertuples(index=False):
        draws = model.predict_draws(
            X.assign(**dict(zip(names, values, strict=True))), scale, **options
        ).mean(axis=0)
        assert (mean, low, high) == pytest.approx(
            [draws.mean(), *np.quantile(draws, [0.1, 0.9])], rel=1e-5, abs=1e-5
        )


def test_grids_and_individual_curves(case, X):
    model, _, options = case
    values = cf.partial_dependence(model, X, "nodes", **options)["value"]
    assert values[:-1].is_monotonic_increasing
    assert np.isnan(values.iloc[-1])
    curves = individual_curves(model, X, "age", grid=[40, 80], **options)
    expected = model.predict_draws(X.assign(age=80), **options).mean(axis=1)
    np.testing.assert_allclose(curves.loc[X.index, 80], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("groups", [None, {"stage": ["t", "nodes"]}])
def test_importance_is_that_of_the_plain_path(case, X, groups):
    model, y, options = case
    options = options | {"groups": groups, "n_repeats": 2, "random_state": 0}
    options["metric"] = "brier" if hasattr(model, "classes_") else None
    fast, plain = (
        cf.permutation_importance(m, X, y, **options) for m in (model, make_pipeline(model))
    )
    pd.testing.assert_frame_equal(fast, plain, rtol=1e-3, atol=1e-6)
    assert fast["low"].max() > 0


def test_other_models_as_in_scikit_learn(trial):
    X, y = trial[["age", "node4", "extent"]].astype(float), trial["died"]
    model = LogisticRegression().fit(X, y)
    ours = cf.permutation_importance(model, X, y, n_repeats=100, random_state=0)
    theirs = inspection.permutation_importance(
        model, X, y, scoring="roc_auc", n_repeats=100, random_state=0
    )
    np.testing.assert_allclose(ours["importance"], theirs.importances_mean, atol=0.005)
    curve = cf.partial_dependence(model, X, "extent")
    np.testing.assert_allclose(
        curve["mean"], inspection.partial_dependence(model, X, ["extent"]).average[0]
    )
    assert curve["low"].isna().all()


def test_importance_for_survival(trial):
    X, y = trial[["t", "node4", "sex"]], cf.outcome(trial["os_months"], trial["os_event"])
    table = cf.permutation_importance(cf.EACCD().fit(X, y), X, y, random_state=0)
    assert table.loc["node4", "low"] > 0.05 > table.loc["sex", "high"]


def test_importance_intervals_cover():
    rng = np.random.default_rng(0)

    def cohort(n):
        X = rng.normal(size=(n, 2))
        return X, rng.logistic(size=n) < X @ [1, 0.4]

    model = LogisticRegression().fit(*cohort(1000))
    truth = cf.permutation_importance(model, *cohort(200_000), n_repeats=2, random_state=0)[
        "importance"
    ]
    tables = [
        cf.permutation_importance(model, *cohort(300), n_repeats=5, random_state=k, n_jobs=1)
        for k in range(300)
    ]
    covered = np.mean([(t["low"] <= truth) & (truth <= t["high"]) for t in tables], axis=0)
    assert ((covered > 0.9) & (covered < 0.99)).all()


def test_shapley_values_by_enumeration(case, X):
    model, _, options = case
    patients = pd.concat([X[:20], X[X["nodes"].isna()][:3], X[:2].assign(age=np.nan)])

    def worth(known):
        return model.predict_draws(patients, "latent", unknown=set(X) - set(known), **options).mean(
            axis=1
        )

    found, tolerance = cf.shap_values(model, patients, **options), 2e-4 * np.ptp(worth(X))
    for name, values in found.to_frame().items():
        others = X.columns.drop(name)
        subsets = [s for k in range(5) for s in itertools.combinations(others, k)]
        expected = sum((worth([*s, name]) - worth(s)) / (5 * math.comb(4, len(s))) for s in subsets)
        np.testing.assert_allclose(values, expected, atol=tolerance)
    np.testing.assert_allclose(found.base_values, worth([]), atol=tolerance)
    np.testing.assert_allclose(
        found.base_values + found.values.sum(axis=1), worth(X), atol=tolerance
    )


def test_an_unknown_predictor_explains_nothing(case, X):
    model, _, options = case
    found = cf.shap_values(model, X.drop(columns="nodes"), unknown="nodes", **options).to_frame()
    assert found["nodes"].abs().max() < 1e-12 < found["age"].abs().max()


def test_other_models_go_through_shap(trial, X):
    shap, y, X = pytest.importorskip("shap"), trial["died"].to_numpy(), X.drop(columns="nodes")
    encoder = make_column_transformer((OneHotEncoder(), ["rx", "t"]), remainder="passthrough")
    pipeline, numbers = (
        make_pipeline(encoder, LogisticRegression(max_iter=999)).fit(X, y),
        X[["age", "obstruct"]],
    )
    forest, boosting = (
        m.fit(numbers, y)
        for m in (RandomForestClassifier(5), HistGradientBoostingClassifier(max_iter=5))
    )
    for model, data, expected in [
        (pipeline, X[:8], pipeline.predict_proba(X[:8])[:, 0]),
        (forest, numbers, forest.predict_proba(numbers)[:, 0]),
        (boosting, numbers, -boosting.decision_function(numbers)),
    ]:
        found = cf.shap_values(model, data.iloc[:, ::-1], target=0, background=X)
        np.testing.assert_allclose(
            found.base_values + found.values.sum(axis=1), expected, atol=1e-6
        )
        assert isinstance(found.to_shap(), shap.Explanation)


def test_trees_that_split_on_levels_are_explained_by_permutation(trial):
    pytest.importorskip("shap")
    X = trial[["age"]].assign(rx=trial["rx"].astype("category"), spread=trial["node4"] == 1)
    model = HistGradientBoostingClassifier(max_iter=5).fit(X, trial["died"])
    found = cf.shap_values(model, X[:1], background=X[:30])
    assert found.base_values + found.values.sum() == pytest.approx(model.predict_proba(X[:1])[:, 1])
    with pytest.raises(ValueError, match="Pass background="):
        cf.shap_values(model, X[:1])


def test_importance_follows_the_models_cause(trial):
    X, y = (
        trial[["t", "node4"]],
        cf.outcome(trial["recurrence_days"], np.where(trial["recurred"], 2, trial["died"])),
    )
    model = cf.EACCD(cause=2).fit(X, y)
    found, expected = (
        cf.permutation_importance(model, X, y, cause=c, random_state=0) for c in (None, 2)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_interaction_counts_are_those_of_the_trees(monkeypatch):
    rng, runners = np.random.default_rng(0), []
    X = pd.DataFrame(rng.integers(3, size=(1000, 4)), columns=[*"abcd"])
    y = rng.normal(2 * X["a"] * X["c"] + X["b"])
    monkeypatch.setattr(sampling, "acceptance_rates", runners.extend)  # to see the last trees
    table = interaction_counts(cf.BARTRegressor(**QUICK | {"n_draws": 1}).fit(X, y))
    expected = np.zeros((4, 4))
    for chain in (runner.chain for runner in runners):
        for tree, size in zip(chain.trees, chain.n_leaves, strict=True):
            paths = set()
            for node in tree["node"][:size]:
                path = []
                while node != ROOT:
                    path, node = [node >> 1, *path], chain.splits["parent"][node >> 1]
                paths |= {tuple(path[: k + 1]) for k in range(len(path))}
            for *above, own in (chain.splits["variable"][[*path]] for path in paths):
                expected[own, [*set(above) - {own}]] += 1 / 2
    expected = pd.DataFrame(expected + expected.T, X.columns, X.columns)
    assert table["count"].tolist() == [expected.loc[a, b] for a, b, _ in table.to_numpy()]
    assert table["count"].sum() == expected.to_numpy().sum() / 2
    assert table.loc[0, ["first", "second"]].tolist() == ["a", "c"]


def test_an_absent_column_is_named(case, X):
    with pytest.raises(ValueError, match="Did you mean 'nodes'"):
        cf.partial_dependence(case[0], X, "node", **case[2])
    with pytest.raises(ValueError, match="A predictor must be one of"):
        cf.partial_dependence(case[0], X.assign(unused=1), "unused", **case[2])
