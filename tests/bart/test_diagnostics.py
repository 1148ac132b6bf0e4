import numpy as np
import pytest
from scipy.signal import lfilter

from crc_fast.bart import Diagnostics


@pytest.mark.parametrize(
    ("correlation", "shift", "scale", "r_hat", "ess"),
    [
        (0, 0, 1, 1.001254, 2070.1),
        (0.9, 0, 1, 1.063827, 91.7),
        (0.5, 1, 1, 1.085925, 35.9),
        (0, 0, 3, 1.162635, 1906.1),
    ],
)
def test_against_arviz(correlation, shift, scale, r_hat, ess):
    """The figures are ArviZ 0.23's. It ends the sum of autocorrelations a few lags sooner."""
    trace = lfilter([1], [1, -correlation], np.random.RandomState(0).normal(size=(4, 500)))
    trace[0] = trace[0] * scale + shift
    report = Diagnostics(trace[None], {}, 0, 1)
    assert report.r_hat == pytest.approx(r_hat, abs=1e-6)
    assert report.ess == pytest.approx(ess, rel=0.015)


@pytest.mark.parametrize(
    ("disagreement", "spread", "settled"), [(0, 0.01, True), (3, 100, True), (3, 1, False)]
)
def test_chains_are_unsettled_when_they_disagree_by_enough_to_matter(disagreement, spread, settled):
    rng = np.random.default_rng(0)
    means = rng.normal(0, spread, (30, 1, 1)) + rng.normal(0, disagreement, (30, 4, 1))
    assert Diagnostics(rng.normal(means, size=(30, 4, 200)), {}, 0, 1).settled == settled
