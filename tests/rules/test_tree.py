import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import crc_fast as cf

NUMBERS = ["nodes", "extent", "age", "differ", "obstruct"]


def grown(**options):
    return cf.RiskTree(**{"prune": False, "random_state": 0} | options)


def from_counts(values, patients, events, **options):
    X = pd.DataFrame({"x": [*values, *values]})
    weights = np.r_[np.subtract(patients, events), events]
    return grown(**options).fit(X, np.repeat([0, 1], len(values)), weights)


@pytest.fixture(scope="module")
def complete(trial):
    return trial.dropna(subset=["nodes", "differ"])


def test_it_matches_rpart(complete):
    table = grown(max_depth=3, min_leaf=30).fit(complete[NUMBERS], complete["died"]).node_table()
    assert table["patients"].tolist() == [
        888,
        659,
        100,
        69,
        31,
        559,
        378,
        181,
        229,
        191,
        144,
        47,
        38,
    ]
    assert table["events"].tolist() == [430, 266, 23, 10, 13, 243, 148, 95, 164, 132, 95, 37, 32]
    assert table["rule"][3] == "nodes ≤ 4 and extent ≤ 2 and age ≤ 65"
    assert table["rule"][11] == "4 < nodes ≤ 11 and differ > 2"


def test_weights_and_pruning_path_match_scikit_learn(complete):
    X, y = complete[NUMBERS], complete["died"]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    peer = DecisionTreeClassifier(max_depth=4, min_weight_fraction_leaf=20 / len(y))
    ours = grown(max_depth=4).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), peer.fit(X, y, weights).predict_proba(X))
    prices = grown(max_depth=4, prune=True).fit(X, y, weights).pruning_["price"]
    assert_allclose(2 * prices[::-1], peer.cost_complexity_pruning_path(X, y, weights).ccp_alphas)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_set_of_levels_is_found(seed):
    rng, levels = np.random.default_rng(seed), [*"abcde", None]
    patients = rng.integers(20, 60, 6)
    events = rng.binomial(patients, rng.random(6))
    table = from_counts(levels, patients, events, max_depth=1).node_table()[1:]
    sets = np.array([*itertools.product([0, 1], repeat=6)])[1:-1]
    purity = sum((side @ events) ** 2 / (side @ patients) for side in (sets, 1 - sets))
    assert (table["events"] ** 2 / table["patients"]).sum() == pytest.approx(purity.max())


def test_printed_rules_are_the_fitted_ones():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(size=(3000, 2)) * [1e-3, 1e4], columns=["a", "b"])
    model = grown(max_depth=3).fit(X, rng.random(3000) < X["a"].rank(pct=True) * (X["b"] > 5e3))
    for node, leaf in model.node_table().query("leaf").iterrows():
        assert_array_equal(X.eval(leaf["rule"].replace("≤", "<=")), model.apply(X) == node)


def test_pruning_keeps_the_signal_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.random(3000), "site": rng.choice([*"abc"], 3000)})
    y = rng.random(3000) < np.where(X["site"] == "b", 0.4, 0.05)
    model = cf.RiskTree(random_state=0).fit(X, y)
    assert model.predictors_ == ["site"]
    assert "Medium risk (3% to under 10%)\n  site is a or c\n" in str(model)
    assert model.predict_class({"site": ["a", "B"]}).tolist() == ["medium", "very high"]
    assert cf.RiskTree().fit(X[:9], [0, 1, 1] * 3).node_table()["rule"].tolist() == ["all patients"]


def test_a_gap_is_learnt_and_an_unknown_is_averaged():
    model = from_counts([1, 2, np.nan], [100] * 3, [10, 10, 70])
    assert model.node_table()["condition"][1:].tolist() == ["x is missing", "x is recorded"]
    assert_allclose(model.predict_proba({"x": [np.nan, -5]})[:, 1], [0.7, 0.1])
    assert_allclose(model.predict_proba({"z": 1}, unknown="x")[:, 1], 0.3)
    model, new = from_counts([0, 1], [300, 100], [30, 50]), {"x": [np.nan, 1]}
    assert_allclose(model.predict_proba(new)[:, 1], [0.2, 0.5])
    assert model.apply(new).tolist() == [0, 2]
    table = model.node_table(new, [1, 0])
    assert table["condition"][2] == "x is 1"
    assert_allclose(table["validation_patients"], [2, 0.75, 1.25])
    assert_allclose(table["validation_events"], [1, 0.75, 0.25])


def test_intervals_are_binomial_and_never_empty():
    model = from_counts([0, 1], [243, 2000], [0, 600])
    low, high = model.predict_interval({"x": [1, 0, 1]})
    assert_allclose([low[0], high[2]], np.divide(stats.binom.interval(0.95, 2000, 0.3), 2000), 0.01)
    assert_allclose([low[1], high[1]], stats.binomtest(0, 243).proportion_ci(), rtol=1e-4)
    assert_allclose(model.predict_interval({"x": 1}, target=0), [[1 - high[0]], [1 - low[0]]])


def test_unequal_weights_widen_the_interval_as_resampling_rows_does():
    rng = np.random.default_rng(0)
    y, weights = rng.random(500) < 0.3, rng.exponential(size=500)
    rows = rng.integers(500, size=(4000, 500))
    draws = grown().fit(np.zeros((500, 1)), y, weights).draws_
    assert draws.std() == pytest.approx(np.average(y[rows], 1, weights[rows]).std(), rel=0.06)


def test_the_class_table_gives_the_papers_auc():
    risk, y = np.tile([0.029, 0.03, 0.1, 0.2], 2), np.repeat([0, 1], 4)
    counts = [634, 115, 71, 51, 4, 6, 12, 23]
    table = cf.rules.class_table(y, risk, sample_weight=counts)
    assert table["events"].to_dict() == {"low": 4, "medium": 6, "high": 12, "very high": 23}
    auc = cf.auc(y, cf.rules.risk_class(risk).codes, sample_weight=counts)
    assert auc.value == pytest.approx(0.875, abs=5e-4)


def test_the_whole_recipe_runs_inside_folds(trial):
    steps = make_pipeline(
        cf.rules.ForestSelector(n_selected=3, n_trees=20, random_state=0),
        cf.rules.CutPoints(n_boot=3, random_state=0),
        cf.RiskTree(random_state=0),
    )
    model = cf.validation.HorizonClassifier(steps, horizon=60, random_state=0)
    X, y = trial[["rx", "age", "nodes", "t"]], cf.outcome(trial["os_months"], trial["died"])
    result = cf.validate(model, X, y, horizon=60, cv=3, random_state=0)
    assert 0.6 < cf.auc(y, result.predictions["risk"], horizon=60).value < 0.7


@pytest.mark.parametrize(
    "options", [{"max_depth": 11}, {"min_leaf": 0}, {"thresholds": (3, 10)}, {"prune": "cv"}]
)
def test_wrong_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cf.RiskTree(**options).fit([[0], [1]], [0, 1])


def test_wrong_outcomes():
    with pytest.raises(ValueError, match="3 classes"):
        grown().fit([[0], [1], [2]], [0, 1, 2])
    with pytest.raises(TypeError, match="HorizonClassifier"):
        grown().fit([[0], [1]], cf.outcome([1, 2], [0, 1]))
    with pytest.raises(ValueError, match="'dead'"):
        from_counts([0, 1], [50, 50], [5, 25]).node_table({"x": [0]}, ["dead"])


@pytest.mark.parametrize("state", [{"parent": [-1, 0, 2]}, {"variable": [1, -1, -1]}])
def test_a_tree_that_points_outside_itself_is_not_saved(state, tmp_path):
    model = from_counts([0, 1], [50, 50], [5, 25])
    model.nodes_ = replace(model.nodes_, **{k: np.array(v) for k, v in state.items()})
    with pytest.raises(ValueError, match="out of"):
        cf.save(model, tmp_path / "tree.crc")
