"""The posterior of one sum of trees: pooled from the chains, and evaluated for any patient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crc_fast._kernels.bart.compact import compact_splits, extract_terms
from crc_fast._kernels.bart.predict import (
    WIDTH,
    make_plan,
    predict_latent,
    predict_tiles,
    total_responses,
)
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


def tile_order(n_blocks: int) -> Array:
    """The row in each place of some tiles: a block has its even rows first."""
    return np.arange(n_blocks * WIDTH).reshape(-1, WIDTH // 2, 2).swapaxes(1, 2).ravel()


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
        out = np.empty((codes.shape[1], self.n_draws), np.float32)
        predict_latent(*self.arguments(codes), np.empty(WIDTH, np.float32), out)
        return out

    def tiles(self, codes: Array) -> Array:
        """As `latent`, in the order that `means` reads."""
        tiles = aligned_zeros((-(-codes.shape[1] // WIDTH), self.n_draws, WIDTH), np.float32)
        predict_tiles(*self.arguments(codes), tiles)
        return tiles

    def means(self, codes: Array, rest: Array, probit: bool) -> tuple[Array, Array]:
        """The response to these trees plus other `tiles`: the rows' means and the draws' totals."""
        rows = tile_order(len(rest))
        real, by_row, by_draw = rows < codes.shape[1], np.zeros(rows.size), np.zeros(self.n_draws)
        total_responses(
            *self.arguments(codes), rest, probit, real.astype(np.float32), by_row, by_draw
        )
        by_row[rows] = by_row / self.n_draws
        return by_row[: codes.shape[1]], by_draw

    def arguments(self, codes: Array) -> tuple[Forest, Plan, Array, Array]:
        padded = np.zeros((len(codes), -(-codes.shape[1] // WIDTH) * WIDTH), codes.dtype)
        padded[:, : codes.shape[1]] = codes
        return (
            self.forest,
            self.plan,
            padded,
            aligned_zeros((2 * self.plan.n_places * WIDTH,), np.uint16),
        )

    def ancestry(self) -> Iterator[tuple[Array, Array]]:
        """Yield the splits that have a parent, with those parents; then with grandparents…"""
        parents = self.forest.splits["parent"] >> 1
        below = above = np.arange(1, parents.size)
        while (further := parents[above] > 0).any():
            below, above = below[further], parents[above][further]
            yield below, above

    def using(self, variables: Sequence[int]) -> "TreeSum":
        """The terms that depend on any of these variables."""
        forest, chosen = self.forest, np.zeros(self.forest.splits["variable"].max() + 1, bool)
        chosen[[j for j in variables if j < chosen.size]] = True
        involved, numbers = (
            np.zeros(forest.splits.size, bool),
            np.zeros(forest.splits.size, np.int32),
        )
        starts, nodes, values = map(np.empty_like, (forest.starts, forest.nodes, forest.values))
        splits, subsets = np.empty_like(forest.splits), np.empty_like(forest.subsets)
        part = Forest(splits, subsets, starts, nodes, values, np.zeros(self.n_draws))
        n_splits = extract_terms(forest, chosen, involved, numbers, part)
        n_terms = starts[-1]
        return TreeSum(
            part._replace(
                splits=splits[:n_splits],
                subsets=subsets[:n_splits],
                nodes=nodes[:n_terms],
                values=values[:n_terms],
            )
        )

    def averaged(self, variable: int, shares: Array) -> "TreeSum":
        """The mean over an ordered variable, whose codes from 1 on have these shares."""
        forest, splits = self.forest, self.forest.splits.copy()
        # By node: the codes that reach it, and the nearest node at or above it that stays.
        homes, on_it = np.arange(2 * splits.size), np.repeat(splits["variable"] == variable, 2)
        on_it[: ROOT + 1] = False
        cuts, parents, right = splits["high"].repeat(2), splits["parent"].repeat(2), homes % 2 == 1
        after = np.where(on_it & right, cuts, 0)
        until = np.where(on_it & ~right, cuts, shares.size)
        parents[: ROOT + 1] = ROOT
        for _ in range(1 + sum(1 for _ in self.ancestry())):
            after, until = np.maximum(after, after[parents]), np.minimum(until, until[parents])
            homes = np.where(on_it, homes[parents], homes)
        passed = np.append(0, shares.cumsum())
        values = forest.values * (passed[until] - passed[after])[forest.nodes]
        nodes, draws = homes[forest.nodes], np.arange(self.n_draws).repeat(np.diff(forest.starts))
        intercepts = forest.intercepts + np.bincount(draws, values * (nodes == ROOT), self.n_draws)
        kept = nodes != ROOT
        starts = np.append(0, kept.cumsum())[forest.starts]
        nodes, subsets = nodes[kept].astype(np.uint32), forest.subsets.copy()
        splits["parent"][1:] = homes[splits["parent"][1:]]
        size = compact_splits(splits, subsets, (nodes, nodes[:0]))
        values = values[kept].astype(np.float32)
        return TreeSum(Forest(splits[:size], subsets[:size], starts, nodes, values, intercepts))


def probit(latent: Array) -> Array:
    """Turn a contiguous array of latent draws into probabilities, in place."""
    flat = latent.reshape(-1)
    whole = flat.size - flat.size % LANES
    rest = np.resize(flat[whole:], LANES)
    to_probability(flat[:whole])
    to_probability(rest)
    flat[whole:] = rest[: flat.size - whole]
    return latent
