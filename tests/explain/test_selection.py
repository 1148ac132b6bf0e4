import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import crc_fast as cf
from crc_fast.explain import BARTSelector, selection_stability
from crc_fast.explain.selection import Protocol

SHORT = {"n_burn": 50, "n_draws": 150}


def unlike_predictors(rng, n=200):
    return pd.DataFrame(
        {
            "number": rng.normal(size=n),
            "flag": rng.random(n) < 0.5,
            "rare": rng.random(n) < 0.05,
            "gappy": np.where(rng.random(n) < 0.6, np.nan, rng.normal(size=n)),
            "grade": rng.choice([*"abc"], n),
            "centre": rng.choice([f"c{k}" for k in range(30)], n),
        }
    )


@pytest.mark.parametrize("binary", [True, False])
def test_noise_is_selected_at_about_alpha_whatever_its_kind(binary, monkeypatch):
    """With one real fit the test is exact. The mean of several only selects less."""
    verdicts, judge, rng = (
        {"local": [], "global_max": [], "global_se": []},
        Protocol.judge,
        np.random.default_rng(0),
    )

    def by_every_rule(protocol, observed, null):
        for rule, selected in verdicts.items():
            selected.append(judge(Protocol(len(null), rule), observed, null)["selected"])
        return judge(protocol, observed, null)

    monkeypatch.setattr(Protocol, "judge", by_every_rule)
    for seed in range(120):
        y = rng.normal(size=200)
        cf.select_variables(
            unlike_predictors(rng), y > 0 if binary else y, 39, n_fits=1, random_state=seed, **SHORT
        )
    assert 0.03 < np.mean(verdicts["local"]) < 0.07
    assert np.mean(verdicts["local"], axis=0).max() < 0.11
    assert max(np.any(verdicts[rule], axis=1).mean() for rule in ("global_max", "global_se")) < 0.1


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(1)
    X = unlike_predictors(rng, 500).join(
        pd.DataFrame(rng.normal(size=(500, 30))).add_prefix("noise")
    )
    X["age"] = rng.normal(size=500)
    return X, np.sin(2 * X["number"]) + np.cos(2 * X["age"]) + rng.normal(size=500)


@pytest.mark.parametrize("rule", ["local", "global_max", "global_se", "fdr"])
@pytest.mark.parametrize("binary", [True, False])
def test_planted_predictors_are_found(planted, rule, binary):
    X, y = planted
    table = cf.select_variables(
        X, y > 0.5 if binary else y, 740, rule=rule, random_state=0, **SHORT
    )
    assert table.loc[["number", "age"], "selected"].all()
    assert table["selected"].sum() <= (4 if rule == "local" else 2)  # it allows 5% of the noise
    assert table.loc["number", "p_value"] == 1 / 741
    assert table["inclusion"].sum() == pytest.approx(1)


def test_the_local_rule_finds_an_effect_that_takes_one_split(planted):
    X = planted[0].iloc[:, :12]
    y = np.random.default_rng(0).normal(np.sin(2 * X["number"]) + 1.5 * (X["grade"] == "b"))
    table = cf.select_variables(X, y, 100, random_state=0)
    assert set(table.index[table["selected"]]) == {"number", "grade"}


def test_the_rules_on_a_null_worked_on_paper():
    null = np.column_stack([np.arange(1, 20), np.arange(19, 0, -1) / 10, np.zeros(19)])
    observed = np.array([18.5, 1.95, 0])
    local, largest, scaled = (
        Protocol(19, rule, 0.1).judge(observed, null)
        for rule in ("local", "global_max", "global_se")
    )
    assert local["p_value"].tolist() == [0.1, 0.05, 1]
    assert local["q_value"] == pytest.approx([0.15, 0.15, 1])
    assert local["threshold"].tolist() == [18, 1.8, 0]
    assert largest["selected"].tolist() == [True, False, False]
    assert scaled["threshold"] == pytest.approx([19, 1.9, 0])


def test_threads_change_nothing(planted):
    one, two = (
        cf.select_variables(*planted, 40, random_state=0, n_jobs=n, **SHORT) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two)


def test_stability(planted):
    table = selection_stability(*planted, 40, n_folds=3, n_repeats=2, random_state=0, **SHORT)
    assert table.loc[["number", "age"], "times_selected"].tolist() == [6, 6]
    assert table["selected"].sum() <= 3


def test_the_selector_runs_inside_folds(planted):
    (X, y), selector = (
        planted,
        BARTSelector(n_permutations=40, rule="global_se", random_state=0, **SHORT),
    )
    pd.testing.assert_frame_equal(
        selector.fit(X, y).transform(X.iloc[:, ::-1]), X[["number", "age"]]
    )
    assert selector.get_feature_names_out().tolist() == ["number", "age"]
    pipeline = make_pipeline(selector, cf.BARTClassifier(random_state=0, **SHORT))
    assert cross_val_score(pipeline, X, y > 0.5, scoring="roc_auc", cv=3).mean() > 0.75
    noise = cross_val_score(
        pipeline, X.filter(like="noise").to_numpy(), y > 0.5, scoring="roc_auc", cv=3
    )
    assert noise.mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_permutations": 19}, "needs n_permutations=20"),
        ({"n_permutations": 200, "rule": "fdr"}, "needs n_permutations=740"),
        ({"rule": "best"}, "rule must be one of"),
        ({"alpha": 5}, "alpha must lie"),
    ],
)
def test_bad_options(planted, options, message):
    with pytest.raises(ValueError, match=message):
        cf.select_variables(*planted, **options)
