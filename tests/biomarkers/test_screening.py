import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from lifelines.statistics import logrank_test
from scipy import optimize, special, stats

import crc_fast as cf
from crc_fast.biomarkers import screen_survival


def slow_derivatives(beta, x, time, died):
    score = information = 0.0
    for t in np.unique(time[died]):
        at_risk, dying = x[time >= t], (died & (time == t))[time >= t]
        for k in range(dying.sum()):
            share = special.softmax(beta * at_risk) * (1 - dying * k / dying.sum())
            centred = at_risk - at_risk[share.argmax()]
            mean = np.average(centred, weights=share)
            score += centred[dying].mean() - mean
            information += np.average((centred - mean) ** 2, weights=share)
    return score, information


def slow_cox(x, time, died):
    """The coefficient and its standard error."""
    highest, lowest = (
        all(x[i] == extreme(x[time >= time[i]]) for i in np.flatnonzero(died))
        for extreme in (np.max, np.min)
    )
    if highest or lowest:
        return (np.nan if highest and lowest else np.inf if highest else -np.inf), np.nan
    beta = optimize.brentq(lambda b: slow_derivatives(b, x, time, died)[0], -50, 50, xtol=1e-30)
    return beta, slow_derivatives(beta, x, time, died)[1] ** -0.5


def slow_log_rank(high, time, died):
    excess = variance = 0.0
    for t in np.unique(time[died]):
        at_risk, dying = time >= t, died & (time == t)
        n, d, share = at_risk.sum(), dying.sum(), high[at_risk].mean()
        excess += high[dying].sum() - d * share
        variance += d * share * (1 - share) * (n - d) / max(n - 1, 1)
    return excess / np.sqrt(variance) if variance else np.nan


def cohort(rows, genes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, genes))
    return X, np.ceil(rng.exponential(20 * np.exp(-X[:, 0]))), rng.random(rows) < 0.6


VALUES = st.sampled_from([np.nan, -3.0, 0.0, 1.0, 1.5, 8.0])


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), VALUES, VALUES), min_size=1))
def test_equals_its_slow_twin(rows):
    time, died, *genes = map(np.array, zip(*rows, strict=True))
    died[0] = True
    found = screen_survival(np.column_stack(genes), cf.outcome(time, died))
    for x, row in zip(genes, found.itertuples(), strict=True):
        known = ~np.isnan(x)
        follow_up = time[known], died[known]
        assert (row.n, row.events) == (known.sum(), died[known].sum())
        expected = *slow_cox(x[known], *follow_up), slow_log_rank(x[known] > row.cut, *follow_up)
        np.testing.assert_allclose([row.log_hr, row.se, row.logrank_z], expected, 1e-7, 1e-10)
        assert bool(row.note) != np.isfinite(row.log_hr)


def test_matches_lifelines():
    X, time, died = cohort(300, 4)
    X[:, 1], X[::7, 2] = X[:, 1] > -1, np.nan
    found = screen_survival(X, cf.outcome(time, died))
    for gene, row in found.iterrows():
        frame = pd.DataFrame({"x": X[:, gene], "time": time, "died": died}).dropna()
        options = {"precision": 1e-12, "r_precision": 1e-15}
        peer = CoxPHFitter().fit(frame, "time", "died", fit_options=options).summary.iloc[0]
        np.testing.assert_allclose(
            row[["log_hr", "se", "low", "high", "cox_p"]].to_numpy(float),
            peer[["coef", "se(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]],
            1e-6,
        )
        assert row["cut"] == (0 if gene == 1 else pytest.approx(frame["x"].median()))
        a, b = (part for _, part in frame.groupby(frame["x"] > row["cut"]))
        peer = logrank_test(a["time"], b["time"], a["died"], b["died"])
        assert row["logrank_p"] == pytest.approx(peer.p_value, rel=1e-9, abs=0)


@pytest.mark.parametrize(("scale", "shift"), [(2.0**1000, 0), (2.0**-900, 0), (1, 1e12)])
def test_the_unit_does_not_matter(scale, shift):
    X, time, died = cohort(100, 3)
    X, y = np.round(X * 64) / 64, cf.outcome(time, died)
    plain, moved = screen_survival(X, y), screen_survival(X * scale + shift, y)
    np.testing.assert_allclose(moved["log_hr"] * scale, plain["log_hr"], 1e-9)
    np.testing.assert_allclose(moved[["cox_p", "logrank_p"]], plain[["cox_p", "logrank_p"]], 1e-6)


@pytest.mark.parametrize("size", [1e6, 1e15, 1e60])
@pytest.mark.parametrize(("sign", "when", "dies"), [(1, 0, True), (-1, 1e9, False)])
def test_an_outlier_that_agrees_with_the_rest_changes_nothing(size, sign, when, dies):
    X, time, died = cohort(100, 1)
    y = cf.outcome(np.r_[time, when], np.r_[died, dies])
    found = screen_survival(np.r_[X, [[sign * size]]], y).iloc[0]
    np.testing.assert_allclose([found["log_hr"], found["se"]], slow_cox(X[:, 0], time, died), 1e-7)


def test_genes_without_an_estimate_say_why():
    X, time, died = cohort(60, 2)
    died[0], time[0] = False, 0
    frame = pd.DataFrame(X).assign(flat=0.1, empty=np.nan, early=time == 0, perfect=-time)
    found = screen_survival(frame, cf.outcome(time, died))
    notes = ["", "", "constant", "constant", "no information", "monotone likelihood"]
    assert found["note"].tolist() == notes
    assert found.loc["perfect", "log_hr"] == np.inf
    score, information = slow_derivatives(0, -time, time, died)
    assert found.loc["perfect", "cox_p"] == pytest.approx(stats.chi2.sf(score**2 / information, 1))
    tested = found.dropna(subset="cox_p")
    assert tested.index.tolist() == [0, 1, "perfect"]
    np.testing.assert_allclose(tested["cox_fdr"], stats.false_discovery_control(tested["cox_p"]))


def test_neither_threads_nor_neighbours_matter():
    X, time, died = cohort(600, 500)
    y = cf.outcome(time, died)
    found = screen_survival(X, y, n_jobs=1)
    pd.testing.assert_frame_equal(found, screen_survival(X, y, n_jobs=3), check_exact=True)
    alone = screen_survival(X, y, genes=[499, 3])
    assert alone["log_hr"].tolist() == found["log_hr"][[499, 3]].tolist()


def test_other_causes_are_censored():
    X, time, died = cohort(80, 2)
    causes = died * (1 + np.arange(80) % 2)
    found = screen_survival(X, cf.outcome(time, causes), cause=2)
    pd.testing.assert_frame_equal(found, screen_survival(X, cf.outcome(time, causes == 2)))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"E2F8": [1, np.inf, 2]}), "'E2F8' is infinite"),
        (pd.DataFrame({"sex": ["male", "female", "male"]}), "'sex' must hold numbers"),
        (np.ones((5, 3)), "X has 5, y has 3"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(ValueError, match=message):
        screen_survival(X, cf.outcome([1, 2, 3], [1, 0, 1]))


def test_a_gene_that_does_not_converge_keeps_its_log_rank_test():
    values = np.r_[1e300, np.random.default_rng(0).normal(size=59)]
    y = cf.outcome(np.arange(1.0, 61), np.ones(60))
    found = screen_survival(pd.DataFrame({"wild": values, "ranks": stats.rankdata(values)}), y)
    assert found["note"].tolist() == ["not converged", ""]
    assert found.loc["wild", ["log_hr", "se", "cox_p", "cox_fdr"]].isna().all()
    assert found.loc["wild", "logrank_p"] == pytest.approx(found.loc["ranks", "logrank_p"])
