import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import crc_fast as cf
from benchmarks.measure import seconds, versus


def cohort(rows, columns=20):
    return cf.datasets.simulate_clinical(rows, columns, random_state=1)[:2]


@pytest.mark.parametrize("rows", [1945, 1_000_000])
def test_tree(timed, report, rows):
    X, y = cohort(rows)
    ours, _ = timed(lambda: cf.RiskTree(random_state=0).fit(X, y), 1)
    peer = seconds(lambda: DecisionTreeClassifier(max_depth=5, min_samples_leaf=20).fit(X, y))
    row = {"Work": f"`RiskTree`, pruned and bootstrapped, {rows:,} × 20"}
    report("rules", row | versus(ours, {"scikit-learn, one unpruned tree": peer}))


def test_screening(timed, report):
    X, y = cohort(1945, 40)
    ours, _ = timed(lambda: cf.rules.forest_importance(X, y, random_state=0, n_jobs=1), 1)
    peer = seconds(lambda: RandomForestClassifier(1000).fit(X, y))
    row = {"Work": "`forest_importance`, 1,945 × 40, 1,000 trees"}
    report("rules", row | versus(ours, {"scikit-learn, Gini alone": peer}))


@pytest.mark.parametrize("rows", [1945, 1_000_000])
def test_cut_points(timed, report, rows):
    X, y = cohort(rows)
    x = X[X.nunique().idxmax()]
    ours, _ = timed(lambda: cf.rules.cut_points(x, y, random_state=0), 1)
    report("rules", {"Work": f"`cut_points`, {rows:,} rows, 50 resamples"} | versus(ours, {}))
