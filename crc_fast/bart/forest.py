"""Builds the compact posterior from the chains' draws, and evaluates it."""

from collections.abc import Sequence

import numpy as np

from crc_fast._kernels.bart.compact import compact_splits, merge_terms
from crc_fast._kernels.bart.predict import predict_latent
from crc_fast._kernels.bart.state import ROOT, Forest
from crc_fast._kernels.compiler import Array, aligned_zeros
from crc_fast._kernels.normal import to_probability

WIDTH = 64  # rows routed at once


def pool(parts: Sequence[Forest]) -> Forest:
    """Join the draws of several chains, in order, and hold what they share once."""
    splits, subsets, _, nodes, values, intercepts = map(np.concatenate, zip(*parts, strict=True))
    n_splits = n_terms = 0
    starts = [np.zeros(1, np.int64)]
    for part in parts:
        parents = splits["parent"][n_splits : n_splits + part.splits.size]
        parents[parents != ROOT] += 2 * n_splits
        nodes[n_terms : n_terms + part.nodes.size] += 2 * n_splits
        starts.append(part.starts[1:] + n_terms)
        n_splits, n_terms = n_splits + part.splits.size, n_terms + part.nodes.size
    n_splits, offsets = compact_splits(splits, subsets, nodes), np.concatenate(starts)
    n_terms = merge_terms(offsets, nodes, values, np.full(2 * n_splits, -1))
    return Forest(
        splits=splits[:n_splits].copy(),
        subsets=subsets[:n_splits].copy(),
        starts=offsets,
        nodes=nodes[:n_terms].copy(),
        values=values[:n_terms].copy(),
        intercepts=intercepts,
    )


def latent_draws(forest: Forest, codes: Array) -> Array:
    """The sums of trees, rows × draws, in single precision."""
    n_rows = codes.shape[1]
    out = np.empty((n_rows, forest.intercepts.size), np.float32)
    reach = aligned_zeros((2 * forest.splits.size, min(n_rows, WIDTH)), np.float32)
    predict_latent(forest, np.ascontiguousarray(codes), reach, out)
    return out


def probit(latent: Array) -> Array:
    """Turn a contiguous array of latent draws into probabilities, in place."""
    to_probability(latent.reshape(-1))
    return latent
