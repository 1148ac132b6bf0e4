"""EACCD as users call it."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import logrank_test
from sklearn.model_selection import GridSearchCV

import crc_fast as cf

FACTORS = ["t", "n", "m", "age_group", "cea", "site"]


def cohort(n, seed=0):
    d = cf.datasets.simulate_registry(n, random_state=seed)
    return d[FACTORS], cf.outcome(d["os_months"], d["os_event"], "months")


@pytest.fixture(scope="module")
def registry():
    return cohort(40_000)


@pytest.fixture(scope="module")
def model(registry):
    return cf.EACCD(horizon=60).fit(*registry)


def test_the_authors_program_is_reproduced(shared):
    d, expected = (
        pd.read_csv(shared("reference/eaccd_cohort.csv")),
        json.loads(shared("reference/eaccd.json").read_text()),
    )
    model = cf.EACCD(min_size=100, tail="flat", rare="drop").fit(
        d[[*"TNMA"]], cf.outcome(d["months"], d["died"])
    )
    assert [name.replace(" ", "") for name in model.combinations_] == expected["combinations"]
    np.testing.assert_allclose(
        model.initial_dissimilarity_, expected["initial"], atol=1e-12, rtol=0
    )
    np.testing.assert_allclose(model.dissimilarity_, expected["learnt"], atol=1e-12, rtol=0)
    merges = np.array(expected["merge"])
    np.testing.assert_array_equal(
        model.linkage_[:, :2], np.sort(np.where(merges < 0, -merges - 1, merges + 30))
    )
    np.testing.assert_allclose(model.linkage_[:, 2], expected["height"])
    np.testing.assert_allclose(
        model.c_index_curve_, expected["c_index_by_groups"], atol=1e-12, rtol=0
    )
    assert model.n_groups_ == 8
    assert model.groups_["n_patients"].tolist() == expected["sizes"]
    by_first_member = 1 + pd.factorize(model.groups_["group"])[0]  # as R's cutree numbers them
    assert by_first_member.tolist() == expected["groups_at_8"]


def test_a_registry(model, registry):
    (X, y), table = registry, model.groups_
    assert (model.min_size_, len(table), table["n_patients"].sum()) == (100, 360, 40_000)
    assert set(table["basis"]) == {"clustered", "rare", "unseen"}
    at_60 = [curve.at(60).value for curve in model.survival_curves().values()]
    assert len(at_60) == model.n_groups_ > 4
    assert at_60 == sorted(at_60, reverse=True)
    groups = model.predict(X)
    np.testing.assert_allclose(
        model.predict_risk(X, 60), 1 - np.array(at_60)[groups.astype(int) - 1]
    )
    joined = X.merge(model.lookup_table(), how="left")
    np.testing.assert_array_equal(joined["group"], groups)
    rows = (table.loc[3, FACTORS] == X).all(axis=1)
    assert table.loc[3, "survival"] == pytest.approx(cf.metrics.kaplan_meier(y[rows]).at(60).value)
    profile = model.level_profiles().loc["m", "M1"]
    assert profile.iloc[-1] == pytest.approx((groups[X["m"] == "M1"] == model.n_groups_).mean())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), groups)


@pytest.mark.parametrize("dissimilarity", ["gehan", "logrank", "peto"])
def test_row_order_units_and_counts_change_nothing(registry, dissimilarity):
    X, y = registry
    expected = cf.EACCD(dissimilarity=dissimilarity).fit(X, y)
    rows = (
        X.assign(months=y["months"], event=y["event"]).value_counts().sample(frac=1, random_state=0)
    )
    d = rows[rows > 0].reset_index()
    found = cf.EACCD(dissimilarity=dissimilarity).fit(
        d[FACTORS], cf.outcome(d["months"] * 30.4375, d["event"]), d["count"]
    )
    pd.testing.assert_frame_equal(found.groups_, expected.groups_)
    np.testing.assert_array_equal(found.linkage_, expected.linkage_)


def test_borrowing_beats_leaving_out_and_the_nearest_raw_curve():
    """On new patients. One who is left out has only the cohort's risk, that of its median group."""
    (fresh, outcomes), results = cohort(100_000, 99), []
    for seed in range(3):
        X, y = cohort(8000, seed)
        model = cf.EACCD(min_size=100, n_groups=6).fit(X, y)
        placed, table = model.predict(fresh), model.groups_
        groups, middle = model.predict(X), np.median(model.predict(X))
        cells, fresh_cells = (
            d.merge(table.reset_index(), how="left")["index"].to_numpy() for d in (X, fresh)
        )
        clustered = (table["basis"] == "clustered").to_numpy()
        dropped = np.where(clustered, table["group"], middle)
        raw = dropped.copy()
        for cell in np.flatnonzero(table["basis"] == "rare"):
            gaps = [
                gehan(y[cells == cell], y[clustered[cells] & (groups == g)]) for g in range(1, 7)
            ]
            raw[cell] = 1 + np.argmin(gaps)
        results.append(
            [
                cf.c_index(outcomes, g).value
                for g in (placed, raw[fresh_cells], dropped[fresh_cells])
            ]
        )
    placed, raw, dropped = np.transpose(results)
    assert (placed > raw + 0.003).all()
    assert (placed > dropped + 0.03).all()


def gehan(a, b):
    def wins(p, q):
        return (len(q) - np.sort(q["months"]).searchsorted(p["months"][p["event"]])).sum()

    return abs(wins(a, b) - wins(b, a)) / len(a) / len(b)


def test_a_hospitals_cohort(shared):
    d = pd.read_csv(shared("data/tcga_coadread.csv")).dropna(subset="OS.time")
    X = (
        d[["pT", "pN", "pM"]]
        .apply(lambda c: c.str[:2])
        .replace("mx", "m0")
        .assign(old=d["age"] >= 70)
    )
    y = cf.outcome(d["OS.time"], d["OS"], "days")
    with pytest.warns(UserWarning, match="patients lack a level"):
        model, curve = cf.EACCD().fit(X, y), cf.EACCD().cross_validate(X, y, random_state=0)
    assert 10 <= model.min_size_ < 30
    assert model.n_groups_ >= 3
    assert curve.loc[model.n_groups_, "c_index"] > 0.67


def test_missing_unknown_and_dropped_combinations_get_no_group(model, registry):
    X = registry[0][:3].astype(object)
    X["t"] = ["t3", None, "T9"]
    with pytest.warns(UserWarning, match="'T9'. Those patients get no group"):
        assert np.isnan(model.predict(X)).tolist() == [False, True, True]
    dropping = cf.EACCD(rare="drop").fit(*registry)
    assert (
        (~np.isnan(dropping.predict(registry[0]))).sum()
        == dropping.groups_["n_patients"].sum()
        < 40_000
    )


def test_no_deaths_identical_curves_and_continuous_times():
    time = np.random.default_rng(0).exponential(size=250_000)
    X = pd.DataFrame({"arm": np.repeat(["same", "twin", "worse", "immortal"], time.size)})
    y = cf.outcome(np.concatenate([time, time, time / 2, time + 1e-9]), X["arm"] != "immortal")
    model = cf.EACCD().fit(X, y)
    assert model.predict({"arm": ["immortal", "same", "twin", "worse"]}).tolist() == [1, 2, 2, 3]
    assert model.dissimilarity_[1, 2] == 0


def test_a_short_follow_up_does_not_flatter_a_group():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"arm": np.repeat(["long", "short"], 2000)})
    death, last = rng.exponential(np.repeat([10, 6], 2000)), np.repeat([30, 1], 2000)
    y = cf.outcome(np.minimum(death, last), death <= last)
    assert cf.EACCD().fit(X, y).groups_["group"].tolist() == [1, 2]
    assert cf.EACCD(tail="flat").fit(X, y).groups_["group"].tolist() == [2, 1]


def test_the_cause_of_interest():
    rng, X = np.random.default_rng(0), pd.DataFrame({"old": np.repeat([False, True], 2000)})
    times = rng.exponential([np.repeat([1, 2], 2000), np.repeat([4, 1], 2000)])
    y = cf.outcome(
        times.min(axis=0), 1 + times.argmin(axis=0) * (np.arange(4000) > 0) - (np.arange(4000) == 0)
    )
    first, second = (cf.EACCD(cause=cause, horizon=1).fit(X, y).groups_ for cause in (1, 2))
    assert (first["group"].tolist(), second["group"].tolist()) == ([2, 1], [1, 2])
    assert second.loc[1, "incidence"] == pytest.approx(
        cf.metrics.cumulative_incidence(y[2000:], cause=2).at(1).value
    )
    assert second.loc[1, "net_survival"] == pytest.approx(np.exp(-1), abs=0.03)


def test_separation_finds_crossing_and_equal_curves():
    rng = np.random.default_rng(0)
    time = np.concatenate([rng.weibull(0.5, 1000), rng.weibull(3, 1000), rng.weibull(3, 1000)])
    X, y = pd.DataFrame({"arm": np.repeat([*"abc"], 1000)}), cf.outcome(time, np.ones(3000))
    table = cf.EACCD(n_groups=3).fit(X, y).separation()
    assert table[["cross", "distinct"]].to_numpy().tolist() == [[True, True], [False, False]]
    assert table.loc[1, "p_value"] == pytest.approx(
        logrank_test(time[1000:2000], time[2000:]).p_value
    )


def test_subsets_of_the_factors(model, registry):
    X, y = registry
    curves = model.subset_curves(X, y, [FACTORS[:3], [*FACTORS[:3], "cea"], "m", FACTORS])
    np.testing.assert_allclose(curves.iloc[:, 3], model.c_index_curve_)
    assert curves["t, n, m, cea"].max() > curves["t, n, m"].max() + 0.003
    clustered = X.merge(model.groups_, how="left")["basis"] == "clustered"
    assert curves.loc[2, "m"] == pytest.approx(cf.c_index(y[clustered], X["m"][clustered]).value)


def test_comparison_with_a_staging(model):
    X, y = cohort(20_000, 1)
    found, groups = model.compare(X, y, X["t"].where(X.index > 9)), model.predict(X)[10:]
    assert found.difference == cf.compare("c_index", y[10:], groups, X["t"][10:])
    assert found.difference.p_value < 1e-20
    assert found.spearman == pytest.approx(
        pd.Series(groups).corr(pd.Series(X["t"].array.codes[10:]), "spearman")
    )
    assert found.table.loc["T3"].sum() == (X["t"][10:] == "T3").sum()
    with pytest.raises(TypeError, match="needs an order"):
        model.compare(X, y, X["site"])


def test_cross_validation_is_honest(model, registry):
    X, y = registry
    curve, (fresh, outcomes) = model.cross_validate(X, y, random_state=0), cohort(100_000, 2)
    expected = cf.c_index(outcomes, model.predict(fresh)).value
    assert curve.loc[model.n_groups_, "c_index"] == pytest.approx(expected, abs=0.008)
    noise = X[:3000], y[3000:6000]
    assert cf.EACCD().fit(*noise).c_index_curve_[10] > 0.55
    assert cf.EACCD().cross_validate(*noise, random_state=0).loc[10, "c_index"] == pytest.approx(
        0.5, abs=0.025
    )


def test_stability(registry):
    X, y = registry[0][["m", "site"]], registry[1]
    model = cf.EACCD(n_groups=2).fit(X, y)
    assert (model.stability(X, y, n_boot=20, random_state=0)["same"] == 1).all()
    model = cf.EACCD(n_groups=6).fit(X, y)  # two of the sites are alike, so they trade places
    one, two = (model.stability(X, y, n_boot=40, random_state=0, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert one["same"].min() < 0.95 < one["within_one"].mean()


def test_the_lookup_table_joins_on_numbers_booleans_and_bands(trial):
    X = trial[["extent"]].assign(spread=trial["node4"] == 1, age=pd.cut(trial["age"], [0, 60, 99]))
    model = cf.EACCD().fit(X, cf.outcome(trial["os_months"], trial["os_event"]))
    np.testing.assert_array_equal(
        X.merge(model.lookup_table(), how="left")["group"], model.predict(X)
    )


def test_a_cohort_that_barely_fits_can_be_resampled():
    X, y = {"arm": np.repeat([*"abc"], [30, 10, 5])}, cf.outcome(np.arange(45) % 20, np.ones(45))
    model = cf.EACCD().fit(X, y)
    assert model.stability(X, y, n_boot=30, random_state=0)["within_one"].tolist() == [1, 1, 1]
    assert model.cross_validate(X, y, random_state=0).index.tolist() == [1, 2]


def test_in_a_search(registry):
    folds = cf.metrics.EventStratifiedKFold(2, random_state=0)
    search = GridSearchCV(
        cf.EACCD(),
        {"n_groups": [2, 8]},
        scoring=cf.metrics.Scorer("c_index"),
        cv=folds,
        error_score="raise",
    )
    assert search.fit(*registry).best_params_ == {"n_groups": 8}


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (
            lambda X, y: (X[:500], y[:500]),
            {"min_size": 100},
            "needs two combinations .* Lower min_size",
        ),
        (lambda X, y: (X, cf.outcome(y["months"], y["event"] & False)), {}, "all are censored"),
        (lambda X, y: (X.assign(age=X.index % 70), y), {}, "70 distinct numbers.*pd.cut"),
        (lambda X, y: (X, y["event"]), {}, "must be a survival outcome"),
        (lambda X, y: (X, y[1:]), {}, "X has 40,000, y has 39,999"),
        (lambda X, y: (X.assign(group="a"), y), {}, "Rename that factor"),
        (lambda X, y: (X.assign(k=X.index % 19), y), {"min_size": 1}, "limit is 2,000"),
        (
            lambda X, y: (X.assign(a=X.index % 19, b=X.index % 17, c=X.index % 13), y),
            {},
            "limit is 1,000,000",
        ),
        (lambda X, y: (X, y), {"n_groups": 300}, "n_groups is 300, but only"),
        (lambda X, y: (X, y), {"horizon": 1826}, "past the end of follow-up"),
        (lambda X, y: (X, y), {"linkage": "ward"}, "linkage must be one of"),
    ],
)
def test_bad_input_is_named(registry, spoil, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cf.EACCD(**options).fit(*spoil(*registry))
