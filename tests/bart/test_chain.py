"""A chain's bookkeeping, and the compact posterior, beside a slow walk down the trees."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crc_fast._kernels.bart.index import build_index
from crc_fast._kernels.bart.predict import UNKNOWN
from crc_fast._kernels.bart.row_sets import as_row_set
from crc_fast._kernels.bart.state import ROOT
from crc_fast.bart.chain import Runner
from crc_fast.bart.forest import TreeSum, pool
from crc_fast.bart.priors import RECIPES, make_prior
from crc_fast.bart.problems import Problem

N_CODES = np.array([200, 70, 2, 9])


def share_in(node, holder, codes):
    """How much of each row reaches a node."""
    share = np.ones(codes.shape[1])
    while node != ROOT:
        split = holder.splits[node // 2]
        code = codes[split["variable"]]
        left = (split["low"] <= code) & (code <= split["high"])
        if split["unordered"]:
            bits = np.unpackbits(holder.subsets[node // 2].view(np.uint8), bitorder="little")
            left = np.isin(code, np.flatnonzero(bits))
        left = np.where(
            code == UNKNOWN, split["n_left"] / (split["n_left"] + split["n_right"]), left
        )
        share, node = share * (1 - left if node % 2 else left), split["parent"]
    return share


def new_runner(seed, n_rows, binary, n_trees=3):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, N_CODES[:, None] + 1, (4, n_rows)).astype(np.uint16)
    y = np.sin(codes[0] / 20) * (codes[3] > 3) + codes[1] % 2 + rng.normal(-0.5, 0.1, n_rows)
    rows = build_index(codes, N_CODES, np.array([False, True, False, False]), n_rows)
    prior = make_prior(RECIPES["adaptive"]._replace(n_trees=n_trees), 4, None if binary else 0.1)
    problem = Problem(rows, y > 0 if binary else y, 0.25, prior, n_trees, np.arange(n_rows))
    return Runner(problem, np.random.SeedSequence(seed)), codes


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([2, 31, 256, 700, 9000]), st.booleans())
def test_the_state_stays_consistent(seed, n_rows, binary):
    runner, codes = new_runner(seed, n_rows, binary)
    list(runner.run(400, 1, 1))
    chain, fit = runner.chain, 0
    for tree, size in zip(chain.trees, chain.n_leaves, strict=True):
        masks = [share_in(leaf["node"], chain, codes) == 1 for leaf in tree[:size]]
        assert (np.sum(masks, axis=0) == 1).all()
        for leaf, mask in zip(tree[:size], masks, strict=True):
            np.testing.assert_array_equal(chain.row_sets[leaf["rows"]], as_row_set(mask))
            assert leaf["count"] == mask.sum() > 0
            fit = fit + leaf["value"] * mask
    unit, residuals = runner.status["unit"], chain.residuals[:n_rows]
    outcome = chain.latents[:n_rows] if binary else runner.problem.y / unit
    np.testing.assert_allclose(residuals, outcome - 0.25 / unit - fit, atol=0.5001, rtol=0)
    assert runner.status["total"] == residuals.sum(dtype=np.int64)
    ballots = chain.ballots[: runner.status["n_ballots"]]
    np.testing.assert_array_equal(np.bincount(ballots, minlength=4), chain.uses)


@pytest.mark.parametrize("binary", [False, True])
def test_kept_draws_are_the_fits_that_the_chain_had(binary):
    """So long a run outgrows every buffer."""
    runner, codes = new_runner(0, 40 if binary else 600, binary, n_trees=2)
    list(runner.run(0, 3000, 7))
    fits = runner.journal.trace.T + (0 if binary else runner.problem.y[:, None])
    np.testing.assert_allclose(TreeSum(runner.draws()).latent(codes), fits, atol=2e-3)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 150))
def test_prediction_equals_a_walk_down_the_trees(seed, n_rows):
    parts = []
    for k in range(3):
        runner, codes = new_runner(seed + k, 200, binary=False)
        list(runner.run(50, 6, 3))
        parts.append(runner.draws())
    codes = codes[:, :n_rows].copy()
    codes[np.random.default_rng(seed).random(codes.shape) < 0.2] = UNKNOWN
    expected = [
        part.intercepts[d]
        + sum(
            (
                part.values[k] * share_in(part.nodes[k], part, codes)
                for k in range(*part.starts[d : d + 2])
            ),
            np.zeros(n_rows),
        )
        for part in parts
        for d in range(6)
    ]
    np.testing.assert_allclose(TreeSum(pool(parts)).latent(codes).T, expected, atol=3e-4)


def test_a_wrapped_residual_is_noticed_and_mended():
    runner, _ = new_runner(0, 300, binary=False)
    list(runner.run(50, 1, 1))
    runner.status["total"] += 1 << 16  # as when one residual has overflowed its lane
    list(runner.run(3, 1, 1))
    assert runner.status["total"] == runner.chain.residuals.sum(dtype=np.int64)
