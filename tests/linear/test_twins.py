"""The fast sums of the linear models, beside slow and obvious ones."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import exprel

import crc_fast as cf
from crc_fast._kernels.linear.competing import incidences
from crc_fast.linear.risk_sets import RiskSets, Shares

quick = settings(max_examples=60, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)


@quick
@given(seeds, st.integers(1, 70), st.integers(2, 4), st.sampled_from([0.1, 3, 60]))
def test_incidences(seed, n, n_causes, spread):
    rng = np.random.default_rng(seed)
    relative = np.exp(rng.normal(0, spread, (n, n_causes)).clip(-200, 200))
    steps = rng.exponential(0.03, (20, n_causes)) * (rng.random((20, n_causes)) < 0.6)
    cause, ends = int(rng.integers(n_causes)), np.unique(rng.integers(0, 21, 4))
    risks, survival = [np.zeros(n)], np.ones(n)
    for step in steps:
        hazard = relative @ step
        risks.append(risks[-1] + survival * relative[:, cause] * step[cause] * exprel(-hazard))
        survival = survival * np.exp(-hazard)
    expected = np.transpose(risks)[:, ends]
    assert_allclose(incidences(relative, steps, cause, ends), expected, 1e-11, 1e-100)


@quick
@given(seeds, st.integers(1, 30), st.sampled_from([3, 10**6]))
def test_risk_sets(seed, n, n_times):
    rng = np.random.default_rng(seed)
    time, case = rng.integers(n_times, size=n).astype(float), rng.random(n) < 0.5
    case[0] = True
    matrix, hazard, group = rng.normal(size=(n, 2)), rng.lognormal(size=n), rng.integers(3, size=n)
    means, covariances, tallies = [], [], []
    for t in np.unique(time[case]):
        dying, at_risk = case & (time == t), time >= t
        tallies.append([np.bincount(group, rows) for rows in (dying, at_risk)])
        for k in range(dying.sum()):
            weights = hazard * (at_risk - dying * k / dying.sum())
            means.append(np.average(matrix, 0, weights))
            covariances.append(np.cov(matrix.T, aweights=weights, bias=True))
    sets, weights = RiskSets(time, case), rng.normal(size=case.sum())
    shares = Shares(sets, sets.arrange(matrix), hazard[sets.rows])
    assert_allclose(shares.means, means, atol=1e-12)
    assert_allclose(shares.information(weights), np.tensordot(weights, covariances, 1), atol=1e-11)
    assert_array_equal(np.stack(sets.tally(group), axis=1), tallies)


def test_the_size_of_a_block_changes_nothing(trial, monkeypatch):
    X = trial[["rx", "age", "node4"]]
    event = np.where(trial["recurred"], 1, 2 * trial["died"])
    y = cf.outcome(trial["recurrence_days"], event)

    def answers():
        cox, logistic = cf.linear.Cox().fit(X, y), cf.linear.Logistic().fit(X, event)
        errors = cox.hazard_ratios()["se"], logistic.odds_ratios()["se"]
        return np.concatenate([*errors, cox.predict_risk(X, 999), *logistic.predict_proba(X)])

    whole = answers()
    for name in "linear.matrices.ROWS", "linear.logistic.ROWS", "linear.risk_sets.AT_ONCE":
        monkeypatch.setattr(f"crc_fast.{name}", 100)
    monkeypatch.setattr("crc_fast._kernels.linear.competing.AT_ONCE", 2)
    assert_allclose(answers(), whole, rtol=1e-6)
