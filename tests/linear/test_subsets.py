from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from crc_fast.linear import best_subsets, subsets


def test_matches_r_leaps(trial):
    known = trial.dropna(subset=["nodes", "differ"])
    names = "sex age obstruct perfor adhere nodes differ extent surg node4"
    found = best_subsets(known[names.split()], known["died"])
    assert found["predictors"][2] == ["extent", "node4"]
    assert found["predictors"][5] == ["adhere", "nodes", "extent", "surg", "node4"]
    rss = [205.3169212, 201.3787880, 199.5259005, 198.0660488, 197.2089726, 196.6664744]
    assert_allclose(found["rss"][:6], rss, rtol=1e-8)
    assert_allclose(found["bic"][[1, 3, 10]], [-54.911638, -66.739985, -34.234192], atol=1e-5)


def residual(X, y, names):
    matrix = pd.get_dummies(X[list(names)]).assign(one=1).to_numpy(float)
    return ((y - matrix @ np.linalg.lstsq(matrix, y, rcond=None)[0]) ** 2).sum()


@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.sampled_from([1, 1 << 16]))
def test_equals_brute_force(seed, collinear, force, batch):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(25, 4)) @ rng.normal(size=(4, 4)), columns=[*"abcd"])
    X["e"] = X["a"] - X["b"] if collinear else rng.normal(size=25)
    X["f"] = rng.choice([*"xyz"], 25)
    y = X["a"] - X["c"] + (X["f"] == "y") + rng.normal(size=25)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subsets, "BATCH", batch)
        found = best_subsets(X, y, force=["d"] * force)
    for size, row in found.iterrows():
        allowed = [names for names in combinations(X, size) if "d" in names or not force]
        assert tuple(row["predictors"]) in allowed
        assert row["rss"] == pytest.approx(min(residual(X, y, n) for n in allowed), rel=1e-5)


def test_too_many_predictors_are_refused():
    X = np.random.default_rng(0).normal(size=(60, 27))
    with pytest.raises(ValueError, match="up to 25 predictors"):
        best_subsets(X[:, 1:], X[:, 0])
