"""Each EACCD kernel beside a plain reading of its definition."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from scipy.spatial.distance import pdist, squareform

import crc_fast as cf
from crc_fast._kernels.eaccd.minimax import minimax_linkage
from crc_fast._kernels.eaccd.survival import DEATH
from crc_fast.eaccd.follow_up import FollowUp
from crc_fast.eaccd.hierarchy import Hierarchy, learn_dissimilarity, restricted_means

rngs = st.integers(0, 10**6).map(np.random.default_rng)


@st.composite
def matrices(draw):
    """Distances in whole numbers tie heavily, and some are 0."""
    rng, size = draw(rngs), draw(st.integers(2, 16))
    if draw(st.booleans()):
        return (
            squareform(rng.integers(0, draw(st.sampled_from([3, 20])), size * (size - 1) // 2)) / 8
        )
    return squareform(pdist(rng.random((size, draw(st.integers(1, 3))))))


def classic_pam(matrix, k):
    def cost(medoids):
        return round(matrix[medoids].min(axis=0).sum(), 11)

    points, medoids = range(len(matrix)), []
    for _ in range(k):
        medoids = min(([*medoids, h] for h in reversed(points) if h not in medoids), key=cost)
    while True:
        options = [
            sorted({*medoids, h} - {m}) for h in points if h not in medoids for m in sorted(medoids)
        ]
        best = min(options, key=cost, default=medoids)
        if cost(best) >= cost(medoids):
            return matrix[sorted(medoids)].argmin(axis=0)
        medoids = best


@given(matrices())
def test_the_ensemble_has_the_partitions_of_classic_pam(matrix):
    partitions = [classic_pam(matrix, k) for k in range(1, len(matrix) + 1)]
    expected = np.mean([labels[:, None] != labels for labels in partitions], axis=0)
    np.testing.assert_allclose(learn_dissimilarity(matrix), expected, atol=1e-12)


@given(matrices())
def test_each_minimax_merge_is_a_nearest_pair(matrix):
    def radius(points):
        return matrix[np.ix_(points, points)].max(axis=1).min()

    linkage, clusters = minimax_linkage(matrix), {k: [k] for k in range(len(matrix))}
    assert is_valid_linkage(linkage)
    assert len(linkage) == 1 or is_monotonic(linkage)
    for node, (a, b, height, size) in enumerate(linkage, len(matrix)):
        least = min(radius(g + h) for g, h in itertools.combinations(clusters.values(), 2))
        clusters[node] = clusters.pop(a) + clusters.pop(b)
        assert (height, height, size) == (least, radius(clusters[node]), len(clusters[node]))


@st.composite
def cohorts(draw):
    rng, size = draw(rngs), draw(st.integers(2, 6))
    cells = np.append(np.arange(size), rng.integers(size, size=draw(st.integers(1, 60))))
    time = rng.integers(0, draw(st.sampled_from([4, 1000])), cells.size).astype(float)
    kind = rng.integers(3, size=cells.size)
    time[0], kind[0], time[1] = 0, DEATH, 3
    return time, kind, cells, FollowUp.of(time, kind, cells, np.ones(cells.size), size)


@pytest.mark.parametrize("weighting", ["gehan", "logrank", "peto"])
@given(cohorts())
def test_effect_sizes(weighting, cohort):
    time, kind, cells, follow_up = cohort
    found = follow_up.effect_sizes(weighting)
    for a, b in itertools.combinations(range(follow_up.size), 2):
        first, both, score, pooled = cells == a, np.isin(cells, [a, b]), 0, 1
        for t in np.unique(time[both]):
            at_risk, died = both & (time >= t), both & (time == t) & (kind == DEATH)
            weight = {"gehan": at_risk.sum() / both.sum(), "logrank": 1, "peto": pooled}[weighting]
            score += weight * (died[first].sum() - died.sum() * first[at_risk].mean())
            pooled *= 1 - died.sum() / at_risk.sum()
        expected = abs(score) * both.sum() / first.sum() / (cells == b).sum()
        assert found[a, b] == found[b, a] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("method", ["minimax", "complete", "average"])
@given(cohorts())
def test_the_curve_is_the_c_index_of_each_cut(method, cohort):
    time, kind, cells, follow_up = cohort
    hierarchy, y = (
        Hierarchy.learn(follow_up, "gehan", method, "hazard", False),
        cf.outcome(time, kind == DEATH),
    )
    cuts = [hierarchy.cut(g) for g in range(1, follow_up.size + 1)]
    assert [np.unique(cut).size for cut in cuts] == [*range(1, follow_up.size + 1)]
    assert hierarchy.c_indices == pytest.approx([cf.c_index(y, cut[cells]).value for cut in cuts])


@given(cohorts())
def test_restricted_means(cohort):
    time, kind, cells, follow_up = cohort
    tree, died = Hierarchy.learn(follow_up, "gehan", "minimax", "flat", False), kind == DEATH
    flat, extended = (
        restricted_means(follow_up, tree.linkage[:, :2].astype(int), tree.parents, tail)
        for tail in ("flat", "hazard")
    )
    times = np.unique(time)
    hazard = np.cumsum([(died & (time == t)).sum() / (time >= t).sum() for t in times])
    for node, leaves in [(0, [0]), (follow_up.size, tree.linkage[0, :2])]:
        rows = np.isin(cells, leaves)
        curve = KaplanMeierFitter().fit(time[rows], died[rows])
        steps = curve.predict(times).to_numpy()
        assert flat[node] * times[-1] == pytest.approx(steps[:-1] @ np.diff(times))
        ratio = died[rows].sum() / hazard[times.searchsorted(time[rows])].sum()
        steps = steps * np.exp(
            -ratio * (hazard - hazard[times.searchsorted(time[rows].max())]).clip(min=0)
        )
        assert extended[node] * times[-1] == pytest.approx(steps[:-1] @ np.diff(times))
