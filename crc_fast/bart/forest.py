"""The posterior of one sum of trees: pooled from the chains, and evaluated for any patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crc_fast._kernels.bart.predict import WIDTH, make_plan, predict_latent
from crc_fast._kernels.bart.state import ROOT, Forest, Plan
from crc_fast._kernels.compiler import Array, aligned_zeros
from crc_fast._kernels.normal import LANES, to_probability


def join(arrays: Sequence[Array]) -> Array:
    """Concatenate. As bytes, records are copied several times faster than field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


def pool(parts: Sequence[Forest]) -> Forest:
    """Join the draws of several chains, in order."""
    first, *others = parts  # only the first keeps its placeholder for split 0
    if not others:
        return first
    parts = [first, *(p._replace(splits=p.splits[1:], subsets=p.subsets[1:]) for p in others)]
    splits, subsets, _, nodes, values, intercepts = map(join, zip(*parts, strict=True))
    n_splits, n_terms, starts = first.splits.size, first.nodes.size, [first.starts]
    for part in parts[1:]:
        parents = splits["parent"][n_splits : n_splits + part.splits.size]
        parents[parents != ROOT] += 2 * (n_splits - 1)
        nodes[n_terms : n_terms + part.nodes.size] += 2 * (n_splits - 1)
        starts.append(part.starts[1:] + n_terms)
        n_splits, n_terms = n_splits + part.splits.size, n_terms + part.nodes.size
    return Forest(splits, subsets, np.concatenate(starts), nodes, values, intercepts)


@dataclass(frozen=True, eq=False)
class TreeSum:
    """Draws of a sum of trees. Its results are rows × draws, in single precision."""

    forest: Forest

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.forest)

    @property
    def n_draws(self) -> int:
        return self.forest.intercepts.size

    def latent(self, codes: Array) -> Array:
        n_rows = codes.shape[1]
        padded = np.zeros((len(codes), -(-n_rows // WIDTH) * WIDTH), codes.dtype)
        padded[:, :n_rows] = codes
        reach = aligned_zeros((2 * self.plan.n_places * WIDTH,), np.uint16)
        out = np.empty((n_rows, self.n_draws), np.float32)
        predict_latent(self.forest, self.plan, padded, reach, np.empty(WIDTH, np.float32), out)
        return out


def probit(latent: Array) -> Array:
    """Turn a contiguous array of latent draws into probabilities, in place."""
    flat = latent.reshape(-1)
    whole = flat.size - flat.size % LANES
    rest = np.resize(flat[whole:], LANES)
    to_probability(flat[:whole])
    to_probability(rest)
    flat[whole:] = rest[: flat.size - whole]
    return latent
