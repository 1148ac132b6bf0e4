"""The paper's algorithm: from the combinations' survival to a dendrogram and its C-indices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import linkage as scipy_linkage
from scipy.spatial.distance import squareform

from crc_fast._core.tasks import progress_bar
from crc_fast._kernels.compiler import Array
from crc_fast._kernels.eaccd.minimax import minimax_linkage
from crc_fast._kernels.eaccd.pam import count_together, new_search
from crc_fast._kernels.eaccd.survival import NO_PARENT, concordance_curve
from crc_fast.eaccd.follow_up import FollowUp

TAIL_STEPS = 1000  # times at which an extended curve is evaluated, at most
SLICE = 20_000  # combinations × partitions between returns to Python


def learn_dissimilarity(initial: Array, progress: bool = False) -> Array:
    """The share of the PAM partitions, into 1 … K clusters, that part each pair."""
    size, search = len(initial), new_search(initial)
    together, stride = np.zeros((size, size), np.int32), SLICE // size
    with progress_bar(size, "EACCD", "partition", progress) as advance:
        for start in range(1, size + 1, stride):
            stop = min(start + stride, size + 1)
            count_together(search, start, stop, together)
            advance(stop - start)
    return (size - together) / size


def link(dissimilarity: Array, method: str) -> Array:
    if method == "minimax":
        return minimax_linkage(dissimilarity)
    return scipy_linkage(squareform(dissimilarity), method)


def node_sums(values: Array, merges: Array) -> Array:
    """Extend a value for each leaf to its total for each node."""
    sums = values.tolist()
    for a, b in merges.tolist():
        sums.append(sums[a] + sums[b])
    return np.array(sums)


def restricted_means(follow_up: FollowUp, merges: Array, parents: Array, tail: str) -> Array:
    """Each node's mean survival up to the cohort's last time, as a share of that time.

    A curve that ends sooner goes on flat, or at the cohort's hazard times the node's ratio of
    observed to expected events.
    """
    times, hazard = follow_up.entries["time"].copy(), follow_up.cumulative_hazard
    curves = follow_up.curves(node_sums(follow_up.n_patients, merges), parents)
    ratios = np.zeros(parents.size)
    if tail == "hazard":
        expected = node_sums(follow_up.n_expected, merges)
        np.divide(node_sums(follow_up.n_events, merges), expected, out=ratios, where=expected > 0)
    steps = np.flatnonzero(np.diff(hazard, prepend=-1))
    steps = steps[:: -(-steps.size // TAIL_STEPS)]
    spans = np.diff(np.maximum(np.append(times[steps], times[-1]), curves["time"][:, None]))
    since = (hazard[steps] - hazard[times.searchsorted(curves["time"])][:, None]).clip(min=0)
    tails = curves["survival"] * (spans * np.exp(-ratios[:, None] * since)).sum(axis=1)
    return (curves["area"] + tails) / (times[-1] or 1)


@dataclass(frozen=True, eq=False)
class Hierarchy:
    initial: Array
    learnt: Array
    linkage: Array
    parents: Array  # by node: the leaves, and then the merges
    risks: Array  # by node, its rank from the best mean survival to the worst
    c_indices: Array  # for 1 … K groups

    @classmethod
    def learn(
        cls, follow_up: FollowUp, weighting: str, method: str, tail: str, progress: bool
    ) -> Self:
        size, initial = follow_up.size, follow_up.effect_sizes(weighting)
        linkage = link(learnt := learn_dissimilarity(initial, progress), method)
        merges, parents = (
            linkage[:, :2].astype(np.int64, order="C"),
            np.full(2 * size - 1, NO_PARENT),
        )
        parents[merges] = size + np.arange(size - 1)[:, None]
        means = restricted_means(follow_up, merges, parents, tail).round(11)  # equal in any unit
        risks, c_indices = np.argsort(-means, kind="stable").argsort(), np.empty(size)
        pairs = follow_up.usable_pairs()
        if not pairs.any():
            raise ValueError("No clustered patient is known to outlast another's event.")
        concordance_curve(pairs, merges, risks, np.arange(size), c_indices)
        return cls(initial, learnt, linkage, parents, risks, c_indices)

    def cut(self, n_groups: int) -> Array:
        """Each leaf's group, from 1 (best), with the last `n_groups` − 1 merges undone."""
        size = len(self.initial)
        tops, parents = list(range(2 * size - n_groups)), self.parents.tolist()
        for node in reversed(range(len(tops))):
            if NO_PARENT != parents[node] < len(tops):
                tops[node] = tops[parents[node]]
        return 1 + np.unique(self.risks[tops[:size]], return_inverse=True)[1]

    def knee(self, n_events: float) -> int:
        """The fewest groups, two at least, whose C-index is as good as the best for any purpose.

        That is within 2% of the best one's gain over 0.5, or about half its standard error.
        """
        best = self.c_indices[1:].max()
        slack = max(0.02 * (best - 0.5), 0.15 / np.sqrt(n_events))
        return 2 + int(np.argmax(self.c_indices[1:] >= best - slack))
