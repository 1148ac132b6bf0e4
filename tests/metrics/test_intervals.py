"""The resampling has the right distribution, and 95% intervals cover."""

import numpy as np
import pytest
from scipy import stats

import crc_fast as cf
from crc_fast._kernels.random import new_stream
from crc_fast.metrics.resampling import Stratum


@pytest.mark.parametrize(
    "counts", [[1, 2], [1] * 40, [1, 1, 5, 200, 1] * 200, [5000] + [1] * 50, [900, 2000]]
)
def test_replicates_are_multinomial(counts):
    counts, draws = np.array(counts), np.empty((600, len(counts), 32), np.int32)
    stratum, rng, stream = (
        Stratum(counts),
        np.random.default_rng(0),
        new_stream(np.random.SeedSequence(0)),
    )
    for batch in draws:
        stratum.draw(rng, stream, batch)
    assert (draws.sum(axis=1) == counts.sum()).all()
    for cells in (slice(0, 1), slice(-1, None), slice(0, counts.size // 2)):
        totals, truth = (
            draws[:, cells].sum(axis=1),
            stats.binom(counts.sum(), counts[cells].sum() / counts.sum()),
        )
        edges = np.unique(truth.ppf([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]))
        edges = np.concatenate([[-1], edges[edges < counts.sum()], [counts.sum()]])
        observed = np.histogram(totals, edges + 0.5)[0]
        assert stats.chisquare(observed, totals.size * np.diff(truth.cdf(edges))).pvalue > 1e-4
        assert np.abs(np.corrcoef(totals.T) - np.eye(32)).max() < 0.19


def simulate(rng, n, censored=True):
    """Two causes, and the true risk of the first by time 1."""
    hazard = 0.5 * np.exp(rng.normal(size=n))
    time = rng.exponential(1 / (hazard + 0.2))
    cause = np.where(rng.random(n) < hazard / (hazard + 0.2), 1, 2)
    last = rng.uniform(0, 3, n) if censored else np.inf
    risk = hazard / (hazard + 0.2) * -np.expm1(-hazard - 0.2)
    return (
        cf.outcome(np.minimum(time, last), cause * (time <= last), competing=True),
        risk,
        (time <= 1) & (cause == 1),
    )


MEASURES = {
    "auc": lambda y, risk, case, **o: cf.auc(case, risk, **o),
    "brier": lambda y, risk, case, **o: cf.brier(case, risk, **o),
    "auc at 1": lambda y, risk, case, **o: cf.auc(y, risk, horizon=1, **o),
    "scaled brier at 1": lambda y, risk, case, **o: cf.brier(y, risk, horizon=1, scaled=True, **o),
    "uno": lambda y, risk, case, **o: cf.c_index(y, risk, horizon=1, weighting="uno", **o),
    "difference": lambda y, risk, case, **o: cf.compare("auc", y, risk, risk > 0.3, horizon=1, **o),
    "integrated": lambda y, risk, case, **o: cf.metrics.integrated_brier(
        y, np.outer(risk, [0.6, 1]), [0.5, 1], **o
    ),
    "ppv": lambda y, risk, case, **o: cf.metrics.at_cutoff(y, risk, 0.4, horizon=1, **o).ppv,
    "slope": lambda y, risk, case, **o: cf.metrics.calibration(y, risk, horizon=1, **o).slope,
}
BOOTSTRAPS = [
    {"n_boot": 400, "random_state": 0, "interval": kind} for kind in ("percentile", "bca")
]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in MEASURES),
        *((name, o) for name in [*MEASURES][:6] for o in BOOTSTRAPS),
    ],
)
def test_coverage(name, options):
    rng, measure = np.random.default_rng(0), MEASURES[name]
    truth = measure(*simulate(rng, 400_000, censored=False)).value
    estimates = [measure(*simulate(rng, 400), **options) for _ in range(400)]
    assert 0.915 <= np.mean([e.low <= truth <= e.high for e in estimates]) <= 0.98


@pytest.mark.parametrize("name", ["integrated", "ppv", "slope"])
def test_the_bootstrap_agrees_with_the_analytic_error(name):
    cohort = simulate(np.random.default_rng(0), 1500)
    assert MEASURES[name](*cohort, **BOOTSTRAPS[0]).se == pytest.approx(
        MEASURES[name](*cohort).se, rel=0.12
    )


def test_bca_as_scipy():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 12, 80)
    case = rng.random(80) < risk
    expected = stats.bootstrap([(case - risk) ** 2], np.mean, n_resamples=50_000, random_state=0)
    found = cf.brier(case, risk, n_boot=50_000, interval="bca", random_state=0)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval, rel=0.02)


@pytest.mark.parametrize("options", [{}, {"n_boot": 2000, "random_state": 0}])
def test_copies_within_a_cluster_add_no_information(options):
    y, risk, _ = simulate(np.random.default_rng(0), 300)
    rows = np.arange(300).repeat(5)
    clustered = cf.auc(y[rows], risk[rows], horizon=1, cluster=rows.astype(str), **options)
    assert clustered.se == pytest.approx(cf.auc(y, risk, horizon=1).se, rel=0.06)


def test_intervals_cover_with_four_hospitals():
    rng, hospital = np.random.default_rng(0), np.arange(400) % 4
    truth = cf.auc(*simulate(rng, 400_000)[:0:-1]).value
    estimates = [cf.auc(*simulate(rng, 400)[:0:-1], cluster=hospital) for _ in range(500)]
    assert 0.92 <= np.mean([e.low <= truth <= e.high for e in estimates]) <= 0.98


@pytest.mark.parametrize("censored", [False, True])
def test_calibration_passes_true_risks_and_catches_others(censored):
    rng, options = np.random.default_rng(0), {"horizon": 1} if censored else {}

    def calibration(n, distort=lambda risk: risk):
        y, risk, case = simulate(rng, n)
        return cf.metrics.calibration(y if censored else case, distort(risk), **options)

    assert (
        0.02
        < np.mean([calibration(1000).hosmer_lemeshow.p_value < 0.05 for _ in range(200)])
        < 0.09
    )
    halved = calibration(50_000, lambda risk: risk / 2)
    assert halved.observed_expected.value == pytest.approx(2, abs=0.04)
    assert halved.ici == pytest.approx(0.2, abs=0.01)
    for curve in (halved.groups, halved.smooth[10:90]):
        np.testing.assert_allclose(curve["observed"], 2 * curve["predicted"], atol=0.04)
        assert ((curve["low"] < curve["observed"]) & (curve["observed"] < curve["high"])).all()


def test_a_seed_fixes_the_bootstrap_whatever_the_threads():
    y, risk, _ = simulate(np.random.default_rng(0), 20_000)
    one, two = (cf.c_index(y, risk, n_boot=500, random_state=1, n_jobs=n) for n in (1, 2))
    assert one == two != cf.c_index(y, risk, n_boot=500, random_state=2)
