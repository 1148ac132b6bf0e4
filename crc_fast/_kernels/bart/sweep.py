"""The sampler's outer loop."""

import math

from crc_fast._kernels.bart.index import RowIndex
from crc_fast._kernels.bart.latents import draw_latents
from crc_fast._kernels.bart.parameters import (
    draw_concentration,
    draw_leaf_variance,
    draw_noise,
)
from crc_fast._kernels.bart.residuals import NO_ROWS, settle, total_leaves
from crc_fast._kernels.bart.state import Chain, Journal, Prior
from crc_fast._kernels.bart.tree import Scale, draw_leaves, move_shape
from crc_fast._kernels.compiler import Array, kernel, step, subroutine


@subroutine
def draw_baselines(chain: Chain, noise: float) -> None:
    """The strata are a tree that keeps its shape, and whose prior is worth one row a leaf."""
    total_leaves(chain, chain.strata, NO_ROWS)
    draw_leaves(chain, chain.strata, Scale(noise, 1.0))


@step
def sweep(chain: Chain, index: RowIndex, prior: Prior) -> None:
    """Update every part of the model once."""
    status, probit = chain.status[0], chain.latents.size > 0
    if probit:
        status.total = draw_latents(chain.stream[0], chain.latents, chain.residuals, chain.weights)
    noise = math.sqrt(status.noise_variance) / status.unit
    scale = Scale(noise, status.noise_variance / status.leaf_variance)
    if chain.strata.size:
        draw_baselines(chain, noise)
    for t in range(chain.n_leaves.size):
        move_shape(chain, index, prior, scale, t)
        draw_leaves(chain, chain.trees[t][: chain.n_leaves[t]], scale)
    settle(chain)
    if not probit:
        draw_noise(chain, prior, index.n_rows)
    if math.isfinite(prior.leaf_degrees):
        draw_leaf_variance(chain, prior)
    if math.isfinite(prior.concentration) and status.sweeps % 4 == 0:
        draw_concentration(chain, index)
    status.sweeps += 1


@step
def keep_draw(chain: Chain, weights: Array | None, journal: Journal, draw: int) -> None:
    """A tree's last leaf joins the intercept, and its other leaves are kept as differences."""
    status, term, intercept = chain.status[0], journal.starts[draw], 0
    for t in range(chain.n_leaves.size):
        tree, last = chain.trees[t], chain.n_leaves[t] - 1
        intercept += tree[last].value
        for k in range(last):
            journal.nodes[term] = tree[k].node
            journal.values[term] = (tree[k].value - tree[last].value) * status.unit
            term += 1
    journal.starts[draw + 1] = term
    journal.intercepts[draw] = intercept * status.unit
    journal.noise_variances[draw] = status.noise_variance
    for k in range(chain.strata.size):
        journal.baselines[draw, k] = chain.strata[k].value * status.unit
    for k, row in enumerate(journal.watched):
        latent = chain.latents[row] if chain.latents.size else 0
        n_patients = 1 if weights is None else weights[row]
        journal.trace[draw, k] = (latent - chain.residuals[row]) / n_patients * status.unit


@step
def draws_kept(journal: Journal, sweeps: int) -> int:
    return max(0, (sweeps - journal.first) // journal.thin + 1)


@kernel
def run_sweeps(chain: Chain, index: RowIndex, prior: Prior, journal: Journal, until: int) -> None:
    """Sweep until the count is reached, or until the caller must rescale or make room.

    A sweep can add one leaf to each tree.
    """
    status, n_trees, keeps = chain.status[0], chain.n_leaves.size, journal.nodes.size > 0
    while status.sweeps < until and not status.off_scale:
        draw = draws_kept(journal, status.sweeps)
        if (
            status.n_free < n_trees
            or status.n_splits + n_trees > chain.splits.size
            or (keeps and journal.starts[draw] + status.n_ballots + n_trees > journal.nodes.size)
        ):
            return
        sweep(chain, index, prior)
        if draws_kept(journal, status.sweeps) > draw:
            for j in range(chain.uses.size):
                journal.uses[j] += chain.uses[j]
            if keeps:
                keep_draw(chain, chain.weights, journal, draw)
