"""Grows a tree by the Gini index from histograms, prunes it, and resamples its nodes."""

import numpy as np
import pandas as pd

from crc_fast._core.binning import GAP, Binning
from crc_fast._core.columns import Levels
from crc_fast._kernels.compiler import Array
from crc_fast.rules.nodes import BOTH, LEFT, NONE, RIGHT, Nodes

DUST = 1e-7  # what rounding may leave when one histogram is taken from another
ENOUGH_HELD_OUT = 50_000


class Grower:
    """Training patients, ready to grow a tree on any of their rows."""

    def __init__(
        self, binning: Binning, codes: Array, case: Array, weights: Array, depth: int, least: int
    ) -> None:
        self.codes, self.case, self.weights = codes, case, weights
        self.max_depth, self.min_leaf = depth, least
        self.width = 1 + max(1, *(p.n_codes for p in binning.predictors))
        self.unordered = np.array(
            [isinstance(p.bins, Levels) and not p.bins.ordered for p in binning.predictors]
        )

    def histogram(self, rows: Array) -> Array:
        """Classes × predictors × codes."""
        offsets, weights = self.case[rows] * np.intp(self.width), self.weights[rows]
        sums = [np.bincount(c.take(rows) + offsets, weights, 2 * self.width) for c in self.codes]
        return np.reshape(sums, (-1, 2, self.width)).swapaxes(0, 1)

    def best_split(self, histogram: Array) -> tuple[int, Array] | None:
        """The best set of levels is a run of them in order of risk (Breiman et al. 1984)."""
        sizes, total = histogram.sum(axis=0), histogram[:, 0].sum(axis=1)
        order = np.tile(np.arange(self.width), (len(sizes), 1))
        risks = histogram[1, self.unordered, 1:] / sizes[self.unordered, 1:].clip(DUST)
        order[self.unordered, 1:] = 1 + risks.argsort(axis=1, kind="stable")
        running = np.take_along_axis(histogram, order[None], 2).cumsum(axis=2)
        # Gaps have code 0 and so start on the left. The second choice sends them right.
        left = np.stack([running, running - histogram[:, :, [GAP]]], axis=2)
        n_left, n = left.sum(axis=0), total.sum()
        allowed = np.minimum(n_left, n - n_left) > self.min_leaf - DUST
        excess = left[1] - n_left * (total[1] / n)
        gains = allowed * excess**2 * n / (n_left * (n - n_left)).clip(DUST)
        if gains.max() < DUST:
            return None
        tied = gains >= gains.max() * (1 - 1e-12)
        variable, gap_side, first = np.unravel_index(tied.argmax(), gains.shape)
        # Where no patient of this node lies between two cuts, the middle one is taken.
        line = n_left[variable, gap_side]
        last = (first + np.flatnonzero(line == line[first])[-1]) // 2 if first else GAP
        sides = np.full(self.width + 1, RIGHT, np.int8)
        sides[order[variable, : last + 1]] = LEFT
        sides[GAP], sides[-1] = gap_side, BOTH
        absent = np.flatnonzero(sizes[variable] == 0)
        sides[absent if self.unordered[variable] else absent[absent == GAP]] = BOTH
        return int(variable), sides

    def grow(self, rows: Array) -> Nodes:
        nodes: list[tuple[int, int, Array, Array]] = []
        waiting = [(NONE, 0, rows, self.histogram(rows))]
        while waiting:
            parent, depth, rows, histogram = waiting.pop()
            split = self.best_split(histogram) if depth < self.max_depth else None
            variable, sides = split or (NONE, np.full(self.width + 1, BOTH, np.int8))
            nodes.append((parent, variable, sides, histogram[:, 0].sum(axis=1)))
            if split:
                goes_left = sides.take(self.codes[variable].take(rows)) == LEFT
                parts = rows.compress(~goes_left), rows.compress(goes_left)
                smaller = min(parts, key=len)
                counted = self.histogram(smaller)
                rest = histogram - counted
                rest[rest < DUST] = 0
                for part in parts:
                    own = counted if part is smaller else rest
                    waiting.append((len(nodes) - 1, depth + 1, part, own))
        return Nodes(*map(np.array, zip(*nodes, strict=True)))

    def prune(
        self, tree: Nodes, n_folds: int, rng: np.random.Generator
    ) -> tuple[Nodes, pd.DataFrame]:
        """The smallest subtree with the least held-out Brier score, and each subtree's score."""
        strengths = tree.strengths()
        prices = np.unique(strengths)
        typical = np.r_[np.sqrt(prices[:-1] * prices[1:]), np.inf]
        shuffled = rng.permutation(self.case.size)
        shuffled = shuffled[self.case[shuffled].argsort(kind="stable")]
        errors, weight = np.zeros(prices.size), 0.0
        for fold in range(min(n_folds, shuffled.size)):
            held = np.zeros(shuffled.size, bool)
            held[shuffled[fold::n_folds]] = True
            other = self.grow(np.flatnonzero(~held))
            totals = other.tally(self.codes[:, held], self.case[held], self.weights[held])
            losses = other.squared_errors(totals)
            errors += losses[0] - (other.strengths() > typical[:, None]) @ other.fall(losses)
            if (weight := weight + totals[0].sum()) >= ENOUGH_HELD_OUT:
                break
        splits = strengths > prices[::-1, None]
        table = pd.DataFrame(
            {"leaves": 1 + splits.sum(axis=1), "price": prices[::-1]}
            | {"brier": errors[::-1] / weight}
        )
        return tree.keeping(splits[table["brier"].argmin()]), table

    def resample(self, tree: Nodes, n_boot: int, rng: np.random.Generator) -> Array:
        """Nodes × replicates: each node's risk in bootstrap samples, with the tree held fixed.

        A sample is a multinomial count for each leaf and class. Where weights differ within one,
        their sum is drawn from the gamma distribution with its mean and variance.
        """
        moments = np.zeros((3, tree.size, 2))
        for leaf, rows, _ in tree.arrivals(self.codes):
            case, weights = self.case[rows], self.weights[rows]
            moments[:, leaf] = [np.bincount(case, weights**power, 2) for power in range(3)]
        counts, sums, squares = moments.reshape(3, -1)
        mean = sums / counts.clip(1)
        scale = np.maximum(squares / np.where(sums, sums, 1) - mean, 1e-12)
        drawn = rng.multinomial(self.case.size, counts / counts.sum(), n_boot) * mean
        if np.ptp(self.weights):
            drawn = rng.gamma(drawn / scale, scale)
        totals = tree.add_up(drawn.T.reshape(tree.size, 2, n_boot))
        sizes, risk = totals.sum(axis=1), tree.risk[:, None]
        draws = np.divide(totals[:, 1], sizes, out=risk.repeat(n_boot, 1), where=sizes > 0)
        # No resample of a node with one class has the other. Clopper and Pearson's bound stands in.
        pure = np.flatnonzero((tree.totals == 0).any(axis=1))
        n_patients = tree.add_up(moments[0]).sum(axis=1)[pure, None]
        draws[pure] = np.abs(risk[pure] - 1 + np.linspace(1, 0, n_boot) ** (1 / n_patients))
        draws[pure] = rng.permuted(draws[pure], axis=1)
        return draws.astype(np.float32)
