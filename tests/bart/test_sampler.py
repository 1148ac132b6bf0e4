"""Does the sampler have the right stationary distribution?

The answers come from the model's definition alone: by listing every tree of a tiny problem, and by
simulating from the prior.
"""

import functools
import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import integrate, special, stats

from crc_fast._kernels.bart.index import build_index
from crc_fast._kernels.bart.state import Prior
from crc_fast.bart.chain import Runner
from crc_fast.bart.forest import TreeSum
from crc_fast.bart.priors import DEPTHS, split_odds
from crc_fast.bart.problems import Problem

INF = math.inf
# An ordered variable with a gap (0), an unordered one with a gap, and an ordered one without.
CODES = np.array([[1, 2, 3, 0, 2, 3], [1, 2, 3, 1, 0, 2], [1, 1, 2, 3, 4, 4]], np.uint16)
UNORDERED = np.array([False, True, False])


def run(codes, unordered, y, prior, n_trees, n_draws, thin=1, seed=0):
    rows = build_index(codes, codes.max(axis=1).astype(int), unordered, codes.shape[1])
    runner = Runner(
        Problem(rows, y, 0.0, prior, n_trees, np.arange(1)), np.random.SeedSequence(seed)
    )
    list(runner.run(500, n_draws, thin))
    return TreeSum(runner.draws()).latent(codes), runner.journal


def rules_of(column, unordered):
    """Each rule's prior probability, and the rows that it sends left."""
    levels, cuts = np.unique(column), range(1, column.max())
    if unordered:
        subsets = itertools.product([False, True], repeat=levels.size)
        return [(0.5**levels.size, np.isin(column, levels[[*s]])) for s in subsets]
    if 0 not in levels:
        return [(1 / len(cuts), column <= cut) for cut in cuts]
    ranges = [(low <= column) & (column <= cut) for cut in cuts for low in (0, 1)]
    return [(0.1, column == 0)] + [(0.9 / len(ranges), left) for left in ranges]


def variables_prior(uses, sparse):
    """The probability of one sequence of variables."""
    p = len(uses)
    if not sparse:
        return p ** -sum(uses)

    def given(share):
        alpha = p * share / (1 - share)
        urn = np.prod(special.poch(alpha / p, uses)) / special.poch(alpha, sum(uses))
        return urn * stats.beta(0.5, 1).pdf(share)

    return integrate.quad(given, 0, 1)[0]


def exact_partitions(y, power, sparse, noise, leaf):
    rules = [rules_of(*pair) for pair in zip(CODES, UNORDERED, strict=True)]

    @functools.cache
    def trees(rows, depth):
        p_split = 0.95 / (1 + depth) ** power
        evidence = stats.multivariate_normal.pdf(y[[*rows]], cov=noise * np.eye(len(rows)) + leaf)
        found = Counter({(frozenset([rows]), (0, 0, 0)): (1 - p_split) * evidence})
        for j, options in enumerate(rules):
            for chance, left in options:
                sides = [tuple(i for i in rows if left[i] == side) for side in (True, False)]
                if all(sides):
                    below = (trees(side, depth + 1).items() for side in sides)
                    for ((a, ua), wa), ((b, ub), wb) in itertools.product(*below):
                        uses = tuple(ua[k] + ub[k] + (k == j) for k in range(3))
                        found[a | b, uses] += p_split * chance * wa * wb
        return found

    weights, prior = Counter(), functools.cache(variables_prior)
    for (leaves, uses), weight in trees(tuple(range(y.size)), 0).items():
        firsts = tuple(next(rows[0] for rows in leaves if i in rows) for i in range(y.size))
        weights[firsts] += weight * prior(uses, sparse)
    return {firsts: weight / weights.total() for firsts, weight in weights.items()}


@pytest.mark.parametrize(("power", "sparse"), [(2, False), (0.5, False), (0.5, True)])
def test_one_tree_has_the_enumerated_posterior(power, sparse):
    y, noise, leaf, n = np.array([-1.2, 0.1, 1.5, 0.9, -0.6, 0.4]), 0.4, 1.5, 600_000
    prior = Prior(
        split_odds(0.95 / (1 + DEPTHS) ** power), leaf, INF, noise, INF, 3.0 if sparse else INF
    )
    fits, _ = run(CODES, UNORDERED, y, prior, 1, n, thin=20)
    firsts = (fits[:, None] == fits[None]).argmax(axis=0).T  # each row's first companion in a leaf
    seen = Counter(map(tuple, firsts.tolist()))
    exact = exact_partitions(y, power, sparse, noise, leaf)
    assert sum(abs(seen[key] / n - share) for key, share in exact.items()) / 2 < 0.012


def test_a_case_worked_on_paper():
    """Odds of 0.9 (1 − 0.225)² / 0.1, times a Bayes factor of √7 / 4, give 0.7814."""
    codes, prior = (
        np.array([[1, 1, 1, 2, 2, 2]], np.uint16),
        Prior(split_odds(0.9 / (1 + DEPTHS) ** 2), 1.0, INF, 1.0, INF, INF),
    )
    _, journal = run(codes, np.array([False]), np.zeros(6), prior, 1, 400_000)
    assert journal.uses[0] / 400_000 == pytest.approx(0.7814, abs=0.004)


def draw_from_prior(rng, rules, n_trees, power, sparse):
    """Each tree's leaves, as masks. A forest with an empty leaf is drawn anew."""
    n_rows = rules[0][0][1].size

    def grow(rows, depth):
        if not rows.any() or rng.random() > 0.95 / (1 + depth) ** power:
            return [rows]
        options = rules[rng.choice(len(rules), p=shares)]
        left = options[rng.choice(len(options), p=[chance for chance, _ in options])][1]
        return grow(rows & left, depth + 1) + grow(rows & ~left, depth + 1)

    while True:
        share = rng.beta(0.5, 1)
        shares = rng.dirichlet([max(share / (1 - share), 1e-3)] * len(rules)) if sparse else None
        leaves = np.array([leaf for _ in range(n_trees) for leaf in grow(np.ones(n_rows, bool), 0)])
        if leaves.any(axis=1).all():
            return leaves


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(0)
    codes = rng.integers([[0], [0], [1]], [[21], [6], [41]], (3, 300)).astype(np.uint16)
    return codes, [rules_of(*pair) for pair in zip(codes, UNORDERED, strict=True)]


def test_data_that_say_nothing_leave_the_prior(design):
    (codes, rules), rng = design, np.random.default_rng(1)
    sizes = [len(draw_from_prior(rng, rules, 1, 1, False)) for _ in range(6000)]
    prior = Prior(split_odds(0.95 / (1 + DEPTHS) ** 1), 1.0, INF, 1e6, INF, INF)
    _, journal = run(codes, UNORDERED, np.zeros(300), prior, 20, 20_000)
    assert 1 + journal.uses.sum() / 20 / 20_000 == pytest.approx(np.mean(sizes), abs=0.06)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("binary", [False, True])
def test_simulation_based_calibration(design, binary, adaptive):
    """Where the truth comes from the prior, its rank among the draws is uniform (Talts 2018)."""
    (codes, rules), rng, ranks = design, np.random.default_rng(2), []
    degrees, alpha = (8.0, 3.0) if adaptive else (INF, INF)
    prior = Prior(
        split_odds(0.95 / (1 + DEPTHS) ** 2),
        0.1,
        degrees,
        1.0,
        INF if binary else 6.0,
        alpha,
        adaptive,
    )
    for seed in range(300):
        leaves = draw_from_prior(rng, rules, 3, 2, adaptive)
        variance = 0.1 * (8 / rng.chisquare(8) if adaptive else 1)
        noise = 1 if binary else rng.standard_t(6) ** 2 if adaptive else 6 / rng.chisquare(6)
        truth = rng.normal(0, variance**0.5, len(leaves)) @ leaves
        y = rng.normal(truth, noise**0.5)
        fits, journal = run(codes, UNORDERED, y > 0 if binary else y, prior, 3, 49, 100, seed)
        misfit = ((y[:, None] - fits) ** 2).sum(axis=0) < ((y - truth) ** 2).sum()
        last = fits.mean(axis=0) < truth.mean() if binary else journal.noise_variances < noise
        middle = fits.std(axis=0) < truth.std() if binary else misfit
        ranks.append([(fits[0] < truth[0]).sum(), middle.sum(), last.sum()])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 5, minlength=10)).pvalue > 0.001
