"""Estimates the hazard of every combination, however rare, from those that share its levels.

A combination's events are Poisson. Their mean is its expected events, at the cohort's hazard, times
a multiplier for each of its levels, for each pair of its levels, and for itself. Each has
a gamma prior around 1 that is worth some events, so it leaves 1 only as far as the data insist.
"""

import itertools

import numpy as np

from crc_fast._kernels.compiler import Array
from crc_fast.eaccd.factors import Grid
from crc_fast.eaccd.follow_up import FollowUp

LEVEL_PRIOR, PAIR_PRIOR, OWN_PRIOR = 2.0, 50.0, 50.0  # in events
MAX_STEPS = 20  # the most levels that an ordered factor may have, to get a step between each two


def hazard_ratios(grid: Grid, follow_up: FollowUp) -> Array:
    """For every cell. Pairs fit what the levels leave, and each cell what the pairs leave.

    A term gives the number of each cell's multiplier, in an array that broadcasts over the grid.
    """
    axes, levels = np.indices(grid.shape, sparse=True), []
    for axis, factor in zip(axes, grid.factors.values(), strict=True):
        stepped = factor.ordered and axis.size <= MAX_STEPS  # neighbouring levels are then alike
        levels += [(axis >= k).astype(np.intp) for k in range(1, axis.size)] if stepped else [axis]
    pairs = [a * b.size + b for a, b in itertools.combinations(axes, 2)]
    seen, ratios = np.flatnonzero(follow_up.n_patients), np.ones(grid.shape)
    events, fitted, at = follow_up.n_events[seen], follow_up.n_expected[seen], grid.levels_of(seen)
    for terms, prior, rounds in [(levels, LEVEL_PRIOR, 30), (pairs, PAIR_PRIOR, 5)]:
        takes = [np.broadcast_to(term, grid.shape)[at] for term in terms]
        multipliers = [np.ones(term.max() + 1) for term in terms]
        observed = [
            prior + np.bincount(k, events, m.size) for k, m in zip(takes, multipliers, strict=True)
        ]
        for _ in range(rounds):
            for taken, multiplier, wanted in zip(takes, multipliers, observed, strict=True):
                change = wanted / (prior * multiplier + np.bincount(taken, fitted, multiplier.size))
                multiplier *= change
                fitted *= change[taken]
        for term, multiplier in zip(terms, multipliers, strict=True):
            ratios *= multiplier[term]
    ratios.flat[seen] *= (OWN_PRIOR + events) / (OWN_PRIOR + fitted)
    return ratios.ravel()
