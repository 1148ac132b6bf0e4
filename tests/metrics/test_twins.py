"""Each fast measure beside its definition over all pairs, under heavy ties."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import rankdata

import crc_fast as cf
from crc_fast._kernels.ranks import rank
from crc_fast.metrics.censoring import Batch
from crc_fast.metrics.cohort import checked_cohort
from crc_fast.metrics.concordance import Concordance
from crc_fast.metrics.prediction_error import brier_measure
from crc_fast.metrics.roc import AUC, YoudenCut

pytestmark = pytest.mark.filterwarnings("ignore::crc_fast.metrics.FewPatientsWarning")
HORIZON = 4


@st.composite
def cohorts(draw):
    """Time, event, two risks and counts, with a case by the horizon and someone who outlasts it."""
    rng, n = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(4, 70))
    time = rng.integers(0, 8, n) + draw(st.sampled_from([0, 1])) * rng.random(n)
    event = rng.integers(0, draw(st.sampled_from([2, 3])), n)
    time[:2], event[:2] = (2, 7), (1, 0)
    a, b = rng.integers(0, levels := draw(st.sampled_from([2, 5, 100])), (2, n)) / levels
    return time, event, a, b, rng.integers(1, 4, n)


def uncensored_before(time, event, w, t):
    chance = 1
    for s in np.unique(time[(event == 0) & (time < t)]):
        leaving = w[(time == s) & (event == 0)].sum()
        chance *= 1 - leaving / (leaving + w[time > s].sum())
    return chance


def at_horizon(time, event, w):
    ends = np.minimum(time, np.nextafter(HORIZON, np.inf))
    chance = np.array([uncensored_before(time, event, w, t) for t in ends])
    return (time <= HORIZON) & (event == 1), w * ((time > HORIZON) | (event > 0)) / chance


def slow_auc(time, event, risk, w):
    case, v = at_horizon(time, event, w)
    pairs = np.outer(v * case, v * ~case)
    return (1 + (pairs * np.sign(risk[:, None] - risk)).sum() / pairs.sum()) / 2


def slow_brier(time, event, risk, w):
    case, v = at_horizon(time, event, w)
    return (v * (case - risk) ** 2).sum() / v.sum()


def usable(time, event, inverse):
    """The weight of the pair in which i is the case."""
    later = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    weights = np.where(later, inverse[:, None] ** 2, (event == 2) * np.outer(inverse, inverse))
    return ((event == 1) & (time <= HORIZON))[:, None] * weights


def slow_c(time, event, risk, w, uno=False):
    chance = [uncensored_before(time, event, w, min(t, HORIZON)) if uno else 1 for t in time]
    pairs = usable(time, event, 1 / np.array(chance)) * np.outer(w, w)
    return (1 + (pairs * np.sign(risk[:, None] - risk)).sum() / pairs.sum()) / 2


TWINS = {
    "auc": (AUC, slow_auc),
    "brier": (brier_measure, slow_brier),
    "harrell": (Concordance, slow_c),
    "uno": (lambda *given: Concordance(*given, "uno"), lambda *given: slow_c(*given, uno=True)),
}


def measure_of(name, time, event, risk, counts):
    cohort = checked_cohort(
        cf.outcome(time, event), {"r": risk}, horizon=HORIZON, sample_weight=counts
    )
    return TWINS[name][0](cohort, risk)


@pytest.mark.parametrize("name", TWINS)
@given(cohorts())
def test_values_and_replicates(name, cohort):
    time, event, risk, _, counts = cohort
    measure, slow = measure_of(name, time, event, risk, counts), TWINS[name][1]
    assert measure.value == pytest.approx(slow(time, event, risk, counts), abs=1e-12)
    batch = np.random.default_rng(0).integers(0, 3, (time.size, 32), np.uint8)
    batch[:2] = 1
    expected = [slow(time, event, risk, batch[:, k].astype(float)) for k in (0, 13, 31)]
    assert measure.replicate(Batch(batch))[[0, 13, 31]] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["auc", "brier", "harrell"])
@given(cohorts())
def test_influence_is_the_slope_in_a_count(name, cohort):
    time, event, risk, _, counts = cohort
    nudged = [
        TWINS[name][1](time, event, risk, counts + 1e-20j * step) for step in np.eye(time.size)[:6]
    ]
    influence = measure_of(name, time, event, risk, counts).influence()
    assert influence[:6] == pytest.approx(np.imag(nudged) * 1e20, abs=1e-12)


@given(cohorts())
def test_kang(cohort):
    time, event, a, b, _ = cohort
    n, first = time.size, usable(time, event, np.ones(time.size))
    s, sign_a, sign_b = first - first.T, np.sign(a[:, None] - a), np.sign(b[:, None] - b)
    difference = (first * (sign_a - sign_b)).sum() / first.sum() / 2
    h = s * (sign_a - sign_b) - 2 * difference * s**2
    variance = ((h.sum(axis=1) ** 2).sum() - (h**2).sum() / 2) / (4 * first.sum() ** 2)
    assume(variance > 1e-9)
    found = cf.compare(cf.c_index, cf.outcome(time, event), a, b, horizon=HORIZON)
    assert (found.value, found.se**2) == pytest.approx(
        (difference, variance * n * (n - 1) / (n - 2) / (n - 3))
    )


@given(cohorts())
def test_youdens_replicates(cohort):
    _, event, score, _, counts = cohort
    assume(np.ptp(score))
    cut = YoudenCut(AUC(checked_cohort(event == 1, {"s": score}), score))
    case, positive = event == 1, score >= cut.cuts[:, None]
    index = (positive * case) @ counts * counts[~case].sum() - (positive * ~case) @ counts * counts[
        case
    ].sum()
    found = cut.replicate(Batch(np.repeat(counts[:, None], 32, axis=1).astype(np.uint8)))
    assert (found == cut.cuts[index.argmax()]).all()


@pytest.mark.parametrize(
    "measure",
    [
        lambda y, a, b, **o: cf.auc(y["event"] == 1, a, **o),
        lambda y, a, b, **o: cf.auc(y, a, horizon=HORIZON, **o),
        lambda y, a, b, **o: cf.brier(y, a, horizon=HORIZON, scaled=True, **o),
        lambda y, a, b, **o: cf.c_index(y, a, weighting="uno", **o),
        lambda y, a, b, **o: cf.c_index(y, a, n_boot=50, random_state=0, **o),
        lambda y, a, b, **o: cf.compare("c_index", y, a, b, **o),
        lambda y, a, b, **o: cf.metrics.cumulative_incidence(y, **o).at(HORIZON),
    ],
)
@given(cohorts())
def test_a_weight_equals_repeated_rows(measure, cohort):
    time, event, a, b, counts = cohort
    y, counts = cf.outcome(time, event), np.append(counts[:-1], 0)
    repeated = measure(y.repeat(counts), a.repeat(counts), b.repeat(counts))
    weighted = measure(y, a, b, sample_weight=counts)
    for name in ("value", "se", "low", "high"):
        assert getattr(weighted, name) == pytest.approx(
            getattr(repeated, name), abs=1e-7, nan_ok=True
        )


@pytest.mark.parametrize("measure", [cf.auc, cf.brier, cf.c_index, cf.metrics.integrated_brier])
@given(cohorts())
def test_collapsing_rows_for_the_bootstrap_changes_no_value(measure, cohort):
    time, event, a, b, _ = cohort
    given, options = (np.transpose([a, b]), [2.5, HORIZON]), {}
    if measure is not cf.metrics.integrated_brier:
        given, options = (a,), {"horizon": HORIZON}
    plain, collapsed = (
        measure(cf.outcome(time, event), *given, n_boot=n, **options) for n in (0, 2)
    )
    assert collapsed.value == pytest.approx(plain.value, abs=1e-12)


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from([0, 30, 3000]))
def test_ranks(values, n_neighbours):
    """Neighbouring numbers differ only in the bits that the sort gives up."""
    close = 1 + np.random.default_rng(0).integers(0, 500, n_neighbours) * 2.0**-52
    values = np.concatenate([values, close, -close, [0.0, -0.0]])
    order, ranks, n_distinct = rank(values)
    np.testing.assert_array_equal(ranks, rankdata(values, "dense") - 1)
    np.testing.assert_array_equal(order, np.argsort(values, kind="stable"))
    assert n_distinct == ranks.max() + 1
