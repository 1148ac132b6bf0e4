import numpy as np
import pytest
from sklearn.linear_model import LassoCV, LogisticRegression

import crc_fast as cf
from benchmarks.measure import seconds, versus


def cohort(rows, columns):
    X, y = cf.datasets.simulate_clinical(rows, columns, random_state=1)[:2]
    return cf.validation.preprocess().fit_transform(X).iloc[:, :columns], y


@pytest.mark.parametrize("rows", [1039, 1_000_000])
def test_logistic(timed, report, rows):
    (X, y), rival = cohort(rows, 23), LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-8)
    ours, model = timed(lambda: cf.linear.Logistic().fit(X, y), 2)
    peer = seconds(lambda: rival.fit(X, y), 2)
    gap = np.abs(model.predict_proba(X) - rival.predict_proba(X)).max()
    row = {"Work": f"`Logistic`, {rows:,} × 23"} | versus(ours, {"scikit-learn": peer})
    report("linear", row | {"Largest difference": f"{gap:.0e}"})


@pytest.mark.parametrize("rows", [1039, 1_000_000])
def test_screen(timed, report, rows):
    """Ours runs four methods in nested folds, and the peer one method in plain folds."""
    X, y = cohort(rows, 23)
    ours, _ = timed(lambda: cf.validation.Screen(random_state=0).fit(X, y), 2)
    peer = seconds(lambda: LassoCV().fit(X, y), 2)
    report("linear", {"Work": f"`Screen`, {rows:,} × 23"} | versus(ours, {"LassoCV": peer}))


def test_hardest_subsets(timed, report):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1039, 25))
    y = X.sum(axis=1) + rng.normal(size=1039)
    ours, _ = timed(lambda: cf.linear.best_subsets(X, y), 1)
    report("linear", {"Work": "`best_subsets`, 25 equally strong predictors"} | versus(ours, {}))


def test_nomogram(timed, report):
    X, y = cohort(1_000_000, 23)
    model = cf.linear.Logistic().fit(X[:10_000], y[:10_000])
    ours, _ = timed(lambda: cf.linear.nomogram(model).score(X), 2)
    report("linear", {"Work": "`nomogram`, and points for 1,000,000 × 23"} | versus(ours, {}))
